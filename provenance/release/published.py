"""What a release says of its runs, in the form in which two are compared."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from provenance.model.entries import (
    Declared,
    Executable,
    Noted,
    Pinned,
    Remarked,
    Reviewed,
    Submitted,
    Unreadable,
)
from provenance.model.history import GroupHistory, History, group_prose, load_records
from provenance.model.records import Run
from provenance.store import LedgerView, Source
from provenance.verifier import Policy
from provenance.verifier.case import headline_in

from .bundle import Bundle, Contents
from .strictness import Judged, has_no_score_of_its_own

_LASTING = (Declared, Pinned, Noted, Remarked, Executable, Submitted, Reviewed, Unreadable)


@dataclass
class Published:
    """What a release says, whether it is read from a bundle or is about to be written."""

    ledger: LedgerView
    source: Source
    states: Mapping[str, str]
    """By run id, as the publisher gives them."""
    policies: Mapping[str, Policy]
    withdrawn: Mapping[str, str]
    """By run id, the reason."""
    withdrawals: LedgerView
    """The exclusions and reinstatements of the withdrawn runs."""
    once_published: Mapping[str, set[str]]
    """By withdrawn run, the ids of the entries that it must have if it returns. 0.1.0 gave none."""
    withheld: Collection[str]
    external: Mapping[str, str]
    absent_groups: Mapping[str | None, list[Policy]]
    """The groups that only earlier releases had, with the policies that their runs were last under."""
    held: Collection[str] | None = None
    """The digests of its objects, if it has been written."""
    withdrawn_groups: Collection[str | None] = ()
    """Those of the withdrawn runs, likewise."""

    @classmethod
    def of(cls, bundle: Bundle, contents: Contents) -> "Published":
        states = {run_id: run["state"] for run_id, run in contents.runs.items()}
        policies = {run_id: bundle.policy(run["policy"]) for run_id, run in contents.runs.items()}
        withdrawn = contents.withdrawn, contents.withdrawals, contents.once_published
        left_out = contents.source.withheld, contents.external
        absent = {group: list(map(bundle.policy, had)) for group, had in contents.absent_groups.items()}
        written = contents.source.own, contents.withdrawn_groups
        return cls(
            contents.ledger, contents.source, states, policies, *withdrawn, *left_out, absent, *written
        )

    def lacked(self, run: Run) -> set[str]:
        """What the run binds and its publisher did not have."""
        if self.held is None:
            return set()
        return {digest for digest in run.digests() if digest not in self.held and digest not in self.left_out}

    @cached_property
    def left_out(self) -> dict[str, str]:
        """By digest, where each file is that the release does not hold."""
        return dict.fromkeys(self.withheld, "withheld") | {d: f"at {url}" for d, url in self.external.items()}

    @cached_property
    def histories(self) -> dict[str, History]:
        return {run_id: History(self.ledger, run_id) for run_id in sorted(self.states)}

    @cached_property
    def groups(self) -> set[str | None]:
        return {history.group for history in self.histories.values()}

    @cached_property
    def records(self) -> dict[str, Run]:
        """By entry id, the current records that can be read."""
        return load_records(self.source, (v for history in self.histories.values() for v in history.current))

    def current(self, run_id: str) -> list[Run]:
        return [self.records[v.id] for v in self.histories[run_id].current if v.id in self.records]

    def lasting_entries(self, run_id: str) -> set[str] | None:
        """The ids of what a run may not lose by being withdrawn, if the release tells."""
        if run_id not in self.states:
            return self.once_published.get(run_id)
        return {entry.id for entry in self.histories[run_id].typed if isinstance(entry, _LASTING)}

    def policies_of_groups(self) -> dict[str | None, list[Policy]]:
        """What a later release must carry of each group that it lacks."""
        members = list(zip(self.histories.values(), self.judged, strict=True))
        telling = {history.group for history, judged in members if not has_no_score_of_its_own(judged)}
        telling.update(self.absent_groups)
        found: dict[str | None, dict[tuple[str, ...], Policy]] = {}
        for history, judged in members:
            if history.group not in telling or not has_no_score_of_its_own(judged):
                found.setdefault(history.group, {})[judged.policy.sources] = judged.policy
        return {**self.absent_groups, **{group: list(own.values()) for group, own in found.items()}}

    @cached_property
    def judged(self) -> list[Judged]:
        with_policy = {group for group in self.groups if group and GroupHistory(self.ledger, group).policies}
        headlines = {
            group: headline_in(group_prose(self.ledger, self.source, group)) for group in self.groups
        }
        return [
            Judged(
                (self.current(run_id) or [Run(run_id, history.group)])[-1],
                self.policies[run_id],
                history.group in with_policy,
                headlines[history.group],
            )
            for run_id, history in self.histories.items()
        ]
