"""The worst case of each instance over its perturbations, which HELM averages and writes no rows for."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from provenance.formats.log_values import as_count, is_number, items, members

_FAMILIES = ("robustness", "fairness")

Stat = dict[str, Any]


def derived_rows(rows: list[Any], skipped: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    """In the shape of the rows of per_instance_stats.json, less the stats whose names begin as `skipped`."""
    variants: dict[str, list[Stat]] = defaultdict(list)
    for row in map(members, rows):
        for stat in map(members, items(row.get("stats"))):
            plain = {key: part for key, part in members(stat.get("name")).items() if key != "perturbation"}
            if not str(plain.get("name")).startswith(skipped):
                variants[json.dumps([row.get("instance_id"), row.get("train_trial_index"), plain])].append(
                    stat
                )
    for key, stats in variants.items():
        instance, trial, plain = json.loads(key)
        yield {"instance_id": instance, "train_trial_index": trial, "stats": list(_derived(plain, stats))}


def _derived(plain: dict[str, Any], stats: list[Stat]) -> Iterator[Stat]:
    kinds: dict[str, list[Stat]] = defaultdict(list)
    for stat in stats:
        kinds[json.dumps(_perturbation(stat))].append(stat)
    originals = kinds.pop("{}", [])
    cases = [(json.loads(kind), alike) for kind, alike in kinds.items()]
    for perturbation, _ in cases:
        name = plain | {"perturbation": perturbation | {"computed_on": "original"}}
        yield from (stat | {"name": name} for stat in originals)
    for family in _FAMILIES:
        described = {"name": family} | {other: other == family for other in _FAMILIES}
        cases.append((described, [stat for stat in stats if _perturbation(stat).get(family)]))
    for perturbation, alike in cases:
        counted = (stat for stat in (*alike, *originals) if as_count(stat.get("count")))
        lowest = (stat.get("sum" if stat["count"] == 1 else "min") for stat in counted)
        if (worst := min(filter(is_number, lowest), default=None)) is not None:
            name = plain | {"perturbation": perturbation | {"computed_on": "worst"}}
            yield {"name": name, "count": 1, "sum": worst, "mean": worst}


def _perturbation(stat: Stat) -> dict[str, Any]:
    return members(members(stat.get("name")).get("perturbation"))
