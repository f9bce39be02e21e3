import copy
import json
import random
from decimal import Decimal
from fractions import Fraction
from itertools import islice, pairwise, product

import narwhals as nw
import numpy as np
import pytest

import causalsym as cs
from causalsym.api.expression import Expression
from causalsym.errors import LimitError, ModelError, QueryError
from causalsym.language.diagram import Diagram
from causalsym.models.sampling import random_model
from tests.drawing.typesetting import needs_latex, typeset
from tests.generators import random_graph, random_query
from tests.models.naive import all_units, response, small_model

DATA = {
    "exogenous": {"U": ["1/2", "1/2"]},
    "variables": {
        "X": {"levels": [0, 1], "inputs": ["U"], "table": [0, 1]},
        "Y": {
            "levels": [0, 1],
            "inputs": ["X", "U"],
            "table": [0, ["1/4", "3/4"], 1, ["2/3", "1/3"]],
        },
    },
}
MODEL = cs.Model.from_data(DATA)


def of_functions(**functions):
    """Binary variables, from functions whose arguments name their inputs; U is a fair coin."""
    variables = {}
    for name, function in functions.items():
        inputs = function.__code__.co_varnames
        table = [function(*key) for key in product([0, 1], repeat=len(inputs))]
        variables[name] = {"levels": [0, 1], "inputs": inputs, "table": table}
    return cs.Model({"U": [0.5, 0.5]}, variables)


def random_effects(kind, count, size=4):
    """Small models, each with an effect from 0 to 1 on the mean of the whole population."""
    rng = random.Random(kind)
    while count:
        graph = random_graph(rng, size, latent=0, directed=0.8)
        effect = random_query(rng, graph, kind, literals=0)
        if effect.kind == kind and not effect.given and hasattr(effect.outcome, "name"):
            count -= 1
            values = {effect.active.name: 1, effect.reference.name: 0}
            yield rng, graph, effect, values


def test_json_keeps_exact_fractions():
    assert json.loads(MODEL.to_json()) == DATA
    assert cs.Model.from_json("\ufeff" + MODEL.to_json()) == MODEL
    assert MODEL.evaluate("TE(X=1, X=0; Y)") == Fraction(7, 24)
    assert MODEL.evaluate("E[Y | x] - E[Y | x*]", {"x": 1.0, "x*": False}) == Fraction(1, 3)
    assert cs.Model({"U": [0.1, 0.2, 0.7]}, {}).exogenous["U"][0] == Fraction(1, 10)


def test_graph_and_fit():
    assert MODEL.graph == cs.Graph("X -> Y; X <-> Y")
    assert MODEL.fits("X -> Y; X <-> Y") and MODEL.fits("U [latent]; U -> {X Y}; X -> Y")
    for graph in "X -> Y", "X <-> Y", "X -> Y; X <-> Y; W", "U -> {X Y}; X -> Y":
        assert not MODEL.fits(graph)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("exogenous U", ["1/2", "1/3"], "exogenous variable U sum to 5/6"),
        ("exogenous U", ["3/2", "-1/2"], "U holds 3/2, which is not a probability"),
        ("exogenous U", ["1e999999999", "1/0"], "U holds 1e999999999"),
        ("exogenous X", [1], "X is both"),
        ("variables Y table", [0, 1, 1], "table of Y has length 3.*: 4"),
        ("variables Y table", [0, 1, 1, [0.5, 0.6]], "cell 4 in the table of Y sum to 11/10"),
        ("variables Y table", [0, 1, 1, [1]], "cell 4 in the table of Y needs 2"),
        ("variables Y table", [0, 1, 2, 0], "cell 3 in the table of Y is 2"),
        ("variables Y table", [0, 1, None, 0], "cell 3 in the table of Y: a level is"),
        ("variables Y levels", [1, 1.0], "levels of Y must be one or more different"),
        ("variables Y levels", "01", "levels of Y must be a list"),
        ("variables Y inputs", ["X", "u"], "Y has the input u.*did you mean U"),
        ("variables Y inputs", ["X", "X"], "inputs of Y must be names, each given once"),
        ("variables Y input", [], 'variable Y has the unknown key "input"; did you mean inputs'),
        ("variables X inputs", ["Y"], "model has a cycle: X -> Y -> X"),
        ("variables X", 3, "variable X must be an object"),
        ("variables", [], '"variables" must map names'),
    ],
)
def test_a_malformed_model_names_the_variable(path, value, message):
    data = part = copy.deepcopy(DATA)
    *steps, last = path.split()
    for step in steps:
        part = part[step]
    part[last] = value
    with pytest.raises(ModelError, match=message):
        cs.Model.from_json(json.dumps(data))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cs.Model.from_json('{"variables": {}, "variables": {}}'), "twice"),
        (lambda: cs.Model.from_json("{\n'a'"), "line 2"),
        (lambda: cs.Model.from_json("[" * 100_000), "nested"),
        (lambda: cs.Model.from_json(DATA), "not dict"),
        (lambda: cs.Model.read("no such file.json"), "cannot read"),
        (lambda: MODEL.evaluate(3), "not int"),
        (lambda: MODEL.evaluate("P(y)", [1]), "mapping"),
        (lambda: MODEL.evaluate("P(y)", {"y": [1]}), "a level is"),
        (lambda: MODEL.evaluate("P(y)", {"Y": 1}), "y needs a value"),
        (lambda: MODEL.evaluate("Y_<X=1>(u)"), "pass unit="),
        (lambda: MODEL.evaluate("Y_<X=1>(u)", unit={}), "exogenous variable U"),
        (lambda: MODEL.evaluate("Y_<X=1>(u)", unit={"U": 1}), "give Y 2 responses"),
        (lambda: MODEL.evaluate("Y_<X=1>(u)", unit={"U": 0, "X": 1}), "X cannot respond"),
        (lambda: MODEL.evaluate("Y_<X=1>(u)", unit={"U": 0, "V": 1}), "names V"),
        (lambda: MODEL.has_effect("direct", "X", "Y", {"U": 0}), "natural direct"),
        (lambda: MODEL.has_effect("total", "X", "X", {"U": 0}), "names X twice"),
        (lambda: MODEL.decompose("P(Y=1)"), "one TE, NDE or NIE"),
        (lambda: MODEL.modified("X", 0, "Y -> X"), "no edge Y -> X"),
        (lambda: MODEL.modified("X", 0, ["XY"]), "a pair of names"),
        (lambda: MODEL.sample(-1), "whole number"),
        (lambda: MODEL.sample(10**12), "limit"),
        (lambda: MODEL.sample(1, do={"X": 5}), "no level 5"),
        (lambda: MODEL.table(weight="X"), "no variable"),
        (lambda: MODEL.table(backend="os"), "one of pandas"),
        (lambda: MODEL.probabilities(do=["X"]), "mapping"),
    ],
)
def test_bad_input_gets_one_clear_error(call, message):
    with pytest.raises(cs.CausalsymError, match=message):
        call()


def test_an_estimand_needs_no_value_for_a_symbol_that_does_not_matter():
    graph = cs.Graph("W -> R -> X -> Y; W <-> X; W <-> Y")
    model, values = cs.Model.of(random_model(graph, random.Random(0))), {"x": 1, "y": 0}
    answer = cs.identify(graph, "P(y | do(x))")
    assert model.evaluate(answer.estimand, values) == model.evaluate(answer.query, values)


def test_words_as_levels():
    model = cs.Model({}, {"admit": {"levels": ["no", "yes"], "table": [["1/4", "3/4"]]}})
    assert model.evaluate("P(admit=yes)") == Fraction(3, 4)
    assert model.evaluate("admit(u)", unit={"admit": "no"}) == "no"
    with pytest.raises(QueryError, match="admit has no mean"):
        model.evaluate("E[admit]")


@pytest.mark.parametrize("kind", ["TE", "CDE", "NDE", "NIE", "SE"])
def test_the_population_is_the_average_of_its_units(kind):
    for rng, graph, effect, values in random_effects(kind, 12):
        model = cs.Model.of(small_model(graph, rng, random_cells=3))
        values |= {setting.value.name: 1 for setting in effect.held.settings}
        query, units = Expression(effect), list(model.units())
        assert sum(unit.probability for unit in units) == 1
        average = sum(u.probability * model.evaluate(query, values, unit=u) for u in units)
        assert average == model.evaluate(query, values)


def test_one_units_value():
    model = of_functions(X=lambda U: U, Z=lambda X, U: X ^ U, Y=lambda X, Z, U: X & Z | U)
    assert model.evaluate("Y_{xz}(u)", {"x": 1, "z": 1}, unit={"U": 0}) == 1
    assert model.evaluate("Y_{xz}(u)", {"x": 1, "z": 0}, unit={"U": 0}) == 0
    assert model.evaluate("Z_<X=1>(u) - Z_<X=0>(u)", unit={"U": 1}) == -1


def test_qualitative_questions():
    model = of_functions(X=lambda U: U, Z=lambda X, U: X & U, Y=lambda X, Z: X & Z)
    kinds = ["total", "controlled direct", "natural direct", "indirect"]

    def answers(u, **levels):
        return [bool(model.has_effect(kind, "X", "Y", {"U": u}, **levels)) for kind in kinds]

    assert answers(0) == [False, True, False, False]
    assert answers(1) == [True, True, True, True]
    assert answers(1, active=1, reference=0) == [True, True, False, False]
    assert str(model.has_effect("controlled direct", "X", "Y", {"U": 0})) == (
        "Yes: in this unit Y_<X=1, Z=1> = 1, but Y_<X=0, Z=1> = 0."
    )


def test_drawn_units_follow_their_probabilities():
    drawn = MODEL.draw_units(3000, seed=1)
    assert drawn[:5] == MODEL.draw_units(5, seed=1) != MODEL.draw_units(5, seed=2)
    for unit in MODEL.units():
        assert drawn.count(unit) / 3000 == pytest.approx(unit.probability, abs=0.03)


def along_edges(model, unit, name, treatment, edges):
    """Pearl's definition, in one unit: parents outside the subgraph stay as under X=0."""
    if name == treatment:
        return 1
    inputs = [
        along_edges(model, unit, source, treatment, edges)
        if (source, name) in edges
        else response(model, unit, source, {treatment: 0})
        for source in model.mechanisms[name].inputs
    ]
    return unit[name, tuple(inputs)]


def along_paths(model, unit, path, treatment, paths):
    if path[0] == treatment:
        return int(path in paths)
    sources = model.mechanisms[path[0]].inputs
    inputs = [along_paths(model, unit, (source, *path), treatment, paths) for source in sources]
    return unit[path[0], tuple(inputs)]


@pytest.mark.parametrize("kind", ["SE", "PSE"])
def test_effects_along_edges_and_paths_follow_their_definitions(kind):
    nonzero = 0
    for rng, graph, effect, values in random_effects(kind, 100, size=5):
        model = cs.Model.of(small_model(graph, rng))
        x, y = effect.treatment, effect.outcome.name
        edges = {edge for path in effect.paths for edge in pairwise(path)}
        expected = 0
        for weight, unit in all_units(model):
            if kind == "SE":
                changed = along_edges(model, unit, y, x, edges)
            else:
                changed = along_paths(model, unit, (y,), x, effect.paths)
            expected += weight * Fraction(changed - response(model, unit, y, {x: 0}))
        assert model.evaluate(Expression(effect), values) == expected
        nonzero += bool(expected)
    assert nonzero > 20


def test_the_modified_model_has_that_effect_as_its_total_effect():
    for rng, graph, effect, values in random_effects("SE", 40):
        model = cs.Model.of(rng.choice([small_model, random_model])(graph, rng))
        x, y = effect.treatment, effect.outcome.name
        edges = [edge for path in effect.paths for edge in pairwise(path)]
        total = model.modified(x, 0, edges).evaluate(f"TE({x}=1, {x}=0; {y})")
        assert total == model.evaluate(Expression(effect), values)


def test_the_modified_model_shares_its_draws_with_the_reference_world():
    model = cs.Model.of(random_model(cs.Graph("X -> Z -> Y; X -> Y"), random.Random(0)))
    changed = model.modified("X", 0, "X -> Z -> Y")
    expected = model.evaluate("P(Y_<X=0, Z_<X=1>>=1, Y_<X=0>=0)")
    assert changed.evaluate("P(Y_<X=1>=1, Y_<X=0>=0)") == expected > 0


def test_the_total_effect_decomposes_in_both_directions():
    interactions = 0
    for rng, graph, effect, values in random_effects("NDE", 30):
        model = cs.Model.of(random_model(graph, rng, 3))
        parts = model.decompose(Expression(effect), values)
        assert parts.pure_direct == model.evaluate(Expression(effect), values)
        assert parts.total == parts.pure_direct + parts.total_indirect
        assert parts.total == parts.total_direct + parts.pure_indirect
        assert parts.total == parts.pure_direct + parts.pure_indirect + parts.interaction
        interactions += bool(parts.interaction)
    assert interactions > 5


@pytest.mark.parametrize("backend", ["pandas", "polars", "pyarrow"])
def test_tables_feed_estimands(backend):
    graph = cs.Graph("X -> Z -> Y; X -> Y; X <-> Z; X <-> Y")
    levels = {"X": ["off", "on"], "Z": [0, 0.5, 2]}
    model = cs.Model.of(random_model(graph, random.Random(1), levels))
    query, available = "NIE(X=on, X=off; Y; Z)", ["P(X, Y, Z)", "P(Y, Z | do(X))"]
    data = {text: model.table(text, backend=backend) for text in available}
    found = cs.identify(graph, query, available=available).estimand.evaluate(
        data, weight="probability"
    )
    assert found == pytest.approx(model.evaluate(query), abs=1e-14)


def test_a_conditional_table_sums_to_one_in_each_stratum():
    assert list(MODEL.table("P(Y | X)")["probability"]) == pytest.approx([1, 0, 2 / 3, 1 / 3])


@pytest.mark.parametrize("do", [{}, {"X": 2}, ["X"]])
def test_samples_are_seeded_and_follow_the_model(do):
    graph = cs.Graph("L [latent]; L -> {X Y}; X -> Y")
    model = cs.Model.of(random_model(graph, random.Random(2), 3), graph)
    sample = model.sample(40_000, seed=3, do=do)
    assert list(sample) == ["X", "Y"] and sample.equals(model.sample(40_000, seed=3, do=do))
    assert not sample.equals(model.sample(40_000, seed=4, do=do))
    shares = sample.value_counts(normalize=True)
    for x, y in product(range(3), repeat=2):
        if do == ["X"]:
            chance = model.probabilities("Y", {"X": x})[y,] / 3
        else:
            chance = model.probabilities(["X", "Y"], do)[x, y]
        assert shares.get((x, y), 0) == pytest.approx(chance, abs=0.01)
    assert nw.from_native(model.sample(0, backend="polars")).shape == (0, 2)


def test_a_large_sparse_model():
    rng = random.Random(0)
    edges = [(f"V{max(0, i - rng.randint(1, 3))}", f"V{i}") for i in range(1, 1000) for _ in "12"]
    model = cs.Model.of(random_model(Diagram((), edges), rng))
    assert sum(model.evaluate(f"P(V999={v} | do(V0=1))") for v in (0, 1)) == 1
    assert len(list(islice(model.units(), 2))) == 2
    with pytest.raises(LimitError, match="name fewer variables"):
        model.table()


def test_tables_as_text():
    assert str(MODEL).endswith(
        "X  U | P(Y=0)  P(Y=1)\n"
        "0  0 | 1       0\n"
        "0  1 | 1/4     3/4\n"
        "1  0 | 0       1\n"
        "1  1 | 2/3     1/3"
    )


@needs_latex
def test_names_stay_text_in_latex_and_html(tmp_path):
    variables = {
        "<b>&50%": {"levels": ["[a", r"\input{x}", -1], "table": [["1/7", "2/7", "4/7"]]},
        "Y": {"levels": [0, 1], "inputs": ["<b>&50%"], "table": [0, 1, 1]},
    }
    model = cs.Model({}, variables)
    equations = cs.SymbolicModel(r'"Y%" = f_y(X, "\input{x}")**2 + job_seek*exp(β)*U_y')
    body = rf"\tiny\[{model.latex()}\]\[{equations.latex()}\]"
    preamble = r"\documentclass{article}\usepackage{amsmath,amssymb}"
    text = typeset(rf"{preamble}\begin{{document}}{body}\end{{document}}", tmp_path)
    assert "4/7" in text and text.count("input") == 3
    assert "<b>" not in model._repr_html_() and "4/7" in model._repr_html_()


def test_numbers_and_lists_may_come_from_numpy():
    x = {"levels": np.arange(2), "inputs": ["U"], "table": np.array([0, 1])}
    y = {**DATA["variables"]["Y"], "table": [0, np.array([0.25, 0.75]), 1, ["2/3", "1/3"]]}
    assert cs.Model({"U": np.full(2, 0.5)}, {"X": x, "Y": y}) == MODEL
    assert MODEL.evaluate("TE(x, x*; Y)", {"x": np.True_, "x*": Decimal(0)}) == Fraction(7, 24)
    assert MODEL.evaluate("Y_<X=1>(u)", unit={"U": np.int64(1), "Y": np.array([0, 1])}) == 1


def test_a_level_is_never_rounded():
    def constant(level):
        return cs.Model({}, {"X": {"levels": [level], "table": [level]}})

    for level in Fraction(1, 10), Fraction(10**400):
        assert constant(level).evaluate("E[X]") == level
    for level in Fraction(1, 3), Fraction(10**400, 3):
        with pytest.raises(ModelError, match="levels of X: a level must be exact"):
            constant(level)
