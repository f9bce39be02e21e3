"""m-separation in one pass from effects to causes.

Among the ancestors of the three sets, and with no edges out of the given nodes, two sides are
separated exactly when they are not connected. Each side and each given node starts a group that is
handed up to parents, and groups merge where they meet.
"""

from causalsym.graphs.indexed import Indexed
from causalsym.language.diagram import Diagram

_CUT_OFF, _LEFT, _RIGHT = -1, 1, 2
"""Special group numbers. Groups count from 1; a node that none has reached has 0."""

_STRIDE = 96
"""How many nodes to pass, plus one for each group, between checks for an early stop."""


def sweep(
    graph: Diagram,
    left: set[str],
    right: set[str],
    given: set[str],
    cut_in: set[str],
    cut_out: set[str],
    ceiling: int,
) -> bool:
    """Whether `given` m-separates `left` from `right` in the mutilated graph.

    The three sets are disjoint, and none has a node past topological position `ceiling`.
    """
    ranked, rank = Indexed.of(graph), graph.rank
    parents, spouses, no_way_in = ranked.parents, ranked.spouses, ranked.ranks(cut_in)
    if no_way_in:
        parents, spouses = parents.copy(), spouses.copy()
        for node in no_way_in:
            parents[node] = spouses[node] = ()
    no_way_out = ranked.ranks(given | cut_out)
    groups = [0] * len(rank)
    for node in no_way_out:
        groups[node] = _CUT_OFF
    floors = [0]  # for each group, the earliest node that it may still reach
    for members in left, right, *zip(given):
        for name in members:
            groups[rank[name]] = len(floors)
        floors.append(min(map(rank.__getitem__, members)))
    leaders = list(range(len(floors)))

    def find(group: int) -> int:
        while leaders[group] != group:
            leaders[group] = leaders[leaders[group]]
            group = leaders[group]
        return group

    def merge(first: int, second: int) -> int:
        first, second = find(first), find(second)
        if second < first:
            first, second = second, first
        leaders[second] = first
        return first

    while True:
        top, ceiling = ceiling, max(-1, ceiling - _STRIDE - len(floors))
        for node in range(top, ceiling, -1):
            group = groups[node]
            if group <= 0:
                continue
            for parent in parents[node]:
                if not groups[parent]:
                    groups[parent] = group
                    if parent < floors[group]:
                        floors[group] = parent
                elif groups[parent] != group and parent not in no_way_out:
                    groups[parent] = group = merge(group, groups[parent])
                    if leaders[_RIGHT] == _LEFT:
                        return False
            if spouses[node]:
                for spouse in spouses[node]:
                    if spouse < floors[group]:
                        floors[group] = spouse
                    if group != groups[spouse] > 0 and spouse not in no_way_in:
                        group = merge(group, groups[spouse])
        if find(_RIGHT) == _LEFT:
            return False
        going = {find(group) for group, floor in enumerate(floors) if floor <= ceiling}
        if _LEFT not in going or _RIGHT not in going:
            return True
