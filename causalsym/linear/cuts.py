"""Minimum trek-separating sets, found by maximum flow. `kernel.treks` defines treks and cuts."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from causalsym.graphs.walks import Moves
from causalsym.language.diagram import walk
from causalsym.linear.kernel.treks import Cut, Residual, Source, Sources

_START, _END = ("out", "start", ""), ("in", "end", "")


def smallest_cut(sources: Sources, rows: Iterable[Source], columns: Iterable[Source]) -> Cut:
    """Return a smallest cut that blocks every trek from `rows` to `columns`.

    In the flow network each node has an up copy and a down copy. Each copy carries at most one
    trek, from its "in" side to its "out" side.
    """
    rows, ends = list(rows), dict.fromkeys(columns)
    below: dict[Source, list[Source]] = defaultdict(list)
    for node in (above_columns := walk(ends, sources)):
        for source in sources[node]:
            below[source].append(node)
    fed_by: dict[Any, Any] = {}
    """For each copy that carries a trek, the "out" side from which the trek comes."""
    for row in rows:
        if (
            row in ends and isinstance(row, Residual) and not row.edges
        ):  # Its own error joins it to itself.
            last: Any = _START
            for copy in ("up", row), ("up", row.variable), ("down", row.variable), ("down", row):
                fed_by[copy], last = last, ("out", *copy)

    def onward(state: tuple[str, str, Source]) -> list[Any]:
        """Return the moves that have room: along unused copies, and back along a trek."""
        side, way, node = state
        if side == "in":
            return [fed_by.get((way, node), ("out", way, node))]
        found = [("in", way, node)] if (way, node) in fed_by else []
        if way == "down":
            return found + [("in", way, v) for v in below[node]] + [_END] * (node in ends)
        if way == "up" and isinstance(node, str):
            tops = node, *sources.graph.spouses[node]
            return found + [("in", "down", top) for top in tops if top in above_columns]
        return found + [("in", "up", v) for v in (rows if state == _START else sources[node])]

    while _END in (reached := walk([_START], Moves(onward), until={_END})):
        state = reached[_END]
        while state != _START:
            entered = reached[state]
            state, copy = reached[entered], entered[1:]
            fed_by[copy] = state
            if state[1:] == copy:
                del fed_by[copy]

    def full(way: str, nodes: Iterable[Source]) -> tuple[Source, ...]:
        return tuple(
            [v for v in nodes if ("in", way, v) in reached and ("out", way, v) not in reached]
        )

    return Cut(full("up", walk(rows, sources)), full("down", above_columns))
