"""The files that a folder lacks or has wrong, going by a checksum list or a playlist in it."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from unicodedata import normalize

from provenance.artifacts.listed import Listed
from provenance.common.names import some
from provenance.store import is_digest

from .file_names import (
    ABOUT_A_RUN,
    COMPRESSED,
    JOB_LOG,
    LOADED,
    STILL,
    is_data,
    may_hold_turns,
    series_of,
)
from .files import File
from .folders import has_weights
from .kinds import is_shard_index, is_text, sort_of
from .parts import Lack
from .shard_sets import PART

_NOT_STORED = re.compile(r"(?:^|/)(?:\.git|\.cache|__pycache__|\.DS_Store)(?:/|$)")
_COMPONENT = re.compile(r"(?<![a-z])(?:vae|unet|encoder|decoder)(?![a-z])")
_PICKLES = (".pkl", ".pickle")
LEAVE_IT_OUT = " (if that is meant, leave the list out with --exclude)"


def is_playlist(file: File) -> bool:
    return file.name.endswith((".m3u8", ".mpd", ".ffconcat")) or file.inspection.hint == "segment_list"


def listed_by(listing: File) -> dict[str, Listed]:
    """By their paths in the folder. Of a file that is listed twice, the last word counts."""
    home, own = posixpath.split(posixpath.splitext(listing.name)[0] + ".bin")
    names = {normalize("NFC", e.name or own).replace("\\", "/"): e for e in listing.inspection.lists}
    return {posixpath.normpath(posixpath.join(home, name)): entry for name, entry in names.items()}


def too_short(listings: list[File], files: list[File]) -> Iterator[Lack]:
    sizes: dict[tuple[object, str], int] = defaultdict(int)
    for file in (file for file in files if file.digest):
        place = bool(file.tree) and file.role, file.name
        sizes[place] = max(sizes[place], file.size)
    for listing in (file for file in listings if sort_of(file.role) in ("model", "video")):
        for name, entry in listed_by(listing).items():
            if (size := sizes.get((bool(listing.tree) and listing.role, name), entry.size)) < entry.size:
                yield Lack(
                    f"{listing.role} needs {entry.size:,} bytes of {some([name])}, which has {size:,}", True
                )


def changed_files(listing: File, files: list[File]) -> Iterator[Lack]:
    """People edit a README after they made the list, but not the weights."""
    home, tree, stated = posixpath.dirname(listing.name), listing.tree, defaultdict(set)
    listed = listed_by(listing)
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
        what += LEAVE_IT_OUT * bool(wrong)
        yield Lack(what if is_sha256 else f"{what}, unless that lists another hash", bool(wrong))


def _main_files(files: list[File], listing: File) -> set[str]:
    """Pictures and plain text are the video or the transcript only where nothing else is."""
    role, sort = listing.role, sort_of(listing.role)
    data = {file.name for file in files if is_data(role, file.name)}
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


def listed_and_absent(listings: list[File], files: list[File]) -> Iterator[Lack]:
    paths = {
        (file.role, name.lower()) for file in files for name in (file.name, COMPRESSED.sub("", file.name))
    }
    names = {(role, posixpath.basename(name)) for role, name in paths}
    parts: dict[tuple[str, bool], set[object]] = {}
    doubts = []
    for listing in listings:
        role, named = listing.role, [name for name in listed_by(listing) if not _NOT_STORED.search(name)]
        # A list that was made one folder up has longer paths.
        here = {
            n for n in named if (role, n.lower()) in paths or (role, COMPRESSED.sub("", n).lower()) in paths
        }
        here = here or {n for n in named if (role, posixpath.basename(n).lower()) in names}
        if not (absent := [name for name in named if name not in here]):
            continue
        if (key := (role, is_playlist(listing))) not in parts:
            parts[key] = {series_of(name) for name in listing.tree if key[1] or _is_part(name)}
        lost = _surely_lost(listing, here, absent, parts[key])
        what = f"{role} lacks {some(lost or absent)}, which {some([listing.name])} lists"
        if lost:
            yield Lack(what if is_playlist(listing) else f"{what}{LEAVE_IT_OUT}", True)
        else:
            doubts.append(what)
    if doubts:
        yield Lack(some(doubts, 3), False)


def _surely_lost(listing: File, here: set[str], absent: list[str], parts: set[object]) -> list[str]:
    """`parts` are the numbered series of which the folder holds some."""
    role, absent = listing.role, [name for name in absent if not name.startswith(("../", "/"))]
    held, data = ([name for name in names if is_data(role, name)] for names in (here, absent))
    if listing.inspection.hint == "segment_names":
        # Unlike a list of the episodes that were skipped, it names every video that is there.
        videos = (name for name in listing.tree if is_data(role, name))
        return data if held and next(islice(videos, len(held), None), None) is None else []
    if siblings := [name for name in data if series_of(name) in parts]:
        return siblings
    if is_playlist(listing):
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
        return is_data(listing.role, name)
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
