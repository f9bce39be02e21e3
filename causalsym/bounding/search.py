"""Choose the variables that enter the linear programme for numerical bounds.

The search starts from the query's own variables, and adds others until the bounds are sharp or a
limit is reached. Every latent projection of the graph gives valid bounds, so a projection on few
variables can stand in for one on many, and most of a large graph is never looked at.

On a sample, each added variable splits the rows further. An end takes a max or a min within each
stratum, so thin strata make the range too narrow. Variables that the rows cannot support are left
out, and the bounds are then outer.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import isfinite, prod, sqrt

from causalsym.bounding import limits
from causalsym.bounding.evidence import Contradiction
from causalsym.bounding.limits import ROUNDING
from causalsym.bounding.means import averaged_outcomes
from causalsym.bounding.objective import widest
from causalsym.bounding.projections import Projection, ProjectionBounds, sharp_if_point
from causalsym.bounding.sources import Counts, Data
from causalsym.language.budget import Budget
from causalsym.language.diagram import Diagram, walk
from causalsym.language.expressions import terms_in
from causalsym.language.one_world import as_probability
from causalsym.language.premises import Question
from causalsym.render.prose import listed
from causalsym.rewriting.closing import Closer
from causalsym.tables.levels import MANY_LEVELS


@dataclass(frozen=True, eq=False)
class ResolvableBounds:
    """The bounds from one projection, with the means to compute them again on resampled data."""

    found: ProjectionBounds
    counts: Counts
    solve: Callable[[Counts], ProjectionBounds]
    """Computes the bounds from counts that have other weights."""
    unknowns: int
    """The size of the programme that `solve` solves."""
    by_means: "ResolvableBounds | None" = None
    """The wider bounds from the outcomes' means, where these are from their levels."""


class Search:
    """The search for the projection of the graph that gives the narrowest bounds on one query."""

    def __init__(
        self, question: Question, named: Collection[str], data: Data, *, is_identified: bool
    ) -> None:
        """The query's sums must be written out. `named` are the variables whose levels it uses.

        An identified query may use thin strata: its formula takes no max or min within them.
        """
        self._is_identified = is_identified
        graph, self._question, self._data = question.graph, question, data
        ordered = {name for pair in question.monotone for name in pair}
        seen = data.measured.union(named, ordered)
        hidden = [node for node in graph.nodes if node not in seen]
        if set(hidden) != graph.hidden:
            graph = Diagram(graph.nodes, graph.directed, graph.bidirected, {"latent": hidden})
        self._graph, self._named = graph, graph.ordered(named)
        self._averaged = averaged_outcomes(question, data)
        self._found: list[ResolvableBounds] = []
        self._tried: dict[tuple[str, ...], list[ResolvableBounds] | str] = {}
        """For each set of variables, its bounds or the reason why it has none."""
        self._attempts = Budget(limits.MAX_ATTEMPTS)
        self._trial_unknowns = Budget(limits.MAX_TRIAL_UNKNOWNS)
        self._why_stopped = f"the search stopped after {limits.MAX_ATTEMPTS} sets of variables"

    @cached_property
    def widest(self) -> tuple[float, float]:
        """The range of the query that follows from the variables' levels alone."""
        return widest(self._question.query, self._data)

    def run(self) -> ProjectionBounds:
        """Return the sharp bounds, or else the intersection of the outer bounds that were found."""
        current = last = self._try_projection(self._named)
        while (
            current is not None
            and (current.doubt or current.violated_independence)
            and current.wanted
        ):
            whole = self._try_projection([*current.kept, *current.wanted])
            obstacle = self._why_stopped
            sharp = None
            if (whole is None or whole.coarser_may_narrow) and len(current.wanted) > 1:
                sharp = self._add_gradually(current)
            current, last, self._why_stopped = sharp or whole, whole or sharp or last, obstacle
        if last is not None and last.violated_independence:
            raise last.violated_independence
        low, high = self.widest
        best = current or ProjectionBounds(low, high, self._why_stopped)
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
        return sharp_if_point(replace(best, lower=lower, upper=upper), self.widest)

    def resolvers(self, found: ProjectionBounds) -> list[ResolvableBounds | None]:
        """For each end of the result of `run`, return the projection whose end is nearest to it."""
        usable = [each for each in reversed(self._found) if not each.found.violated_independence]
        gaps = (
            lambda each: round(abs(each.found.lower - found.lower), 9),
            lambda each: round(abs(each.found.upper - found.upper), 9),
        )
        return [min(usable, key=gap, default=None) for gap in gaps]

    def _add_gradually(self, current: ProjectionBounds) -> ProjectionBounds | None:
        """Add the wanted variables a few at a time, and build on those that narrow the bounds.

        Returns sharp bounds if it reaches them, and otherwise None. A recanting witness gains
        little without its children, so they are tried together, first and after every gain.
        """
        first = current
        together = [name for name in self._witnesses_and_children() if name in first.wanted]
        waiting = [together, *[[name] for name in first.wanted]]
        while waiting:
            added = [name for name in waiting.pop(0) if name not in current.kept]
            # A variable multiplies the size of the programme by its number of levels.
            expected = current.unknowns * prod(len(self._data[name]) for name in added)
            if not added or expected > self._trial_unknowns.left:
                continue
            before = len(self._found)
            if not (more := self._try_projection([*current.kept, *added])):
                continue
            self._trial_unknowns.record(more.unknowns)
            if not (
                more.doubt or more.wanted or more.coarser_may_narrow or more.violated_independence
            ):
                return more
            if more.narrows(current, _least_gain(more, first)):
                current, waiting = more, [together, *waiting]
            elif more.cells_per_row:
                del self._found[before:]  # The narrowest of many noisy ranges would be too narrow.
        return None

    def _witnesses_and_children(self) -> list[str]:
        """Return the unnamed variables that one term needs in two worlds, and their children."""
        closer, found = Closer(self._graph), set[str]()
        for term in map(as_probability, terms_in(self._question.query)):
            closed = closer.close(term.events + term.given)
            worlds = Counter(row.variable for row in (closed.atoms if closed else ()))
            for name, count in worlds.items():
                if count > 1 and name not in self._named:
                    found.update([name], worlds.keys() & self._graph.children[name])
        return self._graph.ordered(found)

    def _try_projection(self, kept: Sequence[str]) -> ProjectionBounds | None:
        """Bound the query in the projection on `kept`, and record the result.

        Returns None, and records why, if the programme is too large or the data are too thin.
        """
        if not self._attempts.left:
            return None
        self._attempts.spend()
        if (key := tuple(self._graph.ordered(kept))) not in self._tried:
            self._tried[key] = self._bounds_or_obstacle(kept)
        if isinstance(found := self._tried[key], str):
            self._why_stopped = found
            return None
        self._found += found
        return found[-1].found

    def _bounds_or_obstacle(self, kept: Sequence[str]) -> list[ResolvableBounds] | str:
        """Return the bounds in the projection on `kept`, or a clause on why there are none."""
        added = [name for name in kept if name not in self._named]
        using = f"using {listed(added)}" if added else "even the smallest programme"
        try:
            if len(kept) > limits.MAX_VARIABLES:
                raise limits.TooLarge(f"more than {limits.MAX_VARIABLES} variables")
            for name in added:
                if self._data[name].is_continuous:
                    return f"{name} is continuous, so it was left out"
            return self._solve(self._graph.ordered(kept))
        except limits.TooLarge as error:
            return f"{using} would take {error}"
        except Contradiction as error:
            if not self._is_thin_misfit(error, kept):
                raise
            return (
                f"split by {listed(added)}, the data are thin and miss an inequality of the graph "
                "by no more than sampling noise, so fewer variables were used; try fewer levels"
            )

    def _is_thin_misfit(self, error: Contradiction, kept: Sequence[str]) -> bool:
        """Whether the data miss an inequality within noise, in a table that is thin."""
        fine = any(len(self._data[name]) > MANY_LEVELS for name in kept)
        return error.slight and len(kept) - len(self._named) >= (1 if fine else 2)

    def _solve(self, kept: Sequence[str]) -> list[ResolvableBounds]:
        """Solve the programme on `kept`. Return its bounds, after any with one end that is better.

        Outcomes are read by their means if that loses nothing, or if their levels are too many.
        Failing that, monotonicity goes unused if it would make the programme too large.
        """
        counts = self._data.counted(kept)
        below = {v: walk(self._graph.children[v], self._graph.children) for v in self._averaged}
        rounded = [
            name
            for name in self._averaged
            if below[name].keys().isdisjoint(kept) or len(self._data[name]) > MANY_LEVELS
        ]
        by_means, misfit = None, None
        try:
            with suppress(limits.TooLarge):
                by_means = self._solve_once(kept, counts, rounded) if rounded else None
        except Contradiction as error:
            misfit = None if error.slight else error
        if by_means and not by_means.found.levels_may_narrow:
            return [by_means]
        try:
            whole = self._solve_once(kept, counts, (), needs_monotone=by_means is not None)
        except limits.TooLarge as error:
            if by_means is None:
                raise misfit or error from None
            return [self._outer(by_means, rounded, f"would take {error}")]
        except Contradiction as error:
            if by_means is None or not error.slight:
                raise
            return [self._outer(by_means, rounded, "miss an inequality of the graph within noise")]
        if by_means is None:
            return [whole]
        whole = replace(whole, by_means=by_means)
        gains, loses = whole.found.narrows(by_means.found), by_means.found.narrows(whole.found)
        if loses and whole.found.doubt and whole.found.coarser_may_narrow:  # It is relaxed further.
            return [self._outer(by_means, rounded, "gave wider bounds"), *[whole] * gains]
        if gains or loses or whole.unknowns <= limits.MAX_RESAMPLED_UNKNOWNS:
            return [whole]
        return [replace(by_means, found=whole.found)]

    def _solve_once(
        self,
        kept: Sequence[str],
        counts: Counts,
        rounded: Sequence[str],
        *,
        needs_monotone: bool = False,
    ) -> ResolvableBounds:
        """Solve one programme, without monotonicity if it is then too large and may do without."""
        projection = Projection(self._graph, self._question, kept, self._data, counts, rounded)
        if not self._is_identified and len(kept) > len(self._named):
            projection.require_enough_rows()
        try:
            found = projection.bounds()
        except limits.TooLarge as error:
            if needs_monotone or not projection.monotone:
                raise
            projection.monotone = []
            doubt = f"monotonicity went unused, since it would take {error}"
            found = replace(projection.bounds(), doubt=doubt, coarser_may_narrow=True)
        found = sharp_if_point(found, self.widest)
        return ResolvableBounds(found, counts, projection.resampled, found.unknowns)

    def _outer(
        self, by_means: ResolvableBounds, rounded: Sequence[str], obstacle: str
    ) -> ResolvableBounds:
        """Mark bounds from outcomes' means as outer. `obstacle` says why no levels were used."""
        doubt = f"only the means of {listed(rounded)} were used, since the levels {obstacle}"
        found = replace(
            by_means.found, doubt=by_means.found.doubt or doubt, coarser_may_narrow=True
        )
        return replace(by_means, found=sharp_if_point(found, self.widest))


def _least_gain(found: ProjectionBounds, first: ProjectionBounds) -> float:
    """Return how far an end of `found` must move inwards for its added variables to be kept.

    In a sample, splitting the cells moves an end inwards by chance, in proportion to the standard
    error within a cell. The width of the `first` bounds gives the scale of the query.
    """
    finite_ends = [abs(end) for end in found.ends if isfinite(end)]
    scale = first.width if isfinite(first.width) else max(finite_ends, default=0.0)
    noise = scale * sqrt(found.cells_per_row)
    return max(noise, limits.LEAST_GAIN * found.width if isfinite(found.width) else 0.0)
