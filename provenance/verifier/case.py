"""A run as the ledger has it, with the policy that applies: all that deciding needs besides evidence."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING

from provenance.common.names import some
from provenance.formats.registry import format_named
from provenance.model.entries import Reviewed, Submitted, Unreadable, of_kind
from provenance.model.history import GroupHistory, History, group_prose, load_records, state_of
from provenance.model.records import Run
from provenance.store import LedgerView, Source

from . import advice
from . import policy as policies
from .policy import Policy
from .verdict import Check

if TYPE_CHECKING:
    from .expressions import Rule
    from .statements import Statements


@dataclass
class Case:
    history: History
    run: Run
    record: str | None
    policy: Policy
    obstacles: list[Check]
    """What refuses the run whatever its evidence, such as a conflict."""
    state: str
    """Names the ledger entries that this case was built from."""
    rules: list[Rule]
    """The chosen policy's, after those of each manifest format, which always apply."""
    policy_label: str
    rules_of_scoring_formats: frozenset[str] = frozenset()
    """The names of the rules of those formats that find their own scores, and so need no figures."""
    headline: str | None = None
    """The score that its group is known by."""
    statements: Statements | None = None
    """Its submissions and reviews, if it has any, with their signatures checked."""
    replaced: tuple[str, ...] = ()
    """The roles that an amendment changed after its recorded command had ended."""

    @cached_property
    def roles_read(self) -> frozenset[str]:
        """The roles whose artifacts a rule or a named score reads."""
        reads = [rule.reads for rule in self.rules] + [score.reads for score in self.policy.scores]
        return frozenset(role for read in reads if read for role in filter(read.includes, self.run.bindings))

    def with_record(self, run: Run, record: str) -> Case:
        """The same case, about another version of the run."""
        rules, scoring = _rules(self.policy, tuple(run.formats))
        return replace(self, run=run, record=record, rules=rules, rules_of_scoring_formats=scoring)


@cache
def _rules(chosen: Policy, formats: tuple[str, ...]) -> tuple[list[Rule], frozenset[str]]:
    rules = dict.fromkeys(rule for p in (*map(policies.of_format, formats), chosen) for rule in p.rules)
    scoring = [policies.of_format(name) for name in formats if format_named(name).scores]
    return list(rules), frozenset(rule.name for policy in scoring for rule in policy.rules)


def open_cases(
    ledger: LedgerView,
    records: Source,
    histories: Iterable[History],
    chosen: Callable[[str], Policy | None] = lambda _run_id: None,
) -> list[Case]:
    histories = list(histories)
    loaded = load_records(records, (entry for history in histories for entry in history.current))
    settings: dict[str, tuple[Policy | None, list[Check]]] = {}
    headlines = cache(lambda group: headline_in(group_prose(ledger, records, group)))
    of_group = cache(lambda group: GroupHistory(ledger, group).deciding)
    changed: dict[str, str] = {}
    if any(len(history.versions) > 1 for history in histories):
        from provenance.model.exchange import silent_changes

        changed = dict(silent_changes(histories, records))
    cases = []
    for history in histories:
        runs = [loaded[entry.id] for entry in history.current if entry.id in loaded]
        run = runs[-1] if runs else Run(history.id, history.group)
        obstacles = _obstacles(history, run, runs, changed.get(history.id))
        deciding = history.deciding(of_group)
        if unreadable := sorted(of_kind(Unreadable, deciding), key=lambda entry: entry.id):
            detail = f"{some(list(map(str, unreadable)), 3)}. A newer prov may read it"
            obstacles.insert(0, Check("history_understood", False, detail, newer=True))
        policy = chosen(history.id)
        if policy is None and run.group:
            from .group_policy import policy_of_group

            if run.group not in settings:
                settings[run.group] = policy_of_group(ledger, records, run.group)
            policy, faults = settings[run.group]
            obstacles += faults
        record = next((e.record for e in reversed(history.current) if e.id in loaded), None)
        policy = policy or _policy_of_format(run)
        rules, scoring = _rules(policy, tuple(run.formats))
        label, state = policies.label_of(policy), state_of(deciding)
        cases.append(
            Case(history, run, record, policy, obstacles, state, rules, label, scoring, headlines(run.group))
        )
        if run.execution and len(history.versions) > 1:
            from .versions import replaced_roles

            cases[-1].replaced = replaced_roles(history, run, records)
    signed = [case for case in cases if any(isinstance(e, Submitted | Reviewed) for e in case.history.typed)]
    if signed:
        from .statements import load_statements

        statements = load_statements(records, (case.history for case in signed))
        for case in signed:
            case.statements = statements[case.history.id]
    return cases


def headline_in(prose: dict[str, object]) -> str | None:
    """Only a prov.toml, whose prose has the key `bench`, means a score by that word."""
    headline = prose.get("headline")
    return headline if "bench" in prose and isinstance(headline, str) else None


def _policy_of_format(run: Run) -> Policy:
    own = [policies.of_format(name) for name in run.formats] or [policies.built_in(policies.DEFAULT)]
    return max(own, key=lambda policy: (len(policy.require), len(policy.rules)))


def _obstacles(history: History, run: Run, runs: list[Run], silent_change: str | None) -> list[Check]:
    amend = advice.amend(run)
    obstacles = [Check("no_silent_change", False, silent_change, amend)] if silent_change else []
    if history.excluded:
        obstacles.append(Check("not_excluded", False, f"excluded: {history.excluded}", advice.reinstate(run)))
    if not history.is_whole:
        mend = advice.pull_history()
        obstacles.append(Check("history_whole", False, "the ledger lacks earlier entries of this run", mend))
    if len(runs) < len(history.current):
        mend = advice.repair_record()
        obstacles.append(Check("record_intact", False, "the run's record is missing or corrupt", mend))
    if len(runs) > 1:
        from .versions import conflicts

        obstacles += conflicts(history, runs, amend)
    return obstacles
