"""Applying a policy's rules to one run."""

from contextlib import suppress
from dataclasses import replace

from provenance.common.names import some
from provenance.model.records import Run
from provenance.model.scores import Score

from . import explain
from .case import Case
from .cel import EvaluationError, Scope, plain
from .claim_checks import as_numbers, claim_checks, not_confirmed
from .confirming import Confirmation
from .each import judge_records, roles_of
from .evidence import Evidence
from .expressions import Reads, Rule
from .policy_scores import add_named, basis, of_figure
from .reads import reads
from .scoring import FromPolicy, is_score, named_numbers
from .verdict import BindingResult, Check, Verdict


def apply_policy(case: Case, evidence: Evidence, scope: Scope, verdict: Verdict, found: FromPolicy) -> None:
    """Add each rule's outcome to a verdict whose bindings are already judged."""
    found.artifacts = scope.variables["artifacts"]
    figures: list[Score] = []
    scope.foresee(tuple([rule.when.text for rule in case.rules if rule.when and not rule.each]))
    for rule in case.rules:
        if not _passes(rule, case, evidence, scope, verdict):
            if rule.each and rule.name not in verdict.skipped:
                found.discredited.update(roles_of(rule, case))
            continue
        # An earlier wording of a format's rule would try every value again, which can take minutes.
        is_repeated = rule.name in case.rules_of_scoring_formats and {*rule.confirms} <= {*verdict.confirmed}
        if rule.confirms and not is_repeated:
            _confirm(rule, case, scope, verdict, found)
        if rule.name not in case.rules_of_scoring_formats:
            for name, expression in rule.figures:
                figures += of_figure(name, expression, verdict.figures[name], scope)
    for named in case.policy.scores:
        add_named(named, scope, verdict, found)
    taken = {score.name for score in found.scores}
    found.scores += [score for score in figures if score.name not in taken]
    verdict.checks += _rival_claims(case.run, found, {named.name for named in case.policy.scores})


def _rival_claims(run: Run, found: FromPolicy, named: set[str]) -> list[Check]:
    """A claim may not share its name with a score that the policy counted, and give it another value."""
    is_counted = {place for place, (_, counted, _) in found.checked_claims.items() if counted}
    claims = named_numbers(as_numbers(run.claims)) if is_counted or found.scores else []
    counted = [Score(name, value, confirmed=True) for name, place, value in claims if place in is_counted]
    counted += (score for score in found.scores if score.confirmed)
    names = {score.name for score in counted}
    stated = (c for c in claims if (c[0] in named or is_score(c[1])) and c[1] not in is_counted)
    # The policy's own number may be the percentage.
    shares = [
        replace(s, value=s.value / 100) for s in counted if isinstance(s.value, int | float) and s.value > 1
    ]
    return claim_checks(run, not_confirmed([claim for claim in stated if claim[0] in names], shares), counted)


def _passes(rule: Rule, case: Case, evidence: Evidence, scope: Scope, verdict: Verdict) -> bool:
    try:
        if rule.each:
            check = _outcome_by_record(rule, case, evidence, scope, verdict.bindings)
        else:
            check = outcome_of(rule, scope, verdict.bindings)
        if check and check.passed:
            verdict.figures |= {name: plain(scope.evaluate(figure.text)) for name, figure in rule.figures}
    except EvaluationError as error:
        unbound = rule.reads.names - {binding.role for binding in verdict.bindings if binding.expected}
        cause = f"it needs {some(sorted(unbound))}, which is not recorded" if unbound else error
        check = Check(rule.name, False, f"could not be evaluated: {cause}")
    # A stored policy may hold an earlier wording of a format's rule. Both apply, and say the same thing once.
    if check is None:
        if rule.name not in verdict.skipped:
            verdict.skipped.append(rule.name)
        return False
    check = check._replace(newer=rule.newer)
    if check not in verdict.checks:
        verdict.checks.append(check)
    return check.passed


def _confirm(rule: Rule, case: Case, scope: Scope, verdict: Verdict, found: FromPolicy) -> None:
    confirmation = Confirmation(rule.expect, scope)
    for path in rule.confirms:
        confirmation.confirm(path, case.run.claims)
    verdict.confirmed = list(dict.fromkeys(verdict.confirmed + confirmation.paths))
    if stated := confirmation.left_as_stated:
        verdict.notes.append(f"{rule.name} does not confirm what it did not compare: {some(stated)}")
    for place, sources in confirmation.values.items():
        compared_with = basis(sources, found.artifacts)
        compared_with = compared_with._replace(left_out=compared_with.left_out + confirmation.left_out[place])
        if compared_with.is_counted or place not in found.checked_claims:
            found.checked_claims[place] = compared_with
        if rule.name not in case.rules_of_scoring_formats and all(isinstance(key, str) for key in place):
            found.own_checks.add(place)


def outcome_of(rule: Rule, scope: Scope, bindings: list[BindingResult]) -> Check | None:
    """None if the rule does not apply to this run."""
    if rule.when:
        if unreadable := _unreadable(rule, rule.when_reads, bindings):
            return unreadable
        if not scope.holds(rule.when.text):
            return None
    unreadable = _unreadable(rule, rule.reads, bindings)
    if unreadable and not (unreadable.withheld and _fails_regardless(rule, scope)):
        return unreadable
    if scope.holds(rule.expect.text):
        return Check(rule.name, True)
    return Check(rule.name, False, explain.failure(rule, scope))


def _outcome_by_record(
    rule: Rule, case: Case, evidence: Evidence, scope: Scope, bindings: list[BindingResult]
) -> Check | None:
    if rule.when and not reads(rule.when, "record"):
        if unreadable := _unreadable(rule, rule.when_reads, bindings):
            return unreadable
        if not scope.holds(rule.when.text):
            return None
    return _unreadable(rule, rule.reads | rule.each, bindings) or judge_records(rule, case, evidence)


def _fails_regardless(rule: Rule, scope: Scope) -> bool:
    """Whether a rule is false on the bytes that are here. Reading an absent artifact is an error instead."""
    if not reads(rule.expect, "artifacts").asks_if_present:
        with suppress(EvaluationError):
            return not scope.holds(rule.expect.text)
    return False


def _unreadable(rule: Rule, roles: Reads, bindings: list[BindingResult]) -> Check | None:
    """A rule must not run without an artifact that it reads: `has(artifacts.x)` would quietly be false."""
    if not roles:
        return None
    unmet = [b for b in bindings if not b.met and b.kind != "commit" and roles.includes(b.role)]
    if not unmet:
        return None
    withheld = all(binding.status == "withheld" for binding in unmet)
    detail = f"needs {some([f'{binding.role} ({binding.status})' for binding in unmet])}"
    return Check(rule.name, False, detail, withheld=withheld, blocked=not withheld)
