"""`Fold`, the base class for evaluating an expression as a number, an array or a polynomial."""

from collections.abc import Hashable, Mapping
from fractions import Fraction
from types import MappingProxyType
from typing import Any, Generic

from causalsym.errors import QueryError
from causalsym.language import expressions as e
from causalsym.language.node import Recursion, T, run
from causalsym.language.terms import Expr, Symbol

Scope = Mapping[Symbol, Any]
"""What symbols stand for at one place in a formula. The values must be hashable."""

NO_SCOPE: Scope = MappingProxyType({})


class Fold(Generic[T]):
    """A bottom-up evaluation of an expression, with one method to override for each kind of node.

    A node whose method is not overridden raises an error. A shared part is evaluated once for each
    meaning of its free symbols, and depth uses no call stack. To handle sums, override `total` if
    the bound symbols need values, and `summed` otherwise.
    """

    def __init__(self) -> None:
        self._folded: dict[Hashable, T] = {}

    def __call__(self, root: Expr, scope: Scope = NO_SCOPE) -> T:
        return run(self.value(root, scope))

    def value(self, node: Expr, scope: Scope = NO_SCOPE) -> Recursion[T]:
        """Evaluate `node` with its free symbols as in `scope`, and cache the result."""
        seen = [(s, scope[s]) for s in e.free_symbols(node) if s in scope] if scope else ()
        key = (node, *seen) if seen else node
        if key not in self._folded:
            self._folded[key] = yield from self._evaluate_uncached(node, scope)
        return self._folded[key]

    def _evaluate_uncached(self, node: Expr, scope: Scope) -> Recursion[T]:
        """Evaluate the operands of `node`, and pass them to the method for its kind."""
        if node.is_leaf:
            return self.number(node.value) if type(node) is e.Number else self.leaf(node, scope)
        if type(node) is e.Sum:
            return (yield from self.total(node, scope))
        parts = []
        for operand in node.operands:
            parts.append((yield self.value(operand, scope)))
        match node:
            case e.Add():
                return self.add(node, parts)
            case e.Negate():
                return self.negate(node, parts[0])
            case e.Product():
                return self.multiply(node, parts)
            case e.Ratio():
                return self.divide(node, parts[0], parts[1])
            case e.Operation():
                return self.operation(node, parts)
        raise self.refusal(node)

    def refusal(self, node: Expr) -> Exception:
        """Return the error to raise for a node that this fold cannot evaluate."""
        noun = node.noun if isinstance(node, e.Operation) else f"a {type(node).__name__}"
        return QueryError(f"{noun} has no meaning here")

    def number(self, value: Fraction) -> T:
        raise self.refusal(e.Number(value))

    def leaf(self, node: Expr, scope: Scope) -> T:
        """Evaluate a probability, a mean, an indicator, a symbol, a parameter or a named effect."""
        raise self.refusal(node)

    def add(self, node: e.Add, terms: list[T]) -> T:
        raise self.refusal(node)

    def negate(self, node: e.Negate, operand: T) -> T:
        raise self.refusal(node)

    def multiply(self, node: e.Product, factors: list[T]) -> T:
        raise self.refusal(node)

    def divide(self, node: e.Ratio, numerator: T, denominator: T) -> T:
        raise self.refusal(node)

    def operation(self, node: e.Operation, operands: list[T]) -> T:
        """Evaluate a comparison, a max or any other function of the operands."""
        raise self.refusal(node)

    def total(self, node: e.Sum, scope: Scope) -> Recursion[T]:
        """Evaluate a `Sum`. The default folds its body once, symbols unset, and calls `summed`."""
        outer = {s: v for s, v in scope.items() if s not in node.bound} if scope else scope
        return self.summed(node, (yield self.value(node.body, outer)))

    def summed(self, node: e.Sum, body: T) -> T:
        """Return the value of a `Sum`, given the value of its body."""
        raise self.refusal(node)
