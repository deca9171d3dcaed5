"""Which keys each run and group of a store belongs to, and what another key's bundle would change."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

from provenance.common.names import brief, some
from provenance.model import entries as kinds
from provenance.model.entries import ARRIVALS, GROUP, RUN, Arrived, TypedEntry, ids, of_kind
from provenance.model.history import GroupHistory, History, entries_of, load_json, load_records
from provenance.model.lookup import all_histories, releases
from provenance.model.merging import merge
from provenance.store import Entry, LedgerView, Session, Source
from provenance.verifier import open_cases
from provenance.verifier.evidence import Declared
from provenance.verifier.manifests import manifest_checks

Standing = Literal["new", "own", "unkeyed", "foreign"]


class Owners:
    """As seen by some keys, which count as one."""

    def __init__(self, session: Session, keys: Iterable[str]) -> None:
        self._session, self._ledger, self.keys = session, session.ledger, set(keys)
        self._keys_of: dict[str, set[str]] = defaultdict(set)
        for arrival in of_kind(Arrived, entries_of(session.ledger, ARRIVALS)):
            for subject in arrival.owns:
                self._keys_of[subject].update(arrival.keys)

    def standing(self, subject: str) -> Standing:
        """What was recorded here, or pulled, and has no key yet is the user's own: foreign to every key."""
        if keys := self._keys_of.get(subject):
            return "own" if keys & self.keys else "foreign"
        if subject.startswith(RUN):
            if not self._ledger.entries(subject):
                return "new"
            return "unkeyed" if self._was_imported_without_key(subject.removeprefix(RUN)) else "foreign"
        group = subject.removeprefix(GROUP)
        if members := [history.id for history in self.histories if group in history.groups]:
            return "unkeyed" if all(map(self._was_imported_without_key, members)) else "foreign"
        return "foreign" if GroupHistory(self._ledger, group).descriptions else "new"

    def label(self, subject: str) -> str:
        keys = sorted(self._keys_of.get(subject, ()))
        return f"belongs to {some(keys, 2)}" if keys else "is this store's own"

    def record(
        self,
        by: str,
        name: str,
        digest: str,
        signers: Sequence[str],
        subjects: Iterable[str],
        new: list[Entry],
    ) -> None:
        """Call it before the entries are added, so that no crash leaves them without a key."""
        owns = []
        for subject in sorted(set(subjects)):
            keys = self._keys_of.get(subject)
            if keys and (self.keys <= keys or self.keys.isdisjoint(keys)):
                continue
            if keys or by == "release" or self.standing(subject) == "new":
                owns.append(subject)
        if owns or new:
            arrival = Arrived(
                subject=ARRIVALS,
                by=by,
                name=name,
                digest=digest,
                signers=tuple(signers),
                keys=tuple(sorted(self.keys)),
                owns=tuple(owns),
                entries=ids(map(kinds.read, new)),
            )
            self._ledger.append([arrival.entry])

    @cached_property
    def histories(self) -> list[History]:
        return all_histories(self._ledger)

    @cached_property
    def _first_unkeyed_release(self) -> dict[str, str]:
        """By run id, when prov 0.1.0 first released or imported it. Its summaries have no `holds`."""
        times: dict[str, str] = {}
        for release in sorted(releases(self._ledger), key=lambda release: release.time, reverse=True):
            summary = load_json(self._session.objects, release.summary)
            if "holds" not in summary:
                for runs in summary.get("rests_on", {}).values():
                    times |= dict.fromkeys(runs, release.time)
        return times

    def _was_imported_without_key(self, run_id: str) -> bool:
        """A run is verified before it is released, and not before it is imported."""
        arrived = self._first_unkeyed_release.get(run_id)
        verdicts = History(self._ledger, run_id).of_kind(kinds.Verified)
        return arrived is not None and all(verdict.time > arrived for verdict in verdicts)

    def runs_binding(self, digests: Collection[str]) -> dict[str, list[str]]:
        """By run id, those of the digests that it binds."""
        versions = (version for history in self.histories for version in history.current) if digests else ()
        records = load_records(self._session.objects, versions).values()
        return {run.id: bound for run in records if (bound := [d for d in run.digests() if d in digests])}


def contradictions(session: Session, declared: Declared, arriving: Collection[str]) -> list[str]:
    """A manifest may declare other runs too, and in a release it would be held against them."""
    others = (History(session.ledger, run_id) for run_id in declared.by_run if run_id not in arriving)
    return [
        f"A manifest that it brings also declares your run {case.run.id}, and a release of both would be "
        f"refused: {check.detail}."
        for case in open_cases(session.ledger, session.objects, (other for other in others if other.versions))
        for check in manifest_checks(replace(case, run=replace(case.run, manifests=[])), declared)
    ]


def describe_change(entry: TypedEntry, before: LedgerView, records: Source) -> str:
    """What an entry from elsewhere does to a run or a group that is here."""
    if isinstance(entry, kinds.Declared):
        return _describe_version(entry, before, records)
    if isinstance(entry, kinds.Excluded | kinds.Reinstated):
        return f"{entry.KIND}: {entry.reason}"
    if isinstance(entry, kinds.Noted | kinds.Remarked):
        return f"a note: {entry.text}"
    if isinstance(entry, kinds.Pinned):
        return f"{entry.role} pinned to {entry.commit}"
    if isinstance(entry, kinds.Reviewed | kinds.Submitted):
        return f"a {'review' if isinstance(entry, kinds.Reviewed) else 'submission'}, {entry.envelope[:12]}"
    if isinstance(entry, kinds.Described):
        return f"its description becomes {brief(load_json(records, entry.prose))}"
    if isinstance(entry, kinds.Unreadable):
        return f"refused, since {entry}"
    return f"{entry.KIND}: {brief(kinds.details_of(entry))}"


def _describe_version(version: kinds.Declared, before: LedgerView, records: Source) -> str:
    present = History(before, version.about).current[-1:]
    loaded = load_records(records, [*present, version])
    what = f"amended ({version.reason})" if version.is_amendment else "a new version"
    if len(loaded) < 2:
        return what
    old, new = loaded[present[0].id], loaded[version.id]
    merged = merge(old, new)
    changes = [f"adds {place} = {brief(value, 60)}" for place, value in merged.additions]
    changes += [*map(str, merged.contradictions), *(f"drops {place}" for place in merge(new, old).added)]
    return f"{what}: {some(changes, 12)}" if changes else what
