"""The scores that a policy gives: those that it names with [[score]], and its rules' figures."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from provenance.common.names import brief, some, words
from provenance.model.scores import Score, names_a_score

from .cel import EvaluationError, Scope, plain, syntax_tree
from .expressions import Expression, NamedScore
from .flow import Source, Step, flow_of, place_named_by
from .reads import reads
from .scoring import FromPolicy, Place, is_number
from .totals import skipped_items, totals_one_value
from .verdict import Check, Verdict

# A tool fails within an episode.
_FAILED = re.compile(r"(?i)(?!tool)(?:\w+[-_.])?(?:error(?:ed)?|fail(?:ed|ure)|time_?out|skip(?:ped)?)")
_SUMMARY = re.compile("(?i)summary|total|aggregate")
# The names of what is a score over many samples already.
_SUBTOTAL = re.compile(r"(?:\w+ )*(?:mean|avg|average|accuracy|accuracies|rates?)|(?:mean|avg|average) .+")


class Basis(NamedTuple):
    by: str | None = None
    is_counted: bool = False
    """And not only read there."""
    left_out: tuple[str, ...] = ()
    """Caveats on the records that the count skips."""


class _Tally(NamedTuple):
    """One field of a transcript, as its inspector counted it."""

    field: str
    values: int
    records: int
    """Of the types that have the field, or that are named as a failure."""
    is_in_a_summary: bool = False


def _tallies(source: Source, artifacts: dict[str, Any]) -> Iterator[_Tally]:
    """Those that a path such as `ROLE.fields.FIELD.sum` or `ROLE.by_type.TYPE.FIELD.count` can lead to."""

    def under(owner: dict[str, Any], step: Any) -> list[tuple[str, Any]]:
        return [(key, value) for key, value in owner.items() if step in (key, Step.ANY_KEY)]

    match source.path:
        case (role, "fields", name, _):
            for _, facts in under(artifacts, role):
                types, few = facts.get("types", {}), max(1, facts.get("records", 0) // 4)
                for field, tally in under(facts.get("fields", {}), name):
                    others = (
                        types[kind]
                        for kind, own in facts.get("by_type", {}).items()
                        if field not in own and not _FAILED.fullmatch(kind)
                    )
                    kinds = (kind for kind, own in facts.get("by_type", {}).items() if field in own)
                    is_in_a_summary = any(_SUMMARY.search(k) and types[k] <= few for k in kinds)
                    yield _Tally(field, tally["count"], facts["records"] - sum(others), is_in_a_summary)
        case (role, "by_type", wanted, name, _):
            for _, facts in under(artifacts, role):
                for kind, fields in under(facts.get("by_type", {}), wanted):
                    for field, tally in under(fields, name):
                        failed = (
                            count
                            for other, count in facts["types"].items()
                            if _FAILED.fullmatch(other) and field not in facts["by_type"].get(other, ())
                        )
                        yield _Tally(field, tally["count"], facts["types"][kind] + sum(failed))


def _names_a_subtotal(source: Source) -> bool:
    """By its last name, so also `accuracy[task]`. A comma parts a metric from its filter."""
    name = next((step for step in reversed(source.path[1:]) if isinstance(step, str)), "")
    is_stated_sum = name == "sum" and source.path[1] == "document"
    return is_stated_sum or "," in name or bool(_SUBTOTAL.fullmatch(" ".join(words(name))))


def _leads_somewhere(path: tuple[Any, ...], value: Any) -> bool:
    """Or into an empty list, which lacks nothing. A path has no step for a list that was flattened."""
    if not path or value == []:
        return True
    step, rest = path[0], path[1:]
    if isinstance(value, list):
        return any(_leads_somewhere(path if isinstance(step, str) else rest, item) for item in value)
    if not isinstance(value, dict):
        return False
    if isinstance(step, str):
        return step in value and _leads_somewhere(rest, value[step])
    return any(_leads_somewhere(rest, item) for item in value.values())


def basis(sources: Iterable[Source], artifacts: dict[str, Any]) -> Basis:
    """The role that a value comes from, and whether all of it was counted and none only read or claimed."""
    sources = [source for source in sources if source.root != "literal"]
    of_artifacts = [source for source in sources if source.root == "artifacts"]
    sums, counts = (
        {source: list(_tallies(source, artifacts)) for source in of_artifacts if source.path[-1:] == (last,)}
        for last in ("sum", "count")
    )
    # The sum of a field that only one record has, or a summary too, is that record's own word.
    stated = {s for s, tallies in sums.items() if any(t.values == 1 or t.is_in_a_summary for t in tallies)}
    read = [s for s in of_artifacts if not s.is_counted or s in stated]
    read += (s for s in of_artifacts if s.is_total and _names_a_subtotal(s))
    fields = [s for s in of_artifacts if Step.ITEM in s.path and isinstance(s.path[-1], str)]
    # Where no item has any field that it reads, the number is that of its defaults. No error is a result.
    fields = [source for source in fields if not _FAILED.fullmatch(source.path[-1])]
    read += () if any(_leads_somewhere(source.path, artifacts) for source in fields) else fields
    summaries = [(role,) for role, facts in artifacts.items() if facts.get("is_summary")]
    read += (source for source in of_artifacts if any(map(source.meets, summaries)))
    roles = [source.path[0] for source in read or of_artifacts if source.path]
    if not roles or not isinstance(roles[0], str):
        return Basis()
    # With the number of records beside it, the count of another field may be that of the errors.
    is_of_all = not sums or any(source.path[1:2] in (("records",), ("types",)) for source in of_artifacts)
    counted, summed = (set[_Tally]().union(*tallies.values()) for tallies in (counts, sums))
    errors = {tally for tally in counted - summed if summed and _FAILED.fullmatch(tally.field)}
    left_out = [
        f"{records - values:,} of {records:,} records have no {field} and are left out"
        for field, values, records, _ in sorted(counted & summed if is_of_all else counted - errors)
        if values < records
    ]
    left_out += (
        f"{values:,} of {records:,} records have {field} and may be left out"
        for field, values, records, _ in sorted(errors)
        if values
    )
    # Such as the samples of several tasks, any of which may be limited.
    start = roles[0].partition("_")[0] + "_"
    is_several = len(set(roles)) > 1 and all(str(role).startswith(start) for role in roles)
    return Basis(
        f"{start}*" if is_several else roles[0],
        not read and len(of_artifacts) == len(sources),
        tuple(left_out),
    )


def _basis_of(expression: Expression, scope: Scope) -> Basis:
    flow = flow_of(tree := syntax_tree(expression.text))
    sources = flow.sources + flow.deciding * any(source.root == "artifacts" for source in flow.sources)
    if totals_one_value(expression, tree, scope):
        sources = tuple(source._replace(is_total=False) for source in sources)
    found = basis(sources, scope.variables["artifacts"])
    # A constant or a claim that may stand in for the count, or choose it, leaves it unconfirmed.
    is_alone = not reads(expression, "claims") and not any(source.root == "literal" for source in sources)
    left_out = (*found.left_out, *skipped_items(expression, tree, scope))
    return found._replace(is_counted=found.is_counted and is_alone, left_out=left_out)


def of_figure(name: str, expression: Expression, value: Any, scope: Scope) -> Iterator[Score]:
    """A figure is a score if it is a number, or a map of them."""
    if isinstance(value, dict):
        for key in sorted(value):
            yield from of_figure(f"{name}/{key}", expression, value[key], scope)
    elif is_number(value):
        by, is_counted, left_out = _basis_of(expression, scope)
        yield Score(name, value, None, None, names_a_score(name), is_counted, by, left_out, not left_out)


def add_named(named: NamedScore, scope: Scope, verdict: Verdict, found: FromPolicy) -> None:
    """Like a rule, a score that cannot be evaluated refuses the run: a caveat must not quietly go missing."""
    unmet = [b for b in verdict.bindings if not b.met and b.kind != "commit" and named.reads.includes(b.role)]
    try:
        if unmet:
            score = _without_artifacts(named, scope, [f"{b.role} ({b.status})" for b in unmet])
        else:
            score = _evaluated(named, scope, found)
    except EvaluationError as error:
        verdict.checks.append(Check(f"score {named.name}", False, f"could not be evaluated: {error}"))
        score = _without_artifacts(named, scope, ["a policy that can be evaluated"])
    if score:
        found.scores.append(score)
        found.named_claims.add(_place_of(named.value))


def _place_of(expression: Expression) -> Place:
    """The claim that it is only a name for. Empty if it is anything else."""
    return place_named_by(syntax_tree(expression.text)) or ()


def _evaluated(named: NamedScore, scope: Scope, found: FromPolicy) -> Score | None:
    if named.when and not scope.holds(named.when.text):
        return None
    value = plain(scope.evaluate(named.value.text))
    if isinstance(value, bool | dict | list):
        raise EvaluationError(f"value gave {brief(value, 60)}, not a number")
    caveats = scope.evaluate(named.caveats.text) if named.caveats else []
    if not isinstance(caveats, list) or not all(isinstance(caveat, str) for caveat in caveats):
        raise EvaluationError(f"caveats gave {brief(caveats, 60)}, not a list of text")
    n, of = _count(named.n, scope, "n"), _count(named.of, scope, "of")
    for key, count in (("n", named.n), ("of", named.of)):
        if count and reads(count, "claims") and _place_of(count) not in found.checked_claims:
            caveats = [*caveats, f"its `{key}` rests on a claim that no rule confirmed"]
    by, is_counted, left_out = _basis_in(named.value, scope, found)
    is_confirmed = is_counted and is_number(value)
    if is_confirmed and named.n and (of_n := _basis_in(named.n, scope, found)).by and not of_n.is_counted:
        caveats = [*caveats, f"its `n` is read in {of_n.by}, not counted"]
    shown = (*filter(None, caveats), *left_out)
    return Score(named.name, value, n, of, named.headline, is_confirmed, by, shown, not left_out)


def _basis_in(expression: Expression, scope: Scope, found: FromPolicy) -> Basis:
    checked = found.checked_claims.get(_place_of(expression))
    return Basis(*checked) if checked else _basis_of(expression, scope)


def _without_artifacts(named: NamedScore, scope: Scope, needs: list[str]) -> Score | None:
    """The number as claimed, with a caveat in place of those that cannot be worked out."""
    if not reads(named.value, "artifacts"):
        with suppress(EvaluationError):
            if is_number(value := plain(scope.evaluate(named.value.text))):
                caveat = f"its counts and caveats are unknown without {some(needs)}"
                return Score(named.name, value, headline=named.headline, caveats=(caveat,))
    return None


def _count(expression: Expression | None, scope: Scope, key: str) -> int | None:
    value = scope.evaluate(expression.text) if expression else None
    if value is not None and not (is_number(value) and value >= 0 and float(value).is_integer()):
        raise EvaluationError(f"{key} gave {brief(value, 60)}, not a whole number")
    return None if value is None else int(value)
