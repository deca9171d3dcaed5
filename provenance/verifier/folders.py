"""Whether a folder holds the model, video or transcript that its role promises."""

import re
from collections.abc import Iterable

from provenance.artifacts import signatures, stand_ins
from provenance.artifacts.hub_cache import BLOB
from provenance.artifacts.inside import UNREAD
from provenance.common.names import some

from .endings import WHOLE_MODEL
from .file_names import (
    ABOUT_A_RUN,
    BARE_WEIGHTS,
    BOILERPLATE,
    COMPRESSED,
    JOB_LOG,
    LOADED,
    MOVING,
    NEVER_A_MODEL,
    PIECE,
    SETTINGS_OR_CODE,
    SIDE_STATE,
    STILL,
    TEXT_MODEL,
    UNFINISHED,
    ZERO_3_STATES,
    holds_data,
    is_bookkeeping,
    is_cached,
    may_be_weights,
    may_hold_turns,
    may_hold_video,
)
from .files import File
from .indexes import indexed, stands_in_for
from .kinds import (
    is_shard_index,
    is_text,
    is_weights,
    sort_of,
)
from .promises import (
    MEDIA,
    PICTURE_OR_SOUND,
    SORTS_OF_FORMAT,
    TRAINING_STATE,
    broken_promise,
    has_no_tensors,
    is_listed_companion,
)


def is_paper(file: File) -> bool:
    """Whether a file on its own is no model. It has no neighbours to judge by, so this asks for more."""
    name = COMPRESSED.sub("", file.base_name)
    if is_listed_companion(file):
        return True
    if not file.inspection.is_plain_text:
        is_bare = name.endswith((".onnx.data", ".onnx_data"))
        return is_bare or _is_fragment(file) or file.inspection.looks_like == stand_ins.TOKENIZER
    return file.inspection.looks_like == stand_ins.LAYOUT or bool(NEVER_A_MODEL.fullmatch(name))


def _is_fragment(file: File) -> bool:
    """Named as a piece or an unfinished download, and not shown to be more."""
    name, found = file.base_name, file.inspection
    if name.endswith(UNFINISHED) and found.uncertainty:
        return True
    is_named = name.endswith(UNFINISHED) or bool(PIECE.fullmatch(name))
    return is_named and found.format not in MEDIA and bool(file.digest)


def is_office_document(file: File) -> bool:
    return not {"[Content_Types].xml", "mimetype"}.isdisjoint(file.inspection.members or ())


def is_projector(file: File) -> bool:
    """Older projectors differ only in name from a CLIP that is a model in its own right."""
    facts = file.inspection.facts
    is_named = bool(re.search("mmproj|projector", file.base_name))
    return facts.get("type") == "mmproj" or (bool(facts.get("projector")) and is_named)


def folder_problems(role: str, files: list[File]) -> list[str]:
    return member_problems(role, files) or _lacks(role, files)


def member_problems(role: str, files: list[File]) -> list[str]:
    # Beside its records, a web agent keeps the pages that it saw.
    records = (file for file in files if file.inspection.format in ("json", "jsonl"))
    has_records = is_text(role) and not all(map(_came_with_a_page, records))
    read = (file for file in files if file.inspection.format != UNREAD)
    judged = [f for f in read if _stands_for_its_role(f) and not (has_records and _is_seen_page(f))]
    problems = [f"{file.name} {problem}" for file in judged if (problem := broken_promise(file))]
    problems += [f"{file.name} is {what}" for file in files if (what := _placeholder(file))]
    # aria2 allocates the whole file at once, and deletes its control file when it has filled it.
    problems += [
        f"{file.name} is still being downloaded" for file in files if f"{file.name}.aria2" in file.tree
    ]
    return problems


def _lacks(role: str, files: list[File]) -> list[str]:
    # Hugging Face's cache has each file twice, and only a snapshot gives its name.
    named = {file.digest for file in files if not BLOB.search(file.name)}
    held = [f for f in files if not is_hollow(f) and not (f.digest in named and BLOB.search(f.name))]
    held = [file for file in held if not _came_with_a_page(file)]
    if sort_of(role) != "model":
        held = [f for f in held if not (f.inspection.members and WHOLE_MODEL.fullmatch(f.base_name))]
    names = some(sorted((file.name for file in files), key=lambda name: name.startswith(".")))
    if sort_of(role) == "model" and not any(map(has_weights, held)):
        return [f"{role} is a folder with no weights, only {names}"]
    if sort_of(role) == "video" and not _has_video(held):
        return [f"{role} is a folder with no video, only {names}"]
    remains = (file for file in files if is_hollow(file) and not JOB_LOG.fullmatch(file.base_name))
    if is_text(role) and any(may_hold_turns(file.name) for file in remains):
        held = [file for file in held if not ABOUT_A_RUN.fullmatch(file.base_name)]
    has_turns = any(map(_holds_turns, held)) or any(file.is_own_page for file in files)
    if sort_of(role) in ("transcript", "timeline") and not has_turns:
        return [f"{role} is a folder with no {sort_of(role)}, only {names}"]
    return []


def _came_with_a_page(file: File) -> bool:
    """A browser saves the pictures and scripts of NAME.html in NAME_files."""
    page, is_inside, _ = file.name.partition("_files/")
    may_be_asset = not file.inspection.log_of and file.inspection.format not in {*MEDIA, "jsonl"} - {"gif"}
    return bool(is_inside) and may_be_asset and f"{page}.html" in file.tree


def _is_seen_page(file: File) -> bool:
    is_page = file.base_name.endswith((".html", ".mhtml"))
    return is_page and not holds_data(file.role, file.name.removesuffix(".html"))


def unread_data(unchecked: Iterable[File]) -> list[str]:
    """The paths that the verdict must name, of the files in a folder that no inspector checked."""
    return [file.path for file in unchecked if _may_be_data(file)]


def _may_be_data(file: File) -> bool:
    if is_bookkeeping(file.name):
        return False
    name = file.base_name
    if is_text(file.role):
        return not BOILERPLATE.fullmatch(name)
    if holds_data(file.role, file.name) or may_be_weights(file.name):
        return True
    if sort_of(file.role) == "video":
        return name.endswith((*MOVING, *STILL, ".m3u8", ".mpd"))
    # A model's tokenizer, code and settings decide its answers too.
    is_paper = BOILERPLATE.fullmatch(name) or PICTURE_OR_SOUND.fullmatch(name) or name.endswith(".md")
    return not (is_paper or file.is_whole_json or is_cached(file.name))


def is_hollow(file: File) -> bool:
    found = file.inspection
    is_blank = found.format == "empty" or found.looks_like in stand_ins.HOLLOW_JSON
    return is_blank or found.is_stand_in or has_no_tensors(file)


def _placeholder(file: File) -> str | None:
    """What lies in place of a model's settings or tokenizer, or of a video's frame."""
    name, found = file.base_name, file.inspection
    if sort_of(file.role) == "video" and name.endswith(STILL) and not is_bookkeeping(file.name):
        return "empty" if found.format == "empty" else None
    if sort_of(file.role) != "model" or is_bookkeeping(file.name) or is_cached(file.name):
        return None
    if not (LOADED.fullmatch(name) or (is_shard_index(name) and name != "model.json")):
        # Other JSON may well record an error, and any of these may be empty.
        is_recorded = found.looks_like == stand_ins.ERROR and name.endswith(".json")
        if is_recorded or found.looks_like == stand_ins.CHECKSUMS or not name.endswith(SETTINGS_OR_CODE):
            return None
    elif found.format == "empty":
        # A tokenizer may have no merges.
        return None if name.endswith(("merges.txt", ".jinja")) else "empty"
    elif name.endswith(".json") and not found.is_stand_in:
        is_unparsable = file.was_parsed and found.format == "other"
        return "not JSON" if is_unparsable or found.format in signatures.FILE_TYPES else None
    return found.looks_like if found.is_stand_in else None


def _holds_turns(file: File) -> bool:
    # As `datasets` saves it beside its tables.
    is_state = file.base_name == "state.json" and file.name.replace("state", "dataset_info") in file.tree
    is_other = is_state or file.inspection.format in SORTS_OF_FORMAT
    return not is_other and may_hold_turns(file.name) and any(map(may_hold_turns, _names_in(file)))


def _has_video(files: list[File]) -> bool:
    names: list[str] = []
    for file in files:
        sort = SORTS_OF_FORMAT.get(file.inspection.format)
        if sort == "video" and file.inspection.facts.get("frames") != 0:
            return True
        # A stream's segments cannot be played without its header, which says whether it has video.
        if (
            not sort
            and file.inspection.looks_like in (None, stand_ins.PICTURE)
            and file.inspection.hint != "segment"
        ):
            names += _names_in(file)
    return may_hold_video(names)


def _names_in(file: File) -> tuple[str, ...]:
    """An office document is a ZIP too, and its parts are not files in their own right."""
    members = file.inspection.members
    if members is None or (sort_of(file.role) != "model" and any("/data.pkl" in name for name in members)):
        return (file.name,)
    return () if is_office_document(file) else members


def _stands_for_its_role(file: File) -> bool:
    """Not so for a folder's README."""
    found, sort, name = file.inspection, sort_of(file.role), file.base_name
    if holds_data(file.role, file.name) or (sort == "video" and found.is_stand_in and name.endswith(MOVING)):
        return not is_bookkeeping(file.name)
    if is_bookkeeping(file.name) or not found.is_stand_in or found.looks_like == stand_ins.CHECKSUMS:
        return False
    if name.endswith((".dvc", ".html")) and file.name.rpartition(".")[0] in file.tree:
        return False
    if holds_data(file.role, file.name.removesuffix(".html")):  # As `wget -E` names a page.
        return True
    if sort == "video":
        return may_be_weights(file.name) or name.endswith(STILL)
    if sort == "model":
        # Zeros under an unknown name may be one honest tensor.
        is_message = found.looks_like not in (stand_ins.ZEROS, stand_ins.POINTER)
        is_message &= not JOB_LOG.fullmatch(name)
        return may_be_weights(file.name) and (is_message or bool(BARE_WEIGHTS.fullmatch(name)))
    # An episode's own log may be an error, or a path.
    is_recorded = found.looks_like in (stand_ins.ERROR, stand_ins.POINTER) or name.startswith("wget-log")
    return not (is_recorded or name.startswith(".") or BOILERPLATE.fullmatch(name))


def has_weights(file: File) -> bool:
    """Whether a file in a model's folder may hold some."""
    name = file.base_name
    # Writers fill a hidden or temporary file, and rename it when it is whole.
    if is_hollow(file) or _is_fragment(file) or name.startswith(".") or name.endswith((*UNFINISHED, ".tmp")):
        return False
    if re.search(r"(?:^|/)optimizer(?:_\d+)?/[^/]*\.distcp$|\.orbax-checkpoint-tmp[-\d]*/", file.name):
        return False
    if name.endswith("_optim_states.pt") and ZERO_3_STATES.search(name):
        return ZERO_3_STATES.sub(r"zero_pp_\1_model_states.pt", file.name) in file.tree
    if SIDE_STATE.fullmatch(name) or file.inspection.facts.get("type") == "optimizer":
        return False
    if is_shard_index(file.name) and indexed(file):
        # The check of its shards says more.
        return not stands_in_for(file)
    if is_weights(file.role) and is_projector(file):
        return False
    if file.inspection.looks_like in (stand_ins.LAYOUT, *stand_ins.OTHER_THINGS):
        return False
    if sort := SORTS_OF_FORMAT.get(file.inspection.format):
        return sort == "model" and not TRAINING_STATE.fullmatch(name)
    if file.inspection.looks_like == stand_ins.TREES and not BOILERPLATE.fullmatch(name):
        return True
    if file.inspection.looks_like == stand_ins.PAPER and name.endswith(".txt"):
        return False
    if name == "checkpoint" and not file.inspection.is_plain_text:  # As Ray Tune and Flax name theirs.
        return True
    if file.inspection.is_plain_text and (name.endswith(".ckpt") or not holds_data(file.role, file.name)):
        return may_be_weights(file.name) and bool(TEXT_MODEL.fullmatch(name))
    return may_be_weights(file.name) and any(map(may_be_weights, _names_in(file)))
