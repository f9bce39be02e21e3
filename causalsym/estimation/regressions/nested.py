"""Writes formulas as arithmetic on a few means, each of which is a tree of regressions.

The plug-in and one-step estimators estimate the means, and this module combines them. A formula's
"parts" are its outermost sums, terms and constants.
"""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causalsym.errors import DataError, LimitError, QueryError
from causalsym.estimation.regressions.nesting import KnownFactor, Nest, Nesting, Reading
from causalsym.estimation.regressions.products import is_known, monomials_of, summed_inside
from causalsym.language.expressions import Add, Negate, Product, Ratio, Sum, parts_of
from causalsym.language.fold import NO_SCOPE, Fold, Scope
from causalsym.language.node import Node, Recursion, postorder, replace
from causalsym.language.terms import Expr, Level, Symbol
from causalsym.tables.margins import Table

Array = NDArray[Any]
"""One value for each resample, or a complex one for each direction of a derivative."""

MAX_DEPTH = 100
_ROUNDING = 1e-12


class NestedFormulas:
    """Formulas written as arithmetic on `means`, with all the regressions that those need.

    `values` gives the levels of the free symbols, and `tables` are the data that terms may read.
    """

    def __init__(
        self,
        formulas: Sequence[Expr],
        values: Mapping[Symbol, Level],
        tables: Sequence[Table],
        nesting: Nesting,
    ) -> None:
        self.formulas = formulas = list(map(_with_divisors_outside, formulas))
        self.offset = 0.0
        """The constant added to the first formula, to undo a shift of its outcome's origin."""
        self.parts: dict[Expr, Sequence[Nest]] = {
            node: nesting.nests(monomials_of(node, values, tables))
            for node in outer_parts(formulas)
        }
        """Each outermost sum or term, as a sum of products of means."""
        self.products = [items for nests in self.parts.values() for _, items in nests]
        items = dict.fromkeys(item for items in self.products for item in items)
        self.means = [item for item in items if isinstance(item, Reading)]
        """The outermost readings, each of which is a single number."""
        inner = dict.fromkeys(node for item in items for node in postorder(item))
        self.readings = [node for node in inner if isinstance(node, Reading)]
        """Every reading, each after those whose predictions it uses."""
        depths: dict[Node, int] = {}
        for reading in self.readings:
            depths[reading] = 1 + max([depths.get(i, 0) for i in reading.regression.inputs] or [0])
            if depths[reading] > MAX_DEPTH:
                raise LimitError(
                    f"the estimand nests more than {MAX_DEPTH} regressions, the limit for a learner"
                )
        self.known = [node for node in inner if isinstance(node, KnownFactor)]
        outer = dict.fromkeys(node for formula in formulas for node in postorder(formula, _is_part))
        self.divisors = [n.denominator for n in outer if isinstance(n, Ratio) and not is_known(n)]
        """The denominators that have to be estimated."""

    def values(
        self, means: Array, constant: Callable[[KnownFactor], float], formulas: Sequence[Expr]
    ) -> list[Array]:
        """Return the value of each of `formulas`, which are among this object's own or divisors.

        `means` has a row of values for each mean, and `constant` evaluates a known factor.
        """
        found = dict(zip(self.means, means, strict=True))
        ones = np.ones(means.shape[1:])

        def value_of(node: Expr) -> Array:
            return ones * _sum(
                [
                    prod([found[i] if isinstance(i, Reading) else constant(i) for i in items]) * c
                    for c, items in self.parts[node]
                ]
            )

        arithmetic = _Arithmetic(value_of)
        return [arithmetic(each) + self.offset * (each is self.formulas[0]) for each in formulas]


def _with_divisors_outside(formula: Expr) -> Expr:
    """Return `formula` with estimated divisors moved out of its sums, where they can be.

    So `sum_<y> 1[y > 0] (P(y, a) / P(a))` becomes a ratio of two means.
    """
    moved = {
        part: summed_inside(part, lambda symbol: True)
        for part in outer_parts([formula])
        if isinstance(part, Sum)
        and any(isinstance(p, Ratio) and not is_known(p.denominator) for p in parts_of(part))
    }
    return replace(formula, moved, _is_part)


def outer_parts(formulas: Sequence[Expr]) -> list[Expr]:
    """Return the distinct outermost sums, terms and constants of the formulas."""
    nodes = dict.fromkeys(node for formula in formulas for node in postorder(formula, _is_part))
    return [node for node in nodes if isinstance(node, Expr) and _is_part(node)]


def _is_part(node: Node) -> bool:
    """Whether `node` is a sum, a leaf or a known factor, at which the outer arithmetic stops."""
    return isinstance(node, Sum) or node.is_leaf or (isinstance(node, Expr) and is_known(node))


class _Arithmetic(Fold[Array]):
    """Evaluates the arithmetic that joins a formula's parts, whose values `value_of` gives."""

    def __init__(self, value_of: Callable[[Expr], Array]) -> None:
        super().__init__()
        self._value_of = value_of

    def value(self, node: Expr, scope: Scope = NO_SCOPE) -> Recursion[Array]:
        if _is_part(node):
            return self._value_of(node)
        return (yield from super().value(node, scope))

    def refusal(self, node: Expr) -> Exception:
        return QueryError(
            "a max, a min or a comparison of estimates has no valid interval: estimate each of "
            "its sides, or their difference"
        )

    def add(self, node: Add, terms: list[Array]) -> Array:
        return _sum(terms)

    def negate(self, node: Negate, operand: Array) -> Array:
        return -operand

    def multiply(self, node: Product, factors: list[Array]) -> Array:
        return np.asarray(prod(factors))

    def divide(self, node: Ratio, numerator: Array, denominator: Array) -> Array:
        if not denominator.real.all():
            raise DataError("the formula divides by a quantity that the regressions estimate as 0")
        return np.asarray(numerator / denominator)


def _sum(terms: Sequence[Any]) -> Array:
    """The sum of the terms; exactly 0 if they cancel but for rounding."""
    total = np.asarray(sum(terms))
    cancels = abs(total.real) <= _ROUNDING * sum(abs(np.real(term)) for term in terms)
    return np.asarray(total - total.real * cancels)
