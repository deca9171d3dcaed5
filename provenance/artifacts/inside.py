"""The files inside an archive or a compressed file, each inspected as it would be in a folder."""

import posixpath
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO

from provenance.common import limits
from provenance.store import Stream

from .inspection import Inspection

Seen = tuple[Inspection, int]
Look = Callable[[str, Stream], Seen]
"""Is given a member's name and its bytes, and returns its inspection and its size."""

_PIECE, _TAIL = 1 << 16, 512


class Member(Stream):
    """The next `size` bytes of another stream."""

    def __init__(self, whole: Stream, size: int) -> None:
        super().__init__(self._pieces(), size)
        self._whole, self._end = whole, whole.position + size
        self._tail = b""

    def ends_in_zeros(self) -> bool:
        self.skip(self.size)
        return bool(self._tail) and not any(self._tail)

    def _pieces(self) -> Iterator[bytes]:
        while piece := self._whole.read(min(_PIECE, self._end - self._whole.position)):
            self._tail = (self._tail + piece[-_TAIL:])[-_TAIL:]
            yield piece

    def _discard(self, count: int) -> None:
        unread = max(0, min(count, self._end - _TAIL - self._whole.position))
        self._whole.skip(unread)
        if count > unread:
            super()._discard(count - unread)


def in_zip(file: IO[bytes], look: Look) -> dict[str, Seen] | None:
    """None if it is past the limits, encrypted, or packed by another method than Deflate."""
    try:
        with zipfile.ZipFile(file) as archive:
            files = [f for f in archive.infolist() if not (f.is_dir() or stat.S_ISLNK(f.external_attr >> 16))]
            is_quick = all(f.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for f in files)
            if (
                not is_quick
                or sum(f.file_size for f in files) > limits.INFLATED_BYTES
                or len(files) > limits.LISTED_MEMBERS
            ):
                return None
            return {posixpath.normpath(f.filename): _seen(archive, f, look) for f in files}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError):
        return None


def _seen(archive: zipfile.ZipFile, file: zipfile.ZipInfo, look: Look) -> Seen:
    with archive.open(file) as content:
        member = Stream(iter(lambda: content.read(_PIECE), b""), file.file_size)
        try:
            seen = look(file.filename, member)
            member.skip(member.size)  # The checksum is tested at the end.
        except (zipfile.BadZipFile, zlib.error, EOFError):
            return Inspection("zip", problem="is damaged: it does not unpack to its checksum"), member.size
        return seen
