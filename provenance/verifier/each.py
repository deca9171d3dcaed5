"""Rules with `each`: evaluating an expression for every record of a transcript, as it streams by."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from provenance.artifacts import Request, inspect
from provenance.artifacts.inspection import NOT_HELD
from provenance.common import limits
from provenance.common.names import counted, some
from provenance.store import Source, Stream

from . import explain
from .bindings import judge_bindings
from .case import Case
from .cel import BATCH, EvaluationError, Scope, safe
from .evidence import Evidence
from .expressions import Rule
from .facts import Scopes
from .reads import reads
from .verdict import Check

# One call of CEL costs several times as much as a small record, and its `map` slows down on long lists.
_BATCH_RECORDS = 100
_BATCH_BYTES = 1 << 20
_SHOWN = 5
_FAILS, _HOLDS, _DOES_NOT_APPLY = 0, 1, 2
_NOT_RECORDS = re.compile(r"\.gitkeep|\.keep|\.gitignore|(?:readme|licen[cs]e)(?:\.md|\.txt)?", re.IGNORECASE)


@dataclass
class Outcome:
    """Of one rule on one file."""

    checked: int = 0
    failed: int = 0
    places: list[str] = field(default_factory=list)
    """Of the first few that failed."""
    reason: str = ""
    """Why the first failed."""
    problem: str | None = None
    """Why not every record could be read, worded to follow the file's name."""


class _Checker:
    def __init__(self, rule: Rule, variables: dict[str, Any]) -> None:
        self.rule, self.outcome = rule, Outcome()
        self._variables = variables
        self._when = rule.when.text if rule.when and reads(rule.when, "record") else "true"
        verdict = f"({self._when}\n) ? (({rule.expect.text}\n) ? {_HOLDS} : {_FAILS}) : {_DOES_NOT_APPLY}"
        self._program = f"{BATCH}.map(record, {verdict})"
        read = reads(rule.expect, "record")
        if rule.when:
            read |= reads(rule.when, "record")
        self._fields = None if read.prefixes else read.names

    def check(self, batch: list[tuple[int, Any]], unit: str) -> None:
        records = [self._prepared(record) for _, record in batch]
        results: list[int | None] = [None] * len(records)
        # An error in one record spoils the batch, whose records are then evaluated one by one.
        with suppress(EvaluationError):
            results = Scope({**self._variables, BATCH: records}).evaluate(self._program)
        if results.count(_HOLDS) == len(records):
            self.outcome.checked += len(records)
            return
        for (number, _), record, result in zip(batch, records, results, strict=True):
            if result not in (_FAILS, _HOLDS, _DOES_NOT_APPLY) or (
                result == _FAILS and not self.outcome.failed
            ):
                result = self._alone(record)
            self.outcome.checked += result != _DOES_NOT_APPLY
            if result == _FAILS:
                self.outcome.failed += 1
                if len(self.outcome.places) < _SHOWN:
                    self.outcome.places.append(f"{unit} {number}")

    def _prepared(self, record: Any) -> Any:
        """Only the fields that the rule reads, since most of a transcript is long text that it does not."""
        if self._fields is None or type(record) is not dict:
            return safe(record)
        return {key: safe(record[key]) for key in self._fields if key in record}

    def _alone(self, record: Any) -> int:
        scope = Scope({**self._variables, "record": record})
        try:
            if self._when != "true" and not scope.holds(self._when):
                return _DOES_NOT_APPLY
            if scope.holds(self.rule.expect.text):
                return _HOLDS
            self.outcome.reason = self.outcome.reason or explain.failure(self.rule, scope)
        except EvaluationError as error:
            self.outcome.reason = self.outcome.reason or f"could not be evaluated: {error}"
        return _FAILS


class _File:
    """Hands the records of one file to its checkers, a batch at a time."""

    def __init__(self, checkers: Sequence[_Checker]) -> None:
        self._checkers = checkers
        self._batch: list[tuple[int, Any]] = []
        self._bytes = self._count = 0
        self._too_large: int | None = None

    def read(self, stream: Stream) -> None:
        seen = inspect(stream, Request(text=True, visit=self._add))
        if self._count == 1 and self._batch and isinstance(items := self._batch[0][1], list):
            # The file is one JSON array, and its items are the records.
            self._count = len(items)
            for start in range(0, len(items), _BATCH_RECORDS):
                self._batch = list(enumerate(items[start : start + _BATCH_RECORDS], start + 1))
                self._flush("item")
        else:
            self._flush("line")
        problem = seen.problem
        if self._too_large is not None:
            most = f"{limits.HELD_JSON_BYTES >> 20} MiB or {limits.HELD_JSON_VALUES:,} values"
            problem = f"has a record of more than {most} at line {self._too_large}, too large to check"
        elif not problem and not self._count:
            problem = "has no records" if seen.format in ("empty", "json") else "is not JSON or JSON Lines"
        for checker in self._checkers:
            checker.outcome.problem = problem

    def _add(self, line: int, size: int, record: Any) -> None:
        if record is NOT_HELD:
            self._too_large = self._too_large or line
            return
        if len(self._batch) == _BATCH_RECORDS or self._bytes > _BATCH_BYTES:
            self._flush("line")
        self._batch.append((line, record))
        self._bytes += size
        self._count += 1

    def _flush(self, unit: str) -> None:
        for checker in self._checkers if self._batch else ():
            checker.check(self._batch, unit)
        self._batch, self._bytes = [], 0


def roles_of(rule: Rule, case: Case) -> list[str]:
    bound = (role for role, b in case.run.bindings.items() if b.expected and b.kind in ("file", "tree"))
    return sorted(filter(rule.each.includes, bound))


def _files(rule: Rule, case: Case, evidence: Evidence) -> Iterator[tuple[str, str]]:
    """The name and digest of each. No file of a folder is passed over for its ending alone."""
    for role in roles_of(rule, case):
        digest = str(case.run.bindings[role].expected)
        members = evidence.members(case.run, case.run.bindings[role])
        names = [name for name in sorted(members) if not _NOT_RECORDS.fullmatch(posixpath.basename(name))]
        yield from [(f"{role}/{name}", members[name]) for name in names] or [(role, digest)]


def gather_records(source: Source, cases: Sequence[Case], evidence: Evidence) -> None:
    """A second reading, since such a rule may use what the first one found in other artifacts."""
    scopes = Scopes(evidence)
    checkers: dict[str, list[_Checker]] = defaultdict(list)
    keys: dict[_Checker, tuple[str | None, Rule, str]] = {}
    for case in cases:
        scope = scopes.of(case, judge_bindings(case, evidence))
        for rule in case.rules:
            if not rule.each or _is_skipped(rule, scope):
                continue
            for digest in {digest for _, digest in _files(rule, case, evidence)}:
                if evidence.readings[digest].state == "ok":
                    checkers[digest].append(checker := _Checker(rule, scope.variables))
                    keys[checker] = case.record, rule, digest
    readings = source.scan(checkers.keys(), lambda digest, stream: _File(checkers[digest]).read(stream))
    for digest, reading in readings.items():
        if reading.state == "ok":
            evidence.records.update((keys[checker], checker.outcome) for checker in checkers[digest])


def _is_skipped(rule: Rule, scope: Scope) -> bool:
    with suppress(EvaluationError):
        return bool(rule.when and not reads(rule.when, "record") and not scope.holds(rule.when.text))
    return False


def judge_records(rule: Rule, case: Case, evidence: Evidence) -> Check | None:
    """None if `when` holds for no record."""
    unread = Outcome(problem="could not be read")
    files = {
        name: evidence.records.get((case.record, rule, digest), unread)
        for name, digest in _files(rule, case, evidence)
    }
    if not files:
        wanted = [*rule.each.names, *(f"{prefix}*" for prefix in rule.each.prefixes)]
        return Check(rule.name, False, f"it needs {wanted[0]}, which is not recorded as a file or folder")
    faults = [f"{name} {outcome.problem}" for name, outcome in files.items() if outcome.problem]
    checked = sum(outcome.checked for outcome in files.values())
    if failing := {name: outcome for name, outcome in files.items() if outcome.failed}:
        failed = sum(outcome.failed for outcome in failing.values())
        places = [f"{name} {', '.join(outcome.places)}" for name, outcome in failing.items()]
        reason = next(iter(failing.values())).reason
        count = f"{failed:,} of {counted(checked, 'record')} {'fails' if failed == 1 else 'fail'}"
        faults.insert(0, f"{count}, first at {some(places, 3)}: {reason}")
    if faults:
        return Check(rule.name, False, "; ".join(faults[:_SHOWN]))
    return Check(rule.name, True, counted(checked, "record")) if checked else None
