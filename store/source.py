"""The one interface through which evidence is read, from a store, a bundle or a remote."""

import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from .errors import RefusedError
from .hashing import OpenFile
from .memo import Memo
from .stream import CHUNK, Stream
from .work import Advance, parallel, task

Look = Callable[[str, Stream], Any]
"""Called at most once per object, with its digest and bytes, possibly on several threads."""


class Reading(NamedTuple):
    state: Literal["ok", "missing", "corrupt", "withheld"]
    size: int = 0
    seen: Any = None
    """What the look returned. Only bytes that matched their digest have one."""


MISSING = Reading("missing")
CORRUPT = Reading("corrupt")
WITHHELD = Reading("withheld")


class Source(ABC):
    @abstractmethod
    def scan(self, digests: Collection[str], look: Look | None = None) -> dict[str, Reading]:
        """Read and hash every byte of each object, once."""

    def load(self, digests: Collection[str], limit: int) -> dict[str, bytes]:
        """The checked bytes of those objects that are here, intact and at most `limit` bytes long."""
        found = self.scan(digests, lambda _, stream: stream.read(limit) if stream.size <= limit else None)
        return {digest: reading.seen for digest, reading in found.items() if reading.seen is not None}

    def use(self, digest: str, look: Callable[[Stream], Any]) -> Any:
        """What `look` makes of one object, which must be intact."""
        reading = self.scan([digest], lambda _, stream: look(stream))[digest]
        if reading.state != "ok":
            raise RefusedError(f"Object {digest} is {reading.state}. Ingest the original file to restore it.")
        return reading.seen


class NoObjects(Source):
    def scan(self, digests: Collection[str], look: Look | None = None) -> dict[str, Reading]:
        return dict.fromkeys(digests, MISSING)


def scan_files(paths: dict[str, Path], look: Look | None, *, sha256: bool = False) -> dict[str, Reading]:
    """Check plain files against the digests that they are filed under, several at a time."""
    sizes = {}
    found = {}
    for digest, path in paths.items():
        try:
            status = path.stat()
        except FileNotFoundError:
            found[digest] = MISSING
            continue
        if stat.S_ISREG(status.st_mode):
            sizes[digest] = status.st_size
        else:
            found[digest] = CORRUPT
    with task("Checking", sum(sizes.values())) as advance:

        def scan(digest: str) -> None:
            found[digest] = _scan_file(paths[digest], digest, look, sha256, advance)

        parallel(scan, sorted((d for d in sizes if sizes[d] >= CHUNK), key=sizes.__getitem__, reverse=True))
        for digest in sizes.keys() - found.keys():
            scan(digest)
    return found


def _scan_file(path: Path, digest: str, look: Look | None, sha256: bool, advance: Advance) -> Reading:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        file = OpenFile(descriptor, os.fstat(descriptor).st_size, path)
        memo = Memo(file) if file.size >= CHUNK else None
        remembered = memo.digests if memo and not sha256 else {}
        quick = digest in remembered.values()
        first = file.read(advance, with_sha256=not quick, look=partial(look, digest) if look else None)
        if remembered.get(first.fingerprint) == digest and quick:
            return Reading("ok", file.size, first.seen)
        # The memo may vouch for bytes but never condemn them.
        final = file.read(advance, with_sha256=True) if quick else first
        if memo:
            memo.note(final)
        if final.sha256 == digest and final.fingerprint == first.fingerprint:
            return Reading("ok", file.size, first.seen)
        return CORRUPT
    finally:
        os.close(descriptor)
