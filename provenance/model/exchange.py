"""What travels with a run into a bundle or a remote, and what must hold of runs that arrive."""

from collections.abc import Iterable, Iterator
from shlex import quote
from typing import TYPE_CHECKING

from provenance.common.names import some
from provenance.store import Entry, LedgerView, MemoryLedger, Source, heads

from .entries import (
    GROUP,
    RUN,
    Declared,
    Described,
    Excluded,
    PolicySet,
    Reinstated,
    Unreadable,
    ids,
    of_kind,
    read,
)
from .history import GroupHistory, History, load_records
from .lookup import published_runs, unexplained_additions
from .merging import agree, lacks

if TYPE_CHECKING:
    from provenance.store import Ledger


class Combined(LedgerView):
    """A ledger as it would be with some more entries."""

    def __init__(self, ledger: LedgerView, added: Iterable[Entry]) -> None:
        self._both = ledger, MemoryLedger(added)

    def entries(self, subject: str) -> list[Entry]:
        return list({entry.id: entry for part in self._both for entry in part.entries(subject)}.values())

    def subjects(self, prefix: str = "") -> list[str]:
        return sorted({subject for part in self._both for subject in part.subjects(prefix)})


def entries_about(ledger: LedgerView, histories: Iterable[History]) -> list[Entry]:
    """The entries of these runs and of their groups."""
    histories = list(histories)
    groups = sorted({group for history in histories for group in history.groups})
    of_groups = [entry for group in groups for entry in ledger.entries(GROUP + group)]
    return of_groups + [entry for history in histories for entry in history.entries]


def admit(ledger: "Ledger", entries: list[Entry]) -> list[Entry]:
    """Append entries from elsewhere, and return the new ones.

    Runs go last: after a crash, one without its group's policy or a tombstone would be judged too kindly.
    """
    added = ledger.append(entry for entry in entries if not entry.subject.startswith(RUN))
    return added + ledger.append(entry for entry in entries if entry.subject.startswith(RUN))


def silent_changes(histories: Iterable[History], records: Source) -> Iterator[tuple[str, str]]:
    """Runs with a version, since their last amendment, that contradicts or drops something."""
    extended = [history for history in histories if len(history.versions) > 1]
    loaded = load_records(records, (entry for history in extended for entry in history.versions))
    for history in extended:
        standing = {entry.id for entry in history.current}
        for entry in reversed(history.versions):
            if entry.id not in standing or entry.is_amendment:
                continue
            standing.update(entry.parents)
            parents = [loaded[p] for p in entry.parents if p in loaded and entry.id in loaded]
            if lost := [place for parent in parents for place in lacks(loaded[entry.id], parent)]:
                yield history.id, f"it changes {some(lost)} with no amendment"
                break


def arrival_warnings(ledger: LedgerView, records: Source, added: list[Entry]) -> list[str]:
    """What a maintainer should know of entries from elsewhere: they can change verdicts."""
    arrived = {entry.id for entry in added}
    typed = [read(entry) for entry in added]
    replaced = {parent for setting in of_kind(PolicySet, typed) for parent in setting.parents}
    declared = sorted({version.about for version in of_kind(Declared, typed)})
    changed = {run_id for run_id in declared if not arrived.issuperset(ids(History(ledger, run_id).versions))}
    warnings = []
    for entry in typed:
        name = entry.about
        if isinstance(entry, PolicySet) and entry.id not in replaced:
            warnings.append(f"The group {name} was given the policy {entry.name} elsewhere.")
        elif isinstance(entry, Excluded) and not arrived.issuperset(ids(History(ledger, name).versions)):
            warnings.append(f"{name} was excluded elsewhere: {entry.reason}")
        elif isinstance(entry, Reinstated) and not arrived.issuperset(
            ids(History(ledger, name).of_kind(Excluded))
        ):
            warnings.append(f"The exclusion of {name} was lifted elsewhere: {entry.reason}")
        elif isinstance(entry, Declared) and entry.is_amendment and name in changed:
            warnings.append(f"{name} was amended elsewhere: {entry.reason}")
        elif isinstance(entry, Unreadable):
            warnings.append(f"Runs are refused while {entry}. A newer prov may read it.")
    warnings += (
        f"The group {group} was described in two stores, and only one text is shown, with its caveat. "
        "To settle it, write the whole of it in prov.toml: prov describe"
        for group in sorted({entry.about for entry in of_kind(Described, typed)})
        if len({version.prose for version in heads(GroupHistory(ledger, group).descriptions)}) > 1
    )
    for run_id in sorted(changed and changed & published_runs(ledger, records)):
        history = History(ledger, run_id)
        known = set(ids(history.versions)) - arrived
        if gains := unexplained_additions(history, records, known):
            warnings.append(f"{run_id} is published, and gained {some(gains)} elsewhere with no amendment.")
    return warnings + conflicts(ledger, records, declared)


def lifted_already(merged: LedgerView, senders: Iterable[History], where: str) -> Iterator[str]:
    """A warning for each exclusion that has no effect where it arrives."""
    for sent in senders:
        if sent.excluded and not History(merged, sent.id).excluded:
            yield (
                f"The exclusion of {sent.id} was lifted {where}. If that was of an earlier one in the same "
                f"words, as prov 0.1.0 wrote them: prov exclude {quote(sent.id)} --reason TEXT"
            )


def conflicts(ledger: LedgerView, records: Source, run_ids: Iterable[str]) -> list[str]:
    warnings = []
    forked = [history for run in run_ids if len((history := History(ledger, run)).current) > 1]
    loaded = load_records(records, (entry for history in forked for entry in history.current))
    for history in forked:
        first, *others = [loaded.get(entry.id) for entry in history.current]
        if not all(first and other and agree(first, other) for other in others):
            warnings.append(
                f"{history.id} is in conflict, and refused until an amendment settles it. See `prov verify`."
            )
    return warnings
