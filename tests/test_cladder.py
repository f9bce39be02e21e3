"""The CLadder questions, through the public names."""

import json
from fractions import Fraction

import numpy as np
import pytest

import causalsym as cs

KINDS = {"ate": "TE", "ett": "ETT", "nde": "NDE", "nie": "NIE"}


def model_of(case):
    variables = {}
    for name, cpd in case["cpds"].items():
        chances = map(Fraction, np.ravel(cpd["p1"]).tolist())
        table = [[1 - chance, chance] for chance in chances]
        variables[name] = {"levels": [0, 1], "inputs": cpd["parents"], "table": table}
    return cs.Model({}, variables)


def test_every_question(cases):
    lines = (cases / "cladder.jsonl").read_text(encoding="utf-8").splitlines()
    refused = 0
    for case in map(json.loads, lines):
        graph = cs.Graph(case["graph"]).with_marks(latent=case["unobserved"])
        x, mediators = case["treatment"], ", ".join(case["mediators"])
        roles = "; ".join(filter(None, [f"{x}=1, {x}=0", case["outcome"], mediators]))
        query = f"{KINDS[case['query_type']]}({roles})"
        model, truth = model_of(case), pytest.approx(case["brute_force"], abs=1e-12)
        assert model.fits(graph) and model.evaluate(query) == truth, case["id"]

        answer = cs.identify(graph, query)
        if case["identifiable_from_observed"]:
            observed = model.table(f"P({', '.join(graph.observed)})")
            assert answer.estimand.evaluate(observed, weight="probability") == truth, case["id"]
        else:
            assert answer.status == "not identifiable", case["id"]
            refused += 1
    assert (len(lines), refused) == (205, 35)
