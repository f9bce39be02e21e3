"""Writing a vector as a combination of others with weights that are not negative, exactly."""

from collections.abc import Hashable, Mapping, Sequence
from fractions import Fraction

from causalsym.language.budget import Budget

Vector = Mapping[Hashable, Fraction]
_Row = dict[int, Fraction]
_TARGET = -1


def combination(columns: Sequence[Vector], target: Vector, budget: Budget) -> _Row | None:
    """Return weights >= 0 by which `columns` add up to `target`, or None if there are none.

    The result maps the position of each column used to its weight. This is the first phase of the
    simplex method, with Bland's rule against cycling.
    """
    by_key: dict[Hashable, _Row] = {}
    for place, column in [(_TARGET, target), *enumerate(columns)]:
        for key, value in column.items():
            by_key.setdefault(key, {})[place] = -value if target.get(key, 0) < 0 else value
    rows = list(by_key.values())
    basis = [len(columns) + at for at in range(len(rows))]
    costs: _Row = {}
    for row in rows:
        _add(costs, row, Fraction(1))
    while costs.get(_TARGET):
        gaining = [place for place, gain in costs.items() if gain > 0 and place != _TARGET]
        if not gaining:
            return None
        entering = min(gaining)
        _, _, at = min(
            (row.get(_TARGET, 0) / row[entering], basis[at], at)
            for at, row in enumerate(rows)
            if row.get(entering, 0) > 0
        )
        rows[at] = pivot = {place: value / rows[at][entering] for place, value in rows[at].items()}
        basis[at] = entering
        for row in (*rows, costs):
            if row is not pivot and entering in row:
                budget.spend(1 + len(pivot) // 4)
                _add(row, pivot, -row[entering])
    used = zip(basis, rows, strict=True)
    return dict(sorted((place, row[_TARGET]) for place, row in used if _TARGET in row))


def _add(row: _Row, other: _Row, times: Fraction) -> None:
    """Add `times` times `other` to `row` in place, dropping entries that become 0."""
    for place, value in other.items():
        if total := row.get(place, 0) + times * value:
            row[place] = total
        else:
            del row[place]
