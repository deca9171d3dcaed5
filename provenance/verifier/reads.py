"""Which artifacts and claims an expression reads, found in its syntax tree."""

from collections.abc import Iterable
from functools import cache, reduce
from operator import or_

from .cel import syntax_tree
from .expressions import Expression, Node, Reads

_EVERYTHING = Reads(prefixes=frozenset({""}), asks_if_present=True)
_LOOK_UPS = ("_[_]", "_[?_]", "_?._", "has")


@cache
def reads(expression: Expression, variable: str) -> Reads:
    """Any use of the variable but to look up a key counts as reading all of it."""
    return _reads(syntax_tree(expression.text), variable, frozenset({variable}))


def read_by(expressions: Iterable[Expression | None], variable: str) -> Reads:
    return reduce(or_, (reads(expression, variable) for expression in expressions if expression), Reads())


def _reads(node: Node, variable: str, aliases: frozenset[str]) -> Reads:
    """`aliases` are the names for the variable here: a loop can hide one, and `cel.bind` can add one."""

    def is_variable(part: Node) -> bool:
        return part.kind == "variable" and (part.value in aliases or part.value == f".{variable}")

    found, children = Reads(), node.children
    if is_variable(node):
        return _EVERYTHING
    if node.kind == "call" and node.value in _LOOK_UPS and is_variable(children[0]):
        found, children = _look_up(children[1], node.value != "_[_]"), children[1:]
    elif node.kind == "call" and node.value == "@in" and is_variable(children[1]):
        found, children = _look_up(children[0], True), children[:1]
    elif node.kind == "loop":
        item, result = node.value
        over, first, children = children[0], children[1], children[2:]
        found = _reads(over, variable, aliases)
        if is_variable(first):
            aliases = (aliases - {item}) | {result}
        else:
            found |= _reads(first, variable, aliases)
            aliases -= {item, result}
        if over.kind == "list" and not over.children:
            # This is how `cel.bind` is spelled. Its step never runs.
            children = children[-1:]
    for child in children:
        found |= _reads(child, variable, aliases)
    return found


def _look_up(key: Node, may_be_absent: bool) -> Reads:
    start, is_whole = _known_start(key)
    if is_whole:
        return Reads(names=frozenset({start}), asks_if_present=may_be_absent)
    return Reads(prefixes=frozenset({start}), asks_if_present=may_be_absent)


def _known_start(key: Node) -> tuple[str, bool]:
    """The text that a key surely starts with, and whether that is all of it."""
    if key.kind == "literal" and isinstance(key.value, str):
        return key.value, True
    if key.kind != "call" or key.value != "_+_":
        return "", False
    (left, is_left_whole), (right, is_right_whole) = map(_known_start, key.children)
    return (left + right, is_right_whole) if is_left_whole else (left, False)
