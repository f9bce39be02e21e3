"""Which variables are used on a sample, and solving a projection again on other counts."""

import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import causalsym as cs
from causalsym.api.queries import pose
from causalsym.bounding import limits
from causalsym.bounding.bounds import bound
from causalsym.models.evaluation import evaluate
from causalsym.models.sampling import random_model
from tests.bounding.samples import counts, exact_bounds, frame_of, sample_of

PNS = "PNS(X=1, X=0; Y=1, Y=0)"
CONFOUNDED = "{A B C D} -> {X Y}; X -> Y"


def ends(found):
    return found.lower, found.upper


def test_covariates_are_used_only_if_the_rows_support_them():
    model = random_model(cs.Graph(CONFOUNDED), random.Random(3))
    exact, rows = exact_bounds(CONFOUNDED, PNS, model), sample_of(model, "ABCDXY", 100, 0)
    found = cs.bounds(CONFOUNDED, PNS, rows)
    assert not found.sharp and "100 rows support only 22" in found.reason
    assert found.lower < exact.lower < exact.upper < found.upper
    table = frame_of(model, "ABCDXY")
    many = cs.bounds(CONFOUNDED, PNS, table.assign(p=(table.p * 1e9).round()), weight="p")
    assert many.sharp and ends(many) == pytest.approx(ends(exact), abs=1e-5)


def test_counts_that_are_the_population_are_never_too_thin():
    table = counts("ABCDXY", [1, 1, 1, 2] * 16)
    found = cs.bounds(CONFOUNDED, PNS, table, weight="n", weight_type="probabilities")
    assert found.sharp and ends(found) == pytest.approx((1 / 6, 1 / 2))


def test_an_identified_query_loses_only_its_empty_stratum():
    table = counts("ABCDXY", [2, 2, 0, 0] + [1, 1, 1, 1] * 15)
    found = cs.bounds(CONFOUNDED, "P(Y=1 | do(X=1))", table, weight="n")
    assert ends(found) == pytest.approx((15 / 32, 17 / 32))


@pytest.mark.parametrize("strength", [0, 0.8])
def test_a_covariate_is_kept_only_if_it_gains_more_than_noise(strength):
    """X has no effect, so PNS is 0. Only L0 can tell anything about Y."""
    rng, names = np.random.default_rng(0), [f"L{n}" for n in range(12)]
    rows = pd.DataFrame(rng.integers(2, size=(1_000, 13)), columns=[*names, "X"])
    rows["Y"] = (rng.random(1_000) < 0.5 + strength * (rows.L0 - 0.5)).astype(int)
    found = cs.bounds(f"{{{' '.join(names)}}} -> Y; X -> Y", PNS, rows)
    alone = cs.bounds("L0 -> Y; X -> Y" if strength else "X -> Y", PNS, rows)
    assert not found.sharp and ends(found) == pytest.approx(ends(alone))
    assert found.upper == pytest.approx(0.5 - strength / 2, abs=0.06)


def test_a_witness_is_added_with_its_children_though_it_gains_nothing_alone(monkeypatch):
    text, query = "X -> {A B W M} -> Y; W -> M; L -> {X Y}", "PSE(X=1, X=0; Y; X -> W -> Y)"
    graph = cs.Graph(text)
    model = random_model(graph, random.Random(0))
    whole = exact_bounds(text, query, model)
    monkeypatch.setattr(limits, "MAX_CELLS", 32)
    monkeypatch.setattr(limits, "LEAST_GAIN", 0.2)
    found = exact_bounds(text, query, model)
    assert found.sharp and ends(found) == pytest.approx(ends(whole))
    assert found.lower < evaluate(model, cs.parse(query, graph).tree, {}, graph) < found.upper


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Z -> X -> Y; X <-> Y", "TE(X=1, X=0; Y)"),
        ("Z -> {X Y}; X -> Y", "PN(X=1, X=0; Y=1, Y=0)"),
        ("X -> Z -> Y; X <-> Z; X -> Y", PNS),
    ],
)
def test_a_projection_solved_again_gives_the_bounds_of_the_new_counts(text, query):
    graph = cs.Graph(text)
    tables = [frame_of(random_model(graph, random.Random(n)), graph.nodes) for n in range(4)]
    resolver = bound(pose(graph, query), tables[0], None, "p", None, False, ()).resolvers[1]
    [(frame, cells)] = resolver.counts.items()
    keys = list(zip(*[cells.codes[name] for name in graph.nodes], strict=True))
    for table in tables[::-1]:
        weights = table.set_index(list(graph.nodes)).p[keys].to_numpy()
        again = resolver.solve({frame: replace(cells, weights=weights)})
        assert again.ends == pytest.approx(ends(cs.bounds(graph, query, table, weight="p")))


def test_the_interval_of_a_probability_of_causation_is_not_negative():
    found = cs.bounds("X -> Y", PNS, counts("XY", [50, 50, 49, 51]), weight="n", resamples=50)
    assert found.lower == pytest.approx(0.01) and found.interval[0] == 0
