"""The tactic that proves an equality or inequality from its gap, the difference of its sides."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial

from causalsym.kernel.order import NOT_NEGATIVE, POSITIVE
from causalsym.kernel.probability import level_listings
from causalsym.language import expressions as e
from causalsym.language.effects import expand
from causalsym.language.node import Node, postorder
from causalsym.language.one_world import as_probability
from causalsym.language.premises import Premises
from causalsym.language.statements import Equality, Independence
from causalsym.language.terms import Event, Expr, Symbol, Value, Variable, world_of
from causalsym.language.types import named_levels
from causalsym.rewriting.builder import Rewrite, start
from causalsym.rewriting.laws import joint
from causalsym.verification import moves
from causalsym.verification.certificates import implied, responses, scores, units
from causalsym.verification.certificates.forms import Form, Move
from causalsym.verification.certificates.gaps import ZERO, Certifier
from causalsym.verification.state import OutOfWork, SearchState

Levels = Mapping[str, Sequence[Value]]


def by_certificate(state: SearchState) -> Callable[[Expr, Expr], Rewrite | None]:
    """Make the tactic that seeks a certificate for the gap in each standard form in turn.

    An inequality is given to the tactic as its indicator and 1.
    """

    @cache
    def tactic(left: Expr, right: Expr) -> Rewrite | None:
        if left is e.ONE and isinstance(right, e.Relation):
            return (found := tactic(right, left)) and found.backwards()
        is_inequality = isinstance(left, e.Relation) and left.sign in (">", ">=") and right is e.ONE
        high, low = left.operands if is_inequality else (left, right)
        sign = ZERO if not is_inequality else POSITIVE if left.fields[0] == ">" else NOT_NEGATIVE
        gap = e.subtract(high, low)
        for form in _forms(gap, state, is_inequality):
            shown = None
            with suppress(OutOfWork):
                shown = Certifier(form()).show(gap, sign)
            if shown:
                wider = start(high).by("algebra", e.Add((low, gap)))
                if not is_inequality:
                    return wider.at([1], shown).by("algebra", low)
                return start(left).at([0], wider).at([0, 1], shown).by("inequality", e.ONE)
        return None

    return tactic


def _forms(gap: Expr, state: SearchState, is_inequality: bool) -> Iterator[Callable[[], Form]]:
    """Yield a maker for each standard form to try, each with a work budget of its own.

    The simplest come first, so that the proof of an equality uses no needless assumption.
    """
    premises, allowed = state.premises, state.rules
    stated: list[Node] = [expand(gap, premises.graph)]
    choices = level_choices(gap, premises)
    if not is_inequality:
        yield partial(_plain_form, state.afresh(without="assumption"), choices[-1])
        if "consistency" in allowed:
            yield partial(
                _potential_outcome_form, state.afresh(without="assumption"), choices[-1], stated
            )
    stated += premises.assumptions
    stated += [Variable(y, world_of({x: Symbol(x, "")})) for x, y in premises.monotone]
    by_graph: list[Callable[[], Form]] = []
    for levels in choices if premises.graph and "independence" in allowed else ():
        by_graph.append(partial(_q_factor_form, state.afresh(), levels, None))
        if Independence in map(type, premises.assumptions):
            by_graph.append(partial(_q_factor_form, state.afresh(), levels, stated))
    yield from by_graph if is_inequality else ()
    if premises.assumptions or premises.monotone or (is_inequality and not by_graph):
        yield from (
            partial(_potential_outcome_form, state.afresh(), levels, stated) for levels in choices
        )
    yield from () if is_inequality else by_graph


def level_choices(gap: Expr, premises: Premises) -> list[Levels]:
    """Return one or two choices of the variables whose levels a form writes out.

    The first has those with a named level, a side condition or monotonicity. The second adds those
    that are used as numbers or have a free symbol.
    """
    if not premises.levels:
        return [{}]
    nodes = [expand(gap, premises.graph), *premises.assumptions]
    named = [name for node in nodes for name, _ in named_levels(node)]
    named += [symbol.variable for pair in premises.comparisons for symbol in e.free_symbols(pair)]
    named += [name for pair in premises.monotone for name in pair]
    named += implied.hypothesis_names(premises.assumptions)
    used = [p.of.name for node in nodes for p in postorder(node) if isinstance(p, e.Expectation)]
    for part in (part for node in nodes for part in postorder(node) if not part.is_leaf):
        used += [operand.variable for operand in part.operands if isinstance(operand, Symbol)]  # type: ignore[attr-defined]
    used += [symbol.variable for symbol in e.free_symbols(nodes[0])]
    options: list[Levels] = [
        {name: [*level_listings(name, premises)][-1] for name in premises.levels if name in names}
        for names in (named, named + used)
    ]
    return options[: 1 + (options[0] != options[1])]


_ON_PRODUCTS: tuple[Move, ...] = (
    scores.standard_relation,
    units.decide_relation,
    units.substitute_equation,
)


def _plain_form(state: SearchState, levels: Levels) -> Form:
    """Return the standard form that uses neither independences nor assumptions."""
    on_joints = responses.merge_values, _as_form_move(moves.rule_out)
    return Form(state, levels, [scores.standard_relation], on_joints, [scores.exchange_scores])


def _potential_outcome_form(
    state: SearchState, levels: Levels, nodes: Sequence[Node], with_zeros: bool = True
) -> Form:
    """Return the standard form in potential outcomes, with the subscripts that `nodes` use.

    With `with_zeros`, it also drops the events that assumed equalities make impossible.
    """
    plain = partial(_potential_outcome_form, state, nodes=nodes, with_zeros=False)
    zeros = _assumed_zeros(state, levels, plain) if with_zeros else {}
    impossible = units.Impossible(zeros)
    on_joints: list[Move] = [
        responses.merge_values,
        implied.ByStratum(impossible),
        impossible,
        responses.unnest,
    ]
    on_joints += [responses.split] * ("assumption" in state.rules)
    on_joints += [units.replace_variable, responses.Subscripts(nodes)]
    return Form(state, levels, _ON_PRODUCTS, on_joints, [scores.exchange_scores])


def _q_factor_form(
    state: SearchState, levels: Levels, nodes: Sequence[Node] | None, with_zeros: bool = True
) -> Form:
    """Return the standard form with one Q-factor for each district.

    Assumed equations are substituted first; so are assumed independences, if `nodes` gives their
    subscripts.
    """
    before = _potential_outcome_form(state, {}, nodes, False) if nodes else None
    if units.unit_assumptions(state):
        before = Form(
            state, {}, _ON_PRODUCTS, [units.as_observed, units.replace_variable], before=before
        )
    plain = partial(_q_factor_form, state, nodes=nodes, with_zeros=False)
    on_joints: list[Move] = [
        responses.merge_values,
        *map(_as_form_move, (moves.close, moves.factorise)),
        units.Impossible(_assumed_zeros(state, levels, plain) if with_zeros else {}),
    ]
    return Form(state, levels, _ON_PRODUCTS[:2], on_joints, [scores.exchange_scores], before)


def _as_form_move(move: moves.Move) -> Move:
    """Adapt a move that takes a `SearchState` to one that takes a `Form`."""
    return lambda part, form: move(part, form.state)


def _assumed_zeros(
    state: SearchState, levels: Levels, form_of: Callable[[Levels], Form]
) -> dict[e.Probability, Rewrite]:
    """Map each probability that an assumption like `P(D=1 | Z=0) = 0` makes 0 to its proof."""
    premises, found = state.premises, {}
    for stated in premises.assumptions if premises.exempt and "assumption" in state.rules else ():
        if not isinstance(stated, Equality) or {e.ZERO, e.ONE}.isdisjoint(stated.fields):
            continue
        for term in map(as_probability, e.terms_in(e.Add(stated.fields))):
            first, *rest = term.events
            for value in levels.get(first.variable.name, [first.value]):
                chance = joint((Event(first.variable, value), *rest, *term.given))
                for cell in e.terms_in(form_of({}).of(chance).end):
                    form = form_of(levels)
                    is_doubtful = state.obligations.possible_zeros(cell)
                    if (
                        is_doubtful
                        and isinstance(cell, e.Probability)
                        and (zero := Certifier(form).show(cell, ZERO))
                    ):
                        found[cell] = zero
    return found
