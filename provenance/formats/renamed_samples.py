"""Which of the samples files that lost their names can be those of a results file with one task."""

from collections.abc import Collection, Iterable
from typing import Any

from .log_values import members


def own_samples(claims: dict[str, Any], facts: dict[str, Any], every_results: Collection[bytes]) -> list[str]:
    """Of the keys of `facts`. Rows that are not plainly another task's may be this one's, and altered."""
    counts = {key: members(members(found).get("lm_eval")) for key, found in facts.items()}
    hashes = list(claims["task_hashes"].values())
    if own := [key for key, count in counts.items() if count.get("task_hash") in hashes]:
        return own
    stated = [*claims["scores"].values(), *claims["other_scores"].values()]
    metrics = _metrics(key for scores in stated for key in scores)
    return [
        key
        for key, count in counts.items()
        if not (metrics and count.get("fields") and metrics.isdisjoint(_metrics(count["fields"])))
        and not any(f'"{count.get("task_hash")}"'.encode() in results for results in every_results)
    ]


def _metrics(keys: Iterable[str]) -> set[str]:
    return {key.partition(",")[0] for key in keys}
