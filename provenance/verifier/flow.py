"""Where the values of an expression come from, and which of them it compares, found in its syntax tree."""

import operator
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum
from fractions import Fraction
from functools import cache
from random import Random
from typing import Any, NamedTuple

from .expressions import Node
from .scoring import Place, is_number


class Step(Enum):
    ANY_KEY = "a key that is worked out at run time"
    ITEM = "any item of a list"


Path = tuple[str | Step, ...]

# What inspectors count for themselves in any file. Other facts may only repeat what the file states.
_COUNTED_FACTS = ("records", "fields", "types", "by_type")
_EQUALITIES = ("_==_", "_!=_", "near", "@in")
_COMPARISONS = (*_EQUALITIES, "_<_", "_<=_", "_>_", "_>=_")
_WITHOUT_A_VALUE = ("_&&_", "_||_", "!_", "has", "type", "hasValue", "@not_strictly_false")
_PASSING_ON = ("_?_:_", "orValue", "or", "value", "dyn", "math.@max", "math.@min")
_ARITHMETIC: dict[str, Callable[..., Fraction]] = {
    "_+_": operator.add,
    "_-_": operator.sub,
    "_*_": operator.mul,
    "_/_": operator.truediv,
    "-_": operator.neg,
    "double": operator.pos,
}


class Source(NamedTuple):
    """Something that a value is made from."""

    root: str
    """`claims`, `artifacts`, `bindings`, or `literal`, whose `path` holds only its value."""
    path: tuple[Any, ...]
    at: Path = ()
    """Where it lies inside the value, if that is a map or a list that the expression built."""
    is_total: bool = False
    """It went into a count, a sum or a mean."""
    loops: frozenset[Node] = frozenset()
    """Those around it with whose item it changes."""
    is_gathered: bool = False
    """A loop gave one for each of a file's items, unlike `rows.map(r, report.score)` or `[a].map(x, x)`."""
    decides: bool = False
    """It changes with the item, and is only tested, to choose the items or their marks."""

    @property
    def is_counted(self) -> bool:
        """It was worked out from an artifact, and not just read there."""
        return self.is_total or self.decides or (len(self.path) > 1 and self.path[1] in _COUNTED_FACTS)

    @property
    def is_many(self) -> bool:
        """Of a list's source: the list is a file's own, or was made from one item by item."""
        return self.is_gathered or not self.at

    def holds(self, place: Place) -> bool:
        return len(self.path) <= len(place) and self.meets(place)

    def meets(self, place: Place) -> bool:
        """Whether one of the two lies within the other."""
        return all(
            step in (key, Step.ANY_KEY) or (step is Step.ITEM and isinstance(key, int))
            for step, key in zip(self.path, place, strict=False)
        )


Sources = tuple[Source, ...]
_MARKS = [{Source("literal", (m,), (Step.ITEM,)) for m in marks} for marks in ((0, 1), (0, 100), (0, 0.5, 1))]


class Comparison(NamedTuple):
    function: str
    sources: Sources
    """Of both sides."""

    def of(self, root: str) -> list[Source]:
        return [source for source in self.sources if source.root == root]

    @property
    def checked_claim(self) -> Source | None:
        """The claim that it holds against artifacts. Of two claims, one could make up for the other."""
        claims = {Source(s.root, s.path, is_total=s.is_total) for s in self.of("claims")}
        if len(claims) != 1 or not self.of("artifacts") or self.of("bindings"):
            return None
        (claim,) = claims
        return None if claim.is_total else claim

    def could_settle(self, place: Place, value: Any) -> bool:
        """Whether it could find this claim equal to something that is not from an artifact."""
        claims = [source for source in self.of("claims") if not source.is_total]
        if self.function not in _EQUALITIES or not any(claim.holds(place) for claim in claims):
            return False
        constants = [source.path[0] for source in self.of("literal")]
        if self.checked_claim or (self.function != "near" and len(constants) == len(self.sources) - 1 > 0):
            return value in constants
        return True


class Flow(NamedTuple):
    sources: Sources
    comparisons: tuple[Comparison, ...]
    totals: dict[Node, bool]
    """Each sum or mean of a list that is not written out, and whether that list may hold constants."""
    of_items: set[Node]
    """Those totals whose list lies in a loop's item, as in `rows.map(r, mean(r.epochs))`."""
    deciding: Sources
    """What decides whether a file's item counts, or its mark, as in `r.id in claims.solved ? 1 : 0`."""


def conjuncts(node: Node) -> Iterator[Node]:
    """The parts of an expression that must all be true."""
    if node.kind == "call" and node.value == "_&&_":
        for child in node.children:
            yield from conjuncts(child)
    else:
        yield node


def place_named_by(node: Node) -> Place | None:
    """The claim that an expression such as `claims.scores.acc` is no more than a name for."""
    if node.kind == "variable" and node.value == "claims":
        return ()
    if node.kind != "call" or node.value != "_[_]" or node.children[1].kind != "literal":
        return None
    owner = place_named_by(node.children[0])
    return None if owner is None else (*owner, node.children[1].value)


@cache
def flow_of(node: Node) -> Flow:
    tracer = _Tracer()
    sources = tracer.sources(node, {})
    return Flow(sources, tuple(tracer.comparisons), tracer.totals, tracer.of_items, tuple(tracer.deciding))


class _Tracer:
    def __init__(self) -> None:
        self.comparisons: list[Comparison] = []
        self.totals: dict[Node, bool] = {}
        self.of_items: set[Node] = set()
        self.deciding: list[Source] = []

    def sources(self, node: Node, variables: dict[str, Sources]) -> Sources:
        if node.kind == "literal":
            return (Source("literal", (node.value,)),)
        if node.kind == "variable":
            return variables.get(node.value, (Source(node.value.removeprefix("."), ()),))
        if node.kind == "loop":
            return self._loop(node, variables)
        trace = self._condition if node.value == "_?_:_" else self.sources
        parts = [trace(child, variables) for child in node.children[:1]]
        parts += (self.sources(child, variables) for child in node.children[1:])
        if node.kind == "list":
            return _joined([_inside(Step.ITEM, part) for part in parts])
        if node.kind == "map":
            entries = zip(node.children[::2], parts[1::2], strict=True)
            return _joined([_inside(_step(key), value) for key, value in entries])
        return self._call(node, parts)

    def _condition(self, node: Node, variables: dict[str, Sources]) -> Sources:
        known = len(self.comparisons)
        own = self.sources(node, variables)
        for sources in (own, *(comparison.sources for comparison in self.comparisons[known:])):
            if any(source.root == "artifacts" and source.loops for source in sources):
                self.deciding += (s._replace(decides=bool(s.loops)) for s in sources if s.root == "artifacts")
                # A claim that is looped over only names the score at hand.
                self.deciding += (s for s in sources if s.root == "claims" and not s.loops)
        return own

    def _loop(self, node: Node, variables: dict[str, Sources]) -> Sources:
        item, result = node.value
        over, first, _, step, last = node.children
        listed = (
            s._replace(loops=s.loops | {node}) if s.is_many else s for s in self.sources(over, variables)
        )
        items, so_far = _select(tuple(listed), Step.ITEM), self.sources(first, variables)
        if over.kind != "list" or over.children:
            given = tuple(
                s._replace(loops=s.loops - {node}, is_gathered=s.is_gathered or node in s.loops)
                if s.root != "literal"
                else Source(s.root, s.path, s.at)
                for s in self.sources(step, variables | {item: items, result: so_far})
            )
            so_far = _joined([so_far, given])
            # Marks that are given item by item, as in `rows.map(r, r.solved ? 1 : 0)`, come from those items.
            if set(so_far) in _MARKS:
                marked = (s._replace(loops=s.loops - {node}, is_gathered=node in s.loops) for s in items)
                so_far = _inside(Step.ITEM, tuple(marked))
        return self.sources(last, variables | {result: so_far})

    def _call(self, node: Node, parts: list[Sources]) -> Sources:
        function = node.value
        if function in ("_[_]", "_[?_]", "_?._"):
            loops = frozenset(loop for key in parts[1] if key.root != "literal" for loop in key.loops)
            return tuple(
                s._replace(loops=s.loops | loops) for s in _select(parts[0], _step(node.children[1]))
            )
        if function == "only":
            return _select(parts[0], Step.ITEM)
        if function in _COMPARISONS:
            # Comparing with [] only asks whether a list is empty.
            if not any(child.kind == "list" and not child.children for child in node.children):
                self._compare(
                    function, parts[0], _select(parts[1], Step.ITEM) if function == "@in" else parts[1]
                )
            return ()
        if function in _WITHOUT_A_VALUE:
            return ()
        if function in _ARITHMETIC and (constant := _constant(node)) is not None:
            return (Source("literal", (constant,)),)
        found = _joined(parts[1:] if function == "_?_:_" else parts)
        if function in _PASSING_ON:
            return found
        # A constant that is calculated with is no longer the value, but one in a list stays as it is.
        is_sum = function in ("size", "sum", "mean")
        if function in ("sum", "mean") and node.children[0].kind != "list":
            self.totals[node] = any(source.root == "literal" for source in found)
            self.of_items.update([node] if all(s.loops for s in found if s.root != "literal") else ())
        found = tuple(source for source in found if source.root != "literal" or (source.at and not is_sum))
        if not is_sum:
            return found
        # To add up a list that is written out is plain arithmetic, and counts nothing.
        is_size, is_total = function == "size", node in self.totals
        return tuple(
            s._replace(at=(), is_total=s.is_total or is_size or (is_total and s.is_many), is_gathered=False)
            for s in found
        )

    def _compare(self, function: str, left: Sources, right: Sources) -> None:
        """Maps that the expression built are compared key by key."""
        keys = dict.fromkeys(source.at[0] for source in left + right if source.at)
        for key in keys:
            self._compare(function, _select(left, key), _select(right, key))
        if not keys:
            self.comparisons.append(Comparison(function, left + right))


def _constant(node: Node) -> float | None:
    """The value of arithmetic in which all but the constants cancels, as in `0.99 + 0 * count`."""

    def value(part: Node, seed: str) -> Fraction:
        if part.kind == "literal" and is_number(part.value):
            return Fraction(part.value)
        if part.kind == "call" and part.value in _ARITHMETIC:
            return _ARITHMETIC[part.value](*(value(child, seed) for child in part.children))
        # Two arbitrary values stand for any.
        return Fraction(Random(seed + _spelled(part)).random())

    with suppress(ArithmeticError, ValueError):
        if (found := value(node, "one")) == value(node, "another"):
            return float(found)
    return None


def _spelled(node: Node) -> str:
    return f"{node.kind} {node.value!r}({', '.join(map(_spelled, node.children))})"


def _step(key: Node) -> str | Step:
    if key.kind != "literal":
        return Step.ANY_KEY
    return key.value if isinstance(key.value, str) else Step.ITEM


def _joined(parts: list[Sources]) -> Sources:
    return tuple(dict.fromkeys(source for part in parts for source in part))


def _inside(step: str | Step, sources: Sources) -> Sources:
    # A list of lists counts as one list, so that `flatten` changes nothing.
    return tuple(
        source if step is Step.ITEM and source.at[:1] == (step,) else source._replace(at=(step, *source.at))
        for source in sources
    )


def _select(sources: Sources, step: str | Step) -> Sources:
    found = []
    for source in sources:
        if source.at:
            if source.at[0] == step or Step.ANY_KEY in (source.at[0], step):
                is_gathered = source.is_gathered and source.at[0] is not Step.ITEM
                found.append(source._replace(at=source.at[1:], is_gathered=is_gathered))
        elif source.root != "literal":
            found.append(source._replace(path=(*source.path, step)))
    return tuple(found)
