"""Folding the verdict on each harness log that a run holds into the verdict on that run."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace

from provenance.common.names import brief, counted, some
from provenance.formats.eval_sets import supersedes
from provenance.formats.log_values import is_same_model
from provenance.formats.registry import format_named
from provenance.model.claims import stated_model

from . import advice
from .case import Case
from .claim_checks import as_numbers, claim_checks, not_confirmed
from .evidence import Evidence, FoundLog
from .execution import outputs
from .format_scores import with_borrowed_caveats
from .further_logs import FurtherLogs
from .harness_policy import added_rules
from .kinds import sort_of
from .recorded_logs import NO_OUTPUT, earlier_attempt
from .run_files import NEVER_A_LOG
from .scoring import named_numbers
from .verdict import Check, Verdict

CHECK = "logs_qualify"
_DECLARING = ""
"""In place of a place, for the log that declared the run."""


def judge_logs(
    case: Case, evidence: Evidence, verdict: Verdict, decide: Callable[[Case, Evidence], Verdict]
) -> None:
    passed, scores = [], []
    skipped, names = defaultdict(list), defaultdict(list)
    roles = {binding.expected: role for role, binding in case.run.bindings.items()}
    bound = set(case.run.digests()).union(*(tree.values() for tree in evidence.folders(case.run).values()))
    bound &= evidence.readings.keys()
    # One refusal is enough for a file that is cut short or unfinished.
    refused = {check.name for check in verdict.checks if not check.passed}
    # A release is judged again as its reader will see it, and that reader cannot see a withheld log.
    seen = [log for log in evidence.logs[case.run.id] if evidence.readings[log.digest].state == "ok"]
    retries, written = _retries(seen, case), outputs(case.run, evidence)
    further = FurtherLogs(case, evidence, verdict)
    retried = _retried(_DECLARING, retries)
    verdict.scores = [replace(score, caveats=(*score.caveats, *retried)) for score in verdict.scores]
    for log in seen:
        is_bound_directly = case.run.bindings[log.role].expected == log.digest
        if is_bound_directly and f"{log.role}_is_whole" in refused:
            continue
        is_the_file = log.case and any(m.digest == log.digest for m in log.case.run.manifests)
        if is_the_file and is_bound_directly and log.role in NEVER_A_LOG:
            detail = f"{log.role} is a harness's log, not a {sort_of(log.role)}"
            mend = advice.amend(case.run, log.role)
            verdict.checks.append(Check(f"{log.role}_is_whole", False, detail, mend, newer=True))
        elif log.not_judged:
            skipped[log.not_judged].append(log.place)
        elif not log.case or not log.evidence:
            verdict.checks.append(
                Check(CHECK, False, log.problem or "", advice.amend(case.run, log.role), newer=True)
            )
        elif log.place in retries:
            skipped["it is a failed attempt, and a later log holds its retry"].append(log.place)
            # The retry keeps the answers that it gave.
            changes = _uncaptured_changes(log.case, log, case)
            verdict.checks += (_as_the_runs(check, log, case, verdict) for check in changes)
        else:
            # A release may withhold the run's own files, but not those inside one.
            readings = log.evidence.readings | {
                d: evidence.readings[d] for d in bound & log.evidence.readings.keys()
            }
            own = decide(log.case, replace(log.evidence, readings=readings))
            failed = [check for check in own.checks if not check.passed]
            failed += [] if log.no_score else _uncaptured_changes(log.case, log, case)
            applied = {rule.name for rule in log.case.rules}
            others = [rule for rule in added_rules(case, log.format) if rule.name not in applied]
            if others and not log.no_score:
                failed += further.hold(others, log.place, log.case, log.evidence, own)
            verdict.checks += (_as_the_runs(check, log, case, verdict) for check in failed)
            if log.no_score:
                verdict.notes.append(f"no score is taken from {log.place}, since {log.no_score}")
                continue
            if not failed:
                passed.append(f"{log.place} ({log.format})")
            if named := _named_by(log.case):
                names[named].append(log.place)
            caveats = _other_model(case, log.case)
            if written and log.digest not in written:
                verdict.checks += earlier_attempt(log, case)
                caveats.append(NO_OUTPUT)
            caveats += _retried(log.place, retries)
            own.scores = [replace(score, caveats=(*score.caveats, *caveats)) for score in own.scores]
            bound_as = {
                role: roles.get(b.expected) for role, b in log.case.run.bindings.items() if b.expected
            }
            scores += [(own.id, replace(s, by=bound_as.get(s.by or "") or log.role)) for s in own.scores]
    if case.run.execution and case.run.execution.exit_code == 0:
        # A harness may fail and exit with 0. Its log then says why an output is absent.
        verdict.checks.sort(key=lambda check: check.name == "command_succeeded" and not check.passed)
    if passed:
        verdict.checks.append(Check(CHECK, True, some(passed, 3), newer=True))
    verdict.notes += (
        f"harness log not judged, since {why}: {some(logs, 3)}" for why, logs in skipped.items()
    )
    verdict.notes += (f"named by {some(logs, 2)}, and not checked: {named}" for named, logs in names.items())
    # With a format that finds its own scores, the others have borrowed from those.
    if not (has_own_scores := any(format_named(name).scores for name in case.run.formats)):
        of_logs = [score for _, score in scores]
        verdict.scores = [with_borrowed_caveats(score, of_logs) for score in verdict.scores]
    # One that was counted from another artifact may well differ from a log's score of that name.
    claims = {k: v for k, v in case.run.claims.items() if k in case.run.own_claims or not has_own_scores}
    claimed = not_confirmed(named_numbers(as_numbers(claims)), verdict.scores)
    verdict.checks += claim_checks(case.run, claimed, [score for _, score in scores])
    uses = Counter(score.name for score in (*verdict.scores, *(score for _, score in scores)))
    verdict.scores += (
        score if uses[score.name] == 1 else replace(score, name=f"{run_id}/{score.name}")
        for run_id, score in scores
    )


def _retries(logs: list[FoundLog], case: Case) -> dict[str, list[str]]:
    """By the place of each failed attempt, those of the logs that supersede it."""
    claims = {log.place: log.case.run.claims for log in logs if log.case}
    failed = [place for place in claims if claims[place].get("status") not in (None, "success")]
    if any(format_named(name).is_harness_log for name in case.run.formats):
        claims[_DECLARING] = case.run.claims
    found = {old: [new for new in claims if supersedes(claims[new], claims[old])] for old in failed}
    return {old: places for old, places in found.items() if places}


def _retried(place: str, retries: dict[str, list[str]]) -> list[str]:
    attempts = sum(place in places for places in retries.values())
    return [f"retried after {counted(attempts, 'failed attempt')}"] * bool(attempts)


def _other_model(case: Case, log: Case) -> list[str]:
    """Tables put a log's scores beside the name that the run states."""
    stated, logged = stated_model(case.run.claims), stated_model(log.run.claims)
    if stated and logged and not is_same_model(stated, logged):
        return [f"its log calls the model {brief(logged)}"]
    return []


def _uncaptured_changes(own: Case, log: FoundLog, case: Case) -> list[Check]:
    """A harness calls a tree dirty for its own log files, so what the run holds of that commit decides."""
    watched = case.run.execution.watched if case.run.execution else []
    captured = [
        str(binding.expected)
        for role, binding in case.run.bindings.items()
        if binding.kind == "commit" and (binding.dirty or {role, log.role} <= set(watched))
    ]
    detail = "it came from uncommitted changes that were not captured; `prov run --commit` captures them"
    return [
        Check(CHECK, False, detail)
        for named in own.run.bindings.values()
        if named.dirty and not any(commit.startswith(named.expected or "") for commit in captured)
    ]


def _as_the_runs(check: Check, log: FoundLog, case: Case, verdict: Verdict) -> Check:
    is_blocked = check.blocked and not all(binding.met for binding in verdict.bindings)
    gives_its_own_fix = "`prov " in check.detail and check.name != CHECK
    mend = "" if check.withheld or is_blocked or gives_its_own_fix else advice.amend(case.run, log.role)
    return check._replace(detail=f"{log.place}: {check.detail}", mend=mend, blocked=is_blocked, newer=True)


def _named_by(log: Case) -> str:
    """The run's own bindings say what model and source it came from, so the log's word is only shown."""
    named = [f"the model {brief(log.run.claims['model'])}"] if log.run.claims.get("model") else []
    for commit in log.run.bindings.values():
        if commit.kind == "commit" and commit.expected:
            changes = " with uncommitted changes" if commit.dirty else ""
            named.append(f"the commit {commit.expected[:12]}{changes}")
    return " and ".join(named)
