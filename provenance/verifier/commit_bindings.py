"""The status of a commit binding: whether it is pinned to one commit, and whether the run came from that."""

from provenance.common.names import some
from provenance.model.commits import is_commit_object
from provenance.model.entries import purge_reason
from provenance.model.records import Binding, Run

from . import advice
from .case import Case
from .evidence import Evidence
from .execution import outputs
from .verdict import Outcome, Status


def judge_commit(binding: Binding, case: Case, evidence: Evidence, files: dict[str, Outcome]) -> Outcome:
    if binding.dirty and not binding.patch and (watched := _watched_binding(binding, case, evidence)):
        binding = binding._replace(dirty=watched.dirty, patch=watched.patch)
    is_captured = binding.patch in {
        role.removesuffix("commit") + "patch" for role in _watched_commits(case.run)
    }
    patch = files.get(binding.patch or "", ("missing",))[0] if is_captured else "missing"
    if binding.dirty and patch not in ("ok", "withheld"):
        if binding.patch:
            return "dirty", f"the run came from uncommitted changes, and {binding.patch} is {patch}", ""
        mend = advice.capture_changes(case.run, binding)
        return "dirty", "the run came from uncommitted changes that were not captured; run it again", mend
    if binding.expected is None:
        return "unknown", "not recorded", ""
    status, found, mend = _locate_commit(binding, binding.expected, case, evidence)
    if status != "ok":
        return status, found, mend
    if binding.dirty:
        detail = f"{found}, with the changes in {binding.patch}"
        return ("ok", detail, "") if patch == "ok" else ("withheld", f"{detail}, which is withheld", "")
    return "ok", f"{found}, {'clean' if binding.dirty is False else 'cleanliness not recorded'}", ""


def _watched_commits(run: Run) -> list[str]:
    return [role for role in run.execution.watched if role.endswith("_commit")] if run.execution else []


def _watched_binding(binding: Binding, case: Case, evidence: Evidence) -> Binding | None:
    """What `prov run` saw of the same commit, if the command it watched wrote the manifests.

    A harness calls a tree dirty for its own log files, and cannot know that the changes were captured.
    """
    run = case.run
    if not (run.execution and run.manifests and binding.expected):
        return None
    watched = [run.bindings[role] for role in run.execution.watched if role in run.bindings]
    if not outputs(run, evidence).issuperset(manifest.digest for manifest in run.manifests):
        return None
    return next(
        (b for b in watched if b.kind == "commit" and str(b.expected).startswith(binding.expected)), None
    )


def _locate_commit(binding: Binding, expected: str, case: Case, evidence: Evidence) -> Outcome:
    give_repository = advice.give_repository(case.run, binding)
    give_full_id = advice.give_full_commit(case.run)
    pins = case.history.pins(binding.role, expected)
    if len(pins) > 1:
        return "ambiguous", f"different stores pinned it to {some(sorted(pins))}", give_full_id
    resolution = evidence.resolutions.get((case.run.id, binding.role))
    for commit, digest in pins.items():
        state = evidence.readings[digest].state
        if digest in evidence.purged:
            reason = purge_reason(evidence.purged[digest])
            return (
                "missing",
                f"these bytes were purged: {reason}",
                advice.undo_purge(digest, give_repository),
            )
        if state == "withheld":
            return "withheld", f"the commit object of {commit} is left out of this release", ""
        if is_commit_object(evidence.commits.get(digest, b""), commit):
            return "ok", commit, ""
        if not resolution or resolution.status != "ok":
            status: Status = "missing" if state == "missing" else "corrupt"
            return status, f"the stored copy of the pinned commit {commit} is {status}", give_repository
    if resolution is None:
        return "unresolved", "it was never pinned to a commit", give_repository
    if resolution.status == "ok":
        return "ok", resolution.commit, ""
    return (
        resolution.status,
        resolution.detail,
        give_full_id if resolution.status == "ambiguous" else give_repository,
    )
