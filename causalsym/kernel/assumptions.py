"""The kernel's rule for using an assumption: an equality, an independence or an inequality."""

from collections.abc import Iterator
from itertools import islice, permutations, product

from causalsym.kernel.algebra import rearranges
from causalsym.kernel.counterfactuals import Events, above, independent_parts, variables_of
from causalsym.kernel.obligations import Obligations
from causalsym.kernel.shapes import Mismatch, Use, sort_settings
from causalsym.language import expressions as e
from causalsym.language.node import N, Node, postorder
from causalsym.language.premises import Premises
from causalsym.language.statements import Always, Equality, Independence
from causalsym.language.terms import Event, Expr, Literal, Setting, Symbol, Value

MAX_INSTANCES = 4096


def instances(statement: N, step: Node) -> Iterator[N]:
    """Yield copies of `statement` with its free symbols replaced by values that occur in `step`.

    At most `MAX_INSTANCES` are yielded.
    """
    return (e.substitute(statement, values) for values in _choices(statement, step))


def _choices(statement: Node, step: Node) -> Iterator[dict[Symbol, Value]]:
    """Yield the values of the free symbols for each of the `instances`."""
    seen: dict[str, dict[Value, None]] = {}
    for node in postorder(step):
        if isinstance(node, Symbol):
            seen.setdefault(node.variable, {})[node] = None
        elif isinstance(node, (Setting, Event)) and isinstance(node.value, Literal):
            name = node.variable if isinstance(node, Setting) else node.variable.name
            seen.setdefault(name, {})[node.value] = None
    symbols = list(e.free_symbols(statement))
    choices = product(*(seen.get(symbol.variable, [symbol]) for symbol in symbols))
    for values in islice(choices, MAX_INSTANCES):
        yield dict(zip(symbols, values, strict=True))


Known = dict[Expr, Node | None]
"""Relations known to hold, each with the assumption that says so, or None if none is needed."""


def known_relations(step: Expr, weight: Expr, premises: Premises) -> Known:
    """Return the relations among values in `step` that must hold wherever `weight` is not 0.

    They come from monotonicity and from `Always` assumptions. If Y is monotone in X, the weight
    `P(Y_<X=1>=y, Y_<X=0>=y')` gives y >= y'.
    """
    events = (*weight.events, *weight.given) if isinstance(weight, e.Probability) else ()
    known: Known = dict.fromkeys(_monotone_relations(events, premises))
    for stated in premises.assumptions:
        if isinstance(stated, Always):
            for values in _choices(stated, step):
                if all(sort_settings(e.substitute(x, values)) in events for x in stated.events):
                    known[sort_settings(e.substitute(stated.claim, values))] = stated
    return known


def _monotone_relations(events: tuple[Event, ...], premises: Premises) -> Iterator[Expr]:
    """Yield each y >= y* that monotonicity implies between potential outcomes in `events`."""
    for cause, effect in premises.monotone:
        responses = [
            (event.variable.world.values[cause], event.value)
            for event in events
            if event.variable.name == effect and event.variable.world.values.keys() == {cause}
            if isinstance(event.value, Symbol) and event.value.variable == effect
        ]
        for (dose, high), (less, low) in permutations(responses, 2):
            if above(cause, dose, less, premises):
                yield e.Relation(">=", high, low)


def assumption(left: Expr, right: Expr, premises: Premises) -> Use:
    """Check a step that uses a stated equality, independence or inequality.

    An assumed relation has the indicator 1. For a relation assumed of every unit, the indicator
    must be multiplied by the probability of the values that the relation is about.
    """
    claim = e.factors_of(left)[0]
    if (
        isinstance(claim, (e.Relation, e.Indicator))
        and left is (claim if right is e.ONE else e.Product((claim, right)))
        and claim in (known := known_relations(left, right, premises))
    ):
        return Use(known[claim])
    try:
        parts, given = independent_parts(left, right)
    except Mismatch:
        parts, given = [], ()
    names = [{event.variable.name for event in events} for events in (*parts, given)]
    for stated in (node for node in premises.assumptions if not isinstance(node, Always)):
        # This only saves time: no instance has other names than its statement.
        if isinstance(stated, Independence) and not fits_by_name(stated, *names):
            continue
        for instance in map(sort_settings, instances(stated, Equality(left, right))):
            if isinstance(instance, Independence) and _independence_justifies(
                instance, parts, given
            ):
                return Use(stated)
            # An equality says nothing where it has no value, so no divisor of it may cancel.
            if (
                isinstance(instance, Equality)
                and rearranges(instance.left, left)
                and rearranges(instance.right, right)
                and Obligations(premises).is_defined_given(e.Add(instance.fields), left, right)
            ):
                return Use(stated)
    raise Mismatch("no stated assumption gives it")


def fits_by_name(stated: Independence, *names: set[str]) -> bool:
    """Whether `stated` could separate two groups given a third, by their variables' names alone."""
    if len(names) != 3:
        return False
    one, other, known = names
    left, right = ({variable.name for variable in side} for side in (stated.left, stated.right))
    if not ((one <= left and other <= right) or (other <= left and one <= right)):
        return False
    needed = {variable.name for variable in (*stated.given, *variables_of(stated.at))}
    return needed <= known <= needed | left | right


def _independence_justifies(stated: Independence, parts: list[Events], given: Events) -> bool:
    """Whether the assumed independence makes the two `parts` independent, given `given`."""
    known, needed = set(variables_of(given)), {*stated.given, *variables_of(stated.at)}
    return (
        not (stated.cut_in or stated.cut_out)
        and set(stated.at).issubset(given)
        and len(parts) == 2
        and needed <= known <= needed.union(stated.left, stated.right)
        and any(
            set(stated.left).issuperset(variables_of(a))
            and set(stated.right).issuperset(variables_of(b))
            for a, b in permutations(parts)
        )
    )
