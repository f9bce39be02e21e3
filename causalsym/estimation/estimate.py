"""Estimates identified formulas from data: picks the estimator, runs checks, adds intervals.

With no learner the cells are counted (`counting`). Otherwise `with_learner` prepares the plug-in or
the one-step estimator.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from numbers import Integral
from typing import Any

import numpy as np

from causalsym.errors import DataError, QueryError
from causalsym.estimation import with_learner
from causalsym.estimation.asked import outcomes_of, range_of, treatments_of
from causalsym.estimation.checks import sparse_data
from causalsym.estimation.checks.diagnostics import refuse_outside, refuse_thin_categories
from causalsym.estimation.checks.randomisation import refuse_unlike_arms
from causalsym.estimation.checks.unseen_events import (
    refuse_uncounted_events,
    refuse_unseen_events,
    unseen_variance,
)
from causalsym.estimation.columns import ColumnGroups
from causalsym.estimation.counting import (
    Counting,
    conditions_of,
    cut_into_bands,
    with_shared_weights,
)
from causalsym.estimation.intervals import Estimates
from causalsym.estimation.parametric.designs import Linear
from causalsym.estimation.parametric.plug_in import PlugIn
from causalsym.estimation.resampling import batch_for, bootstrap, check_interval_options
from causalsym.estimation.robust.learners import Flexible, Learners, as_learner
from causalsym.estimation.robust.one_step import OneStep
from causalsym.estimation.robust.overlap import Overlap
from causalsym.estimation.samples import Sample, samples_of
from causalsym.language.diagram import Diagram
from causalsym.language.effects import expand
from causalsym.language.expressions import Probability, Ratio, free_symbols, terms_in
from causalsym.language.premises import Question
from causalsym.language.terms import Expr, Level, Symbol
from causalsym.progress import Progress, reporter
from causalsym.render.prose import listed
from causalsym.tables.counting.layout import refuse_summaries
from causalsym.tables.evaluation import needs_of
from causalsym.tables.levels import Codes, Floats, cell_text
from causalsym.tables.margins import Margins, Table, Weight, read_tables
from causalsym.tables.needs import Need, variables_left_of_bar
from causalsym.tables.origins import new_origins, recentred
from causalsym.tables.plan import Plan, continuous_advice
from causalsym.tables.selection import refuse_selected
from causalsym.tables.sentinels import computed_with, refuse_sentinels
from causalsym.tables.values import check_values, resolve, symbol_levels

MAX_FOLDS = 100
FEWEST_CLUSTERS = 5
"""An interval needs each level that the query sets to occur in this many clusters."""
_FEWEST_EFFECTIVE = 2
_ROUNDING = 1e-9


class NotIdentifiedError(QueryError):
    """The query has no formula to estimate. `answer` is the `Answer` that says why."""

    def __init__(self, message: str, answer: Any) -> None:
        super().__init__(message)
        self.answer = answer


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `estimate` that do not bear on identification."""

    values: Mapping[str, Any] | None
    weight: Weight
    weight_type: Weight
    learner: Any
    columns: Any
    cluster: str | None
    seed: int
    confidence: float
    resamples: int
    folds: int
    drop_missing: bool
    progress: Progress | bool | None

    def __post_init__(self) -> None:
        check_interval_options(self.confidence, self.resamples, self.seed)
        if not isinstance(self.folds, Integral) or not 2 <= self.folds <= MAX_FOLDS:
            raise QueryError(f"folds must be from 2 to {MAX_FOLDS}, not {self.folds!r}")
        if not isinstance(self.cluster, str | None):
            raise QueryError(f"cluster must be the name of a column, not {self.cluster!r:.60}")
        fewest = round(2 / (1 - self.confidence))
        if 0 < self.resamples < fewest:
            raise QueryError(
                f"a {100 * self.confidence:g}% interval needs at least {fewest:,} resamples; "
                "pass 0 for no interval"
            )


@dataclass(frozen=True)
class Method:
    """How some estimates were made, and all that they rest on besides identification."""

    estimator: str
    """A sentence that describes the estimator."""
    assumptions: Sequence[str]
    samples: Sequence[Sample]
    overlap: Sequence[Overlap]


@dataclass(frozen=True)
class Fit:
    """The estimates of some estimands from one set of data, and how they were made."""

    estimates: Estimates
    limits: Sequence[tuple[float, float]]
    """The range in which each estimand must lie."""
    values: Mapping[str, Level]
    """The level of each symbol, spelled as in the data."""
    method: Method
    extremes: Callable[[str], Sequence[float]] = lambda name: ()
    """Returns values that include an outcome's least and greatest, or () if they are unknown."""


def fit(
    question: Question, formulas: Sequence[Expr], data: Any, options: Options, may_move: bool
) -> Fit:
    """Estimate some formulas from the same rows, with shared fits and resamples.

    `question` has the query behind the first formula, and the side conditions of them all.
    `may_move` allows columns to be recentred (see `origins`): no assumption depends on their zero.
    """
    learner = None if options.learner is None else as_learner(options.learner, options.seed)
    is_chance = isinstance(expand(question.query, question.graph), Probability)
    columns, drawn = ColumnGroups(options.columns, question.graph), question
    question, formulas = columns.question(question), list(map(columns.formula, formulas))
    values, asked = (
        _symbol_levels(question, formulas, options),
        expand(question.query, question.graph),
    )
    # The keys of the data name nodes, and the frames name columns.
    names = Diagram([*drawn.graph.nodes, *question.graph.nodes], roles=drawn.graph.roles)
    reading = replace(drawn, graph=names) if columns.of else drawn
    tables = read_tables(data, options.weight, reading, options.weight_type, columns.of)
    clusters = cluster_needs(tables, options.cluster)

    margins: Margins
    chosen: dict[Symbol, Level] = {}
    if learner is None:
        formulas = [with_shared_weights(formula, question.graph) for formula in formulas]
        needs, wanted = needs_of(formulas, values, tables)
        used = [need for need in clusters if any(need.frame is each.frame for each in wanted)]
        margins = Margins(
            [*wanted, *used], question, jointly=True, drop_missing=options.drop_missing
        )
        keys = dict.fromkeys(key for need in wanted for key in need.keys)
        refuse_sentinels(margins.frames, computed_with(formulas), margins.extremes)
        banded = cut_into_bands(formulas, values, tables, question.graph, margins)
        for name in sorted(conditions_of(margins)):
            if margins.levels[name].is_continuous:
                raise DataError(continuous_advice(margins.levels[name]))
    else:
        form = learner if isinstance(learner, Linear) else None
        chosen = with_learner.typical_levels(formulas, values, tables, question)
        values |= chosen
        nested, study = with_learner.prepare(
            formulas, values, tables, question, form, clusters, options.drop_missing
        )
        margins = study
        numbers = [name for name in study.features if not study.is_categorical(name)]
        refuse_sentinels(study.frames, computed_with(formulas) + numbers, study.extremes)
    refuse_selected([term for formula in formulas for term in terms_in(formula)], tables, question)
    if options.cluster is None:  # The arms of a trial of a few clusters differ by chance.
        refuse_unlike_arms(tables, margins, question.graph)
    check_values(question.comparisons, values, margins.levels)
    for frame in margins.frames if options.resamples or isinstance(learner, Learners) else ():
        frame.refuse_unclear_weights()
        refuse_summaries(frame, variables_left_of_bar(asked))
    has_interval = bool(options.resamples) and all(c.units is not None for c in margins.samples)
    freedom = cluster_freedom(margins, options.cluster) if has_interval else inf

    query = asked if may_move else None
    if learner is None:
        formulas = recentred(query, formulas, margins)
    else:
        # The user's own regressor may count on the outcome's sign, as one with a log link does.
        is_eager = isinstance(learner, Linear) or isinstance(learner.numbers, Flexible)
        found = new_origins(query, formulas, study, study.measurements.values(), is_eager)
        study.origins, nested.offset = found

    model: Counting | PlugIn | OneStep
    overlap: Sequence[Overlap] = ()
    if learner is None:
        model = Counting(formulas, values, needs, margins)
        estimates, estimator = Estimates(np.array(model.values)), _BY_COUNTING
    elif isinstance(learner, Linear):
        model = PlugIn(nested, study, learner, options.seed)
        estimates, estimator = with_learner.checked_plug_in(model, options.cluster), _BY_PLUG_IN
    else:
        with np.errstate(divide="ignore", invalid="ignore"):
            model = OneStep(nested, study, learner, options.folds, options.seed, options.cluster)
            if model.folds > 1:
                refuse_thin_categories(nested, study)
            model.run(reporter(options.progress))
        confidence = options.confidence if has_interval else None
        estimates, overlap = with_learner.checked_one_step(model, confidence)
        estimator = _BY_ONE_STEP + f", cross-fitted in {model.folds} folds" * (model.folds > 1)
    if has_interval:
        estimates = _with_interval(model, estimates, margins, asked, freedom, options)

    if isinstance(model, Plan):
        notes, limits = [], [(-inf, inf)] * len(formulas)
        codings = {n.outcome: "as a number" for n in wanted if n.outcome and n.outcome not in keys}
        codings |= {v: "as a number" for v in keys if margins.levels[v].is_continuous} | banded
    else:
        notes, limits = with_learner.model_sentences(model), with_learner.limits(nested, study)
        codings = with_learner.codings(model)
    low, high = range_of(asked, margins.levels)
    if high - low < inf and low - _ROUNDING <= estimates.points[0] <= high + _ROUNDING:
        limits[0] = low, high
    elif isinstance(model, PlugIn | OneStep) and isinstance(asked, Ratio):
        refuse_outside(estimates.points[0], low, high, _ROUNDING, "the learner", _FEW_EVENTS)
    notes += margins.assumptions()
    if chosen:
        at = cell_text([(symbol.name, level) for symbol, level in chosen.items()])
        estimator += f", at {at} (the estimand is the same at any other)"
    if is_chance and not -_ROUNDING <= estimates.points[0] <= 1 + _ROUNDING:
        notes.append(
            "The estimate is not between 0 and 1: the data go against one of these assumptions, "
            "perhaps by chance."
        )
    notes += interval_sentences(estimates, options)
    estimator += "".join(f", with {node} as {listed(c)}" for node, c in columns.of.items()) + "."
    method = Method(estimator, notes, samples_of(margins, codings, options.cluster), overlap)
    levels = {symbol.name: resolve((symbol,), values, margins.levels)[0] for symbol in values}
    return Fit(estimates, limits, levels, method, margins.extremes)


def _with_interval(
    model: Counting | PlugIn | OneStep,
    estimates: Estimates,
    margins: Margins,
    query: Expr,
    freedom: float,
    options: Options,
) -> Estimates:
    """Return `estimates` with resamples, degrees of freedom and small-sample corrections added.

    Raises `DataError` where an interval would be too narrow. A counted estimate that rests on too
    few units is instead returned with the reason in `withheld`.
    """
    outcomes, treated, cluster = outcomes_of(query), treatments_of(query), options.cluster
    shrinkage: Floats | float = 1.0
    if isinstance(model, Counting):
        try:
            spare, shown = sparse_data.counting_corrections(model, outcomes, treated, cluster)
        except sparse_data.TooFewError as error:
            # A counted value rests on no model, and a worked example of a few rows asks for it.
            return replace(estimates, withheld=error.args[0])
        # Every interval allows already for the degrees of freedom.
        shrinkage = np.sqrt(np.minimum(shown * (1 + 2 / np.minimum(freedom, spare)), 1))
    else:
        slopes, spare = with_learner.slopes_of(model), estimates.freedom
        if isinstance(model, PlugIn):
            spare, shrinkage = sparse_data.plug_in_corrections(model, slopes, cluster)
        plain = sparse_data.freedom_of_plain_means(
            model.study, model.nested.means, slopes, outcomes, cluster
        )
        spare = np.minimum(spare, plain)
    estimates = replace(estimates, freedom=np.minimum(freedom, spare), shrinkage=shrinkage)
    if not isinstance(model, OneStep):
        resampled = bootstrap(
            model.run,
            margins.samples,
            resamples=options.resamples,
            batch=batch_for(model.size),
            seed=options.seed,
            progress=reporter(options.progress),
            cluster=cluster,
        )
        estimates = replace(estimates, resampled=resampled)
    if isinstance(model, Counting):
        refuse_uncounted_events(model, errors := estimates.errors, outcomes)
        whole = np.sqrt(errors**2 + unseen_variance(model, errors, outcomes))
        shown = np.divide(errors, whole, out=np.ones(len(errors)), where=errors > 0)
        estimates = replace(estimates, shrinkage=shrinkage * shown)
    else:
        refuse_unseen_events(model, slopes, estimates.errors, outcomes)
    return estimates


_FEW_EVENTS = "the subgroup has too few events for it, so widen the subgroup or merge its levels"
_BY_COUNTING = "The estimand was evaluated on the counted cells"
_BY_PLUG_IN = "The estimand was evaluated by nested parametric regressions"
_BY_ONE_STEP = (
    "The estimand was evaluated by the doubly robust one-step estimator that its influence "
    "function gives"
)


def _symbol_levels(
    question: Question, formulas: Sequence[Expr], options: Options
) -> dict[Symbol, Level]:
    """Return the level that `options.values` gives each symbol of the formulas or the query."""
    symbols = dict.fromkeys(symbol for formula in formulas for symbol in free_symbols(formula))
    asked = free_symbols(question.query)
    optional = [symbol for symbol in asked if symbol not in symbols]
    optional += [symbol for symbol in symbols if symbol not in asked]  # These change nothing.
    return symbol_levels(options.values, symbols, optional, question)


def cluster_needs(tables: Sequence[Table], cluster: str | None) -> list[Need]:
    """Return a need for the cluster column in each frame that has the column.

    If no frame has it, all get the need, so that counting reports the missing column.
    """
    if cluster is None:
        return []
    frames = [table.frame for table in tables]
    frames = [frame for frame in frames if frame.has(cluster)] or frames
    return [Need(frame, (cluster,), is_cluster=True) for frame in frames]


def cluster_freedom(
    margins: Margins, cluster: str | None, groups: Sequence[tuple[str, Level]] = ()
) -> float:
    """Return the degrees of freedom that the clusters leave, or infinity if there are no clusters.

    Few are left if a level that a term fixes, or a (column, level) pair in `groups`, occurs in few
    clusters. Too few raise `DataError`.
    """
    freedom = inf
    for need, cells in margins.cells.items():
        if cluster is None or cluster not in cells.codes:
            continue
        if (count := len(np.unique(cells.codes[cluster]))) < 2 * FEWEST_CLUSTERS:
            raise DataError(
                f"{cluster} has {count} levels, and an interval takes {2 * FEWEST_CLUSTERS} "
                f"clusters. To hold these few fixed, draw {cluster} in the graph and leave out "
                "cluster= (--cluster)"
            )
        freedom = min(
            freedom, _effective_cluster_count(cells.codes[cluster], cells.weights, cluster) - 1
        )
        for name, level in (*need.conditions, *groups):
            having = cells.codes[name] == margins.levels[name].find(level)
            if 0 < (count := len(np.unique(cells.codes[cluster][having]))) < FEWEST_CLUSTERS:
                raise DataError(
                    f"{cell_text([(name, level)])} occurs in {count} of the clusters of {cluster}, "
                    f"and an interval takes {FEWEST_CLUSTERS}: pass resamples=0 for the value alone"
                )
            if count:
                worth = _effective_cluster_count(
                    cells.codes[cluster][having], cells.weights[having], cluster
                )
                freedom = min(freedom, 2 * (worth - 1))
    return freedom


def _effective_cluster_count(clusters: Codes, weights: Floats, name: str) -> float:
    """Return the number of equal clusters that would be as precise as these. Refuse under two."""
    places = np.unique(clusters, return_inverse=True)[1]
    shares = np.bincount(places, weights) / weights.sum()
    if (worth := 1 / float(shares @ shares)) < _FEWEST_EFFECTIVE:
        raise DataError(
            f"one cluster of {name} has {shares.max():.0%} of a group's rows, so the clusters are "
            f"worth under the {_FEWEST_EFFECTIVE} equal ones that an interval takes: pass "
            "resamples=0 for the value alone"
        )
    return worth


def interval_sentences(estimates: Estimates, options: Options) -> list[str]:
    """Return the sentence on what the interval assumes, or on why there is none.

    The list is empty if no interval was asked for.
    """
    units = "units" if options.cluster is None else f"clusters of {options.cluster}"
    if estimates.withheld:
        return [f"There is no interval, since {estimates.withheld}."]
    if estimates.resampled is not None:
        how = f"Bayesian bootstrap, {options.resamples:,} resamples"
    elif estimates.covariance is not None:
        how = "standard error from the influence function"
    else:
        return [
            "The weights are not counts, so the sample's size is unknown: no interval. If they "
            'are counts after all, pass weight_type="counts". If they '
            'are survey weights, one for each unit, pass weight_type="survey".'
        ] * bool(options.resamples)
    doubt = " The data cast doubt on the models' form, so the interval covers that of richer ones."
    sentence = f"The {units} are sampled independently ({how}, seed {options.seed})."
    return [sentence + doubt * (estimates.richer is not None)]
