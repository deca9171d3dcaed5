"""The scores that a run's format finds, and the caveats that a claim or a policy's score takes from them.

A limit or an edited mark must not be lost by giving the number another name.
"""

import math
from dataclasses import replace
from decimal import Decimal
from typing import Any

from provenance.formats.registry import format_named
from provenance.model.records import Run
from provenance.model.scores import Score

from . import advice
from .verdict import Check

_FLOAT32_ERROR = Decimal("1e-6")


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
    likely = [other for other in of_harness if _is_same_number(score.value, other.value)]
    # A policy that gives both counts has said itself what its own number covers.
    if not likely and (score.n is None or score.of is None):
        likely = [other for other in of_harness if other.by == score.by] or of_harness
        likely = [other for other in likely if other.headline or not other.whole]
    lenders = [other for other in likely if other.caveats or not other.whole]
    if not lenders:
        return score
    lender = min(lenders, key=lambda other: (other.whole, not other.headline))
    borrowed = [caveat for caveat in lender.caveats or [lender.counts] if caveat not in score.caveats]
    caveats = (f"may rest on {lender.name}: {'; '.join(borrowed)}",) if borrowed else ()
    return replace(score, caveats=score.caveats + caveats, whole=score.whole and lender.whole)


def claim_checks(run: Run, claims: dict[str, object], counted: list[Score]) -> list[Check]:
    """A claim may not take the name of a score that was counted, and give it another value."""
    confirmed: dict[str, list[object]] = {}
    for score in counted:
        if score.confirmed and claims.get(score.name) is not None:
            confirmed.setdefault(score.name, []).append(score.value)
    checks = []
    for name, values in confirmed.items():
        # Of several logs, it may be the mean.
        if len(values) == 1 and not _rounds_to(claims[name], values[0]):
            detail = f"it claims {name} {claims[name]}, and the samples give {values[0]}"
            checks.append(Check("claims_equal_recount", False, detail, advice.restate(run, name), newer=True))
    return checks


def _rounds_to(claimed: object, counted: object) -> bool:
    """To as many places as the claim has, as a fraction or a percentage."""
    try:
        stated, exact = Decimal(str(claimed).removesuffix("%")), Decimal(str(counted))
        half = max(
            Decimal(1).scaleb(min(-1, int(stated.as_tuple().exponent))) / 2, abs(stated) * _FLOAT32_ERROR
        )
        is_whole = stated == stated.to_integral_value() and stated > 1
        return abs(stated - exact) <= half or abs(stated - 100 * exact) <= (
            Decimal("0.5") if is_whole else half
        )
    except (ArithmeticError, ValueError):
        return False


def _is_same_number(first: object, second: object) -> bool:
    return isinstance(first, int | float) and isinstance(second, int | float) and math.isclose(first, second)
