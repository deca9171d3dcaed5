"""How a verdict looks."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import click

from provenance.common.names import counted, printable, some
from provenance.model.scores import Score
from provenance.verifier import BindingResult, Verdict

from .common import paint

_SCORES_SHOWN = 6


def print_verdict(verdict: Verdict, **options: Any) -> None:
    click.echo(verdict_text(verdict, **options))


def verdict_text(
    verdict: Verdict, *, details: bool = True, headline: str | None = None, remark: str = ""
) -> str:
    recorded = [binding for binding in verdict.bindings if binding.expected or not binding.met]
    unmet = Counter(binding.status for binding in recorded if not binding.met)
    failed = [
        check for check in verdict.checks if not check.passed and not check.blocked and not check.withheld
    ]
    summary = [counted(len(recorded), "binding"), *(f"{count:,} {status}" for status, count in unmet.items())]
    summary += [f"{counted(len(failed), 'check')} failed"] if failed else []
    summary += [
        f"policy {verdict.policy}",
        *(["qualified before"] if verdict.regressed else []),
        *filter(None, [remark]),
    ]
    word = headline or ("qualified" if verdict.qualified else "refused")
    lines = [f"{paint(word, 9)}  {printable(verdict.id)}  ({printable(', '.join(summary))})"]
    # A number is shown only beside a verdict that endorses it. `prov show` has them all.
    lines += score_lines(verdict.scores, _SCORES_SHOWN) if word in ("qualified", "passes") else []
    lines += [_line("submitted", submission.summary) for submission in verdict.submissions]
    lines += [_line("review", review.summary) for review in verdict.reviews]
    return "\n".join(lines + (findings(verdict) if details else []))


def _line(label: str, text: str) -> str:
    return f"  {paint(label, 10)}  {printable(text)}"


def score_lines(scores: Sequence[Score], most: int | None = None) -> list[str]:
    lines = []
    for score in sorted(scores, key=lambda score: not score.headline)[:most]:
        about = [*filter(None, [score.counts]), score.standing, *score.caveats]
        lines.append(_line("score", f"{score.name} {score.text or 'not recorded'} ({'; '.join(about)})"))
    if len(scores) > len(lines):
        lines.append(_line("", f"and {len(scores) - len(lines):,} more, which `prov show` lists"))
    return lines


def findings(verdict: Verdict) -> list[str]:
    """What is wrong and the command that fixes it, then what the verdict does not cover."""
    lines = []

    def add(label: str, text: str) -> None:
        lines.append(_line(label, text))

    failures = verdict.failures
    last_to_need = {failure.mend: failure for failure in failures}
    for failure in failures:
        if isinstance(failure, BindingResult):
            add(
                failure.status, f"{failure.role}: expected {failure.expected or 'a commit'}; {failure.detail}"
            )
        else:
            add("withheld" if failure.withheld else "failed", f"{failure.name}: {failure.detail}")
        if failure.mend and last_to_need[failure.mend] is failure:
            from .suggesting import in_this_store

            add("", f"fix: {in_this_store(failure.mend)}")
    if blocked := [check.name for check in verdict.checks if check.blocked]:
        add("failed", f"these rules need the unmet bindings: {some(blocked, 3)}")
    if unknown := [binding.role for binding in verdict.bindings if binding.status == "unknown"]:
        add("unknown", f"not recorded: {', '.join(unknown)}")
    scored = {score.name for score in verdict.scores}
    figures = [f"{name} {value}" for name, value in verdict.figures.items() if name not in scored]
    if figures and verdict.qualified:
        add("figures", ", ".join(figures))
    for source in (source for source in verdict.sources if source.status == "ok"):
        add("source", f"{source.name}: {source.detail}")
    for note in verdict.notes:
        add("note", note)
    for advice in verdict.advice:
        add("hint", advice)
    return lines
