"""The scores that a run's format finds, and the caveats that a claim or a policy's score takes from them.

A limit or an edited mark must not be lost by giving the number another name.
"""

import math
import re
from collections import defaultdict
from dataclasses import replace
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any

from provenance.formats.registry import format_named
from provenance.model.records import Run
from provenance.model.scores import Score, names_a_score

from . import advice
from .verdict import Check

_SYNONYMS = {
    "accuracy": ("accuracy", "acc", "acc_norm"),
    "acc": ("accuracy", "acc"),
    "acc_norm": ("acc_norm",),
}
_SECTION = re.compile(r"^(?:results?|metrics|summary|overall)/")
_MEAN_OF = re.compile(r"^(?:mean|avg|average)_")
_FLOAT32_ERROR = Decimal("1e-6")

_Claim = tuple[str, tuple[Any, ...], object]
"""Its name as a score, its place, and its value."""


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
    """A bare `score` may be another measure, so it refuses nothing, but it would be taken for the log's."""
    if score.name != "score" or score.confirmed or score.value is None:
        return score
    headlines = [other for other in of_harness if other.confirmed and other.headline]
    if not headlines or any(_rounds_to(score.value, other.value) for other in of_harness):
        return score
    caveat = f"the samples give {headlines[0].name} {headlines[0].text}"
    return replace(score, caveats=tuple(dict.fromkeys((*score.caveats, caveat))))


def not_confirmed(claims: list[_Claim], scores: list[Score]) -> list[_Claim]:
    """Several claims may have one name, so a score speaks only for those that have its value."""
    values = defaultdict(list)
    for score in (score for score in scores if score.confirmed):
        values[score.name].append(score.value)
    return [claim for claim in claims if not any(_rounds_to(claim[2], value) for value in values[claim[0]])]


def claim_checks(run: Run, claims: list[_Claim], counted: list[Score]) -> list[Check]:
    """A claim may not take the name or the metric of a score that was counted, and give it another value."""
    by_name, by_metric = defaultdict(list), defaultdict(list)
    for score in counted if claims else ():
        by_name[score.name.removesuffix(",none")].append(score)
        by_metric[score.name.rpartition("/")[2].partition(",")[0].lower()].append(score)
    checks = []
    for name, (key, *inner), claimed in claims:
        usual = name.removesuffix(",none")  # A score's name leaves out that it has no filter.
        meant = by_name.get(usual) or [score for metric in _metrics(usual) for score in by_metric[metric]]
        if claimed is None or not meant or not all(score.confirmed for score in meant):
            continue
        values = sorted({score.value for score in meant if isinstance(score.value, int | float)})
        # Of several, it may be any, or a mean.
        if values and not any(_rounds_to(claimed, v) for v in values) and not _lies_among(claimed, values):
            given = " to ".join(map(str, dict.fromkeys([values[0], values[-1]])))
            detail = f"it claims {name} {claimed}, and the samples give {given}"
            is_declared = run.manifests and key not in run.own_claims
            mend = advice.amend(run) if is_declared else advice.restate(run, key, bool(inner))
            checks.append(Check("claims_equal_recount", False, detail, mend, newer=True))
    return checks


def _metrics(claim: str) -> tuple[str, ...]:
    """Those that it may name. A word such as `mean` says too little to tie a claim to a score."""
    names = {name := _SECTION.sub("", claim.lower()), _MEAN_OF.sub("", name)}
    return tuple(metric for n in names for metric in _SYNONYMS.get(n) or (n,) * names_a_score(n))


def _lies_among(claimed: object, values: list[int | float]) -> bool:
    number = float(str(claimed).removesuffix("%"))
    return any(values[0] < scaled < values[-1] for scaled in (number, number / 100))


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
    """As a fraction or a percentage."""
    if not (isinstance(first, int | float) and isinstance(second, int | float)):
        return False
    return math.isclose(first, second) or math.isclose(first, 100 * second)
