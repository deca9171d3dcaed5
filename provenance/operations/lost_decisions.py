"""Noticing, by the index, a decision that both the ledger and its mirror have lost.

Anyone can edit the index, so it can only stop a command. It never adds to a run's evidence.
"""

import json
from collections.abc import Iterable

from provenance.common.names import some
from provenance.model.entries import GROUP, RUN, Declared, Excluded, PolicySet, Reviewed
from provenance.model.history import History
from provenance.store import Entry, Ledger, Session, UnavailableError, sha256

RESTORE = "restore the ledger from a backup; docs/reliability.md says what to do without one"

_DECISIONS = {
    Excluded.KIND: "an exclusion",
    Declared.KIND: "a later version",
    Reviewed.KIND: "a review",
    PolicySet.KIND: "a policy setting",
}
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
