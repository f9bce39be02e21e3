import copy
import random
from dataclasses import replace
from fractions import Fraction
from itertools import combinations, pairwise, product

import pytest

from causalsym.errors import ProofError, QueryError
from causalsym.language.diagram import Diagram
from causalsym.language.premises import Distribution
from causalsym.language.terms import Symbol
from causalsym.models.agreement import check_agreement, check_positive
from causalsym.models.evaluation import evaluate, table
from causalsym.models.finite import FiniteModel, Mechanism
from causalsym.models.pairs import Pair, check_pair
from causalsym.models.sampling import random_model
from tests.countermodels.problems import posed
from tests.generators import random_graph
from tests.models.naive import small_model

BOW = "X -> Y; X <-> Y"
EFFECT = "P(Y=1 | do(X=1))"


def coin(chance):
    return [str(1 - Fraction(chance)), chance]


def bow(*chances):
    """X is U three times in four; `chances` are those of Y=1 at (X, U) = 00, 01, 10 and 11."""
    return {
        "exogenous": {"U": coin("1/2")},
        "variables": {
            "X": {"levels": [0, 1], "inputs": ["U"], "table": [coin("1/4"), coin("3/4")]},
            "Y": {"levels": [0, 1], "inputs": ["X", "U"], "table": [*map(coin, chances)]},
        },
    }


FIRST = bow("1/2", "1/2", "1/2", "1/2")
SECOND = bow("1/2", "1/2", "7/8", "3/8")


def pair_of(problem, first=FIRST, second=SECOND, values=None):
    models = [FiniteModel.from_data(data) for data in (first, second)]
    results = [evaluate(model, problem.query, values or {}, problem.graph) for model in models]
    return Pair(*models, values or {}, tuple(results))


def edited(data, name, **changes):
    data = copy.deepcopy(data)
    data["variables"][name] = data["variables"].get(name, {}) | changes
    return data


def rejects(problem, pair, message):
    with pytest.raises(ProofError, match=message):
        check_pair(problem, pair)


def test_a_pair_worked_out_by_hand_passes():
    models = FiniteModel.from_data(FIRST), FiniteModel.from_data(SECOND)
    pair = Pair(*models, {}, (Fraction(1, 2), Fraction(5, 8)))
    assert check_pair(posed(BOW, EFFECT), pair) is None


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        ("X -> Y", {}, "first model does not fit"),
        ("X <-> Y", {}, "does not fit"),
        (BOW + "; W", {}, "does not fit"),
        (BOW, {"available": ["P(X, Y)", "P(Y | do(X))"]}, r"differ on P\(Y \| do\(X\)\)"),
        (BOW, {"available": "experiments"}, "differ in observation or in some experiment"),
        (BOW, {"levels": {"X": (0, 1, 2)}}, "levels of X in the first model are not the declared"),
        (BOW, {"monotone": [("X", "Y")]}, "not monotone: in some units Y falls as X rises"),
    ],
)
def test_a_good_pair_is_no_proof_of_another_problem(graph, options, message):
    rejects(posed(graph, EFFECT, **options), pair_of(posed(BOW, EFFECT)), message)


def test_the_stated_results_are_recomputed():
    problem = posed(BOW, EFFECT)
    pair = replace(pair_of(problem), results=(Fraction(1, 2), Fraction(3, 4)))
    rejects(problem, pair, "is 5/8 in the second model, not 3/4")


def test_the_results_must_differ():
    problem = posed(BOW, "P(Y=1 | do(X=0))")
    rejects(problem, pair_of(problem), "1/2 in both models")


def test_the_smallest_disagreement_is_seen():
    problem = posed(BOW, EFFECT)
    second = bow("1/2", "1/2", "7/8", str(Fraction(3, 8) + Fraction(1, 10**40)))
    rejects(problem, pair_of(problem, second=second), r"differ on P\(X, Y\)")


def test_models_that_agree_only_because_a_cell_is_empty_are_rejected():
    problem = posed("X -> Y", EFFECT)
    never = {"levels": [0, 1], "table": [0]}
    first, second = (
        {"variables": {"X": never, "Y": {"levels": [0, 1], "inputs": ["X"], "table": cells}}}
        for cells in ([coin("1/2"), coin("1/4")], [coin("1/2"), coin("3/4")])
    )
    rejects(problem, pair_of(problem, first, second), "not strictly positive: some values of X")


def test_fixed_cells_are_fine_if_the_table_is_positive():
    problem = posed(BOW, EFFECT)
    first, second = (
        edited(data, "X", table=[0, 1]) for data in (FIRST, bow("1/2", "1/2", "1/4", "1/2"))
    )
    assert check_pair(problem, pair_of(problem, first, second)) is None


def test_values_must_be_given_and_be_levels():
    problem = posed(BOW, "P(Y=1 | do(x))")
    pair = pair_of(problem, values={Symbol("X", "x"): 1})
    check_pair(problem, pair)
    rejects(problem, replace(pair, values={}), "gives x no value")
    rejects(problem, replace(pair, values={Symbol("X", "x"): 7}), "X has no level 7")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("P(Y=2 | do(X=1))", "Y has no level 2"),
        (f"{EFFECT} + sum_<x> 1[x = 5]", "X has no level 5"),
        (f"{EFFECT} / P(X_<X=0>=1)", "has no value in the first model"),
    ],
)
def test_the_query_must_have_a_value(query, message):
    rejects(posed(BOW, query), pair_of(posed(BOW, EFFECT)), message)


def test_levels_must_match_and_be_at_least_two():
    problem = posed(BOW + "; W", EFFECT)
    first = edited(FIRST, "W", levels=[0, 1], table=[coin("1/2")])
    second = edited(SECOND, "W", levels=[0, 2], table=[coin("1/2")])
    rejects(problem, pair_of(problem, first, second), "W has different levels")
    second = edited(SECOND, "W", levels=[0], table=[0])
    rejects(problem, pair_of(problem, first, second), "W has only one level")


def test_an_unchanged_table_read_in_another_order_is_a_change():
    problem = posed("X -> Y", EFFECT)
    outcome = {"levels": [0, 1], "inputs": ["X"], "table": [coin("1/4"), coin("3/4")]}
    first, second = (
        {"variables": {"X": {"levels": levels, "table": [coin("1/2")]}, "Y": outcome}}
        for levels in ([0, 1], [1, 0])
    )
    rejects(problem, pair_of(problem, first, second), "differ on")


def test_a_change_in_an_exogenous_variable_alone_is_seen():
    problem = posed(BOW, EFFECT)
    second = SECOND | {"exogenous": {"U": coin("1/4")}}
    rejects(problem, pair_of(problem, SECOND, second), "differ on")


def test_tables_of_some_variables_are_all_that_must_agree():
    second = bow("1/4", "1/4", "3/4", "3/4")
    margins = posed(BOW, EFFECT, ["P(X)", "P(Y)"])
    check_pair(margins, pair_of(margins, second=second))
    rejects(posed(BOW, EFFECT, ["P(Y | X)"]), pair_of(margins, second=second), r"P\(Y \| X\)")
    other_treatment = edited(FIRST, "X", table=[coin("1/4"), coin("1/4")])
    conditional = posed(BOW, "P(X=1)", ["P(Y | X)"])
    check_pair(conditional, pair_of(conditional, second=other_treatment))


def test_monotone_follows_the_declared_order():
    def steps(*cells):
        return {
            "exogenous": {"U": ["1/4"] * 4},
            "variables": {
                "X": {"levels": ["lo", "hi"], "table": [coin("1/2")]},
                "Y": {"levels": [0, 1, 2], "inputs": ["X", "U"], "table": [*cells, 0, 1, 2, 2]},
            },
        }

    def problem(**levels):
        return posed("X -> Y", "P(Y_<X=lo>=0, Y_<X=hi>=2)", None, levels, [("X", "Y")])

    pair = pair_of(problem(), steps(0, 0, 1, 2), steps(0, 1, 0, 2))
    check_pair(problem(X=("lo", "hi")), pair)
    rejects(problem(X=("hi", "lo")), pair, "Y falls as X rises from hi to lo")
    with pytest.raises(QueryError, match="needs the order of X's levels"):
        check_pair(problem(), pair)


def is_accepted(check, *arguments):
    try:
        check(*arguments)
    except ProofError:
        return False
    return True


def test_positivity_matches_the_whole_table():
    verdicts = set()
    for seed in range(150):
        rng = random.Random(seed)
        graph = random_graph(rng, 2, bidirected=0.7)
        model = small_model(graph, rng, random_cells=rng.choice([4, 40, 100]))
        is_positive = all(table(model, graph.observed).values())
        assert is_accepted(check_positive, model, graph, "it") == is_positive, seed
        verdicts.add(is_positive)
    assert verdicts == {True, False}


def with_a_gadget(graph, rng):
    """Two models that differ just in experiments that leave a random set of variables alone."""
    touched = rng.sample(graph.observed, rng.randint(1, 3))
    arcs = [arc for arc in graph.bidirected if set(arc) <= set(touched)]
    inputs = {
        name: [*graph.parents[name], *["".join(arc) for arc in arcs if name in arc]]
        for name in graph.nodes
    }
    rows = {name: rng.randrange(2 ** len(graph.parents[name])) for name in touched}

    def mechanism(name, sign):
        cells, parents = [], len(graph.parents[name])
        for at, values in enumerate(product((0, 1), repeat=len(inputs[name]))):
            is_moved = rows.get(name) == at >> (len(values) - parents)
            p = Fraction(2 + is_moved * sign * (-1) ** sum(values[parents:]), 4)
            cells.append((p, 1 - p))
        return Mechanism((0, 1), inputs[name], cells)

    coins = {"".join(arc): [Fraction(1, 2)] * 2 for arc in arcs}
    return [
        FiniteModel(coins, {v: mechanism(v, sign if v == touched[0] else 1) for v in graph.nodes})
        for sign in (1, -1)
    ]


def test_agreement_matches_comparing_every_table():
    verdicts = []
    for seed in range(80):
        rng = random.Random(seed)
        graph = random_graph(rng, 3, directed=0.9, bidirected=0.9, latent=seed % 2)
        first, second = with_a_gadget(graph, rng)
        second = random_model(graph, rng) if seed % 10 == 0 else second
        agreeing = []
        for do in [do for size in range(3) for do in combinations(graph.observed, size)]:
            rest = tuple(name for name in graph.observed if name not in do)
            worlds = [dict(zip(do, v, strict=True)) for v in product((0, 1), repeat=len(do))]
            agreeing.append(all(table(first, rest, w) == table(second, rest, w) for w in worlds))
            available = [Distribution(rest, do)]
            assert is_accepted(check_agreement, first, second, graph, available) == agreeing[-1]
        assert is_accepted(check_agreement, first, second, graph, None) == all(agreeing), seed
        verdicts.append((agreeing[0], all(agreeing)))
    assert set(verdicts) >= {(True, True), (False, False)}


@pytest.mark.parametrize("changed", ["X", "Y", "XY"])
@pytest.mark.parametrize("through_latent", [False, True])
def test_an_experiment_shows_a_change_in_a_reader_or_in_what_it_reads(changed, through_latent):
    """The shifts cancel in observation. They show under do(X) just if Y's table differs."""
    graph = posed("X -> L -> Y; X <-> Y; L [latent]" if through_latent else BOW, EFFECT).graph
    second = SECOND if "Y" in changed else FIRST
    if "X" in changed:  # Y's table is turned with it, as if U's levels had changed places.
        second = edited(second, "X", table=[coin("3/4"), coin("1/4")])
        second = edited(
            second, "Y", table=[second["variables"]["Y"]["table"][i] for i in (1, 0, 3, 2)]
        )
    models = [FIRST, second]
    if through_latent:
        wire = {"levels": [0, 1], "inputs": ["X"], "table": [0, 1]}
        models = [edited(edited(m, "L", **wire), "Y", inputs=["L", "U"]) for m in models]
    first, second = map(FiniteModel.from_data, models)
    assert table(first, "XY") == table(second, "XY")
    agree = all(table(first, "Y", {"X": x}) == table(second, "Y", {"X": x}) for x in (0, 1))
    assert is_accepted(check_agreement, first, second, graph, None) == agree == (changed == "X")


def test_models_that_are_positive_in_their_latents_need_no_noise(monkeypatch):
    monkeypatch.setattr("causalsym.models.pairs._with_added_noise", None)
    problem = posed(f"{BOW}; L -> Y; L [latent]", EFFECT, monotone=[("L", "Y")])
    models = [edited(m, "L", levels=[0, 1], table=[coin("1/2")]) for m in (FIRST, SECOND)]
    assert check_pair(problem, pair_of(problem, *models)) is None


def test_a_long_district_is_compared_without_its_table():
    names = [f"V{at}" for at in range(60)]
    graph = Diagram(names, (), pairwise(names))
    coins = {f"U{at}": [Fraction(1, 2)] * 2 for at in range(59)}

    def model(sign):
        variables = {}
        for at, name in enumerate(names):
            inputs = [u for u in (f"U{at - 1}", f"U{at}") if u in coins]
            parities = [(-1) ** sum(v) for v in product((0, 1), repeat=len(inputs))]
            chances = [Fraction(2 + (sign if at == 0 else 1) * p, 4) for p in parities]
            variables[name] = Mechanism((0, 1), inputs, [(p, 1 - p) for p in chances])
        return FiniteModel(coins, variables)

    # The two differ only in how all 60 variables vary together.
    one_held = Distribution(tuple(names[:-1]), ("V59",))
    assert is_accepted(check_agreement, model(1), model(-1), graph, [one_held])
    assert not is_accepted(check_agreement, model(1), model(-1), graph, [Distribution(graph.nodes)])
    assert not is_accepted(check_agreement, model(1), model(-1), graph, None)
