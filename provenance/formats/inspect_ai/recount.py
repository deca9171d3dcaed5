"""Works out each metric of an Inspect log again from the samples' marks, and finds its caveats."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from provenance.artifacts.reading import MalformedError
from provenance.common import limits
from provenance.formats.log_values import agree, as_number, as_stated

from . import reducers
from .header import Header
from .marks import NULL_AS_ZERO, Mark, Marks, is_negative_text
from .metrics import Aggregate, Grouping, Metric, Scoring

# It allows for the order in which the samples were added up.
_TOLERANCE = 1e-9
_CHANGES = {"excluded": "excluded", "zeroed": "replaced by the mark of an empty attempt", "edited": "edited"}

Standing = Literal["confirmed", "contradicted", "read"]


class _Count(NamedTuple):
    value: float
    n: int
    of: int | None = None
    """For one group, how many of the log's samples are in it."""


class _Work:
    """A header can ask for any number of passes over the samples."""

    def __init__(self) -> None:
        self._left = limits.INSPECT_RECOUNT_STEPS

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise MalformedError(f"needs more than {limits.INSPECT_RECOUNT_STEPS:,} steps to recount")


class _Reduced:
    """The numbers that metrics are taken over, each with its sample's id."""

    def __init__(self, numbers: list[tuple[str, float]], marks: Marks, work: _Work) -> None:
        self._numbers, self._marks, self._work = numbers, marks, work
        self._groups: dict[str, dict[str, _Count] | None] = {}
        self._parts: dict[str, dict[str | None, _Reduced]] = {}
        self.whole = _mean_of([number for _, number in numbers])._replace(of=None)

    def count(self, grouping: Grouping | None) -> _Count | None:
        """None if the log does not show which group each sample is in."""
        if grouping and grouping.inner:
            return self._count_inside(grouping)
        if grouping is None or grouping.part == "samples":
            return self.whole
        if grouping.field not in self._groups:
            self._groups[grouping.field] = self._grouped(grouping.field)
        groups = self._groups[grouping.field]
        if groups is None:
            return None
        if grouping.part == "groups":
            self._work.spend(len(groups))
            return self.whole._replace(value=reducers.mean([g.value for g in groups.values() if g.n]))
        return next((groups[name] for name in grouping.names if name in groups), _Count(math.nan, 0, 0))

    def _count_inside(self, outer: Grouping) -> _Count | None:
        """Of `grouped` within `grouped`. A name that fits no group, or several, is not counted."""
        found = []
        for own, inner in outer.inner:
            within = self._split(outer.field)
            names = [name for name in own.names if name in within]
            part = self if own.part != "one" else within[names[0]] if names else None
            if part and (count := part.count(inner)) and count.n and self.count(own):
                found.append(count._replace(of=len(part._numbers)) if names and not count.of else count)
        return found[0] if len(found) == 1 else None

    def _split(self, field: str) -> dict[str | None, "_Reduced"]:
        if field not in self._parts:
            self._work.spend(len(self._numbers))
            group_of, groups = self._marks.metadata.get(field, {}), defaultdict(list)
            for sample_id, number in self._numbers:
                groups[group_of.get(sample_id)].append((sample_id, number))
            self._parts[field] = {
                name: _Reduced(own, self._marks, self._work) for name, own in groups.items()
            }
        return self._parts[field]

    def under_another_name(self, metric: Metric, named: set[str], leeway: float) -> _Count | None:
        """A metric spells an enum, a date or a tuple as Python does, and a sample as JSON does."""
        if not metric.grouping or metric.grouping.part != "one" or metric.grouping.inner:
            return None
        groups = self._groups.get(metric.grouping.field) or {}
        if not groups.keys().isdisjoint(metric.grouping.names):
            return None
        self._work.spend(len(groups))
        unnamed = (group for name, group in groups.items() if name not in named)
        return next(
            (group for group in unnamed if agree(metric.value, group.value, _TOLERANCE, leeway)), None
        )

    def _grouped(self, field: str) -> dict[str, _Count] | None:
        self._work.spend(len(self._numbers))
        group_of, groups = self._marks.metadata.get(field, {}), defaultdict(list)
        for sample_id, number in self._numbers:
            if sample_id in group_of:
                groups[group_of[sample_id]].append(number)
            elif not math.isnan(number):
                return None
        return {name: _mean_of(numbers) for name, numbers in groups.items()}


def _mean_of(numbers: list[float]) -> _Count:
    scored = [number for number in numbers if not math.isnan(number)]
    return _Count(reducers.mean(scored), len(scored), len(numbers))


class _Recount:
    """Of one scorer, or one key of its value, under one reducer."""

    def __init__(
        self,
        scoring: Scoring,
        zeros: dict[str, list[Mark]],
        header: Header,
        marks: Marks,
        answers: int,
        work: _Work,
    ) -> None:
        self._scoring, self._header, self._marks, self._work = scoring, header, marks, work
        self._by_sample = marks.by_source.get(scoring.source, {}) | zeros
        logged = marks.reductions.get((scoring.source, scoring.stated_reducer), [])
        every_mark = [mark for epochs in self._by_sample.values() for mark in epochs]
        work.spend(len(every_mark) * (1 + len(logged)))
        logged = [numbers | dict.fromkeys(zeros, 0.0) for numbers in logged]
        self._is_own_reducer = scoring.reducer is not None and not reducers.is_built_in(scoring.reducer)
        self._named_groups = {name for m in scoring.metrics if m.grouping for name in m.grouping.names}
        # Marks of both signs can cancel, and leave only their rounding.
        sizes = [mark.number for mark in every_mark] + [n for numbers in logged for n in numbers.values()]
        self._leeway = min(1.0, max((abs(size) for size in sizes if math.isfinite(size)), default=0.0))
        self._ties = logged[-1] if logged else {}
        self._usual = self._reduced(self._by_sample)
        keeps_nan = False
        if header.is_no_later_than(123) and any(math.isnan(m.number) and not m.change for m in every_mark):
            older = self._reduced(self._by_sample, reducers.reduce_with_nan)
            if keeps_nan := self._is_stated(older):
                self._usual = older
        zeroes_text = False
        if header.is_no_later_than(130) and any(map(is_negative_text, every_mark)):
            unsigned = {
                i: [mark._replace(number=0.0) if is_negative_text(mark) else mark for mark in epochs]
                for i, epochs in self._by_sample.items()
            }
            if zeroes_text := self._is_stated(older := self._reduced(unsigned)):
                self._usual = older
        # The mapping of a reducer that was left to default is known, and Inspect recomputes an edit with it.
        may_differ = scoring.reducer in (header.reducers or ()) and scoring.source[0] not in marks.edited
        self._logged = [
            _Reduced([(i, numbers.get(i, math.nan)) for i in self._by_sample], marks, work)
            for numbers in logged
            if self._is_own_reducer
            or (may_differ and reducers.could_give(str(scoring.reducer), self._by_sample, numbers))
        ]
        changes = Counter(mark.change for mark in every_mark if mark.change)
        self._caveats = [f"{changes[c]:,} of {answers:,} marks {_CHANGES[c]}" for c in sorted(changes)]
        self._caveats += ["negative marks are text, and count as 0"] * zeroes_text
        times = marks.marked.get(scoring.source[0], ())
        last = math.inf if header.end is None else header.end + 1
        if late := sum(time > min(last, ended or last) for time, ended in times):
            self._caveats.append(f"{late:,} of {answers:,} marks given after the evaluation had ended")
        elif marks.short_of_events and not header.has_scorer(scoring.source[0]):
            self._caveats.append("its scorer may have been added after the evaluation had ended")
        elif marks.short_of_events and (f"{scoring.source[0]}-1",) * 2 in marks.by_source:
            self._caveats.append("it was scored again, and the log may state either result")
        elif marks.rich_in_events:
            self._caveats.append(
                f"{marks.rich_in_events:,} of {answers:,} answers may have been scored again"
            )
        elif marks.has_score_events and (assigned := marks.without_event[scoring.source[0]]):
            self._caveats.append(f"{assigned:,} of {answers:,} marks were not logged by their scorer")
        scored = sum(not math.isnan(mark.number) for mark in every_mark)
        self._unscored = answers - scored - changes["excluded"]
        self._has_every_mark = scored >= answers and not changes["excluded"]
        if self._unscored > 0:
            fate = "count as wrong or are left out" if keeps_nan else "are left out"
            self._caveats.append(f"{self._unscored:,} of {answers:,} answers have no mark and {fate}")
        if nulls := sum(mark is NULL_AS_ZERO for mark in every_mark):
            self._caveats.append(f"{nulls:,} of {answers:,} answers have no mark and count as 0")
        self._marked = marks.scored_samples(scoring.source)
        self._unchanged = None
        if changes and all(mark.original for mark in every_mark if mark.change):
            originals = {i: [m.original or m for m in epochs] for i, epochs in self._by_sample.items()}
            self._unchanged = self._reduced(originals)

    def facts(self, metric: Metric) -> dict[str, Any]:
        standing, count, caveats = self._judge(metric)
        caveats += self._caveats
        if standing == "confirmed" and (unreadable := self._marks.unreadable[self._scoring.source]):
            caveats.append(f"{unreadable:,} marks are neither numbers nor grades, and count as 0")
        if count.of is None and count.n < self._marked:
            caveats.append(
                f"its reducer leaves {self._marked - count.n:,} of {self._marked:,} samples unscored"
            )
        before = self._unchanged and standing == "confirmed" and self._unchanged.count(metric.grouping)
        if before and before.n:
            caveats.append(f"{before.value:.4g} before marks were changed")
        # Without a reducer, each epoch counts as a sample.
        size, epochs = self._header.size, self._header.epochs if self._scoring.reducer is None else 1
        of = size and size * epochs
        if count.of is not None:
            of = count.of if self._header.selected() == size else None
        return {
            "score": self._scoring.label,
            "metric": metric.key,
            "name": f"{self._scoring.name}/{metric.key}",
            "stated": as_stated(metric.value),
            "recounted": as_number(count.value),
            "standing": standing,
            "n": count.n,
            "of": of,
            "caveats": caveats,
            "whole": self._has_every_mark and (count.of is not None or count.n >= self._marked),
            "is_mean": metric.is_mean,
            "is_near": agree(metric.value, count.value, _TOLERANCE, 1),
            "is_one_group": metric.grouping is not None and metric.grouping.part == "one",
            "headline": metric.is_headline,
        }

    def _agrees(self, metric: Metric, value: float) -> bool:
        return agree(metric.value, value, _TOLERANCE, self._leeway)

    def _is_stated(self, reduced: _Reduced) -> bool:
        counts = [
            (metric, reduced.count(metric.grouping)) for metric in self._scoring.metrics if not metric.unknown
        ]
        return self._scoring.scored in (None, reduced.whole.n) and all(
            count and self._agrees(metric, count.value) for metric, count in counts
        )

    def _judge(self, metric: Metric) -> tuple[Standing, _Count, list[str]]:
        usual = self._usual.count(metric.grouping)
        if metric.unknown or usual is None:
            why = metric.unknown or "the log does not show the group of every sample"
            return self._read(why, usual or self._usual.whole)
        if not self._is_own_reducer and self._agrees(metric, usual.value):
            return "confirmed" if as_number(usual.value) is not None else "read", usual, []
        own_reducer = f"its reducer, {self._scoring.reducer}, is not one that prov knows"
        if group := self._usual.under_another_name(metric, self._named_groups, self._leeway):
            return self._read("the samples have another name for its group", group)
        # A log names the metric inside `aggregate` alike whether it is Inspect's or the task's own.
        if metric.aggregate and usual.value > 0 and self._agrees(metric, 100 * usual.value):
            return self._read("the metric may be the task's own, which gives a percentage", usual)
        # Inside `grouped`, it gives NaN for a group without marks, and so for the mean of the groups.
        if metric.aggregate and metric.grouping and self._unscored > 0 and as_number(metric.value) is None:
            return self._read("some marks are not numbers", usual)
        for reduced in self._logged:
            count = reduced.count(metric.grouping)
            if count and self._agrees(metric, count.value):
                why = "its reducer has a value mapping or threshold that the log does not show"
                return self._read(own_reducer if self._is_own_reducer else why, usual._replace(n=count.n))
        if self._is_own_reducer and not self._logged:
            return self._read(own_reducer, usual)
        # Versions that do not count the scored samples let one NaN spoil the mean.
        if self._scoring.scored is None and self._unscored > 0 and as_number(metric.value) is None:
            return self._read("some marks are not numbers", usual)
        # Versions that list no scorers do not record a metric's own mapping either.
        marks = sum(map(len, self._by_sample.values()))
        if self._marks.unreadable[self._scoring.source] >= marks > 0 and "scorers" not in self._header.spec:
            return self._read("its marks are words, and the log does not show what they are worth", usual)
        if self._is_own_reducer:
            usual = self._logged[-1].count(metric.grouping) or usual
        shown = f"give {usual.value:.4g}" if usual.n else "give no such score"
        return "contradicted", usual, [f"contradicted by the samples, which {shown}"]

    def _read(self, why: str, usual: _Count) -> tuple[Standing, _Count, list[str]]:
        scorer, key = self._scoring.source
        # Inspect takes a value of several marks for 0.
        has_mean = math.isfinite(usual.value) and not (key == scorer and scorer in self._marks.compound)
        beside = f"; Inspect's defaults give a mean of {usual.value:.4g}" if has_mean else ""
        return "read", usual, [f"not recounted, because {why}{beside}"]

    def _reduced(
        self, by_sample: dict[str, list[Mark]], reduce: Callable[..., float] = reducers.reduce
    ) -> _Reduced:
        reducer = "mean" if self._is_own_reducer else self._scoring.reducer
        if reducer is None:
            numbers = [(i, mark.number) for i, epochs in by_sample.items() for mark in epochs]
        else:
            numbers = [(i, reduce(reducer, each, self._ties.get(i))) for i, each in by_sample.items()]
        return _Reduced(numbers, self._marks, self._work)


def recount(header: Header, marks: Marks, answers: int) -> list[dict[str, Any]]:
    """The facts of each metric. `answers` is how many samples the log holds, counting every epoch."""
    work, found = _Work(), []
    for scoring in header.scorings:
        marks.zero_nulls(scoring.source, scoring.scored)
        counters: dict[Aggregate | None, _Recount] = {}
        for metric in (metric for metric in scoring.metrics if not metric.is_spread):
            aggregate, zeros = metric.aggregate, None
            over = scoring._replace(source=(scoring.source[0], aggregate.key)) if aggregate else scoring
            if aggregate and aggregate.zeroes_missing:
                work.spend(answers)
                zeros = marks.zeros_for_missing(over.source, scoring.reducer)
                if zeros is None:
                    metric = metric._replace(unknown="the metric has settings of its own")
            elif aggregate and aggregate.key == scoring.source[0] in marks.without_own_name:
                metric = metric._replace(unknown="its key has the name of its scorer, and some marks lack it")
            if aggregate not in counters:
                work.spend(len(scoring.metrics))
                counters[aggregate] = _Recount(over, zeros or {}, header, marks, answers, work)
            found.append(counters[aggregate].facts(metric))
    return found
