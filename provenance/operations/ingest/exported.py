"""Keeping an export from declaring its run again with a better verdict than it had."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from provenance.common import limits
from provenance.formats.document import Document
from provenance.formats.exports import FailedExport, failed_export, opens_as_record, read_record, record_in
from provenance.formats.near_misses import EXPORTED_RECORD
from provenance.model.records import Binding
from provenance.store import InputError, Intake
from provenance.verifier.kinds import sort_of

_MODEL_PARTS = ("policy", "config", "tokenizer", "template", "chat_template")
_ADVICE = "Bring the run over with `prov pull` or `prov release import`. --raw stores the files"
_MAY_BE_RENAMED = re.compile(r"\.json|prov-run", re.IGNORECASE)
# An export has few files at its top, and a large ingest must not open all of its own again.
_FOLDERS_SEARCHED, _FILES_SEARCHED = 256, 64


def refuse_record(document: Document) -> None:
    """As a manifest, an export's record would lose the crash, exclusion or policy that refused its run."""
    if (document.opening.startswith("{") or opens_as_record(document.head)) and record_in(document.json):
        document.fail("", f"this is prov's own record of a run, without its history. {_ADVICE}")


def refuse_failed_exports(intake: Intake) -> None:
    """The logs of a command that failed must not declare a run that knows nothing of the failure."""
    for record, failed in failed_exports(intake):
        folder = os.path.relpath(record.parent)
        raise InputError(f"By its {record.name}, {folder} is the export of {failed.kind}. {_ADVICE}.")


def export_warnings(intake: Intake) -> Iterator[str]:
    """The exported run may have been refused or excluded, which its files do not show."""
    places = {path[: path.rfind("/") + 1] for path in intake.files}
    for folder in sorted({folder for place in places for folder in (Path(place), *Path(place).parents)}):
        if os.path.isfile(folder / EXPORTED_RECORD):
            yield (
                f"{os.path.relpath(folder)} is an export. A run that is made of its files lacks the claims, "
                f"policy and exclusions of the exported one, and may get another verdict. {_ADVICE}."
            )


def refuse_failed_outputs(intake: Intake, bindings: Iterable[Binding], *, are_declared: bool = False) -> None:
    """Nor may they be bound by hand, unless as a model: a checkpoint outlives the command that crashed."""
    if not (exports := list(failed_exports(intake))):
        return
    results = {binding.expected: binding.role for binding in bindings if not _is_of_a_model(binding.role)}
    taken = {path: stored.digest for path, stored in (intake.files | intake.folders).items()}
    for record, failed in exports:
        given = [Path(path) for path, digest in taken.items() if digest in failed.inputs]
        for path, digest in taken.items():
            is_output = lies_in(path, record.parent) and not any(map(Path(path).is_relative_to, given))
            if is_output and digest in results:
                if are_declared and _is_listed_part(path, record.parent, results[digest]):
                    continue
                raise InputError(
                    f"{os.path.relpath(path)} is from the export of {failed.id}, {failed.kind}, "
                    f"so it is not bound as {results[digest]}. See {os.path.relpath(record)}. {_ADVICE}."
                )


def _is_listed_part(path: str, export: Path, role: str) -> bool:
    """A list of checksums gives each file of the exported model its path as its role."""
    exported_as = os.path.relpath(path, export).partition("/")[0]
    return _is_of_a_model(exported_as) and f"_{exported_as}_" in f"_{role}"


def lies_in(path: str, folder: Path) -> bool:
    return Path(path).is_relative_to(folder) or Path(os.path.realpath(path)).is_relative_to(folder)


def _is_of_a_model(role: str) -> bool:
    return sort_of(role) == "model" or role.removeprefix("model_") in _MODEL_PARTS


def failed_exports(intake: Intake) -> Iterator[tuple[Path, FailedExport]]:
    """The record of each failed command whose export lies around the files, with that run."""
    places = {path[: path.rfind("/") + 1] for path in intake.files}
    parents = {Path(find(place)) for place in places for find in (os.path.abspath, os.path.realpath)}
    folders = {folder for parent in parents for folder in (parent, *parent.parents)}
    for rank, folder in enumerate(sorted(folders, key=lambda folder: (len(folder.parts), folder))):
        names: list[str] = []
        with suppress(OSError):
            names = os.listdir(folder) if rank < _FOLDERS_SEARCHED else []
        renamed = sorted(name for name in names if _MAY_BE_RENAMED.search(name) and name != EXPORTED_RECORD)
        for name in [EXPORTED_RECORD, *(renamed if len(renamed) <= _FILES_SEARCHED else ())]:
            if failed := _failure(folder / name, None if name == EXPORTED_RECORD else set(names) - {name}):
                yield folder / name, failed
                break


def _failure(record: Path, neighbours: set[str] | None) -> FailedExport | None:
    with suppress(OSError):
        if record.is_file() and record.stat().st_size <= limits.MANIFEST_BYTES:
            with record.open("rb") as file:
                if neighbours is None or opens_as_record(file.peek()):
                    return failed_export(read_record(file.read()), neighbours)
    return None
