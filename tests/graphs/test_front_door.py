import random

from causalsym.graphs.front_door import front_door_set
from causalsym.graphs.separation import separated
from causalsym.language.diagram import Diagram
from tests.graphs import brute_force as brute


def test_front_door_sets_follow_the_three_conditions():
    rng = random.Random(0)
    sizes = set()
    for _ in range(2500):
        graph = brute.small_graph(rng, most=8, latent=0.1)
        xs, ys = brute.two_sides(rng, graph)
        if rng.random() < 0.7:
            first, *_, last = graph.rank
            xs, ys = xs - {last} | {first}, ys - {first} | {last}
        indirect = [(a, b) for a, b in graph.directed if a not in xs or b not in ys]
        graph = Diagram(graph.nodes, indirect, graph.bidirected, graph.roles)
        causal = brute.paths(Diagram(graph.nodes, graph.directed), xs, ys)
        causal = list(filter(brute.is_directed, causal))
        valid = [
            zs
            for zs in brute.subsets(set(graph.observed) - xs - ys)
            if all(zs.intersection(path.nodes) for path in causal)
            and separated(graph, xs, zs, cut_out=xs)
            and separated(graph, zs, ys, xs, cut_out=zs)
        ]
        found = front_door_set(graph, xs, ys)
        assert frozenset(found) in brute.minimal(valid) if valid else found is None
        sizes.add(None if found is None else len(found))
    assert sizes >= {None, 0, 1, 2, 3}


def test_a_cause_of_the_mediator_and_the_outcome_joins_the_set():
    graph = Diagram("XMCY", [("X", "M"), ("M", "Y"), ("C", "M"), ("C", "Y")], [("X", "Y")])
    assert front_door_set(graph, "X", "Y") == ["C", "M"]
