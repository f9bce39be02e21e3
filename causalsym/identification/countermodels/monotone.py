"""Turning cells of probabilities into responses that never fall, in any unit.

One uniform draw is shared by all cells, and each cell reads it through its own cumulative
probabilities. Single worlds see the same probabilities as before.
"""

import random
from bisect import bisect_right
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate, pairwise
from math import lcm

from causalsym.identification.countermodels.gadgets import Vector
from causalsym.identification.countermodels.wiring import Signal

_FINEST_GRID = 64

Step = tuple[int, int]
"""Two cells, of which the second may not respond below the first."""


def steps(signals: Sequence[Signal], rising: Sequence[int]) -> list[Step]:
    """The cells that differ only in that one port of `rising` is one level higher."""
    cells: dict[tuple[object, ...], list[int]] = {}
    for at, signal in enumerate(signals):
        cells.setdefault((*signal.ports, *signal.coins.values()), []).append(at)
    return [
        (low, high)
        for key, lower in cells.items()
        for port in rising
        for high in cells.get(
            (*key[:port], signals[lower[0]].ports[port] + 1, *key[port + 1 :]), ()
        )
        for low in lower
    ]


def can_rise(table: Sequence[Vector], ordered: Sequence[Step]) -> bool:
    return all(
        below >= above
        for low, high in ordered
        for below, above in zip(accumulate(table[low]), accumulate(table[high]), strict=True)
    )


def cuts(tables: Sequence[Sequence[Vector]], evenly: bool) -> list[Fraction]:
    """Where the draw, from 0 to 1, is cut into the states of an exogenous variable."""
    needed = {Fraction(0), *[p for table in tables for cell in table for p in accumulate(cell)]}
    whole = lcm(*[p.denominator for p in needed])
    if evenly and whole <= _FINEST_GRID:
        return [Fraction(at, whole) for at in range(whole + 1)]
    return sorted(needed)


def responses(table: Sequence[Vector], grid: Sequence[Fraction]) -> list[list[int]]:
    """For each cell, the place of its level in each state."""
    sums = [list(accumulate(cell)) for cell in table]
    return [[bisect_right(tops, start) for start in grid[:-1]] for tops in sums]


def shuffle(
    places: list[list[int]], grid: Sequence[Fraction], ordered: Sequence[Step], rng: random.Random
) -> None:
    """Swap a cell's responses in equally likely states, wherever no response then falls."""
    widths = [high - low for low, high in pairwise(grid)]
    around: list[list[Step]] = [[] for _ in places]
    for step in ordered:
        for cell in step:
            around[cell].append(step)
    for cell, row in enumerate(places):
        for _ in range(2 * len(widths)):
            a, b = rng.randrange(len(widths)), rng.randrange(len(widths))
            if row[a] != row[b] and widths[a] == widths[b]:
                row[a], row[b] = row[b], row[a]
                if any(places[lo][s] > places[hi][s] for lo, hi in around[cell] for s in (a, b)):
                    row[a], row[b] = row[b], row[a]
