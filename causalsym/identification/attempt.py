"""One run of the general algorithm on a query, and whether its failure proves anything."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from causalsym.errors import LimitError, ProofError, QueryError
from causalsym.identification.arithmetic import Arithmetic, signed_summands
from causalsym.identification.cancelling.gathering import gather_summands
from causalsym.identification.chosen_adjustment import ChosenSolver
from causalsym.identification.collector import collector_paused
from causalsym.identification.context import Context, context_of, with_strata_of
from causalsym.identification.forms.rules import separate_weights
from causalsym.identification.obstacles import Obstacle, find_obstacle
from causalsym.identification.solver import Solver
from causalsym.kernel.obligations import Obligations
from causalsym.kernel.replay import replay
from causalsym.language import expressions as e
from causalsym.language import types
from causalsym.language.diagram import reach
from causalsym.language.effects import mediators_of, outcome_of
from causalsym.language.node import run
from causalsym.language.one_world import as_do_term, as_probability
from causalsym.language.premises import Distribution, Question, observation
from causalsym.language.statements import Comparison
from causalsym.language.terms import Expr, Value, Variable, events_in, world_of
from causalsym.rewriting.builder import Rewrite
from causalsym.rewriting.laws import definitions
from causalsym.rewriting.naming import Naming

MAX_NODES_FOR_ANY_CLASH = 10
"""Above this size, the normal form is tried first only for a conflict like that of ETT.

For other conflicts it would take seconds to fail.
"""


class Attempt:
    """One run of the general algorithm: the result of solving each term of a query.

    `rewrite` takes the query to a formula, in which the terms of `unsolved` are left as they are.
    `adjust` is the user's own adjustment set, if any.
    """

    @collector_paused()
    def __init__(self, question: Question, adjust: Sequence[str] | None = None) -> None:
        self.question = question
        self.definition = definitions(question.query, question.graph)
        self.context = context_for(question, self.definition.end)
        if adjust is None:
            self.solver = Solver(self.context)
        else:
            self.solver = ChosenSolver(replace(self.context, chosen=tuple(adjust)))
        arithmetic = Arithmetic(self.solver)
        self.rewrite = self.definition.then(run(arithmetic.solve(self.definition.end)))
        self.unsolved = arithmetic.unsolved(self.rewrite.end)
        if not self.unsolved and (found := self._with_separate_weights()):
            self.rewrite = found

    def _with_separate_weights(self) -> Rewrite | None:
        """Solve the query again, with its covariates' distribution as a factor of its own.

        See `forms/rules.py`. Return None if the query needs no such form, a term then fails, or the
        kernel rejects the proof, as when a new condition may have probability 0.
        """
        if apart := separate_weights(self.context, self.definition.end, self.rewrite.end):
            # The covariates that the terms now condition on are strata too.
            context = with_strata_of(apart.end, self.solver.context)
            arithmetic = Arithmetic(type(self.solver)(context))
            with suppress(LimitError, ProofError, QueryError):
                rest = run(arithmetic.solve(apart.end))
                whole = self.definition.then(apart).then(rest)
                if not arithmetic.unsolved(rest.end):
                    replay(whole, self.question.granted, from_start=True)
                    return whole
        return None

    @cached_property
    def obstacle(self) -> Obstacle | None:
        """The hedge or conflict at which the unsolved terms failed; None if none was recorded."""
        failures = [failure for term in self.unsolved for failure in self.solver.failures[term]]
        found = find_obstacle(self.question.graph, failures) if failures else None
        if found and found.kind == "hedge" and self._hedge_effect_may_be_identified(found):
            query = failures[0].factor.query
            assert query is not None
            held = self.question.graph.ordered(query.do.keys() - found.treatments)
            return replace(found, held=tuple(held))
        return found

    def _hedge_effect_may_be_identified(self, hedge: Obstacle) -> bool:
        """Whether experiments may identify the effect of the hedge's treatments on its district.

        If so, what failed is only the joint effect with further variables set.
        """
        graph, tables = self.question.graph, self.question.available or ()
        if {name for table in tables for name in table.do}.isdisjoint(hedge.variables):
            return False
        world = world_of({name: graph.symbol(name) for name in hedge.treatments})
        events = events_in(world, {name: graph.symbol(name) for name in hedge.district})
        with suppress(LimitError):
            return not Attempt(replace(self.question, query=e.Probability(events, ()))).unsolved
        return True

    @cached_property
    def lone_failure(self) -> e.Term | None:
        """The failing term, if the query is that one term plus parts that are identified."""
        unsolved = set(self.unsolved)
        failing = [
            summand
            for _, summand in signed_summands(self.rewrite.end)
            if not unsolved.isdisjoint(e.terms_in(summand))
        ]
        return failing[0] if len(failing) == 1 and isinstance(failing[0], e.Term) else None

    @cached_property
    def failure_is_proof(self) -> bool:
        """Whether a theorem of completeness says that the query is not identifiable.

        For P(y | do(x), w) the hedge is one, with any levels (Shpitser and Pearl; Kivva and
        others). For a counterfactual probability with no condition, and levels left open, it is
        that of Correa, Lee and Bareinboim. A mean fails with its distribution.
        """
        question, term = self.question, self.lone_failure
        if term is None or self.obstacle is None or question.monotone or question.goes_beyond_graph:
            return False
        typed = types.check(question, question.query)
        if Obligations(question, typed).of(question.query):
            return False  # The query may have no value just where the term is not identified.
        variables = e.variables_in(term)
        given: list[tuple[str, Value | Variable]]
        given = [(x.variable.name, x.value) for x in as_probability(term).events + term.given]
        worlds = dict.fromkeys(variable.world for variable in variables)
        given += [pair for world in worlds for pair in world.values.items()]
        if any(
            name in question.graph.hidden or not _is_value_of(name, value) for name, value in given
        ):
            return False
        if as_do_term(term):
            return True
        outcome_is_set = isinstance(term, e.Expectation) and any(
            term.of.name in world.values for world in worlds
        )
        return not (term.given or question.levels or outcome_is_set)

    @property
    def cancelling_is_vain(self) -> bool:
        """Whether levels and monotonicity would be slow to try, and of no use. This proves nothing.

        So it is for one effect, on all units or an observed stratum, that without its conditions
        meets a hedge; or that is solved here, so that only partial tables stand in its way.
        """
        question, effect = self.question, self.question.query
        if not isinstance(effect, e.Effect):
            return not self.unsolved and isinstance(effect, e.Term) and bool(as_do_term(effect))
        if effect.other_outcome or any(event.variable.world.settings for event in effect.given):
            return False
        if effect.kind == "ETT" and (question.levels or question.monotone):
            return False
        if effect.kind in ("IDE", "IIE"):  # Only cancelling drops mediators that are on no path.
            graph = question.graph
            causes = reach(graph.parents, [y := outcome_of(effect)]) - {y}
            between = causes & reach(graph.children, [effect.treatment])
            if between.isdisjoint(mediators_of(effect, graph)):
                return False
        if self.unsolved and effect.given:
            unconditional = e.Effect(*effect.fields[:-1])  # The conditions are its last field.
            obstacle = Attempt(replace(question, query=unconditional)).obstacle
        else:
            obstacle = self.obstacle
        return not self.unsolved or (obstacle is not None and obstacle.kind == "hedge")

    @property
    def try_cancelling_first(self) -> bool:
        """Whether the normal form, which is exponential, is likelier to decide than two models.

        A clash with a variable's natural value can go away when it has two levels: that value is
        then either the one that is set, or the only other.
        """
        question, obstacle = self.question, self.obstacle
        if question.monotone or not (self.lone_failure or isinstance(question.query, e.Effect)):
            return True
        if obstacle is None or not question.levels:
            return obstacle is None
        natural = obstacle.kind == "clashing worlds" and None in obstacle.values
        small = len(question.graph.nodes) <= MAX_NODES_FOR_ANY_CLASH
        return obstacle.is_seen_and_set or (natural and small)

    def candidates(
        self, is_settled: Callable[[], object] = lambda: False
    ) -> Iterator[tuple[Rewrite, tuple[Comparison, ...]]]:
        """Yield unchecked formulas with side conditions: this attempt's own, or by cancelling."""
        if not self.unsolved:
            yield self.rewrite, ()
        elif not self.failure_is_proof:
            yield from self.cancellations(is_settled)

    def cancellations(
        self, is_settled: Callable[[], object] = lambda: False
    ) -> Iterator[tuple[Rewrite, tuple[Comparison, ...]]]:
        """Yield rewrites of the query in which the unsolved terms cancel, with side conditions.

        The slow part of the search is skipped if `is_settled()` says that a verdict is known.
        """
        from causalsym.identification.cancelling.averaging import Candidate, average_over_strata
        from causalsym.identification.cancelling.search import cancel_unknowns

        def in_stratum(question: Question) -> Candidate | None:
            with suppress(LimitError):
                return next(Attempt(question).candidates(), None)
            return None

        def by_strata() -> Candidate | None:
            if not (self.question.monotone or self.question.levels):
                return None
            plain = replace(self.question, assumptions=())
            return average_over_strata(plain, self.definition.end, in_stratum)

        suspects = [path[0] for path in self.obstacle.paths] if self.obstacle else []
        found = cancel_unknowns(
            self.context,
            self.question,
            self.definition.end,
            suspects,
            is_settled=is_settled,
            by_strata=by_strata,
        )
        for rewrite, solver in found:
            rest = run(Arithmetic(solver).solve(rewrite.end))
            whole, needs = self.definition.then(rewrite).then(rest), solver.context.comparisons
            yield (
                gather_summands(whole, self.context, replace(self.question, comparisons=needs)),
                needs,
            )


def _is_value_of(name: str, value: Value | Variable) -> bool:
    """Whether `value` is a value of the variable `name`, and not one borrowed from another."""
    source = value.name if isinstance(value, Variable) else getattr(value, "variable", name)
    return source == name


def context_for(question: Question, query: Expr) -> Context:
    """Return the general algorithm's context for `query`, from the question's graph and tables.

    Selected tables and partly missing variables are left out, and a variable that no remaining
    table names counts as latent.
    """
    graph = question.graph
    available = observation(graph) if question.available is None else question.available
    tables = sorted(
        filter(None, map(_fully_recorded_part, available)), key=lambda table: len(table.do)
    )
    if all(len(table.variables) < len(graph.observed) for table in tables):
        shown = {name for t in tables for name in t.variables + t.do + t.given}
        if len(shown) < len(graph.observed):
            graph = graph.with_observed(shown)
    return context_of(graph, tuple(tables), question.available is None, Naming(graph, query), query)


def _fully_recorded_part(table: Distribution) -> Distribution | None:
    """Return the table without its partly missing variables; None if it fixes a variable's level.

    What is dropped here is left to `fusion`.
    """
    if not table.gaps or table.frozen.settings:
        return None if table.frozen.settings else table
    partly = dict(table.gaps)
    return Distribution(tuple([v for v in table.variables if v not in partly]), *table.fields[1:3])
