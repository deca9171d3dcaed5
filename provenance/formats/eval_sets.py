"""What ties the logs of an Inspect eval set together. A task keeps its `task_id` through all its retries."""

import json
import re
from collections.abc import Iterable
from typing import Any

from .log_values import members, seconds_of
from .near_misses import is_named_as_log

_OPENING = re.compile(rb'\{\s*"eval_set_id":\s*"[^"]*",\s*"tasks"')
_TASK = ("task_id", "task", "task_version", "task_args", "model", "epochs")


def is_plan(head: bytes) -> bool:
    """An eval set writes `eval-set.json` before it starts any task."""
    return bool(_OPENING.match(head))


def unlogged_tasks(plan: bytes, logs: list[dict[str, Any]], files: Iterable[str]) -> list[str] | None:
    """By the claims of each log, or the name of one that was not read. None if the plan cannot be read."""
    try:
        tasks = {str(task["task_id"]): str(task.get("name")) for task in json.loads(plan)["tasks"]}
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    held = "\n".join([*(str(log.get("task_id")) for log in logs), *filter(is_named_as_log, files)])
    return [name for task, name in tasks.items() if task not in held]


def supersedes(retry: dict[str, Any], attempt: dict[str, Any]) -> bool:
    """By the claims of two logs: whether one ran to its end, later, all that the other had set out to."""
    if not retry.get("task_id") or retry.get("status") != "success" or attempt.get("status") == "success":
        return False
    earlier, later = seconds_of(attempt.get("created")), seconds_of(retry.get("created"))
    return earlier is not None and later is not None and earlier < later and _work(retry) == _work(attempt)


def _work(claims: dict[str, Any]) -> list[Any]:
    config, dataset = members(claims.get("config")), members(claims.get("dataset"))
    return [*map(claims.get, _TASK), config.get("limit"), config.get("sample_id"), dataset.get("samples")]
