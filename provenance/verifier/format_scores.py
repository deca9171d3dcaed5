"""The scores that a run's format finds, and the caveats that a claim or a policy's score takes from them.

A limit or an edited mark must not be lost by giving the number another name.
"""

import math
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from provenance.formats.registry import format_named
from provenance.model.records import Run
from provenance.model.scores import Score

from .claim_checks import rounds_to


def of_formats(run: Run, artifacts: dict[str, Any]) -> list[Score]:
    found = []
    for name in run.formats:
        if find := format_named(name).scores:
            try:
                found += find(run.claims, artifacts)
            except (KeyError, IndexError, TypeError, ValueError, AttributeError, ArithmeticError):
                # A stranger's record can hold claims of any shape. They are then shown as stated.
                continue
    return found


def with_borrowed_caveats(score: Score, of_harness: list[Score]) -> Score:
    """Nothing says which of them it was made from, so the likeliest lends its caveats, and is named."""
    score = _beside_the_count(score, of_harness)
    likely = [other for other in of_harness if _is_same_number(score.value, other.value)]
    of_its_artifact = [other for other in of_harness if fnmatchcase(other.by or "", score.by or "")]
    # A policy that counts another artifact, and gives both counts, has said itself what its number covers.
    is_its_own = score.confirmed and not of_its_artifact and None not in (score.n, score.of)
    if not likely and not is_its_own:
        likely = of_its_artifact or of_harness
        likely = [other for other in likely if other.headline or not other.whole]
    lenders = [other for other in likely if other.caveats or not other.whole]
    if not lenders:
        return score
    lender = min(lenders, key=lambda other: (other.whole, not other.headline))
    borrowed = [caveat for caveat in lender.caveats or [lender.counts] if caveat not in score.caveats]
    caveats = (f"may rest on {lender.name}: {'; '.join(borrowed)}",) if borrowed else ()
    return replace(score, caveats=score.caveats + caveats, whole=score.whole and lender.whole)


def _beside_the_count(score: Score, of_harness: list[Score]) -> Score:
    """A bare `score`, or a policy's, may be another measure, but it would be taken for the log's."""
    if score.confirmed or score.value is None:
        return score
    rivals = [other for other in of_harness if score.name in ("score", other.name)]
    headlines = [s for s in rivals if s.confirmed and (s.headline or s.name == score.name)]
    if not headlines or any(rounds_to(score.value, other.value) for other in rivals):
        return score
    caveat = f"the samples give {headlines[0].name} {headlines[0].text}"
    return replace(score, caveats=tuple(dict.fromkeys((*score.caveats, caveat))))


def _is_same_number(first: object, second: object) -> bool:
    """As a fraction or a percentage."""
    if not (isinstance(first, int | float) and isinstance(second, int | float)):
        return False
    return math.isclose(first, second) or math.isclose(first, 100 * second)
