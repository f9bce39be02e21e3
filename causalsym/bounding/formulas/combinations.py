"""Bound a linear combination of probabilities by formulas, with the best design within the limits.

See `designs` for the roles of variables, and `shapes` for `turn` and `Bounded`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import islice, product
from math import prod

from causalsym.bounding import limits
from causalsym.bounding.formulas.designs import Design, Designer
from causalsym.bounding.formulas.programmes import (
    Ends,
    Facts,
    IdentifiedTerms,
    Programme,
    as_formula,
)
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
from causalsym.errors import LimitError
from causalsym.language import expressions as e
from causalsym.language.node import postorder, replace
from causalsym.language.terms import (
    FACTUAL,
    Event,
    Expr,
    Setting,
    Value,
    Variable,
    events_in,
    world_of,
)
from causalsym.render.text import to_text
from causalsym.rewriting import laws
from causalsym.rewriting.builder import Rewrite, start
from causalsym.rewriting.inequalities import Combination, expand_means
from causalsym.rewriting.laws import Events
from causalsym.rewriting.naming import Naming

NO_PROOF = "no proof was found for narrower ones"

Part = tuple[Expr, Expr, Combination]
"""An identified weight, the expression that it multiplies, and that expression as a combination."""


@dataclass
class LinearBounds:
    """The two bounds on a linear combination, keyed by `LOWER` and `UPPER`."""

    ends: dict[int, Bounded]
    doubt: str | None
    """Why the bounds may not be sharp; None if they are."""
    conditions: list[tuple[Expr, Expr]]
    """Pairs of identified sums, of which the first is never above the second."""


class LinearBounder:
    """Bounds one linear combination of probabilities.

    `node` is the expression for `combination`, with every term conditional on the covariates
    `context`.
    """

    def __init__(
        self,
        known: IdentifiedTerms,
        naming: Naming,
        node: Expr,
        combination: Combination,
        context: Events,
    ) -> None:
        self._known, self._question, self._naming = known, known.question, naming
        self._node, self._combination, self._context = node, combination, context
        variables = dict.fromkeys(event.variable for events in combination for event in events)
        self._designer = Designer(self._question, variables, [x.variable.name for x in context])

    def solve(self, skipped: int) -> LinearBounds:
        """Return the bounds from the first method that works, passing over the first `skipped`.

        Raises `Unbounded` if no method works.
        """
        stopped = failure = None
        for way in islice(self._methods(), skipped, None):
            try:
                solved = way()
            except Unbounded as error:
                failure = str(error)
            except LimitError as error:
                stopped = stopped or f"narrower ones would take {error}"
            else:
                solved.doubt = stopped or (NO_PROOF if skipped else solved.doubt)
                return solved
        raise Unbounded(stopped or failure or NO_PROOF)

    def _methods(self) -> Iterator[Callable[[], LinearBounds]]:
        """Yield the methods to try, each a design with a solver, the narrowest bounds first."""
        *richer, plain = map(self._facts, self._designer.designs())
        for facts, solver in [
            *[(facts, self._bound_jointly) for facts in richer],
            *[(facts, self._bound_separately) for facts in richer[-1:]],
            *[(plain, solver) for solver in (self._bound_jointly, self._bound_separately)],
        ]:
            yield partial(self._solve_by_strata, facts, solver, plain)

    def _facts(self, design: Design) -> Facts:
        """Return the design's facts, conditional on the context and on its covariates."""
        strata = self._naming.summed(design.strata, e.free_symbols(self._node))
        given = events_in(FACTUAL, strata) + self._context
        return Facts(self._known, self._designer, design, given)

    def _solve_by_strata(self, facts: Facts, solver: "Solver", plain: Facts) -> LinearBounds:
        """Bound the combination within each stratum of a design, and average over the strata.

        `plain` is for the design with no added covariates or instruments.
        """
        strata = laws.without(facts.given, *self._context)
        share = e.Probability(strata, self._context)
        symbols = e.free_symbols(e.Probability(strata))
        if facts is not plain and not (
            facts.covers(plain) and (not strata or self._known.has(share))
        ):
            raise Unbounded("the tables cannot be split by these variables")
        finer = {t: type(t)(t.fields[0], facts.given) for t in e.terms_in(self._node)}
        rewrite, parts = self._split_by_inputs(replace(self._node, finer, e.is_leaf), facts)
        bounded, doubt, rays = solver(facts, parts)
        ends, chances = {}, expand_means(rewrite.end, self._question)
        for turn in (LOWER, UPPER):
            each = [self._weighted_bound(*part, facts.given, turn) for part in bounded]
            total = added(each)
            is_alike = total.rewrite.start is rewrite.end
            ends[turn] = total.after(rewrite if is_alike else rewrite.then(chances))
            if not strata:
                continue
            # A mean over the strata of one linear formula is that formula in the whole population.
            pooled = [
                self._weighted_bound(e.ONE, *part[1:], self._context, turn) for part in bounded
            ]
            if len(each) == 1 and self._needs_no_average(bounded[0][0], pooled[0].bound):
                ends[turn] = Bounded(start(self._node), pooled[0].bound)
                continue
            over = partial(e.sum_over, symbols)
            steps = (
                start(term).by("total probability", over(e.Product((new, share))))
                for term, new in finer.items()
            )
            averaged = combined_by(over, multiplied([exact(share), ends[turn]]))
            ends[turn] = averaged.after(start(self._node).within(*steps))
        sides = [
            [
                as_formula({x: s * v for x, v in ray.items() if s * v > 0}, facts.given)
                for s in (1, -1)
            ]
            for ray in rays
        ]
        return LinearBounds(ends, doubt, [(smaller, larger) for smaller, larger in sides])

    def _needs_no_average(self, weight: Expr, bound: Expr) -> bool:
        """Whether a bound is one identified linear formula, which needs no average over strata."""
        return weight is e.ONE and not isinstance(bound, e.Extreme) and self._known.has(bound)

    @staticmethod
    def _weighted_bound(weight: Expr, node: Expr, ends: Ends, given: Events, turn: int) -> Bounded:
        """Bound `weight * node` by the weight times the max, or the min, of the terms in `ends`."""
        terms = tuple([as_formula(each, given) for each in ends[turn == UPPER]])
        bound = e.Extreme("max" if turn == LOWER else "min", terms) if terms[1:] else terms[0]
        return multiplied([exact(weight), Bounded(start(node), bound)])

    def _split_by_inputs(self, node: Expr, facts: Facts) -> tuple[Rewrite, list[Part]]:
        """Split `node` by the levels of the inputs whose natural values the query reads.

        Returns the rewrite and the parts, one for each combination of levels, weighted by its
        probability. The split is valid since inputs are independent of the response types.
        """
        natural, given = facts.design.natural, facts.given
        if not natural:
            return start(node), [(e.ONE, node, self._combination)]
        symbols, levels = (
            self._naming.summed(natural, e.free_symbols(node)),
            facts.mechanisms.levels,
        )
        if prod(len(levels[name]) for name in natural) > limits.MAX_INPUTS:
            raise limits.TooLarge(f"more than {limits.MAX_INPUTS} levels of the instruments")
        rewrite, held = expand_means(node, self._question), events_in(FACTUAL, symbols)
        chances = [term for term in e.terms_in(rewrite.end) if isinstance(term, e.Probability)]
        splits = []
        for term in chances:
            body = e.Product((e.Probability(term.events, held + given), e.Probability(held, given)))
            step = start(term).by("total probability", e.sum_over(symbols.values(), body))
            for _ in natural:
                sums = [laws.write_out(part, levels.get) for part in e.parts_of(step.end)]
                step = step.within(*filter(None, sums))
            splits.append(step)
        parts: list[Part] = []
        steps = []
        for chosen in product(*[levels[name] for name in natural]):
            values = dict(zip(natural, chosen, strict=True))
            held, own = events_in(FACTUAL, values), Combination()
            for events in (term.events for term in chances):
                step, moved = (
                    start(e.Probability(events, held + given)),
                    _under_values(events, values),
                )
                if moved:
                    step = step.by("consistency", e.Probability(moved, held + given))
                    steps.append(step.by("independence", e.Probability(moved, given)))
                else:
                    steps.append(step.by("consistency", e.ZERO if moved is None else e.ONE))
                if moved is not None and events in self._combination:
                    own[moved] = own.get(moved, Fraction(0)) + self._combination[events]
            if not self._known.has(weight := e.Probability(held, given)):
                raise Unbounded(f"{to_text(weight)} is not identified")
            parts += [(weight, combination_as_sum(own, given), own)] * any(own.values())
        return rewrite.within(*splits).within(*steps), parts

    def _bound_jointly(self, facts: Facts, parts: Sequence[Part]) -> "Result":
        """Bound each part by one programme over all the response types."""
        objectives = [combination for _, _, combination in parts]
        programme = Programme(facts, [events for each in objectives for events in each])
        found = [(weight, node, programme.ends(each)) for weight, node, each in parts]
        return found, programme.doubt(objectives), programme.conditions

    def _bound_separately(self, facts: Facts, parts: Sequence[Part]) -> "Result":
        """Find outer bounds, for one counterfactual and one level of the instruments at a time."""
        levels, inputs, found = facts.mechanisms.levels, facts.design.inputs, []
        for weight, _, combination in parts:
            for group in by_variables(combination):
                named: dict[str, list[Value]] = {}
                for node in (node for events in group for x in events for node in postorder(x)):
                    if isinstance(node, Setting) and node.value in levels[node.variable]:
                        named[node.variable] = [
                            *dict.fromkeys([*named.get(node.variable, []), node.value])
                        ]
                free = [name for name in inputs if name not in named]
                if prod(len(levels[name]) for name in free) > limits.MAX_INPUTS:
                    raise limits.TooLarge(
                        f"more than {limits.MAX_INPUTS} levels of the instruments"
                    )
                lower, upper = [], []
                for chosen in product(*[levels[name] for name in free]):
                    within = named | {v: [level] for v, level in zip(free, chosen, strict=True)}
                    ends = Programme(facts, group, within).ends(group)
                    lower += [term for term in ends.lower if term not in lower]
                    upper += [term for term in ends.upper if term not in upper]
                found.append((weight, combination_as_sum(group, facts.given), Ends(lower, upper)))
        return found, "each counterfactual was bounded apart", []


Result = tuple[list[tuple[Expr, Expr, Ends]], str | None, list[Combination]]
"""Each part's weight, expression and bounds; why they may not be sharp; testable inequalities."""
Solver = Callable[[Facts, Sequence[Part]], Result]


def _under_values(events: Events, values: Mapping[str, Value]) -> Events | None:
    """Rewrite the events by consistency, given that some variables take `values`.

    Returns None if the events contradict the values, and () if the values imply them.
    """

    def moved(held: Value | Variable) -> Value | Variable:
        if not isinstance(held, Variable):
            return held
        own = {name: moved(inner) for name, inner in held.world.values.items()}
        settings = {**values, **own}
        return settings.get(held.name) or Variable(held.name, world_of(settings))

    found = [(moved(event.variable), event.value) for event in events]
    if any(not isinstance(held, Variable) and held is not value for held, value in found):
        return None
    return tuple(dict.fromkeys(Event(v, value) for v, value in found if isinstance(v, Variable)))
