"""What `push` and `pull` share: which entries and objects move, and the report."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from provenance.common.names import some
from provenance.model.entries import (
    Excluded,
    Reinstated,
    Unreadable,
    read,
)
from provenance.model.exchange import entries_about
from provenance.model.history import GROUP, RELEASE, RUN, History, load_records
from provenance.model.lookup import all_histories, select
from provenance.model.records import Run
from provenance.store import (
    Entry,
    LedgerView,
    Remote,
    Session,
    Source,
)

REPAIR = "Run `prov push --repair` from a store that has it."


@dataclass
class Transfer:
    runs: int = 0
    objects: int = 0
    bytes: int = 0
    entries: int = 0
    problems: list[str] = field(default_factory=list)
    """Damage that was met. Everything else has still moved."""
    warnings: list[str] = field(default_factory=list)
    repaired: list[str] = field(default_factory=list)
    """The remote's files that a push wrote again."""

    @property
    def ok(self) -> bool:
        return not self.problems

    def count(self, sizes: dict[str, int]) -> None:
        """Add moved objects, given with their sizes, to the totals."""
        self.objects += len(sizes)
        self.bytes += sum(sizes.values())

    def to_json(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self)}


def choose(ledger: LedgerView, names: Sequence[str]) -> tuple[list[History], list[Entry]]:
    # A group may have its policy before it has a run.
    if names:
        histories, subjects = select(ledger, names, to_transfer=True), {GROUP + name for name in names}
    else:
        histories, subjects = all_histories(ledger), {*ledger.subjects(GROUP), *ledger.subjects(RELEASE)}
    entries = entries_about(ledger, histories)
    subjects -= {entry.subject for entry in entries}
    return histories, entries + [entry for subject in sorted(subjects) for entry in ledger.entries(subject)]


def metadata_objects(entries: Iterable[Entry]) -> set[str]:
    """The objects without which these entries mean nothing: records, commits, prose and policies."""
    return {digest for entry in entries for digest in read(entry).essential_objects}


def versions_of(source: Source, histories: list[History]) -> list[Run]:
    return list(load_records(source, (entry for history in histories for entry in history.versions)).values())


def bound_by(versions: list[Run]) -> set[str]:
    """What these records bind, and the manifests that declared them."""
    return {digest for run in versions for digest in (*run.digests(), *(m.digest for m in run.manifests))}


def members_of(trees: dict[str, dict[str, str] | None]) -> set[str]:
    return {digest for members in trees.values() for digest in (members or {}).values()}


def hold_back(entries: list[Entry], reasons: dict[str, str], result: Transfer) -> list[Entry]:
    result.problems += [
        f"{subject.removeprefix(RUN)} was left behind: {why}." for subject, why in reasons.items()
    ]
    # An exclusion needs no object, and must never be what is left behind. Nor must what may be one.
    urgent = (Excluded, Reinstated, Unreadable)
    return [e for e in entries if e.subject not in reasons or isinstance(read(e), urgent)]


def lacking_objects(entries: list[Entry], available: Collection[str]) -> dict[str, str]:
    lost = (
        (entry.subject, digest)
        for entry in entries
        for digest in read(entry).essential_objects
        if digest not in available
    )
    return {subject: f"its object {digest} is missing or damaged" for subject, digest in lost}


def name_damage(remote: Remote, result: Transfer) -> None:
    result.problems += [f"{remote.url}/{key} is damaged. {REPAIR}" for key in sorted(remote.damaged)]


def name_absent(session: Session, histories: list[History], present: set[str], result: Transfer) -> None:
    records = load_records(session.objects, (entry for history in histories for entry in history.current))
    lacking = {
        run.id
        for run in records.values()
        for binding in run.bindings.values()
        if binding.kind in ("file", "tree") and binding.expected and binding.expected not in present
    }
    if lacking:
        result.warnings.append(
            f"Neither side has all the files of {some(sorted(lacking))}. `prov verify` names them."
        )
