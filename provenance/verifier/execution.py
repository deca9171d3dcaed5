"""Whether a run's recorded command ran cleanly, and wrote the logs that declare the run."""

from provenance.common.names import some
from provenance.formats.registry import format_named
from provenance.model.records import Run

from . import advice
from .case import Case
from .evidence import Evidence
from .verdict import Check


def execution_checks(case: Case, evidence: Evidence) -> list[Check]:
    return _execution(case) + _logs(case, evidence)


def outputs(run: Run, evidence: Evidence) -> set[str]:
    """What a run's recorded command wrote, with the files in its folders."""
    watched = (run.bindings.get(role) for role in (run.execution.watched if run.execution else ()))
    digests = {b.expected for b in watched if b and b.kind != "commit" and b.expected}
    folders = evidence.folders(run)
    return digests.union(*(folders.get(digest, {}).values() for digest in digests))


def _execution(case: Case) -> list[Check]:
    execution = case.run.execution
    if execution is None:
        return _copied_execution(case)
    faults = list(execution.faults or [])
    if execution.ended is None or execution.faults is None:
        faults = ["the command has not finished, or prov was killed while it ran"]
    elif execution.exit_code != 0 and not faults:
        faults = [f"the command exited with {execution.exit_code}"]
    mend = advice.run_again(case.run) if faults else ""
    return [Check("command_succeeded", not faults, "; ".join(faults), mend)]


def _copied_execution(case: Case) -> list[Check]:
    """prov 0.1.0 read the record in an export as a manifest, and kept how its command went as a claim."""
    copied = case.run.claims.get("execution")
    if not isinstance(copied, dict) or not {"watched", "faults"} <= copied.keys() or copied["faults"] == []:
        return []
    detail = "it was ingested from the record of a command that failed or never finished"
    return [Check("command_succeeded", False, detail, advice.run_again(case.run), newer=True)]


def _logs(case: Case, evidence: Evidence) -> list[Check]:
    """A harness log that the recorded command did not write is the log of some other attempt."""
    if not case.run.execution:
        return []
    written = outputs(case.run, evidence)
    logs = [manifest for manifest in case.run.manifests if format_named(manifest.format).is_harness_log]
    foreign = [log.name for log in logs if not written.issuperset(_written_part(log.digest, evidence))]
    if not written or not foreign:
        return []
    detail = f"{some(foreign)} is not among the outputs of the recorded command"
    mend = advice.run_again_with_logs(case.run)
    withheld = any(evidence.readings[d].state == "withheld" and d not in evidence.trees for d in written)
    return [Check("log_is_an_output", False, detail, mend, withheld)]


def _written_part(log: str, evidence: Evidence) -> list[str]:
    """Of a log that is a folder, the files by which it is recognised. It may hold inputs too."""
    return [digest for digest in evidence.trees.get(log, {}).values() if evidence.signed.get(digest)] or [log]
