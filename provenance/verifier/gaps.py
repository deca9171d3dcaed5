"""The files that a folder lacks or has wrong, going by the lists in it and by the numbers in its names."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from unicodedata import normalize

from provenance.artifacts import Inspection
from provenance.artifacts.listed import Listed
from provenance.artifacts.mp4 import ONLY_A_HEADER, ONLY_A_HEADER_OF_SOUND
from provenance.common.names import some
from provenance.store import is_digest

from .file_names import (
    ABOUT_A_RUN,
    COMPRESSED,
    JOB_LOG,
    LOADED,
    STILL,
    holds_data,
    may_be_weights,
    may_hold_turns,
)
from .files import File
from .folders import has_weights
from .kinds import is_shard_index, is_text, sort_of
from .parts import Lack
from .shard_sets import PART

_LAST_NUMBER = re.compile(r"(.*?)(?<!\d)(\d{1,6})((?:-[0-9a-f-]{36}-c\d+)?(?:\.[a-z]\w*)+)")
_SHARD = re.compile(
    r"(?!.*(?:epoch|step|iter|checkpoint|ckpt|(?<![a-z])(?:seed|k?fold|run|trial|round)s?(?![a-z])))"
    r".*-\d{5}\.(?:safetensors|bin)"
)
_COUNTED_ELSEWHERE = re.compile(r"\d[-_]?of[-_]?\d|^rank\d")
_NOT_STORED = re.compile(r"(?:^|/)(?:\.git|\.cache|__pycache__|\.DS_Store)(?:/|$)")
_COMPONENT = re.compile(r"(?<![a-z])(?:vae|unet|encoder|decoder)(?![a-z])")
_PICKLES = (".pkl", ".pickle")
_CLOCK = 10**9  # A stream may number its segments by the time.
_LEAVE_IT_OUT = " (if that is meant, leave the list out with --exclude)"
_SEGMENTED = "only a playlist shows where its stream of segments ends"


def folder_gaps(files: list[File]) -> Iterator[Lack]:
    held = [file for file in files if file.tree and _is_data(file.role, file.name)]
    if listings := [file for file in files if file.inspection.lists]:
        in_folders = [file for file in listings if file.tree and file.inspection.hint != "openvino"]
        yield from _listed_and_absent(in_folders, files)
        yield from _too_short(listings, files)
        for listing in in_folders:
            yield from _open_ends(listing)
            yield from _changed(listing, files)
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
        is_whole = segments and len(headers) + len(segments) == len(listed)
        # A lost segment refuses the run by itself, and is the cause to name.
        is_told = headers and (
            is_whole or any(lack.is_sure for lack in _listed_and_absent([playlist], files))
        )
        for file in headers if is_told else ():
            facts = {} if file.inspection.problem == ONLY_A_HEADER else {"frames": 0}
            by_name[file.name] = file._replace(inspection=Inspection("mp4", facts, uncertainty=_SEGMENTED))
    return list(by_name.values())


def _is_playlist(file: File) -> bool:
    return file.name.endswith((".m3u8", ".mpd"))


def _listed(listing: File) -> dict[str, Listed]:
    """By their paths in the folder. Of a file that is listed twice, the last word counts."""
    home, own = posixpath.split(posixpath.splitext(listing.name)[0] + ".bin")
    names = {normalize("NFC", e.name or own).replace("\\", "/"): e for e in listing.inspection.lists}
    return {posixpath.normpath(posixpath.join(home, name)): entry for name, entry in names.items()}


def _too_short(listings: list[File], files: list[File]) -> Iterator[Lack]:
    sizes: dict[tuple[object, str], int] = defaultdict(int)
    for file in (file for file in files if file.digest):
        place = bool(file.tree) and file.role, file.name
        sizes[place] = max(sizes[place], file.size)
    for listing in (file for file in listings if sort_of(file.role) in ("model", "video")):
        for name, entry in _listed(listing).items():
            if (size := sizes.get((bool(listing.tree) and listing.role, name), entry.size)) < entry.size:
                yield Lack(
                    f"{listing.role} needs {entry.size:,} bytes of {some([name])}, which has {size:,}", True
                )


def _open_ends(playlist: File) -> Iterator[Lack]:
    """By default, ffmpeg's playlist names only the last five segments. The others must be here too."""
    role, is_video, named = playlist.role, sort_of(playlist.role) == "video", some([playlist.name])
    here = {name: entry for name, entry in _listed(playlist).items() if name in playlist.tree}
    if any(entry.is_open for entry in here.values()):
        yield Lack(f"{role} lacks the end of its stream: {named} is unfinished", is_video)
    for name, follows in (
        (name, entry.follows) for name, entry in here.items() if 0 < entry.follows < _CLOCK
    ):
        earlier = (other for other in playlist.tree if (len(other), other) < (len(name), name))
        # The HLS that ffmpeg writes beside a DASH manifest counts from 1.
        follows -= playlist.name.endswith(".m3u8") and any(other.endswith(".mpd") for other in playlist.tree)
        if (lost := follows - sum(_series(other) == _series(name) for other in earlier)) > 0:
            what = f"{role} lacks {lost:,} of the segments that {named} counts before {some([name])}"
            # HLS may well count from 1.
            yield Lack(what, is_video and (follows > 1 or playlist.name.endswith(".mpd")))


def _changed(listing: File, files: list[File]) -> Iterator[Lack]:
    """People edit a README after they made the list, but not the weights."""
    home, tree, stated = posixpath.dirname(listing.name), listing.tree, defaultdict(set)
    listed = _listed(listing)
    is_exact = any(name in tree for name in listed)
    for name, entry in listed.items():
        # A list that was made further up has longer paths.
        steps = name.split("/")
        places = [name] if is_exact else (posixpath.join(home, *steps[n:]) for n in range(len(steps)))
        place = next((place for place in places if place in tree), listing.name)
        if place != listing.name and is_digest(entry.digest) and is_digest(tree[place]):
            stated[place].add(entry.digest)
    if changed := [name for name, digests in stated.items() if tree[name] not in digests]:
        # BLAKE3 and others have as many digits.
        is_sha256 = len(changed) < len(stated) or re.search("sha-?256", listing.base_name)
        main = _main_files([file for file in files if file.role == listing.role], listing)
        wrong = [name for name in changed if is_sha256 and name in main]
        what = f"{listing.role} has another sha256 for {some(wrong or changed)}"
        what += f" than {some([listing.name])} lists"
        what += _LEAVE_IT_OUT * bool(wrong)
        yield Lack(what if is_sha256 else f"{what}, unless that lists another hash", bool(wrong))


def _main_files(files: list[File], listing: File) -> set[str]:
    """Pictures and plain text are the video or the transcript only where nothing else is."""
    role, sort = listing.role, sort_of(listing.role)
    data = {file.name for file in files if _is_data(role, file.name)}
    if sort == "model":
        return data | {file.name for file in files if has_weights(file) and not is_shard_index(file.name)}
    if sort == "video":
        data |= {file.name for file in files if file.name.endswith(".m4s")}
        return data or {file.name for file in files if file.base_name.endswith(STILL)}
    if "/" in listing.name:  # It may be a part of a task, and not of its record.
        return {file.name for file in files if file.inspection.format == "jsonl" or file.inspection.log_of}
    sides = {f.name for f in files if ABOUT_A_RUN.fullmatch(f.base_name) or JOB_LOG.fullmatch(f.base_name)}
    turns = {file.name for file in files if may_hold_turns(file.name)} - sides
    return (turns & data or turns) | {name for name in turns if _is_main(listing, name)}


def _listed_and_absent(listings: list[File], files: list[File]) -> Iterator[Lack]:
    paths = {
        (file.role, name.lower()) for file in files for name in (file.name, COMPRESSED.sub("", file.name))
    }
    names = {(role, posixpath.basename(name)) for role, name in paths}
    parts: dict[tuple[str, bool], set[object]] = {}
    doubts = []
    for listing in listings:
        role, named = listing.role, [name for name in _listed(listing) if not _NOT_STORED.search(name)]
        # A list that was made one folder up has longer paths.
        here = {
            n for n in named if (role, n.lower()) in paths or (role, COMPRESSED.sub("", n).lower()) in paths
        }
        here = here or {n for n in named if (role, posixpath.basename(n).lower()) in names}
        if not (absent := [name for name in named if name not in here]):
            continue
        if (key := (role, _is_playlist(listing))) not in parts:
            parts[key] = {_series(name) for name in listing.tree if key[1] or _is_part(name)}
        lost = _surely_lost(listing, here, absent, parts[key])
        what = f"{role} lacks {some(lost or absent)}, which {some([listing.name])} lists"
        if lost:
            yield Lack(what if _is_playlist(listing) else f"{what}{_LEAVE_IT_OUT}", True)
        else:
            doubts.append(what)
    if doubts:
        yield Lack(some(doubts, 3), False)


def _surely_lost(listing: File, here: set[str], absent: list[str], parts: set[object]) -> list[str]:
    """`parts` are the numbered series of which the folder holds some."""
    role, absent = listing.role, [name for name in absent if not name.startswith(("../", "/"))]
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
        stems = {posixpath.splitext(name)[0] for name in held}
        return [
            stem + ending
            for stem, ending in map(posixpath.splitext, data)
            if ending in endings or (held and stem not in stems and _is_main(listing, stem + ending))
        ]
    loaded = [name for name in absent if held and not data and LOADED.fullmatch(posixpath.basename(name))]
    return loaded + [name for name in data if held and _is_needed_beside(held, name)]


def _is_main(listing: File, name: str) -> bool:
    """A video, or named as a transcript, whatever else the folder holds."""
    if sort_of(listing.role) == "video":
        return _is_data(listing.role, name)
    return "/" not in listing.name and "transcript" in posixpath.basename(name).lower()


def _is_needed_beside(held: list[str], absent: str) -> bool:
    """A publisher's list also has the other models, formats and quantisations that nobody downloaded."""
    ending = posixpath.splitext(absent)[1]
    if all(name.endswith(_PICKLES) for name in held):
        # Pickles beside weights of another format are their scalers and encoders.
        return not absent.endswith(_PICKLES) and not any("model" in name for name in held)
    had = {word for name in held for word in _COMPONENT.findall(name)}
    return any(name.endswith(ending) for name in held) and not had.issuperset(_COMPONENT.findall(absent))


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
