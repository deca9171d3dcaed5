"""The ledger on disk: immutable segments of entries, in 256 shards by subject."""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from . import disk
from .entries import PURGES, Entry, LedgerView, heads, segment_lines, subject_prefix, write_segment
from .errors import UnavailableError
from .format import raise_store_format
from .hashing import is_digest, sha256
from .locks import hold

# Each segment is written twice. With one copy, losing the file that holds an exclusion or an
# amendment would leave no trace, and the older state of the run would qualify.
COPIES = (".log", ".copy")
# Both copies lie in one folder and can go together. So once they are durable, a third goes into a folder
# outside the ledger. A segment that only the mirror has was therefore lost, and never merely unfinished.
MIRROR = "mirror"

_Shard = dict[bytes, dict[bytes, str]]
"""By subject prefix, the time of each entry's text."""


class LedgerDamagedError(UnavailableError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"The ledger file {path} is damaged, so the history it holds is unknown. Run "
            "`prov fsck --repair`; docs/reliability.md says what to do if no copy is intact."
        )


class LedgerLostError(UnavailableError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"The ledger file {path} is lost, with its copy, and it may have held an exclusion or named "
            "files to keep. Run `prov fsck --repair`, which restores it from the store's mirror."
        )


def new_nonce() -> str:
    """Makes a decision an entry of its own, though another store made it in the same words and undid it."""
    return os.urandom(8).hex()


def shard_of(subject: str) -> str:
    return _place_of(subject)[0]


@lru_cache(maxsize=8192)
def _place_of(subject: str) -> tuple[str, bytes]:
    prefix = subject_prefix(subject)
    return sha256(prefix)[:2], prefix


def _subject_of(text: bytes) -> bytes:
    return text[: text.find(b',"kind":')]


def _segments(files: Iterable[str]) -> list[str]:
    split = (file.partition(".") for file in files)
    return sorted({name for name, _, ending in split if f".{ending}" in COPIES and is_digest(name)})


class Ledger(LedgerView):
    """A shard is read once and then remembered, so each operation takes a Ledger of its own."""

    def __init__(self, root: Path) -> None:
        self.folder = root / "ledger"
        self.mirror = root / MIRROR
        self._root = root
        self._shards: dict[str, _Shard] = {}

    def shards(self) -> list[str]:
        """Also those that only the mirror remembers, so that reading them fails."""
        return sorted({name for name in disk.names(self.mirror) + disk.names(self.folder) if len(name) == 2})

    def segments(self, shard: str) -> list[str]:
        return _segments(disk.names(self.folder / shard))

    def copies(self, shard: str, name: str) -> list[Path]:
        return [self.folder / shard / f"{name}{ending}" for ending in COPIES]

    def mirrored(self, shard: str) -> list[str]:
        return _segments(disk.names(self.mirror / shard))

    def mirror_copy(self, shard: str, name: str) -> Path:
        return self.mirror / shard / f"{name}{COPIES[0]}"

    def read_mirror(self, shard: str, name: str) -> bytes:
        path = self.mirror_copy(shard, name)
        if sha256(data := path.read_bytes()) != name:
            raise LedgerDamagedError(path)
        return data

    def mirrored_subjects(self, shard: str, name: str) -> set[str]:
        return {entry.subject for entry in self._parse(shard, segment_lines(self.read_mirror(shard, name)))}

    def lone_segments(self, shard: str) -> list[str]:
        """Those with one copy only: a writer stopped between the two, or the other was deleted."""
        files = set(disk.names(self.folder / shard))
        return [name for name in _segments(files) if not all(name + ending in files for ending in COPIES)]

    def read_segment(self, shard: str, name: str) -> bytes:
        failure = None
        for ending in COPIES:
            try:
                with open(f"{self.folder}/{shard}/{name}{ending}", "rb", buffering=0) as file:
                    data = file.readall()
            except FileNotFoundError:
                continue
            except OSError as error:
                failure = error
                continue
            if sha256(data) == name:
                return data
        raise failure or LedgerDamagedError(self.copies(shard, name)[0])

    def segment_entries(self, shard: str, name: str) -> list[Entry]:
        return self._parse(shard, segment_lines(self.read_segment(shard, name)))

    def entries(self, subject: str) -> list[Entry]:
        shard, prefix = _place_of(subject)
        lines = self._shard(shard).get(prefix)
        return self._parse(shard, lines.items()) if lines else []

    def check_whole(self, shard: str) -> None:
        """Raise unless the shard has every entry that its mirror has."""
        self._shard(shard)

    def _parse(self, shard: str, lines: Iterable[tuple[bytes, str]]) -> list[Entry]:
        try:
            return [Entry.parse(text, time) for text, time in lines]
        except ValueError:
            raise LedgerDamagedError(self.folder / shard) from None

    def subjects(self, prefix: str = "") -> list[str]:
        return sorted(subject for shard in self.shards() for subject in self.subjects_in(shard, prefix))

    def subjects_in(self, shard: str, prefix: str) -> list[str]:
        start = subject_prefix(prefix)[:-1]
        keys = b",".join([key + b"}" for key in self._shard(shard) if key.startswith(start)])
        return [line["subject"] for line in json.loads(b"[%b]" % keys)]

    def forget(self, shards: Iterable[str]) -> None:
        """Free their memory. They are read again if they are needed."""
        for shard in shards:
            self._shards.pop(shard, None)

    def holds(self, entry: Entry) -> bool:
        return entry.text in self.texts(entry.subject)

    def texts(self, subject: str) -> Collection[bytes]:
        """The entries about one subject, unparsed."""
        shard, prefix = _place_of(subject)
        return self._shard(shard).get(prefix, ())

    def new_tombstone(self, digest: str, reason: str, *, lifted: bool = False) -> Entry:
        earlier = [entry for entry in heads(self.purge_entries()) if entry.body.get("digest") == digest]
        body = {"digest": digest, "reason": reason}
        if lifted:
            return Entry.new(PURGES, "unpurged", body, after=earlier)
        return Entry.new(PURGES, "purged", body | {"nonce": new_nonce()}, after=earlier)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Read, decide and append with no other such writer in between, so that no needless fork arises."""
        with hold(self._root / "ledger.lock", exclusive=True):
            self._shards.clear()
            yield

    def append(self, entries: Iterable[Entry]) -> list[Entry]:
        """Make entries durable, and return those that were new. Their objects must be durable already."""
        draft = Draft(self)
        added = [entry for entry in {entry.id: entry for entry in entries}.values() if draft.add(entry)]
        self.commit(draft)
        return added

    def commit(self, draft: "Draft") -> None:
        """Like `append`. It leaves the draft empty."""
        raise_store_format(self._root, draft.format)
        self.write({shard: bytes(draft.segments.pop(shard)) for shard in list(draft.segments)})

    def write(self, segments: dict[str, bytes]) -> None:
        """Write both copies of one segment in each shard. An empty one only has its shard synced.

        Lone segments there get their second copy: the command that now reports success may rest on one.
        """
        if not segments:
            return
        with disk.Staging(self._root / "tmp") as staging:
            files: dict[Path, bytes] = {}
            mirrored: dict[Path, bytes] = {}
            for shard, data in segments.items():
                staging.rely_on(self.folder / shard)
                self._shards.pop(shard, None)
                lone = [self.read_segment(shard, name) for name in self.lone_segments(shard)]
                for segment in filter(None, (data, *lone)):
                    files.update(dict.fromkeys(self.copies(shard, sha256(segment)), segment))
                mirrored |= self._lacking_in_mirror(shard)
                if data:
                    mirrored[self.mirror_copy(shard, sha256(data))] = data
            self._publish(staging, self.folder, files)
            if mirrored:
                self._publish(staging, self.mirror, mirrored)

    def update_mirror(self, *, everywhere: bool = False) -> None:
        """Mirror what an earlier version of prov, or a writer that was stopped, left without a third copy.

        Unless `everywhere`, it goes by the times of folders, which a copy of a store may have lost. What
        fails here is tried again later, and must not keep a full or damaged store from being read.
        """
        with suppress(OSError), disk.Staging(self._root / "tmp") as staging:
            mirrored: dict[Path, bytes] = {}
            for shard in self.shards() if everywhere else filter(self._is_newer_than_mirror, self.shards()):
                if lacking := self._lacking_in_mirror(shard):
                    mirrored |= lacking
                    staging.rely_on(self.folder / shard)
            if mirrored:
                staging.publish()
                self._publish(staging, self.mirror, mirrored)

    def _is_newer_than_mirror(self, shard: str) -> bool:
        try:
            original, copy = os.stat(f"{self.folder}/{shard}"), os.stat(f"{self.mirror}/{shard}")
        except FileNotFoundError:
            return True
        return original.st_mtime_ns >= copy.st_mtime_ns

    def _lacking_in_mirror(self, shard: str) -> dict[Path, bytes]:
        lacking = {}
        for name in set(self.segments(shard)).difference(self.mirrored(shard)):
            # Whoever needs a damaged segment is told of it.
            with suppress(LedgerDamagedError):
                lacking[self.mirror_copy(shard, name)] = self.read_segment(shard, name)
        return lacking

    def _publish(self, staging: disk.Staging, folder: Path, files: dict[Path, bytes]) -> None:
        if not folder.exists():
            disk.make_folder(folder)
            disk.sync_folder(self._root)
        staging.put_all(files)
        staging.publish()

    def _shard(self, shard: str) -> _Shard:
        if shard not in self._shards:
            subjects: _Shard = {}
            # The mirror is listed first, since a writer beside us adds to it last.
            mirrored, names = self.mirrored(shard), self.segments(shard)
            for name in names:
                for text, time in segment_lines(self.read_segment(shard, name)):
                    subjects.setdefault(_subject_of(text), {}).setdefault(text, time)
            # A segment may also be gone because `gc` merged it into another. Its entries tell.
            for name in sorted(set(mirrored).difference(names)):
                lines = segment_lines(self.read_mirror(shard, name))
                if any(text not in subjects.get(_subject_of(text), ()) for text, _ in lines):
                    raise LedgerLostError(self.copies(shard, name)[0])
            self._shards[shard] = subjects
        return self._shards[shard]


class Draft:
    """Entries on their way into a ledger. They are held as lines, which take far less memory."""

    def __init__(self, ledger: Ledger | None) -> None:
        self.segments: dict[str, bytearray] = defaultdict(bytearray)
        self.format = 1
        self._ledger = ledger

    def add(self, entry: Entry) -> bool:
        """Says whether the ledger lacks it. If not, its shard is still synced."""
        segment = self.segments[shard_of(entry.subject)]
        if self._ledger and self._ledger.holds(entry):
            return False
        segment += write_segment([entry])
        self.format = max(self.format, entry.format)
        return True
