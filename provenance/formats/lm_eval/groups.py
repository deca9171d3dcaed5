"""The scores of groups, such as mmlu, which lm-eval averages from those of their tasks."""

from collections.abc import Iterator
from itertools import islice, product
from typing import Any

from provenance.common import limits
from provenance.formats.log_values import agree, as_number, as_stated, items, members

from .tasks import stated_scores

TOLERANCE = 1e-6
"""It allows for metrics that were added up in 32 bits."""

_MOST_WEIGHTINGS = 256


def leeway_of(total: float, unsigned_total: float, count: int) -> float:
    """For a mean in 32 bits: the part of its terms that cancels, and the rounding of each addition.

    Each rounds by at most 2**-24 of its size, which is a sixteenth of the tolerance.
    Both are capped, or a pair of huge marks would excuse any score.
    """
    return min(10.0, (unsigned_total - abs(total)) / max(count, 1) / 2) + min(1.0, unsigned_total / 16)


def is_mean_of(values: list[float | None], stated: Any, mean: float | None) -> bool:
    """Whether a group states this mean of its tasks' values, in whichever way it was weighted."""
    return agree(stated, mean, TOLERANCE, _leeway(values))


def _leeway(values: list[float | None]) -> float:
    numbers = [value or 0.0 for value in values]
    return as_number(leeway_of(sum(numbers), sum(map(abs, numbers)), len(numbers))) or 0.0


def average(values: list[float | None], weights: list[float]) -> float | None:
    if None in values or sum(weights) <= 0:
        return None
    return as_number(sum((v or 0) * weight for v, weight in zip(values, weights, strict=True)) / sum(weights))


def _difference(by_task: dict[str, float | None]) -> float | None:
    """Of the harness's own groups, only lingoly's is no mean. No results file says how a group adds up."""
    with_context, without = by_task.get("lingoly_context"), by_task.get("lingoly_nocontext")
    return None if len(by_task) != 2 or with_context is None or without is None else with_context - without


class Groups:
    def __init__(self, document: dict[str, Any], sizes: dict[str, float]) -> None:
        """`sizes` has every task, with its number of documents."""
        self._results, self._table = document["results"], members(document.get("groups"))
        self._subtasks, self._sizes = members(document.get("group_subtasks")), sizes
        self._steps = 0

    def facts(self) -> Iterator[dict[str, Any]]:
        """Each score of each group. The results state it twice, and one that differs is given twice."""
        for name in dict.fromkeys([*self._results, *self._table]):
            first, second = stated_scores(self._results.get(name)), stated_scores(self._table.get(name))
            stated = [] if name in self._sizes else list(first.items())
            stated += [(k, v) for k, v in second.items() if k not in first or repr(first[k]) != repr(v)]
            for key, value in stated:
                yield self._score(name, key, value)

    def children(self, name: str) -> list[str]:
        names = [] if name in self._sizes else items(self._subtasks.get(name))
        self._steps += 1 + len(names)
        # Past the limit a group has no tasks, and so its score is refused.
        return list(dict.fromkeys(map(str, names))) if self._steps <= limits.HARNESS_TALLY_ENTRIES else []

    def tasks_of(self, group: str) -> list[str]:
        return [name for name in self._below(group) if name in self._sizes]

    def _lost_from(self, group: str) -> list[str]:
        """The tasks that it lists and of which the results say nothing."""
        known = self._sizes, self._results, self._subtasks
        return [name for name in self._below(group)[1:] if not any(name in names for names in known)]

    def _below(self, group: str) -> list[str]:
        found, seen = [group], {group}
        for name in found:
            fresh = [child for child in self.children(name) if child not in seen]
            seen.update(fresh)
            found += fresh
        return found

    def _with_repeats(self, group: str) -> list[str]:
        """Later versions count a task once for each subgroup that has it. Empty if that never ends."""
        names = [group]
        for _ in self._subtasks:
            names = [c for name in names for c in ([name] if name in self._sizes else self.children(name))]
            self._steps += len(names)
            if self._sizes.keys() >= set(names):
                return names
        return []

    def _score(self, group: str, key: str, stated: Any) -> dict[str, Any]:
        once = self._over(self.tasks_of(group), group, key, stated)
        if once["method"] is None and len(repeated := self._with_repeats(group)) > once["all_tasks"]:
            return self._over(repeated, group, key, stated)
        return once

    def _over(self, every: list[str], group: str, key: str, stated: Any) -> dict[str, Any]:
        """The results do not say whether a group weights its tasks by their sizes, so either will do."""
        tasks = self._having(key, every)
        values = [as_number(self._results[task][key]) for task in tasks]
        averages = {
            "weighted": average(values, [self._sizes[task] for task in tasks]),
            "unweighted": average(values, [1] * len(tasks)),
        }
        method = next((name for name, value in averages.items() if is_mean_of(values, stated, value)), None)
        if method is None and any(
            is_mean_of(values, stated, value) for value in self._by_subgroups(group, key)
        ):
            method = "subgroups"
        if method is None and is_mean_of(values, stated, _difference(dict(zip(tasks, values, strict=True)))):
            method = "difference" if as_number(stated) is not None else None
        return {
            "group": group,
            "key": key,
            "stated": as_stated(stated),
            **averages,
            "method": method,
            "tasks": tasks,
            "values": values,
            "leeway": _leeway(values),
            "all_tasks": len(set(every)) + len(self._lost_from(group)),
        }

    def _having(self, key: str, names: list[str]) -> list[str]:
        return [name for name in names if key in members(self._results.get(name))]

    def _by_subgroups(self, group: str, key: str) -> Iterator[float | None]:
        """0.4.3 weights a subgroup by the documents of whichever of its metrics was added up last."""
        children = self._having(key, self.children(group))
        values = [as_number(self._results[child][key]) for child in children]
        sizes = [self._sizes_by_metric(child) for child in children]
        if any(len(choices) > 1 for choices in sizes):
            for weights in islice(product(*sizes), _MOST_WEIGHTINGS):
                self._steps += len(weights)
                yield average(values, list(weights))

    def _sizes_by_metric(self, name: str) -> list[float]:
        totals: dict[str, float] = {}
        for task in self.tasks_of(name):
            for key in stated_scores(self._results.get(task)):
                self._steps += 1
                totals[key] = totals.get(key, 0) + self._sizes[task]
        return sorted(set(totals.values()))
