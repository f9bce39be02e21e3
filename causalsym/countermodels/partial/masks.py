"""Routing a biased coin to the outcome, with fair coins that mask it from every table.

Each variable is a few bits, and each bit is a noisy sum, modulo 2, of its parents' bits and of
coins of its own. Every variable has one coin for each table. Suppose that to turn over all the
coins of a table changes no bit that this table records. Then it cannot show a bias in the sum of
one variable's coins, the *signal*. The query does show it, if under the treatment a bit of the
outcome is the signal alone.

The bits that a variable may hold form a vector space, which follows from those of its parents. So
one pass over the graph decides whether there is such a model, however long its paths.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from causalsym.language.budget import Budget
from causalsym.language.diagram import reach
from causalsym.language.premises import Distribution
from causalsym.minimal import minimal_part

Parents = Mapping[str, Sequence[str]]
"""A graph with no `<->`, causes before their effects."""


class Bit(NamedTuple):
    """One bit of a variable: a sum modulo 2 of some of its own coins and of its parents' bits."""

    coins: int
    """A bit mask of the variable's own coins in the sum."""
    reads: Mapping[str, int]
    """For each parent, a bit mask of its bits in the sum."""


class Routing(NamedTuple):
    """Each variable's bits, which carry the signal of `source` to the outcome unseen by tables."""

    source: str
    coin_count: int
    bits: dict[str, list[Bit]]


class _BitSpace:
    """A vector space over GF(2) in echelon form, with whole numbers as bit vectors.

    Pivots fall on `barred` bits first, so the rows free of those bits span all such vectors.
    """

    def __init__(self, barred: int, budget: Budget) -> None:
        self._barred, self._budget = barred, budget
        self._rows: dict[int, tuple[int, int]] = {}
        self.generators: list[int] = []
        """The independent vectors among those added."""

    def reduce(self, vector: int) -> tuple[int, int]:
        """Return the remainder of `vector`, and a bit mask of the generators subtracted from it."""
        used = steps = 0
        while row := self._rows.get((vector & self._barred or vector).bit_length()):
            vector, used, steps = vector ^ row[0], used ^ row[1], steps + 1
        self._budget.spend(1 + steps // 2)
        return vector, used

    def add(self, vector: int) -> bool:
        """Add `vector` to the space, and return whether it was independent of the earlier ones."""
        left, used = self.reduce(vector)
        if left:
            lead = (left & self._barred or left).bit_length()
            self._rows[lead] = left, used | 1 << len(self.generators)
            self.generators.append(vector)
        return bool(left)

    def unbarred_basis(self) -> list[int]:
        """Return a basis of the vectors in the space that have no barred bit."""
        return [row for row, _ in self._rows.values() if not row & self._barred]


class Router:
    """Finds a routing that shows a signal at `outcome` when `held` is set, but in no table.

    Each bit is represented by a vector. Its first entries say whether it flips with each table's
    coins, in that table's experiment. The others list the coins that it sums under the treatment.
    """

    def __init__(
        self, tables: Sequence[Distribution], held: Collection[str], outcome: str, budget: Budget
    ) -> None:
        self._held, self._outcome, self._budget = held, outcome, budget
        self._count = max(len(tables), 1)
        self._set: dict[str, int] = {}
        self._seen: dict[str, int] = {}
        for at, table in enumerate(tables):
            for marks, names in (self._set, table.do), (self._seen, table.variables + table.given):
                for name in names:
                    marks[name] = marks.get(name, 0) | 1 << at

    def route(self, parents: Parents, sources: Iterable[str]) -> Routing | None:
        """Return a routing with few edges, from the first of `sources` that has one; or None."""
        sources = list(sources)
        if not sources or not (found := self._route(parents, sources)):
            return None

        def among(edges: list[tuple[str, str]]) -> Routing | None:
            fewer: dict[str, list[str]] = {name: [] for name in parents if name in found.bits}
            for parent, child in edges:
                fewer[child].append(parent)
            return self._route(fewer, [found.source])

        edges = [(p, v) for v, bits in found.bits.items() for bit in bits for p in bit.reads]
        return among(minimal_part(list(dict.fromkeys(edges)), lambda some: bool(among(some))))

    def _route(self, parents: Parents, sources: Sequence[str]) -> Routing | None:
        """Return any routing from the first of `sources` that has one, in one pass; or None."""
        causes, count = reach(parents, [self._outcome]), self._count
        if causes.isdisjoint(sources):
            return None
        starts = {v: count * at for at, v in enumerate(filter(causes.__contains__, parents), 1)}
        spaces: dict[str, _BitSpace] = {}
        origins: dict[str, list[tuple[str, int]]] = {}
        """For each generator of a space, the parent's vector or the own coin that it came from."""
        for name, start in starts.items():
            kept = ((1 << count) - 1 if name in self._held else -1) & ~self._set.get(name, 0)
            space = spaces[name] = _BitSpace(self._seen.get(name, 0), self._budget)
            own = origins[name] = []
            for at in range(count):
                own += [(name, 1 << at)] * space.add((1 << at | 1 << start + at) & kept)
            for parent in parents[name]:
                own += [(parent, x) for x in spaces[parent].unbarred_basis() if space.add(x & kept)]
        last = _BitSpace(0, self._budget)
        for vector in spaces[self._outcome].unbarred_basis():
            last.add(vector)
        for source in filter(starts.__contains__, sources):
            signal = (1 << count) - 1 << starts[source]
            if not (left := last.reduce(signal)[0]) >> count:
                return Routing(source, count, self._bits(signal ^ left, spaces, origins))
        return None

    def _bits(
        self, goal: int, spaces: dict[str, _BitSpace], origins: dict[str, list[tuple[str, int]]]
    ) -> dict[str, list[Bit]]:
        """Return the bits that each variable needs for the outcome to hold the vector `goal`.

        Works back from the outcome: a variable holds a basis of what its children read.
        """
        wanted = {name: _BitSpace(0, self._budget) for name in spaces}
        wanted[self._outcome].add(goal)
        found: dict[str, list[Bit]] = {}
        for name in reversed(spaces):
            for vector in wanted[name].generators:
                used, parts = spaces[name].reduce(vector)[1], dict[str, int]()
                for at, (origin, part) in enumerate(origins[name]):
                    if used >> at & 1:
                        parts[origin] = parts.get(origin, 0) ^ part
                coins = parts.pop(name, 0)
                for parent, part in parts.items():
                    wanted[parent].add(part)
                reads = {parent: wanted[parent].reduce(part)[1] for parent, part in parts.items()}
                found.setdefault(name, []).append(Bit(coins, reads))
        return found
