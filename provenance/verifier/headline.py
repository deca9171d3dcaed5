"""The one score by which a group compares its runs."""

from dataclasses import replace

from provenance.common.names import nearest

from .verdict import Verdict


def choose_headline(name: str, verdict: Verdict) -> None:
    """A run that lacks its group's headline has none, so that no other number is compared with it."""
    verdict.scores = [replace(score, headline=score.name == name) for score in verdict.scores]
    if name not in (names := [score.name for score in verdict.scores]):
        verdict.notes.append(f"it has no score {name}, which is its group's headline.{nearest(name, names)}")
