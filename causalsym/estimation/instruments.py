"""Chooses among a linear model's instruments by their strength in the data.

The best of several equals looks strong by luck, and that luck biases its estimate. So the nearest
instrument is given up only for one that is stronger beyond chance.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

from causalsym.errors import DataError
from causalsym.estimation.estimate import Options
from causalsym.estimation.linear.study import instrument_strengths
from causalsym.linear.engine import LinearResult, with_other_instruments

MAX_RIVALS = 30
CHANCE = 0.01
"""The greatest probability of giving up an instrument for another of the same strength."""


def choose_instruments(
    nearest: LinearResult, adjust: Sequence[str] | None, data: Any, options: Options
) -> LinearResult:
    """Return the identification result whose weakest instrument is strongest in the data.

    `nearest` is the result from the graph alone. It is kept unless another is clearly stronger.
    """
    question = nearest.question
    if not any(with_other_instruments(question, adjust, [v]) for v in _instruments(nearest)):
        return nearest
    tried: dict[LinearResult, float] = {}
    avoided: set[str] = set()
    found: LinearResult | None = nearest
    while found and found.solution and _instruments(found) and len(tried) <= MAX_RIVALS:
        try:
            strengths = instrument_strengths(found.solution, data, options)
        except DataError:  # Such as an absent column, which the fit reports if no rival wins.
            strengths = dict.fromkeys(_instruments(found), 0)
        weakest = min(strengths, key=strengths.__getitem__)
        tried[found] = strengths[weakest]
        avoided.add(weakest)
        found = with_other_instruments(question, adjust, avoided)
    best = max(tried, key=tried.__getitem__)
    margin = NormalDist(0, 2**0.5).inv_cdf(1 - CHANCE / len(tried))
    return best if tried[best] > tried[nearest] + margin else nearest


def _instruments(result: LinearResult) -> list[str]:
    """Return the first instrument of each step of the solution that is not a plain regression."""
    steps = result.solution.certificate.steps if result.solution else ()
    return [step.instruments[0].variable for step in steps if not step.is_regression]
