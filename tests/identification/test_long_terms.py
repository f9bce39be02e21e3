"""A long term takes rules 3 and 2 in one step, and its derivation reads as any other."""

import random

import pytest

import causalsym as cs
from causalsym.api.queries import pose
from causalsym.identification import do_calculus
from causalsym.identification.engine import solve
from causalsym.language.proofs import steps_in
from tests.identification.oracle import check_identified

GRAPH = "X -> A -> B -> C -> D -> Y; X <-> B <-> D; A <-> C <-> Y"
QUERY = "P(y | do(x))"


@pytest.fixture
def in_two_steps(monkeypatch):
    """The usual answer. From here on, every term counts as long."""
    answer = cs.identify(GRAPH, QUERY)
    monkeypatch.setattr(do_calculus, "MAX_CONDITIONS_FOR_TWO_STEPS", 0)
    return answer


def test_the_formula_is_the_same_and_true(in_two_steps):
    outcome = solve(pose(GRAPH, QUERY))
    assert "rule 3, rule 2" in {step.rule for step in steps_in(outcome.theorem.proof)}
    assert outcome.estimand is in_two_steps.derivation.proof.end
    assert check_identified(outcome, random.Random(0))


def test_the_derivation_cites_the_same_rules_and_separations(in_two_steps):
    def cited(answer):
        return {text for step in answer.derivation for text in step.rules + step.licences}

    assert cited(cs.identify(GRAPH, QUERY)) == cited(in_two_steps)


def test_the_derivation_and_the_saved_answer_verify(in_two_steps):
    answer = cs.identify(GRAPH, QUERY)
    report = cs.verify(str(answer.derivation))
    assert report.valid and all(step.reason_holds for step in report.steps)
    assert cs.verify(answer.to_json()).valid
