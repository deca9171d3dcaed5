"""Where a command's files lay, told without the paths of this machine."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from provenance.common.arguments import StrPath
from provenance.model.layout import Layout

ELSEWHERE = "prov-elsewhere"


def lay_out(
    given: Mapping[str, StrPath], outputs: Collection[str], command: Sequence[str], here: Path
) -> Layout:
    """`given` has the path of each role as it was typed, and `here` is where the command runs."""
    paths = {role: Path(os.path.abspath(path)) for role, path in given.items()}
    top = here
    for role, path in paths.items():
        if not os.path.isabs(given[role]) or here.is_relative_to(path):
            shared = Path(os.path.commonpath([top, path]))
            # From above a home folder, the way down would spell out its owner's name.
            if not Path(os.path.expanduser("~")).parent.is_relative_to(shared):
                top = shared

    places = {top: "."}
    for role, path in sorted(paths.items(), key=lambda item: len(item[1].parts)):
        if _place_of(path, places) is None:
            places[path] = f"{ELSEWHERE}/{role}" + ("" if path.is_dir() else f"/{path.name}")
    placed = {role: str(_place_of(path, places)) for role, path in paths.items()}
    folder = here.relative_to(top).as_posix()
    existing = set()
    for role in outputs:
        nearest = next(path for path in (paths[role], *paths[role].parents) if path.is_dir())
        existing.add(_place_of(nearest, places) or os.path.dirname(placed[role]))
    layout: Layout = {"folder": folder, "paths": placed, "folders": sorted(existing - {".", folder})}

    spellings = {str(path): placed[role] for role, path in paths.items() if path != here}
    spellings |= {os.fspath(given[r]): placed[r] for r, path in paths.items() if not path.is_relative_to(top)}
    moved = [_respelled(argument, spellings, folder) for argument in command]
    if moved != list(command):
        layout["command"] = moved
    return layout


def _place_of(path: Path, places: Mapping[Path, str]) -> str | None:
    for known, place in places.items():
        if path.is_relative_to(known):
            return Path(place, path.relative_to(known)).as_posix()
    return None


def _respelled(argument: str, spellings: Mapping[str, str], folder: str) -> str:
    """With the way from the working folder in place of each bound path that holds only on this machine."""
    for spelling in sorted(spellings, key=len, reverse=True):
        way = os.path.relpath(f"/{spellings[spelling]}", f"/{folder}")
        way = way if way.startswith("../") or way in (".", "..") else f"./{way}"
        argument = way.join(
            re.split(rf"(?<![\w./-]){re.escape(spelling.rstrip('/') or '/')}(?![\w.-])", argument)
        )
    return argument
