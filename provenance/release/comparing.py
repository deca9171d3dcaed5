"""Comparing a release with its predecessor. Nothing that was published may change or go without a reason."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from provenance.common.arguments import StrPath
from provenance.common.names import brief, some
from provenance.model.claims import model_digest, model_name
from provenance.model.entries import (
    Excluded,
    Noted,
    Reinstated,
    Reviewed,
    Submitted,
    Unreadable,
    ids,
    of_kind,
)
from provenance.model.history import GroupHistory, History, group_prose
from provenance.model.lookup import unexplained_additions
from provenance.model.merging import changes_of_meaning, gains_model_name, lacks, merge
from provenance.model.records import Run
from provenance.store import LedgerView, MemoryLedger, RefusedError
from provenance.verifier.listings import bound_only_as_files

from .bundle import Bundle, Contents
from .changes import (
    AmendedRun,
    ExtendedRun,
    NewRun,
    NotedRun,
    ReclassifiedRun,
    RedescribedGroup,
    ReleaseChanges,
    ValueChange,
    WithdrawnRun,
    group_label,
)
from .logged_models import named_by_new_logs
from .opening import open_bundle
from .published import Published
from .remarks import added_to_history, new_entries, published_otherwise, remarked
from .repeated_logs import excluded_under_another_id
from .strictness import Judged, weaker_policies

GAINED = "has gained"
RENAMED = "binds new files of a log that names its model"
_LOST_EXCLUSION = "was excluded in the previous release, and that is gone from its history."
_NEWER = "a newer check than those of prov 0.1.0"


def compare_with_previous(
    bundle: Bundle, contents: Contents, place: StrPath, keys: Sequence[Ed25519PublicKey], other_hosts: bool
) -> tuple[ReleaseChanges | None, list[str]]:
    """The changes since the release at `place`, and why this one does not follow it."""
    try:
        with open_bundle(place, keys, other_hosts=other_hosts) as earlier:
            changes = None
            if earlier.listed:
                changes = compare(Published.of(earlier, earlier.contents()), Published.of(bundle, contents))
                # From the web, fetching its models would add nothing to the comparison.
                earlier.compare(every_file=earlier.sees_extra_files)
    except RefusedError as error:
        return None, [f"The previous release is refused: {error}"]
    if earlier.problems or changes is None:
        return None, [f"The previous release is not intact: {problem}" for problem in earlier.problems]
    named = bundle.statement.previous or {"name": "none"}
    if named.get("digest") == earlier.statement.digest:
        return changes, list(changes.problems)
    stranger = f"{earlier.statement.name} is not the predecessor that this release names ({named['name']})."
    return changes, [stranger, *changes.problems]


def compare(before: Published, after: Published) -> ReleaseChanges:
    changes = ReleaseChanges()
    for run_id in sorted({*before.states, *before.withdrawn} - after.states.keys()):
        _left_out(changes, before, after, run_id)
    for run_id, history in after.histories.items():
        if run_id in before.states:
            _compare_standing(changes, before, after, run_id)
            _compare_records(changes, before, after, run_id)
        elif run_id in before.withdrawn:
            _returned(changes, before, after, run_id)
        else:
            changes.new.append(NewRun(run_id, history.group))
    _compare_policies(changes, before, after)
    excluded = {run_id for run_id, state in after.states.items() if state == "excluded"}
    records = [*before.records.values(), *after.records.values()]
    changes.unchecked += excluded_under_another_id(
        [run for run in records if run.id in excluded or run.id in after.withdrawn],
        (run for run in after.records.values() if run.id not in excluded),
        {},
    )
    changes.unchecked += (
        f"The group {group} is back. Its description and caveat were not compared with those that it had."
        for group in sorted(filter(None, before.absent_groups.keys() & after.groups - before.groups))
        if len(GroupHistory(after.ledger, group).descriptions) > 1
    )
    changes.redescribed = list(_redescribed(before, after))
    return changes


def _compare_policies(changes: ReleaseChanges, before: Published, after: Published) -> None:
    left = set(before.withdrawn_groups) - before.groups - before.absent_groups.keys()
    changes.unchecked += (
        f"All of {group} was withdrawn, and it has runs again. The policy that it had then was not compared."
        for group in sorted(map(group_label, left & after.groups))
    )
    owed = before.policies_of_groups()
    changes.problems += (
        f"The policy that {group_label(group)} last had is misstated."
        for group, policies in after.absent_groups.items()
        if {policy.sources for policy in policies} != {policy.sources for policy in owed.get(group, ())}
    )
    changes.unchecked += (
        f"It does not carry the policy of {group}, so that will not be compared if the group returns."
        for group in sorted(map(group_label, owed.keys() - after.groups - after.absent_groups.keys()))
    )
    # A carried policy may have been set, unless the release shows that its group never had one.
    never_set = {judged.run.group for judged in before.judged if not judged.is_set}
    absent = [
        Judged(Run("", group), policy, is_set=group not in never_set)
        for group, had in before.absent_groups.items()
        for policy in had
    ]
    # A run may return under another group.
    for run_id in before.withdrawn.keys() & after.states.keys():
        group = History(_as_withdrawn(before, after.histories[run_id]), run_id).group
        if len(had := owed.get(group, [])) == 1:
            absent.append(Judged(Run(run_id, group), had[0]))
    changes.weaker_policies = weaker_policies(before.judged + absent, after.judged)


def _left_out(changes: ReleaseChanges, before: Published, after: Published, run_id: str) -> None:
    if run_id not in after.withdrawn:
        changes.problems.append(f"{run_id} was in the previous release, and is gone with no exclusion.")
        return
    if after.lasting_entries(run_id) not in (None, before.lasting_entries(run_id)):
        changes.problems.append(f"The withdrawal of {run_id} misstates what was published of it.")
    withdrawal = History(after.withdrawals, run_id)
    together = MemoryLedger([*withdrawal.entries, *History(before.ledger, run_id).entries])
    if withdrawal.entries and not History(together, run_id).excluded:
        changes.problems.append(
            f"{run_id} is withdrawn by an exclusion that the previous release had lifted."
        )
    elif withdrawal.entries and not _keeps_exclusions(before, withdrawal):
        changes.problems.append(f"{run_id} {_LOST_EXCLUSION}")
    elif run_id in before.states and not before.histories[run_id].excluded:
        changes.withdrawn.append(WithdrawnRun(run_id, after.withdrawn[run_id]))
    elif after.withdrawn[run_id] != (before.withdrawn.get(run_id) or before.histories[run_id].excluded):
        changes.noted.append(NotedRun(run_id, [f"{Excluded.KIND}: {after.withdrawn[run_id]}"]))
    elif known := History(before.withdrawals, run_id).entries or History(before.ledger, run_id).entries:
        _note(changes, run_id, sorted(new_entries(History(MemoryLedger(known), run_id), withdrawal)))


def _keeps_exclusions(before: Published, later: History) -> bool:
    """Another exclusion is no substitute: lifting that one would then lift the published one too."""
    earlier = before.histories.get(later.id) or History(before.withdrawals, later.id)
    if later.id in before.withdrawn and not earlier.entries:
        return was_excluded_as(later, before.withdrawn[later.id])
    return later.holds(of_kind(Excluded, earlier.exclusions))


def was_excluded_as(history: History, words: str) -> bool:
    """Of a withdrawal, 0.1.0 published only the words, with those of several exclusions joined."""
    said = {part for entry in history.of_kind(Excluded) for part in entry.reason.split("; ")}
    return said.issuperset(words.split("; "))


def _returned(changes: ReleaseChanges, before: Published, after: Published, run_id: str) -> None:
    later = after.histories[run_id]
    if not _keeps_exclusions(before, later):
        changes.problems.append(
            f"{run_id} was withdrawn in the previous release, and its exclusion is gone from its history."
        )
    elif not later.excluded:
        _reclassify(changes, before, later, "excluded", after.states[run_id])
        if not History(before.withdrawals, run_id).entries:
            changes.unchecked.append(
                f"{run_id} was withdrawn in words alone: {before.withdrawn[run_id]}. An exclusion in those "
                "words was lifted, but it may be an earlier one."
            )

    if (published := before.lasting_entries(run_id)) is None:
        changes.unchecked.append(
            f"{run_id} is back, and its withdrawal does not say what was published of it. "
            "Changes since then were not checked."
        )
        return
    if not published <= {entry.id for entry in later.entries}:
        changes.problems.append(
            f"{run_id} is back without a version, pin, note, remark, mode, submission or review that it had "
            "before it was withdrawn. The last release that held the run has them."
        )
        return
    as_it_was = replace(after, ledger=_as_withdrawn(before, later), states={run_id: "excluded"})
    _compare_records(changes, as_it_was, after, run_id)
    _note(changes, run_id, added_to_history(as_it_was, after, run_id))


def _as_withdrawn(before: Published, returned: History) -> MemoryLedger:
    """What had been published of a run that is back, with its withdrawal."""
    published = before.lasting_entries(returned.id) or ()
    kept = [entry for entry in returned.entries if entry.id in published]
    return MemoryLedger(kept + History(before.withdrawals, returned.id).entries)


def _note(changes: ReleaseChanges, run_id: str, notes: list[str]) -> None:
    if notes:
        changes.noted.append(NotedRun(run_id, notes))


def _gained(run_id: str, gains: list[str]) -> str:
    return f"{run_id} {GAINED} {some(gains)} with no amendment ({_NEWER})."


def _compare_standing(changes: ReleaseChanges, before: Published, after: Published, run_id: str) -> None:
    earlier, later = before.histories[run_id], after.histories[run_id]
    if not _keeps_exclusions(before, later):
        changes.problems.append(f"{run_id} {_LOST_EXCLUSION}")
    amendments = [version for version in earlier.versions if version.is_amendment]
    if not later.holds([*earlier.of_kind(Noted), *amendments]):
        changes.problems.append(f"{run_id} has lost a note or an amendment that the previous release had.")
    if not later.holds([*earlier.of_kind(Submitted), *earlier.of_kind(Reviewed)]):
        changes.problems.append(f"{run_id} has lost a submission or a review that the previous release had.")
    if not later.holds(earlier.of_kind(Unreadable)):
        changes.problems.append(f"{run_id} has lost an entry that this prov cannot read.")

    if gone := remarked(earlier, after.current(run_id)) - remarked(later, after.current(run_id)):
        changes.unchecked.append(
            f"{run_id} no longer says what the previous release did: {some(sorted(gone))}"
        )
    _note(
        changes, run_id, added_to_history(before, after, run_id) + published_otherwise(before, after, run_id)
    )
    if later.excluded and not earlier.excluded:
        changes.withdrawn.append(WithdrawnRun(run_id, later.excluded))
    elif (old := before.states[run_id]) != (new := after.states[run_id]):
        _reclassify(changes, before, later, old, new)


def _reclassify(changes: ReleaseChanges, before: Published, later: History, old: str, new: str) -> None:
    reinstatements = of_kind(Reinstated, later.exclusions) if old == "excluded" else []
    changes.reclassified.append(ReclassifiedRun(later.id, old, new, sorted(r.reason for r in reinstatements)))
    earlier = before.histories.get(later.id) or History(before.withdrawals, later.id)
    changes.unchecked += (
        f"prov 0.1.0 excluded {later.id}: {exclusion.reason}. An exclusion in those words was lifted, but it "
        "may be another store's."
        for exclusion in of_kind(Excluded, earlier.exclusions)
        if exclusion.nonce is None and reinstatements
    )


def _compare_records(changes: ReleaseChanges, before: Published, after: Published, run_id: str) -> None:
    earlier, later = before.histories[run_id], after.histories[run_id]
    old, new = before.current(run_id), after.current(run_id)
    # An attempt that was never declared has only a group. Each side of a conflict may add something.
    was = old[-1] if old else None if earlier.versions else Run(run_id, earlier.group)
    sides = [after.records[v.id] for v in later.current if v.id in after.records and not earlier.holds([v])]
    found = (change for side in sides or new[-1:] if was for change in _differences(was, side))
    differences = list({repr(change): change for change in found}.values())
    reasons = [str(v.reason) for v in later.versions if v.is_amendment and not earlier.holds([v])]
    is_amended = bool(reasons) and later.holds(earlier.current)
    if is_amended:
        changes.amended.append(AmendedRun(run_id, reasons, differences))
    elif additions := [difference for difference in differences if difference.old is None]:
        changes.extended.append(ExtendedRun(run_id, additions))
    if not is_amended and len(new) > 1:
        rivals = (d for d in differences if None not in (d.old, d.new) and d.place != "model.path")
        _note(changes, run_id, [f"a version in conflict gives {d.place} as {brief(d.new)}" for d in rivals])
    if later.excluded and not later.versions:
        if earlier.versions:
            changes.unchecked.append(
                f"{run_id} is excluded, and its record is gone. If it returns, changes to it cannot be seen."
            )
        return

    # An excluded run may be reinstated, so it may lose only a record that was purged.
    is_purged = later.excluded and not (old and new) and later.holds(earlier.versions)
    if is_amended or is_purged:
        gains = unexplained_additions(later, after.source, ids(earlier.versions))
    else:
        changes.problems += _unexplained_losses(earlier, later, old, new)
        gains = _gains(old, new)
    if new and not earlier.versions:
        changes.unchecked.append(
            f"{run_id} had no record in the previous release. An earlier one may have had another."
        )
        gains = gains or ["group"] * (not is_amended and earlier.group not in (None, *later.groups))
    if gains:
        changes.problems.append(_gained(run_id, gains))
    elif old and new and (names := named_by_new_logs(earlier, later, after.source, old[-1], new[-1])):
        changes.problems.append(f"{run_id} {RENAMED} {some(names)}, with no amendment ({_NEWER}).")
    elif old and new and len(earlier.versions) > 1 and (lacked := before.lacked(old[-1])):
        # Only a warning: a release before the previous one may have had that log.
        changes.unchecked += (
            f"{run_id} now has a log that the previous release lacked, which names its model {name}. "
            "If it gained that log after it was first published, it needed an amendment."
            for name in named_by_new_logs(earlier, later, after.source, old[-1], new[-1], lacked)
        )
    if old and new and after.states[run_id] == "qualified":
        were_folders, are_folders = _folders(before.ledger, old[-1]), _folders(after.ledger, new[-1])
        lists = set(old[-1].digests()) - were_folders - before.lacked(old[-1])
        opened = lists.difference(before.left_out) & are_folders
        roles = [role for role, binding in new[-1].bindings.items() if binding.expected in opened]
        _note(changes, run_id, [f"{role} was a list, and is now a folder with its files" for role in roles])
        folders = were_folders - are_folders
        changes.problems += [
            f"{run_id} bound a folder as {role} in the previous release, and now only its listing ({_NEWER})."
            for role, binding in new[-1].bindings.items()
            if binding.expected in folders
        ]


def _unexplained_losses(earlier: History, later: History, old: list[Run], new: list[Run]) -> Iterator[str]:
    if len(old) < len(earlier.current) or (old and not new):
        yield f"{later.id} has changed with no amendment: its record."
        return
    for record in old:
        if lost := min((lacks(run, record) for run in new), key=len):
            yield f"{later.id} has changed with no amendment: {some(lost)}."
        for role, binding in record.bindings.items():
            prefix = binding.expected
            if prefix and not earlier.pins(role, prefix).keys() <= later.pins(role, prefix).keys():
                yield f"{later.id} is pinned to another commit as {role}."


def _gains(old: list[Run], new: list[Run]) -> list[str]:
    """Where a run was in conflict, each side is measured against the earlier side that is nearest to it."""
    nearest = (min((changes_of_meaning(was, now) for was in old), key=len, default=[]) for now in new)
    gains = {place for places in nearest for place in places}
    if old and new and gains_model_name(old[-1], new[-1]):
        gains.add("model")
    elif set(map(model_digest, new)) <= set(map(model_digest, old)):
        gains.discard("model")  # Another side's file name for the same bytes is not shown.
    return sorted(gains)


def _folders(ledger: LedgerView, run: Run) -> set[str]:
    declared = {b.expected for b in run.bindings.values() if b.kind == "tree" and b.expected}
    return declared | set(filter(ledger.is_tree, set(run.digests()) - bound_only_as_files([run])))


def _differences(old: Run, new: Run) -> list[ValueChange]:
    forward, backward = merge(old, new), merge(new, old)
    changed = [ValueChange(str(place), was, now) for place, was, now in forward.contradictions]
    added = [ValueChange(str(place), None, value) for place, value in forward.additions]
    dropped = [ValueChange(str(place), value, None) for place, value in backward.additions]
    if model_digest(old) == model_digest(new) and gains_model_name(old, new):
        changed.append(ValueChange("model.path", model_name(old), model_name(new)))
    return [
        change for change in changed + added + dropped if change.old is not None or change.new is not None
    ]


def _redescribed(before: Published, after: Published) -> Iterator[RedescribedGroup]:
    for group in sorted(filter(None, before.groups & after.groups)):
        old: dict[str, Any] = group_prose(before.ledger, before.source, group)
        new = group_prose(after.ledger, after.source, group)
        if keys := [key for key in sorted(old.keys() | new.keys()) if old.get(key) != new.get(key)]:
            yield RedescribedGroup(group, [ValueChange(key, old.get(key), new.get(key)) for key in keys])
