"""The scores that the header of an Inspect log states, and how Inspect worked each one out."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from provenance.common import limits
from provenance.formats.log_values import is_number, items, members

_SCORERS = (
    "match",
    "includes",
    "pattern",
    "answer",
    "exact",
    "f1",
    "choice",
    "model_graded_qa",
    "model_graded_fact",
)
_MEANS = ("accuracy", "mean")
SPREADS = ("stderr", "bootstrap_stderr", "bootstrap_std", "std", "var")
_INTERVALS = ("ci", "ci_wilson")
_GROUPED_PARAMETERS = {"metric", "group_key", "all", "all_label", "name_template"}
_PREFIX = "inspect_ai/"


class Grouping(NamedTuple):
    field: str
    """Of the samples' metadata."""
    part: Literal["one", "samples", "groups"]
    """One group, or the total: over all samples, or the mean of the groups."""
    names: tuple[str, ...] = ()
    """What the one group may be called, the likeliest first."""
    inner: tuple[tuple["Grouping", "Grouping"], ...] = ()
    """For `grouped` within `grouped`: each outer and inner group that its name can be split into."""


class Aggregate(NamedTuple):
    """Inspect's `aggregate`, which gives one key of each value to another metric."""

    key: str
    zeroes_missing: bool
    has_mapping: bool


class Metric(NamedTuple):
    key: str
    value: Any
    grouping: Grouping | None
    unknown: str | None
    """Why it cannot be recounted. All others are means."""
    is_spread: bool
    """Such as a standard error, which says how sure a score is and is not one itself."""
    is_mean: bool
    """A number that is the plain mean of the marks. These are the claim `scores`."""
    is_headline: bool
    aggregate: Aggregate | None


class Scoring(NamedTuple):
    """The metrics of one scorer, or one key of its value, under one reducer."""

    label: str
    """Its key in the claims."""
    name: str
    """The same in every version of Inspect, whichever of them names the reducer."""
    source: tuple[str, str]
    stated_reducer: str
    reducer: str | None
    """None where the epochs are not reduced."""
    scored: Any
    """How many samples the log says that it is over. Older logs do not say."""
    metrics: list[Metric]


def scorings(spec: dict[str, Any], results: dict[str, Any]) -> Iterator[Scoring]:
    of_any = set(_names([spec.get("metrics"), spec.get("scorers")]))
    of_scorer: dict[str, set[str]] = defaultdict(lambda: set(_names(spec.get("metrics"))))
    for listed in map(members, items(spec.get("scorers"))):
        of_scorer[str(listed.get("name")).rstrip("0123456789")].update(_names(listed))
    configured = members(spec.get("config")).get("epochs_reducer")
    headline = members(results.get("headline") or spec.get("headline_metric"))
    labels: set[str] = set()
    names: set[str] = set()
    for number, score in enumerate(map(members, items(results.get("scores")))):
        key, stated_reducer = str(score.get("name")), str(score.get("reducer") or "")
        scorer = str(score.get("scorer", key))
        # Older versions do not declare a scorer that was added afterwards.
        is_known = (stem := scorer.rstrip("0123456789")) in of_scorer or stem in _SCORERS
        declared = of_scorer[stem] if is_known else of_any
        reducer = stated_reducer or _unnamed_reducer(configured)
        name = scorer if key == scorer else f"{scorer}/{key}"
        label = _unique(name + (f" ({stated_reducer})" if stated_reducer else ""), number, labels)
        name = _unique(name + ("" if reducer in ("mean", None) else f" ({reducer})"), number, names)
        by_mean = stated_reducer == "mean" or (
            score.get("reducer") is None and configured in (None, ["mean"])
        )
        place = {"scorer": scorer, "score": key, "reducer": stated_reducer}
        metrics, stated = [], members(score.get("metrics"))
        for metric_key, metric in stated.items():
            named = place | {"metric": metric_key}
            is_headline = all(headline.get(field) in (None, value) for field, value in named.items())
            inner, aggregate = _without_aggregate(members(metric), declared)
            grouping = _grouping(inner, stated, is_of_a_key=key != scorer)
            grouping = grouping and _nested(inner, grouping)
            metrics.append(_metric(metric_key, inner, grouping, aggregate, declared, by_mean, is_headline))
        yield Scoring(
            label, name, (scorer, key), stated_reducer, reducer, score.get("scored_samples"), metrics
        )


def _unique(name: str, number: int, taken: set[str]) -> str:
    name += f" #{number + 1}" if name in taken else ""
    taken.add(name)
    return name


def _unnamed_reducer(configured: Any) -> str | None:
    """Older versions name a score's reducer only where there are several."""
    if configured is None:
        return "mean"
    return " or ".join(map(str, items(configured))) or None


def _without_aggregate(metric: dict[str, Any], declared: set[str]) -> tuple[dict[str, Any], Aggregate | None]:
    """The metric as it would be stated over one key. `aggregate` may be inside `grouped`, or around it."""
    outer = members(metric.get("params"))
    is_inside = "metric" in outer
    wrapper = members(outer["metric"]) if is_inside else metric
    name, parameters = str(wrapper.get("group") or wrapper.get("name")), members(wrapper.get("params"))
    key, inner = parameters.get("key"), members(parameters.get("agg"))
    is_inspects = _is_inspects("grouped" if is_inside else "aggregate", declared)
    if name.rstrip("0123456789") != "aggregate" or not is_inspects or not isinstance(key, str):
        return metric, None
    aggregate = Aggregate(key, parameters.get("on_missing") == "zero", parameters.get("to_float") is not None)
    if is_inside:
        return metric | {"params": outer | {"metric": inner}}, aggregate
    if inner.get("name") == "grouped":
        return metric | {"params": inner.get("params")}, aggregate
    return metric | {"name": inner.get("name"), "params": inner.get("params")}, aggregate


def _metric(
    key: str,
    metric: dict[str, Any],
    grouping: Grouping | None,
    aggregate: Aggregate | None,
    declared: set[str],
    by_mean: bool,
    is_headline: bool,
) -> Metric:
    name, parameters = str(metric.get("name")).removeprefix(_PREFIX), members(metric.get("params"))
    is_plain = not any(metric.get(field) for field in ("params", "options", "group"))
    is_mean = by_mean and is_plain and key == name and key in _MEANS and key not in declared
    if aggregate:
        # A log declares only the outermost metric.
        is_mean, declared = False, declared | {_PREFIX + inner for inner in (*_MEANS, "grouped")}
    if grouping:
        inner = members(parameters["metric"])
        # Its own mapping is only for taking the mean of the groups.
        harmless = {"value_to_float"} if grouping.part != "groups" else set()
        if grouping.inner and members(inner["params"]).keys() <= _GROUPED_PARAMETERS:
            inner = members(inner["params"]["metric"])
        name = str(inner.get("name")).removeprefix(_PREFIX)
        is_plain = parameters.keys() <= _GROUPED_PARAMETERS | harmless and not inner.get("params")
        is_known = name in _MEANS and _is_inspects("grouped", declared)
    else:
        is_known = name in _MEANS and _is_inspects(name, declared) and not metric.get("group")
    unknown = None
    if not is_known:
        unknown = "the metric is not Inspect's accuracy or mean"
    elif not is_plain or (aggregate and aggregate.has_mapping):
        unknown = "the metric has settings of its own"
    value = metric.get("value")
    is_spread = name in SPREADS and (key not in _MEANS if grouping or aggregate else key.startswith(name))
    is_spread |= bool(grouping) and name in _INTERVALS
    is_spread |= metric.get("group") in _INTERVALS and name in ("lower", "upper")
    return Metric(
        key, value, grouping, unknown, is_spread, is_mean and is_number(value), is_headline, aggregate
    )


def _is_inspects(name: str, declared: set[str]) -> bool:
    """A task's own metric can be called accuracy too, or give several values of which one is called so."""
    if name in declared:
        return False
    return _PREFIX + name in declared or all(other.startswith(_PREFIX) for other in declared)


def _grouping(metric: dict[str, Any], neighbours: dict[str, Any], is_of_a_key: bool) -> Grouping | None:
    parameters = members(metric.get("params"))
    before, found, after = str(parameters.get("name_template", "{group_name}")).partition("{group_name}")
    if not {"metric", "group_key"} <= parameters.keys() or not found or "{" in before + after:
        return None
    names = [str(metric.get("name"))]
    if not metric.get("group"):
        # Older versions give only its key, with a prefix, or with a number where that key was taken.
        if is_of_a_key:
            names = [names[0].removeprefix("grouped_")]
        elif (
            names[0][-1:].isdigit()
            and members(neighbours.get(names[0][:-1])).get("params", parameters) != parameters
        ):
            names.append(names[0][:-1])
    field, total = str(parameters["group_key"]), parameters.get("all", "samples")
    if total and parameters.get("all_label", "all") in names:
        return Grouping(field, "groups" if total == "groups" else "samples")
    return Grouping(field, "one", tuple(name.removeprefix(before).removesuffix(after) for name in names))


def _nested(metric: dict[str, Any], grouping: Grouping) -> Grouping:
    """Inspect joins the names of an outer and an inner group with a hyphen, which either may hold too."""
    inner, name = members(metric["params"]["metric"]), str(metric.get("name"))
    if inner.get("name") != "grouped" or not metric.get("group") or len(name) > limits.NAME_CHARACTERS:
        return grouping
    splits = []
    for end in (position for position, character in enumerate(name) if character == "-"):
        outside = _grouping(metric | {"name": name[:end]}, {}, False)
        inside = _grouping(metric | {"name": name[end + 1 :], "params": inner.get("params")}, {}, False)
        if outside and inside and outside.part != "groups":
            splits.append((outside, inside))
    is_total = any("one" not in (outside.part, inside.part) for outside, inside in splits)
    return (
        Grouping(grouping.field, "samples" if is_total else "one", (), tuple(splits)) if splits else grouping
    )


def _names(value: Any) -> Iterator[str]:
    """The names of the metrics that a task declares, in any of the shapes that Inspect allows."""
    if isinstance(value, dict) and isinstance(value.get("name"), str):
        yield from _names(value["metrics"]) if "metrics" in value else [value["name"]]
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _names(item)
