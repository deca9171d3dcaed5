"""PyTorch's pickles, read and never run, and its format from before 1.6: five, then the storages."""

import pickletools
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple, cast

from provenance.common import limits
from provenance.store import Stream

from .ends import surplus
from .layers import layers
from .reading import MalformedError, require, take

_PICKLE, _STORAGE = "its pickle", "a tensor's storage"
# An optimizer's state begins with the first key, has each once, no tensor after the second, and no `weight`.
_OPTIMIZER = ["state", "param_groups"]
_ELEMENT_BYTES = {
    f"{kind}Storage": size
    for size, kinds in {
        1: "Byte Char Bool QInt8 QUInt8 Untyped",
        2: "Half BFloat16 Short",
        4: "Float Int QInt32",
        8: "Double Long ComplexFloat",
        16: "ComplexDouble",
    }.items()
    for kind in kinds.split()
}


class Pickled(NamedTuple):
    keys: dict[str, str]
    """The class of each storage, by its key."""
    has_arrays: bool
    facts: dict[str, Any]


class _TooLargeError(Exception):
    pass


def read(stream: Stream) -> dict[str, Any]:
    if stream.peek(8).endswith(b"PTMF"):
        return {"uncertainty": "it is a TorchScript flatbuffer, which has no end mark"}
    try:
        for _ in ("magic number", "version", "system"):
            list(_texts(stream))
        types, _, held = _storages(stream)
        keys = [text for text in _texts(stream) if text is not None]
    except _TooLargeError:
        return {"uncertainty": "its pickle is too large to follow"}
    except ValueError:
        raise MalformedError(f"is damaged: its pickle cannot be read near byte {stream.position:,}") from None
    tensors = 0
    for key in keys:
        if types.get(key) not in _ELEMENT_BYTES:
            return {"uncertainty": "it has a storage of a type whose size is not known"}
        size = int.from_bytes(take(stream, 8, _STORAGE), "little") * _ELEMENT_BYTES[types[key]]
        require(stream, size, _STORAGE)
        tensors += size > 0
        stream.skip(size)
    return {"tensors": tensors, **held, **surplus(stream.size, stream.position)}


def pickled(stream: Stream) -> Pickled | None:
    """None if the pickle of a ZIP cannot be followed."""
    try:
        return _storages(stream)
    except (_TooLargeError, ValueError, MalformedError):
        return None


def _storages(stream: Stream) -> Pickled:
    """The pickle refers to each storage as ("storage", its class, its key, its device, ...)."""
    types: dict[str, str] = {}
    recent: list[str] = []
    dotted: set[str] = set()
    outline: list[str | None] = []
    has_weights = False
    for text in _texts(stream):
        is_weight = outline == _OPTIMIZER if text is None else text.endswith("weight")
        if not outline or text in _OPTIMIZER or is_weight:
            outline.append(text)
        if text is not None:
            recent = [*recent[-5:], text]
            if "." in text or text.startswith("numpy"):
                dotted.add(text)
        elif len(recent) >= 4:
            # Before them come the tensor's own key, and the function that rebuilds it.
            has_weights |= recent[0].endswith(".weight")
            kind, key, _ = recent[-3:]
            types |= {key: kind.rpartition(" ")[2]} if kind.endswith("Storage") else {}
    facts = layers(dotted) | ({"type": "optimizer"} if outline == _OPTIMIZER else {})
    facts |= {"type": "weights"} if has_weights else {}
    return Pickled(types, any(text.startswith("numpy") for text in dotted), facts)


def _texts(stream: Stream) -> Iterator[str | None]:
    """The strings and class names of one pickle in their order, with None at each reference to a storage."""
    memo: dict[int, object] = {}
    value: object = None
    opcodes = pickletools.genops(cast(BinaryIO, _File(stream)))
    for count, (opcode, argument, _) in enumerate(opcodes):
        if count > limits.CONTAINER_PARTS:
            raise _TooLargeError
        if opcode.name.endswith("PUT"):
            memo[cast(int, argument)] = value
        elif opcode.name == "MEMOIZE":
            memo[len(memo)] = value
        elif opcode.name == "BINPERSID":
            yield None
        elif opcode.name not in ("STACK_GLOBAL", "FRAME"):  # The former leaves its class's name as the value.
            value = memo.get(cast(int, argument)) if opcode.name.endswith("GET") else argument
            if isinstance(value, str):
                yield value


class _File:
    """As much of a file as pickletools needs, up to the limit."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def read(self, count: int) -> bytes:
        require(self._stream, count, _PICKLE)
        if self._stream.position + count > limits.PICKLE_BYTES:
            raise _TooLargeError
        return self._stream.read(count)

    def readline(self) -> bytes:
        line, _, _ = self._stream.peek(limits.MODEL_NAME_BYTES).partition(b"\n")
        return self.read(len(line) + 1)
