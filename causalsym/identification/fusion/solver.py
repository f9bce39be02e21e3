"""Identifying one probability or mean by combining partial tables.

A single-world term goes straight to the planner. A cross-world term is first split into
single-world factors.
"""

from collections.abc import Iterator, Sequence

from causalsym.identification.context import Context
from causalsym.identification.do_calculus import trail_to_table
from causalsym.identification.fusion.planning import Planner, Sides
from causalsym.identification.fusion.proofs import Prover, fraction
from causalsym.identification.simplify.sums import tidy
from causalsym.identification.solver import Solver
from causalsym.language.diagram import reach
from causalsym.language.expressions import Expectation, Probability, Ratio, Term, product, sum_over
from causalsym.language.node import postorder
from causalsym.language.one_world import DoTerm, as_do_term
from causalsym.language.proofs import Grain
from causalsym.language.terms import Expr, Setting, Value, Variable
from causalsym.rewriting.builder import Rewrite, start
from causalsym.rewriting.closing import Argument, Closer, Row
from causalsym.rewriting.factoring import Factor, Factoring, agree


class FusionSolver(Solver):
    """A `Solver` whose general algorithm combines tables. The short forms still come first."""

    def __init__(self, context: Context, planner: Planner) -> None:
        super().__init__(context)
        self.planner = planner

    def _by_general_algorithm(self, term: Term) -> Rewrite | None:
        if isinstance(term, Expectation):
            return self._solve_mean(term)
        self.failures[term] = []
        if query := as_do_term(term):
            return self._solve_single_world(term, sides_of(query))
        factoring = Factoring(self.closer, self.context.naming, term)
        if factoring.simpler or not factoring.top:  # Consistency simplifies the term first.
            return self._solve_by_factors(term, self.closer, self.context)
        return next(
            filter(
                None, (self._solve_cross_world(term, shown) for shown in self._splitting_sets(term))
            ),
            None,
        )

    def _solve_single_world(self, source: Expr, sides: Sides) -> Rewrite | None:
        """Rewrite `source` (a term, or the ratio `sides`) to a formula in the tables; or None."""
        plan = self.planner.plan(sides)
        return Prover(self.context, plan.blocks).prove(source, sides, plan.fact) if plan else None

    def _factoring(self, term: Probability, shown: Sequence[str]) -> Factoring:
        """Factorise `term` as if only `shown` and the term's own variables were observed."""
        graph = self.context.graph
        closer = Closer(graph.with_observed(_own_variables(term).union(shown) - graph.hidden))
        return Factoring(closer, self.context.naming, term)

    def _splitting_sets(self, term: Probability) -> Iterator[list[str]]:
        """Yield small sets of recorded variables that split `term` into single-world factors."""
        graph, tables = self.context.graph, self.context.tables
        joint = Probability(term.events + term.given)
        named = [n.fields[0] for n in postorder(term) if isinstance(n, (Variable, Setting))]
        causes = reach(graph.parents, named) - _own_variables(term) - graph.hidden
        recorded = [causes.intersection(t.variables + t.do + t.given) for t in tables]
        orders = [graph.ordered(names) for names in (*recorded, set().union(*recorded))]
        tried = []
        for order in dict.fromkeys(map(tuple, [*orders, orders[-1][::-1]])):
            factors = self._factoring(joint, order).top
            if (
                all(f.query for f in factors)
                and (shown := _must_stay_observed(order, factors)) not in tried
            ):
                tried.append(shown)
                yield shown

    def _solve_cross_world(self, term: Probability, shown: list[str]) -> Rewrite | None:
        """Solve a cross-world term by its factors over the variables `shown`; or return None.

        A factor that is not identified alone may be identified in a product with others, or divided
        by a factor of the condition.
        """
        joint = self._factoring(Probability(term.events + term.given), shown)
        factors = [(factor.query, 1) for factor in reversed(joint.top) if factor.query]
        rewrite, outside = start(term), []
        if term.given:
            condition = self._factoring(Probability(term.given), ())
            ratio = Ratio(joint.rewrite.start, condition.rewrite.start)
            rewrite = rewrite.by("chain rule", ratio, Grain.LEADING).at([0], joint.rewrite)
            if condition.simpler is None and all(f.query and not f.summed for f in condition.top):
                factors += [(factor.query, -1) for factor in condition.top if factor.query]
                rewrite = rewrite.at([1], condition.rewrite)
            elif found := self.solve(Probability(term.given)):
                outside = [found]
            else:
                return None
        else:
            rewrite = joint.rewrite
        done: list[Rewrite] = []
        for group in reversed(self._group_factors(factors)):  # Only the last can fail.
            if (part := self._solve_group(group)) is None:
                return None
            done.insert(0, part)
        bound = getattr(joint.rewrite.end, "bound", ())
        body = start(product(part.start for part in done))
        for place, part in enumerate(done):
            body = body.at([place] * (len(done) > 1), part)
        top = tidy(self.context, start(sum_over(bound, body.start)).at([0] * bool(bound), body))
        if not outside:
            return rewrite.by("algebra", top.start).then(top)
        rewrite = rewrite.by("algebra", Ratio(top.start, outside[0].start))
        return rewrite.at([0], top).at([1], outside[0])

    def _group_factors(self, factors: Sides) -> list[Sides]:
        """Split the factors into groups to solve together.

        A factor that is not identified alone joins others that agree with it on every value.
        """
        factors = [(side, n) for side, n in factors if (side, -n) not in factors]
        alone = [self._is_identified(side) for side, _ in factors]
        groups: list[tuple[dict[str, Value], list[tuple[DoTerm, int]]]] = []
        rest: list[Sides] = []
        for is_alone, (side, power) in sorted(zip(alone, factors, strict=True), key=lambda p: p[0]):
            own = {**side.head, **side.do}
            for values, group in groups:
                if all(values.get(name, value) is value for name, value in own.items()):
                    values.update(own)
                    group.append((side, power))
                    break
            else:
                if is_alone:
                    rest.append([(side, power)])
                else:
                    groups.append((own, [(side, power)]))
        return [*rest, *[group for _, group in groups]]

    def _is_identified(self, side: DoTerm) -> bool:
        is_read = any(
            trail_to_table(self.context, side, table) is not None for table in self.context.tables
        )
        return is_read or self.planner.plan([(side, 1)]) is not None

    def _solve_group(self, sides: Sides) -> Rewrite | None:
        """Rewrite the ratio `sides` to a formula in the tables; or return None."""
        whole = fraction([(side.term(), power) for side, power in sides])
        if len(sides) > 1:
            return self._solve_single_world(whole, sides)
        found = self.solve(sides[0][0].term())
        return found and start(whole).within(found)


def sides_of(query: DoTerm) -> Sides:
    """Return `P(a | do(x), b)` as the ratio `P(a, b | do(x)) / P(b | do(x))`."""
    top = (DoTerm({**query.head, **query.given}, {}, query.do), 1)
    return [top, (DoTerm(query.given, {}, query.do), -1)] if query.given else [top]


def _own_variables(term: Probability) -> set[str]:
    """Return the variables that the term asks about, sets, or copies into another variable."""
    names = {variable.name for variable in term.variables}
    for node in postorder(term):
        if isinstance(node, Setting):
            source = node.value.name if isinstance(node.value, Variable) else None
            if source != node.variable:
                names.update(filter(None, (node.variable, source)))
    return names


def _must_stay_observed(names: Sequence[str], factors: Sequence[Factor]) -> list[str]:
    """Return those of `names` that must stay observed for each factor to be single-world.

    Each is hidden if possible, from the last to the first. Hiding a variable joins the factors that
    sum over it, so they must agree on every value.
    """
    groups, needed = [], []
    for factor in factors:
        values = {row.variable: value for row, value in factor.atoms.items()}
        for row in factor.atoms:
            values.update(
                zip(factor.closed.graph.parents[row.variable], row.arguments, strict=True)
            )
        groups.append(values)
    for name in reversed(names):
        joined: dict[str, Argument] = {}
        if all(agree(joined, own.items()) for own in groups if isinstance(own.get(name), Row)):
            groups = [joined, *[own for own in groups if not isinstance(own.get(name), Row)]]
        else:
            needed.append(name)
    return sorted(needed)
