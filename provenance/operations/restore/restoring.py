"""`prov restore`: a run's source, with its patch applied, and its inputs, where its command saw them."""

import os
import posixpath
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from shlex import quote
from typing import Any

from provenance.common import limits
from provenance.model.commits import commit_bindings
from provenance.model.entries import Executable
from provenance.model.folders import expand_trees
from provenance.model.history import History
from provenance.model.layout import Layout
from provenance.model.records import Binding, Run
from provenance.model.source_graph import CommitSource, read_sources
from provenance.model.source_names import pinned_commits, source_names
from provenance.operations.export import new_folder
from provenance.store import InputError, Session
from provenance.verifier.listings import bound_only_as_files
from provenance.verifier.source import describe

from .placing import Item, check_path, is_reserved, parents_of, unsafe, write_items

_FOLDER_KEEPERS = (".gitkeep", ".keep", ".gitignore")
_CONVERSION = re.compile(
    rb"^[^#\n]*\s(?:eol=crlf|ident\b|working-tree-encoding=|filter=(?!lfs\b))", re.MULTILINE
)


@dataclass
class Restoration:
    """What `restore` laid out."""

    folder: str
    working_folder: str = "."
    """Where the command ran, within `folder`."""
    command: list[str] | None = None
    files: dict[str, str] = field(default_factory=dict)
    """By role, where each checkout and input lies within `folder`."""
    unavailable: dict[str, str] = field(default_factory=dict)
    """By role, why it is absent or incomplete, and what to supply."""
    warnings: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        """As `prov restore --json` prints it."""
        return asdict(self)


def restore(
    session: Session, history: History, run: Run, target: Path, *, durable: bool = True
) -> Restoration:
    if any(map(is_reserved, target.resolve().parts)):
        raise InputError(f"{target} lies in a .git or a store. Name another folder.")
    plan = _Plan(session, history, run, Restoration(str(target)))
    result = plan.result
    with new_folder(target, durable=durable) as top:
        for path, state in write_items(session.objects, top, plan.items, plan.folders).items():
            result.unavailable.setdefault(plan.roles[path], f"{path} is {state}. To supply it: {_SUPPLY}")
        result.warnings += [f"{fault}." for fault in sorted(session.objects.reference_faults.values())]
        links = (path for path, item in plan.items.items() if item.kind == "link")
        for path in links:
            if not Path(os.path.realpath(top / path)).is_relative_to(top):
                result.warnings.append(f"The link {path} leads out of the folder.")
    result.files = {role: place for role, place in result.files.items() if role not in result.unavailable}
    return result


_SUPPLY = "prov ingest --raw FILE_OR_FOLDER"


def _under(place: str, name: str) -> str:
    return name if place == "." else f"{place}/{name}"


class _Plan:
    """Every file, link and folder to write. An input takes the place of what the commit has there."""

    def __init__(self, session: Session, history: History, run: Run, result: Restoration) -> None:
        self.result = result
        self.items: dict[str, Item] = {}
        self.roles: dict[str, str] = {}
        self._session, self._history, self._run = session, history, run
        self._purged, self._files = session.ledger.tombstones(), bound_only_as_files([run])
        layout = (run.execution and run.execution.layout) or self._by_role()
        for place in {layout["folder"], *layout["paths"].values(), *layout["folders"]} - {"."}:
            check_path(place)
        result.working_folder = layout["folder"]
        result.command = layout.get("command", run.execution.command) if run.execution else None
        placed = [
            (run.bindings[role], place) for role, place in layout["paths"].items() if role in run.bindings
        ]
        outputs = run.execution.watched if run.execution else []
        self.folders = {layout["folder"], *layout["folders"]}

        commits = {binding.role: commit for binding, commit in pinned_commits(history, run)}
        sources = read_sources(session.objects, session.ledger, set(commits.values()))
        for binding, place in sorted(placed, key=lambda pair: len(pair[1])):
            if binding.kind == "commit":
                self._add_source(binding, place, sources.get(commits.get(binding.role, "")))
        for binding, place in placed:
            if binding.kind != "commit" and binding.role in outputs:
                self._clear(place, keep=_FOLDER_KEEPERS)
            elif binding.kind != "commit" and binding.expected:
                self._add_input(binding, binding.expected, place)
        self.folders.discard(".")
        self._unlink_on_the_way([step for folder in self.folders for step in (*parents_of(folder), folder)])

    def _by_role(self) -> Layout:
        self.result.warnings.append("The run does not record where its files lay, so each is under its role.")
        patches = {binding.patch for binding in self._run.bindings.values()}
        paths = {binding.role: binding.role for binding, _ in commit_bindings(self._run)}
        for role, binding in self._run.bindings.items():
            if binding.kind in ("file", "tree") and role not in patches:
                name = posixpath.basename(binding.path or "") if binding.kind == "file" else ""
                paths[role] = role + posixpath.splitext(name)[1][:20]
        return {"folder": ".", "paths": paths, "folders": []}

    def _add_source(self, binding: Binding, place: str, source: CommitSource | None) -> None:
        role, result = binding.role, self.result
        supply = f"To supply it: prov verify {quote(self._run.id)} --repo {source_names(binding)[0]}=DIR"
        if source is None or source.status not in ("ok", "partial"):
            why = describe(source) if source else "it was not captured, or not sent with --include-source"
            result.unavailable[role] = f"its source is not all here: {why}. {supply}"
        elif source.status == "partial":
            result.warnings.append(f"The source of {role} is not complete: {describe(source)}.")
        if source is None or not source.file_count:
            return
        files = {}
        for file in source.files():
            check_path(file.path)
            if file.path in files:
                raise unsafe(file.path, "is in the commit twice")
            files[file.path] = file
        self._warn_of_conversions(role, source)
        items: dict[str, Item | None] = {path: Item(file.kind, file.digest) for path, file in files.items()}
        if binding.dirty and role not in result.unavailable and (patch := self._patch_of(binding)):
            from .patching import patched

            items |= patched(self._session.objects, source.commit, files, patch)
        self._clear(place, inside=False)
        for path, item in items.items():
            if item:
                self.items[_under(place, path)], self.roles[_under(place, path)] = item, role
        result.files[role] = place

    def _warn_of_conversions(self, role: str, source: CommitSource) -> None:
        paths = {f.digest: f.path for f in source.files() if posixpath.basename(f.path) == ".gitattributes"}
        for digest, attributes in self._session.objects.load(paths, limits.MIB).items():
            if _CONVERSION.search(attributes):
                self.result.warnings.append(
                    f"{paths[digest]} of {role} has git convert some files at checkout. Here they are as "
                    "git holds them, so the command may have seen other bytes."
                )

    def _patch_of(self, binding: Binding) -> bytes | None:
        patch = self._run.bindings.get(binding.patch or "")
        if not (patch and patch.expected):
            self.result.unavailable[binding.role] = "it had uncommitted changes, which were not captured"
            return None
        wanted = {patch.expected} - self._purged.keys()
        data = self._session.objects.load(wanted, 4 * limits.PATCH_BYTES).get(patch.expected)
        if data is None:
            why = f"{patch.role} is not here; a release holds it only with --include-patches"
            self.result.unavailable[binding.role] = f"{why}. To supply it: {_SUPPLY}"
        return data

    def _add_input(self, binding: Binding, digest: str, place: str) -> None:
        role = binding.role
        trees = expand_trees(self._session.ledger, self._session.objects, {digest} - self._files)
        if binding.kind == "tree" or trees:
            files = {_under(place, name): member for name, member in (trees.get(digest) or {}).items()}
        else:
            files = {place: digest}
        if not files or any(member in self._purged for member in (digest, *files.values())):
            self.result.unavailable[role] = f"{place} is missing or purged. To supply it: {_SUPPLY}"
            return
        marks = (mark for mark in self._history.of_kind(Executable) if mark.digest == digest)
        executable = {position for mark in marks for position in mark.positions}
        self._unlink_on_the_way([step for path in files for step in parents_of(path)])
        for position, (path, member) in enumerate(sorted(files.items())):
            tracked = self.items.get(path)
            runs = str(position) in executable or (tracked is not None and tracked.kind == "executable")
            self.items[path], self.roles[path] = Item("executable" if runs else "file", member), role
        self.result.files[role] = place

    def _clear(self, place: str, *, keep: tuple[str, ...] = (), inside: bool = True) -> None:
        """Make room for a checkout, or for an output, which an old result in the commit would pass for."""
        self._unlink_on_the_way([*parents_of(place), place])
        if inside:
            self.items = {
                path: item
                for path, item in self.items.items()
                if not f"{path}/".startswith(f"{place}/") or posixpath.basename(path) in keep
            }

    def _unlink_on_the_way(self, paths: list[str]) -> None:
        """The command reached a folder through such a link, and here the folder itself stands there."""
        for path in paths:
            if path in self.items and self.items[path].kind == "link":
                del self.items[path]
