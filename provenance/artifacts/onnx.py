"""ONNX models: whether the graph is there in full, and which other files hold its weights."""

import math
from collections.abc import Iterator
from typing import Any

from provenance.common import limits
from provenance.store import Stream

from .ends import BEGINS_AGAIN
from .reading import TOO_MANY_PARTS, MalformedError, require, take
from .varints import varint

_FIELD = "an ONNX field"
# Protobuf's wire types, and the field numbers of onnx.proto.
_VARINT, _BYTES, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}
_GRAPH, _OPERATOR_SET, _NODE, _INITIALIZER, _EXTERNAL_DATA, _KEY, _VALUE = 7, 8, 1, 5, 13, 1, 2
_ATTRIBUTE, _TENSOR_ATTRIBUTES, _GRAPH_ATTRIBUTES = 5, (5, 10), (6, 11)
_DIMENSION, _DATA_TYPE, _FUNCTION, _FUNCTION_NODE = 1, 2, 25, 7
_ELEMENT_BYTES = {
    1: 4,
    2: 1,
    3: 1,
    4: 2,
    5: 2,
    6: 4,
    7: 8,
    9: 1,
    10: 2,
    11: 8,
    12: 4,
    13: 8,
    16: 2,
    17: 1,
    19: 1,
}
_SMALL_NODE_BYTES, _DEEPEST, _NUMBERS_KEPT = 1 << 16, 20, 16


class _TooManyFieldsError(Exception):
    pass


def read(stream: Stream) -> dict[str, Any]:
    model = _Model(stream)
    seen = set()
    try:
        for number, end in model.fields(stream.size):
            # Fields are written in the order of their numbers.
            if number <= _GRAPH and _GRAPH in seen:
                return {"external": model.external, "uncertainty": BEGINS_AGAIN}
            seen.add(number)
            if number == _GRAPH:
                model.read_graph(end)
            elif number == _FUNCTION:
                model.read_function(end)
    except _TooManyFieldsError:
        return {"external": model.external, "uncertainty": TOO_MANY_PARTS}
    # The operator sets follow the graph, so they show a cut that falls exactly at its end.
    if not {_GRAPH, _OPERATOR_SET} <= seen:
        raise MalformedError("is cut short: it lacks an ONNX graph or its operator set")
    return {"tensors": model.tensors, "nodes": model.nodes, "external": model.external}


def _malformed(fault: str) -> MalformedError:
    return MalformedError(f"is a malformed ONNX model: {fault}")


def _least_bytes(numbers: list[tuple[int, int]]) -> int:
    """PyTorch's older exporter states no length, so it takes the tensor's shape and type."""
    shape = [value for number, value in numbers if number == _DIMENSION]
    return math.prod(shape or [0]) * _ELEMENT_BYTES.get(dict(numbers).get(_DATA_TYPE, 0), 0)


class _Model:
    def __init__(self, stream: Stream) -> None:
        self.tensors = self.nodes = 0
        self.external: dict[str, int] = {}
        """The files that hold weights, and how many bytes each must have."""
        self._stream = stream
        self._fields = 0

    def fields(self, end: int, numbers: list[tuple[int, int]] | None = None) -> Iterator[tuple[int, int]]:
        """The number and the end of each field that holds bytes. What the caller leaves unread is skipped.

        The first few fields that hold a number are added to `numbers`.
        """
        stream = self._stream
        while stream.position < end:
            self._fields += 1
            if self._fields > limits.CONTAINER_PARTS:
                raise _TooManyFieldsError
            number, wire_type = divmod(self._varint(), 8)
            if not number or wire_type not in (_VARINT, _BYTES, *_FIXED_SIZES):
                raise _malformed(f"byte {stream.position - 1:,} does not begin a field")
            value = _FIXED_SIZES.get(wire_type) or self._varint()
            size = 0 if wire_type == _VARINT else value
            require(stream, size, _FIELD)
            field_end = stream.position + size
            if field_end > end:
                raise _malformed("a field is longer than the one that holds it")
            if wire_type == _BYTES:
                yield number, field_end
            elif numbers is not None and len(numbers) < _NUMBERS_KEPT:
                numbers.append((number, value))
            stream.skip(field_end - stream.position)

    def read_graph(self, end: int, depth: int = 0) -> None:
        for number, tensor_end in self.fields(end):
            self.nodes += number == _NODE and not depth
            self.tensors += number == _INITIALIZER and not depth
            if number == _INITIALIZER:
                self._read_tensor(tensor_end)
            elif number == _NODE and depth < _DEEPEST and self._may_name_a_file(tensor_end):
                self._read_node(tensor_end, depth)

    def read_function(self, end: int) -> None:
        for number, node_end in self.fields(end):
            if number == _FUNCTION_NODE and self._may_name_a_file(node_end):
                self._read_node(node_end, 0)

    def _may_name_a_file(self, end: int) -> bool:
        size = end - self._stream.position
        return size > _SMALL_NODE_BYTES or b"location" in self._stream.peek(size)

    def _read_node(self, end: int, depth: int) -> None:
        """Constants and the branches of an `If` hold weights too."""
        for attribute_end in (stop for number, stop in self.fields(end) if number == _ATTRIBUTE):
            for number, stop in self.fields(attribute_end):
                if number in _TENSOR_ATTRIBUTES:
                    self._read_tensor(stop)
                elif number in _GRAPH_ATTRIBUTES:
                    self.read_graph(stop, depth + 1)

    def _read_tensor(self, end: int) -> None:
        numbers: list[tuple[int, int]] = []
        pairs = (stop for number, stop in self.fields(end, numbers) if number == _EXTERNAL_DATA)
        place = dict(map(self._pair, pairs))
        if name := place.get("location"):
            try:
                needed = int(place.get("offset") or 0) + int(place.get("length") or _least_bytes(numbers))
            except ValueError:
                raise _malformed("the offset or length of external data is not a number") from None
            self.external[name] = max(needed, self.external.get(name, 0))

    def _pair(self, end: int) -> tuple[str, str]:
        texts = {}
        for number, text_end in self.fields(end):
            size = min(text_end - self._stream.position, limits.MODEL_NAME_BYTES)
            texts[number] = self._stream.read(size).decode(errors="replace")
        return texts.get(_KEY, ""), texts.get(_VALUE, "")

    def _varint(self) -> int:
        try:
            return varint(self._take)
        except ValueError:
            raise _malformed("a number has more than ten bytes") from None

    def _take(self, count: int) -> bytes:
        return take(self._stream, count, _FIELD)
