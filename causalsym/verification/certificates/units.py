"""Moves that use what holds in every unit: equations, bounds, monotonicity, impossible events.

Such an assumption is an `Always`: some events that give symbols to variables, and a claim about
those symbols, such as y1 >= y0 for Y(1)=y1 and Y(0)=y0.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import product

from causalsym.kernel.assumptions import known_relations
from causalsym.kernel.events import drop_redundant_subscripts
from causalsym.kernel.shapes import same_set, sort_settings
from causalsym.language import expressions as e
from causalsym.language.statements import Always
from causalsym.language.terms import FACTUAL, Event, Expr, Literal, Variable
from causalsym.language.types import named_levels
from causalsym.rewriting import laws
from causalsym.rewriting.builder import Rewrite, start
from causalsym.rewriting.laws import Events, joint, symbols_in, widened, without
from causalsym.rewriting.polynomials import as_printed
from causalsym.verification import moves
from causalsym.verification.certificates.forms import Form
from causalsym.verification.certificates.monomials import (
    by_levels,
    events_on,
    matching_substitution,
)
from causalsym.verification.state import SearchState


def unit_assumptions(state: SearchState) -> list[Always]:
    """Return the assumptions that hold in every unit, if the search may use assumptions."""
    stated = state.premises.assumptions if "assumption" in state.rules else ()
    return [sort_settings(node) for node in stated if isinstance(node, Always) and node.events]


def instance_at(
    stated: Always, pattern: Event, event: Event, events: Events, beside: Expr, state: SearchState
) -> tuple[Expr, Events] | None:
    """Instantiate the assumption `stated` so that its event `pattern` becomes `event`.

    Returns the claim, and the events that it needs and `events` lack, with symbols that are not
    free in `beside`. None if the two events do not match.
    """
    if (values := matching_substitution(pattern.variable, event.variable)) is None:
        return None
    own = symbols_in(stated.events)
    for symbol in (s for s in e.free_symbols(stated) if s not in own and s not in values):
        # The z' of Y(z) = Y(z') may be any one value.
        named = [level for name, level in named_levels(beside) if name == symbol.variable]
        if not (levels := state.premises.levels.get(symbol.variable, named)):
            return None
        values[symbol] = Literal(levels[0])
    variables = [e.substitute(x.variable, values) for x in stated.events]
    if len(set(variables)) < len(variables):
        return None
    seen = {x.variable: x.value for x in (*events, event)}
    added = events_on([v for v in variables if v not in seen], [beside], state)
    seen |= {x.variable: x.value for x in added}
    values |= dict(zip(own, map(seen.__getitem__, variables), strict=True))
    return e.substitute(stated.claim, values), added


def with_claim(claim: Expr, chance: Expr) -> Rewrite:
    """Multiply the probability `chance` by the indicator `claim`, assumed 1 at its events."""
    return start(chance).by("assumption", e.Product((claim, chance)))


def substitute_equation(part: Expr, form: Form) -> Rewrite | None:
    """Replace a variable's value, as a factor, by the other side of an equation solved for it."""
    factors, state = e.factors_of(part), form.state
    for stated in unit_assumptions(state):
        if not (isinstance(stated.claim, e.Relation) and stated.claim.sign == "="):
            continue
        if not (lead := _solved_for(stated, form)):
            continue
        for chance in (factor for factor in factors if isinstance(factor, e.Probability)):
            for events in (chance.events, tuple(drop_redundant_subscripts(chance.events))):
                for event in (event for event in events if event.value in factors):
                    if found := instance_at(stated, lead[0], event, events, part, state):
                        rest = list(factors)
                        rest.remove(chance)
                        rest.remove(value := e.as_number(event.value))
                        pair = start(e.Product((value, chance))).at(
                            [1], start(chance).by("consistency", joint(events))
                        )
                        whole = start(part).by("algebra", e.Product((pair.start, e.product(rest))))
                        solved = _substitute_solution(value, events, *found, lead[1], form)
                        return whole.at([0], pair.then(solved))
    return None


def _solved_for(stated: Always, form: Form) -> tuple[Event, Fraction] | None:
    """Return the event that an assumed equation can be solved for, and its coefficient; or None.

    That is the first event whose value occurs in just one term, multiplied only by a number.
    """
    polynomial = form.multiplier(e.subtract(*stated.claim.operands))
    for event in stated.events:
        terms = [term for term in polynomial if event.value in e.free_symbols(as_printed([term]))]
        if len(terms) == 1 and terms[0][1] == {event.value: 1}:
            return event, terms[0][0]
    return None


def _substitute_solution(
    value: Expr, events: Events, claim: Expr, added: Events, slope: Fraction, form: Form
) -> Rewrite:
    """Rewrite `value` P(events), with the equation `claim` solved for `value` and substituted.

    `slope` is the coefficient of `value`, and `added` are the further events that `claim` needs.
    """
    left, right = claim.operands
    chance = joint(events + added)

    def gap(side: Expr) -> Expr:
        return e.Ratio(e.subtract(side, right), e.number(slope))

    rest = as_printed(form.multiplier(e.subtract(value, gap(left))))
    before, after = (e.Product((e.Add((rest, gap(side))), chance)) for side in (left, right))
    inner = start(e.Product((value, chance))).at([1], with_claim(claim, chance))
    inner = inner.by("algebra", e.Product((claim, before)))
    inner = inner.by("substitution", e.Product((claim, after)))
    inner = inner.by("algebra", e.Product((rest, e.Product((claim, chance)))))
    inner = inner.at([1], with_claim(claim, chance).backwards())
    rewrite = start(e.Product((value, joint(events)))).at([1], widened(events, added))
    rewrite = rewrite.by("algebra", e.sum_over(symbols_in(added), inner.start))
    return rewrite.at([0] * bool(added), inner)


def as_observed(part: Expr, form: Form) -> Rewrite | None:
    """Turn an intervention into an observation by rule 2, so that an assumed equation applies."""
    state = form.state
    if not isinstance(part, e.Probability) or len(part.events) > 1 or not part.world:
        return None
    [event], world = part.events, part.world
    for stated in unit_assumptions(state) if world is not FACTUAL else ():
        lead = isinstance(stated.claim, e.Relation) and _solved_for(stated, form)
        if lead and lead[0].variable is Variable(event.variable.name):
            names = [x.variable.name for x in stated.events if x is not lead[0]]
            others = [
                Variable(name, world) for name in dict.fromkeys(names) if name not in world.values
            ]
            added = events_on(others, [part], state)
            held = [Event(Variable(name), value) for name, value in world.constants.items()]
            given = (*held, *[Event(Variable(x.variable.name), x.value) for x in added])
            done = e.Probability(part.events, added)
            seen = e.Probability((Event(lead[0].variable, event.value),), given)
            if state.holds("rule 2", done, seen):
                total = e.sum_over(
                    symbols_in(added), e.product([done, joint(added)][: 1 + bool(added)])
                )
                observed = start(done).by("rule 2", seen).then(laws.conditional_as_ratio(seen))
                return start(part).by("total probability", total).within(observed)
    return None


def replace_variable(part: Expr, form: Form) -> Rewrite | None:
    """Replace a variable by the variable or level that it always equals, as in Y(z, d) = Y(d)."""
    if not isinstance(part, e.Probability):
        return None
    state = form.state
    for stated in unit_assumptions(state):
        # An observed variable would get its subscript again, so it is the one that goes.
        lead = max(stated.events, key=lambda x: len(x.variable.world.settings) or 99)
        for event in part.events if isinstance(stated.claim, e.Indicator) else ():
            rest = without(part.events, event)
            [each] = events_on([event.variable], [part], state)
            if found := instance_at(stated, lead, each, rest, joint((*part.events, each)), state):
                return replaced(part, event, each, *found, partial(with_claim, found[0]))
    return None


def replaced(
    part: e.Probability,
    event: Event,
    each: Event,
    claim: Expr,
    added: Events,
    claimed: Callable[[Expr], Rewrite],
) -> Rewrite:
    """Rewrite `part` so that `event` is about what the indicator `claim` equates its variable to.

    The proof goes through P(V=v, a) = sum_<v'> 1[v' = v] P(V=v', a), where `each` is V=v'. `added`
    are the further events that `claim` needs, and `claimed` proves that a probability may be
    multiplied by `claim`.
    """
    rest, symbol = without(part.events, event), symbols_in((each,))[0]
    other = claim.fields[claim.fields[0] is symbol]
    chance, bound = joint((*rest, each, *added)), symbols_in(added)
    picked = joint((*rest, Event(event.variable, other), *added))
    same = e.Indicator(symbol, event.value)
    rewrite = start(part).by("indicator", e.Sum((symbol,), e.Product((same, joint((*rest, each))))))
    rewrite = rewrite.at([0, 1], widened((*rest, each), added).within(claimed(chance)))
    rewrite = rewrite.by("algebra", e.Sum((symbol, *bound), e.Product((claim, same, chance))))
    weight = e.Indicator(other, event.value)
    rewrite = rewrite.by("indicator", e.sum_over(bound, e.Product((weight, picked))))
    certain = widened(rest + added, (each,))
    certain = certain.at([0], start(certain.end.operands[0]).by("algebra", chance))
    certain = certain.at([0], claimed(chance)).by("indicator", picked)
    return rewrite.at([0] * bool(bound) + [1], certain.backwards())


@dataclass(eq=False)
class Impossible:
    """The move that takes an impossible event to 0, and drops one that the others make certain."""

    zeros: Mapping[e.Probability, Rewrite]
    """Probabilities that assumed equalities take to 0."""

    def __call__(self, part: Expr, form: Form) -> Rewrite | None:
        if not isinstance(part, e.Probability):
            return None
        if found := self.zero(part, form.state):
            return found
        state, events = form.state, [*filter(form.is_listed, part.events)]
        premises = state.premises
        # A variable that an equation determines goes, once those that it depends on are there.
        for stated, event in product(unit_assumptions(state), events):
            lead = getattr(stated.claim, "sign", "") == "=" and _solved_for(stated, form)
            instance = lead and instance_at(stated, lead[0], event, part.events, part, state)
            if instance and all(x.variable.name in form.levels for x in stated.events):
                for missing in (x.variable for x in instance[1]):
                    return by_levels(part.events, missing, form.levels[missing.name], state)
                events.insert(0, event)
        for event in events:
            if premises.monotone or self.zeros or unit_assumptions(form.state):
                rewrite, others = laws.complement(part, event, form.levels[event.variable.name])
                zeros = [self.zero(other, form.state) for other in others]
                if all(zeros):
                    return rewrite.within(*filter(None, zeros))
        return self._split_by_partner(part, form)

    def _split_by_partner(self, part: e.Probability, form: Form) -> Rewrite | None:
        """Split `part` by the levels of a related variable whose first level `part` rules out.

        In a standard form, omitting a variable stands in for its first level, which must then be
        possible. Nothing is done if only one level is left, which would be dropped as certain.
        """
        state = form.state
        for variable in _ordered_partners(part, form):
            levels = form.levels.get(variable.name, ())
            zeros = (self.zero(joint((*part.events, Event(variable, x))), state) for x in levels)
            if len(levels) > 2 and next(zeros) and [*zeros].count(None) > 1:
                return by_levels(part.events, variable, levels, state)
        return None

    def zero(self, part: Expr, state: SearchState) -> Rewrite | None:
        """Rewrite the joint probability `part` to 0 if the premises rule it out; else None."""
        assert isinstance(part, e.Probability)
        for zero, rewrite in self.zeros.items():
            if same_set(zero.events, part.events):
                return start(part).by("algebra", zero).then(rewrite)
            if set(zero.events).issubset(part.events):
                weighted = e.Product(
                    (e.Probability(without(part.events, *zero.events), zero.events), zero)
                )
                return start(part).by("chain rule", weighted).at([1], rewrite).by("algebra", e.ZERO)
        for claim in _claims_at(part, state):
            if state.holds("algebra", claim, e.ZERO):
                return with_claim(claim, part).by("algebra", e.ZERO)
        return moves.rule_out(part, state)


def _ordered_partners(part: e.Probability, form: Form) -> Iterator[Variable]:
    """Yield the variables that `part` lacks, and an assumed inequality ties to one that it has."""
    for stated in unit_assumptions(form.state):
        own = [x.variable for x in stated.events]
        if getattr(stated.claim, "sign", "=") != "=" and not {*own}.isdisjoint(part.variables):
            yield from (v for v in own if v not in part.variables and not e.free_symbols(v))


def _claims_at(chance: e.Probability, state: SearchState) -> Iterator[Expr]:
    """Yield the indicators without symbols that the assumptions make 1 at `chance`'s events."""
    if stated := unit_assumptions(state):
        state.visit(chance, 10)
        named = {name for name, _ in named_levels(chance)}
        # Listing an assumption's instances is slow, and only levels can replace its symbols.
        if any(named >= {s.variable for s in e.free_symbols(node.claim)} for node in stated):
            known = known_relations(chance, chance, state.premises)
            yield from (claim for claim in known if not e.free_symbols(claim))


def decide_relation(part: Expr, form: Form) -> Rewrite | None:
    """Replace an indicator such as 1[y > y'] by 1 or 0, if it holds in every unit or in none."""
    factors, state = e.factors_of(part), form.state
    for relation in (factor for factor in factors if isinstance(factor, e.Relation)):
        opposite = e.Relation(">=", relation.right, relation.left)
        for chance in (factor for factor in factors if isinstance(factor, e.Probability)):
            known = (
                known_relations(part, chance, state.premises) if "assumption" in state.rules else {}
            )
            rest = list(factors)
            rest.remove(relation)
            rest.remove(chance)
            pair = start(e.Product((relation, chance)))
            if relation in known:
                pair = pair.by("assumption", chance)
            elif opposite in known and relation.sign == ">":
                pair = pair.at([1], with_claim(opposite, chance))
                before, after = (
                    e.Product((relation, e.Product((e.subtract(e.ONE, x), chance))))
                    for x in (relation, e.ONE)
                )
                pair = pair.by("algebra", before).by("substitution", after)
            else:
                continue
            return start(part).by("algebra", e.Product((pair.start, e.product(rest)))).at([0], pair)
    return None
