"""Bare levels, unit indices and histories mean what the plain notation spells out."""

import re

import pytest

import causalsym as cs
from causalsym.errors import CausalsymError, LimitError
from causalsym.syntax.parser import parse_assumption, parse_expression
from tests.syntax.reading import read, under

MEDIATION = "X -> A -> M -> Y; X -> Y; A -> Y"
INSTRUMENT = "Z -> T -> Y; T <-> Y"
TIMED = "L0 -> A0 -> L1 -> A1 -> Y; L0 -> L1 -> Y; A0 -> Y"

ONE_TREATMENT = {
    "E[Y_<A=1>]": [
        *[
            r"Y(1)",
            r"Y^1",
            r"Y_1",
            r"Y_{1}",
            r"Y^{1}",
            r"Y^{(1)}",
            r"Y_<1>",
            r"Y\big(1\big)",
            r"Y\left(1\right)",
            r"Y\,(1)",
        ],
        *[
            r"Y_i(1)",
            r"Y_i^1",
            r"Y^1_i",
            r"Y_{1i}",
            r"Y_{i1}",
            r"Y_{i,1}",
            r"Y_{i}(1)",
            r"Y_{i}^{1}",
            r"Y_1i",
            r"{Y}_{1}",
            r"Y¹",
            r"Y₁",
        ],
        *["Y^{a=1}", "Y_i(A_i=1)", "Yᵢ(1)", r"\mathit{Y}_1", r"Y_{i}\left(1\right)", "Y_(1)"],
        "Y (1)",
        r"Y \Bigl( 1 \Bigr)",
    ],
    "E[Y_<A=1, m>]": ["Y(1, m)", "Y_{1m}", "Y_{1,m}", "Y^{1, m}", "Y_i(1, m)", "Y_1m"],
    "E[Y_<A=1, M_<A=0>>]": [
        *[
            r"Y(1,M(0))",
            r"Y_{1M_0}",
            r"Y_{1M_{0}}",
            r"Y^{1,M^0}",
            r"Y_i(1,M_i(0))",
            r"Y(1,M_0)",
            r"Y(1,M=M_0)",
        ],
        "Y_{1 M_0}",
        "Y (1, M (0))",
    ],
    "E[Y_<a>]": ["Y(a)", "Y (a)", "Y_i(a)", "Y_{ai}", "Y_i^a"],
    "E[Y]": ["Y_i", "Y_{i}", "Y^{obs}", r"Y_i^{\text{obs}}"],
    "E[Y_<A=-1>]": ["Y(-1)", "Y (-1)"],
    "E[Y_<A=2>]": ["Y(2)", "Y_2", "Y^{(2)}"],
    "E[Y_<A=0.5>]": ["Y(0.5)", "Y_{0.5}"],
    "E[Y_<A=1> | A=0] - E[Y_<A=0> | A=0]": ["Y(1) - Y(0) | A_i = 0", "Y_{1i} - Y_{0i} | A_{i}=0"],
    "E[Y_<A=1> | x]": ["Y^1 | X_i = x", "Y^1 | X_i = x_i", "Y^1 | X_i"],
    "E[Y_<A=1> * (1 - A)]": ["Y(1)(1 - A)", "Y^1 (1 - A)", "Y(1) [1 - A_i]"],
    "E[Y * (1 - A)]": ["Y (1 - A)", r"Y\{1 - A\}"],
}


@pytest.mark.parametrize(("plain", "text"), [(k, v) for k, vs in ONE_TREATMENT.items() for v in vs])
def test_a_bare_level_sets_the_treatment(plain, text):
    expected = parse_expression(plain, cs.Graph(MEDIATION))
    assert cs.parse(f"E[{text}]", f"{MEDIATION}; A [exposure]").tree is expected
    assert under(f"graph: {MEDIATION}\ntreatment: A", f"E[{text}]") is expected
    assert under(f"graph: {MEDIATION}; A [exposure]", f"E[{text}]") is expected
    assert under("treatment: A\nassume: Y ⫫ M", f"E[{text}]") is expected


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("E[T(1)]", "E[T_<Z=1>]"),
        ("E[Y(1)]", "E[Y_<T=1>]"),
        ("E[Y(0, 1)]", "E[Y_<Z=0, T=1>]"),
        ("E[Y_{01}]", "E[Y_<Z=0, T=1>]"),
        ("E[Y(0, t)]", "E[Y_<Z=0, t>]"),
        ("E[Y(z, 1)]", "E[Y_<z, T=1>]"),
        ("E[Y(1, T(0))]", "E[Y_<Z=1, T_<Z=0>>]"),
        ("P(T^1=1, T^0=0)", "P(T_<Z=1>=1, T_<Z=0>=0)"),
    ],
)
def test_levels_set_the_last_treatments(text, plain):
    expected = parse_expression(plain)
    assert under("treatment: Z, T", text) is expected
    assert cs.parse(text, f"{INSTRUMENT}; T [exposure]; Z [exposure]").tree is expected


@pytest.mark.parametrize(
    ("header", "text", "plain"),
    [
        ("graph: U [latent]; U -> T -> Y; U -> Y", "E[Y (1)]", "E[Y_<T=1>]"),
        ("graph: T -> Y0 -> Y1; Y\ntreatment: T", "E[Y_1]", "E[Y1]"),
        ("graph: T -> Y0 -> Y1\ntreatment: T", "E[Y_1(0) - Y_{0} (0)]", "E[Y1_<T=0> - Y0_<T=0>]"),
        ("graph: T -> Y0 -> Y1\ntreatment: T", "E[Y_{i1}^0]", "E[Y1_<T=0>]"),
        ("graph: X -> Y <- W; W [exposure]; X [exposure]", "E[Y(0, 1)]", "E[Y_<W=0, X=1>]"),
        ("graph: I -> Y", "E[Y_i]", "E[Y_<i>]"),
        ("assume: Y_i ⫫ I", "E[Y_i]", "E[Y_<i>]"),
        ("treatment: T", "E[Y_1(0)]", "E[Y1_<T=0>]"),
        ("treatment: T", "E[Y_1 - Y_0]", "E[Y_<T=1> - Y_<T=0>]"),
        ("treatment: T", "sum_<x_1> E[Y(1) | X_1] P(x_1)", "sum_<x1> E[Y_<T=1> | x1] P(x1)"),
        ("treatment: T\nlevels: T = 0, 1", "E[Y | X_1, X_2]", "E[Y | x1, x2]"),
        ("treatment: A_0, A_1", "E[Y(1, 0) | L_1]", "E[Y_<A0=1, A1=0> | l1]"),
        ("treatment: A, M\nlevels: M = 0, 1", "E[Y_{10}]", "E[Y_<A=1, M=0>]"),
        ("treatment: T\nlevels: T = placebo, drug", "E[Y(drug)]", "E[Y_<T=drug>]"),
        ("", "P(X_1, X_3)", "P(x1, x3)"),
        ("graph: dose -> income", r"E[\text{income}_{i}(10)]", "E[income_<dose=10>]"),
        ("graph: T -> Y; A\nlevels: T = A, B", "P(T=A)", 'P(T="A")'),
    ],
)
def test_what_the_header_decides(header, text, plain):
    assert under(header, text) is parse_expression(plain)


@pytest.mark.parametrize(
    ("header", "text", "message"),
    [
        ("", "E[Y(1)]", "treatment: X"),
        (f"graph: {INSTRUMENT}", "E[Y(1)]", "Y(T=1)  or  Y(Z=1); or add the line  treatment: T"),
        ("treatment: T", "E[T(1)]", "treatment: X, T"),
        ("treatment: T", "E[Y(1, 0)]", "treatment: "),
        ("treatment: Z, T", "E[Y(z, t) - Y(t, 1)]", "keep the order Z, T"),
        ("treatment: Z, T", "E[Y_{10}]", "Y(10)  or  Y(1, 0)"),
        ("treatment: T", "E[Y^2]", "Y(2)  or  (Y)^2"),
        ("treatment: T", "E[Y²]", "Y(2)  or  (Y)^2"),
        ("treatment: T", "E[Y^{-1}]", "two readings"),
        ("treatment: T", "E[Y 1]", "Y * 1  or  Y(1)"),
        ("treatment: T", "E[Y[1]]", "two readings"),
        ("treatment: T", "E[Y (1 - t*)]", "two readings"),
        ("treatment: T", "E[Y(1 - T)]", "Y * (...)"),
        ("treatment: T", "E[Y^1 (0)]", "only (u)"),
        ("treatment: T", "F_{Y(1)}(y)", "P(Y(1) <= y)"),
        ("treatment: T", "P(y | do(1))", "say which variable"),
        ("treatment: D", "E[Y(t)]", "the treatment's own letter"),
        ("treatment: T", "E[Y | X_1, X_2]", "X1 (another variable)"),
        ("treatment: T", "E[Y_1(0) - Y]", "two readings"),
        ("treatment: D", "E[Y_{it} - Y_{is}]", "appears nowhere else"),
        ("treatment: T", "sum_i E[Y_i(1)]", "unit's index"),
        ("graph: X -> Y", "P(y_1)", "Y=1 or y* (a value)  or  Y(1)=y"),
        ("graph: X -> Y", "E[Y_{-1}]", "say which variable"),
        ("", "E[Y_1 - Y]", "Y1 (another variable)  or  Y(1), with a line such as  treatment:"),
        ("treatment: T, T", "P(t)", "twice"),
        ("treatment: T\ntreatment: Z", "P(t)", "on one line"),
        ("graph: X -> Y\ntreatment: T", "P(y)", "no variable T"),
        ("treatmnet: T", "P(y)", "did you mean treatment"),
    ],
)
def test_a_level_that_is_unclear_is_refused(header, text, message):
    with pytest.raises(CausalsymError, match=re.escape(message)):
        under(header, text)


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        (r"E[Y^{\bar a}]", "E[Y_<a0, a1>]"),
        (r"E[Y^\bar{a}]", "E[Y_<a0, a1>]"),
        (r"E[Y(\overline{a}^*)]", "E[Y_<a0*, a1*>]"),
        ("E[Y^{ā}]", "E[Y_<a0, a1>]"),
        (r"E[Y^{\bar a = \bar 0}]", "E[Y_<A0=0, A1=0>]"),
        (r"E[Y | \bar A = \bar a, \bar{L}_{0} = \bar{l}_0]", "E[Y | a0, a1, l0]"),
        (r"E[Y | \bar A_1 = 1]", "E[Y | A0=1, A1=1]"),
        (r"P(y | do(\bar a_1))", "P(y | do(a0, a1))"),
        (r"\sum_{\bar l} P(\bar l)", "sum_<l0, l1> P(l0, l1)"),
        (r"\prod_{k=0}^{1} f(l_k | \bar a_{k-1}, \bar l_{k-1})", "P(l0) P(l1 | a0, l0)"),
        (r"\prod_{k=0}^1 P(L_{k} = l_k | \bar A_{k-1} = \bar a_{k-1})", "P(l0) P(l1 | a0)"),
        (r"\prod_{k=0}^1 P(l_k | A_{k-1} = a_{k-1}, l0')", "P(l0 | l0') P(l1 | a0, l0')"),
        (r"\prod_{k=0}^1 P(a_k) \prod_{k=0}^1 P(l_k) + 1", "(P(a0) P(a1)) (P(l0) P(l1)) + 1"),
        (r"1 / \prod_{j=0}^1 \frac{P(a_j)}{P(l_j)}", "1 / ((P(a0) / P(l0)) (P(a1) / P(l1)))"),
        (r"\prod_{k=0}^1 \prod_{j=0}^k P(a_k | l_j)", "P(a0 | l0) (P(a1 | l0) P(a1 | l1))"),
    ],
)
def test_histories(text, plain):
    expected = parse_expression(plain)
    assert under("let: K = 1", text) is expected
    assert under(f"graph: {TIMED}\nlet: K = 1", text) is expected
    assert cs.parse(text, TIMED).tree is expected


def test_a_history_ends_at_the_constant():
    product = r"\prod_{k=0}^{K-1} P(l_k | \bar a_k) - P(\bar a | l_K)"
    assert under("let: K = 2", product) is parse_expression(
        "P(l0 | a0) P(l1 | a0, a1) - P(a0, a1, a2 | l2)"
    )
    assert under(f"graph: {TIMED}\nlet: K = 0", r"P(\bar a)") is parse_expression("P(a0)")
    assert under("let: K = 1\ntreatment: \\bar A", "E[Y(1, 0)]") is parse_expression(
        "E[Y_<A0=1, A1=0>]"
    )


def test_an_assumption_about_time_k_is_made_for_every_time():
    text = r"assume: Y^{\bar a} \perp A_k | \bar A_{k-1}, \bar L_k" + "\nlet: K = 1\n1 = 1"
    each = "Y_<a0, a1> ⫫ A0 | L0", "Y_<a0, a1> ⫫ A1 | A0, L0, L1"
    assert read(text).premises.assumptions == tuple(map(parse_assumption, each))


def test_a_bar_in_a_cut_graph_is_no_history():
    statement = parse_assumption(r"(Y \perp \bar A)_{G_{\bar{L0}}}", cs.Graph(TIMED))
    assert statement is parse_assumption("(Y ⫫ A0, A1) in G_<in(L0)>")


@pytest.mark.parametrize(
    ("header", "text", "message"),
    [
        ("", r"E[Y^{\bar a}]", "let: K = 2"),
        ("graph: A -> Y", r"P(y | \bar a)", "write a*"),
        ("", r"\prod_{k=0}^K P(l_k)", "let: K = 2"),
        ("let: K = 1", r"P(\bar l_k)", "no known time"),
        ("let: K = 1", "P(L_k)", "appears nowhere else"),
        ("let: K = 1", r"\prod_{k=0}^K P(l_k) P(y)", r"(\prod A) B"),
        ("let: K = 1", r"\prod_{k=1}^K P(l_k | \bar l_{k-1})", "start at time 0"),
        ("let: K = 1", r"P(\bar A_0 = \bar a)", "same length"),
        ("let: K = 1; J = 2; K = 2", "1", "two values"),
        ("let: M = 1; J = 2", r"P(\bar a)", "two readings"),
        ("graph: K -> Y\nlet: K = 1", "1", "spells a variable"),
    ],
)
def test_a_history_that_is_unclear_is_refused(header, text, message):
    with pytest.raises(CausalsymError, match=re.escape(message)):
        under(header, text)


@pytest.mark.parametrize("text", [r"\prod_{k=0}^{999999} P(l_k)", r"P(\bar l_{999999})"])
def test_histories_expand_within_a_limit(text):
    with pytest.raises(LimitError, match="limit"):
        under("let: K = 1", text)


def test_queries_take_the_same_notation():
    graph = "L -> A -> Y; L -> Y; A [exposure]"
    answer = cs.identify(graph, "E[Y(1) - Y(0)]")
    assert cs.equal(graph, answer.estimand, "sum_<l> (E[Y | A=1, l] - E[Y | A=0, l]) P(l)")
    assert cs.identify(TIMED, r"E[Y^{\bar a}]").query == cs.parse("E[Y | do(a0, a1)]", TIMED)


@pytest.mark.parametrize("outcome", ["Y (1)", r"Y\big(1\big)", r"Y\left(1\right)"])
def test_a_spaced_level_is_no_factor(outcome):
    report = cs.verify(f"graph: T -> Y; T <-> Y\nE[{outcome} | T=0] = E[Y | T=0]")
    assert report.status == "refuted"
