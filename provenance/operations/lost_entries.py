"""Noticing entries that both the ledger and its mirror have lost, by the index, verdicts and stray records.

Anyone can edit the index, so it can only stop a command. It never adds to a run's evidence.
"""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from provenance.common import limits
from provenance.common.names import some
from provenance.model.entries import (
    GROUP,
    PURGES,
    RUN,
    Captured,
    Declared,
    Excluded,
    PolicySet,
    Purged,
    Remarked,
    Reviewed,
    TreeMarked,
    Verified,
)
from provenance.model.history import History
from provenance.model.records import Run
from provenance.store import Entry, Ledger, Members, Session, Stream, UnavailableError, read_listing, sha256
from provenance.store import limits as store_limits

RESTORE = "restore the ledger from a backup; docs/reliability.md says what to do without one"

_DECISIONS = {
    Excluded.KIND: "an exclusion",
    Declared.KIND: "a later version",
    Reviewed.KIND: "a review",
    PolicySet.KIND: "a policy setting",
    Purged.KIND: "a purge",
    Captured.KIND: "the source",
    Remarked.KIND: "a remark on the files",
    TreeMarked.KIND: "the mark as a folder",
}
_RECORD_START = b'{"bindings":'
_LISTING_START = re.compile(rb"[0-9a-f]{64}  ")
_REMEMBERED = "SELECT id, CAST(entry AS BLOB) FROM decisions"


def is_decision(entry: Entry) -> bool:
    """Whether its loss could let a run qualify, hide a warning or have files pruned. None is removed."""
    return entry.kind in _DECISIONS and (entry.kind != Declared.KIND or bool(entry.parents))


def lost_decisions(session: Session, subjects: Iterable[str] | None = None) -> list[Entry]:
    """An exclusion is not missed while its run is excluded again."""
    if subjects is None:
        rows = session.index.peek(_REMEMBERED)
    else:
        among = f"{_REMEMBERED} WHERE subject IN (SELECT value FROM json_each(?))"
        rows = session.index.peek(among, json.dumps(list(subjects)))
    known = []
    for entry_id, text in rows:
        with suppress(ValueError):
            if sha256(text or b"") == entry_id and is_decision(entry := Entry.parse(text, "")):
                known.append(entry)
    # Read afresh and after the index, since a writer beside us adds to the index last.
    ledger = Ledger(session.root)
    return [
        entry
        for entry in known
        if not (session.ledger.holds(entry) or ledger.holds(entry))
        if not (entry.kind == Excluded.KIND and History(ledger, entry.subject.removeprefix(RUN)).excluded)
    ]


def described(decision: Entry) -> str:
    return f"{_DECISIONS[decision.kind]} of {decision.subject.partition('/')[2] or 'an object'}"


def only_indexed(session: Session, lost: Iterable[str]) -> str:
    """All that is lost is named, since to delete the index gives it all up."""
    return (
        f"The index knows {some(sorted(set(lost)), 100)}, which the ledger has lost. Pull from a remote, or "
        f"{RESTORE}. Or else repeat each of those steps, and then delete {session.index.path}"
    )


def misses_an_exclusion(history: History) -> bool:
    """A verdict may be the last trace of one. Under a user's policy, a rule could have that name."""
    policies = {v.policy for v in history.of_kind(Verified) if v.store and "not_excluded: failed" in v.unmet}
    if not policies or history.of_kind(Excluded):
        return False
    # `prov runs` asks too, and otherwise has no need to load the verifier.
    from provenance.verifier.policy import built_in_names

    return not policies.isdisjoint(built_in_names())


def losses(session: Session, histories: list[History]) -> dict[str, str]:
    """By run id, why `verify` will not judge the run. Its last verdict then says nothing of it."""
    subjects = {h.id: (h.subject, *(GROUP + group for group in h.groups), PURGES) for h in histories}
    lost = {e.subject: described(e) for e in lost_decisions(session, set().union(*subjects.values()))}
    lost |= {h.subject: f"an exclusion of {h.id}" for h in histories if misses_an_exclusion(h)}
    return {
        run_id: f"The ledger has lost {some(named)}, so no mark that rests on it holds. Run `prov fsck`."
        for run_id, own in subjects.items()
        if (named := [lost[subject] for subject in own if subject in lost])
    }


def refuse_without_decisions(session: Session, histories: list[History]) -> None:
    groups = {GROUP + group for history in histories for group in history.groups}
    if lost_decisions(session, [*(history.subject for history in histories), *groups, PURGES]):
        raise UnavailableError(only_indexed(session, map(described, lost_decisions(session))))
    if runs := [history.id for history in histories if misses_an_exclusion(history)]:
        raise UnavailableError(
            f"A verdict shows that {some(runs)} was excluded, and the ledger has lost that. "
            f"Exclude it again, or {RESTORE}."
        )


def refuse_without_runs(session: Session, groups: Sequence[str], found: Collection[str]) -> None:
    """A group, or with none the store, must not pass for having lost its refused run."""
    among = " WHERE group_name IN (SELECT value FROM json_each(?))"
    query = "SELECT id, record FROM runs"
    rows = session.index.peek(query + among, json.dumps(groups)) if groups else session.index.peek(query)
    absent = {str(run_id): record for run_id, record in rows if run_id not in found}
    # Read afresh, since a writer beside us may have added them. A garbled index names no record that is here.
    ledger, held = Ledger(session.root), session.objects.digests() if absent else ()
    if lost := [run for run, record in absent.items() if record in held and not ledger.entries(RUN + run)]:
        raise UnavailableError(only_indexed(session, (f"a record of {run}" for run in lost)))


def stray_records(session: Session, unnamed: Collection[str]) -> dict[str, Run]:
    """Those of the objects that are a run's record, as a lost entry or a stopped command leaves."""

    def record(_digest: str, stream: Stream) -> Run | None:
        if stream.size <= limits.MANIFEST_BYTES and stream.peek(len(_RECORD_START)) == _RECORD_START:
            with suppress(ValueError):
                return Run.decode(stream.read(stream.size))
        return None

    return {
        d: found.seen for d, found in session.objects.unchecked().scan(unnamed, record).items() if found.seen
    }


def bound_by_strays(strays: dict[str, Run]) -> set[str]:
    """With the records themselves."""
    bound = {d for run in strays.values() for d in (*run.digests(), *(m.digest for m in run.manifests))}
    return bound.union(strays)


def listed_by(session: Session, digests: Collection[str]) -> set[str]:
    """The files that any of these objects lists. What marked a listing as a folder's may be lost."""

    def members(_digest: str, stream: Stream) -> Members | None:
        may_be = stream.size <= store_limits.LISTING_BYTES and _LISTING_START.match(stream.peek(66))
        return read_listing(stream.read(stream.size)) if may_be else None

    readings = session.objects.unchecked().scan(digests, members).values()
    return {digest for found in readings for digest in (found.seen or {}).values()}


def stray_warnings(strays: dict[str, Run]) -> list[str]:
    runs = some(sorted({run.id for run in strays.values()}), 20)
    warning = (
        f"The store holds a record of {runs} that the ledger does not name: a ledger file is lost, a command "
        "was stopped, or a release was stored as files. "
        f"If it is the first, {RESTORE}. `gc --prune` keeps what it binds, unless you add --stray-records."
    )
    return [warning] if strays else []
