"""What rules see of a results file. One that `simple_evaluate` returned holds its samples too."""

from typing import Any

from provenance.common.credentials import mask
from provenance.formats.log_values import as_count, items, members

from . import is_results
from .results import Results
from .samples import Recount
from .scores import CONTRADICTED, scores

_FOR_EVERY_ROW = ("acc", "acc_norm", "acc_bytes", "acc_mutual_info", "exact_match", "f1")


def facts_of(document: Any) -> dict[str, Any]:
    if not is_results(document):
        return {}
    results = Results(document).facts()
    tasks = members(document.get("configs")).values()
    if "lm_eval_version" not in document and any("doc_to_visual" in members(task) for task in tasks):
        return {"lm_eval_results": results, "fork": "lmms-eval"}
    # The command line takes the samples out, and then works out the task hashes.
    held = members(document.get("samples")) if not document.get("task_hashes") else {}
    if not (rows := {mask(task): _recount(listed) for task, listed in held.items() if items(listed)}):
        return {"lm_eval_results": results}
    results["own_rows"] = rows
    faults = [fault for task in results["tasks"] if (fault := _lack(task, results))]
    found = scores({}, {"result": {"lm_eval_results": results}})
    faults += (f"{s.name} is {c}" for s in found for c in s.caveats if c.startswith(CONTRADICTED))
    return {"lm_eval_results": results | {"own_faults": faults}, "has_samples": True}


def _recount(rows: list[Any]) -> dict[str, Any] | None:
    recount = Recount()
    for row in rows:
        recount.add(row)
    return recount.facts().get("lm_eval")


def _lack(task: dict[str, Any], results: dict[str, Any]) -> str | None:
    """As the policy asks of a samples file, but for its hashes."""
    name, claims = task["name"], results["claims"]
    if not (rows := results["own_rows"].get(name)):
        return f"{name} has no samples that can be counted"
    stated, held = task["limited_to"] or as_count(claims["samples"].get(name)) or 0, rows["documents"]
    # Some versions count the whole dataset where documents were picked, and others only those with a mark.
    is_by_marks = task["counts_marks"] and stated < held <= (as_count(claims["dataset_sizes"][name]) or 0)
    has_fewer_marks = not task["limited_to"] and (task["is_unmarked"] or stated in rows["partial"].values())
    is_as_stated = held == stated or held < task["picked_from"] or (is_by_marks and has_fewer_marks)
    is_even = [*rows["filters"].values()] == [held] * len(task["filters"])
    if rows["repeated"] or rows["malformed"] or not (is_even and is_as_stated):
        return f"{name} does not have one sample for each of its {stated:,} documents and each filter"
    if partial := [key for key in rows["partial"] if key.partition(",")[0] in _FOR_EVERY_ROW]:
        return f"some samples of {name} have no mark for {partial[0]}"
    return f"{name} has marks and no score" if task["is_unmarked"] and rows["has_marks"] else None
