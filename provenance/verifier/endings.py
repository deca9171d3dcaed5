"""The endings of models, videos and transcripts, and what they say of a role that was made from a path."""

import re
from collections.abc import Callable
from typing import Literal

DataSort = Literal["model", "video", "transcript", "timeline"]

_ARCHIVES = ("zip", "tar", "tgz", "gz", "zst", "xz", "bz2", "parquet")
_RECORDS = ("json", "jsonl", "ndjson", "zstd", "eval", "arrow", *_ARCHIVES)
DATA_ENDINGS: dict[DataSort, tuple[str, ...]] = {
    "model": (
        *("gguf", "safetensors", "bin", "pt", "pth", "ckpt", "onnx", "onnx_data", "ggml", "h5", "hdf5"),
        *("keras", "npy", "npz", "msgpack", "pb", "tflite", "pkl", "joblib", *_ARCHIVES),
    ),
    "video": (
        *("mp4", "m4v", "mov", "webm", "mkv", "avi", "flv", "ogv", "gif", "mpg", "mpeg", "m2ts", "wmv"),
        *("ts", "mts", "3gp", "f4v", "asf", "ivf", "y4m", "mxf", "apng", *_ARCHIVES),
    ),
    "transcript": _RECORDS,
    "timeline": _RECORDS,
}
# What the libraries call a whole model, unlike an adapter or an extra head.
WHOLE_MODEL = re.compile(
    r"(?:(?:(?:diffusion_)?pytorch_|tf_|flax_|rust_|openvino_)?model|consolidated)"
    r"(?!.*(?:mtp|head|vis(?:ion|ual)|proj))(?:[-.].*)?"
    r"\.(?:safetensors|bin|pth?|h5|msgpack|ot)|(?!.*(?:mmproj|lora|imatrix|vocab|tokenizer|vocoder|vae|encoder)).*\.(?:gguf|onnx)",
    re.IGNORECASE,
)
_TEXTS = (*_RECORDS, "txt", "log", "md", "csv", "tsv", "html")
_NEVER_A_VIDEO = set(_TEXTS) - set(_ARCHIVES)
# Outside a folder that is bound as a video, `.ts` may be TypeScript.
_ROLE_ENDINGS: dict[DataSort, tuple[str, ...]] = {
    "transcript": _TEXTS,
    "timeline": _TEXTS,
    "video": tuple(ending for ending in DATA_ENDINGS["video"] if ending not in ("ts", "mts")),
    "model": DATA_ENDINGS["model"],
}
# As in `model_v2` and `model_q4_k_m`. `model_a` may well be the answers of one.
_VARIANT = re.compile(r"(?:_(?:v\d+|q\d(?:_\w)*|(?:fp?|bf|int)\d+|base|best|final))+$")
_PAPER = re.compile(
    r"(?:_(?:readme|licen[cs]e|config|notes|errors?|stderr|(?:sha\d+|md5|check)sums?|manifest)(?:_(?:json|md|txt|log|csv))?"
    r"|(?:transcript|timeline)s?_(?:errors?|manifest)_jsonl)$"
)


def sort_of_path(words: list[str], named_by: Callable[[list[str]], DataSort | None]) -> DataSort | None:
    """A manifest's file has its path as its role, as in `transcript_txt` and `out_videos_ep1_webm`."""
    for sort, endings in _ROLE_ENDINGS.items():
        # The files in a folder of models may be parts of one, or its tokenizer.
        is_in_its_folder = sort != "model" and f"{sort}s" in words and not is_paper(words)
        is_beside_a_video = sort == "video" and not _NEVER_A_VIDEO.isdisjoint(words[-2:])
        if words[-1] in endings and is_in_its_folder and not is_beside_a_video:
            return sort
    if named := named_by(words):
        # video.json only describes a video, and model.jsonl holds a model's answers.
        others = {"model": ("jsonl", "ndjson"), "video": ("json", "jsonl", "ndjson")}.get(named, ())
        return None if any(word in others for word in words[-2:]) else named
    for sort, endings in _ROLE_ENDINGS.items():
        if words[-1] in endings and named_by([word for word in words if word not in endings]) == sort:
            return sort
    return "model" if named_by(_VARIANT.sub("", "_".join(words)).split("_")) == "model" else None


def is_paper(words: list[str]) -> bool:
    """Whether it is what lies beside transcripts or videos, such as `transcripts_config_json`."""
    return bool(_PAPER.search("_".join(words)))
