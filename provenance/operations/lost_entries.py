"""Noticing entries that both the ledger and its mirror have lost, by the index and by stray records.

Anyone can edit the index, so it can only stop a command. It never adds to a run's evidence.
"""

import json
from collections.abc import Collection, Iterable
from contextlib import suppress

from provenance.common import limits
from provenance.common.names import some
from provenance.model.entries import GROUP, RUN, Declared, Excluded, PolicySet, Reviewed
from provenance.model.history import History
from provenance.model.records import Run
from provenance.store import Entry, Ledger, Session, Stream, UnavailableError, sha256

RESTORE = "restore the ledger from a backup; docs/reliability.md says what to do without one"

_DECISIONS = {
    Excluded.KIND: "an exclusion",
    Declared.KIND: "a later version",
    Reviewed.KIND: "a review",
    PolicySet.KIND: "a policy setting",
}
_RECORD_START = b'{"bindings":'
_REMEMBERED = "SELECT id, CAST(entry AS BLOB) FROM decisions"


def is_decision(entry: Entry) -> bool:
    """Whether a run that is refused with this entry could qualify without it. None ever leaves a ledger."""
    return entry.kind in _DECISIONS and (entry.kind != Declared.KIND or bool(entry.parents))


def lost_decisions(session: Session, subjects: Iterable[str] | None = None) -> list[Entry]:
    """An exclusion is not missed while its run is excluded again."""
    if subjects is None:
        rows = session.index.peek(_REMEMBERED)
    else:
        among = f"{_REMEMBERED} WHERE subject IN (SELECT value FROM json_each(?))"
        rows = session.index.peek(among, json.dumps(list(subjects)))
    known = (Entry.parse(text, "") for entry_id, text in rows if sha256(text or b"") == entry_id)
    # Read afresh and after the index, since a writer beside us adds to the index last.
    ledger = Ledger(session.root)
    return [
        entry
        for entry in known
        if not (session.ledger.holds(entry) or ledger.holds(entry))
        if not (entry.kind == Excluded.KIND and History(ledger, entry.subject.removeprefix(RUN)).excluded)
    ]


def refuse_to_judge_without_decisions(session: Session, histories: list[History]) -> None:
    groups = {GROUP + group for history in histories for group in history.groups}
    if lost := lost_decisions(session, [*(history.subject for history in histories), *groups]):
        what = sorted({f"{_DECISIONS[entry.kind]} of {entry.subject.partition('/')[2]}" for entry in lost})
        raise UnavailableError(
            f"The index knows {some(what)}, which the ledger has lost, so no verdict can be given. "
            f"Pull it from a remote, or {RESTORE}. To go on without it, delete {session.index.path}"
        )


def stray_records(session: Session, unnamed: Collection[str]) -> list[str]:
    """A warning if any of these objects is a run's record, as a lost entry or a stopped command leaves."""

    def run_of(_digest: str, stream: Stream) -> str | None:
        if stream.size <= limits.MANIFEST_BYTES and stream.peek(len(_RECORD_START)) == _RECORD_START:
            with suppress(ValueError):
                return Run.decode(stream.read(stream.size)).id
        return None

    readings = session.objects.unchecked().scan(unnamed, run_of)
    if not (records := sorted(f"{found.seen} ({d[:12]})" for d, found in readings.items() if found.seen)):
        return []
    return [
        f"The store holds a record of {some(records, 20)} that the ledger does not name, so a command was "
        f"stopped or a ledger file is lost. Repeat the ingest or pull, or {RESTORE}. "
        "To give a record up: prov purge DIGEST --reason TEXT"
    ]
