"""One JSON object of a generic manifest, and the path, size and role that it gives to a digest in it."""

import re
from functools import cached_property
from itertools import islice
from typing import Any

from provenance.common.names import words
from provenance.formats.document import Document

from .roles import FileEntry
from .vocabulary import (
    CONTAINERS,
    PATH_KEYS,
    SIZE_KEYS,
    Trail,
    as_digest,
    looks_like_path,
    place_of,
    role_words,
    snake_case,
    subject_of,
)

_FOLDER = ("directory", "dir", "folder", "tree", "inode/directory")
_TYPE_KEYS = ("type", "kind", "mime", "mimeType", "mediaType", "mediatype", "media_type")
_MEMBERS_SAMPLED = 50
_URL = re.compile(r"[A-Za-z][\w+.-]+://")
_CAPITALISED = re.compile("[A-Z][A-Za-z]+")
_FILE_WITHOUT_EXTENSION = re.compile("[A-Z]{4,}|[A-Z][a-z]+file")
FILE_NAME = re.compile(r".*\.[A-Za-z][A-Za-z0-9]{0,11}")
# In version 2, a key with one of these words gives the path where no key of PATH_KEYS does.
_PATH_WORDS = {
    "source",
    "src",
    "destination",
    "dest",
    "dst",
    "target",
    "artifact",
    "asset",
    "output",
    "input",
}
_PATH_WORDS |= {"path", "relpath", "file", "filename", "relative", "rel", "local", "key"}


class JsonObject:
    def __init__(
        self,
        document: Document,
        members: dict[str, Any],
        trail: Trail,
        parent: "JsonObject | None",
        owner: "JsonObject | None",
    ) -> None:
        self.members = members
        self.trail = trail
        self.parent = parent
        """The nearest object around it."""
        self.owner = owner
        """The object whose file its digests are about, if it stands under a key like `hashes`."""
        self.keys = {snake_case(key): key for key in members}
        self.used: set[str] = set()
        """The keys that gave a binding its path or size, and so are no claims."""
        self._document = document

    @cached_property
    def digest_count(self) -> int:
        return sum(1 for value in self.members.values() if as_digest(value))

    @cached_property
    def opens_with_digest(self) -> bool:
        return any(map(as_digest, islice(self.members.values(), _MEMBERS_SAMPLED)))

    @cached_property
    def _types_under_paths(self) -> set[type]:
        """What its keys that are plainly paths lead to: digests, objects, or nothing."""
        values = (value for key, value in self.members.items() if looks_like_path(key))
        return {type(value) for value in values if as_digest(value) or isinstance(value, dict)}

    def file_entry(self, key: str, digest: str | None) -> FileEntry:
        """All that the manifest says of the file whose digest stands at this key."""
        subject = subject_of(key)
        if self.owner and (subject or snake_case(key)) in ("value", "hex", "content"):
            subject = ""
        trail = (*self.trail, key)
        if subject is not None:
            entry = self._described_file(trail, subject, digest)
            return entry if subject else self._as_declared(entry)
        if self._is_path_of_digest(key):
            return FileEntry(trail, digest, key)
        return FileEntry(trail, digest, role_words=role_words(trail))

    def _as_declared(self, entry: FileEntry) -> FileEntry:
        """A listing alone will not do for a folder. A slash says so, and still lets an archive pass."""
        members = (self.owner or self).members
        is_flagged = any(members.get(key) is True for key in ("is_dir", "isDir", "isdir", "is_directory"))
        if not (is_flagged or any(str(members.get(key)).lower() in _FOLDER for key in _TYPE_KEYS)):
            return entry
        if entry.path:
            return entry._replace(path=entry.path.rstrip("/") + "/")
        return entry._replace(kind="tree") if self._document.version >= 2 else entry

    def _described_file(self, trail: Trail, subject: str, digest: str | None) -> FileEntry:
        """For a key such as `sha256` or `model_sha256`, whose neighbours describe the file."""
        path, size = self.path(subject, self.used), self.size(subject, self.used)
        record, position = self, self.trail
        if self.owner and not subject:
            record, position = self.owner, _without_hash_list(self.trail)
            owner_size = record.size("", set())
            path, size = path or record.path("", set()), owner_size if size is None else size
        key = position[-1] if position and isinstance(position[-1], str) else ""
        if not subject and looks_like_path(key):
            return FileEntry(trail, digest, path or key, size)
        entry = FileEntry(trail, digest, path, size)
        if self._document.version >= 2 and not path and subject:
            entry = entry._replace(path=self._only_file_name_of(subject))
        elif self._document.version >= 2 and not path:
            if paths := record._paths_under_other_keys():
                entry = entry._replace(path=paths[0], other_paths=tuple(paths[1:]))
            elif key and record.parent and record.parent._is_path_of_record(key):
                return entry._replace(path=key)
        return entry._replace(role_words=record._role_words(position, subject, entry.path))

    def _role_words(self, position: Trail, subject: str, path: str | None) -> tuple[str, ...]:
        role, name = self.members.get("role"), self.members.get("name")
        if not subject and isinstance(role, str) and words(role):
            return tuple(words(role))
        from_keys = role_words((*position, subject))
        is_in_list = any(isinstance(step, int) for step in position)
        if not path or (from_keys and not is_in_list):
            return from_keys
        return tuple(words(name)) if not subject and isinstance(name, str) and name != path else ()

    def _is_path_of_digest(self, key: str) -> bool:
        if looks_like_path(key) or self._is_under_files() or _CAPITALISED.fullmatch(key):
            return True
        return self._document.version >= 2 and str in self._types_under_paths

    def _is_path_of_record(self, key: str) -> bool:
        """Whether a key that does not look like a path is one, such as `NOTES` beside `a.csv`."""
        if key not in self.members or snake_case(key) in CONTAINERS:
            return False
        return (
            dict in self._types_under_paths
            or self._is_under_files()
            or _FILE_WITHOUT_EXTENSION.fullmatch(key) is not None
        )

    def _is_under_files(self) -> bool:
        return bool(self.trail) and snake_case(str(self.trail[-1])) == "files"

    def path(self, subject: str, used: set[str]) -> str | None:
        """The path that stands beside a digest of this subject."""
        for name in self._path_keys(subject):
            value = self._text_at(name)
            if value and ("path" in name or "file" in name.removeprefix(subject)):
                used.add(self.keys[name])
                return value
            # A `name` may be a model's and not a file's.
            if value and looks_like_path(value):
                return value
        return None

    def _path_keys(self, subject: str) -> list[str]:
        names = [prefix + key for prefix in _prefixes(subject) for key in PATH_KEYS] + [subject]
        if subject:
            return names
        if self._document.version >= 2:
            # Croissant's `name` is only a label.
            names.insert(names.index("name"), "content_url")
        # In a record with one digest and one path, such as `model_path`, they go together.
        paths = [name for name in self.keys if name.endswith(("_path", "_file"))]
        return names + paths if len(paths) == 1 and self.digest_count == 1 else names

    def _paths_under_other_keys(self) -> list[str]:
        """Such as `source` and `destination`, which name two copies of one file."""
        names = sorted(name for name in self.keys if not _PATH_WORDS.isdisjoint(name.split("_")))
        # Sorted, so that the order of keys does not change the role. A source comes first.
        names.sort(key=lambda name: not name.startswith(("source", "src")))
        values = (self._text_at(name) for name in names)
        return list(dict.fromkeys(value for value in values if value and FILE_NAME.fullmatch(value)))

    def _only_file_name_of(self, subject: str) -> str | None:
        """Such as the value of `source_notebook`, beside `source_sha256`."""
        keys = (key for key in islice(self.keys, _MEMBERS_SAMPLED) if key.startswith(f"{subject}_"))
        names = [value for value in map(self._text_at, keys) if value and FILE_NAME.fullmatch(value)]
        return names[0] if len(names) == 1 else None

    def _text_at(self, name: str) -> str | None:
        """The value at a key, if it could be a path."""
        value = self.members[self.keys[name]] if name in self.keys else None
        return value if isinstance(value, str) and not _URL.match(value) and not as_digest(value) else None

    def size(self, subject: str, used: set[str]) -> int | None:
        """The size that stands beside a digest of this subject."""
        is_named = subject not in ("", "content", "file")
        for name in (prefix + key for prefix in _prefixes(subject) for key in SIZE_KEYS):
            value = self.members[self.keys[name]] if name in self.keys else None
            # Beside `dataset_sha256`, a `dataset_size` may as well count rows.
            if value is None or (is_named and "byte" not in name and not name.endswith("file_size")):
                continue
            if type(value) is int or "byte" in name or str(value).isdecimal():
                used.add(self.keys[name])
                return self._document.size_at(value, place_of((*self.trail, self.keys[name])))
        return None


def _prefixes(subject: str) -> list[str]:
    """How the keys begin that go with a digest: `model_path` with `model_sha256`, `path` with `sha256`."""
    if not subject:
        return [""]
    return [f"{subject}_", ""] if subject in ("content", "file") else [f"{subject}_"]


def _without_hash_list(trail: Trail) -> Trail:
    """`a.txt` for `a.txt.hashes[0]`."""
    while trail and isinstance(trail[-1], int):
        trail = trail[:-1]
    return trail[:-1] if trail and snake_case(str(trail[-1])) in CONTAINERS else trail
