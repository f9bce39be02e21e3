import pytest

from causalsym.errors import LimitError
from causalsym.language.budget import Budget


def test_recorded_work_stops_only_the_next_step():
    budget = Budget(10)
    budget.record(25)
    assert budget.spent == 25
    with pytest.raises(LimitError, match="limit of 10 steps"):
        budget.spend(0)


def test_an_attempt_costs_what_it_used_and_at_most_its_share():
    budget = Budget(100)
    with budget.share(30) as part:
        part.spend(10)
    assert budget.left == 90
    with pytest.raises(LimitError), budget.share(30) as part:
        part.spend(1_000)
    assert budget.left == 60
    with budget.share(500) as part:
        assert part.left == 60
