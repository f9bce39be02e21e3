"""Finds steps ("65 or older"), cycles (seasons) and surfaces (a map) for the flexible learner.

They become terms of its smooth model. Splines in single columns blur them, and leave too thin a
residual for boosting to find. The outcome's model and the weights then err at the same place, which
biases the estimate.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from causalsym.tables.levels import Codes, Floats

_LEAVES, _FEWEST_IN_A_LEAF, _SAMPLE = 6, 25, 5_000
_BEYOND_CHANCE = 4
"""The standard errors that a step must exceed. High, since a tree picks the best of many."""
_BINS, _FINER, _SLOWEST = 512, 16, 2
_LEAST_POWER = 14
"""The least periodogram power of a cycle. Noise reaches it at one frequency in a million."""
_GRID, _MOST_AXES = 8, 20


def step_indicators(design: Floats, target: Floats, seed: int) -> Callable[[Floats], Floats]:
    """Return a function from rows to candidate steps: 0/1 indicators of the nodes of two trees.

    One small tree is fitted to the target, and the other to the residuals of a linear fit.
    """
    from sklearn.tree import DecisionTreeRegressor

    some = slice(None, None, 1 + len(target) // _SAMPLE)
    centre, scale = design.mean(axis=0), design.std(axis=0) + 1e-300
    z, target = (design[some] - centre) / scale, target[some] - target[some].mean()
    options = {"max_leaf_nodes": _LEAVES, "min_samples_leaf": _FEWEST_IN_A_LEAF}
    trees = [
        DecisionTreeRegressor(**options, random_state=seed % 2**32).fit(z, each)
        for each in (target, target - z @ np.linalg.lstsq(z, target, rcond=None)[0])
    ]

    def indicators(rows: Floats) -> Floats:
        z = ((rows - centre) / scale).clip(-1e30, 1e30)
        return np.hstack([tree.decision_path(z).toarray() for tree in trees]).astype(float)

    return indicators


def cycle_terms(design: Floats, scores: Floats) -> Callable[[Floats], Floats]:
    """Return a function from rows to the sines and cosines of the strongest cycle in `scores`.

    `scores` are weighted residuals, searched along each many-valued column. The function gives
    three harmonics, or no columns if no cycle stands out from noise.
    """
    best, at, frequency = _LEAST_POWER * float(scores @ scores), 0, 0.0
    for place, column in enumerate(design.T):
        if len(np.unique(column[:1000])) > 50:
            totals = np.histogram(column, _BINS, weights=scores)[0]
            power = np.abs(np.fft.rfft(totals, _BINS * _FINER)) ** 2
            power[: _SLOWEST * _FINER] = 0  # The splines follow these.
            if power.max() > best:
                best, at, frequency = power.max(), place, power.argmax() / _FINER / np.ptp(column)

    def waves(rows: Floats) -> Floats:
        angles = 2 * np.pi * frequency * rows[:, [at]] * np.arange(1, 4 if frequency else 1)
        return np.asarray(np.hstack([np.sin(angles), np.cos(angles)]))

    return waves


def surface_columns(design: Floats, scores: Floats) -> tuple[int, int] | None:
    """Return the two columns over whose grid the weighted residuals `scores` vary the most.

    None means that no pair's chi-squared statistic stands out from noise.
    """
    axes = [at for at, column in enumerate(design.T) if len(np.unique(column[:1000])) > 2 * _GRID]
    shares = np.arange(1, _GRID) / _GRID
    bands = {
        a: np.quantile(design[:, a], shares).searchsorted(design[:, a]) for a in axes[:_MOST_AXES]
    }
    best, found = float(_BEYOND_CHANCE), None
    for first, second in combinations(bands, 2):
        cells = bands[first] * _GRID + bands[second]
        totals, squares = np.bincount(cells, scores), np.bincount(cells, scores**2)
        if count := np.count_nonzero(squares):
            excess = (np.sum(totals[squares > 0] ** 2 / squares[squares > 0]) - count) / np.sqrt(
                2 * count
            )
            if excess > best:
                best, found = excess, (first, second)
    return found


def significant_steps(unexplained: Floats, scores: Floats, clusters: Codes | None) -> Codes:
    """Return the indices of the steps that correlate with the weighted residuals `scores`.

    `unexplained` has a column for each step: its residual after regression on the smooth model.
    """
    parts = unexplained * scores[:, None]
    if clusters is not None:
        parts = np.column_stack([np.bincount(clusters, column) for column in parts.T])
    spread = np.sqrt(np.square(parts).sum(axis=0))
    return np.flatnonzero(np.abs(parts.sum(axis=0)) > _BEYOND_CHANCE * spread + 1e-6)
