"""What the sums and means of an expression are really over, found by evaluating their lists."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any

from .cel import EvaluationError, Scope
from .expressions import Expression, Node
from .flow import conjuncts, flow_of

_OUTCOMES = ("status", "error", "errored", "timeout", "skipped", "excluded")
_Evaluate = Callable[[Node], Any]


def totals_one_value(expression: Expression, part: Node, scope: Scope) -> bool:
    """Whether a sum or mean in it is only ever of one number, and so that number as its file states it.

    Zeros that the expression puts around it add nothing. A list that cannot be tried may be such a one.
    """
    _, _, totals, of_items, _ = flow_of(part)
    # One mark for each sample is as good as several, where the samples are added up in turn.
    inner = {node for total in totals for node in _nodes(total.children[0]) & of_items}
    most: Counter[Node] = Counter()
    with suppress(EvaluationError, TypeError):
        for total, value_of in _reached(frozenset(totals), expression, part, scope):
            if most[total] <= 1:
                values = value_of(total.children[0])
                count = sum(map(bool, values)) if totals[total] else len(values)
                most[total] = most[total] + count if total in inner else max(most[total], count)
        return 1 in most.values()
    return True


def skipped_items(expression: Expression, part: Node, scope: Scope) -> tuple[str, ...]:
    """A caveat if a mean in it drops items by what they lack, as `filter(r, r.error == null)` does."""
    dropped = listed = 0
    keeping, subtracted = (
        frozenset(loop for loop in loops if _asks_if_sound(_test_of(loop)))
        for loops in _filters_of_means(part)
    )
    with suppress(EvaluationError, TypeError):
        for loop, value_of in _reached(keeping | subtracted, expression, part, scope):
            chosen, offered = len(value_of(loop)), len(value_of(loop.children[0]))
            dropped, listed = dropped + (offered - chosen if loop in keeping else chosen), listed + offered
        for test, value_of in _reached(_mixed_tests(part), expression, part, scope):
            if all(value_of(each) for each in conjuncts(test) if not _asks_if_sound(each)):
                dropped, listed = dropped + (not value_of(test)), listed + 1
    return (f"its filter leaves out {dropped:,} of {listed:,} items",) * bool(dropped)


def _test_of(loop: Node) -> Node:
    return loop.children[3].children[0]


def _mixed_tests(part: Node) -> frozenset[Node]:
    """Those that also choose a kind of item, as `r.split == 'test' && r.error == null` does."""
    tests = map(_test_of, _filters_of_means(part)[0])
    return frozenset(t for t in tests if not _asks_if_sound(t) and any(map(_asks_if_sound, conjuncts(t))))


def _reached(
    wanted: frozenset[Node], expression: Expression, node: Node, scope: Scope
) -> Iterator[tuple[Node, _Evaluate]]:
    """Each time that evaluation comes to one of these, with the variables that it then has."""
    if wanted.isdisjoint(_nodes(node)):
        return
    value_of, children = partial(scope.evaluate, expression.text), node.children
    if node in wanted:
        yield node, value_of
    if node.kind == "loop":
        (item, result), (over, first, _, step, last) = node.value, children
        inside = [] if wanted.isdisjoint(_nodes(last)) else [(last, {result: value_of(first)})]
        inside += [] if wanted.isdisjoint(_nodes(step)) else [(step, {item: each}) for each in value_of(over)]
        for inner, bound in inside:
            yield from _reached(wanted, expression, inner, Scope(scope.variables | bound))
        children = (over, first)
    elif node.kind == "call" and node.value == "_?_:_":
        children = (children[0], children[1 if value_of(children[0]) else 2])
    for child in children:
        yield from _reached(wanted, expression, child, scope)


@cache
def _nodes(node: Node) -> frozenset[Node]:
    return frozenset([node]).union(*map(_nodes, node.children))


@cache
def _filters_of_means(part: Node) -> tuple[frozenset[Node], frozenset[Node]]:
    """Those that choose what it is over, and those whose items are taken off its divisor."""
    calls = [node for node in _nodes(part) if node.kind == "call"]
    # A mean may be written out: a sum over the size of what the filter kept, or a claim times that size.
    sizes = [call.children[1] for call in calls if call.value == "_/_"]
    sizes += (call for call in calls if call.value == "_*_" and _has(call, "variable", "claims"))
    means = [call for call in calls if call.value == "mean"]
    factors = [factor for size in sizes for factor in _factors(size)]
    means += (factor for factor in factors if factor.value != "_-_")
    return _filters(part, means), _filters(part, [f.children[1] for f in factors if f.value == "_-_"])


def _filters(part: Node, values: list[Node]) -> frozenset[Node]:
    within = frozenset[Node]().union(*map(_choosing, values))
    # `cel.bind` may have given the list a name. The innermost comes first, as it may use another.
    for loop in sorted((node for node in _nodes(part) if node.kind == "loop"), key=lambda n: len(_nodes(n))):
        if any((node.kind, node.value) == ("variable", loop.value[1]) for node in within):
            within |= _choosing(loop.children[1])
    steps = ((loop, loop.children[3]) for loop in within if loop.kind == "loop")
    return frozenset(loop for loop, step in steps if step.value == "_?_:_")


def _choosing(node: Node, is_of_an_item: bool = False) -> frozenset[Node]:
    """Its parts, but for a `size` in a loop's step, which gives one item its mark."""
    if is_of_an_item and (node.kind, node.value) == ("call", "size"):
        return frozenset()
    step = node.children[3] if node.kind == "loop" else None
    return frozenset([node]).union(*(_choosing(c, is_of_an_item or c is step) for c in node.children))


def _factors(node: Node) -> Iterator[Node]:
    """Sizes that are added say nothing of what is left out."""
    if node.kind == "variable" or (node.kind == "call" and node.value in ("size", "_-_")):
        yield node
    elif node.kind == "call" and node.value in ("double", "dyn", "_*_", "math.@max"):
        for child in node.children:
            yield from _factors(child)


def _has(node: Node, kind: str, value: str) -> bool:
    return any((inner.kind, inner.value) == (kind, value) for inner in _nodes(node))


def _asks_if_sound(test: Node) -> bool:
    """Whether an item has a value or a flag, or how it ended."""
    if test.kind != "call":
        return False
    if test.value in ("_&&_", "_||_", "!_"):
        return all(map(_asks_if_sound, test.children))
    if any(_has(test, "literal", key) for key in _OUTCOMES) or _has(test, "variable", "null_type"):
        return True
    if test.value == "@in" and (test.children[0].kind, test.children[1].kind) == ("literal", "variable"):
        return True
    literals = [side.value for side in test.children if side.kind == "literal"]
    is_flag = any(value is None or value == "" or isinstance(value, bool) for value in literals)
    return test.value in ("has", "hasValue", "_[_]") or (test.value in ("_==_", "_!=_") and is_flag)
