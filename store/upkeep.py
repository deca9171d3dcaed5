"""Checking, mending and tidying a store's files. Whatever deletes needs an exclusive session."""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from os import utime
from pathlib import Path

from . import disk, packs
from .entries import write_segment
from .hashing import sha256
from .ledger import LedgerDamagedError
from .packs import PackWriter, Table
from .session import Session
from .source import scan_files
from .work import task

_QUARANTINE = "damaged"


@dataclass
class Survey:
    """What reading every file of a store found."""

    intact: set[str] = field(default_factory=set)
    corrupt: set[str] = field(default_factory=set)
    """Objects that cannot be read back."""
    damaged_plain: list[str] = field(default_factory=list)
    damaged_packs: list[str] = field(default_factory=list)
    damaged_copies: list[Path] = field(default_factory=list)
    """Ledger files whose twin is intact."""
    lost_segments: list[Path] = field(default_factory=list)


def survey(session: Session) -> Survey:
    objects, found = session.objects, Survey()
    names = sorted(objects.pack_names())
    with task("Checking", sum(objects.pack_path(name).stat().st_size for name in names)) as advance:
        for name in names:
            pack = objects.pack_path(name).read_bytes()
            if sha256(pack) != name:
                found.damaged_packs.append(name)
            for digest, data in packs.unpack(packs.read_table(pack) or {}, packs.slicer(pack)):
                (found.corrupt if data is None else found.intact).add(digest)
            advance(len(pack))
    plain = scan_files({d: objects.plain_path(d) for d in objects.plain_digests()}, None, sha256=True)
    found.damaged_plain = sorted(digest for digest, reading in plain.items() if reading.state != "ok")
    found.intact = (found.intact | plain.keys()) - set(found.damaged_plain)
    found.corrupt = (found.corrupt | set(found.damaged_plain)) - found.intact
    for shard in session.ledger.shards():
        for name in session.ledger.segments(shard):
            copies = [path for path in session.ledger.copies(shard, name) if path.exists()]
            bad = [path for path in copies if sha256(path.read_bytes()) != name]
            (found.lost_segments if bad == copies else found.damaged_copies).extend(bad)
    return found


def repair(session: Session, found: Survey) -> None:
    """Save what is readable, and move damaged files aside. Nothing is deleted."""
    objects = session.objects
    for name in found.damaged_packs:
        pack = objects.pack_path(name).read_bytes()
        listed = packs.unpack(packs.read_table(pack) or {}, packs.slicer(pack))
        saved = packs.salvage(pack) | {digest: data for digest, data in listed if data is not None}
        # Salvage may rebuild the very pack that was damaged, so that one is copied aside first.
        disk.replace_file(session.scratch, session.root / _QUARANTINE / sha256(pack), pack)
        _replace_packs(session, [name], ((d, saved[d]) for d in saved), time.time())
    for digest in found.damaged_plain:
        packed = objects.scan_packs([digest], lambda _, stream: stream.read(stream.size), beyond_index=True)
        if packed[digest].state == "ok":
            disk.replace_file(session.scratch, objects.plain_path(digest), packed[digest].seen)
    _restore_twins(session)
    session.index.delete()
    objects.follow_packs()


def _restore_twins(session: Session) -> None:
    for shard in session.ledger.shards():
        for name in session.ledger.segments(shard):
            try:
                data = session.ledger.read_segment(shard, name)
            except LedgerDamagedError:
                continue
            if not all(
                path.exists() and path.read_bytes() == data for path in session.ledger.copies(shard, name)
            ):
                session.ledger.write({shard: data})


def leftovers(session: Session) -> list[Path]:
    """Temporary files. Under the exclusive lock, their writers are dead."""
    return [session.scratch / name for name in disk.names(session.scratch)]


def small_packs(session: Session) -> list[str]:
    def is_small(name: str) -> bool:
        size = session.objects.pack_path(name).stat().st_size
        return (
            size < packs.FULL_BYTES // 4 and len(session.objects.table(name) or ()) < packs.FULL_OBJECTS // 4
        )

    names = sorted(filter(is_small, session.objects.pack_names()))
    return names if len(names) > 1 else []


def expired(session: Session, keep: Collection[str], grace_seconds: float) -> dict[str, int]:
    """The sizes of the objects outside `keep` that have not been offered for the grace period."""
    objects, cutoff = session.objects, time.time() - grace_seconds
    old: dict[str, int] = {}
    young: set[str] = set()
    files = [
        (objects.plain_path(d), {d: objects.plain_path(d).stat().st_size}) for d in objects.plain_digests()
    ]
    for name in objects.pack_names():
        files.append((objects.pack_path(name), {d: at.size for d, at in (objects.table(name) or {}).items()}))
    for path, sizes in files:
        if path.stat().st_mtime > cutoff:
            young.update(sizes)
        else:
            old.update(sizes)
    return {digest: size for digest, size in old.items() if digest not in keep and digest not in young}


def rewrite(session: Session, merge: Iterable[str], drop: Collection[str]) -> list[str]:
    """Merge packs and delete objects. Returns the packs that were left alone because they are damaged."""
    objects = session.objects
    chosen = set(merge) | {n for n in objects.pack_names() if any(d in drop for d in objects.table(n) or ())}
    sound = sorted(name for name in chosen if sha256(objects.pack_path(name).read_bytes()) == name)

    def contents() -> Iterable[tuple[str, bytes]]:
        for name in sound:
            pack = objects.pack_path(name).read_bytes()
            for digest, data in packs.unpack(packs.read_table(pack) or {}, packs.slicer(pack)):
                if data is None:
                    raise OSError(f"{objects.pack_path(name)} changed while it was being merged")
                if digest not in drop:
                    yield digest, data

    if sound:
        _replace_packs(session, sound, contents(), max(objects.pack_path(n).stat().st_mtime for n in sound))
    _remove([objects.plain_path(digest) for digest in objects.plain_among(drop)])
    objects.follow_packs()
    return sorted(chosen.difference(sound))


def _replace_packs(
    session: Session, old: list[str], contents: Iterable[tuple[str, bytes]], age: float
) -> None:
    objects = session.objects
    written: dict[str, Table] = {}
    with disk.Staging(session.scratch) as staging:

        def stage(name: str, pack: bytes, table: Table) -> None:
            staging.put(objects.pack_path(name), (pack,))
            written[name] = table

        packer, seen = PackWriter(stage), set(session.ledger.tombstones())
        for digest, data in contents:
            if digest not in seen:
                seen.add(digest)
                packer.add(digest, data)
        packer.flush()
        staging.publish()
    for name in written:
        utime(objects.pack_path(name), (age, age))
    _remove([objects.pack_path(name) for name in old if name not in written])
    objects.follow_packs(written)


def merge_segments(session: Session) -> int:
    """Fold each shard into one segment, so that finding a run stays quick. Returns how many were folded."""
    ledger = session.ledger
    crowded = {shard: names for shard in ledger.shards() if len(names := ledger.segments(shard)) > 1}
    merged = {}
    for shard, names in crowded.items():
        entries = {entry.id: entry for name in names for entry in ledger.segment_entries(shard, name)}
        merged[shard] = write_segment(entries.values())
    ledger.write(merged)
    for shard, names in crowded.items():
        kept = sha256(merged[shard])
        _remove([path for name in names if name != kept for path in ledger.copies(shard, name)])
    _restore_twins(session)
    return sum(map(len, crowded.values()))


def erase(session: Session, digest: str) -> list[Path]:
    """Remove every copy of one object. Returns damaged files that may still hold parts of it."""
    damaged = set(rewrite(session, [], {digest}))
    damaged.update(name for name in session.objects.pack_names() if session.objects.table(name) is None)
    _remove(leftovers(session))
    aside = [session.root / _QUARANTINE / name for name in disk.names(session.root / _QUARANTINE)]
    return [*map(session.objects.pack_path, sorted(damaged)), *aside]


def remove_leftovers(session: Session) -> None:
    _remove(leftovers(session))


def _remove(paths: list[Path]) -> None:
    for path in paths:
        disk.remove(path)
    for folder in {path.parent for path in paths}:
        disk.sync_folder(folder)
