"""Which files are shards of one set, and which others the set must have, by their names or an index."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from provenance.common import limits
from provenance.common.names import some

from .file_names import is_bookkeeping, may_be_weights
from .files import File
from .indexes import indexed, stands_in_for
from .kinds import is_shard_index, is_text, is_weights, sort_of

# Such as model-00001-of-00004.bin, variables.data-00000-of-00002 and group1-shard1of3.bin.
COUNTED = re.compile(r"(.*\D|)(\d{1,9})([-_]?of[-_]?(\d{1,9})(?:[^\d/][^/]*)?)", re.IGNORECASE)
# What wget, Google Drive, a browser or Finder adds to the name of a file, and not to all alike.
_ADDED = re.compile(r"(of[-_]?\d+)(?:-\d{3}| ?\(\d+\)| copy(?: \d+)?)+(?=\.)|\?[^/]*$")
# 2of4 is also a kind of sparsity.
_NO_SHARD = re.compile(
    r"(?i)(?<![a-z])(?:epoch|step|iter|fold|run|seed|trial|round|stage)s?[-_]?\d+[-_]?of[-_]?\d(?!.*\dof|.*-of-)"
    r"|(?<!shard)(?<!part)[-_.]2of4(?![^/]*of[-_]?\d)"
)
# These count from 0. Each pattern has what comes before the number, the number, and what comes after.
_FROM_ZERO = tuple(
    re.compile(rf"(?P<before>(?:.*/)?{before})(?P<number>\d{{1,5}})(?P<after>{after})")
    for before, after in (
        # Meta, Megatron, MLC and PyTorch's distributed checkpoints.
        (r"(?:consolidated\.|mp_rank_|params_shard_|__(?=\d+_0\.distcp))", "[._/].*"),
        (r"model_world_size_(?P<count>\d{1,4})_rank_", r"\.pt"),  # verl
        ("model", r"-mp(?P<count>\d{1,4})\.safetensors"),  # DeepSeek
        ("rank", r"\.(?:safetensors|engine)"),  # TensorRT-LLM
        (r"[^/]+_(?=\d{5}\.)", r"\.weights\.h5"),  # Keras
        # vLLM and SGLang. Ranks may differ in their number of parts.
        ("model-rank-", r"-part-0\.safetensors"),
        (r"model-rank-\d+-part-", r"\.safetensors"),
    )
)
PART = re.compile(
    r"(?<![a-z])(?:rank|shard|part|chunk|layers?|[mpt]p)[-_.]?\d|(?:model|weights)[-_.](?:0\d*|\d\d?)(?:_\d+)?\.[a-z]"
    r"|(?:^|[/_])(?:(?:en|de)coder|vision|text)_(?:model|encoder|with_past)[^/]*$|_\d{5}\.weights\.h5$"
)
# Other writers number their parts too, from 0 or from 1.
_NUMBERED = re.compile(
    r"((?:.*/)?(?:(?:[^/]*?[-_.])??(?:shard|part|chunk|pp_rank)[-_.]?|hf_model_|weights\.(?=\d+\.(?:safetensors|npz)$)))(\d{1,5})(\D[^/]*)"
)
_LISTED_WEIGHTS = re.compile(
    r"\.(?:pth?|ckpt|msgpack|distcp|metadata|data-\d+-of-\d+)$|(?:model|weights).*\.(?:bin|h5|npz)$"
)
# A run may well use only some shards of a data set.
_DATA_SPLIT = re.compile(r"(?:train|test|val|valid|validation|data|dataset)[-_](?:shard|part|chunk)?[-_]?\d")
_TABLE_SHARD = re.compile(
    r"(?:-\d{5}-of-\d{5}|(?:shard|rank|chunk|part)[-_]?\d+[-_]?of[-_]?\d+)(?:\.[^/]*)?$"
)


class ShardSet(NamedTuple):
    file: File
    """One of its files, or its index."""
    wanted: list[str]
    """The names that it must have."""
    has_total: bool
    renamed: frozenset[str] = frozenset()
    """Those that are here under the name that a download gave them."""


def named_sets(files: list[File]) -> Iterator[ShardSet]:
    """Only GGUF's shards describe their set, so the others are known by an index or by their names."""
    sets: dict[tuple[object, str, str, int | None, bool], list[tuple[str, File]]] = defaultdict(list)
    loose = {file.name for file in files if not file.tree}
    for file in files:
        if file.tree and is_shard_index(file.name):
            if (wanted := indexed(file)) and not stands_in_for(file):
                yield ShardSet(file, wanted, True)
        elif is_shard_index(file.name):
            # Bound on its own, it may be that of a format, or a folder, that is not among these files.
            if not loose.isdisjoint(wanted := indexed(file)):
                yield ShardSet(file, wanted, True)
        elif may_be_shard(file) and not _is_spare_copy(file, loose):
            folder = bool(file.tree) and file.role
            if (named := COUNTED.fullmatch(published_name(file))) and not _NO_SHARD.search(named[0]):
                sets[folder, named[1], named[3], int(named[4]), False].append((named[2], file))
                continue
            for named in filter(None, (pattern.fullmatch(file.name) for pattern in _FROM_ZERO)):
                count = int(total) if (total := named.groupdict().get("count")) else None
                sets[folder, named["before"], named["after"], count, True].append((named["number"], file))
    for (_, before, after, count, is_from_zero), members in sets.items():
        file, numbers = members[0][1], [int(number) for number, _ in members]
        # One worker's transcripts are a whole result, unlike one shard of a folder's table.
        if (
            file.inspection.format != "safetensors"
            and not is_model(file)
            and len(members) == 1
            and not (file.tree and "-of-0" in file.name)
        ):
            continue
        # rank16.safetensors may be a LoRA of that rank.
        if posixpath.basename(before) == "rank" and (min(numbers) > 1 or not is_weights(file.role)):
            continue
        # Keras's callbacks name a whole checkpoint as it names a shard, but count from 1.
        if after == ".weights.h5" and 0 not in numbers:
            continue
        width = min(len(number) for number, _ in members)
        if count is None:
            expected = range(max(numbers) + 1)
        else:
            # Some publishers count from 0.
            first = 0 if is_from_zero or 0 in numbers or before.endswith(".data-") else 1
            expected = range(first, first + min(count, limits.SHARDS))
        # In shard-00002-model-00001-of-00001.safetensors, the total is not that of the shards.
        has_total = count is not None and not PART.search(posixpath.basename(before))
        # gpt-oss counts from 0 up to and including its total.
        has_total &= not (
            0 in numbers and count not in numbers and "-of-" in after and "safetensors" in after
        )
        renamed = frozenset(published_name(f) for _, f in members if published_name(f) != f.name)
        yield ShardSet(file, [f"{before}{number:0{width}}{after}" for number in expected], has_total, renamed)


def numbering_gaps(files: list[File]) -> Iterator[str]:
    """Names that give no total still show a part that is lost between two others."""
    series: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for file in files:
        is_known = any(pattern.fullmatch(file.name) for pattern in _FROM_ZERO)
        if may_be_shard(file) and not is_known and (named := _NUMBERED.fullmatch(file.name)):
            series[file.role if file.tree else "the run", named[1], named[3]].append(named[2])
    for (role, before, after), digits in series.items():
        numbers, width = set(map(int, digits)), min(map(len, digits))
        lost = [f"{before}{n:0{width}}{after}" for n in range(1, max(numbers)) if n not in numbers]
        if lost and min(numbers) <= 1:
            yield f"{role} lacks {some(lost)}"


def is_model(file: File) -> bool:
    """A manifest that lists a model's files gives them roles that need not say so."""
    if sort := sort_of(file.role):
        return sort == "model"
    is_weighty = file.inspection.format in (
        "onnx",
        "pytorch",
        "saved_model",
        "tensor_bundle",
    ) or _LISTED_WEIGHTS.search(file.name)
    return bool(is_weighty) and not _DATA_SPLIT.match(file.base_name)


def may_be_shard(file: File) -> bool:
    if file.inspection.format == "gguf" and file.inspection.facts.get("shard"):
        return False
    if (file.tree or is_text(file.role)) and not is_model(file):
        return not is_bookkeeping(file.name) and bool(_TABLE_SHARD.search(file.name))
    return file.inspection.format == "safetensors" or (is_model(file) and may_be_weights(file.name))


def _is_spare_copy(file: File, loose: set[str]) -> bool:
    """Such as wget's `.1` or a `.bak`, beside the shard itself."""
    original = re.sub(r"(?::[\w.]+|\.\w+|~)$", "", file.name)
    return original != file.name and original in (file.tree or loose)


def published_name(file: File) -> str:
    return _ADDED.sub(r"\1", file.name)
