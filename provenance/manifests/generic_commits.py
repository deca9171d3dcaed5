"""The commit fields of a generic manifest, and the dirty and clean flags that go with them."""

import re
from typing import Any, NamedTuple

from ..commits import UNNAMED
from ..names import brief, role_of, words
from ..records import Binding

Trail = tuple[str | int, ...]

_MAYBE = re.compile(
    r"(?i).*(commit|rev|git|vcs|sha|head|dirty|clean|status|modified|untracked|changes|hash|id)"
)
_GIT_WORDS = {"git", "vcs", "repo", "repos", "repository", "repositories", "commit", "commits", "scm"}
_FILLER = _GIT_WORDS | {"prefix", "sha", "sha1", "hash", "id", "full", "short", "revision", "rev", "head"}
_FILLER |= {"describe", "info"}
_FLAG_FILLER = {
    "is",
    "has",
    "was",
    "tree",
    "working",
    "work",
    "worktree",
    "workdir",
    "dir",
    "state",
    "status",
}
_FLAG_FILLER |= {"dirty", "clean", "uncommitted", "untracked", "modified", "changes", "files", "local"}
_ID_ENDINGS = {"prefix", "sha", "sha1", "hash", "id", "full", "short"}
_COMMIT = re.compile(r"(?i)(?:.+-\d+-g|git:|sha1:)?([0-9a-f]{7,40}|[0-9a-f]{64})([-+ ]\(?dirty\)?|\+|\*)?")
_NOT_RECORDED = ("", "unknown", "n/a", "none", "null")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


class _Field(NamedTuple):
    holder: Trail
    name: tuple[str, ...]
    commit: str | None
    dirty: bool | None


class CommitFields:
    def __init__(self) -> None:
        self.fields: list[_Field] = []
        self.doubts: list[tuple[str, str]] = []
        self._flags: list[tuple[_Field, bool]] = []
        """Each flag, and whether it is about git beyond doubt."""

    def take(self, record: dict[str, Any], trail: Trail, place: str) -> bool:
        """Take the field at `trail` if it is a commit, and say whether it was. Flags stay claims."""
        key = str(trail[-1])
        parent = words(next((step for step in reversed(trail[:-1]) if isinstance(step, str)), ""))
        in_git = not _GIT_WORDS.isdisjoint(parent)
        value = record[key]
        if isinstance(value, dict) or "." in key or "/" in key or not (in_git or _MAYBE.match(key)):
            return False
        if self._flag(words(key), value, trail, in_git, place):
            return False
        if isinstance(value, list) and words(key)[-1:] == ["commits"] and all(type(v) is str for v in value):
            return all(self._commit(["commit"], item, trail, parent, place) for item in value)
        return self._commit(words(key), value, trail, parent, place)

    def _commit(self, key: list[str], value: Any, trail: Trail, parent: list[str], place: str) -> bool:
        core = list(key)
        while core and core[-1] in _ID_ENDINGS:
            core.pop()
        last = core[-1] if core else ""
        in_git = not _GIT_WORDS.isdisjoint(parent)
        certain = last in ("commit", "gitsha") or (last == "git" and core != key)
        found = _COMMIT.fullmatch(value.strip()) if isinstance(value, str) else None
        is_full_sha1 = found is not None and len(found[1]) == 40
        likely = last in ("revision", "rev", "git", "head", "describe") or (in_git and not core)
        likely = likely or parent[-1:] == ["commits"] or (is_full_sha1 and (in_git or key[-1:] == ["sha"]))
        if not (certain or (likely and found)) or isinstance(value, bool | list):
            return False
        unrecorded = value is None or str(value).strip().lower() in _NOT_RECORDED
        if not found and not unrecorded:
            advice = f"Give its id, or keep it unchecked with --as-claim {trail[-1]}"
            self.doubts.append(
                (place, f"a commit needs 7 or more hex digits, found {brief(value, 80)}. {advice}")
            )
        name = tuple(word for word in key if word not in _FILLER)
        if not name and any(step in ("repos", "repositories", "commits") for step in trail[:-2]):
            name = tuple(word for word in parent if word not in _FILLER)
        elif not name and not set(parent) & {
            "runtime",
            "environment",
            "env",
            "meta",
            "metadata",
            "provenance",
        }:
            name = tuple(word for word in parent if word not in _FILLER | {"code", "build", "run"})
        commit = found[1].lower() if found else None
        self.fields.append(_Field(trail[:-1], name, commit, True if found and found[2] else None))
        return True

    def _flag(self, key: list[str], value: Any, trail: Trail, in_git: bool, place: str) -> bool:
        about_git = in_git or not _GIT_WORDS.isdisjoint(key) or not {"tree", "worktree"}.isdisjoint(key)
        changes = {"dirty", "uncommitted"} | ({"modified", "untracked", "changes"} if about_git else set())
        text = str(value).strip().lower()
        name = tuple(word for word in key if word not in _FILLER | _FLAG_FILLER)
        if text in ("dirty", "clean") and (about_git or not name):
            dirty = text == "dirty"
        elif about_git and "status" in key and re.match(r"[ MADRU?]{1,2} \S", str(value)):
            dirty = True
        elif value is None or (changes.isdisjoint(key) and "clean" not in key):
            return False
        elif isinstance(value, list | int) or text in _TRUTH:
            dirty = (bool(value) if isinstance(value, list | int) else _TRUTH[text]) != ("clean" in key)
        else:
            if not name and "modified" not in key and text not in _NOT_RECORDED:
                self.doubts.append((place, f"expected true or false, found {brief(value, 60)}"))
            return False
        is_sure = (
            about_git or (not name and "clean" not in key) or (isinstance(value, bool) and "dirty" in key)
        )
        self._flags.append((_Field(trail[:-1], name, None, dirty), is_sure))
        return True

    def bindings(self) -> dict[str, Binding]:
        fields = list(self.fields)
        for flag, is_sure in self._flags:
            flagged = self._flagged(flag, is_sure)
            if not flagged and flag.dirty and is_sure:
                fields.append(flag)
            for number in flagged:
                fields[number] = fields[number]._replace(dirty=bool(flag.dirty or fields[number].dirty))
        bindings: dict[str, Binding] = {}
        roles: dict[tuple[str, str | None, bool | None], str] = {}
        repeats: dict[str, int] = {}
        for _, name, commit, dirty in fields:
            repo = role_of(name or [UNNAMED])
            base = f"{repo}_commit" if name else UNNAMED
            if (base, commit, dirty) not in roles:
                repeats[base] = repeats.get(base, 0) + 1
                role = roles[base, commit, dirty] = base if repeats[base] == 1 else f"{base}_{repeats[base]}"
                bindings[role] = Binding(role, "commit", commit, repo=repo, dirty=dirty)
        return bindings

    def _flagged(self, flag: _Field, is_sure: bool) -> list[int]:
        """The commits that a flag speaks of. "Clean" reaches no further than it plainly says."""
        if len(self.fields) * len(self._flags) > 10_000_000:
            return list(range(len(self.fields))) if flag.dirty else []
        for depth in range(len(flag.holder), -1, -1):
            near = [n for n, field in enumerate(self.fields) if field.holder[:depth] == flag.holder[:depth]]
            if named := [n for n in near if flag.name and self.fields[n].name == flag.name]:
                return named
            beside = [n for n in near if self.fields[n].holder == flag.holder]
            if not flag.dirty:
                return [] if flag.name else beside or (near if len(near) == 1 else [])
            if not is_sure:
                return [] if flag.name else near
            if near:
                return beside or near
        return []
