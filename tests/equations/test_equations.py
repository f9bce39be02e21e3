import random
from itertools import pairwise, product

import pytest
import sympy
from sympy import Eq, Function, Rational, Symbol, expand, symbols

import causalsym as cs
from causalsym.api.expression import Expression
from causalsym.equations.reading import read_formula
from tests.generators import random_graph, random_query

a, b, c, d, x, z, X, Y, Z, U_w, U_y, U_z = symbols("a b c d x z X Y Z U_w U_y U_z")
r, E = Symbol("x*"), Function("E")
LINEAR = cs.SymbolicModel("Z = a*X + U_z; Y = b*X + c*Z + U_y")
MIXED = cs.SymbolicModel("Z = a*X + U_z\nY = b*X + c*Z + d*X*Z + U_y")


def same(left, right):
    return expand(left - right) == 0


@pytest.mark.parametrize("unit", [None, True])
def test_linear_effects_are_products_of_path_coefficients(unit):
    parts = LINEAR.decompose("TE(x, x*; Y)", unit=unit)
    assert parts.pure_direct == parts.total_direct == b * (x - r)
    assert parts.pure_indirect == parts.total_indirect == a * c * (x - r)
    assert same(parts.total, parts.pure_direct + parts.pure_indirect) and parts.interaction == 0


def test_an_interaction_is_what_the_sum_misses():
    parts = MIXED.decompose("NDE(x, x*; Y; Z)")
    assert same(parts.pure_direct, (x - r) * (b + d * (a * r + E(U_z))))
    assert same(parts.pure_indirect, a * (c + d * r) * (x - r))
    assert same(parts.total - parts.pure_direct - parts.pure_indirect, a * d * (x - r) ** 2)
    assert parts.interaction == a * d * (x - r) ** 2
    assert same(MIXED.evaluate("CDE(x, x*; Y; z)"), (b + d * z) * (x - r))
    assert MIXED.evaluate("NDE(X=1, X=0; Y)", unit=True) == b + d * U_z
    assert (
        MIXED.evaluate("NDE(X=1, X=0; Y)", {"b": 0.1}, unit={"U_z": 2}) == Rational(1, 10) + 2 * d
    )


def test_undefined_functions():
    model = cs.SymbolicModel("Z = f_z(X, U_z); W = f_w(Z, X, U_w); Y = f_y(Z, W, U_y)")
    f_z, f_w, f_y = symbols("f_z f_w f_y", cls=Function)
    changed = f_y(f_z(r, U_z), f_w(f_z(x, U_z), r, U_w), U_y)
    usual = model.evaluate("Y_<x*>(u)")
    assert usual == f_y(f_z(r, U_z), f_w(f_z(r, U_z), r, U_w), U_y)
    query = "SE(x, x*; Y; X -> Z -> W -> Y)"
    assert model.evaluate(query, unit=True) == changed - usual
    assert model.evaluate(query) == E(changed) - E(usual)
    modified = model.modified("X", "x*", "X -> Z -> W -> Y")
    assert modified.evaluate("TE(x, x*; Y)", unit=True) == changed - usual
    parts = model.decompose("NIE(x, x*; Y; W)")
    assert parts.total == parts.pure_direct + parts.total_indirect
    assert parts.total == parts.total_direct + parts.pure_indirect


def test_means_split_only_over_independent_noise():
    model = cs.SymbolicModel(
        "Z = U_z; Y = X*Z*U_z*U_y + X*U_w*exp(U_w + U_y) + U_w", means={"U_w": 3}
    )
    expected = x * E(U_z**2) * E(U_y) + x * E(U_w * sympy.exp(U_w + U_y)) + 3
    assert same(model.evaluate("E[Y_<x>]"), expected)


def test_a_unit_inside_a_mean_is_averaged_over():
    assert MIXED.evaluate("E[Z_<x>(u)]") == a * x + E(U_z)


def test_a_condition_on_a_root_variable():
    model = cs.SymbolicModel("Y = X*W + U_y")
    assert model.evaluate("TE(X=1, X=0; Y | W=3)") == 3
    assert same(model.evaluate("ETT(x, x*; Y)"), (x - r) * E(U_w))


def test_formulas_agree_with_the_same_model_as_tables():
    """Polynomials that stay in {0, 1}, with a coin as each variable's noise."""
    nonzero = 0
    for seed in range(30):
        rng = random.Random(seed)
        graph = random_graph(rng, 4, bidirected=0, latent=0, directed=0.7)
        equations, tables = {}, {}
        for name in graph.nodes:
            inputs = [*graph.parents[name], f"U_{name}"]
            p, *rest = map(Symbol, inputs[::-1])
            for q in rest:
                p = rng.choice([p * q, p + q - p * q, p + q - 2 * p * q])
            keys = product([0, 1], repeat=len(inputs))
            cells = [int(p.xreplace(dict(zip(map(Symbol, inputs), k, strict=True)))) for k in keys]
            equations[name], tables[name] = p, {"levels": [0, 1], "inputs": inputs, "table": cells}
        finite = cs.Model({f"U_{name}": ["2/3", "1/3"] for name in graph.nodes}, tables)
        model = cs.SymbolicModel(equations)
        effect = random_query(rng, graph, rng.choice(["NDE", "NIE", "SE", "PSE"]), literals=1)
        if effect.given or not hasattr(effect.outcome, "name"):
            continue
        query, unit = Expression(effect), finite.draw_units(1, seed)[0]
        assert model.evaluate(query, unit=unit) == finite.evaluate(query, unit=unit)
        average = model.evaluate(query).replace(E, lambda _: Rational(1, 3))
        assert average == finite.evaluate(query)
        nonzero += bool(average)
        if effect.kind == "SE":
            t, edges = effect.treatment, [e for path in effect.paths for e in pairwise(path)]
            usual = effect.reference.level
            total = f"TE({t}={1 - usual}, {t}={usual}; {effect.outcome.name})"
            modified = model.modified(t, usual, edges)
            assert same(modified.evaluate(total), model.evaluate(query))
    assert nonzero >= 5


def test_every_way_to_write_a_model_agrees():
    real = Symbol("a", real=True)
    for equations in (
        [Eq(Z, a * X + U_z), Eq(Y, b * X + c * Z + U_y)],
        {Z: a * X + U_z, "Y": "b*X + c*Z + U_y"},
        ["Z = a*X + U_z", Eq(Y, b * X + c * Z + U_y)],
        "\ufeff# Linear\r\n\r\nZ = a·X + U_z;  # mediator\r\n # outcome\r\n Y=b*X+c*Z+U_y\r\n",
    ):
        assert cs.SymbolicModel(equations).equations == LINEAR.equations
    both = cs.SymbolicModel({"Z": "a*X", "Y": real * Z})
    assert both.evaluate("TE(X=1, X=0; Y)") == real**2


def test_names_get_their_roles():
    model = cs.SymbolicModel("X = U + e_x; Y = B1*X + Age + U + v", exogenous="v", parameters="B1")
    assert model.graph == cs.Graph("X -> Y; Age -> Y; X <-> Y")
    assert (model.exogenous, model.parameters) == (("U", "U_age", "e_x", "v"), ("B1",))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-a^2 + a**-b**c", -(a**2) + a ** -(b**c)),
        ("a - b - c + a/b/c*d", a - b - c + a * d / (b * c)),
        ("0.1 + 2e-1", Rational(3, 10)),
        ("max(a, 0) * sqrt(b)", sympy.Max(a, 0) * sympy.sqrt(b)),
        ("lambda + I + S + exit(1)", sum(symbols("lambda I S")) + Function("exit")(1)),
    ],
)
def test_reading(text, expected):
    assert read_formula(text) == expected


@pytest.mark.parametrize(
    ("equations", "message"),
    [
        ("Y = 2X", r"column 6: .*needs its \*"),
        ("Y = X +\nZ = 1", "line 1, column 8: expected a number"),
        ("Y = (X", "brackets that match"),
        ("Y ~ X", "column 3"),
        ("", "expected an equation"),
        ("Y = __import__('os')", "has no meaning"),
        ("Y = X; Y = Z", "Y has two equations"),
        ("Y = X; X = Y", "the model has a cycle"),
        ("Y = X/0", "equation of Y is undefined"),
        ("Y = E(X)", "function called E"),
        ("Z = X; Y = Z(X + U)", "Z is both a function and a value"),
        ("Y = log(X, 2)", "one argument"),
        ("Y = 9**9**9**9", "limit"),
        ("Y = exp(1e900*log(9))", "limit"),
        ("Y = 2**(1e900 + a) * 2**-a", "limit"),
        ("Y = 1e999999999", "too long"),
        ("Y = " + "f(" * 5000 + "X" + ")" * 5000, "limit"),
        ({"Y": sympy.Integral(X * Z, (Z, 0, 1))}, "Integral"),
        ({"Y": None}, "equation of Y must be"),
        ([Eq(2 * Y, X)], "one symbol on the left"),
        (7, "an equation is text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_equations(equations, message):
    with pytest.raises(cs.CausalsymError, match=message):
        cs.SymbolicModel(equations)


@pytest.mark.parametrize(
    ("equations", "query", "values", "message"),
    [
        ("Y = a*A", "TE(a, a*; Y)", None, "both a value of A and a name"),
        ("Y = b*dose", "TE(dose=1, dose=0; Y)", None, "dose is a parameter"),
        ("Y = X*U", "Y_<x>(u) - E[Y_<x>]", None, "unit"),
        ("Y = X + U", "P(Y=1)", None, "use a finite Model"),
        ("X = U + U1; Y = X + U", "E[Y | x]", None, "condition on X"),
        ("Y = X", "E[Y_<X=yes>]", None, "is a word"),
        ("Y = X + U", "E[Y_<x>]", {"x": "U"}, "same in every unit"),
        ("Y = b*X", "E[Y_<x>]", {"bb": 1}, "did you mean b"),
        ("Z = 1/X; Y = 1/Z", "E[Y_<X=0>]", None, "undefined"),
        ("Y = X**X**X**X", "E[Y_<X=9>]", None, "limit"),
        (";".join(f"V{i + 1} = f(V{i}, V{i})" for i in range(40)), "E[V40]", None, "limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_questions(equations, query, values, message):
    with pytest.raises(cs.CausalsymError, match=message):
        cs.SymbolicModel(equations).evaluate(query, values)


def test_a_long_linear_chain():
    model = cs.SymbolicModel([f"V{i + 1} = a*V{i} + U{i}" for i in range(80)])
    assert model.evaluate("TE(V0=1, V0=0; V80)") == a**80


def test_a_product_without_its_star_is_not_taken_for_a_constant():
    with pytest.raises(cs.CausalsymError, match=r"cZ .* two readings: write c\*Z"):
        cs.SymbolicModel("Z = a*X + U_z; Y = b*X + 2*cZ + U_y")
    assert cs.SymbolicModel("Y = bX*X + U").evaluate("TE(X=1, X=0; Y)") == Symbol("bX")
    assert cs.SymbolicModel("Y = aY + X", parameters="aY").evaluate("TE(X=1, X=0; Y)") == 1


def test_other_spellings_of_equations_and_values():
    model = cs.SymbolicModel("Z := Max(X, 0); Y <- a*Abs(Z) + ln(X + 1)")
    assert model.evaluate("TE(X=1, X=0; Y)", {a: 10**400}) == 10**400 + sympy.log(2)
