"""The marks that an Inspect log gives its samples, and what was done to them afterwards."""

import math
import sys
from collections import Counter, defaultdict
from typing import Any, Literal, NamedTuple

from provenance.artifacts.reading import MalformedError
from provenance.common import limits
from provenance.formats.log_values import as_number, is_number, items, members, seconds_of

Source = tuple[str, str]
"""A scorer and one key of its value. The key of the whole value is the scorer's name."""
Change = Literal["excluded", "zeroed", "edited"]

_GRADES = {"C": 1.0, "P": 0.5}


class Mark(NamedTuple):
    """What one scorer gave one sample in one epoch."""

    number: float
    """NaN if it was not scored."""
    label: object
    """Equal where the values are, which their numbers do not tell: "I" and "N" are both 0."""
    change: Change | None = None
    original: "Mark | None" = None
    """The mark before the change, if the log keeps it."""


def as_float(value: Any) -> float:
    """Inspect's default `value_to_float`."""
    if value is None:
        return math.nan
    if isinstance(value, str):
        if value in _GRADES or value.lower() in ("yes", "true"):
            return _GRADES.get(value, 1.0)
        return as_number(value) or 0.0
    if isinstance(value, int | float):
        return float(value) if isinstance(value, bool | float) or is_number(value) else math.inf
    return 0.0


def is_negative_text(mark: Mark) -> bool:
    """Older versions cannot read a sign."""
    return mark.number < 0 and isinstance(mark.label, tuple)


def _is_unreadable(value: Any) -> bool:
    if not isinstance(value, str):
        return isinstance(value, dict | list)
    is_known = value in (*_GRADES, "I", "N") or value.lower() in ("yes", "no", "true", "false")
    return not is_known and as_number(value) is None


_NULL = Mark(math.nan, None)
"""A key of a score whose value is null."""
NULL_AS_ZERO = Mark(0.0, None)


def _mark(value: Any) -> Mark:
    number = as_float(value)
    if math.isnan(number):
        return Mark(number, None)
    # A hash stands for a value that can be of any length.
    return Mark(number, value if isinstance(value, int | float) else (hash(repr(value)),))


def _by_key(scorer: str, value: Any) -> dict[str, Any]:
    return {scorer: value} | members(value)


class Marks:
    def __init__(self) -> None:
        self.by_source: dict[Source, dict[str, list[Mark]]] = defaultdict(lambda: defaultdict(list))
        """By sample, its mark in each epoch."""
        self.reductions: dict[tuple[Source, str], list[dict[str, float]]] = defaultdict(list)
        """By source and reducer: the number that the log says each sample's epochs were reduced to."""
        self.metadata: dict[str, dict[str, str]] = defaultdict(dict)
        """By field and sample. Which field a metric groups by is known only once the header is read."""
        self.begun: list[float] = []
        """When each answer was begun."""
        self.marked: dict[str, list[tuple[float, float | None]]] = defaultdict(list)
        """By scorer, when it gave each mark, and when that sample had ended."""
        self.retried = self.stopped_at_limit = 0
        self.short_of_events = self.rich_in_events = 0
        """How many answers have fewer score events than marks, and how many have more that name no scorer."""
        self.has_score_events = False
        self.without_event: Counter[str] = Counter()
        """By scorer, how many marks have no event of their own, and no history that says why."""
        self.unreadable: Counter[Source] = Counter()
        """How many marks Inspect takes for 0 because it cannot make a number of them."""
        self.has_lost_a_mark = False
        """Whether some answer has more score events than marks."""
        self.edited: set[str] = set()
        """The scorers of which some mark has had another value, even if that was undone."""
        self.compound: set[str] = set()
        """The scorers of which some value has several marks."""
        self.without_own_name: set[str] = set()
        """Those of which such a value has no key that is the scorer's name. It then stands in that place."""
        self._first_epochs: dict[str, float] = {}
        self._entries = self._optional_entries = 0

    def add_sample(self, sample_id: str, sample: dict[str, Any]) -> None:
        self.retried += bool(sample.get("error_retries"))
        self.stopped_at_limit += bool(sample.get("limit"))
        scores = members(sample.get("scores"))
        events = [members(event) for event in items(sample.get("events"))]
        final = [event for event in events if event.get("event") == "score" and not event.get("intermediate")]
        given = _given(scores, final, events)
        self.has_score_events |= bool(final)
        # Where events name no scorer, it is not known whose is absent.
        can_tell = not final or any(given.values())
        self.has_lost_a_mark |= len(final) > len(scores)
        self.short_of_events += 0 < len(final) < len(scores)
        self.rich_in_events += len(final) > len(scores) > 0 and not final[0].get("scorer")
        if events and (begun := seconds_of(events[0].get("timestamp"))):
            self.begun.append(begun)
        ended = seconds_of(sample.get("completed_at"))
        # Older events do not name their scorer, and come in the order of the scores.
        for scorer, event in zip(reversed(scores), reversed(final), strict=False):
            if marked := seconds_of(event.get("timestamp")):
                self.marked[str(event.get("scorer") or scorer)].append((marked, ended))
        for scorer, score in scores.items():
            change, original = _change(members(score), given[scorer])
            self.without_event[scorer] += can_tell and not (change or given[scorer])
            # An edit of something else, such as the explanation, has a word for its value.
            edits = (members(edit).get("value") for edit in items(members(score).get("history")))
            earlier = [value for value in edits if value != "UNCHANGED"]
            if change and {*map(_label, earlier)} != {_label(members(score).get("value"))}:
                self.edited.add(scorer)
            if isinstance(members(score).get("value"), dict | list):
                self.compound.add(scorer)
                if members(members(score).get("value")).get(scorer) is None:
                    self.without_own_name.add(scorer)
            originals = {} if original is None else _by_key(scorer, original)
            values = _by_key(scorer, members(score).get("value"))
            # An excluded score is one NaN, and stands for every key that it had.
            for key, value in (dict.fromkeys(originals) | values).items():
                mark, before = _mark(value), _mark(originals[key]) if key in originals else None
                self.unreadable[scorer, key] += _is_unreadable(value)
                if key != scorer and values.get(key, 0) is None:
                    mark = _NULL
                if change and (change != "edited" or before is None or before.label != mark.label):
                    mark = mark._replace(change=change, original=before)
                self.by_source[scorer, key][sample_id].append(mark)
                self._entries += 1
        self._entries += 1
        if self._entries > limits.HARNESS_TALLY_ENTRIES:
            raise MalformedError(f"has more than {limits.HARNESS_TALLY_ENTRIES:,} samples and scores")
        # A ZIP holds the epochs in the order in which they ended.
        epoch = as_number(sample.get("epoch")) or 0
        if epoch > self._first_epochs.setdefault(sample_id, epoch):
            return
        self._first_epochs[sample_id] = epoch
        for field, value in members(sample.get("metadata")).items():
            is_short = not isinstance(value, dict) and len(text := str(value)) <= limits.NAME_CHARACTERS
            if is_short and self._has_room():
                self.metadata[field][sample_id] = sys.intern(text)

    def add_reduction(self, reduction: Any) -> None:
        scorer, reducer = str(members(reduction).get("scorer")), members(reduction).get("reducer")
        by_key: dict[str, dict[str, float]] = defaultdict(dict)
        for sample in map(members, items(members(reduction).get("samples"))):
            for key, value in _by_key(scorer, sample.get("value")).items():
                if self._has_room():
                    by_key[key][str(sample.get("sample_id"))] = as_float(value)
        for key, numbers in by_key.items():
            self.reductions[(scorer, key), str(reducer or "")].append(numbers)

    def zero_nulls(self, source: Source, stated: Any) -> None:
        """Older versions count a null as 0, and so do not state that its sample is unscored."""
        by_sample = self.by_source.get(source, {})
        if stated is None or stated == len(by_sample) > self.scored_samples(source):
            for marks in by_sample.values():
                marks[:] = [NULL_AS_ZERO if mark is _NULL else mark for mark in marks]

    def zeros_for_missing(self, source: Source, reducer: str | None) -> dict[str, list[Mark]] | None:
        """For each sample whose every epoch lacks the key or has a null. None if that cannot be told."""
        scorer, key = source
        wholes, of_key = self.by_source.get((scorer, scorer), {}), self.by_source.get(source, {})
        given = sum(mark is not _NULL for marks in of_key.values() for mark in marks)
        if key != scorer and given == sum(map(len, wholes.values())):
            return {}
        if key == scorer or reducer != "mean" or any(m.change for marks in wholes.values() for m in marks):
            return None
        return {
            i: [NULL_AS_ZERO] * len(marks)
            for i, marks in wholes.items()
            if all(mark is _NULL for mark in of_key.get(i, ()))
            and not any(math.isnan(m.number) for m in marks)
        }

    def scored_samples(self, source: Source) -> int:
        by_sample = self.by_source.get(source, {}).values()
        return sum(any(not math.isnan(mark.number) for mark in marks) for marks in by_sample)

    def _has_room(self) -> bool:
        self._optional_entries += 1
        return self._optional_entries <= limits.HARNESS_TALLY_ENTRIES


def _given(
    scores: dict[str, Any], final: list[dict[str, Any]], events: list[dict[str, Any]]
) -> dict[str, list[Any]]:
    """By scorer, the values in the score events that may be its own. Empty if the transcript cannot tell."""
    values = [members(event.get("score")).get("value") for event in final]
    # Some versions name the scorer only in the span around its event.
    spans = {str(e.get("id")): e.get("name") for e in events if e.get("type") == "scorer"} if final else {}
    named = defaultdict(list)
    for event, value in zip(final, values, strict=True):
        named[str(event.get("scorer") or spans.get(str(event.get("span_id"))))].append(value)
    if scores.keys() <= named.keys():
        return named
    held = (members(score).get("value") for score in scores.values())
    # Older events come in the order of the scores, unless a tool has sorted those.
    may_be_sorted = [*scores] == sorted(scores) and Counter(map(_label, values)) == Counter(map(_label, held))
    if len(values) == len(scores) and not may_be_sorted:
        return {scorer: [value] for scorer, value in zip(scores, values, strict=True)}
    return {s: named.get(s) or (values if len(values) >= len(scores) else []) for s in scores}


def _change(score: dict[str, Any], given: list[Any]) -> tuple[Change | None, Any]:
    """What was done to a score after its scorer gave it, and its first value where that is known."""
    value, reason, history = score.get("value"), score.get("reason"), items(score.get("history"))
    # A history of one edit is that of a score which the edit added.
    original = members(history[0]).get("value") if len(history) > 1 else None
    if reason == "excluded" and math.isnan(as_float(value)):
        return "excluded", original
    if reason == "zeroed":
        return "zeroed", original
    if history:
        return "edited", original
    # Assigning to `score.value` leaves no history, but the transcript still has what the scorer gave.
    if given and _label(value) not in map(_label, given):
        return "edited", given[0] if len(given) == 1 else None
    return None, None


def _label(value: Any) -> object:
    """Equal for two values of a score if all their marks are."""
    if not isinstance(value, dict):
        return _mark(value).label
    labels = ((key, _mark(item).label) for key, item in value.items())
    return frozenset((key, label) for key, label in labels if label is not None)
