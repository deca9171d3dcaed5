"""Inspect's built-in reducers, which turn the marks of a sample's epochs into one number."""

import math
import re
from collections import Counter

from .marks import Mark

_BUILT_IN = re.compile(r"mean|median|max|min|mode|majority|(at_least|pass_at|pass_k)_([1-9][0-9]{0,5})")


def is_built_in(reducer: str) -> bool:
    return _BUILT_IN.fullmatch(reducer) is not None


def mean(numbers: list[float]) -> float:
    return sum(numbers) / len(numbers) if numbers else math.nan


def reduce(reducer: str, marks: list[Mark], logged: float | None = None) -> float:
    """With the reducer's default settings. NaN if it leaves the sample unscored.

    `logged` is what the log reduced the sample to. It settles a tie for the mode.
    """
    marks = [mark for mark in marks if mark.change != "excluded"]
    scored = [mark for mark in marks if not math.isnan(mark.number)]
    numbers = sorted(mark.number for mark in scored)
    if not numbers:
        return math.nan
    if reducer == "mean":
        return mean(numbers)
    if reducer == "median":
        return mean(numbers[(len(numbers) - 1) // 2 : len(numbers) // 2 + 1])
    if reducer in ("max", "min"):
        return numbers[-1] if reducer == "max" else numbers[0]
    if reducer in ("mode", "majority"):
        votes = Counter(mark.label for mark in scored)
        most = max(votes.values())
        winners = [mark.number for mark in scored if votes[mark.label] == most]
        if reducer == "majority":
            return winners[0] if most * 2 > len(marks) else math.nan
        return logged if logged is not None and logged in winners else winners[0]
    name, _, k = reducer.rpartition("_")
    return _of_k(name, int(k), sum(number >= 1 for number in numbers), len(numbers))


def reduce_with_nan(reducer: str, marks: list[Mark], logged: float | None) -> float:
    """Before 0.3.123 an epoch that is NaN is not skipped: it counts as wrong, or can spoil its sample."""
    if not any(math.isnan(mark.number) for mark in marks):
        return reduce(reducer, marks, logged)
    if reducer.startswith(("at_least", "pass_at")):
        return reduce(reducer, [Mark(0.0, None) if math.isnan(mark.number) else mark for mark in marks])
    # Whether it spoils any but a mean depends on the order in which the epochs ended.
    is_spoilt = reducer == "mean" or (logged is not None and math.isnan(logged))
    return math.nan if is_spoilt else reduce(reducer, marks, logged)


def _of_k(name: str, k: int, correct: int, total: int) -> float:
    if name == "at_least":
        return float(correct >= k)
    if total < k:
        return math.nan
    if name == "pass_k":
        return _chance_of_only(correct, k, total)
    return 1 - _chance_of_only(total - correct, k, total)


def _chance_of_only(some: int, k: int, total: int) -> float:
    """That `k` epochs, drawn from `total`, are all among `some` of them."""
    return math.prod(max(some - drawn, 0) / (total - drawn) for drawn in range(k))


def could_give(reducer: str, by_sample: dict[str, list[Mark]], logged: dict[str, float]) -> bool:
    """Whether it gives the logged numbers under some mapping or threshold, which a log does not record."""
    if reducer in ("mode", "majority"):
        return False
    outcomes: dict[frozenset[tuple[object, int]], float] = {}
    for sample_id, marks in by_sample.items():
        kept = [mark for mark in marks if mark.change != "excluded"]
        number = logged.get(sample_id, math.nan)
        # `repr`, because NaN equals nothing.
        if reducer in ("max", "min") or all(math.isnan(mark.number) for mark in kept):
            is_possible = repr(number) in ([repr(mark.number) for mark in kept] or ["nan"])
        else:
            # Whatever the mapping, samples with the same marks come out the same.
            first = outcomes.setdefault(frozenset(Counter(mark.label for mark in kept).items()), number)
            is_possible = sample_id in logged and repr(first) == repr(number)
        if not is_possible:
            return False
    return True
