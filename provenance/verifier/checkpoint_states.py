"""What a folder lacks of the checkpoint that TensorFlow, Orbax or DeepSpeed describes in it."""

import posixpath
import re
from collections.abc import Iterator

from provenance.common.names import some
from provenance.formats.log_values import items, members

from .endings import WHOLE_MODEL
from .file_names import ZERO_3_STATES, series_of
from .files import File
from .folder_lists import LEAVE_IT_OUT
from .indexes import document_of
from .kinds import sort_of
from .parts import Lack

_ARRAYS = ("np.ndarray", "jax.Array", "scalar")
_SAVED = re.compile(r"^(?!.*(?:head|proj|schedul|optim)).*\.safetensors$|^adapter_model\.bin$")
_ABOUT_AN_ARRAY = (".zarray", "zarr.json")


def lost_checkpoints(files: list[File]) -> Iterator[Lack]:
    yield from _lost_partitions([file for file in files if file.tree and sort_of(file.role) == "model"])
    for file in files:
        if file.inspection.hint == "checkpoint_state" and file.tree and sort_of(file.role) == "model":
            yield from _lost_step(file)
        elif file.name.endswith("_METADATA") and document_of(file).get("use_ocdbt") is False:
            yield from _lost_arrays(file)


def _lost_partitions(files: list[File]) -> Iterator[Lack]:
    """Each rank has two files. A trainer may have saved the whole model too, and then has no need of them."""
    states = {
        (f.role, f.name.replace("bf16_zero_pp", "zero_pp")) for f in files if ZERO_3_STATES.search(f.name)
    }
    # The other stages have no model's states for each rank.
    homes = {(role, posixpath.dirname(name)) for role, name in states if name.endswith("model_states.pt")}
    saved = (f for f in files if homes and (WHOLE_MODEL.fullmatch(f.base_name) or _SAVED.search(f.base_name)))
    whole = {file.role for file in saved}
    ranks = {
        (role, name.rsplit("_", 2)[0]) for role, name in states if (role, posixpath.dirname(name)) in homes
    }
    needed = {(role, f"{rank}_{kind}_states.pt") for role, rank in ranks for kind in ("model", "optim")}
    for role, name in sorted(needed - states)[:1]:
        yield Lack(f"{role} lacks {some([name])}, without which that rank has no weights", role not in whole)


def _lost_step(state: File) -> Iterator[Lack]:
    """Publishers rename a checkpoint and leave its state as it was, so only another step's files tell."""
    latest = posixpath.join(posixpath.dirname(state.name), state.inspection.lists[0].name)
    if not any(name == latest or name.startswith((f"{latest}.", f"{latest}/")) for name in state.tree):
        is_sure = series_of(f"{latest}.index") in map(series_of, state.tree)
        what = f"{state.role} lacks {some([latest])}, which {some([state.name])} names as the latest"
        yield Lack(what + LEAVE_IT_OUT * is_sure, is_sure)


def _lost_arrays(metadata: File) -> Iterator[Lack]:
    """Each has a folder, named by its keys. Older versions write no chunk that is all zeros."""
    document, home = document_of(metadata), posixpath.join(posixpath.dirname(metadata.name), "")
    inside = [name.removeprefix(home).partition("/") for name in metadata.tree if name.startswith(home)]
    needs_chunks = document.get("store_array_data_equal_to_fill_value") is True
    held = {top for top, _, rest in inside if rest and not (needs_chunks and rest in _ABOUT_AN_ARRAY)}
    lost = []
    for leaf in map(members, members(document.get("tree_metadata")).values()):
        value = members(leaf.get("value_metadata"))
        name = ".".join(str(members(key).get("key")) for key in items(leaf.get("key_metadata")))
        is_saved = value.get("value_type") in _ARRAYS and not value.get("skip_deserialize")
        # Haiku's keys hold a slash, which makes folders of its own.
        if is_saved and name.partition("/")[0] not in held:
            lost.append(name)
    if lost and metadata.tree:
        yield Lack(f"{metadata.role} lacks arrays that {some([metadata.name])} lists: {some(lost)}", True)
