"""Making assumed independences and equalities hold by cancellation, with every edge kept.

Removing edges makes more true than was assumed: Y ⫫ A then comes with Y ⫫ A | B, and ignorability
in one stratum with ignorability in all. The models here are unfaithful to their graphs instead.

An assumption is usually linear in the table of the last variable that it names, and holds if that
table is flat, that is, the same in every row. So the table is flattened, and then moved in a random
direction along which the assumption stays true. The caller checks the model that comes out.
"""

import random
from collections.abc import Hashable, Iterator, Sequence
from fractions import Fraction
from math import gcd, lcm
from operator import mul

from causalsym.language.diagram import Diagram
from causalsym.language.expressions import free_symbols, subtract
from causalsym.language.statements import Equality, Independence
from causalsym.models.evaluation import evaluate_each
from causalsym.models.finite import FiniteModel, in_proportion
from causalsym.models.premises import assignments, dependence
from causalsym.rewriting.response_types import names_in

MAX_DIRECTIONS = 20
"""The most directions tried for one table. One more is needed than there are equations."""
_GAPS_OF_AN_EQUATION = 8
"""At most about so many gaps say the same: the four cells of a 2 by 2 table, in two worlds."""

Statement = Independence | Equality
_Vector = dict[Hashable, int]
_Row = tuple[_Vector, _Vector]
"""The gaps of a combination of directions, and the weight of each direction in it."""


def with_cancellation(
    model: FiniteModel, stated: Sequence[Statement], graph: Diagram | None, rng: random.Random
) -> FiniteModel | None:
    """Return the model with new tables that are meant to make `stated` hold, or None if none fit.

    `graph` defines named effects.
    """
    rank = model.wiring.rank
    by_last: dict[str, list[Statement]] = {}
    for statement in stated:
        if names := names_in(statement):
            by_last.setdefault(max(names, key=rank.__getitem__), []).append(statement)
    # A table changes nothing above it, so the statements about causes are met first.
    for name in sorted(by_last, key=rank.__getitem__):
        if not (solved := _with_solved_table(model, name, by_last[name], graph, rng)):
            return None
        model = solved
    return model


def _with_solved_table(
    model: FiniteModel,
    name: str,
    stated: Sequence[Statement],
    graph: Diagram | None,
    rng: random.Random,
) -> FiniteModel | None:
    """Return the model with a positive, uneven table for `name` that meets `stated` if linear."""
    table, count = model.variables[name].table, len(model.levels(name))
    is_condition = any(name in _conditions(s) for s in stated if isinstance(s, Independence))
    if is_condition or not all(isinstance(cell, tuple) for cell in table):
        return None

    def moved(direction: Sequence[int]) -> FiniteModel:
        """The flat table, moved by `direction` until some chance has changed by four fifths."""
        most = max(map(abs, direction)) or 1
        cells = [5 * most + 4 * change for change in direction]
        rows = [in_proportion(*cells[at : at + count]) for at in range(0, len(cells), count)]
        return model.with_table(name, rows)

    def gaps(direction: Sequence[int]) -> tuple[_Vector, int]:
        """The gaps that are not 0, as whole numbers, and their common denominator."""
        found = {key: gap for key, gap in _gaps(moved(direction), stated, graph) if gap}
        whole = lcm(*[gap.denominator for gap in found.values()])
        return {
            key: gap.numerator * (whole // gap.denominator) for key, gap in found.items()
        }, whole

    if gaps([0] * (len(table) * count))[0]:
        return None
    # Gaussian elimination on the gaps, until those of a new direction depend on the earlier ones.
    directions: list[list[int]] = []
    basis: list[_Row] = []
    for place in range(MAX_DIRECTIONS):
        changes = [1, -1, *[0] * (count - 2)]
        directions.append([change for _ in table for change in rng.sample(changes, count)])
        left, whole = gaps(directions[-1])
        if len(left) > _GAPS_OF_AN_EQUATION * MAX_DIRECTIONS:
            return None
        weights: _Vector = {place: whole}
        for row in basis:
            left, weights = _eliminated((left, weights), row)
        if left:
            basis.append((left, weights))
            continue
        shares = [weights.get(at, 0) for at in range(len(directions))]
        total = [sum(map(mul, shares, own)) for own in zip(*directions, strict=True)]
        if any(total):
            return moved(total)
    return None


def _conditions(stated: Independence) -> list[str]:
    """Return the names of the variables that an independence conditions on."""
    return [v.name for v in (*stated.given, *(event.variable for event in stated.at))]


def _gaps(
    model: FiniteModel, stated: Sequence[Statement], graph: Diagram | None
) -> Iterator[tuple[Hashable, Fraction]]:
    """Yield numbers that are all 0 if `stated` holds, each under a key that no table changes."""
    for statement in stated:
        every = assignments(model, free_symbols(statement))
        if isinstance(statement, Independence):
            for at, values in enumerate(every):
                for cell, gap in dependence(model, statement, values):
                    yield (statement, at, cell), gap
        else:
            gaps = enumerate(evaluate_each(model, subtract(*statement.fields), every, graph))
            yield from (((statement, at), x) for at, x in gaps if isinstance(x, Fraction))


def _eliminated(row: _Row, known: _Row) -> _Row:
    """Return a positive multiple of `row` less one of `known`, without the first gap of `known`."""
    pivot, size = next(iter(known[0].items()))
    if not (share := row[0].get(pivot, 0) * (1 if size > 0 else -1)):
        return row
    left, weights = (
        {key: abs(size) * own.get(key, 0) - share * other.get(key, 0) for key in own | other}
        for own, other in zip(row, known, strict=True)
    )
    common = gcd(*weights.values(), *left.values())
    left, weights = ({key: x // common for key, x in part.items() if x} for part in (left, weights))
    return left, weights
