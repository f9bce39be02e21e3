"""Choosing the subterms of a large expression to print once, under a name such as `Q1(x)`.

An expression shares its parts, so its text could otherwise be exponentially long.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from causalsym.language.expressions import Negate, Number, Sum, free_symbols, is_leaf
from causalsym.language.node import Node, postorder
from causalsym.language.statements import Always, Equality
from causalsym.language.terms import Event, Setting, Symbol, Variable, World

_LARGE = 40
"""Up to this many terms, an expression is written out in full."""
_FEWEST_TERMS_TO_NAME = 3
_FEW, _MANY = 4, 24
"""A name lists all its symbols if they are at most `_FEW`, else the summed ones up to `_MANY`."""


@dataclass(frozen=True)
class Outline:
    """The order in which to print an expression's parts, and which of them get a name."""

    order: dict[Node, Sequence[Node]]
    """Each subterm with its own parts. Parts come before what holds them, the root last."""
    named: dict[Node, Sequence[Symbol] | None]
    """The named subterms, each with the symbols that its name lists, or None for too many."""


def outline(root: Node, max_height: int, max_subscripts: int) -> Outline:
    """Plan the printing of `root`: the order of its parts, and which of them get a name.

    A part is named if a large expression repeats it, or if it nests `max_height` deep. For a nested
    counterfactual that limit is `max_subscripts`.
    """
    order: dict[Node, Sequence[Node]] = {}
    terms: dict[Node, int] = {}
    stack: list[tuple[Node, Sequence[Node] | None]] = [(root, None)]
    while stack:
        node, parts = stack.pop()
        if node in order:
            continue
        if parts is None and (parts := _printed_parts(node)):
            stack.append((node, parts))
            stack += [(part, None) for part in reversed(parts)]
        else:
            order[node] = parts
            terms[node] = min(_own_weight(node, parts) + sum([terms[p] for p in parts]), _LARGE + 1)
    large = terms[root] > _LARGE
    if not large and len(order) <= max_subscripts:
        return Outline(order, {})

    uses = Counter([part for parts in order.values() for part in parts])
    named = []
    heights: dict[Node, int] = {}
    for node, parts in order.items():
        terms[node] = _own_weight(node, parts) + sum([terms[part] for part in parts])
        nested = isinstance(node, Variable)
        heights[node] = 1 + max([heights[part] for part in parts], default=0)
        repeated = large and uses[node] > 1 and terms[node] >= _FEWEST_TERMS_TO_NAME
        deep = heights[node] >= (max_subscripts if nested else max_height)
        if parts and node is not root and (repeated or deep):
            named.append(node)
            terms[node], heights[node] = 1, 0
    return Outline(order, _symbols_of_named(order, set(named), uses) if named else {})


def _symbols_of_named(
    order: dict[Node, Sequence[Node]], named: set[Node], uses: Counter[Node]
) -> dict[Node, Sequence[Symbol] | None]:
    """Return the free symbols to list after each named subterm, or None to print "..." there.

    Of a long list, only those that some sum binds are kept. `uses` counts each node's parents, and
    is used up. A node takes over the set of its largest part when it can, or a chain would take
    quadratic time.
    """
    summed = {symbol for node in order if isinstance(node, Sum) for symbol in node.bound}
    free: dict[Node, dict[Symbol, None]] = {}
    shown: dict[Node, Sequence[Symbol] | None] = {}
    for node, parts in order.items():
        if is_leaf(node):
            own = postorder(node, set(parts).__contains__) if parts else free_symbols(node)
            symbols = {inner: None for inner in own if isinstance(inner, Symbol)}
        else:
            largest = max(parts, key=lambda part: len(free[part]))
            symbols = free[largest] if uses[largest] == 1 and len(free[largest]) > _MANY else {}
        for part in parts:
            symbols.update(() if symbols is free[part] else free[part])
        for part in parts:
            uses[part] -= 1
            if not uses[part]:
                free[part] = {}
        for symbol in node.bound if isinstance(node, Sum) else ():
            symbols.pop(symbol, None)
        free[node] = symbols
        if node in named:
            kept = (s for s in symbols if s in summed or len(symbols) <= _FEW)
            listed = list(islice(kept, _MANY + 1))
            shown[node] = listed if len(listed) <= _MANY and (listed or not symbols) else None
    return shown


def _own_weight(node: Node, parts: Sequence[Node]) -> int:
    """Return what a node adds to an expression's count of terms, apart from its parts: 0 or 1."""
    return (not parts and type(node) is not Number) or isinstance(node, (Variable, Sum, Negate))


def _printed_parts(node: Node) -> Sequence[Node]:
    """Return the parts that are printed before `node`, and so may get names of their own.

    They are the operands of arithmetic, and inside a term, its nested counterfactuals.
    """
    if isinstance(node, Sum):
        return [node.body]
    if not node.is_leaf or isinstance(node, Equality):
        return node.children()
    found: list[Node] = []
    for child in node.children():
        inner = child.variable if isinstance(child, Event) else child
        if isinstance(inner, Variable):
            if not inner.world.is_flat:
                found.append(inner)
        elif isinstance(inner, Setting) or (isinstance(inner, World) and not inner.is_flat):
            found += _printed_parts(inner)
    return [*found, node.claim] if isinstance(node, Always) else found
