"""Why a query is not identifiable, as data."""

from collections.abc import Sequence
from dataclasses import dataclass

from causalsym.identification.closing import Argument, Row
from causalsym.identification.factoring import Factor
from causalsym.identification.hedges import descent
from causalsym.identification.solver import Failure
from causalsym.language.diagram import Diagram
from causalsym.language.terms import Value

MAX_HEDGE_TO_SHRINK = 60


@dataclass(frozen=True)
class Obstacle:
    kind: str
    """One of "hedge", "recanting witness", "recanting district", "hidden mediator",
    "clashing worlds", "latent variable" and "missing experiment"."""
    variables: tuple[str, ...]
    """The hedge, the witnesses, the district, or whatever else `kind` names."""
    paths: tuple[tuple[str, ...], ...] = ()
    """Directed paths that show it: for a conflict, the two that need different values."""
    values: tuple[Value | None, ...] = ()
    """For a conflict, the value at which each path needs its first variable; None is natural."""
    district: tuple[str, ...] = ()
    """The variables whose joint response the data cannot give."""
    treatments: tuple[str, ...] = ()
    """For a hedge, the variables that an experiment would have to set."""

    @property
    def needs_spare_level(self) -> bool:
        """Whether it is a variable seen at one value and set to another, as in ETT.

        With two levels, seeing one value is not seeing the other, and the clash can be undone.
        """
        return self.kind == "clashing worlds" and self.paths[0][0] == self.variables[0]


def find_obstacle(graph: Diagram, failures: Sequence[Failure]) -> Obstacle:
    """A conflict comes before a hedge, since no experiment removes it."""
    conflicts = [_conflict(failure.factor) for failure in failures if failure.factor.ask is None]
    if not conflicts:
        return _hedge(failures[0])
    first = min(conflicts, key=lambda c: (c.kind != "recanting witness", c.needs_spare_level))
    if first.kind != "recanting witness":
        return first
    names = {name for other in conflicts if other.kind == first.kind for name in other.variables}
    return Obstacle(
        first.kind, tuple(graph.ordered(names)), first.paths, first.values, first.district
    )


def _hedge(failure: Failure) -> Obstacle:
    factor = failure.factor
    assert factor.ask is not None
    if not failure.descents:
        held = tuple(factor.ask.do)
        return Obstacle("missing experiment", factor.district, (), (), factor.district, held)
    best = failure.descents[0]
    graph, hedge = best.context.graph, best.chain[-1]
    for name in graph.ordered(hedge) if len(hedge) <= MAX_HEDGE_TO_SHRINK else ():
        if name in hedge and name not in factor.district:
            outside = {s for v in hedge for s in graph.spouses[v] if s not in hedge} | {name}
            smaller = descent(graph, factor.district, outside)[-1]
            hedge = smaller if len(smaller) > len(factor.district) else hedge
    edges = [
        (parent, child)
        for child in factor.district
        for parent in graph.parents[child]
        if parent in hedge and parent not in factor.district
    ]
    causes = tuple(dict.fromkeys(parent for parent, _ in edges))
    return Obstacle("hedge", tuple(graph.ordered(hedge)), tuple(edges), (), factor.district, causes)


def _conflict(factor: Factor) -> Obstacle:
    graph, atoms = factor.closed.graph, factor.closed.atoms
    rows: dict[str, list[Row]] = {}
    readers: dict[str, dict[Argument, Row]] = {}
    for row in factor.atoms:
        rows.setdefault(row.variable, []).append(row)
        for name, argument in zip(graph.parents[row.variable], row.arguments, strict=True):
            readers.setdefault(name, {}).setdefault(argument, row)
    district = tuple(graph.ordered(rows))
    named = [v for v in rows if v in graph.hidden and any(atoms[r] is not r for r in rows[v])]
    named += [v for v in readers if v in graph.hidden and v not in rows]
    named += [v for v in rows if v in graph.hidden and readers.get(v, {}).keys() - rows[v]]
    if named:
        return Obstacle("latent variable", tuple(dict.fromkeys(named)), district=district)

    if doubled := [name for name in district if len(rows[name]) > 1]:
        summed = [v for v in doubled if sum(atoms[row] is row for row in rows[v]) > 1]
        names = summed or doubled
        pair = sorted(rows[names[0]], key=lambda row: atoms[row] is not row)[:2]
        kind = "recanting witness" if summed else "clashing worlds"
        return _traced(kind, names, factor, district, *pair)
    for name, seen in readers.items():
        if len(seen) > 1:
            (first, one), (second, other) = list(seen.items())[:2]
            hidden = [row.variable for row in (one, other) if row.variable in graph.hidden]
            kind = "hidden mediator" if hidden else "recanting district"
            stems, values = _sources(graph, name, first, second)
            paths = tuple(
                (*stem, *_onward(factor, row))
                for stem, row in zip(stems, (one, other), strict=True)
            )
            return Obstacle(kind, tuple(hidden) or district, paths, values, district)
    # What is left is a variable seen at one value while its own district reads it at another.
    name, argument, reader = next(
        (name, argument, reader)
        for name, seen in readers.items()
        for argument, reader in seen.items()
        if name in rows and argument is not atoms[rows[name][0]]
    )
    own = rows[name][0]
    paths = _onward(factor, own), (name, *_onward(factor, reader))
    values = None, None if isinstance(argument, Row) else argument
    return Obstacle("clashing worlds", (name, reader.variable), paths, values, district)


def _traced(
    kind: str, names: list[str], factor: Factor, district: tuple[str, ...], one: Row, other: Row
) -> Obstacle:
    stems, values = _sources(factor.closed.graph, one.variable, one, other)
    paths = tuple(
        (*stem[:-1], *_onward(factor, row)) for stem, row in zip(stems, (one, other), strict=True)
    )
    return Obstacle(kind, tuple(names), paths, values, district)


def _sources(
    graph: Diagram, name: str, one: Argument, other: Argument
) -> tuple[list[list[str]], tuple[Value | None, ...]]:
    """Climb from two values of `name` to the intervention that makes them differ."""
    stem = [name]
    while isinstance(one, Row) and isinstance(other, Row):
        options = zip(graph.parents[stem[-1]], one.arguments, other.arguments, strict=True)
        differing = [option for option in options if option[1] is not option[2]]
        name, one, other = min(differing, key=lambda option: isinstance(option[1], Row))
        stem.append(name)
    return [stem[::-1]] * 2, tuple([None if isinstance(v, Row) else v for v in (one, other)])


def _onward(factor: Factor, row: Row) -> tuple[str, ...]:
    """A shortest chain of readers from `row` to a row that the query asks about."""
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
