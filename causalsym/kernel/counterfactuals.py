"""The kernel's rules for counterfactuals: consistency, independence and monotonicity."""

from collections.abc import Callable
from itertools import chain, combinations, permutations

from causalsym.errors import ProofError
from causalsym.kernel.events import Mechanisms, Row, drop_redundant_subscripts
from causalsym.kernel.shapes import (
    Mismatch,
    Use,
    are_disconnected,
    extra_events,
    head,
    same_set,
    sort_settings,
)
from causalsym.language import expressions as e
from causalsym.language.premises import Premises
from causalsym.language.statements import Comparison, Independence
from causalsym.language.terms import Event, Expr, Literal, Variable

Events = tuple[Event, ...]


def same_event(left: Expr, right: Expr, premises: Premises) -> Use:
    """Check a step by consistency, composition or exclusion: both sides are about the same event.

    The right side may also be 0, 1 or a value, and may carry indicators. Where those are 1, two
    terms have the same condition.
    """
    _check_same_event(left, right, premises)
    return Use(None, True, isinstance(right, e.Term))


def _check_same_event(left: Expr, right: Expr, premises: Premises) -> None:
    """Raise a `ProofError` unless the two sides have the same events in standard form."""
    if not isinstance(left, e.Term):
        raise Mismatch("neither side is a single term")
    if premises.graph is None:
        left, right = sort_settings(left), sort_settings(right)
        if (
            right is e.ZERO
            and isinstance(left, e.Probability)
            and _has_contradictory_events(left, premises)
        ):
            return
        if (right is e.ONE and not _simplified_events(left)[0]) or _is_indicator_step(left, right):
            return
        if not isinstance(right, e.Term) or _simplified_events(left) != _simplified_events(right):
            raise Mismatch("with no graph, consistency and composition do not join these events")
        return
    mechanisms = Mechanisms(premises, left, right)
    close = mechanisms.close
    condition = close(left.given)
    if condition is None:
        raise ProofError("its condition is impossible")
    if isinstance(left, e.Expectation) and not isinstance(right, e.Expectation):
        found = mechanisms.reader(condition)(left.of)
        if isinstance(found, Row) or condition.equal.get(right, right) is not e.as_number(found):
            raise Mismatch("the variable is not held at that value")
        return
    factors = e.factors_of(right)
    equalities = [factor.fields for factor in factors if isinstance(factor, e.Indicator)]
    before = close(left.given, equalities) if equalities else condition
    match [factor for factor in factors if not isinstance(factor, e.Indicator)]:
        case [e.ZERO]:
            same = close(head(left) + left.given) is None
        case [] | [e.ONE]:
            same = close(head(left) + left.given) == before
        case [e.Probability() | e.Expectation() as term] if type(term) is type(left):
            same = (term.given == left.given or before == close(term.given, equalities)) and (
                (not equalities and _read_alike(mechanisms.reader(condition), left, term))
                or close(head(left) + left.given) == close(head(term) + term.given, equalities)
            )
        case _:
            same = False
    if not same:
        raise Mismatch("the two sides are about different events")


def _read_alike(read: Callable[[Variable], object], left: e.Term, right: e.Term) -> bool:
    """Whether two terms' outcomes give the same values to the same rows, under one condition.

    This spares closing a long condition again with each side's outcomes.
    """
    ours, theirs = ({(read(x.variable), x.value) for x in head(term)} for term in (left, right))
    return ours == theirs


def _simplified_events(term: e.Term) -> tuple[set[Event], set[Event]]:
    """Return a term's outcomes and conditions, without the subscripts redundant in any graph."""
    given = drop_redundant_subscripts(term.given)
    return set(drop_redundant_subscripts(head(term), given)), set(given)


def _is_indicator_step(left: e.Term, right: Expr) -> bool:
    """Whether the step is P(V=b, c) = 1[a = b] P(c), where c or V's own subscript sets V to a."""
    match left, right:
        case e.Probability(events, ()), e.Product((e.Indicator(a, b), rest)):
            return any(
                rest is (e.Probability(others) if others else e.ONE)
                and (Event(v, a) in others or v.world.values.get(v.name) is a)
                for v in [event.variable for event in events if event.value is b]
                for others in [tuple([event for event in events if event is not Event(v, b)])]
            )
    return False


def _has_contradictory_events(term: e.Probability, premises: Premises) -> bool:
    """Whether the term gives one counterfactual variable two values that are known to differ."""
    differ = [{pair.left, pair.right} for pair in premises.comparisons]
    return any(
        a.variable is b.variable
        and (type(a.value) is type(b.value) is Literal or {a.value, b.value} in differ)
        for a, b in combinations(set(drop_redundant_subscripts(term.events + term.given)), 2)
    )


def independent_parts(left: Expr, right: Expr) -> tuple[list[Events], Events]:
    """Return the groups of events that a step takes to be independent, and their condition.

    The step is P(a | b, c) = P(a | c), also for a mean, or P(a, b, ... | c) = P(a | c) P(b | c) ...
    Any other step raises `Mismatch`.
    """
    if isinstance(left, e.Term) and isinstance(right, e.Term) and same_set(head(left), head(right)):
        return [head(left), extra_events(left.given, right.given)], right.given
    if isinstance(left, e.Probability) and isinstance(right, e.Product):
        parts = [
            factor.events
            for factor in right.factors
            if isinstance(factor, e.Probability) and same_set(factor.given, left.given)
        ]
        listed = [event for part in parts for event in part]
        if len(parts) == len(right.factors) and same_set(listed, left.events):
            return parts, left.given
    raise Mismatch("it neither drops conditions nor splits a joint probability")


def variables_of(events: Events) -> tuple[Variable, ...]:
    """Return the distinct counterfactual variables of the events, in order."""
    return tuple(dict.fromkeys(event.variable for event in events))


def _independence_statement(parts: list[Events], given: Events) -> Independence:
    """Return the `Independence` of the first of `parts` from the others, conditional on `given`."""
    rest = tuple(event for part in parts[1:] for event in part)
    return Independence(variables_of(parts[0]), variables_of(rest), variables_of(given))


def independence(left: Expr, right: Expr, premises: Premises) -> Use:
    """Check a step by counterfactual independence: its parts share no mechanism and no noise."""
    parts, given = independent_parts(left, right)
    if premises.graph is None:
        raise ProofError("with no graph, an independence must be assumed")
    mechanisms = Mechanisms(premises, left, right)
    condition = mechanisms.close(given)
    if condition is None:
        raise ProofError("its condition is impossible")
    read = mechanisms.reader(condition)
    found = [[read(event.variable) for event in part] for part in parts]
    groups = [[row for row in rows if isinstance(row, Row)] for rows in found]
    links = mechanisms.dependences(chain(*groups), condition)
    if not are_disconnected(links, [[row.variable for row in rows] for rows in groups]):
        raise ProofError("the graph does not make these independent")
    return Use(_independence_statement(parts, given))


def above(variable: str, high: object, low: object, premises: Premises) -> bool:
    """Whether `high` is known to be a higher value of `variable` than `low`."""
    if isinstance(high, Literal) and isinstance(low, Literal):
        order = premises.levels.get(variable, ())
        if high.level in order and low.level in order:
            return order.index(high.level) > order.index(low.level)
        if not isinstance(high.level, str) and not isinstance(low.level, str):
            return high.level > low.level
    # A side condition on another variable's symbols is about that variable's order.
    is_own = all(getattr(value, "variable", variable) == variable for value in (high, low))
    return is_own and Comparison(high, ">", low) in premises.comparisons  # type: ignore[arg-type]


def monotonicity(left: Expr, right: Expr, premises: Premises) -> None:
    """Check the step P(Y_<x>=y, Y_<x*>=y*, ...) = 0, where x is above x* and y is below y*."""
    if isinstance(left, e.Probability) and right is e.ZERO:
        for cause, effect in premises.monotone:
            responses = [
                (event.variable.world.values[cause], event.value)
                for event in left.events + left.given
                if event.variable.name == effect and event.variable.world.values.keys() == {cause}
            ]
            for (dose, response), (less, other) in permutations(responses, 2):
                if above(cause, dose, less, premises) and above(effect, other, response, premises):
                    return
    raise Mismatch("declared monotonicity does not rule this event out")
