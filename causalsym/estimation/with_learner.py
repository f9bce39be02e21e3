"""Prepares, checks and describes the estimates that use a learner.

Parametric models get the plug-in estimator, and all other learners the one-step estimator.
"""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from itertools import product
from math import inf, prod

import numpy as np

from causalsym.errors import DataError
from causalsym.estimation.asked import compared_in, conditions_asked, outcomes_of, treatments_of
from causalsym.estimation.checks import diagnostics
from causalsym.estimation.checks.numbered_groups import refuse_numbered_groups
from causalsym.estimation.intervals import Estimates, Richer, derivatives, t_quantile
from causalsym.estimation.parametric import specification
from causalsym.estimation.parametric.designs import Linear
from causalsym.estimation.parametric.plug_in import PlugIn
from causalsym.estimation.regressions.nested import NestedFormulas
from causalsym.estimation.regressions.nesting import KnownFactor, Nesting, Reading, Regression
from causalsym.estimation.regressions.study import Study, few_levels
from causalsym.estimation.robust import overlap
from causalsym.estimation.robust.balance import refuse_confounding
from causalsym.estimation.robust.learners import Flexible
from causalsym.estimation.robust.one_step import OneStep
from causalsym.estimation.samples import with_indicators
from causalsym.language.diagram import Diagram, reach
from causalsym.language.effects import expand
from causalsym.language.expressions import Sum, free_symbols, parts_of, terms_in
from causalsym.language.premises import Question
from causalsym.language.terms import Expr, Level, Symbol
from causalsym.render.prose import listed
from causalsym.render.text import to_text
from causalsym.tables.levels import Floats, cell_text
from causalsym.tables.margins import Table, table_for
from causalsym.tables.needs import Need

_MOST_GRADES, _UNITS_A_GRADE = 10, 5


def prepare(
    formulas: Sequence[Expr],
    values: Mapping[Symbol, Level],
    tables: Sequence[Table],
    question: Question,
    form: Linear | None,
    clusters: Sequence[Need],
    drop_missing: bool,
) -> tuple[NestedFormulas, Study]:
    """Return the formulas as trees of regressions, and the rows to which those are fitted.

    `form` is the parametric learner, or None for the one-step estimator.
    """
    levels_of = cache(partial(few_levels, tables=tables, premises=question))
    treatments = treatments_of(query := expand(question.query, question.graph))
    modelled = list(form.modelled if form else ())
    # A mediator with two levels gets a logistic regression of its own. Each doubles the fits.
    if modelled and len(mediators := _mediators(formulas, query, question.graph)) == 1:
        modelled += mediators
    binary = [name for name in modelled if len(levels_of(name) or ()) == 2]
    nesting = Nesting(question.graph, levels_of, binary, treatments)
    nested = NestedFormulas(formulas, values, tables, nesting)
    needs = [reading.need for reading in nested.readings]
    coded = {name for each in nested.known for name in each.reads}
    coded.update(name for need in clusters for name in need.columns)
    columns = dict.fromkeys((name, need.frame) for need in needs for name in need.columns)
    coded.update(name for name, frame in columns if not frame.is_numeric(name) or levels_of(name))
    measured = {name for name, _ in columns if name not in coded}
    used = [need for need in clusters if any(need.frame is each.frame for each in needs)]
    study = Study(nested.readings, used, question, measured, drop_missing)
    if form and not form.modelled:
        settings = {pair for reading in nested.readings for pair in reading.at}
        names = [name for name, _ in settings]
        study.subgroup = {v for v in conditions_asked(query) - treatments if names.count(v) == 1}
        study.modifiers = {*filter(study.is_continuous, study.subgroup)}
        study.modifiers |= compared_in(query) - treatments
        study.grades = {v for v in study.features if _has_few_grades(study, v, v in treatments)}
    diagnostics.refuse_treatment_of_whole_levels(nested, study, treatments)
    causes = reach(question.graph.children, treatments & question.graph.rank.keys())
    refuse_numbered_groups(nested, study, causes, form.categories if form else ())
    return nested, study


def typical_levels(
    formulas: Sequence[Expr],
    values: Mapping[Symbol, Level],
    tables: Sequence[Table],
    question: Question,
) -> dict[Symbol, Level]:
    """Choose a level for each symbol that `values` lacks, on which the estimand does not depend.

    A regression is read best where the data are: at the commonest level, or a quantity's median.
    """
    chosen: dict[Symbol, Level] = {}
    for formula in formulas:
        lacking = [s for s in free_symbols(formula) if s not in values and s not in chosen]
        for symbol, term in product(lacking, terms_in(formula) if lacking else ()):
            if symbol in chosen or symbol not in free_symbols(term):
                continue
            name, frame = symbol.variable, table_for(term, tables).frame
            cells = frame.count([name], None)
            levels, codes = cells.levels[name], cells.codes[name]
            if not levels:
                raise DataError(f"the column {name} of {frame.label} has no values")
            sizes = np.bincount(codes[codes >= 0], cells.weights[codes >= 0], len(levels))
            if frame.is_numeric(name) and not few_levels(name, tables, question):
                order = np.argsort(np.array(levels, dtype=float))
                place = order[np.searchsorted(sizes[order].cumsum(), sizes.sum() / 2)]
            else:  # Ties go by spelling, so that the order of the rows does not matter.
                place = min(np.flatnonzero(sizes == sizes.max()), key=lambda i: str(levels[int(i)]))
            chosen[symbol] = levels[int(place)]
    return chosen


def _has_few_grades(study: Study, name: str, is_treatment: bool) -> bool:
    """Whether a column holds so few numbers that they may be codes, and can each have a term.

    A covariate with fractions, or with a rare value as a count has in its tail, stays a quantity.
    """
    if name in study.measured or name in study.modifiers:
        return False
    frames = [frame for frame, cells in study.cells_in.items() if name in cells.codes]
    count = len(study.levels[name])
    sizes = [np.bincount(study.cells_in[f].codes[name], study.units(f), count) for f in frames]
    is_whole = all(isinstance(level, int) for level in study.levels[name].all)
    is_coded = is_treatment or (is_whole and bool(np.min(sizes) >= _UNITS_A_GRADE))
    return 2 < count <= _MOST_GRADES and is_coded


def _mediators(formulas: Sequence[Expr], query: Expr, graph: Diagram) -> set[str]:
    """The variables that the formulas sum over and a treatment affects, but for the outcomes."""
    sums = [part for formula in formulas for part in parts_of(formula) if isinstance(part, Sum)]
    first = [child for name in treatments_of(query) for child in graph.children.get(name, ())]
    later = reach(graph.children, first) - outcomes_of(query)
    return {symbol.variable for each in sums for symbol in each.bound} & later


def _values_and_slopes(
    nested: NestedFormulas, study: Study, means: Floats, formulas: Sequence[Expr]
) -> tuple[Floats, Floats]:
    """Return each formula's value at `means`, and the derivatives with a row for each mean."""
    values = partial(nested.values, constant=study.constant, formulas=formulas)
    slopes = derivatives(values, means).reshape(len(formulas), len(means))
    return np.array(values(means[:, None]))[:, 0], slopes.T


def checked_plug_in(plug_in: PlugIn, cluster: str | None) -> Estimates:
    """Return the plug-in point estimates. Refuse impossible means and models of the wrong form."""
    nested, study, form = plug_in.nested, plug_in.study, plug_in.form
    formula = "a model formula, which is logistic for a 0/1 outcome"
    advice = "its model is wrong for these data, so " + diagnostics.learner_advice(plug_in, formula)
    diagnostics.refuse_impossible_means(
        nested, study, plug_in.means, f"the learner {form.name}", advice
    )
    points, slopes = _values_and_slopes(nested, study, plug_in.means, nested.formulas)
    checks = specification.check(plug_in, slopes, cluster)
    diagnostics.refuse_wrong_form(plug_in, points.tolist(), checks)
    richer = Richer(*np.array([[each.shift, each.widening] for each in checks]).T)
    return Estimates(points, richer=richer if richer.shifts.any() else None)


def checked_one_step(
    model: OneStep, confidence: float | None
) -> tuple[Estimates, list[overlap.Overlap]]:
    """Return the one-step estimates and the worst overlaps. Refuse those the data cannot support.

    If `confidence` is None, the estimates get no covariance.
    """
    nested, study = model.nested, model.study
    importance, found, freedom = _importance(model), [], inf
    for path, tally in model.tallies.items():
        mean, reading = path[0], path[-1]
        each = tally.summary(importance[mean] * (model.folds > 1))
        tally.refuse_lacking_values(importance[mean])
        if reading.at or reading.regression.frame is not mean.regression.frame:
            found.append(each)
        if each and each.effective and importance[mean]:
            freedom = min(freedom, max(each.effective / importance[mean] - 1, 1))
    or_count = diagnostics.counting_advice(study)
    advice = f"there are too few events for it, so {or_count}pass a model formula"
    diagnostics.refuse_impossible_means(nested, study, model.means, "the learner", advice)
    formulas, count = [*nested.formulas, *nested.divisors], len(nested.formulas)
    points, slopes = _values_and_slopes(nested, study, model.means, formulas)
    covariance = model.covariance(slopes)
    errors = np.sqrt(covariance.diagonal())
    refuse_confounding(list(model.imbalances.values()), slopes[:, :count], points, errors)
    if confidence is None:
        return Estimates(points[:count]), overlap.worst(found)
    for divisor, value, error in zip(nested.divisors, points[count:], errors[count:], strict=True):
        if abs(value) < t_quantile(confidence, freedom) * error:
            raise DataError(
                f"the formula divides by {to_text(divisor):.200}, which is {value:.3g} with a "
                f"standard error of {error:.2g}. It may be 0, so the ratio has no finite interval: "
                "estimate a difference, or pass resamples=0 for the value alone"
            )
    estimates = Estimates(
        points[:count],
        covariance=covariance[:count, :count],
        freedom=freedom,
        is_never_negative=_is_never_negative(nested, study),
    )
    return estimates, overlap.worst(found)


def _is_never_negative(nested: NestedFormulas, study: Study) -> bool:
    """Whether no outcome has a negative value, and every known factor is an indicator."""
    fits = [reading.regression for reading in nested.readings]
    return all(each.is_indicator for each in nested.known) and all(
        study.numbers(study.all_rows(fit.frame), fit.outcome).min() >= 0
        for fit in fits
        if fit.outcome
    )


def slopes_of(model: PlugIn | OneStep) -> Floats:
    """Return the formulas' derivatives, with a row for each mean and a column for each formula."""
    return _values_and_slopes(model.nested, model.study, model.means, model.nested.formulas)[1]


def _importance(model: OneStep) -> dict[Reading, float]:
    """Map each mean to its importance: 1, or the product of the probabilities that multiply it.

    A mean that occurs in several products gets the largest.
    """
    chances = {
        mean: min(abs(value), 1.0)
        for mean, value in zip(model.nested.means, model.means, strict=True)
        if diagnostics.possible_range(model.study, mean) == (0, 1) and mean.regression.events
    }
    found = dict.fromkeys(model.nested.means, 0.0)
    for items in model.nested.products:
        means = [item for item in items if isinstance(item, Reading)]
        for mean in means:
            others = [chances.get(other, 1.0) for other in means if other is not mean]
            found[mean] = max(found[mean], prod(others))
    return found


def limits(nested: NestedFormulas, study: Study) -> list[tuple[float, float]]:
    """Return the range in which each formula must lie, to which its interval is clipped."""
    found = []
    for formula in nested.formulas:
        match nested.parts.get(formula):
            case [(1.0, [Reading() as mean])]:
                found.append(diagnostics.possible_range(study, mean))
            case _:
                found.append((-inf, inf))
    return found


def model_sentences(model: PlugIn | OneStep) -> list[str]:
    """Return sentences that state what the regressions and the models of their weights assume."""
    sentences = []
    for reading in model.nested.readings:
        fit = reading.regression
        subject = f"{_target_phrase(fit)} given {', '.join(fit.features)}"
        if isinstance(model, PlugIn) and fit.features:
            within = model.study.subgroup_of(reading)
            rows = f", in the rows with {cell_text(within)}" * bool(within)
            sentences.append(
                f"{subject} is {model.form.description(fit, fit in model.curved)}{rows}."
            )
        elif (
            isinstance(model, OneStep)
            and reading.reads
            and reading in model.fits.regression_learners
        ):
            apart = f", fitted apart for each level of {listed(dict(reading.at))}" * bool(
                reading.at
            )
            sentences.append(
                f"{subject} is modelled by {model.fits.regression_learners[reading].name}{apart}."
            )
    if isinstance(model, OneStep) and (sentences or model.fits.weight_methods):
        sentences += model.fits.sentences()
        sentences += [Flexible.sentence] * any(Flexible.name in line for line in sentences)
        sentences.append(
            "For each regression, either it or its weights are modelled well; for the interval, "
            "both are."
        )
    return list(dict.fromkeys(sentences))


def _target_phrase(fit: Regression) -> str:
    """Return a regression's target in words, such as "The mean of Y"."""
    events = [f"the chance that {cell_text(fit.events)}"] if fit.events else []
    mean = [f"the mean of {fit.outcome}"] if fit.outcome else []
    inner = ["the mean of that prediction"] * (not fit.is_innermost)
    if known := [to_text(each.expression) for each in fit.inputs if isinstance(each, KnownFactor)]:
        factors = [*known, *filter(None, [fit.outcome]), *["that prediction"] * len(inner)]
        mean, inner = [f"the mean of {' times '.join(factors)}"], []
    text = " times ".join([*mean, *events, *inner]) or f"the mean of {listed(fit.summed) or 1}"
    return text[0].upper() + text[1:]


def codings(model: PlugIn | OneStep) -> dict[str, str]:
    """Describe how each column enters the models, except those only compared with a level."""
    study, found = model.study, {}
    fits = [reading.regression for reading in model.nested.readings]
    compared = filter(study.is_continuous, [v for each in model.nested.known for v in each.reads])
    for name in [*study.measured, *compared, *[fit.outcome for fit in fits if fit.outcome]]:
        found[name] = "as a number"
    modelled = study.features
    if isinstance(model, OneStep):
        modelled = [name for reading in model.nested.readings for name in reading.reads]
    for name in modelled:
        found[name] = "as a number"
        if study.is_categorical(name):
            found[name] = with_indicators(study.levels[name])
        elif isinstance(model, PlugIn) and model.form.modelled:
            found[name] = "as the terms of the models say"
    return found
