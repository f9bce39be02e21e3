"""Probabilities in a network with too many states to list, by forward-backward passes.

The variables are taken one at a time, and only those that a later one reads are remembered. So the
work grows with the length of a chain, and not with the count of its states. An *entry* is one
probability in a variable's mechanism.
"""

from collections.abc import Mapping, Sequence
from itertools import product
from math import prod

from causalsym.language.budget import Budget

_Arc = tuple[int, int, int]
"""The remembered state before a variable, the state after it, and the entry that links them."""


class Sweep:
    """A forward-backward pass over a network, in an order that keeps few variables in memory.

    `families` lists each variable's inputs and then itself; `sizes` counts its levels.
    """

    def __init__(
        self,
        families: Mapping[str, Sequence[str]],
        sizes: Mapping[str, int],
        starts: Mapping[str, int],
    ) -> None:
        """`starts` says where each variable's entries begin, when all are numbered in a row."""
        self._families, self._sizes, self._starts = families, sizes, starts
        order = _depth_first(families)
        last = {source: name for name in order for source in families[name]}
        self._steps: list[tuple[str, list[str], list[str]]] = []
        before: list[str] = []
        for name in order:
            after = [v for v in (*before, name) if last[v] != name]
            self._steps.append((name, before, after))
            before = after
        self.work = sum([prod(map(sizes.__getitem__, (v, *known))) for v, known, _ in self._steps])
        """The multiplications of one pass, at most."""
        self._arcs: dict[str, list[list[_Arc]]] = {}
        self._end = 0

    def _build_arcs(self) -> None:
        """Build `_arcs`: for each variable, the list of arcs at each of its levels."""
        sizes, first = self._sizes, 0
        for name, before, after in self._steps:
            states = list(product(*[range(sizes[v]) for v in before]))
            self._end = first + len(states)
            self._arcs[name] = [[] for _ in range(sizes[name])]
            for source, state in enumerate(states, first):
                for level, arcs in enumerate(self._arcs[name]):
                    at = dict(zip((*before, name), (*state, level), strict=True))
                    entry = self._starts[name] + self._flat_index(self._families[name], at)
                    arcs.append((source, self._end + self._flat_index(after, at), entry))
            first = self._end

    def _flat_index(self, names: Sequence[str], levels: Mapping[str, int]) -> int:
        """Return the index of `levels` among all combinations for `names`, the last fastest."""
        place = 0
        for name in names:
            place = place * self._sizes[name] + levels[name]
        return place

    def shares(
        self, counts: Sequence[int], event: Mapping[str, int], do: Sequence[str], budget: Budget
    ) -> list[int]:
        """Return, for each entry, the weight of the states in `event` that use that entry.

        The last item is the weight of the whole event. `counts` has each entry's weight, and ends
        with a 1 that stands in for the entries of the variables in `do`.
        """
        if not self._arcs:
            budget.spend(10 * self.work)
            self._build_arcs()
        arcs: list[_Arc] = []
        for name, own in self._arcs.items():
            for part in [own[event[name]]] if name in event else own:
                arcs += [(start, end, -1) for start, end, _ in part] if name in do else part
        budget.spend(2 * len(arcs))
        up_to, onward, found = [1] + [0] * self._end, [0] * self._end + [1], [0] * len(counts)
        for start, end, entry in arcs:
            up_to[end] += up_to[start] * counts[entry]
        for start, end, entry in reversed(arcs):
            onward[start] += (rest := counts[entry] * onward[end])
            found[entry] += up_to[start] * rest
        found[-1] = onward[0]
        return found


def _depth_first(families: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the variables in topological order, finishing each chain before the next begins."""
    order: dict[str, None] = {}
    waiting = list(families)
    while waiting:
        if inputs := [v for v in families[waiting[-1]][:-1] if v not in order]:
            waiting.append(inputs[0])
        else:
            order[waiting.pop()] = None
    return list(order)
