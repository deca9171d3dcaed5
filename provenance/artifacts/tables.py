"""Parquet, Arrow and SQLite tables, whose footers or headers say where their data ends."""

import io
import struct
from typing import Any

from provenance.common import limits
from provenance.store import Stream

from .ends import lacks, last_bytes, surplus
from .reading import TOO_MANY_PARTS, MalformedError, cut_short, require, take
from .varints import varint

_FOOTER_BYTES = 1 << 18
_UNREAD = {
    "uncertainty": "its footer is too large, encrypted or damaged, so only its last bytes were checked"
}
# The types of Thrift's compact protocol, and the field numbers of parquet.thrift.
_TRUE, _FALSE, _BYTE, _INTEGERS, _DOUBLE, _BINARY, _LISTS, _STRUCT = 1, 2, 3, (4, 5, 6), 7, 8, (9, 10), 12
_ROWS, _ROW_GROUPS, _COLUMNS, _METADATA, _SIZE, _DATA_PAGE, _DICTIONARY_PAGE = 3, 4, 1, 3, 7, 9, 11
_OFFSET_INDEX, _COLUMN_INDEX, _BLOOM_FILTER = 4, 6, 14
_CONTINUATION, _MESSAGE, _BODY_LENGTH = b"\xff" * 4, "an Arrow message", 3
_ARROW_BLOCK, _ARROW_END_MARK = struct.Struct("<QI4xQ"), 8
_SQLITE_HEADER, _WAL = struct.Struct(">16xHB5xII60xI4x"), 2


def read_sqlite(stream: Stream) -> dict[str, Any]:
    header = take(stream, _SQLITE_HEADER.size, "its SQLite header")
    page_size, journal, changes, pages, counted_at = _SQLITE_HEADER.unpack(header)
    # Versions before 3.7 leave the count of pages as it was.
    if not pages or changes != counted_at:
        return {"uncertainty": "its header does not say how long it is"}
    end = pages * (1 << 16 if page_size == 1 else page_size)
    if journal == _WAL:
        # A checkpoint that a reader holds up writes the header before the last pages.
        lacking = f"{end - stream.size:,} bytes that it lacks" if stream.size < end else "last rows"
        return {"uncertainty": f"the {lacking} may lie in a -wal file"}
    if stream.size < end:
        raise cut_short("its last SQLite page", end, stream.size)
    return {}


def read_parquet(stream: Stream) -> dict[str, Any]:
    magic, tail = stream.peek(4), last_bytes(stream, _FOOTER_BYTES)
    length = int.from_bytes(tail[-8:-4], "little")
    if not tail.endswith(magic) or not 0 < length <= stream.size - 12:
        raise lacks("a Parquet footer")
    if magic != b"PAR1" or length + 8 > len(tail):
        return _UNREAD
    try:
        groups = _thrift(io.BytesIO(tail[-8 - length : -8]), _STRUCT)[_ROW_GROUPS]
        ends = [_end(column) for group in groups for column in group[_COLUMNS]]
        # Some writers leave the file's own count at 0.
        rows = sum(int(group[_ROWS]) for group in groups)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
        return _UNREAD
    start, end = stream.size - 8 - length, max(ends, default=4)
    # Older writers put a copy of the last column's part of the footer after its data.
    is_copy = 0 < start - end <= length and tail[: -8 - length][end - start :][-16:-2] in tail[-8 - length :]
    return {"rows": rows} | ({} if is_copy else _fit(start, end))


def _end(column: dict[int, Any]) -> int:
    """Where the last of a column's pages, indexes and filter ends. Each offset's next field is a length."""
    pages = column[_METADATA]
    places = ((column, _OFFSET_INDEX), (column, _COLUMN_INDEX), (pages, _BLOOM_FILTER))
    start = pages.get(_DICTIONARY_PAGE) or pages[_DATA_PAGE]
    return int(max(start + pages[_SIZE], *(of.get(at, 0) + of.get(at + 1, 0) for of, at in places)))


def _thrift(data: io.BytesIO, kind: int) -> Any:
    if kind == _STRUCT:
        fields, number = {}, 0
        while head := data.read(1)[0]:
            number = number + (head >> 4) if head >> 4 else _thrift(data, _INTEGERS[0])
            fields[number] = None if head & 15 in (_TRUE, _FALSE) else _thrift(data, head & 15)
        return fields
    if kind in _LISTS:
        count, kind = divmod(data.read(1)[0], 16)
        return [_thrift(data, kind) for _ in range(count if count < 15 else varint(data.read))]
    if kind in _INTEGERS:
        return varint(data.read) >> 1  # The lowest bit is a sign, and none that matters here is negative.
    if kind == _BINARY:
        return data.read(varint(data.read))
    return data.read({_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}[kind])[0]


def read_arrow(stream: Stream) -> dict[str, Any]:
    if stream.peek(4) == _CONTINUATION:
        return _arrow_stream(stream)
    if stream.peek(4) == b"FEA1":
        if not last_bytes(stream).endswith(b"\0FEA1"):
            raise lacks("a Feather footer")
        return {}
    if stream.size < 18 or not (tail := last_bytes(stream, _FOOTER_BYTES)).endswith(b"ARROW1"):
        raise lacks("an Arrow footer")
    length = int.from_bytes(tail[-10:-6], "little")
    if length + 10 > len(tail):
        return _UNREAD
    try:
        dictionaries, batches = (_blocks(tail[-10 - length : -10], field) for field in (2, 3))
    except struct.error:
        return _UNREAD
    if not any(body for *_, body in batches):
        return {"rows": 0}
    start, end = stream.size - 10 - length, max(map(sum, dictionaries + batches))
    return {} if 0 <= start - end <= _ARROW_END_MARK else _fit(start, end)


def _arrow_stream(stream: Stream) -> dict[str, Any]:
    """As Hugging Face's `datasets` saves a table: messages, each with its length, and no footer."""
    facts = {"rows": 0}
    for _ in range(limits.CONTAINER_PARTS):
        if stream.position == stream.size:
            return facts | {"uncertainty": "it is an Arrow stream with no end mark"}
        mark, length = struct.unpack("<4sI", take(stream, 8, _MESSAGE))
        if mark != _CONTINUATION:
            raise MalformedError(f"is damaged: byte {stream.position - 8:,} does not begin {_MESSAGE}")
        if not length:
            return facts | surplus(stream.size, stream.position)
        require(stream, length, _MESSAGE)
        header = stream.peek(min(length, _FOOTER_BYTES))
        try:
            body = _number(header, "Q", at) if (at := _field(header, _BODY_LENGTH)) else 0
        except struct.error:
            raise MalformedError(
                f"is damaged: {_MESSAGE} cannot be read at byte {stream.position:,}"
            ) from None
        require(stream, length + body, _MESSAGE)
        stream.skip(length + body)
        facts = {} if body else facts
    return {"uncertainty": TOO_MANY_PARTS}


def _number(buffer: bytes, code: str, at: int) -> int:
    return int(struct.unpack_from("<" + code, buffer, at)[0])


def _field(buffer: bytes, field: int) -> int:
    """Where a field of a FlatBuffer's root table lies, or 0 if it is absent."""
    table = _number(buffer, "I", 0)
    layout, slot = table - _number(buffer, "i", table), 4 + 2 * field
    offset = _number(buffer, "H", layout + slot) if slot < _number(buffer, "H", layout) else 0
    return offset and table + offset


def _blocks(footer: bytes, field: int) -> list[tuple[int, ...]]:
    """A list in the footer's FlatBuffer: each block's offset, and the lengths of its header and body."""
    if not (place := _field(footer, field)):
        return []
    first = place + _number(footer, "I", place) + 4
    starts = range(first, first + _ARROW_BLOCK.size * _number(footer, "I", first - 4), _ARROW_BLOCK.size)
    return [_ARROW_BLOCK.unpack_from(footer, start) for start in starts]


def _fit(footer_start: int, data_end: int) -> dict[str, str]:
    # Parquet's `_metadata` lists the data of other files, so this is no proof either.
    if data_end > footer_start:
        return {"uncertainty": "its footer lists more data than lies before it"}
    return surplus(footer_start, data_end)
