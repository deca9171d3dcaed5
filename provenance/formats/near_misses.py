"""Files that are named or begin like a harness log, and that no format could read as one."""

import json
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from provenance.artifacts import stand_ins
from provenance.artifacts.signatures import POINTER
from provenance.common.limits import OTHER_PACKINGS
from provenance.store import File, Stream

from .registry import FORMATS, LOG_AFTER_TEXT, SIGNS_BYTES

EXPORTED_RECORD = "prov-run.json"
EMPTY = "a file that may have been one is empty"
COPIES = "it only lists logs, and its copies of their scores were not compared with them"
UNREADABLE = "it is named or begins like one, but cannot be read as one"

LOG_TIME = r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d"
_LOG_NAME = re.compile(
    rf"(results_{LOG_TIME}[.\d]*\.json|{LOG_TIME}.*_\w{{22}}\.(json|eval))(\.(gz|zst|xz|bz2))?"
)
_SAMPLES_NAME = re.compile(rf"samples_.+(_{LOG_TIME}[.\d]*)\.jsonl(\.(gz|zst|xz|bz2))?")
_HELM_NAMES = ("run_spec.json", "scenario_state.json", "per_instance_stats.json")
_ATTEMPT = re.compile(
    r"(?:^|/)(?:run_evaluation/[^/]+/[^/]+(?=/[^/]+/patch\.diff$)|[^/]+(?=/[^/]+/run_instance\.log$))"
)
_LOG_OPENING = re.compile(rb'\{\s*"version":\s*\d,\s*"status"')
# With its keys sorted, a log begins with its error or its task, and has its status before its last keys.
_SORTED_OPENING = rb'\{\s*(?="(?:config_updates|error|eval)")(?s:.*)(?:"traceback":|"eval":\s*\{\s*"c)'
_LIST_OPENING = re.compile(rb"\[\s*(?:%b|%b)" % (_LOG_OPENING.pattern, _SORTED_OPENING))
_FAILURES = {b"error", b"cancelled", b"started"}
_FAILED = rb':\s*"(?:%b)"' % b"|".join(sorted(_FAILURES))
_SORTED_END = rb',[^{}]{0,120}"version":\s*\d\s*\}'
_FAILED_LOG = re.compile(_LOG_OPENING.pattern + _FAILED + rb'|"status"' + _FAILED + _SORTED_END)
_STAND_INS = (stand_ins.WEB_PAGE, stand_ins.SERVER_PAGE, stand_ins.ERROR, stand_ins.REPLY, stand_ins.POINTER)
_RESULTS_OPENING = re.compile(rb'\{\s*"results":\s*\{')
_SUITE_OPENING = re.compile(rb'\[\s*\{\s*"run_path":')  # What `helm-summarize` writes.
_SAMPLES_OPENING = re.compile(rb'\{"doc_id": ?\d+, ?"doc":')


def is_named_as_log(name: str) -> bool:
    base = name.rpartition("/")[2]
    return bool(
        base.endswith(".eval")
        or base in _HELM_NAMES
        or _is_of_an_attempt(name)
        or _LOG_NAME.fullmatch(base)
        or _SAMPLES_NAME.fullmatch(base)
    )


def _is_of_an_attempt(name: str) -> bool:
    return name.endswith("/run_instance.log") or bool(_ATTEMPT.search(name))


def is_exported_record(name: str) -> bool:
    return posixpath.basename(name) == EXPORTED_RECORD


def is_named_as_inspect_json(name: str) -> bool:
    return re.fullmatch(rf"{LOG_TIME}.*_\w{{22}}\.json", posixpath.basename(name)) is not None


def results_among(names: Collection[str]) -> set[str]:
    """Those that are logs by their neighbours: lm-eval's by their samples, Harbor's by their `.log`."""
    samples = filter(None, (_SAMPLES_NAME.fullmatch(name.rpartition("/")[2]) for name in names))
    endings = {f"{found[1]}.json" for found in samples}
    logged = (posixpath.dirname(name) for name in names if name.endswith(("/job.log", "/trial.log")))
    of_harbor = {f"{place}/result.json" for place in logged if f"{place}/lock.json" in names}
    return {name for name in names if name in of_harbor or name[name.rfind("_") :] in endings}


def untested_evaluations(names: Collection[str]) -> dict[str, str]:
    """The folders of SWE-bench's logs in which no instance has a report, each with one of its files."""
    places = {name[: found.end()]: name for name in names if (found := _ATTEMPT.search(name))}
    tested = {name.rsplit("/", 2)[0] for name in names if name.endswith("/report.json")} if places else ()
    return {place: name for place, name in places.items() if place not in tested}


def is_known_attempt(name: str, head: bytes) -> bool:
    """Others than SWE-bench have a `run_instance.log` too. Out of its folder, only a traceback tells."""
    return "run_evaluation/" in name or b"swebench/harness" in head


def failed_runs(folder: Path, files: Mapping[str, File]) -> Iterator[str]:
    """Their empty folders. HELM makes a run's folder first, and fills it only if the run succeeds."""
    specs = (Path(files[name].path) for name in files if name.endswith("/run_spec.json"))
    caches = (*folder.glob("runs/*/eval_cache"), *folder.glob("*/runs/*/eval_cache"))
    suites = (*(spec.parent.parent for spec in specs), *(cache.parent for cache in caches))
    for suite in {suite.resolve() for suite in suites}:
        yield from (run.name for run in suite.glob("*model=*/") if not any(run.glob("*")))


def opens_as_samples(head: bytes) -> bool:
    return bool(_SAMPLES_OPENING.match(as_ascii(head)))


def is_named_as_samples(name: str) -> bool:
    return bool(_SAMPLES_NAME.fullmatch(posixpath.basename(name)))


def is_broken(name: str, head: bytes, *, is_results: bool = False) -> bool:
    """Whether it is plainly a log, and ends before it has begun or holds something else."""
    is_log = is_results or _LOG_NAME.fullmatch(posixpath.basename(name)) or _LOG_OPENING.match(as_ascii(head))
    if head.startswith(b"PK\x03\x04"):
        return bool(is_log) and len(head) < SIGNS_BYTES and b"PK\x05\x06" not in head
    if is_log and name.endswith((".json", ".eval")) and _is_cut(head):
        return True
    is_named = (
        is_log
        or name.endswith(".eval")
        or posixpath.basename(name) in _HELM_NAMES
        or (is_named_as_log(name) and POINTER.match(head))
    )
    return bool(is_named) and (
        not head.strip(b"\0") or stand_ins.resemblance(head, len(head) < SIGNS_BYTES) in _STAND_INS
    )


def has_failed_after_text(name: str, head: bytes) -> bool:
    """As when Inspect has printed its panel first, or a script wraps the log in JSON of its own."""
    return name.endswith(".json") and not _FAILURES.isdisjoint(LOG_AFTER_TEXT.findall(as_ascii(head), 1))


def is_unfetched_json(name: str, head: bytes) -> bool:
    return name.endswith(".json") and bool(POINTER.match(head))


def is_list_of_logs(head: bytes) -> bool:
    """As `json.dump` writes what Inspect's `eval()` returns."""
    return bool(_LIST_OPENING.match(as_ascii(head)))


def holds_a_failed_log(stream: Stream) -> bool:
    piece = b""
    return any(_FAILED_LOG.search(piece := piece[-200:] + c.replace(b"\0", b"")) for c in stream.chunks())


def why_not_judged(name: str, head: bytes) -> str | None:
    """None for a file that nobody would take for a log."""
    text = as_ascii(head)
    for packing, opening in OTHER_PACKINGS.items():
        if re.match(opening, head):
            return f"a file that may hold one is packed with {packing}, which prov cannot unpack"
    if not text and len(head) < SIGNS_BYTES and name.endswith(".json"):
        return EMPTY
    if _SAMPLES_NAME.fullmatch(posixpath.basename(name)) or _SAMPLES_OPENING.match(text):
        return "it holds lm-eval's samples, and no results that were judged name it"
    if _SUITE_OPENING.match(text):
        return COPIES
    if len(head) == SIGNS_BYTES and not text.strip(b"[{ \t\r\n") and name.endswith(".json"):
        return "it begins with too much padding to tell whether it is one"
    signs = (sign for format in FORMATS for sign in format.signs)
    shows_signs = text.startswith((b"{", b"[")) and any(all(part in text for part in sign) for sign in signs)
    shows_signs = shows_signs or bool(LOG_AFTER_TEXT.search(head))
    begins_as_one = _LOG_OPENING.match(text) or (_RESULTS_OPENING.match(text) and _is_cut(head))
    if (is_named_as_log(name) and not _is_of_an_attempt(name)) or shows_signs or begins_as_one:
        return UNREADABLE
    return None


def as_ascii(head: bytes) -> bytes:
    return head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff \t\r\n")


def _is_cut(head: bytes) -> bool:
    """Only of a file that ends within its first bytes can they tell."""
    try:
        json.loads(head)
    except (ValueError, RecursionError):
        return len(head) < SIGNS_BYTES
    return False
