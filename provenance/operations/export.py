"""Getting bytes back out of a store, checked on the way."""

import json
import os
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

from provenance.common.names import some
from provenance.formats.near_misses import EXPORTED_RECORD
from provenance.model.entries import Executable, Remarked, purge_reason
from provenance.model.folders import expand_trees
from provenance.model.lookup import find_version
from provenance.model.records import Binding
from provenance.store import InputError, RefusedError, Session, copy_objects, disk, limits, read_listing
from provenance.verifier.listings import bound_only_as_files, doubtful_folders

_DIGEST_NAMED = re.compile(r"[0-9a-fA-F]{64}")
_NAME_BYTES = 255


@dataclass
class Export:
    folder: str
    files: dict[str, str] = field(default_factory=dict)
    """By role, the file or folder that was written."""
    unavailable: dict[str, str] = field(default_factory=dict)
    """By name, why a file was not."""
    warnings: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def _refuse_purged(session: Session, digest: str) -> None:
    if tombstone := session.ledger.tombstones().get(digest):
        raise RefusedError(f"Object {digest} was purged: {purge_reason(tombstone)}")


def cat(session: Session, digest: str, out: BinaryIO) -> None:
    _refuse_purged(session, digest)
    # Checked first too, because whoever reads a pipe acts on the bytes before the exit code arrives.
    session.objects.use(digest, lambda _: None)
    session.objects.use(digest, lambda stream: out.writelines(stream.chunks()))


def plain_path(session: Session, digest: str) -> Path:
    """A checked file, to be read only. A packed object is written out as one first."""
    _refuse_purged(session, digest)
    if path := session.objects.files_among([digest]).get(digest):
        session.objects.use(digest, lambda _: None)
    else:
        path = session.objects.plain_path(digest)
        disk.replace_file(session.scratch, path, session.objects.use(digest, lambda s: s.read(s.size)))
    return path


@contextmanager
def new_folder(target: Path, *, durable: bool = True) -> Iterator[Path]:
    """A folder to fill, which takes the place of `target` only once it is complete."""
    if os.path.lexists(target) and not (target.is_dir() and not any(target.iterdir())):
        raise InputError(f"{target} already exists, and prov never overwrites. Name a new folder.")
    target = target.resolve()
    disk.make_folders(target.parent)
    partial = target.parent / f".prov-partial-{os.urandom(8).hex()}"
    try:
        partial.mkdir()
        yield partial
        if durable:
            disk.sync_tree(partial)
        disk.rename(partial, target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    disk.sync_folder(target.parent)


def export(session: Session, name: str, target: Path) -> Export:
    history, _, run = find_version(session.ledger, session.objects, name)
    result = Export(str(target))
    names: dict[str, list[str]] = defaultdict(list)
    # A name that two roles have in common would not say whose file it is.
    paths = Counter(binding.path.casefold() for binding in run.bindings.values() if binding.path)
    taken = {EXPORTED_RECORD, *(path for path, count in paths.items() if count > 1)}
    folders: set[str] = set()
    identities: set[str] = set()
    trees = expand_trees(session.ledger, session.objects, set(run.digests()) - bound_only_as_files([run]))
    result.warnings += doubtful_folders([run], trees)
    for binding in run.bindings.values():
        if binding.kind == "commit" or not (digest := binding.expected):
            continue
        is_tree = binding.kind == "tree" or digest in trees or _is_only_listed(session, binding, digest)
        place = next(c for c in _names_for(binding, is_tree) if _is_free(c.casefold(), taken, folders))
        taken.add(place.casefold())
        folders.update(str(parent).casefold() for parent in PurePosixPath(place).parents)
        result.files[binding.role] = place
        identities.update([place] if binding.kind == "identity" else [])
        if not is_tree:
            names[digest].append(place)
        elif members := trees.get(digest):
            for member, member_digest in members.items():
                names[member_digest].append(f"{place}/{member}")
        else:
            is_lost = binding.kind == "tree" or digest in trees
            result.unavailable[place] = (
                "its listing is missing or corrupt" if is_lost else "only its listing is stored"
            )
    purged = session.ledger.tombstones()
    with new_folder(target) as folder:
        targets = {d: [folder / place for place in places] for d, places in names.items() if d not in purged}
        for path in (path for paths in targets.values() for path in paths):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(exist_ok=False)
        readings = copy_objects(session.objects, targets)
        (folder / EXPORTED_RECORD).write_text(json.dumps(run.to_json(), indent=2) + "\n")
        for digest, places in names.items():
            state = "purged" if digest in purged else readings[digest].state
            for place in places if state != "ok" else ():
                (folder / place).unlink(missing_ok=True)
                with suppress(OSError):
                    os.removedirs((folder / place).parent)
                result.unavailable[place] = state
            if state != "ok" and (fault := session.objects.reference_faults.get(digest)):
                result.warnings.append(f"{places[0]}: {fault}.")
    result.files = {role: place for role, place in result.files.items() if place not in result.unavailable}
    lost: set[str] = set()
    for mark in history.of_kind(Executable):
        for place in (at for role, at in result.files.items() if run.bindings[role].expected == mark.digest):
            files = [f"{place}/{member}" for member in sorted(trees.get(mark.digest) or ())] or [place]
            positions = set(mark.positions)
            lost.update(file for position, file in enumerate(files) if str(position) in positions)
    if lost:
        result.warnings.append(
            f"The executable bit of {some(sorted(lost))} is lost. `prov restore` keeps it."
        )
    roles = {run.bindings[role].expected: role for role in result.files}
    remarks = (remark for remark in history.of_kind(Remarked) if remark.digest in roles)
    result.warnings += sorted({f"Not in the export's record: {roles[r.digest]}: {r.text}" for r in remarks})
    # An identity need not be a file.
    result.unavailable = {
        p: why for p, why in result.unavailable.items() if p not in identities or why != "missing"
    }
    return result


def _is_only_listed(session: Session, binding: Binding, digest: str) -> bool:
    """Written as a file, a declared folder's listing could be bound in its place."""
    if not (binding.path or "").endswith("/"):
        return False
    listing = session.objects.load([digest], limits.LISTING_BYTES).get(digest, b"")
    return bool(read_listing(listing))


def _names_for(binding: Binding, is_tree: bool) -> Iterator[str]:
    """The declared path where it is safe and says something, else the role."""
    path = PurePosixPath(binding.path or "")
    is_safe = (
        str(path).isprintable() and not path.is_absolute() and {"..", ".git", ".prov"}.isdisjoint(path.parts)
    )
    is_safe = is_safe and all(len(part.encode()) <= _NAME_BYTES for part in path.parts)
    if is_safe and path.parts and not is_tree and not _DIGEST_NAMED.search(path.name):
        yield str(path)
    ending = "".join(path.suffixes[-2:])[-20:] if is_safe and not is_tree else ""
    yield binding.role[:200] + ending
    number = 1
    while number := number + 1:
        yield f"{binding.role[:200]}-{number}{ending}"


def _is_free(name: str, taken: set[str], folders: set[str]) -> bool:
    return name not in folders and taken.isdisjoint([name, *map(str, PurePosixPath(name).parents)])
