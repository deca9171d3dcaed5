"""Notes on a model that may lack a part, where nothing proves that it does."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from provenance.artifacts.safetensors import names_digest
from provenance.common.names import some

from .file_names import is_bookkeeping, may_be_weights
from .files import File
from .folders import has_weights, is_projector
from .indexes import (
    MODULES,
    PIPELINE,
    USUAL_WEIGHTS,
    document_of,
    external_files,
    indexed,
    is_a_models_settings,
    named_parts,
    stands_in_for,
    tensors_indexed,
)
from .kinds import describes_a_model, is_shard_index, is_weights
from .shard_sets import PART, ShardSet, is_model, may_be_shard

_DEPTHS = ("num_hidden_layers", "n_layer", "n_layers", "num_layers")
_HEAD_TENSORS = 3
_ADAPTER = re.compile(r"(?:adapter_model|(?:\d+_)?adapters|pytorch_lora_weights)\.")


def shard_notes(files: list[File], sets: list[ShardSet]) -> Iterator[str]:
    yield from _uncounted(files, sets)
    yield from _index_doubts(files)
    if short := list(_short_of_layers(files, sets)):
        yield f"some layers have no tensors in it, so it may be one shard of several: {some(short, 3)}"
    if left := _unaccounted(files, sets):
        yield f"its folder does not say what else the model needs, so parts may be lost: {some(left, 3)}"
    weights = [file for file in files if is_weights(file.role) and may_be_weights(file.name)]
    is_clip = all(file.inspection.facts.get("projector") for file in weights)
    if weights and is_clip and not all(map(is_projector, weights)):
        yield "the model is a CLIP, which may be only the projector of another model"
    elif weights and all(map(_is_adapter, weights)):
        yield "the model is only an adapter, and its base model is not bound by content"
    described = [f.role for f in files if not f.tree and "model" in f.role and describes_a_model(f.name)]
    if described and not any(is_model(file) and may_be_weights(file.name) for file in files):
        yield f"this only describes a model, whose weights are not bound: {some(described, 3)}"


def _unaccounted(files: list[File], sets: list[ShardSet]) -> list[str]:
    """Whole files that may be what is left of a model. It takes a description or a usual name to say no."""
    own = [file for file in files if file.tree and file.digest and is_weights(file.role)]
    weights = [file for file in own if file.inspection.format not in ("other", "json") and has_weights(file)]
    anchors = [
        file for file in own if is_a_models_settings(file) or named_parts(file) or external_files(file)
    ]
    anchors += [file for file in weights if USUAL_WEIGHTS.fullmatch(file.base_name)]
    # These have checks or notes of their own.
    anchors += [found.file for found in sets]
    anchors += [file for file in weights if _is_adapter(file) or PART.search(file.base_name)]
    homes = {PurePosixPath(file.path).parent for file in anchors}
    return [file.path for file in weights if homes.isdisjoint(PurePosixPath(file.path).parents)]


def _short_of_layers(files: list[File], sets: list[ShardSet]) -> Iterator[str]:
    """A shard may be renamed. It proves no loss, since layers may also be shared, frozen or pruned."""
    counted = {name for found in sets for name in found.wanted}
    own = [file for file in files if is_weights(file.role)]
    configs = {posixpath.dirname(f.path): document_of(f) for f in own if f.base_name == "config.json"}
    homes: dict[str, list[File]] = defaultdict(list)
    for file in own:
        is_torch = any(name.endswith("/data.pkl") for name in file.inspection.members or ())
        is_read = is_torch or file.inspection.format in ("safetensors", "pytorch")
        if is_read and has_weights(file) and not _is_adapter(file):
            homes[posixpath.dirname(file.path)].append(file)
    for home, weights in homes.items():
        held = [layers for file in weights if (layers := file.inspection.facts.get("layers"))]
        config = configs.get(home, {})
        config = config | (text if isinstance(text := config.get("text_config"), dict) else {})
        depth = max((n for key in _DEPTHS if type(n := config.get(key)) is int), default=0)
        # Layers may have other names, but the last shard often has only the head and a norm.
        is_told = held or all(
            0 < file.inspection.facts.get("tensors", 0) <= _HEAD_TENSORS for file in weights
        )
        is_short = is_told and sum(layers["count"] for layers in held) < depth
        is_short = is_short or min((layers["first"] for layers in held), default=0) > 1
        if is_short and counted.isdisjoint(file.name for file in weights):
            yield weights[0].path


def _uncounted(files: list[File], sets: list[ShardSet]) -> Iterator[str]:
    """Notes on the models of which a part could be lost unseen."""
    listed = {
        (file.role, posixpath.dirname(file.name)) for file in files if file.tree and external_files(file)
    }
    open_ended = [found.file for found in sets if is_model(found.file) and not found.has_total]
    if roles := sorted({f.role for f in open_ended if not _is_listed(f, listed)}):
        yield f"its shards do not say how many there are, so some may be lost: {some(roles)}"
    in_sets = {(bool(found.file.tree) and found.file.role, name) for found in sets for name in found.wanted}
    others = [f for f in files if is_weights(f.role) and (bool(f.tree) and f.role, f.name) not in in_sets]
    if parts := [file.path for file in others if may_be_shard(file) and PART.search(file.name.lower())]:
        yield f"named as a part of a model, so other parts may be lost: {some(parts, 3)}"
    if unnamed := [f.role for f in others if not f.name and f.inspection.format in ("safetensors", "zip")]:
        yield f"its file's name is not recorded, so it may be one shard of several: {some(unnamed, 3)}"
    if indexes := [file.path for file in files if is_model(file) and _is_mute_index(file)]:
        yield f"no files could be read from this index, so some may be lost: {some(indexes, 3)}"


def _index_doubts(files: list[File]) -> Iterator[str]:
    by_name = {(bool(file.tree) and file.role, file.name): file for file in files}
    for index in files:
        if not (is_shard_index(index.name) and (wanted := indexed(index))):
            continue
        held = [by_name.get((bool(index.tree) and index.role, name)) for name in wanted]
        if whole := stands_in_for(index):
            yield f"no shard of {some([index.name])} is here, so the model is {some(whole)}"
            yield from _too_small(index, by_name.get((index.role, index.name.removesuffix(".index.json"))))
        elif not index.tree and not any(held):
            yield f"no shard that this index names is bound beside it: {index.role}"
        # Loaders go by the shards, so an index that is out of date proves no loss.
        listed = tensors_indexed(index)
        shards = (f for f in held if f and f.inspection.format == "safetensors" and f.name in listed)
        if odd := [f.path for f in shards if f.inspection.facts.get("names") != names_digest(listed[f.name])]:
            yield f"other tensors than its index lists, so it may be of another save: {some(odd, 3)}"


def _is_adapter(file: File) -> bool:
    facts = file.inspection.facts
    is_typed = facts.get("type") == "adapter" or facts.get("architecture") == "controlvector"
    return is_typed or bool(_ADAPTER.match(posixpath.basename(file.name)))


def _is_listed(shard: File, listed: set[tuple[str, str]]) -> bool:
    return shard.name.endswith(".distcp") and (shard.role, posixpath.dirname(shard.name)) in listed


def _is_mute_index(file: File) -> bool:
    """A `model.json` may be the model itself, and one that is only listed in an archive was not read."""
    name = posixpath.basename(file.name)
    if not (file.tree and file.digest) or name == "model.json" or is_bookkeeping(file.name):
        return False
    return (
        not named_parts(file) if name in (PIPELINE, MODULES) else is_shard_index(name) and not indexed(file)
    )


def _too_small(index: File, single: File | None) -> Iterator[str]:
    """A model that was saved again in fewer bits leaves its old index too, so this proves no loss."""
    metadata = document_of(index).get("metadata")
    total = metadata.get("total_size") if isinstance(metadata, dict) else None
    if single and type(total) is int and 0 < single.size < total:
        yield f"{single.path} may be one renamed shard: it has {single.size:,} of its index's {total:,} bytes"
