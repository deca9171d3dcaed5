"""Evidence, and the reading of all that runs bind, with each object read once."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from provenance.artifacts import Inspection, Request, stand_ins
from provenance.formats.registry import SIGNS_BYTES, inspect, is_near_miss, signs_of
from provenance.model.commits import Resolutions, commit_bindings
from provenance.model.records import Binding, Manifest, Run
from provenance.store import (
    MISSING,
    Entry,
    LedgerView,
    Members,
    Reading,
    Source,
    Stream,
    limits,
    read_listing,
    starts_like_listing,
)

from .case import Case
from .requests import Requests, for_a_binding

if TYPE_CHECKING:
    from provenance.model.source_graph import CommitSource

_GLANCE = Request()
_LISTING = Inspection("listing", looks_like=stand_ins.CHECKSUMS)
_COMMIT_BYTES = 16 << 20

Earlier = dict[tuple[str, object], tuple[Reading, tuple[str, ...] | None]]
"""The reading and the signs of each large or corrupt object, by its digest and how it was looked at."""


class Declared(NamedTuple):
    """What the manifests of a release declare when they are read again, or why that cannot be told."""

    by_run: dict[str, list[tuple[Manifest, Run]]]
    unread: dict[Manifest, str]


@dataclass(frozen=True)
class FoundLog:
    """A harness log that lies among a run's files, and did not declare the run."""

    format: str
    place: str
    role: str
    digest: str
    """Of the file by which it was recognised."""
    not_judged: str | None = None
    """Why it is plainly not this run's evidence."""
    problem: str | None = None
    """Why it cannot be read."""
    case: Case | None = None
    """The run that it would declare, under its format's policy."""
    evidence: "Evidence | None" = None
    no_score: str | None = None
    """Why it can only refuse the run."""
    secrets: Sequence[str] = ()
    """The places in it that hold what looks like a key or password."""


@dataclass(frozen=True)
class Evidence:
    readings: dict[str, Reading] = field(default_factory=dict)
    inspections: dict[str, Inspection] = field(default_factory=dict)
    as_asked: dict[tuple[str, Request], Inspection] = field(default_factory=dict)
    """Where one use of a file had it read more closely than another asks, and that may show another face."""
    trees: dict[str, Members] = field(default_factory=dict)
    commits: dict[str, bytes] = field(default_factory=dict)
    """Raw commit objects, by the digest that they are stored under."""
    purged: dict[str, Entry] = field(default_factory=dict)
    resolutions: Resolutions = field(default_factory=dict)
    """What repositories said of the commits that had no pin."""
    declared: Declared | None = None
    """In a release, what its manifests declare."""
    signed: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each object that begins as a harness log might, the formats whose signs it shows, if any."""
    recounts: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The facts of each tree that is a harness log."""
    logs: dict[str, list[FoundLog]] = field(default_factory=dict)
    """By run id."""
    pointed: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By digest, what each JSON pointer that a claim was read from leads to."""
    records: dict[tuple[Any, ...], Any] = field(default_factory=dict)
    """The outcome of each rule with `each`, by the run's record, the rule and the file."""
    sources: "dict[str, CommitSource]" = field(default_factory=dict)

    def members(self, run: Run, binding: Binding) -> Members:
        """The files of a bound folder. A list is none, even if another run has its digest as one."""
        if (members := self.trees.get(binding.expected or "", {})) and binding.kind == "file":
            from .listings import is_surely_a_file

            return {} if is_surely_a_file(binding, run) else members
        return members

    def folders(self, run: Run) -> dict[str, Members]:
        """As `trees`, for one run."""
        return {str(b.expected): found for b in run.bindings.values() if (found := self.members(run, b))}

    def judged_logs(self, run_id: str) -> list[Run]:
        return [log.case.run for log in self.logs.get(run_id, ()) if log.case and not log.not_judged]


def read_bindings(
    source: Source,
    ledger: LedgerView,
    cases: Iterable[Case],
    resolutions: Resolutions | None = None,
    *,
    everything: bool = False,
    earlier: Earlier | None = None,
    files: Container[str] = (),
) -> Evidence:
    cases = list(cases)
    evidence = Evidence(purged=ledger.tombstones(), resolutions=resolutions or {})
    requests = Requests()
    pinned: set[str] = set()
    commits: dict[str, bytes] = {}
    for case in cases:
        bound = [(b, b.expected) for b in case.run.bindings.values() if b.expected and b.kind != "commit"]
        identities = frozenset(digest for binding, digest in bound if binding.kind == "identity")
        for binding, digest in bound:
            requests.add(digest, for_a_binding(binding, case))
            if (keep := everything or binding.role in case.roles_read) or identities:
                requests.widen(digest, Request(text=True, keep=keep, identities=identities))
        for binding, expected in commit_bindings(case.run):
            pinned.update(case.history.pins(binding.role, expected).values())

    def look(digest: str, stream: Stream) -> Inspection | Members:
        if digest in pinned:
            commits[digest] = stream.peek(_COMMIT_BYTES)
        if starts_like_listing(stream):
            if members := read_listing(data := stream.read(stream.size)):
                return members
            stream = Stream.of(data)
        return inspect(stream, requests.merged.get(digest, _GLANCE))

    earlier = {} if earlier is None or pinned & {digest for digest, _ in earlier} else earlier
    asked = {digest: ("bound", requests.merged.get(digest)) for digest in requests.merged.keys() | pinned}
    _scan(source, evidence, asked, look, earlier)
    evidence.commits.update((d, raw) for d, raw in commits.items() if evidence.readings[d].state == "ok")
    _find_trees(evidence, ledger, cases, files)
    if evidence.trees:
        from .members import asked_of_members, look_at

        wanted = asked_of_members(evidence.trees, evidence.readings, evidence.inspections, cases, requests)
        _scan(source, evidence, wanted, look_at(wanted), earlier)
    if requests.differing:
        from .rereading import read_as_asked

        evidence.as_asked.update(read_as_asked(source, requests, evidence.readings, evidence.inspections))
    return evidence


def _scan(source: Source, evidence: Evidence, asked: dict[str, Any], look: Any, earlier: Earlier) -> None:
    # A tombstone that arrived from elsewhere counts, even while the bytes are still here.
    evidence.readings.update(dict.fromkeys(asked.keys() & evidence.purged.keys(), MISSING))

    def glance_and_look(digest: str, stream: Stream) -> Any:
        if (formats := signs_of(head := stream.peek(SIGNS_BYTES))) or is_near_miss(head):
            evidence.signed[digest] = formats
        return look(digest, stream)

    wanted = asked.keys() - evidence.purged.keys()
    known = {
        digest: seen for (digest, how), seen in earlier.items() if digest in wanted and how == asked[digest]
    }
    evidence.signed.update((digest, signs) for digest, (_, signs) in known.items() if signs is not None)
    found = source.scan(wanted - known.keys(), glance_and_look)
    for digest, reading in found.items():
        if reading.size >= limits.SMALL or reading.state == "corrupt":
            earlier[digest, asked[digest]] = reading, evidence.signed.get(digest)
    found |= {digest: reading for digest, (reading, _) in known.items()}
    evidence.readings.update(found)
    evidence.inspections.update((d, r.seen) for d, r in found.items() if isinstance(r.seen, Inspection))


def _find_trees(evidence: Evidence, ledger: LedgerView, cases: list[Case], files: Container[str]) -> None:
    declared = {b.expected for case in cases for b in case.run.bindings.values() if b.kind == "tree"}
    for digest, reading in evidence.readings.items():
        if isinstance(reading.seen, dict):
            if digest in declared or (ledger.is_tree(digest) and digest not in files):
                evidence.trees[digest] = reading.seen
            evidence.inspections[digest] = _LISTING
            evidence.readings[digest] = reading._replace(seen=None)
