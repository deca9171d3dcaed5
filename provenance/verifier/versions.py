"""What the several versions of a run say of it: a conflict, or files that its command never saw."""

from shlex import quote

from provenance.model.history import History, load_records
from provenance.model.merging import agree
from provenance.model.records import Run
from provenance.store import Source

from .verdict import Check


def conflicts(history: History, runs: list[Run], mend: str) -> list[Check]:
    if all(agree(runs[0], other) for other in runs[1:]):
        return []
    numbers = [history.versions.index(entry) + 1 for entry in history.current]
    first, second = (quote(f"{history.id}@{number}") for number in numbers[:2])
    detail = f"it was declared in different ways; compare them with `prov diff {first} {second}`"
    return [Check("no_conflict", False, detail, mend)]


def replaced_roles(history: History, run: Run, records: Source) -> tuple[str, ...]:
    """Those that had other content when the recorded command ended."""
    if not run.execution or not any(version.is_amendment for version in history.versions):
        return ()
    loaded = load_records(records, history.versions)
    earlier = (loaded[version.id] for version in history.versions if version.id in loaded)
    ended = next((record for record in earlier if record.execution == run.execution), run)
    return tuple(
        role
        for role, was in sorted(ended.bindings.items())
        if was.expected and not _expected(run, role).startswith(was.expected)
    )


def _expected(run: Run, role: str) -> str:
    return (run.bindings[role].expected or "") if role in run.bindings else ""
