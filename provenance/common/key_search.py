"""Searching a file of any size for providers' and private keys, inside compression and archives too."""

import base64
import codecs
import csv
import io
import lzma
import re
import struct
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, takewhile
from typing import IO, NamedTuple, cast

from provenance.store import Stream, sha256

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
from .key_patterns import LONGEST_ESCAPE, keys_in

_PIECE = 1 << 16
_OPENING = 8192
_ZIP_IN_MEMORY = 16 << 20
_LONGEST_KEY = 512
_FINGERPRINT_CHARACTERS = 12
_ZIP_HEADER = struct.Struct("<8xH4xIIIHH")
_ZIP_MAGIC, _ZIP64_SIZES = b"PK\x03\x04", b"\1\0\x10\0"
_ZIP_END, _ZIP_END_FIELDS = b"PK\5\6", 18
_ZIP_ZSTD = 93
_SQLITE_MAGIC = b"SQLite format 3\0"
# These put nothing but a length or an opcode between two values: SQLite, the first Feather, NumPy, HDF5,
# pickles and PyTorch.
_JOINS_VALUES = re.compile(_SQLITE_MAGIC + rb"|FEA1|\x93NUMPY|\x89HDF|\x80[\2-\5]|PK\x03\x04")
# Parquet, and Arrow as a file and as a stream.
_TABLE_OPENING = re.compile(rb"(?s)PAR1\x15|ARROW1\0|\xff{4}...\0[\4-\x40]\0\0\0")
_ZLIB_WINDOWS = tuple(bytes([size << 4 | 8]) for size in range(1, 8))
_NO_PYARROW = "without pyarrow, which the extra `tables` installs, only uncompressed columns are searched"
_XZ_MAGIC = b"\xfd7zXZ\0"
_BZIP2_OPENING = re.compile(rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)")  # A block, or the end of an empty stream.
_TAR_OPENING = re.compile(rb"(?s).{257}ustar|.{148}[0-7]{6}\0 [0\0-5V]\0{100}")
_SAFETENSORS_OPENING = re.compile(rb'(?s).{4}\0{4}\{\s*"')
# PyTorch keeps weights in a zip file. The first member's name tells, and the padding after it.
_ZIPPED_WEIGHTS = re.compile(rb"(?s)PK\x03\x04.{26}[^/]{1,255}/data\.pklFB")
# A pickle, also as NumPy's objects, and TensorBoard's events. These hold results, with text anywhere.
_TEXT_AMONG_BYTES = re.compile(rb"(?s)\x80[\2-\5]|\x93NUMPY.{4,99}'\|O'|.{12,40}brain\.Event:")
_LINE_OF_TEXT = re.compile(rb"[\r\n]*(?:[\t\x1b -~]|[\xc2-\xf4][\x80-\xbf]{1,3}){4,}[\r\n]")
# What may be put into a key: by UTF-16 and UTF-32, by grep's and Rich's colours, by LaTeX and Markdown.
_INSERTIONS = (
    (b"\0", b""),
    (b"\x1b[m\x1b[K", b""),
    (b"sk\x1b[0m-", b"sk-"),
    (b">sk</span>-", b">sk-"),
    (b"hf\\_", b"hf_"),
    (b"sk\\_", b"sk_"),
)
# A zero that parts two words, as in a process's arguments.
_BETWEEN_WORDS = re.compile(rb"\0(?<=[!-~]{2}\0)(?=[!-~]{2})")
# Of `git diff`, also with `--stat`, and of `git show` and `git format-patch`.
_PATCH_OPENING = re.compile(
    rb"(?:(?s:.*)\n)?(?:\x1b\[1m)?diff --git "
    rb"| ?[^\n|]{1,200} \| +(?:\d+ [-+]|Bin )|(?:commit|From) [0-9a-f]{40}"
)
_BINARY_HUNK = re.compile(rb"(?m)^(?:literal|delta) \d+\n((?:[A-Za-z](?:[\w!#-&(-+;-@^`{-~-]{5}){1,13}\n)++)")
_UNSEARCHED = {
    "Avro": rb"Obj\x01",
    "ORC": rb"ORC[^ -~]",
    "a pack of git": rb"PACK\0\0\0[\2\3]|# v[23] git bundle\n",
}
_KEY_COLUMN = re.compile(rb'(?i)key"? *[,\t;|]|[,\t;|] *"?\w*key"?\r?$')
_FIRST_PIECE = re.compile(r"(?:^x|[-._]|part)(?:a{2,}|0+[01])$")  # As `split` and its like name it.
_PASSED_OVER = "is passed over"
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
_NOT_CONTROL = bytes(byte for byte in range(256) if byte >= 32 or byte in b"\0\a\b\t\n\v\f\r\x1b")
_UNREADABLE = (
    ValueError,
    EOFError,
    RuntimeError,
    struct.error,
    zlib.error,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
)


class FoundKey(NamedTuple):
    """A key, described so that it can be shown."""

    fingerprint: str
    start: str
    """Its first characters, which name the provider, or else the name before it."""
    member: str
    """Where it is in an archive, or empty."""


@dataclass
class KeySearch:
    keys: list[FoundKey] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """Why some parts could not be searched."""

    @property
    def hidden(self) -> list[str]:
        """Those reasons that stop a release. A cut does not, since all before it was searched."""
        excused = ("is cut short", "unexpected end of data", _NO_PYARROW, _PASSED_OVER)
        return [why for why in self.unread if not why.endswith(excused)]


def fingerprint(key: str) -> str:
    return sha256(key.encode(errors="replace"))[:_FINGERPRINT_CHARACTERS]


def find_keys(stream: Stream, name: str = "") -> KeySearch:
    """Each distinct key in a file's text. Of weights and other binary data, only the start is searched."""
    searcher = _Searcher(max(limits.EXPANDED_BYTES, limits.EXPANDED_RATIO * stream.size))
    searcher.search(stream, "", 0, name)
    if _FIRST_PIECE.search(name) and any(why.endswith("is cut short") for why in searcher.unread):
        searcher.unread.insert(0, "it is the first piece of a packed file, whose others cannot be unpacked")
    return KeySearch(list(searcher.keys.values()), searcher.unread)


class _Searcher:
    def __init__(self, most_expanded: int) -> None:
        self.keys: dict[str, FoundKey] = {}
        self.unread: list[str] = []
        self._room = most_expanded

    def search(self, stream: Stream, member: str, depth: int, file_name: str) -> None:
        try:
            opening = stream.peek(_OPENING)
            if _TABLE_OPENING.match(opening):
                self._search_text(self._until_fault(_table_text(stream), member), member)
                return
            if (parts := _parts(stream, opening, file_name)) is None:
                parts = _binary_hunks(stream) if _PATCH_OPENING.match(opening) else []
                text, is_database = _LaterStream(_text(stream, opening)), opening.startswith(_SQLITE_MAGIC)
                self._search_text(text, member, bool(_JOINS_VALUES.match(opening)))
                if text.starts_a_line and not is_database:
                    self._note(member, "it goes on as compressed data after a line break")
                for packing in (name for name, magic in _UNSEARCHED.items() if re.match(magic, opening)):
                    self._note(member, f"what is compressed in {packing} {_PASSED_OVER}")
            if parts and depth == limits.KEY_SEARCH_DEPTH:
                raise ValueError(f"it is packed more than {depth} times over")
            for name, chunks in parts:
                self._match(b" " * LONGEST_ESCAPE + name.encode(errors="replace"), sys.maxsize, member)
                inner = Stream(self._until_fault(chunks, name or member), sys.maxsize)
                self.search(inner, "/".join(filter(None, (member, name))), depth + 1, name)
                if self._room < 0:
                    return
        except _UNREADABLE as error:
            self._note(member, error)

    def _until_fault(self, chunks: Iterable[bytes], member: str) -> Iterator[bytes]:
        """What comes before a cut can be read by anyone, so it is searched all the same."""
        try:
            for chunk in chunks:
                self._room -= len(chunk)
                if self._room < 0:
                    raise ValueError("it expands past the limit")
                yield chunk
        except _UNREADABLE as error:
            self._note(member, error)

    def _note(self, member: str, error: Exception | str) -> None:
        self.unread.append(f"{member}: {error}" if member else str(error))

    def _search_text(self, chunks: Iterable[bytes], member: str, is_joined: bool = False) -> None:
        held = b" " * LONGEST_ESCAPE
        for chunk in chunks:
            held += _BETWEEN_WORDS.sub(b" ", chunk)
            for written, meant in _INSERTIONS:
                held = held.replace(written, meant)
            if len(held) > _PIECE:
                # A key that starts near the end may go on in the next chunk.
                settled = len(held) - _LONGEST_KEY
                self._match(held, settled, member, is_joined)
                held = held[settled - LONGEST_ESCAPE :]
        self._match(held, len(held), member, is_joined)

    def _match(self, text: bytes, settled: int, member: str, is_joined: bool = False) -> None:
        for key, start in keys_in(text, settled, is_joined=is_joined):
            self.keys.setdefault(key, FoundKey(fingerprint(key), start.decode(errors="ignore"), member))
        if len(self.keys) > limits.KEYS_REPORTED:
            raise ValueError(f"it holds more than {limits.KEYS_REPORTED:,} keys")


class _LaterStream:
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
    packed = _LaterStream(stream.chunks())
    try:
        yield from unpack(packed)
    except CompressionError as error:
        if packed.is_found:
            raise CompressionError(f"{error}, and another stream may lie past that point") from None
        raise


def _text(stream: Stream, opening: bytes) -> Iterable[bytes]:
    """The part of a file that is text. A binary file begins with its settings and metadata."""
    if _SAFETENSORS_OPENING.match(opening):
        return [stream.read(8 + min(int.from_bytes(opening[:8], "little"), limits.SAFETENSORS_HEADER_BYTES))]
    if _ZIPPED_WEIGHTS.match(opening):
        return _zipped_pickle(stream)
    if opening.startswith((b"GGUF\0", b"GGUF\1", b"GGUF\2", b"GGUF\3")) or not _is_text(opening):
        most = (
            limits.KEY_SEARCH_PICKLE_BYTES
            if _TEXT_AMONG_BYTES.match(opening)
            else limits.KEY_SEARCH_BINARY_BYTES
        )
        return (stream.read(min(_PIECE, most - done)) for done in range(0, min(most, stream.size), _PIECE))
    return chain(stream.chunks(), _under_headings(opening))


def _zipped_pickle(stream: Stream) -> Iterator[bytes]:
    """`torch.save` writes all but the tensors first, and then that member's data descriptor."""
    while stream.position < limits.KEY_SEARCH_PICKLE_BYTES and (piece := stream.read(_PIECE)):
        yield piece
        if b"PK\x07\x08" in piece:
            return


def _under_headings(opening: bytes) -> Iterator[bytes]:
    """The first rows of a CSV or TSV file or a Markdown table, each value after the name of its column."""
    heading = opening.partition(b"\n")[0]
    if _KEY_COLUMN.search(heading) and not heading.startswith((b"{", b"[")):
        lines = io.StringIO(opening.decode(errors="replace"), newline="")
        with suppress(csv.Error):
            delimiter = "\t" if b"\t" in heading else chr(max(b",;|", key=heading.count))
            for row in csv.DictReader(lines, delimiter=delimiter):
                yield "".join(f"\n;{name}: {value};" for name, value in row.items()).encode()


def _table_text(stream: Stream) -> Iterator[bytes]:
    """The file as it is, and then the values of its columns, which are mostly compressed."""
    with tempfile.SpooledTemporaryFile(_ZIP_IN_MEMORY) as file:
        for chunk in stream.chunks():
            file.write(chunk)
            yield chunk
        try:
            from .table_text import text_in
        except ImportError:
            raise ValueError(_NO_PYARROW) from None
        yield from text_in(file)


def _is_text(opening: bytes) -> bool:
    """One byte in eleven of binary data is a control character that text has no use for."""
    if len(opening.translate(None, _NOT_CONTROL)) <= 8 + len(opening) // 50:
        return True
    # A log may go on with whatever a command printed.
    if _LINE_OF_TEXT.match(opening):
        return True
    # A terminal's recording can be full of them, but is UTF-8.
    if _is_utf_8(opening) or opening.startswith((_SQLITE_MAGIC, b"FEA1")):
        return True
    # Such bytes are ordinary in UTF-16 and UTF-32, where they are part of a Cyrillic or Chinese character.
    marks = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
    return opening.startswith(marks) or any(
        opening.count(" ".encode(encoding)) + opening.count('"'.encode(encoding)) > len(opening) // 100
        for encoding in ("utf-16-le", "utf-16-be")
    )


def _is_utf_8(opening: bytes) -> bool:
    return "\ufffd" not in opening.decode(errors="replace")[:-1]


def _parts(stream: Stream, opening: bytes, name: str) -> Iterable[tuple[str, Iterable[bytes]]] | None:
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
    if opening.startswith(_ZIP_MAGIC) and not _ZIPPED_WEIGHTS.match(opening):
        return _zip_members(stream)
    if _is_tar(opening):
        return _tar_members(stream)
    # Brotli has no magic.
    if name.endswith((".br", ".brotli")) and not (_is_text(opening) and _is_utf_8(opening)):
        raise ValueError("prov cannot unpack Brotli")
    for packing, magic in limits.OTHER_PACKINGS.items():
        if re.match(magic, opening):
            raise ValueError(f"prov cannot unpack {packing}")
    return None


def _is_tar(opening: bytes) -> bool:
    """By its checksum too, since text may have `mustard` where a tar has its magic."""
    with suppress(tarfile.HeaderError):
        return bool(_TAR_OPENING.match(opening) and tarfile.TarInfo.frombuf(opening[:512], "ascii", "ignore"))
    return False


def _binary_hunks(stream: Stream) -> list[tuple[str, Iterable[bytes]]]:
    """What git took for binary files, and wrote in zlib and base 85. The stream is left as it was."""
    is_known_to_fit = stream.size <= 4 * limits.PATCH_BYTES
    most = stream.size if is_known_to_fit else limits.KEY_SEARCH_PICKLE_BYTES
    hunks = _BINARY_HUNK.findall(stream.peek(most))
    # Each line begins with a letter for its length. All but the last hold 52 bytes, and zlib ends itself.
    return [("", unzlib(base64.b85decode(line[1:]) for line in hunk.splitlines())) for hunk in hunks]


def _inflates(opening: bytes) -> bool:
    """Two bytes of magic are too few to go by, and text may begin with `x^2`."""
    try:
        return bool(zlib.decompressobj().decompress(opening, _PIECE)) and not opening.isascii()
    except zlib.error:
        return False


def _pieces(file: object) -> Iterator[bytes]:
    try:
        while piece := cast(io.BufferedIOBase, file).read1(_PIECE):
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
    return takewhile(bool, (file.read(min(_PIECE, size - done)) for done in range(0, size, _PIECE)))


def _zip_members(stream: Stream) -> Iterator[tuple[str, Iterable[bytes]]]:
    # A zip file's directory is at its end, and a stream cannot seek.
    with tempfile.SpooledTemporaryFile(_ZIP_IN_MEMORY) as file:
        for chunk in stream.chunks():
            file.write(chunk)
        with zipfile.ZipFile(file) as archive:
            for member in chain(archive.infolist(), _unlisted(file, archive)):
                yield member.filename, _zip_content(file, archive, member)
        # Its comment, and whatever was appended to it.
        file.seek(max(0, file.seek(0, io.SEEK_END) - 2 * _PIECE))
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
    yield from unzstd(file.read(min(_PIECE, size - done)) for done in range(0, size, _PIECE))
