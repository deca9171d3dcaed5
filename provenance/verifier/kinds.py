"""What a role's name says about the artifact behind it."""

import re
from functools import lru_cache
from typing import Literal

from provenance.formats.registry import FORMATS

DataSort = Literal["model", "video", "transcript", "timeline"]
Sort = DataSort | Literal["lines"]

_SORTS: dict[str, DataSort] = {
    **dict.fromkeys(("model", "weights", "adapter", "lora", "projector", "mmproj", "checkpoint"), "model"),
    **dict.fromkeys(("gguf", "safetensors", "shard"), "model"),
    **dict.fromkeys(("video", "mp4"), "video"),
    "transcript": "transcript",
    "timeline": "timeline",
}
_PACKAGING = {"file", "files", "path", "dir", "folder", "of", "json", "jsonl", "ndjson", "gz", "zst", "zstd"}
_PACKAGING |= {"bin", "pt", "pth", "ckpt", "onnx"}
_JSON_NAME = re.compile(r"\.json(l?)(?:\.(?:gz|zstd?|xz|bz2))?$", re.IGNORECASE)
_SHARD_INDEX = re.compile(
    r"(?:\.(?:safetensors|bin|h5|msgpack|pt)\.index(?:\.\w+)?"
    r"|weights_manifest|\.weights|(?:^|/)(?:model|ndarray-cache|tensor-cache))\.json$"
)
_DESCRIPTIONS = ("config.json", "model_index.json", "modules.json", "_METADATA")
PACKED_NAME = re.compile(
    r"\.(?:t?gz|t?zstd?|lzma|lz4|joblib|pkl|pickle|gif|apng|webp|og[gv])$", re.IGNORECASE
)
PACKINGS = ("zip", "tar", "gzip", "zstd", "xz", "bzip2", "lzma", "lz4", "seven_zip")
_LINES_ROLES = {format.lines_role for format in FORMATS}
_LINES_WORDS = {"jsonl", "ndjson", "transcript", "transcripts", "timeline", "timelines"}


@lru_cache(maxsize=4096)
def sort_of(role: str) -> Sort | None:
    """The last word decides: `base_model` and `transcript_jsonl_gz` count, and `video_audit` does not."""
    words = role.split("_")
    if words[0] in _LINES_ROLES and len(words) > 1:
        # What follows is the name of a task, which may be any word.
        return "lines" if _PACKAGING.isdisjoint(words[-1:]) or "jsonl" in words else None
    if words[-1] in _SORTS or role == "ckpt":
        return _SORTS.get(words[-1], "model")
    if any(_named_by([word]) for word in words):
        from .endings import is_paper, sort_of_path

        if sort := sort_of_path(words, _named_by):
            return sort
        is_packaged = not (_PACKAGING.isdisjoint(words) or is_paper(words))
        if is_packaged and words[0] in ("transcript", "transcripts"):
            return "transcript"
    return None if _LINES_WORDS.isdisjoint(words) else "lines"


def _named_by(words: list[str]) -> DataSort | None:
    last = next((word for word in reversed(words) if word not in _PACKAGING and not word.isdigit()), "")
    return _SORTS.get(last) or _SORTS.get(last.rstrip("0123456789")) or _SORTS.get(last.removesuffix("s"))


def is_shard_index(name: str) -> bool:
    return bool(_SHARD_INDEX.search(name))


def describes_a_model(name: str) -> bool:
    return is_shard_index(name) or name.endswith(_DESCRIPTIONS)


def is_named_json(name: str | None, *, or_lines: bool = False) -> bool:
    """Under any role, such a file is parsed to see that it is not cut."""
    return bool((found := _JSON_NAME.search(name or "")) and (or_lines or not found[1]))


def is_text(role: str) -> bool:
    return sort_of(role) in ("transcript", "timeline", "lines")


def is_weights(role: str) -> bool:
    """A model proper, and not something applied to one."""
    return sort_of(role) == "model" and {"adapter", "lora", "projector", "mmproj"}.isdisjoint(role.split("_"))
