"""Measures overlap (positivity) from the one-step estimator's weights, and refuses poor overlap.

A "group" is the rows that have the levels at which a regression is read, such as the treated. Its
weights make it stand for a "population": the rows at which the regression's predictions are used.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from causalsym.errors import DataError
from causalsym.estimation.regressions.nesting import Reading
from causalsym.estimation.regressions.rows import Rows
from causalsym.estimation.robust.support import Support
from causalsym.render.prose import listed
from causalsym.tables.levels import Codes, Floats, cell_text

_FEWEST_ROWS, _FEWEST_CLUSTERS = 10, 2
"""The least effective size of a weighted group. Few clusters leave few degrees of freedom."""
_LEAST_OUTSIDE = 0.01
_SMOOTHER = '. If your classifier predicts 0 or 1, pass a smoother one or learner="flexible"'


@dataclass(frozen=True)
class Overlap:
    """Overlap diagnostics for one weighted group of rows in a one-step estimate.

    No weight is clipped.
    """

    group: str
    """The group's name, such as "rows of the data with A=1". With clusters, sizes count those."""
    given: tuple[str, ...]
    """The columns that the weights balance."""
    rows: int
    effective: float
    """The number of equally weighted rows that would be as precise."""
    largest: float
    """The heaviest row's share of the group's weight."""
    outside: float
    """The share of the population that would need a larger weight than any of these rows has."""

    def sentence(self) -> str:
        return (
            f"Weighted for {listed(self.given)}, the {self.rows:,} {self.group} are worth "
            f"{self.effective:,.0f}. The heaviest has {self.largest:.1%} of the weight, and "
            f"{self.outside:.1%} of the population is beyond their reach."
        )


@dataclass
class Tally:
    """Running totals of one reading's weights over the folds, from which its `Overlap` is made."""

    reading: Reading
    is_clustered: bool = False
    has_own_classifier: bool = False
    rows: int = 0
    total: float = 0.0
    """The sum of the units' absolute weights. `squares` sums their squares."""
    squares: float = 0.0
    heaviest: float = 0.0
    max_weight: float = 0.0
    """The largest weight, before a row's own survey weight."""
    population_weight: float = 0.0
    """The total weight of the population that the group has to stand for."""
    beyond: list[tuple[Floats, Floats]] = field(default_factory=list)
    """Pairs of arrays: needed weights above `max_weight`, and the population weight of each."""
    support: Support | None = None

    @property
    def group(self) -> str:
        at, label = self.reading.at, self.reading.regression.frame.label
        return (
            f"{'clusters' if self.is_clustered else 'rows'} of {label}"
            + f" with {cell_text(at)}" * bool(at)
        )

    @property
    def _advice(self) -> str:
        at = self.reading.at
        return (
            "Leave out the people that this group cannot stand for, "
            + f"ask about those with {cell_text(at)} alone, as ETT does, " * (len(at) == 1)
            + 'or pass learner="linear" or a model formula, which extrapolate'
        )

    def add(self, weights: Floats, shares: Floats, units: Codes) -> None:
        """Record one fold's rows of the group.

        Each row has an estimated weight, a share of its frame, and the index of its unit.
        """
        self.refuse_if_infinite(weights)
        sizes = np.bincount(units, np.abs(weights * shares))
        self.rows += int(np.count_nonzero(np.bincount(units)))
        self.total += float(sizes.sum())
        self.squares += float(sizes @ sizes)
        self.heaviest = max(self.heaviest, float(sizes.max(initial=0)))
        self.max_weight = max(self.max_weight, float(np.abs(weights).max(initial=0)))

    def add_population(self, shares: Floats, weights: Floats) -> None:
        """Record one fold's rows of the population, which use the regression's predictions.

        `shares` is how much each row counts, and `weights` what a group row like it would weigh.
        """
        self.population_weight += np.abs(shares).sum()
        far = (np.abs(weights) > self.max_weight * (1 + 1e-9)) & (shares != 0)
        self.beyond.append((np.abs(weights[far]), np.abs(shares[far])))

    def refuse_if_empty(self, rows: Rows) -> None:
        if not len(rows):
            raise DataError(f"a few rows carry this estimate: one fold has all the {self.group}")

    def refuse_if_infinite(self, weights: Floats) -> None:
        if not np.isfinite(weights).all():
            raise DataError(
                f"one of the {self.group} has an estimated chance of 0 given "
                f"{listed(self.reading.reads)}, and so an infinite weight, as when no other row "
                f"of the group is like it. {self._advice}" + _SMOOTHER * self.has_own_classifier
            )

    def refuse_lacking_values(self, importance: float) -> None:
        """Raise `DataError` if enough of the population has values that no row of the group has.

        `importance` is as in `summary`.
        """
        if found := self.support and self.support.harmful_holes(importance):
            share, lack = found
            percent = float(f"{100 * share:.2g}")
            raise DataError(
                f"there is too little overlap: {percent:g}% of the population has {lack}, "
                f"and none of the {self.rows:,} {self.group} does. {self._advice}"
            )

    def summary(self, importance: float) -> Overlap | None:
        """Return the group's overlap, or None if nothing has weight. Raise `DataError` if poor.

        `importance`, from 0 to 1, is the most that the reading's outermost mean counts for in the
        estimate. It scales the thresholds, and 0 turns the refusals off.
        """
        if not self.population_weight and not self.total:
            return None
        needed, shares = (np.concatenate([[0], *[p[i] for p in self.beyond]]) for i in (0, 1))
        outside, impossible = (
            shares[far].sum() / (self.population_weight or 1)
            for far in (needed > self.max_weight * (1 + 1e-9), np.isinf(needed))
        )
        effective, given = self.total**2 / (self.squares or 1), tuple(self.reading.reads)
        largest = self.heaviest / (self.total or 1)
        # By chance alone, the share beyond m rows is under 3 / sqrt(m), even if overlap is poor.
        allowed = max(_LEAST_OUTSIDE, 3 / np.sqrt(self.rows or 1))
        if importance and (
            outside * importance > allowed or impossible * importance > _LEAST_OUTSIDE
        ):
            self.refuse_lacking_values(importance)  # Its message says whom to leave out.
            raise DataError(
                f"there is too little overlap: in {listed(given)}, {outside:.0%} of the population "
                f"is unlike any of the {self.rows:,} {self.group}. {self._advice}"
            )
        fewest = _FEWEST_CLUSTERS if self.is_clustered else _FEWEST_ROWS
        if effective < fewest * importance - 1e-9:
            how = f"weighted for {listed(given)}" if given else "with their weights"
            weighted = (
                f", and {how} they are worth {effective:.1f}, with "
                f"{largest:.0%} of the weight on one. {self._advice}"
            )
            few = f", and it takes {fewest}"
            raise DataError(
                f"a few rows carry this estimate: there are {self.rows:,} {self.group}"
                + (weighted if self.rows >= fewest else few)
            )
        return Overlap(self.group, given, self.rows, *map(float, (effective, largest, outside)))


def worst(found: Iterable[Overlap | None]) -> list[Overlap]:
    """Return the overlap with the least effective size for each group and set of columns.

    Overlaps that balance no column, or have even weights and nobody outside, are left out.
    """
    kept: dict[tuple[str, tuple[str, ...]], Overlap] = {}
    for each in found:
        if each and each.given and (each.effective < 0.999 * each.rows or each.outside):
            key = each.group, each.given
            kept[key] = min(kept.get(key, each), each, key=lambda overlap: overlap.effective)
    return list(kept.values())
