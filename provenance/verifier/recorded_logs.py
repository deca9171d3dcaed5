"""How the harness logs of a recorded run stand to its command."""

from provenance.formats.log_values import seconds_of, zoned_start

from . import advice
from .case import Case
from .evidence import FoundLog
from .verdict import Check

NO_OUTPUT = "its log is not among the outputs of the recorded command"
# The command may have run the harness on another machine.
_CLOCKS_DIFFER = 60


def earlier_attempt(log: FoundLog, case: Case) -> list[Check]:
    """Of a log that is no output. It may be of a later step, such as the tests of what the command wrote."""
    begun = log.case and zoned_start(log.case.run.claims)
    started = case.run.execution and seconds_of(case.run.execution.started)
    if not (begun and started and begun < started - _CLOCKS_DIFFER):
        return []
    detail = f"{log.place} is not among the outputs of the recorded command, and was begun before it"
    return [Check("log_is_an_output", False, detail, advice.run_again_with_logs(case.run), newer=True)]
