"""Estimates with intervals, from formulas at the sample's and resampled covariances."""

from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np

from causalsym.errors import QueryError
from causalsym.estimation.checks.numbered_groups import refuse_uneven_covariates
from causalsym.estimation.estimate import (
    Fit,
    Method,
    Options,
    cluster_freedom,
    interval_sentences,
)
from causalsym.estimation.intervals import Estimates
from causalsym.estimation.linear.checks import (
    check_instrument,
    refuse_constant_arms,
    residual_share,
    rows_freedom,
    two_levels,
)
from causalsym.estimation.linear.study import LinearStudy
from causalsym.estimation.resampling import batch_for, bootstrap
from causalsym.estimation.samples import samples_of, with_indicators
from causalsym.language.terms import Expr
from causalsym.linear.kernel.formulas import Solution
from causalsym.progress import reporter
from causalsym.tables.counting.layout import refuse_summaries
from causalsym.tables.sentinels import refuse_sentinels

FEWEST_TESTS = 200
"""The fewest resamples used to test an instrument, even when no interval is asked for."""


def fit_linear(
    solutions: Sequence[Solution], formulas: Sequence[Expr], data: Any, options: Options
) -> Fit:
    """Estimate formulas in covariances from the same rows, with shared resamples."""
    if options.learner is not None:
        raise QueryError("linear=True needs only covariances, so it takes no learner")
    if options.columns:
        raise QueryError(
            "with linear=True each column needs a node of its own, so leave out columns="
        )
    weights = options.weight, options.weight_type
    study = LinearStudy(
        solutions, formulas, data, options.values, weights, options.drop_missing, options.cluster
    )
    columns, count = study.columns, len(formulas)
    cells, notes, resampled = columns.cells, columns.margins.assumptions(), None
    for step in (step for solution in solutions for step in solution.certificate.steps):
        refuse_uneven_covariates(columns, step, options.cluster)
    if options.resamples:
        frame, graph = columns.margins.frames[0], solutions[0].question.model_graph
        frame.refuse_unclear_weights()
        refuse_summaries(frame, [name for name in graph.observed if not graph.children[name]])
    resamples = max(options.resamples, FEWEST_TESTS * bool(study.instrumented))
    if cells.units is not None and resamples:
        draws = bootstrap(
            lambda drawn: list(study.at(drawn[cells].weights)),
            [cells],
            resamples=resamples,
            batch=max(2, batch_for(study.size)),
            seed=options.seed,
            progress=reporter(options.progress),
            cluster=options.cluster,
        )
        points, strengths = study.points[:count], study.points[count:]
        for (_, step), [point], drawn in zip(
            study.instrumented, strengths, draws[count:], strict=True
        ):
            notes.append(check_instrument(step, point, drawn, options.confidence))
        if options.resamples:
            # Where a divisor changes sign, so does the side on which a draw counts, as it does in
            # the interval of Fieller, or of Anderson and Rubin.
            sides = np.sign(draws[count:] * strengths).prod(axis=0)
            resampled = points + sides * (draws[:count] - points)
    groups = [(v, level) for v in columns.places for level in two_levels(columns, v)]
    freedom = inf
    if resampled is not None:
        rows = [rows_freedom(columns, step) for s in solutions for step in s.certificate.steps]
        freedom = min([cluster_freedom(columns.margins, options.cluster, groups), *rows])
    shrinkage = 1.0 if options.cluster else residual_share(columns, solutions) ** 0.5
    estimates = Estimates(study.points[:count, 0], resampled, None, freedom, shrinkage)
    if resampled is not None:
        for step in (step for solution in solutions for step in solution.certificate.steps):
            refuse_constant_arms(study, step, estimates)
    numbers = [name for name in columns.places if name not in columns.categories]
    refuse_sentinels(columns.margins.frames, numbers, columns.margins.extremes)
    codings = dict.fromkeys(columns.places, "as a number")
    for name in columns.categories:
        codings[name] = with_indicators(columns.margins.levels[name])
    method = Method(
        "The estimand was evaluated at the sample's means and covariances.",
        [*dict.fromkeys(notes), *interval_sentences(estimates, options)],
        samples_of(columns.margins, codings, options.cluster),
        (),
    )
    levels = {symbol.name: level for symbol, level in study.symbols.items()}
    return Fit(estimates, [(-inf, inf)] * count, levels, method)
