import random

import pytest
import sympy

import causalsym as cs
from causalsym.errors import LimitError
from causalsym.language.diagram import Diagram
from causalsym.language.terms import Symbol
from causalsym.models.evaluation import evaluate
from causalsym.models.sampling import random_model

GRAPH = Diagram("XZY", [("X", "Z"), ("Z", "Y")], [("X", "Y")])
x, x_star, y = sympy.symbols("x x* y")


def value_in(model, exported):
    """Put the model's numbers in the place of the functions, going by their names."""
    numbers = {}
    for term in exported.atoms(sympy.core.function.AppliedUndef):
        head, _, rest = term.name.partition("|") if term.name[0] == "E" else ("", "", term.name)
        values = iter(term.args)
        filled = "".join(f"{c}={next(values)}" if c in "XYZ" else c for c in rest)
        tree = cs.parse(f"{head}|{filled}" if head else filled, GRAPH).tree
        numbers[term] = sympy.Rational(evaluate(model, tree))
    return exported.xreplace(numbers)


@pytest.mark.parametrize(
    "text",
    [
        "sum_<z> (E[Y | x, z] - E[Y | x*, z]) P(z | x*)",
        "sum_<z> P(z | x) sum_<x> P(y | x, z) P(x)",
        "(sum_<z> z P(z, y | do(x)) + 0.5) / (sum_<z> sum_<z> P(z | X=1))",
        "sum_<x'> 1[x' = x] P(x') - 1[0 = 1]",
    ],
)
def test_values_agree_with_an_exact_model(text):
    model = random_model(GRAPH, random.Random(1), 3)
    expression = cs.parse(text, GRAPH)
    counts = {sympy.Symbol(f"n_{name}"): 3 for name in "XYZ"}
    expanded = expression.to_sympy().subs({x: 2, x_star: 0, y: 1}).subs(counts).doit()
    values = {Symbol("X", "x"): 2, Symbol("X", "x*"): 0, Symbol("Y", "y"): 1}
    assert value_in(model, expanded) == sympy.Rational(evaluate(model, expression.tree, values))


def test_substitution_captures_no_bound_variable():
    exported = cs.parse("sum_<z> P(z | x)").to_sympy({"Z": 2})
    z, chance = sympy.Symbol("z"), sympy.Function("P(Z | X)")
    assert exported.free_symbols == {x}
    assert exported.subs(x, z).doit() == chance(0, z) + chance(1, z)


def test_effects_are_written_out():
    mean, nested = sympy.Function("E[Y | do(X)]"), sympy.Function("E[Y_<X, Z_<X>>]")
    assert cs.parse("NDE(x, x*; Y)", GRAPH).to_sympy() == nested(x, x_star) - mean(x_star)


def test_what_sympy_could_not_hold_is_refused():
    with pytest.raises(LimitError, match="sympy"):
        cs.parse("1 / (1 + " * 200 + "P(y)" + ")" * 200).to_sympy()
