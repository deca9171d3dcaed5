"""What a role's name says about the artifact behind it."""

from functools import lru_cache
from typing import Literal

Sort = Literal["model", "video", "transcript", "timeline", "lines"]

_SORTS: dict[str, Sort] = {
    **dict.fromkeys(("model", "weights", "adapter", "lora", "projector", "mmproj", "checkpoint"), "model"),
    **dict.fromkeys(("gguf", "safetensors", "shard"), "model"),
    **dict.fromkeys(("video", "mp4"), "video"),
    "transcript": "transcript",
    "timeline": "timeline",
}
_PACKAGING = {
    "file",
    "files",
    "path",
    "dir",
    "folder",
    "of",
    "json",
    "jsonl",
    "ndjson",
    "gz",
    "zst",
    "zstd",
    "bin",
}


@lru_cache(maxsize=4096)
def sort_of(role: str) -> Sort | None:
    """The last word decides: `base_model` and `transcript_jsonl_gz` count, and `video_audit` does not."""
    words = role.split("_")
    if words[0] == "samples" and len(words) > 1:
        # An lm-eval task may have any name, and its samples are JSON Lines.
        return "lines" if _PACKAGING.isdisjoint(words[-1:]) or "jsonl" in words else None
    last = next((word for word in reversed(words) if word not in _PACKAGING and not word.isdigit()), "")
    for word in (last, last.rstrip("0123456789"), last.removesuffix("s")):
        if word in _SORTS:
            return _SORTS[word]
    if words[0] in ("transcript", "transcripts") and not _PACKAGING.isdisjoint(words):
        return "transcript"
    return "lines" if "jsonl" in words or "ndjson" in words else None


def is_text(role: str) -> bool:
    return sort_of(role) in ("transcript", "timeline", "lines")


def is_weights(role: str) -> bool:
    """A model proper, and not something applied to one."""
    return sort_of(role) == "model" and {"adapter", "lora", "projector", "mmproj"}.isdisjoint(role.split("_"))
