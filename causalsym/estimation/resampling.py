"""The Bayesian bootstrap, drawn for cells in place of rows.

Each row's weight is exponential, so a cell of n rows weighs Gamma(n) and never empties. The
reweighted mean within a cell is independent of that weight. It is drawn from the Beta
distribution on the cell's range that has the right mean and variance, which is exact for an
outcome with two values. A survey's cells hold rows of nearly equal weight, by which the cell's
draw is multiplied.
"""

from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import cast

import numpy as np

from causalsym.errors import LimitError, QueryError
from causalsym.progress import Progress
from causalsym.tables.counting.cells import Cells, OutcomeSummary
from causalsym.tables.levels import Floats
from causalsym.tables.steps import Draw, Draws, as_counted

_BATCH_ENTRIES, _MOST_ENTRIES = 2_000_000, 20_000_000
_LEAST_BATCH = 8
"""Resamples share each pass through the rows, so long data get a few even at a cost in memory."""


def check_interval_options(
    confidence: object, resamples: int, seed: int, fewest: int = 0, most: int = 1_000_000
) -> None:
    """Refuse a user's arguments for an interval, which takes from `fewest` to `most` resamples."""
    if not isinstance(confidence, Real) or not 0 < float(confidence) < 1:
        raise QueryError(f"confidence must be between 0 and 1, not {confidence!r}")
    for name, number, least in (("seed", seed, 0), ("resamples", resamples, fewest)):
        if not isinstance(number, Integral) or number < least:
            raise QueryError(f"{name} must be a whole number, {least} or more, not {number!r}")
    if resamples > most:
        raise LimitError(f"resamples is limited to {most:,}")


def batch_for(size: int) -> int:
    """Return how many resamples to work on at once, if each holds `size` numbers."""
    return max(1, _BATCH_ENTRIES // size, min(_LEAST_BATCH, _MOST_ENTRIES // size))


def bootstrap(
    statistic: Callable[[Draws], Sequence[Floats]],
    samples: Sequence[Cells],
    *,
    resamples: int,
    batch: int,
    seed: int,
    progress: Progress,
    cluster: str | None,
) -> Floats:
    """Return a row of resampled values for each array that `statistic` returns.

    `statistic` is called with `batch` resamples at a time. The rows of one cluster share a random
    weight, across all the `samples`.
    """
    streams = [rng.spawn(2) for rng in np.random.default_rng(seed).spawn(len(samples))]
    results = []
    progress(0, resamples)
    for done in range(0, resamples, batch):
        size = min(batch, resamples - done)
        draws, shared = {}, None
        for cells, (for_weights, for_means) in zip(samples, streams, strict=True):
            counts = cast(Floats, cells.units)
            if cluster is not None and cluster in cells.codes:
                if shared is None:
                    shared = for_weights.standard_exponential((size, len(cells.levels[cluster])))
                weights = shared[:, cells.codes[cluster]] * cells.weights
                means = as_counted(cells).means
            else:
                weights = _gammas(counts, size, for_weights)
                weights *= cells.weights / counts
                means = _means(cells.outcome, counts, size, for_means) if cells.outcome else None
            draws[cells] = Draw(weights.T, means)
        results.append([np.broadcast_to(values, size) for values in statistic(draws)])
        progress(done + size, resamples)
    return np.concatenate(results, axis=1)


def _gammas(counts: Floats, size: int, rng: np.random.Generator) -> Floats:
    """Draw the total weight of each cell's units, for each of `size` resamples."""
    if (counts == 1).all():  # The same numbers, sooner.
        return rng.standard_exponential((size, len(counts)))
    return rng.standard_gamma(counts, (size, len(counts)))


def _means(outcome: OutcomeSummary, counts: Floats, size: int, rng: np.random.Generator) -> Floats:
    """Draw the outcome's mean in each cell, for each of `size` resamples."""
    means = np.repeat(outcome.mean[:, None], size, axis=1)
    varied = outcome.variance > 0
    low, width = outcome.low[varied], (outcome.high - outcome.low)[varied]
    share = (outcome.mean[varied] - low) / width
    variance = outcome.variance[varied] / (counts[varied] + 1) / width**2
    strength = np.maximum(share * (1 - share) / variance - 1, counts[varied])
    a, b = (np.maximum(part * strength, np.finfo(float).tiny) for part in (share, 1 - share))
    means[varied] = (low + width * rng.beta(a, b, (size, len(a)))).T
    return means
