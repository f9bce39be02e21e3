import random
from itertools import combinations, permutations

import pytest

from causalsym.errors import LimitError
from causalsym.graphs.projection import project
from causalsym.language.diagram import Diagram
from tests.graphs import brute_force as brute


def hidden_paths(graph, keep, a, b):
    return [path for path in brute.open_paths(graph, {a}, {b}) if keep.isdisjoint(path.nodes[1:-1])]


def test_edges_follow_the_definition():
    rng = random.Random(0)
    for _ in range(600):
        graph = brute.small_graph(rng)
        keep = brute.some(rng, graph.nodes, 0.55)
        directed = [
            pair
            for pair in permutations(keep, 2)
            if any(map(brute.is_directed, hidden_paths(graph, keep, *pair)))
        ]
        bidirected = [
            pair
            for pair in combinations(keep, 2)
            for path in hidden_paths(graph, keep, *pair)
            if path.arrows[0] != "->" and path.arrows[-1] != "<-"
        ]
        projected = project(graph, keep)
        assert projected == Diagram(keep, directed, bidirected, {"latent": graph.hidden & keep})
        assert projected.nodes == tuple(node for node in graph.nodes if node in keep)


def test_marks_and_positions_of_kept_nodes_stay():
    graph = Diagram(
        "XUY", [("X", "U"), ("U", "Y")], [], {"exposure": "XU"}, {"X": (1, 2), "U": (0, 0)}
    )
    projected = project(graph, "XY")
    assert (projected.roles["exposure"], projected.positions) == (("X",), {"X": (1, 2)})


def test_a_projection_too_large_to_hold_is_refused():
    children = [f"V{i}" for i in range(5000)]
    with pytest.raises(LimitError, match="5,000,000 edges"):
        project(Diagram(directed=[("U", child) for child in children]), children)
