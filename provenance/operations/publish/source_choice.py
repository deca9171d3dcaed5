"""Choosing the source that leaves a store. None does unless it is named, and searched for secrets first."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from provenance.common.names import nearest, role_of, some, words
from provenance.git.worktree import holds_secret
from provenance.model.entries import Captured
from provenance.model.history import History
from provenance.model.records import Run
from provenance.model.source_graph import CommitSource, read_sources
from provenance.model.source_names import pinned_commits, source_names
from provenance.operations.key_check import AllowedKeys, refuse_keys
from provenance.store import (
    MISSING,
    Entry,
    InputError,
    Look,
    MemoryLedger,
    Reading,
    RefusedError,
    Session,
    Source,
    Stream,
    is_env_file,
)


@dataclass
class ChosenSource:
    entries: list[Entry] = field(default_factory=list)
    sizes: dict[str, int] = field(default_factory=dict)
    """The objects to send."""
    sources: dict[str, CommitSource] = field(default_factory=dict)
    """By commit, as whoever receives them will find it."""
    warnings: list[str] = field(default_factory=list)


class _Only(Source):
    def __init__(self, objects: Source, digests: Collection[str]) -> None:
        self._objects, self._digests = objects, digests

    def scan(self, digests: Collection[str], look: Look | None = None) -> dict[str, Reading]:
        return dict.fromkeys(digests, MISSING) | self._objects.scan(
            [d for d in digests if d in self._digests], look
        )


def choose_source(
    session: Session,
    runs: Sequence[tuple[History, Run]],
    names: Iterable[str],
    allow_keys: Iterable[str] = (),
    left_out: Collection[str] = (),
) -> ChosenSource:
    """The source of the commits that go by these names in these runs, less the objects `left_out`."""
    commits = {commit: name for name in names for commit in _commits_named(name, runs, left_out)}
    found = read_sources(session.objects, session.ledger, commits)
    chosen, captures = ChosenSource(), []
    files: dict[str, str] = {}
    paths: list[tuple[str, str]] = []
    for commit, name in sorted(commits.items()):
        source, label = found.get(commit), f"The source of {name} at {commit[:12]}"
        advice = f"prov verify --all --repo {name}=DIR"
        if source and source.status in ("missing", "corrupt"):
            raise RefusedError(f"{label} is damaged, so nothing was sent. To store it again: {advice}")
        if not (source and source.capture and source.graph):
            why = source.reason if source else f"to capture it: {advice}"
            chosen.warnings.append(f"{label} was not captured, and is not included; {why}")
            continue
        sent, without, level = set(), set(), {source.capture.root}
        while level:
            without |= {d for d in level if d in left_out or source.graph.readings[d].state != "ok"}
            sent |= level - without
            level = {named for d in level - without for named in source.graph.named_by(d)} - sent - without
        if source.capture.root in without:
            raise InputError(f"{label} is both included and withheld. Leave out one of the two.")
        chosen.sizes |= {digest: source.graph.readings[digest].size for digest in sorted(sent)}
        captures.append(replace(source.capture, without=tuple(sorted(without))))
        files = dict.fromkeys(sent, f"A commit or folder listing of {name}") | files
        files[source.capture.root] = f"The commit of {name}, which --include-source {name} needs,"
        paths += [(f"{name}/{file.path}", file.digest) for file in source.files() if file.digest in sent]
        if kept := [file.path for file in source.files() if file.digest in without]:
            chosen.warnings.append(f"{label} gives the names, but not the bytes, of {some(kept)}.")
    allowed = AllowedKeys(allow_keys)
    _refuse_secret_files(session.objects, [(p, d) for p, d in paths if not allowed.covers(d)])
    chosen.warnings += refuse_keys(session.objects, files | {d: path for path, d in paths}, allowed)
    chosen.entries = [capture.entry for capture in captures]
    chosen.sources = _as_received(session.objects, chosen, captures)
    return chosen


def _as_received(objects: Source, chosen: ChosenSource, captures: list[Captured]) -> dict[str, CommitSource]:
    commits = [capture.about for capture in captures]
    return read_sources(_Only(objects, chosen.sizes), MemoryLedger(chosen.entries), commits)


def _commits_named(name: str, runs: Sequence[tuple[History, Run]], left_out: Collection[str]) -> set[str]:
    commits, known = set(), set()
    for history, run in runs:
        for binding, commit in pinned_commits(history, run):
            known.add(source_names(binding)[0])
            if {name, role_of(words(name))}.isdisjoint(source_names(binding)):
                continue
            if history.pins(binding.role, commit)[commit] in left_out:
                raise InputError(f"{binding.role} is withheld, and its source would give it away.")
            commits.add(commit)
    if not commits:
        raise InputError(
            f"--include-source {name} names no pinned commit of these runs.{nearest(name, known)} "
            f"They have: {some(sorted(known)) or 'none'}."
        )
    return commits


def _refuse_secret_files(objects: Source, paths: list[tuple[str, str]]) -> None:
    names = defaultdict(list)
    for path, digest in paths:
        names[digest].append(path)

    def look(digest: str, stream: Stream) -> bool:
        data = stream.read(stream.size)
        return any(holds_secret(name, data) for name in names[digest])

    readings = objects.scan(names, look)
    for path, digest in paths:
        if readings[digest].seen or is_env_file(posixpath.basename(path)):
            raise RefusedError(
                f"{path} may hold secrets, so nothing was published. A release or report can leave it out "
                f"with --withhold {digest}\nIf it holds none: --allow-key {digest}"
            )
