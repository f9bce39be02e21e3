"""m-separation in one pass from effects to causes.

Among the ancestors of the three sets, and with no edges out of the given nodes, two sides are
separated exactly when they are not connected. Each side and each given node starts a group that is
handed up to parents, and groups merge where they meet. Nodes are their ranks here: lists read in
order are several times quicker than sets of names.
"""

from causalsym.language.diagram import Diagram

_CUT_OFF, _UNREACHED, _LEFT, _RIGHT = -1, 0, 1, 2
_STRIDE = 32
"""How many nodes to pass, beyond the number of groups, between looks at whether to stop."""

_Row = tuple[tuple[int, ...], tuple[int, ...], int]
"""A node's parents, its later spouses, and the earliest node among it, its parents and spouses."""


def sweep(
    graph: Diagram,
    left: set[str],
    right: set[str],
    given: set[str],
    cut_in: set[str],
    cut_out: set[str],
    ceiling: int,
) -> bool:
    """For disjoint sets, of which no member ranks above `ceiling`."""
    rows, rank = _rows(graph), graph.rank
    no_way_in = {rank[node] for node in cut_in}
    no_way_out = {rank[node] for node in given | cut_out}
    groups = [_UNREACHED] * len(rows)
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
        first, second = sorted((find(first), find(second)))
        leaders[second] = first
        return first

    while True:
        top, ceiling = ceiling, max(-1, ceiling - _STRIDE - len(floors))
        for node in range(top, ceiling, -1):
            group = groups[node]
            if group <= _UNREACHED or node in no_way_in:
                continue
            parents, spouses, earliest = rows[node]
            if earliest < floors[group]:
                floors[group] = earliest
            for parent in parents:
                other = groups[parent]
                if not other:
                    groups[parent] = group
                elif other != group and parent not in no_way_out:
                    groups[parent] = group = merge(group, other)
            if spouses:
                for spouse in spouses:
                    other = groups[spouse]
                    if other != group and other > _UNREACHED and spouse not in no_way_in:
                        group = merge(group, other)
        if find(_RIGHT) == _LEFT:
            return False
        going = {find(group) for group, floor in enumerate(floors) if floor <= ceiling}
        if _LEFT not in going or _RIGHT not in going:
            return True


def _rows(graph: Diagram) -> list[_Row]:
    """Made at a graph's first sweep, and kept on it."""
    rows: list[_Row] | None = vars(graph).get("_rows")
    if rows is None:
        rows, rank_of = [], graph.rank.__getitem__
        for name, node in graph.rank.items():
            parents = tuple(map(rank_of, graph.parents[name]))
            spouses = tuple(map(rank_of, graph.spouses[name]))
            later = tuple([spouse for spouse in spouses if spouse > node]) if spouses else ()
            rows.append((parents, later, min((node, *parents, *spouses))))
        vars(graph)["_rows"] = rows
    return rows
