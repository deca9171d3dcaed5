"""Recounts a samples file of lm-evaluation-harness, which has a row for each document and filter."""

import hashlib
import json
import math
from array import array
from collections import Counter
from typing import Any

from provenance.common import limits
from provenance.formats.log_values import as_number, is_number, items, members

from .groups import leeway_of
from .results import lowered, text_hash
from .tasks import unnamed_filter

_HASHES = ("doc_hash", "prompt_hash", "target_hash")
_NO_MARKS = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter", "metrics", *_HASHES}
_EXAMPLES = 5
_MOST_LABEL_PAIRS = 1024


def start(first: Any) -> "Recount | None":
    return Recount() if {"doc_id", "resps"} <= members(first).keys() else None


def _hashed_texts(row: dict[str, Any]) -> tuple[Any, Any, Any]:
    prompt = members(members(row.get("arguments")).get("gen_args_0")).get("arg_0")
    # For chat APIs the prompt is a tuple of one text, and it is the text that is hashed.
    if isinstance(prompt, list) and len(prompt) == 1:
        prompt = prompt[0]
    # Older versions log a target as it is, and hash it as text.
    target = str(row["target"]) if "target" in row else None
    return json.dumps(row.get("doc"), indent=2, ensure_ascii=False), prompt, target


def _exp(power: float) -> float:
    try:
        return math.exp(power)
    except OverflowError:
        return math.inf


def _of_labels(pairs: Counter[tuple[Any, Any]]) -> dict[str, float]:
    """As scikit-learn works them out, from how often each true label got each predicted one."""
    true, predicted = Counter[Any](), Counter[Any]()
    for (label, prediction), count in pairs.items():
        true[label] += count
        predicted[prediction] += count
    total, right = pairs.total(), sum(pairs[label, label] for label in true)
    covariance = right * total - sum(true[label] * predicted[label] for label in true)
    variances = math.prod(total**2 - sum(n**2 for n in counts.values()) for counts in (true, predicted))
    positives = true[1] + predicted[1]
    return {
        "f1": 2 * pairs[1, 1] / positives if positives else 0.0,
        "matthews_corrcoef": covariance / math.sqrt(variances) if variances else 0.0,
    }


def _is_label(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) <= limits.NAME_CHARACTERS
    return isinstance(value, bool) or (is_number(value) and value == int(value))


def _as_label(value: Any, other: Any) -> Any:
    """`json.dump` with `default=str` writes NumPy's integers as text, beside Python's own."""
    is_spelt = isinstance(value, str) and value.isdecimal() and not isinstance(other, str)
    return int(value) if is_spelt else value


def _squared_error(gold: Any, chances: Any) -> float | None:
    """One document's part in a Brier score. The harness writes a NumPy array as it prints."""
    listed = (
        chances.strip("[]").split() if isinstance(chances, str) and chances[:1] == "[" else items(chances)
    )
    numbers = [number for number in map(as_number, listed) if number is not None and 0 <= number <= 1]
    if type(gold) is not int or not 0 <= gold < len(numbers) == len(listed):
        return None
    return sum((chance - (choice == gold)) ** 2 for choice, chance in enumerate(numbers))


class _Field:
    """The values of one field, in the rows of one filter."""

    def __init__(self, filter_name: str) -> None:
        self.filter = filter_name
        self.count = self._not_numbers = self._pairs = self._forecasts = 0
        self._total = self._unsigned_total = self._pair_total = self._pair_weight = self._squared_errors = 0.0
        self._labels: Counter[tuple[Any, Any]] = Counter()
        self._numbers = array("d")

    def add(self, value: Any) -> None:
        self.count += 1
        if isinstance(value, str):
            # The harness writes NumPy's booleans and 32-bit floats as text.
            value = value == "True" if value in ("True", "False") else as_number(value)
        if isinstance(value, bool | float) or is_number(value):
            self._numbers.append(value)
        if isinstance(value, bool) or is_number(value):
            self._total += value
            self._unsigned_total += abs(value)
            return
        self._not_numbers += 1
        # Such as a log-likelihood and its number of words.
        if isinstance(value, list) and len(value) == 2:
            amount, weight = as_number(value[0]), as_number(value[1])
            if amount is not None and weight is not None:
                self._pairs += 1
                self._pair_total += amount
                self._pair_weight += weight
            elif (error := _squared_error(*value)) is not None:
                self._forecasts += 1
                self._squared_errors += error
            if all(map(_is_label, value)) and len(self._labels) <= _MOST_LABEL_PAIRS:
                self._labels[_as_label(value[0], value[1]), _as_label(value[1], value[0])] += 1

    def aggregations(self) -> dict[str, float]:
        """By lm-eval's names, those that come to a number."""
        found = {"leeway": leeway_of(self._total, self._unsigned_total, self.count - self._not_numbers)}
        if self._not_numbers < self.count:
            found["nanmean"] = self._total / (self.count - self._not_numbers)
        if not self._not_numbers:
            found |= {"mean": found["nanmean"], "perplexity": _exp(-found["nanmean"])}
        if len(self._numbers) == self.count:
            middle = self.count // 2
            found |= {"median": sorted(self._numbers)[middle], "middle_row": self._numbers[middle]}
            found["nans"] = sum(map(math.isnan, self._numbers)) if self._not_numbers else 0
        if self._pairs == self.count and self._pair_weight:
            weighted = self._pair_total / self._pair_weight
            found |= {"weighted_perplexity": _exp(-weighted), "bits_per_byte": -weighted / math.log(2)}
            found["leeway"] = min(1.0, abs(weighted) * self.count / 16)
        if self._forecasts == self.count:
            found["brier_score"] = self._squared_errors / self.count
            # The chances are printed to eight places, and so their squares are less exact.
            found["leeway"] = math.sqrt(found["brier_score"])
        if self._labels.total() == self.count:
            found |= _of_labels(self._labels)
        finite = {name: value for name, value in found.items() if math.isfinite(value)}
        return finite | {"n": self.count, "not_numbers": self._not_numbers}


class Recount:
    def __init__(self) -> None:
        self._rows = self._repeated = self._malformed = self._wrong_hashes = 0
        self._task_hash = hashlib.sha256()
        self._documents: dict[str, set[int]] = {}
        self._fields: dict[str, _Field] = {}
        self._names_filters = self._has_marks = False
        self._unnamed_rows: Counter[int] = Counter()
        self._examples: list[str] = []
        self._overflowed = False

    def add(self, record: Any) -> None:
        if self._overflowed:
            return
        self._rows += 1
        row = members(record)
        document, name = row.get("doc_id"), row.get("filter", "none")
        self._names_filters |= "filter" in row
        if not self._names_filters and type(document) is int:
            # A document has a row for each filter, in their order.
            name = unnamed_filter(self._unnamed_rows[document])
            self._unnamed_rows[document] += 1
        if type(document) is not int or type(name) is not str or len(name) > limits.NAME_CHARACTERS:
            self._malformed += 1
            self._note("no doc_id or filter")
            return
        seen = self._documents.setdefault(name, set())
        if document in seen:
            self._repeated += 1
            self._note("repeats an earlier doc_id")
        seen.add(document)
        self._has_marks |= bool(row.keys() - _NO_MARKS or row.get("metrics"))
        self._add_hashes(row)
        self._add_metrics(row, name)
        names = len(self._fields) + len(self._documents)
        self._overflowed = self._rows > limits.HARNESS_TALLY_ENTRIES or names > limits.TALLY_FIELDS

    def facts(self) -> dict[str, Any]:
        if self._overflowed:
            return {}
        fields = {key: field.aggregations() for key, field in self._fields.items()}
        means = {key: found["mean"] for key, found in fields.items() if "mean" in found}
        documents: set[int] = set().union(*self._documents.values())
        recount = {
            "rows": self._rows,
            "documents": len(documents),
            "is_from_the_start": all(0 <= document < len(documents) for document in documents),
            "names_filters": self._names_filters,
            "has_marks": self._has_marks,
            "filters": {name: len(seen) for name, seen in self._documents.items()},
            "repeated": self._repeated,
            "malformed": self._malformed,
            "wrong_hashes": self._wrong_hashes,
            "examples": self._examples,
            "task_hash": self._task_hash.hexdigest(),
            "means": means,
            "fields": fields,
            "partial": {
                key: field.count
                for key, field in self._fields.items()
                if key in means and field.count < len(self._documents[field.filter])
            },
        }
        return {"lm_eval": recount}

    def _add_hashes(self, row: dict[str, Any]) -> None:
        for field, text in zip(_HASHES, _hashed_texts(row), strict=True):
            stated = lowered(row.get(field)) or ""
            self._task_hash.update(stated.encode(errors="surrogatepass"))
            if not isinstance(text, str) or text_hash(text) != stated:
                self._wrong_hashes += 1
                self._note(f"wrong {field}")

    def _add_metrics(self, row: dict[str, Any], name: str) -> None:
        for field, value in row.items():
            if field != "doc_id" and len(field) <= limits.NAME_CHARACTERS:
                if (key := f"{field},{name}") not in self._fields:
                    self._fields[key] = _Field(name)
                self._fields[key].add(value)

    def _note(self, fault: str) -> None:
        if len(self._examples) < _EXAMPLES:
            self._examples.append(f"row {self._rows}: {fault}")
