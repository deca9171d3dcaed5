"""What ties the logs of an Inspect eval set together. A task keeps its `task_id` through all its retries."""

import json
import re
from collections.abc import Iterable
from typing import Any

from .log_values import members, seconds_of
from .near_misses import LOG_TIME, as_ascii

_PLAN_OPENING = re.compile(rb'\{\s*"eval_set_id":\s*"[^"]*",\s*"tasks"')
_INDEX_OPENING = re.compile(
    rb'\{\s*"[^"]+\.(?:eval|json)":\s*\{\s*"(?:version|eval_id|run_id|error|eval|completed_at)"'
)
_LOG_FILE = re.compile(r"(?!\._).*\.(?:eval|json)(?:\.(?:gz|zst|xz|bz2))?")
_TASK = ("task_id", "task", "task_version", "task_args", "model", "model_roles", "solvers", "epochs")
# A retry may ask the same of a model more gently.
_PACE = {"max_connections", "adaptive_connections", "max_retries", "timeout", "attempt_timeout"}


def is_plan(head: bytes) -> bool:
    """An eval set writes `eval-set.json` before it starts any task."""
    return bool(_PLAN_OPENING.match(as_ascii(head)))


def is_index_of_logs(head: bytes) -> bool:
    """`logs.json` and `listing.json` have the status of each log, by name."""
    return bool(_INDEX_OPENING.match(as_ascii(head)))


def absent_logs(index: bytes, files: Iterable[str]) -> dict[str, bool] | None:
    """Whether each log succeeded that an index lists, and that is gone. None if it is no index.

    An eval set deletes a failed log once it has a later one of that task.
    """
    try:
        listed = [
            (name, str(log.get("eval", log)["task_id"]), log["status"] == "success")
            for name, log in json.loads(index).items()
        ]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    held, absent = _log_names(files), {}
    for name, task, has_succeeded in listed:
        time, times = _time_in(name), {_time_in(other) for other in held if task in other}
        is_replaced = max(times, default="") > time and not has_succeeded
        if not (times and (not time or times & {time, ""} or is_replaced)):
            absent[name] = has_succeeded
    return absent


def _log_names(files: Iterable[str]) -> set[str]:
    """An `.eval` that was unzipped is a folder."""
    return {part for file in files for part in file.split("/") if _LOG_FILE.fullmatch(part)}


def _time_in(name: str) -> str:
    found = re.match(LOG_TIME, name.rpartition("/")[2])
    return found[0] if found else ""


def unlogged_tasks(plan: bytes, logs: list[dict[str, Any]], files: Iterable[str]) -> list[str] | None:
    """By the claims of each log, or the name of one that was not read. None if the plan cannot be read."""
    try:
        tasks = {str(task["task_id"]): str(task.get("name")) for task in json.loads(plan)["tasks"]}
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    held = "\n".join([*(str(log.get("task_id")) for log in logs), *_log_names(files)])
    return [name for task, name in tasks.items() if task not in held]


def supersedes(retry: dict[str, Any], attempt: dict[str, Any]) -> bool:
    """By the claims of two logs: whether one ran to its end, later, all that the other had set out to."""
    if not retry.get("task_id") or retry.get("status") != "success" or attempt.get("status") == "success":
        return False
    earlier, later = seconds_of(attempt.get("created")), seconds_of(retry.get("created"))
    is_later = earlier is not None and later is not None and earlier < later
    return is_later and _work(retry) == _work(attempt) and not _may_draw_others(retry, attempt)


def _work(claims: dict[str, Any]) -> list[Any]:
    config, dataset = members(claims.get("config")), members(claims.get("dataset"))
    asked = {
        name: value for name, value in members(claims.get("generate_config")).items() if name not in _PACE
    }
    return [
        *map(claims.get, _TASK),
        asked,
        config.get("limit"),
        config.get("sample_id"),
        dataset.get("samples"),
    ]


def _may_draw_others(*logs: dict[str, Any]) -> bool:
    """Under a limit, a retry may shuffle anew."""
    return any(
        config.get("limit") is not None
        and (config.get("sample_shuffle") not in (None, False) or members(log.get("dataset")).get("shuffled"))
        for log in logs
        for config in [members(log.get("config"))]
    )
