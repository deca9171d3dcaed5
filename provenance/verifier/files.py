"""The stored files behind a role, each as this run needs it inspected."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from provenance.artifacts import Inspection, signatures, stand_ins
from provenance.common import limits
from provenance.store import Members

from .case import Case
from .evidence import Evidence
from .kinds import PACKINGS, describes_a_model, is_named_json, is_shard_index, is_text, sort_of
from .requests import for_a_binding, for_a_member

_BAD_JSON = "cut short|bad JSON(?!.*twice)"
_TABLES = (".avro", ".orc")
_HINTED = (".xml", ".msgpack", ".ubj", *_TABLES)
# Orbax and Zarr write an index after their zstd frames.
_ARRAY_DATA = re.compile(r"(?:^|/)(?:d/[0-9a-f]{32}|c(?:/\d+)*)$")


class File(NamedTuple):
    role: str
    name: str
    """Its name in a tree, or its declared path."""
    digest: str
    """Inside an archive, its place there, or nothing if only its name was read."""
    inspection: Inspection
    tree: Members
    """All the files of its folder. Empty if it is bound on its own."""
    was_parsed: bool
    """Whether this run needs it read as JSON."""
    size: int = 0
    is_whole_json: bool = False
    """Whether it is named as JSON, and is."""

    @property
    def path(self) -> str:
        return f"{self.role}/{self.name}" if self.tree else self.role

    @property
    def base_name(self) -> str:
        """Less the query that wget leaves on it."""
        return self.name.rpartition("/")[2].partition("?download=")[0].lower()

    @property
    def is_own_page(self) -> bool:
        is_page = self.inspection.looks_like == stand_ins.WEB_PAGE
        return is_page and is_text(self.role) and bool(re.search(r"\.html?(?:\.gz)?$", self.base_name))

    @property
    def is_lines(self) -> bool:
        """Cut to one line, JSON Lines are one JSON value. Only the name can say that it was meant as one."""
        may_be = "records" in self.inspection.facts and not is_named_json(self.name)
        return may_be or self.inspection.format == "jsonl"


def files_of(role: str, digest: str, case: Case, evidence: Evidence) -> Iterator[File]:
    if tree := evidence.members(case.run, binding := case.run.bindings[role]):
        from .members import inspected
    for name, member in (inspected(role, tree) if tree else {binding.path or "": digest}).items():
        found, size = evidence.inspections[member], evidence.readings[member].size
        if evidence.as_asked and (tree or found.format != "listing"):
            request = for_a_member(role, name) if tree else for_a_binding(binding, case)
            found = evidence.as_asked.get((member, request), found)
        is_packed = bool(found.format in PACKINGS or found.facts.get("compression"))
        is_read = role in case.roles_read and not (is_packed and sort_of(role) in ("model", "video"))
        was_parsed = is_text(role) or (is_shard_index(name) if tree else is_read)
        yield as_needed(File(role, name, member, found, tree, was_parsed, size))


def as_needed(file: File) -> File:
    role, name, _, found, tree, was_parsed, size, _ = file
    if "junk after" in (found.problem or "") and _ARRAY_DATA.search(name):
        found = Inspection("other")
    # Other files named .json may have comments, but a model and its settings may not.
    is_strict = (sort := sort_of(role)) == "model" and (not tree or describes_a_model(name))
    is_faulty = re.search(_BAD_JSON if is_strict else "cut short", found.problem or "")
    is_other = is_strict and found.format in ("other", *signatures.FILE_TYPES)
    is_json = is_named_json(name, or_lines=not sort) and bool(sort or size <= limits.NAMED_JSON_BYTES)
    if is_json and not was_parsed and (is_faulty or is_other or found.is_compression_broken):
        was_parsed, found = True, replace(found, is_newer=True)
    # Among transcripts, a model's answer may well be cut XML.
    if found.cut and (sort in ("model", "video") or name.endswith(_TABLES if tree else _HINTED)):
        return file._replace(inspection=replace(found, problem=found.cut), was_parsed=True)
    is_whole = is_json and found.format == "json" and not found.problem
    found = found if was_parsed else _unparsed(found)
    return file._replace(inspection=found, was_parsed=was_parsed, is_whole_json=is_whole)


def _unparsed(found: Inspection) -> Inspection:
    """What stands of a file that was read as text, where its role does not need it to be JSON."""
    if compression := found.facts.get("compression"):
        packed = Inspection(
            compression, looks_like=found.looks_like, members=found.members, inside=found.inside
        )
        if found.problem and not found.is_compression_broken:
            return replace(packed, uncertainty="it was not unpacked to its end")
        return replace(packed, problem=found.problem, uncertainty=found.uncertainty, is_newer=True)
    if found.format in ("json", "jsonl", "other") or found.log_of:
        return replace(found, format="other", problem=None, summary=None, log_of=None)
    return found
