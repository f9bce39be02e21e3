"""Derivations with random variables, definitions and inequalities."""

import random
import re
from collections import Counter
from pathlib import Path

import pytest

import causalsym as cs
from tests.verification import populations

GRAPH = "X -> A -> Y; X -> Y; X <-> A; A <-> Y; X <-> Y; A [exposure]"


def derivations(name):
    text = Path(__file__).with_name(name).read_text(encoding="utf-8")
    found = re.findall(r"(?ms)^=== ([^\n]+): (\w+)\n(.*?)(?=^=== |\Z)", text)
    return [pytest.param(text, verdict, id=title) for title, verdict, text in found]


@pytest.mark.parametrize(("text", "verdict"), derivations("further.txt") + derivations("steps.txt"))
def test_the_verdict_is_right(text, verdict):
    report = cs.verify(text)
    statuses = [step.status for step in report.steps]
    if verdict == "valid":
        assert set(statuses) == {"proved"}
        return
    assert statuses[: int(verdict)] == ["proved"] * (int(verdict) - 1) + ["refuted"]
    step = report.steps[int(verdict) - 1]
    assert not populations.SIGNS[step.sign](*step.results)


def test_a_report_with_several_chains_reads_back():
    text = """treatment: A
        parameters: k, g(X)
        assume: Y(a) >= k
        E[g(X)] = sum_x g(x) P(x) = E[E[g(X) | A]]

        E[Y(1)] >= k > k + 1

        P(y) = P(y | a)

        P(y | a) = P(y, a) / P(a)

        (-P(a)) + 1 = 1 - P(a)"""
    report = cs.verify(text)
    assert [step.status[0] for step in report.steps] == list("ppprrpp")
    for width in (None, 30):
        again = cs.verify(report.latex(width=width))
        assert again.premises.assumptions == report.premises.assumptions
        assert [(s.left, s.sign, s.right, s.status) for s in again.steps] == [
            (s.left, s.sign, s.right, s.status) for s in report.steps
        ]


def test_the_proof_of_an_inequality_reads_back():
    [step] = cs.verify("treatment: A\nparameters: k\nassume: Y(a) >= k\nE[Y(1)] >= k").steps
    assert cs.verify(str(step.derivation)).valid and cs.verify(step.derivation.latex()).valid


def test_an_inequality_in_parameters_alone_gets_a_verdict():
    assert cs.verify("parameters: a\na^2 >= a").status in ("refuted", "tested")


def test_random_variables_have_the_values_that_counting_gives():
    for seed in range(150):
        rng = random.Random(seed)
        population = populations.population(rng, (-1, 0, 1))
        text, function = populations.side(rng)
        query = cs.parse(text.replace("e(X)", "P(A=1 | X)") + " with parameters: θ", GRAPH)
        values = {"θ": population.theta} if "θ" in text else {}
        if (expected := populations.value(function, population)) is not None:
            assert populations.as_model(population).evaluate(query, values) == expected, text


def test_no_random_claim_is_judged_wrongly():
    counts = Counter(map(populations.check_claim, range(21, 29)))
    assert counts["proved"] >= 2 and counts["refuted"] >= 2


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("P(Y=1) = P(Y=1 | A=1) P(A=1) + P(Y=1 | A=0) P(A=0)", "levels: A = 0, 1"),
        ("E[A] = P(A=1)", "levels: A = 0, 1"),
        ("P(S=low) = 1 - P(S=high)", "levels: S = low, high"),
        ("P(y) = P(y, x) + P(y, x')", "assume: x != x'  and  levels: X = 0, 1"),
    ],
)
def test_a_step_that_fails_only_in_an_unsaid_case_names_the_line_to_add(text, line):
    report = cs.verify(text)
    assert report.status == "unknown"
    assert f"add  {line}  to the header" in str(report)
    assert cs.verify("\n".join([*line.split("  and  "), text])).valid


def test_no_levels_are_advised_for_a_step_that_is_false_with_two():
    assert "levels:" not in str(cs.verify("E[Y] = E[Y | A=1] P(A=0) + E[Y | A=0] P(A=1)"))


def test_equal_refutes_nothing_on_a_doubtful_reading():
    with pytest.raises(cs.ParseError, match="two readings"):
        cs.equal(None, "E[Y] - E[Z]", "sum_x E[Y | x] P(x) - E[Z | x] P(x)")
