"""Deciding whether a formula proved for discrete variables also reads as an integral.

For a continuous variable, a probability at a value stands for a density and a sum for an integral.
That reading is sound only if the summand holds the density exactly once.
"""

from fractions import Fraction
from functools import reduce

from causalsym.language import expressions as e
from causalsym.language.fold import Fold, Scope
from causalsym.language.terms import Expr, Symbol


def density_powers(expression: Expr, symbol: Symbol) -> set[int]:
    """Return the powers to which `expression` may hold a density in the value `symbol`.

    For the symbol z, `P(y | z) P(z)` gives {1} and `P(z | x) / P(z)` gives {0}. The set is empty if
    added terms have no power in common. A sum over `symbol` reads as an integral only with power 1.
    """
    return _DensityPowers(symbol)(expression)


class _DensityPowers(Fold[set[int]]):
    def __init__(self, symbol: Symbol) -> None:
        super().__init__()
        self._symbol = symbol

    def number(self, value: Fraction) -> set[int]:
        return {0}

    def leaf(self, node: Expr, scope: Scope) -> set[int]:
        match node:
            case e.Probability():
                return {int(any(event.value is self._symbol for event in node.events))}
            case e.Parameter() | e.Indicator() if self._symbol in e.free_symbols(node):
                return {0, 1}  # A policy's density, or all its mass at one point.
        return {0}

    def add(self, node: e.Add, terms: list[set[int]]) -> set[int]:
        return set.intersection(*terms)

    def negate(self, node: e.Negate, operand: set[int]) -> set[int]:
        return operand

    def multiply(self, node: e.Product, factors: list[set[int]]) -> set[int]:
        return reduce(lambda left, right: {a + b for a in left for b in right}, factors)

    def divide(self, node: e.Ratio, numerator: set[int], denominator: set[int]) -> set[int]:
        return {a - b for a in numerator for b in denominator}

    def operation(self, node: e.Operation, operands: list[set[int]]) -> set[int]:
        if isinstance(node, e.Extreme):
            return set.intersection(*operands)
        return {0} if isinstance(node, e.Relation) else {0}.intersection(*operands)

    def summed(self, node: e.Sum, body: set[int]) -> set[int]:
        return {0} if self._symbol in node.bound else body
