"""A model, video or transcript that is packed. Past the limits, only names and sizes inside count."""

import re
from collections import defaultdict
from collections.abc import Callable

from provenance.artifacts import Inspection, stand_ins
from provenance.artifacts.hub_cache import as_snapshots
from provenance.common.names import some

from . import advice
from .case import Case
from .file_names import (
    COMPRESSED,
    NEVER_A_MODEL,
    holds_data,
    is_bookkeeping,
    is_cached,
    may_be_weights,
    may_hold_turns,
    may_hold_video,
)
from .files import File, as_needed
from .folders import folder_problems, has_weights, is_office_document, member_problems
from .kinds import PACKINGS, is_shard_index, is_text, is_weights, sort_of
from .promises import broken_promise
from .verdict import Check, Verdict

_UNOPENED = ("seven_zip", "lz4")
_NOT_COUNTED = " (empty files and Git LFS pointers do not count)"


Problem = Callable[[File], str | bool | None]
"""What is wrong with a folder's file by its own inspection."""


def check_archives(files: list[File], case: Case, verdict: Verdict, problem_of: Problem) -> list[File]:
    """Add checks and notes, and return the files inside, so that their shards can be counted."""
    unchecked: list[str] = []
    unopened: list[str] = []
    packed: dict[str, list[tuple[File, list[File]]]] = defaultdict(list)
    for file in filter(_is_packed_data, files):
        check = f"{file.role}_is_whole"
        if any(made.name == check and not made.passed for made in verdict.checks):
            continue
        read = _read_files(file)
        # Boosted trees may have any name.
        own = [member for member in read if member.inspection.looks_like == stand_ins.TREES]
        lack = None if sort_of(file.role) == "model" and any(map(has_weights, own)) else _lack(file)
        if problem := lack or (_fault_inside(file, read, problem_of) if read else _fault_unpacked(file)):
            verdict.checks[:] = [made for made in verdict.checks if made.name != check]
            verdict.checks.append(Check(check, False, problem, advice.amend(case.run, file.role), newer=True))
            continue
        (unopened if file.inspection.format in _UNOPENED else unchecked).append(file.path)
        packed[file.role].append((file, read or _listed_files(file)))
    if unchecked:
        verdict.notes.append(
            f"packed, so the content of the files inside was not checked in full: {some(unchecked)}"
        )
    if unopened:
        verdict.notes.append(
            f"packed in a way that prov does not open, so it may hold anything: {some(unopened)}"
        )
    return [member for archives in packed.values() for member in _as_one_folder(archives)]


def _as_one_folder(archives: list[tuple[File, list[File]]]) -> list[File]:
    """The archives of a folder may share the shards out, so it takes the files of all of them."""
    if any(archive.inspection.members is None for archive, _ in archives):
        return []
    outer = archives[0][0].tree
    inside = {member.name: member for _, members in archives for member in members}
    tree = {name: member.digest for name, member in inside.items()} | outer
    return [member._replace(tree=tree) for name, member in inside.items() if name not in outer]


def _listed_files(archive: File) -> list[File]:
    names = archive.inspection.members or ()
    return [File(archive.role, name, "", Inspection("other"), {}, False) for name in names]


def _lack(file: File) -> str | None:
    """A folder's archives are judged with the rest of the folder."""
    names, sort = file.inspection.members, sort_of(file.role)
    if names is None or file.tree or sort == "lines":
        return None
    if sort in ("model", "video") and is_office_document(file):
        return f"{file.role} is an office document, not a {sort}"
    if sort != "model" and _is_checkpoint(file, names):
        return f"{file.role} is a model's checkpoint, not a {sort}"
    may_hold = may_be_weights if sort == "model" else may_hold_turns
    own = [name for name in names if not (is_weights(file.role) and _needs_a_model(name))]
    if may_hold_video(names) if sort == "video" else any(map(may_hold, own)):
        return None
    held = f"only {some(names)}" if names else "nor any other file"
    return f"{file.role} is an archive with no {'weights' if sort == 'model' else sort}, {held}{_NOT_COUNTED}"


def _is_checkpoint(file: File, names: tuple[str, ...]) -> bool:
    """`torch.save` may hold rollouts too, and frames, of which only a name tells."""
    if file.inspection.facts.get("type") or "model.weights.h5" in names:
        return True
    is_named = re.search("frame|video", file.base_name) or (names and names[0].endswith(".npy"))
    return sort_of(file.role) == "video" and _is_one_model_file(names) and not is_named


def _read_files(archive: File) -> list[File]:
    """The files inside, if they were read and are files in their own right."""
    role, inside = archive.role, archive.inspection.inside or {}
    if "" in inside or is_office_document(archive) or _is_one_model_file(tuple(inside)):
        return []
    if list(inside) == [own := archive.name.rpartition("/")[2]]:  # pandas gives it the name of its tar.
        inside = {re.sub(r"\.tar(?:\.\w+)?$", "", own): inside[own]}
    # They were not hashed one by one, so their places tell them apart.
    tree = {name: f"{archive.digest}/{name}" for name in as_snapshots(inside)}
    files = []
    for name, place in tree.items():
        found, size = inside[name]
        was_parsed = is_text(role) or is_shard_index(name)
        files.append(as_needed(File(role, name, place, found, tree, was_parsed, size)))
    return files


def _fault_inside(archive: File, files: list[File], problem_of: Problem) -> str | None:
    """They are judged as those of a folder are."""
    problems = [f"{file.name} {problem}" for file in files if (problem := problem_of(file))]
    problems = problems or (member_problems if archive.tree else folder_problems)(archive.role, files)
    return f"inside {archive.path}, {some(problems, 3)}" if problems else None


def _fault_unpacked(packed: File) -> str | None:
    """Of a compressed file that is no tar."""
    found, _ = (packed.inspection.inside or {}).get("", (None, 0))
    if not found and packed.inspection.is_plain_text and not is_text(packed.role):
        found = Inspection("other", looks_like=packed.inspection.looks_like)
    name = COMPRESSED.sub("", packed.name)
    if not found or (packed.tree and not holds_data(packed.role, name)):
        return None
    problem = found.problem or broken_promise(packed._replace(name=name, inspection=found, was_parsed=False))
    return problem and f"{packed.path}, unpacked, {problem}"


def _needs_a_model(path: str) -> bool:
    name = path.rpartition("/")[2].lower()
    return "mmproj" in name or bool(NEVER_A_MODEL.fullmatch(name))


def _is_packed_data(file: File) -> bool:
    found, sort = file.inspection, sort_of(file.role)
    if not sort or is_bookkeeping(file.name) or is_cached(file.name):
        return False
    if found.format != "zip":
        return found.format in PACKINGS
    if found.members is None:
        return sort != "model" or file.name.lower().endswith(".zip")
    return sort != "model" or not _is_one_model_file(found.members)


def _is_one_model_file(members: tuple[str, ...]) -> bool:
    """Whether an archive is PyTorch's, Keras's or NumPy's own format, and not a packed folder."""
    inner = {name.partition("/")[2] for name in members}
    is_torch = "data.pkl" in inner and not inner.isdisjoint(("version", ".data/version"))
    is_keras = {"model.weights.h5", "metadata.json"} <= set(members)
    is_torch |= {"sys_info", "pickle", "storages"} <= set(members)  # Its first format was a tar.
    return is_torch or is_keras or (bool(members) and all(name.endswith(".npy") for name in members))
