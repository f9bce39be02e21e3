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
