import random
from itertools import combinations, permutations

import causalsym as cs
from causalsym.graphs import separators
from causalsym.graphs.inseparable import inseparable_masks
from causalsym.graphs.separation import minimal_separator
from causalsym.language.diagram import Diagram, reach
from tests.graphs.brute_force import small_graph, some


def test_masks_hold_only_inseparable_nodes_and_all_such_ancestors():
    for seed in range(400):
        rng = random.Random(seed)
        graph = small_graph(rng, most=9, latent=0.25)
        selected = some(rng, graph.observed, 0.1)
        roles = {"latent": graph.latent, "selected": selected}
        graph = Diagram(graph.nodes, graph.directed, graph.bidirected, roles)
        masks, names = inseparable_masks(graph), [v for v in graph.observed if v not in selected]

        def is_separable(a, b, graph=graph, selected=selected):
            return minimal_separator(graph, [a], [b], always=selected) is not None

        for a, b in permutations(names, 2):
            if masks[graph.rank[b]] >> graph.rank[a] & 1:
                assert not is_separable(a, b), seed
            elif a in reach(graph.parents, [b]):
                assert is_separable(a, b), seed
        listed = [found[:2] for found in separators.testable_independences(graph, 1)]
        assert listed == [pair for pair in combinations(names, 2) if is_separable(*pair)]


def test_inseparable_pairs_are_not_searched_one_by_one(monkeypatch):
    searches, real = [], separators.Separators
    monkeypatch.setattr(
        separators, "Separators", lambda *a, **k: searches.append(a) or real(*a, **k)
    )
    arcs = "; ".join(f"V{i} <-> V{i + 2}" for i in range(198))
    graph = cs.Graph(f"{' -> '.join(f'V{i}' for i in range(200))}; {arcs}")
    assert list(graph.independences()) == []
    assert len(searches) <= 5
