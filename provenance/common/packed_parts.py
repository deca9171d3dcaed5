"""All that anyone could unpack from a file: also what is cut, unlisted or appended."""

import base64
import io
import re
import struct
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, takewhile
from typing import IO, cast

from provenance.store import Stream

from . import limits
from .compression import (
    GZIP_MAGIC,
    ZSTD_MAGIC,
    ZSTD_SKIPPABLE_MAGICS,
    gunzip,
    unbzip2,
    unxz,
    unzlib,
    unzlib_all,
    unzstd,
)
from .errors import CompressionError
from .key_patterns import LONGEST_ESCAPE

PIECE = 1 << 16
IN_MEMORY = 16 << 20
_ZIP_HEADER = struct.Struct("<8xH4xIIIHH")
_ZIP_MAGIC, _ZIP64_SIZES = b"PK\x03\x04", b"\1\0\x10\0"
_ZIP_END, _ZIP_END_FIELDS = b"PK\5\6", 18
_ZIP_ZSTD = 93
_ZLIB_WINDOWS = tuple(bytes([size << 4 | 8]) for size in range(1, 8))
_XZ_MAGIC = b"\xfd7zXZ\0"
_BZIP2_OPENING = re.compile(rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)")  # A block, or the end of an empty stream.
_TAR_OPENING = re.compile(rb"(?s).{257}ustar|.{148}[0-7]{6}\0 [0\0-5V]\0{100}")
# PyTorch keeps weights in a zip file. The first member's name tells, and the padding after it.
ZIPPED_WEIGHTS = re.compile(rb"(?s)PK\x03\x04.{26}[^/]{1,255}/data\.pklFB")
# Of `git diff`, also with `--stat`, and of `git show` and `git format-patch`.
PATCH_OPENING = re.compile(
    rb"(?:(?s:.*)\n)?(?:\x1b\[1m)?diff --git "
    rb"| ?[^\n|]{1,200} \| +(?:\d+ [-+]|Bin )|(?:commit|From) [0-9a-f]{40}"
)
_BINARY_HUNK = re.compile(rb"(?m)^(?:literal|delta) \d+\n((?:[A-Za-z](?:[\w!#-&(-+;-@^`{-~-]{5}){1,13}\n)++)")
# How gzip, zstd, xz and bzip2 begin, with enough of the header that chance does not match it.
_STREAM_STARTS = [
    re.compile(start, re.DOTALL)
    for start in (
        GZIP_MAGIC + rb"[\0\4\x08].{4}[\0\2\4][\0\3\n\x0b\x13\xff]",
        re.escape(ZSTD_MAGIC) + rb"[\0\4 $`d\x80\x84\xa0\xa4]",
        _XZ_MAGIC,
        _BZIP2_OPENING.pattern,
    )
]


class LaterStream:
    """Hands chunks on, and notices a compressed stream that starts after the first byte."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = chunks
        self.is_found = self.starts_a_line = False

    def __iter__(self) -> Iterator[bytes]:
        window = b""
        for chunk in self._chunks:
            window = window[-LONGEST_ESCAPE:] + chunk
            for found in chain.from_iterable(start.finditer(window, 1) for start in _STREAM_STARTS):
                self.is_found = True
                self.starts_a_line |= window.startswith((b"\n", b"\r"), found.start() - 1)
            yield chunk


def _unpacked(unpack: Callable[[Iterable[bytes]], Iterator[bytes]], stream: Stream) -> Iterator[bytes]:
    """A log that was killed and then appended to reads as merely cut, with a whole stream behind the cut."""
    packed = LaterStream(stream.chunks())
    try:
        yield from unpack(packed)
    except CompressionError as error:
        if packed.is_found:
            raise CompressionError(f"{error}, and another stream may lie past that point") from None
        raise


def parts_of(stream: Stream, opening: bytes) -> Iterable[tuple[str, Iterable[bytes]]] | None:
    """The name and content of each thing that is packed in a file, or None if it is not packed."""
    if opening.startswith(GZIP_MAGIC):
        return [("", _unpacked(gunzip, stream))]
    if opening.startswith((ZSTD_MAGIC, *ZSTD_SKIPPABLE_MAGICS)):
        return [("", _unpacked(unzstd, stream))]
    if opening.startswith(_ZLIB_WINDOWS) and _inflates(opening):
        return [("", unzlib_all(stream.chunks()))]
    if opening.startswith(_XZ_MAGIC):
        return [("", _unpacked(unxz, stream))]
    if _BZIP2_OPENING.match(opening):
        return [("", _unpacked(unbzip2, stream))]
    if opening.startswith(_ZIP_MAGIC) and not ZIPPED_WEIGHTS.match(opening):
        return _zip_members(stream)
    if _is_tar(opening):
        return _tar_members(stream)
    return None


def _is_tar(opening: bytes) -> bool:
    """By its checksum too, since text may have `mustard` where a tar has its magic."""
    with suppress(tarfile.HeaderError):
        return bool(_TAR_OPENING.match(opening) and tarfile.TarInfo.frombuf(opening[:512], "ascii", "ignore"))
    return False


def binary_hunks(stream: Stream) -> list[tuple[str, Iterable[bytes]]]:
    """What git took for binary files, and wrote in zlib and base 85. The stream is left as it was."""
    is_known_to_fit = stream.size <= 4 * limits.PATCH_BYTES
    most = stream.size if is_known_to_fit else limits.KEY_SEARCH_PICKLE_BYTES
    hunks = _BINARY_HUNK.findall(stream.peek(most))
    # Each line begins with a letter for its length. All but the last hold 52 bytes, and zlib ends itself.
    return [("", unzlib(base64.b85decode(line[1:]) for line in hunk.splitlines())) for hunk in hunks]


def _inflates(opening: bytes) -> bool:
    """Two bytes of magic are too few to go by, and text may begin with `x^2`."""
    try:
        return bool(zlib.decompressobj().decompress(opening, PIECE)) and not opening.isascii()
    except zlib.error:
        return False


def _pieces(file: object) -> Iterator[bytes]:
    try:
        while piece := cast(io.BufferedIOBase, file).read1(PIECE):
            yield piece
    except OSError as error:
        # A zip member in bzip2 reports damage as an OSError with no number. One with a number is the disk's.
        if error.errno:
            raise
        raise ValueError(error) from None


def _tar_members(stream: Stream) -> Iterator[tuple[str, Iterable[bytes]]]:
    with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r|", ignore_zeros=True) as archive:
        for member in archive:
            if member.isfile():
                yield member.name, _tar_content(archive, member)


def _tar_content(archive: tarfile.TarFile, member: tarfile.TarInfo) -> Iterator[bytes]:
    """`extractfile` drops the last piece that it has read of a member that is cut."""
    if member.issparse():
        return _pieces(archive.extractfile(member))
    file, size = cast(IO[bytes], archive.fileobj), member.size
    return takewhile(bool, (file.read(min(PIECE, size - done)) for done in range(0, size, PIECE)))


def _zip_members(stream: Stream) -> Iterator[tuple[str, Iterable[bytes]]]:
    # A zip file's directory is at its end, and a stream cannot seek.
    with tempfile.SpooledTemporaryFile(IN_MEMORY) as file:
        for chunk in stream.chunks():
            file.write(chunk)
        with zipfile.ZipFile(file) as archive:
            for member in chain(archive.infolist(), _unlisted(file, archive)):
                yield member.filename, _zip_content(file, archive, member)
        # Its comment, and whatever was appended to it.
        file.seek(max(0, file.seek(0, io.SEEK_END) - 2 * PIECE))
        yield "", [file.read().rpartition(_ZIP_END)[2][_ZIP_END_FIELDS:]]


def _unlisted(file: IO[bytes], archive: zipfile.ZipFile) -> Iterator[zipfile.ZipInfo]:
    """What was dropped from the directory and is still there, as when Inspect writes a new header."""
    sizes = {member.header_offset: member.compress_size for member in archive.infolist()}
    for offset in sorted({0, *sizes}):
        is_first = True
        while is_first or offset not in sizes:
            file.seek(offset)
            if not (header := file.read(_ZIP_HEADER.size)).startswith(_ZIP_MAGIC):
                break
            method, crc, packed, size, name_length, extra_length = _ZIP_HEADER.unpack(header)
            name, extra = file.read(name_length), file.read(extra_length)
            if extra.startswith(_ZIP64_SIZES):
                size, packed = struct.unpack_from("<QQ", extra, len(_ZIP64_SIZES))
            end, is_first = file.tell() + sizes.get(offset, packed), False
            if offset not in sizes:
                member = zipfile.ZipInfo(name.decode("utf-8" if header[7] & 8 else "cp437"))
                member.header_offset, member.compress_type, member.CRC = offset, method, crc
                member.compress_size, member.file_size = packed, size
                sizes[offset] = packed
                yield member
            offset = end


def _zip_content(file: IO[bytes], archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    if member.compress_type != _ZIP_ZSTD:
        yield from _pieces(archive.open(member))
        return
    # `zipfile` reads zstd members only from Python 3.14 on.
    file.seek(member.header_offset)
    file.seek(sum(_ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))[-2:]), io.SEEK_CUR)
    size = member.compress_size
    yield from unzstd(file.read(min(PIECE, size - done)) for done in range(0, size, PIECE))
