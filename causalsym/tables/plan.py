"""Compiles formulas to tensor steps, which run once on the data and then on any resamples.

A bound symbol runs over an axis of all its levels. Where a sum is weighted by a joint
probability such as P(w1, ..., w12), its symbols share one axis of the combinations that occur.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from math import prod
from typing import cast

import numpy as np
from opt_einsum.paths import greedy

from causalsym.errors import DataError, LimitError, QueryError
from causalsym.language.budget import Budget
from causalsym.language.expressions import (
    Add,
    Expectation,
    Indicator,
    Negate,
    Operation,
    Parameter,
    Probability,
    Product,
    Ratio,
    Sum,
    Term,
    count_terms,
    factors_of,
    free_symbols,
    product,
    sum_over,
)
from causalsym.language.fold import Fold, Scope
from causalsym.language.node import Recursion
from causalsym.language.one_world import conditions_in
from causalsym.language.terms import Event, Expr, Level, Literal, Symbol, Value
from causalsym.render.prose import listed
from causalsym.render.text import to_text
from causalsym.tables.counting.cells import Cells
from causalsym.tables.levels import Codes, Floats, Levels, Mask, as_float, cell_text, quoted_level
from causalsym.tables.margins import Margins
from causalsym.tables.needs import Need
from causalsym.tables.steps import (
    Applied,
    Axes,
    Axis,
    Constant,
    Contraction,
    Draw,
    Draws,
    Point,
    Quotient,
    Step,
    Tally,
    Total,
    as_counted,
    shape,
    spread,
    union,
)
from causalsym.tables.values import resolve, variable_of

MAX_ENTRIES = 30_000_000
"""The most entries in all the tensors of one formula together."""
MAX_READS = 250_000_000
"""The limit on the number of counted cells times the margins that are taken from them."""
MAX_STEPS = 200_000
_MAX_MULTIPLICATIONS = 2_000_000_000
_SMALL = 4096
"""A tensor up to this size is simply laid out in full."""
_QUOTED_TERMS = 6

Constraint = tuple[str, Value]
"""A column, and the literal or symbol that its level must equal."""


class Plan(Fold[Step]):
    """The tensor steps that evaluate some formulas. `values` has the results on the data.

    A formula that the data leave undefined raises `DataError`.
    """

    def __init__(
        self,
        formulas: Sequence[Expr],
        values: Mapping[Symbol, Level],
        needs: Mapping[Term, Need],
        margins: Margins,
    ) -> None:
        """A free symbol that `values` omits is arbitrary, and is averaged over."""
        super().__init__()
        self._given, self._needs, self._margins = values, needs, margins
        self._counted = {cells: as_counted(cells) for cells in margins.samples}
        self._steps: list[Step] = []
        self._axes: dict[tuple[Symbol, ...], Axis] = {}
        self._entries = Budget(MAX_ENTRIES)
        self._length = Budget(MAX_STEPS, "the formula takes more than {} steps, the limit")
        self._reads = Budget(
            MAX_READS, "the formula's terms read more than {} counted cells, the limit"
        )
        with np.errstate(all="ignore"):
            self._results = [self._result(formula, values) for formula in formulas]
        self.values = [float(step.value[0]) for step in self._results]
        self.size = self._entries.spent + sum(len(cells.weights) for cells in margins.samples)
        """How many numbers one resample takes."""

    def run(self, draws: Draws) -> list[Floats]:
        """Each formula's value in each resample."""
        done: dict[Step, Floats] = {}
        # Steps gather whole rows of the weights.
        draws = {
            cells: Draw(np.ascontiguousarray(d.weights), d.means) for cells, d in draws.items()
        }
        with np.errstate(all="ignore"):
            for step in self._steps:
                done[step] = step.compute([done[source] for source in step.inputs], draws)
        return [done[step] for step in self._results]

    def _result(self, formula: Expr, values: Mapping[Symbol, Level]) -> Step:
        """Return the step for a formula's value, averaged over its arbitrary symbols.

        Their levels are weighted by frequency, among those at which the formula is defined.
        """
        arbitrary = [symbol for symbol in free_symbols(formula) if symbol not in values]
        scope = {**values, **self._bind(arbitrary, [arbitrary])}
        step = self(formula, scope)
        if step.undefined.all():
            raise DataError(self._why_undefined(step))
        shares = np.where(step.undefined, 0.0, 1.0)
        for axis in step.axes:
            shares = shares * spread(self._frequency(axis)[:, None], (axis,), step.axes)
        if not shares.any():
            shares = np.where(step.undefined, 0.0, 1.0)
        weights = self._record(Constant(shares / shares.sum(), step.axes))
        return self._record(Contraction((step, weights), ()))

    def _frequency(self, axis: Axis) -> Floats:
        """Return the data's weight at each point of `axis`; ones if no margin has its columns."""
        cells = self._cells_with(axis.codes)
        if not cells:
            return np.ones(axis.size)
        constraints = [(symbol.variable, symbol) for symbol in axis.codes]
        tally = self._tally(cells[0], constraints, dict.fromkeys(axis.codes, axis))
        return tally.value[:, 0]

    def _why_undefined(self, step: Step) -> str:
        point = dict.fromkeys(step.axes, 0)
        while (source := step.trace(point)) is not None:
            step = source
        if not isinstance(step, Quotient):
            return "the formula's value is too large for a floating-point number"
        return step.explain(point)

    def _record(self, step: Step) -> Step:
        """Run `step` on the data, within the size limits, and append it to the plan."""
        self._entries.record(prod(shape(step.axes)))
        work = prod(shape(union(step.inputs)))
        if self._entries.left < 0 or work > _MAX_MULTIPLICATIONS:
            raise self._too_large(union([step, *step.inputs]))
        self._length.spend()
        step.run_on_data(self._counted)
        self._steps.append(step)
        return step

    def _too_large(self, axes: Iterable[Axis]) -> LimitError:
        names = list(dict.fromkeys(symbol.variable for axis in axes for symbol in axis.codes))
        advice = self._advice_if_continuous(names) or "; merge levels, or estimate with a learner"
        return LimitError(
            f"the formula needs tables of more than {MAX_ENTRIES:,} cells, the limit, over "
            f"{listed(names)}{advice}"
        )

    def _advice_if_continuous(self, names: Iterable[str]) -> str:
        for name in names:
            if self._levels(name).is_measured:
                return "; " + continuous_advice(self._levels(name))
        return ""

    def _levels(self, variable: str) -> Levels:
        if variable not in self._margins.levels:
            raise DataError(f"the formula runs over the levels of {variable}, which no table has")
        return self._margins.levels[variable]

    def _cells_with(self, symbols: Iterable[Symbol]) -> list[Cells]:
        """Return the margins that have a column for the variable of each of `symbols`."""
        names = {symbol.variable for symbol in symbols}
        return [cells for cells in self._margins.samples if names <= cells.codes.keys()]

    def _bind(self, symbols: Sequence[Symbol], joints: Iterable[Sequence[Symbol]]) -> Scope:
        """Return a scope that maps each symbol to an axis, or to its variable's only level.

        The symbols of a large group in `joints` share one axis, of the combinations that occur.
        """
        scope: dict[Symbol, Axis | Level] = {}
        for joint in sorted(joints, key=len, reverse=True):
            group = tuple([symbol for symbol in joint if symbol not in scope])
            if prod(len(self._levels(s.variable)) for s in group) > _SMALL and self._cells_with(
                group
            ):
                scope.update(dict.fromkeys(group, self._axis(group)))
        for symbol in symbols:
            if symbol not in scope:
                levels = self._levels(symbol.variable)
                scope[symbol] = self._axis((symbol,)) if len(levels) > 1 else levels.all[0]
        return scope

    def _axis(self, symbols: tuple[Symbol, ...]) -> Axis:
        """Return the axis over one symbol's levels, or the seen combinations of several."""
        if symbols not in self._axes:
            columns = [np.arange(len(self._levels(symbols[0].variable)))]
            if len(symbols) > 1:
                samples = self._cells_with(symbols)
                columns = [np.concatenate([c.codes[s.variable] for c in samples]) for s in symbols]
                _, first = np.unique(_number_rows(columns), return_index=True)
                columns = [column[first] for column in columns]
            self._axes[symbols] = Axis(len(columns[0]), dict(zip(symbols, columns, strict=True)))
        return self._axes[symbols]

    def number(self, value: Fraction) -> Step:
        return self._record(Constant(float(value)))

    def leaf(self, node: Expr, scope: Scope) -> Step:
        if isinstance(node, (Probability, Expectation)):
            return self._term(node, scope)
        return self._record(self._constant(node, scope))

    def add(self, node: Add, terms: list[Step]) -> Step:
        return self._record(Total(terms))

    def negate(self, node: Negate, operand: Step) -> Step:
        return self._record(Total([operand], -1))

    def multiply(self, node: Product, factors: list[Step]) -> Step:
        return self._contract(factors, set())

    def divide(self, node: Ratio, numerator: Step, denominator: Step) -> Step:
        def explain(point: Point) -> str:
            divisor = node.denominator
            short = count_terms(divisor) <= _QUOTED_TERMS
            scope = {**self._given, **{s: axis for axis in denominator.axes for s in axis.codes}}
            symbols = [symbol for symbol in free_symbols(divisor) if symbol in scope]
            cell = self._cell_text([(symbol.variable, symbol) for symbol in symbols], scope, point)
            return (
                f"the formula divides by {to_text(divisor) if short else 'a quantity'}, "
                f"which is 0 in these data{f' at {cell}' if cell else ''}"
            )

        return self._record(Quotient(numerator, denominator, explain))

    def operation(self, node: Operation, operands: list[Step]) -> Step:
        return self._record(Applied(operands, node, not count_terms(node)))

    def total(self, node: Sum, scope: Scope) -> Recursion[Step]:
        bound, body, outer = node.bound, node.body, scope
        symbols = dict.fromkeys(bound)
        inner = self._bind(
            bound, [[s for s in head if s in symbols] for head in _joint_symbols(body)]
        )
        scope = {**outer, **inner}
        factors = factors_of(body)
        for place, factor in enumerate(factors):
            # A large factor is opened up, so that the sum can be taken before it is laid out.
            if not isinstance(factor, (Add, Negate, Product)):
                continue
            if prod(shape(_axes_of(free_symbols(factor), scope))) <= _SMALL:
                continue
            parts = factor.operands
            sums = [
                sum_over(
                    bound, product([*factors[:place], *factors_of(part), *factors[place + 1 :]])
                )
                for part in ([factor] if isinstance(factor, Product) else parts)
            ]
            steps = []
            for part in sums:
                steps.append((yield self.value(part, outer)))
            return self._record(Total(steps, -1 if isinstance(factor, Negate) else 1))
        steps = []
        for factor in factors:
            steps.append((yield self.value(factor, scope)))
        summed, used = _axes_of(bound, inner), set(union(steps))
        steps += [self._record(Constant(axis.size)) for axis in summed if axis not in used]
        return self._contract(steps, set(summed))

    def _contract(self, steps: list[Step], summed: set[Axis]) -> Step:
        """Return the product of `steps` summed over the axes `summed`, contracted in pairs."""
        labels = {axis: label for label, axis in enumerate(union(steps))}
        uses = dict.fromkeys(labels, 0)
        for step in steps:
            for axis in step.axes:
                uses[axis] += 1
        path = greedy(
            [frozenset(labels[axis] for axis in step.axes) for step in steps],
            frozenset(label for axis, label in labels.items() if axis not in summed),
            {label: axis.size for axis, label in labels.items()},
        )
        for places in path:
            inputs = [steps.pop(place) for place in sorted(places, reverse=True)]
            for step in inputs:
                for axis in step.axes:
                    uses[axis] -= 1
            kept = tuple([axis for axis in union(inputs) if uses[axis] or axis not in summed])
            for axis in kept:
                uses[axis] += 1
            steps.append(self._record(Contraction(inputs, kept)))
        return steps[0]

    def _constant(self, node: Expr, scope: Scope) -> Constant:
        """Return the value of a symbol or an indicator. Any other leaf raises `QueryError`."""
        if isinstance(node, Symbol):
            value = scope[node]
            if isinstance(value, Axis):
                return Constant(self._levels(node.variable).numbers[value.codes[node]], (value,))
            if as_float(value) is None:
                raise QueryError(
                    f"{node.name} is used as a number, but it is {quoted_level(value)}"
                )
            return Constant(float(value))
        if isinstance(node, Parameter):
            raise QueryError(f"the parameter {to_text(node)} needs one number, in values=")
        if not isinstance(node, Indicator):
            raise QueryError(
                f"{to_text(node)} is not a formula over tables: "
                "identify it first, and evaluate the estimand"
            )
        pair, axes = (node.left, node.right), _axes_of(free_symbols(node), scope)
        if not axes:
            left, right = resolve(pair, scope, self._margins.levels)
            return Constant(left == right)
        if prod(shape(axes)) > MAX_ENTRIES:
            raise self._too_large(axes)
        sides = []
        for side in pair:
            axis, codes = self._codes((variable_of(pair), side), scope)
            sides.append(codes if axis is None else spread(codes[:, None], (axis,), axes))
        return Constant(sides[0] == sides[1], axes)

    def _term(
        self,
        term: Term,
        scope: Scope,
        summed: Sequence[Symbol] = (),
        column: Callable[[Draw], Floats] | None = None,
    ) -> Step:
        """Return the step for a probability or an expectation, as a quotient of two tallies.

        With `column`, which gives a value for each cell, a probability is multiplied by that value
        and summed over the symbols `summed`.
        """
        cells = self._margins.cells[self._needs[term]]
        usable = self._margins.usable(self._needs[term])
        given = conditions_in(term)
        if isinstance(term, Probability):
            events = _constraints([x for x in term.events if x.value not in summed])
            top = self._tally(cells, given + events, scope, usable, column)
        else:
            top = self._tally(cells, given, scope, usable, self._column(cells, term.of.name))

        def explain(point: Point) -> str:
            advice = self._advice_if_continuous(name for name, _ in given)
            row, label = "row" if usable is None else "complete row", self._needs[term].frame.label
            cell = self._cell_text(given, scope, point)
            return f"no {row} of {label} has {cell}, which {to_text(term)} needs{advice}"

        return self._record(Quotient(top, self._tally(cells, given, scope, usable), explain))

    def _column(self, cells: Cells, name: str) -> Callable[[Draw], Floats]:
        """Return a function from a draw to the value or mean of column `name` in each cell."""
        if name not in cells.codes:
            return lambda draw: cast(Floats, draw.means)
        numbers = self._levels(name).numbers[cells.codes[name], None]
        return lambda draw: numbers

    def _codes(self, constraint: Constraint, scope: Scope) -> tuple[Axis | None, Codes]:
        """Return the axis of a constraint's value (None if fixed), and its code at each point."""
        name, value = constraint
        bound = value.level if isinstance(value, Literal) else scope[value]
        if isinstance(bound, Axis):
            symbol = cast(Symbol, value)
            if symbol.variable == name:
                return bound, bound.codes[symbol]
            # As in a treatment rule, A=l. A level that A lacks gets a place past all of A's own.
            places = self._levels(name).places_of(self._levels(symbol.variable))
            return bound, np.where(places < 0, len(self._levels(name)), places)[bound.codes[symbol]]
        return None, np.array([self._levels(name).place(bound)])

    def _tally(
        self,
        cells: Cells,
        constraints: Sequence[Constraint],
        scope: Scope,
        usable: Mask | None = None,
        column: Callable[[Draw], Floats] | None = None,
    ) -> Step:
        """Return the step that totals the weight of the `usable` cells that meet `constraints`.

        With `column`, each cell's weight is multiplied by its value of that column.
        """
        self._reads.spend(len(cells.weights))
        along: dict[Axis | None, list[Codes]] = {}
        for constraint in constraints:
            axis, codes = self._codes(constraint, scope)
            along.setdefault(axis, []).append(np.concatenate([codes, cells.codes[constraint[0]]]))
        axes = tuple([axis for axis in along if axis is not None])
        if 2 * prod(shape(axes)) > MAX_ENTRIES:  # Its quotient is as large again.
            raise self._too_large(axes)
        slots = np.zeros(len(cells.weights), dtype=np.intp)
        matched = np.ones(len(slots), dtype=bool) if usable is None else usable.copy()
        picks = {}
        for axis, columns in along.items():
            points, rows = np.split(_number_rows(columns), [axis.size if axis else 1])
            distinct, pick = np.unique(points, return_inverse=True)
            places = np.searchsorted(distinct, rows).clip(max=len(distinct) - 1)
            matched &= distinct[places] == rows
            slots = slots * len(distinct) + places
            if axis is not None:
                picks[axis] = pick
        return self._record(Tally(cells, np.where(matched, slots, -1), picks, column))

    def _cell_text(self, constraints: Iterable[Constraint], scope: Scope, point: Point) -> str:
        """Return the levels that `constraints` have at `point`, as text for a message."""
        cell = []
        for name, value in constraints:
            level = value.level if isinstance(value, Literal) else scope[value]
            if isinstance(level, Axis):
                symbol = cast(Symbol, value)
                level = self._levels(symbol.variable).all[level.codes[symbol][point[level]]]
            cell.append((name, level))
        return cell_text(cell)


def continuous_advice(levels: Levels) -> str:
    """Return the advice for a column with too many different values to be counted."""
    return (
        f"{levels.variable} has {len(levels):,} different values, so it looks continuous: "
        'estimate with learner="flexible" (--learner flexible) or learner="linear", '
        "or cut it into bands"
        + "; if they are codes, store them as text"
        * (not levels.is_continuous)
    )


def _constraints(events: Iterable[Event]) -> list[Constraint]:
    return [(event.variable.name, event.value) for event in events]


def _axes_of(symbols: Iterable[Symbol], scope: Scope) -> Axes:
    values = [scope[symbol] for symbol in symbols]
    return tuple(dict.fromkeys(value for value in values if isinstance(value, Axis)))


def _joint_symbols(body: Expr) -> list[list[Symbol]]:
    """Return groups of symbols such that `body` is 0 wherever no row has a group's values."""
    return [
        [
            e.value
            for e in factor.events
            if isinstance(e.value, Symbol) and e.value.variable == e.variable.name
        ]
        for factor in factors_of(body)
        if isinstance(factor, Probability)
    ]


def _number_rows(columns: Sequence[Codes]) -> Codes:
    """Return an integer for each row of `columns`, equal exactly where the rows are equal."""
    numbers = columns[0]
    for column in columns[1:]:
        if numbers.max() >= 2**31:
            numbers = np.unique(numbers, return_inverse=True)[1]
        numbers = numbers * (column.max() + 1) + column
    return numbers
