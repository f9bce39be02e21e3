"""The levels that a model needs for a comparison, such as `Y > 50`, to go both ways."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise

from causalsym.language import expressions as e
from causalsym.language.node import Node, postorder
from causalsym.language.terms import Level, Symbol, as_level


def thresholds(root: Node) -> Iterator[tuple[str, Level, int]]:
    """Yield (variable, number, step) for each comparison of a variable with a number in `root`.

    `step` is 1 or -1: the comparison has different truth values at `number` and `number + step`.
    """
    for node in (node for node in postorder(root) if isinstance(node, e.Relation)):
        for turn in (1, -1):
            side, other = node.operands[::turn]
            sign, size = (-1, other.operand) if isinstance(other, e.Negate) else (1, other)
            if isinstance(side, Symbol) and isinstance(size, e.Number) and size.value < 2**50:
                yield (
                    side.variable,
                    as_level(sign * size.value),
                    -turn if node.sign == ">=" else turn,
                )


def midpoints(root: Node) -> Iterator[tuple[str, Level]]:
    """Yield (variable, midpoint) for two thresholds at most 1 apart, as in `0 < C < 1`."""
    marks = sorted({(name, Fraction(str(level)), step) for name, level, step in thresholds(root)})
    for (name, low, up), (other, high, down) in pairwise(marks):
        if name == other and up > down and high - low <= 1:
            yield name, as_level((low + high) / 2)


def shifted_level(level: Level, step: int) -> Level:
    """Return the numeric level `level + step`, computed exactly."""
    return as_level(Fraction(str(level)) + step)
