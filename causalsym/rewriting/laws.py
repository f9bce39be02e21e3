"""Functions that apply one law of probability or of counterfactuals, and return the proof step.

Identification and the checking of derivations both choose among these. A new law needs a rule in
the kernel, and its step here.
"""

from collections.abc import Callable, Iterable, Sequence

from causalsym.kernel.events import literal_first
from causalsym.kernel.shapes import sort_settings
from causalsym.language import expressions as e
from causalsym.language.diagram import Diagram
from causalsym.language.effects import define
from causalsym.language.node import Recursion, run
from causalsym.language.proofs import Grain
from causalsym.language.terms import Event, Expr, Symbol, Value, Variable, world_of
from causalsym.rewriting.builder import Rewrite, inside, start
from causalsym.rewriting.naming import Naming

Events = tuple[Event, ...]


def joint(events: Events) -> Expr:
    """Return the joint probability of `events`, which is 1 if there are none."""
    return e.Probability(events) if events else e.ONE


def without(events: Events, *dropped: Event) -> Events:
    return tuple([event for event in events if event not in dropped])


def symbols_in(events: Events) -> list[Symbol]:
    """Return the symbols among the values of `events`."""
    return [event.value for event in events if isinstance(event.value, Symbol)]


def definitions(expression: Expr, graph: Diagram | None, *, sort: bool = False) -> Rewrite:
    """Replace each named effect by its definition; `sort` puts subscripts in the kernel's order."""
    effects = [part for part in e.parts_of(expression) if isinstance(part, e.Effect)]
    meanings = {effect: define(effect, graph) for effect in effects}
    return start(expression).within(
        *(start(a).by("definition", sort_settings(b) if sort else b) for a, b in meanings.items())
    )


def mean_as_sum(mean: e.Expectation, naming: Naming) -> tuple[Rewrite, Symbol, e.Probability]:
    """Rewrite E[Y | b] to sum_<y> y P(y | b). Return the rewrite, y and P(y | b)."""
    level = naming.new(mean.of.name, e.free_symbols(mean))
    chance = e.Probability((Event(mean.of, level),), mean.given)
    weighted = e.Sum((level,), e.Product((level, chance)))
    return start(mean).by("expectation", weighted), level, chance


def conditional_as_ratio(term: e.Probability) -> Rewrite:
    """Rewrite P(a | b) to P(a, b) / P(b)."""
    whole = e.Probability(term.events + term.given)
    return start(term).by("chain rule", e.Ratio(whole, joint(term.given)) if term.given else whole)


def times_condition(term: e.Term, naming: Naming) -> Expr:
    """Return a term times the probability of its condition, in joint probabilities.

    P(a | b) gives P(a, b), and E[Y | b] gives sum_<y> y P(y, b).
    """
    if isinstance(term, e.Probability):
        return e.Probability(term.events + term.given)
    _, level, chance = mean_as_sum(term, naming)
    return e.Sum((level,), e.Product((level, times_condition(chance, naming))))


def as_joints(expression: Expr, naming: Naming) -> Rewrite:
    """Rewrite means and conditionals as joint probabilities, so that total probability is a sum."""
    means = [term for term in e.terms_in(expression) if isinstance(term, e.Expectation)]
    rewrite = start(expression).within(*(mean_as_sum(mean, naming)[0] for mean in means))
    chances = [term for term in e.terms_in(rewrite.end) if isinstance(term, e.Probability)]
    return rewrite.within(*map(conditional_as_ratio, chances))


def marginal(factor: Expr, symbol: Symbol) -> Expr | None:
    """Return `factor` summed over `symbol`, if that only drops one of its events; otherwise None.

    For example, P(y, z | x) and z give P(y | x).
    """
    if not isinstance(factor, e.Probability):
        return None
    match [event for event in factor.events if event.value is symbol]:
        case [summed] if summed.variable.name == symbol.variable:
            others = without(factor.events, summed)
            # Worlds remember their symbols, so that a long term is not walked again for each.
            worlds = {variable.world for variable in factor.variables}
            is_used = any(event.value is symbol for event in factor.given)
            if not (is_used or any(symbol in e.free_symbols(world) for world in worlds)):
                return e.Probability(others, factor.given) if others else e.ONE
    return None


def sum_out(factor: Rewrite, symbol: Symbol) -> Rewrite | None:
    """Rewrite the sum of `factor.start` over `symbol` to the marginal of `factor.end`.

    Return None if `marginal` finds none.
    """
    rest = marginal(factor.end, symbol)
    total = e.Sum((symbol,), factor.start)
    return start(total).at([0], factor).by("total probability", rest) if rest else None


def sum_away(
    total: Expr, prepare: Callable[[Rewrite, Symbol], Rewrite] = lambda factor, symbol: factor
) -> Rewrite | None:
    """Sum out each bound symbol that occurs in only one factor: sum_<b> P(a, b) = P(a).

    `prepare` may first rewrite that factor. Return None if no symbol can be summed out.
    """
    if not isinstance(total, e.Sum):
        return None
    factors = [start(factor) for factor in e.factors_of(total.body)]
    users: dict[Symbol, list[int]] = {symbol: [] for symbol in total.bound}
    for place, factor in enumerate(factors):
        for symbol in e.free_symbols(factor.start):
            users.get(symbol, []).append(place)
    for symbol, places in list(users.items()):
        if len(places) == 1 and (summed := sum_out(prepare(factors[places[0]], symbol), symbol)):
            del users[symbol]
            factors[places[0]] = summed
    if len(users) == len(total.bound):
        return None
    grouped = e.sum_over(users, e.product(factor.start for factor in factors))
    return start(total).by("algebra", grouped).within(*factors)


def widened(events: Events, added: Events, grain: Grain = Grain.SHOWN) -> Rewrite:
    """Rewrite P(events) as the sum of P(events, added) over the new symbols of `added`."""
    summed = e.sum_over(symbols_in(added), joint(events + added))
    return start(joint(events)).by("total probability", summed, grain)


def refine(events: Events, added: Sequence[Event], closed: Expr) -> Rewrite:
    """Rewrite P(events) as `widened` does, and then the summand to `closed`, by consistency."""
    inner = start(joint((*events, *added))).by("consistency", closed)
    return widened(events, tuple(added), Grain.LEADING).within(inner)


def factorise(events: Events, factors: Sequence[Expr]) -> Rewrite:
    """Rewrite P(events) to the product of `factors`, which no confounding joins."""
    return start(joint(events)).by("independence", e.product(factors))


def use_indicator(part: Expr, *, summed_only: bool = False) -> Rewrite | None:
    """Use an indicator to substitute a value: sum_<t> 1[t = v] f(t) becomes f(v).

    Outside a sum, 1[t = v] f(t) becomes 1[t = v] f(v), unless `summed_only`. Return None if no
    indicator applies.
    """
    bound, body = (part.bound, part.body) if isinstance(part, e.Sum) else ((), part)
    factors = e.factors_of(body)
    for place, factor in enumerate(factors):
        if not isinstance(factor, e.Indicator) or factor.left is factor.right:
            continue
        keep, drop = sorted(factor.fields, key=lambda v: (v in bound, literal_first(v)))
        if isinstance(drop, Symbol) and getattr(keep, "variable", drop.variable) == drop.variable:
            rest = e.product(factors[:place] + factors[place + 1 :])
            if drop in bound:
                others = [symbol for symbol in bound if symbol is not drop]
                picked = e.sum_over(others, e.substitute(rest, {drop: keep}))
                return start(part).by("indicator", picked)
            if not (bound or summed_only) and drop in e.free_symbols(rest):
                same = e.Product((factor, e.substitute(rest, {drop: keep})))
                return start(part).by("indicator", same)
    return None


def write_out(total: Expr, levels_of: Callable[[str], Sequence[Value] | None]) -> Rewrite | None:
    """Write a sum out term by term, over its first symbol with known levels; else return None."""
    if isinstance(total, e.Sum):
        for symbol in total.bound:
            if levels := levels_of(symbol.variable):
                rest = e.sum_over(
                    [other for other in total.bound if other is not symbol], total.body
                )
                cases = e.add(e.substitute(rest, {symbol: level}) for level in levels)
                return start(total).by("levels", cases)
    return None


def split_cases(line: Expr, symbol: Symbol, levels: Sequence[Value], naming: Naming) -> Rewrite:
    """Rewrite `line`, as f(x) for the symbol x, to 1[x = 0] f(0) + 1[x = 1] f(1) + ..."""
    each = naming.new(symbol.variable, {symbol, *e.free_symbols(line)})

    def case(value: Value) -> Expr:
        return e.Product((e.Indicator(symbol, value), e.substitute(line, {symbol: value})))

    rewrite = start(line).by("indicator", e.Sum((each,), case(each)), Grain.LEADING)
    return rewrite.by("levels", e.add(map(case, levels)))


def complement(
    term: e.Probability, event: Event, levels: Sequence[Value]
) -> tuple[Rewrite, list[Expr]]:
    """Rewrite P(a, t) to P(a) minus P(a, t') for each other level t'; `event` is t.

    Return the rewrite and the subtracted terms. `term` must have no condition.
    """
    rest = without(term.events, event)
    others = [joint((*rest, Event(event.variable, v))) for v in levels if v is not event.value]
    return start(term).by("complement", e.Add((joint(rest), *map(e.Negate, others)))), others


def as_response(events: Events, cause: str, outcome: str) -> Events:
    """Return the events with Y written as Y_<x> if X=x is among them, so monotonicity can apply."""
    doses = [event.value for event in events if event.variable is Variable(cause)]
    if not doses:
        return events
    seen, response = Variable(outcome), Variable(outcome, world_of({cause: doses[0]}))
    renamed = (Event(response, x.value) if x.variable is seen else x for x in events)
    return tuple(dict.fromkeys(renamed))


def without_shadowing(formula: Expr, taken: Iterable[Symbol]) -> Rewrite:
    """Add primes to each bound symbol that is among `taken`, or that an outer sum binds."""

    def visit(node: Expr, around: set[Symbol]) -> Recursion[Rewrite]:
        renamed = start(node)
        if isinstance(node, e.Sum):
            names: dict[Symbol, Symbol] = {}
            for symbol in node.bound:
                clash = symbol in around
                names[symbol] = (
                    e.fresh(symbol, around, node.bound, names.values()) if clash else symbol
                )
            body = e.substitute(
                node.body, {old: new for old, new in names.items() if old is not new}
            )
            renamed = renamed.by("algebra", e.Sum(tuple(names.values()), body), Grain.TRAILING)
            around = around.union(names.values())
        parts = {}
        for position, operand in enumerate(renamed.end.operands):
            parts[position] = start(operand) if operand.is_leaf else (yield visit(operand, around))
        return renamed.then(inside(renamed.end, parts))

    return run(visit(formula, set(taken)))
