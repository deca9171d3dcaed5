"""Holding the numbers that a run claims to the scores that were counted."""

import re
from collections import defaultdict
from decimal import Decimal
from typing import Any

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
_RATIO = re.compile(r"\s*(\d{1,15}) ?/ ?([1-9]\d{0,14})\b")
_TYPED = re.compile(r"[\s~≈]*(\d{1,15}(?:[.,]\d{1,17})?(?: ?%)?)\s*(?:[±+(\[]|$)")
_FLOAT32_ERROR = Decimal("1e-6")

_Claim = tuple[str, tuple[Any, ...], object]
"""Its name as a score, its place, and its value."""


def as_numbers(claim: Any) -> Any:
    """With text such as `0.9 ± 0.01`, `0,9` or `9/10` as the number that it gives."""
    if isinstance(claim, dict):
        return {key: as_numbers(value) for key, value in claim.items()}
    if isinstance(claim, str) and (ratio := _RATIO.match(claim)):
        return int(ratio[1]) / int(ratio[2])
    if isinstance(claim, str) and (typed := _TYPED.match(claim)):
        return typed[1].replace(",", ".").replace(" ", "")
    return claim


def not_confirmed(claims: list[_Claim], scores: list[Score]) -> list[_Claim]:
    """Several claims may have one name, so a score speaks only for those that have its value."""
    values = defaultdict(list)
    for score in (score for score in scores if score.confirmed):
        values[score.name].append(score.value)
    return [claim for claim in claims if not any(rounds_to(claim[2], value) for value in values[claim[0]])]


def claim_checks(run: Run, claims: list[_Claim], counted: list[Score]) -> list[Check]:
    """A claim may not take the name or the metric of a score that was counted, and give it another value."""
    by_name, by_metric = defaultdict(list), defaultdict(list)
    for score in counted if claims else ():
        by_name[score.name.removesuffix(",none")].append(score)
        # The metric may be followed by a split, as in `mmlu/exact_match/test`.
        parts = score.name.partition(",")[0].lower().split("/")
        for metric in {*parts[1:], parts[-1], *(["/".join(parts[:2])] if parts[2:] else [])}:
            by_metric[metric].append(score)
    checks = []
    for name, (key, *inner), claimed in claims:
        usual = name.removesuffix(",none")  # A score's name leaves out that it has no filter.
        meant = by_name.get(usual) or by_name.get(_SECTION.sub("", usual))
        meant = meant or [score for metric in _metrics(usual) for score in by_metric[metric]]
        if claimed is None or not any(score.confirmed for score in meant):
            continue
        values = sorted({score.value for score in meant if isinstance(score.value, int | float)})
        # Of several, it may be any, even one that is only read, or a mean.
        if values and not any(rounds_to(claimed, v) for v in values) and not _lies_among(claimed, values):
            given = " to ".join(map(str, dict.fromkeys([values[0], values[-1]])))
            detail = f"it claims {name} {claimed}, and the samples give {given}"
            is_declared = run.manifests and key not in run.own_claims
            mend = advice.amend(run) if is_declared else advice.restate(run, key, bool(inner))
            checks.append(Check("claims_equal_recount", False, detail, mend, newer=True))
    return checks


def _metrics(claim: str) -> tuple[str, ...]:
    """Those that it may name. A word such as `mean` says too little to tie a claim to a score."""
    names = {name := _SECTION.sub("", claim.lower()), _MEAN_OF.sub("", name)}
    telling = (n for n in sorted(names) if n in _SYNONYMS or "/" in n or names_a_score(n))
    return tuple(metric for n in telling for metric in _SYNONYMS.get(n, (n,)))


def _lies_among(claimed: object, values: list[int | float]) -> bool:
    number = float(str(claimed).removesuffix("%"))
    may_be_percentage = number > 1 or str(claimed).endswith("%")
    return values[0] < number < values[-1] or (may_be_percentage and values[0] < number / 100 < values[-1])


def rounds_to(claimed: object, counted: object) -> bool:
    """To as many places as the claim has, as a fraction or a percentage."""
    try:
        stated, exact = Decimal(str(claimed).removesuffix("%")), Decimal(str(counted))
        # A score of 0.96 is not perfect, and JSON keeps no zeros that would say how 1.0 was rounded.
        places = min(-2 if stated in (0, 1) else -1, int(stated.as_tuple().exponent))
        half = max(Decimal(1).scaleb(places) / 2, abs(stated) * _FLOAT32_ERROR)
        may_be_fraction = abs(exact) > 1 or not str(claimed).endswith("%")
        is_whole = stated == stated.to_integral_value() and stated > 1
        return (may_be_fraction and abs(stated - exact) <= half) or abs(stated - 100 * exact) <= (
            Decimal("0.5") if is_whole else half
        )
    except (ArithmeticError, ValueError):
        return False
