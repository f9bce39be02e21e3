"""Bound a query in one latent projection of the graph, and say whether the bounds are sharp.

`search` chooses the projections. Each is solved once on the data, and then again on every resample
of a confidence interval.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import combinations

from causalsym.bounding import limits, sharpness
from causalsym.bounding.evidence import Contradiction, Evidence
from causalsym.bounding.limits import ROUNDING
from causalsym.bounding.means import with_unrounded
from causalsym.bounding.objective import Compound, Objective
from causalsym.bounding.polynomials import Responses
from causalsym.bounding.relaxation import Relaxation
from causalsym.bounding.solver import Solver
from causalsym.bounding.sources import Counts, Data, Source
from causalsym.bounding.structure import Structure
from causalsym.graphs.projection import project
from causalsym.language.budget import Budget
from causalsym.language.diagram import Diagram, walk
from causalsym.language.expressions import variables_in
from causalsym.language.node import postorder
from causalsym.language.premises import Question
from causalsym.language.terms import Setting
from causalsym.render.prose import listed
from causalsym.tables.evaluation import supported_cells
from causalsym.tables.levels import Levels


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
    cells_per_row: float = 0.0
    """How thinly a sample is spread over the tables that were read; 0 for probabilities."""
    levels_may_narrow: bool = False
    """Whether outcomes were read by their means, and their levels may give narrower bounds."""

    @property
    def ends(self) -> tuple[float, float]:
        return self.lower, self.upper

    @property
    def width(self) -> float:
        return self.upper - self.lower

    def narrows(self, other: "ProjectionBounds", margin: float = 0.0) -> bool:
        """Whether an end lies inside that of `other` by more than `margin`."""
        gain = max(ROUNDING, margin)
        return self.lower > other.lower + gain or self.upper < other.upper - gain


class Projection:
    """The problem of bounding a query from the variables `kept` alone."""

    def __init__(
        self,
        graph: Diagram,
        question: Question,
        kept: Sequence[str],
        data: Data,
        counts: Counts,
        rounded: Sequence[str] = (),
    ) -> None:
        """`graph` is the whole graph, with every unmeasured variable latent.

        The outcomes in `rounded` are read by their means alone: see `means`.
        """
        self._rounded, self._levels = rounded, {name: data[name] for name in kept}
        for name in rounded:
            self._levels[name] = Levels(name, [data[name].numbers[[0, -1]].tolist()], None)
        self._graph, self._question, self._kept, self._data = graph, question, kept, data
        self.monotone = [pair for pair in question.monotone if set(pair) <= set(kept)]
        """The monotone pairs that the programme uses."""
        self._tables = data.over(kept, counts)
        self._sources = self._with_rounding(self._tables)
        mentioned = [variable.name for variable in variables_in(question.query)]
        seen = project(graph, [*kept, *dict.fromkeys(mentioned)])
        hidden = [name for name in seen.nodes if name not in kept]
        joined = [*seen.bidirected, *combinations(self._covariates(seen), 2)]
        own = Diagram(seen.nodes, seen.directed, joined, {"latent": hidden})
        self._rounded_causes = [name for name in rounded if own.children[name]]
        own = reduce(with_unrounded, self._rounded_causes, own)
        levels = {name: each.all for name, each in self._levels.items()}
        self._structure = Structure(Responses(own, levels, _work()))
        self._solver = Solver()
        self._why_relaxed: str | None = None
        """Why the exact programme is too large, once that has been found."""
        self._constrained: set[str] = set()
        """The variables whose responses were the unknowns on the data."""
        self._fitted = True
        """Whether the latest data fitted the graph as they stood, as the next then may."""

    @cached_property
    def _occupied_cells(self) -> list[tuple[int, int]]:
        """Return for each sample (occupied cells in the fullest margin that is read, rows)."""
        found = []
        for source in (source for source in self._sources if source.counted):
            margins = [self._graph.ordered(source.columns)]
            if source.is_joint:
                margins = self._structure.table_graph(source.distribution).margins
            cells = max(int((source.count(margin) > 0).sum()) for margin in margins)
            found.append((cells, source.rows))
        return found

    def require_enough_rows(self) -> None:
        """Raise `TooLarge` if a sample is spread over more cells than its rows can support."""
        for cells, rows in self._occupied_cells:
            if cells > (most := supported_cells(rows)):
                raise limits.TooLarge(
                    f"a table of {cells:,} occupied cells, and {rows:,} rows support only {most:,}"
                    ": try fewer levels or more data"
                )

    def resampled(self, counts: Counts) -> ProjectionBounds:
        """Return the ends for other counts of the same variables, with no word on sharpness."""
        self._structure.responses.work = _work()
        sources = self._with_rounding(self._data.over(self._kept, counts))
        evidence = Evidence(self._structure, sources, self._constrained)
        objective, relaxation = self._programme(evidence)
        ends, self._fitted = objective.extent(relaxation.extent), not relaxation.moved
        return ProjectionBounds(*ends, None)

    def bounds(self) -> ProjectionBounds:
        """Return the bounds on the data, with the reason if they may not be sharp."""
        graph, kept = self._graph, self._kept
        self._structure.responses.work, self._why_relaxed = _work(), None
        evidence = Evidence(self._structure, self._sources)
        objective, relaxation = self._programme(evidence)
        lower, upper = objective.extent(relaxation.extent)
        self._constrained = relaxation.names

        opened = evidence.responses.graph.ordered(relaxation.open)
        tables = [held for _, held in self._data.tables]
        wanted = sharpness.variables_to_add(graph, kept, opened, tables)
        ordered = {name for pair in self._question.monotone for name in pair}
        wanted += graph.ordered(ordered.difference(kept, wanted))
        doubt = self._why_relaxed
        if isinstance(objective.root, Compound):
            doubt = "the query is not linear in what is unknown, so its parts were bounded apart"
        elif not relaxation.linear:
            doubt = f"the problem is not linear: it multiplies unknown factors of {listed(opened)}"
        empty = not evidence.gaps.isdisjoint(opened)
        coarser_may_narrow = bool(doubt) or empty
        if not doubt:
            doubt = f"{listed(wanted)} went unused" if wanted else self._structural_doubt(opened)
        if not doubt and not relaxation.attained:
            doubt = "a divisor may be 0, or the solver could not confirm that the ends are reached"
        # Two tables could agree on an outcome's means, and not on its distribution.
        holding = sum(not source.outcomes.isdisjoint(self._rounded) for source in self._sources)
        levels_may_narrow = bool(self._rounded) and (
            holding > 1
            or bool(self._rounded_causes)
            or not relaxation.needs_only_means(self._rounded)
        )
        return ProjectionBounds(
            lower,
            upper,
            doubt,
            kept,
            opened,
            wanted,
            coarser_may_narrow,
            _notes_on_data(max(relaxation.moved, evidence.disagreement), empty),
            evidence.missed_independence(opened, dict.fromkeys([*self._tables, *self._sources])),
            relaxation.size,
            max([cells / max(rows, 1) for cells, rows in self._occupied_cells], default=0.0),
            levels_may_narrow,
        )

    def _with_rounding(self, sources: list[Source]) -> list[Source]:
        for name in self._rounded:
            sources = [source.rounded(name, self._data[name].numbers) for source in sources]
        return sources

    def _programme(self, evidence: Evidence) -> tuple[Objective, Relaxation]:
        """Build the objective and the programme, relaxed if the exact one is too large."""
        objective = Objective(self._question.query, evidence, self._levels)
        targets = [side for each in objective.quotients for side in (each.above, each.below)]
        reversals = [equation for pair in self.monotone for equation in evidence.reversals(*pair)]
        relax = partial(
            Relaxation, evidence, targets, reversals, self._solver, may_fit=self._fitted
        )
        if not self._why_relaxed:
            try:
                return objective, relax(loosely=False)
            except limits.TooLarge as error:
                if not evidence.is_resample:
                    self._why_relaxed = (
                        f"the exact programme would take {error}, so a relaxed one was solved"
                    )
        return objective, relax(loosely=True)

    def _covariates(self, graph: Diagram) -> list[str]:
        """Return the fullest table's variables that no treatment or outside confounder reaches.

        They are the same in every world, so their joint distribution is read from the table as it
        stands, whatever edges the graph has among them.
        """
        sources, query = self._sources, self._question.query
        held = next((source.outcomes for source in sources if source.is_joint), ())
        treated = {node.variable for node in postorder(query) if isinstance(node, Setting)}
        treated.update(cause for cause, _ in self._question.monotone)
        treated.update(name for source in sources for name in source.distribution.do)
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
        if counted := graph.ordered(nodes.intersection(graph.hidden, self._question.levels)):
            return f"the declared levels of the unmeasured {listed(counted)} were not used"
        return None


def sharp_if_point(found: ProjectionBounds, widest: tuple[float, float]) -> ProjectionBounds:
    """Return the bounds, marked as sharp if their ends meet, however they were found.

    `widest`, the range with no data, tells rounding from the width of an outcome in tiny units.
    """
    unit = min(1.0, widest[1] - widest[0]) or 1.0
    if found.upper - found.lower < 1e-11 * min(max(unit, abs(found.lower)), 1e300):
        middle = (found.lower + found.upper) / 2
        return replace(found, lower=middle, upper=middle, doubt=None, coarser_may_narrow=False)
    return found


def _work() -> Budget:
    return limits.allowance(limits.MAX_TERMS, "steps to write out")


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
