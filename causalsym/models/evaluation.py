"""The exact value of any expression in a finite model.

An expression is undefined if it conditions on an event of probability 0, or divides by 0. A product
is still 0 if any factor of 0 multiplies an undefined conditional, or if an indicator of 0
multiplies a division by 0.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import islice, product
from math import prod
from types import MappingProxyType
from typing import Any, Self

from causalsym.errors import QueryError
from causalsym.language.budget import Budget
from causalsym.language.diagram import Diagram
from causalsym.language.effects import expand
from causalsym.language.expressions import (
    Add,
    Effect,
    Expectation,
    Indicator,
    Negate,
    Operation,
    Parameter,
    Probability,
    Product,
    Ratio,
    Sum,
    factors_of,
    free_symbols,
    parts_of,
    substitute,
)
from causalsym.language.fold import Fold
from causalsym.language.node import Recursion, postorder
from causalsym.language.terms import (
    Event,
    Expr,
    Level,
    Literal,
    Setting,
    Symbol,
    Variable,
    as_level,
    world_of,
)
from causalsym.models.counterfactuals import Weights, joint, level_of
from causalsym.models.elimination import Factor, contract, exact_budget
from causalsym.models.finite import Axis, FiniteModel
from causalsym.models.isolated import factor_out_isolated
from causalsym.models.narrowing import narrowed

_LARGEST_MARGIN, _LARGEST_CROSS_WORLD_MARGIN = 10_000, 128
"""The most cells of a joint distribution that is worked out whole, and kept."""
_MARGINS_TO_REUSE = 16
_NOTHING: Mapping[Any, Level] = MappingProxyType({})

Values = Mapping[Symbol, Level]


class Undefined(QueryError):
    """The error for an expression that has no value in a model.

    An instance also serves as a value, like NaN: arithmetic on it returns the instance.
    """

    def _absorb(self, other: object = None) -> Self:
        return self

    __add__ = __radd__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __neg__ = _absorb


class _ZeroDivisor(Undefined):
    """The undefined value that results from dividing by 0 or by an undefined value.

    Multiplying it by 0 leaves it undefined, unless the 0 is the value of an indicator.
    """


def evaluate(
    model: FiniteModel,
    expr: Expr,
    values: Values = _NOTHING,
    graph: Diagram | None = None,
    *,
    budget: Budget | None = None,
) -> Fraction:
    """Return the exact value of `expr` in `model`, or raise `Undefined` if it has none.

    `values` gives the levels of the free symbols. Named effects are defined on `graph`, by default
    the model's own diagram.
    """
    [result] = evaluate_each(model, expr, [values], graph, budget)
    if isinstance(result, Undefined):
        raise result
    return result


def evaluate_each(
    model: FiniteModel,
    expr: Expr,
    every: Iterable[Values],
    graph: Diagram | None = None,
    budget: Budget | None = None,
) -> Iterator[Fraction | Undefined]:
    """Yield the value of `expr` at each of the values in `every`, sharing the parts that agree.

    All must give the same symbols levels that the model has. They share one budget.
    """
    if graph is None and any(isinstance(node, Effect) for node in parts_of(expr)):
        graph = model.diagram()
    expr = expand(expr, graph)
    evaluator = Evaluator(model, budget or exact_budget())
    for at, values in enumerate(every):
        if not at:
            check(model, expr, values)
            expr = narrowed(factor_out_isolated(expr, model), model)
        result = evaluator(expr, values)
        yield result if isinstance(result, Undefined) else Fraction(result)


def table(
    model: FiniteModel, variables: Sequence[str], do: Mapping[str, Level] = _NOTHING
) -> dict[tuple[Level, ...], Fraction]:
    """Return `P(variables | do)` for every combination of levels, the last changing fastest."""
    for name, level in do.items():
        model.require(name, level)
    levels = [model.levels(name) for name in variables]
    budget = exact_budget()
    budget.spend(prod(map(len, levels)))
    world = world_of({name: Literal(as_level(level)) for name, level in do.items()})
    weights, whole = joint(model, [Variable(name, world) for name in variables], (), {}, budget)
    return {key: Fraction(weights.get(key, 0), whole) for key in product(*levels)}


def check(model: FiniteModel, expr: Expr, values: Values) -> None:
    """Raise `QueryError` unless `expr` can be evaluated in the model at `values`.

    The model must have every variable and level of `expr`, and every free symbol must have a value.
    """
    for symbol in free_symbols(expr):
        if symbol not in values:
            raise QueryError(f"{symbol.name} needs a value: a level of {symbol.variable}")
        model.require(symbol.variable, values[symbol])
    for node in postorder(expr):
        if isinstance(node, (Event, Setting)):
            name = node.variable.name if isinstance(node, Event) else node.variable
            if isinstance(node.value, Literal):
                model.require(name, node.value.level)
                continue
            source = node.value.variable if isinstance(node.value, Symbol) else node.value.name
            if source != name and isinstance(node, Setting):
                for level in model.levels(source):
                    model.require(name, level)
        elif isinstance(node, (Variable, Symbol)):
            model.levels(node.name if isinstance(node, Variable) else node.variable)


def _as_number(name: str, level: Level) -> Fraction:
    if isinstance(level, str):
        raise QueryError(
            f'{name} has the level "{level}", which is not a number, so {name} has no mean; '
            f'ask about an event such as {name}="{level}"'
        )
    return Fraction(level if isinstance(level, int) else str(level))


def _zero_divisor_in(values: list[Any]) -> _ZeroDivisor | None:
    return next((value for value in values if isinstance(value, _ZeroDivisor)), None)


def _undefined_in(values: list[Any]) -> Undefined | None:
    """Return an undefined member of `values`, a division by 0 for preference; None if none is."""
    return _zero_divisor_in(values) or next((v for v in values if isinstance(v, Undefined)), None)


class Evaluator(Fold[Any]):
    """Evaluates an expression to a fraction, or to an instance of `Undefined`."""

    def __init__(self, model: FiniteModel, budget: Budget) -> None:
        super().__init__()
        self._model = model
        self._budget = budget

    def number(self, value: Fraction) -> Any:
        return value

    def leaf(self, node: Expr, scope: Values) -> Any:
        match node:
            case Symbol():
                return _as_number(node.variable, scope[node])
            case Indicator():
                return Fraction(level_of(node.left, scope) == level_of(node.right, scope))
            case Probability() | Expectation():
                return self._term(node, scope)
            case Parameter():
                ground = substitute(node, {s: Literal(scope[s]) for s in free_symbols(node)})
                if ground not in self._model.parameters:
                    raise QueryError(f"the parameter {node.name} needs a value")
                return self._model.parameters[ground]
        raise self.refusal(node)

    def add(self, node: Add, terms: list[Any]) -> Any:
        return _zero_divisor_in(terms) or sum(terms)

    def negate(self, node: Negate, operand: Any) -> Any:
        return -operand

    def multiply(self, node: Product, factors: list[Any]) -> Any:
        zeros = [
            type(part) for part, value in zip(node.factors, factors, strict=True) if value == 0
        ]
        if Indicator not in zeros and (error := _zero_divisor_in(factors)):
            return error
        return Fraction(0) if zeros else prod(factors)

    def divide(self, node: Ratio, numerator: Any, denominator: Any) -> Any:
        if isinstance(denominator, Undefined):
            return _ZeroDivisor(*denominator.args)
        if denominator == 0:
            return _ZeroDivisor("the value is undefined in this model: a divisor is 0")
        return numerator / denominator

    def operation(self, node: Operation, operands: list[Any]) -> Any:
        return _undefined_in(operands) or node.apply(operands)

    def total(self, node: Sum, scope: Values) -> Recursion[Any]:
        """Evaluate a sum by tabulating each factor of its body, then by variable elimination."""
        levels = {symbol: self._model.levels(symbol.variable) for symbol in node.bound}
        sizes = {symbol: len(levels[symbol]) for symbol in levels}
        switches = [Factor((s,), {(level,): 1 for level in levels[s]}) for s in levels]
        others: list[Factor] = []
        errors: list[Factor] = []
        for part in factors_of(node.body):
            axes = tuple([symbol for symbol in free_symbols(part) if symbol in levels])
            outer = {s: scope[s] for s in free_symbols(part) if s not in levels}
            # Evaluating an expression costs about ten times what a multiplication does.
            self._budget.spend(10 * prod([sizes[symbol] for symbol in axes]))
            entries, infinite = {}, {}
            for key in product(*[levels[symbol] for symbol in axes]):
                found = yield self.value(part, outer | dict(zip(axes, key, strict=True)))
                if isinstance(found, _ZeroDivisor):
                    infinite[key] = found
                elif found != 0:
                    entries[key] = found
            (switches if isinstance(part, Indicator) else others).append(Factor(axes, entries))
            errors += [Factor(axes, infinite)] if infinite else []
        for error in errors:
            if left := contract([*switches, error], (), sizes, self._budget):
                return left[()]
        return contract(switches + others, (), sizes, self._budget).get((), Fraction(0))

    def _term(self, node: Probability | Expectation, values: Values) -> Fraction | Undefined:
        """Evaluate a probability or a mean, which is undefined if its condition is impossible."""
        # The joint comes first, so that the condition is a margin of it.
        if isinstance(node, Probability):
            total = self._probability(node.events + node.given, values)
        else:
            given = [(event.variable, level_of(event.value, values)) for event in node.given]
            weights, whole = self._joint([node.of], given, values)
        condition = self._probability(node.given, values) if node.given else Fraction(1)
        if not condition:
            shown = ", ".join(f"{e.variable.name}={level_of(e.value, values)}" for e in node.given)
            return Undefined(
                f"the value is undefined in this model: the condition on {shown} has probability 0"
            )
        if isinstance(node, Probability):
            return total / condition
        name = node.of.name
        summed = sum(_as_number(name, v) * weights.get((v,), 0) for v in self._model.levels(name))
        return summed / (whole * condition)

    def _probability(self, events: Sequence[Event], values: Values) -> Fraction:
        ground = [(event.variable, level_of(event.value, values)) for event in events]
        weights, whole = self._joint([], ground, values)
        return Fraction(weights.get((), 0), whole)

    def _joint(
        self, asked: list[Variable], events: list[tuple[Variable, Level]], values: Values
    ) -> tuple[Weights, int]:
        """Return what `joint` does, but cache small margins whole on the model."""
        model = self._model
        variables = asked + [variable for variable, _ in events]
        axes = [(v, tuple([values[s] for s in free_symbols(v.world)])) for v in variables]
        worlds = {variable.world for variable in variables}
        largest = _LARGEST_MARGIN if len(worlds) == 1 else _LARGEST_CROSS_WORLD_MARGIN
        if (
            len(set(axes)) < len(axes)
            or not all(world.is_flat for world in worlds)
            or prod([len(model.levels(variable.name)) for variable in variables]) > largest
        ):
            return joint(model, asked, events, values, self._budget)
        margin, whole = self._margin(axes, values)
        found, levels = {}, [level for _, level in events]
        for outcome in product(*[model.levels(variable.name) for variable in asked]):
            seen: dict[Any, Level] = dict(zip(axes, (*outcome, *levels), strict=True))
            found[outcome] = margin.entries.get(tuple(map(seen.get, margin.scope)), 0)
        return found, whole

    def _margin(self, axes: list[Axis], values: Values) -> tuple[Factor, int]:
        """Return the joint weights of `axes` and their denominator, from a wider margin if any."""
        kept: dict[frozenset[Axis], tuple[Factor, int]] = self._model.margins
        if (key := frozenset(axes)) not in kept:
            recent = islice(reversed(kept), _MARGINS_TO_REUSE)
            if wider := min(filter(key.issubset, recent), key=len, default=None):
                margin, whole = kept[wider]
                weights = contract([margin], axes, dict.fromkeys(wider, 1), self._budget)
            else:
                variables = [variable for variable, _ in axes]
                weights, whole = joint(self._model, variables, (), values, self._budget)
            kept[key] = Factor(tuple(axes), weights), whole
        return kept[key]
