"""m-separation: d-separation that also knows bidirected edges.

A path is open when every collider on it (a node with two arrowheads) is given or has a given
descendant, and no other node on it is given. Two sets are separated when no open path joins them.

Edges into the nodes `cut_in`, bidirected ones included, and edges out of the nodes `cut_out` are
ignored, so a mutilated graph is never built. Nothing here validates its arguments: a node that is
both on one side and given counts as given. Everything takes linear time.
"""

from collections.abc import Collection, Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import chain, islice, product
from typing import Literal, get_args

from causalsym.graphs.separator_search import Separators
from causalsym.graphs.sweep import sweep
from causalsym.graphs.walks import Moves
from causalsym.language.diagram import Diagram, walk

Arrow = Literal["->", "<-", "<->"]

_NEARBY = 6
"""How many nodes to visit around each side, however small the graph, before sweeping it."""


@dataclass(frozen=True)
class Path:
    """A path in a graph: `arrows[i]` joins `nodes[i]` to `nodes[i + 1]`. It iterates over nodes."""

    nodes: tuple[str, ...]
    arrows: tuple[Arrow, ...]

    def __str__(self) -> str:
        steps = zip(self.arrows, self.nodes[1:], strict=True)
        return " ".join([self.nodes[0], *chain.from_iterable(steps)])

    def __iter__(self) -> Iterator[str]:
        return iter(self.nodes)

    def __len__(self) -> int:
        return len(self.nodes)

    def __getitem__(self, place: int) -> str:
        return self.nodes[place]

    @property
    def colliders(self) -> tuple[str, ...]:
        inner = zip(self.arrows, self.nodes[1:], self.arrows[1:], strict=False)
        return tuple([node for into, node, out in inner if into != "<-" and out != "->"])


def separated(
    graph: Diagram,
    left: Iterable[str],
    right: Iterable[str],
    given: Iterable[str] = (),
    *,
    cut_in: Iterable[str] = (),
    cut_out: Iterable[str] = (),
) -> bool:
    """Whether `given` m-separates `left` from `right`.

    A short local search is tried first, and then one pass over the graph.
    """
    given, cut_in, cut_out = set(given), set(cut_in), set(cut_out)
    left, right = set(left) - given, set(right) - given
    if not left or not right:
        return True
    # An open path stays among the ancestors of the three sets, so it never comes later than this.
    ceiling = max(map(graph.rank.__getitem__, chain(left, right, given)))
    for start, goal in (left, right), (right, left):
        verdict = _look_around(graph, start, goal, given, cut_in, cut_out, ceiling)
        if verdict is not None:
            return verdict
    return left.isdisjoint(right) and sweep(graph, left, right, given, cut_in, cut_out, ceiling)


def _look_around(
    graph: Diagram,
    start: set[str],
    goal: set[str],
    given: set[str],
    cut_in: set[str],
    cut_out: set[str],
    ceiling: int,
) -> bool | None:
    """Whether `start` is separated from `goal`, by a short search; None if its budget runs out.

    `ceiling` is the last topological position that an open path can reach.
    """
    parents, children, spouses, rank = graph.parents, graph.children, graph.spouses, graph.rank
    # A state is a node, and whether the walk came to it by an arrowhead.
    queue = [(node, False) for node in start]
    by_tails, by_heads = start | given | cut_out, set(cut_in)
    budget = _NEARBY + len(rank) // 128
    for node, by_head in islice(queue, budget):
        if node in goal:
            return False
        onward: tuple[str, ...] = ()
        if node not in given and node not in cut_out and rank[node] < ceiling:
            onward = children[node]
        if by_head == (node in given) and node not in cut_in:
            onward = onward + spouses[node]
            for other in parents[node]:
                if other not in by_tails:
                    by_tails.add(other)
                    queue.append((other, False))
        for other in onward:
            if other not in by_heads:
                by_heads.add(other)
                queue.append((other, True))
    return True if len(queue) <= budget else None


def open_path(
    graph: Diagram,
    left: Iterable[str],
    right: Iterable[str],
    given: Iterable[str] = (),
    *,
    cut_in: Iterable[str] = (),
    cut_out: Iterable[str] = (),
) -> Path | None:
    """Return a shortest open path from `left` to `right`, or None if they are separated."""
    given, cut_in, cut_out = set(given), set(cut_in), set(cut_out)
    opened = ancestors(graph, given, cut_in, cut_out)

    # A state is a node, and the arrow by which the walk came to it.
    def onward(state: tuple[str, Arrow]) -> list[tuple[str, Arrow]]:
        node, arrow = state
        found: list[tuple[str, Arrow]] = []
        if node not in given and node not in cut_out:
            found += [(other, "->") for other in graph.children[node] if other not in cut_in]
        if node not in cut_in and (node not in given if arrow == "<-" else node in opened):
            found += [(other, "<-") for other in graph.parents[node] if other not in cut_out]
            found += [(other, "<->") for other in graph.spouses[node] if other not in cut_in]
        return found

    start: list[tuple[str, Arrow]] = [(node, "<-") for node in graph.ordered(set(left) - given)]
    goal = set(product(set(right) - given, get_args(Arrow)))
    came_from = walk(start, Moves(onward), until=goal)
    states = list(islice(filter(goal.__contains__, came_from), 1))
    if not states:
        return None
    while (before := came_from[states[-1]]) != states[-1]:
        states.append(before)
    nodes, arrows = zip(*reversed(states), strict=True)
    return Path(nodes, arrows[1:])


def ancestors(graph: Diagram, seeds: Set[str], cut_in: Set[str], cut_out: Set[str]) -> set[str]:
    """Return `seeds` and their ancestors in the mutilated graph."""
    return set(walk(seeds, graph.parents, avoiding=cut_out, stop_at=cut_in))


def causes_among(graph: Diagram, names: Collection[str], effects: Iterable[str]) -> set[str]:
    """Return the `names` that have a directed path to one of `effects` through no other of `names`.

    Unlike `walk`, the search is depth first and stops once all are found, so a distant cause costs
    one path and not every node in between. With `walk`, `identify` takes a fifth longer on a large
    graph.
    """
    parents, rank = graph.parents, graph.rank
    floor = min(map(rank.__getitem__, names))
    stack = list(effects)
    found: set[str] = set()
    seen = set(stack)
    while stack and len(found) < len(names):
        if (node := stack.pop()) in names:
            found.add(node)
            continue
        for parent in parents[node]:
            if parent not in seen and rank[parent] >= floor:
                seen.add(parent)
                stack.append(parent)
    return found


def minimal_separator(
    graph: Diagram,
    left: Iterable[str],
    right: Iterable[str],
    *,
    always: Iterable[str] = (),
    never: Iterable[str] = (),
    cut_in: Iterable[str] = (),
    cut_out: Iterable[str] = (),
) -> list[str] | None:
    """Return a separator from which only members of `always` could be dropped; None if none exists.

    It is the smaller of the two that lie nearest to each side (on a tie, the one nearest to
    `left`), in topological order. It takes no latent node and nothing from `never`.
    """
    search = Separators(graph, left, right, always, never, cut_in, cut_out)
    best = search.nearest(search.left, search.right)
    if best is None:
        return None
    if len(best) > 1:
        best = min(best, search.nearest(search.right, search.left) or best, key=len)
    return search.names(best)
