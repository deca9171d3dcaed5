"""`prov rerun`: restore a run, run its command again, and say what came out the same."""

import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from provenance.common.credentials import MASK
from provenance.common.names import checked_name, counted
from provenance.git.resolving import Resolver
from provenance.model.entries import RUN, Pinned, Remarked
from provenance.model.history import History
from provenance.model.layout import Layout
from provenance.model.lookup import find_version
from provenance.model.merging import same
from provenance.model.records import Run
from provenance.operations.ingest.amending import Amendment
from provenance.operations.ingest.ingesting import transaction
from provenance.operations.record.process import check_command, run_command
from provenance.operations.record.recording import Recording
from provenance.store import Entry, InputError, RefusedError, Selection, Session, open_session, stamp
from provenance.verifier import decide_all, gather, open_cases

from .restoring import Restoration, restore

_SHORTENED = "…/"
_PRIVATE_VARIABLES = ("PROV_", "AWS_")
_SERVER_KEY = "LLAMA_API_KEY"
_ORIGIN = re.compile(r"https?://[^\s/?#,;'\"]+", re.IGNORECASE)


@dataclass
class Rerun:
    """A run that was made again, and how it compares with the original."""

    id: str
    original: str
    exit_code: int = 0
    outputs: dict[str, bool] = field(default_factory=dict)
    """By role, whether the bytes came out the same."""
    scores: dict[str, bool | None] = field(default_factory=dict)
    """By name, whether the value did. None where the new run has no such score."""
    faults: list[str] = field(default_factory=list)
    """Why the new run will be refused."""
    warnings: list[str] = field(default_factory=list)

    @property
    def same(self) -> bool:
        """Whether it ran cleanly, something was compared, and all that was compared came out the same."""
        compared = [found for found in (*self.outputs.values(), *self.scores.values()) if found is not None]
        return not self.faults and bool(compared) and all(compared)

    def to_json(self) -> dict[str, Any]:
        """As `prov rerun --json` prints it."""
        return {"same": self.same, **asdict(self)}


class RerunRequest(NamedTuple):
    name: str
    id: str
    confirm: Callable[[Restoration], bool]
    arguments: Mapping[int, str]
    server: str | None
    folder: Path | None
    stdout: int | None


def rerun(root: Path, request: RerunRequest) -> Rerun:
    checked_name(request.id, "A run id")
    kept = nullcontext(request.folder) if request.folder else tempfile.TemporaryDirectory(prefix="prov-")
    with kept as folder:
        top = Path(folder).resolve()
        with open_session(root) as session:
            history, version, run = find_version(session.ledger, session.objects, request.name)
            if History(session.ledger, request.id).exists:
                raise InputError(f"There is a run {request.id} already. Give --as a new id.")
            if not (run.execution and (layout := run.execution.layout)):
                raise InputError(
                    f"{run.id} does not record a command and where its files lay, so it cannot be run again. "
                    "`prov restore` lays out what it has."
                )
            command, recorded = _commands(layout.get("command", run.execution.command), request.arguments)
            if run.execution.server:
                _check_addresses(command, request)
            restored = restore(session, history, run, top, durable=request.folder is not None)
            restored = replace(restored, command=recorded)
        if restored.unavailable:
            lines = [f"{role}: {why}" for role, why in restored.unavailable.items()]
            raise RefusedError("\n".join([f"{run.id} cannot be run again yet.", *lines]))
        if run.execution.server and not request.server:
            restored.warnings.append(
                "The original checked a server's model. To check yours, add --server URL."
            )
        check_command(command, top / layout["folder"])
        as_restored = _stamps(top)
        if not request.confirm(restored):
            raise RefusedError("Nothing was run.")
        if edited := sorted({path for path, _ in as_restored.items() ^ _stamps(top).items()}):
            raise RefusedError(
                f"Nothing was run: {edited[0].relative_to(top)} changed after it was restored, so the new "
                "run would name files that it did not use. To run changed code, use `prov restore`."
            )
        original = {"run": run.id, "version": version}
        recording = _record(root, request, history, run, layout, top, original, command, recorded)
    result = Rerun(request.id, run.id, recording.exit_code or 0, faults=recording.faults)
    result.warnings = recording.warnings
    with transaction(root, Selection()) as work:
        assert work.session
        _compare(work.session, run, history.versions[version - 1].record, result)
        outcome = {"outputs": _in_words(result.outputs), "scores": _in_words(result.scores)}
        work.session.ledger.append(_remarks_on_inputs(history, run, request.id))
        work.commit([Run(request.id, claims={"rerun_outcome": outcome})], Amendment(), Resolver())
    return result


def _remarks_on_inputs(history: History, run: Run, new_id: str) -> list[Entry]:
    """Restored files no longer show what was left out of them, or which published file they differ from."""
    watched = run.execution.watched if run.execution else []
    inputs = {binding.expected for role, binding in run.bindings.items() if role not in watched}
    remarks = (remark for remark in history.of_kind(Remarked) if remark.digest in inputs)
    return [Remarked(subject=RUN + new_id, digest=r.digest, text=r.text).entry for r in remarks]


def _commands(original: Sequence[str], supplied: Mapping[int, str]) -> tuple[list[str], list[str]]:
    """The command to run, and the same to show and record: a secret that was masked stays so."""
    for number in sorted(set(supplied) - set(range(len(original)))):
        raise InputError(f"--arg {number}: the command has {counted(len(original), 'word')}, from number 0.")
    command = [supplied.get(number, word) for number, word in enumerate(original)]
    if command and 0 not in supplied and re.fullmatch(f"{_SHORTENED}[^/]+", command[0]):
        command[0] = command[0].removeprefix(_SHORTENED)
    lacking = [
        f"{word} holds {'a masked secret' if MASK in word else 'a path that was not bound'}. "
        f"Supply the whole argument: --arg {number}=VALUE"
        for number, word in enumerate(command)
        if number not in supplied and (MASK in word or _SHORTENED in word)
    ]
    if lacking:
        raise InputError("\n".join(["The recorded command is not complete.", *lacking]))
    if any("\0" in word for word in command):
        raise InputError("The recorded command holds a NUL, so it cannot be run.")
    return command, [old if MASK in old else new for old, new in zip(original, command, strict=True)]


def _check_addresses(command: list[str], request: RerunRequest) -> None:
    """Otherwise prov would check one server, and the command would ask whatever is at the old address."""
    named = set(_ORIGIN.findall(request.server or ""))
    lacking = [
        f"{word} holds an address of the original's. Supply the whole argument: --arg {number}=VALUE"
        for number, word in enumerate(command)
        if number not in request.arguments and not named.issuperset(_ORIGIN.findall(word))
    ]
    if lacking:
        raise InputError("\n".join(["The command names a server that you have not named.", *lacking]))


def _record(
    root: Path,
    request: RerunRequest,
    history: History,
    run: Run,
    layout: Layout,
    top: Path,
    original: dict[str, Any],
    command: list[str],
    recorded: list[str],
) -> Recording:
    watched, working = run.execution.watched if run.execution else [], top / layout["folder"]
    placed = [run.bindings[role] for role in layout["paths"] if role in run.bindings]
    commits = [binding for binding in placed if binding.kind == "commit"]
    paths = {b.role: top / layout["paths"][b.role] for b in placed if b.kind != "commit"}
    inputs = {role: path for role, path in paths.items() if role not in watched}
    outputs = {role: path for role, path in paths.items() if role in watched}
    recording = Recording(
        root,
        Run(request.id, claims={"rerun_of": original}),
        recorded,
        inputs,
        outputs,
        {},
        Selection(tuple(layout.get("exclude", ()))),
        None,
        claims_from={key: at for key, at in run.claims_from.items() if at.partition(":")[0] in paths},
        server=request.server,
        folder=working,
    )
    # Its command is as the layout has it already.
    (own := layout.copy()).pop("command", None)
    recording.repeat(
        own,
        [*commits, *(run.bindings[b.patch] for b in commits if b.patch and b.patch in run.bindings)],
    )
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(_PRIVATE_VARIABLES)
    }
    if not request.server:
        environment.pop(_SERVER_KEY, None)
    # A harness that asks git for its commit must not find a repository around the folder.
    environment |= {"PWD": str(working), "GIT_CEILING_DIRECTORIES": str(top.parent)}
    before = {p: was for p, was in _stamps(top).items() if not any(map(p.is_relative_to, outputs.values()))}
    with recording:
        with open_session(root) as session:
            session.ledger.append(
                replace(pin, subject=RUN + request.id).entry
                for pin in history.of_kind(Pinned)
                if any(pin.role == b.role and pin.commit.startswith(str(b.expected)) for b in commits)
            )
        run_command(command, recording, folder=working, environment=environment, stdout=request.stdout)
        if changed := sorted(path for path, _ in before.items() - _stamps(top).items()):
            recording.faults.append(f"the restored {changed[0].relative_to(top)} changed while it ran")
    return recording


def _stamps(top: Path) -> dict[Path, object]:
    """Of every file and link."""
    return {path: stamp(path.lstat()) for path in top.rglob("*") if path.is_symlink() or path.is_file()}


def _compare(session: Session, original: Run, record: str, result: Rerun) -> None:
    ledger, objects = session.ledger, session.objects
    (old,) = open_cases(ledger, objects, [History(ledger, original.id)])
    # The new run is in no group, but the original's policy may be what names the scores.
    (new,) = open_cases(ledger, objects, [History(ledger, result.id)], lambda _: old.policy)
    cases = [old.with_record(original, record), new]
    before, after = decide_all(cases, gather(objects, ledger, cases))
    for role in original.execution.watched if original.execution else ():
        was, now = original.bindings.get(role), new.run.bindings.get(role)
        if was and was.kind != "commit":
            result.outputs[role] = bool(now and now.expected and now.expected == was.expected)
    values = {score.name: score.value for score in after.scores}
    for score in before.scores:
        result.scores[score.name] = same(score.value, values[score.name]) if score.name in values else None


def _in_words(found: Mapping[str, bool | None]) -> dict[str, str]:
    words = {True: "same", False: "different", None: "not compared"}
    return {name: words[is_same] for name, is_same in found.items()}
