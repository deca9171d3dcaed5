"""Whether a model that is several files has them all."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from provenance.artifacts.safetensors import names_digest
from provenance.common.names import some
from provenance.store import is_digest

from . import advice
from .case import Case
from .evidence import Evidence
from .file_names import may_be_weights
from .files import File
from .folders import is_hollow, is_paper, is_projector
from .gaps import folder_gaps
from .indexes import external_files, indexed, stands_in_for, tensors_indexed
from .kinds import is_shard_index, is_weights, sort_of
from .parts import lacks
from .promises import has_no_tensors
from .shard_notes import shard_notes
from .shard_sets import (
    COUNTED,
    ShardSet,
    is_model,
    may_be_shard,
    named_sets,
    numbering_gaps,
    published_name,
)
from .verdict import Check, Verdict

# Converters fill in the total, and write the index, when they have saved the last shard.
_NO_TOTAL_YET = re.compile(r"\d-of-(?:\?+|[XxN]+|FIXME|TBD)\.")
_KNOWN_TO_0_1_0 = re.compile(r"-\d+-of-\d+\.safetensors$|\.safetensors\.index\.json$")


def check_shards(files: list[File], case: Case, evidence: Evidence, verdict: Verdict) -> list[Check]:
    """`files` are all that are stored, whether or not their format is known."""
    older = [*_gguf_sets([f for f in files if sort_of(f.role) or not f.tree])]
    newer = [*_gguf_sets([f for f in files if f.tree and not sort_of(f.role)])]
    split_folders = (f.role for f in files if f.tree and f.inspection.facts.get("shard"))
    split = next(split_folders, None) if any(older + newer) else None
    loose = [(b.path or "", b.expected) for b in case.run.bindings.values() if b.expected]
    sets = list(named_sets(files))
    named = {name for found in sets if is_shard_index(found.file.name) for name in found.wanted}
    for file, needed, _, renamed in sets:
        # Old versions of transformers begin with a shard of no tensors, which is not downloaded.
        is_blank = len(needed) > 1 and "-00001-of-" in needed[0] and set(needed) - named == {needed[0]}
        wanted = [name for name in (needed[1:] if is_blank else needed) if name not in renamed]
        absent = [name for name in wanted if name not in file.tree] if file.tree else _short_of(wanted, loose)
        is_known = is_digest(file.digest) and _KNOWN_TO_0_1_0.search(file.name)
        is_older = is_known and (sort_of(file.role) if file.tree else not indexed(file))
        (older if is_older else newer).append(f"{file.role} lacks {some(absent)}" if absent else "")
    newer += numbering_gaps(files)
    newer += [*_twins(files, sets), *_renamed_shards(files)]
    cut_off = [f for f in files if _NO_TOTAL_YET.search(f.name) and may_be_shard(f) and f.name not in named]
    newer += [
        f"{f.role} is from a save that was stopped before it knew its total: {some([f.name])}"
        for f in cut_off[:1]
    ]
    newer += _external_data(files, case, evidence)
    newer += [f"{f.role} has no data in {some([f.name])}" for f in files if _is_hollow_shard(f, named)]
    for lack, is_sure in (*lacks(files, case), *folder_gaps(files)):
        (newer if is_sure else verdict.notes).append(lack)
    verdict.notes += shard_notes(files, sets)
    weights = [file for file in files if is_weights(file.role) and may_be_weights(file.name)]
    if weights and all(map(is_projector, weights)):
        newer.append(f"{weights[0].role} is only a projector, and its language model is not bound")
    elif papers := _only_papers(files, case):
        newer.append(
            f"{papers[0].role} is only {some([file.name for file in papers])}, and its weights are not bound"
        )
    if not older and not newer:
        return []
    gaps = [gap for gap in dict.fromkeys(older + newer) if gap]
    hidden = [b for b in verdict.bindings if not b.met and b.kind != "commit" and sort_of(b.role) == "model"]
    withheld = bool(gaps and hidden) and all(binding.status == "withheld" for binding in hidden)
    # No withheld model could fill a gap among videos or transcripts.
    others = {f.role for f in files if f.tree and sort_of(f.role) not in (None, "model")}
    withheld = withheld and others.isdisjoint(gap.partition(" ")[0] for gap in gaps)
    folder = next((f.role for f in files if f.tree and gaps and gaps[0].startswith(f"{f.role} ")), split)
    # A shard that is bound by hand has no folder, so it cannot join those of a manifest's subfolder.
    nested = (f.role for f in files if "/" in f.name and gaps and gaps[0].startswith(f"{f.role} "))
    folder = folder or next(nested, None)
    free = next(
        role
        for number in range(2, len(case.run.bindings) + 3)
        if (role := f"model_{number}") not in case.run.bindings
    )
    mend = advice.amend(case.run, folder) if folder else advice.bind_shard(case.run, free) if gaps else ""
    is_newer = bool(gaps) and not any(older)
    return [Check("every_shard_bound", not gaps, some(gaps, 3), mend, withheld, newer=is_newer)]


def _only_papers(files: list[File], case: Case) -> list[File]:
    """Caffe's `model=net.prototxt` is honest beside `weights=net.caffemodel`, so all roles count together."""
    papers = [file for file in files if is_weights(file.role) and not file.tree and is_paper(file)]
    bound = {role for role, binding in case.run.bindings.items() if binding.expected and is_weights(role)}
    bound |= {f.role for f in files if not sort_of(f.role) and is_model(f) and may_be_weights(f.name)}
    return papers if bound == {file.role for file in papers} else []


def _short_of(wanted: list[str], shards: list[tuple[str, str]]) -> list[str]:
    """Which are absent, or rarer than others: one model's shards do not make up for another's.

    Two models may share a shard, and one shard may be bound twice, so either count will do.
    """
    for counted in (shards, set(shards)):
        counts = Counter(name for name, _ in counted)
        most = max([1, *(counts[name] for name in wanted)])
        if not (short := [name for name in wanted if counts[name] < most]):
            break
    return short


def _gguf_sets(files: list[File]) -> Iterator[str]:
    """For each split model, what it lacks, or nothing."""
    sets: dict[tuple[object, int, int], list[File]] = defaultdict(list)
    for file in files:
        if file.inspection.format == "gguf" and (shard := file.inspection.facts.get("shard")):
            sets[bool(file.tree) and file.role, shard["count"], shard["tensors"]].append(file)
    for (_, count, total), members in ((key, one) for key, alike in sets.items() for one in _by_name(alike)):
        numbered = [(str(file.inspection.facts["shard"]["number"]), file.digest) for file in members]
        absent = _short_of([str(number) for number in range(1, count + 1)], numbered)
        shards = {file.digest: file.inspection.facts["tensors"] for file in members}
        held = sum(shards.values())
        if absent:
            yield f"of {count} GGUF shards, these are not bound: {some(absent)}"
        elif len(shards) == count and total is not None and held != total:
            yield f"the GGUF shards hold {held} tensors and declare {total}, so they are not of one model"
        else:
            yield ""


def _by_name(shards: list[File]) -> list[list[File]]:
    """The quantisations of one model are split alike, so only the names tell their shards apart."""
    sets: dict[str, list[File]] = defaultdict(list)
    for file in shards:
        if not (named := COUNTED.fullmatch(file.name)):
            return [shards]
        sets[named[1]].append(file)
    return list(sets.values())


def _twins(files: list[File], sets: list[ShardSet]) -> Iterator[str]:
    """These formats name their tensors, so two shards of one model are never the same file."""
    named = {
        (bool(f.tree) and f.role, published_name(f)): f.digest
        for f in files
        if f.inspection.format in ("safetensors", "zip", "pytorch") and COUNTED.fullmatch(f.name)
    }
    for file, wanted, *_ in (found for found in sets if is_model(found.file)):
        first: dict[str, str] = {}
        for name in wanted:
            digest = named.get((bool(file.tree) and file.role, name))
            if digest and first.setdefault(digest, name) != name:
                yield f"{file.role} lacks a shard: {some([name])} is a copy of {some([first[digest]])}"


def _renamed_shards(files: list[File]) -> Iterator[str]:
    """What stands in for the shards of an index may be one of them."""
    for index in (file for file in files if file.tree and is_shard_index(file.name)):
        if (whole := stands_in_for(index)) and len(shards := tensors_indexed(index)) > 1:
            named = {names_digest(tensors): shard for shard, tensors in shards.items()}
            beside = [
                f.inspection.facts.get("names") for f in files if f.role == index.role and f.name in whole
            ]
            if beside and set(beside) < named.keys():
                shard = some([named[str(beside[0])]])
                yield f"{index.role} lacks shards: {some(whole)} holds only the tensors of {shard}"


def _is_hollow_shard(file: File, indexed_names: set[str]) -> bool:
    found, counted = file.inspection, COUNTED.fullmatch(file.name)
    # Old versions of transformers begin with a shard of no tensors, which their index does not name.
    may_be_blank = not found.facts.get("tensors") and file.name not in indexed_names
    may_be_blank &= not counted or int(counted[2]) <= 1
    is_void = found.format == "empty" or found.is_stand_in
    is_void |= has_no_tensors(file) and not may_be_blank
    is_shard = bool(counted) or "shard" in file.name or file.name in indexed_names
    return is_void and is_shard and is_model(file) and may_be_shard(file)


def _external_data(files: list[File], case: Case, evidence: Evidence) -> Iterator[str]:
    """An ONNX model, or the metadata of a distributed checkpoint, names the files that hold its weights."""
    hollow = {file.digest for file in files if is_hollow(file)}
    loose: dict[str, list[tuple[str, str]]] = defaultdict(list)
    sizes = {file.digest: file.size for file in files}
    for binding in case.run.bindings.values():
        if binding.expected in evidence.readings:
            home, name = posixpath.split(binding.path or "")
            loose[name].append((home, str(binding.expected)))
    for file in filter(is_model, files):
        external, unfilled = external_files(file), []
        for name, needed in external.items():
            home, base = posixpath.split(name)
            # A file that is bound directly is recorded without its folder.
            beside = [d for place, d in loose[base] if place == home or not place or "/" not in file.name]
            digests = beside if not file.tree else [file.tree[name]] if name in file.tree else []
            unfilled += [name] if digests and hollow.issuperset(digests) else []
            if not digests:
                yield f"{file.role} lacks {some([name])}, which holds its weights"
            elif all(sizes.get(digest, needed) < needed for digest in digests):
                yield f"{file.role} needs {needed:,} bytes of {some([name])}, which has {sizes[digests[0]]:,}"
            else:
                yield ""
        # ONNX may keep each tensor in a file of its own, and one tensor may well be zeros.
        if unfilled and (len(unfilled) == len(external) or file.inspection.format != "onnx"):
            yield f"{file.role} has no data in {some(unfilled)}, which should hold its weights"
