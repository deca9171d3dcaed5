"""How the harness logs of a recorded run stand to its command."""

from dataclasses import replace

from provenance.formats.log_values import seconds_of, zoned_start
from provenance.formats.registry import format_named

from . import advice
from .case import Case
from .evidence import Evidence, FoundLog
from .execution import outputs
from .policy import from_sources, label_of
from .verdict import Check

NO_OUTPUT = "its log is not among the outputs of the recorded command"
# The command may have run the harness on another machine.
_CLOCKS_DIFFER = 60


def left_to_logs(case: Case, evidence: Evidence) -> Case:
    """A harness's policy is met by the logs that the command wrote, since each is judged under it.

    Not so if the policy has rules or scores of its own, which need the claims that a log declares.
    """
    run, chosen = case.run, case.policy
    if not (run.execution and chosen.rules) or run.formats or not run.execution.watched or not case.record:
        return case
    applied = {
        format_named(log.format).policy
        for log in evidence.logs[run.id]
        if log.case and log.role in run.execution.watched and evidence.readings[log.digest].state == "ok"
    }
    for start in range(len(chosen.sources)):
        part = from_sources(chosen.sources[start:], chosen.name)
        if label_of(part) in applied and (part.rules, part.scores) == (chosen.rules, chosen.scores):
            require = tuple(role for role in chosen.require if role not in part.require)
            return replace(case, rules=[], policy=replace(chosen, require=require, rules=(), scores=()))
    return case


def is_no_output(log: FoundLog, case: Case, evidence: Evidence) -> bool:
    """Where the command has outputs at all."""
    written = outputs(case.run, evidence)
    return bool(written) and log.digest not in written


def earlier_attempt(log: FoundLog, case: Case) -> list[Check]:
    """Of a log that is no output. It may be of a later step, such as the tests of what the command wrote."""
    begun = log.case and zoned_start(log.case.run.claims)
    started = case.run.execution and seconds_of(case.run.execution.started)
    if not (begun and started and begun < started - _CLOCKS_DIFFER):
        return []
    detail = f"{log.place} is not among the outputs of the recorded command, and was begun before it"
    return [Check("log_is_an_output", False, detail, advice.run_again_with_logs(case.run), newer=True)]
