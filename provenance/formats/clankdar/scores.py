"""The score of a clankdar run. The manifest states none: it is in the report."""

from dataclasses import replace
from typing import Any

from provenance.common.names import some
from provenance.formats.log_values import as_count, as_number, as_stated, is_number, items, members
from provenance.model.scores import Score

# It allows for a report that rounds to four decimals.
_ROUNDING = 5.1e-5
CONTRADICTED = "contradicted by the transcript"


def scores(claims: dict[str, Any], artifacts: dict[str, Any]) -> list[Score]:
    report = members(artifacts.get("report", {}).get("document"))
    entries = [
        e for e in map(members, items(report.get("models"))) if e.get("model") == claims.get("adapter")
    ]
    counted = _counted(recount := artifacts.get("transcript", {}).get("clankdar"))
    if len(entries) != 1:
        caveat = "the report was not read, so any rescoring is left out"
        return [replace(counted, headline=True, caveats=(*counted.caveats, caveat))] if counted else []
    (entry,), excluded = entries, sorted(map(str, items(report.get("excludedFamilies"))))
    found = _judged(members(entry.get("all")), members(entry.get("rescored")), counted)
    eligible = members(entry.get("eligible"))
    if not eligible or (not excluded and eligible.get("strict") == members(entry.get("all")).get("strict")):
        return found
    # The report ranks by this score, over the families that its author did not exclude.
    kept = [counts for name, counts in recount["families"].items() if name not in excluded] if recount else []
    n, passed = (sum(counts[key] for counts in kept) for key in ("answered", "passed"))
    of_kept = replace(counted, value=passed / n, n=n) if counted and n else None
    score = _judged(eligible, members(entry.get("rescored")), of_kept, is_of_all=False)[0]
    caveats = (*score.caveats, *[f"the report excludes the families {some(excluded)}"] * bool(excluded))
    return [*found, replace(score, name="eligible/strict", of=found[0].of, headline=False, caveats=caveats)]


def _judged(
    totals: dict[str, Any], rescored: dict[str, Any], counted: Score | None, *, is_of_all: bool = True
) -> list[Score]:
    n, of, errors = (as_count(totals.get(field)) for field in ("n", "total", "errors"))
    stated = Score("strict", as_stated(totals.get("strict")), n, of, headline=True, by="report")
    caveats = counted.caveats if counted else _left_out(errors, of)
    gained, lost = as_stated(rescored.get("gainedPasses")), as_stated(rescored.get("lostPasses"))
    if gained or lost:
        # No artifact shows which answers the report marked differently.
        rescoring = f"rescored on the report's word: passes gained {gained}, lost {lost}"
        stated = replace(stated, caveats=(rescoring, *caveats))
        if counted and not _may_be_rescored(stated.value, counted, gained, lost, is_of_all):
            contradiction = f"{CONTRADICTED}, which gives {counted.value:.4g} before rescoring"
            stated = replace(stated, caveats=(contradiction, *stated.caveats))
        return [stated, counted] if counted else [stated]
    if counted is None:
        return [replace(stated, caveats=caveats)]
    if isinstance(stated.value, int | float) and abs(stated.value - float(counted.value or 0)) <= _ROUNDING:
        return [replace(counted, name=stated.name, value=stated.value, headline=True)]
    contradiction = f"{CONTRADICTED}, which gives {counted.value:.4g}"
    return [replace(stated, caveats=(contradiction, *caveats))]


def _may_be_rescored(stated: Any, counted: Score, gained: Any, lost: Any, is_of_all: bool) -> bool:
    if not is_number(stated) or not counted.n:
        return False
    most, least = ((as_number(passes) or 0) / counted.n for passes in (gained, lost))
    change = stated - float(counted.value or 0)
    # Of a score over some families, nothing says how many of those passes are theirs.
    if is_of_all:
        return abs(change - (most - least)) <= _ROUNDING
    return -least - _ROUNDING <= change <= most + _ROUNDING


def _counted(recount: dict[str, Any] | None) -> Score | None:
    if recount is None or not (answered := recount["results"] - recount["errors"]):
        return None
    planned = recount["results"] + recount["missing"]
    caveats = _left_out(recount["errors"], planned)
    if recount["missing"]:
        caveats += (f"{recount['missing']:,} of {planned:,} puzzles have no result",)
    if recount["truncated"]:
        caveats += (f"{recount['truncated']:,} of {planned:,} answers were cut at the token limit",)
    value = recount["passed"] / answered
    return Score(
        "strict_before_rescoring", value, answered, planned, confirmed=True, by="transcript", caveats=caveats
    )


def _left_out(errors: int | None, total: int | None) -> tuple[str, ...]:
    if not errors or not total:
        return ()
    return (f"{errors:,} of {total:,} puzzles ended in an error and are left out",)
