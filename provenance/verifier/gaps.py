"""The files that a folder lacks, going by its lists and by the numbers in its names."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from provenance.common.names import some
from provenance.store import is_digest

from .checkpoint_states import lost_checkpoints
from .file_names import LAST_NUMBER, STILL, is_data
from .files import File
from .folder_lists import LEAVE_IT_OUT, changed_files, listed_and_absent, too_short
from .kinds import sort_of
from .parts import Lack
from .shard_sets import COUNTED, is_model, may_be_shard
from .streams import open_ends

_SHARD = re.compile(
    r"(?!.*(?:epoch|step|iter|checkpoint|ckpt|(?<![a-z])(?:seed|k?fold|run|trial|round)s?(?![a-z])))"
    r".*-\d{5}\.(?:safetensors|bin)"
)
_COUNTED_ELSEWHERE = re.compile(r"\d[-_]?of[-_]?\d|^rank\d")
_OF_MODELS = ("openvino", "ollama", "checkpoint_state")


def folder_gaps(files: list[File]) -> Iterator[Lack]:
    held = [file for file in files if file.tree and (is_data(file.role, file.name) or _is_frame(file))]
    if listings := [file for file in files if file.inspection.lists]:
        in_folders = [file for file in listings if file.tree and file.inspection.hint not in _OF_MODELS]
        yield from _lost_layers(listings)
        yield from listed_and_absent(in_folders, files)
        yield from too_short(listings, files)
        for listing in in_folders:
            yield from open_ends(listing)
            yield from changed_files(listing, files)
    yield from lost_checkpoints(files)
    yield from _skipped(held)


def _is_frame(file: File) -> bool:
    return sort_of(file.role) == "video" and file.base_name.endswith(STILL)


def _lost_layers(listings: list[File]) -> Iterator[Lack]:
    """Ollama names each by its digest, so one that was changed is lost too."""
    manifests = [
        file for file in listings if file.inspection.hint == "ollama" and sort_of(file.role) == "model"
    ]
    trees = {file.role: file.tree for file in manifests}
    # The files inside an archive are not hashed, so there the name has to do.
    held = {
        role: {d if is_digest(d) else name[-64:] for name, d in tree.items()} for role, tree in trees.items()
    }
    for manifest in (file for file in manifests if file.tree):
        if lost := [
            layer.name for layer in manifest.inspection.lists if layer.digest not in held[manifest.role]
        ]:
            what = f"{manifest.role} lacks layers that {some([manifest.name])} names: {some(lost)}"
            is_sure = not {"model", "adapter", "projector"}.isdisjoint(lost)
            yield Lack(what + LEAVE_IT_OUT * is_sure, is_sure)


def _skipped(held: list[File]) -> Iterator[Lack]:
    """Epochs, seeds and failed episodes leave gaps too, so this seldom proves a loss."""
    series: dict[tuple[str, object], dict[int, File]] = defaultdict(dict)
    for file in held:
        is_counted = (is_model(file) or may_be_shard(file)) and _COUNTED_ELSEWHERE.search(file.base_name)
        if not is_counted and (found := COUNTED.fullmatch(file.name) or LAST_NUMBER.fullmatch(file.name)):
            series[file.role, (found[1], found[3])][int(found[2])] = file
    before = [
        files[number]
        for files in series.values()
        if min(files) <= 1 and max(files) <= 2 * len(files)
        for number in sorted(files)[:-1]
        if number + 1 not in files
    ]
    if shards := [file for file in before if _is_a_shard(file)]:
        yield Lack(f"{shards[0].role} lacks the shard after {some([shards[0].name])}", True)
    elif paths := [file.path for file in before]:
        yield Lack(f"the numbers in the names skip, so a file may be lost after: {some(paths, 3)}", False)


def _is_a_shard(file: File) -> bool:
    """kohya counts epochs in six digits, and other trainers in names of their own."""
    config = posixpath.join(posixpath.dirname(file.name), "config.json")
    return config in file.tree and bool(_SHARD.fullmatch(file.base_name))
