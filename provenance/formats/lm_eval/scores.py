"""The scores of an lm-eval run."""

from dataclasses import replace
from functools import partial
from typing import Any

from provenance.formats.log_values import agree, as_count, as_stated, members
from provenance.model.scores import Score

from .groups import TOLERANCE, average, is_mean_of
from .results import ROLE_PREFIX
from .tasks import stated_scores

_RESULT = "result"
CONTRADICTED = "contradicted by the samples, which give"
_MIDDLE_ROW = "no median, but the middle row"


def scores(claims: dict[str, Any], artifacts: dict[str, Any]) -> list[Score]:
    results = artifacts.get(_RESULT, {}).get("lm_eval_results")
    if results is None:
        return _claimed(claims)
    of_tasks: dict[tuple[str, str], Score] = {}
    selections: dict[str, _Selection] = {}
    marks: dict[str, list[float]] = {}
    own_rows = results.get("own_rows")
    for task in results["tasks"]:
        role = _RESULT if own_rows else ROLE_PREFIX + task["suffix"]
        rows = own_rows.get(task["name"]) if own_rows else artifacts.get(role, {}).get("lm_eval")
        selections[task["name"]] = selection = _Selection(results["claims"], task["name"], rows)
        for stated in task["scores"]:
            marks.setdefault(task["name"], []).append(_field(task, stated["key"], rows).get("n", 0))
            of_tasks[task["name"], stated["key"]] = _of_task(task, stated, rows, role, selection)
    of_groups = [
        ((group["group"], group["key"]), _of_group(group, of_tasks, selections, marks))
        for group in results["groups"]
    ]
    headlines = {(headline["name"], headline["key"]) for headline in results["headlines"]}
    found = [replace(score, headline=key in headlines) for key, score in (*of_groups, *of_tasks.items())]
    return sorted(found, key=lambda score: not score.headline)


def _name(task: str, key: str) -> str:
    return f"{task}/{key.removesuffix(',none')}"


class _Selection:
    """Which of a task's documents were evaluated."""

    def __init__(self, claims: dict[str, Any], task: str, rows: dict[str, Any] | None) -> None:
        self.size = as_count(members(claims.get("dataset_sizes")).get(task))
        self.held = rows["documents"] if rows else as_count(members(claims.get("samples")).get(task))
        self.has_rows = rows is not None
        has_limit = members(claims.get("config")).get("limit") is not None
        # A limit takes the first documents. `--samples` takes any, and is not recorded.
        is_limited = has_limit and (rows is None or rows["is_from_the_start"])
        self.is_picked = not is_limited and (self.held or 0) < (self.size or 0)
        self.is_whole = not has_limit if self.size is None or self.held is None else self.held >= self.size


def _selection_caveats(selections: list[_Selection]) -> list[str]:
    if any(selection.size is None or selection.held is None for selection in selections):
        return ["the results do not state how much of the dataset was evaluated"]
    held, size = sum(s.held or 0 for s in selections), sum(s.size or 0 for s in selections)
    if any(selection.is_picked for selection in selections):
        return [f"covers {held:,} of {size:,} documents, picked by whoever ran it"]
    return [f"limited to {held:,} of {size:,}"] if held < size else []


def _field(task: dict[str, Any], key: str, rows: dict[str, Any] | None) -> dict[str, Any]:
    """What the rows hold of one score."""
    return members(rows and rows["fields"].get(key if rows["names_filters"] else task["unnamed"][key]))


def _of_task(
    task: dict[str, Any],
    stated: dict[str, Any],
    rows: dict[str, Any] | None,
    role: str,
    selection: _Selection,
) -> Score:
    key, value, aggregation = stated["key"], stated["value"], stated["aggregation"]
    score = Score(
        _name(task["name"], key), value, selection.held, selection.size, by=_RESULT, whole=selection.is_whole
    )
    caveats = _selection_caveats([selection])
    if rows is None:
        return replace(score, caveats=("not recounted, because its samples were not read", *caveats))
    field = _field(task, key, rows)
    n, recounted = field.get("n", 0), field.get(aggregation)
    if aggregation == "nanmean":
        n -= field.get("not_numbers", 0)
    if 0 < n < rows["documents"]:
        score = replace(score, whole=False)
        caveats.append(
            f"{rows['documents'] - n:,} of {rows['documents']:,} documents have no mark and are left out"
        )
    if aggregation is None:
        beside = "" if field.get("mean") is None else f"; its rows average {field['mean']:.4g}"
        caveats.insert(0, f"not recounted, because prov does not know its aggregation{beside}")
    elif not agree(value, recounted, TOLERANCE, field.get("leeway", 0)):
        is_middle = aggregation == "median" and task["may_not_sort"] and value is not None
        is_middle = is_middle and value == field.get("middle_row")
        why = f"{_MIDDLE_ROW}; the median is" if is_middle else CONTRADICTED
        caveats.insert(0, f"{why} {_shown(recounted)}")
    elif aggregation == "median" and field.get("nans"):
        caveats.insert(0, f"no median, since {field['nans']:,} of its marks are NaN and cannot be sorted")
    elif recounted is not None:
        score = replace(score, confirmed=True, by=role)
    return replace(score, n=n or selection.held, caveats=tuple(caveats))


def _shown(number: float | None) -> str:
    return "no number" if number is None else f"{number:.4g}"


def _of_group(
    group: dict[str, Any],
    of_tasks: dict[tuple[str, str], Score],
    selections: dict[str, _Selection],
    marks: dict[str, list[float]],
) -> Score:
    """`marks` has, for each task, how many marks each of its metrics has."""
    # A shared task can weigh twice, but its documents exist once.
    tasks = dict.fromkeys(group["tasks"])
    parts, selected = [of_tasks[task, group["key"]] for task in tasks], [selections[task] for task in tasks]
    weighted = average(group["values"], [selections[task].held or 0 for task in group["tasks"]])
    by_marks = average(group["values"], [marks[task][-1] for task in group["tasks"]])
    by_most = average(group["values"], [max(marks[task]) for task in group["tasks"]])
    is_stated = partial(is_mean_of, group["values"], group["stated"])
    caveats, is_average = [], True
    if is_stated(weighted):
        is_average = weighted is not None
    elif is_stated(group["unweighted"]):
        caveats.append(f"each task counts the same; weighted by documents it is {_shown(weighted)}")
    elif by_marks is not None and is_stated(by_marks):
        caveats.append(f"each task counts by its last metric's marks; by documents it is {_shown(weighted)}")
    elif by_most is not None and is_stated(by_most):
        caveats.append(f"each task counts by its fullest metric; by documents it is {_shown(weighted)}")
    elif group["method"] == "difference":
        caveats.append("no mean, but the score with context less the score without")
    else:
        is_average = False
        verb = "not recounted, because its weights are not known; by documents its tasks give"
        is_unknown = group["method"] or not all(selection.has_rows for selection in selected)
        caveats.append(f"{verb if is_unknown else CONTRADICTED} {_shown(weighted)}")
    if (count := len(group["tasks"])) > len(parts):
        caveats.append(
            f"its subgroups share tasks, so {count - len(parts):,} of its {count:,} parts are repeats"
        )
    if unsorted := sum(any(caveat.startswith(_MIDDLE_ROW) for caveat in part.caveats) for part in parts):
        caveats.append(f"{unsorted:,} of its {len(parts):,} tasks state {_MIDDLE_ROW}")
    if unconfirmed := sum(not part.confirmed for part in parts):
        caveats.append(f"the scores of {unconfirmed:,} of its {len(parts):,} tasks are not confirmed")
    if len(parts) < group["all_tasks"]:
        caveats.append(f"only {len(parts):,} of its {group['all_tasks']:,} tasks have this metric")
    n, held = sum(part.n or 0 for part in parts), sum(selection.held or 0 for selection in selected)
    if n < held:
        caveats.append(f"{held - n:,} of {held:,} documents have no mark and are left out")
    confirmed = is_average and not unconfirmed
    return Score(
        _name(group["group"], group["key"]),
        group["stated"],
        n=n if all(part.n is not None for part in parts) else None,
        of=sum(part.of or 0 for part in parts) if all(part.of is not None for part in parts) else None,
        confirmed=confirmed,
        by=f"{ROLE_PREFIX}*" if confirmed and any(part.by != _RESULT for part in parts) else _RESULT,
        caveats=(*caveats, *_selection_caveats(selected)),
        whole=len(parts) == group["all_tasks"] and all(part.whole for part in parts),
    )


def _claimed(claims: dict[str, Any]) -> list[Score]:
    """Without the results, nothing says which tasks a group has, so it takes the caveats of them all."""
    selections = {task: _Selection(claims, task, None) for task in members(claims.get("samples"))}
    of_all = tuple(_selection_caveats(list(selections.values())))
    found, awaiting_headline = [], set(str(claims.get("task")).split(", "))
    for section in ("scores", "other_scores"):
        for name, stated in members(claims.get(section)).items():
            for key, value in stated_scores(stated).items():
                score = Score(
                    _name(name, key), as_stated(value), headline=name in awaiting_headline, caveats=of_all
                )
                awaiting_headline.discard(name)
                own = selections.get(name)
                if own:
                    score = replace(score, n=own.held, of=own.size, caveats=tuple(_selection_caveats([own])))
                is_whole = own.is_whole if own else all(task.is_whole for task in selections.values())
                found.append(replace(score, whole=is_whole))
    return sorted(found, key=lambda score: not score.headline)
