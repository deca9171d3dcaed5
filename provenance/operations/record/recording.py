"""Recording a run while it happens: inputs and source before, outputs after, and what went wrong between."""

import hashlib
import os
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from shlex import quote
from types import TracebackType
from typing import TYPE_CHECKING, Any, NamedTuple

from provenance.common.credentials import mask_command
from provenance.common.names import some
from provenance.git.resolving import Repos, Resolver
from provenance.git.worktree import Snapshot, WorkTree
from provenance.model.history import History, load_records
from provenance.model.layout import Layout
from provenance.model.merging import merge
from provenance.model.records import Binding, Execution, Run
from provenance.operations.ingest.amending import Amendment
from provenance.operations.ingest.claim_sources import checked_sources, take_claim
from provenance.operations.ingest.direct import (
    Paths,
    bind,
    binding_to,
    by_role,
    checked_claims,
    commit_role,
    masking_warnings,
)
from provenance.operations.ingest.ingesting import Ingestion, Transaction, transaction
from provenance.store import (
    Hasher,
    InputError,
    Intake,
    Selection,
    Status,
    StoredPath,
    list_folder,
    locate_given,
    now,
    open_session,
    stamp,
)
from provenance.verifier import Policy

from .config import Config
from .groups import needs_policy, set_up_group
from .layout import lay_out

if TYPE_CHECKING:
    from .server import Server

_ABSOLUTE_PATH = re.compile(r"""(?:(?<![\w.:/…-])|(?<=file://))(?:/[^\s/,;"':=]+)+/([^\s/,;"':=]+)""")
# These are the same on every machine, or are a server's routes.
_NOT_LOCAL = re.compile(r"/dev/(?:null|zero|u?random|std(?:in|out|err))\W*|/v\d(?:/[a-z]+)+")
# An untracked input this large is bound already, and would only bloat the patch.
_BULKY_INPUT = 16 << 20
_FOLDER_KEEPERS = (".gitkeep", ".keep", ".gitignore")


class _Earlier(NamedTuple):
    """A file that stood where an output is expected."""

    size: int
    digest: str


class Recording:
    """A context manager that records the run of its block. `Store.record` makes one.

    The run is recorded as unfinished on entry, so a crash leaves it refused and not absent.
    """

    def __init__(
        self,
        root: Path,
        run: Run,
        command: Sequence[str],
        inputs: Paths,
        outputs: Paths,
        commits: Repos,
        selection: Selection,
        reason: str | None,
        *,
        claims_from: Mapping[str, str] | None = None,
        server: str | None = None,
        policy: Policy | None = None,
        config: Config | None = None,
        folder: Path | None = None,
    ) -> None:
        self.faults: list[str] = []
        """Why the run will be refused. Complete once the block has ended."""
        self.server_differences: list[str] = []
        """Those faults that are known on entry: how the server's model differs from the bound one."""
        self.warnings = masking_warnings(list(command), "command")
        """What was masked or left out, and the like. Complete once the block has ended."""
        self.exit_code: int | None = None
        self.result: Ingestion | None = None
        self._root, self._run, self._selection, self._reason = root, run, selection, reason
        if policy and not run.group:
            raise InputError("A policy belongs to a group. Name one with --group, or in the recipe.")
        self._policy, self._config, self._folder = policy, config, folder or Path.cwd()
        self._server = None if server is None else _server_at(server)
        self._command = [_without_local_paths(argument, self._folder) for argument in mask_command(command)]
        self._inputs, self._outputs, self._commits = (
            {role: Path(os.path.abspath(path)) for role, path in by_role(paths.items()).items()}
            for paths in (inputs, outputs, commits)
        )
        self._claims: dict[str, Any] = {}
        self._earlier: dict[str, _Earlier] = {}
        self._late_outputs: set[str] = set()
        self._check_roles()
        checkouts = {commit_role(name): path for name, path in by_role(commits.items()).items()}
        given = by_role([*inputs.items(), *outputs.items(), *checkouts.items()])
        self._layout = lay_out(given, self._outputs, mask_command(command), self._folder)
        moved = [_without_local_paths(argument, self._folder) for argument in self._layout.pop("command", [])]
        if moved and moved != self._command:
            self._layout["command"] = moved
        if selection.exclude:
            self._layout["exclude"] = [glob for glob in selection.exclude if not os.path.isabs(glob)]
        self._restored: list[Binding] = []
        self._claim_sources = checked_sources(claims_from or {}, run.claims, [*self._inputs, *self._outputs])

    def repeat(self, layout: Layout, source: Sequence[Binding]) -> None:
        """For a command in a restored folder, which has no repository: its commits and patches are given."""
        self._layout, self._restored = layout, list(source)

    def claim(self, key: str, value: Any) -> None:
        """State a score, or any other JSON value."""
        claims, warnings = checked_claims({key: value})
        self._claims |= claims
        self.warnings += warnings

    def output(self, role: str, path: str | os.PathLike[str]) -> None:
        """Declare an output whose path was not known at the start."""
        added = by_role([(role, Path(os.path.abspath(path)))])
        self._outputs = by_role([*self._outputs.items(), *added.items()])
        self._late_outputs.update(added)
        self._check_roles()

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self._run.id,
            "exit_code": self.exit_code,
            "faults": self.faults,
            "warnings": self.warnings,
            "result": self.result.to_json() if self.result else None,
        }

    def _check_roles(self) -> None:
        derived = [role for name in self._commits for role in (commit_role(name), _patch_role(name))]
        by_role((role, None) for role in (*self._inputs, *self._outputs, *derived))
        for role, output in self._outputs.items():
            for covered in (*self._inputs.values(), *self._commits.values(), self._root):
                if covered.resolve().is_relative_to(output.resolve()):
                    raise InputError(f"The output {role} holds {covered}. Give outputs a place of their own.")

    def __enter__(self) -> "Recording":
        self._entered_ns = time.time_ns()
        run = self._run
        self._stamps = {role: self._input_stamps(path) for role, path in self._inputs.items()}
        files = {path: status for stamps in self._stamps.values() for path, status in stamps.items()}
        self._bulky = [Path(path).resolve() for path, status in files.items() if status[1] >= _BULKY_INPUT]
        self._sources = {name: self._snapshot(name) for name in self._commits}
        for path in self._outputs.values():
            for name, status in (self._stamps_of(path, self._selection) if path.exists() else {}).items():
                self._earlier[name] = _Earlier(status[1], _digest_of_start(name, status[1]))
        with transaction(self._root, self._input_selection) as work:
            exists = self._check_is_new(work)
            if self._policy and run.group and work.session:
                needs_policy(work.session, self._policy, run.group)
            run.bindings = bind(work.intake, self._inputs) | {b.role: b for b in self._restored}
            for name, source in self._sources.items():
                run.bindings |= {b.role: b for b in _source_bindings(name, source, work.intake.batch)}
            run.bindings |= {role: Binding(role, "file", None) for role in self._outputs}
            watched = sorted([*self._outputs, *(b.role for b in run.bindings.values() if b.kind == "commit")])
            report = self._server.ask_before(work.intake) if self._server else None
            self._execution = Execution(self._command, now(), watched, layout=self._layout, server=report)
            run.execution = self._execution
            if self._server and report:
                self.server_differences = self._server.differences(report, run, work.intake)
            for key, place in self._claim_sources.items():
                if place.role in self._inputs:
                    take_claim(work, run, key, place)
            amendment = Amendment([run.id], self._reason) if exists and self._reason else Amendment()
            self.warnings += work.commit([run], amendment, Resolver(self._commits)).warnings
        if run.group and (self._policy or self._config):
            with open_session(self._root) as session:
                self.warnings += set_up_group(session, run.group, self._policy, self._config)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        ended = now()
        if isinstance(error, SystemExit):
            self.exit_code = error.code if isinstance(error.code, int) else int(error.code is not None)
        elif kind:
            self.faults.append(
                "it was interrupted" if kind is KeyboardInterrupt else f"it raised {kind.__name__}"
            )
        exit_code = self.exit_code if self.exit_code is not None else int(bool(self.faults))
        if exit_code and not self.faults:
            self.faults.append(f"the command exited with {exit_code}")
        self.faults += [
            f"the input {role} changed while it ran" for role in self._inputs if self._input_changed(role)
        ]
        self.faults += filter(None, map(self._source_change, self._commits))
        if self._server and (fault := self._server.fault_after()):
            self.faults.append(fault)
        # The next attempt may write over an output, so each is copied.
        with transaction(self._root, replace(self._selection, by_reference=False)) as work:
            final = Run(self._run.id, self._run.group, self._claims)
            for role in self._outputs:
                if stored := self._take_output(role, work.intake):
                    final.bindings[role] = binding_to(role, stored)
            self._take_claims(work, final)
            self._drop_contradictions(work, final)
            final.execution = self._execution._replace(ended=ended, exit_code=exit_code, faults=self.faults)
            self.result = work.commit([final], Amendment(), Resolver())
        self.warnings = self.result.warnings = list(dict.fromkeys(self.warnings + self.result.warnings))
        # These are not in the record: each verdict compares again, since an amendment can bind another model.
        self.faults = self.faults + self.server_differences

    def _take_claims(self, work: Transaction, final: Run) -> None:
        for key, place in self._claim_sources.items():
            if place.role in final.bindings:
                try:
                    take_claim(work, final, key, place)
                except InputError as error:
                    self.faults.append(str(error))

    @property
    def _input_selection(self) -> Selection:
        outputs = (path.resolve() for path in self._outputs.values())
        return replace(self._selection, skipped=(*self._selection.skipped, *outputs))

    @staticmethod
    def _stamps_of(path: Path, selection: Selection) -> dict[str, tuple[int, int, int, int]]:
        location = locate_given(path)
        files = list_folder(path, selection).values() if path.is_dir() else [location]
        return {file.path: Status.of(file.status).stamp for file in files}

    def _input_stamps(self, path: Path) -> dict[str, tuple[int, int, int, int]]:
        """With those of the links on the way, which can be pointed elsewhere and back."""
        stamps = self._stamps_of(path, self._input_selection)
        links = [name for name in (*stamps, str(path), *map(str, path.parents)) if os.path.islink(name)]
        return stamps | {f"{link} (link)": stamp(os.lstat(link)) for link in links}

    def _snapshot(self, name: str) -> Snapshot:
        tree = WorkTree(self._commits[name], self._input_selection.skipped, litter=True)
        return tree.without_untracked(self._bulky).snapshot()

    def _recorded(self, work: Transaction) -> list[Run]:
        assert work.session
        current = History(work.session.ledger, self._run.id).current
        return list(load_records(work.session.objects, current).values())

    def _check_is_new(self, work: Transaction) -> bool:
        recorded = self._recorded(work)
        if any(run.execution for run in recorded) and not self._reason:
            raise InputError(
                f"Run {self._run.id} has been run before. Give this attempt a new id, or replace that one: "
                f"prov run {quote(self._run.id)} --amend --reason TEXT …"
            )
        return bool(recorded)

    def _input_changed(self, role: str) -> bool:
        path, selection = self._inputs[role], self._input_selection
        try:
            if self._input_stamps(path) != self._stamps[role]:
                return True
            return bind(Intake(Hasher(), selection), {role: path})[role] != self._run.bindings[role]
        except InputError:
            return True

    def _source_change(self, name: str) -> str | None:
        before = self._sources[name]
        try:
            after = self._snapshot(name)
        except InputError:
            return f"the source {name} changed while it ran, and can no longer be captured"
        if after == before:
            return None
        touched = sorted(
            p for p in before.stamps | after.stamps if before.stamps.get(p) != after.stamps.get(p)
        )
        what = f": {some(touched)}. If those are outputs, declare or ignore them" if touched else ""
        return f"the source {name} changed while it ran{what}"

    def _take_output(self, role: str, intake: Intake) -> StoredPath | None:
        path = self._outputs[role]
        try:
            stamps = self._stamps_of(path, self._selection) if path.exists() else {}
            files = [name for name in stamps if os.path.basename(name) not in _FOLDER_KEEPERS]
            if not files:
                self.faults.append(f"the output {role} is absent")
            elif stale := [name for name in files if self._is_stale(role, name, stamps[name])]:
                names = some([os.path.basename(name) for name in stale], 3)
                self.faults.append(
                    f"the output {role} is left over from before ({names}); remove it and run again"
                )
            else:
                return intake.take([locate_given(path)])[0]
        except InputError as error:
            self.faults.append(
                f"the output {role} cannot be stored: {_without_local_paths(str(error), self._folder)}"
            )
        return None

    def _is_stale(self, role: str, path: str, status: tuple[int, int, int, int]) -> bool:
        _, size, modified, changed = status
        if not (earlier := self._earlier.get(path)):
            # A new name can be a link to an old file. A copy may keep the old mtime, but not the ctime.
            return (modified if role in self._late_outputs else changed) < self._entered_ns
        # A file that was only touched or appended to still begins with the last attempt's results.
        return _digest_of_start(path, earlier.size) == earlier.digest if earlier.size else size == 0

    def _drop_contradictions(self, work: Transaction, final: Run) -> None:
        """What the command made is its own affair, but it must not keep the run's end from being recorded."""
        for recorded in self._recorded(work):
            for contradiction in merge(recorded, final).contradictions:
                place = contradiction.place
                if place.claim is not None:
                    final.claims.pop(place.claim, None)
                    final.claims_from.pop(place.claim, None)
                elif place.role is not None:
                    final.bindings.pop(place.role, None)
                elif place.part == "group":
                    final.group = None
                self.faults.append(f"it differs from what was declared: {contradiction}")


def _server_at(url: str) -> "Server":
    # The HTTP library is slow to import.
    from .server import Server

    return Server(url)


def _patch_role(name: str) -> str:
    return f"{name}_patch"


def _source_bindings(name: str, source: Snapshot, batch: Hasher) -> list[Binding]:
    commit = Binding(commit_role(name), "commit", source.commit, repo=name, dirty=bool(source.changed))
    if not source.patch:
        return [commit]
    patch = Binding(_patch_role(name), "file", *batch.put_bytes(source.patch), f"{name}.patch")
    return [commit._replace(patch=patch.role), patch]


def _digest_of_start(path: str, length: int) -> str:
    """Of at most the first MiB, which is enough to recognise a file that was appended to."""
    with open(path, "rb") as file:
        return hashlib.sha256(file.read(min(length, 1 << 20))).hexdigest()


def _without_local_paths(text: str, folder: Path) -> str:
    """Records are published, and a path tells a stranger about the machine and nothing about the run."""
    here = str(folder)
    if here != "/":
        text = re.sub(rf"(?<![\w.-]){re.escape(here)}(?![\w.-])", ".", text)
    return _ABSOLUTE_PATH.sub(lambda path: path[0] if _NOT_LOCAL.fullmatch(path[0]) else f"…/{path[1]}", text)
