"""A run's scores: those that its policy names, that its format finds, and that its claims state."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from provenance.common.names import rounded
from provenance.model.records import Run
from provenance.model.scores import Score, names_a_score

from .verdict import Verdict

_UNVERIFIED = ("unverified_points", "unverifiedPoints")

Place = tuple[str | int, ...]
"""Of one value among a run's claims: keys, and positions in lists."""


@dataclass
class FromPolicy:
    """What applying a policy tells of a run's scores."""

    artifacts: dict[str, Any] = field(default_factory=dict)
    """By role, the facts that its rules saw."""
    scores: list[Score] = field(default_factory=list)
    """Those that it names, then its figures."""
    named_claims: set[Place] = field(default_factory=set)
    checked_claims: dict[Place, tuple[str | None, bool, tuple[str, ...]]] = field(default_factory=dict)
    """For each value that a rule confirmed: by which role, whether it was counted there, and its caveats."""
    own_checks: set[Place] = field(default_factory=set)
    """Those of them that the chosen policy confirmed, and not the format's."""
    discredited: set[str] = field(default_factory=set)
    """The roles whose records failed a rule. A count of them confirms nothing."""


def scores_of(run: Run, verdict: Verdict, policy: FromPolicy, headline: str | None) -> list[Score]:
    found: list[Score] = []
    if run.formats:
        from .claim_checks import as_numbers, claim_checks
        from .format_scores import of_formats, with_borrowed_caveats

        found = of_formats(run, policy.artifacts)
    stated = [
        _of_claim(place, value, owner, policy)
        for place, value, owner in numbers_in((), run.claims)
        if place not in policy.named_claims
        # A format knows which of its manifest's claims are scores, but nothing of those added later.
        and (
            place in policy.own_checks
            or _name_of(place) == headline
            or (is_score(place) and (not found or place[0] in run.own_claims))
        )
    ]
    named = policy.scores
    has_headline = any(score.headline for score in named + found)
    stated = [
        replace(score, headline=not has_headline) for score in sorted(stated, key=lambda s: not s.caveats)
    ]
    if found:
        counted = {place[0] for place, (_, is_counted, _) in policy.checked_claims.items() if is_counted}
        own = run.claims.keys() & set(run.own_claims) - counted
        verdict.checks += claim_checks(run, named_numbers({k: as_numbers(run.claims[k]) for k in own}), found)
        named, stated = ([with_borrowed_caveats(s, found) for s in scores] for scores in (named, stated))
    scores = named + found + stated
    sound = {binding.role for binding in verdict.bindings if binding.status == "ok"} & policy.artifacts.keys()
    sound -= policy.discredited
    sound -= {check.name.removesuffix("_is_whole") for check in verdict.checks if not check.passed}
    # A score that was counted from several artifacts names their roles by a pattern, such as `rows_*`.
    for pattern in {score.by for score in scores if score.by and score.by.endswith("*")}:
        roles = {role for role in policy.artifacts if role.startswith(pattern.removesuffix("*"))}
        if roles and roles <= sound:
            sound.add(pattern)
    return [_no_surer_than(sound, score) for score in scores]


def named_numbers(claims: dict[str, Any]) -> list[tuple[str, Place, Any]]:
    """Each with the name that it would have as a score, which several may share."""
    return [(_name_of(place), place, value) for place, value, _ in numbers_in((), claims)]


def _no_surer_than(sound: set[str], score: Score) -> Score:
    """Whoever found it, a score is confirmed only by an artifact that is here, whole, and was read."""
    value = score.value
    if isinstance(value, float) and not math.isfinite(value):
        return replace(score, value=str(value).replace("nan", "NaN"), confirmed=False)
    return score if score.by in sound or not score.confirmed else replace(score, confirmed=False)


def _name_of(place: Place) -> str:
    return "/".join(map(str, place[1:] if place[0] == "scores" and len(place) > 1 else place))


def _of_claim(place: Place, value: Any, owner: dict[str, Any], policy: FromPolicy) -> Score:
    by, is_counted, left_out = policy.checked_claims.get(place, (None, False, ()))
    caveats = tuple(
        f"unverified points: {rounded(owner[key]) if is_number(owner[key]) else 'not recorded'}"
        for key in _UNVERIFIED
        if key in owner and key != place[-1]
    )
    caveats += left_out
    return Score(_name_of(place), value, confirmed=is_counted, by=by, caveats=caveats, whole=not left_out)


def numbers_in(place: Place, owner: dict[str, Any]) -> Iterator[tuple[Place, Any, dict[str, Any]]]:
    """Each number or null outside lists, with its place and the object that holds it."""
    for key in sorted(owner):
        value = owner[key]
        if isinstance(value, dict):
            yield from numbers_in((*place, key), value)
        elif value is None or is_number(value) or (isinstance(value, str) and _spells_a_number(value)):
            yield (*place, key), value, owner


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _spells_a_number(text: str) -> bool:
    try:
        float(text.removesuffix("%"))
    except ValueError:
        return False
    return True


def is_score(place: Place) -> bool:
    if place[0] == "scores":
        return "stderr" not in str(place[-1])
    return len(place) <= 2 and place[0] != "config" and names_a_score(str(place[-1]))
