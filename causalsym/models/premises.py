"""Whether a finite model meets a set of premises, checked exactly."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import pairwise, product
from math import prod

from causalsym.errors import ProofError
from causalsym.kernel.docalculus import separated
from causalsym.kernel.replay import Theorem, check
from causalsym.language.budget import Budget
from causalsym.language.diagram import Diagram
from causalsym.language.effects import expand
from causalsym.language.expressions import (
    SIGNS,
    Effect,
    Probability,
    Relation,
    free_symbols,
    parts_of,
    subtract,
)
from causalsym.language.premises import Premises
from causalsym.language.statements import Always, Assumption, Equality, Independence
from causalsym.language.terms import Event, Expr, Level, Literal, Symbol, Variable, world_of
from causalsym.language.types import Types
from causalsym.models.agreement import check_positive
from causalsym.models.counterfactuals import joint, level_of
from causalsym.models.elimination import exact_budget
from causalsym.models.evaluation import Undefined, evaluate, evaluate_each
from causalsym.models.evaluation import check as check_evaluable
from causalsym.models.finite import FiniteModel
from causalsym.models.isolated import (
    without_idle_settings,
    without_isolated_factors,
    without_isolated_variables,
)

MAX_ASSUMPTION_STEPS = 1_000_000
"""The limit on the work of checking one assumption in one model, at all values of its symbols."""
_STEPS_PER_ASSIGNMENT = 30

Values = dict[Symbol, Level]


def value_in(
    model: FiniteModel,
    side: Expr,
    values: Values,
    graph: Diagram | None = None,
    budget: Budget | None = None,
) -> Fraction | None:
    """Return the value of `side` in the model, or None if it is undefined there.

    `values` gives the levels of the free symbols, and `graph` defines named effects.
    """
    try:
        return evaluate(model, side, values, graph, budget=budget)
    except Undefined:
        return None


def assignments(
    model: FiniteModel, symbols: Iterable[Symbol], most: int | None = None
) -> Iterator[Values]:
    """Yield every assignment of levels to `symbols`, or a seeded sample if over `most` exist."""
    levels = {symbol: model.levels(symbol.variable)[::-1] for symbol in symbols}
    if most is None or prod(map(len, levels.values())) <= most:
        return (dict(zip(levels, chosen, strict=True)) for chosen in product(*levels.values()))
    rng = random.Random(0)
    # The first assignment gives all symbols of a variable the same level.
    return (
        {symbol: rng.choice(own) if draw else own[0] for symbol, own in levels.items()}
        for draw in range(most)
    )


def meets_side_conditions(model: FiniteModel, premises: Premises, values: Values) -> bool:
    """Whether `values` meet the premises' side conditions on symbols, such as `x > x*`."""
    for pair in premises.comparisons:
        high, low = level_of(pair.left, values), level_of(pair.right, values)
        if high == low:
            return False
        if pair.relation == ">":
            order = _ordered_levels(model, premises, next(iter(free_symbols(pair))).variable)
            if order.index(high) < order.index(low):
                return False
    return True


def check_model(
    model: FiniteModel,
    premises: Premises,
    types: Types,
    label: str = "the model",
    unobserved: Iterable[str] = (),
) -> None:
    """Raise a `ProofError` that names the first premise which the model fails, if any.

    `types` must have checked the expressions to be evaluated, so that it knows their levels.
    Positivity is not required of `unobserved`. A variable of the graph that the model leaves out is
    taken to be uniform and to affect nothing.
    """
    diagram, graph, hidden = model.diagram(), premises.graph, set(unobserved)
    names = [name for name in model.mechanisms if name in model.variables or name in hidden]
    if graph and not model.fits(_induced_subgraph(graph, names)):
        raise ProofError(f"{label} does not fit the graph")
    for name in names:
        own, known = set(model.levels(name)), types.known_levels(name)
        if name in premises.levels and own != set(known):
            raise ProofError(f"the levels of {name} in {label} are not the declared {known}")
        if len(own) < 2 and name not in hidden:
            raise ProofError(f"{name} has only one level in {label}")
        given = [level for source in types.sources.get(name, ()) for level in model.levels(source)]
        if lacking := [level for level in (*known, *given) if level not in own]:
            raise ProofError(f"{name} has no level {lacking[0]!r} in {label}")
    check_positive(
        model, diagram.with_observed(set(names).difference(hidden, premises.exempt)), label
    )
    for cause, outcome in premises.monotone:
        check_monotone(model, premises, cause, outcome, label)
    if not all(meets_assumption(model, stated, graph) for stated in premises.assumptions):
        raise ProofError(f"{label} does not meet the assumptions")


def _induced_subgraph(graph: Diagram, names: Iterable[str]) -> Diagram:
    kept = {name: None for name in names if name in graph.rank}
    if len(kept) == len(graph.nodes):
        return graph
    arrows = [(parent, name) for name in kept for parent in graph.parents[name] if parent in kept]
    arcs = [(other, name) for name in kept for other in graph.spouses[name] if other in kept]
    return Diagram(kept, arrows, arcs)


def meets(model: FiniteModel, premises: Premises, types: Types) -> bool:
    """Whether the model meets all the premises, as `check_model` tests them."""
    with suppress(ProofError):
        check_model(model, premises, types)
        return True
    return False


def is_example(theorem: Theorem, model: FiniteModel, values: Values) -> bool:
    """Whether `values` meet the side conditions and both sides of the theorem are defined there.

    The caller must check that the model meets the theorem's premises.
    """
    premises = theorem.premises
    return meets_side_conditions(model, premises, values) and all(
        value_in(model, end, values, premises.graph) is not None for end in theorem.doubtful
    )


def meets_assumption(model: FiniteModel, stated: Assumption, graph: Diagram | None = None) -> bool:
    """Whether the model meets an assumption.

    An equality or an inequality must hold wherever both its sides have a value. Raises a
    `LimitError` if it takes over `MAX_ASSUMPTION_STEPS` to tell.
    """
    budget = exact_budget(MAX_ASSUMPTION_STEPS)
    match stated:
        case Equality(left, right):
            return all(gap == 0 for gap in gaps(model, left, right, graph))
        case Always(Relation(sign, left, right), ()):
            return all(SIGNS[sign](gap, 0) for gap in gaps(model, left, right, graph))
        case Always(claim, events):
            events = tuple([without_idle_settings(event, model.wiring) for event in events])
            every = _charged(possible_assignments(model, Always(claim, events), budget), budget)
            return all(value_in(model, claim, v, graph, budget) != 0 for v in every)
    if implies(model.diagram(), stated):
        return True
    if stated.cut_in or stated.cut_out:
        return False
    stated = without_isolated_variables(stated, model)
    every = _charged(assignments(model, free_symbols(stated)), budget)
    return not any(any(dependence(model, stated, values, budget)) for values in every)


def gaps(model: FiniteModel, left: Expr, right: Expr, graph: Diagram | None) -> Iterator[Fraction]:
    """Yield a positive multiple of each value that `left - right` takes as its symbols vary."""
    gap, budget = subtract(left, right), exact_budget(MAX_ASSUMPTION_STEPS)
    if any(isinstance(part, Effect) for part in parts_of(gap)):
        gap = expand(gap, graph or model.diagram())
    check_evaluable(model, gap, next(assignments(model, free_symbols(gap))))
    gap = without_isolated_factors(gap, model)
    every = _charged(assignments(model, free_symbols(gap)), budget)
    return (x for x in evaluate_each(model, gap, every, graph, budget) if isinstance(x, Fraction))


def _charged(every: Iterable[Values], budget: Budget) -> Iterator[Values]:
    """Yield `every`, and charge for each: even with its tables at hand, it takes some time."""
    for values in every:
        budget.spend(_STEPS_PER_ASSIGNMENT)
        yield values


def possible_assignments(
    model: FiniteModel, stated: Always, budget: Budget | None = None
) -> Iterator[Values]:
    """Yield each assignment to the symbols of `stated` at which its events can occur together."""
    variables = [event.variable for event in stated.events]
    in_worlds = dict.fromkeys(symbol for v in variables for symbol in free_symbols(v))
    for setting in assignments(model, in_worlds):
        for outcome in joint(model, variables, (), setting, budget or exact_budget())[0]:
            values = dict(setting)
            if all(
                level == (values.setdefault(v, level) if isinstance(v, Symbol) else v.level)
                for v, level in zip([event.value for event in stated.events], outcome, strict=True)
            ) and all(level in model.levels(s.variable) for s, level in values.items()):
                rest = [symbol for symbol in free_symbols(stated) if symbol not in values]
                yield from (values | more for more in assignments(model, rest))


def implies(graph: Diagram, stated: Independence) -> bool:
    """Whether the kernel can prove that the independence holds in every model of the graph."""
    if stated.cut_in or stated.cut_out:
        return separated(graph, stated)
    left, right, given = (
        tuple([Event(v, Symbol(v.name, f"value {side} {at}")) for at, v in enumerate(group)])
        for side, group in enumerate(stated.fields[:3])
    )
    given += stated.at
    with suppress(ProofError):
        check(
            "independence",
            Probability(left, right + given),
            Probability(left, given),
            Premises(graph),
        )
        return True
    return False


def dependence(
    model: FiniteModel, stated: Independence, values: Values, budget: Budget | None = None
) -> Iterator[tuple[Sequence[Level], Fraction]]:
    """Yield the cells (a, w, b) that break the independence of a and b given w, at these values.

    Each comes with P(a, b, w) P(w) - P(a, w) P(b, w). Only cells of positive probability are
    looked at: if none of them breaks the independence, it holds.
    """
    at = [(event.variable, level_of(event.value, values)) for event in stated.at]
    weights, whole = joint(
        model, stated.left + stated.given + stated.right, at, values, budget or exact_budget()
    )
    start, end = len(stated.left), len(stated.left) + len(stated.given)
    parts = slice(None, end), slice(start, None), slice(start, end)
    left, right, given = margins = [Counter[Sequence[Level]]() for _ in parts]
    for key, weight in weights.items():
        for margin, part in zip(margins, parts, strict=True):
            margin[key[part]] += weight
    for key, weight in weights.items():
        if gap := weight * given[key[start:end]] - left[key[:end]] * right[key[start:]]:
            yield key, Fraction(gap, whole**2)


def _ordered_levels(model: FiniteModel, premises: Premises, name: str) -> list[Level]:
    """A variable's levels, lowest first."""
    if name in premises.levels:
        return list(premises.levels[name])
    if any(isinstance(level, str) for level in model.levels(name)):
        raise ProofError(f"the levels of {name} are words with no declared order")
    return sorted(model.levels(name))


def check_monotone(
    model: FiniteModel, premises: Premises, cause: str, outcome: str, label: str
) -> None:
    """Raise `ProofError` if, in some unit of the model, `outcome` falls as `cause` rises."""
    place = {level: at for at, level in enumerate(_ordered_levels(model, premises, outcome))}
    for step in pairwise(_ordered_levels(model, premises, cause)):
        responses = [Variable(outcome, world_of({cause: Literal(level)})) for level in step]
        weights, _ = joint(model, responses, (), {}, exact_budget())
        if any(place[before] > place[after] for before, after in weights):
            raise ProofError(
                f"{label} is not monotone: in some units {outcome} falls as {cause} rises "
                f"from {step[0]} to {step[1]}"
            )
