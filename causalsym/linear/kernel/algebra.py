"""Exact arithmetic: integers modulo a prime, elimination, and formulas on any kind of number."""

from collections.abc import Hashable, Iterable, Mapping
from fractions import Fraction
from math import prod
from typing import Any

from causalsym.language import expressions as e
from causalsym.language.fold import Fold
from causalsym.language.terms import Expr

PRIME = 2**61 - 1

Scalar = Any
"""An exact number: a whole number, a `Fraction` or a `Residue`."""
Vector = Mapping[Any, Scalar]
"""A sparse vector: an entry that is left out is 0."""


class Residue(int):
    """An integer modulo `PRIME`.

    A polynomial whose value is a residue other than 0 is not the zero polynomial, and a matrix has
    at least the rank of its residues. The checks conclude nothing from a residue that is 0.
    """

    __slots__ = ()

    @staticmethod
    def of(value: int | Fraction) -> "Residue":
        """Return a whole number or a fraction modulo `PRIME`."""
        return Residue(value.numerator % PRIME) / value.denominator

    def __add__(self, other: int) -> "Residue":
        return Residue(int.__add__(self, other) % PRIME)

    def __mul__(self, other: int) -> "Residue":
        return Residue(int.__mul__(self, other) % PRIME)

    def __sub__(self, other: int) -> "Residue":
        return Residue(int.__sub__(self, other) % PRIME)

    def __rsub__(self, other: int) -> "Residue":
        return Residue(int.__rsub__(self, other) % PRIME)

    def __neg__(self) -> "Residue":
        return 0 - self

    def __truediv__(self, other: int) -> "Residue":
        if not other % PRIME:
            raise ZeroDivisionError
        return self * pow(other, -1, PRIME)

    __radd__, __rmul__ = __add__, __mul__


def dot(first: Vector, second: Vector) -> Scalar:
    return sum([entry * second[key] for key, entry in first.items() if key in second])


class Span:
    """The span of sparse vectors of fractions or residues, kept by Gaussian elimination.

    Entries outside `columns` are carried along, so they can record how a vector was combined.
    """

    def __init__(self, columns: Iterable[Hashable]) -> None:
        self._columns = list(columns)
        self.rows: dict[Any, dict[Any, Scalar]] = {}
        """The reduced rows, each under its pivot: the first column in which it is not 0."""

    def reduce(self, vector: Vector) -> dict[Any, Scalar]:
        """`vector`, less the combination of the rows that makes it 0 at every pivot."""
        rest = dict(vector)
        for pivot, row in self.rows.items():
            if rest.get(pivot):
                factor = rest[pivot] / row[pivot]
                for key, entry in row.items():
                    rest[key] = rest.get(key, 0) - factor * entry
        return {key: entry for key, entry in rest.items() if entry}

    def add(self, vector: Vector) -> dict[Any, Scalar] | None:
        """Add `vector` to the span, and return None if it raises the rank.

        If it depends on the earlier vectors, return its remainder, which lies outside `columns`.
        """
        rest = self.reduce(vector)
        for column in self._columns:
            if column in rest:
                self.rows[column] = rest
                return None
        return rest


class Arithmetic(Fold[Any]):
    """A fold that evaluates a formula by Python's operators.

    A subclass supplies the values of numbers and leaves.
    """

    def add(self, node: e.Add, terms: list[Any]) -> Any:
        return sum(terms)

    def negate(self, node: e.Negate, operand: Any) -> Any:
        return -operand

    def multiply(self, node: e.Product, factors: list[Any]) -> Any:
        return prod(factors)

    def divide(self, node: e.Ratio, numerator: Any, denominator: Any) -> Any:
        return numerator / denominator


def times(*factors: Expr) -> Expr:
    """Return the product of `factors`, flattened, with no factor 1 and with its sign in front."""
    signed = [f.operand if isinstance(f, e.Negate) else f for f in factors]
    parts = [part for factor in signed for part in e.factors_of(factor) if part is not e.ONE]
    if e.ZERO in parts:
        return e.ZERO
    is_negative = sum(isinstance(factor, e.Negate) for factor in factors) % 2
    return e.Negate(e.product(parts)) if is_negative else e.product(parts)


def plus(terms: Iterable[Expr]) -> Expr:
    """Return the sum of `terms`, leaving out any that is 0."""
    return e.add([term for term in terms if term is not e.ZERO])


MINUS = e.Negate(e.ONE)
