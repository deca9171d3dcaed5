"""The checks of every policy: that models, videos, transcripts and timelines are what they claim to be."""

import re

from provenance.artifacts import signatures, stand_ins, summarise
from provenance.common import limits
from provenance.common.names import brief, some
from provenance.model.records import Run

from . import advice
from .case import Case
from .evidence import Evidence
from .files import File, files_of
from .kinds import PACKED_NAME, PACKINGS, describes_a_model, is_shard_index, is_weights, sort_of
from .promises import broken_promise
from .verdict import Check, Verdict

_SORT_OF_FORMAT = {"gguf": "model", "safetensors": "model", "mp4": "video"}
_MAY_BE_WEIGHTS = ("onnx", "zip", "pytorch", "pickle", "hdf5", "saved_model")
_ARCHIVES = ("zip", "tar", "seven_zip", "xz", "bzip2")
# Unless the role or name promises them: unpacking is slow, and the others often have data after them.
_CHECKED_BY_ROLE = ("gzip", "zstd", "lzma", "lz4", "joblib", "pickle", "gif", "ogg", "apng", "webp")
_MODEL_CLAIMS = ("model", "modelId", "model_id", "model_name", "modelName", "adapter")


def check_contents(case: Case, evidence: Evidence, verdict: Verdict) -> None:
    """Add checks and notes to a verdict whose bindings are already judged."""
    files: list[File] = []
    unread, lines = [], []
    recounted: set[str] = set()
    if case.run.formats or case.run.id in evidence.logs:
        from .recounted import recounted_paths

        recounted.update(recounted_paths(case, evidence, verdict))
    for result in verdict.bindings:
        if result.status != "ok" or result.kind == "commit" or not result.expected:
            continue
        own = list(files_of(role := result.role, result.expected, case, evidence))
        if own and own[0].tree and sort_of(role) == "video":
            from .streams import with_streams

            own = with_streams(own)
        files += own
        checked = [file for file in own if _is_checked(file)]
        if refusal := _refusal(role, own, checked, case):
            verdict.checks.append(refusal)
        elif shown := [summarise(f.inspection) for f in checked if _speaks_for_its_role(f)]:
            verdict.checks.append(Check(f"{role}_is_whole", True, some(shown, 3)))
            if own[0].tree:
                from .folders import unread_data

                unread += unread_data(f for f in own if not _is_checked(f) and f.path not in recounted)
            if any(file.is_lines and file.path not in recounted for file in checked):
                lines.append(role)
            if any(file.inspection.uncertainty for file in checked):
                from .remarks import uncertainties

                verdict.notes += uncertainties(checked)
        elif role not in recounted:
            is_text = is_weights(role) and all(file.inspection.is_plain_text for file in own)
            unread.append(f"{role} (plain text)" if is_text else role)
    if lines:
        verdict.notes.append(f"cannot tell whether {some(lines, 20)} is whole: JSON Lines show no lost line")
    if any(sort_of(file.role) and file.inspection.format in PACKINGS for file in files):
        from .archived import check_archives

        files += check_archives(files, case, verdict, lambda file: _is_checked(file) and _problem(file, case))
    if any(map(_may_be_one_of_several, files)):
        from .shards import check_shards

        verdict.checks += check_shards(files, case, evidence, verdict)
    if unread:
        verdict.notes.append(f"passes on its hash alone: {some(unread, 20)}")
    looks = {file.inspection.looks_like for file in files} - {None, stand_ins.TEXT, stand_ins.PAPER}
    if looks or evidence.folders(case.run) or {f.inspection.format for f in files} - {"jsonl", "other"}:
        from .remarks import remarks

        verdict.notes += remarks(files, verdict, case, evidence)
    _note_unbound_model(case.run, verdict)


def _is_checked(file: File) -> bool:
    found, sort = file.inspection, sort_of(file.role)
    if found.format == "empty":
        from .file_names import holds_data

        # A policy that reads the file decides for itself whether it may be empty.
        return sort not in (None, "lines") and (not file.tree or holds_data(file.role, file.name))
    if sort is None and found.format in _CHECKED_BY_ROLE:
        # A data set may be as repetitive as a bomb. That stops the reading, and proves no damage.
        is_damaged = bool(found.problem) and not found.uncertainty
        was_read = file.was_parsed or file.size <= limits.UNPACKED_BY_NAME_BYTES
        return is_damaged and was_read and bool(PACKED_NAME.search(file.name))
    if sort is None and found.format in _ARCHIVES:
        # A harness's log is left to its own inspector, which sees it only when it is read closely.
        return found.problem is not None and not file.name.endswith(".eval")
    if found.format == "pointer" or found.format in signatures.FILE_TYPES:
        return True
    return file.was_parsed and (found.format in ("json", "jsonl") or bool(found.log_of or found.problem))


def _speaks_for_its_role(file: File) -> bool:
    return not is_shard_index(file.name) and bool(sort_of(file.role) or not file.tree)


def _may_be_one_of_several(file: File) -> bool:
    """A lone `.bin` of no known format can only tell by a number in its name that it has siblings."""
    if file.tree:
        return True
    if file.inspection.format == "other" and re.fullmatch(r"\D*\.bin", file.name):
        return False
    is_part = re.search(r"of[-_]?[\d?]|-of-", file.name) or describes_a_model(file.name)
    sorts = (sort_of(file.role), _SORT_OF_FORMAT.get(file.inspection.format))
    return bool(is_part) or file.inspection.format in _MAY_BE_WEIGHTS or "model" in sorts


def _refusal(role: str, files: list[File], checked: list[File], case: Case) -> Check | None:
    faulty = [(file, problem) for file in checked if (problem := _problem(file, case))]
    is_newer = all(file.inspection.is_newer or (file.tree and not sort_of(role)) for file, _ in faulty)
    problems = [f"{file.name if file.tree else role} {problem}" for file, problem in faulty]
    problems = problems or (_broken_promises(role, files) if files else [])
    if not problems:
        return None
    return Check(f"{role}_is_whole", False, some(problems, 3), advice.amend(case.run, role), newer=is_newer)


def _broken_promises(role: str, files: list[File]) -> list[str]:
    if files[0].tree:
        from .folders import folder_problems

        return folder_problems(role, files)
    return [f"{role} {problem}" for problem in map(broken_promise, files) if problem]


def _problem(file: File, case: Case) -> str | None:
    found, sort = file.inspection, sort_of(file.role)
    problem = "is empty" if found.format == "empty" else found.problem
    if not file.tree and sort not in (None, "lines", _SORT_OF_FORMAT.get(found.format, sort)):
        problem = problem or f"is no {sort}: {summarise(found)}"
    # The log that declared the run has its format's rules, which say more.
    if not problem and found.log_of not in case.run.formats:
        problem = found.unfinished
    return problem


def _note_unbound_model(run: Run, verdict: Verdict) -> None:
    name = next((run.claims[key] for key in _MODEL_CLAIMS if isinstance(run.claims.get(key), str)), None)
    is_bound = any(binding.expected and is_weights(role) for role, binding in run.bindings.items())
    if (name or "model" in run.bindings) and not is_bound:
        subject = f"the model is only a name, {brief(name)}, and" if name else "the model"
        verdict.notes.append(f"{subject} is not bound by content")
        verdict.advice.append(f"if you have its weights: {advice.bind(run, ['model'])}")
