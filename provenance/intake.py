"""Taking files into a batch: those that were named, and those that manifests point at."""

import os
import stat
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from . import limits
from .records import Binding
from .store import (
    File,
    Folder,
    Hasher,
    InputError,
    Members,
    Selection,
    Stored,
    not_a_file,
    put_files,
    put_folder,
    put_listing,
    sha256,
    stays_inside,
    write_listing,
)


@dataclass
class StoredPath:
    path: str
    kind: Literal["file", "tree"]
    digest: str
    size: int
    files: int = 1


class Location(NamedTuple):
    path: str
    status: os.stat_result


def locate_given(path: str | os.PathLike[str]) -> Location:
    try:
        status = os.stat(path)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    if not stat.S_ISREG(status.st_mode) and not stat.S_ISDIR(status.st_mode):
        raise not_a_file(path)
    return Location(os.fspath(path), status)


class Root:
    """The folder that a manifest's paths start from and must stay in."""

    def __init__(self, folder: Path, label: str, *, follow_links: bool) -> None:
        self._given = os.path.abspath(folder)
        self._real = folder.resolve()
        self._label = label
        self._follow_links = follow_links
        self._checked_folders: set[str] = set()

    def relative(self, declared: str, place: str) -> str:
        """A declared path with `/` between its parts, relative to the root."""
        path = declared.replace("\\", "/")
        if "\0" in path or len(path) > limits.PATH_CHARACTERS or not (path.isascii() or _is_unicode(path)):
            raise InputError(f"{self._label}: {place}: {declared[:200]!a} cannot be a path.")
        relative = os.path.normpath(path)
        if relative.startswith("/"):
            relative = min((os.path.relpath(path, base) for base in (self._given, self._real)), key=len)
        if relative.split("/")[0] == ".." or path[1:3] == ":/":
            raise InputError(
                f"{self._label}: {place}: the path {declared} leads out of {self._given}. "
                "Pass --root DIR, or --ignore-paths to match files by digest alone."
            )
        return relative

    def find(self, relative: str, place: str) -> Location | None:
        # macOS and Linux spell the same accented name differently.
        forms: tuple[Literal["NFC", "NFD"], ...] = () if relative.isascii() else ("NFC", "NFD")
        for spelling in (relative, *(unicodedata.normalize(form, relative) for form in forms)):
            path = os.path.join(self._given, spelling)
            if os.path.exists(path):
                self._check_links(path, place)
                return locate_given(path)
        return None

    def _check_links(self, path: str, place: str) -> None:
        folder = os.path.dirname(path)
        if self._follow_links or (folder in self._checked_folders and not os.path.islink(path)):
            return
        if not stays_inside(Path(path).resolve(), self._real):
            raise InputError(
                f"{self._label}: {place}: {path} leads out of {self._given} through a link. "
                "Allow it with --follow-links."
            )
        if not os.path.islink(path):
            self._checked_folders.add(folder)


def _is_unicode(text: str) -> bool:
    return not any("\ud800" <= character <= "\udfff" for character in text)


class Intake:
    """Reads each file once, however many times it is named."""

    def __init__(self, batch: Hasher, selection: Selection) -> None:
        self.batch = batch
        self.folders: dict[str, Folder] = {}
        self.files: dict[str, Stored] = {}
        """By absolute path."""
        self._selection = selection

    def take(self, locations: Iterable[Location]) -> list[StoredPath]:
        wanted = [
            (location.path, File(os.path.abspath(location.path), location.status)) for location in locations
        ]
        for shown, file in wanted:
            if stat.S_ISDIR(file.status.st_mode) and file.path not in self.folders:
                folder = self.folders[file.path] = put_folder(
                    self.batch, Path(shown).absolute(), self._selection
                )
                self.files.update(folder.stored)
        fresh = (file for _, file in wanted if file.path not in self.folders and file.path not in self.files)
        self.files.update(put_files(self.batch, fresh))
        return [self._describe(shown, file.path) for shown, file in wanted]

    def _describe(self, shown: str, path: str) -> StoredPath:
        if folder := self.folders.get(path):
            size = sum(stored.size for stored in folder.stored.values())
            return StoredPath(shown, "tree", folder.digest, size, len(folder.members))
        return StoredPath(shown, "file", *self.files[path])

    def take_subfolders(self, wanted: set[str]) -> None:
        """Make trees of those subfolders that have a digest that is wanted."""
        subfolders: dict[tuple[str, str], Members] = defaultdict(dict)
        for path, folder in self.folders.items() if wanted else ():
            for name, digest in folder.members.items():
                for slash in (at for at, character in enumerate(name) if character == "/"):
                    subfolders[path, name[:slash]][name[slash + 1 :]] = digest
        for members in subfolders.values():
            if sha256(write_listing(members)) in wanted:
                put_listing(self.batch, members)

    def bind(self, paths: dict[str, str | os.PathLike[str]]) -> dict[str, Binding]:
        taken = self.take(map(locate_given, paths.values()))
        return {role: binding_to(role, stored) for role, stored in zip(paths, taken, strict=True)}


def binding_to(role: str, stored: StoredPath) -> Binding:
    name = os.path.basename(os.path.abspath(stored.path))
    return Binding(role, stored.kind, stored.digest, stored.size if stored.kind == "file" else None, name)
