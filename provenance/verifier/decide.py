"""Deciding: a pure function of a run, its policy and the evidence. It reads no file and changes no input."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from . import advice, wording
from .bindings import judge_bindings
from .case import Case
from .contents import check_contents
from .evidence import Evidence
from .scoring import FromPolicy, scores_of
from .verdict import Check, Verdict

if TYPE_CHECKING:
    from .facts import Scopes


def decide(case: Case, evidence: Evidence) -> Verdict:
    return decide_all([case], evidence)[0]


def decide_all(cases: Sequence[Case], evidence: Evidence) -> list[Verdict]:
    """Each run's verdict is the one that it would get alone."""
    scopes = None
    if any(case.rules or case.policy.scores for case in cases):
        # CEL is slow to import, and a run of plain files has no rules.
        from .facts import Scopes

        scopes = Scopes(evidence)
    return [_decide(case, evidence, scopes) for case in cases]


def _decide(case: Case, evidence: Evidence, scopes: "Scopes | None") -> Verdict:
    if not (run := case.run).formats and case.rules:
        from .harness_policy import left_to_logs

        case = left_to_logs(case, evidence)
    verdict = Verdict(run.id, run.group, case.policy_label, case.record, excluded=case.history.excluded)
    # 1. Nothing in the run's history stands against it.
    verdict.checks += case.obstacles
    # 2. Every binding resolves and matches.
    verdict.bindings = judge_bindings(case, evidence)
    # 3. It binds something, and all that the policy requires.
    verdict.checks += _coverage(case)
    # 4. Its recorded command ran cleanly.
    if run.execution or "execution" in run.claims:
        from .execution import execution_checks

        verdict.checks += execution_checks(case, evidence)
    if run.execution and run.execution.server:
        from .server import check_server

        check_server(run, evidence, verdict)
    # 5. Its artifacts are what they claim to be.
    check_contents(case, evidence, verdict)
    if case.policy.require_source or any(binding.kind == "commit" for binding in verdict.bindings):
        from .source import check_sources

        check_sources(case, evidence, verdict)
    from_policy = FromPolicy()
    if run.claims_from:
        from .claim_sources import check_claims

        check_claims(run, evidence, verdict, from_policy)
    # 6. Every rule holds.
    if scopes and case.record and (case.rules or case.policy.scores):
        from .rules import apply_policy

        apply_policy(case, evidence, scopes.of(case, verdict.bindings), verdict, from_policy)
    # 7. In a release, its record holds all that its manifests declare.
    if evidence.declared and (run.manifests or run.id in evidence.declared.by_run):
        from .manifests import manifest_checks

        verdict.checks += manifest_checks(case, evidence.declared)

    verdict.scores = scores_of(run, verdict, from_policy, case.headline)
    # 8. Every harness log among its files would qualify as a run of its own.
    if run.id in evidence.logs:
        from .log_verdicts import judge_logs

        judge_logs(case, evidence, verdict, decide)

    if case.headline:
        from .headline import choose_headline

        choose_headline(case.headline, verdict)
    # 9. Its signatures hold, enough reviewers approve it, and none rejects it.
    if case.statements or case.policy.reviewers:
        from .reviews import judge_statements

        judge_statements(case, evidence, verdict)

    verdict.regressed = case.history.once_qualified and not verdict.qualified
    verdict.notes += wording.changed_files(case, verdict.bindings)
    verdict.notes += wording.notes(run, verdict.bindings) + wording.remarks(run, case.history)
    if case.history.once_qualified or evidence.declared is not None:
        verdict.checks = [wording.with_its_age(check) for check in verdict.checks]
    return verdict


def _coverage(case: Case) -> list[Check]:
    run, required = case.run, case.policy.require
    bound = {role for role, binding in run.bindings.items() if binding.expected}
    checks = []
    if not bound:
        mend = "" if run.execution and run.execution.faults != [] else advice.bind(run, ["ROLE"])
        checks.append(Check("binds_something", False, "the run binds nothing", mend))
    if absent := [role for role in required if role not in bound]:
        detail = f"policy {case.policy.name} requires what was not recorded: {', '.join(absent)}"
        checks.append(Check("required_roles", False, detail, advice.bind(run, absent)))
    elif required:
        checks.append(Check("required_roles", True, ", ".join(required)))
    return checks
