"""What is new about a run since the previous release, though neither its state nor a value has changed."""

from collections.abc import Iterator

from provenance.model.claims import model_name
from provenance.model.entries import (
    SOURCE,
    Excluded,
    Executable,
    Noted,
    Pinned,
    Reinstated,
    Remarked,
    Reviewed,
    Submitted,
)
from provenance.model.folders import expand_trees
from provenance.model.history import History
from provenance.model.merging import merge
from provenance.model.records import Run
from provenance.model.source_names import pinned_commits
from provenance.store import in_order
from provenance.verifier import Policy
from provenance.verifier.policy import built_in_names, label_of

from .published import Published


def remarked(history: History, records: list[Run]) -> set[str]:
    bound = {digest for run in records for digest in run.digests()}
    changed = (
        path for digest in bound & history.changed_files.keys() for path in history.changed_files[digest]
    )
    said = {f"{path or 'a file'} differed from the manifest when last ingested" for path in changed}
    return said | {remark.text for remark in history.of_kind(Remarked) if remark.digest in bound}


def added_to_history(before: Published, after: Published, run_id: str) -> list[str]:
    earlier, later, records = before.histories[run_id], after.histories[run_id], after.current(run_id)
    notes = [note.text for note in in_order(later.of_kind(Noted), by_time=False) if not earlier.holds([note])]
    said = set(new_entries(earlier, later))
    names = set(map(model_name, records)) - set(map(model_name, [*before.current(run_id), *records[-1:]]))
    said.update(f"another version calls its model {name}" for name in names if name)
    for old, new in _latest_records(before, after, run_id):
        if old != new:
            said.update(
                f"{place} is added, as null" for place, now in merge(old, new).additions if now is None
            )
        if marks := set(later.of_kind(Executable)).difference(earlier.typed):
            roles = _roles_of_both(old, new)
            said.update(f"{roles[m.digest]} has a new executable mode" for m in marks if m.digest in roles)
    return notes + sorted(remarked(later, records) - remarked(earlier, records)) + sorted(said)


def published_otherwise(before: Published, after: Published, run_id: str) -> list[str]:
    said = set(_other_policy(before.policies[run_id], after.policies[run_id]))
    for old, new in _latest_records(before, after, run_id):
        manifests = {m.digest: m.name for m in new.manifests if m in old.manifests}
        said.update(_moved_files(before, after, manifests | _roles_of_both(old, new)))
        for binding, commit in pinned_commits(after.histories[run_id], new):
            was, now = (bool(side.ledger.entries(SOURCE + commit)) for side in (before, after))
            if was != now and before.histories[run_id].pins(binding.role, commit):
                said.add(f"the source of {binding.role} is {'now' if now else 'no longer'} included")
    return sorted(said)


def _latest_records(before: Published, after: Published, run_id: str) -> Iterator[tuple[Run, Run]]:
    """One pair, or none if a release has no record of the run."""
    return zip(before.current(run_id)[-1:], after.current(run_id)[-1:], strict=False)


def _roles_of_both(old: Run, new: Run) -> dict[str, str]:
    """By digest."""
    known = set(old.digests())
    return {b.expected: role for role, b in new.bindings.items() if b.expected and b.expected in known}


def new_entries(earlier: History, later: History) -> Iterator[str]:
    shown = later.exclusions if bool(earlier.excluded) != bool(later.excluded) else []
    for entry in later.typed:
        if earlier.holds([entry]) or entry in shown:
            continue
        if isinstance(entry, Submitted | Reviewed):
            yield f"a {'review' if isinstance(entry, Reviewed) else 'submission'}, {entry.envelope[:12]}"
        elif isinstance(entry, Excluded | Reinstated):
            yield f"{entry.KIND}: {entry.reason}"
        elif isinstance(entry, Pinned):
            yield f"{entry.role} is pinned to {entry.commit}"


def _other_policy(old: Policy, new: Policy) -> Iterator[str]:
    # A built-in policy is worded anew from one version of prov to the next.
    is_reworded = label_of(old) == label_of(new) and label_of(old) in built_in_names()
    if old.sources != new.sources and not is_reworded:
        yield f"judged under the policy {label_of(new)}, and was under {label_of(old)}"


def _moved_files(before: Published, after: Published, names: dict[str, str]) -> Iterator[str]:
    """Those that one release holds and the other does not, or finds elsewhere. `names` is by digest."""
    if not (before.left_out or after.left_out):
        return
    # The page shows these notes, and the names in a folder that is left out may be private.
    held = [digest for digest in names if digest not in before.left_out and digest not in after.left_out]
    folders = expand_trees(after.ledger, after.source, held)
    members = {
        digest: f"{names[folder]}/{path}"
        for folder, listing in folders.items()
        for path, digest in (listing or {}).items()
    }
    for digest, name in (members | names).items():
        was, now = (side.left_out.get(digest, "included") for side in (before, after))
        if was != now:
            yield f"{name} is now {now}, and was {was}"
