"""Choose the variables that enter the linear programme for numerical bounds.

The search starts from the query's own variables, and adds others until the bounds are sharp or a
limit is reached. Every latent projection of the graph gives valid bounds, so a projection on few
variables can stand in for one on many, and most of a large graph is never looked at.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from math import inf

from causalsym.bounding import limits, sharpness
from causalsym.bounding.evidence import Contradiction, Evidence
from causalsym.bounding.limits import ROUNDING
from causalsym.bounding.objective import Objective, Operation, widest
from causalsym.bounding.polynomials import Responses
from causalsym.bounding.relaxation import Relaxation
from causalsym.bounding.sources import Counts, Data, Source
from causalsym.graphs.projection import project
from causalsym.language.diagram import Diagram, walk
from causalsym.language.node import postorder
from causalsym.language.premises import Question
from causalsym.language.terms import Setting, Variable
from causalsym.render.prose import listed
from causalsym.tables.levels import MANY_LEVELS


@dataclass(frozen=True)
class ProjectionBounds:
    """The bounds from one projection of the graph."""

    lower: float
    upper: float
    doubt: str | None
    """Why the bounds may not be sharp; None if they are."""
    kept: Sequence[str] = ()
    """The variables of the projection."""
    opened: Sequence[str] = ()
    """The variables whose mechanisms the programme varied."""
    wanted: Sequence[str] = ()
    """The variables outside the projection that could narrow the bounds."""
    coarser_may_narrow: bool = False
    """Whether fewer variables may give narrower bounds: after empty strata or relaxation."""
    notes: Sequence[str] = ()
    """Sentences on the data, to be listed among the assumptions."""
    violated_independence: Contradiction | None = None
    """The error for an independence that these bounds need and the data violate, if any.

    It is not raised at once, since a projection on more variables may not need the independence.
    """
    unknowns: int = 0
    """The number of unknown probabilities in the programme."""

    @property
    def ends(self) -> tuple[float, float]:
        return self.lower, self.upper

    def narrows(self, other: "ProjectionBounds", share: float = 0.0) -> bool:
        """Whether an end lies inside that of `other` by more than `share` of this range's width."""
        width = self.upper - self.lower
        gain = max(ROUNDING, share * width if width < inf else 0.0)
        return self.lower > other.lower + gain or self.upper < other.upper - gain


@dataclass(frozen=True, eq=False)
class Resolver:
    """The bounds from one projection, with the means to compute them again on resampled data."""

    found: ProjectionBounds
    counts: Counts
    solve: Callable[[Counts], ProjectionBounds]
    """Computes the bounds from counts that have other weights."""


class Search:
    """The search for the projection of the graph that gives the narrowest bounds on one query."""

    def __init__(self, problem: Question, named: Collection[str], data: Data) -> None:
        """The query's sums must be written out. `named` are the variables whose levels it uses."""
        graph, self._problem, self._data = problem.graph, problem, data
        ordered = {name for pair in problem.monotone for name in pair}
        seen = data.measured.union(named, ordered)
        hidden = [node for node in graph.nodes if node not in seen]
        if set(hidden) != graph.hidden:
            graph = Diagram(graph.nodes, graph.directed, graph.bidirected, {"latent": hidden})
        self._graph, self._named, self._ordered = graph, graph.ordered(named), ordered
        self._mentioned = {n.name for n in postorder(problem.query) if isinstance(n, Variable)}
        self._treated = {n.variable for n in postorder(problem.query) if isinstance(n, Setting)}
        self._treated.update(cause for cause, _ in problem.monotone)
        self._found: list[Resolver] = []
        self._attempts, self._trial_unknowns_left = 0, limits.MAX_TRIAL_UNKNOWNS
        self._why_stopped = f"the search stopped after {limits.MAX_ATTEMPTS} sets of variables"

    @cached_property
    def widest(self) -> tuple[float, float]:
        """The range of the query that follows from the variables' levels alone."""
        return widest(self._problem.query, self._data)

    def run(self) -> ProjectionBounds:
        """Return the sharp bounds, or else the intersection of the outer bounds that were found."""
        current = last = self._try_projection(self._named)
        stopped = current is None
        while (
            current is not None
            and (current.doubt or current.violated_independence)
            and current.wanted
        ):
            whole = self._try_projection([*current.kept, *current.wanted])
            obstacle = self._why_stopped
            if (whole is None or whole.coarser_may_narrow) and len(current.wanted) > 1:
                self._add_one_at_a_time(current)
            current, stopped, self._why_stopped = whole, whole is None, obstacle
            last = whole or last
        if last is not None and last.violated_independence:
            raise last.violated_independence
        low, high = self.widest
        best = (
            ProjectionBounds(low, high, self._why_stopped)
            if stopped or current is None
            else current
        )
        for other in reversed(
            [each.found for each in self._found if not each.found.violated_independence]
        ):
            # Projections fit a sample differently, so a sharp answer is not cut by a coarser one
            # unless it has empty strata; and one that noise has put wholly outside is passed over.
            lower, upper = max(best.lower, other.lower), min(best.upper, other.upper)
            if (
                (best.doubt or best.coarser_may_narrow)
                and other.narrows(best)
                and lower <= upper + ROUNDING
            ):
                doubt = best.doubt or "some strata are empty, and pooling them gave narrower bounds"
                notes = [*best.notes, *other.notes]
                best = replace(best, lower=lower, upper=upper, doubt=doubt, notes=notes)
        lower, upper = (min(max(end, low), high) for end in (best.lower, best.upper))
        return _sharp_if_point(replace(best, lower=lower, upper=upper))

    def resolvers(self, found: ProjectionBounds) -> list[Resolver | None]:
        """For each end of the result of `run`, return the projection whose end is nearest to it."""
        usable = [each for each in reversed(self._found) if not each.found.violated_independence]
        gaps = (
            lambda each: round(abs(each.found.lower - found.lower), 9),
            lambda each: round(abs(each.found.upper - found.upper), 9),
        )
        return [min(usable, key=gap, default=None) for gap in gaps]

    def _add_one_at_a_time(self, current: ProjectionBounds) -> None:
        """Try each wanted variable in turn, and build on those that narrow the bounds.

        A variable multiplies the size of the programme by its number of levels.
        """
        for name in current.wanted:
            expected = current.unknowns * len(self._data[name])
            if expected <= self._trial_unknowns_left and (
                more := self._try_projection([*current.kept, name])
            ):
                self._trial_unknowns_left -= more.unknowns
                if more.narrows(current, limits.LEAST_GAIN):
                    current = more

    def _try_projection(self, kept: Sequence[str]) -> ProjectionBounds | None:
        """Bound the query in the projection on `kept`, and record the result.

        Returns None, and records why, if the programme is too large or the data are too thin.
        """
        if self._attempts == limits.MAX_ATTEMPTS:
            return None
        self._attempts += 1
        added = [name for name in kept if name not in self._named]
        using = f"using {listed(added)}" if added else "even the smallest programme"
        try:
            if len(kept) > limits.MAX_VARIABLES:
                raise limits.TooLarge(f"more than {limits.MAX_VARIABLES} variables")
            for name in added:
                if self._data[name].is_continuous:
                    self._why_stopped = f"{name} is continuous, so it was left out"
                    return None
            self._found.append(self._solve_with_monotonicity_if_possible(self._graph.ordered(kept)))
        except limits.TooLarge as error:
            self._why_stopped = f"{using} would take {error}"
            return None
        except Contradiction as error:
            fine = any(len(self._data[name]) > MANY_LEVELS for name in kept)
            if not error.slight or len(added) < (1 if fine else 2):
                raise
            self._why_stopped = (
                f"split by {listed(added)}, the data are thin and miss an inequality of the graph "
                "by no more than sampling noise, so fewer variables were used; try fewer levels"
            )
            return None
        return self._found[-1].found

    def _solve_with_monotonicity_if_possible(self, kept: Sequence[str]) -> Resolver:
        """Solve the programme on `kept`, without monotonicity if that would make it too large."""
        pairs = [pair for pair in self._problem.monotone if set(pair) <= set(kept)]
        counts = self._data.counted(kept)
        try:
            found = self._solve(kept, pairs, counts)
        except limits.TooLarge as error:
            if not pairs:
                raise
            doubt, pairs = f"monotonicity went unused, since it would take {error}", []
            found = _sharp_if_point(
                replace(self._solve(kept, [], counts), doubt=doubt, coarser_may_narrow=True)
            )
        return Resolver(found, counts, partial(self._solve, kept, pairs, is_resample=True))

    def _solve(
        self,
        kept: Sequence[str],
        pairs: Sequence[tuple[str, str]],
        counts: Counts,
        is_resample: bool = False,
    ) -> ProjectionBounds:
        """Build and solve the programme for the projection on `kept`, with the monotone `pairs`."""
        seen = project(self._graph, [*kept, *self._mentioned])
        hidden = [name for name in seen.nodes if name not in kept]
        sources = self._data.over(kept, counts)
        joined = [*seen.bidirected, *combinations(self._covariates(seen, sources), 2)]
        graph = Diagram(seen.nodes, seen.directed, joined, {"latent": hidden})
        work = limits.allowance(limits.MAX_TERMS, "steps to write out")
        responses = Responses(graph, {name: self._data[name].all for name in kept}, work)
        evidence = Evidence(responses, sources, is_resample)
        objective = Objective(self._problem.query, evidence, self._data)
        targets = [side for each in objective.quotients for side in (each.above, each.below)]
        reversals = [equation for pair in pairs for equation in evidence.reversals(*pair)]
        doubt = None
        try:
            relaxation = Relaxation(evidence, targets, reversals, loosely=False)
        except limits.TooLarge as error:
            relaxation = Relaxation(evidence, targets, reversals, loosely=True)
            doubt = f"the exact programme would take {error}, so a relaxed one was solved"
        lower, upper = objective.extent(relaxation.extent)
        if is_resample:
            return ProjectionBounds(lower, upper, None)

        opened = graph.ordered(relaxation.open)
        tables = [held for _, held in self._data.tables]
        wanted = sharpness.variables_to_add(self._graph, kept, opened, tables)
        wanted += self._graph.ordered(self._ordered.difference(kept, wanted))
        if isinstance(objective.root, Operation):
            doubt = "the query is not linear in what is unknown, so its parts were bounded apart"
        elif not relaxation.linear:
            doubt = f"the problem is not linear: it multiplies unknown factors of {listed(opened)}"
        empty = not evidence.gaps.isdisjoint(opened)
        coarser_may_narrow = bool(doubt) or empty
        if not doubt:
            doubt = f"{listed(wanted)} went unused" if wanted else self._structural_doubt(opened)
        if not doubt and not relaxation.attained:
            doubt = "a divisor may be 0, or the solver could not confirm that the ends are reached"
        notes = _notes_on_data(max(relaxation.moved, evidence.disagreement), empty)
        found = ProjectionBounds(
            lower,
            upper,
            doubt,
            kept,
            opened,
            wanted,
            coarser_may_narrow,
            notes,
            unknowns=relaxation.size,
        )
        return _sharp_if_point(
            replace(found, violated_independence=evidence.missed_independence(opened))
        )

    def _covariates(self, graph: Diagram, sources: Sequence[Source]) -> list[str]:
        """Return the fullest table's variables that no treatment or outside confounder reaches.

        They are the same in every world, so their joint distribution is read from the table as it
        stands, whatever edges the graph has among them.
        """
        held = next((source.outcomes for source in sources if source.is_joint), ())
        treated = self._treated.union(*[source.distribution.do for source in sources])
        others = [name for name in graph.nodes if name in treated or name not in held]
        reached = walk(others, graph.children, graph.spouses)
        return [name for name in graph.nodes if name not in reached]

    def _structural_doubt(self, opened: Sequence[str]) -> str | None:
        """Return a way in which the programme allows models that the graph forbids, or None."""
        graph = self._graph
        if members := sharpness.without_common_cause(graph, opened):
            return (
                f"the programme lets one hidden cause reach all of {listed(members)}, "
                "which the graph does not allow"
            )
        nodes, _ = sharpness.districts_and_parents(graph, opened)
        if counted := graph.ordered(nodes.intersection(graph.hidden, self._problem.levels)):
            return f"the declared levels of the unmeasured {listed(counted)} were not used"
        return None


def _sharp_if_point(found: ProjectionBounds) -> ProjectionBounds:
    """Return the bounds, marked as sharp if their ends meet, however they were found."""
    if found.upper - found.lower < 1e-11 * min(max(1.0, abs(found.lower)), 1e300):
        middle = (found.lower + found.upper) / 2
        return replace(found, lower=middle, upper=middle, doubt=None, coarser_may_narrow=False)
    return found


def _notes_on_data(moved: float, empty: bool) -> list[str]:
    """Return sentences on how far the data were `moved` to fit the graph, and on empty strata."""
    notes = []
    if moved > ROUNDING:
        notes.append(
            f"The data miss an equality that the graph implies, by up to {moved:.2g} in a "
            "proportion. That is taken for sampling noise: the bounds are for the nearest "
            "tables that meet it."
        )
    if empty:
        notes.append("Some strata have no data, and nothing is assumed about them.")
    return notes
