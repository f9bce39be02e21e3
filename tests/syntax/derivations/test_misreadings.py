"""Pastes that are true as their authors mean them, and false under the likeliest guess."""

import pytest

import causalsym as cs
from causalsym.errors import ParseError
from tests.syntax.reading import read, under

TOWER = r"E[Z] = \sum_x E[Z|x] P(x)"
SPLIT = "E[Y + Z] = E[Y] + E[Z]"
ARMS = "treatment: A\nlevels: A = 0, 1\n"
CONFOUNDED = "graph: U -> X -> Y; U -> Y\n"
ADJUSTED = r" = \sum_u P(y | x, u) P(u)"


@pytest.mark.parametrize(
    "text",
    [f"- {TOWER}", f"– {TOWER}", f"We have\n\n- ${TOWER}$", f"- $$ {TOWER} $$", "- E[Y] = - E[Y]"],
)
def test_a_dash_before_an_equation_may_be_a_bullet(text):
    with pytest.raises(ParseError, match="an item of a list"):
        cs.verify(text)


@pytest.mark.parametrize("text", ["-E[Y] = E[-Y]", "$- E[Y] = E[-Y]$", r"\[ - E[Y] = E[-Y] \]"])
def test_a_minus_that_is_no_bullet(text):
    assert cs.verify(text).valid


@pytest.mark.parametrize(
    "text",
    [
        *(f"{SPLIT}\n\n{bullet} {TOWER}" for bullet in "+*>"),
        f"{SPLIT}\n+ {TOWER}",
        rf"$$ {SPLIT} $$ The first term is $$= \sum_x E[Y|x] P(x)$$",
        rf"\begin{{align}} {SPLIT} \\ \intertext{{The first term is}} &= E[Y] \end{{align}}",
        rf"\begin{{align}} {SPLIT} \\ &\text{{where the first term is}} \\ &= E[Y] \end{{align}}",
        f"$$ {SPLIT} $$\nSimilarly\n$$ - E[Z] $$\n$$ = E[-Z] $$",
        "P(y|x) = P(y, x)\nP(x)",
        "P(y|x) = P(y, x)\n       ------\n         P(x)",
        rf"{SPLIT} \\ E[Z] \\ = E[Z]",
        f"{SPLIT}     {TOWER}",
        f"{SPLIT}\n(2)",
        f"{SPLIT}\n\n17\n\n= E[Z] + E[Y]",
    ],
)
def test_no_step_across_a_break_is_refuted(text):
    with pytest.raises(ParseError, match="after a break has two readings"):
        cs.verify(text)


@pytest.mark.parametrize(
    ("text", "statuses"),
    [
        (f"$$ {SPLIT} $$ which is $$ = E[Z] + E[Y] $$", ["proved"] * 2),
        (f"$$ {SPLIT} $$ which is $$ = E[Z] + E[Y]\n= E[Y] $$", ["proved", "proved", "refuted"]),
        (f"$$ {SPLIT} $$\n$$ = E[Y] $$", ["proved", "refuted"]),
        ("P(x, y)\n  = P(y | x)\n      P(y)", ["refuted"]),
    ],
)
def test_a_chain_that_plainly_goes_on_keeps_its_verdict(text, statuses):
    assert [step.status for step in cs.verify(text).steps] == statuses


@pytest.mark.parametrize(
    "text",
    [
        "Var(E[Y|X]) = E[E(Y|X)]^2 - (E[Y])^2",
        "E[E(Y|X)]^2 = E[Y] E[Y]",
        "Var(Y) = E(Y)^2 - (E(Y))^2",
        "Var(Y) = E[(Y - E[Y])]^2",
        "Var(Y|X) = E(Y - E(Y|X) | X)^2",
        "E[X Y]^2 = E[X^2 Y^2]",
        "let: m(X) = E[Y|X]\nE[m(X)]^2 = E[m(X) m(X)]",
        "Var(Y) = E[Y^2] - (E[Y])2",
        "Var(Y) = E[Y^2] - E[Y] 2",
        "E[Y2] = Var(Y) + E[Y] E[Y]",
        "E(X)Y = E[X Y]",
        "P(a)/P(b) / P(c)/P(d) = P(a) P(d) / (P(b) P(c))",
        "E[Y] -- E[Z] = E[Y - Z]",
        "graph: X -> Y -> Y_x\nE[Y_{x}] = E[Y | x]",
        CONFOUNDED + r"P(y \| x)" + ADJUSTED,
        CONFOUNDED + r"P(y \| x) = P(y | x)",
        CONFOUNDED + "P(y | X := x)" + ADJUSTED,
        "P(A) + P(A') = 2",
        ARMS + "P(A | X) = E[A | X]",
        "P_s(y) = P(y | S=1)",
        r"\sum_j P(y | x_j) P(x_j) = P(y)",
        "parameters: τ\nτ := E[Y]",
        r"E[Z] \equiv E[Y] + 1",
    ],
)
def test_a_formula_with_two_readings_is_refused(text):
    with pytest.raises(ParseError, match="two readings"):
        cs.verify(text)


@pytest.mark.parametrize(
    "query", ["E[E(Y|X)]^2", r"P(y \| x)", "P(y | X := x)", "E[Y]2", "E[Y_{x}]"]
)
def test_a_query_with_two_readings_is_refused(query):
    with pytest.raises(ParseError, match="two readings"):
        cs.parse(query, "X -> Y -> Y_x")


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("Var(Y) = E[Y^2] - E[Y]^2", "proved"),
        ("Var(Y) = E[Y^2] + E[Y]^2", "refuted"),
        ("Var(E[Y|X]) = E[E(Y|X)^2] - E[E(Y|X)]^2", "proved"),
        (r"P(x, y) = P(y \| x) P(x)", "proved"),
        (CONFOUNDED + r"P(y \| do(x)) = P(y \| x)", "refuted"),
        (CONFOUNDED + "P(y | do(X := x))" + ADJUSTED, "proved"),
        ("graph: X -> Y -> Y_x\nE[Y_{X=x}] = E[Y | x]", "proved"),
    ],
)
def test_the_rest_of_the_text_may_settle_the_reading(text, status):
    assert cs.verify(text).status == status


@pytest.mark.parametrize(
    "text",
    [
        ARMS + "A die decided each arm.\n$$ E[Y(1)] = E[Y | A=1] $$",
        ARMS + "Die Zuteilung erfolgte per Los.\n$$ E[Y(1)] = E[Y | A=1] $$",
        *(ARMS + f"E[Y(1)] = E[Y | A=1]   by {x}" for x in ("design", "assumption", "(A2)", "CIA")),
        ARMS + "assume: Y(1) ⫫ A\nThe same goes for the other arm.\n$$ E[Y(0)] = E[Y | A=0] $$",
        "assume: U ⫫ V\nX and Y are independent.\n$$ P(x, y) = P(x) P(y) $$",
        "graph: A -> Y\nNobody is harmed.\n$$ E[Y | do(A=1)] >= E[Y | do(A=0)] $$",
        "graph: A -> Y\nE[Y | do(A=1)] >= E[Y | do(A=0)]  by monotonicity",
        "Recall $E[U]=0$.\n$$ E[Y + U] = E[Y] $$",
        "The mean of U is 0.\n$$ E[Y + U] = E[Y] $$",
        "parameters: a, b\nThe weights sum to one.\n$$ a + b = 1 $$",
        "E[Y + U] = E[Y]  since E[U] = 0",
        "E[Y + U]\n  = E[Y] + E[U]   since U has no drift\n  = E[Y]",
        r"\[ E[Y] + \underbrace{E[U]}_{\text{vanishes}} = E[Y] \]",
    ],
)
def test_a_premise_in_any_wording_prevents_a_refutation(text):
    with pytest.raises(ParseError, match="assume: line"):
        cs.verify(text)


@pytest.mark.parametrize(
    "words",
    [
        "Applying the law of total probability, we obtain",
        "The average treatment effect can then be written as",
        "Following Imbens and Rubin (2015), we get",
        "Since A is binary, conditioning on $A=1$ gives",
        "# A die decided each arm.",
    ],
)
def test_words_that_only_narrate_leave_a_refutation(words):
    assert cs.verify(f"{ARMS}{words}\n$$ E[Y(1)] = E[Y | A=1] $$").status == "refuted"


@pytest.mark.parametrize(
    ("header", "written", "plain"),
    [
        ("treatment: D", "E[Y_{1it} - Y_{0i,t} | D_{it}=1, X_i]", "E[Y(1) - Y(0) | D=1, X]"),
        ("treatment: D\nvariables: Y_t", "E[Y_{it}(1)]", "E[Y_t(1)]"),
        ("", "2Cov(X, Y) + 4Var(X)", "2 Cov(X, Y) + 4 Var(X)"),
        ("parameters: a, b", "2abCov(X, Y) + a^2Var(X)", "2 a b Cov(X, Y) + a^2 Var(X)"),
        ("", r"E|Y - X| + \mathbb{E}\left|Y\right|", "E[|Y - X|] + E[|Y|]"),
        ("variables: X, X^*", "E[X_i^* - X | X^*(Z=1)]", "E[X_star - X | X_star(Z=1)]"),
        (r"let: \pi(X) = P(A=1 | X)", r"E[A \pi^{-1}(X)]", r"E[A \pi(X)^{-1}]"),
    ],
)
def test_shorthand_is_read_as_its_plain_spelling(header, written, plain):
    assert under(header, written) == under(header, plain)


@pytest.mark.parametrize(
    "text",
    [
        "E[Y_{it}] = E[Y_i]",
        "E[Y_{it}] = E[Y_{i0}]",
        "E[Y_{it}] = E[Y_{is}]",
        "E[Y_{it} | t] = 0",
        "E|Y|^2 = E[Y^2]",
        "let: F(y) = P(Y <= y)\nF^{-1}(y) = 0",
    ],
)
def test_shorthand_is_not_read_where_it_may_mean_more(text):
    with pytest.raises(ParseError):
        read(text)


def test_an_effect_given_an_inequality_points_to_a_spelling_that_works():
    graph = "L -> A -> Y; L -> Y"
    with pytest.raises(ParseError, match="as in  ") as refusal:
        cs.parse("TE(A=1, A=0; Y | L>1)", graph)
    advised = str(refusal.value).splitlines()[0].partition("as in  ")[2]
    assert cs.identify(graph, advised).estimand is not None


def test_an_empty_name_before_a_bracket_is_refused():
    with pytest.raises(ParseError):
        read(r"Var(X) = Var(Y) + \text{}(X:)")


LOGISTIC = r"""assume: P(Y=1 | X) = F(\alpha + \beta X)
P(Y=1) = F(\alpha + \beta E[X])"""


@pytest.mark.parametrize(
    "text",
    [
        *[LOGISTIC.replace("F", name) for name in (r"\sigma", r"\lambda", r"\rho_\tau", "φ ")],
        LOGISTIC.replace("F(", r"\sigma\left(").replace("X)\n", "X\\right)\n")[:-1] + r"\right)",
        "parameters: \\alpha, \\beta, \\sigma\n" + LOGISTIC.replace("F", r"\sigma"),
    ],
)
def test_a_greek_function_of_a_sum_is_not_a_product(text):
    with pytest.raises(cs.ParseError, match="a function of a sum is not read"):
        cs.verify(text)


@pytest.mark.parametrize(
    "text",
    [
        LOGISTIC.replace("F", r"\sigma * "),
        "parameters: \\lambda\n" + LOGISTIC.replace("F", r"\lambda"),
        "assume: E[Y | x] = \\beta x\nE[Y | x] - E[Y | x^*] = \\beta (x - x^*)",
        "treatment: D\nlevels: D = 0, 1\nY_i = Y_i(0) + D_i(Y_i(1) - Y_i(0))",
        "treatment: D\nlevels: D = 0, 1\nY = Y(0) + D(Y(1) - Y(0))",
    ],
)
def test_a_factor_before_a_bracket_is_a_product(text):
    assert cs.verify(text).status == "proved"


@pytest.mark.parametrize("order", [1, -1])
def test_a_defined_square_is_not_unrelated_to_its_root(order):
    header = ["parameters: \\sigma\n", "let: \\sigma^2 = Var(Y)\n"][::order]
    with pytest.raises(cs.ParseError, match="two unrelated names"):
        cs.verify("".join(header) + r"Var(Y / \sigma) = 1")


def test_a_final_value_of_a_subscripts_symbol_is_not_a_condition():
    text = "treatment: A\nassume: Y^a ⫫ S | X, \\quad a = 0\nE[Y^0 | X, S=1] = E[Y^0 | X, S=0]"
    with pytest.raises(cs.ParseError, match="two readings"):
        cs.verify(text)


@pytest.mark.parametrize("step", ["E[Y(1)] >= E[A Y]", "E[Y(1) | A=0] >= 0"])
def test_an_upper_bound_leaves_negative_outcomes_possible(step):
    assert (
        cs.verify(f"treatment: A\nlevels: A = 0, 1\nassume: Y(a) <= 1\n{step}").status == "refuted"
    )
