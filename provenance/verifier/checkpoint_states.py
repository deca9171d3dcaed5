"""What a folder lacks of the checkpoint that TensorFlow, Orbax or DeepSpeed describes in it."""

import posixpath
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
_ABOUT_AN_ARRAY = (".zarray", "zarr.json")


def lost_checkpoints(files: list[File]) -> Iterator[Lack]:
    yield from _lost_partitions([file for file in files if file.tree and sort_of(file.role) == "model"])
    for file in files:
        if file.inspection.hint == "checkpoint_state" and file.tree and sort_of(file.role) == "model":
            yield from _lost_step(file)
        elif file.name.endswith("_METADATA") and document_of(file).get("use_ocdbt") is False:
            yield from _lost_arrays(file)


def _lost_partitions(files: list[File]) -> Iterator[Lack]:
    """A trainer may have saved the whole model too, and then has no need of them."""
    ranks = [
        file for file in files if ZERO_3_STATES.search(file.name) and file.name.endswith("model_states.pt")
    ]
    held = {(file.role, file.name.replace("bf16_zero_pp", "zero_pp")) for file in files} if ranks else set()
    whole = {file.role for file in files if ranks and WHOLE_MODEL.fullmatch(file.base_name)}
    for rank in ranks:
        if (rank.role, name := rank.name.removesuffix("model_states.pt") + "optim_states.pt") not in held:
            yield Lack(
                f"{rank.role} lacks {some([name])}, which holds that rank's weights", rank.role not in whole
            )
            return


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
