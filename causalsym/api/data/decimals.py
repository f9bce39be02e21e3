"""Removes binary rounding error from the decimals in a query and its levels, as for the data.

A threshold or a level is often taken from the column, as in f"P(Y > {frame.Y.median()})". It then
has the column's rounding error, so it must be corrected in the same way (see `levels.as_typed`).
"""

import re
from fractions import Fraction
from typing import Any

from causalsym.api.expression import Expression
from causalsym.identification.arguments import read_levels
from causalsym.language.expressions import Number
from causalsym.language.node import Node, postorder, replace
from causalsym.language.terms import Literal
from causalsym.tables.levels import level_as_typed

_QUOTED_OR_DECIMAL = re.compile(r'"(?:[^"\\]|\\.)*"|(?<![\w.])(\d+\.\d+(?:e-\d+)?)(?![\w.])')


def query_as_typed(query: Any) -> Any:
    """Return the query, as text or `Expression`, with decimals such as 6.699999809265137 as 6.7."""

    def typed(found: re.Match[str]) -> str:
        if found[1] is None or (short := level_as_typed(float(found[1]))) == float(found[1]):
            return found[0]
        return str(short)

    if isinstance(query, Expression):
        tree = replace(query.tree, _shorter_decimals(query.tree))
        return query if tree is query.tree else Expression(tree, query.graph)
    return _QUOTED_OR_DECIMAL.sub(typed, query) if isinstance(query, str) else query


def _shorter_decimals(root: Node) -> dict[Node, Node]:
    """Map the literals and numbers in `root` to their forms without rounding error."""
    changes: dict[Node, Node] = {}
    for node in postorder(root):
        if isinstance(node, Literal):
            changes[node] = Literal(level_as_typed(node.level))
        elif isinstance(node, Number) and node.value < 2**53:  # Larger floats have no decimals.
            held = float(node.value)
            if (short := level_as_typed(held)) != held:
                changes[node] = Number(Fraction(str(short)))
    return changes


def levels_as_typed(levels: Any) -> Any:
    """Return the `levels=` argument as a mapping with rounding error removed, or None for None."""
    if levels is None:
        return None
    typed = {}
    for name, given in read_levels(levels, None).items():
        short = tuple(map(level_as_typed, given))
        typed[name] = given if short == given else tuple(dict.fromkeys(short))
    return typed
