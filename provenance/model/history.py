"""What the ledger says about a run or a group. Nothing here consults the index."""

import json
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from provenance.common import limits
from provenance.store import (
    LedgerView,
    Source,
    encode_json,
    heads,
    in_order,
    sha256,
)

from .entries import GROUP as GROUP
from .entries import RELEASE as RELEASE
from .entries import RUN as RUN
from .entries import (
    Declared,
    Described,
    Excluded,
    Executable,
    Kind,
    Noted,
    Observed,
    Pinned,
    PolicySet,
    Reinstated,
    Remarked,
    Reviewed,
    TypedEntry,
    Unreadable,
    Verified,
    ids,
    of_kind,
    read,
)
from .records import Run


def entries_of(ledger: LedgerView, subject: str) -> list[TypedEntry]:
    return [read(entry) for entry in ledger.entries(subject)]


class History:
    """One run's entries."""

    def __init__(self, ledger: LedgerView, run_id: str) -> None:
        self.id, self.ledger = run_id, ledger
        self.subject = RUN + run_id
        self.entries = ledger.entries(self.subject)
        self.typed = [read(entry) for entry in self.entries]
        self.versions = in_order(self.of_kind(Declared), by_time=False)
        """Every declaration, each after those that it supersedes."""
        self.current = heads(self.versions)
        """The declarations that nothing supersedes. Two that differ are a conflict."""

    def holds(self, entries: Iterable[TypedEntry]) -> bool:
        return {entry.id for entry in self.entries}.issuperset(ids(entries))

    def of_kind(self, kind: type[Kind]) -> list[Kind]:
        return [entry for entry in self.typed if isinstance(entry, kind)]

    @property
    def exclusions(self) -> list[Excluded | Reinstated]:
        """The exclusions and reinstatements that nothing supersedes."""
        return heads([entry for entry in self.typed if isinstance(entry, Excluded | Reinstated)])

    @property
    def excluded(self) -> str | None:
        """Why the run is excluded, if it is."""
        reasons = {entry.reason or "no reason given" for entry in of_kind(Excluded, self.exclusions)}
        return "; ".join(sorted(reasons)) if reasons else None

    @property
    def groups(self) -> list[str]:
        """One group or none, unless the run is in conflict."""
        named = [version.group for version in self.current] or [e.group for e in self.of_kind(Excluded)]
        return sorted({group for group in named if group is not None})

    @property
    def group(self) -> str | None:
        return next(iter(self.groups), None)

    @property
    def exists(self) -> bool:
        return any(isinstance(entry, Declared | Excluded | Unreadable) for entry in self.typed)

    @property
    def is_whole(self) -> bool:
        parents = {parent for entry in self.typed if entry.DECIDES for parent in entry.parents}
        return parents <= {entry.id for entry in self.entries}

    @property
    def notes(self) -> list[str]:
        return [note.text for note in in_order(self.of_kind(Noted), by_time=False)]

    @property
    def amendments(self) -> list[str]:
        return [str(version.reason) for version in self.versions if version.is_amendment]

    @property
    def annotations(self) -> list[TypedEntry]:
        """What is said of the run beside its record. An approval covers it."""
        return [e for e in self.typed if isinstance(e, Noted | Remarked | Executable | Excluded | Reinstated)]

    def pins(self, role: str, expected: str) -> dict[str, str]:
        """For each commit pinned to this binding, the object that holds it."""
        return {
            pin.commit: pin.commit_object
            for pin in self.of_kind(Pinned)
            if pin.role == role and pin.commit.startswith(expected)
        }

    @cached_property
    def last_seen(self) -> dict[tuple[str, str | None], list[Observed]]:
        """By expected digest and declared path, what was last seen there, unless that was always right."""
        seen: dict[tuple[str, str | None], list[Observed]] = {}
        for entry in heads(in_order(self.of_kind(Observed))):
            seen.setdefault((entry.expected, entry.path), []).append(entry)
        return seen

    @cached_property
    def changed_files(self) -> dict[str, dict[str | None, Observed]]:
        """By expected digest and then by path, the files that differed when they were last seen."""
        changed: dict[str, dict[str | None, Observed]] = {}
        for (expected, path), entries in self.last_seen.items():
            for entry in entries:
                if entry.found != expected:
                    changed.setdefault(expected, {})[path] = entry
        return changed

    def deciding(self, of_group: Callable[[str], list[TypedEntry]]) -> list[TypedEntry]:
        """All that bears on the verdict, with what `of_group` says does so in the run's group."""
        found = [entry for entry in self.typed if entry.DECIDES]
        found += self.annotations if self.of_kind(Reviewed) else []
        for group in self.groups:
            found += of_group(group)
        return found

    def verdicts(self, store_id: str) -> list[Verified]:
        """This store's latest verdicts: one, unless verifiers overlapped."""
        return heads([verdict for verdict in self.of_kind(Verified) if verdict.store == store_id])

    @property
    def once_qualified(self) -> bool:
        return any(verdict.qualified for verdict in self.of_kind(Verified))


class GroupHistory:
    """One group's entries."""

    def __init__(self, ledger: LedgerView, name: str) -> None:
        self.subject = GROUP + name
        self.typed = entries_of(ledger, self.subject)

    @property
    def policies(self) -> list[PolicySet]:
        """The settings that nothing supersedes. Two that differ are a conflict."""
        return heads(in_order(of_kind(PolicySet, self.typed), by_time=False))

    @property
    def descriptions(self) -> list[Described]:
        """The versions of its prose, oldest first."""
        return in_order(of_kind(Described, self.typed), by_time=False)

    @property
    def deciding(self) -> list[TypedEntry]:
        others = [entry for entry in self.typed if entry.DECIDES and not isinstance(entry, PolicySet)]
        return [*self.policies, *others]


def state_of(deciding: list[TypedEntry]) -> str:
    """A hash of the entries that bear on a verdict."""
    return sha256(encode_json(ids(deciding)))


def load_json(source: Source, digest: str) -> dict[str, Any]:
    """A stored JSON object, or an empty one if it cannot be read."""
    try:
        value = json.loads(source.load([digest], limits.MANIFEST_BYTES).get(digest, b""), parse_constant=str)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def group_prose(ledger: LedgerView, source: Source, group: str | None) -> dict[str, Any]:
    descriptions = GroupHistory(ledger, group).descriptions if group else []
    return load_json(source, descriptions[-1].prose) if descriptions else {}


def load_records(source: Source, versions: Iterable[Declared]) -> dict[str, Run]:
    """By entry id, those records that are intact and describe the entry's own run and group."""
    wanted = list(versions)
    stored = source.load({entry.record for entry in wanted}, limits.MANIFEST_BYTES)
    records = {}
    for entry in wanted:
        try:
            run = Run.decode(stored.get(entry.record, b""))
        except ValueError:
            continue
        if (RUN + run.id, run.group) == (entry.subject, entry.group):
            records[entry.id] = run
    return records
