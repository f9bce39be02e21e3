"""Choosing the nodes and edges to highlight, to explain a query, a separation or an obstacle."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, pairwise

from causalsym.display.selection import with_arrows
from causalsym.drawing.highlight import Highlight, Mark, Style, along, cuts
from causalsym.explanation.linear import LinearOutcome
from causalsym.graphs.separation import Path
from causalsym.identification.obstacles import (
    PARTIAL_TABLE_KINDS,
    Obstacle,
    selection_and_population_nodes,
)
from causalsym.identification.outcome import Outcome
from causalsym.language.diagram import Diagram, Edge, reach
from causalsym.language.effects import KINDS, mediators_of, outcome_of
from causalsym.language.expressions import Effect, parts_of, terms_in
from causalsym.language.node import Node
from causalsym.language.statements import Independence
from causalsym.language.terms import FACTUAL, Expr, Setting, Variable
from causalsym.render.prose import listed
from causalsym.render.text import to_text

_MEANINGS = {
    "clashing worlds": "where two worlds clash",
    "latent variable": "latent, but observed or set by the query",
    "missing experiment": "set in every available table",
}


def of_separation(graph: Diagram, statement: Independence, path: Path | None) -> Highlight:
    """Marks for an independence: the cut arrows, the given variables and any open path."""
    sides = (*statement.left, *statement.right)
    given = tuple(variable.name for variable in statement.given)
    names = tuple(variable.name for variable in sides)
    marks = [cuts(graph, statement.cut_in, statement.cut_out), Mark("boxed", "given", given)]
    if path is None:
        marks.append(Mark("heavy", "separated: every path between the two sides is blocked", names))
    elif all(variable.world is FACTUAL for variable in (*sides, *statement.given)):
        marks.append(_open_path_mark(path, "open path"))
    else:
        marks.append(Mark("heavy", with_arrows(f"open across worlds: {path}"), names))
    return Highlight(tuple(marks))


def of_adjustment(
    covariates: tuple[str, ...], forbidden: tuple[str, ...], path: Path | None
) -> Highlight:
    """Return marks for an adjustment check: the covariates, forbidden ones and any open path."""
    marks = [Mark("boxed", "adjusted for", covariates)]
    marks.append(Mark("double", "on a causal path, or an effect of a variable on one", forbidden))
    return Highlight(
        (*marks, _open_path_mark(path, "open path that is not causal")) if path else tuple(marks)
    )


def _open_path_mark(path: Path, meaning: str) -> Mark:
    """Return a mark on the edges and the two ends of an open path, with `meaning` as its legend."""
    steps = list(zip(pairwise(path.nodes), path.arrows, strict=True))
    directed = [(a, b) if way == "->" else (b, a) for (a, b), way in steps if way != "<->"]
    bidirected = [edge for edge, way in steps if way == "<->"]
    ends = path.nodes[0], path.nodes[-1]
    return Mark("heavy", meaning, ends, tuple(directed), tuple(bidirected))


def of_outcome(outcome: Outcome) -> Highlight:
    """Marks for an answer: the obstacle if it is not identifiable, and otherwise the query."""
    if isinstance(outcome, LinearOutcome) and outcome.moving:
        meaning = "coefficients that the covariances leave open"
        return Highlight((Mark("heavy", meaning, directed=outcome.moving),))
    question, obstacle = outcome.question, outcome.obstacle
    graph, (selection, populations) = question.graph, selection_and_population_nodes(question)
    obstacle = None if question.goes_beyond_graph else obstacle
    found = _of_obstacle(graph, obstacle) if obstacle else of_query(graph, question.query)
    gaps = tuple(question.missing.items())
    return replace(found, selection=selection, populations=populations, gaps=gaps)


def _of_obstacle(graph: Diagram, obstacle: Obstacle) -> Highlight:
    """Return marks for an obstacle to identification, such as a hedge or a recanting witness."""
    if obstacle.kind in PARTIAL_TABLE_KINDS:
        arrows = tuple([(start, end) for start, end in obstacle.paths])
        meaning = "what two models with the same tables use, and where they differ"
        return Highlight((Mark("heavy", meaning, obstacle.district, arrows, obstacle.arcs),))
    inside = _with_connecting_latents(
        graph, obstacle.district if obstacle.values else obstacle.variables
    )
    joins = tuple(filter(inside.issuperset, graph.bidirected))
    if obstacle.kind == "hedge":
        arrows = tuple(filter(inside.issuperset, graph.directed))
        hedge = Mark(
            "heavy", f"hedge: {listed(obstacle.variables)}", obstacle.variables, arrows, joins
        )
        confounded = Mark("double", "its effect is confounded", obstacle.treatments)
        return Highlight((_with_maths_terms(hedge, obstacle.variables), confounded))
    meaning = _MEANINGS.get(obstacle.kind, obstacle.kind)
    marks = [Mark("double", meaning, obstacle.variables)]
    styles: tuple[Style, ...] = "heavy", "double"
    for style, path, value in zip(styles, obstacle.paths, obstacle.values, strict=False):
        setting = Setting(path[0], value) if value else None
        world = to_text(setting) if setting else f"the natural value of {path[0]}"
        marks.append(
            _with_maths_terms(
                along(style, f"{_path_text(path)} under {world}", [path]), path, setting
            )
        )
    if obstacle.values:
        marks.append(Mark("plain", "hidden common cause", bidirected=joins))
        hidden = [(a, b) for a, b in graph.directed if a in graph.hidden and {a, b} <= inside]
        drawn = {edge for mark in marks for edge in mark.directed}
        marks.append(
            along("plain", "confounding by a latent", [e for e in hidden if e not in drawn])
        )
    return Highlight(tuple(marks))


def _with_connecting_latents(graph: Diagram, names: tuple[str, ...]) -> set[str]:
    """These variables, and the latent nodes that connect them."""
    inside = reach(graph.parents, names, avoiding=graph.observed)
    unchecked = list(inside)
    for name in unchecked:
        if name in inside and name not in names:
            neighbours = (*graph.parents[name], *graph.children[name], *graph.spouses[name])
            if len(links := [other for other in neighbours if other in inside]) < 2:
                inside.remove(name)
                unchecked += links
    return inside


def _with_maths_terms(mark: Mark, names: Iterable[str], setting: Setting | None = None) -> Mark:
    """Return the mark, with `names` and `setting` noted as words of its legend to set as maths."""
    terms: dict[str, Node] = {name: Variable(name) for name in names}
    return replace(mark, terms={to_text(setting): setting} | terms if setting else terms)


def _path_text(path: tuple[str, ...]) -> str:
    """Return a directed path as `X → Z → Y`, leaving out the middle of a long one."""
    return " → ".join(path if len(path) <= 8 else [*path[:4], "...", *path[-3:]])


def of_query(graph: Diagram, query: Expr) -> Highlight:
    """Marks for a query: the paths of a named effect, or the cuts of an intervention.

    A query with several effects or interventions gets none.
    """
    effects = [node for node in parts_of(query) if isinstance(node, Effect)]
    terms = terms_in(query)
    if effects:
        return _of_effect(graph, effects[0]) if len(effects) == 1 and not terms else Highlight()
    held = {tuple(graph.ordered((term.world or FACTUAL).values)) for term in terms}
    return Highlight(_intervention_marks(graph, *held)) if len(held) == 1 else Highlight()


def _intervention_marks(graph: Diagram, names: tuple[str, ...]) -> tuple[Mark, ...]:
    """Return marks on the variables that are set by intervention, and on the arrows into them."""
    return Mark("double", "set by intervention", names), cuts(graph, names, ())


def _of_effect(graph: Diagram, effect: Effect) -> Highlight:
    """Return marks on the paths that carry a named effect, and on any mediators."""
    source, target = effect.treatment, outcome_of(effect)
    meaning = f"paths of the {KINDS[effect.kind]}"
    if effect.paths:
        chosen = "edges" if effect.kind == "SE" else "paths"
        routes = listed(map(_path_text, effect.paths))
        mark = along("heavy", f"chosen {chosen}: {routes}", effect.paths)
        return Highlight((_with_maths_terms(mark, chain(*effect.paths)),))
    if effect.kind == "CDE":
        held = tuple(effect.held.values)
        carrying = Mark("heavy", meaning, directed=_edges_between(graph, source, target, held))
        return Highlight((carrying, *_intervention_marks(graph, held)))
    if effect.kind not in ("NDE", "NIE", "IDE", "IIE"):
        meaning = f"causal paths from {source} to {target}"
        mark = Mark("heavy", meaning, directed=_edges_between(graph, source, target))
        return Highlight((_with_maths_terms(mark, (source, target)),))
    mediators = mediators_of(effect, graph)
    edges = _edges_between(graph, source, target)
    on_paths = {node for edge in edges for node in edge}
    through = tuple(name for name in mediators if name in on_paths)
    if effect.kind in ("NDE", "IDE"):
        edges = _edges_between(graph, source, target, mediators)
    else:
        before, after = reach(graph.parents, through), reach(graph.children, through)
        edges = tuple((a, b) for a, b in edges if b in before or a in after)
    return Highlight((Mark("heavy", meaning, directed=edges), Mark("double", "mediator", through)))


def _edges_between(
    graph: Diagram, source: str, target: str, avoiding: tuple[str, ...] = ()
) -> tuple[Edge, ...]:
    """Return the edges of all directed paths from `source` to `target` that miss `avoiding`."""
    after = reach(graph.children, [source], avoiding)
    before = reach(graph.parents, [target], avoiding)
    return tuple((a, b) for a, b in graph.directed if a in after and b in before)
