"""Declaring a run for each harness log that is a whole folder, among the files that were ingested."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from fnmatch import translate
from pathlib import Path
from typing import NamedTuple

from provenance.common import limits
from provenance.common.names import checked_name, some
from provenance.formats import eval_sets, registry
from provenance.formats.document import Declaration
from provenance.store import Intake, Look, Reading, Source, put_listing, scan_files

_LISTS_OF_LOGS = ("logs.json", "listing.json", "eval-set.json")
_TRIED = [name for format in registry.FORMATS if format.folder for name in format.folder.tried]
_is_tried = re.compile("|".join(map(translate, _TRIED))).match


class FolderRuns(NamedTuple):
    declared: list[tuple[Path, Declaration]]
    owned: set[str]
    """The digests of files that belong to these logs, and so are no manifests of their own."""


class _Files(Source):
    """The files where they lie, since the batch that holds them cannot be read until it is published."""

    def __init__(self, intake: Intake) -> None:
        self._paths = {stored.digest: path for path, stored in intake.files.items()}

    def scan(self, digests: Collection[str], look: Look | None = None) -> dict[str, Reading]:
        return scan_files({digest: Path(self._paths[digest]) for digest in digests}, look)


def folder_runs(intake: Intake, run_id: str | None, warn: Callable[[str], None]) -> FolderRuns:
    found = FolderRuns([], set())
    signed = {path[1:]: formats for path in intake.files if (formats := _signs(path))}
    if not signed:
        return found
    from provenance.formats import finding
    from provenance.formats.folder import Folder

    source = _Files(intake)
    files = {path[1:]: stored.digest for path, stored in intake.files.items()}
    signed_digests = {files[name] for name in signed}
    logs = finding.folder_logs(Folder(files, source), signed)
    for log in logs:
        if any(other.is_agents_work(f"{log.place}/") for other in logs if log.place.startswith(other.place)):
            continue
        path = Path(os.path.relpath(f"/{log.place}"))
        if log.lacks or len(log.members) == 1:
            lacks = log.lacks or "its other files"
            warn(f"{path}: this {log.format.name} log lacks {lacks}. Ingest the folder that holds it all.")
            continue
        listing, name = put_listing(intake.batch, log.members), os.path.basename(log.place) or "run"
        recount = finding.recount(log.format, log.members, source)
        for content in recount.contents:
            intake.batch.put_bytes(content)
        if recount.secrets:
            warn(f"{path} holds what looks like a key or password, at {some(recount.secrets, 3)}.")
        chosen = checked_name(run_id, "--id") if run_id else None
        found.declared.append((path, finding.declare(log.format, recount, listing, name, chosen)))
        found.owned.update(d for member, d in log.members.items() if "/" in member or d in signed_digests)
    return found


def lost_logs(intake: Intake) -> Iterator[str]:
    """Each log of an eval set declares a run of its own, so no verdict would tell of a task that has none."""
    for folder in intake.folders.values():
        for name, file in folder.files.items():
            if name.endswith(_LISTS_OF_LOGS) and (lost := _listed_and_gone(file.path, folder.files)):
                yield f"{os.path.relpath(file.path)} lists {some(lost, 3)}, and no such log is there."


def _listed_and_gone(path: str, names: Collection[str]) -> list[str]:
    with open(path, "rb") as file:
        if eval_sets.is_plan(head := file.read(registry.SIGNS_BYTES)):
            return eval_sets.unlogged_tasks(head + file.read(limits.MANIFEST_BYTES), [], names) or []
        if eval_sets.is_index_of_logs(head):
            return list(eval_sets.absent_logs(head + file.read(limits.MANIFEST_BYTES), names) or ())
    return []


def _signs(path: str) -> tuple[str, ...]:
    name = path.rpartition("/")[2]
    if not name.endswith(".json") or not _is_tried(name):
        return ()
    with open(path, "rb") as file:
        formats = registry.signs_of(file.read(registry.SIGNS_BYTES))
    return tuple(name for name in formats if registry.format_named(name).folder)
