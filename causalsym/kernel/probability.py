"""The kernel's rules of probability, and its rules that use a variable's declared levels."""

from collections.abc import Iterator
from itertools import combinations

from causalsym.errors import ProofError
from causalsym.kernel.algebra import Algebra, rearranges
from causalsym.kernel.shapes import Mismatch, Use, extra_events, head, same_set
from causalsym.language import expressions as e
from causalsym.language.premises import Premises
from causalsym.language.terms import Event, Expr, Literal, Symbol, Value


def algebra(left: Expr, right: Expr, premises: Premises) -> None:
    """Check a step that only rearranges sums, products and ratios."""
    if not rearranges(left, right):
        raise Mismatch("the sides differ by more than rearranging sums, products and ratios")


def conditioning(left: Expr, right: Expr, premises: Premises) -> None:
    """Check a step that follows from the definitions of conditional probability and of a mean."""
    if not Algebra(unfold=True).equal(left, right):
        raise Mismatch("the sides differ when written with joint probabilities")


def total_probability(left: Expr, right: Expr, premises: Premises) -> None:
    """Check P(a | b) = sum_<c> P(a, c | b), or P(a | b) = sum_<c> P(a | b, c) P(c | b).

    The left side may also be 1 in the first form, or a mean in the second.
    """
    if not isinstance(right, e.Sum):
        raise Mismatch("neither side is a sum")
    match left, sorted(e.factors_of(right.body), key=lambda f: len(getattr(f, "given", ()))):
        case e.ONE, [e.Probability(events, given)]:
            left, added = e.Probability(given), events
        case e.Probability(), [e.Probability(events, given)] if same_set(given, left.given):
            added = extra_events(events, left.events)
        case e.Probability() | e.Expectation(), [e.Probability() as weight, refined] if (
            isinstance(refined, e.Term)
            and same_set(head(refined), head(left))
            and same_set(weight.given, left.given)
            and same_set(refined.given, left.given + weight.events)
        ):
            added = weight.events
        case _:
            raise Mismatch("the sum is not over the parts of the other side")
    open_symbols = set(right.bound)
    values = {event.value for event in added}
    if not len(added) == len(values) == len(right.bound) or values != open_symbols:
        raise Mismatch("each summed symbol must be the value of one new event")
    if not open_symbols.isdisjoint(e.free_symbols(left)):
        raise ProofError("the sum captures a symbol of the term that it expands")
    # A new event may depend on the values of others, but not in a circle.
    while added:
        waiting = []
        for event in added:
            if not isinstance(event.value, Symbol) or event.value.variable != event.variable.name:
                raise Mismatch("a summed symbol is the value of another variable")
            if open_symbols.isdisjoint(e.free_symbols(event.variable.world)):
                open_symbols.discard(event.value)
            else:
                waiting.append(event)
        if len(waiting) == len(added):
            raise ProofError("a summed symbol sets the world in which it is observed")
        added = tuple(waiting)


def indicator(left: Expr, right: Expr, premises: Premises) -> Use:
    """Check sum_<t> 1[t = v] f(t) = f(v), or 1[t = v] f(t) = 1[t = v] f(v)."""
    bound, body = (left.bound, left.body) if isinstance(left, e.Sum) else ((), left)
    factors = e.factors_of(body)
    for place, factor in enumerate(factors):
        pairs = (factor.fields, factor.fields[::-1]) if isinstance(factor, e.Indicator) else ()
        for symbol, value in pairs:
            if (
                type(symbol) is Symbol
                and value is not symbol
                and _is_value_for(value, symbol, premises)
            ):
                rest = e.product(factors[:place] + factors[place + 1 :])
                kept = [] if symbol in bound else [factor]
                picked = e.product([*kept, e.substitute(rest, {symbol: value})])
                result = e.sum_over([other for other in bound if other is not symbol], picked)
                if rearranges(result, right):
                    return Use(None, result is right, result is right)
    raise Mismatch("no indicator picks out a value of a summed symbol")


def _is_value_for(value: Value, symbol: Symbol, premises: Premises) -> bool:
    """Whether `value` can stand for `symbol`: it is a symbol or a level of the same variable."""
    if isinstance(value, Symbol):
        return value.variable == symbol.variable
    return value.level in premises.levels.get(symbol.variable, (value.level,))


def level_listings(variable: str, premises: Premises) -> Iterator[list[Value]]:
    """Yield each way to list all the levels of a variable; nothing if they are not declared.

    The declared levels come first. Others use values known to differ: x and x*, for a binary X with
    the side condition `x != x*`.
    """
    levels = premises.levels.get(variable, ())
    if levels:
        yield [Literal(level) for level in levels]
        differ = [{pair.left, pair.right} for pair in premises.comparisons]
        named = [value for pair in premises.comparisons for value in (pair.left, pair.right)]
        own = [v for v in dict.fromkeys(named) if _is_value_for(v, Symbol(variable, "#"), premises)]
        for values in combinations(own, len(levels)):
            if all(set(pair) in differ for pair in combinations(values, 2)):
                yield list(values)


def levels(left: Expr, right: Expr, premises: Premises) -> Use:
    """Check a step that writes out a sum term by term, over a variable's declared levels."""
    if isinstance(left, e.Sum):
        for symbol in left.bound:
            rest = e.sum_over([other for other in left.bound if other is not symbol], left.body)
            for values in level_listings(symbol.variable, premises):
                written = e.add(e.substitute(rest, {symbol: value}) for value in values)
                if rearranges(written, right):
                    return Use(None, written is right, written is right)
    raise Mismatch("it does not write out a sum over a variable's declared levels")


def complement(left: Expr, right: Expr, premises: Premises) -> None:
    """Check P(a, t | b) = P(a | b) minus P(a, t' | b) for every other declared level t'."""
    if isinstance(left, e.Probability):
        for event in left.events:
            rest = tuple(other for other in left.events if other is not event)
            for values in level_listings(event.variable.name, premises):
                parts = [
                    e.Probability((*rest, Event(event.variable, value)), left.given)
                    for value in values
                    if value is not event.value
                ]
                whole = e.Probability(rest, left.given) if rest else e.ONE
                difference = e.subtract(whole, e.add(parts))
                if event.value in values and rearranges(difference, right):
                    return
    raise Mismatch("it does not subtract a variable's other declared levels")
