"""`prov verify --remote`."""

from contextlib import nullcontext
from pathlib import Path
from shlex import quote

from provenance.git.resolving import Resolver, resolve_unpinned
from provenance.model.entries import (
    RUN,
    Excluded,
    Verified,
    ids,
)
from provenance.model.history import History
from provenance.model.repeats import is_repeat
from provenance.operations.lost_entries import refuse_without_decisions
from provenance.operations.verify import Request, Verification, outcome_of, policy_warnings
from provenance.store import (
    Entry,
    MemoryLedger,
    Session,
    exists,
    heads,
    open_session,
    reporting_io_errors,
)
from provenance.verifier import Verdict, decide_all, gather, open_cases

from .remotes import admissible, connect
from .twin_exclusions import renewal_warning, renewed_exclusions


def verify_remote(root: Path, name_or_url: str, request: Request, resolver: Resolver) -> Verification:
    """Judge the remote's bytes. A local store, if there is one, adds its history and nothing else."""
    with reporting_io_errors(), open_session(root) if exists(root) else nullcontext() as session:
        remote = connect(session, name_or_url)
        theirs = admissible(session, remote.entries())
        ours = session.ledger.everything() if session else ()
        renewed = _renewed(session, theirs) if session else []
        ledger = MemoryLedger([*ours, *theirs, *(exclusion.entry for exclusion in renewed)])
        histories, skipped = request.runs(ledger)
        cases = open_cases(ledger, remote, histories, lambda _: request.policy)
        if session:
            refuse_without_decisions(session, histories)
            resolver.join(session, remember=not request.dry_run)
        resolutions = resolve_unpinned(resolver, ((case.history, case.run) for case in cases), None)
        verdicts = decide_all(
            cases, gather(remote, ledger, cases, resolutions, captures=MemoryLedger(theirs))
        )
        for verdict in verdicts if session else ():
            _mend_by_pushing(verdict, name_or_url)
        result = Verification(verdicts, policy_warnings(cases), skipped)
        result.warnings += [
            f"{remote.url}/{key} is damaged. Run `prov push --repair`." for key in sorted(remote.damaged)
        ]
        judged = {verdict.id for verdict in verdicts}
        result.warnings += (renewal_warning(e, first="prov pull URL") for e in renewed if e.about in judged)
        if session and session.writable and not request.dry_run:
            # History, and no mark: it says nothing of the bytes in this store.
            local = ((History(session.ledger, verdict.id), verdict) for verdict in result.runs)
            session.ledger.append(
                _entry_for(history, verdict) for history, verdict in local if history.exists
            )
        return result


def _mend_by_pushing(verdict: Verdict, remote: str) -> None:
    """To store a file here does nothing for the remote."""
    push = f"prov push {quote(remote)} --repair  # if this store lacks it too, first: "
    for number, result in enumerate(verdict.bindings):
        if result.mend.startswith("prov ingest --raw "):
            verdict.bindings[number] = result._replace(mend=push + result.mend)
    for number, check in enumerate(verdict.checks):
        if check.name == "record_intact":
            verdict.checks[number] = check._replace(mend=push + check.mend)


def _renewed(session: Session, theirs: list[Entry]) -> list[Excluded]:
    """The exclusions that a pull would write anew."""
    disputed = {entry.subject for entry in theirs if entry.kind == Excluded.KIND}
    there = MemoryLedger(entry for entry in theirs if entry.subject in disputed)
    return renewed_exclusions(session.ledger, there, (s.removeprefix(RUN) for s in sorted(disputed)))


def _entry_for(history: History, verdict: Verdict) -> Entry:
    latest = [earlier for earlier in heads(history.of_kind(Verified)) if earlier.remote]
    reached = Verified(subject=history.subject, parents=ids(latest), remote=True, **outcome_of(verdict))
    return (latest[0] if is_repeat(reached, latest) else reached).entry
