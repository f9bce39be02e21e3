"""Turning a mechanism's probabilities into response types that are monotone in every unit.

One uniform draw is shared by all cells, and each cell reads it through its own cumulative
probabilities. So each single world keeps its distribution. A *rising port* is an input in which the
variable must be monotone.
"""

import random
from bisect import bisect_right
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate, pairwise, product
from math import lcm

from causalsym.countermodels.pairs.gadgets import Vector
from causalsym.countermodels.pairs.scenes import Scene
from causalsym.countermodels.pairs.wiring import Signal, Wiring

_FINEST_GRID = 64

Step = tuple[int, int]
"""The indices of two cells; in no unit may the second's response be below the first's."""


def rising_ports(scene: Scene, name: str) -> list[int]:
    """Return the indices of the ports in which the mechanism of `name` must be monotone."""
    return [at for at, cause in enumerate(scene.ports[name]) if (cause, name) in scene.rising]


def ordered_cells(scene: Scene, name: str, signals: Sequence[Signal]) -> list[Step]:
    """Return the pairs of cells of `name` that differ by one level at one rising port.

    The other ports must be equal, unless the instance says that the rising port outweighs them.
    """
    rising = rising_ports(scene, name)
    cells: dict[tuple[int, ...], list[int]] = {}
    for at, (ports, coins) in enumerate(signals if rising else ()):
        others = (
            [] if scene.instance.outweighs else [v for i, v in enumerate(ports) if i not in rising]
        )
        cells.setdefault((*[ports[i] for i in rising], *others, *coins.values()), []).append(at)
    found: list[Step] = []
    for key, lower in cells.items():
        for at in range(len(rising)):
            higher = cells.get((*key[:at], key[at] + 1, *key[at + 1 :]), [])
            scene.work.spend(20 * len(lower) * len(higher))
            found += product(lower, higher)
    return found


def is_stochastically_ordered(table: Sequence[Vector], ordered: Sequence[Step]) -> bool:
    """Whether the second cell of each pair in `ordered` stochastically dominates the first."""
    return all(
        below >= above
        for low, high in ordered
        for below, above in zip(accumulate(table[low]), accumulate(table[high]), strict=True)
    )


def couple(
    tables: Sequence[Sequence[Vector]],
    ordered: Sequence[Step],
    wiring: Wiring,
    rng: random.Random | None,
) -> tuple[str, list[list[int]]]:
    """Couple the cells of `tables` through one new exogenous variable, keeping the pairs `ordered`.

    Returns that variable's name, and each table as level indices with the variable as last input.
    With `rng` the monotone coupling is random; without, it is the quantile coupling.
    """
    sums = [[list(accumulate(cell)) for cell in table] for table in tables]
    cuts = sorted({Fraction(0), *[top for table in sums for tops in table for top in tops]})
    if rng and (whole := lcm(*[cut.denominator for cut in cuts])) <= _FINEST_GRID:
        cuts = [Fraction(at, whole) for at in range(whole + 1)]
    wiring.charge_for_table(len(cuts) * len(tables[0]))
    widths = [high - low for low, high in pairwise(cuts)]
    rows = []
    for table in sums:
        places = [[bisect_right(tops, start) for start in cuts[:-1]] for tops in table]
        if rng:
            _shuffle_responses(places, widths, ordered, rng)
        rows += places
    chances: dict[tuple[int, ...], Fraction] = {}
    for response, width in zip(zip(*rows, strict=True), widths, strict=True):
        chances[response] = chances.get(response, 0) + width
    states = sorted(chances)
    cells = [state[at] for at in range(len(rows)) for state in states]
    size = len(cells) // len(tables)
    noise = wiring.add_noise([chances[state] for state in states])
    return noise, [cells[start : start + size] for start in range(0, len(cells), size)]


def _shuffle_responses(
    places: list[list[int]], widths: Sequence[Fraction], ordered: Sequence[Step], rng: random.Random
) -> None:
    """Randomly swap each cell's responses between equally likely states, keeping monotonicity.

    `places[cell][state]` is a level's index, and is changed in place. `widths` has the states'
    probabilities.
    """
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
