"""Claims that were read from a bound JSON file, and reading them there again."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from provenance.artifacts import Request, inspect
from provenance.common import limits
from provenance.common.names import brief, nearest
from provenance.model.merging import same
from provenance.model.records import Run
from provenance.store import InputError, Members, Source, Stream

from . import advice
from .evidence import Evidence
from .scoring import FromPolicy, numbers_in
from .verdict import Check, Verdict

CHECK = "claims_match_their_files"

_POINTER = re.compile(r"(?:/(?:[^/~]|~[01])*+)*+")
_INDEX = re.compile(r"0|[1-9][0-9]{0,17}")


class ClaimSource(NamedTuple):
    """`ROLE:/pointer`, or `ROLE/NAME:/pointer` for a file in a folder. The pointer is as in RFC 6901."""

    role: str
    name: str
    pointer: str

    @classmethod
    def parse(cls, text: str) -> "ClaimSource":
        # A file's name may hold a colon, as in a time, but no folder's name is likely to end with one.
        file, colon, rest = text.partition(":/")
        pointer = f"/{rest}"
        if not colon and text.endswith(":"):
            file, colon, pointer = text[:-1], ":", ""
        if not (file and colon and _POINTER.fullmatch(pointer)):
            raise InputError(
                f"Expected ROLE:/json/pointer, found {text}. In a key, write ~ as ~0 and / as ~1."
            )
        role, _, name = file.partition("/")
        return cls(role, name, pointer)

    @property
    def file(self) -> str:
        return f"{self.role}/{self.name}" if self.name else self.role

    def __str__(self) -> str:
        return f"{self.file}:{self.pointer}"

    def digest_in(self, run: Run, trees: Mapping[str, Members]) -> str:
        binding = run.bindings.get(self.role)
        if not binding or not binding.expected or binding.kind == "commit":
            raise InputError(f"the run binds no file as {self.role}.{nearest(self.role, run.bindings)}")
        members = trees.get(binding.expected)
        if members is None and not self.name:
            return binding.expected
        if not self.name:
            raise InputError(
                f"{self.role} is a folder. Name a file in it, as {self.role}/NAME:{self.pointer}"
            )
        if not members or self.name not in members:
            raise InputError(f"{self.role} holds no file {self.name}.{nearest(self.name, members or ())}")
        return members[self.name]


class Found(NamedTuple):
    value: Any = None
    problem: str | None = None
    """Worded to follow the file's name."""


def read_pointers(stream: Stream, pointers: Iterable[str]) -> dict[str, Found]:
    seen = inspect(stream, Request(text=True, keep=True))
    if seen.problem:
        problem = seen.problem
    elif seen.format != "json":
        problem = "is not one JSON document"
    elif "document" not in seen.facts:
        most = f"{limits.HELD_JSON_BYTES >> 20} MiB or {limits.HELD_JSON_VALUES:,} values"
        problem = f"has more than {most}, which is too much to read a claim from"
    else:
        return {pointer: _follow(pointer, seen.facts["document"]) for pointer in pointers}
    return dict.fromkeys(pointers, Found(problem=problem))


def _follow(pointer: str, value: Any) -> Found:
    for step in pointer.split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and _INDEX.fullmatch(key) and int(key) < len(value):
            value = value[int(key)]
        else:
            hint = nearest(key, value) if isinstance(value, dict) else ""
            return Found(problem=f"has nothing at {pointer}" + f".{hint}" * bool(hint))
    # Claims hold NaN and the infinities as text.
    return Found(json.loads(json.dumps(value), parse_constant=str))


def gather_claims(source: Source, runs: Iterable[Run], evidence: Evidence) -> None:
    wanted: dict[str, set[str]] = defaultdict(set)
    for run in runs:
        folders = evidence.folders(run)
        for text in run.claims_from.values():
            try:
                place = ClaimSource.parse(text)
                digest = place.digest_in(run, folders)
            except InputError:
                continue  # The check says why.
            if evidence.readings[digest].state == "ok":
                wanted[digest].add(place.pointer)
    readings = source.scan(wanted.keys(), lambda digest, stream: read_pointers(stream, wanted[digest]))
    evidence.pointed.update((digest, reading.seen) for digest, reading in readings.items() if reading.seen)


def check_claims(run: Run, evidence: Evidence, verdict: Verdict, scores: FromPolicy) -> None:
    """A number that is found again is a score, whatever its name."""
    unmet = {binding.role: binding.status for binding in verdict.bindings if not binding.met}
    matched = []
    for key, text in sorted(run.claims_from.items()):
        places = [place for place, _, _ in numbers_in((), {key: run.claims.get(key)})]
        scores.own_checks.update(places)
        try:
            source = ClaimSource.parse(text)
            if status := unmet.get(source.role):
                withheld, detail = status == "withheld", f"{key} needs {source.role} ({status})"
                verdict.checks.append(Check(CHECK, False, detail, withheld=withheld, blocked=not withheld))
                continue
            problem = _difference(run, key, source, evidence)
        except InputError as error:
            problem = str(error)
        if problem:
            verdict.checks.append(Check(CHECK, False, f"{key}: {problem}", advice.read_claim(run, key)))
        else:
            matched.append(f"{key} in {text}")
            scores.checked_claims |= dict.fromkeys(places, (source.role, False, ()))
    if len(matched) == len(run.claims_from):
        verdict.checks.append(Check(CHECK, True, ", ".join(matched)))


def _difference(run: Run, key: str, source: ClaimSource, evidence: Evidence) -> str | None:
    in_file = evidence.pointed.get(source.digest_in(run, evidence.folders(run)), {})
    found = in_file.get(source.pointer, Found(problem="could not be read"))
    if found.problem:
        return f"{source.file} {found.problem}"
    if key not in run.claims or not same(run.claims[key], found.value):
        return f"the run claims {brief(run.claims.get(key))}, and {source} is {brief(found.value)}"
    return None
