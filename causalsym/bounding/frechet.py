"""Fréchet's bounds on the probability of a conjunction, which take no linear programme."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_

import numpy as np
from numpy.typing import NDArray

from causalsym.bounding.evidence import Fact
from causalsym.bounding.polynomials import Conjunction, Responses
from causalsym.bounding.solver import Floats


def frechet_ranges(
    responses: Responses,
    conjunctions: Sequence[Conjunction],
    facts: Mapping[Conjunction, Fact],
    slack: Floats,
) -> Floats:
    """Return a lower bound for each conjunction and, in a second row, an upper bound.

    Each fact may be out by its `slack`. The cells of one stratum exclude each other, so the chances
    of those that contradict an event add up to no more than the chance that it fails.
    """
    numbers: dict[object, int] = {}
    keys = [(responses.variables(cell), fact.table, fact.stratum) for cell, fact in facts.items()]
    strata = np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.intp)
    chances = np.maximum(np.array([fact.value for fact in facts.values()]) - slack, 0.0)
    needed = {response for conjunction in conjunctions for response, _ in conjunction}
    levels = {response: np.full(len(facts), -1) for response in needed}
    for place, cell in enumerate(facts):
        for response, level in cell:
            if response in needed:
                levels[response][place] = level

    def chance_of_any(cells: NDArray[np.bool_]) -> float:
        return float(np.bincount(strata, chances * cells).max(initial=0.0))

    pairs = {pair for conjunction in conjunctions for pair in conjunction}
    against = {(r, at): (levels[r] >= 0) & (levels[r] != at) for r, at in pairs}
    failing = {(r, at): 1 - chance_of_any(levels[r] == at) for r, at in pairs}
    lows = [1 - sum(map(failing.__getitem__, each)) for each in conjunctions]
    highs = [
        1 - chance_of_any(reduce(or_, map(against.__getitem__, each))) for each in conjunctions
    ]
    return np.array([lows, highs], dtype=float).clip(0.0, 1.0)
