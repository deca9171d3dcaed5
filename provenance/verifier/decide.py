"""Deciding: a pure function of a run, its policy and the evidence."""

from shlex import quote
from typing import Any

from ..names import some
from .bindings import judge_bindings
from .case import Case
from .contents import check_contents
from .evidence import Evidence
from .policy import label_of
from .verdict import BindingResult, Check, Verdict


def decide(case: Case, evidence: Evidence) -> Verdict:
    run = case.run
    verdict = Verdict(run.id, run.group, label_of(case.policy), case.record, excluded=case.history.excluded)
    # 1. Nothing in the run's history stands against it.
    verdict.checks += case.obstacles
    # 2. Every binding resolves and matches.
    verdict.bindings = judge_bindings(case, evidence)
    # 3. It binds something, and all that the policy requires.
    verdict.checks += _coverage(case)
    # 4. Its recorded command ran cleanly.
    verdict.checks += _execution(case)
    # 5. Its artifacts are what they claim to be.
    check_contents(case, evidence, verdict)
    # 6. Every rule holds.
    if case.rules and case.record:
        _apply_rules(case, evidence, verdict)
    if run.unbound:
        verdict.notes.append(f"not bound, and kept as a claim: {some(run.unbound, 20)}")
    if unsure := [b.role for b in verdict.bindings if b.status == "ok" and b.kind == "commit"]:
        unsure = [role for role in unsure if run.bindings[role].dirty is None]
        verdict.notes += [f"cleanliness not recorded: {some(unsure)}"] if unsure else []
    return verdict


def _coverage(case: Case) -> list[Check]:
    run, required = case.run, case.policy.require
    add = f"prov ingest --run {quote(run.id)}"
    bound = {role for role, binding in run.bindings.items() if binding.expected}
    checks = [] if bound else [Check("binds_something", False, "the run binds nothing", f"{add} ROLE=PATH")]
    if absent := [role for role in required if role not in bound]:
        mend = " ".join(
            [
                add,
                *(
                    f"--commit {r.removesuffix('_commit')}=DIR" if r.endswith("_commit") else f"{r}=PATH"
                    for r in absent
                ),
            ]
        )
        detail = f"policy {case.policy.name} requires what was not recorded: {', '.join(absent)}"
        checks.append(Check("required_roles", False, detail, mend))
    elif required:
        checks.append(Check("required_roles", True, ", ".join(required)))
    return checks


def _execution(case: Case) -> list[Check]:
    execution = case.run.execution
    if execution is None:
        return []
    faults = list(execution.faults or [])
    if execution.ended is None or execution.faults is None:
        faults = ["the command has not finished, or prov was killed while it ran"]
    elif execution.exit_code != 0 and not faults:
        faults = [f"the command exited with {execution.exit_code}"]
    mend = f"prov run {quote(case.run.id)} --amend --reason TEXT … -- COMMAND" if faults else ""
    return [Check("command_succeeded", not faults, "; ".join(faults), mend)]


def _apply_rules(case: Case, evidence: Evidence, verdict: Verdict) -> None:
    from .cel import Scope, safe
    from .rules import apply_rule

    artifacts, bindings = {}, {}
    for result in verdict.bindings:
        binding = case.run.bindings[result.role]
        # No status here: a withheld binding would change it, and with it the outcome of a rule.
        bindings[result.role] = {
            key: getattr(binding, key) for key in ("kind", "expected", "size", "path", "dirty")
        }
        if result.status == "ok" and result.kind != "commit" and result.role in case.roles_read:
            digest = str(result.expected)
            if digest not in evidence.for_rules:
                evidence.for_rules[digest] = safe(facts_of(result, evidence))
            artifacts[result.role] = evidence.for_rules[digest]
    scope = Scope({"claims": safe(case.run.claims), "bindings": safe(bindings), "artifacts": artifacts})
    for rule in case.rules:
        apply_rule(rule, scope, verdict)


def facts_of(binding: BindingResult, evidence: Evidence) -> dict[str, Any]:
    """What rules see as `artifacts.<role>`, for a file or tree that is `ok`."""
    digest = str(binding.expected)
    if members := evidence.trees.get(digest):
        size = sum(evidence.readings[member].size for member in members.values())
        return {"format": "tree", "digest": digest, "size": size, "files": members}
    found = evidence.inspections[digest]
    return {**found.facts, "format": found.format, "digest": digest, "size": evidence.readings[digest].size}
