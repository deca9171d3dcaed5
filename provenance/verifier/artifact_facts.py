"""What rules see as `artifacts.<role>`."""

from fnmatch import fnmatchcase
from typing import Any

from provenance.formats.registry import format_named
from provenance.model.records import Run

from .evidence import Evidence, FoundLog


def facts_of(run: Run, role: str, evidence: Evidence) -> dict[str, Any]:
    """For a file or tree that is `ok`."""
    digest = str(run.bindings[role].expected)
    if members := evidence.members(run, run.bindings[role]):
        size = sum(evidence.readings[member].size for member in members.values())
        facts = {"format": "tree", "digest": digest, "size": size, "files": members}
        facts |= {"recount": evidence.recounts[digest]} if has_recount(run, role, evidence) else {}
    else:
        found, size = evidence.inspections[digest], evidence.readings[digest].size
        facts = {**found.facts, "format": found.format, "digest": digest, "size": size}
    return facts | {"is_summary": True} if is_summary(run, role, evidence) else facts


def is_summary(run: Run, role: str, evidence: Evidence) -> bool:
    """Whether a harness wrote it as its result, so that its lists hold scores and not samples."""
    if (
        role == "report"
        and role not in run.own_roles
        and any(format_named(name).scores for name in run.formats)
    ):
        return True
    digest, logs = run.bindings[role].expected, (*run.manifests, *evidence.logs.get(run.id, ()))
    if any(log.digest == digest and format_named(log.format).is_harness_log for log in logs):
        return True
    return any(digest in _summaries(log) for log in evidence.logs.get(run.id, ()))


def _summaries(log: FoundLog) -> list[str]:
    """Of a log that is several files, all but its per-sample records."""
    folder = format_named(log.format).folder
    files = (file for tree in (log.evidence.trees.values() if log.evidence else ()) for file in tree.items())
    return [digest for name, digest in files if folder and not fnmatchcase(name, folder.records)]


def has_recount(run: Run, role: str, evidence: Evidence) -> bool:
    """A folder has one only for the runs that it declared."""
    digest = run.bindings[role].expected
    return digest in evidence.recounts and any(manifest.digest == digest for manifest in run.manifests)
