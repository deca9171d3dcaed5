"""Holding a further log to the added rules that also read the rest of its run."""

from itertools import product

from provenance.common.names import some
from provenance.model.records import Run

from .case import Case
from .cel import EvaluationError, Scope
from .evidence import Evidence
from .expressions import Rule
from .facts import Scopes
from .reads import reads
from .rules import outcome_of
from .verdict import BindingResult, Check, Verdict

Judged = tuple[Case, Evidence, Verdict]


def hold_to(rules: list[Rule], place: str, log: Judged, run: Judged) -> list[Check]:
    """The checks that fail. The verdict on the run is told of the rules that the log was not held to."""
    case, _, verdict = run
    mixed = [rule for rule in rules if _reads_a_log(rule, case.run) and not rule.each]
    if others := [rule.name for rule in rules if rule not in mixed]:
        verdict.notes.append(f"applied to the run, and not to {place}: {some(others)}")
    if not mixed:
        return []
    roles = set(case.run.own_roles) - {binding.role for binding in log[2].bindings if binding.expected}
    of_log, of_run = (
        Scopes(evidence).of(one, judged.bindings).variables for one, evidence, judged in (log, run)
    )
    own = {"claims": case.run.own_claims, "bindings": roles, "artifacts": roles}
    scope = Scope(
        {v: of_log[v] | {k: of_run[v][k] for k in keys if k in of_run[v]} for v, keys in own.items()}
    )
    bindings = [*log[2].bindings, *(binding for binding in verdict.bindings if binding.role in roles)]
    checks = (_outcome(rule, scope, bindings) for rule in mixed)
    return [check for check in checks if check and not check.passed]


def _outcome(rule: Rule, scope: Scope, bindings: list[BindingResult]) -> Check | None:
    try:
        return outcome_of(rule, scope, bindings)
    except EvaluationError as error:
        return Check(rule.name, False, f"could not be evaluated: {error}")


def _reads_a_log(rule: Rule, run: Run) -> bool:
    """Whether it reads a claim or a role that the run has from the log which declared it."""
    claims = run.claims.keys() - set(run.own_claims)
    roles = run.bindings.keys() - set(run.own_roles)
    expressions = list(filter(None, (rule.when, rule.expect)))
    of_roles = [rule.reads, *(reads(expression, "bindings") for expression in expressions)]
    asked = (*product((reads(e, "claims") for e in expressions), claims), *product(of_roles, roles))
    return any(read.includes(key) for read, key in asked)
