"""How a harness's policy, or one that extends it, applies to the logs that did not declare a run."""

from dataclasses import replace
from functools import cache

from provenance.formats.format import Format
from provenance.formats.registry import FORMATS, format_named
from provenance.model.records import Run

from . import advice
from .case import Case
from .evidence import Evidence
from .execution import outputs
from .expressions import Rule
from .policy import Policy, built_in, from_sources, label_of
from .reads import reads
from .verdict import Check

_OF_HARNESSES = {format.policy for format in FORMATS if format.is_harness_log}


@cache
def _harness_part(policy: Policy) -> Policy | None:
    """As it was worded when the policy was stored."""
    parts = (from_sources(policy.sources[start:], policy.name) for start in range(len(policy.sources)))
    return next((part for part in parts if label_of(part) in _OF_HARNESSES), None)


def left_to_logs(case: Case, evidence: Evidence) -> Case:
    """For a run with no manifest. Each log that its command wrote is judged under the harness's policy.

    Rules and scores that extend it need the claims which a log declares.
    """
    run, chosen = case.run, case.policy
    if not (case.record and (part := _harness_part(chosen))):
        return case
    require = tuple(role for role in chosen.require if role not in part.require)
    bare = replace(case, rules=[], policy=replace(chosen, require=require, rules=(), scores=()))
    written = outputs(run, evidence)
    if written and (part.rules, part.scores) == (chosen.rules, chosen.scores):
        logs = (log for log in evidence.logs.get(run.id, ()) if log.case and log.digest in written)
        seen = (log for log in logs if evidence.readings[log.digest].state == "ok")
        if any(format_named(log.format).policy == part.name for log in seen):
            return bare
        if states := {evidence.readings[digest].state for digest in written} - {"ok"}:
            detail, is_withheld = f"needs the outputs ({', '.join(sorted(states))})", states == {"withheld"}
            unread = Check("logs_qualify", False, detail, withheld=is_withheld, blocked=not is_withheld)
            return replace(bare, obstacles=[*case.obstacles, unread])
    bound = {role for role, binding in run.bindings.items() if binding.expected}
    if bound.issuperset(part.require):
        return case
    # Every rule would only say that it lacks the log, and to bind that by hand would not give its claims.
    absent = ", ".join(role for role in chosen.require if role not in bound)
    detail = f"policy {chosen.name} requires what was not recorded: {absent}"
    lack = Check("required_roles", False, detail, advice.declare_by_log(run))
    return replace(bare, policy=replace(bare.policy, require=()), obstacles=[*case.obstacles, lack])


def for_a_further_log(case: Case, format: Format, log: Run) -> Policy:
    """With the rules that the run's policy adds, but for those about what only the run has."""
    own, part, run = built_in(format.policy), _harness_part(case.policy), case.run
    if not part or part.name != own.name or format.name not in run.formats:
        return own
    bound = {role for role, binding in log.bindings.items() if binding.expected}
    others = {role for role, binding in run.bindings.items() if binding.expected} - bound
    only_the_runs = {"artifacts": others, "bindings": others, "claims": set(run.own_claims)}

    def is_about_a_log(rule: Rule) -> bool:
        parts = list(filter(None, (rule.when, rule.expect)))
        named = (reads(p, variable).names & keys for p in parts for variable, keys in only_the_runs.items())
        return rule not in part.rules and not any(named) and not rule.each.names & others

    added = (rule._replace(figures=(), confirms=()) for rule in filter(is_about_a_log, case.policy.rules))
    return replace(own, rules=(*own.rules, *added))
