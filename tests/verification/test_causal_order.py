"""With no graph, a step is refuted only in a model that its author would accept."""

import re

import pytest

import causalsym as cs

TIMES = "treatment: A_0, A_1\n"
MEDIATOR = "treatment: A\nmediator: M\n"


@pytest.mark.parametrize(
    "text",
    [
        TIMES + "E[Y^{a_0,a_1}|A_0=a_0] = E[Y^{a_1}|A_0=a_0]",
        TIMES + "P(L_1^{a_0,a_1}=l_1) = P(L_1^{a_0}=l_1)",
        MEDIATOR + "E[Y(a,m)|A=a] = E[Y(m)|A=a]",
        "treatment: Z, D\nE[Y(z,d)|Z=z] = E[Y(d)|Z=z]",
        "treatment: A, C\nE[Y^{a,c=0}|A=a] = E[Y^{c=0}|A=a]",
    ],
)
def test_a_step_that_needs_the_order_is_unknown_and_the_named_graph_proves_it(text):
    [step] = cs.verify(text).steps
    assert step.status == "unknown"
    line = re.search(r"  (graph: .*?)  ", step.notes[-1])[1]
    assert cs.verify(f"{line}\n{text}").status == "proved"


def test_the_report_says_that_a_total_order_proves_the_step():
    text = TIMES + "assume: Y^{a_0,a_1} ⫫ A_0 | L_0\nE[Y^{a_0,a_1}] = E[E[Y^{a_1}|A_0=a_0,L_0]]"
    assert cs.verify(text).steps[0].notes[-1].endswith("to the header, and it is proved.")


@pytest.mark.parametrize(
    ("text", "unaffected"),
    [
        (TIMES + "E[Y^{a_0,a_1}|A_1=a_1] = E[Y^{a_0}|A_1=a_1]", "P(A0(A1=1) = A0(A1=0))"),
        (TIMES + "P(L_1^{a_0,a_1}=l_1) = P(L_1^{a_1}=l_1)", "P(L1(A1=1) = L1(A1=0))"),
        (MEDIATOR + "E[Y(a,m)|M=m] = E[Y(a)|M=m]", "P(A(M=1) = A(M=0))"),
        ("treatment: A\nE[Y(a)] = E[Y|A=a]", "P(A(Y=1) = A(Y=0))"),
        ("treatment: A\nassume: Y(a) \\perp A | X\nE[Y(a)] = E[Y|A=a]", "P(X(Y=1) = X(Y=0))"),
    ],
)
def test_a_slip_is_refuted_by_a_model_that_follows_the_order(text, unaffected):
    [step] = cs.verify(text).steps
    assert step.status == "refuted"
    assert step.model.evaluate(unaffected) == 1


def test_a_treatment_used_as_0_or_1_is_not_refuted_by_a_third_level():
    text = (
        "treatment: T\nassume: (Y(1), Y(0)) \\perp T | X\nlet: e(X) = P(T=1|X)\n"
        "E[(1-T)Y/(1-e(X))] = E[Y(0)]"
    )
    [step] = cs.verify(text).steps
    assert step.status == "unknown" and "add  levels: T = 0, 1  to" in step.notes[0]
    assert cs.verify("levels: T = 0, 1\n" + text).status == "proved"
    assert cs.verify(text.replace("= E[Y(0)]", "= E[Y(1)]")).status == "refuted"


def test_a_function_under_a_sum_is_fitted_to_its_assumption():
    header = (
        "graph: U -> A -> Y; U -> Y; U -> W; A [exposure]\nparameters: h(W, A)\n"
        "assume: E[Y|U,A] = E[h(W,A)|U,A]\n"
    )
    assert cs.verify(header + "E[Y(a)] = E[h(W,a)|A=a]").status == "refuted"
