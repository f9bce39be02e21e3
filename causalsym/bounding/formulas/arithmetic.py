"""Bound a query by formulas, by splitting it into linear combinations of probabilities.

Each step rewrites a part of the query, and builds a bound of the same shape (see `shapes`). Nothing
here proves that the bound holds: `rewriting.inequalities` does, from the two shapes.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import partial
from math import prod

from causalsym.bounding import limits
from causalsym.bounding.formulas.combinations import LinearBounder, LinearBounds
from causalsym.bounding.formulas.designs import treatments_in
from causalsym.bounding.formulas.programmes import IdentifiedTerms
from causalsym.bounding.formulas.shapes import (
    LOWER,
    UPPER,
    Bounded,
    Unbounded,
    added,
    by_variables,
    combination_as_sum,
    combined_by,
    exact,
    multiplied,
)
from causalsym.errors import QueryError
from causalsym.kernel.events import drop_redundant_subscripts
from causalsym.kernel.order import Signs
from causalsym.kernel.shapes import sort_settings
from causalsym.language import expressions as e
from causalsym.language.diagram import reach
from causalsym.language.node import replace
from causalsym.language.one_world import as_probability
from causalsym.language.terms import Event, Expr, Literal, Symbol, Value, Variable
from causalsym.render.prose import listed
from causalsym.render.text import to_text
from causalsym.rewriting import laws
from causalsym.rewriting.builder import Rewrite, inside, start
from causalsym.rewriting.inequalities import Combination, expand_means, factual
from causalsym.rewriting.laws import Events
from causalsym.rewriting.naming import Naming
from causalsym.rewriting.polynomials import Multiplier, Polynomial, as_printed
from causalsym.rewriting.response_types import names_in

_BOUNDED_SEPARATELY = "the query is not linear in what is unknown, so its parts were bounded apart"

Factors = tuple[tuple[Expr, int], ...]
"""The factors of a product, each with its power."""


class Bounder:
    """Finds a lower or an upper bound on one query, with no proof of the inequality.

    For each linear combination, it passes over the first `skipped` methods, whose proofs failed.
    """

    def __init__(self, known: IdentifiedTerms, skipped: int) -> None:
        self._known, self._question, self._skipped = known, known.question, skipped
        self._graph = known.question.graph
        self._query = laws.definitions(known.question.query, self._graph)
        self._naming = Naming(self._graph, self._query.end)
        self._affected = late = self._non_covariates(self._query.end)
        levels = self._question.levels
        self._listed = {name: [*map(Literal, levels[name])] for name in levels if name in late}
        self._work = limits.allowance(limits.MAX_PARTS, "parts")
        self._multiplier = Multiplier(as_printed, limits.allowance(limits.MAX_CELLS, "terms"))
        self._solved: dict[Expr, LinearBounds] = {}
        self.doubts: list[str] = []
        """Why the bounds may not be sharp."""
        self.conditions: dict[tuple[Expr, Expr], None] = {}
        """Pairs (smaller, larger) of identified sums: inequalities that the tables must meet."""

    def bound(self, turn: int) -> Bounded:
        """Return the query's `LOWER` or `UPPER` bound."""
        query, self._work = self._query.end, limits.allowance(limits.MAX_PARTS, "parts")
        symbols = [s for s in e.free_symbols(query) if s.variable in self._listed]
        if prod(len(self._listed[symbol.variable]) for symbol in symbols) > limits.MAX_PROGRAMMES:
            symbols = []
        found, doubts = self._bound_by_cases(query, symbols, turn), list(self.doubts)
        if symbols and doubts and isinstance(query, e.Probability) and not e.terms_in(found.bound):
            found, self.doubts = (
                self._bound_part(query, turn),
                doubts,
            )  # Cases gained next to nothing.
        return found.after(self._query)

    def _non_covariates(self, node: Expr) -> set[str]:
        """Return the treatments, the outcomes and their descendants. All others are covariates."""
        heads = [event for term in e.terms_in(node) for event in as_probability(term).events]
        return reach(self._graph.children, names_in(*heads) | treatments_in(node))

    def _bound_by_cases(self, node: Expr, symbols: Sequence[Symbol], turn: int) -> Bounded:
        """Bound `node` at each level of the `symbols`, and join the cases by indicators."""
        if not symbols:
            plain = start(node).within(*filter(None, map(_by_composition, e.terms_in(node))))
            return self._bound_part(plain.end, turn).after(plain)
        split = laws.split_cases(node, symbols[0], self._listed[symbols[0].variable], self._naming)
        split = start(node).by("indicator", split.steps[0].end).by("levels", split.end)
        cases = [
            combined_by(
                lambda *both: e.Product(both),
                exact(when),
                self._bound_by_cases(then, symbols[1:], turn),
            )
            for when, then in (case.operands for case in split.end.operands)
        ]
        kept = [case for case in cases if case.rewrite.end.operands[1] is not e.ZERO]
        rewrite = added(cases).after(split).rewrite
        rewrite = rewrite.by("algebra", e.add(case.rewrite.end for case in kept))
        return Bounded(rewrite, e.add(case.bound for case in kept))

    def _bound_part(self, node: Expr, turn: int) -> Bounded:
        """Bound any expression, by writing out its unidentified sums and expanding it."""
        self._work.spend()
        rewrite, has = start(node), self._known.has
        while steps := [
            step
            for part in e.parts_of(rewrite.end)
            if isinstance(part, e.Sum) and not has(part)
            if (step := laws.write_out(part, self._listed.get))
        ]:
            self._work.spend(len(steps))
            rewrite = rewrite.within(*steps)
        polynomial = self._multiplier(rewrite.end)
        if any(list(powers.values()) not in ([], [1]) for _, powers in polynomial):
            # A mean may have either sign, and a factor must not.
            rewrite = rewrite.then(expand_means(rewrite.end, self._question))
            polynomial = self._multiplier(rewrite.end)
        if has(as_printed(polynomial)):
            return exact(as_printed(polynomial)).after(rewrite)
        before = len(self.doubts)
        found = self._bound_polynomial(polynomial, turn, jointly=True)
        if self.doubts[before:]:  # Known terms need no bound, and could only widen this one.
            del self.doubts[before:]
            found = self._bound_polynomial(polynomial, turn, jointly=False)
        return found.after(rewrite)

    def _bound_polynomial(self, polynomial: Polynomial, turn: int, *, jointly: bool) -> Bounded:
        """Bound a polynomial in probabilities and means, one linear combination at a time.

        Terms with the same condition and the same other factors make one combination. If `jointly`,
        identified terms about the same variables join the first combination.
        """
        groups: dict[tuple[Factors, Events, int], Polynomial] = {}
        known: Polynomial = []
        for value, powers in polynomial:
            if not (unknown := [atom for atom in powers if not self._known.has(atom)]):
                known.append((value, powers))
                continue
            lead = next((a for a in unknown if isinstance(a, e.Term) and powers[a] > 0), None)
            rest = {a: n - (a is lead) for a, n in powers.items() if n != (a is lead)}
            sign = 0 if self._known.has(e.product(rest)) else 1 if value > 0 else -1
            key = tuple(rest.items()), self._condition(lead), sign
            groups.setdefault(key, []).append((value, {lead: 1} if lead else {}))
        (others, given, _), first = next(iter(groups.items()))
        names = names_in(as_printed(first))
        for term in list(known) if jointly and not others else ():
            match list(term[1].items()):
                case [(e.Probability() | e.Expectation() as atom, 1)]:
                    if self._condition(atom) == given and names_in(atom) <= names:
                        first.append(term)
                        known.remove(term)
        self.doubts += [_BOUNDED_SEPARATELY] * (len(groups) > 1)
        parts = [
            self._bound_product(terms, rest, sign, turn)
            for (rest, _, sign), terms in groups.items()
        ]
        return added(parts + [exact(as_printed([term])) for term in known])

    def _condition(self, term: e.Term | None) -> Events:
        """Return the term's condition, with its covariates moved to the factual world."""
        given = term.given if term else ()
        return tuple([x if x.variable.name in self._affected else factual((x,))[0] for x in given])

    def _bound_product(self, terms: Polynomial, rest: Factors, sign: int, turn: int) -> Bounded:
        """Bound the linear combination `terms` times the factors `rest`.

        `sign` is the sign of all the terms, or 0 if the factors `rest` are identified. `turn`
        is `LOWER` or `UPPER`, for the bound that is wanted.
        """
        if sign == -1:
            return combined_by(
                e.Negate, self._bound_product([(-v, p) for v, p in terms], rest, 1, -turn)
            )
        self.doubts += [_BOUNDED_SEPARATELY] * sign
        lead = as_printed(terms)
        found = self._bound_terms(lead, turn) if e.terms_in(lead) else exact(lead)
        above = [self._bound_factor(atom, turn) for atom, power in rest for _ in range(power)]
        below = [self._bound_factor(atom, -turn) for atom, power in rest for _ in range(-power)]
        found = multiplied([*above, self._at_least_zero(found, turn) if sign else found])
        if any(part.bound is e.ZERO for part in below):
            raise Unbounded("a divisor may be as small as 0")
        return combined_by(e.Ratio, found, multiplied(below)) if below else found

    def _bound_factor(self, atom: Expr, turn: int) -> Bounded:
        """Bound one factor of a product, which is taken not to be negative."""
        if self._known.has(atom):
            return exact(atom)
        if isinstance(atom, e.Operation):
            raise Unbounded("the query compares terms that are not identified")
        if isinstance(atom, e.Sum):
            return combined_by(partial(e.Sum, atom.bound), self._bound_part(atom.body, turn))
        return self._at_least_zero(self._bound_part(atom, turn), turn)

    def _at_least_zero(self, part: Bounded, turn: int) -> Bounded:
        """Replace a lower bound b by max(b, 0) unless its sign is evident. Leave an upper bound."""
        if turn == UPPER or Signs(part.bound, self._question).sign:
            return part
        terms = part.bound.terms if isinstance(part.bound, e.Extreme) else (part.bound,)
        return Bounded(part.rewrite, e.Extreme("max", (*terms, e.ZERO)))

    def _bound_terms(self, node: Expr, turn: int) -> Bounded:
        """Bound a linear combination of terms. If no programme does, the bound uses no data."""
        try:
            return self._bound_conditional(node, turn)
        except Unbounded as error:
            self.doubts.insert(0, str(error))
        rewrite, parts = expand_means(node, self._question), []
        groups: dict[tuple[Variable, Events], dict[Value, Fraction]] = {}
        for value, [chance] in self._multiplier(rewrite.end):
            assert isinstance(chance, e.Probability)
            first, *others = chance.events
            if not others and first.value in self._listed.get(first.variable.name, ()):
                groups.setdefault((first.variable, chance.given), {})[first.value] = value
                continue
            end = Bounded(start(chance), e.ZERO if value * turn > 0 else e.ONE)
            part = multiplied([exact(e.number(abs(value))), end])
            parts.append(part if value > 0 else combined_by(e.Negate, part))
        parts += [self._bound_without_data(*key, weights, turn) for key, weights in groups.items()]
        return added(parts).after(rewrite)

    def _bound_without_data(
        self, variable: Variable, given: Events, weights: Mapping[Value, Fraction], turn: int
    ) -> Bounded:
        """Bound a weighted sum of the probabilities of a variable's levels, with no data.

        The probabilities add up to 1, so the sum lies between the least and the greatest weight.
        """
        own: Combination = {(Event(variable, level),): value for level, value in weights.items()}
        cells = [(Event(variable, level),) for level in self._listed[variable.name]]
        end = turn * min(turn * own.get(cell, Fraction(0)) for cell in cells)
        rest = combination_as_sum(
            {cell: turn * (own.get(cell, Fraction(0)) - end) for cell in cells}, given
        )
        distance = Bounded(start(rest), e.ZERO)
        distance = distance if turn == LOWER else combined_by(e.Negate, distance)
        [symbol] = self._naming.summed([variable.name], e.free_symbols(rest)).values()
        total = e.Sum((symbol,), e.Probability((Event(variable, symbol),), given))
        one = start(e.ONE).by("total probability", total)
        one = one.by("levels", e.add(e.Probability(cell, given) for cell in cells))
        scaled = inside(e.Product((e.number(end), one.end)), {1: one.backwards()})
        found = added([Bounded(scaled, scaled.end), distance])
        return found.after(start(combination_as_sum(own, given)))

    def _bound_conditional(self, node: Expr, turn: int) -> Bounded:
        """Bound a linear combination of terms that share one condition.

        Covariates stay in the condition. Any other condition becomes a divisor.
        """
        terms, late = e.terms_in(node), self._non_covariates(node)
        others = tuple([event for event in terms[0].given if event.variable.name in late])
        context = factual(laws.without(terms[0].given, *others))
        self._require_levels([x for term in terms for x in as_probability(term).events] + [*others])
        rewrite = start(node).within(
            *(start(t).by("consistency", type(t)(t.fields[0], others + context)) for t in terms)
        )
        if not others:
            return self._bound_linear(rewrite.end, context, turn).after(rewrite)
        rewrite = rewrite.then(expand_means(rewrite.end, self._question))
        own, divisor = self._combination(rewrite.end), e.Probability(others, context)
        joints: Combination = {others: Fraction(0)}
        for events, value in own.items():
            both = tuple(dict.fromkeys(events + others))
            joints[both] = joints.get(both, Fraction(0)) + value
        if self._known.has(divisor):
            above = self._bound_linear(combination_as_sum(joints, context), context, turn)
            return combined_by(e.Ratio, above, exact(divisor)).after(rewrite, "chain rule")
        # The distance from the end of its range is a ratio of two parts that are not negative.
        self.doubts.append("the problem is not linear: a condition's chance is not identified")
        least = [min(turn * value for value in group.values()) for group in by_variables(own)]
        end = turn * sum((value for value in least if value < 0), Fraction(0))
        joints[others] -= end
        distance = combination_as_sum(
            {events: turn * value for events, value in joints.items()}, context
        )
        parts = (
            self._bound_linear(distance, context, LOWER),
            self._bound_linear(divisor, context, UPPER),
        )
        ratio = combined_by(e.Ratio, self._at_least_zero(parts[0], LOWER), parts[1])
        ratio = Bounded(ratio.rewrite, e.ZERO) if parts[0].bound is e.ZERO else ratio
        ratio = ratio if turn == LOWER else combined_by(e.Negate, ratio)
        return added([exact(e.number(end))] * bool(end) + [ratio]).after(rewrite, "chain rule")

    def _require_levels(self, events: Sequence[Event]) -> None:
        """Raise a `QueryError` if a variable of the events has no declared levels."""
        if lacking := self._graph.ordered(names_in(*events).difference(self._question.levels)):
            example = ", ".join(f'"{name}": [0, 1]' for name in lacking)
            raise QueryError(
                f"bounds as formulas need the levels of {listed(lacking)}: declare them, as in "
                f"levels={{{example}}} (--levels {lacking[0]}=0,1)"
            )

    def _combination(self, node: Expr) -> Combination:
        """Return a linear expression as the coefficient of each conjunction of events."""
        found: Combination = {}
        for value, powers in self._multiplier(expand_means(node, self._question).end):
            events = next((term.events for term in powers if isinstance(term, e.Probability)), ())
            if any(map(e.free_symbols, events)):
                raise Unbounded(
                    f"narrower ones need levels in place of symbols in {to_text(node):.80}"
                )
            found[events] = value
        return found

    def _bound_linear(self, node: Expr, context: Events, turn: int) -> Bounded:
        """Bound a linear combination of terms whose only condition is the covariates `context`."""
        if not (combination := self._combination(node)):
            return exact(e.ZERO).after(expand_means(node, self._question))
        if node not in self._solved:
            if len(self._solved) == limits.MAX_PROGRAMMES:
                raise Unbounded(f"narrower ones would take over {len(self._solved)} programmes")
            linear = LinearBounder(self._known, self._naming, node, combination, context)
            self._solved[node] = linear.solve(self._skipped)
        solved = self._solved[node]
        self.doubts += filter(None, [solved.doubt])
        self.conditions |= dict.fromkeys(solved.conditions)
        return solved.ends[turn]


def _by_composition(term: e.Term) -> Rewrite | None:
    """Drop the subscripts that set a variable to what it would be anyway, as in Y_<x, M_<x>>."""
    events = (Event(variable, Symbol(variable.name, "")) for variable in term.variables)
    shorter = {
        event.variable: plain.variable
        for event in events
        for plain in drop_redundant_subscripts([event])
        if plain is not sort_settings(event)
    }
    return start(term).by("consistency", replace(term, shorter)) if shorter else None
