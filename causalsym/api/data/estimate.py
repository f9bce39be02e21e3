"""`estimate` and `decompose`: from a graph, a query and data to numbers with intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from operator import itemgetter
from typing import Any

from causalsym.api.answer import Answer
from causalsym.api.data.decimals import levels_as_typed, query_as_typed
from causalsym.api.data.results import Estimate, MediationTable
from causalsym.api.expression import Expression, as_tree
from causalsym.api.formula_bounds import Formula
from causalsym.api.graph import as_graph
from causalsym.api.linear import LinearAnswer
from causalsym.api.models.queries import MediationQueries
from causalsym.api.queries import decide, identify
from causalsym.errors import DataError, QueryError
from causalsym.estimation.asked import is_ratio_of_means
from causalsym.estimation.checks.ruled_out import refuse_ruled_out_rows
from causalsym.estimation.estimate import Fit, NotIdentifiedError, Options, fit
from causalsym.estimation.first_stage import (
    check_first_stages,
    first_stages,
    refuse_empty_strata,
    refuse_impossible_chance,
)
from causalsym.estimation.instruments import choose_instruments
from causalsym.estimation.intervals import Summary
from causalsym.estimation.linear.fit import fit_linear
from causalsym.estimation.linear.study import is_forced
from causalsym.estimation.parametric.designs import Formulas
from causalsym.estimation.robust.learners import as_learner
from causalsym.explanation.linear import LinearOutcome
from causalsym.identification.arguments import observed_names
from causalsym.identification.stated import statement_texts
from causalsym.language import expressions as e
from causalsym.language.statements import Independence
from causalsym.language.terms import Event, Expr
from causalsym.progress import Progress, choose, shows_progress
from causalsym.tables.margins import Weight, distributions_of


@shows_progress
def estimate(
    graph: Any,
    query: str | Expression | None,
    data: Any,
    *,
    values: Mapping[str, Any] | None = None,
    weight: Weight = None,
    weight_type: Weight = None,
    seed: int = 0,
    available: Any = None,
    levels: Any = None,
    monotone: Any = None,
    adjust: Any = None,
    missing: Mapping[str, str] | None = None,
    assume: Any = None,
    linear: bool = False,
    learner: Any = None,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    cluster: str | None = None,
    confidence: float = 0.95,
    resamples: int = 1000,
    folds: int = 5,
    drop_missing: bool = False,
    progress: Progress | bool | None = None,
) -> Estimate:
    """Identify a query, and estimate it from data with a standard error and an interval.

    - `graph`, `query`: as for `identify`.
    - `data`: a data frame or a file's path, or a mapping from distributions such as "P(Y | do(X))"
      to frames or paths.
    - `values`: the level of each symbol in the query, such as `{"x": 1, "x*": 0}`.
    - `weight`: the name of a column of weights or, for several frames, a mapping from the keys of
      `data` to such names.
    - `weight_type`: "counts", "survey" or "probabilities", where the data do not show which.
    - `learner`: None counts the cells of discrete data. "flexible" or a scikit-learn estimator
      gives a doubly robust estimate. "linear" or model formulas such as "y ~ a * m" give parametric
      regressions.
    - `folds`: the number of folds in which a doubly robust estimate is cross-fitted.
    - `columns`: the columns that a node stands for, such as `{"L": ["age", "sex"]}`.
    - `cluster`: a column whose levels, such as schools, were sampled as wholes.
    - `confidence`: the level of the interval.
    - `resamples`: the number of bootstrap resamples, or 0 for no interval.
    - `seed`: the random seed for resamples, folds and learners.
    - `drop_missing`: leave out of each term the rows that lack a value that it needs, unless the
      data show that this would bias the term.
    - `progress`: a function of (done, total), or whether a long call shows its progress. By
      default, it does in a terminal or notebook.
    - `available`, `levels`, `monotone`, `adjust`, `missing`, `assume`, `linear`: as for `identify`.
      If `data` is a mapping, its keys are the default for `available`.

    Raises `NotIdentifiedError` if no formula is found, and `DataError` if the data cannot support
    the estimate or its interval.
    """
    options, stated = _split_arguments(locals())
    answer = _with_best_instruments(
        identify(graph, query_as_typed(query), **stated), stated, data, options
    )
    _refuse_forced(answer)
    return _estimate_at(answer, _fit([answer], [_estimand(answer)], data, options), 0, confidence)


@shows_progress
def decompose(
    graph: Any,
    query: str | Expression,
    data: Any,
    *,
    scale: str = "difference",
    values: Mapping[str, Any] | None = None,
    weight: Weight = None,
    weight_type: Weight = None,
    seed: int = 0,
    available: Any = None,
    levels: Any = None,
    monotone: Any = None,
    adjust: Any = None,
    missing: Mapping[str, str] | None = None,
    assume: Any = None,
    linear: bool = False,
    learner: Any = None,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    cluster: str | None = None,
    confidence: float = 0.95,
    resamples: int = 1000,
    folds: int = 5,
    drop_missing: bool = False,
    progress: Progress | bool | None = None,
) -> MediationTable:
    """Estimate a total effect and its natural direct and indirect effects, from shared fits.

    - `query`: an NDE or NIE, which names the mediators, or a TE, for which they are all other
      parents of the outcome. A CDE names the mediators and their reference levels, and adds the
      rows of the four-way decomposition.
    - `scale`: "difference", "ratio" (of means or risks) or "odds" (odds ratios).

    `graph`, `data` and the other arguments are as for `estimate`.
    """
    options, stated = _split_arguments(locals())
    graph = None if graph is None else as_graph(graph)
    table = MediationQueries(effect := as_tree(query_as_typed(query), graph), graph, scale)
    if isinstance(effect, e.Effect) and effect.kind == "CDE":
        _refuse_four_way_split_without_interaction(effect, linear, options)
    answers = {
        name: _with_best_instruments(
            identify(graph, Expression(row, graph), **stated), stated, data, options
        )
        for name, row in table.queries.items()
    }
    # A few rows are estimated and the others follow, so that the table adds up.
    parts = [answers[name] for name in table.parts]
    formulas = table.from_parts(*map(_estimand, parts))
    fitted = _fit(parts, list(formulas.values()), data, options)
    rows = {
        name: _estimate_at(answers[name], fitted, at, confidence)
        for at, name in enumerate(formulas)
    }
    total, proportion = rows["total"], None
    if scale == "odds":
        means = e.terms_in(answers["baseline_odds"].definition.tree)
        for name in [term.of.name for term in means if isinstance(term, e.Expectation)][:1]:
            if odd := next((x for x in fitted.extremes(name)[::-1] if not 0 <= x <= 1), 0):
                raise DataError(
                    f"the odds scale needs a probability, but {name} takes the value {odd:g}: "
                    f'ask about an event, such as {name}=1, or pass scale="ratio"'
                )
        ratios = [1, *[rows[name].value for name in ("total", "pure_direct", "pure_indirect")]]
        baseline = rows.pop("baseline_odds").value
        if odds := next((baseline * ratio for ratio in ratios if baseline * ratio < 0), 0):
            raise DataError(
                f"the odds scale needs a probability, but the outcome's mean is "
                f'{odds / (1 + odds):.3g}: ask about an event, such as Y=1, or pass scale="ratio"'
            )
    low, high = total.interval or (total.value, total.value)
    # A share of what may be 0 has no finite interval.
    if not low - 1e-12 <= table.null <= high + 1e-12:
        share = fitted.estimates.summary(lambda v: (v[0] - v[1]) / (v[0] - table.null), confidence)
        proportion = _as_estimate(answers["proportion_mediated"], fitted, share, confidence)
    assumed = [sentence for answer in parts for sentence in answer.assumptions]
    return MediationTable(
        **rows,
        proportion_mediated=proportion,
        scale=scale,
        assumptions=tuple(dict.fromkeys([*assumed, *fitted.method.assumptions])),
        method=fitted.method,
        parts=tuple([answers[name] for name in table.parts if name in rows]),
    )


def _refuse_four_way_split_without_interaction(
    effect: e.Effect, linear: bool, options: Options
) -> None:
    """Refuse models whose form, and not the data, would give the split's two interactions."""
    if linear:
        raise QueryError(
            "a linear model has no interaction, so the four-way split is 0 whatever the data: pass "
            'a model formula such as learner="y ~ a * m" in place of linear=True'
        )
    form = None if options.learner is None else as_learner(options.learner, options.seed)
    if isinstance(form, Formulas) and not options.columns:
        outcome = (own.variable if isinstance(own := effect.outcome, Event) else own).name
        if not form.has_product(outcome, {effect.treatment}, effect.held.values.keys()):
            raise QueryError(
                f"the learner {form.name} has no product of {effect.treatment} and a mediator for "
                f"{outcome}, so the four-way split would come from its form and not from the data: "
                f'add a term such as "{effect.treatment}:{next(iter(effect.held.values))}"'
            )


def _split_arguments(given: Mapping[str, Any]) -> tuple[Options, dict[str, Any]]:
    """The arguments, split into the options of estimation and the keywords for `identify`."""
    choose(given["progress"])
    options = Options(**{field.name: given[field.name] for field in fields(Options)})
    names = ("available", "monotone", "adjust", "missing", "linear")
    stated = {name: given[name] for name in names} | {"assume": statement_texts(given["assume"])}
    stated["levels"] = levels_as_typed(given["levels"])
    if stated["available"] is None and isinstance(given["data"], Mapping):
        stated["available"] = distributions_of(given["data"])
    return options, stated


def _with_best_instruments(
    answer: Answer, stated: Mapping[str, Any], data: Any, options: Options
) -> Answer:
    """Return `answer` or, in a linear model, the answer with clearly stronger instruments."""
    if not isinstance(answer, LinearAnswer) or not answer:
        return answer
    names = stated["adjust"]
    adjust = None if names is None else observed_names("adjust", names, answer.problem.graph)
    chosen = choose_instruments(answer.outcome.finding, adjust, data, options)
    return answer if chosen is answer.outcome.finding else LinearAnswer(LinearOutcome.of(chosen))


def _refuse_forced(answer: Answer) -> None:
    """Refuse a value that linearity alone gives, such as 0 for an interaction."""
    solution = answer.outcome.finding.solution if isinstance(answer, LinearAnswer) else None
    if solution and is_forced(solution):
        formula = identify(answer.problem.graph, answer.query, available="experiments").estimand
        if formula is None or e.terms_in(formula.tree):
            raise QueryError(
                f"every linear model gives {answer.query} the same value, whatever the data: "
                'leave out linear=True, and count or pass learner="flexible"'
            )


def _estimand(answer: Answer) -> Expr:
    """Return the answer's formula. Raise `NotIdentifiedError` if it has none."""
    if answer.estimand is not None:
        return answer.estimand.tree
    if answer.witness is None:
        why = f"no estimate of {answer.query} ({answer.status}): {answer.reason}"
    else:
        why = (
            f"{answer.query} is not identifiable, so no amount of these data gives one number. "
            f"{answer.witness}\n"
            "For the range that the data allow, use cs.bounds (causalsym bounds)."
        )
    raise NotIdentifiedError(why, answer)


def _fit(answers: Sequence[Answer], formulas: Sequence[Expr], data: Any, options: Options) -> Fit:
    """Estimate `formulas` along with the answers' first stages, and check those stages."""
    stages = list(dict.fromkeys(s for a in answers for s in first_stages(a.outcome, decide)))
    formulas = [*formulas, *(stage.formula for stage in stages)]
    if not isinstance(answers[0], LinearAnswer):
        question = replace(answers[0].problem, comparisons=(), assumptions=(), exempt=())

        def count(term: Expr) -> float:
            return Formula(term, question).evaluate(
                data, options.values, options.weight, drop_missing=options.drop_missing
            )

        refuse_ruled_out_rows(answers[0].problem.assumptions, count)
        if options.learner is not None:
            refuse_empty_strata(answers[0].outcome, decide, count)
    return check_first_stages(
        _run_estimator(answers, formulas, data, options), stages, options.confidence
    )


def _run_estimator(
    answers: Sequence[Answer], formulas: Sequence[Expr], data: Any, options: Options
) -> Fit:
    """Estimate `formulas` with the linear or the general estimator, without testing divisors."""
    if solutions := [a.outcome.finding.solution for a in answers if isinstance(a, LinearAnswer)]:
        return fit_linear(list(filter(None, solutions)), formulas, data, options)
    comparisons = [test for answer in answers for test in answer.outcome.premises.comparisons]
    # The formulas do not need the assumptions, which may name a node that `columns` replaces.
    question = replace(
        answers[0].problem, comparisons=tuple(comparisons), assumptions=(), exempt=()
    )
    used = [each for answer in answers for each in answer.outcome.premises.assumptions]
    return fit(question, formulas, data, options, all(isinstance(s, Independence) for s in used))


def _estimate_at(answer: Answer, fitted: Fit, place: int, confidence: float) -> Estimate:
    """Return the `Estimate` of formula `place` of `fitted`, its interval clipped to its range."""
    is_ratio = is_ratio_of_means(answer.definition.tree)
    found = fitted.estimates.summary(itemgetter(place), confidence, is_ratio)
    refuse_impossible_chance(answer.definition.tree, found)
    if found.interval:
        lowest, highest = fitted.limits[place]
        interval = max(found.interval[0], lowest), min(found.interval[1], highest)
        found = found._replace(interval=interval)
    return _as_estimate(answer, fitted, found, confidence, is_ratio)


def _as_estimate(
    answer: Answer, fitted: Fit, found: Summary, confidence: float, is_ratio: bool = False
) -> Estimate:
    symbols = e.free_symbols(answer.query.tree)
    values = {s: fitted.values[s.name] for s in symbols if s.name in fitted.values}
    assumptions = (*answer.assumptions, *fitted.method.assumptions)
    return Estimate(*found, confidence, answer, values, assumptions, fitted.method, is_ratio)
