"""Every object that the ledger has ever named, directly or through a record, a release or a folder."""

from collections import defaultdict
from dataclasses import dataclass, field

from provenance.model.entries import (
    Captured,
    Declared,
    Observed,
    Pinned,
    PolicySet,
    Released,
    TypedEntry,
    Unreadable,
    Verified,
    read,
)
from provenance.model.history import GROUP, RUN, History, load_json, load_records
from provenance.model.lookup import all_histories
from provenance.model.records import Run
from provenance.store import Session, is_digest, limits, read_listing

from .lost_entries import misses_an_exclusion
from .source_upkeep import SourceInventory
from .verify import UNMET_IN_LEDGER


@dataclass
class Inventory:
    runs: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For each object, the runs that rest on it, if any."""
    needed: set[str] = field(default_factory=set)
    """Those without which the present version of a run is refused, or cannot be released."""
    stored_once: set[str] = field(default_factory=set)
    """Those that are known to have been here. A binding's bytes may simply never have come."""
    purged: set[str] = field(default_factory=set)
    unreadable: set[str] = field(default_factory=set)
    """Records and listings that would name more."""
    unreadable_entries: list[Unreadable] = field(default_factory=list)
    """These might name anything."""
    broken_histories: list[str] = field(default_factory=list)
    captures: list[Captured] = field(default_factory=list)
    source: SourceInventory | None = None
    pinning: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For each commit, the runs that pin it."""

    def runs_of(self, digest: str) -> list[str]:
        commits = self.source.commits_with(digest) if self.source else ()
        return sorted(self.runs.get(digest, set()).union(*(self.pinning[commit] for commit in commits)))

    def may_rest_on(self, digest: str) -> list[str]:
        """Also the runs whose record or listing cannot be read, and so cannot show that they do not."""
        return sorted({run for named in (digest, *self.unreadable) for run in self.runs_of(named)})


def take_inventory(session: Session) -> Inventory:
    ledger = session.ledger
    histories = all_histories(ledger)
    named = Inventory(purged=set(ledger.tombstones()))
    named.broken_histories = [h.id for h in histories if not h.is_whole or misses_an_exclusion(h)]
    members = defaultdict(set)
    for history in histories:
        members[f"{GROUP}{history.group}"].add(history.id)
    for entry in map(read, ledger.everything()):
        runs = {entry.about} if entry.subject.startswith(RUN) else set()
        _add_entry(session, named, entry, members[entry.subject] if isinstance(entry, PolicySet) else runs)
    records = load_records(session.objects, (entry for history in histories for entry in history.versions))
    declared_trees: set[str] = set()
    for history in histories:
        for entry in history.versions:
            if run := records.get(entry.id):
                _add_version(named, history, entry, run, session.id)
                declared_trees.update(
                    b.expected for b in run.bindings.values() if b.kind == "tree" and b.expected
                )
            else:
                named.unreadable.add(entry.record)
    _add_members(session, named, declared_trees)
    source = named.source = SourceInventory(session.objects, ledger, named.captures)
    for digest in source.digests:
        named.runs.setdefault(digest, set())
    named.stored_once |= source.digests - source.left_out
    named.unreadable |= source.unreadable
    named.unreadable -= named.purged
    return named


def _add_entry(session: Session, named: Inventory, entry: TypedEntry, runs: set[str]) -> None:
    named.stored_once.update(entry.essential_objects)
    digests = [*entry.entry.objects]
    if isinstance(entry, Observed) and entry.found:
        digests.append(entry.found)
    elif isinstance(entry, Captured):
        named.captures.append(entry)
    elif isinstance(entry, Pinned):
        named.pinning[entry.commit] |= runs
    elif isinstance(entry, Unreadable):
        named.unreadable_entries.append(entry)
    elif isinstance(entry, Released):
        if summary := load_json(session.objects, entry.summary):
            digests += summary.get("rests_on") or ()
        else:
            named.unreadable.add(entry.summary)
    for digest in filter(is_digest, digests):
        named.runs[digest] |= runs


def _add_version(named: Inventory, history: History, entry: Declared, run: Run, store_id: str) -> None:
    verdicts = [
        verdict.unmet
        for verdict in history.of_kind(Verified)
        if (verdict.store, verdict.record) == (store_id, entry.record)
        # A list that was cut short does not show which bindings were met.
        if len(verdict.unmet) < UNMET_IN_LEDGER
    ]
    if entry in history.current:
        named.needed.update(manifest.digest for manifest in run.manifests)
    unmet_roles = [{fault.partition(":")[0] for fault in unmet} for unmet in verdicts]
    for binding in run.bindings.values():
        if not binding.expected or binding.kind == "commit":
            continue
        named.runs[binding.expected].add(history.id)
        if binding.kind == "identity":
            continue
        if entry in history.current:
            named.needed.add(binding.expected)
        if any(binding.role not in roles for roles in unmet_roles):
            named.stored_once.add(binding.expected)


def _add_members(session: Session, named: Inventory, declared_trees: set[str]) -> None:
    marked = named.runs.keys() & session.ledger.trees()
    # As for the verifier, a listing that came as a plain file is a tree once a run declares it one.
    trees = marked | declared_trees
    readings = session.objects.scan(
        trees,
        lambda _, stream: stream.size <= limits.LISTING_BYTES and read_listing(stream.read(stream.size)),
    )
    for tree, reading in readings.items():
        was_here = tree in marked or tree in named.stored_once or reading.state == "corrupt"
        if reading.state != "ok" and was_here:
            named.unreadable.add(tree)
        members = (reading.seen or {}).values()
        for member in members:
            named.runs[member] |= named.runs[tree]
        for kind in (named.needed, named.stored_once):
            if tree in kind:
                kind.update(members)
