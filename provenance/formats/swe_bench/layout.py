"""Collecting one evaluation, whose report, predictions and logs lie wherever its user put them."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from provenance.formats.document import Document
from provenance.formats.folder import Folder, Found
from provenance.formats.log_values import items, members
from provenance.store import InputError, Members, Stream, sha256

REPORTS, PREDICTIONS, LOGS = "report", "predictions", "logs"
"""The subfolders of a collected evaluation."""

_INSTANCE_FILES = ("report.json", "patch.diff", "run_instance.log", "test_output.txt")
_HEAD = 1 << 16
_ONLY_ERRORS = "is the report of an evaluation in which no instance was completed"


class Prediction(NamedTuple):
    instance: str
    model: str
    patch: bytes


def predictions_in(file: Document) -> list[Prediction]:
    """JSON Lines, a list, or an object by instance."""
    try:
        whole = file.json
        rows = whole if isinstance(whole, list) else [whole]
        if "instance_id" not in members(whole):
            rows = items(whole) or list(members(whole).values())
    except InputError:
        lines = enumerate(file.data.splitlines(), 1)
        rows = [file.parse(line, f"record {number},") for number, line in lines if line.strip()]
    if not all("instance_id" in members(row) for row in rows):
        file.fail("", "each prediction needs an instance_id")
    return [
        Prediction(
            str(row["instance_id"]),
            str(row.get("model_name_or_path")),
            str(row.get("model_patch") or "").encode(errors="surrogatepass"),
        )
        for row in rows
    ]


def ids(report: dict[str, Any], kind: str) -> list[str]:
    return [str(name) for name in items(report.get(f"{kind}_ids"))]


def completed(report: dict[str, Any]) -> dict[str, Any]:
    """Version 2.0.2 does not list what was submitted, or the empty patches."""
    if "unstopped_instances" not in report or not report.keys().isdisjoint(
        ("submitted_ids", "submitted_instances")
    ):
        return report
    submitted = sorted({*ids(report, "completed"), *ids(report, "error")})
    return {
        "submitted_ids": submitted,
        "submitted_instances": len(submitted),
        "empty_patch_instances": 0,
    } | report


def find(folder: Folder, signed: list[str]) -> Iterator[Found]:
    is_final = folder.look(signed, lambda stream: b'"total_instances"' in _head(stream))
    is_sorted = folder.look(signed, lambda stream: b'"completed_ids"' in _head(stream))
    likely = [name for name in signed if is_final.get(name) or is_sorted.get(name)]
    reports = folder.read(likely, lambda file: completed(members(file.json)))
    final = [name for name in likely if is_final[name] or name in reports]
    logs = _log_folders(folder)
    predictions = _predictions(folder) if final else {}
    unreported = {
        _log_folder_of(name) for name in signed if name.endswith("/report.json") and name not in final
    }
    named = defaultdict(list)
    for name in final:
        named[posixpath.basename(name)].append(folder.members[name])
    for name in final:
        report = reports.get(name)
        if report is not None and not {"total_instances", "resolved_ids", "submitted_ids"} <= report.keys():
            continue
        submitted = set(ids(report or {}, "submitted"))
        files = {f"{REPORTS}/{posixpath.basename(name)}": folder.members[name]}
        # Logs that are named after another report are that one's, unless this is a copy of it.
        digest = folder.members[name]
        free = {
            place: held for place, held in logs.items() if digest in named.get(_report_name(place), [digest])
        }
        if (place := _own_logs(name, submitted, free)) is not None:
            unreported.discard(place)
            files |= {
                f"{LOGS}/{file}": digest
                for file, digest in folder.under(place).items()
                if file.partition("/")[0] in logs[place]
            }
            if metadata := folder.members.get(posixpath.join(posixpath.dirname(place), "run.json")):
                files["run.json"] = metadata
        is_unrenamed = place is not None and _report_name(place) == posixpath.basename(name)
        offered = {
            n: rows
            for n, rows in predictions.items()
            if not (is_unrenamed and rows) or _names_model(name, rows)
        }
        if chosen := _own_predictions(name, submitted, offered, files):
            files[f"{PREDICTIONS}/{posixpath.basename(chosen)}"] = folder.members[chosen]
        is_void = report is not None and ids(report, "error") and not ids(report, "completed")
        # With its logs, the recount says more.
        yield Found(name, files, summary_failure=_ONLY_ERRORS if is_void and place is None else None)
    expected = set(map(_report_name, unreported))
    others = [name for name in folder.members if posixpath.basename(name) in expected and name not in final]
    # One that a release withholds cannot be looked at.
    unread = set(map(posixpath.basename, folder.look(others, bool)))
    for place in sorted(unreported):
        is_there = _report_name(place) in unread
        failure = (
            f"has a final report, {_report_name(place)}, that is empty or something else"
            if is_there
            else None
        )
        lacks, begun = "its final report, MODEL.RUN.json", logs.get(place, set())
        if untested := sum(posixpath.join(place, i, "report.json") not in folder.members for i in begun):
            lacks += f", and the reports of {untested:,} of the {len(begun):,} instances that it began"
        yield Found(place, {}, lacks, failure)


def _head(stream: Stream) -> bytes:
    """Without its zero bytes, UTF-16 reads as ASCII does."""
    return stream.peek(_HEAD).replace(b"\0", b"")


def _report_name(logs: str) -> str:
    """The harness writes RUN/MODEL/ and MODEL.RUN.json. Either may have been renamed since."""
    parent, model = posixpath.split(logs)
    return f"{model}.{posixpath.basename(parent)}.json"


def _log_folder_of(name: str) -> str:
    return posixpath.dirname(posixpath.dirname(name))


def _log_folders(folder: Folder) -> dict[str, set[str]]:
    """The instances that each folder has logs of."""
    logs = defaultdict(set)
    for name in folder.members:
        parent, file = posixpath.split(name)
        place, instance = posixpath.split(parent)
        if instance and file in _INSTANCE_FILES:
            logs[place].add(instance)
    return logs


def _predictions(folder: Folder) -> dict[str, list[Prediction]]:
    names = [n for n in folder.members if n.endswith((".json", ".jsonl")) and not n.endswith("/report.json")]
    is_likely = folder.look(names, lambda stream: b'"model_patch"' in _head(stream))
    # A file that a release withholds may be the one.
    likely = [
        name for name in names if is_likely.get(name, "pred" in name.lower() or name.endswith(".jsonl"))
    ]
    found = folder.read(likely, predictions_in)
    return {name: found.get(name, []) for name in likely}


def _nearness(first: str, second: str) -> int:
    return len(posixpath.commonprefix([first.split("/"), second.split("/")]))


def _names_model(report: str, predictions: list[Prediction]) -> bool:
    return posixpath.basename(report).startswith(tuple(f"{p.model.replace('/', '__')}." for p in predictions))


def _own_predictions(
    report: str, submitted: set[str], found: dict[str, list[Prediction]], logs: Members
) -> str | None:
    def fit(name: str) -> tuple[bool, int, int, bool, str]:
        tested = sum(logs.get(f"{LOGS}/{p.instance}/patch.diff") == sha256(p.patch) for p in found[name])
        is_same_set = {prediction.instance for prediction in found[name]} == submitted
        return _names_model(report, found[name]), tested, _nearness(name, report), is_same_set, name

    related = [n for n, rows in found.items() if not rows or any(row.instance in submitted for row in rows)]
    return max(related, key=fit, default=None)


def _own_logs(report: str, submitted: set[str], logs: dict[str, set[str]]) -> str | None:
    def fit(place: str) -> tuple[bool, int, int, str]:
        is_named = posixpath.basename(report) == _report_name(place)
        return is_named, _nearness(place, report), len(logs[place] & submitted), place

    return max((place for place in logs if fit(place)[0] or logs[place] & submitted), key=fit, default=None)
