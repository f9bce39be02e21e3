"""Every joint distribution of the responses, with far fewer unknowns than response types.

The unknowns are flows of probability through a decision diagram. A node branches on the level of
one response. The conjunctions that are still undecided after a branch fall into groups that share
no response; each group receives the branch's whole flow, and equal groups are one node. Nothing
is lost: flows give a joint distribution (draw a branch at each node reached, in proportion to its
flow), and every joint distribution gives flows. An instrument with k levels thus takes a number
of unknowns that is linear in k, where its response types number 2^k.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import reduce
from itertools import count, groupby
from math import log2
from operator import or_
from typing import NamedTuple

import numpy as np

from causalsym.bounding import limits
from causalsym.bounding.polynomials import Conjunction
from causalsym.bounding.programme import matrix_of
from causalsym.bounding.solver import Floats, Matrix
from causalsym.graphs.walks import components

Bits = int
"""A set of small numbers, as the bits of one number."""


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
    queue = [
        _Group(part, (1 << len(part.conjunctions)) - 1, (1 << len(part.uses)) - 1)
        for part in _parts(conjunctions, size)
    ]
    roots, total = len(queue), 0
    entering: dict[_Group, list[int]] = {group: [] for group in queue}
    leaving: list[list[int]] = []
    met: dict[Conjunction, list[int]] = {each: [] for each in conjunctions}
    for part, undecided, responses in queue:
        response, unfinished = part.next_response(undecided, responses)
        finished, advanced = part.branches(response, undecided, unfinished)
        levels = sorted({*finished, *advanced})
        if len(levels) < part.sizes[response]:
            levels.append(-1)  # The levels that nothing mentions are alike.
        untouched = undecided & ~part.uses[response]
        unknowns.spend(len(levels))
        visits.spend(undecided.bit_count() + len(levels) * untouched.bit_count())
        leaving.append(list(range(total, total := total + len(levels))))
        for flow, level in zip(leaving[-1], levels, strict=True):
            for conjunction in finished.get(level, ()):
                met[conjunction].append(flow)
            for group in part.groups(untouched | advanced.get(level, 0), responses ^ 1 << response):
                if group not in entering:
                    queue.append(group)
                entering.setdefault(group, []).append(flow)
    balances = [
        dict.fromkeys(flows, 1.0) | dict.fromkeys(entering[group], -1.0)
        for group, flows in zip(queue, leaving, strict=True)
    ]
    meeting: dict[tuple[Conjunction, ...], list[int]] = {(each,): met[each] for each in met}
    return Flows(total, meeting, matrix_of(balances), (np.arange(len(queue)) < roots).astype(float))


class _Group(NamedTuple):
    """A node of the diagram: undecided conjunctions, and the responses that they still need."""

    part: "_Part"
    undecided: Bits
    responses: Bits


class _Part:
    """Conjunctions that are linked by shared responses, both numbered afresh from 0.

    Sets of them are bits, so that a step takes time for each response and not each conjunction.
    """

    def __init__(self, conjunctions: Sequence[Conjunction], size: Callable[[int], int]) -> None:
        self.conjunctions = conjunctions
        own = sorted({response for each in conjunctions for response, _ in each})
        number = dict(zip(own, count()))
        self.sizes = list(map(size, own))
        self._needs = [[number[response] for response, _ in atoms] for atoms in conjunctions]
        self._levels: list[dict[int, int]] = [{} for _ in own]
        """For each response, the level that each conjunction asks of it."""
        near: list[set[int]] = [set() for _ in own]
        for place, (needs, atoms) in enumerate(zip(self._needs, conjunctions, strict=True)):
            for response, (_, level) in zip(needs, atoms, strict=True):
                self._levels[response][place] = level
                near[response].update(needs)
        self.uses, self._neighbours = [*map(_bits, self._levels)], [*map(_bits, near)]
        self._asking: dict[int, dict[int, Bits]] = {}

    def next_response(self, undecided: Bits, responses: Bits) -> tuple[int, Bits]:
        """Return the response to branch on, and the conjunctions that also need another.

        It is the one in most conjunctions, for its number of levels; of those, the first mentioned.
        """
        uses = {response: self.uses[response] & undecided for response in _members(responses)}

        def merit(response: int) -> tuple[float, Bits]:
            own = uses[response]
            return own.bit_count() / log2(self.sizes[response] + 0.01), -(own & -own)

        del uses[best := max(uses, key=merit)]
        return best, reduce(or_, uses.values(), 0)

    def branches(
        self, response: int, undecided: Bits, unfinished: Bits
    ) -> tuple[dict[int, list[Conjunction]], dict[int, Bits]]:
        """Return, by the response's level, the conjunctions that it meets and that it advances."""
        levels, finished = self._levels[response], dict[int, list[Conjunction]]()
        for place in _members(undecided & ~unfinished):
            finished.setdefault(levels[place], []).append(self.conjunctions[place])
        if not unfinished:
            return finished, {}
        if (asking := self._asking.get(response)) is None:
            by_level = groupby(sorted(levels, key=levels.__getitem__), levels.__getitem__)
            asking = self._asking[response] = {level: _bits([*own]) for level, own in by_level}
        return finished, {at: both for at, own in asking.items() if (both := own & unfinished)}

    def groups(self, undecided: Bits, responses: Bits) -> Iterator[_Group]:
        """Split the conjunctions into groups that share none of the `responses`."""
        while undecided:
            found = 0
            first = (undecided & -undecided).bit_length() - 1
            queue = [next(response for response in self._needs[first] if responses >> response & 1)]
            before, responses = responses, responses ^ 1 << queue[0]
            for response in queue:
                found |= (own := self.uses[response] & undecided)
                for other in _members(self._neighbours[response] & responses):
                    if self.uses[other] & own:
                        queue.append(other)
                        responses ^= 1 << other
            yield _Group(self, found, before ^ responses)
            undecided ^= found


def _parts(conjunctions: Sequence[Conjunction], size: Callable[[int], int]) -> list[_Part]:
    """Split the conjunctions into parts that share no response."""
    links = {(atoms[0][0], response) for atoms in conjunctions for response, _ in atoms}
    responses = components({response for _, response in links}, links)
    part_of = {response: index for index, part in enumerate(responses) for response in part}
    parts: dict[int, list[Conjunction]] = {}
    for atoms in conjunctions:
        parts.setdefault(part_of[atoms[0][0]], []).append(atoms)
    return [_Part(part, size) for part in parts.values()]


def _bits(members: Collection[int]) -> Bits:
    packed = bytearray(max(members) // 8 + 1)
    for member in members:
        packed[member >> 3] |= 1 << (member & 7)
    return int.from_bytes(packed, "little")


def _members(bits: Bits) -> list[int]:
    """Return the places of the bits that are set, lowest first."""
    if bits.bit_count() > 20:  # Taking one off at a time would copy the rest each time.
        packed = np.frombuffer(bits.to_bytes(bits.bit_length() // 8 + 1, "little"), np.uint8)
        return list(np.flatnonzero(np.unpackbits(packed, bitorder="little")).tolist())
    found = []
    while bits:
        found.append((lowest := bits & -bits).bit_length() - 1)
        bits ^= lowest
    return found
