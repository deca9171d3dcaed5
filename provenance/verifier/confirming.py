"""Which claims a rule that passed has really compared with an artifact.

A value is confirmed if some part of `expect` that must hold (1) compares it, and no other claim, with
something from an artifact, (2) could not be satisfied by a constant or another claim instead, and (3) turns
false when the value is changed a little. The syntax tree tells the first two. The third is tried, and so sees
through short circuits, branches not taken, filters and bounds that only hold on one side.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import Any

from provenance.common import limits

from .cel import EvaluationError, Scope, safe, syntax_tree
from .expressions import Expression, Node
from .flow import Comparison, Source, conjuncts, flow_of
from .scoring import Place, is_number
from .totals import skipped_items, totals_one_value

# Wider than any rounding of a score. A rule whose tolerance is wider still has not checked this very number.
_NUDGE = 0.025
_PARTS = 32  # Of a last digit, to which the ends of a rule's range are found.


class Confirmation:
    """Of one rule on one run."""

    def __init__(self, expect: Expression, scope: Scope) -> None:
        self.values: dict[Place, list[Source]] = {}
        """Each confirmed value, with what it was compared with."""
        self.left_out: dict[Place, tuple[str, ...]] = {}
        """For each, caveats on the items that its comparison skips."""
        self.paths: list[str] = []
        """The same as dotted paths, each as short as it can be."""
        self.left_as_stated: list[str] = []
        self._expect, self._scope, self._tries = expect, scope, 0
        self._reaches: dict[float, int] = {}
        self._parts = [(p, c) for p, c in _comparing_parts(expect) if self._needs_artifacts(p)]
        self._only_picking = [part for part, _ in self._parts if totals_one_value(expect, part, scope)]
        self._skipped = {part: skipped_items(expect, part, scope) for part, _ in self._parts}

    def _needs_artifacts(self, part: Node) -> bool:
        with suppress(EvaluationError):
            without = Scope(self._scope.variables | {"artifacts": {}})
            return without.evaluate(self._expect.text, part) is not True
        return True

    def confirm(self, path: str, claims: dict[str, Any]) -> None:
        if found := next(_readings(path, claims), None):
            confirmed, stated = self._sort(*found)
            # A key with a dot in it would read as the path of another claim.
            self.paths += [_dotted(p) for p in confirmed if next(_readings(_dotted(p), claims))[0] == p]
            self.left_as_stated += map(_dotted, stated)

    def _sort(self, place: Place, value: Any) -> tuple[list[Place], list[Place]]:
        """The confirmed places, and the others. A list is confirmed whole or not at all."""
        if not isinstance(value, dict):
            is_confirmed = all(self._is_compared(*leaf) for leaf in _leaves(place, value))
            return ([place], []) if is_confirmed else ([], [place])
        if not value:
            return ([place], []) if is_compared_somewhere(self._expect, place) else ([], [place])
        parts = [self._sort((*place, key), item) for key, item in value.items()]
        stated = [found for part in parts for found in part[1]]
        return ([found for part in parts for found in part[0]], stated) if stated else ([place], [])

    def _is_compared(self, place: Place, value: Any) -> bool:
        for part, comparisons in self._parts:
            against = [
                source
                for comparison in comparisons
                if (claim := comparison.checked_claim) and claim.holds(place)
                for source in comparison.of("artifacts")
            ]
            if not against or any(comparison.could_settle(place, value) for comparison in comparisons):
                continue
            against += flow_of(part).deciding
            if part in self._only_picking:
                against = [source._replace(is_total=False) for source in against]
            # Once it is confirmed, only a comparison with a count can tell more.
            if place in self.values and not all(source.is_counted for source in against):
                continue
            if _is_plain_equality(part) or self._fails_if_changed(part, place, value):
                self.values[place], self.left_out[place] = against, self._skipped[part]
        return place in self.values

    def _fails_if_changed(self, part: Node, place: Place, value: Any) -> bool:
        self._tries += 1
        if self._tries > limits.CONFIRMED_VALUES:
            return False
        variables = self._scope.variables

        def refuses(other: Any) -> bool:
            claims = _replaced(variables["claims"], tuple(safe(place)), safe(other))
            return Scope(variables | {"claims": claims}).evaluate(self._expect.text, part) is False

        with suppress(EvaluationError):
            if is_number(value):
                # JavaScript writes the share 1.0 as 1, which is no rounding of 0.6.
                if value in (0, 1) and any(c.function == "near" for c in flow_of(part).comparisons):
                    value = float(value)
                return _is_centred(value, refuses, self._reaches)
            return all(map(refuses, _near_misses(value)))
        return False


@cache
def _comparing_parts(expect: Expression) -> list[tuple[Node, tuple[Comparison, ...]]]:
    parts = [(part, flow_of(part).comparisons) for part in conjuncts(syntax_tree(expect.text))]
    return [(part, found) for part, found in parts if any(comparison.checked_claim for comparison in found)]


def is_compared_somewhere(expect: Expression, place: Place) -> bool:
    """Whether there is any run for which the expression could confirm this claim, or a part of it."""
    claims = (comparison.checked_claim for comparison in flow_of(syntax_tree(expect.text)).comparisons)
    return any(claim and claim.meets(place) for claim in claims)


def _is_plain_equality(part: Node) -> bool:
    """Such as `claims.seeds == artifacts.x.seeds`, which need not be tried value by value."""
    if part.kind != "call" or part.value != "_==_":
        return False
    return set(map(_variable_under, part.children)) == {"claims", "artifacts"}


def _variable_under(node: Node) -> str | None:
    """The variable of a chain of named keys, such as `claims.a.b`."""
    if node.kind == "variable":
        return str(node.value)
    if node.kind != "call" or node.value != "_[_]":
        return None
    owner, key = node.children
    return _variable_under(owner) if key.kind == "literal" and isinstance(key.value, str) else None


def _is_centred(value: float, refuses: Callable[[float], bool], reaches: dict[float, int]) -> bool:
    """Whether the rule accepts only a narrow range, whose middle rounds to this number.

    Within a tolerance of 0.01, a count of 0.5 lets 0.509 pass, but has not confirmed it. `reaches` keeps
    how many steps of each size the rule last allowed, so that the next value needs no search.
    """
    scale = max(1, abs(value))
    step: float = 1
    if isinstance(value, float):
        digits = Decimal(repr(value))
        # Its last digit, or its fifth.
        step = min(10.0 ** max(int(digits.as_tuple().exponent), digits.adjusted() - 4), 0.01 * scale)
    if refuses(value - step) and refuses(value + step):
        return True
    step /= _PARTS
    steps, half = range(1, int(min(_NUDGE * scale / step, 1e9)) + 1), _PARTS // 2
    if half < (reach := reaches.get(step, 0)) < len(steps) - half and all(
        not refuses(value + sign * (reach - half) * step)
        and refuses(value + sign * (reach + half + 1) * step)
        for sign in (-1, 1)
    ):
        return True
    below = bisect_left(steps, True, key=lambda count: refuses(value - count * step))
    above = bisect_left(steps, True, key=lambda count: refuses(value + count * step))
    reaches[step] = (below + above) // 2
    return max(below, above) < len(steps) and abs(above - below) <= _PARTS + 1


def _near_misses(value: Any) -> list[Any]:
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, str):
        return [value + "1", value[:-1] or "0"]
    if isinstance(value, list):
        return [[0]]
    return [{"key": 0}] if isinstance(value, dict) else [0]


def _leaves(place: Place, value: Any) -> Iterator[tuple[Place, Any]]:
    if value and isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves((*place, key), item)
    else:
        yield place, value


def _replaced(owner: Any, place: Place, value: Any) -> Any:
    if not place:
        return value
    changed = owner.copy()
    changed[place[0]] = _replaced(owner[place[0]], place[1:], value)
    return changed


def _readings(path: str, owner: Any) -> Iterator[tuple[Place, Any]]:
    """The claims that a dotted path can name. Nested keys come before a key with a dot in it."""
    if not isinstance(owner, dict):
        return
    for end in (position for position, character in enumerate(path) if character == "."):
        for place, value in _readings(path[end + 1 :], owner.get(path[:end])):
            yield (path[:end], *place), value
    if path in owner:
        yield (path,), owner[path]


def _dotted(place: Place) -> str:
    return ".".join(map(str, place))
