"""Exact linear algebra for the programme `min c.q` with `A q = p` and `q >= 0`.

Its value is the greatest `y.p` over the vertices y of `A'y <= c`, which do not depend on p. Each
ray r of that polyhedron gives `r.p <= 0`, and p has a solution exactly when it meets them all.
"""

from collections.abc import Sequence
from fractions import Fraction
from math import gcd, lcm
from operator import mul

from causalsym.language.budget import Budget

Vector = tuple[int, ...]
Weights = list[Fraction]


def _combined(a: int, first: Sequence[int], b: int, second: Sequence[int]) -> Vector:
    """`a first + b second`, scaled down to coprime integers."""
    total = [a * x + b * y for x, y in zip(first, second, strict=True)]
    divisor = gcd(*total) or 1
    return tuple([x // divisor for x in total])


def clear_denominators(values: Sequence[Fraction]) -> tuple[list[int], int]:
    """Clear the values' denominators. Return the integers, and the least multiplier."""
    scale = lcm(*[value.denominator for value in values])
    return [int(value * scale) for value in values], scale


class Span:
    """The linear span of some integer vectors, kept in echelon form."""

    def __init__(self) -> None:
        self._rows: list[tuple[int, Vector]] = []

    def remainder(self, vector: Sequence[int]) -> Vector | None:
        """Return the vector's remainder modulo the span, in coprime integers; None inside the span.

        Vectors that are positive multiples of each other modulo the span have equal remainders.
        """
        rest = _combined(1, vector, 0, vector)
        for pivot, row in self._rows:
            if rest[pivot]:
                sign = 1 if row[pivot] > 0 else -1
                rest = _combined(sign * row[pivot], rest, -sign * rest[pivot], row)
        return rest if any(rest) else None

    def add(self, vector: Sequence[int]) -> bool:
        """Add a vector, and return whether the span grew."""
        if rest := self.remainder(vector):
            self._rows.append((next(at for at, x in enumerate(rest) if x), rest))
        return rest is not None


def dual(
    rows: Sequence[Sequence[int]], costs: Sequence[Fraction], budget: Budget
) -> tuple[list[Weights], list[Weights]]:
    """The vertices and the rays of `A'y <= c`. The rows of A are independent."""
    integers, scale = clear_denominators(costs)
    cheapest: dict[Vector, int] = {}
    for column, cost in zip(zip(*rows, strict=True), integers, strict=True):
        cheapest[column] = min(cost, cheapest.get(column, cost))
    faces = [(cost, *[-x for x in column]) for column, cost in cheapest.items()]
    rays = _extreme_rays([(1, *[0] * len(rows)), *faces], budget)
    vertices = [[Fraction(x, t * scale) for x in y] for t, *y in rays if t]
    return vertices, [[*map(Fraction, y)] for t, *y in rays if not t]


def _extreme_rays(faces: Sequence[Vector], budget: Budget) -> list[Vector]:
    """The extreme rays of the pointed cone `face.x >= 0`, by the double description method."""
    size = len(faces[0])
    budget.spend(size**3)
    lines = [tuple([int(i == j) for j in range(size)]) for i in range(size)]
    rays: dict[Vector, int] = {}  # Each with a bit for every face on which it lies.
    for place, face in enumerate(faces):
        budget.spend(size * (len(rays) + len(lines)))
        bit, height = 1 << place, {x: sum(map(mul, face, x)) for x in (*lines, *rays)}
        if line := next((x for x in lines if height[x]), None):
            lines.remove(line)
            up, line = abs(height[line]), _combined(height[line], line, 0, line)
            lines = [_combined(up, x, -height[x], line) for x in lines]
            rays = {_combined(up, x, -height[x], line): on | bit for x, on in rays.items()}
            rays[line] = bit - 1
            continue
        kept = {x: on | bit * (not height[x]) for x, on in rays.items() if height[x] >= 0}
        above, below = ([x for x in rays if sign * height[x] > 0] for sign in (1, -1))
        budget.spend(len(above) * len(below))
        marks, fewest = list(rays.values()), size - len(lines) - 2
        for a in above:
            for b in below:
                if (shared := rays[a] & rays[b]).bit_count() >= fewest:
                    budget.spend(len(marks))
                    # Two rays are neighbours if no third lies on every face that both do.
                    if len([on for on in marks if on & shared == shared]) == 2:
                        kept[_combined(height[a], b, -height[b], a)] = shared | bit
        rays = kept
    return list(rays)
