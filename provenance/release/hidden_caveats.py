"""Keeping a score's caveats when a release leaves out the files that show them.

Their words may quote those files, so only the fact that there are some is published.
"""

from dataclasses import replace

from provenance.model.scores import Score
from provenance.verifier import Verdict

_PARTIAL = "its publisher found it partial, from files that are left out"
_OTHER = "its publisher found caveats in files that are left out"


def hidden_from(seen: Verdict, own: Verdict) -> dict[str, bool]:
    """The scores that a reader would see with less doubt than the publisher, and whether each is whole."""
    by_name, hidden = {score.name: score for score in own.scores}, {}
    for score in seen.scores if seen.rests_on_word else ():
        if (known := by_name.get(score.name)) and _has_more_doubt(known, score):
            hidden[score.name] = known.whole
    return hidden


def _has_more_doubt(known: Score, seen: Score) -> bool:
    return (seen.whole and not known.whole) or not set(known.caveats) <= set(seen.caveats)


def add_hidden(verdict: Verdict, hidden: object) -> None:
    """`hidden` may come from a stranger, and can only add doubt. Supplied files speak for themselves."""
    if isinstance(hidden, dict) and verdict.rests_on_word:
        verdict.scores = [
            _doubted(score, bool(hidden[score.name])) if score.name in hidden else score
            for score in verdict.scores
        ]


def _doubted(score: Score, is_whole: bool) -> Score:
    caveats = (*score.caveats, _OTHER if is_whole else _PARTIAL)
    # A log's summary may count the whole dataset, where its samples show that some were picked.
    n = score.n if is_whole or score.n != score.of else None
    return replace(score, n=n, caveats=caveats, whole=score.whole and is_whole)
