import json
from fractions import Fraction

import pytest

import causalsym as cs
from causalsym.kernel.replay import replay
from causalsym.verification import search
from causalsym.verification.catalogue import example, examples

FRONT_DOOR = "graph: X -> Z -> Y; X <-> Y\n"
MEDIATION = "graph: X -> Z -> Y; X -> Y\n"
BINARY = "levels: X = 0, 1; Y = 0, 1\n"


def only_step(text):
    [step] = cs.verify(text).steps
    return step


def assert_refutes(step):
    assert step.status == "refuted"
    found = tuple(step.model.evaluate(str(side), step.values) for side in step.sides)
    assert found == step.results and found[0] != found[1]


@pytest.mark.parametrize("entry", examples(), ids=lambda entry: entry.name)
def test_the_library(entry):
    report = cs.verify(entry.text)
    lines = entry.text.splitlines()
    ends = [step.line for step in report.steps[1:]] + [len(lines) + 1]
    for step, end in zip(report.steps, ends, strict=True):
        if "# the slip" in "".join(lines[step.line - 1 : end - 1]):
            assert_refutes(step)
            assert not report.premises.graph or step.model.fits(report.premises.graph)
        else:
            assert (step.status, step.reason_holds) == ("proved", True)
            ends = step.derivation.start, step.derivation.end
            assert step.sign != "=" or ends == (step.left, step.right)
    assert report.valid == bool(report) == (not entry.is_slip)
    again = cs.verify(report.latex())
    assert [(s.status, s.right) for s in again.steps] == [(s.status, s.right) for s in report.steps]


@pytest.mark.parametrize(
    "entry", [e for e in examples() if not e.is_slip and "graph:" in e.text], ids=lambda e: e.name
)
def test_each_worked_derivation_is_also_found_in_one_step(entry):
    report = cs.verify(entry.text)
    assert search.prove(report.steps[0].left.tree, report.steps[-1].right.tree, report.premises)


def test_an_unknown_example_suggests_the_nearest():
    assert example("napkin").title == "The napkin graph"
    with pytest.raises(cs.CausalsymError, match="did you mean front-door"):
        example("frontdoor")


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        ("P(y) = P(y)", "algebra"),
        ("P(x | y) = P(y | x) P(x) / (sum_<x'> P(y | x') P(x'))", "chain rule, total probability"),
        ("E[Y] = sum_<y> y P(y)", "expectation"),
        ("P(Y_<x>=y | x) = P(y | x)", "consistency"),
        ("P(x | do(x)) = 1", "consistency"),
        (MEDIATION + "P(Z_<x, y>=z, Y=0) = P(Z_<x>=z, Y=0)", "exclusion"),
        (FRONT_DOOR + "P(y | do(x), z) = P(y | do(z))", "rule 2, rule 3"),
        ("assume: (Y ⫫ X) in G_<out(X)>\nP(y | do(x)) = P(y | x)", "rule 2"),
        ("assume: E[Y_<x>] = E[Y_<x*>]\n2 + E[Y_<X=1>] - E[Y_<X=0>] = 2", "assumption"),
        (BINARY + "P(Y=0 | x) = 1 - P(Y=1 | x)", "complement"),
    ],
)
def test_the_report_names_the_rules_used(text, rules):
    assert only_step(text).summary == f"proved by {rules}"


@pytest.mark.parametrize(
    "text",
    [
        "assume: Y_<x> ⫫ X | W\nTE(x, x*; Y) = sum_<w> (E[Y | x, w] - E[Y | x*, w]) P(w)",
        "assume: Y_<a, b> ⫫ A; Y_<a, b> ⫫ B | A, L\nE[Y_<a, b>] = sum_<l> E[Y | a, l, b] P(l | a)",
        "graph: X -> Y; X <-> Y\nassume: Y_<x> ⫫ X\nP(y | do(x)) = P(y | x)",
        "graph: U [latent]; U -> X -> Y; U -> Y\nP(y | do(x)) = sum_<u> P(y | x, u) P(u)",
        "graph: W -> Z -> Y\nsum_<z, w> P(w | z) P(y, z) = P(y)",
        "graph: X -> Y\nP(y_<x>, y'_<x>) = 1[y = y'] P(y | x)",
        BINARY + "E[Y | x] = P(Y=1 | x)",
        BINARY + "P(y | x) = 1[x = 0] P(y | X=0) + 1[x = 1] P(y | X=1)",
        BINARY + "assume: x != x*\nP(y_<x> | x*) = (P(y_<x>) - P(y, x)) / P(x*)",
        BINARY + "monotone: X -> Y\nPN(X=1, X=0; Y=1, Y=0) = (P(Y=1) - P(Y_<X=0>=1)) / P(X=1, Y=1)",
        "assume: E[Y_<D=0> - B | D=1] = E[Y_<D=0> - B | D=0]\n"
        "ETT(D=1, D=0; Y) = E[Y - B | D=1] - E[Y - B | D=0]",
        "graph: Z -> X -> Y; X <-> Y\nlevels: Z = 0, 1; X = 0, 1; Y = 0, 1\nmonotone: Z -> X\n"
        "E[Y_<X=1> - Y_<X=0> | X_<Z=1>=1, X_<Z=0>=0]\n"
        "= (E[Y | Z=1] - E[Y | Z=0]) / (E[X | Z=1] - E[X | Z=0])",
        "assume: x != x*\nP(y) = sum_<x> P(y, x)",
        BINARY + "P(y_<X=1> | X=0) = (P(y_<X=1>) - P(y_<X=1> | X=1) P(X=1)) / P(X=0)",
        BINARY + "graph: X -> Y\nmonotone: X -> Y\n"
        "PN(X=1, X=0; Y=1, Y=0) = (P(Y=1 | X=1) - P(Y=1 | X=0)) / P(Y=1 | X=1)",
        "assume: E[Y_<x> | x', w] = E[Y_<x> | w]\nE[Y_<x>] = sum_<w> E[Y | x, w] P(w)",
        "assume: P(D=1) = 0.01; P(T=1 | D=1) = 0.9\nP(T=1 | D=1) P(D=1) = 0.009",
        "assume: Y_<a, m> ⫫ A | C; Y_<a, m> ⫫ M | A, C; M_<a> ⫫ A | C; Y_<a, m> ⫫ M_<a*> | C\n"
        "NDE(a, a*; Y; M) = sum_<c, m> (E[Y | a, m, c] - E[Y | a*, m, c]) P(m | a*, c) P(c)",
        "assume: Y_<a, m>, M_<a*> ⫫ A | C; Y_<a, m> ⫫ M_<a*> | A, C\n"
        "E[Y_<a, m> | a, c] = E[Y | a, m, c]",
    ],
)
def test_search_fills_a_wide_gap(text):
    step = only_step(text)
    assert step.status == "proved"
    replay(step.theorem.proof, step.theorem.premises)
    assert cs.verify(step.derivation.fine).valid


@pytest.mark.parametrize(
    "text",
    [
        "P(y | do(x)) = P(y | x)",
        "levels: Y = 0, 1, 2\nP(Y=0) = 1 - P(Y=1)",
        "graph: X -> Y\nP(y_<x>, y'_<x*>) = P(y_<x>) P(y'_<x*>)",
        "levels: X = 0, 1, 2\nassume: x != x*\nP(x) + P(x*) = 1",
        "assume: x != x*\nsum_<x> P(x, x*) = 0",
        FRONT_DOOR + "P(y | do(x)) = sum_<z, x> P(z | x) P(y | x, z) P(x)",  # a captured x
        "graph: sex -> admit\nP(admit=yes | sex=female) = P(admit=yes)",
        # An independence within each world is not one across worlds.
        "assume: Y_<x, z> ⫫ Z_<x>\nE[Y_<x, Z_<x*>>] = sum_<z> E[Y_<x, z>] P(Z_<x*>=z)",
        # Nor does one between probabilities say anything of actions.
        "assume: Y ⫫ X\nP(y | do(x)) = P(y)",
        "graph: Z -> W; Z -> Y; Z <-> Y\nassume: Y ⫫ Z | W\nP(y | do(z), w) = P(y | w)",
    ],
)
def test_a_false_step_is_refuted(text):
    assert_refutes(only_step(text))


def test_a_refuting_model_satisfies_the_premises():
    step = only_step(
        BINARY + "monotone: X -> Y\nassume: Y_<x> ⫫ X | W; TE(x, x*; W) = 0\nE[Y_<x>] = E[Y | x]"
    )
    assert_refutes(step)
    assert step.model.evaluate("P(Y_<X=1>=0, Y_<X=0>=1)") == 0
    assert step.model.evaluate("TE(X=1, X=0; W)") == 0
    for x, w in [(0, 0), (0, 1), (1, 0), (1, 1)]:
        gap = step.model.evaluate("E[Y_<x> | X=1, w] - E[Y_<x> | w]", {"x": x, "w": w})
        assert gap == 0


def test_a_model_is_found_for_an_assumption_about_numbers():
    step = only_step(BINARY + "assume: P(X=1) = 0.5\nP(X=1 | Y=1) = 0.5")
    assert_refutes(step)
    assert step.model.evaluate("P(X=1)") == Fraction(1, 2)


def test_contradictory_premises_refute_nothing():
    assert only_step("assume: P(X=1) = 2\nP(y | x) = P(y)").status == "unknown"


def test_a_failed_rule_shows_its_open_path():
    step = only_step(FRONT_DOOR + "P(y | do(x)) = P(y | x) by rule 2")
    assert_refutes(step)
    assert str(step.path) == "Y <-> X"


@pytest.mark.parametrize(
    ("step", "note"),
    [
        ("P(z | do(x)) = P(z | x) by rule 3", "it follows by rule 2"),
        ("P(y) = sum_<z> P(y | z) P(z) by rule 1", "it follows by total probability"),
        ("P(z | do(x)) = P(z | x) by rule 2: (Z ⫫ X) in G_<in(X)>", "the path Z <- X is open"),
        ("P(y | do(x)) = sum_<z, x'> P(z | x) P(y | z, x') P(x') by algebra", "not for the reason"),
    ],
)
def test_a_true_step_with_a_wrong_reason_is_told_so(step, note):
    report = cs.verify(FRONT_DOOR + step)
    assert report.valid and report.steps[0].reason_holds is False
    assert note in str(report) and "wrong reason" in report.summary


@pytest.mark.parametrize(
    "step",
    [
        "P(y | do(x)) = P(y | x) by exogeneity",
        "P(y | do(x)) = P(y | x) by d-separation",
        "P(y | do(x)) = P(y | x) by no unmeasured confounding",
        "P(x | do(y)) = P(x) by independence",
        "P(Y_<X=1>=1, Y_<X=0>=0) = P(Y_<X=1>=1) - P(Y_<X=1>=1, Y_<X=0>=1) by total probability",
        "E[Y] = sum_<x> E[Y | x] P(x) by conditioning",
    ],
)
def test_a_right_reason_holds(step):
    assert only_step(BINARY + "graph: X -> Y\n" + step).reason_holds


NO_DEFIERS = "levels: D = 0, 1\nassume: D(Z=1) >= D(Z=0)\nP(D(Z=1)=0, D(Z=0)=1) = 0 "
CHAIN = "graph: W -> X -> M -> Y; W -> Y\n"


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("assume: E[Y_<x,z>] = E[Y_<x*,z>]\nE[Y_<x,z>] = E[Y_<x*,z>] by exclusion", True),
        ("assume: Y_<a> ⫫ A\nE[Y_<a>] = E[Y_<a> | a] by monotonicity", False),
        ("assume: Y_<a> ⫫ A\nE[Y_<a>] = E[Y_<a> | a] by ignorability", True),
        (CHAIN + "E[Y] = E[E[Y | X]] by monotonicity", False),
        (CHAIN + "P(w | do(x)) = P(w) by consistency", False),
        (CHAIN + "E[Y_<x, m>] = E[Y_<m>] by composition", False),
        (CHAIN + "E[Y_<x, m>] = E[Y_<m>] by exclusion", True),
        (CHAIN + "E[Y_<x> | x] = E[Y | x] by consistency", True),
        (CHAIN + "E[Y_<x> | x] = E[Y | x] by the definition of potential outcomes", True),
        (CHAIN + "sum_w P(y | w) P(w | do(x)) = sum_w P(y | w) P(w) by consistency", False),
        (CHAIN + "E[Y_<x, m> | w] = E[Y_<m> | w] by consistency", False),
        (CHAIN + "E[Y_<x, m> | w] = E[Y_<m> | w] by rule 3", True),
        (CHAIN + "E[Y_<x, m>] - E[Y_<x*, m>] = 0 by consistency", False),
        ("assume: Y_<a> ⫫ A\nE[Y_<a>] = E[Y_<a> | a] by the consistency assumption", False),
        ("assume: Y_<a> ⫫ A\nE[Y_<a>] = E[Y_<a> | a] by the positivity assumption", None),
        ("assume: Y_<a> ⫫ A\nE[Y_<a>] = E[Y_<a> | a] by parallel trends", None),
        ("assume: Y_<a> ⫫ A\nE[Y_<a>] = E[Y_<a> | a] by assumption", True),
        ("assume: Y_<a> ⫫ A\nE[Y_<a>] = E[Y_<a> | a] by the assumption of consistency", False),
        ("assume: Y_<a> ⫫ A\nE[Y_<a>] = E[Y | a] by consistency and assumption 2", True),
        (CHAIN + "E[Y_<x> | x] = E[Y | x] by the no interference assumption", None),
        (CHAIN + "E[Y_<x> | x] = E[Y | x] by definition of Y", None),
        (CHAIN + "P(w | do(x)) = P(w) by the causal Markov condition", True),
        (NO_DEFIERS + "by randomisation", None),
        (NO_DEFIERS + "by the monotonicity assumption", True),
        (CHAIN + "E[Y_<x, M_<x>>] = E[Y_<x>] by composition", True),
    ],
)
def test_a_reason_is_not_taken_for_its_neighbour(text, holds):
    step = only_step(text)
    assert (step.status, step.reason_holds) == ("proved", holds)


@pytest.mark.parametrize("claim", ["Y_<X=1> >= Y_<X=0>", "Y(X=0) ≤ Y(X=1)"])
def test_an_assumed_inequality_holds_in_every_unit(claim):
    report = cs.verify(f"assume: {claim}\nE[Y_<X=1>] >= E[Y_<X=0>] >= E[Y_<X=1>]")
    assert [step.status for step in report.steps] == ["proved", "refuted"]


def test_each_step_is_judged_alone():
    report = cs.verify(FRONT_DOOR + "P(y | do(x)) = P(y | x) = P(y, x) / P(x) = P(y) = P(y)")
    assert [step.status for step in report.steps] == ["refuted", "proved", "refuted", "proved"]
    data = json.loads(report.to_json())
    assert (data["valid"], data["status"]) == (False, "refuted")
    assert cs.Model.from_json(json.dumps(data["steps"][0]["model"])) == report.model


@pytest.mark.parametrize(
    "text",
    [
        "graph: X\n1 = P(x | x, x') = 1[x = x']",
        "graph: X\n1 = P(x, x') / P(x, x') = 1[x = x'] P(x) / P(x, x') = 1[x = x']",
        "1 = P(X=0 | X=0, X=1) = 0",
        BINARY + "monotone: X -> Y\n1 = P(Y_<X=1>=0 | Y_<X=1>=0, Y_<X=0>=1) = 0",
        "assume: P(X=1) = 0\n1 = P(X=1) / P(X=1) = 0 / P(X=1) = 0",
        "1 = (P(x) - P(x')) / (P(x) - P(x')) = 1 + 0 / 0",
        "graph: X\nP(x' | x) = 1[x = x'] P(x | x, x') = (1[x = x'] P(x, x')) / P(x, x')"
        " = (1[x = x'] P(x)) / (1[x = x'] P(x)) = 1",
        "assume: (1[x = 1] P(y | x)) / 1[x = 1] = (1[x = 1] P(y)) / 1[x = 1]\nP(y | x) = P(y)",
        "assume: Y_<x> ⫫ Y_<x*>\nP(Y_<x>=1) = (P(Y_<x>=1) P(Y_<x>=0)) / P(Y_<x>=0)"
        " = P(Y_<x>=1, Y_<x>=0) / P(Y_<x>=0) = 0 / P(Y_<x>=0) = 0",
        "assume: P(X=1) = 0\nP(X=1) / P(X=1) = 1",
    ],
)
def test_a_line_with_no_value_proves_nothing(text):
    assert not cs.verify(text).valid


def test_a_condition_may_lose_what_it_forces():
    derivation = cs.identify("X; Y", "P(Y_<x>=y | Y_<x>=y, y')").derivation
    assert cs.verify(derivation.fine).valid


def test_a_doubtful_line_between_equal_ones_does_no_harm():
    assert cs.verify("graph: X\n1 = P(x | x, x') = 1").valid


def test_past_the_budget_a_true_step_is_only_tested(monkeypatch):
    monkeypatch.setattr(search, "MAX_WORK", 5)
    report = cs.verify(FRONT_DOOR + "P(z | do(x)) = sum_<y> P(y, z | x)")
    assert (report.status, report.valid) == ("tested", False)


def test_only_the_kernel_can_say_proved(monkeypatch):
    monkeypatch.setattr(search.SearchState, "holds", lambda *arguments: True)
    assert_refutes(only_step(FRONT_DOOR + "P(y | do(x)) = P(y | x)"))


def test_a_step_in_a_large_graph():
    chain = " -> ".join(f"V{i}" for i in range(300))
    graph = f"graph: {chain} -> X -> Y; V298 -> Y\n"
    assert cs.verify(graph + "P(y | do(x)) = sum_<v298> P(y | x, v298) P(v298)").valid
    step = only_step(graph + "P(y | do(x)) = P(y | x)")
    assert_refutes(step)
    assert step.model.fits(graph.removeprefix("graph:"))


def test_equal():
    assert cs.equal("X -> Y", "P(y | do(x))", cs.parse("P(y | x)")).status == "proved"
    assert_refutes(cs.equal("X -> Y; X <-> Y", "P(y | do(x))", "P(y | x)").steps[0])
    assert cs.equal(None, "E[Y_<x>]", "E[Y | x]", assume="Y_<x> ⫫ X")
    assert cs.equal("X -> Y", "E[Y]", "P(Y=1)", levels={"Y": [0, 1]})
    assert not cs.equal("X -> Y", "E[Y]", "P(Y=1)")


def test_a_saved_answer_is_checked_again():
    saved = cs.identify("X -> Z -> Y; X <-> Y", "P(y | do(x))").to_json()
    assert cs.verify("\ufeff" + saved).valid
    report = cs.verify(json.dumps(json.loads(saved) | {"graph": "X -> Z -> Y; X <-> Y <-> Z"}))
    assert report.status == "refuted"
    assert "refuted" in str(report) and "refuted" in report.latex()


def test_a_file_is_read(tmp_path):
    path = tmp_path / "proof.txt"
    path.write_text(example("front-door").text, encoding="utf-8-sig", newline="\r\n")
    assert cs.verify(path).valid


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "not NoneType"),
        (BINARY + "P(X=2) = 0", "line 2, .*: 2 is not among the declared levels of X"),
        ("levels: Y = no, yes\n\nE[Y] = 1", "line 3, .*: Y has words for levels"),
        ("P(y) =\nNDE(x, x*; Y)", "line 2, .*: this NDE needs a graph"),
        ("assume: Y ⫫ Y\nP(y) = P(y)", "line 1, .*: Y is in two of the sets"),
    ],
)
def test_bad_input(source, message):
    with pytest.raises(cs.CausalsymError, match=message):
        cs.verify(source)


def test_names_stay_text_in_a_notebook():
    report = cs.verify('graph: "<b>" -> Y\nP(y | "<b>"=1) = P(y)')
    assert "refuted" in report._repr_html_() and "<b>" not in report._repr_html_()
