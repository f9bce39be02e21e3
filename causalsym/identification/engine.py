"""From a problem to a verdict.

A "yes" is a rewrite of the query into terms that the tables hold. A "no" rests on the general
algorithm's failure where that is known to be complete, and otherwise on a checked pair of
models. Anything else is "unknown".
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from causalsym.errors import GraphError, LimitError
from causalsym.identification.arithmetic import Arithmetic, defined, signed
from causalsym.identification.context import Context, Naming, Table
from causalsym.identification.factoring import Impossible
from causalsym.identification.obstacles import Obstacle, find_obstacle
from causalsym.identification.polishing import unshadow
from causalsym.identification.rewriting import Rewrite, steps_of
from causalsym.identification.solver import Failure, Solver
from causalsym.language import expressions as e
from causalsym.language.node import postorder, run
from causalsym.language.proofs import Proof
from causalsym.language.statements import Distribution, Premises, Problem, observation
from causalsym.language.terms import Event, Expr, Level, Literal, Setting, Symbol
from causalsym.models.pairs import Pair
from causalsym.render.prose import listed
from causalsym.render.text import to_text

IDENTIFIED = "identified"
NOT_IDENTIFIABLE = "not identifiable"
UNDEFINED = "undefined"
UNKNOWN = "unknown"

MAX_BINARY_SUSPECTS = 4
_PARTIAL_TABLES = (
    "no formula was found from these tables, which leave out some variables; the same studies "
    "would identify the query if they measured every variable"
)


@dataclass(frozen=True)
class Outcome:
    problem: Problem
    status: str
    premises: Premises
    rewrite: Rewrite | None = field(default=None, repr=False)
    obstacle: Obstacle | None = None
    reason: str = ""
    """Why the query is undefined, or the answer unknown."""
    found_pair: Pair | None = field(default=None, repr=False)

    @property
    def estimand(self) -> Expr | None:
        return self.rewrite.result if self.rewrite else None

    @cached_property
    def arbitrary(self) -> tuple[Symbol, ...]:
        """Symbols that the estimand mentions but does not depend on."""
        own = e.free_symbols(self.problem.query)
        return tuple([s for s in e.free_symbols(self.estimand or e.ONE) if s not in own])

    def prove(self) -> Proof:
        assert self.rewrite is not None, "only an identified query has a derivation"
        return Proof(self.premises, self.rewrite.source, tuple(steps_of(self.rewrite)))

    @cached_property
    def pair(self) -> Pair | None:
        """Two checked models, for a "no"; None if the search for them ran out of budget."""
        if self.status != NOT_IDENTIFIABLE:
            return None
        return self.found_pair or _find_pair(self.problem)

    @cached_property
    def binary(self) -> tuple[str, ...]:
        """Undeclared variables that, had they two levels, would turn this "no" into a "yes"."""
        return _binary_suspects(self.problem, self.obstacle) if self.obstacle else ()

    @cached_property
    def binary_with_experiments(self) -> tuple[str, ...]:
        """The same, were every experiment at hand."""
        if self.binary or not self.obstacle:
            return self.binary
        return _binary_suspects(replace(self.problem, available=None), self.obstacle)

    @cached_property
    def experiments_help(self) -> bool | None:
        """Whether some experiments would turn this "no" into a "yes"; None if that is unknown."""
        if self.problem.available is None:
            return False
        status = solve(replace(self.problem, available=None)).status
        return None if status == UNKNOWN else status == IDENTIFIED


def solve(problem: Problem, adjust: Sequence[str] | None = None, *, refute: bool = True) -> Outcome:
    """Without `refute`, a "no" that would need a search for two models is left "unknown"."""
    if selected := problem.graph.roles["selected"]:
        raise GraphError(
            f"the graph marks {listed(selected)} as selected, and identification from selected "
            "data is not supported; if the data are not selected, clear the mark, as "
            "graph.with_marks(selected=[]) does"
        )
    premises = Premises(problem.graph, problem.levels, problem.monotone)
    try:
        return _decide(problem, premises, adjust, refute)
    except Impossible as error:
        reason = f"{to_text(error.divisor)} is 0 in every model, and the query divides by it"
        return Outcome(problem, UNDEFINED, premises, reason=reason)
    except LimitError as error:
        return Outcome(problem, UNKNOWN, premises, reason=str(error))


class _Attempt:
    """The general algorithm on each term of the query."""

    def __init__(self, problem: Problem, adjust: Sequence[str] | None = None) -> None:
        self.problem = problem
        self.definition = defined(problem.query, problem.graph)
        self.context = _context(problem, self.definition.result)
        if adjust is None:
            self.solver = Solver(self.context)
        else:
            from causalsym.identification.chosen import ChosenSolver

            self.solver = ChosenSolver(replace(self.context, chosen=tuple(adjust)))
        arithmetic = Arithmetic(self.solver)
        self.rewrite = self.definition.then(run(arithmetic.solve(self.definition.result)))
        left = set(e.terms_in(self.rewrite.result)) if arithmetic.unsolved else set()
        self.unsolved = [term for term in arithmetic.unsolved if term in left]

    @property
    def failures(self) -> list[Failure]:
        return [failure for term in self.unsolved for failure in self.solver.failures[term]]

    @cached_property
    def is_plain(self) -> bool:
        """Whether no algebra can help: one named effect, or one failing term added to others."""
        query = self.problem.query
        if isinstance(query, e.Effect) and query.kind not in ("IDE", "IIE"):
            return True
        failing = [
            summand
            for _, summand in signed(self.rewrite.result)
            if not set(self.unsolved).isdisjoint(e.terms_in(summand))
        ]
        return len(failing) == 1 and isinstance(failing[0], e.Term)

    @cached_property
    def is_final(self) -> bool:
        """Whether the failure is known to prove a "no". A hedge does so with two levels too."""
        if not (self.problem.levels or self.problem.monotone):
            return self.is_plain
        interventional = all(term.world for term in e.terms_in(self.definition.result))
        return self.is_plain and interventional and not self.problem.monotone

    @cached_property
    def obstacle(self) -> Obstacle:
        return find_obstacle(self.failures)

    @property
    def is_promising(self) -> bool:
        """Whether the normal form, which is exponential, is likelier to decide than two models."""
        return not self.is_plain or bool(self.problem.monotone) or self.obstacle.needs_spare_level

    def cancel(self, premises: Premises) -> tuple[Rewrite, Premises] | None:
        from causalsym.identification.cancelling import cancel_unknowns

        suspects = [path[0] for path in self.obstacle.paths]
        found = cancel_unknowns(self.context, premises, self.definition.result, suspects)
        if found is None:
            return None
        rewrite, solver = found
        rest = run(Arithmetic(solver).solve(rewrite.result))
        assumed = replace(premises, comparisons=solver.context.comparisons)
        return self.definition.then(rewrite).then(rest), assumed


def _decide(
    problem: Problem, premises: Premises, adjust: Sequence[str] | None, refute: bool
) -> Outcome:
    attempt = _Attempt(problem, adjust)
    if not attempt.unsolved:
        return Outcome(problem, IDENTIFIED, premises, unshadow(attempt.rewrite))
    fuller = _with_full_tables(problem)
    best = attempt if fuller is problem else _Attempt(fuller)

    def refuted(pair: Pair | None) -> Outcome:
        return Outcome(problem, NOT_IDENTIFIABLE, premises, obstacle=best.obstacle, found_pair=pair)

    if best.unsolved and best.is_final:
        return refuted(None)
    refute = refute and bool(best.unsolved)
    if refute and not best.is_promising and (pair := _find_pair(problem)):
        return refuted(pair)
    reason = "neither a formula nor two models that disagree were found within the search budget"
    try:
        if not attempt.is_final and (found := attempt.cancel(premises)):
            return Outcome(problem, IDENTIFIED, found[1], unshadow(found[0]))
        if best is not attempt and (not best.unsolved or best.cancel(premises)):
            refute, reason = False, _PARTIAL_TABLES
    except LimitError as error:
        reason = f"{error}, and no two models that disagree were found"
    if refute and best.is_promising and (pair := _find_pair(problem)):
        return refuted(pair)
    return Outcome(problem, UNKNOWN, premises, reason=reason)


def _find_pair(problem: Problem) -> Pair | None:
    from causalsym.identification.countermodels.search import find_pair

    return find_pair(problem)


def _context(problem: Problem, query: Expr) -> Context:
    graph = problem.graph
    available = observation(graph) if problem.available is None else problem.available
    tables = sorted(map(Table.of, available), key=lambda table: len(table.do))
    if all(len(table.variables) < len(graph.observed) for table in tables):
        shown = {name for table in tables for part in table for name in part}
        if len(shown) < len(graph.observed):
            graph = graph.showing(shown)
    return Context(graph, tuple(tables), problem.available is None, Naming(graph, query))


def _with_full_tables(problem: Problem) -> Problem:
    observed = problem.graph.observed
    if all(len(d.variables + d.do) == len(observed) for d in problem.available or ()):
        return problem
    full = [
        Distribution(tuple([name for name in observed if name not in partial.do]), partial.do)
        for partial in problem.available or ()
    ]
    return replace(problem, available=tuple(full))


def _binary_suspects(problem: Problem, obstacle: Obstacle) -> tuple[str, ...]:
    used: dict[str, dict[Level, None]] = {}
    for node in postorder(defined(problem.query, problem.graph).result):
        if isinstance(node, (Setting, Event)) and isinstance(node.value, Literal):
            name = node.variable if isinstance(node, Setting) else node.variable.name
            used.setdefault(name, {})[node.value.level] = None
    names = [path[0] for path in obstacle.paths] + [effect for _, effect in problem.monotone]
    suspects = {
        name: tuple(sorted(list({**used.get(name, {}), 1: None, 0: None})[:2], key=str))
        for name in [*names, *obstacle.variables]
        if name in problem.graph.observed
        and name not in problem.levels
        and len(used.get(name, ())) < 3
    }
    chosen = list(suspects)[:MAX_BINARY_SUSPECTS]

    def is_enough(names: Sequence[str]) -> bool:
        levels = {**problem.levels, **{name: suspects[name] for name in names}}
        try:
            attempt = _Attempt(replace(problem, levels=levels))
            if not attempt.unsolved or attempt.is_final or not attempt.is_promising:
                return False
            premises = Premises(problem.graph, levels, problem.monotone)
            return attempt.cancel(premises) is not None
        except (LimitError, Impossible):
            return False

    if not chosen or not is_enough(chosen):
        return ()
    for name in chosen[::-1]:
        fewer = [other for other in chosen if other != name]
        chosen = fewer if fewer and is_enough(fewer) else chosen
    return tuple(chosen)
