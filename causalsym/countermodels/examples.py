"""Showing that a theorem is not vacuous, by an exact model in which both its sides are defined.

A theorem's *ends* are the two sides of its equation. This module also decides which variables are
*exempt* from positivity, because the assumptions rule out some of their values.
"""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from math import prod

from causalsym.countermodels.enforcing import lead_event
from causalsym.countermodels.random_models import MAX_ASSIGNMENTS, Sampler
from causalsym.errors import LimitError, QueryError
from causalsym.kernel.replay import Theorem
from causalsym.language.effects import expand
from causalsym.language.expressions import (
    Effect,
    Parameter,
    Probability,
    Term,
    free_symbols,
    parts_of,
    terms_in,
)
from causalsym.language.one_world import as_probability
from causalsym.language.premises import Premises
from causalsym.language.statements import Always, Assumption, Equality, Independence
from causalsym.language.terms import FACTUAL, Event, Expr, Literal, Symbol, Variable
from causalsym.models.finite import FiniteModel
from causalsym.models.isolated import without_isolated_factors
from causalsym.models.premises import (
    assignments,
    is_example,
    meets,
    meets_assumption,
    meets_side_conditions,
    value_in,
)

MAX_CHOICES = 1_024
"""The most assignments to the symbols of a formula that has a divisor which the query lacks."""


def has_example(theorem: Theorem) -> bool:
    """Whether a model of the premises was found in which both sides of the theorem are defined.

    A variable that the premises let vary must vary in it. False proves nothing.
    """
    return ExampleSearch().has_example(theorem)


class ExampleSearch:
    """Runs `has_example` on the steps of a chain, where one model usually serves for all.

    The last model that served is tried first, and no line is evaluated in it twice.
    """

    def __init__(self) -> None:
        self._model: FiniteModel | None = None
        self._defined: set[tuple[object, ...]] = set()
        """The lines that have a value in `_model`, each with the levels of its free symbols."""

    def has_example(self, theorem: Theorem) -> bool:
        premises, proof = theorem.premises, theorem.proof
        # Assumptions can rule out a level that only the ends name.
        roots = (proof.start, proof.end) if premises.assumptions else theorem.doubtful
        sampler = Sampler(premises, *roots)
        named = (*theorem.doubtful, *premises.comparisons)
        symbols = dict.fromkeys(symbol for node in named for symbol in free_symbols(node))
        last = [sampler.extended(self._model)] if self._model else []
        # Under D = 1[X > 0], a model in which all are treated does not show that arms overlap.
        restricted = set(premises.exempt if theorem.doubtful else ())
        varying: set[str] = set()
        fixed_in_examples: list[set[str]] = []
        for model in chain(last, sampler.plain_models(), (s.model for s in sampler.samples())):
            known = self._defined if model is self._model else set()
            with suppress(LimitError, QueryError):
                fixed = {name for name in restricted if _is_constant(model, name)}
                if restricted - fixed - varying and meets(model, premises, sampler.types):
                    varying |= restricted - fixed
                varied, rest = symbols, next(assignments(model, symbols))
                if 2 ** len(symbols) > MAX_ASSIGNMENTS:
                    varied = _deciding_symbols(model, premises, *theorem.doubtful)
                for values in (rest | own for own in assignments(model, varied, MAX_ASSIGNMENTS)):
                    keys = {x: (x, *map(values.get, free_symbols(x))) for x in theorem.doubtful}
                    unknown = tuple([line for line, key in keys.items() if key not in known])
                    if is_example(replace(theorem, doubtful=unknown), model, values):
                        if not meets(model, premises, sampler.types):
                            break
                        if fixed:
                            fixed_in_examples.append(fixed)
                            break
                        self._model, self._defined = model, known | {*keys.values()}
                        return True
        return any(fixed.isdisjoint(varying) for fixed in fixed_in_examples)


def _deciding_symbols(model: FiniteModel, premises: Premises, *sides: Expr) -> dict[Symbol, None]:
    """Return the symbols of the side conditions, and those that may decide if `sides` have values.

    The level of an isolated variable seldom can.
    """
    cores = [without_isolated_factors(expand(side, premises.graph), model) for side in sides]
    return dict.fromkeys(s for node in (*cores, *premises.comparisons) for s in free_symbols(node))


def _is_constant(model: FiniteModel, name: str) -> bool:
    """Whether the model has the variable `name`, and every unit has the same level of it."""
    if name not in model.mechanisms:
        return False
    chances = (Probability((Event(Variable(name), Literal(v)),)) for v in model.levels(name))
    return any(value_in(model, chance, {}) == 1 for chance in chances)


def is_defined_wherever_query_is(theorem: Theorem) -> bool:
    """Whether the formula is defined wherever the query is, as far as sampled models show.

    The theorem equates a query with a formula. A divisor that only the formula has could be 0 at
    the very values at which the query is not identified. So one model must be found in which, at
    each choice of the symbols' values, both sides are defined or the query is not.
    """
    premises, query, formula = theorem.premises, theorem.proof.start, theorem.proof.end
    if formula is query or formula not in theorem.doubtful:
        return not theorem.may_be_empty or has_example(theorem)
    sampler = Sampler(premises, query, formula)
    symbols = dict.fromkeys(
        s for n in (query, formula, *premises.comparisons) for s in free_symbols(n)
    )
    counts = Counter(
        symbol.variable for symbol in symbols if symbol.variable not in premises.levels
    )
    size = max([2, *(count + len(sampler.types.known_levels(v)) for v, count in counts.items())])
    for model, is_whole in sampler.models_of_size(size):
        with suppress(LimitError, QueryError):
            varied = _deciding_symbols(model, premises, query, formula)
            if prod(len(model.levels(symbol.variable)) for symbol in varied) > MAX_CHOICES:
                return False
            rest = next(assignments(model, symbols))
            every = (rest | values for values in assignments(model, varied))
            choices = [v for v in every if meets_side_conditions(model, premises, v)]
            lacking = [values for values in choices if not is_example(theorem, model, values)]
            # Only a model of the whole graph shows that the query has no value there anyway.
            if (
                len(lacking) < len(choices)
                and all(
                    is_whole and value_in(model, query, v, premises.graph) is None for v in lacking
                )
                and meets(model, premises, sampler.types)
            ):
                return True
    return False


def with_positivity_waived(premises: Premises) -> Premises:
    """Return the premises, with positivity waived for variables that an assumption restricts.

    Positivity is waived if no model is found that has it and meets the assumptions, as with
    `P(X=1) = 0`; and for a variable that a unit-level equation with unknowns determines.
    """
    if not premises.assumptions:
        return premises
    unrelated, unmet = Sampler(premises).edgeless_model(), []
    for stated in premises.assumptions:
        with suppress(LimitError, QueryError):
            if meets_assumption(unrelated, stated, premises.graph):
                continue
        unmet.append(stated)
    units = [stated for stated in unmet if isinstance(stated, Always) and stated.events]
    equations = [stated for stated in units if getattr(stated.claim, "sign", "=") == "="]

    def exempting(statements: Iterable[Assumption], *, latest: bool = False) -> Premises:
        groups = [restricted_by(stated, premises) for stated in statements]
        if latest and premises.graph:  # P(A=0, B=1) = 0 need only restrict the effect, B.
            groups = [premises.graph.ordered(group)[-1:] for group in groups]
        return replace(premises, exempt=tuple(dict.fromkeys(chain(premises.exempt, *groups))))

    fewest = exempting(stated for stated in equations if _has_unknowns(stated, premises))
    most = exempting([*equations, *unmet])
    options = {frozenset(fewest.exempt): fewest}
    for option in exempting(equations), exempting([*equations, *unmet], latest=True):
        if set(option.exempt) != set(most.exempt):
            options.setdefault(frozenset(option.exempt), option)
    # Positivity gives each combination of factual levels to some unit, the one that fails too.
    hidden = premises.graph.hidden if premises.graph else frozenset()
    restricted = [
        {event.variable.name for event in stated.events}
        for stated in units
        if not _has_unknowns(stated, premises)
        and all(event.variable.world is FACTUAL for event in stated.events)
    ]
    for tried in options.values():
        if any(names.isdisjoint([*tried.exempt, *hidden]) for names in restricted):
            continue
        sampler = Sampler(tried)
        models = chain(sampler.plain_models(), (sample.model for sample in sampler.samples()))
        with suppress(LimitError, QueryError):
            if any(meets(model, tried, sampler.types) for model in models):
                return tried
    return most


def _has_unknowns(equation: Always, premises: Premises) -> bool:
    """Whether a unit-level equation has undeclared levels, or a parameter or other unknown number.

    Such an equation allows positivity only in degenerate models, as where every effect is 0.
    """
    return any(event.variable.name not in premises.levels for event in equation.events) or any(
        isinstance(part, Parameter | Term | Effect) for part in parts_of(equation.claim)
    )


def restricted_by(stated: Assumption, premises: Premises) -> list[str]:
    """The variables whose values an assumption may rule out."""
    if isinstance(stated, Independence):
        return [variable.name for variable in stated.left + stated.right]
    if isinstance(stated, Always) and stated.events:
        return [lead_event(stated, premises.graph).variable.name]
    sides = stated.fields if isinstance(stated, Equality) else [stated.claim]
    terms = [term for side in sides for term in terms_in(side)]
    return [event.variable.name for term in terms for event in as_probability(term).events]
