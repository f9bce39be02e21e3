"""Reading the argument `assume`, and making a stand-in graph for a question that has none."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any

from causalsym.errors import GraphError, LimitError, QueryError
from causalsym.language.diagram import Diagram
from causalsym.language.effects import expand
from causalsym.language.expressions import Effect
from causalsym.language.node import Node, postorder
from causalsym.language.statements import Independence
from causalsym.language.terms import Expr, Setting, Symbol, Variable
from causalsym.syntax.derivations.layout.pieces import list_items

MAX_ASSUMPTIONS = 100
MAX_VARIABLES = 60
"""The most variables in a question with no graph."""
NO_MODEL = (
    "no model was found that meets the assumptions. They may contradict each other, the graph or "
    "the levels, and anything would follow from that"
)


def statement_texts(assume: Any) -> list[str]:
    """Return the statements in `assume`, splitting each text at semicolons and line ends."""
    is_list = isinstance(assume, Iterable) and not isinstance(assume, (str, Mapping))
    texts = list(assume) if is_list else [] if assume is None else [assume]
    if not all(isinstance(text, str) for text in texts):
        raise QueryError(f'assume takes statements such as "Y_<x> ⫫ X | W", not {assume!r:.60}')
    texts = sorted(texts) if isinstance(assume, (set, frozenset)) else texts
    lines = [line for text in texts for line in text.splitlines() if line.strip()]
    found = [line[first:end].strip() for line in lines for first, end in list_items(line)]
    if len(found) > MAX_ASSUMPTIONS:
        raise LimitError(f"assume is limited to {MAX_ASSUMPTIONS} statements")
    return list(filter(None, found))


def complete_graph(names: Sequence[str]) -> Diagram:
    """Return the complete graph on `names`, with `->` in their order and `<->` between all pairs.

    It stands in where no graph is given, since every model with this causal order fits it.
    """
    if len(names) > MAX_VARIABLES:
        raise LimitError(f"a question with no graph is limited to {MAX_VARIABLES} variables")
    return Diagram(names, combinations(names, 2), combinations(names, 2))


def names_in_causal_order(
    query: Expr, stated: Sequence[Node], others: Iterable[str], monotone: Iterable[tuple[str, str]]
) -> list[str]:
    """Return all variables named, in a likely causal order: conditions, treatments, outcomes.

    `stated` has the assumptions, and `others` has further names to include.
    """
    nodes = [node for root in (query, *stated) for node in postorder(root)]
    nodes += [
        n for node in nodes if isinstance(node, Effect) for n in postorder(expand(node, None))
    ]
    variables = [node for node in nodes if isinstance(node, Variable)]
    names = [v.name for node in stated if isinstance(node, Independence) for v in node.given]
    names += [node.variable for node in nodes if isinstance(node, (Setting, Symbol))]
    names += [*(variable.name for variable in variables), *others]
    causes = [(cause, v.name) for v in variables for cause in v.world.values if cause != v.name]
    caused = {name for _, name in causes}
    names.sort(key=caused.__contains__)
    with suppress(GraphError):
        return list(Diagram(names, [*causes, *monotone]).rank)
    return list(dict.fromkeys(names))
