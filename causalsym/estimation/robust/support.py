"""Finds positivity violations: values at which a regression is read, but which its rows lack.

Such a "hole" arises from a contraindication or an age limit. The "group" is the rows that the
regression is fitted to, and its "readers" are the rows at which it predicts. No weight makes up for
a hole, and no residual shows that the regression is wrong there. A smooth model of the weights
hides the hole, since it never gives a probability of 0.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from causalsym.estimation.regressions.rows import Rows
from causalsym.estimation.regressions.study import Study
from causalsym.tables.levels import Codes, Floats, cell_text

_BEYOND_CHANCE = 5
"""A level's absence from the group is no accident if this many units were expected to have it."""
_AT_THE_EDGE = 20
"""As `_BEYOND_CHANCE`, for values past the group's range. Higher, as confounding thins tails."""
_HARMLESS = 0.25
"""Holes are harmless if their share of the population is under this constant / sqrt(rows).

Predictions that are off by two standard deviations there add half a standard error of bias.
"""
_NAMED = 5


@dataclass
class _Edge:
    """One end of the group's range in a continuous column. Values are multiplied by `sign`."""

    sign: int
    end: float
    start: float
    """The least value among the group's `_AT_THE_EDGE` most extreme units."""
    units: int
    """The number of the group's units from `start` to `end`."""
    near: int = 0
    """The number of reader units from `start` to `end`."""
    beyond: int = 0
    """The number of reader units past `end`."""
    weight: float = 0.0
    """The total weight of the readers past `end`."""


class Support:
    """The values that a group has in the columns `names`, and a tally of readers outside them.

    `own` is the group's rows, and `units` gives the unit or cluster of each.
    """

    def __init__(self, study: Study, names: tuple[str, ...], own: Rows, units: Codes) -> None:
        self._study, self._rows, self._readers, self._weight = study, len(own), 0, 0.0
        self._seen: dict[str, Floats] = {}
        self._edges: dict[str, list[_Edge]] = {}
        self._unseen: dict[str, dict[float, Floats]] = {}
        """For each column and level that the group lacks: the readers' weight and unit count."""
        for name in names if len(own) else ():
            column = study.column(own, name)
            if study.is_continuous(name):
                self._edges[name] = [_edge(sign, column, units) for sign in (-1, 1)]
            else:
                self._seen[name] = np.unique(column)
                self._unseen[name] = defaultdict(lambda: np.zeros(2))

    def add(self, readers: Rows, units: Codes) -> None:
        """Tally one fold's readers, each with its unit, against the group's levels and ranges."""
        self._readers += len(readers)
        self._weight += readers.weights.sum()
        for name, seen in self._seen.items():
            column = self._study.column(readers, name)
            for entry in np.setdiff1d(column, seen).tolist():
                has = column == entry
                self._unseen[name][entry] += readers.weights[has].sum(), _count_distinct(units[has])
        for name, edges in self._edges.items():
            column = self._study.column(readers, name)
            for edge in edges:
                far = np.flatnonzero(edge.sign * column >= edge.start)
                beyond = edge.sign * column[far] > edge.end
                edge.near += _count_distinct(units[far[~beyond]])
                edge.beyond += _count_distinct(units[far[beyond]])
                edge.weight += readers.weights[far[beyond]].sum()

    def harmful_holes(self, importance: float) -> tuple[float, str] | None:
        """Return the first column's holes that could bias the estimate, or None if none could.

        The pair is their share of the population and a description, such as "age > 80".
        `importance`, from 0 to 1, is how much the regression counts in the estimate.
        """
        size = min(self._rows, self._readers)
        for holes in self._significant_holes(size):
            if sum(holes.values()) * importance * np.sqrt(size) > _HARMLESS * self._weight:
                widest = sorted([h for h in holes if holes[h]], key=lambda hole: -holes[hole])
                if len(widest) > _NAMED + 1:
                    widest[_NAMED:] = [f"one of {len(widest) - _NAMED:,} other levels"]
                return sum(holes.values()) / self._weight, " or ".join(widest)
        return None

    def _significant_holes(self, size: int) -> list[dict[str, float]]:
        """Return for each column the holes too large for chance, as {description: weight}.

        `size` is the smaller of the numbers of group rows and of readers.
        """
        of_levels = [
            {
                cell_text([(name, self._study.level(name, entry))]): weight
                for entry, (weight, units) in unseen.items()
                if units * size >= _BEYOND_CHANCE * self._readers
            }
            for name, unseen in self._unseen.items()
        ]
        return of_levels + [
            {
                f"{name} {'>' if edge.sign > 0 else '<'} {edge.sign * edge.end + 0:g}": edge.weight
                for edge in edges
                if edge.beyond * min(edge.units / (edge.near or 1), 1) >= _AT_THE_EDGE
            }
            for name, edges in self._edges.items()
        ]


def _edge(sign: int, column: Floats, units: Codes) -> _Edge:
    """Return the upper (`sign` 1) or lower (`sign` -1) end of the group's range in `column`."""
    furthest = np.full(units.max() + 1, -np.inf)
    np.maximum.at(furthest, units, sign * column)
    last = np.partition(furthest, max(len(furthest) - _AT_THE_EDGE, 0))[-_AT_THE_EDGE:]
    return _Edge(sign, last.max(), last.min(), int(np.count_nonzero(furthest >= last.min())))


def _count_distinct(units: Codes) -> int:
    return len(np.unique(units))
