"""Deleting edges for as long as the query keeps an *obstacle*, a part that is not identified.

What is left is the obstacle and the paths that carry it to the query. Models of that subgraph are
small whatever the size of the graph, and every edge in them matters.
"""

import random
from collections import Counter, deque
from collections.abc import Callable, Collection
from itertools import pairwise
from typing import NamedTuple

from causalsym.countermodels.pairs.instances import Target
from causalsym.countermodels.pairs.obstacles import unidentified_blocks
from causalsym.countermodels.pairs.scenes import Scene
from causalsym.language.diagram import Diagram, reach, walk
from causalsym.language.expressions import Effect, parts_of

_MOST_NAMED_PARENTS = 5
_MANY_LINKS = 30


class Link(NamedTuple):
    """An edge: `start -> end` if it is directed, and otherwise `start <-> end`."""

    start: str
    end: str
    is_directed: bool


def relevant_subgraph(target: Target) -> Diagram:
    """Return the part of the question's graph that the query could depend on."""
    return _subgraph(target, target.question.graph, ())


def shrink(scene: Scene, rng: random.Random | None = None, spared: int = 0) -> Scene:
    """Return the scene with as many edges deleted as still leaves the query an obstacle.

    `rng` shuffles the order of deletion. The first `spared` edges in that order are kept.
    """
    target = scene.instance.target
    links = _links(scene.graph)
    if rng:
        rng.shuffle(links)
    named = _named_edges(target)
    links = [link for link in links[spared:] if link not in named]

    def delete(is_candidate: Callable[[Link], bool], *, at_once: bool = False) -> None:
        nonlocal scene
        present = set(_links(scene.graph))
        chunks = deque([[link for link in links if link in present and is_candidate(link)]])
        while chunks:
            if chunk := [link for link in chunks.popleft() if link in present]:
                smaller = _subgraph(target, scene.graph, set(chunk))
                if unidentified_blocks(trial := Scene(scene.instance, smaller, scene.work)):
                    scene, present = trial, set(_links(smaller))
                elif not at_once and (half := len(chunk) // 2):
                    chunks += chunk[:half], chunk[half:]

    # Most of a large graph goes in a few large steps if one route to the query is always left.
    routes = _routes(target, scene.graph, rng)
    if len(links) > _MANY_LINKS and (not rng or rng.random() < 0.5):
        # With many hidden causes halving finds a long obstacle, so try a short hedge first.
        short = _shortest_hedge(target, scene.graph, routes)
        delete(lambda link: link not in short, at_once=True)
    delete(lambda link: link not in routes)
    # Deleting a chain's first edge removes the whole chain, so its later edges need no test.
    delete(lambda link: not (link.is_directed and _only_relays(target, scene.graph, link.start)))
    return scene


def _links(graph: Diagram) -> list[Link]:
    arrows = sorted(graph.directed, key=lambda edge: graph.rank[edge[1]])
    return [Link(a, b, False) for a, b in graph.bidirected] + [Link(a, b, True) for a, b in arrows]


def _named_edges(target: Target) -> set[Link]:
    """Return the edges on the paths of the query's path-specific effects.

    They are kept so that the query can be evaluated in a saved model. Edges into a node that has
    more than `_MOST_NAMED_PARENTS` of them are left out.
    """
    effects = [e for e in parts_of(target.question.query) if isinstance(e, Effect)]
    named = {Link(a, b, True) for e in effects for path in e.paths for a, b in pairwise(path)}
    into = Counter(link.end for link in named)
    return {link for link in named if into[link.end] <= _MOST_NAMED_PARENTS}


def _routes(target: Target, graph: Diagram, rng: random.Random | None) -> set[Link]:
    """Return one edge out of each node, on a directed path to a variable of the query."""
    queue, routes = list(target.asked), set()
    seen = set(queue)
    for at in range(len(graph.nodes)):
        if rng:
            other = rng.randrange(at, len(queue))
            queue[at], queue[other] = queue[other], queue[at]
        for parent in graph.parents[queue[at]]:
            if parent not in seen:
                seen.add(parent)
                queue.append(parent)
                routes.add(Link(parent, queue[at], True))
    return routes


def _shortest_hedge(target: Target, graph: Diagram, routes: set[Link]) -> set[Link]:
    """Return the edges of a short candidate hedge for each treatment, the commonest obstacle.

    That is the treatment's edge to a child, and a shortest bidirected path to the child. The result
    also has a route from each node to the query, which avoids treatments where it can.
    """
    outcomes = [name for name in target.asked if name not in target.held]
    onward = walk(outcomes, graph.parents, stop_at=target.held)
    links = {Link(name, child, True) for name, child in onward.items()}
    links.update(link for link in routes if link.start not in onward)
    for held in filter(graph.rank.__contains__, target.held):
        before, children = walk([held], graph.spouses), set(graph.children[held])
        if (node := next(filter(children.__contains__, before), None)) is not None:
            links.add(Link(held, node, True))
            while node != held:
                links |= {Link(node, before[node], False), Link(before[node], node, False)}
                node = before[node]
    return links


def _only_relays(target: Target, graph: Diagram, name: str) -> bool:
    """Whether `name` is an unconfounded link in a chain, which the query neither asks nor sets."""
    return (
        len(graph.parents[name]) == len(graph.children[name]) == 1
        and not graph.spouses[name]
        and name not in target.asked
        and name not in target.held
    )


def _subgraph(target: Target, graph: Diagram, deleted: Collection[Link]) -> Diagram:
    """Return the graph without the edges `deleted` and the nodes that then cannot matter.

    Those are the query's non-ancestors, and roots that act only as noise for a single child.
    """
    parents = {
        name: [parent for parent in graph.parents[name] if (parent, name, True) not in deleted]
        for name in graph.nodes
    }
    live = reach(parents, target.asked)
    arcs = [e for e in graph.bidirected if live.issuperset(e) and (*e, False) not in deleted]
    anchored = {*target.asked, *target.held, *[name for arc in arcs for name in arc]}
    if target.experiments is not None:  # No table shows a variable that every table sets.
        anchored |= live.intersection(*target.experiments)
    children = dict.fromkeys(live, 0)
    for name in live:
        for parent in parents[name]:
            children[parent] += 1
    for name in graph.ordered(live):
        parents[name] = [parent for parent in parents[name] if parent in live]
        if not parents[name] and children[name] == 1 and name not in anchored:
            live.remove(name)
    nodes = [name for name in graph.rank if name in live]
    arrows = [(parent, name) for name in nodes for parent in parents[name]]
    return Diagram(nodes, arrows, arcs, {"latent": [v for v in graph.latent if v in live]})
