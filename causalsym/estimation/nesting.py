"""A sum of products, read as nested regressions.

`sum_<z, w> E[Y | x, z, w] P(z | x*, w) P(w)` is `E[ E[ E[Y | x, Z, W] | x*, W] ]`: regress Y on
X, Z and W and predict at x; regress that on X and W and predict at x*; take the mean. Each
probability sums its variables away. What is summed may depend on a variable that the probability
does not condition on; that variable joins the conditions, if the graph says this changes nothing.
Otherwise, as for m in `sum_<l> E[Y | x, l, m] P(l | x)`, it is *crossed*: each row is repeated at
many values of it, so that it joins the conditions and tells nothing of the rest.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

from causalsym.errors import LimitError, QueryError
from causalsym.graphs.separation import separated
from causalsym.language.diagram import Diagram
from causalsym.language.expressions import (
    Add,
    Expectation,
    Negate,
    Number,
    Probability,
    Product,
    Sum,
    Term,
)
from causalsym.language.node import Recursion, run
from causalsym.language.terms import Event, Expr, Level, Literal, Symbol, Value
from causalsym.render.prose import listed
from causalsym.tables.counting import Frame
from causalsym.tables.margins import Table, table_for

MAX_PRODUCTS = 1000

Fixed = tuple[tuple[str, Level], ...]


@dataclass(frozen=True, eq=False)
class Bound:
    """One sum's symbol, apart from any other of the same name."""

    variable: str


Values = Mapping[str, Bound | Level]


@dataclass(frozen=True)
class Regression:
    """Of `outcome` times the indicator of `events` times the inner prediction, on `features`."""

    frame: Frame
    features: tuple[str, ...]
    outcome: str | None
    events: Fixed
    crossed: tuple[str, ...]
    """The features that do not take a row's own value."""


@dataclass(frozen=True)
class Stage:
    """A regression, and the values at which it predicts; other features vary with the row."""

    regression: Regression
    at: Fixed

    @property
    def varying(self) -> list[str]:
        return [name for name in self.regression.features if name not in dict(self.at)]


Nest = tuple[Stage, ...]
"""Innermost first. The last predicts one number."""


@dataclass(frozen=True)
class _Factor:
    """A term with its symbols looked up. `given` includes what `do` sets."""

    heads: Values
    given: Values
    do: tuple[str, ...]
    outcome: str | None
    table: Table


@dataclass(frozen=True)
class _Monomial:
    coefficient: float = 1.0
    bound: tuple[Bound, ...] = ()
    factors: tuple[_Factor, ...] = ()


def refusal(reason: str) -> QueryError:
    return QueryError(
        f"this estimand is not an iterated expectation ({reason}), so regressions cannot "
        "estimate it: leave out the learner, and cut any continuous column into bands"
    )


def nests_of(
    formula: Expr, values: Mapping[Symbol, Level], graph: Diagram, tables: Sequence[Table]
) -> list[tuple[float, Nest]]:
    """A term or a sum, as nested regressions with their coefficients."""
    monomials = run(_expand(formula, values, tables))
    return [(each.coefficient, _nest(each, graph)) for each in monomials if each.coefficient]


def _expand(
    node: Expr, scope: Mapping[Symbol, Bound | Level], tables: Sequence[Table]
) -> Recursion[list[_Monomial]]:
    if isinstance(node, (Probability, Expectation)):
        return [_Monomial(factors=(_factor(node, scope, tables),))]
    if isinstance(node, Number):
        return [_Monomial(float(node.value))]
    if isinstance(node, Sum):
        bound = {symbol: Bound(symbol.variable) for symbol in node.bound}
        body = yield _expand(node.body, {**scope, **bound}, tables)
        return [replace(part, bound=(*part.bound, *bound.values())) for part in body]
    if isinstance(node, Negate):
        operand = yield _expand(node.operand, scope, tables)
        return [replace(part, coefficient=-part.coefficient) for part in operand]
    if not isinstance(node, (Add, Product)):
        raise refusal("a sum holds a ratio, an indicator or a bare value")
    result = [] if isinstance(node, Add) else [_Monomial()]
    for child in node.children():
        parts = yield _expand(cast(Expr, child), scope, tables)
        if isinstance(node, Add):
            result += parts
        else:
            result = [
                _Monomial(a.coefficient * b.coefficient, a.bound + b.bound, a.factors + b.factors)
                for a in result
                for b in parts
            ]
        if max(len(result), len(result[0].factors)) > MAX_PRODUCTS:
            raise LimitError(
                f"multiplied out, the estimand has more than {MAX_PRODUCTS:,} products or "
                "factors, the limit for a learner"
            )
    return result


def _factor(term: Term, scope: Mapping[Symbol, Bound | Level], tables: Sequence[Table]) -> _Factor:
    def look_up(value: Value) -> Bound | Level:
        return value.level if isinstance(value, Literal) else scope[value]

    def of(events: Sequence[Event]) -> Values:
        return {event.variable.name: look_up(event.value) for event in events}

    table = table_for(term, tables)
    do = {name: look_up(cast(Value, v)) for name, v in term.variables[0].world.values.items()}
    names = [*do, *[variable.name for variable in term.variables]]
    if len(set(names)) < len(names):
        raise refusal("a term names a variable twice")
    if isinstance(term, Expectation):
        return _Factor({}, {**do, **of(term.given)}, tuple(do), term.of.name, table)
    return _Factor(of(term.events), {**do, **of(term.given)}, tuple(do), None, table)


def _bound_in(values: Values) -> list[Bound]:
    return [value for value in values.values() if isinstance(value, Bound)]


def _fixed_in(values: Values) -> Fixed:
    return tuple(sorted((name, v) for name, v in values.items() if not isinstance(v, Bound)))


def _ignores(factor: _Factor, names: Sequence[str], given: Sequence[str], graph: Diagram) -> bool:
    heads = [*factor.heads, *filter(None, [factor.outcome])]
    return not names or separated(graph, heads, names, given, cut_in=factor.do)


def _split(factor: _Factor, graph: Diagram) -> list[_Factor]:
    """P(z, w | x) as P(z | x, w) P(w) where X tells nothing of W: every row then informs P(w)."""
    rest = {n: v for n, v in factor.given.items() if isinstance(v, Bound) or n in factor.do}
    fixed = [name for name in factor.given if name not in rest]
    if not fixed or (factor.table.distribution and factor.table.distribution.given):
        return [factor]
    baseline = {
        name: value
        for name, value in factor.heads.items()
        if isinstance(value, Bound)
        and _ignores(replace(factor, heads={name: value}), fixed, list(rest), graph)
    }
    later = {name: value for name, value in factor.heads.items() if name not in baseline}
    parts = [
        replace(factor, heads=later, given={**factor.given, **baseline}),
        replace(factor, heads=baseline, given=rest),
    ]
    return [part for part in parts if part.heads] if baseline else [factor]


def _nest(monomial: _Monomial, graph: Diagram) -> Nest:
    heads = [bound for factor in monomial.factors for bound in _bound_in(factor.heads)]
    for bound in monomial.bound:
        if heads.count(bound) != 1:
            raise refusal(f"its sum over {bound.variable} is not weighted by one probability")
    waiting = [part for factor in monomial.factors for part in _split(factor, graph)]
    # Means first, and then the latest variables.
    waiting.sort(key=lambda f: (not f.outcome, -max([graph.rank[n] for n in f.heads], default=0)))
    stages: list[Stage] = []
    live: list[Bound] = []
    while waiting:
        conditions = {bound for factor in waiting for bound in _bound_in(factor.given)}
        options = [
            (*padded, place)
            for place, factor in enumerate(waiting)
            if conditions.isdisjoint(_bound_in(factor.heads))
            and (padded := _padded(factor, live, graph))
        ]
        if not options:
            names = listed(list(dict.fromkeys(bound.variable for bound in live)))
            raise refusal(f"no order of its sums nests{f' over {names}' if live else ''}")
        given, crossed, place = min(options, key=lambda option: len(option[1]))
        factor = waiting.pop(place)
        features, events = tuple(sorted(given)), _fixed_in(factor.heads)
        regression = Regression(factor.table.frame, features, factor.outcome, events, crossed)
        stage = Stage(regression, _fixed_in(given))
        if len(stages) > 1 and _absorbs(stage, stages[-1]):
            stage = replace(stage, regression=replace(stages.pop().regression, features=features))
        stages.append(stage)
        live = _bound_in(given)
    return tuple(stages)


def _padded(
    factor: _Factor, live: Sequence[Bound], graph: Diagram
) -> tuple[Values, tuple[str, ...]] | None:
    """The factor's conditions with all else that is `live`, and which of those to cross."""
    own = {**factor.heads, **factor.given}
    extra = {bound.variable: bound for bound in live if own.get(bound.variable) is not bound}
    if any(name in own or name == factor.outcome or not factor.table.has(name) for name in extra):
        return None
    crossed = [name for name in extra if not _ignores(factor, [name], list(factor.given), graph)]
    return {**factor.given, **extra}, tuple(sorted(crossed))


def _absorbs(outer: Stage, inner: Stage) -> bool:
    """E[E[Q | a, b] | a] is E[Q | a], so the inner regression need not be fitted."""
    first, second = inner.regression, outer.regression
    plain = second.outcome is None and not second.events and second.frame is first.frame
    plain &= not first.crossed and not second.crossed
    return plain and outer.at == inner.at and set(second.features) <= set(first.features)
