"""`prov fsck`, `gc` and `purge`: upkeep of a store, told in terms of runs."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, field
from typing import Any

from . import graph
from .history import RUN, History, all_histories, load_records
from .names import checked_reason
from .reach import expand_trees
from .store import Entry, InputError, Ledger, Session, UnavailableError, upkeep

GRACE_DAYS = 14.0


@dataclass
class Damage:
    kind: str
    """`corrupt` or `missing` for an object; `pack`, `ledger_copy` or `ledger` for a file of the store."""
    name: str
    runs: list[str] = field(default_factory=list)
    mend: str = ""


@dataclass
class Health:
    objects: int
    damage: list[Damage]
    repaired: list[Damage] = field(default_factory=list)
    leftovers: int = 0

    @property
    def ok(self) -> bool:
        return not self.damage

    def to_json(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self)}


@dataclass
class Tidying:
    leftovers: int
    packs_merged: int
    pruned: dict[str, int]
    """The size of each object that was deleted."""
    dry_run: bool
    warnings: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


@dataclass
class Erasure:
    digest: str
    runs: list[str]
    remnants: list[str] = field(default_factory=list)
    """Damaged files that may still hold parts of it."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


@dataclass
class _Reach:
    """Every object that the ledger names, directly or through a record or a folder."""

    runs: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    promised: set[str] = field(default_factory=set)
    """Those that were stored once. A binding's bytes may simply never have come."""
    unreadable: list[str] = field(default_factory=list)


def _reach(session: Session) -> _Reach:
    ledger, reach = session.ledger, _Reach()
    for subject in ledger.subjects():
        owner = {subject.removeprefix(RUN)} if subject.startswith(RUN) else set()
        for entry in ledger.entries(subject):
            reach.promised.update(entry.objects)
            for digest in (
                *entry.objects,
                *([str(entry.body.get("found"))] if entry.kind == "observed" else ()),
            ):
                reach.runs[digest] |= owner
    histories = all_histories(ledger)
    records = load_records(session.objects, (entry for history in histories for entry in history.versions))
    for history in histories:
        passed = [
            e.body
            for e in history.of("verified")
            if e.body.get("qualified") and e.body.get("store") == session.id
        ]
        for entry in history.versions:
            if entry.id not in records:
                reach.unreadable.append(entry.objects[0])
                continue
            for binding in records[entry.id].bindings.values():
                if binding.expected and binding.kind != "commit":
                    reach.runs[binding.expected].add(history.id)
                    was_stored = any(verdict.get("record") == entry.objects[0] for verdict in passed)
                    reach.promised.update(
                        [binding.expected] if was_stored and binding.kind != "identity" else []
                    )
    trees = expand_trees(ledger, session.objects, reach.runs)
    for tree, members in trees.items():
        reach.unreadable += [tree] * (members is None)
        for member in (members or {}).values():
            reach.runs[member] |= reach.runs[tree]
            reach.promised.add(member)
    purged = ledger.tombstones()
    reach.promised -= purged.keys()
    reach.unreadable = [digest for digest in reach.unreadable if digest not in purged]
    return reach


def _diagnose(session: Session) -> tuple[upkeep.Survey, Health]:
    found = upkeep.survey(session)
    reach = _Reach() if found.lost_segments else _reach(session)
    again = "prov ingest --raw ORIGINAL_FILE, or prov fsck --repair --from URL"
    damage = [
        Damage("corrupt", digest, sorted(reach.runs.get(digest, ())), again)
        for digest in sorted(found.corrupt)
    ]
    lost = sorted(reach.promised - found.intact - found.corrupt)
    damage += [Damage("missing", digest, sorted(reach.runs[digest]), again) for digest in lost]
    files = [("pack", session.objects.pack_path(name)) for name in found.damaged_packs]
    for kind, path in files + [("ledger_copy", path) for path in found.damaged_copies]:
        damage.append(Damage(kind, str(path.relative_to(session.root)), mend="prov fsck --repair"))
    for path in found.lost_segments:
        damage.append(Damage("ledger", str(path.relative_to(session.root)), mend="restore it from a backup"))
    return found, Health(len(found.intact), damage, leftovers=len(upkeep.leftovers(session)))


def fsck(session: Session, repair: bool, fetch: Callable[[Collection[str]], object] | None = None) -> Health:
    """`fetch` brings objects from a remote."""
    found, before = _diagnose(session)
    if not repair or found.lost_segments:
        return before
    upkeep.repair(session, found)
    session.ledger = Ledger(session.root)
    after = _diagnose(session)[1] if before.damage else before
    asked: set[str] = set()
    # A record or listing that comes back may name further objects that are gone.
    while fetch and (
        wanted := (_reach(session).runs.keys() - session.objects.digests() | _names(after)) - asked
    ):
        asked |= wanted
        fetch(wanted)
        after = _diagnose(session)[1]
    graph.update(session)
    after.repaired = [damage for damage in before.damage if damage.name not in {d.name for d in after.damage}]
    return after


def _names(health: Health) -> set[str]:
    return {damage.name for damage in health.damage if damage.kind in ("corrupt", "missing")}


def gc(session: Session, prune: bool, dry_run: bool, grace_days: float) -> Tidying:
    if not grace_days >= 0:
        raise InputError("The grace period is a number of days, 0 or more.")
    # Reading all of the ledger comes first: if part of it is unknown, nothing may go.
    session.ledger.subjects()
    doomed: dict[str, int] = {}
    if prune:
        reach = _reach(session)
        if reach.unreadable:
            raise UnavailableError(
                f"The record or listing {reach.unreadable[0]} cannot be read, so what it needs is unknown and "
                "nothing was pruned. Run `prov fsck`."
            )
        doomed = upkeep.expired(session, reach.runs.keys(), grace_days * 86400)
    small = upkeep.small_packs(session)
    result = Tidying(len(upkeep.leftovers(session)), len(small), doomed, dry_run)
    if not dry_run:
        upkeep.remove_leftovers(session)
        for name in upkeep.rewrite(session, small, doomed):
            result.packs_merged -= name in small
            result.warnings.append(
                f"The pack {name} is damaged and was left alone. Run `prov fsck --repair`."
            )
        upkeep.merge_segments(session)
    return result


def purge(session: Session, digest: str, reason: str | None, undo: bool) -> Erasure:
    ledger, reason = session.ledger, checked_reason(reason)
    is_purged = digest in ledger.tombstones()
    if undo and not is_purged:
        raise InputError(f"{digest} is not purged.")
    runs = sorted(_reach(session).runs.get(digest, ()))
    if not (undo or is_purged or runs or digest in session.objects.digests()):
        raise InputError(f"This store neither holds nor names {digest}. Check the digest.")
    if undo:
        ledger.append([ledger.new_tombstone(digest, reason, lifted=True)])
        return Erasure(digest, runs)
    # The marks go first and the bytes last, so that an interruption never leaves a run looking qualified.
    histories = [History(ledger, run) for run in runs]
    body = {"digest": digest, "reason": reason}
    ledger.append(
        Entry.new(h.subject, "erased", body, after=h.of("erased")) for h in histories if not is_purged
    )
    if not is_purged:
        ledger.append([ledger.new_tombstone(digest, reason)])
    remnants = upkeep.erase(session, digest)
    session.index.delete()
    graph.update(session)
    return Erasure(digest, runs, [str(path) for path in remnants])
