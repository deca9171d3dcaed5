"""Streaming decompressors that notice a cut or trailing junk, which the libraries' own do not.

Memory is bounded whatever the input. The total output is not: that is the caller's to limit.
"""

import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from provenance.store import Stream

from . import limits
from .errors import CompressionError as CompressionError

if TYPE_CHECKING:
    from bz2 import BZ2Decompressor
    from lzma import LZMADecompressor

GZIP_MAGIC = b"\x1f\x8b\x08"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
ZSTD_SKIPPABLE_MAGICS = tuple(bytes([first]) + b"\x2a\x4d\x18" for first in range(0x50, 0x60))

_FEED = 1 << 14
_PIECE = 1 << 20
_ZSTD_LONGEST_HEADER = 18
_ZSTD_RUN_LENGTH_BLOCK = 1
_ZSTD_CUT = "the zstd stream is cut short"


def gunzip(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The content of every gzip member, in pieces of at most 1 MiB."""
    source = Stream(chunks, sys.maxsize)
    fault = "the data is not gzip"
    while True:
        if not GZIP_MAGIC.startswith(source.peek(len(GZIP_MAGIC))):
            raise CompressionError(fault)
        yield from _inflate(source, "gzip")
        fault = "the gzip stream has junk after its end"
        # tar and tape drivers fill the last block with zeros. gzip itself reads no member after those.
        is_padded = _skip_zeros(source)
        if not source.peek(1):
            return
        if is_padded:
            raise CompressionError(fault)


def _skip_zeros(source: Stream) -> bool:
    start = source.position
    while source.peek(1) == b"\0":
        data = source.peek(_FEED)
        source.skip(len(data) - len(data.lstrip(b"\0")))
    return source.position > start


def unzlib(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The content of one zlib stream, in pieces of at most 1 MiB."""
    return _inflate(Stream(chunks, sys.maxsize), "zlib")


def unzlib_all(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Of every stream, so anything else that follows the first is damage."""
    source = Stream(chunks, sys.maxsize)
    while source.peek(1):
        yield from _inflate(source, "zlib")


def _inflate(source: Stream, name: str) -> Iterator[bytes]:
    member = zlib.decompressobj(wbits=31 if name == "gzip" else 15)
    while not member.eof:
        data = source.peek(_FEED)
        try:
            piece = member.decompress(data, _PIECE)
        except zlib.error as error:
            raise CompressionError(f"the {name} stream is damaged ({error})") from None
        source.skip(len(data) - len(member.unused_data if member.eof else member.unconsumed_tail))
        if piece:
            yield piece
        elif not data and not member.eof:
            raise CompressionError(f"the {name} stream is cut short")


def unxz(chunks: Iterable[bytes], name: str = "xz") -> Iterator[bytes]:
    """The content of every `xz` or `lzma` stream, in pieces of at most 1 MiB."""
    import lzma

    format = lzma.FORMAT_XZ if name == "xz" else lzma.FORMAT_ALONE
    return _unpack(
        name, chunks, lambda: lzma.LZMADecompressor(format, limits.XZ_MEMORY_BYTES), lzma.LZMAError
    )


def unbzip2(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The content of every bzip2 stream, in pieces of at most 1 MiB."""
    import bz2

    return _unpack("bzip2", chunks, bz2.BZ2Decompressor, OSError)


def _unpack(
    name: str,
    chunks: Iterable[bytes],
    start: Callable[[], "LZMADecompressor | BZ2Decompressor"],
    damage: type[Exception],
) -> Iterator[bytes]:
    source = Stream(chunks, sys.maxsize)
    unused = b""
    while unused or source.peek(1):
        decompressor = start()
        while not decompressor.eof:
            data = b""
            if decompressor.needs_input and not (data := unused or source.read(_FEED)):
                raise CompressionError(f"the {name} stream is cut short")
            unused = b""
            try:
                piece = decompressor.decompress(data, _PIECE)
            except damage as error:
                raise CompressionError(f"the {name} stream is damaged ({error})") from None
            if piece:
                yield piece
        if not (unused := decompressor.unused_data.lstrip(b"\0")):
            _skip_zeros(source)


def unzstd(chunks: Iterable[bytes], *, one_frame: bool = False) -> Iterator[bytes]:
    """The content of every zstd frame, in pieces of at most 128 KiB.

    With `one_frame`, the input must be exactly one data frame, so that nothing can ride along unread.
    """
    import zstandard

    source = Stream(chunks, sys.maxsize)
    decompressor = zstandard.ZstdDecompressor()
    fault = "the data is not zstd"
    while True:
        magic = source.peek(len(ZSTD_MAGIC))
        if magic in ZSTD_SKIPPABLE_MAGICS and not one_frame:
            _skip_frame(source)
        elif ZSTD_MAGIC.startswith(magic):
            frame = decompressor.decompressobj()
            try:
                yield from filter(None, map(frame.decompress, _frame_parts(source)))
            except zstandard.ZstdError as error:
                raise CompressionError(f"the zstd stream is damaged ({error})") from None
            if not frame.eof:
                raise CompressionError(_ZSTD_CUT)
        else:
            raise CompressionError(fault)
        if not source.peek(1):
            return
        if one_frame:
            raise CompressionError("the zstd stream has more data after its first frame")
        fault = "the zstd stream has junk after its end"


def zstd_blocks(source: Stream) -> Iterator[bytes]:
    """Every frame's parts, still compressed. That finds a cut at far less cost than unpacking."""
    import zstandard

    while magic := source.peek(len(ZSTD_MAGIC)):
        if magic in ZSTD_SKIPPABLE_MAGICS:
            _skip_frame(source)
            yield b""
        elif ZSTD_MAGIC.startswith(magic):
            try:
                yield from _frame_parts(source, unpacking=False)
            except zstandard.ZstdError as error:
                raise CompressionError(f"the zstd stream is damaged ({error})") from None
        else:
            raise CompressionError("the zstd stream has junk after its end")


def _frame_parts(source: Stream, unpacking: bool = True) -> Iterator[bytes]:
    """One frame, a block at a time: the decompressor has no output limit, but a block has one."""
    import zstandard

    head = source.peek(_ZSTD_LONGEST_HEADER).ljust(_ZSTD_LONGEST_HEADER, b"\0")
    _require(source.peek(len(ZSTD_MAGIC) + 1), len(ZSTD_MAGIC) + 1)
    header = _take(source, zstandard.frame_header_size(head))
    parameters = zstandard.get_frame_parameters(header)
    if unpacking and parameters.window_size > limits.ZSTD_WINDOW_BYTES:
        raise CompressionError(
            f"the zstd stream needs a window of more than {limits.ZSTD_WINDOW_BYTES // limits.MIB} MiB; "
            "compress it again without --long"
        )
    yield header
    last = False
    while not last:
        block = int.from_bytes(source.peek(3), "little")
        last, kind, size = bool(block & 1), block >> 1 & 3, block >> 3
        yield _take(source, 3 + (1 if kind == _ZSTD_RUN_LENGTH_BLOCK else size))
    if parameters.has_checksum:
        yield _take(source, 4)


def _skip_frame(source: Stream) -> None:
    size = int.from_bytes(_take(source, 8)[4:], "little")
    if size:
        source.skip(size - 1)
        _take(source, 1)


def _take(source: Stream, count: int) -> bytes:
    return _require(source.read(count), count)


def _require(data: bytes, count: int) -> bytes:
    if len(data) < count:
        raise CompressionError(_ZSTD_CUT)
    return data
