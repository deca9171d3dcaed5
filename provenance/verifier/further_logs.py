"""Holding a further log to the added rules that also read the rest of its run."""

from functools import cached_property
from typing import Any

from provenance.common.names import some
from provenance.model.records import Run

from .case import Case
from .cel import EvaluationError, Scope
from .evidence import Evidence
from .expressions import Rule
from .facts import Scopes
from .reads import read_by
from .rules import outcome_of
from .verdict import BindingResult, Check, Verdict

_FOR_EACH = "a rule for each record that reads the rest of the run too needs a run for each log"


class FurtherLogs:
    """Of one run."""

    def __init__(self, case: Case, evidence: Evidence, verdict: Verdict) -> None:
        self._case, self._evidence, self._verdict = case, evidence, verdict

    @cached_property
    def _of_run(self) -> dict[str, Any]:
        return Scopes(self._evidence).of(self._case, self._verdict.bindings).variables

    def hold(self, rules: list[Rule], place: str, log: Case, evidence: Evidence, own: Verdict) -> list[Check]:
        """The checks that fail. The verdict on the run is told of the rules that the log was not held to."""
        run = self._case.run
        mixed = [rule for rule in rules if _reads_a_log(rule, run)]
        if others := [rule.name for rule in rules if rule not in mixed]:
            self._verdict.notes.append(f"applied to the run, and not to {place}: {some(others)}")
        if not mixed:
            return []
        roles = set(run.own_roles) - {binding.role for binding in own.bindings if binding.expected}
        variables = dict(Scopes(evidence).of(log, own.bindings).variables)
        for name, keys in (("claims", run.own_claims), ("bindings", roles), ("artifacts", roles)):
            added = {key: value for key, value in self._of_run[name].items() if key in keys}
            variables[name] = variables[name] | added
        bindings = [*own.bindings, *(binding for binding in self._verdict.bindings if binding.role in roles)]
        checks = (_outcome(rule, Scope(variables), bindings) for rule in mixed)
        return [check for check in checks if check and not check.passed]


def _outcome(rule: Rule, scope: Scope, bindings: list[BindingResult]) -> Check | None:
    if rule.each:
        return Check(rule.name, False, _FOR_EACH)
    try:
        return outcome_of(rule, scope, bindings)
    except EvaluationError as error:
        return Check(rule.name, False, f"could not be evaluated: {error}")


def _reads_a_log(rule: Rule, run: Run) -> bool:
    """Whether it reads a claim or a role that the run has from the log which declared it."""
    claims = run.claims.keys() - set(run.own_claims)
    roles = run.bindings.keys() - set(run.own_roles)
    of_claims = read_by((rule.when, rule.expect), "claims")
    of_roles = rule.each | rule.reads | read_by((rule.when, rule.expect), "bindings")
    return any(map(of_claims.includes, claims)) or any(map(of_roles.includes, roles))
