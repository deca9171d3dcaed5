"""Which scores count, and what they come to for each model of a group."""

import statistics
from collections import Counter, defaultdict
from typing import Any

from provenance.common.names import counted, rounded, some
from provenance.model.claims import model_digest
from provenance.model.scores import Score

from .groups import GroupView
from .runs import RunView, natural
from .values import shortened

_DOTS = 40
_LARGEST = 1e300


def number_of(score: Score | None) -> float | None:
    """The value, if it can be placed on a scale. A run may state it as text, such as "71.5%"."""
    try:
        number = float(str(score.value).removesuffix("%")) if score else None
    except ValueError:
        return None
    return number if number is not None and abs(number) < _LARGEST else None


def why_not_counted(run: RunView, score: Score | None) -> str:
    """Empty for a whole score of a run that qualifies. No other is ranked or averaged."""
    if not run.is_endorsed:
        return run.standing
    if score is None or number_of(score) is None:
        return "without this score"
    if score.whole:
        return ""
    return "excluded" if run.item.run.claims.get("excluded") else "partial"


def why_absent(run: RunView) -> str:
    """Why a run may lack a score that others in its group have."""
    unread = [a for a in run.artifacts if not a.binding.met and a.binding.kind != "commit"]
    if unread:
        return f"not stated, and {some([a.binding.role for a in unread], 2)} cannot be read here"
    return "this run does not report it"


def basis(run: RunView, score: Score) -> str:
    """How far the number was checked."""
    if not run.is_endorsed:
        return "not qualified"
    return "confirmed" if score.confirmed else "read, not confirmed" if score.by else "as stated"


def models_of(group: GroupView) -> dict[str, list[RunView]]:
    """Runs are one model's attempts only if they name it alike and bind the same weights."""
    attempts = defaultdict(list)
    for run in group.runs:
        digest = model_digest(run.item.run) or ""
        attempts[run.model or ("model" if digest else run.id), digest].append(run)
    uses = Counter(name for name, _ in attempts)
    return {
        f"{name} ({digest[:12] or 'weights not bound'})" if uses[name] > 1 else name: runs
        for (name, digest), runs in sorted(attempts.items(), key=lambda pair: natural(" ".join(pair[0])))
    }


def chart(group: GroupView, models: dict[str, list[RunView]], metric: str) -> dict[str, Any]:
    """A line for each model, and the scale that they share."""
    is_mixed = len(_unnamed_tasks(group.runs, metric)) > 1
    lines = [_line(n, name, runs, metric, is_mixed) for n, (name, runs) in enumerate(models.items())]
    if not group.why_unranked and not is_mixed:
        sign = 1 if group.is_lower_better(metric) else -1
        lines.sort(key=lambda line: (line["mean"] is None, sign * (line["mean"] or 0)))
    drawn = [value for line in lines for value in line["dots"] + line["partial"]]
    low, high = min([0.0, *drawn]), max([0.0, *drawn])
    return {"lines": lines, "size": len(lines), "low": low, "high": 1 if low == 0 and high <= 1 else high}


def _unnamed_tasks(runs: list[RunView], metric: str) -> list[str]:
    """A score may be named by its scorer alone, and so alike for any task."""
    tasks = (run.item.run.claims.get("task") for run in runs if metric in run.scores and run.item.run.formats)
    return sorted({t for t in tasks if isinstance(t, str) and not any(p in metric for p in t.split(", "))})


def _line(number: int, name: str, runs: list[RunView], metric: str, is_mixed: bool) -> dict[str, Any]:
    by_reason = defaultdict(list)
    for run in runs:
        by_reason[why_not_counted(run, run.scores.get(metric))].append(run)
    whole = by_reason.pop("", [])
    values = _values(whole, metric)
    mean = statistics.fmean(values) if values else None
    facts = [counted(len(whole), "attempt") if whole else "no attempt counts"]
    if values[1:]:
        facts.append(f"{_short(values[0])} to {_short(values[-1])}")
    scores = [run.scores[metric] for run in whole]
    if sizes := sorted({score.n for score in scores if score.n is not None}):
        facts.append(f"n = {sizes[0]:,}" + (f" to {sizes[-1]:,}" if sizes[1:] else ""))
    if unconfirmed := sum(not score.confirmed for score in scores):
        facts.append("not confirmed" if unconfirmed == len(scores) else f"{unconfirmed:,} not confirmed")
    caveats = list(dict.fromkeys(shortened(caveat, 120) for score in scores for caveat in score.caveats))
    warnings = [some(caveats, 2)] if caveats else []
    if is_mixed and (tasks := _unnamed_tasks(whole, metric)):
        warnings.append(f"tasks differ in this chart: this line is of {shortened(some(tasks, 3), 120)}")
    if on_word := sum(run.standing == "word" for run in whole):
        warnings.append(f"{on_word:,} on the publisher's word")
    if by_reason:
        left_out = (f"{len(these):,} {why}" for why, these in sorted(by_reason.items()))
        warnings.append(f"not counted: {', '.join(left_out)}")
    return {
        "model": number,
        "name": shortened(name, 200),
        "mean": mean,
        "text": "" if mean is None else _short(mean),
        "dots": _thinned(values),
        "partial": _thinned(_values(by_reason.get("partial", []), metric)),
        "facts": " · ".join(facts),
        "warnings": " · ".join(warnings),
    }


def _values(runs: list[RunView], metric: str) -> list[float]:
    return sorted(value for run in runs if (value := number_of(run.scores[metric])) is not None)


def _thinned(values: list[float]) -> list[float]:
    """Evenly spaced values of a sorted list, with both ends."""
    if len(values) <= _DOTS:
        return values
    return [values[n * (len(values) - 1) // (_DOTS - 1)] for n in range(_DOTS)]


def _short(value: float) -> str:
    # Twelve digits hide only the error of floating point, as in the mean of 0.1 and 0.2.
    return rounded(float(f"{value:.12g}")).removesuffix(".0")
