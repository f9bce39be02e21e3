import random

from causalsym.linear.cuts import smallest_cut
from causalsym.linear.kernel.algebra import Span
from causalsym.linear.kernel.models import generic_model
from causalsym.linear.kernel.treks import Residual, Sources, noise_of
from tests.linear.oracle import random_graph


def test_a_smallest_cut_has_the_rank_of_the_covariances():
    rng = random.Random(0)
    for _ in range(300):
        graph = random_graph(rng, nodes=rng.randint(5, 9))
        model, sources = generic_model(graph), Sources(graph)
        names, columns = (rng.sample(graph.nodes, rng.randint(1, 5)) for _ in range(2))
        rows = [noise_of(graph, v) if rng.random() < 0.3 else Residual(v) for v in names]
        span = Span(columns)
        for row in rows:
            span.add(model.covariances(row))
        cut = smallest_cut(sources, rows, map(Residual, columns))
        assert sources.separated(rows, map(Residual, columns), cut)
        assert cut.size == len(span.rows)
