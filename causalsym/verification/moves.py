"""The moves from which the normal forms of the proof search are built.

A move takes one subexpression, or "part", and returns a proved rewrite of it, or None if the move
does not apply. `unfold` leaves only joint probabilities; the other moves expect those, in a line
that is multiplied out.
"""

from collections.abc import Callable, Iterator
from itertools import combinations

from causalsym.kernel.assumptions import instances
from causalsym.kernel.events import drop_redundant_subscripts
from causalsym.kernel.probability import level_listings
from causalsym.kernel.shapes import same_set, sort_settings
from causalsym.language import expressions as e
from causalsym.language.node import replace
from causalsym.language.statements import Independence
from causalsym.language.terms import Event, Expr, Symbol, Value, Variable
from causalsym.rewriting import laws
from causalsym.rewriting.builder import Rewrite, start
from causalsym.rewriting.closing import Closer
from causalsym.rewriting.factoring import as_mechanisms, by_districts
from causalsym.rewriting.laws import Events, joint, without
from causalsym.verification.state import SearchState

Move = Callable[[Expr, SearchState], Rewrite | None]


def unfold(part: Expr, state: SearchState) -> Rewrite | None:
    """Rewrite a named effect by its definition, a mean as a sum, and P(a | b) as a ratio."""
    match part:
        case e.Effect():
            return laws.definitions(part, state.premises.graph, sort=True)
        case e.Expectation():
            return laws.mean_as_sum(part, state.naming)[0]
        case e.Probability(_, given) if given:
            return laws.conditional_as_ratio(part)
    return None


def sum_away(part: Expr, state: SearchState) -> Rewrite | None:
    """Sum out each bound symbol that occurs in only one factor: sum_<b> P(a, b) = P(a)."""
    return laws.sum_away(part)


def nest(part: Expr, state: SearchState) -> Rewrite | None:
    """Sum out symbols as `sum_away` does, forming nested counterfactuals where needed.

    For example, sum_<m> P(Y_<m>=y, M_<x>=m) = P(Y_<M_<x>>=y).
    """
    return laws.sum_away(part, _nest_in_subscripts)


def _nest_in_subscripts(factor: Rewrite, symbol: Symbol) -> Rewrite:
    """Extend `factor` by putting the variable whose value is `symbol` into the other events."""
    events = factor.end.events if isinstance(factor.end, e.Probability) else ()
    match [event for event in events if event.value is symbol]:
        case [summed] if symbol not in e.free_symbols(summed.variable):
            rest = without(events, summed)
            nested = tuple([replace(event, {symbol: summed.variable}) for event in rest])
            return factor if nested == rest else factor.by("consistency", joint((*nested, summed)))
    return factor


def use_indicator(part: Expr, state: SearchState) -> Rewrite | None:
    """Remove a sum that an indicator fixes: sum_<a> 1[a = b] f(a) = f(b)."""
    return laws.use_indicator(part)


def drop_subscripts(part: Expr, state: SearchState) -> Rewrite | None:
    """Drop the subscripts that consistency and composition remove in any graph."""
    if isinstance(part, e.Probability) and not same_set(
        events := drop_redundant_subscripts(part.events), part.events
    ):
        return start(part).by("consistency", joint(tuple(events)))
    return None


def rule_out(part: Expr, state: SearchState) -> Rewrite | None:
    """Rewrite to 0 a probability whose events contradict consistency or monotonicity."""
    if isinstance(part, e.Probability) and len({v.name for v in part.variables}) < len(part.events):
        for rule in ("consistency", "monotonicity"):
            if rule in state.rules and state.holds(rule, part, e.ZERO):
                return start(part).by(rule, e.ZERO)
    return None


def close(part: Expr, state: SearchState) -> Rewrite | None:
    """Rewrite a probability as a sum over events that each set all of a variable's parents."""
    graph = state.premises.graph
    if not isinstance(part, e.Probability) or graph is None:
        return None
    closed = Closer(graph, state.premises.comparisons).close(part.events)
    if closed is not None:
        state.spend(sum(3 + len(row.arguments) for row in closed.atoms))
    return as_mechanisms(part, closed, state.naming)


def factorise(part: Expr, state: SearchState) -> Rewrite | None:
    """Split a probability that is already closed into one factor for each district."""
    graph = state.premises.graph
    if not isinstance(part, e.Probability) or graph is None:
        return None
    return by_districts(part, graph)


def separate(left: Events, right: Events, given: Events, state: SearchState) -> Rewrite | None:
    """Rewrite P(left, right, given) to P(left, given) P(right, given) / P(given).

    None unless `left` and `right` are assumed independent given `given`.
    """
    both = e.Probability(left + right, given)
    apart = e.Product((e.Probability(left, given), e.Probability(right, given)))
    if not state.holds("assumption", both, apart):
        return None
    rewrite = start(joint(left + right + given)).by("chain rule", e.Product((both, joint(given))))
    rewrite = rewrite.at([0], start(both).by("assumption", apart))
    joints = e.Product((joint(left + given), joint(right + given)))
    return rewrite.by("chain rule", e.Ratio(joints, joint(given)))


def split_by_assumption(part: Expr, state: SearchState) -> Rewrite | None:
    """Factorise a joint probability by an assumed independence that covers all its events.

    Consistency first gives the events the subscripts that the assumption has.
    """
    if not isinstance(part, e.Probability):
        return None
    independences = [s for s in state.premises.assumptions if isinstance(s, Independence)]
    # Those with the most conditions go first, before the others take the conditions away.
    for stated in sorted(independences, key=lambda stated: -len(stated.given)):
        for instance in instances(sort_settings(stated), part):
            state.spend(len(part.events))
            groups = instance.left, instance.right, instance.given
            events = as_named(part, [variable for group in groups for variable in group], state)
            left, right, given = (tuple(v for v in events if v.variable in g) for g in groups)
            covers = left and right and len(left + right + given) == len(events)
            if covers and (rewrite := separate(left, right, given, state)):
                return start(part).by("consistency", rewrite.start).then(rewrite)
    return None


def as_named(term: e.Probability, variables: list[Variable], state: SearchState) -> Events:
    """The term's events, with the subscripts of `variables` wherever consistency allows."""
    events = term.events
    for place, event in enumerate(term.events):
        for variable in () if event.variable in variables else variables:
            if variable.name == event.variable.name:
                changed = (*events[:place], Event(variable, event.value), *events[place + 1 :])
                if state.holds("consistency", term, joint(changed)):
                    events = changed
                    break
    return events


def join_by_assumption(part: Expr, state: SearchState) -> Rewrite | None:
    """Join two factors of a sum by an assumed independence, so that a shared symbol sums away."""
    if not isinstance(part, e.Sum):
        return None
    factors = e.factors_of(part.body)
    for first, second in combinations([f for f in factors if isinstance(f, e.Probability)], 2):
        left, right = without(first.events, *second.events), without(second.events, *first.events)
        if left and right:
            given = without(first.events, *left)
            if rewrite := separate(left, right, given, state):
                rest = list(factors)
                rest.remove(first)
                rest.remove(second)
                grouped = e.Sum(part.bound, e.product([rewrite.end, joint(given), *rest]))
                return start(part).by("algebra", grouped).within(rewrite.backwards())
    return None


def _all_levels(variable: str, state: SearchState) -> list[Value]:
    """Return a variable's levels, or an empty list if they are not to be written out.

    These are the side conditions' symbols if those cover every level, else the declared levels.
    """
    return [*level_listings(variable, state.premises)][-1] if variable in state.written_out else []


def write_out(part: Expr, state: SearchState) -> Rewrite | None:
    """Expand a sum over a variable with known levels into one term for each level."""
    return laws.write_out(part, lambda name: _all_levels(name, state))


def _complements(part: Expr, state: SearchState) -> Iterator[tuple[Event, list[Expr], Rewrite]]:
    """Yield the ways to rewrite a joint probability by the complement rule.

    Each is an event at a known level, the probabilities at its other levels, and the rewrite.
    """
    if isinstance(part, e.Probability):
        for event in part.events:
            if event.value in (values := _all_levels(event.variable.name, state)):
                state.spend(len(values))
                rewrite, others = laws.complement(part, event, values)
                yield event, others, rewrite


def avoid_first_level(part: Expr, state: SearchState) -> Rewrite | None:
    """Rewrite an event at its first level by its complement: P(a, X=0) = P(a) - P(a, X=1)."""
    for event, _, rewrite in _complements(part, state):
        if event.value is _all_levels(event.variable.name, state)[0]:
            return rewrite
    return None


def match_subscript(part: Expr, state: SearchState) -> Rewrite | None:
    """Rewrite P(Y_<x>=y, X=x') as P(Y_<x>=y) - P(Y_<x>=y, X=x), for a binary X.

    Consistency then applies to the second term.
    """
    for event, others, rewrite in _complements(part, state):
        assert isinstance(part, e.Probability)
        name = event.variable.name
        held = {v.world.values[name] for v in part.variables if name in v.world.values}
        if len(others) == 1 and held == set(_all_levels(name, state)) - {event.value}:
            return rewrite
    return None


def drop_implied(part: Expr, state: SearchState) -> Rewrite | None:
    """Drop an event that monotonicity makes certain, given the others."""
    for _, others, rewrite in _complements(part, state):
        if all(state.holds("monotonicity", other, e.ZERO) for other in others):
            for other in others:
                rewrite = rewrite.within(start(other).by("monotonicity", e.ZERO))
            return rewrite
    return None


def as_potential_outcome(part: Expr, state: SearchState) -> Rewrite | None:
    """Write the outcome Y of a monotone effect of X as Y_<x>, so that monotonicity applies.

    If the probability has no event on X, this move only sums one in.
    """
    if not isinstance(part, e.Probability):
        return None
    for cause, outcome in state.premises.monotone:
        values = {event.variable: event.value for event in part.events}
        if Variable(outcome) not in values:
            continue
        if Variable(cause) not in values:
            dose = Event(Variable(cause), state.naming.new(cause, e.free_symbols(part)))
            return laws.refine(part.events, [dose], joint((*part.events, dose)))
        return start(part).by("consistency", joint(laws.as_response(part.events, cause, outcome)))
    return None
