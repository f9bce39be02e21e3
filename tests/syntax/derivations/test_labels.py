"""The label of a brace is checked or listed, and never skipped, if it is mathematics."""

import json

import pytest

import causalsym as cs
from causalsym.errors import ParseError


def labelled(label, formula="P(w)"):
    return cs.verify(rf"\underbrace{{{formula}}}_{{{label}}} P(y) = P(y) {formula}")


@pytest.mark.parametrize(
    "label",
    [
        "=1",
        r"\le 0",
        r"= P(y) \text{ by algebra}",
        r"\text{$=0$}",
        r"\text{= 0 by algebra}",
        r"\substack{=1 \\ \text{(by algebra)}}",
    ],
)
def test_a_false_label_is_refuted_after_the_steps(label):
    report = labelled(label)
    assert [step.status for step in report.steps] == ["proved", "refuted"]
    assert str(report.steps[1].left) == "P(w)" and "the label of a brace" in str(report)


def test_a_true_label_is_proved():
    report = labelled("= 1 > 0", r"\sum_w P(w)")
    assert report.valid and len(report.steps) == 3 and not report.unchecked


@pytest.mark.parametrize(
    "label",
    [r"\approx 1", r"=: \tau", "= ATT", "1", r"W \perp Y", r"\to 0", "= y", ":= P(y)", "= (1)"],
)
def test_a_label_that_cannot_be_read_is_listed(label):
    report = labelled(label)
    assert report.unchecked == [(1, label)] and "not checked" in report.summary
    assert len(report.steps) == 1 and not report.notes


@pytest.mark.parametrize("label", [r"\text{selection bias}", "ATT", "(I)"])
def test_words_are_skipped(label):
    report = labelled(label)
    assert len(report.steps) == 1 and not report.unchecked


@pytest.mark.parametrize(
    "text",
    [
        "treatment: A\n" r"E[\underbrace{Y}_{=Y(1)} | A=1] = E[Y(1) | A=1]",
        r"\underbrace{P(w)}_{P(w')} = P(w)",
        r"\underbrace{P(w)}_0 = P(w)",
        r"\underbrace{P(w)}_{\text{the risk} = 0} = P(w)",
        r"\underbrace{P(w)}_{= 0.5 \text{ in a trial}} = P(w)",
        r"\sum_a 1[a=1] \underbrace{P(a)}_{= P(A=1)} = P(A=1)",
        r"\cancelto{0}{P(w)} = P(w)",
    ],
)
def test_a_label_that_may_mean_less_is_neither_passed_nor_refuted(text):
    assert [step.status for step in cs.verify(text).steps] == ["proved", "unknown"]


def test_a_label_in_a_sentence_is_listed():
    report = cs.verify("Note that $\\underbrace{P(w)}_{=1}$ here.\n$$ P(y) = P(y) $$")
    assert (1, "=1") in report.unchecked


@pytest.mark.parametrize("text", [r"\underbrace{P(w)}_{=1}", r"P(w) \tag{= 1}"])
def test_a_query_and_a_premise_have_no_such_label(text):
    with pytest.raises(ParseError):
        cs.parse(text)
    with pytest.raises(ParseError):
        cs.verify(f"assume: {text} = P(y)\nP(w) = P(y)")


@pytest.mark.parametrize("key", ["latex", "derivation"])
def test_a_saved_answer_with_a_false_label_fails(key):
    data = json.loads(cs.identify("W -> X -> Y; W -> Y", "P(y | do(x))").to_json())
    before, term, after = data[key].rpartition("P(w)")
    assert term
    data[key] = rf"{before}\underbrace{{P(w)}}_{{=1}}{after}"
    assert cs.verify(json.dumps(data)).status == "refuted"
