"""What tells of a harness log and is none: remains, lists of logs, and the export of a failed command."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import replace

from provenance.common import limits
from provenance.common.names import some
from provenance.formats import eval_sets, exports, near_misses
from provenance.formats.registry import PACKED, SIGNS_BYTES
from provenance.store import Source

from .case import Case
from .evidence import Evidence, FoundLog
from .run_files import RunFiles


class Strays:
    """Among one run's files, once its logs have been found. None of them may pass in silence."""

    def __init__(self, source: Source, case: Case, evidence: Evidence, own: RunFiles) -> None:
        self._source, self._case, self._evidence = source, case, evidence
        self._own, self._files, self._roles = own, own.digests, own.roles

    def near_misses(self, logs: list[FoundLog], archives: Iterable[str]) -> Iterator[FoundLog]:
        """What looks like a log and is part of none. `archives` are the digests of those that were opened."""
        evidence, run = self._evidence, self._case.run
        known = {*self._own.judged, *archives, *(manifest.digest for manifest in run.manifests)}
        # An empty file has one digest wherever it lies.
        members = (digest for log in self._own.folder_logs for digest in log.members.values())
        known.update(digest for digest in members if evidence.readings[digest].size)
        for log in logs:
            known.update([log.digest], log.case.run.digests() if log.case else ())
        for place, name in near_misses.untested_evaluations(self._files).items():
            if (digest := self._files[name]) in known or self._own.why_it_may_be_broken(name):
                continue
            head = self._source.scan([digest], lambda _, stream: stream.peek(SIGNS_BYTES))[digest].seen
            if near_misses.is_known_attempt(name, head or b""):
                problem = f"{place} holds the logs of an evaluation in which no instance's tests were run"
                yield FoundLog("unread", place, self._roles[name], digest, problem=problem)
        results = self._own.results
        left = {
            name: digest
            for name, digest in sorted(self._files.items())
            if digest not in known and evidence.readings[digest].state == "ok"
            if name in results
            or near_misses.is_named_as_log(name)
            or evidence.signed.get(digest, (PACKED,)) not in ((PACKED,), *self._own.covered(name))
            if not self._roles[name].startswith(self._own.lines_roles)
        }
        heads = self._source.scan(set(left.values()), lambda _, stream: stream.peek(SIGNS_BYTES))
        has_log = bool(self._own.judged)
        told = {log.place for log in self._own.folder_logs if log.lacks and log.place and not log.members}
        for name, digest in left.items():
            found, head = FoundLog("unread", name, self._roles[name], digest), heads[digest].seen or b""
            excuse = self._own.why_it_may_be_broken(name)
            is_unfetched = self._own.is_a_result(name) and near_misses.is_unfetched_json(name, head)
            if (is_unfetched or near_misses.is_broken(name, head, is_results=name in results)) and not excuse:
                problem = "is a harness log that is empty, cut short or damaged, or a Git LFS pointer to one"
                yield replace(found, problem=f"{name} {problem}")
            elif near_misses.is_list_of_logs(head) and not excuse and self._holds_a_failed_log(digest):
                yield replace(found, problem=f"{name} is a list that holds a failed or unfinished log")
            elif head and (digest in self._own.counted or (told and self._is_part_of(told, name))):
                continue
            elif eval_sets.is_index_of_logs(head) and not excuse:
                yield from self._absent_logs(found)
            elif eval_sets.is_plan(head) and not excuse:
                yield from self._unlogged_tasks(found, logs)
            elif near_misses.has_failed_after_text(name, head) and not excuse:
                yield replace(found, problem=f"{name} holds a failed or unfinished log, after other text")
            elif why := near_misses.why_not_judged(name, head):
                if not (excuse and why == near_misses.EMPTY):
                    yield replace(found, not_judged=excuse or why)
            elif not head and not has_log and found.role in self._own.outputs and not _is_marker(name):
                yield replace(found, not_judged=near_misses.EMPTY)

    def _is_part_of(self, told: set[str], name: str) -> bool:
        """Of a folder that a note names already, as lacking its summary."""
        sample = posixpath.dirname(name)
        return posixpath.dirname(sample) in told and bool(self._evidence.signed.get(self._files[name]))

    def _holds_a_failed_log(self, digest: str) -> bool:
        read = self._source.scan([digest], lambda _, stream: near_misses.holds_a_failed_log(stream))
        return read[digest].seen is not False

    def _absent_logs(self, index: FoundLog) -> Iterator[FoundLog]:
        content = self._source.load([index.digest], limits.MANIFEST_BYTES).get(index.digest, b"")
        if (absent := eval_sets.absent_logs(content, self._files)) is None:
            yield replace(index, not_judged=near_misses.UNREADABLE)
        elif failed := [name for name, has_succeeded in absent.items() if not has_succeeded]:
            yield replace(index, problem=f"{index.place} lists {some(failed, 3)} as failed or unfinished")
        elif absent:
            yield replace(index, not_judged=f"it lists {some(list(absent), 3)}, and no file is so named")
        else:
            yield replace(index, not_judged=near_misses.COPIES)

    def _unlogged_tasks(self, plan: FoundLog, logs: list[FoundLog]) -> Iterator[FoundLog]:
        content = self._source.load([plan.digest], limits.MANIFEST_BYTES).get(plan.digest, b"")
        claims = [self._case.run.claims, *(log.case.run.claims for log in logs if log.case)]
        if (absent := eval_sets.unlogged_tasks(content, claims, self._files)) is None:
            yield replace(plan, not_judged=near_misses.UNREADABLE)
        elif absent:
            detail = f"names {some(absent, 3)}, and the run holds no log of that"
            states = (self._evidence.readings[digest].state for digest in self._files.values())
            if self._own.is_loose(plan.place) or "withheld" in states:
                yield replace(plan, not_judged=f"it {detail}")
            else:
                yield replace(plan, problem=f"{plan.place} {detail}")

    def failed_exports(self) -> Iterator[FoundLog]:
        """What a crashed command wrote must not qualify by being bound again."""
        unsigned = {digest for digest in self._files.values() if self._evidence.signed.get(digest) == ()}
        heads = self._source.scan(
            unsigned, lambda _, stream: exports.opens_as_record(stream.peek(SIGNS_BYTES))
        )
        for name, digest in self._files.items():
            is_named = near_misses.is_exported_record(name)
            may_be_one = is_named or (digest in heads and heads[digest].seen)
            if not may_be_one or self._own.why_it_may_be_broken(name):
                continue
            if (content := self._source.load([digest], limits.MANIFEST_BYTES).get(digest)) is None:
                continue
            record = exports.read_record(content)
            if (is_named or record) and (failed := exports.failed_export(record, None)):
                said = "was altered, and does not say whether" if failed.is_altered else "says that"
                problem = f"{name} {said} the command which wrote these files failed"
                yield FoundLog("export", name, self._roles[name], digest, problem=problem)


def _is_marker(name: str) -> bool:
    """Such as `.gitkeep`, `__init__.py` or a lock, which are meant to be empty."""
    return posixpath.basename(name).startswith((".", "_")) or name.endswith(".lock")
