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

UNREAD = "unread"
"""The format of a member that is judged only by its name."""

_QUICK, _ENCRYPTED = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), 1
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
    """None if it is past the limits, or its index cannot be read."""
    try:
        with zipfile.ZipFile(file) as archive:
            files = [member for member in archive.infolist() if _is_a_file(member)]
            if len(files) > limits.LISTED_MEMBERS or sum(f.file_size for f in files) > limits.INFLATED_BYTES:
                return None
            return {posixpath.normpath(f.filename): _seen(archive, f, look) for f in files}
    except (zipfile.BadZipFile, RuntimeError, ValueError, OverflowError):
        return None


def _is_a_file(member: zipfile.ZipInfo) -> bool:
    return not (member.filename.endswith("/") or stat.S_ISLNK(member.external_attr >> 16))


def _seen(archive: zipfile.ZipFile, file: zipfile.ZipInfo, look: Look) -> Seen:
    if file.compress_type not in _QUICK or file.flag_bits & _ENCRYPTED:
        return Inspection(UNREAD if file.file_size else "empty"), file.file_size
    try:
        with archive.open(file) as content:
            member = Stream(iter(lambda: content.read(_PIECE), b""), file.file_size)
            seen = look(file.filename, member)
            member.skip(member.size)  # The checksum is tested at the end.
            return seen
    except (zipfile.BadZipFile, zlib.error, EOFError):
        return Inspection("zip", problem="is damaged: it does not unpack to its checksum"), file.file_size
