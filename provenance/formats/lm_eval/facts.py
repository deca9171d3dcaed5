"""What rules see of a results file. One that `simple_evaluate` returned holds its samples too."""

from typing import Any

from provenance.common.credentials import mask
from provenance.formats.log_values import as_count, items, members

from . import is_results
from .results import Results
from .samples import Recount
from .scores import CONTRADICTED, scores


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
    name = task["name"]
    if not (rows := results["own_rows"].get(name)):
        return f"{name} has no samples that can be counted"
    stated = max(as_count(results["claims"]["samples"].get(name)) or 0, task["limited_to"])
    is_even = [*rows["filters"].values()] == [rows["documents"]] * len(task["filters"])
    # Some versions count the whole dataset where documents were picked.
    is_short = task["picked_from"] <= rows["documents"] < stated
    if rows["repeated"] or rows["malformed"] or not is_even or is_short:
        return f"{name} does not have one sample for each of its {stated:,} documents and each filter"
    return f"{name} has marks and no score" if task["is_unmarked"] and rows["has_marks"] else None
