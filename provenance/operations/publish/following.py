"""What a new release takes over from its predecessor, and owes to it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from shlex import quote
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from provenance.common.arguments import StrPath
from provenance.common.names import some
from provenance.model.entries import Excluded, Reinstated, ids
from provenance.model.folders import expand_trees
from provenance.model.history import History, load_json, load_records
from provenance.model.lookup import all_histories, has_had_release, releases, unexplained_additions
from provenance.release.bundle import Bundle
from provenance.release.changes import ReleaseChanges
from provenance.release.comparing import GAINED, RENAMED, compare
from provenance.release.logged_models import named_by_new_logs
from provenance.release.opening import open_bundle
from provenance.release.published import Published
from provenance.release.repeated_logs import excluded_under_another_id
from provenance.release.strictness import Judged, stands_for_its_group
from provenance.store import Entry, LedgerView, MemoryLedger, RefusedError, Session
from provenance.verifier import Case, Evidence, Policy

_PROBLEMS_SHOWN = 20


@dataclass
class Withdrawal:
    id: str
    group: str | None
    reason: str
    entries: list[Entry]
    """Its exclusions and reinstatements. Words may be repeated, so only these tell which stand."""
    published: set[str] | None
    """The ids of the entries that it must have if it returns."""

    def to_json(self) -> dict[str, Any]:
        entries = sorted(entry.text.decode() for entry in self.entries)
        said = {"id": self.id, "group": self.group, "reason": self.reason, "entries": entries}
        return said if self.published is None else {**said, "published": sorted(self.published)}


@dataclass
class Predecessor:
    name: str
    digest: str
    published: Published
    private: set[str]
    """What it or its withdrawn runs withheld, and did not point to elsewhere."""
    objects: set[str]
    """What it published."""
    bundle: Bundle

    def damage(self, sound: Collection[str]) -> list[str]:
        """A warning if `release verify --previous` would refuse this copy. `sound` objects are not read."""
        bundle = self.bundle
        bundle.is_sound |= {name: True for name, digest in bundle.listed.items() if digest in sound}
        bundle.compare(every_file=bundle.sees_extra_files)
        return [
            f"This copy of {self.name} is not intact: {problem} `release verify --previous` refuses it."
            for problem in bundle.problems[:1]
        ]

    def withdrawals(self, ledger: LedgerView, released: Collection[str]) -> list[Withdrawal]:
        """Its runs, and those that it withdrew, that the new release leaves out as excluded."""
        earlier, found = self.published, []
        for run_id in sorted({*earlier.states, *earlier.withdrawn}.difference(released)):
            here = History(ledger, run_id)
            known = History(
                MemoryLedger([*here.entries, *History(earlier.withdrawals, run_id).entries]), run_id
            )
            if reason := known.excluded if known.exists else earlier.withdrawn.get(run_id):
                entries = [typed.entry for typed in known.typed if isinstance(typed, Excluded | Reinstated)]
                found.append(
                    Withdrawal(run_id, known.group, reason, entries, earlier.lasting_entries(run_id))
                )
        return found

    def groups_without(self, released: list[Case]) -> dict[str | None, list[Policy]]:
        """The groups that none of these runs stands for, with the policies to compare when one does."""
        owed = self.published.policies_of_groups()
        present = {
            case.history.group
            for case in released
            if stands_for_its_group(Judged.of(case), owed.get(case.history.group, ()))
        }
        return {group: had for group, had in owed.items() if group not in present}

    def refuse_if_behind(self, session: Session, released: Iterable[History]) -> None:
        """A reader cannot always tell that a store lacks what this release knew. The store itself can."""
        earlier = self.published
        for history in released:
            had_record = history.id in earlier.histories and earlier.histories[history.id].versions
            in_words = (
                history.id in earlier.withdrawn and not History(earlier.withdrawals, history.id).entries
            )
            if had_record and not history.versions:
                lack = "its record"
            elif (
                in_words
                and not history.excluded
                and not has_had_release(session.ledger, session.objects, self.digest)
            ):
                lack = "the exclusion by which it was withdrawn, which may repeat the words of an earlier one"
            else:
                continue
            raise RefusedError(
                f"{history.id} was in the previous release, and this store may lack {lack}. "
                f"First: prov release import PREVIOUS --key NAME.pub --run {quote(history.id)}"
            )

    def unknown_here(self, session: Session, withdrawals: list[Withdrawal], digest: str) -> list[str]:
        """Warnings that the store and the chain of releases have parted. `digest` is the new release's."""
        histories = (History(session.ledger, withdrawal.id) for withdrawal in withdrawals)
        warnings = []
        if live := [history.id for history in histories if not history.excluded]:
            warnings.append(
                f"This release withdraws {some(live)}, as its predecessor did, and this store does not know "
                "that exclusion. To learn it: prov release import PREVIOUS --key NAME.pub"
            )
        others = (release for release in releases(session.ledger) if release.digest != digest)
        if forks := [
            r.about for r in others if load_json(session.objects, r.summary).get("previous") == self.digest
        ]:
            warnings.append(
                f"{some(forks)} already follows {self.name}. If that was published, this release drops "
                "its runs and withdrawals with no word: create it again with that as --previous."
            )
        return warnings

    def changes_in(self, release: Published) -> ReleaseChanges:
        """Raises RefusedError if any of them lacks a reason."""
        changes = compare(self.published, release)
        if changes.problems:
            lines = [
                "Results may not quietly vanish or change.",
                *map(_with_fix, changes.problems[:_PROBLEMS_SHOWN]),
                "If this store lacks their history: prov release import PREVIOUS --key NAME.pub --run RUN",
                "Release those runs too, or record why: prov exclude RUN --reason TEXT",
            ]
            raise RefusedError("\n".join(lines))
        return changes


def changed_since_published(session: Session, released: Iterable[History]) -> list[str]:
    """The runs that this store has released or imported in another version.

    Raises RefusedError for a gain with no amendment: another store may not have known of the release.
    """
    if not (revised := [history for history in released if len(history.versions) > 1]):
        return []
    summaries = (load_json(session.objects, release.summary) for release in releases(session.ledger))
    held = {digest for summary in summaries for digest in summary.get("holds", ())}
    changed, problems = [], []
    for history in revised:
        known = ids(version for version in history.versions if version.record in held)
        if 0 < len(known) < len(history.versions):
            changed.append(history.id)
            if gains := unexplained_additions(history, session.objects, known):
                problems.append(
                    f"{history.id} {GAINED} {some(gains)} with no amendment since it was published."
                )
            elif names := _named_by_new_logs(session, history, known):
                problems.append(f"{history.id} {RENAMED} {some(names)}, with no amendment.")
    if problems:
        raise RefusedError("\n".join(map(_with_fix, problems[:_PROBLEMS_SHOWN])))
    return changed


def _named_by_new_logs(session: Session, history: History, published: Collection[str]) -> list[str]:
    earlier = History(MemoryLedger(entry for entry in history.entries if entry.id in published), history.id)
    versions = earlier.current[-1], history.current[-1]
    records = load_records(session.objects, versions)
    old, new = (records.get(version.id) for version in versions)
    return named_by_new_logs(earlier, history, session.objects, old, new) if old and new else []


def excluded_here(session: Session, released: list[Case], evidence: Evidence) -> Iterator[str]:
    """Warnings of the runs that repeat one which this store has excluded, released or not."""
    excluded = (history for history in all_histories(session.ledger) if history.excluded)
    runs = load_records(session.objects, (version for h in excluded for version in h.current)).values()
    trees = expand_trees(
        session.ledger, session.objects, {digest for run in runs for digest in run.digests()}
    )
    standing = (case.run for case in released if not case.history.excluded)
    return excluded_under_another_id(runs, standing, {**trees, **evidence.trees})


def _with_fix(problem: str) -> str:
    for words, claim in ((RENAMED, " --claim model=NAME"), (GAINED, "")):
        run_id, found, _ = problem.rpartition(f" {words} ")
        if found:
            fix = f"prov ingest --run {quote(run_id)}{claim} --amend {quote(run_id)} --reason TEXT"
            return f"{problem} To give the reason: {fix}"
    return problem


@contextmanager
def open_predecessor(path: StrPath | None, keys: Sequence[Ed25519PublicKey]) -> Iterator[Predecessor | None]:
    if path is None:
        yield None
        return
    with ExitStack() as held:
        try:
            bundle = held.enter_context(open_bundle(path, keys))
        except RefusedError as error:
            raise RefusedError(
                f"The previous release is refused: {error} If an older key signed it, add --previous-key."
            ) from None
        if bundle.problems:
            raise RefusedError(f"The previous release is not intact: {bundle.problems[0]}")
        contents, said = bundle.contents(), bundle.statement
        private = contents.once_withheld.union(contents.source.withheld) - contents.external.keys()
        yield Predecessor(
            said.name, said.digest, Published.of(bundle, contents), private, set(contents.source.own), bundle
        )
