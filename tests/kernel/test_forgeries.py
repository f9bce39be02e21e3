"""Forged proofs, each of which just one guard of the kernel stops."""

from dataclasses import replace
from fractions import Fraction

import pytest

import causalsym as cs
from causalsym.errors import ProofError
from causalsym.kernel.answers import check_formula, check_undefined
from causalsym.kernel.replay import OpenObligation, replay
from causalsym.kernel.shapes import Local
from causalsym.language import expressions as e
from causalsym.language.premises import Distribution, Premises, Question
from causalsym.language.proofs import Inside, Proof, Step
from causalsym.language.statements import Comparison, Equality
from causalsym.language.terms import Event, Expr, Literal, Setting, Symbol, Variable, World
from causalsym.rewriting.builder import start
from causalsym.syntax.derivations import with_assumptions
from causalsym.syntax.parser import parse_assumption, parse_distribution, parse_expression

BINARY = {"levels": {"X": (0, 1), "Y": (0, 1)}}
MONOTONE = {**BINARY, "monotone": (("X", "Y"),)}
BOW = "X -> Y; X <-> Y"
X, Y = Symbol("X", "x"), Symbol("Y", "y")
P_X, P_Y = (e.Probability((Event(Variable(s.variable), s),)) for s in (X, Y))


def tree(text):
    return text if isinstance(text, Expr) else parse_expression(text, None)


def given(graph=None, assume=(), **more):
    stated = [parse_assumption(text, None) for text in ([assume] if assume else [])]
    return with_assumptions(Premises(graph and cs.Graph(graph), **more), stated)


def chain(first, *steps):
    """Each step is a rule, perhaps a path of operands, and what stands there afterwards."""
    rewrite = start(tree(first))
    for rule, *path, new in steps:
        part = rewrite.end
        for position in path:
            part = part.operands[position]
        rewrite = rewrite.at(path, Proof(part, tree(new), (Step(rule, part, tree(new)),)))
    return rewrite


FALSE_STEPS = [
    ("no such rule", "P(y)", "P(x)", {}),
    ("definition", "P(y)", "P(x)", {}),
    ("definition", "TE(x, x*; Y)", "E[Y_<x>]", {}),
    # Algebra.
    ("algebra", "P(y | x)", "P(y, x) / P(x)", {}),
    ("algebra", "1 / (P(x) - P(x))", "1", {}),
    ("algebra", "1[x = 0] (1 / 1[x = 0])", "1", {}),
    ("algebra", "1[x = 0] (1 / (2 1[x = 0]))", "0.5", {}),
    ("algebra", "sum_<x> P(y)", "P(y)", {}),
    ("algebra", "P(x) sum_<x> P(y, x)", "sum_<x> P(x) P(y, x)", {}),
    ("algebra", "(sum_<x> P(x)) sum_<x> P(y, x)", "sum_<x> P(x) P(y, x)", {}),
    ("algebra", "sum_<x> P(x, x')", "sum_<x'> P(x', x')", {}),
    ("algebra", "sum_<x> P(y)", "sum_<z> P(y)", {}),
    ("algebra", "sum_<x> P(y, x)", "sum_<x'> P(x')", {}),
    ("algebra", "sum_<x, x'> P(x) P(y, x')", "sum_<x> P(x) P(y, x)", {}),
    ("algebra", "sum_<x> (P(x) / (sum_<y> P(y, x)))", "sum_<x> P(x)", {}),
    ("algebra", "1[x = x']", "0", {}),
    ("algebra", "1[x = 0]", "0", {}),
    ("chain rule", "P(y | x)", "P(x | y)", {}),
    # Total probability.
    ("total probability", "P(y)", "P(y, x)", {}),
    ("total probability", "P(y)", "sum_<x> P(y | x)", {}),
    ("total probability", "P(y)", "sum_<x> P(y, x | z)", {}),
    ("total probability", "P(y, z)", "sum_<x> P(y, x)", {}),
    ("total probability", "P(y)", "sum_<x> P(y, x, z)", {}),
    ("total probability", "P(y)", "sum_<x, z> P(y, x)", {}),
    ("total probability", "P(y)", "sum_<x> P(y, x, X_<z>=x)", {}),
    ("total probability", "P(y)", "sum_<x> P(y, x')", {}),
    ("total probability", "P(y_<x>)", "sum_<x> P(y_<x>, x)", {}),
    ("total probability", "1", "sum_<x> P(x | Y_<x>=y)", {}),
    ("total probability", "1", "sum_<x> P(X_<x>=x)", {}),
    ("total probability", "1", "sum_<x, y> P(X_<y>=x, Y_<x>=y)", {}),
    ("total probability", "1", "sum_<x> P(Y=x:X)", {}),
    ("total probability", "P(y)", "sum_<x> P(z | x) P(x)", {}),
    ("total probability", "P(y | z)", "sum_<x> P(y | x, z) P(x)", {}),
    ("total probability", "P(y | z)", "sum_<x> P(y | x, w) P(x | z)", {}),
    ("total probability", "P(y)", "sum_<x> P(x) x", {}),
    # Indicators and levels.
    ("indicator", "sum_<x> 1[x = x'] P(x)", "P(x*)", {}),
    ("indicator", "sum_<x> 1[x = x] P(x)", "P(x)", {}),
    ("indicator", "sum_<x> 1[x = z:Z]", "1", {}),
    ("levels", "sum_<x> P(x)", "P(X=0) + P(X=1)", {}),
    ("indicator", "sum_<x> 1[x = x'] P(x)", "sum_<x> P(x')", {}),
    ("indicator", "sum_<x> 1[x = 0] P(x)", "P(X=1)", {}),
    ("levels", "sum_<x> P(x)", "P(X=0)", BINARY),
    ("levels", "sum_<x> P(x)", "2 sum_<x> P(x)", BINARY),
    ("complement", "P(X=0)", "1 - P(X=0) - P(X=1)", BINARY),
    ("levels", "sum_<x> P(x)", "P(x') + P(x*)", BINARY),
    ("levels", "sum_<x> P(x)", "P(x') + P(x*)", {"levels": {"X": (0, 1, 2)}, "assume": "x' != x*"}),
    ("levels", "sum_<x> P(x)", "P(X=z:Z) + P(X=z*:Z)", {**BINARY, "assume": "z != z*"}),
    ("complement", "P(X=0)", "1 - P(X=1)", {}),
    ("complement", "P(X=0, y)", "1 - P(X=1, y)", BINARY),
    ("complement", "P(x)", "1 - P(X=0) - P(X=1)", BINARY),
    # The do-calculus.
    ("rule 1", "P(y | x)", "P(y)", {"graph": "X -> Y"}),
    ("rule 1", "P(y | x)", "P(y)", {"graph": "Y -> X"}),
    ("rule 1", "P(y | x)", "P(y)", {"graph": "X <-> Y"}),
    ("rule 1", "P(y | x)", "P(y)", {"graph": "{A B C D} -> Y; X -> Z -> Y"}),
    ("rule 1", "P(x | y)", "P(x)", {"graph": "{A B C D} -> Y; X -> Z -> Y"}),
    ("rule 1", "P(y | x)", "P(y)", {}),
    ("rule 1", "2 P(y | x)", "P(y)", {"graph": "X; Y"}),
    ("rule 1", "P(y | x, z)", "P(y | z)", {"graph": "X -> W -> Z; Y -> W"}),
    ("rule 1", "P(y | x)", "P(z)", {"graph": "X; Y; Z"}),
    ("rule 1", "P(y | x, z)", "P(y | z')", {"graph": "X; Z -> Y"}),
    ("rule 1", "P(y | x, do(z))", "P(y)", {"graph": "X; Z -> Y"}),
    ("rule 1", "P(y, y' | x)", "P(y')", {"graph": "X; Y"}),
    ("rule 1", "P(y_<z> | x)", "P(y)", {"graph": "X; Z -> Y"}),
    ("rule 1", "P(y | x)", "P(y)", {"assume": "Y ⫫ X | Z"}),
    ("rule 2", "P(y | do(x))", "P(y | x)", {"graph": BOW}),
    ("rule 2", "P(y | do(x))", "P(y | x')", {"graph": "X -> Y"}),
    ("rule 2", "P(y | do(x, z))", "P(y | x, do(z'))", {"graph": "X -> Y; Z -> Y"}),
    ("rule 3", "P(y | do(x))", "P(y)", {"graph": "X -> Y"}),
    ("rule 3", "P(y | do(x), z)", "P(y)", {"graph": "X; Z -> Y"}),
    ("rule 3", "P(y | do(x, z))", "P(y | do(z'))", {"graph": "X; Z -> Y"}),
    ("rule 3", "P(y | do(x), w)", "P(y | w)", {"graph": "X -> W; X <-> Y"}),
    ("rule 3", "P(y | do(x), w)", "P(y | w)", {"assume": "(Y ⫫ X | W) in G_<in(X)>"}),
    ("rule 3", "P(y | do(z), w)", "P(y | w)", {"graph": "Z -> W; Z -> Y", "assume": "Y ⫫ Z | W"}),
    *[
        ("rule 3, rule 2", "P(y | do(x, z))", right, {"graph": graph})
        for right, graph in (
            ("P(y | x)", "X -> Y; Z -> Y"),
            ("P(y | x)", f"{BOW}; Z"),
            ("P(y | x)", "Z -> X -> Y; Z <-> Y"),
            ("P(y | x')", "X -> Y; Z"),
            ("P(y' | x)", "X -> Y; Z"),
            ("P(y | x, w)", "X -> Y; W -> Y; Z"),
            ("P(y | x, do(w))", "X -> Y; W -> Y; Z"),
        )
    ],
    ("rule 3, rule 2", "P(y | do(x, z), w)", "P(y | x, w)", {"graph": "X -> Y; Z -> W; Z <-> Y"}),
    ("rule 3, rule 2", "P(y | do(x, z), w)", "P(y | x)", {"graph": "X -> Y; W -> Y; Z"}),
    # Consistency, with a graph and without.
    *[
        ("consistency", left, right, {"graph": "L -> {X M Y}; X -> H -> M -> Y; X -> Y"})
        for left, right in (
            ("P(y_<x> | M_<x>=m, l)", "P(y_<x> | m, l)"),
            ("P(y_<x> | l)", "P(y_<x> | l')"),
            ("P(y_<x> | l, l')", "P(y_<x> | l')"),
            ("P(y_<x>, l, l')", "P(y_<x>, l')"),
            ("P(y_<x, l'> | l)", "P(y_<x> | l)"),
            ("P(y_<x> | x, l)", "P(y' | x, l)"),
            ("P(y_<x>, m | x, l)", "P(y | x, l)"),
            ("P(y | x, l)", "1[y = y'] P(y | x, l)"),
            ("P(Y_<X=L_<>>=y | l)", "P(y | l)"),
            ("E[Y_<x, M_<x*>> | m, l]", "E[Y_<x, m> | m, l]"),
        )
    ],
    ("consistency", "P(x) + 1", "1", {"graph": "X"}),
    ("consistency", "P(y_<x>)", "P(y)", {"graph": "X -> Z -> Y"}),
    ("consistency", "P(y_<x>)", "P(y)", {}),
    ("consistency", "P(y_<x> | x')", "P(y | x')", {}),
    ("consistency", "P(y_<x, Z_<x*>>)", "P(y_<x>)", {}),
    ("consistency", "P(y | x)", "P(y)", {}),
    ("consistency", "P(y, x | x)", "P(y, x)", {"graph": "X -> Y"}),
    ("consistency", "P(y, x)", "P(y', x)", {"graph": "X -> Y"}),
    ("consistency", "P(x, x')", "P(x)", {"graph": "X"}),
    ("consistency", "P(x, x')", "0", {"graph": "X"}),
    ("consistency", "P(x, x')", "0", {}),
    ("consistency", "P(X=0, Y=1)", "0", {}),
    ("consistency", "P(X=0, X=1)", "P(y)", {}),
    ("consistency", "E[Y | X=0, X=1]", "0", {}),
    ("consistency", "P(x)", "1", {"graph": "X"}),
    ("consistency", "P(x)", "1", {}),
    ("consistency", "P(X_<x>=x)", "2", {}),
    ("consistency", "P(y_<x> | x_<w>)", "P(y_<w> | x_<w>)", {}),
    ("consistency", "P(x)", "2 P(x)", {"graph": "X"}),
    ("consistency", "P(x | x)", "1[x = x']", {"graph": "X"}),
    ("consistency", "P(y | X=0, X=1)", "P(y | Y=0, Y=1)", {"graph": "X; Y"}),
    ("consistency", "E[Y_<x>]", "x", {"graph": "X -> Y"}),
    ("consistency", "E[X | x]", "x'", {"graph": "X"}),
    # Independence.
    ("independence", "P(y | x)", "P(y)", {}),
    ("independence", "P(y_<x> | x')", "P(y_<x>)", {"graph": BOW}),
    ("independence", "P(y_<x> | x')", "P(y_<x>)", {"graph": "U -> X -> Y; U -> Y"}),
    ("independence", "P(y_<x> | x')", "P(y_<x>)", {"graph": "U -> X -> Y; V -> Y; U <-> V"}),
    ("independence", "P(y | x)", "P(y)", {"graph": "X -> Z -> Y"}),
    ("independence", "P(y | x, z)", "P(y | z)", {"graph": "X -> Z; Y -> Z"}),
    ("independence", "P(y_<x>, y'_<x*>)", "P(y_<x>) P(y'_<x*>)", {"graph": "X -> Y"}),
    ("independence", "P(y | x, Z=0, Z=1)", "P(y | Z=0, Z=1)", {"graph": "X -> Y; Z"}),
    ("independence", "P(y | x)", "P(z)", {"graph": "X; Y; Z"}),
    ("independence", "P(y | x)", "P(y | z)", {"graph": "X; Z -> Y"}),
    ("independence", "P(x, y, z)", "P(x) P(y)", {"graph": "X; Y; Z"}),
    ("independence", "P(x, y)", "2 P(x) P(y)", {"graph": "X; Y"}),
    ("independence", "P(x, y | z)", "P(x) P(y)", {"graph": "Z -> X; Z -> Y"}),
    ("independence", "P(y_<x> | x', k)", "P(y_<x> | k)", {"graph": "K -> L -> {X Y}; X -> Y"}),
    ("independence", "P(y_<x> | x', l)", "P(y_<x> | l)", {"graph": "X -> Y; X <-> L; L <-> Y"}),
    ("independence", "P(y_<x> | x', l)", "P(y_<x> | l)", {"graph": "A -> {X L}; B -> {L Y}"}),
    ("independence", "P(y_<x> | l)", "P(y_<x>)", {"graph": "L -> H -> Y; X -> H"}),
    ("independence", "P(y_<x> | x', m)", "P(y_<x> | m)", {"graph": "X -> M -> Y"}),
    ("independence", "P(Y_<X=L_<>>=y | l)", "P(Y_<X=L_<>>=y)", {"graph": "L; X -> Y"}),
    # Assumptions.
    ("assumption", "P(y | x)", "P(y)", {}),
    ("assumption", "P(y | x)", "P(y)", {"assume": "Y ⫫ Z"}),
    ("assumption", "P(y | x)", "P(y)", {"assume": "Z ⫫ X"}),
    ("assumption", "P(y | x)", "P(y)", {"assume": "Y ⫫ X | Z"}),
    ("assumption", "P(y | x, z)", "P(y | z)", {"assume": "Y ⫫ X"}),
    ("assumption", "P(y | x)", "P(y)", {"assume": "(Y ⫫ X) in G_<out(X)>"}),
    ("assumption", "P(y | x)", "P(y)", {"assume": "(Y ⫫ X) in G_<in(X)>"}),
    ("assumption", "P(x, y, z)", "P(x) P(y) P(z)", {"assume": "X ⫫ Y, Z"}),
    ("assumption", "P(y)", "P(x)", {"assume": "P(y) = P(z)"}),
    ("assumption", "P(y)", "P(x)", {"assume": "P(z) = P(x)"}),
    ("assumption", "P(y)", "P(z)", {"assume": "(x P(y)) / x = P(z)"}),
    # Monotonicity.
    ("monotonicity", "P(Y_<X=1>=0, Y_<X=0>=1)", "0", BINARY),
    ("monotonicity", "P(Y_<X=1>=0, Y_<X=0>=1)", "1", MONOTONE),
    ("monotonicity", "P(Y_<X=1>=1, Y_<X=0>=0)", "0", MONOTONE),
    ("monotonicity", "P(Y_<X=1>=0, Y_<X=0>=0)", "0", MONOTONE),
    ("monotonicity", "P(Y_<x>=0, Y_<x*>=1)", "0", {**MONOTONE, "assume": "x != x*"}),
    ("monotonicity", "P(Y_<X=1, z>=0, Y_<X=0>=1)", "0", MONOTONE),
    (
        "monotonicity",
        "P(Y_<X=z:Z>=0, Y_<X=z*:Z>=1)",
        "0",
        {"monotone": (("X", "Y"),), "assume": "z > z*"},
    ),
    # Relations, max and min in the algebra.
    ("algebra", "1[y > 0]", "1[0 > y]", {}),
    ("algebra", "1[y >= 0]", "1 - 1[y > 0]", {}),
    ("algebra", "1[y > y]", "1", {}),
    ("algebra", "1[y + 0 > 0]", "0", {}),
    ("algebra", "1[1 > 2]", "1", {}),
    ("algebra", "max(y, 0)", "min(y, 0)", {}),
    ("algebra", "max(1, 2)", "1", {}),
    ("algebra", "sum_<y> 1[y > 0] P(y)", "1[y > 0] sum_<y> P(y)", {}),
    ("algebra", "sum_<y> max(y, 0) P(y)", "max(y, 0) sum_<y> P(y)", {}),
    # One variable with two values, with no graph.
    ("consistency", "P(y, y', x)", "1[y = y'] P(x)", {}),
    ("consistency", "P(y, x)", "1[y = y'] P(y, x)", {}),
    ("consistency", "P(y, Y_<x>=y')", "1[y = y'] P(y)", {}),
    # Inequalities: each surplus may be negative, or 0 where the inequality is strict.
    *[
        ("inequality", f"1[θ + ({surplus}) >= θ]", "1", {})
        for surplus in (
            *("y", "θ", "-P(y)", "P(y) + y", "P(y) - P(x)", "1 - y", "1 - E[Y]", "2 - 3 P(y)"),
            *("y y y", "y x", "y / P(x)", "P(x) / y", "sum_<y> y P(y)", "min(y, 1)"),
            *("max(y, x) - θ", "min(y, x) - y", "y - max(y, x)", "θ - min(y, x)"),
            *("1[y > x] (x - y)", "1[(y) != x] (y - x)", "1[y > x] + (y - x)"),
        )
    ],
    *[
        ("inequality", f"1[θ + ({surplus}) > θ]", "1", {})
        for surplus in ("0", "y y", "P(x, x')", "1[y > 0]", "1 - P(y | y')", "min(1, y y)")
    ],
    ("inequality", "1[θ + P(x) > θ]", "1", {"exempt": ("X",)}),
    ("inequality", "1[θ + P(x) >= y]", "1", {}),
    ("inequality", "1[θ + P(x) = θ]", "1", {}),
    ("inequality", "1[θ + P(x) >= θ]", "0", {}),
    ("inequality", "1[0 + θ > 0]", "1", {"assume": "θ >= 0"}),
    ("inequality", "1[0 + θ >= 0]", "1", {"assume": "θ != 0"}),
    ("inequality", "1[0 + (E[Y] - θ) >= 0]", "1", {"assume": "θ >= E[Y]"}),
    *[
        ("inequality", f"1[0 + ({surplus}) >= 0]", "1", premises)
        for premises in ({"assume": "Y_<X=1> >= Y_<X=0>"}, MONOTONE)
        for surplus in (
            "y - y'",
            "(y - y') P(Y_<X=1>=y)",
            "(y' - y) P(Y_<X=1>=y, Y_<X=0>=y')",
            "(y - y') P(Y_<x>=y, Y_<x'>=y')",
            "(y - y') P(Y_<X=1, Z=0>=y, Y_<X=0, Z=1>=y')",
            "(y - y') P(Y_<X=1>=y) P(Y_<X=0>=y')",
        )
    ],
    ("inequality", "1[0 + (y - y') P(Z_<X=1>=y:Y, Z_<X=0>=y':Y) >= 0]", "1", MONOTONE),
    (
        "inequality",
        "1[0 + (z - z') P(Y_<X=1>=z:Z, Y_<X=0>=z':Z) >= 0]",
        "1",
        {**MONOTONE, "levels": {"X": (0, 1), "Y": ("low", 2, 1)}},
    ),
    # Max and min.
    ("extremes", "1 + θ max(x, y)", "max(1 + θ x, 1 + θ y)", {}),
    ("extremes", "1 - 2 max(x, y)", "max(1 - 2 x, 1 - 2 y)", {}),
    ("extremes", "1 + 2 max(x, y)", "min(1 + 2 x, 1 + 2 y)", {}),
    ("extremes", "1 + 2 max(x, y)", "max(1 + 2 x, 1 + 2 x)", {}),
    ("extremes", "1 + 2 max(x, y) + 1", "max(1 + 2 x, 1 + 2 y)", {}),
    # Substitution.
    ("substitution", "1[(θ) = y] (θ + 1 + 1)", "1[(θ) = y] (y + 1)", {}),
    ("substitution", "1[θ > y] θ", "1[θ > y] y", {}),
    ("substitution", "1[(θ) = y] θ", "1[(θ) = x] y", {}),
    ("substitution", "1[(θ) = y] (θ + 1)", "1[(θ) = y] (y + 2)", {}),
    ("substitution", "1[(θ) = y] (θ + 1)", "1[(θ) = y] (y * 1)", {}),
    ("substitution", "1[(θ) = y] (sum_<y> y P(y))", "1[(θ) = y] (sum_<y> θ P(y))", {}),
    # What always holds, and an independence at one value.
    ("assumption", "1[θ > 0]", "1", {"assume": "θ >= 0"}),
    ("assumption", "1[θ > 0]", "P(y)", {"assume": "θ > 0"}),
    ("assumption", "1[y >= 0]", "1", {"assume": "Y_<x> >= 0"}),
    ("assumption", "1[y >= 0] P(Y_<X=0>=y)", "P(Y_<X=0>=y)", {"assume": "Y_<X=1> >= 0"}),
    ("assumption", "1[y >= 0] P(Y_<X=1>=y)", "P(y)", {"assume": "Y_<X=1> >= 0"}),
    ("assumption", "P(y | z, X=0)", "P(y | X=0)", {"assume": "Y ⫫ Z | X=1"}),
    ("assumption", "P(y | z, x)", "P(y | x)", {"assume": "Y ⫫ Z | X=1"}),
    ("assumption", "P(y | z)", "P(y)", {"assume": "Y ⫫ Z | X=1"}),
    # The names fit, but not the subscripts.
    ("assumption", "P(y | x)", "P(y)", {"assume": "Y_<x> ⫫ X"}),
    ("assumption", "P(Y_<X=0>=y | x)", "P(Y_<X=0>=y)", {"assume": "Y_<X=1> ⫫ X"}),
    ("assumption", "P(y | x, z)", "P(y | z)", {"assume": "Y ⫫ X | Z_<x>"}),
    ("monotonicity", "P(Z_<X=1>=0, Z_<X=0>=1)", "0", MONOTONE),
]


@pytest.mark.parametrize(("rule", "left", "right", "premises"), FALSE_STEPS)
def test_a_false_step_is_refused(rule, left, right, premises):
    for ends in ((left, right), (right, left)):
        with pytest.raises(ProofError, match="step 1"):
            replay(chain(ends[0], (rule, ends[1])), given(**premises))


@pytest.mark.parametrize(
    ("rule", "left", "right", "premises"),
    [
        ("algebra", "1[y >= 0]", "1 - 1[0 > y]", {}),
        ("consistency", "P(y, y', x)", "1[y = y'] P(y, x)", {}),
        ("rule 3, rule 2", "P(y | do(x, z), w)", "P(y | x, w)", {"graph": "W -> X -> Y -> Z"}),
        ("rule 2", "P(Y_<x, z>=y | W_<z, x>=w)", "P(y | x, z, w)", {"graph": "{X Z} -> W -> Y"}),
        ("consistency", "P(y_<x, z>)", "P(y_<z, x>)", {}),
        ("algebra", "P(y_<x, z>) + P(y_<z, x>)", "2 P(y_<z, x>)", {}),
        ("total probability", "P(y_<x, z>)", "sum_<w> P(y_<z, x>, w)", {}),
        ("independence", "P(y_<x, z> | w)", "P(y_<z, x>)", {"graph": "{X Z} -> Y; W"}),
        ("consistency", "P(y_<x>, l, l')", "1[l = l'] P(y_<x>, l)", {"graph": "L -> X -> Y"}),
        ("consistency", "P(y_<x, l> | l)", "P(y_<x> | l)", {"graph": "L -> {X Y}; X -> Y"}),
        ("consistency", "P(Y_<X=L_<>>=y | L=1)", "P(Y_<X=1>=y | L=1)", {"graph": "L; X -> Y"}),
        ("exclusion", "P(y_<x> | l)", "P(y | do(x), l)", {"graph": "L -> {X Y}; X -> Y"}),
        ("independence", "P(y_<x> | x', l)", "P(y_<x> | l)", {"graph": "K -> L -> {X Y}; X -> Y"}),
        ("inequality", "1[θ + ((max(y, x) - y) + 1[y > x] (y - x) + y y) >= θ]", "1", {}),
        ("inequality", "1[θ + P(x) > θ]", "1", {}),
        ("inequality", "1[0 + (y - y') P(Y_<X=1>=y, Y_<X=0>=y') >= 0]", "1", MONOTONE),
        ("extremes", "1 - 2 max(x, y)", "min(1 - 2 x, 1 - 2 y)", {}),
        ("substitution", "1[(θ) = y] (θ + 1)", "1[(θ) = y] (y + 1)", {}),
        ("assumption", "1[y >= 0] P(Y_<X=1>=y)", "P(Y_<X=1>=y)", {"assume": "Y_<X=1> >= 0"}),
        ("assumption", "P(y | z, X=1)", "P(y | X=1)", {"assume": "Y ⫫ Z | X=1"}),
    ],
)
def test_the_true_neighbours_of_those_steps_are_accepted(rule, left, right, premises):
    assert replay(chain(left, (rule, right)), given(**premises)).proof.end is tree(right)


DEFIER = "Y_<X=1>=0, Y_<X=0>=1"
LOST_VALUES = [
    # A divisor comes in and goes out again.
    *[
        ({}, "0", ("algebra", f"0 / (sum_<x'> {body})"), ("algebra", "1 - 1"))
        for body in ("1[P(x') > P(x)] P(x')", "1[P(x') = P(y)] P(x')", "1[P(x') = P(x)] P(x', x*)")
    ],
    ({}, "0", ("algebra", "0 / (sum_<x'> 1[(x') = z] P(x'))"), ("algebra", "1 - 1")),
    # That one sum is not 0 says nothing of a smaller event, another stratum or signed weights.
    *[
        ({}, f"0 / (sum_<x> {known})", ("algebra", f"0 / (sum_<x> {new})"), ("algebra", "1 - 1"))
        for known, new in [
            ("1[x > 0] P(x)", "1[x > 0] P(x, y_<z>, z')"),
            ("1[x > 0] P(x, y)", "1[x > 1] P(x)"),
            ("x P(x, y)", "x P(x)"),
        ]
    ],
    ({}, "0", ("algebra", "0 max(1, 1 / x)"), ("algebra", "1 - 1")),
    (
        {},
        "1",
        ("inequality", "1[θ + (1 / x) (1 / x) >= θ]"),
        ("inequality", "1"),
        ("algebra", "2 - 1"),
    ),
    ({}, "1", ("algebra", "P(x, x') / P(x, x')"), ("algebra", "2 - 1")),
    ({}, "1", ("algebra", "x / x"), ("algebra", "2 - 1")),
    ({}, "1", ("algebra", "(P(x) - P(y)) / (P(x) - P(y))"), ("algebra", "2 - 1")),
    ({}, "1", ("algebra", "(1 + E[Y]) / (1 + E[Y])"), ("algebra", "2 - 1")),
    ({}, "1", ("algebra", "(2 x) / (2 x)"), ("algebra", "2 - 1")),
    ({}, "1", ("algebra", "TE(x, x*; Y) / TE(x, x*; Y)"), ("algebra", "2 - 1")),
    ({}, "1", ("algebra", "P(y_<x>, x') / P(y_<x>, x')"), ("algebra", "2 - 1")),
    ({}, "1", ("algebra", "P(y_<Z_<x>>, x') / P(y_<Z_<x>>, x')"), ("algebra", "2 - 1")),
    (
        {},
        "P(y_<A=L_<>>)",
        ("algebra", "P(y_<A=L_<>>) P(y_<A=L_<>>, a) (1 / P(y_<A=L_<>>, a))"),
        ("algebra", "1 P(y_<A=L_<>>)"),
    ),
    (BINARY, "1", ("algebra", "P(X=z:Z) / P(X=z:Z)"), ("algebra", "2 - 1")),
    ({"exempt": ("X",)}, "1", ("algebra", "P(x) / P(x)"), ("algebra", "2 - 1")),
    ({}, "0", ("algebra", "P(y | x, x') - P(y | x, x')"), ("algebra", "1 - 1")),
    ({}, "0", ("algebra", "TE(z, z*; Y | x, x') - TE(z, z*; Y | x, x')"), ("algebra", "1 - 1")),
    # The ends have a value for less than the middle needs.
    ({}, "0 / x", ("algebra", "0 / x'"), ("algebra", "0")),
    ({}, "0 / (1 + x)", ("algebra", "0 / x"), ("algebra", "0")),
    ({}, "2 (1[x = x'] sum_<x> (0 / x))", ("algebra", "sum_<x> (0 / x)"), ("algebra", "0")),
    ({}, "0 / P(x, x')", ("algebra", "0 / P(x, x', x*)"), ("algebra", "0")),
    ({}, "0 / x", ("algebra", "sum_<x> (0 / x)"), ("algebra", "0")),
    ({}, "1[z = z'] (0 / x)", ("algebra", "0 / x"), ("algebra", "0")),
    ({}, "1[x = x'] sum_<x> (0 / x)", ("algebra", "sum_<x> (0 / x)"), ("algebra", "0")),
    (
        {},
        "sum_<x> (1[x = x'] (0 / x))",
        ("algebra", "0 (1[x = x'] sum_<x> (0 / x))"),
        ("algebra", "0"),
    ),
    ({}, "0 P(y | x, x')", ("algebra", "0 / P(x, x')"), ("algebra", "0")),
    # Only an indicator excuses a division, and only its own weight a condition.
    ({}, "1", ("algebra", "P(x, x') (1 / P(x, x'))"), ("algebra", "2 - 1")),
    ({}, "0", ("algebra", "P(x, x') (0 / P(y | x, x')) P(y | x, x')"), ("algebra", "1 - 1")),
    ({}, "0", ("algebra", "P(x, x*) P(y | x, x') - P(y | x, x') P(x, x*)"), ("algebra", "1 - 1")),
    (
        {},
        "0",
        ("algebra", "P(x, x') (sum_<x> P(y | x, x')) - (sum_<x> P(y | x, x')) P(x, x')"),
        ("algebra", "1 - 1"),
    ),
    (
        {},
        "0",
        ("algebra", "P(y | x, x') P(z | x, x') - P(z | x, x') P(y | x, x')"),
        ("algebra", "1 - 1"),
    ),
    # A step inside a product takes away what excused another factor, or turns it into a division.
    (BINARY, "1[x = 0] (0 / x)", ("algebra", 0, "1[x = 0] + 0"), ("algebra", "0")),
    (
        {},
        "z P(y | x, x')",
        ("chain rule", 1, "P(y, x, x') / P(x, x')"),
        ("chain rule", "z P(y | x', x)"),
    ),
    (
        {},
        "z P(y | x, x')",
        ("chain rule", "z P(y | x', x)"),
        ("chain rule", 1, "P(y, x, x') / P(x, x')"),
        ("chain rule", "P(y | x', x) z"),
    ),
    (
        {},
        "P(y | x', x) z",
        ("chain rule", "z (P(y, x, x') / P(x, x'))"),
        ("chain rule", 1, "P(y | x, x')"),
    ),
    ({}, "0", ("algebra", "0 / (2 + 1)"), ("algebra", 1, "(3 x) / x"), ("algebra", "1 - 1")),
    ({}, "0", ("algebra", "0 / (x / x)"), ("algebra", 1, "1"), ("algebra", "1 - 1")),
    (
        {"graph": "X; Y"},
        "1[x = x'] P(y | x)",
        ("consistency", "P(y | x, x')"),
        ("consistency", "1[x' = x] P(y | x)"),
    ),
    (
        MONOTONE,
        "1",
        ("algebra", f"P({DEFIER}) / P({DEFIER})"),
        ("monotonicity", 0, "0"),
        ("algebra", "0"),
    ),
]


@pytest.mark.parametrize("case", LOST_VALUES)
def test_no_chain_passes_through_a_line_that_may_have_no_value(case):
    premises, *steps = case
    with pytest.raises(OpenObligation):
        replay(chain(*steps), given(**premises))


@pytest.mark.parametrize(
    "steps",
    [
        ("1", ("algebra", "P(x, y) / P(x, y)"), ("algebra", "2 - 1")),
        ("1", ("algebra", "P(y_<x>, x) / P(y_<x>, x)"), ("algebra", "2 - 1")),
        ("0 / x", ("algebra", "(0 x) / (x x)"), ("algebra", "0")),
        (
            "0 / (sum_<x> 1[x > 0] P(x, y))",
            ("algebra", "0 / (sum_<x> 1[x > 0] P(x))"),
            ("algebra", "0"),
        ),
        ("0", ("algebra", "P(x, x') P(y | x, x') - P(y | x, x') P(x, x')"), ("algebra", "1 - 1")),
    ],
)
def test_a_divisor_may_pass_where_positivity_or_an_end_or_its_weight_covers_it(steps):
    assert replay(chain(*steps), given()).proof.end is tree(steps[-1][-1])


def test_a_theorem_says_what_is_left_to_show():
    assert not replay(chain("P(y | x)", ("chain rule", "P(y, x) / P(x)")), given()).may_be_empty
    for proof, premises in [
        (chain("x / x", ("algebra", "1")), given()),
        (chain("1", ("algebra", "x / x")), given()),
        (chain("1"), given(assume="x != x")),
        (chain("1[0 + P(Y=-1) > 0]", ("inequality", "1")), given(assume="Y_<x> >= 0")),
        (chain("P(y | x)", ("algebra", "1 P(y | x)")), given(assume="P(X=1) = 0")),
    ]:
        assert replay(proof, premises).may_be_empty


SUM = e.Add((P_X, P_Y))
TWICE = start(P_X).by("algebra", e.Product((e.ONE, P_X)))


@pytest.mark.parametrize(
    "proof",
    [
        Proof(P_X, P_Y),
        Proof(P_X, TWICE.end, (Step("algebra", TWICE.end, TWICE.end),)),
        Proof(SUM, e.Add((P_X, TWICE.end)), (Inside(SUM, e.Add((P_X, TWICE.end)), ((1, TWICE),)),)),
        Proof(SUM, e.Add((TWICE.end, P_X)), (Inside(SUM, e.Add((TWICE.end, P_X)), ((0, TWICE),)),)),
        Proof(
            SUM,
            e.Product((TWICE.end, P_Y)),
            (Inside(SUM, e.Product((TWICE.end, P_Y)), ((0, TWICE),)),),
        ),
        start(SUM).at([0], Proof(P_X, P_Y)),
    ],
)
def test_steps_must_join_up(proof):
    with pytest.raises(ProofError):
        replay(proof, given())


def test_a_side_condition_says_nothing_of_a_summed_symbol():
    proof = chain("sum_<x> P(x, x*)", ("consistency", 0, "0"))
    with pytest.raises(ProofError, match="a sum binds"):
        replay(proof, given("X", "x != x*"))


class Maximum(Expr, operands=("parts",)):
    parts: tuple[Expr, ...]


@pytest.mark.parametrize(
    ("line", "premises"),
    [
        ("P(X=5)", BINARY),
        ("P(y_<X=5>)", BINARY),
        ("1[x = 5]", BINARY),
        ("TE(X=5, X=0; Y)", BINARY),
        ("P(x_<X=Z_<Z=2>>)", {"levels": {"X": (0, 1), "Z": (2, 3)}}),
        ("P(y_<X=z:Z>)", BINARY),
        ("P(z)", {"graph": "X"}),
        ("P(x_<z>)", {"graph": "X"}),
        ("sum_<z> 1", {"graph": "X"}),
        ("E[Y]", {"levels": {"Y": ("no", "yes")}}),
        ("y", {"levels": {"Y": ("no", "yes")}}),
        ("E[Y] P(Y=yes)", {}),
        ("P(X=low)", {"monotone": (("X", "Y"),)}),
        ("P(X=low)", {"assume": "x > x*"}),
        ("1", {**BINARY, "assume": "x > 0.5"}),
        ("1", {"assume": "Y ⫫ X | Y"}),
        ("1", {"graph": "X; Y", "assume": "(Y ⫫ X) in G_<in(Z)>"}),
        ("1", {"graph": "X", "levels": {"Z": (0, 1)}}),
        ("1", {"levels": {"X": (0,)}}),
        ("1", {"levels": {"X": ("a", "a")}}),
        ("1", {"levels": {"X": (1, 0)}}),
        ("1", {"monotone": (("X", "X"),)}),
        ("1", {"graph": "X; U [latent]", "available": (Distribution(("U",)),)}),
        ("1", {"graph": "X", "available": (Distribution(("X",), ("X",)),)}),
        (P_Y, {"graph": "X"}),
        ("P(Y_<z>=y)", {"graph": "X -> Y"}),
        (e.Probability((Event(Variable("X"), Local("X", "1.1")),)), {"graph": "X"}),
        (e.Sum((Y,), P_X), {"graph": "X"}),
        (e.Sum((X, X), P_X), {}),
        (e.Sum((), P_X), {}),
        (e.Probability(()), {}),
        (e.Add(()), {}),
        (e.Number(Fraction(-7)), {}),
        (Local("X", "1.1"), {}),
        (Maximum((P_X, P_Y)), {}),
        (e.Add((P_X, Literal(1))), {}),
        (e.Expectation(Variable("Y", World((Setting("X", X), Setting("X", Literal(0)))))), {}),
    ],
)
def test_what_has_no_meaning_stops_at_the_door(line, premises):
    with pytest.raises(ProofError):
        replay(chain(line), given(**premises))


@pytest.mark.parametrize("pair", [Comparison(X, "!=", Y), Comparison(X, "<", Literal(0))])
def test_a_side_condition_must_have_a_meaning(pair):
    with pytest.raises(ProofError):
        replay(chain("1"), Premises(comparisons=(pair,)))


@pytest.mark.parametrize("extra", ["P(X=5)", "P(y_<X=z:Z>)"])
def test_a_middle_line_may_not_invent_a_level(extra):
    with pytest.raises(ProofError, match="level"):
        replay(chain("0", ("algebra", f"{extra} - {extra}"), ("algebra", "1 - 1")), given())


def asking(query, *tables, **more):
    graph = cs.Graph("X -> Y; Z; U [latent]")
    available = tuple(parse_distribution(table, graph) for table in tables) or None
    return Question(graph=graph, query=tree(query), available=available, **more)


@pytest.mark.parametrize(
    ("formula", "tables"),
    [
        ("P(y | do(x))", ["P(X, Y)"]),
        ("P(y)", ["P(Y | do(X))"]),
        ("P(y)", ["P(X)"]),
        ("P(y)", ["P(Y | X)"]),
        ("P(y | x)", ["P(Y)"]),
        ("P(y, y')", ["P(Y)"]),
        ("P(y_<x> | x')", []),
        ("TE(x, x*; Y)", []),
        ("P(u)", []),
        ("sum_<u> 1", []),
        ("sum_<z> 1", ["P(X, Y)"]),
    ],
)
def test_a_formula_must_come_from_the_tables(formula, tables):
    with pytest.raises(ProofError, match="available tables"):
        check_formula(asking(formula, *tables), chain(formula))


@pytest.mark.parametrize(
    ("table", "given", "not_given"),
    [
        ("P(Y | X=1)", "P(y | X=1)", "P(y | x)"),
        ("P(Y | X=1)", "E[Y | X=1]", "E[Y | X=0]"),
        ("P(Y | do(X=1))", "P(y | do(X=1))", "P(y | do(x))"),
        ("P(Y | X=1)", "sum_<y> P(y | X=1)", "sum_<x> P(y | X=1)"),
        ("P(X, Y, Z=1)", "P(y, Z=1)", "P(y)"),
        ("P(X, Y, Z=1)", "P(y | x, Z=1)", "P(y, Z=1 | x)"),
        ("P(Y, Z=1 | X)", "P(Z=1 | x)", "E[Z | x]"),
        ("P(X, Y*)", "P(y | x, Z=1)", "P(y | x)"),
        ("P(X, Y*)", "E[Y | Z=1]", "E[Y | Z=0]"),
        ("P(X, Y*)", "P(y, Z=1 | x)", "P(Z=1 | y)"),
        ("P(X, Y*)", "P(z | x)", "P(y, z)"),
    ],
)
def test_a_table_gives_only_the_cells_that_it_has(table, given, not_given):
    graph = cs.Graph("X -> Y; Z")
    tables = (parse_distribution(table, graph, {"Y": "Z"}),)
    assert check_formula(Question(graph=graph, query=tree(given), available=tables), chain(given))
    with pytest.raises(ProofError, match="available tables"):
        other = Question(graph=graph, query=tree(not_given), available=tables)
        check_formula(other, chain(not_given))


@pytest.mark.parametrize(
    "table",
    [
        Distribution(("Y",), (), ("X",), World((Setting("X", X),))),
        Distribution(("Y",), frozen=World((Setting("X", Literal(1)),))),
        Distribution(("Y",), gaps=(("Y", "X"),)),
        Distribution(("X", "Y"), gaps=(("Y", "X"), ("X", "Y"))),
    ],
)
def test_a_table_with_no_meaning_gives_nothing(table):
    question = Question(graph=cs.Graph("X -> Y"), query=tree("1"), available=(table,))
    with pytest.raises(ProofError):
        check_formula(question, chain("1"))


@pytest.mark.parametrize("proof", [chain("P(x)"), chain("P(y)", ("algebra", "P(y) + 0 P(X=5)"))])
def test_a_formula_must_answer_the_query_and_name_no_new_level(proof):
    with pytest.raises(ProofError):
        check_formula(asking("P(y)"), proof)


def test_no_table_gives_a_parameter():
    question = replace(asking("E[Y]"), assumptions=(Equality(tree("E[Y]"), e.Parameter("a")),))
    with pytest.raises(ProofError, match="available tables"):
        check_formula(question, chain("E[Y]", ("assumption", e.Parameter("a"))))


def test_a_question_with_no_graph_lends_none_to_its_proof():
    question = Question(graph=cs.Graph(BOW), query=tree("E[X_<y>]"))
    proof = chain("E[X_<y>]", ("exclusion", "E[X]"))
    assert check_formula(question, proof)
    with pytest.raises(ProofError, match="with no graph"):
        check_formula(replace(question, has_graph=False), proof)


IMPOSSIBLE = chain("P(X=0, X=1)", ("consistency", "0"))


@pytest.mark.parametrize(
    ("query", "proof", "more"),
    [
        ("1 / P(x, x')", chain("P(x, x')"), {}),
        ("1 / P(x, x')", IMPOSSIBLE, {}),
        ("z P(y | X=0, X=1)", IMPOSSIBLE, {}),
        ("x sum_<x> P(y | X=0, X=1, x)", chain("P(X=0, X=1, x)", ("consistency", "0")), {}),
        ("1 / (x - x')", chain("x' - x'", ("algebra", "0")), {}),
        ("sum_<x> (1 / (x - z))", chain("z - z", ("algebra", "0")), {}),
        ("1 / P(x, x')", chain("P(x, x')", ("algebra", "0")), {}),
        (
            "1 / P(x, x*)",
            chain("P(x, x*)", ("consistency", "0")),
            {"comparisons": (Comparison(X, "!=", Symbol("X", "x*")),)},
        ),
    ],
)
def test_undefined_needs_a_divisor_that_is_always_zero(query, proof, more):
    assert check_undefined(asking("P(y | X=0, X=1)"), IMPOSSIBLE)
    with pytest.raises(ProofError):
        check_undefined(asking(query, **more), proof)
