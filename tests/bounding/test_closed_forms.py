"""Published figures, and the closed forms of the literature on random models."""

import random
from itertools import product

import pandas as pd
import pytest

import causalsym as cs
from causalsym.models.evaluation import table
from causalsym.models.sampling import random_model
from tests.bounding.samples import counts, exact_bounds, extreme_model

INSTRUMENT = "Z -> X -> Y; X <-> Y"
EFFECT = "TE(X=1, X=0; Y)"


def models(text, count=6):
    graph = cs.Graph(text)
    return [random_model(graph, random.Random(seed), states=3) for seed in range(count)]


def assert_sharp(found, lower, upper):
    assert (found.lower, found.upper) == pytest.approx((float(lower), float(upper)), abs=1e-10)
    assert found.sharp


@pytest.mark.parametrize(
    ("name", "lower", "upper", "digits"),
    [
        ("lipid", 0.391332, 0.779211, 6),
        ("vitamin_a", -0.1946, 0.0054, 4),
        ("mendelian_3level_iv", -0.3101, 0.4622, 4),
    ],
)
def test_published_instrument_bounds(cases, name, lower, upper, digits):
    frame = pd.read_csv(cases / "data" / f"{name}.csv")
    found = cs.bounds(INSTRUMENT, EFFECT, frame, weight="count")
    assert (round(found.lower, digits), round(found.upper, digits)) == (lower, upper)
    assert found.sharp


def balke_pearl(p):
    """The lower bound on the effect, from p(x, y, z) = P(x, y | z)."""
    return max(
        term
        for a, b in [(0, 1), (1, 0)]
        for term in [
            p(1, 1, a) + p(0, 0, a) - 1,
            p(1, 1, a) + p(0, 0, b) - 1,
            p(1, 1, a) - p(1, 1, b) - p(0, 1, b) - p(1, 0, a) - p(0, 1, a),
            p(0, 0, a) - p(1, 0, a) - p(0, 1, a) - p(1, 0, b) - p(0, 0, b),
        ]
    )


def test_balke_and_pearl():
    beats_the_simple_bound = 0
    for seed in range(16):
        graph = cs.Graph(INSTRUMENT)
        model = extreme_model(graph, random.Random(seed), dict.fromkeys("ZXY", 2))
        arms = [table(model, "XY", {"Z": z}) for z in (0, 1)]
        frame = counts("ZXY", [float(chance) for arm in arms for chance in arm.values()])
        lower = balke_pearl(lambda x, y, z, arms=arms: arms[z][x, y])
        upper = -balke_pearl(lambda x, y, z, arms=arms: arms[z][x, 1 - y])
        assert_sharp(cs.bounds(graph, EFFECT, frame, weight="n"), lower, upper)
        simple = max(arm[1, 1] for arm in arms) + max(arm[0, 0] for arm in arms) - 1
        beats_the_simple_bound += lower > simple
    assert beats_the_simple_bound


def tian_pearl(seen, treated, untreated):
    """The bounds on PNS, from P(x, y), P(y | do(x)) and P(y | do(x*))."""
    y = seen[0, 1] + seen[1, 1]
    effect = treated - untreated
    return (
        max(0, effect, y - untreated, treated - y),
        min(treated, 1 - untreated, seen[1, 1] + seen[0, 0], effect + seen[1, 0] + seen[0, 1]),
    )


@pytest.mark.parametrize("model", models("X -> Y; X <-> Y"))
def test_tian_and_pearl(model):
    def bound(kind, **options):
        query = f"{kind}(X=1, X=0; Y=1, Y=0)"
        return exact_bounds("X -> Y; X <-> Y", query, model, [("XY", ""), ("Y", "X")], **options)

    p = table(model, "XY")
    untreated, treated = (table(model, "Y", {"X": x})[1,] for x in (0, 1))
    y = p[0, 1] + p[1, 1]
    assert_sharp(bound("PNS"), *tian_pearl(p, treated, untreated))
    necessary = max(0, (y - untreated) / p[1, 1]), min(1, (1 - untreated - p[0, 0]) / p[1, 1])
    assert_sharp(bound("PN"), *necessary)
    sufficient = max(0, (treated - y) / p[0, 0]), min(1, (treated - p[1, 1]) / p[0, 0])
    assert_sharp(bound("PS"), *sufficient)


@pytest.mark.parametrize("model", models("W -> X -> Y; W -> Y; X <-> Y", 3))
def test_a_covariate_gives_tian_and_pearl_in_each_stratum(model):
    seen, ends = table(model, "WXY"), [0, 0]
    for w in (0, 1):
        share = table(model, "W")[w,]
        p = {(x, y): seen[w, x, y] / share for x, y in product((0, 1), repeat=2)}
        untreated, treated = (table(model, "Y", {"X": x, "W": w})[1,] for x in (0, 1))
        ends = [e + share * b for e, b in zip(ends, tian_pearl(p, treated, untreated), strict=True)]
    graph, tables = "W -> X -> Y; W -> Y; X <-> Y", [("WXY", ""), ("WY", "X")]
    assert_sharp(exact_bounds(graph, "PNS(X=1, X=0; Y=1, Y=0)", model, tables), *ends)


@pytest.mark.parametrize("model", models("X -> L -> M -> Y; L -> Y; X -> M; X -> Y"))
def test_a_binary_recanting_witness(model):
    def one(name, **held):
        return table(model, name, held)[1,]

    def mean(treated, untreated):
        m = one("M", X=0, L=untreated)
        return m * one("Y", X=1, L=treated, M=1) + (1 - m) * one("Y", X=1, L=treated, M=0)

    a, b = one("L", X=1), one("L", X=0)
    ends = sorted(
        both * mean(1, 1)
        + (a - both) * mean(1, 0)
        + (b - both) * mean(0, 1)
        + (1 - a - b + both) * mean(0, 0)
        - one("Y", X=0)
        for both in (max(0, a + b - 1), min(a, b))
    )
    graph = "X -> L -> M -> Y; L -> Y; X -> M; X -> Y"
    assert_sharp(exact_bounds(graph, "NDE(X=1, X=0; Y; M)", model), *ends)
    paths = "PSE(X=1, X=0; Y; X -> Y, X -> L -> Y)"
    assert_sharp(exact_bounds(graph, paths, model), *ends)


def test_manski_for_an_outcome_with_several_numbers():
    frame = pd.DataFrame({"X": [0, 0, 0, 1, 1], "Y": [-1.5, 2, 10, 2, 10]})
    seen = 12 / 5 - 10.5 / 5
    lower, upper = seen + 0.6 * -1.5 - 0.4 * 10, seen + 0.6 * 10 - 0.4 * -1.5
    assert_sharp(cs.bounds("X -> Y; X <-> Y", EFFECT, frame), lower, upper)
    wider = cs.bounds("X -> Y; X <-> Y", EFFECT, frame, levels={"Y": [-1.5, 2, 10, 20]})
    assert_sharp(wider, lower - 4, upper + 6)


def test_a_hidden_mediator_leaves_the_direct_path_open():
    frame = counts("XY", [70, 30, 20, 80])
    found = cs.bounds("X -> Y; X -> U -> Y; U [latent]", "NDE(X=1, X=0; Y)", frame, weight="n")
    assert_sharp(found, -0.3, 0.7)


def test_a_contrast_is_bounded_jointly():
    frame, graph = counts("XY", [70, 30, 20, 80]), "X -> Y"
    benefit, harm = "P(Y_<X=1>=1, Y_<X=0>=0)", "P(Y_<X=1>=0, Y_<X=0>=1)"
    assert_sharp(cs.bounds(graph, benefit, frame, weight="n"), 0.5, 0.7)
    assert_sharp(cs.bounds(graph, harm, frame, weight="n"), 0, 0.2)
    assert_sharp(cs.bounds(graph, f"{benefit} - 2 {harm}", frame, weight="n"), 0.3, 0.5)
    assert_sharp(cs.bounds(graph, f"{harm} / {benefit}", frame, weight="n"), 0, 0.2 / 0.7)
    assert_sharp(cs.bounds(graph, f"{benefit} / {harm}", frame, weight="n"), 3.5, float("inf"))


def test_a_mediator_caps_the_probability_of_causation():
    model = models("X -> M -> Y")[0]
    m, y = ([table(model, to, {by: at})[1,] for at in (0, 1)] for by, to in ["XM", "MY"])
    cap = sum(min(m[i], 1 - m[j]) * min(y[i], 1 - y[j]) for i, j in [(0, 1), (1, 0)])
    found = exact_bounds("X -> M -> Y", "PNS(X=1, X=0; Y=1, Y=0)", model)
    effect = (m[1] - m[0]) * (y[1] - y[0])
    assert (found.lower, found.upper) == pytest.approx((float(max(0, effect)), float(cap)))
    assert not found.sharp and "not linear" in found.reason


def test_an_instrument_need_not_be_a_cause():
    frame = counts("ZXY", [158, 14, 0, 0, 52, 12, 23, 78])
    found = cs.bounds("Z <-> X -> Y; X <-> Y", EFFECT, frame, weight="n")
    assert (found.lower, found.upper) == pytest.approx((0.391332, 0.779211), abs=1e-6)
