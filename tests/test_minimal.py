"""Cutting a list down to what a test needs."""

import random

from causalsym.minimal import minimal_part


def test_the_needed_items_are_found_and_a_long_run_costs_one_test_each():
    rng = random.Random(0)
    for size in range(40):
        needed = set(rng.sample(range(size), rng.randint(0, size)))
        assert set(minimal_part(list(range(size)), needed.issubset)) == needed
    tried = []
    minimal_part(list(range(100)), lambda part: tried.append(part) or len(part) == 100)
    assert len(tried) < 120
