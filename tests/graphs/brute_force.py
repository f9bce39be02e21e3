"""The definitions, by listing every path and every subset."""

from itertools import combinations

from causalsym.graphs.separation import Path
from causalsym.language.diagram import Diagram, reach


def small_graph(rng, most=7, latent=0.15):
    nodes = list("ABCDEFGHIJ"[: rng.randint(2, most)])
    order = rng.sample(nodes, len(nodes))
    density, confounding = rng.uniform(0.2, 0.55), rng.choice([0, 0.1, 0.2])
    return Diagram(
        nodes,
        [pair for pair in combinations(order, 2) if rng.random() < density],
        [pair for pair in combinations(order, 2) if rng.random() < confounding],
        {"latent": [node for node in nodes if rng.random() < latent]},
    )


def some(rng, names, chance):
    return {name for name in sorted(names) if rng.random() < chance}


def two_sides(rng, graph):
    names = rng.sample(graph.nodes, len(graph.nodes))
    first, second = (rng.choice([1, 1, 2]) if len(names) > 3 else 1 for _ in range(2))
    return set(names[:first]), set(names[first : first + second])


def subsets(names):
    names = sorted(names)
    return [frozenset(part) for size in range(len(names) + 1) for part in combinations(names, size)]


def minimal(sets):
    return {one for one in sets if not any(other < one for other in sets)}


def cut(graph, cut_in=(), cut_out=()):
    return Diagram(
        graph.nodes,
        [(a, b) for a, b in graph.directed if a not in cut_out and b not in cut_in],
        [(a, b) for a, b in graph.bidirected if a not in cut_in and b not in cut_in],
        graph.roles,
    )


def paths(graph, left, right):
    """Every path from `left` to `right` that meets `left` only at its start."""
    found = []
    stack = [Path((node,), ()) for node in left]
    while stack:
        path = stack.pop()
        if path.nodes[-1] in right:
            found.append(path)
        for arrow, step in ("->", graph.children), ("<-", graph.parents), ("<->", graph.spouses):
            for other in step[path.nodes[-1]]:
                if other not in path.nodes and other not in left:
                    stack.append(Path((*path.nodes, other), (*path.arrows, arrow)))
    return found


def is_open(graph, path, given):
    opened = reach(graph.parents, given)
    for into, node, out in zip(path.arrows, path.nodes[1:], path.arrows[1:], strict=False):
        collider = into.endswith(">") and out.startswith("<")
        if (node not in opened) if collider else (node in given):
            return False
    return True


def open_paths(graph, left, right, given=()):
    return [path for path in paths(graph, left, right) if is_open(graph, path, given)]


def is_directed(path):
    return set(path.arrows) == {"->"}
