"""The benchmark of checking against finding measures each query that has a proof."""

from benchmarks import checking


def test_only_queries_with_a_formula_get_a_row(monkeypatch):
    monkeypatch.setattr(checking, "REPEATS", 1)
    monkeypatch.setattr(checking.gc, "collect", lambda: 0)  # It is slow among many tests.
    found = dict(checking.costs_of("covariates", [6], "1", cap=float("inf")))
    assert list(found) == [f"covariates 6 | {name}" for name in ("TE", "NDE", "NIE / TE", "ETT")]
    assert not list(checking.costs_of("instrument", [5], "1", cap=float("inf")))
