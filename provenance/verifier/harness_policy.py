"""How a harness's policy, or one that extends it, applies to the logs that did not declare a run."""

import tomllib
from dataclasses import replace
from functools import cache
from itertools import chain

from provenance.formats.format import Format
from provenance.formats.registry import FORMATS, format_named
from provenance.model.records import Run

from . import advice
from .case import Case
from .evidence import Evidence
from .execution import outputs
from .expressions import Rule
from .policy import Policy, built_in, from_sources, label_of
from .reads import read_by
from .verdict import Check

_OF_HARNESSES = {format.policy for format in FORMATS if format.is_harness_log}


@cache
def harness_part(policy: Policy) -> Policy | None:
    """As it was worded when the policy was stored."""
    parts = (from_sources(policy.sources[start:], policy.name) for start in range(len(policy.sources)))
    return next((part for part in parts if label_of(part) in _OF_HARNESSES), None)


@cache
def _without(part: Policy, policy: Policy) -> Policy:
    """With no rules or scores, and only the roles that the files which extend `part` require."""
    own = policy.sources[: -len(part.sources)]
    require = tuple(dict.fromkeys(role for text in own for role in tomllib.loads(text).get("require", ())))
    return replace(policy, require=require, rules=(), scores=())


def _asks_only_of_logs(case: Case, part: Policy) -> bool:
    """Whether the added rules and scores read no claim or role of a recorded run, so a log alone will do."""
    rules = [rule for rule in case.policy.rules if rule not in part.rules]
    scores = [score for score in case.policy.scores if score not in part.scores]
    parts = [(rule.when, rule.expect, *dict(rule.figures).values()) for rule in rules]
    parts += ((score.when, score.value, score.n, score.of, score.caveats) for score in scores)
    expressions = list(chain.from_iterable(parts))
    of_roles = [read_by(expressions, "artifacts"), read_by(expressions, "bindings"), *(r.each for r in rules)]
    roles = case.run.bindings.keys() - set(part.require)
    reads_a_role = any(read.includes(role) for read in of_roles for role in roles)
    return not (reads_a_role or any(map(read_by(expressions, "claims").includes, case.run.claims)))


def left_to_logs(case: Case, evidence: Evidence) -> Case:
    """For a run with no manifest. Each log that its command wrote is judged under the harness's policy."""
    run, chosen = case.run, case.policy
    if not (case.record and (part := harness_part(chosen))):
        return case
    bare = replace(case, rules=[], policy=_without(part, chosen))
    bound = {role: binding.expected for role, binding in run.bindings.items() if binding.expected}
    written = outputs(run, evidence)
    if written and _asks_only_of_logs(case, part):
        logs = [
            log
            for log in evidence.logs.get(run.id, ())
            if log.case and log.digest in written and evidence.readings[log.digest].state == "ok"
            if format_named(log.format).policy == part.name
        ]
        # The role that the policy reads, if it is bound, must be a log too.
        taken = {role: bound[role] for role in part.require if role in bound}
        parts = {digest for log in logs if log.evidence for digest in log.evidence.readings}
        parts.update(log.digest for log in logs)
        held = {role: {digest, *evidence.trees.get(digest, {}).values()} for role, digest in taken.items()}
        if logs and all(
            parts & files or any(log.role == role for log in logs) for role, files in held.items()
        ):
            return bare
        states = {evidence.readings[digest].state for digest in written} - {"ok"}
        if states and not logs and written.issuperset(taken.values()):
            detail, is_withheld = f"needs the outputs ({', '.join(sorted(states))})", states == {"withheld"}
            unread = Check("logs_qualify", False, detail, withheld=is_withheld, blocked=not is_withheld)
            return replace(bare, obstacles=[*case.obstacles, unread])
    if bound.keys() >= set(part.require):
        return case
    # Every rule would only say that it lacks the log, and to bind that by hand would not give its claims.
    absent = ", ".join(role for role in chosen.require if role not in bound)
    detail = f"policy {chosen.name} requires what was not recorded: {absent}"
    lacks = [Check("required_roles", False, detail, advice.declare_by_log(run))]
    lacks += (
        Check(rule.name, False, "needs a log that declares the run", blocked=True) for rule in case.rules
    )
    return replace(bare, policy=replace(bare.policy, require=()), obstacles=[*case.obstacles, *lacks])


def added_rules(case: Case, format_name: str) -> list[Rule]:
    """Those by which the policy of a run that such a log declared extends the harness's."""
    part = harness_part(case.policy)
    if not part or part.name != format_named(format_name).policy or format_name not in case.run.formats:
        return []
    return [rule for rule in case.policy.rules if rule not in part.rules]


def for_a_further_log(case: Case, format: Format, log: Run) -> Policy:
    """With the added rules, but for those that name what no log gave the run."""
    own, run, chosen = built_in(format.policy), case.run, case.policy
    part = harness_part(chosen) if run.execution and not run.formats else None
    if part and part.name == own.name and _asks_only_of_logs(case, part):
        rules = (rule for rule in chosen.rules if rule not in part.rules)
        scores = (score for score in chosen.scores if score not in part.scores)
        return replace(own, rules=(*own.rules, *rules), scores=(*own.scores, *scores))
    bound = [role for role, binding in log.bindings.items() if binding.expected]
    roles = set(run.own_roles).difference(bound)

    def is_about_a_log(rule: Rule) -> bool:
        if not read_by((rule.when, rule.expect), "claims").names.isdisjoint(run.own_claims):
            return False
        asked = rule.each | rule.reads | read_by((rule.when, rule.expect), "bindings")
        unmatched = tuple(start for start in asked.prefixes if not any(r.startswith(start) for r in bound))
        return not any(role in asked.names or role.startswith(unmatched) for role in roles)

    added = filter(is_about_a_log, added_rules(case, format.name))
    return replace(own, rules=(*own.rules, *(rule._replace(figures=(), confirms=()) for rule in added)))
