import random

import pytest

import causalsym as cs

pytest.importorskip("resource")

from benchmarks import features, studies


@pytest.mark.parametrize("shape", ["interventional", "layered", "conditional", "graded"])
def test_a_study_has_its_size_and_gets_verdicts(shape):
    study = studies.SHAPES[shape](7, random.Random(0))
    assert len(cs.Graph(study.graph).nodes) == 7
    for query in study.queries:
        assert cs.identify(study.graph, query, **study.options).status != "unknown"


def test_growth_is_listed_worst_first_above_a_floor():
    costs = {
        "in proportion": ((0.1, 10, 10), (1.2, 100, 100)),
        "too quick to tell": ((0.001, 0, 10), (0.05, 5, 100)),
        "slow": ((0.1, 2, 10), (2, 2, 1000)),
        "large": ((0.1, 2, 10), (1, 100, 100)),
    }
    found = [
        features.Timing(feature, "waves", f"query {size}", size, seconds, megabytes, "", length, 1)
        for feature, both in costs.items()
        for size, (seconds, megabytes, length) in zip((50, 500), both, strict=True)
    ]
    assert features.growth_rows(found) == [
        "| large | waves 500 | query 500 | 1.00 | 100 |  | 10 | 50 | 10 |",
        "| slow | waves 500 | query 500 | 2.00 | 2 |  | 20 | 1 | 100 |",
    ]
