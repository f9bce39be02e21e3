"""Minimum trek-separating sets, found by maximum flow. `kernel.treks` defines treks and cuts."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from causalsym.language.diagram import walk
from causalsym.linear.kernel.treks import Cut, Source, Sources


def smallest_cut(sources: Sources, rows: Iterable[Source], columns: Iterable[Source]) -> Cut:
    """Return a smallest cut that blocks every trek from `rows` to `columns`.

    In the flow network each node has an up copy and a down copy, each of capacity 1.
    """
    rows, columns = list(rows), list(columns)
    nodes = [
        *[("up", node) for node in walk(rows, sources)],
        *[("down", node) for node in walk(columns, sources)],
    ]
    # Flow enters a copy at its number and leaves at the next. `room` is the residual network.
    entry = {node: 2 * place for place, node in enumerate(nodes)}
    room: dict[Hashable, list[Hashable]] = defaultdict(list)
    room["start"] = [entry["up", row] for row in rows]
    for column in columns:
        room[entry["down", column] + 1].append("end")
    for (way, node), at in entry.items():
        room[at].append(at + 1)
        if way == "down":
            for source in sources[node]:
                room[entry[way, source] + 1].append(at)
        elif isinstance(node, str):
            tops = [("down", name) for name in (node, *sources.graph.spouses[node])]
            room[at + 1] += [entry[top] for top in tops if top in entry]
        else:
            room[at + 1] += [entry[way, source] for source in sources[node]]
    unlimited = {(a, b) for a in room for b in room[a]} - {(at, at + 1) for at in entry.values()}
    while "end" in (reached := walk(["start"], room)):
        head: Hashable = "end"
        while head != "start":
            tail = reached[head]
            if (tail, head) not in unlimited:
                room[tail].remove(head)
            if (head, tail) not in unlimited:
                room[head].append(tail)
            head = tail
    full = [node for node, at in entry.items() if at in reached and at + 1 not in reached]
    return Cut(*[tuple([node for way, node in full if way == side]) for side in ("up", "down")])
