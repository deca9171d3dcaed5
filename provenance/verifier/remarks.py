"""Notes on files whose format was recognised: what their inspection leaves open."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator

from provenance.artifacts import stand_ins
from provenance.common.names import some

from .case import Case
from .endings import WHOLE_MODEL
from .evidence import Evidence
from .file_names import is_bookkeeping, is_unfinished, may_be_weights
from .files import File
from .kinds import sort_of
from .promises import SETTINGS, has_no_tensors
from .verdict import Verdict

_TORCH_STORAGE = re.compile(r"[^/]+/(?:data|constants)/\d+")
_GENERAL = ("npy", "hdf5", "pickle", "joblib", "parquet", "arrow", "sqlite")
_UNCOUNTED = ("flv", "mpeg_ts", "mpeg_ps", "nut", "realmedia", "mxf")


def uncertainties(files: list[File]) -> Iterator[str]:
    paths: dict[str, list[str]] = {}
    for file in files:
        if uncertainty := file.inspection.uncertainty:
            paths.setdefault(uncertainty, []).append(file.path)
    for uncertainty, names in paths.items():
        yield f"cannot tell whether {some(names, 3)} is whole: {uncertainty}"


def remarks(files: list[File], verdict: Verdict, case: Case, evidence: Evidence) -> Iterator[str]:
    run = case.run
    stored = {b.role: str(b.expected) for b in verdict.bindings if b.status == "ok" and b.kind != "commit"}
    plain = {role: digest for role, digest in stored.items() if not evidence.members(run, run.bindings[role])}
    refused = {check.name for check in verdict.checks if not check.passed}
    passed = [f for f in files if f.digest and f"{f.role}_is_whole" not in refused]
    passed = [file for file in passed if not is_bookkeeping(file.name)]
    weighty = {file.role for file in passed if _has_counted_weights(file)}
    doubted: dict[str, list[str]] = {}
    for file in passed:
        is_spoken_for = file.role in weighty and not WHOLE_MODEL.fullmatch(file.base_name)
        needs_no_doubt = is_spoken_for or _has_counted_weights(file)
        if doubt := _resemblance(file) or (None if needs_no_doubt else _doubt(file)):
            doubted.setdefault(doubt, []).append(file.path)
    yield from (f"{doubt}: {some(paths, 3)}" for doubt, paths in doubted.items())
    neighbours = Counter(posixpath.dirname(file.path) for file in passed)
    sums = [f.path for f in passed if f.tree and f.inspection.looks_like == stand_ins.CHECKSUMS]
    sums = [path for path in sums if "/refs/" not in path]  # A cache names its revisions there.
    if alone := [path for path in sums if neighbours[posixpath.dirname(path)] == 1 and path.count("/") > 1]:
        yield f"alone in its folder, so what it lists may be lost: {some(alone, 3)}"
    if series := [f.path for f in passed if f.name.endswith(".distcp") and f.inspection.members]:
        yield f"cannot tell whether {some(series, 3)} is whole: more ZIPs may have followed its first"
    if unfinished := [f.path for f in passed if is_unfinished(f.role, f.name)]:
        yield f"named as an unfinished download, so something may be missing: {some(unfinished, 3)}"
    if lists := [role for role, digest in plain.items() if evidence.inspections[digest].format == "listing"]:
        yield f"a list of digests and not a stored folder, so the files in it were not checked: {some(lists)}"
    others = {role: evidence.members(run, run.bindings[role]) for role in stored if not sort_of(role)}
    if models := [role for role, tree in others.items() if any(map(_is_named_as_a_model, tree))]:
        yield f"holds a model, which is checked in full only under a role such as NAME_model: {some(models)}"
    template = run.bindings["template"].expected if "template" in run.bindings else None
    embedded = {
        digest
        for f in files
        if f.inspection.format == "gguf"
        for digest in (f.inspection.facts.get("templates") or {}).values()
    }
    if template and embedded and template not in embedded:
        yield f"the bound template differs from the one embedded in the model ({some(sorted(embedded), 2)})"


def _is_named_as_a_model(name: str) -> bool:
    return bool(WHOLE_MODEL.fullmatch(posixpath.basename(name)))


def _resemblance(file: File) -> str | None:
    """What a file that was not refused is, if that is seldom what anyone means to bind."""
    found, sort = file.inspection, sort_of(file.role)
    what = found.looks_like
    if sort == "video" and found.facts.get("frames") == 0:
        what = "sound alone or no frames"
    elif sort in ("transcript", "timeline") and found.facts.get("rows") == 0:
        what = "a table with no rows"
    elif sort == "model" and has_no_tensors(file) and may_be_weights(file.name):
        # Under its model's own name, the check of the folder's parts says more.
        what = None if WHOLE_MODEL.fullmatch(file.base_name.removeprefix("adapter_")) else "no tensors"
    elif what in (stand_ins.FAILURES, stand_ins.LAYOUT):
        what = what if sort in ("transcript", "timeline") else None
    elif what in stand_ins.HOLLOW_JSON:
        what = what if _may_be_turns(file) else None
    elif what not in (stand_ins.ZEROS, stand_ins.ERROR, stand_ins.SERVER_PAGE):
        # A manifest may give a video or transcript a role that does not say so.
        is_misnamed_page = what == stand_ins.WEB_PAGE and not file.name.lower().endswith((".html", ".htm"))
        what = what if is_misnamed_page and file.name and not file.tree else None
    return what and f"{what}, so it may stand in for a lost file"


def _has_counted_weights(file: File) -> bool:
    """It speaks for the other files of its model, such as a trainer's state."""
    found = file.inspection
    is_model = sort_of(file.role) == "model" and may_be_weights(file.name)
    return is_model and bool(found.facts.get("tensors") or _has_storage(file))


def _has_storage(file: File) -> bool:
    return any(_TORCH_STORAGE.fullmatch(name) for name in file.inspection.members or ())


def _doubt(file: File) -> str | None:
    found, sort = file.inspection, sort_of(file.role)
    if sort in ("model", "video") and found.format in ("parquet", "arrow"):
        return "a table, so it may hold no weights or frames"
    if sort == "model" and found.format in (*_GENERAL, "onnx", "zip") and not _has_storage(file):
        return "not checked for weights, which an interrupted save may have left out"
    if sort == "video" and found.facts.get("frames") == 1:
        return "only one frame, so it may be a picture, or sound with a cover"
    if sort == "video" and found.format in (*_GENERAL, *_UNCOUNTED):
        return "its frames were not counted, so it may be no video"
    if sort is None and found.facts.get("frames") == 0:
        return "sound alone, with no video"
    if _may_be_turns(file) and found.format in (*_GENERAL, "json"):
        return f"not checked for being a {'timeline' if 'timeline' in file.role else 'transcript'}"
    return None


def _may_be_turns(file: File) -> bool:
    """`transcripts/nginx_config.json` may be settings, or the transcript of a task of that name."""
    is_listed = not {"transcripts", "timelines"}.isdisjoint(file.role.split("_")[:-2])
    is_named = sort_of(file.role) in ("transcript", "timeline") or is_listed
    return is_named and not SETTINGS.fullmatch(file.base_name)
