"""Searching a file of any size for providers' and private keys, inside compression and archives too."""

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
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from provenance.store import Stream, sha256

from . import limits
from .key_patterns import LONGEST_ESCAPE, keys_in
from .packed_parts import IN_MEMORY, PATCH_OPENING, PIECE, ZIPPED_WEIGHTS, LaterStream, binary_hunks, parts_of

_OPENING = 8192
_LONGEST_KEY = 512
_FINGERPRINT_CHARACTERS = 12
_SQLITE_MAGIC = b"SQLite format 3\0"
# These put nothing but a length or an opcode between two values: SQLite, the first Feather, NumPy, HDF5,
# pickles and PyTorch.
_JOINS_VALUES = re.compile(_SQLITE_MAGIC + rb"|FEA1|\x93NUMPY|\x89HDF|\x80[\2-\5]|PK\x03\x04")
# Parquet, and Arrow as a file and as a stream.
_TABLE_OPENING = re.compile(rb"(?s)PAR1\x15|ARROW1\0|\xff{4}...\0[\4-\x40]\0\0\0")
_NO_PYARROW = "without pyarrow, which the extra `tables` installs, only uncompressed columns are searched"
_SAFETENSORS_OPENING = re.compile(rb'(?s).{4}\0{4}\{\s*"')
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
_UNSEARCHED = {
    "Avro": rb"Obj\x01",
    "ORC": rb"ORC[^ -~]",
    "a pack of git": rb"PACK\0\0\0[\2\3]|# v[23] git bundle\n",
}
_KEY_COLUMN = re.compile(rb'(?i)key"? *[,\t;|]|[,\t;|] *"?\w*key"?\r?$')
_FIRST_PIECE = re.compile(r"(?:^x|[-._]|part)(?:a{2,}|0+[01])$")  # As `split` and its like name it.
_PASSED_OVER = "is passed over"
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
            if (parts := parts_of(stream, opening)) is None:
                _refuse_other_packings(opening, file_name)
                parts = binary_hunks(stream) if PATCH_OPENING.match(opening) else []
                text, is_database = LaterStream(_text(stream, opening)), opening.startswith(_SQLITE_MAGIC)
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
            if len(held) > PIECE:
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


def _text(stream: Stream, opening: bytes) -> Iterable[bytes]:
    """The part of a file that is text. A binary file begins with its settings and metadata."""
    if _SAFETENSORS_OPENING.match(opening):
        return [stream.read(8 + min(int.from_bytes(opening[:8], "little"), limits.SAFETENSORS_HEADER_BYTES))]
    if ZIPPED_WEIGHTS.match(opening):
        return _zipped_pickle(stream)
    if opening.startswith((b"GGUF\0", b"GGUF\1", b"GGUF\2", b"GGUF\3")) or not _is_text(opening):
        most = (
            limits.KEY_SEARCH_PICKLE_BYTES
            if _TEXT_AMONG_BYTES.match(opening)
            else limits.KEY_SEARCH_BINARY_BYTES
        )
        return (stream.read(min(PIECE, most - done)) for done in range(0, min(most, stream.size), PIECE))
    return chain(stream.chunks(), _under_headings(opening))


def _zipped_pickle(stream: Stream) -> Iterator[bytes]:
    """`torch.save` writes all but the tensors first, and then that member's data descriptor."""
    while stream.position < limits.KEY_SEARCH_PICKLE_BYTES and (piece := stream.read(PIECE)):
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
    with tempfile.SpooledTemporaryFile(IN_MEMORY) as file:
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


def _refuse_other_packings(opening: bytes, name: str) -> None:
    # Brotli has no magic.
    if name.endswith((".br", ".brotli")) and not (_is_text(opening) and _is_utf_8(opening)):
        raise ValueError("prov cannot unpack Brotli")
    for packing, magic in limits.OTHER_PACKINGS.items():
        if re.match(magic, opening):
            raise ValueError(f"prov cannot unpack {packing}")
