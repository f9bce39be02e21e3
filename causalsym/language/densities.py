"""Deciding whether a formula proved for discrete variables also reads as an integral.

For a continuous variable, a probability at a value stands for a density and a sum for an integral.
That reading is sound only if the summand holds the density exactly once.
"""

from causalsym.language import expressions as e
from causalsym.language.node import Node, postorder
from causalsym.language.terms import Expr, Symbol


def density_powers(expression: Expr, symbol: Symbol) -> set[int]:
    """Return the powers to which `expression` may hold a density in the value `symbol`.

    For the symbol z, `P(y | z) P(z)` gives {1} and `P(z | x) / P(z)` gives {0}. The set is empty if
    added terms have no power in common. A sum over `symbol` reads as an integral only with power 1.
    """
    found: dict[Node, set[int]] = {}
    for part in postorder(expression, e.is_leaf):
        match part:
            case e.Probability():
                powers = {int(any(event.value is symbol for event in part.events))}
            case e.Parameter() | e.Indicator() if symbol in e.free_symbols(part):
                powers = {0, 1}  # A policy's density, or all its mass at one point.
            case e.Product():
                powers = {0}
                for factor in part.operands:
                    powers = {a + b for a in powers for b in found[factor]}
            case e.Ratio():
                powers = {a - b for a in found[part.numerator] for b in found[part.denominator]}
            case e.Sum() if symbol not in part.bound:
                powers = found[part.body]
            case e.Add() | e.Negate() | e.Extreme():
                powers = set.intersection(*[found[operand] for operand in part.operands])
            case _:
                powers = {0}
        found[part] = powers
    return found[expression]
