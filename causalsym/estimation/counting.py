"""The counting estimator: a `Plan` that also copes with sums over a continuous column.

`P(Y(1) > 0)` and `Var(Y(1))` sum a function of Y against its probabilities. That is the mean of the
function, so it needs no table over Y. And in a trial, `E[Y(1) | age >= 65]` needs age only in two
bands.
"""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, cast

import numpy as np

from causalsym.errors import DataError, LimitError, QueryError
from causalsym.estimation.regressions.nested import outer_parts
from causalsym.estimation.regressions.products import (
    Monomial,
    SumIndex,
    is_known,
    monomials_of,
    summed_inside,
)
from causalsym.graphs.separation import separated
from causalsym.language import expressions as e
from causalsym.language.diagram import Diagram
from causalsym.language.fold import Scope
from causalsym.language.node import Recursion, replace
from causalsym.language.one_world import conditions_in
from causalsym.language.terms import Expr, Level, Symbol
from causalsym.tables.counting.cells import Cells
from causalsym.tables.levels import MANY_LEVELS, Codes, Floats, Levels
from causalsym.tables.margins import Margins, Table
from causalsym.tables.needs import Need
from causalsym.tables.plan import Plan, continuous_advice
from causalsym.tables.steps import Axis, Draw, Step, Tally, summed_onto


def conditions_of(margins: Margins) -> set[str]:
    """Return the columns that some term conditions on, sets, or tests for one fixed level."""
    return {name for need in margins.cells for name in (*need.given, *dict(need.events))}


@dataclass(frozen=True)
class CountedTerm:
    """One term of a formula, with the cells from which it was counted."""

    term: e.Term
    scope: Scope
    need: Need
    cells: Cells
    ends: tuple[float, float]
    """The least and the greatest value that the term averages: (0, 1) for a probability."""
    summed: Sequence[Symbol]
    column: Floats | None
    """A function of the `summed` symbols in each cell, if the term is the mean of one."""


class Counting(Plan):
    """A plan that evaluates a sum over an outcome with many values as a mean over the rows.

    It also records its terms and the formulas' derivatives in them, for the checks on sparse data.
    """

    @cached_property
    def terms(self) -> dict[Step, CountedTerm]:
        """The term that each step computes, for the steps that compute one."""
        return {}

    @cached_property
    def slopes(self) -> list[dict[Step, Floats]]:
        """For each formula, its derivatives with respect to the values of its terms' steps."""
        return list(map(self._slopes, self._results))

    @np.errstate(all="ignore")
    def _slopes(self, result: Step) -> dict[Step, Floats]:
        found = {result: np.ones(1)}
        for step in reversed(self._steps):
            if step in found and step not in self.terms:
                for source, part in zip(step.inputs, step.pull_back(found.pop(step)), strict=True):
                    found[source] = found.get(source, 0) + part
        return found

    def strata(self, step: Step, outcomes: Set[str]) -> tuple[Codes, Codes, list[Floats]]:
        """Return (cells, strata, pulls) for the term that `step` computes.

        `cells` indexes the cells whose outcomes the term averages, and `strata` numbers the stratum
        of each. `pulls` has, for each formula, its sensitivity to the outcome of a unit of weight
        in each of those cells.
        """
        each, (top, strata) = self.terms[step], cast(Sequence[Tally], step.inputs)
        heads = each.term.events if isinstance(each.term, e.Probability) else ()
        if others := [
            (x.variable.name, x.value)
            for x in heads
            if x.variable.name not in outcomes and x.value not in each.summed
        ]:
            within = [*conditions_in(each.term), *others]
            usable = self._margins.usable(each.need)
            strata = cast(Tally, self._tally(each.cells, within, each.scope, usable))
        # Uneven weights for an outcome's levels, so that their derivatives do not cancel.
        uneven = [
            (np.sqrt(2 + np.arange(axis.size))[:, None], (axis,))
            for axis in top.axes
            if axis not in strata.axes
        ]
        pulls = []
        for slopes in self.slopes:
            with np.errstate(all="ignore"):
                of_top = step.pull_back(slopes.get(step, 0 * step.value))[0]
            cells, groups, pull = strata.in_cells(
                summed_onto(strata.axes, (of_top, top.axes), *uneven)
            )
            pulls.append(pull)
        kept = np.ones(len(cells), dtype=bool)
        if each.column is not None and any(s.variable not in outcomes for s in each.summed):
            kept = each.column[cells] != 0
        return cells[kept], groups[kept], [pull[kept] for pull in pulls]

    def _term(
        self,
        term: e.Term,
        scope: Scope,
        summed: Sequence[Symbol] = (),
        column: Callable[[Draw], Floats] | None = None,
    ) -> Step:
        step, need = super()._term(term, scope, summed, column), self._needs[term]
        cells, seen = self._margins.cells[need], np.array([0.0, 1.0])
        values = column(self._counted[cells]).ravel() if column else None
        if values is not None:
            seen = np.append(values, 0)
        elif cells.outcome and cells.outcome.name == need.outcome:
            seen = np.append(cells.outcome.low, cells.outcome.high)
        elif need.outcome:
            seen = self._levels(need.outcome).numbers
        ends = seen.min(), seen.max()
        self.terms[step] = CountedTerm(term, scope, need, cells, ends, summed, values)
        return step

    def _is_measured_outcome(self, symbol: Symbol) -> bool:
        """Whether the symbol's variable has many numeric values, and is no term's condition."""
        name = symbol.variable
        return self._levels(name).is_measured and name not in conditions_of(self._margins)

    def total(self, node: e.Sum, scope: Scope) -> Recursion[Step]:
        if any(map(self._is_measured_outcome, node.bound)):
            if (moved := summed_inside(node, self._is_measured_outcome)) is not node:
                return cast(Step, (yield self.value(moved, scope)))
            if mean := self._as_mean(node, scope):
                return mean
            self._refuse_densities(node)
        return (yield from super().total(node, scope))

    def divide(self, node: e.Ratio, numerator: Step, denominator: Step) -> Step:
        step = super().divide(node, numerator, denominator)
        if node.denominator is e.ONE:  # From `origins.moved`: its subtraction loses no digits.
            step.magnitude = np.where(step.undefined, step.magnitude, np.abs(step.value) + 1e-30)
        return step

    def _refuse_densities(self, node: e.Sum) -> None:
        """Refuse a sum over a continuous column that needs a density, which counts cannot give."""
        for symbol in filter(self._is_measured_outcome, node.bound):
            factors = [f for f in e.factors_of(node.body) if symbol in e.free_symbols(f)]
            kinds = [type(factor) for factor in factors if not is_known(factor)]
            if kinds != [e.Probability] and self._levels(symbol.variable).is_continuous:
                raise DataError(continuous_advice(self._levels(symbol.variable)))

    def _as_mean(self, node: e.Sum, scope: Scope) -> Step | None:
        """Return the step for `sum_<y> f(y, c) P(y | c)` as a mean, or None for another form."""
        factors = e.factors_of(node.body)
        term, *others = [f for f in factors if not is_known(f)] or [e.ONE]
        if others or not isinstance(term, e.Probability):
            return None
        function, cells = (
            e.product(filter(is_known, factors)),
            self._margins.cells[self._needs[term]],
        )
        events = [(x.variable.name, x.value) for x in (*term.events, *term.given)]
        own = [v for name, v in events if isinstance(v, Symbol) and v.variable == name]
        heads = [x.value for x in term.events]
        rest = [s for s in e.free_symbols(function) if s not in own]
        if not all(s in own and heads.count(s) == 1 for s in node.bound) or any(
            isinstance(scope[s], Axis) for s in rest
        ):
            return None
        axis = Axis(len(cells.weights), {s: cells.codes[s.variable] for s in own})
        column = self(function, {**scope, **dict.fromkeys(own, axis)})
        if column.undefined.any():
            return None
        values = np.resize(column.value, (axis.size, 1))
        return self._term(term, scope, node.bound, lambda draw: values)


def with_shared_weights(formula: Expr, graph: Diagram) -> Expr:
    """Rewrite a subgroup's mean so that numerator and denominator share the subgroup's weights.

    In a trial, `P(c, y | a) / P(c)` becomes `P(y | a, c) P(c) / P(c)`. Otherwise a chance imbalance
    in C would scale the mean, and a probability could pass 1.
    """
    divisors = [p.denominator for p in e.parts_of(formula) if isinstance(p, e.Ratio)]
    subgroups = [d for d in divisors if any(isinstance(p, e.Relation) for p in e.parts_of(d))]
    weights = [t for d in subgroups for t in e.terms_in(d) if isinstance(t, e.Probability)]
    changes = {}
    for term, weight in product(e.terms_in(formula), weights):
        if (
            isinstance(term, e.Probability)
            and set(weight.events) < set(term.events)
            and set(weight.given) < set(term.given)
        ):
            extra = [event for event in term.given if event not in weight.given]
            names = [[x.variable.name for x in xs] for xs in (weight.events, extra, weight.given)]
            if separated(graph, *names, cut_in=term.variables[0].world.values):
                rest = tuple([event for event in term.events if event not in weight.events])
                changes[term] = e.Product((e.Probability(rest, term.given + weight.events), weight))
    return replace(formula, changes, e.is_leaf)


def cut_into_bands(
    formulas: Sequence[Expr],
    values: Mapping[Symbol, Level],
    tables: Sequence[Table],
    graph: Diagram,
    margins: Margins,
) -> dict[str, str]:
    """Recode in `margins`, as bands, each numeric column that the formulas only compare.

    A column is recoded only if it confounds nothing. Return a description of each new coding.
    """
    names = [v for v in sorted(conditions_of(margins)) if margins.levels[v].is_measured]
    if not names or any(frame.incomplete for frame in margins.frames):
        return {}
    try:
        products = [
            each for part in outer_parts(formulas) for each in monomials_of(part, values, tables)
        ]
    except (QueryError, LimitError):
        return {}
    codings = {}
    for name in names:
        known = [k for each in products for k in each.known if name in _variables(k[1])]
        if not known or any(
            len(pairs) > 1 or not isinstance(pairs[0][1], SumIndex) for _, pairs in known
        ):
            continue
        if not all(_may_pool(each, name, graph) for each in products):
            continue
        levels, plan = margins.levels[name], Plan([], {}, {}, margins)
        axis = Axis(len(levels), {pairs[0][0]: np.arange(len(levels)) for _, pairs in known})
        with np.errstate(all="ignore"):
            steps = [plan(f, dict.fromkeys(axis.codes, axis)) for f in dict(known)]
        seen = np.hstack([np.where(step.undefined, np.inf, step.value) for step in steps])
        _, first, bands = np.unique(seen, axis=0, return_index=True, return_inverse=True)
        if len(first) <= MANY_LEVELS:
            margins.levels[name] = Levels(name, [], [levels.all[at] for at in first])
            for codes in [
                cast(dict[str, Any], c.codes) for c in margins.samples if name in c.codes
            ]:
                codes[name] = bands.ravel()[codes[name]]
            codings[name] = f"in the {len(first)} bands that the query tells apart"
    return codings


def _variables(pairs: Sequence[tuple[Symbol, object]]) -> list[str]:
    return [symbol.variable for symbol, _ in pairs]


def _may_pool(monomial: Monomial, name: str, graph: Diagram) -> bool:
    """Whether the values of the column `name` may be pooled into bands in `monomial`.

    In `sum_<c> E[Y | a, c, w] P(c | w)`, C may be pooled if it is independent of A given W.
    """
    bounds = [bound for bound in monomial.bound if bound.variable == name]
    for factor in monomial.factors:
        pairs = [*factor.heads.items(), *factor.given.items()]
        if name in (factor.outcome, *factor.do) or any(
            (v == name) != (x in bounds) for v, x in pairs
        ):
            return False
    for bound in bounds:
        weights = [f for f in monomial.factors if f.heads.get(name) is bound]
        means = [f for f in monomial.factors if f.given.get(name) is bound]
        if len(weights) != 1 or len(means) > 1:
            return False
        weight, shared = weights[0], {**weights[0].heads, **weights[0].given}
        for mean in means:
            extra, rest = (
                [v for v in mean.given if v not in shared],
                [v for v in shared if v != name],
            )
            if not (
                mean.table is weight.table
                and shared.items() <= mean.given.items()
                and (not extra or separated(graph, [name], extra, rest, cut_in=weight.do))
            ):
                return False
    return True
