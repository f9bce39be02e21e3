"""The linear programme for one projection, whose feasible points include every model of the data.

The unknowns give the joint distribution of the responses (see `polynomials`) in each district on
which the query depends. If the query and the constraints are linear in those, the programme is
exact. Each product of unknown probabilities becomes a further unknown, held inside McCormick's
envelope. A constraint that comes from a sample has *slack* unknowns, which let it be missed by as
much as sampling noise explains.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from math import fsum, inf, prod

from causalsym.bounding import limits
from causalsym.bounding.evidence import Contradiction, Equation, Evidence
from causalsym.bounding.limits import ROUNDING
from causalsym.bounding.objective import Interval, Quotient, undefined_error
from causalsym.bounding.polynomials import (
    Conjunction,
    Polynomial,
    combine,
    conjunctions_in,
    constant,
    is_constant,
    is_linear,
)
from causalsym.bounding.programme import Minimum, Programme, Solver
from causalsym.graphs.hedges import district

MAX_INDEPENDENCES = 1_000
"""The most equations that may state one variable's independence of others in its district."""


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
    ) -> None:
        """`targets` are the polynomials to bound, and `reversals` the equations of monotonicity.

        `loosely` gives a smaller programme with wider bounds. A response that neither the query nor
        an equation mentions then gets a separate copy for each stratum of the data.
        """
        self._evidence, self._responses = evidence, evidence.responses
        self._graph = evidence.structure.observed_graph
        self._monotone = bool(reversals)
        equations = [*reversals, *evidence.equations()]
        self.open, linked = self._linked_districts(targets, equations)
        """The districts, as variables, whose unknown mechanisms the query depends on."""
        self.linear = all(map(is_linear, [*targets, *[each.polynomial for each in linked]]))
        self.attained = True
        """Whether the solver has found a feasible point at each bound that it has certified."""
        self.moved = 0.0
        """The most that a proportion had to move for the data to fit the graph."""

        names, equations = self._linked_districts(
            [*targets, *[e.polynomial for e in reversals]], equations
        )
        asked = conjunctions_in([*targets, *[equation.polynomial for equation in equations]])
        facts = self._fact_equations(names, asked if loosely else None)
        equations += facts
        if not loosely:
            equations += self._independences(names, asked, facts)
        polynomials = [*targets, *[equation.polynomial for equation in equations]]
        conjunctions = conjunctions_in(polynomials)

        if not self.linear and len(conjunctions) > limits.MAX_FACTORS:
            raise limits.TooLarge(f"more than {limits.MAX_FACTORS:,} probabilities, with products")

        flows = evidence.structure.flows(tuple(conjunctions))
        self._programme = Programme(solver)
        self._programme.box += [(0.0, 1.0)] * flows.size
        for balance, supply in flows.balances:
            self._programme.require(balance, supply, supply)
        self._forms: dict[tuple[Conjunction, ...], list[int]] = {
            (each,): met for each, met in zip(conjunctions, flows.meeting, strict=True)
        }
        self._forms[()] = [self._programme.unknown(1.0, 1.0)]
        self._products = self._add_products(polynomials)
        self._probabilities = [u for u, box in enumerate(self._programme.box) if box == (0.0, 1.0)]
        self.size = len(self._probabilities)
        """How many unknown probabilities the programme has."""
        self._add_equations(equations)
        self._fit_to_data(strictly=not evidence.is_resample)
        if self._products:
            self._add_envelopes()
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

    def _least_ratio(self, above: Polynomial, below: Polynomial, least: float) -> float:
        """Return the minimum of above / below, where `below` runs from `least` >= 0 to 1.

        Dinkelbach's iteration ends at the optimum of the Charnes-Cooper programme, but stays on
        bounded unknowns, where duals certify it: the last step shows above - ratio * below >= 0.
        """
        top, bottom = self._linear_form(above), self._linear_form(below)
        found, ratio = self._minimum(combine([(-1.0, below)])), inf
        for _ in range(50):
            if found.point is None:
                break
            numerator, denominator = (
                fsum(c * found.point[u] for u, c in form.items()) for form in (top, bottom)
            )
            if denominator < 1e-12 and numerator < -1e-9:
                return -inf
            if denominator < 1e-12 or numerator / denominator > ratio - 1e-13:
                # A shortfall within rounding is not magnified by a denominator that can be 0.
                divisor = max(least, 1e-3) if found.floor > -1e-10 else least
                shortfall = min(found.floor, 0.0) / divisor if divisor else -inf
                self.attained &= shortfall > -1e-6 * max(1.0, abs(ratio))
                return ratio + shortfall
            ratio = numerator / denominator
            found = self._minimum(combine([(1.0, above), (-ratio, below)]))
        self.attained = False
        return -inf

    def _range(self, polynomial: Polynomial) -> Interval:
        if is_constant(polynomial):
            return polynomial.get((), 0.0), polynomial.get((), 0.0)
        return self._minimum(polynomial).floor, -self._minimum(combine([(-1.0, polynomial)])).floor

    def _minimum(self, polynomial: Polynomial) -> Minimum:
        found = self._programme.minimise(self._linear_form(polynomial))
        self.attained &= found.attained
        return found

    def _linear_form(self, polynomial: Polynomial) -> dict[int, float]:
        """Return the polynomial as a linear form in the programme's unknowns."""
        form: dict[int, float] = {}
        for factors, coefficient in polynomial.items():
            for unknown in self._forms[factors]:
                form[unknown] = form.get(unknown, 0.0) + coefficient
        return form

    def _variables_in(self, polynomials: Iterable[Polynomial]) -> set[str]:
        """Return the variables whose responses occur in the polynomials."""
        return {v for each in conjunctions_in(polynomials) for v in self._responses.variables(each)}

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

    def _fact_equations(
        self, names: set[str], asked: Sequence[Conjunction] | None
    ) -> list[Equation]:
        """Return an equation for each identified probability that is about `names` alone.

        If `asked` is given, a response outside those conjunctions is copied for each stratum.
        """
        responses, found = self._responses, []
        shared = {response for conjunction in asked or () for response, _ in conjunction}
        for conjunction, fact in self._evidence.facts.items():
            if responses.variables(conjunction) <= names:
                if asked is not None:
                    own = {
                        r: responses.number(responses.variable[r], (r, fact.context))
                        for r, _ in conjunction
                        if r not in shared
                    }
                    conjunction = tuple(sorted((own.get(r, r), at) for r, at in conjunction))
                found.append(Equation({(conjunction,): 1.0, **constant(-fact.value)}, fact.noise))
        return found

    def _independences(
        self, names: set[str], asked: Sequence[Conjunction], facts: Sequence[Equation]
    ) -> Iterator[Equation]:
        """Yield equations that make members of a district independent unless `<->` joins them.

        Such an equation is linear, and so is used, where the data give one side's probability.
        """
        responses, graph = self._responses, self._graph
        conjunctions = [*asked, *conjunctions_in(fact.polynomial for fact in facts)]
        mentioned = sorted({response for each in conjunctions for response, _ in each})
        for name in graph.ordered(names):
            apart = district(graph, [name], names) - {name, *graph.spouses[name]}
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
        found = []
        for factors in (factors for polynomial in polynomials for factors in polynomial):
            for length in range(2, len(factors) + 1):
                if factors[:length] not in self._forms:
                    self._forms[factors[:length]] = [self._programme.unknown()]
                    found.append(factors[:length])
        if len(self._programme.box) > limits.MAX_UNKNOWNS:
            raise limits.TooLarge(f"more than {limits.MAX_UNKNOWNS:,} unknowns")
        return found

    def _add_envelopes(self) -> None:
        """Hold the unknown of each product between McCormick's four planes."""
        attained = self.attained
        ranges: dict[tuple[Conjunction, ...], Interval] = {}
        factors = dict.fromkeys((c,) for conjunctions in self._products for c in conjunctions)
        work = self._programme.work
        most = work.spent + limits.MAX_ENVELOPE_WORK
        for factor in factors:
            low, high = self._range({factor: 1.0}) if work.spent < most else (0.0, 1.0)
            ranges[factor] = max(low, 0.0), min(high, 1.0)
        for whole in self._products:
            left, right = whole[:-1], whole[-1:]
            ranges[whole] = ranges[left][0] * ranges[right][0], ranges[left][1] * ranges[right][1]
            # At each corner (a, b) of the two ranges, (left - a)(right - b) has a known sign.
            for (i, a), (j, b) in product(enumerate(ranges[left]), enumerate(ranges[right])):
                parts = [(1.0, whole), (-b, left), (-a, right), (a * b, ())]
                form = self._linear_form(combine((weight, {key: 1.0}) for weight, key in parts))
                self._programme.require(form, *((0.0, inf) if i == j else (-inf, 0.0)))
        self.attained = attained

    def _add_equations(self, equations: Sequence[Equation]) -> None:
        """Add the equations, with slack for noisy ones. Slack costs more where noise is less."""
        programme = self._programme
        self._slack: dict[int, Equation] = {}
        for equation in equations:
            form = self._linear_form(equation.polynomial)
            for sign in (1.0, -1.0) if equation.noise else ():
                slack = programme.unknown()
                form[slack], self._slack[slack] = sign, equation
            programme.require(form, 0.0, 0.0)
        finest = min((equation.noise for equation in self._slack.values()), default=1.0)
        self._costs = {unknown: finest / each.noise for unknown, each in self._slack.items()}
        self._total_cost = programme.unknown()
        programme.require({**self._costs, self._total_cost: -1.0}, 0.0, 0.0)

    def _fit_to_data(self, *, strictly: bool) -> None:
        """Confine the programme to the models nearest to the data, or raise a `Contradiction`.

        No sample meets an equality exactly, so data that miss one may move within their noise. If
        `strictly`, data that meet every equality and still break an inequality contradict the
        graph.
        """
        box = self._programme.box
        slack = self._least_slack(dict.fromkeys(self._slack, 1.0))
        if slack is None:
            raise _solver_limit_error()
        worst = max(slack, key=slack.__getitem__, default=None)
        if worst is not None and slack[worst] > ROUNDING:
            gap, names = slack[worst], self._variables_needing_slack(slack)
            inequality = strictly and self._meets_equalities()
            within = self._least_slack({u: min(1.0, e.noise) for u, e in self._slack.items()})
            if self._programme.work.left <= 0:
                raise _solver_limit_error()
            if within is None or inequality:
                slight = within is not None and self._evidence.counted
                raise Contradiction(names, gap, monotone=self._monotone, slight=slight)
            slack, self.moved = within, max(self.moved, *within.values())
        else:
            for unknown, amount in slack.items():
                box[unknown] = 0.0, amount
        box[self._total_cost] = 0.0, fsum(self._costs[u] * slack[u] for u in slack) * (1 + 1e-12)

    def _least_slack(self, most: dict[int, float]) -> dict[int, float] | None:
        """Return the cheapest slack, up to `most` each, that gives feasibility, or None."""
        box = self._programme.box
        for unknown, amount in most.items():
            box[unknown] = 0.0, amount
        box[self._total_cost] = 0.0, float(len(most))
        point = self._programme.minimise(self._costs).point
        return None if point is None else {u: max(float(point[u]), 0.0) for u in most}

    def _meets_equalities(self) -> bool:
        """Whether the data would fit if probabilities could be negative."""
        box = self._programme.box
        for unknown in self._probabilities:
            box[unknown] = -100.0, 100.0
        slack = self._least_slack(dict.fromkeys(self._slack, 1.0))
        for unknown in self._probabilities:
            box[unknown] = 0.0, 1.0
        return slack is not None and max(slack.values()) <= ROUNDING

    def _variables_needing_slack(self, slack: dict[int, float]) -> list[str]:
        """Return the districts, with their parents, of the equations that needed slack."""
        broken = [self._slack[u].polynomial for u, amount in slack.items() if amount > ROUNDING]
        names = district(self._graph, self._variables_in(broken), self._graph.rank)
        return self._evidence.with_parents(names)


def _solver_limit_error() -> limits.TooLarge:
    return limits.TooLarge("more work or precision than the solver is allowed")
