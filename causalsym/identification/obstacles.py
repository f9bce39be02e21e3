"""Why a query is not identifiable, as data. `explanation` puts an obstacle into words.

The general algorithm stops at a *hedge*, or at a *conflict*: a district's factor that needs one
variable at two values. A *row* is a variable's mechanism at given values of its parents, as in
`rewriting/closing.py`.
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from causalsym.graphs.hedges import least_hedge
from causalsym.identification.solver import Failure
from causalsym.language.diagram import Diagram, Edge, walk
from causalsym.language.effects import expand
from causalsym.language.expressions import terms_in
from causalsym.language.one_world import as_probability
from causalsym.language.premises import Question
from causalsym.language.terms import Value
from causalsym.models.pairs import Pair
from causalsym.rewriting.closing import Argument, Row
from causalsym.rewriting.factoring import Factor

MAX_HEDGE_TO_SHRINK = 60
PARTIAL_TABLE_KINDS = ("missing values", "selection", "population difference", "missing table")
"""The kinds of obstacle that come from partial tables, and that full tables would remove."""
LEFT_OPEN = "weak assumptions"
"""The kind of obstacle reported when stated assumptions do not determine the query."""


@dataclass(frozen=True)
class Obstacle:
    """The structure that keeps a query from being identified, such as a hedge."""

    kind: str
    """One of "hedge", "recanting witness", "recanting district", "hidden mediator",
    "clashing worlds", "latent variable" and "missing experiment"; or, where full tables would
    do, one of `PARTIAL_TABLE_KINDS`; or, under assumptions, `LEFT_OPEN`."""
    variables: tuple[str, ...]
    """The hedge, the witnesses, the district, or whatever else `kind` names."""
    paths: tuple[tuple[str, ...], ...] = ()
    """Directed paths that show the obstacle: for a conflict, the two that need different values."""
    values: tuple[Value | None, ...] = ()
    """For a conflict, the value at which each path needs its first variable (None: natural)."""
    district: tuple[str, ...] = ()
    """The variables whose joint response the data cannot give."""
    treatments: tuple[str, ...] = ()
    """For a hedge, the variables that an experiment would have to set."""
    arcs: tuple[Edge, ...] = ()
    """For a kind in `PARTIAL_TABLE_KINDS`, its `<->` edges. `paths` has its `->` edges."""
    held: tuple[str, ...] = ()
    """For a hedge, the other causes that are set, if the data give the effect without them."""

    @property
    def is_seen_and_set(self) -> bool:
        """Whether the conflict is a variable seen at one value and set to another, as in ETT."""
        return self.kind == "clashing worlds" and self.paths[0][0] == self.variables[0]


class _Conflict(NamedTuple):
    """Why a district's factor is not a single-world term, such as needing `name` at two values.

    `sides` has each value, and the row through which it reaches the query. The conflict with the
    lowest `priority` is the one reported.
    """

    priority: int
    kind: str
    variables: Sequence[str]
    factor: Factor
    name: str = ""
    sides: Sequence[tuple[Argument, Row]] = ()


def find_obstacle(graph: Diagram, failures: Sequence[Failure]) -> Obstacle:
    """Return the obstacle to report: a conflict before a hedge, as no experiment removes it."""
    conflicts = [
        _classify_conflict(failure.factor) for failure in failures if failure.factor.query is None
    ]
    if not conflicts:
        return _hedge_obstacle(graph, failures[0])
    _, kind, variables, factor, name, sides = min(conflicts, key=lambda found: found.priority)
    if kind == "recanting witness":
        every = {v for other in conflicts if other.kind == kind for v in other.variables}
        variables = graph.ordered(every - graph.hidden or every)
    district = tuple(graph.ordered({row.variable for row in factor.atoms} - graph.hidden))
    if not sides:
        return Obstacle(kind, tuple(variables), district=district)
    stem, values = _path_from_intervention(factor.closed.graph, name, sides[0][0], sides[1][0])
    paths = tuple((*stem, *_path_to_query(factor, row)[row.variable == name :]) for _, row in sides)
    return Obstacle(kind, tuple(variables), paths, values, district)


def weak_assumptions_obstacle(question: Question) -> Obstacle:
    """Return the obstacle for a "no" under stated assumptions, naming the query's outcomes.

    No hedge or conflict is named, since the assumptions may be what removes it.
    """
    terms = terms_in(expand(question.query, question.graph))
    outcomes = {event.variable.name for term in terms for event in as_probability(term).events}
    return Obstacle(LEFT_OPEN, tuple(sorted(outcomes)))


def selection_and_population_nodes(question: Question) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the selection nodes and the population nodes of a question, as two tuples.

    Both are variables that a table has at one level only. A population node is an unconfounded root
    that is not marked as selected.
    """
    graph, selected = question.graph, question.graph.roles["selected"]
    fixed = [
        v for table in question.available or () for v in table.frozen.values if v not in table.do
    ]
    roots = [v for v in fixed if not (graph.parents[v] or graph.spouses[v] or v in selected)]
    selection = [name for name in (*selected, *fixed) if name not in roots]
    return tuple(dict.fromkeys(selection)), tuple(dict.fromkeys(roots))


def obstacle_from_models(question: Question, pair: Pair) -> Obstacle:
    """Return the obstacle where only partial tables are to blame, read off the two models."""
    graph, models = question.graph, (pair.first, pair.second)
    used = [model.diagram() for model in models]
    arrows = [edge for edge in graph.directed if any(edge in own.directed for own in used)]
    joined = {frozenset(edge) for own in used for edge in own.bidirected}
    arcs = [edge for edge in graph.bidirected if frozenset(edge) in joined]
    touched = graph.ordered({name for edge in arrows + arcs for name in edge})
    differing = {
        reader
        for name, mechanism in pair.first.mechanisms.items()
        if mechanism != pair.second.mechanisms.get(name)
        for reader in ([name] if name in graph.rank else pair.first.wiring.children[name])
    }
    changed = graph.ordered(differing) or touched
    markers = (question.missing.values(), *selection_and_population_nodes(question))
    culprits = [*[[name for name in touched if name in own] for own in markers], changed]
    kind, names = next(
        found for found in zip(PARTIAL_TABLE_KINDS, culprits, strict=True) if found[1]
    )
    return Obstacle(kind, tuple(names), tuple(arrows), district=tuple(changed), arcs=tuple(arcs))


def _hedge_obstacle(whole: Diagram, failure: Failure) -> Obstacle:
    """Return the hedge at which a factor failed, or "missing experiment" if no table records it.

    `whole` is the graph before any latent projection.
    """
    factor = failure.factor
    assert factor.query is not None
    if not failure.descents:
        held = tuple(factor.query.do)
        return Obstacle("missing experiment", factor.district, (), (), factor.district, held)
    best = failure.descents[0]
    graph, hedge = best.context.graph, best.chain[-1]
    if len(hedge) <= MAX_HEDGE_TO_SHRINK:
        hedge = least_hedge(graph, factor.district, hedge)
    sources = hedge.difference(factor.district)
    paths = [p for child in factor.district for p in _paths_into(whole, child, sources, graph.rank)]
    causes = tuple(dict.fromkeys(path[0] for path in paths))
    return Obstacle("hedge", tuple(graph.ordered(hedge)), tuple(paths), (), factor.district, causes)


def _paths_into(
    graph: Diagram, child: str, sources: Container[str], kept: Container[str]
) -> Iterator[tuple[str, ...]]:
    """Yield the path behind each edge from `sources` to `child` in the projection on `kept`."""
    onward = walk(graph.parents[child], graph.parents, stop_at=kept)
    for source in filter(sources.__contains__, onward):
        path = [source]
        while onward[path[-1]] != path[-1]:
            path.append(onward[path[-1]])
        yield (*path, child)


def _classify_conflict(factor: Factor) -> _Conflict:
    """Return the reason why `factor` is not a single-world term, such as a recanting witness."""
    graph, atoms = factor.closed.graph, factor.atoms
    rows: dict[str, list[Row]] = {}
    readers: dict[str, dict[Argument, Row]] = {}
    for row in atoms:
        rows.setdefault(row.variable, []).append(row)
        for name, argument in zip(graph.parents[row.variable], row.arguments, strict=True):
            readers.setdefault(name, {}).setdefault(argument, row)
    asked = {name: [row for row in own if atoms[row] is not row] for name, own in rows.items()}
    # The variables that are set: to a constant, or to another variable's value.
    held = [
        name
        for name, seen in readers.items()
        if not all(isinstance(a, Row) and a.variable == name for a in seen)
    ]
    if named := [v for v in [*filter(asked.get, asked), *held] if v in graph.hidden]:
        return _Conflict(0, "latent variable", list(dict.fromkeys(named)), factor)

    summed = {name: [row for row in own if atoms[row] is row] for name, own in rows.items()}
    for priority, (kind, copies) in enumerate(
        [("clashing worlds", asked), ("recanting witness", summed), ("clashing worlds", rows)], 1
    ):
        if doubled := [name for name in graph.ordered(rows) if len(copies[name]) > 1]:
            name = min(doubled, key=graph.hidden.__contains__)
            sides = [(row, row) for row in copies[name][:2]]
            names = doubled if copies is summed else [name]
            return _Conflict(priority + (name in graph.hidden), kind, names, factor, name, sides)
    for name, seen in readers.items():
        if len(seen) > 1:
            pair = list(seen.items())[:2]
            if hidden := [row.variable for _, row in pair if row.variable in graph.hidden]:
                return _Conflict(4, "hidden mediator", hidden, factor, name, pair)
            names = graph.ordered(rows.keys() - graph.hidden)
            return _Conflict(4, "recanting district", names, factor, name, pair)
    # What is left is a variable seen at one value while its own district reads it at another.
    own, argument, reader = next(
        (rows[name][0], argument, reader)
        for name, seen in readers.items()
        for argument, reader in seen.items()
        if name in rows and argument is not atoms[rows[name][0]]
    )
    names = [own.variable, reader.variable]
    return _Conflict(
        5, "clashing worlds", names, factor, names[0], [(own, own), (argument, reader)]
    )


def _path_from_intervention(
    graph: Diagram, name: str, one: Argument, other: Argument
) -> tuple[list[str], tuple[Value | None, ...]]:
    """Trace two differing values of `name` back to the intervention at which they part.

    Return the path from the intervened variable to `name`, and that variable's two values. None
    stands for a value that is not set to a constant.
    """
    stem = [name]
    while isinstance(one, Row) and isinstance(other, Row) and one.variable == other.variable:
        if one is other:  # One row, read both before and after an event fixed its value.
            break
        options = zip(graph.parents[one.variable], one.arguments, other.arguments, strict=True)
        differing = [option for option in options if option[1] is not option[2]]
        name, one, other = min(differing, key=lambda option: isinstance(option[1], Row))
        stem.append(name)
    return stem[::-1], tuple([None if isinstance(v, Row) else v for v in (one, other)])


def _path_to_query(factor: Factor, row: Row) -> tuple[str, ...]:
    """Return the variables on a shortest directed path from `row` to a row that the query names."""
    atoms = factor.closed.atoms
    before: dict[Row, Row | None] = {row: None}
    depth = {row: 0}
    for reader in atoms:
        sources = [a for a in reader.arguments if isinstance(a, Row) and a in depth]
        if sources:
            before[reader] = nearest = min(sources, key=depth.__getitem__)
            depth[reader] = depth[nearest] + 1
    at: Row | None = min((r for r in depth if atoms[r] is not r), key=depth.__getitem__)
    names = []
    while at is not None:
        names.append(at.variable)
        at = before[at]
    return tuple(reversed(names))
