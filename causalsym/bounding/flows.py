"""Every joint distribution of the responses, with far fewer unknowns than response types.

The unknowns are flows of probability through a decision diagram. A node branches on the level of
one response. The conjunctions that are still undecided after a branch fall into groups that share
no response; each group receives the branch's whole flow, and equal groups are one node. Nothing
is lost: flows give a joint distribution (draw a branch at each node reached, in proportion to its
flow), and every joint distribution gives flows. An instrument with k levels thus takes a number
of unknowns that is linear in k, where its response types number 2^k.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from math import log2
from typing import NamedTuple

import numpy as np

from causalsym.bounding import limits
from causalsym.bounding.polynomials import Conjunction
from causalsym.bounding.programme import matrix_of
from causalsym.bounding.solver import Floats, Matrix
from causalsym.graphs.walks import components

Group = tuple[tuple[int, Conjunction], ...]
"""Undecided conjunctions: the index of each, and the pairs of it that remain to be met."""


class Flows(NamedTuple):
    """The unknowns of a decision diagram, numbered from 0, and the equations that they meet."""

    size: int
    """The number of unknowns."""
    meeting: dict[tuple[Conjunction, ...], list[int]]
    """For each conjunction, as a product of one, the unknowns that add up to its probability."""
    balances: Matrix
    """For each node, the flow out of it less the flow into it."""
    supplies: Floats
    """The value of each balance: 1 or 0."""


def lay_out(conjunctions: Sequence[Conjunction], size: Callable[[int], int]) -> Flows:
    """Build the diagram for the conjunctions. `size` gives a response's number of levels."""
    unknowns = limits.allowance(limits.MAX_UNKNOWNS, "unknowns")
    visits = limits.allowance(limits.MAX_VISITS, "steps to lay out its unknowns")
    queue = _split(list(enumerate(conjunctions)))
    roots, total = len(queue), 0
    entering: dict[Group, list[int]] = {group: [] for group in queue}
    leaving: list[list[int]] = []
    met: list[list[int]] = [[] for _ in conjunctions]
    for group in queue:
        response = _next_response(group, size)
        branches: dict[int, list[tuple[int, Conjunction]]] = {}
        untouched = []
        for place, atoms in group:
            level = dict(atoms).get(response)
            if level is None:
                untouched.append((place, atoms))
            else:
                rest = tuple([atom for atom in atoms if atom[0] != response])
                branches.setdefault(level, []).append((place, rest))
        if len(branches) < size(response):
            branches[-1] = []  # The levels that nothing mentions are alike.
        unknowns.spend(len(branches))
        visits.spend(len(group) + len(branches) * len(untouched))
        leaving.append(list(range(total, total := total + len(branches))))
        for flow, advanced in zip(leaving[-1], branches.values(), strict=True):
            for place, rest in advanced:
                if not rest:
                    met[place].append(flow)
            for part in _split(sorted(untouched + [pair for pair in advanced if pair[1]])):
                if part not in entering:
                    queue.append(part)
                entering.setdefault(part, []).append(flow)
    balances = [
        dict.fromkeys(flows, 1.0) | dict.fromkeys(entering[group], -1.0)
        for group, flows in zip(queue, leaving, strict=True)
    ]
    products: list[tuple[Conjunction, ...]] = [(each,) for each in conjunctions]
    meeting = dict(zip(products, met, strict=True))
    return Flows(total, meeting, matrix_of(balances), (np.arange(len(queue)) < roots).astype(float))


def _next_response(group: Group, size: Callable[[int], int]) -> int:
    """The response to branch on next: the one in most conjunctions, for its number of levels."""
    uses = Counter([response for _, atoms in group for response, _ in atoms])
    return max(uses, key=lambda response: uses[response] / log2(size(response) + 0.01))


def _split(undecided: Sequence[tuple[int, Conjunction]]) -> list[Group]:
    """Split the conjunctions into groups that share no response."""
    links = {(atoms[0][0], response) for _, atoms in undecided for response, _ in atoms}
    responses = components({response for _, response in links}, links)
    part_of = {response: index for index, part in enumerate(responses) for response in part}
    parts: dict[int, list[tuple[int, Conjunction]]] = {}
    for pair in undecided:
        parts.setdefault(part_of[pair[1][0][0]], []).append(pair)
    return [tuple(part) for part in parts.values()]
