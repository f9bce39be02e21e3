import random
from itertools import permutations

from causalsym.language.diagram import Diagram
from causalsym.language.expressions import Probability
from causalsym.language.terms import Event, Literal, Variable, world_of
from causalsym.models.evaluation import evaluate, table
from causalsym.models.sampling import random_model
from tests.generators import random_graph


def responds(model, cause, outcome, *pairs):
    events = [Event(Variable(outcome, world_of({cause: Literal(x)})), Literal(y)) for x, y in pairs]
    return evaluate(model, Probability(tuple(events)))


def test_models_fit_and_are_positive_and_monotone_where_asked():
    for seed in range(60):
        rng = random.Random(seed)
        graph = random_graph(rng, 4)
        pairs = rng.sample(list(permutations(graph.observed, 2)), 3)
        model = random_model(graph, rng, 3, monotone=pairs)
        assert model.fits(graph)
        assert all(table(model, graph.observed).values())
        for cause, outcome in pairs:
            for x, (high, low) in [(x, ys) for x in (0, 1) for ys in ((1, 0), (2, 0), (2, 1))]:
                assert responds(model, cause, outcome, (x, high), (x + 1, low)) == 0


def test_a_monotone_ancestor_still_has_an_effect():
    graph = Diagram((), [("X", "Z"), ("Z", "Y")], [("Z", "Y")])
    model = random_model(graph, random.Random(0), {"X": ["low", "high"]}, monotone=[("X", "Y")])
    assert responds(model, "X", "Y", ("low", 0), ("high", 1)) > 0
    assert responds(model, "X", "Y", ("low", 1), ("high", 0)) == 0


def test_edges_confounders_and_dependence_across_worlds_all_show():
    for seed in range(10):
        model = random_model(Diagram((), [("X", "Y")], [("X", "Y")]), random.Random(seed), 3)
        assert table(model, ["Y"], {"X": 0}) != table(model, ["Y"], {"X": 1})
        seen = table(model, ["X", "Y"])[0, 0] / table(model, ["X"])[0,]
        assert seen != responds(model, "X", "Y", (0, 0))
        plain = random_model(Diagram((), [("X", "Y")]), random.Random(seed), 3)
        apart = responds(plain, "X", "Y", (0, 0)) * responds(plain, "X", "Y", (1, 0))
        assert responds(plain, "X", "Y", (0, 0), (1, 0)) != apart
