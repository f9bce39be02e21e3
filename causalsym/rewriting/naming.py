"""Choosing names for the symbols that a rewrite introduces, such as the z of a new sum."""

from collections.abc import Container, Iterable
from typing import Any

from causalsym.language.diagram import Diagram
from causalsym.language.expressions import Sum, free_symbols, fresh
from causalsym.language.node import Node, postorder
from causalsym.language.one_world import Values, only
from causalsym.language.terms import Setting, Symbol, Value, Variable


class Naming:
    """Makes new symbols that differ from the query's own, so that a formula never shadows one."""

    def __init__(self, graph: Diagram | None, query: Node) -> None:
        self._graph = graph
        self._taken: set[Symbol] = set()
        self.treatments: dict[str, Value | None] = {}
        """Each variable that the query sets, with its value; None if a sum binds that value."""
        free = free_symbols(query)
        for node in postorder(query):
            if isinstance(node, Sum):
                self._taken.update(node.bound)
            elif isinstance(node, Setting) and not isinstance(node.value, Variable):
                usable = not isinstance(node.value, Symbol) or node.value in free
                self.treatments[node.variable] = node.value if usable else None
        self._taken.update(free)

    def new(self, name: str, *in_use: Container[Any]) -> Symbol:
        """Return a symbol for the variable `name` that is not in the query or in `in_use`."""
        plain = self._graph.symbol(name) if self._graph else Symbol(name, name.lower())
        return fresh(plain, self._taken, *in_use)

    def summed(self, names: Iterable[str], *around: Iterable[Value]) -> dict[str, Symbol]:
        """Return a new symbol to sum over for each of `names`, avoiding the values in `around`."""
        in_use = {value for values in around for value in values}
        return {name: self.new(name, in_use) for name in names}

    def any_value(self, name: str) -> Value:
        """Return an arbitrary value of `name`, for a result that does not depend on which.

        It is the value to which the query sets the variable, or else a new symbol.
        """
        return self.treatments.get(name) or self.new(name)

    def treatments_first(self, values: Values) -> Values:
        """Return `values` with the treatments first, as in P(y | x, w)."""
        return {**only(values, self.treatments), **values}
