"""Finding the harness logs among a run's files, and reading each as the run that it would declare."""

import posixpath
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import BinaryIO, cast

from provenance.common import limits
from provenance.common.credentials import mask_text
from provenance.formats import finding, near_misses
from provenance.formats.document import Document
from provenance.formats.folder import Folder
from provenance.formats.format import Format
from provenance.formats.reading import read_manifest, recognise
from provenance.formats.registry import PACKED, SIGNS_BYTES, format_named
from provenance.model.history import History
from provenance.model.records import Binding, Run
from provenance.store import InputError, MemoryLedger, Reading, Source

from .case import Case
from .evidence import Evidence, FoundLog, read_bindings
from .harness_policy import for_a_further_log
from .kinds import sort_of
from .neighbours import Neighbours
from .run_files import NEVER_A_LOG, RunFiles
from .stray_logs import Strays

_IN_MEMORY = 16 << 20


def gather_logs(source: Source, cases: list[Case], evidence: Evidence) -> None:
    """Add the recount of each folder that declared a run, and the logs that declared none."""
    holders = {
        tree
        for tree, members in evidence.trees.items()
        if not evidence.signed.keys().isdisjoint(members.values())
        or any(near_misses.is_named_as_log(name) or near_misses.is_exported_record(name) for name in members)
    }
    for case in cases:
        for manifest in case.run.manifests:
            format, members = format_named(manifest.format), evidence.trees.get(manifest.digest)
            if format.folder and members and manifest.digest not in evidence.recounts:
                evidence.recounts[manifest.digest] = finding.recount(format, members, source).facts()
        if holders.isdisjoint(evidence.folders(case.run)) and evidence.signed.keys().isdisjoint(
            case.run.digests()
        ):
            continue
        own = RunFiles(source, case, evidence)
        if own.may_have_passed_over_its_log(logs := _search(source, case, evidence, own)):
            logs = _search(source, case, evidence, RunFiles(source, case, evidence, has_no_log=True))
        if logs:
            evidence.logs[case.run.id] = logs


def _search(source: Source, case: Case, evidence: Evidence, own: RunFiles) -> list[FoundLog]:
    with ExitStack() as stack:
        search = _Search(source, case, evidence, own)
        return [*search.unpack(stack), *search.logs()]


class _Search:
    """Of one run."""

    def __init__(self, source: Source, case: Case, evidence: Evidence, own: RunFiles) -> None:
        self._source, self._case, self._evidence, self._own = source, case, evidence, own
        self._files, self._roles = self._own.digests, self._own.roles
        self._packed_in: dict[str, str] = {}
        """By the digest of an unpacked file, that of the bound file which holds it."""

    def unpack(self, stack: ExitStack) -> Iterator[FoundLog]:
        """If a packed file holds a log, add what all of them hold. Yields those not read to their end."""
        evidence = self._evidence
        packed = {
            name: digest
            for name, digest in sorted(self._files.items())
            if evidence.signed.get(digest) == (PACKED,)
            and evidence.readings[digest].state == "ok"
            and (self._roles[name] in self._own.outputs or sort_of(self._roles[name]) != "model")
            and not self._own.why_it_may_be_broken(name)
        }
        if not packed:
            return
        from .unpacking import UNFINISHED, Contents, Unpacked, name_within

        source, signed = Unpacked(self._source, stack), dict(evidence.signed)
        small = [name for name in packed if evidence.readings[packed[name]].size <= limits.UNPACKED_BYTES]
        opened = {name: source.open(packed[name], keep=False) for name in small}
        with_log = {
            name for name in small if not self._own.covered(name).issuperset(opened[name].signed.values())
        }
        if with_log:
            opened = {name: source.open(packed[name], keep=True) for name in small}
        bound = {digest for digest in self._files.values() if evidence.readings[digest].state == "ok"}
        for name, digest in packed.items():
            contents, role = opened.get(name, Contents(problem="is too large to unpack")), self._roles[name]
            found = FoundLog(PACKED, name, role, digest)
            if contents.problem and name in with_log:
                yield replace(found, problem=f"{name} holds a harness log, and {contents.problem}")
                continue
            must_be_whole = self._own.is_a_result(name) or near_misses.is_named_as_log(name)
            if (
                must_be_whole
                and contents.problem == UNFINISHED
                and (contents.is_compression_broken or source.is_damaged(digest))
            ):
                yield replace(found, problem=f"{name} may hold a harness log, and {contents.problem}")
            elif contents.problem:
                yield replace(found, not_judged=f"a file that may hold one {contents.problem}")
            signed |= contents.signed
            for member, inner in contents.files.items():
                within = name_within(name, member)
                within = name if within in self._files else within
                self._files[within], self._roles[within] = inner, role
                self._own.archived.update([within] if member else ())
                # What other runs bind, or lack, must not bear on this one.
                if inner not in bound:
                    self._packed_in[inner] = digest
        self._source = source
        self._evidence = replace(evidence, signed=signed, readings=evidence.readings | source.readings)

    def logs(self) -> Iterator[FoundLog]:
        logs = list(self._logs())
        strays = Strays(self._source, self._case, self._evidence, self._own)
        for log in (*logs, *strays.failed_exports(), *strays.near_misses(logs, self._packed_in.values())):
            yield replace(log, digest=self._packed_in.get(log.digest, log.digest))

    def _logs(self) -> Iterator[FoundLog]:
        evidence = self._evidence
        for manifest in self._case.run.manifests:
            if (format := format_named(manifest.format)).folder:
                members = evidence.trees.get(manifest.digest, {})
                self._own.folder_logs.append(finding.FolderLog(format, format.folder.role, members, None))
                yield from self._differing_inputs(format, self._case.run.bindings.values())
        signed = {
            name: evidence.signed[digest]
            for name, digest in sorted(self._files.items())
            if evidence.signed.get(digest, ()) not in ((), (PACKED,), *self._own.covered(name))
            and evidence.readings[digest].state == "ok"
        }
        # Where a log is bound twice, the place in which it counts comes first.
        own = {name: signed[name] for name in signed if not self._own.why_not_its_own(name)}
        for group in (own, {name: signed[name] for name in signed if name not in own}):
            yield from self._folder_logs(group)
            yield from self._file_logs(group)

    def _folder_logs(self, signed: dict[str, tuple[str, ...]]) -> Iterator[FoundLog]:
        counted = {
            digest
            for log in self._own.folder_logs
            for name, digest in log.members.items()
            if self._evidence.signed.get(digest) and not log.is_agents_work(posixpath.join(log.place, name))
        }
        fresh = {name: formats for name, formats in signed.items() if self._files[name] not in counted}
        for log in finding.folder_logs(Folder(self._files, self._source), fresh):
            if log.digest in self._own.judged:
                continue
            name = next(name for name in fresh if log.format.name in fresh[name] and _holds(log.place, name))
            found, named = self._folder_log(log, name)
            self._own.folder_logs.append(log)
            if not found.not_judged:
                self._own.judged.add(log.digest)
            yield found
            yield from self._differing_inputs(log.format, named)

    def _differing_inputs(self, format: Format, named: Iterable[Binding]) -> Iterator[FoundLog]:
        for name, problem in finding.reader_of(format).differing_inputs(named, self._files):
            yield FoundLog(format.name, name, self._roles[name], self._files[name], problem=problem)

    def _file_logs(self, signed: dict[str, tuple[str, ...]]) -> Iterator[FoundLog]:
        samples = defaultdict(list)
        for name in filter(near_misses.is_named_as_samples, self._files if signed else ()):
            samples[posixpath.dirname(name)].append(self._files[name])
        for name, formats in signed.items():
            if all(format_named(format).folder for format in formats):
                continue
            # A copy of a log may lie beside other samples.
            is_copy = self._files[name] in self._own.judged and not self._is_misbound(name)
            if is_copy and self._own.counted.issuperset(samples[posixpath.dirname(name)]):
                continue
            if found := self._file_log(name):
                if is_copy and (not found.case or self._has_nothing_new(found.case.run)):
                    continue
                if not found.not_judged:
                    self._own.judged.add(found.digest)
                    self._own.counted.update(found.case.run.digests() if found.case else ())
                yield found

    def _is_misbound(self, name: str) -> bool:
        role = self._roles[name]
        return role in NEVER_A_LOG and self._case.run.bindings[role].expected == self._files[name]

    def _has_nothing_new(self, log: Run) -> bool:
        prefix = f"{format_named(log.formats[0]).lines_role}_"
        return self._own.counted.issuperset(
            b.expected for r, b in log.bindings.items() if r.startswith(prefix) and b.expected
        )

    def _folder_log(self, log: finding.FolderLog, name: str) -> tuple[FoundLog, list[Binding]]:
        """With the bindings that it would declare."""
        found = FoundLog(log.format.name, log.place or name, self._roles[name], self._files[name])
        if why := self._own.why_not_its_own(name):
            return replace(found, not_judged=why), []
        if failure := log.summary_failure or (None if self._own.is_loose(name) else log.failure):
            return replace(found, problem=f"{found.place} {failure}"), []
        if log.lacks:
            return replace(found, not_judged=f"it lacks {log.lacks}"), []
        records = finding.reader_of(log.format).records
        if self._own.is_loose(name) and not any(fnmatchcase(member, records) for member in log.members):
            return replace(found, not_judged="its per-sample records are not bound"), []
        recount, listing = finding.recount(log.format, log.members, self._source), log.digest
        # The tasks and patches that it names are not bound by this run.
        (run,) = finding.declare(log.format, replace(recount, bindings=[]), listing, found.place, None).runs
        readings = {digest: self._evidence.readings[digest] for digest in log.members.values()}
        evidence = Evidence(
            readings=readings | {listing: Reading("ok")},
            trees={listing: log.members},
            recounts={listing: recount.facts()},
        )
        case, no_score = self._case_of(run, log.format), self._own.why_no_score(name)
        found = replace(found, case=case, evidence=evidence, no_score=no_score, secrets=recount.secrets)
        return found, recount.bindings

    def _file_log(self, name: str) -> FoundLog | None:
        digest = self._files[name]
        found = FoundLog(self._evidence.signed[digest][0], name, self._roles[name], digest)
        why = self._own.why_not_its_own(name)
        with tempfile.SpooledTemporaryFile(_IN_MEMORY) as file:
            copied = self._source.scan([digest], lambda _, stream: sum(map(file.write, stream.chunks())))
            if copied[digest].state != "ok":
                return replace(found, problem=f"{name} became {copied[digest].state} while it was read")
            # Under such a name it is read whatever its size or ending.
            basename = re.sub(r"\.(jsonl|ndjson)$", "", posixpath.basename(name))
            document, format = Document(cast(BinaryIO, file), digest, name, f"manifest {basename}"), None
            try:
                format = recognise(document)
                if not format or not format.is_harness_log:
                    return None
                declaration = None if why else read_manifest(document)
            except InputError as error:
                if not format and not _is_meant_as_log(document, name, self._evidence.signed[digest]):
                    return None
                problem = re.sub(r"\. [^.]*--raw.*", "", mask_text(str(error)))
                why = self._own.why_it_may_be_broken(name)
                return replace(found, not_judged=why) if why else replace(found, problem=problem)
        found = replace(found, format=format.name, no_score=self._own.why_no_score(name))
        if not declaration:
            return replace(found, not_judged=why)
        found = replace(found, secrets=declaration.secrets)
        run = self._neighbours.filled(declaration, format, name)
        case = self._case_of(run, format)
        # What was purged is judged as the run's own file. A copy in an archive is still there to be read.
        evidence = read_bindings(self._source, MemoryLedger(()), [case])
        samples = [b.expected for b in run.bindings.values() if b.role.startswith(f"{format.lines_role}_")]
        facts = evidence.inspections[digest].facts if digest in evidence.inspections else {}
        if "fork" in facts and not (declaration.companions and any(samples)):
            why = f"it is of {facts['fork']}, whose samples prov cannot count"
        elif samples and not any(samples) and "has_samples" not in facts and self._own.is_loose(name):
            why = "its per-sample records are not bound under their own names"
        if why and not self._is_misbound(name):
            return replace(found, not_judged=why)
        if any(rule.each for rule in case.rules):
            from .each import gather_records

            gather_records(self._source, [case], evidence)
        return replace(found, case=case, evidence=evidence)

    @cached_property
    def _neighbours(self) -> Neighbours:
        """Not before archives are unpacked, which adds files and changes the source."""
        return Neighbours(self._source, self._case.run, self._evidence.signed, self._own)

    def _case_of(self, run: Run, format: Format) -> Case:
        policy = for_a_further_log(self._case, format, run)
        history = History(MemoryLedger(()), run.id)
        # A log has none of the history, group or signatures of the run that holds it.
        blank = Case(history, run, None, policy, [], self._case.state, [], policy.name)
        return blank.with_record(run, run.manifests[0].digest)


def _is_meant_as_log(document: Document, name: str, formats: tuple[str, ...]) -> bool:
    """Of a file that cannot be parsed, whether its first bytes show a sign, and not only a hint."""
    head = document.head[:SIGNS_BYTES].replace(b"\0", b"")
    signs = (sign for format in formats for sign in format_named(format).signs)
    return not name.endswith((".jsonl", ".ndjson")) and any(all(p in head for p in sign) for sign in signs)


def _holds(place: str, name: str) -> bool:
    return not place or name == place or name.startswith(f"{place}/")
