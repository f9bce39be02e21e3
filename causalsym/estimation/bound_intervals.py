"""Computes a confidence interval that covers the whole range between two bounds (its "ends").

An end is a max or a min of several terms. Where some nearly tie, its estimate is biased inwards,
and the percentiles of an ordinary bootstrap add that bias again. So the resamples here stand for a
smaller sample, of n^(2/3) units, in which every near tie shows; their changes are scaled back to n.
Each end moves out by a multiple of their spread, and by twice their mean inward drift, since the
resamples start from data in which the tie is already broken and so understate it.

Resamples show too little of a cell that is empty or rare. So an end also moves at least as far as
the cells' counts can take it within their score limits, as in Wilson's interval for a proportion.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count, islice, product
from math import inf, isfinite, nan, sqrt

import numpy as np

from causalsym.bounding.bounds import Range
from causalsym.bounding.projections import ProjectionBounds
from causalsym.bounding.search import ResolvableBounds
from causalsym.bounding.sources import Counts
from causalsym.errors import DataError, LimitError
from causalsym.estimation.intervals import t_quantile
from causalsym.estimation.resampling import bootstrap
from causalsym.progress import reporter
from causalsym.tables.counting.cells import Cells
from causalsym.tables.counting.frame import Frame
from causalsym.tables.counting.layout import refuse_summaries
from causalsym.tables.levels import Floats
from causalsym.tables.steps import Draws

_SOLVED = 0.9
"""The least share of the resamples for which bounds must exist."""
MAX_WORK = 400_000
"""The limit on a linear programme's unknowns times the number of resamples."""

Cell = tuple[int, ...]


@np.errstate(invalid="ignore", over="ignore")
def bound_interval(
    bounds: Range, outcomes: Sequence[str], confidence: float, resamples: int, seed: int
) -> tuple[float, float] | None:
    """The confidence interval of the bounds; None if the size of a sample is not known."""
    resolvers = list(dict.fromkeys(filter(None, bounds.resolvers)))
    for frame, cells in (item for resolver in resolvers for item in resolver.counts.items()):
        frame.refuse_unclear_weights()
        refuse_summaries(frame, outcomes)
        if cells.units is None:
            return None
    if (size := max([own.unknowns for own in resolvers], default=0)) * resamples > MAX_WORK:
        raise LimitError(
            f"an interval would solve a programme of {size:,} unknowns for {resamples:,} "
            f"resamples, and their product is limited to {MAX_WORK:,}: round or bin any variable "
            "that has many levels, or lower resamples"
        )
    drawn, moved = {}, {}
    reach, most_cells = t_quantile(confidence, inf), resamples // 2
    rare = [len([*_rarest_cells(c, most_cells)]) for r in resolvers for c in r.counts.values()]
    total, report, done = sum(rare) + len(resolvers) * (resamples + 2), reporter(None), count()

    def solve_and_report(resolver: ResolvableBounds, counts: Counts) -> ProjectionBounds:
        report(next(done), total)
        return resolver.solve(counts)

    try:
        for own in resolvers:
            reporting = replace(own, solve=partial(solve_and_report, own))
            drawn[own] = _resampled_bounds(reporting, resamples, seed)
            moved[own] = _bounds_at_score_limits(reporting, reach, most_cells)
    finally:
        report(total, total)
    found, (least, most) = [bounds.lower, bounds.upper], bounds.widest
    for side, (resolver, outwards) in enumerate(zip(bounds.resolvers, (-1, 1), strict=True)):
        if resolver and isfinite(end := found[side]):
            (values, scale), centre = drawn[resolver], resolver.found.ends[side]
            # A ratio of positive terms varies on the scale of its logarithm.
            is_ratio = least >= 0 and most == inf and min(end, centre, values[side].min()) > 0
            changes = np.log(values[side] / centre) if is_ratio else values[side] - centre
            spread = t_quantile(confidence, len(changes) - 1) * changes.std(ddof=1)
            step = outwards * scale * float(spread + 2 * max(0, -outwards * changes.mean()))
            step = step if isfinite(step) else outwards * inf
            found[side] = end * float(np.exp(step)) if is_ratio else end + step
            # A table that has no bounds gives NaN, which is never the furthest.
            others = [end + ends[side] - centre for ends in moved[resolver]]
            found[side] = outwards * max(outwards * own for own in [found[side], *others])
    return max(found[0], least), min(found[1], most)


def _bounds_or_nan(resolver: ResolvableBounds, counts: Counts) -> tuple[float, float]:
    """Return the lower and upper bound for `counts`, or NaNs if they cannot be found."""
    with suppress(DataError, LimitError):
        return resolver.solve(counts).ends
    return nan, nan


def _bounds_at_score_limits(
    resolver: ResolvableBounds, reach: float, most: int
) -> list[tuple[float, float]]:
    """Return the (lower, upper) bounds after moving rare cells' counts by `reach` standard errors.

    Each cell that `_rarest_cells` gives is moved alone. Then, for each bound, the cells move
    together and share `reach` in proportion to how far each alone widened that bound.
    """
    counts = resolver.counts
    moves = [
        (frame, cell, sign * reach)
        for frame, cells in counts.items()
        for cell, sign in _rarest_cells(cells, most)
    ]

    def ends_after(shares: Floats) -> tuple[float, float]:
        scores: dict[Frame, dict[Cell, float]] = {frame: defaultdict(float) for frame in counts}
        for (frame, cell, score), share in zip(moves, shares, strict=True):
            if share:
                scores[frame][cell] += share * score
        return _bounds_or_nan(
            resolver, {frame: _with_moved_counts(counts[frame], scores[frame]) for frame in counts}
        )

    found = [ends_after(np.arange(len(moves)) == place) for place in range(len(moves))]
    outwards = np.nan_to_num((np.array(found) - resolver.found.ends) * (-1, 1), posinf=0)
    gains = [own for own in np.maximum(outwards, 0).T if own.any()]
    return [*found, *[ends_after(own / np.linalg.norm(own)) for own in gains]]


def _rarest_cells(cells: Cells, most: int) -> Iterator[tuple[Cell, int]]:
    """Yield (cell, direction) for up to `most` empty cells and the `most` smallest other cells.

    The direction is 1 or -1. An empty cell can only move up.
    """
    sizes: dict[Cell, float] = defaultdict(float)
    for *cell, size in zip(*cells.codes.values(), cells.nominal_units, strict=True):
        sizes[tuple(cell)] += size
    every = product(*[range(len(cells.levels[name])) for name in cells.codes])
    yield from islice(((cell, 1) for cell in every if cell not in sizes), most)
    yield from product(sorted(sizes, key=sizes.__getitem__)[:most], (-1, 1))


def _with_moved_counts(cells: Cells, scores: Mapping[Cell, float]) -> Cells:
    """Return `cells` with each count in `scores` moved to its Poisson score limit.

    That limit is the mean that lies the cell's score, in standard errors, from the count.
    """
    unit = cells.weights.sum() / cells.nominal_units.sum()
    for cell, score in scores.items():
        codes = list(zip(cells.codes.items(), cell, strict=True))
        inside = np.all([column == code for (_, column), code in codes], axis=0)
        size = cells.nominal_units[inside].sum()
        mean = (score / 2 + sqrt(size + score**2 / 4)) ** 2
        if size:
            scale = np.where(inside, mean / size, 1)
            cells = replace(cells, weights=cells.weights * scale, rows=cells.rows * scale)
        else:
            cells = replace(
                cells,
                codes={name: np.append(column, code) for (name, column), code in codes},
                weights=np.append(cells.weights, mean * unit),
                rows=np.append(cells.rows, mean),
                missing={name: np.append(gaps, False) for name, gaps in cells.missing.items()},
            )
    return cells


def _resampled_bounds(
    resolver: ResolvableBounds, resamples: int, seed: int
) -> tuple[Floats, float]:
    """Return the bounds in resamples of n^(2/3) units, and the factor that scales changes to n.

    The array has a row for the lower bound and a row for the upper.
    """
    sizes = [float(np.sum(cells.units)) for cells in resolver.counts.values()]  # type: ignore[arg-type]
    shrink = min(sizes, default=1.0) ** (1 / 3)
    smaller = {
        frame: replace(cells, weights=cells.weights / shrink, rows=cells.rows / shrink)
        for frame, cells in resolver.counts.items()
    }

    def statistic(draws: Draws) -> Sequence[Floats]:
        # No cell may empty, or its stratum would count as unseen.
        drawn = {
            frame: replace(
                cells, weights=np.maximum(draws[cells].weights[:, 0], 1e-6 * cells.weights)
            )
            for frame, cells in smaller.items()
        }
        return list(np.array(_bounds_or_nan(resolver, drawn))[:, None])

    values = bootstrap(
        statistic,
        list(smaller.values()),
        resamples=resamples,
        batch=1,
        seed=seed,
        progress=lambda done, total: None,
        cluster=None,
    )
    values = values[:, ~np.isnan(values[0])]
    if values.shape[1] < _SOLVED * resamples:
        raise DataError(
            f"only {values.shape[1]} of {resamples} resamples fit the graph, which is too few for "
            "an interval: the data are thin, or nearly contradict the graph"
        )
    return values, shrink**-0.5
