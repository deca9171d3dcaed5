"""The ledger on disk: immutable segments of entries, in 256 shards by subject."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from . import disk
from .entries import Entry, LedgerView, segment_lines, subject_prefix, write_segment
from .errors import UnavailableError
from .hashing import is_digest, sha256
from .locks import hold

# Each segment is written twice. With one copy, losing the file that holds an exclusion or an
# amendment would leave no trace, and the older state of the run would qualify.
COPIES = (".log", ".copy")

_Shard = dict[bytes, dict[bytes, str]]
"""By subject prefix, the time of each entry's text."""


class LedgerDamagedError(UnavailableError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"The ledger file {path} is damaged and has no intact copy, so the history it holds is unknown. "
            "Restore it from a backup; docs/reliability.md says what to do without one."
        )


def shard_of(subject: str) -> str:
    return sha256(subject_prefix(subject))[:2]


def _segments(files: Iterable[str]) -> list[str]:
    split = (file.partition(".") for file in files)
    return sorted({name for name, _, ending in split if f".{ending}" in COPIES and is_digest(name)})


class Ledger(LedgerView):
    """A shard is read once and then remembered, so each operation takes a Ledger of its own."""

    def __init__(self, root: Path) -> None:
        self.folder = root / "ledger"
        self._root = root
        self._shards: dict[str, _Shard] = {}

    def shards(self) -> list[str]:
        return sorted(name for name in disk.names(self.folder) if len(name) == 2)

    def segments(self, shard: str) -> list[str]:
        return _segments(disk.names(self.folder / shard))

    def copies(self, shard: str, name: str) -> list[Path]:
        return [self.folder / shard / f"{name}{ending}" for ending in COPIES]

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
        shard = shard_of(subject)
        return self._parse(shard, self._shard(shard).get(subject_prefix(subject), {}).items())

    def _parse(self, shard: str, lines: Iterable[tuple[bytes, str]]) -> list[Entry]:
        try:
            return [Entry.parse(text, time) for text, time in lines]
        except ValueError:
            raise LedgerDamagedError(self.folder / shard) from None

    def subjects(self, prefix: str = "") -> list[str]:
        start = subject_prefix(prefix)[:-1]
        keys = (key for shard in self.shards() for key in self._shard(shard) if key.startswith(start))
        return sorted(json.loads(key + b"}")["subject"] for key in keys)

    def holds(self, entry: Entry) -> bool:
        return entry.text in self._shard(shard_of(entry.subject)).get(subject_prefix(entry.subject), ())

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Read, decide and append with no other such writer in between, so that no needless fork arises."""
        with hold(self._root / "ledger.lock", exclusive=True):
            self._shards.clear()
            yield

    def append(self, entries: Iterable[Entry]) -> list[Entry]:
        """Make entries durable, and return those that were new. Their objects must be durable already."""
        by_shard: dict[str, dict[str, Entry]] = {}
        for entry in entries:
            fresh = by_shard.setdefault(shard_of(entry.subject), {})
            if not self.holds(entry):
                fresh[entry.id] = entry
        self.write({shard: write_segment(fresh.values()) for shard, fresh in by_shard.items()})
        return [entry for fresh in by_shard.values() for entry in fresh.values()]

    def write(self, segments: dict[str, bytes]) -> None:
        """Write both copies of one segment in each shard. An empty one only has its shard synced.

        Lone segments there get their twin: the command that now reports success may rest on one.
        """
        if not segments:
            return
        with disk.Staging(self._root / "tmp") as staging:
            files = {}
            for shard, data in segments.items():
                staging.rely_on(self.folder / shard)
                self._shards.pop(shard, None)
                lone = [self.read_segment(shard, name) for name in self.lone_segments(shard)]
                for segment in filter(None, (data, *lone)):
                    files.update(dict.fromkeys(self.copies(shard, sha256(segment)), segment))
            if not self.folder.exists():
                disk.make_folder(self.folder)
                disk.sync_folder(self._root)
            staging.put_all(files)
            staging.publish()

    def _shard(self, shard: str) -> _Shard:
        if shard not in self._shards:
            subjects: _Shard = {}
            for name in self.segments(shard):
                for text, time in segment_lines(self.read_segment(shard, name)):
                    subjects.setdefault(text[: text.find(b',"kind":')], {}).setdefault(text, time)
            self._shards[shard] = subjects
        return self._shards[shard]
