"""The flows, and Fréchet's ranges, against a programme with an unknown for each response type."""

import random
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

from causalsym.bounding.evidence import Fact
from causalsym.bounding.flows import lay_out
from causalsym.bounding.frechet import frechet_ranges
from causalsym.bounding.programme import Programme

SIZES = [2, 3, 2, 2, 3]
TYPES = list(product(*map(range, SIZES)))


def random_conjunctions(rng, count):
    chosen = (sorted(rng.sample(range(len(SIZES)), rng.randint(1, 3))) for _ in range(count))
    return list(dict.fromkeys(tuple((r, rng.randrange(SIZES[r])) for r in own) for own in chosen))


def holds(conjunction, levels):
    return all(levels[response] == level for response, level in conjunction)


@pytest.mark.parametrize("count", [3, 8, 20, 100])
def test_flows_reach_the_least_cost_of_any_response_type(count):
    rng = random.Random(count)
    conjunctions = random_conjunctions(rng, count)
    flows, programme = lay_out(conjunctions, SIZES.__getitem__), Programme()
    programme.unknowns(flows.size)
    programme.require(flows.balances, flows.supplies, flows.supplies)
    prices, costs = {each: rng.uniform(-1, 1) for each in conjunctions}, np.zeros(flows.size)
    for each, price in prices.items():
        costs[flows.meeting[(each,)]] += price
    least = min(sum(prices[each] for each in prices if holds(each, own)) for own in TYPES)
    assert programme.minimise(costs).floor == pytest.approx(least)


def frechet(conjunctions, tables, weights, slack=0.0):
    def chance(event):
        return sum(weight for weight, own in zip(weights, TYPES, strict=True) if holds(event, own))

    facts = {
        cell: Fact(chance(cell), 0.0, "one table", 0)
        for table in tables
        for cell in product(*[[(r, level) for level in range(SIZES[r])] for r in table])
    }
    responses = SimpleNamespace(variables=lambda cell: frozenset(r for r, _ in cell))
    ranges = frechet_ranges(responses, conjunctions, facts, np.full(len(facts), slack))
    return *ranges, chance


@pytest.mark.parametrize("seed", range(3))
def test_frechets_ranges_hold_the_true_chances(seed):
    conjunctions = random_conjunctions(random.Random(seed), 60)
    weights = np.random.default_rng(seed).dirichlet([0.02] * len(TYPES))
    lows, highs, chance = frechet(conjunctions, [(0, 1), (1, 2), (3,)], weights)
    truths = np.array(list(map(chance, conjunctions)))
    assert (lows - 1e-12 <= truths).all() and (truths <= highs + 1e-12).all()


def test_two_margins_give_the_textbook_range_and_slack_widens_it():
    weights = np.array([1 + 8 * (own[0] == own[2] == 1) for own in TYPES]) / 216
    both = [((0, 1), (2, 1))]
    for slack in (0, 0.01):
        low, high, _ = frechet(both, [(0,), (2,)], weights, slack)
        assert [*low, *high] == pytest.approx([2 / 3 - 2 * slack, 5 / 6 + slack])
