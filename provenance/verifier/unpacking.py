"""Opening compressed files and archives, so that a harness log inside one is found like any other."""

import hashlib
import lzma
import posixpath
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from provenance.artifacts import Request, inspect
from provenance.artifacts.signatures import format_of
from provenance.common import compression, limits
from provenance.formats.eval_sets import is_plan
from provenance.formats.exports import opens_as_record
from provenance.formats.near_misses import is_broken, is_exported_record, why_not_judged
from provenance.formats.registry import PACKED, SIGNS_BYTES, signs_of
from provenance.store import Look, Members, Reading, Source, Stream, scan_files

_DECOMPRESSORS = {
    "gzip": compression.gunzip,
    "zstd": compression.unzstd,
    "xz": compression.unxz,
    "bzip2": compression.unbzip2,
}
_ENDINGS = (".gz", ".zst", ".xz", ".bz2")
UNFINISHED = "cannot be unpacked to its end"
_LIMIT = re.compile("needs a window|Memory usage limit|Dictionary mismatch")
_CHUNK = 1 << 16
# zipfile raises RuntimeError for an encrypted member, and its decompressors raise their own errors.
_DAMAGE = (
    compression.CompressionError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
    ValueError,
)


class _TooLargeError(Exception):
    pass


@dataclass
class Contents:
    """What one packed file holds."""

    files: Members = field(default_factory=dict)
    """By the name of each, which is empty for the content of a compressed file."""
    signed: dict[str, tuple[str, ...]] = field(default_factory=dict)
    size: int = 0
    parts: int = 0
    problem: str | None = None
    """Why it was not read to its end."""
    is_compression_broken: bool = False
    """Its own, and not that of a file within it."""


class Unpacked(Source):
    """A source's objects, and those that were unpacked from them into a temporary folder."""

    def __init__(self, source: Source, stack: ExitStack) -> None:
        self._source = source
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="prov-")))
        self.readings: dict[str, Reading] = {}

    def scan(self, digests: Collection[str], look: Look | None = None) -> dict[str, Reading]:
        here = {digest: self._folder / digest for digest in digests if digest in self.readings}
        return scan_files(here, look) | self._source.scan(set(digests) - here.keys(), look)

    def open(self, digest: str, *, keep: bool) -> Contents:
        """Without `keep`, only the first bytes of each file are looked at, and `signed` is by name."""
        # What is kept lies on disk, so all of a run's packed files share one limit.
        contents = Contents(size=sum(reading.size for reading in self.readings.values()))

        def look(_digest: str, stream: Stream) -> None:
            try:
                for name, file in _files("", stream, contents):
                    if name in contents.files:
                        name = f"{name} ({contents.parts})"
                    formats, key = signs_of(file.peek(SIGNS_BYTES)), name
                    head = file.peek(SIGNS_BYTES)
                    is_about_logs = is_exported_record(name) or opens_as_record(head) or is_plan(head)
                    is_near_miss = is_about_logs or is_broken(name, head) or why_not_judged(name, head)
                    if keep:
                        key = contents.files[name] = self._keep(file)
                    if formats or is_near_miss:
                        contents.signed[key] = formats
            except _TooLargeError:
                contents.problem = "is too large to unpack"
            except _DAMAGE:
                contents.problem = UNFINISHED

        return contents if self._source.scan([digest], look)[digest].state == "ok" else Contents()

    def is_damaged(self, digest: str) -> bool:
        """Itself, and not a file within it. To be past our limits on size or memory is no damage."""
        readings = self._source.scan([digest], lambda _, stream: inspect(stream, Request(inflate=True)))
        found = readings[digest].seen
        return bool(found and found.problem and not found.uncertainty and not _LIMIT.search(found.problem))

    def _keep(self, stream: Stream) -> str:
        hashed = hashlib.sha256()
        with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
            for chunk in stream.chunks():
                hashed.update(chunk)
                file.write(chunk)
        digest = hashed.hexdigest()
        Path(file.name).replace(self._folder / digest)
        self.readings[digest] = Reading("ok", stream.position)
        return digest


def name_within(packed: str, member: str) -> str:
    """`log.json.gz` holds `log.json`, and `logs.zip` holds `logs.zip/log.json`."""
    if member:
        return f"{packed}/{member}"
    stem, ending = posixpath.splitext(packed)
    return stem if ending in _ENDINGS else packed


def _files(name: str, stream: Stream, contents: Contents, depth: int = 0) -> Iterator[tuple[str, Stream]]:
    """The innermost files. Each must be read before the next is asked for."""
    if signs_of(stream.peek(SIGNS_BYTES)) != (PACKED,):
        yield name, stream
        return
    if depth == limits.UNPACKED_DEPTH:
        raise _TooLargeError
    kind = format_of(stream.peek(SIGNS_BYTES))
    members: Iterator[tuple[str, Iterator[bytes]]]
    if kind in _DECOMPRESSORS:
        members = iter([("", _up_to_damage(_DECOMPRESSORS[kind](stream.chunks()), contents, depth))])
    else:
        members = _tar_members(stream) if kind == "tar" else _zip_members(stream)
    for member, chunks in members:
        contents.parts += 1
        if contents.parts > limits.UNPACKED_FILES:
            raise _TooLargeError
        inner = Stream(_metered(chunks, contents), limits.UNPACKED_BYTES)
        yield from _files(name_within(name, member).lstrip("/"), inner, contents, depth + 1)


def _up_to_damage(chunks: Iterator[bytes], contents: Contents, depth: int) -> Iterator[bytes]:
    """Readers look ahead, and would not show the logs that lie before a cut."""
    try:
        yield from chunks
    except compression.CompressionError as error:
        contents.problem = UNFINISHED
        contents.is_compression_broken |= not depth and not _LIMIT.search(str(error))


def _metered(chunks: Iterator[bytes], contents: Contents) -> Iterator[bytes]:
    for chunk in chunks:
        contents.size += len(chunk)
        if contents.size > limits.UNPACKED_BYTES:
            raise _TooLargeError
        yield chunk


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(_CHUNK), b"")


def _zip_chunks(file: IO[bytes]) -> Iterator[bytes]:
    # bz2 reports damage as OSError. Anywhere else that is a fault of the disk, and must not pass for damage.
    try:
        yield from _chunks(file)
    except OSError as error:
        raise zipfile.BadZipFile from error


def _tar_members(stream: Stream) -> Iterator[tuple[str, Iterator[bytes]]]:
    with tarfile.open(fileobj=stream, mode="r|", ignore_zeros=True) as archive:  # type: ignore[call-overload]
        for member in archive:
            if member.isfile():
                yield posixpath.normpath(member.name), _chunks(archive.extractfile(member))


def _zip_members(stream: Stream) -> Iterator[tuple[str, Iterator[bytes]]]:
    # Its index is at its end.
    with tempfile.SpooledTemporaryFile(16 << 20) as copy:
        for chunk in stream.chunks():
            copy.write(chunk)
        try:
            with zipfile.ZipFile(copy) as archive:
                for member in archive.infolist():
                    if not member.filename.endswith("/"):
                        with archive.open(member) as file:
                            yield posixpath.normpath(member.filename), _zip_chunks(file)
        except OSError as error:
            raise zipfile.BadZipFile from error
