"""Corrects or refuses an interval that rests on few rows, events or clusters.

There, residuals and resamples show too little of the noise. The corrections are degrees of freedom
for Student's t, and the share of the true spread that resamples show. A row's "pull" is how far its
outcome moves an estimate.
"""

from collections.abc import Mapping, Sequence, Set
from math import inf, sqrt

import numpy as np

from causalsym.errors import DataError
from causalsym.estimation.counting import Counting
from causalsym.estimation.parametric.plug_in import Model, PlugIn
from causalsym.estimation.parametric.residuals import residuals_of
from causalsym.estimation.regressions import glm
from causalsym.estimation.regressions.nesting import Reading, Regression
from causalsym.estimation.regressions.rows import fingerprints, group_totals
from causalsym.estimation.regressions.study import Study
from causalsym.render.prose import listed
from causalsym.tables.counting.cells import Cells
from causalsym.tables.counting.frame import Frame
from causalsym.tables.levels import Codes, Floats

LEAST_FREEDOM, _FREEDOM_OF_CLUSTERS = 5, 2
AT_THE_END = 1e-7
"""A logistic regression comes this near to 0 for a group with no events."""
_FEW, _MOST_ON_A_FEW = 4, 0.85
"""The resamples of a mean of four rows stay within their range, which misses one time in eight."""
_LEAST_SHOWN = 1 / 3
"""The least share of the variance that resamples must show. In matched pairs they show half."""
ADVICE = "pass resamples=0 for the value alone"


class TooFewError(DataError):
    """An estimate rests on too few units for an interval. Its one argument says why."""

    def __str__(self) -> str:
        return f"{self.args[0]}; {ADVICE}"


def plug_in_corrections(
    plug_in: PlugIn, slopes: Floats, cluster: str | None
) -> tuple[float, float]:
    """Return the plug-in's degrees of freedom, and the share of its standard error resamples show.

    Raises `DataError` if a model could follow nearly every row, or every event, or if a few rows
    or clusters carry an estimate. `slopes` has the estimates' derivatives, a row for each mean.
    """
    study, freedom, shrinkage = plug_in.study, inf, 1.0
    for model in plug_in.models:
        fit, cells = model.fit, np.flatnonzero(np.bincount(model.rows.origin))
        if not fit.features:
            continue
        units = study.units(fit.frame)
        # A category counts as one term: resampling within its levels makes up for their means.
        size, terms = units[cells].sum(), 1 + len(plug_in.form.terms(fit))
        width = model.design.shape[1]
        subject = f"the regression of {listed(fit.summed)} has {width:,} coefficients"
        if size < 2 * min(terms, width) or size < width + LEAST_FREEDOM:
            raise DataError(
                f"{subject} and {size:,.0f} rows, too few for an interval: use fewer terms, or "
                + ADVICE
            )
        if model.is_logistic and _is_of_an_outcome(study, fit):
            share = np.average(model.factor, weights=units[model.rows.origin])
            if (events := round(size * min(share, 1 - share))) < min(terms, width):
                raise DataError(
                    f"{subject} and {events} rows with the rarer outcome, too few for an interval: "
                    f"use fewer terms, or {ADVICE}"
                )
        freedom = min(freedom, size - width)
        shrinkage = min(shrinkage, sqrt(1 - min(terms, width) / size))
    spare, shown = _leverage_corrections(plug_in, slopes, cluster)
    return float(min(freedom, spare)), min(shrinkage, shown)


def _leverage_corrections(
    plug_in: PlugIn, slopes: Floats, cluster: str | None
) -> tuple[float, float]:
    """Return the degrees of freedom and the share of the standard error shown, from rows' pulls.

    As in Bell and McCaffrey (2002), they are worked out as if the residuals were independent.
    """
    study, clusters = plug_in.study, inf
    parts: dict[Frame, Floats] = {}
    absorbed = np.zeros((2, slopes.shape[1]))
    for found in residuals_of(plug_in, slopes, is_richer=False):
        model, pulls, spreads = found.model, found.pulls, found.variances
        if not model.fit.features:  # Plain averages, whose errors mostly cancel in an effect.
            continue
        cells, origin = study.cells_in[model.fit.frame], model.rows.origin
        variances = spreads / study.units(model.fit.frame)[origin]
        # Each cell's part of each estimate's variance. A crossed row comes in several copies.
        own = group_totals(origin, pulls * np.sqrt(variances)[:, None], len(cells.weights)) ** 2
        parts[model.fit.frame] = own + parts.get(model.fit.frame, 0.0)
        # What a cluster's own term takes from the residuals is still in the predictions.
        if cluster in cells.codes.keys() - set(model.fit.features) and spreads.any():
            codes = cells.codes[str(cluster)]
            clusters = min(clusters, len(np.unique(codes)))
            absorbed += own.sum(axis=0) * _absorbed_by_fit(model, pulls, spreads, codes[origin])
    total = sum((part.sum(axis=0) for part in parts.values()), np.zeros(slopes.shape[1]))
    if not (varies := total > 0).any():
        return inf, 1.0
    shares = np.vstack([part[:, varies] for part in parts.values()]) / total[varies]
    units = np.concatenate([study.units(frame) for frame in parts])
    rows = float(_effective_units(shares, units, None).min())
    if clusters == inf:
        return rows - 1, 1.0
    lost, scarcity = (absorbed[:, varies] / total[varies]).max(axis=1)
    if scarcity * _FREEDOM_OF_CLUSTERS > 1:
        raise DataError(
            f"the models leave {1 / scarcity:.1f} degrees of freedom among the {clusters:,} "
            f"clusters of {cluster}, too few for an interval: use fewer terms that are the same "
            f"throughout a cluster, or {ADVICE}"
        )
    # Every interval allows already for the one degree of freedom that a mean takes.
    shown = min((1 - lost) / (1 - 1 / clusters), 1.0)
    return min(rows - 1, 1 / scarcity if scarcity > 0 else inf), sqrt(shown)


def _effective_units(shares: Floats, units: Floats, cluster: str | None) -> Floats:
    """Return the number of equal units that each estimate effectively rests on.

    `shares` has a column for each estimate, with the part of its variance from each group of units.
    `units` has the groups' sizes. Raises `TooFewError` if a few units carry an estimate.
    """
    singly = np.repeat(shares / units[:, None], np.minimum(units, _FEW).astype(int), axis=0)
    if (carried := np.sort(singly, axis=0)[-_FEW:].sum(axis=0).max()) > _MOST_ON_A_FEW:
        what, why = "rows", "a group is tiny, or a value or a weight is far out"
        if cluster is not None:
            what, why = f"clusters of {cluster}", "a subgroup or a stratum's arm lies in one or two"
        raise TooFewError(
            f"a few {what} carry this estimate, as when {why}: {_FEW} or fewer have {carried:.0%} "
            "of its variance"
        )
    return np.maximum(1 / ((1 / units) @ shares**2), 2)


def counting_corrections(
    plan: Counting, outcomes: Set[str], treatments: Set[str], cluster: str | None
) -> tuple[Floats | float, Floats | float]:
    """Return each counted estimate's degrees of freedom, and the share of variance resamples show.

    Resamples of a stratum of n units show (n - 1) / (n + 1) of the variance of its mean. More shows
    between strata, as each is weighted by the rows of all its arms.
    """
    pulls: dict[Cells, Floats] = {}
    shown: dict[Cells, Floats] = {}
    for step, each in plan.terms.items():
        if outcomes.isdisjoint(each.need.measured):
            continue
        cells, (used, strata, slopes) = each.cells, plan.strata(step, outcomes)
        every = np.arange(len(cells.weights))
        pulls.setdefault(cells, np.zeros((len(every), len(slopes))))[used] += np.transpose(slopes)
        sizes = _effective_stratum_sizes(cells, used, strata, cluster)
        part = (sizes - 1) / (sizes + 1)
        if set(each.need.given) - treatments - dict(each.need.conditions).keys():
            columns = [cells.codes[name] for name in each.need.given if name not in treatments]
            arms = np.unique(fingerprints(columns, len(every)), return_inverse=True)[1]
            part += 1 / _effective_stratum_sizes(cells, every, arms, cluster)[used]
        least = shown.setdefault(cells, np.ones(len(every)))
        least[used] = np.minimum(least[used], part)
    freedom, variances = _freedom_and_variance_shares(pulls, cluster)
    share = 1 - sum((1 - shown[cells]) @ part for cells, part in variances.items())
    if np.min(share) < _LEAST_SHOWN:
        units = "rows" if cluster is None else f"clusters of {cluster}"
        raise TooFewError(
            f"the estimate rests on strata with one or two {units} in an arm, which show only "
            f'{np.min(share):.0%} of its variance: merge levels or pass learner="linear"'
        )
    return freedom, share


def freedom_of_plain_means(
    study: Study, means: Sequence[Reading], slopes: Floats, outcomes: Set[str], cluster: str | None
) -> Floats | float:
    """Return each estimate's degrees of freedom from the `means` that only average some rows."""
    pulls: dict[Cells, Floats] = {}
    for mean, slope in zip(means, slopes, strict=True):
        fit, rows = mean.regression, study.all_rows(mean.regression.frame)
        if not fit.is_innermost or outcomes.isdisjoint(fit.summed):
            continue
        inside, asked = study.at_levels_of(rows, mean), study.in_subgroup(rows, [fit], outcomes)
        if inside.any() and not any(map(study.is_continuous, fit.features)):
            cells, part = study.cells_in[fit.frame], (inside & asked) / (rows.weights @ inside)
            pulls[cells] = pulls.get(cells, 0) + np.outer(part, slope)
    return _freedom_and_variance_shares(pulls, cluster)[0]


def _freedom_and_variance_shares(
    pulls: Mapping[Cells, Floats], cluster: str | None
) -> tuple[Floats | float, dict[Cells, Floats]]:
    """Return each estimate's degrees of freedom, and each cell's share of its variance.

    `pulls` has how far a unit of weight in each cell moves each estimate by its outcome. Outcomes
    are taken to be equally noisy, and to move together within a cluster.
    """
    variances, groups, units = {}, [], []
    for cells, pull in pulls.items():
        moves = np.abs(pull) * cells.weights[:, None]
        if (codes := cells.codes.get(cluster or "")) is None:
            variances[cells] = moves**2 / cells.nominal_units[:, None]
            groups.append(variances[cells])
            units.append(cells.nominal_units)
        else:
            totals = group_totals(codes, moves)
            variances[cells] = moves * totals[codes]
            groups.append(totals**2)
            units.append(np.ones(len(totals)))
    if not groups or not (varies := (total := np.vstack(groups).sum(axis=0)) > 0).any():
        return inf, {}
    freedom, total[~varies] = np.full(len(total), inf), 1
    shares = (np.vstack(groups) / total)[:, varies]
    freedom[varies] = _effective_units(shares, np.concatenate(units), cluster) - 1
    return freedom, {cells: part / total for cells, part in variances.items()}


def _effective_stratum_sizes(
    cells: Cells, used: Codes, strata: Codes, cluster: str | None
) -> Floats:
    """Return, for each of the `used` cells, its stratum's effective number of units or clusters."""
    weights = cells.weights[used]
    squares = weights**2 / cells.nominal_units[used]
    if (codes := cells.codes.get(cluster or "")) is not None:
        pairs = np.unique(strata * (codes.max() + 1) + codes[used], return_inverse=True)[1]
        squares = weights * np.bincount(pairs, weights)[pairs]
    return np.asarray(
        np.bincount(strata, weights)[strata] ** 2 / np.bincount(strata, squares)[strata]
    )


def _absorbed_by_fit(model: Model, pulls: Floats, spreads: Floats, clusters: Codes) -> Floats:
    """Return how much of the variation between clusters the model's fit absorbs.

    The array has a column for each estimate. Row 0 is the share of its variance that the fit takes
    out of the clusters' residuals, and row 1 is one over the degrees of freedom that are left.
    """
    weights, design = model.rows.weights, model.design
    inverse = np.linalg.pinv(glm.gram(design, weights * spreads), hermitian=True)
    found = np.zeros((2, pulls.shape[1]))
    for at, given in enumerate(pulls.T):
        # The part of an estimate that is the mean of all rows loses nothing to the fit.
        pull = given - weights * given.sum() / weights.sum()
        whole = np.bincount(clusters, pull**2 * spreads / weights)
        columns = (design @ each for each in np.eye(design.shape[1]))
        sums = np.array([np.bincount(clusters, pull * spreads * column) for column in columns])
        taken, shared = np.sum(inverse @ sums * sums, axis=0), inverse @ sums @ sums.T
        if whole.any():
            squares = whole @ (whole - 2 * taken) + np.sum(shared * shared.T)
            left = (whole - taken).sum()
            # With nothing left, there is no degree of freedom to spare.
            scarcity = squares / left**2 if left > AT_THE_END * whole.sum() else len(whole)
            found[:, at] = taken.sum(), scarcity * whole.sum()
            found[:, at] /= given**2 @ (spreads / weights)
    return found


def _is_of_an_outcome(study: Study, fit: Regression) -> bool:
    """Whether `fit` models an outcome, and not a prediction or one level of a mediator."""
    return fit.is_innermost and set(study.features).isdisjoint(fit.summed)
