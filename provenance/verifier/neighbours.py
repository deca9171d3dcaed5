"""Which of a run's files are the samples of a harness log among them, though they may have been renamed."""

import posixpath
import re
from collections.abc import Mapping
from functools import cached_property

from provenance.artifacts import Request
from provenance.common import limits
from provenance.common.names import role_of, words
from provenance.formats import near_misses
from provenance.formats.document import Declaration
from provenance.formats.format import Format
from provenance.formats.registry import SIGNS_BYTES, inspect
from provenance.formats.renamed_samples import own_samples
from provenance.model.records import Binding, Run
from provenance.store import Source

from .run_files import RunFiles


class Neighbours:
    def __init__(
        self, source: Source, run: Run, signed: Mapping[str, tuple[str, ...]], own: RunFiles
    ) -> None:
        self._source, self._run, self._signed = source, run, signed
        self._own, self._files = own, own.digests

    def filled(self, declaration: Declaration, format: Format, name: str) -> Run:
        """Fill a log's roles from the run's role of that name, or else from the files around the log."""
        (run,) = declaration.runs
        paths = {binding.role: str(binding.path) for _, binding in declaration.companions}
        for role, binding in run.bindings.items():
            if binding.expected or not (role in paths or role.startswith(f"{format.lines_role}_")):
                continue
            own = self._run.bindings.get(role)
            # A log that was bound on its own would be excused if it had no samples.
            if (
                own
                and role in paths
                and not self._own.is_loose(name)
                and self._is_of_another_attempt(own, paths[role])
            ):
                own = None
            beside = posixpath.join(posixpath.dirname(name), paths.get(role, ""))
            digest = (
                self._files.get(beside)
                or (own and own.expected)
                or self._renamed(role, name, paths.get(role))
            )
            run.bindings[role] = binding._replace(expected=digest or None)
        samples = [b for role, b in run.bindings.items() if role.startswith(f"{format.lines_role}_")]
        if len(samples) == 1 and not samples[0].expected:
            run.bindings[samples[0].role] = samples[0]._replace(expected=self._only_samples(run))
        return run

    def _is_of_another_attempt(self, bound: Binding, expected_name: str) -> bool:
        name = posixpath.basename(bound.path or "")
        is_named_otherwise = near_misses.is_named_as_samples(name) and name != expected_name
        return is_named_otherwise or bound.expected in self._own.counted

    def _only_samples(self, log: Run) -> str | None:
        """The run's one file of samples that neither its name nor its rows give to another log."""
        signed = self._signed
        unnamed = {
            d
            for n, d in self._files.items()
            if signed.get(d) == () and not near_misses.is_named_as_samples(n)
        }
        heads = self._source.scan(
            unnamed, lambda _, stream: near_misses.opens_as_samples(stream.peek(SIGNS_BYTES))
        )
        found = [
            digest for digest, reading in heads.items() if reading.seen and digest not in self._own.counted
        ]
        facts = self._source.scan(
            found, lambda _, stream: inspect(stream, Request(text=True, keep=True)).facts
        )
        results = {d for d in self._files.values() if found and log.formats[0] in signed.get(d, ())}
        stated = self._source.load(results, limits.MANIFEST_BYTES).values()
        own = own_samples(log.claims, {digest: facts[digest].seen for digest in found}, stated)
        return own[0] if len(own) == 1 else None

    @cached_property
    def _names_as_roles(self) -> dict[str, str]:
        return {name: role_of(words(posixpath.basename(name))) for name in self._files}

    def _renamed(self, role: str, log: str, path: str | None) -> str | None:
        """The one file with the expected name elsewhere, or named after the role and of no other log."""
        # Where the log says which attempt its samples are of, those of another attempt will not do.
        names = (
            [n for n in self._files if posixpath.basename(n) == path]
            if path
            else self._named_after(role, log)
        )
        candidates = {self._files[name] for name in names}
        return min(candidates) if len(candidates) == 1 else None

    def _named_after(self, role: str, log: str) -> list[str]:
        named = re.compile(rf"{re.escape(role)}(_\d{{4}}_\d\d_\d\d\w*)?_jsonl")
        alike = [name for name, as_role in self._names_as_roles.items() if named.fullmatch(as_role)]
        return [name for name in alike if posixpath.dirname(name) == posixpath.dirname(log)] or [
            name
            for name in alike
            if not (self._own.why_not_its_own(name) or near_misses.results_among([name, *self._own.results]))
        ]
