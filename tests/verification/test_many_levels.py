"""Steps about variables with many declared levels."""

import pytest

import causalsym as cs
from causalsym.rewriting import laws

GRAPH = "{C0 C1 C2} -> {X Y}; X -> Y"


def adjusted(names, size):
    formula = f"sum_<{names}> P(y | x, {names}) P({names})"
    return cs.equal(GRAPH, "P(y | do(x))", formula, levels=dict.fromkeys(["C0", "C1", "C2"], size))


@pytest.mark.parametrize("size", [8, 40])
def test_a_missing_confounder_is_refuted_before_any_sum_is_written_out(monkeypatch, size):
    monkeypatch.setattr(laws, "write_out", lambda *_: pytest.fail("a sum was written out"))
    assert adjusted("c0, c1", size).summary == "Not valid: step 1 is refuted."


def test_the_whole_adjustment_is_proved():
    assert adjusted("c0, c1, c2", 20).summary == "Valid: every step is proved."


def test_three_variables_of_many_levels_in_one_table():
    levels = dict.fromkeys("WXY", 50)
    [step] = cs.equal("W -> {X Y}; X -> Y", "E[Y | do(x)]", "E[Y | x]", levels=levels).steps
    assert step.status == "refuted"


def test_levels_are_not_written_out_where_the_graph_proves_the_step(monkeypatch):
    written, write_out = [], laws.write_out
    monkeypatch.setattr(laws, "write_out", lambda *x: written.append(write_out(*x)) or written[-1])
    sides = "sum_<c, w> P(D=0 | c, w) P(w) P(c | B=1)", "P(D=0 | do(B=1))"
    assert cs.equal("B -> C -> D; W -> D", *sides, levels=dict.fromkeys("BCDW", 2)).valid
    assert not any(written)


def test_levels_that_the_step_does_not_name_are_still_used():
    assert cs.equal("W -> Y", "sum_<w> P(y)", "3 P(y)", levels={"W": 3}).valid
