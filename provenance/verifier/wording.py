"""What a verdict says beside its outcome. Nothing here bears on whether a run qualifies."""

from provenance.common.names import some
from provenance.model.entries import Remarked
from provenance.model.history import History
from provenance.model.records import Run

from .case import Case
from .verdict import BindingResult, Check, Verdict

_CHANGED = "differed from the manifest when last ingested, and the declared bytes came from elsewhere"
_REPLACED = "amended after the recorded command, so not what it read or wrote"


def notes(run: Run, results: list[BindingResult]) -> list[str]:
    """What a qualified verdict does not cover."""
    found = []
    if run.unbound:
        found.append(f"not bound, and kept as a claim: {some(run.unbound, 20)}")
    if patched := [binding.role for binding in run.bindings.values() if binding.patch]:
        found.append(f"run with uncommitted changes, which are bound as a patch: {some(patched)}")
    commits = [result.role for result in results if result.status == "ok" and result.kind == "commit"]
    if unsure := [role for role in commits if run.bindings[role].dirty is None]:
        found.append(f"cleanliness not recorded: {some(unsure)}")
    return found


def changed_files(case: Case, results: list[BindingResult]) -> list[str]:
    """A binding is met by its bytes wherever they came from, such as a second file with the same content."""
    met = dict.fromkeys(result.expected for result in results if result.status in ("ok", "withheld"))
    paths = [str(path) for digest in met for path in case.history.changed_files.get(str(digest), ())]
    return [
        f"{how}: {some(what, 20)}" for how, what in ((_CHANGED, paths), (_REPLACED, case.replaced)) if what
    ]


def caveats(verdict: Verdict) -> tuple[str, ...]:
    """The notes that must go wherever the verdict does, such as into a table."""
    return tuple(note for note in verdict.notes if note.startswith((_CHANGED, _REPLACED)))


def remarks(run: Run, history: History) -> list[str]:
    """What was seen at ingest of the objects that this version binds."""
    return sorted(
        f"{binding.role}: {remark.text}"
        for remark in history.of_kind(Remarked)
        for binding in run.bindings.values()
        if binding.expected == remark.digest
    )


def with_its_age(check: Check) -> Check:
    """For a run that may have been judged before, so that its owner knows why the answer changed."""
    if check.passed or check.withheld or not check.newer:
        return check
    return check._replace(detail=f"{check.detail} (a newer check than those of prov 0.1.0)")
