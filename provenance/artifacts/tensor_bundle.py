"""The `.index` of a TensorFlow checkpoint: a LevelDB table that says where each tensor lies."""

import io
from collections.abc import Iterator
from typing import Any

from provenance.common import limits
from provenance.store import Stream

from .ends import lacks
from .reading import MalformedError
from .varints import varint

_MAGIC, _FOOTER_BYTES = bytes.fromhex("57fb808b247547db"), 48
# The field numbers of tensor_bundle.proto, and the sizes of protobuf's fixed wire types.
_SHARDS, _SHARD, _OFFSET, _SIZE = 1, 3, 4, 5
_FIXED_SIZES, _BYTES = {1: 8, 5: 4}, 2


class _CompressedError(Exception):
    pass


def read(stream: Stream) -> dict[str, Any]:
    if stream.size > limits.LISTED_ARCHIVE_BYTES:
        return {"uncertainty": "its table is too large to follow"}
    table = stream.read(stream.size)
    if not table.endswith(_MAGIC):
        raise lacks("the footer of its table")
    try:
        footer = io.BytesIO(table[-_FOOTER_BYTES:])
        _block(table, footer)  # The first is empty.
        entries = _entries(table, _block(table, footer))
        count = next(entries)[_SHARDS]
        needed: dict[int, int] = {}
        for entry in entries:
            shard = entry.get(_SHARD, 0)
            needed[shard] = max(needed.get(shard, 0), entry.get(_OFFSET, 0) + entry.get(_SIZE, 0))
    except _CompressedError:
        return {"uncertainty": "its table is compressed, so the sizes of its tensors were not read"}
    except (LookupError, OverflowError, ValueError, StopIteration):
        raise MalformedError("is damaged: its table of tensors cannot be read") from None
    return {"data": {f"data-{shard:05}-of-{count:05}": size for shard, size in needed.items() if size}}


def _entries(table: bytes, index: bytes) -> Iterator[dict[int, int]]:
    """A header comes first, and then one for each tensor."""
    room = len(table)
    for place in _values(index):
        block = _block(table, io.BytesIO(place))
        if (room := room - len(block)) < 0:
            raise LookupError
        yield from map(_numbers, _values(block))


def _block(table: bytes, place: io.BytesIO) -> bytes:
    start = varint(place.read)
    end = start + varint(place.read)
    if table[end]:
        raise _CompressedError
    return table[start:end]


def _values(block: bytes) -> Iterator[bytes]:
    """A block ends with its restart points, and their number."""
    end = len(block) - 4 * (1 + int.from_bytes(block[-4:], "little"))
    data = io.BytesIO(block)
    while data.tell() < end:
        _, key_bytes, value_bytes = varint(data.read), varint(data.read), varint(data.read)
        data.read(key_bytes)
        yield data.read(value_bytes)


def _numbers(message: bytes) -> dict[int, int]:
    data, numbers = io.BytesIO(message), {}
    while data.tell() < len(message):
        field, wire_type = divmod(varint(data.read), 8)
        if wire_type:
            data.read(varint(data.read) if wire_type == _BYTES else _FIXED_SIZES[wire_type])
        else:
            numbers[field] = varint(data.read)
    return numbers
