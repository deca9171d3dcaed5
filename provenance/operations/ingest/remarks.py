"""What only an ingest can see of a folder or file, and a later reader of its runs should know."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from provenance.common.names import some
from provenance.formats.near_misses import failed_runs
from provenance.model.entries import (
    OBJECT,
    RUN,
    Executable,
    ObjectRemarked,
    Remarked,
    Reviewed,
    Submitted,
    of_kind,
    read,
)
from provenance.model.history import History, load_records
from provenance.model.records import Run
from provenance.store import Entry, File, Intake, Session, sha256

from .exported import failed_exports, lies_in
from .hub_hashes import changed_files

_EMPTY = sha256(b"")
_NAMES_RECORDED = 50
_EXECUTABLES_RECORDED = 10_000
_DIFFERS = " does not hash to "
_FETCH_AGAIN = ". `hf download --force-download` fetches that again"
_HUB_ORIGIN = "its path named the Hugging Face"
_SNAPSHOT = re.compile(
    r"/(model|dataset|space|kernel)s--([\w.-]{1,200})/snapshots/([0-9a-f]{40})(?:/|$)", re.ASCII
)


class Remark(NamedTuple):
    path: str
    digest: str
    text: str
    """It goes into releases, so it holds no path of this machine."""


def remarks_on(intake: Intake, patterns: tuple[str, ...]) -> Iterator[Remark]:
    misnamed = changed_files(intake)
    for path, folder in intake.folders.items():
        for cause, names in zip((_as_typed(patterns), "skipping stray links"), folder.left_out, strict=True):
            if names:
                yield Remark(path, folder.digest, _left_out(cause, names))
        if failed := list(failed_runs(Path(path), folder.files)):
            yield Remark(path, folder.digest, _left_out("skipping the empty folders of failed runs", failed))
        for name, file in sorted(folder.files.items()) if misnamed else ():
            if file.path in misnamed:
                yield Remark(path, folder.digest, _differs(name, misnamed[file.path]))
    # A manifest may bind a folder's files one by one. An empty one has the digest of every other.
    members = {file.path for file in _files_in_folders(intake)} if misnamed else set()
    for path in sorted(path for path in misnamed if intake.files[path].size or path not in members):
        yield Remark(path, intake.files[path].digest, _differs(os.path.basename(path), misnamed[path]))
    # Such files may be bound, as a checkpoint is to go on from it. Whoever reads the run should know.
    for record, run in failed_exports(intake):
        text = f"it was taken from the export of {run.id}, {run.kind}"
        yield from (Remark(p, d, text) for p, d in _taken(intake).items() if lies_in(p, record.parent))


def warnings_of(remarks: Sequence[Remark]) -> list[str]:
    """What is said of a file and of its folder is said once."""
    said: dict[str, str] = {}
    for path, _, text in remarks:
        cause = text.partition(_DIFFERS)[2] or path + text
        said.setdefault(cause, f"{os.path.basename(path)}: {text}")
    return list(said.values())


def misplaced_patterns(intake: Intake, patterns: tuple[str, ...]) -> Iterator[str]:
    """For a pattern that was typed as a path from here, or from the root, and so left its files in."""
    for pattern in (pattern for pattern in patterns if "/" in pattern.rstrip("/")):
        for path, folder in intake.folders.items():
            for meant in {os.path.relpath(pattern, path), pattern.strip("/")}:
                if any(
                    fnmatchcase(name, meant) or fnmatchcase(name, f"{meant}/*") for name in folder.members
                ):
                    yield (
                        f"--exclude {pattern} did not leave out {os.path.basename(path)}/{meant}, which is "
                        f"stored. A pattern starts inside the folder: --exclude {quote(meant)}"
                    )


def _as_typed(patterns: tuple[str, ...]) -> str:
    return " ".join(f"--exclude {pattern}" for pattern in patterns)


def _left_out(cause: str, names: Iterable[str]) -> str:
    # A name that is not UTF-8 is a common reason to leave a file out.
    return f"{cause} left out {some(sorted(names), _NAMES_RECORDED)}".encode(
        errors="backslashreplace"
    ).decode()


def picked_files(intake: Intake, patterns: tuple[str, ...], runs: Sequence[Run]) -> Iterator[Entry]:
    """For the runs that bind a folder's files and not the folder, as a log or a manifest declares them."""
    for folder in intake.folders.values():
        if excluded := folder.left_out.excluded:
            text, members = (
                f"beside it, {_left_out(_as_typed(patterns), excluded)}",
                {*folder.members.values()},
            )
            for run in (run for run in runs if run.manifests and folder.digest not in run.digests()):
                if digest := next(filter(members.__contains__, run.digests()), None):
                    yield Remarked(subject=RUN + run.id, digest=digest, text=text).entry


def _taken(intake: Intake) -> dict[str, str]:
    """By path, the digest of each folder, and of each file that came in none."""
    members = {path for folder in intake.folders.values() for path in folder.stored}
    files = {path: stored.digest for path, stored in intake.files.items() if path not in members}
    return files | {path: folder.digest for path, folder in intake.folders.items()}


def _files_in_folders(intake: Intake) -> Iterator[File]:
    return (file for folder in intake.folders.values() for file in folder.files.values())


def hub_origins(intake: Intake) -> Iterator[Remark]:
    """For what was taken from a snapshot in a Hugging Face cache. The hub is not asked."""
    for path, digest in _taken(intake).items():
        # A folder may be given by a link to it. A file's own link leads on to the blobs, which say nothing.
        if found := _SNAPSHOT.search(os.path.realpath(path) if path in intake.folders else path):
            kind, repository, revision = found[1], found[2].replace("--", "/"), found[3]
            text = f"{_HUB_ORIGIN} {kind} {repository} at revision {revision}"
            yield Remark(path, digest, f"{text}; that was not checked")


def entries_for(
    remarks: Sequence[Remark], intake: Intake, runs: Sequence[Run], session: Session | None
) -> list[Entry]:
    """Each remark goes to the runs of this ingest that bind its object, or else to those that awaited it.

    It is kept with the object too, for the runs that declare that later.
    """
    brought = {folder.digest for folder in intake.folders.values()}
    entries = [entry for run in runs for entry in _inherited(session, run, brought)] if session else []
    for path, digest, warning in remarks:
        # The fix is for whoever ingests, and not for a later reader.
        text = warning.removesuffix(_FETCH_AGAIN)
        binders = [run.id for run in runs if digest in run.digests()]
        if not binders and session:
            from provenance.operations import index

            rows = index.query(session, "SELECT DISTINCT run_id FROM bindings WHERE expected = ?", [digest])
            binders = [run_id for (run_id,) in rows]
        entries += [Remarked(subject=RUN + run_id, digest=digest, text=text).entry for run_id in binders]
        # Other remarks on a file tell where it lay, and the same bytes may come again from elsewhere.
        is_of_a_folder = os.path.isdir(path) and not (binders and text.startswith(_HUB_ORIGIN))
        if is_of_a_folder or (_DIFFERS in text and digest != _EMPTY):
            entries.append(ObjectRemarked(subject=OBJECT + digest, text=text).entry)
    return [entry for entry in entries if not (session and _would_void_approvals(session, entry))]


def _inherited(session: Session, run: Run, brought: set[str]) -> Iterator[Entry]:
    """A run that brings a folder, or had it already, owes nothing to how another ingest picked its files."""
    for digest in run.digests():
        for remark in of_kind(ObjectRemarked, map(read, session.ledger.entries(OBJECT + digest))):
            if _DIFFERS in remark.text or not (digest in brought or _had(session, run.id, digest)):
                yield Remarked(subject=RUN + run.id, digest=digest, text=remark.text).entry


def _had(session: Session, run_id: str, digest: str) -> bool:
    records = load_records(session.objects, History(session.ledger, run_id).current)
    return any(digest in run.digests() for run in records.values())


def _would_void_approvals(session: Session, entry: Entry) -> bool:
    """A signature covers a run's remarks, and where a file lay is not worth the loss of one."""
    if not (isinstance(remark := read(entry), Remarked) and remark.text.startswith(_HUB_ORIGIN)):
        return False
    return any(
        isinstance(read(other), Submitted | Reviewed) for other in session.ledger.entries(entry.subject)
    )


def executables(intake: Intake, runs: Sequence[Run]) -> Iterator[Entry]:
    """A digest holds no mode, so this is all that `restore` and `export` know of one."""
    positions = {}
    for folder in intake.folders.values():
        modes = (folder.files[name].status.st_mode for name in sorted(folder.members))
        positions[folder.digest] = [str(position) for position, mode in enumerate(modes) if mode & 0o100]
    bound = {digest for run in runs for digest in run.digests()}
    plain = {file.path for file in _files_in_folders(intake) if not file.status.st_mode & 0o111}
    for path, stored in intake.files.items():
        if stored.digest in bound and path not in plain and os.access(path, os.X_OK):
            positions[stored.digest] = ["0"]
    for run in runs:
        for digest in filter(positions.get, run.digests()):
            found = tuple(positions[digest][:_EXECUTABLES_RECORDED])
            yield Executable(subject=RUN + run.id, digest=digest, positions=found).entry


def _differs(name: str, blob: str) -> str:
    return (
        f"{name}{_DIFFERS}{blob}, the hash that Hugging Face gave it, so it is not the published "
        f"file{_FETCH_AGAIN}"
    )
