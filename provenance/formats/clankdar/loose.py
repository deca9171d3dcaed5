"""A clankdar transcript that lies among a run's files, with the report beside it if there is one."""

import posixpath
from collections.abc import Iterator

from provenance.artifacts import Inspection, Inspectors, Request, inspect
from provenance.common.names import brief
from provenance.formats.document import Document
from provenance.formats.folder import Folder, Found, Recount
from provenance.formats.log_runs import run_name
from provenance.formats.log_values import items, members
from provenance.store import Stream

from .scores import CONTRADICTED, scores
from .transcript import start

_TRANSCRIPT, _REPORT = "transcript.jsonl", "report.json"
_HEADER_BYTES = 1 << 20


def find(folder: Folder, signed: list[str]) -> Iterator[Found]:
    names = [name for name, is_one in folder.look(signed, _has_a_header).items() if is_one]
    beside = {name: posixpath.join(posixpath.dirname(name), _REPORT) for name in names}
    sources = folder.read(sorted(set(beside.values())), _sources)
    for name, report in beside.items():
        known_as = {posixpath.basename(name), folder.members[name], folder.members.get(f"{name}.gz")}
        is_reported = not known_as.isdisjoint(sources.get(report, ()))
        files = {_TRANSCRIPT: name} | ({_REPORT: report} if is_reported else {})
        yield Found(name, {member: folder.members[path] for member, path in files.items()})


def _sources(report: Document) -> set[str]:
    """The digests of the transcripts that it was made from, and their names once they are unpacked."""
    sources = [members(source) for source in items(members(report.json).get("sources"))]
    names = {posixpath.basename(str(source.get("file"))).removesuffix(".gz") for source in sources}
    return names | {str(source.get("sha256")).lower() for source in sources}


def _has_a_header(stream: Stream) -> bool:
    return "clankdar" in _inspect(Stream.of(stream.peek(_HEADER_BYTES).partition(b"\n")[0])).facts


def _inspect(stream: Stream) -> Inspection:
    return inspect(stream, Request(text=True, keep=True), [Inspectors(tally=start)])


def read(folder: Folder) -> Recount:
    recount = Recount()
    found = folder.look([_TRANSCRIPT], _inspect).get(_TRANSCRIPT)
    if found is None or found.problem or "clankdar" not in found.facts:
        recount.name = "clankdar"
        recount.unreadable.append(f"the transcript {(found and found.problem) or 'cannot be recounted'}")
        return recount
    header, last, counts = (members(found.facts.get(key)) for key in ("first", "last", "clankdar"))
    recount.name = run_name("clankdar", header.get("adapter"), header.get("runId"))
    recount.claims = {"model": header.get("adapter")}
    if last.get("type") != "summary" or counts["results"] != header.get("instances"):
        planned = brief(header.get("instances"))
        recount.unfinished.append(
            f"it has {counts['results']:,} of {planned} results, and must end in a summary"
        )
    for stated, counted in (("total", "results"), ("errors", "errors"), ("passed", "passed")):
        if last.get("type") == "summary" and last.get(stated, counts[counted]) != counts[counted]:
            recount.altered.append(f"its summary has {stated} {brief(last[stated])}, not {counts[counted]:,}")
    if not recount.unfinished:
        recount.altered += counts["examples"]
    if strays := counts["foreign"] + counts["malformed"] + counts["headers"] - 1 + (counts["summaries"] > 1):
        recount.altered.append(f"{strays:,} of its rows are malformed, or from another run")
    artifacts = {"transcript": found.facts, "report": {"document": folder.json(_REPORT, dict)}}
    recount.scores += scores({"adapter": header.get("adapter")}, artifacts)
    caveats = (caveat for score in recount.scores for caveat in score.caveats)
    recount.altered += (f"the report is {caveat}" for caveat in caveats if caveat.startswith(CONTRADICTED))
    return recount
