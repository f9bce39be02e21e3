"""The linear programme for one projection, whose feasible points include every model of the data.

The unknowns give the joint distribution of the responses (see `polynomials`) in each district on
which the query depends. If the query and the constraints are linear in those, the programme is
exact. Each product of unknown probabilities becomes a further unknown, held inside McCormick's
envelope. A constraint that comes from a sample has *slack* unknowns, which let it be missed by as
much as sampling noise explains.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import compress, count, product
from math import inf, prod

import numpy as np

from causalsym.bounding import limits
from causalsym.bounding.evidence import Contradiction, Equation, Evidence, Fact
from causalsym.bounding.frechet import frechet_ranges
from causalsym.bounding.limits import ROUNDING
from causalsym.bounding.means import rounding_loses_nothing
from causalsym.bounding.objective import Interval, Quotient, undefined_error
from causalsym.bounding.polynomials import (
    Conjunction,
    Polynomial,
    combine,
    conjunctions_in,
    is_constant,
    is_linear,
)
from causalsym.bounding.programme import Minimum, Programme, dot, matrix_of, matrix_of_sums
from causalsym.bounding.solver import Floats, Matrix, Solution, Solver
from causalsym.graphs.hedges import district

MAX_INDEPENDENCES = 1_000
"""The most equations that may state one variable's independence of others in its district."""
FEW_FACTORS = 16


class Relaxation:
    """A linear programme that is fitted to the data, and then bounds quotients of polynomials."""

    def __init__(
        self,
        evidence: Evidence,
        targets: Sequence[Polynomial],
        reversals: Sequence[Equation],
        solver: Solver,
        *,
        loosely: bool,
        may_fit: bool,
    ) -> None:
        """`targets` are the polynomials to bound, and `reversals` the equations of monotonicity.

        `loosely` gives a smaller programme with wider bounds. A response that neither the query nor
        an equation mentions then gets a separate copy for each stratum of the data. If the data
        `may_fit` as they stand, a linear programme gets slack only once it has failed without.
        """
        self._evidence, self._responses = evidence, evidence.responses
        self._graph = evidence.structure.observed_graph
        self._monotone, self._loosely = bool(reversals), loosely
        every = [*reversals, *evidence.equations()]
        self.open, linked = self._linked_districts(targets, every)
        """The districts, as variables, whose unknown mechanisms the query depends on."""
        self.linear = all(map(is_linear, [*targets, *[each.polynomial for each in linked]]))
        self.attained = True
        """Whether the solver has found a feasible point at each bound that it has certified."""
        self.moved = 0.0
        """The most that a proportion had to move for the data to fit the graph."""

        names, equations = self.open, linked
        if reversals:
            names, equations = self._linked_districts(
                [*targets, *[e.polynomial for e in reversals]], every
            )
        self.names = names
        """The open variables, and those that monotonicity constrains."""
        polynomials = [*targets, *[equation.polynomial for equation in equations]]
        self._asked = asked = conjunctions_in(polynomials)
        facts = self._facts_about(names, asked if loosely else None)
        independences = [] if loosely else [*self._independences(names, asked, facts)]
        further = conjunctions_in(equation.polynomial for equation in independences)
        conjunctions = tuple(dict.fromkeys([*asked, *facts, *further]))

        if not self.linear and len(conjunctions) > limits.MAX_FACTORS:
            raise limits.TooLarge(f"more than {limits.MAX_FACTORS:,} probabilities, with products")

        flows = evidence.structure.flows(conjunctions)
        self._programme = Programme(solver)
        self._programme.unknowns(flows.size)
        self._programme.require(flows.balances, flows.supplies, flows.supplies)
        self._forms = dict(flows.meeting)
        self._products = [] if all(map(is_linear, polynomials)) else self._add_products(polynomials)
        self.size = self._programme.width
        """How many unknown probabilities the programme has. They come before the other unknowns."""
        if self.size >= limits.MAX_UNKNOWNS:
            raise limits.TooLarge(f"more than {limits.MAX_UNKNOWNS:,} unknowns")
        self._forms[()] = self._programme.unknowns(1, 1.0, 1.0).tolist()
        self._add_equations([*equations, *independences], facts)
        self._lacks_slack = True
        if not may_fit or self._products or all(map(is_constant, targets)):
            self._add_slack()
        if self._products:
            self._add_envelopes()
            if not all(is_linear(equation.polynomial) for equation in equations):
                self._fit_to_data(strictly=False)

    def extent(self, quotient: Quotient) -> Interval:
        """Return the least and the greatest value of the quotient over the programme."""
        above, below = quotient.above, quotient.below
        if is_constant(below):
            return self._range(above)
        low, high = self._range(below)
        size = max(-low, high)
        if size < 1e-12 * max(map(abs, below.values())):
            raise undefined_error()
        if low < -1e-9 * size and high > 1e-9 * size:
            self.attained = False
            return -inf, inf
        sign = 1.0 if high > -low else -1.0
        above, below = combine([(sign / size, above)]), combine([(sign / size, below)])
        least = min(abs(low), abs(high)) / size
        lower = self._least_ratio(above, below, least)
        return lower, -self._least_ratio(combine([(-1.0, above)]), below, least)

    def needs_only_means(self, rounded: Collection[str]) -> bool:
        """Whether the programme would give the same bounds if these outcomes were not rounded."""
        if self.names.isdisjoint(rounded):
            return True
        constrained = self._variables_in([equation.polynomial for equation in self._equations])
        return (
            self.linear
            and not self._loosely
            and constrained.isdisjoint(rounded)
            and rounding_loses_nothing(self._responses, rounded, self._asked, self._facts)
        )

    def _least_ratio(self, above: Polynomial, below: Polynomial, least: float) -> float:
        """Return the minimum of above / below, where `below` runs from `least` >= 0 to 1.

        Dinkelbach's iteration ends at the optimum of the Charnes-Cooper programme, but stays on
        bounded unknowns, where duals certify it: the last step shows above - ratio * below >= 0.
        """
        top, bottom = self._costs_of(above), self._costs_of(below)
        found, ratio = self._minimum(-bottom), inf
        for _ in range(50):
            if found.point is None:
                break
            numerator, denominator = dot(top, found.point), dot(bottom, found.point)
            if denominator < 1e-12 and numerator < -1e-9:
                return -inf
            if denominator < 1e-12 or numerator / denominator > ratio - 1e-13:
                # A shortfall within rounding is not magnified by a denominator that can be 0.
                divisor = max(least, 1e-3) if found.floor > -1e-10 else least
                shortfall = min(found.floor, 0.0) / divisor if divisor else -inf
                self.attained &= shortfall > -1e-6 * max(1.0, abs(ratio))
                return ratio + shortfall
            ratio = numerator / denominator
            found = self._minimum(self._costs_of(combine([(1.0, above), (-ratio, below)])))
        self.attained = False
        return -inf

    def _range(self, polynomial: Polynomial) -> Interval:
        if is_constant(polynomial):
            return polynomial.get((), 0.0), polynomial.get((), 0.0)
        least = self._programme.minimise(costs := self._costs_of(polynomial))
        if not least.attained and self._lacks_slack:
            self._add_slack()
            return self._range(polynomial)
        self.attained &= least.attained
        return least.floor, -self._minimum(-costs).floor

    def _minimum(self, costs: Floats) -> Minimum:
        found = self._programme.minimise(costs)
        self.attained &= found.attained
        return found

    def _costs_of(self, polynomial: Polynomial) -> Floats:
        """Return the coefficient of each of the programme's unknowns in the polynomial."""
        terms, unknowns, _ = matrix_of_sums([self._forms[factors] for factors in polynomial])
        coefficients = np.fromiter(polynomial.values(), float)[terms]
        return np.bincount(unknowns, coefficients, self._programme.width).astype(float)

    def _linear_form(self, polynomial: Polynomial) -> dict[int, float]:
        """Return the polynomial as a linear form in the programme's unknowns."""
        form: dict[int, float] = {}
        for factors, coefficient in polynomial.items():
            for unknown in self._forms[factors]:
                form[unknown] = form.get(unknown, 0.0) + coefficient
        return form

    def _variables_in(self, polynomials: Iterable[Polynomial]) -> set[str]:
        """Return the variables whose responses occur in the polynomials."""
        return set().union(*set(map(self._responses.variables, conjunctions_in(polynomials))))

    def _linked_districts(
        self, polynomials: Sequence[Polynomial], equations: Sequence[Equation]
    ) -> tuple[set[str], list[Equation]]:
        """Return the variables on which the polynomials depend, and the equations about them.

        The variables are the polynomials' districts, and every district that equations tie to
        those.
        """
        about = [self._variables_in([equation.polynomial]) for equation in equations]
        names, seeds = set[str](), self._variables_in(polynomials)
        while not seeds <= names:
            names = district(self._graph, seeds | names, self._graph.rank)
            seeds = {name for tied in about if tied & names for name in tied}
        return names, [e for e, tied in zip(equations, about, strict=True) if tied & names]

    def _facts_about(
        self, names: set[str], asked: Sequence[Conjunction] | None
    ) -> dict[Conjunction, Fact]:
        """Return the identified probabilities that are about `names` alone.

        If `asked` is given, a response outside those conjunctions is copied for each stratum.
        """
        responses, facts = self._responses, self._evidence.facts
        found = dict(
            compress(facts.items(), map(names.issuperset, map(responses.variables, facts)))
        )
        if asked is None:
            return found
        shared, copied = {response for conjunction in asked for response, _ in conjunction}, {}
        for conjunction, fact in found.items():
            own = {
                r: responses.number(responses.variable[r], (r, fact.table, fact.stratum))
                for r, _ in conjunction
                if r not in shared
            }
            copied[tuple(sorted((own.get(r, r), at) for r, at in conjunction))] = fact
        return copied

    def _independences(
        self, names: set[str], asked: Sequence[Conjunction], facts: Collection[Conjunction]
    ) -> Iterator[Equation]:
        """Yield equations that make members of a district independent unless `<->` joins them.

        Such an equation is linear, and so is used, where the data give one side's probability.
        """
        responses, graph = self._responses, self._graph
        mentioned: list[int] = []
        for name in graph.ordered(names):
            if not (apart := district(graph, [name], names) - {name, *graph.spouses[name]}):
                continue
            mentioned = mentioned or sorted({r for each in [*asked, *facts] for r, _ in each})
            others = [response for response in mentioned if responses.variable[response] in apart]
            known = [
                (conjunction, fact.value)
                for conjunction, fact in self._evidence.facts.items()
                if others and responses.variables(conjunction) == {name}
            ]
            events: Iterable[Conjunction] = [c for c in asked if responses.variables(c) <= apart]
            if 0 < prod(map(responses.size, others)) * len(known) <= MAX_INDEPENDENCES:
                events = product(*[[(r, at) for at in range(responses.size(r))] for r in others])
            for (conjunction, value), event in product(known, events):
                both = tuple(sorted(conjunction + event))
                yield Equation({(both,): 1.0, (event,): -value})

    def _add_products(self, polynomials: Iterable[Polynomial]) -> list[tuple[Conjunction, ...]]:
        """Add an unknown for each product and each prefix of one. Return them, prefixes first."""
        prefixes = (f[:n] for each in polynomials for f in each for n in range(2, len(f) + 1))
        found = list(dict.fromkeys(prefixes))
        unknowns = self._programme.unknowns(len(found))[:, None].tolist()
        self._forms.update(zip(found, unknowns, strict=True))
        return found

    def _add_envelopes(self) -> None:
        """Hold the unknown of each product between McCormick's four planes."""
        ranges = self._factor_ranges()
        # A long sum gets an unknown of its own, so that the planes need not repeat it.
        long = [factor for factor in ranges if len(self._forms[factor]) > 2]
        sums = [dict.fromkeys(self._forms[factor], 1.0) for factor in long]
        for factor, form, own in zip(long, sums, self._programme.unknowns(len(long)), strict=True):
            form[own], self._forms[factor] = -1.0, [own]
        self._programme.require(matrix_of(sums), [0.0] * len(long), [0.0] * len(long))
        planes, lows, highs = [], [], []
        for whole in self._products:
            left, right = whole[:-1], whole[-1:]
            ranges[whole] = ranges[left][0] * ranges[right][0], ranges[left][1] * ranges[right][1]
            # At each corner (a, b) of the two ranges, (left - a)(right - b) has a known sign.
            for (i, a), (j, b) in product(enumerate(ranges[left]), enumerate(ranges[right])):
                parts = [(1.0, whole), (-b, left), (-a, right), (a * b, ())]
                planes.append(self._linear_form(combine((w, {key: 1.0}) for w, key in parts)))
                lows.append(0.0 if i == j else -inf)
                highs.append(inf if i == j else 0.0)
        self._programme.require(matrix_of(planes), lows, highs)

    def _factor_ranges(self) -> dict[tuple[Conjunction, ...], Interval]:
        """Return the range of each conjunction that is in a product.

        The ranges start from single strata of the data. While the work allows, an end is then
        solved for, unless some solution has reached it already. More work is allowed where that has
        narrowed a range, or where the factors are so few that each one counts.
        """
        programme = self._programme
        factors = conjunctions_in([dict.fromkeys(self._products, 1.0)])
        slack = np.zeros(len(self._equations) + len(self._facts))
        np.maximum.at(slack, self._slackened, programme.box[1, self._slack])
        ends = frechet_ranges(self._responses, factors, self._facts, slack[len(self._equations) :])
        rows, unknowns, _ = matrix_of_sums([self._forms[(each,)] for each in factors])
        reached = np.zeros(ends.shape, dtype=bool)
        # Each set of variables gets its turn early, since Fréchet's ranges are exact for most.
        kinds, turns = (
            [*map(self._responses.variables, factors)],
            defaultdict[object, Iterator[int]](count),
        )
        order = sorted(range(len(factors)), key=lambda place: next(turns[kinds[place]]))
        worthwhile = set(kinds if len(factors) <= FEW_FACTORS else ())
        for place, (side, sign) in product(order, enumerate((1, -1))):
            kind, end = kinds[place], sign * ends[side, place]
            most = limits.MAX_ENVELOPE_WORK if kind in worthwhile else limits.MAX_TRIAL_WORK
            if programme.work.spent < most and not reached[side, place]:
                found = programme.minimise(self._costs_of({(factors[place],): sign}))
                if found.floor > end + ROUNDING:
                    ends[side, place] = sign * found.floor
                    worthwhile.add(kind)
                if found.point is not None:
                    reached |= np.abs(np.bincount(rows, found.point[unknowns]) - ends) < 1e-12
        return {
            (each,): (low, high) for each, low, high in zip(factors, *ends.tolist(), strict=True)
        }

    def _add_equations(
        self, equations: Sequence[Equation], facts: Mapping[Conjunction, Fact]
    ) -> None:
        """Add the equations and the facts, as constraints with no slack.

        Constants go on the right, so that resampled facts leave the coefficients as they were.
        """
        programme = self._programme
        forms = [self._linear_form(equation.polynomial) for equation in equations]
        sides = [-form.pop(self._forms[()][0], 0.0) for form in forms]
        values = [fact.value for fact in facts.values()]
        sums = matrix_of_sums(list(map(self._forms.__getitem__, zip(facts))))
        rows = [
            programme.require(matrix_of(forms), sides, sides),
            programme.require(sums, values, values),
        ]
        self._equations, self._facts, self._rows = equations, facts, np.concatenate(rows)

    def _add_slack(self) -> None:
        """Add two slack unknowns for each noisy constraint, and fit the programme to the data."""
        programme, self._lacks_slack = self._programme, False
        constraints: list[Equation | Fact] = [*self._equations, *self._facts.values()]
        noise = np.array([each.noise for each in constraints])
        self._slackened = np.repeat(np.flatnonzero(noise), 2)
        """For each slack unknown, the place of its constraint among the equations and facts."""
        self._noise = noise[self._slackened]
        self._slack = programme.unknowns(len(self._noise))
        signs = np.tile([1.0, -1.0], len(self._noise) // 2)
        programme.enter(Matrix(self._rows[self._slackened], self._slack, signs))
        self._fit_to_data(strictly=not self._evidence.is_resample)

    def _fit_to_data(self, *, strictly: bool) -> None:
        """Confine the programme to the models nearest to the data, or raise a `Contradiction`.

        No sample meets an equality exactly, so data that miss one may move within their noise. If
        `strictly`, data that meet every equality and still break an inequality contradict the
        graph.
        """
        programme, allowed = self._programme, np.minimum(self._noise, 1.0)
        costs = np.zeros(programme.width)
        costs[self._slack] = self._noise.min(initial=inf) / self._noise  # Less noise costs more.
        nearest = self._least_slack(costs, allowed)
        if nearest is None:
            raise self._misfit_error(costs, within_noise=False)
        slack = np.maximum(nearest.point[self._slack], 0.0)
        if (moved := float(slack.max(initial=0.0))) <= ROUNDING:
            programme.box[1, self._slack] = slack
            return
        if strictly:
            signed = self._least_slack(costs, 1.0, (-100.0, 100.0))
            if signed and signed.point[self._slack].max() <= ROUNDING:
                raise self._misfit_error(costs, within_noise=True)
        if programme.work.left <= 0:
            raise _solver_limit_error()
        self.moved = max(self.moved, moved)
        self._allow(allowed)
        programme.keep_optima(costs, nearest.duals)

    def _allow(self, slack: Floats | float, probabilities: Interval = (0.0, 1.0)) -> None:
        """Set the most slack, and the range of the unknown probabilities."""
        box = self._programme.box
        box[0, self._slack], box[1, self._slack] = 0.0, slack
        box[0, : self.size], box[1, : self.size] = probabilities

    def _least_slack(
        self, costs: Floats, most: Floats | float, probabilities: Interval = (0.0, 1.0)
    ) -> Solution | None:
        """Return the feasible point with the cheapest slack, up to `most` each, or None."""
        self._allow(most, probabilities)
        return self._programme.optimum(costs)

    def _misfit_error(self, costs: Floats, *, within_noise: bool) -> Exception:
        """Return the error that names the districts, with their parents, that need slack."""
        nearest = self._least_slack(costs, 1.0)
        if nearest is None or (slack := nearest.point[self._slack]).max(initial=0.0) <= ROUNDING:
            return _solver_limit_error()
        polynomials = [each.polynomial for each in self._equations]
        polynomials += [{(conjunction,): 1.0} for conjunction in self._facts]
        broken = [polynomials[place] for place in self._slackened[slack > ROUNDING]]
        names = district(self._graph, self._variables_in(broken), self._graph.rank)
        return Contradiction(
            self._evidence.with_parents(names),
            float(slack.max()),
            monotone=self._monotone,
            slight=within_noise and self._evidence.counted,
        )


def _solver_limit_error() -> limits.TooLarge:
    return limits.TooLarge("more work or precision than the solver is allowed")
