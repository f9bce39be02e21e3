import random
from fractions import Fraction

import pytest

from causalsym.errors import LimitError, QueryError
from causalsym.language.diagram import Diagram
from causalsym.language.effects import expand
from causalsym.language.expressions import (
    ONE,
    ZERO,
    Add,
    Indicator,
    Probability,
    Product,
    Ratio,
    Sum,
)
from causalsym.language.terms import Event, Literal, Symbol, Variable, world_of
from causalsym.models import counterfactuals, elimination
from causalsym.models.elimination import exact_budget
from causalsym.models.evaluation import Undefined, evaluate, table
from causalsym.models.finite import FiniteModel, Mechanism, in_proportion
from causalsym.models.sampling import random_model
from tests.generators import QUERY_KINDS, random_graph, random_query, random_values
from tests.models.naive import all_units, naive_value, response, small_model

MODEL = FiniteModel.from_data(
    {
        "exogenous": {"U": ["1/2", "1/2"]},
        "variables": {
            "X": {"levels": [0, 1, 2], "inputs": ["U"], "table": [0, 1]},
            "Y": {"levels": [0, 1], "inputs": ["X"], "table": [["1/4", "3/4"], [0.4, 0.6], 0]},
        },
    }
)


def event(name, value, **do):
    world = world_of({k: Literal(v) if isinstance(v, int) else v for k, v in do.items()})
    return Event(Variable(name, world), value if isinstance(value, Symbol) else Literal(value))


def chance(*events, given=()):
    return Probability(events, tuple(given))


@pytest.mark.parametrize("as_if_large", [False, True])
@pytest.mark.parametrize("kind", QUERY_KINDS)
def test_agrees_with_listing_every_unit(kind, as_if_large, monkeypatch):
    if as_if_large:
        monkeypatch.setattr(counterfactuals, "_MANY_LEVELS", 1)
        monkeypatch.setattr(elimination, "_LARGE_WORK", 0)
    nonzero = 0
    for seed in range(20 if as_if_large else 40):
        rng = random.Random(f"{kind} {seed}")
        graph = random_graph(rng, rng.randint(3, 4))
        model, query = small_model(graph, rng), random_query(rng, graph, kind)
        units = all_units(model)
        for _ in range(3):
            values = random_values(rng, model, query)
            try:
                found = evaluate(model, query, values, graph)
            except Undefined:
                found = None
            except QueryError:
                assert kind == "anything"  # It set a variable to a level that only another has.
                continue
            assert found == naive_value(model, units, expand(query, graph), values), seed
            nonzero += bool(found)
    assert nonzero >= 3


def test_tables_agree_with_listing_every_unit():
    for seed in range(40):
        rng = random.Random(seed)
        graph = random_graph(rng, 4)
        model = small_model(graph, rng)
        names = rng.sample(graph.nodes, 3)
        do = dict.fromkeys(rng.sample(graph.nodes, rng.randrange(3)), 1)
        left = table(model, names, do)
        for weight, unit in all_units(model):
            left[tuple(response(model, unit, name, do) for name in names)] -= weight
        assert not any(left.values())


def test_a_cell_is_drawn_once_and_cells_are_independent():
    assert evaluate(MODEL, chance(event("Y", 1, X=0), event("Y", 1, X=1))) == Fraction(9, 20)
    assert evaluate(MODEL, chance(event("Y", 1, X=0), given=[event("Y", 1), event("X", 0)])) == 1


@pytest.mark.parametrize("most_levels", [1, 16])
def test_cells_that_are_alike_are_still_drawn_apart(most_levels, monkeypatch):
    monkeypatch.setattr(counterfactuals, "_MANY_LEVELS", most_levels)
    few, even = in_proportion(1, 3), in_proportion(1, 1)
    model = FiniteModel(
        {},
        {
            "X": Mechanism((0, 1, 2), (), [in_proportion(1, 2, 4)]),
            "M": Mechanism((0, 1), ["X"], [few, few, even]),
            "Y": Mechanism((0, 1), ["M"], [few, few]),
        },
    )
    units = all_units(model)
    for query in (
        chance(event("M", 1, X=0), event("M", 1, X=1), event("M", 1)),
        chance(event("Y", 1, X=1), given=[event("X", 0), event("Y", 0)]),
        chance(event("Y", 1, X=0), event("Y", 0, X=2), event("Y", 1)),
        chance(event("Y", 1, M=Variable("Y"))),
    ):
        assert evaluate(model, query) == naive_value(model, units, query, {}) > 0


def test_a_variable_may_be_set_to_its_own_descendant():
    query = chance(event("Y", 1, X=event("Y", 0, X=0).variable))
    assert evaluate(MODEL, query) == Fraction(3, 4) * Fraction(3, 5)


def test_a_weight_of_zero_excuses_a_condition_and_only_an_indicator_a_division():
    x = Symbol("X", "x")
    stratum = chance(event("Y", 1), given=[event("X", x)])
    assert evaluate(MODEL, Sum((x,), Product((stratum, chance(event("X", x)))))) == Fraction(27, 40)
    at_zero, inverse = Indicator(x, Literal(0)), Ratio(ONE, chance(event("X", x)))
    assert evaluate(MODEL, Product((inverse, at_zero)), {x: 2}) == 0
    assert evaluate(MODEL, Sum((x,), Product((inverse, at_zero, chance(event("X", x)))))) == 1
    weighed = Product((inverse, chance(event("X", x))))
    for bad in (Product((Ratio(ONE, ZERO), ZERO)), weighed, Sum((x,), weighed)):
        with pytest.raises(Undefined, match="a divisor is 0"):
            evaluate(MODEL, bad, {x: 2})
    for bad in (stratum, Sum((x,), stratum), Add((ONE, stratum)), Ratio(ZERO, stratum)):
        with pytest.raises(Undefined, match="X=2 has probability 0"):
            evaluate(MODEL, bad, {x: 2})


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (chance(event("YY", 1)), "no variable YY; did you mean Y"),
        (chance(event("Y", 2)), "Y has no level 2"),
        (chance(event("Y", 1, X=7)), "X has no level 7"),
        (chance(event("Y", Symbol("Y", "y"))), "y needs a value"),
    ],
)
def test_what_the_model_lacks_is_named(query, message):
    with pytest.raises(QueryError, match=message):
        evaluate(MODEL, query)


def test_a_long_chain_in_two_worlds_and_as_a_long_sum():
    names = [f"V{i}" for i in range(1000)]
    sticky = {"levels": [0, 1], "table": [0, ["1/2", "1/2"]]}
    variables = {name: {**sticky, "inputs": [names[i]]} for i, name in enumerate(names[1:])}
    model = FiniteModel({}, {"V0": {"levels": [0, 1], "table": [1]}, **variables})
    both = chance(event("V999", 1, V0=1), event("V999", 0, V0=0))
    assert evaluate(model, both) == Fraction(1, 2**999)
    values = [1, *[Symbol(name, name.lower()) for name in names[1:-1]], 1]
    events = list(map(event, names, values))
    steps = tuple(chance(events[i + 1], given=[events[i]]) for i in range(60))
    assert evaluate(model, Sum(tuple(values[1:60]), Product(steps)), {values[60]: 1}) == 2**-60


def test_a_dense_model_is_refused():
    grid = [
        (f"{i},{j}", f"{i + a},{j + 1 - a}") for i in range(25) for j in range(25) for a in (0, 1)
    ]
    model = random_model(Diagram((), grid), random.Random(0))
    with pytest.raises(LimitError, match="10,000,000 steps"):
        table(model, model.variables)
    with pytest.raises(LimitError, match="100,000 steps"):
        evaluate(model, chance(event("24,24", 1)), budget=exact_budget(100_000))
