"""The files that a model folder's index names."""

import posixpath
import re
from typing import Any

from .endings import WHOLE_MODEL
from .files import File
from .kinds import describes_a_model

PIPELINE, MODULES = "model_index.json", "modules.json"
EXPORT = re.compile(r".*(?:model|coder).*\.onnx|.*\.gguf|openvino_model\.bin")
USUAL_WEIGHTS = re.compile(
    rf"(?!.*(?:head|mtp|vis(?:ion|ual)|proj))(?:\w*model|consolidated|weights).*\.(?:safetensors|bin|pth?|h5|msgpack|npz|ot)|{EXPORT.pattern}"
)
_MODEL_KEYS = ("model_type", "architectures", "_class_name", "peft_type")


def indexed(index: File) -> list[str]:
    """Reads the indexes of Hugging Face, Keras, MLC and TensorFlow.js."""
    document = index.inspection.facts.get("document")
    members = document if isinstance(document, dict) else {"weightsManifest": document}
    weights = members.get("weight_map")
    found = list(weights.values()) if isinstance(weights, dict) else []
    found += _values(members.get("records"), "dataPath") + _values(members.get("weightsManifest"), "paths")
    names = [name for item in found for name in (item if isinstance(item, list) else [item])]
    folder = posixpath.dirname(index.name)
    return sorted({posixpath.normpath(posixpath.join(folder, str(name))) for name in names})


def tensors_indexed(index: File) -> dict[str, list[str]]:
    """The tensors that an index of Hugging Face gives each shard."""
    weights, folder = document_of(index).get("weight_map"), posixpath.dirname(index.name)
    tensors: dict[str, list[str]] = {}
    for tensor, shard in weights.items() if isinstance(weights, dict) else ():
        if isinstance(shard, str):
            tensors.setdefault(posixpath.join(folder, shard), []).append(tensor)
    return tensors


def external_files(file: File) -> dict[str, int]:
    """The files that hold its weights, and the bytes that each must have."""
    home = posixpath.dirname(file.name)
    if file.inspection.format == "tensor_bundle" and file.name.endswith(".index"):
        stem = file.name.removesuffix("index")
        return {stem + ending: size for ending, size in file.inspection.facts.get("data", {}).items()}
    is_graph = file.inspection.format in ("onnx", "pickle", "saved_model")
    places = file.inspection.facts.get("external", {}) if is_graph else {}
    return {posixpath.normpath(posixpath.join(home, place)): size for place, size in places.items()}


def stands_in_for(index: File) -> list[str]:
    """The model beside an index that has none of its shards. A download of one format brings every index."""
    wanted = indexed(index)
    if not wanted or not index.tree.keys().isdisjoint(wanted):
        return []
    beside = (name for name in index.tree if posixpath.dirname(name) == posixpath.dirname(index.name))
    return sorted(name for name in beside if WHOLE_MODEL.fullmatch(posixpath.basename(name)))


def named_parts(index: File) -> dict[str, str]:
    """The folder and the class of each part that an index of diffusers or Sentence Transformers names."""
    home, name = posixpath.split(index.name)
    settings = document_of(index)
    parts: dict[Any, Any] = {}
    if name == PIPELINE:
        pairs = {part: made for part, made in settings.items() if isinstance(made, list) and len(made) == 2}
        parts = {part: made[1] for part, made in pairs.items() if not part.startswith("_")}
    elif name == MODULES and isinstance(listed := index.inspection.facts.get("document"), list):
        modules = [module for module in listed if isinstance(module, dict)]
        parts = {
            module["path"]: module.get("type") for module in modules if isinstance(module.get("path"), str)
        }
    elif name.endswith("config.json") and "structure" in settings and isinstance(settings.get("types"), dict):
        parts = settings["types"]  # A router's branches.
    return {
        posixpath.normpath(posixpath.join("/", home, part)).lstrip("/"): made.rpartition(".")[2]
        for part, made in parts.items()
        if isinstance(made, str)
    }


def document_of(file: File) -> dict[str, Any]:
    """Only an index or a configuration is sure to have been kept, and no verdict may rest on chance."""
    document = file.inspection.facts.get("document") if describes_a_model(file.name) else None
    return document if isinstance(document, dict) else {}


def is_a_models_settings(file: File) -> bool:
    return any(key in document_of(file) for key in _MODEL_KEYS)


def _values(objects: Any, key: str) -> list[Any]:
    listed = objects if isinstance(objects, list) else []
    return [item[key] for item in listed if isinstance(item, dict) and key in item]
