"""The linear-time search on which minimal separators, adjustment sets and instruments rest.

Minimal separators lie in the *region*: the ancestors of the two sides and of what is always given.
There every collider may be taken as open, so separation is plain connectivity once the edges out of
the given nodes are gone. A node that is given is a *wall*: it can be entered only through an
arrowhead.
"""

from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import chain

from causalsym.graphs.indexed import Indexed
from causalsym.language.diagram import Diagram

_DONE, _OPEN, _WALL = 0, 1, 2
"""A node's mark. One outside the region counts as done."""


class Separators:
    """A search for sets that m-separate `left` from `right`, include `always` and avoid `never`.

    Methods take and return nodes as topological ranks, and their separators leave out `always`.
    """

    def __init__(
        self,
        graph: Diagram,
        left: Iterable[str],
        right: Iterable[str],
        always: Iterable[str] = (),
        never: Iterable[str] = (),
        cut_in: Iterable[str] = (),
        cut_out: Iterable[str] = (),
    ) -> None:
        self._ranked = ranked = Indexed.of(graph)
        self.always = ranked.ranks(always)
        self.left, self.right = ranked.ranks(left) - self.always, ranked.ranks(right) - self.always
        edges = ranked.cut(ranked.ranks(cut_in), ranked.ranks(cut_out) | self.always)
        self.parents, self.children, self.spouses = edges
        parents = self.parents
        named = self.left | self.right | self.always
        self.region = region = list(named)
        self._open = marks = bytearray(len(ranked.names))
        for node in named:
            marks[node] = _OPEN
        for node in region:
            for parent in parents[node]:
                if not marks[parent]:
                    marks[parent] = _OPEN
                    region.append(parent)
        self._candidates = marks.replace(bytes([_OPEN]), bytes([_WALL]))
        for node in chain(named, map(ranked.rank_of, chain(never, graph.latent))):
            self._candidates[node] = marks[node]

    def is_candidate(self, node: int) -> bool:
        """Whether a separator may take `node`: it is in the region, observed and not ruled out."""
        return self._candidates[node] == _WALL

    def names(self, separator: set[int]) -> list[str]:
        """Return the names of the separator's nodes and of `always`, in topological order."""
        return [self._ranked.names[node] for node in sorted(separator | self.always)]

    def nearest(self, near: Collection[int], far: Collection[int]) -> set[int] | None:
        """Return the minimal separator of `near` and `far` that is closest to `near`, or None."""
        marks = self._candidates.copy()
        border = self._flood(near, marks)
        if not all(marks[node] for node in far):
            return None
        return self._flood(far, self._marks_with_walls(border), len(border)) if border else border

    @cached_property
    def beside_right(self) -> set[int]:
        """The candidates that no other candidate can separate from the right side."""
        return self._flood(self.right, self._candidates.copy())

    def side(self, start: Collection[int], walls: set[int]) -> list[int]:
        """Return the nodes that stay connected to `start` given `walls`, without the walls."""
        self._flood(start, marks := self._marks_with_walls(walls))
        return [node for node in self.region if not marks[node] and node not in walls]

    def _marks_with_walls(self, walls: set[int]) -> bytearray:
        """Return a mark for each node of the region: `walls` block a search, and others do not."""
        marks = self._open.copy()
        for node in walls:
            marks[node] = _WALL
        return marks

    def _flood(self, start: Collection[int], marks: bytearray, enough: int = -1) -> set[int]:
        """Mark the nodes connected to `start` as done in `marks`, and return the walls met.

        Stop early once `enough` walls are met.
        """
        parents, children, spouses = self.parents, self.children, self.spouses
        queue = list(start)
        met: set[int] = set()
        for node in queue:
            marks[node] = _DONE
        for node in queue:
            for other in spouses[node] if node in met else children[node] + spouses[node]:
                if mark := marks[other]:
                    if mark == _WALL:
                        met.add(other)
                    marks[other] = _DONE
                    queue.append(other)
            for other in parents[node]:
                if mark := marks[other]:
                    if mark == _OPEN:
                        marks[other] = _DONE
                        queue.append(other)
                    else:
                        met.add(other)
                        if len(met) == enough:
                            return met
        return met
