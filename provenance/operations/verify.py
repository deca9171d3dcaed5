"""`prov verify`: judge runs of a store, and write the verdicts into its ledger."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Generic, NamedTuple, TypeVar

from provenance.git.resolving import Resolver, pin, resolve_unpinned
from provenance.model.entries import Verified, ids
from provenance.model.history import History
from provenance.model.lookup import all_histories, select
from provenance.model.repeats import is_repeat
from provenance.store import InputError, Ledger, LedgerView, Session, encode_json, now, sha256, shard_of
from provenance.verifier import Case, Evidence, Policy, Verdict, decide_all, gather, open_cases
from provenance.verifier.evidence import Earlier
from provenance.verifier.listings import bound_only_as_files
from provenance.verifier.verdict import Check

from .batches import LargeObjects, every_run, these_runs
from .graph import keep_graph
from .last_checked import note_checks
from .lost_entries import refuse_without_decisions, refuse_without_runs
from .origins import localise_fixes

UNMET_IN_LEDGER = 20
_NO_RUNS = "There are no runs to verify. `prov ingest` records some."
_ALL_EXCLUDED = "Every one of these runs is excluded, so there is nothing to verify."
_NO_CAPTURE = "A dry run stores no source, so a real one with --repo may find what this policy requires."

Kept = TypeVar("Kept")


@dataclass
class Verification:
    runs: list[Verdict]
    warnings: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """The excluded runs that `skip_excluded` left out."""

    @property
    def qualified(self) -> bool:
        """Whether every run is."""
        return bool(self.runs) and all(run.qualified for run in self.runs)

    @property
    def regressions(self) -> list[Verdict]:
        """The runs that once qualified and no longer do."""
        return [run for run in self.runs if run.regressed]

    def to_json(self) -> dict[str, Any]:
        return {
            "qualified": self.qualified,
            "runs": [run.to_json() for run in self.runs],
            "warnings": self.warnings,
            "skipped": self.skipped,
        }


@dataclass
class KeptVerification(Generic[Kept]):
    """Like a `Verification`, with only what the caller kept of each verdict."""

    runs: list[Kept]
    warnings: list[str]
    skipped: list[str]


class Request(NamedTuple):
    names: Sequence[str]
    everything: bool
    policy: Policy | None
    dry_run: bool = False
    skip_excluded: bool = False

    def runs(self, ledger: LedgerView) -> tuple[list[History], list[str]]:
        """The runs to judge, and the ids of those to skip."""
        chosen = chosen_runs(ledger, self.names, self.everything)
        if not self.skip_excluded:
            return chosen, []
        if all(history.excluded for history in chosen):
            raise InputError(_ALL_EXCLUDED)
        return [h for h in chosen if not h.excluded], [h.id for h in chosen if h.excluded]


def policy_warnings(cases: list[Case]) -> list[str]:
    return list(dict.fromkeys(warning for case in cases for warning in case.policy.warnings))


def chosen_runs(ledger: LedgerView, names: Sequence[str], everything: bool) -> list[History]:
    if bool(names) == everything:
        raise InputError("Name the runs or groups to verify, or pass --all, but not both.")
    histories = all_histories(ledger) if everything else select(ledger, names)
    if not histories:
        raise InputError(_NO_RUNS)
    return histories


def examine(
    session: Session,
    histories: list[History],
    policy: Policy | None,
    resolver: Resolver,
    *,
    dry_run: bool = False,
    earlier: Earlier | None = None,
) -> tuple[list[Case], Evidence]:
    """Pin what can be pinned, then read all that these runs bind."""
    refuse_without_decisions(session, histories)
    if not dry_run:
        session.start_verifying()
    cases = open_cases(session.ledger, session.objects, histories, lambda _: policy)
    keep_graph(session)
    resolver.join(session, remember=not dry_run)
    resolutions = resolve_unpinned(resolver, ((case.history, case.run) for case in cases), session.objects)
    if pinned := not dry_run and pin(session, resolutions):
        # Opened afresh, so that each verdict names the very entries that it rests on.
        histories = [History(session.ledger, history.id) for history in histories]
        cases = open_cases(session.ledger, session.objects, histories, lambda _: policy)
        if earlier:
            earlier.clear()
    if resolver.was_given_any and not dry_run:
        from .source_upkeep import capture

        capture(session, resolver, ((case.history, case.run) for case in cases), set())
    keep_graph(session, changed=pinned)
    files = bound_only_as_files(case.run for case in cases)
    return cases, gather(session.objects, session.ledger, cases, resolutions, earlier=earlier, files=files)


def outcome_of(verdict: Verdict) -> dict[str, Any]:
    """What the ledger keeps of any verdict."""
    return {
        "qualified": verdict.qualified,
        "record": verdict.record,
        "policy": verdict.policy,
        "unmet": tuple(verdict.unmet[:UNMET_IN_LEDGER]),
    }


def _would_qualify_under_0_1_0(verdict: Verdict) -> bool:
    """Then 0.1.0 must be kept from the store, where it would mark the run qualified and release it."""
    return bool(failures := verdict.failures) and all(
        failure.newer if isinstance(failure, Check) else "a newer check" in failure.detail
        for failure in failures
    )


def record_verdicts(session: Session, cases: list[Case], verdicts: list[Verdict]) -> None:
    _record_contested(session, _record_changes(session, cases, verdicts))


def _record_changes(session: Session, cases: list[Case], verdicts: list[Verdict]) -> list[Verified]:
    """A verdict that the ledger already ends with only has its time noted. Returns such refusals."""
    changed, repeats = [], []
    digests = {policy: sha256(encode_json(policy.sources)) for policy in {case.policy for case in cases}}
    for case, verdict in zip(cases, verdicts, strict=True):
        latest = case.history.verdicts(session.id)
        reached = Verified(
            subject=case.history.subject,
            parents=ids(latest),
            format=2 if _would_qualify_under_0_1_0(verdict) else 1,
            store=session.id,
            policy_digest=digests[case.policy],
            state=case.state,
            **outcome_of(verdict),
        )
        if is_repeat(reached, latest):
            repeats.append((latest[0], None if verdict.qualified else reached))
        else:
            changed.append(reached.entry)
    # Offering an entry that is there already syncs it, which a verifier that was killed may not have done.
    session.ledger.append([*changed, *(standing.entry for standing, _ in repeats)])
    time = now()
    note_checks(session, ((standing, time) for standing, _ in repeats))
    return [refusal for _, refusal in repeats if refusal]


def _record_contested(session: Session, refusals: list[Verified]) -> None:
    """Left out, a repeated refusal would lose to an overlapping verifier that read the files earlier."""
    session.stop_verifying()
    if refusals and not session.is_anyone_verifying():
        refusals = list(_overtaken(session, refusals))
    if refusals:
        session.ledger.append(refusal.entry for refusal in refusals)


def _overtaken(session: Session, refusals: list[Verified]) -> Iterator[Verified]:
    def shard(refusal: Verified) -> str:
        return shard_of(refusal.subject)

    for _, together in groupby(sorted(refusals, key=shard), shard):
        fresh = Ledger(session.root)
        yield from (r for r in together if ids(History(fresh, r.about).verdicts(session.id)) != r.parents)


def verify(
    session: Session, request: Request, resolver: Resolver, keep: Callable[[Verdict], Kept]
) -> KeptVerification[Kept]:
    """Judge and record a batch at a time. Of a finished batch, only what `keep` makes of it is held."""
    ledger, order = session.ledger, None
    if request.everything and not request.names:
        batches = every_run(ledger)
    else:
        chosen = chosen_runs(ledger, request.names, request.everything)
        batches, order = these_runs(ledger, chosen), {h.id: n for n, h in enumerate(chosen)}.__getitem__
        del chosen
    kept: dict[str, Kept] = {}
    skipped, warnings, refusals, large = [], [], [], LargeObjects(ledger)
    for batch in batches:
        skipped += [history.id for history in batch if request.skip_excluded and history.excluded]
        if not (histories := [h for h in batch if not (request.skip_excluded and h.excluded)]):
            continue
        earlier = large.usable_for(batch)
        cases, evidence = examine(
            session, histories, request.policy, resolver, dry_run=request.dry_run, earlier=earlier
        )
        verdicts = decide_all(cases, evidence)
        warnings += policy_warnings(cases)
        if request.dry_run and any(case.policy.require_source for case in cases):
            warnings += [_NO_CAPTURE for v in verdicts for s in v.sources if s.status != "ok"][:1]
        localise_fixes(session, [case.run for case in cases], verdicts)
        if session.writable and not request.dry_run:
            refusals += _record_changes(session, cases, verdicts)
        kept.update((verdict.id, keep(verdict)) for verdict in verdicts)
        del cases, evidence, verdicts, histories, batch
    if not kept:
        raise InputError(_ALL_EXCLUDED if skipped else _NO_RUNS)
    _record_contested(session, refusals)
    refuse_without_runs(session, list(request.names), {*kept, *skipped})
    if not session.writable and not request.dry_run:
        warnings.append("The store is read-only, so the verdict is not recorded.")
    runs = [kept[run_id] for run_id in sorted(kept, key=order)]
    return KeptVerification(runs, list(dict.fromkeys(warnings)), sorted(skipped, key=order))
