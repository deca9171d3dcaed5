"""The files that a folder lacks, going by the lists in it and by the numbers in its names."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from unicodedata import normalize

from provenance.artifacts import Inspection
from provenance.artifacts.mp4 import ONLY_A_HEADER, ONLY_A_HEADER_OF_SOUND
from provenance.common.names import some

from .file_names import COMPRESSED, LOADED, holds_data, may_be_weights, may_hold_turns
from .files import File
from .kinds import is_text, sort_of
from .parts import Lack
from .shard_sets import PART

_LAST_NUMBER = re.compile(r"(.*?)(?<!\d)(\d{1,6})((?:-[0-9a-f-]{36}-c\d+)?(?:\.[a-z]\w*)+)")
_SHARD = re.compile(
    r"(?!.*(?:epoch|step|iter|checkpoint|ckpt|(?<![a-z])(?:seed|k?fold|run|trial|round)s?(?![a-z])))"
    r".*-\d{5}\.(?:safetensors|bin)"
)
_COUNTED_ELSEWHERE = re.compile(r"\d[-_]?of[-_]?\d|^rank\d")
_NOT_STORED = re.compile(r"(?:^|/)(?:\.git|\.cache|__pycache__|\.DS_Store)(?:/|$)")
_SEGMENTED = "only a playlist shows where its stream of segments ends"


def folder_gaps(files: list[File]) -> Iterator[Lack]:
    held = [file for file in files if file.tree and _is_data(file.role, file.name)]
    if listings := [file for file in files if file.tree and file.inspection.lists]:
        yield from _listed_and_absent(listings, files)
    yield from _skipped(held)


def _is_data(role: str, name: str) -> bool:
    return holds_data(role, name) and (sort_of(role) != "model" or may_be_weights(name))


def with_streams(files: list[File]) -> list[File]:
    """A stream's first segment is byte for byte what a stopped recorder leaves. Only its playlist tells."""
    by_name = {file.name: file for file in files}
    for playlist in filter(_is_playlist, files):
        listed = [by_name.get(name) for name in _listed(playlist)]
        headers = [f for f in listed if f and f.inspection.problem in (ONLY_A_HEADER, ONLY_A_HEADER_OF_SOUND)]
        segments = [f for f in listed if f and f.inspection.hint == "segment"]
        for file in headers if segments and len(headers) + len(segments) == len(listed) else ():
            facts = {} if file.inspection.problem == ONLY_A_HEADER else {"frames": 0}
            by_name[file.name] = file._replace(inspection=Inspection("mp4", facts, uncertainty=_SEGMENTED))
    return list(by_name.values())


def _is_playlist(file: File) -> bool:
    return file.name.endswith((".m3u8", ".mpd"))


def _listed(listing: File) -> list[str]:
    home = posixpath.dirname(listing.name)
    names = (normalize("NFC", name).replace("\\", "/") for name in listing.inspection.lists)
    return [posixpath.normpath(posixpath.join(home, name)) for name in names]


def _listed_and_absent(listings: list[File], files: list[File]) -> Iterator[Lack]:
    paths = {
        (file.role, name.lower()) for file in files for name in (file.name, COMPRESSED.sub("", file.name))
    }
    names = {(role, posixpath.basename(name)) for role, name in paths}
    doubts = []
    for listing in listings:
        role, named = listing.role, [name for name in _listed(listing) if not _NOT_STORED.search(name)]
        # A list that was made one folder up has longer paths.
        here = {n for n in named if (role, n.lower()) in paths}
        here = here or {n for n in named if (role, posixpath.basename(n).lower()) in names}
        absent = [name for name in named if name not in here]
        lost = _surely_lost(listing, here, absent)
        what = f"{role} lacks {some(lost or absent)}, which {some([listing.name])} lists"
        if lost:
            yield Lack(what, True)
        elif absent:
            doubts.append(what)
    if doubts:
        yield Lack(some(doubts, 3), False)


def _surely_lost(listing: File, here: set[str], absent: list[str]) -> list[str]:
    role, absent = listing.role, [name for name in absent if not name.startswith(("../", "/"))]
    parts = {_series(name) for name in listing.tree if _is_playlist(listing) or _is_part(name)}
    held, data = ([name for name in names if _is_data(role, name)] for names in (here, absent))
    if siblings := [name for name in data if _series(name) in parts]:
        return siblings
    if _is_playlist(listing):
        return [name for name in absent if here and name.endswith((".mp4", ".m4s"))]
    if sort_of(role) != "model":
        # A list further down may be a part of a task, and not of its record.
        if is_text(role) and "/" not in listing.name:
            held, data = ([name for name in names if may_hold_turns(name)] for names in (here, absent))
        endings = {posixpath.splitext(name)[1] for name in held}
        return [name for name in data if posixpath.splitext(name)[1] in endings]
    if not held or (data and _may_be_variants(held, data)):
        return []
    return data + [name for name in absent if LOADED.fullmatch(posixpath.basename(name))]


def _may_be_variants(held: list[str], absent: list[str]) -> bool:
    """A publisher's list also has the formats and quantisations that nobody downloaded."""
    endings = {posixpath.splitext(name)[1] for name in held + absent}
    stems = [
        {re.split(r"[-_.]", posixpath.basename(n).lower())[0] for n in names} for names in (held, absent)
    ]
    return len(endings) > 1 or ".gguf" in endings or bool(stems[0] & stems[1])


def _is_part(name: str) -> bool:
    return bool(PART.search(name)) or posixpath.basename(name).startswith("consolidated.")


def _series(name: str) -> object:
    found = _LAST_NUMBER.fullmatch(name)
    return (found[1], found[3]) if found else name


def _skipped(held: list[File]) -> Iterator[Lack]:
    """Epochs, seeds and failed episodes leave gaps too, so this seldom proves a loss."""
    series: dict[tuple[str, object], dict[int, File]] = defaultdict(dict)
    for file in held:
        if (found := _LAST_NUMBER.fullmatch(file.name)) and not _COUNTED_ELSEWHERE.search(file.base_name):
            series[file.role, _series(file.name)][int(found[2])] = file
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
