"""Exclusions that 0.1.0 wrote in two stores in the same words. They have one id, and differ only in time."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from shlex import quote

from provenance.model.entries import ARRIVALS, Arrived, Excluded, Reinstated, of_kind
from provenance.model.history import History, entries_of
from provenance.store import LedgerView


def renewed_exclusions(ours: LedgerView, theirs: LedgerView, run_ids: Iterable[str]) -> list[Excluded]:
    """Each that stands on one side while the other has lifted its twin, written anew so that it holds."""
    renewed = []
    for run_id in run_ids:
        here, there = History(ours, run_id), History(theirs, run_id)
        # An import gives an entry a new time too. The store that wrote one of those can tell if it stands.
        own = [twin for twin in _standing_twins(here, there) if not _was_imported(ours, twin)]
        for twin in (*own, *_standing_twins(there, here)):
            renewed.append(replace(twin, parents=(twin.id,), nonce=twin.time))
    return [exclusion for exclusion in renewed if not History(ours, exclusion.about).holds([exclusion])]


def _was_imported(ledger: LedgerView, exclusion: Excluded) -> bool:
    return any(exclusion.id in one.entries for one in of_kind(Arrived, entries_of(ledger, ARRIVALS)))


def _standing_twins(standing: History, other: History) -> Iterator[Excluded]:
    lifted = set(other.of_kind(Excluded)).difference(other.exclusions)
    times = {entry.id: entry.time for entry in lifted if entry.nonce is None}
    for exclusion in standing.of_kind(Excluded) if times else ():
        liftings = [entry for entry in standing.typed if exclusion.id in entry.parents]
        # If 0.1.0 has pulled the twin's lifting already, that is older than what it seems to lift.
        stands = all(isinstance(entry, Reinstated) and entry.time < exclusion.time for entry in liftings)
        if stands and times.get(exclusion.id, exclusion.time) != exclusion.time:
            yield exclusion


def renewal_warning(exclusion: Excluded, first: str = "") -> str:
    steps = filter(None, (first, f"prov exclude {quote(exclusion.about)} --undo --reason TEXT"))
    return (
        f"{exclusion.about} stays excluded: prov 0.1.0 may have excluded it in two stores in the same words, "
        f"and only one was lifted. To lift it: {' && '.join(steps)}"
    )
