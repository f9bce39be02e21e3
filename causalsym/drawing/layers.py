"""The layout of a graph that has no positions: in layers, so that all arrows point one way.

The method is Sugiyama's. A long edge takes a slot in each layer that it crosses, which keeps a
lane free for it. Slots are sorted by their neighbours to undo crossings, then drawn towards them.
"""

from bisect import bisect, insort
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from math import inf

from causalsym.language.diagram import Diagram, Edge

LAYER_GAP = 48
NODE_GAP = 30
LANE_GAP = 12
LONGEST_LANE = 30
"""The most layers that an edge may span and still have a lane kept free for it."""
CROWDED = 60
"""With more slots than this for each node, further sweeps no longer make a picture clearer."""
PAGE = 480 + 560j


@dataclass(frozen=True)
class Layout:
    """The centre of each node of a graph, and the lanes that are kept free for long edges."""

    centres: Mapping[str, complex]
    lanes: Mapping[Edge, Sequence[complex]] = field(default_factory=dict)
    """Points through which an edge passes clear of all nodes."""
    flow: complex = 1
    """The direction of the lanes."""


@dataclass(eq=False, slots=True)
class _Slot:
    """A place in a layer, for a node or for an edge that crosses the layer."""

    node: str | None = None
    """None for a slot that an edge passes through."""
    at: float = 0
    before: list["_Slot"] = field(default_factory=list)
    after: list["_Slot"] = field(default_factory=list)


def layered(graph: Diagram, sizes: Mapping[str, complex]) -> Layout:
    """Lay the graph out from left to right, or downwards where that fits a page much better.

    `sizes` has each node's width and height, as a complex number.
    """
    layers, chains = _ordered_slots(graph)
    across = _left_to_right(layers, chains, sizes)
    if _share_of_page(across, sizes) <= 1:
        return across
    turned = _left_to_right(layers, chains, {v: _transpose(size) for v, size in sizes.items()})
    down = Layout(
        {name: _transpose(centre) for name, centre in turned.centres.items()},
        {edge: [_transpose(point) for point in lane] for edge, lane in turned.lanes.items()},
        flow=1j,
    )
    return down if _share_of_page(down, sizes) < 0.8 * _share_of_page(across, sizes) else across


def _transpose(point: complex) -> complex:
    return complex(point.imag, point.real)


def _share_of_page(layout: Layout, sizes: Mapping[str, complex]) -> float:
    """Return the layout's width or height as a fraction of the page's, whichever is larger."""
    corners = [layout.centres[v] + side * size for v, size in sizes.items() for side in (-0.5, 0.5)]
    xs, ys = [p.real for p in corners] or [0], [p.imag for p in corners] or [0]
    return max((max(xs) - min(xs)) / PAGE.real, (max(ys) - min(ys)) / PAGE.imag)


def _depths(graph: Diagram) -> dict[str, int]:
    """Return each node's layer, counted from 0, such that every arrow points to a later layer.

    A node with more children than parents is put just before its earliest child.
    """
    depth: dict[str, int] = {}
    for node in graph.rank:
        depth[node] = max((depth[parent] + 1 for parent in graph.parents[node]), default=0)
    for node in reversed(list(graph.rank)):
        children = graph.children[node]
        if len(children) > len(graph.parents[node]):
            depth[node] = min(depth[child] for child in children) - 1
    return depth


def _ordered_slots(graph: Diagram) -> tuple[list[list[_Slot]], dict[Edge, list[_Slot]]]:
    """Return each layer's slots in an order with few crossings, and the slots along each edge."""
    depth = _depths(graph)
    layers: list[list[_Slot]] = [[] for _ in range(max(depth.values(), default=0) + 1)]
    slots = {node: _Slot(node) for node in graph.nodes}
    for node, slot in slots.items():
        layers[depth[node]].append(slot)
    chains: dict[Edge, list[_Slot]] = {}
    for a, b in graph.directed:
        if depth[b] - depth[a] <= LONGEST_LANE:
            lane = [_Slot() for _ in range(depth[a] + 1, depth[b])]
            chains[a, b] = [slots[a], *lane, slots[b]]
            for index, slot in enumerate(lane, depth[a] + 1):
                layers[index].append(slot)
            for earlier, later in pairwise(chains[a, b]):
                earlier.after.append(later)
                later.before.append(earlier)
    return _with_fewer_crossings(layers), chains


def _left_to_right(
    layers: list[list[_Slot]], chains: Mapping[Edge, list[_Slot]], sizes: Mapping[str, complex]
) -> Layout:
    """Return a layered layout in which every arrow points to the right."""
    for layer in layers:
        _spread_evenly(layer)
    pulls = [_pull_to_neighbours(layer, sizes) for layer in layers]
    for pull in (3 if _is_crowded(layers) else 15) * [*pulls, *reversed(pulls)]:
        pull()
    for slot in (slot for layer in layers for slot in layer):
        # An edge that is nearly level looks like a mistake.
        slot.at = next((o.at for o in slot.before if abs(o.at - slot.at) < 4), slot.at)

    nodes = [[(s.node, s) for s in layer if s.node is not None] for layer in layers]
    depth = {v: index for index, own in enumerate(nodes) for v, _ in own}
    widths = [max((sizes[v].real for v, _ in own), default=0) for own in nodes]
    # Steep edges need room between the layers, or they would graze their neighbours.
    drops = [max((abs(s.at - o.at) for s in layer for o in s.after), default=0) for layer in layers]
    steps = [width + max(LAYER_GAP, drop / 3) for width, drop in zip(widths, drops, strict=True)]
    starts = list(accumulate(steps, initial=0.0))
    lanes = {}
    for (a, b), chain in chains.items():
        crossed = enumerate(chain, depth[a])
        sides = [complex(starts[i] + side, s.at) for i, s in crossed for side in (0, widths[i])]
        lanes[a, b] = sides[1:-1]
    centres = {
        v: complex(starts[i] + widths[i] / 2, s.at) for i, own in enumerate(nodes) for v, s in own
    }
    return Layout(centres, lanes)


def _with_fewer_crossings(layers: list[list[_Slot]]) -> list[list[_Slot]]:
    """Reorder each layer's slots by barycentre sweeps, and return the order that crosses least."""
    for layer in layers:
        _spread_evenly(layer)
    best, fewest = [list(layer) for layer in layers], _count_crossings(layers)
    for sweep in range(2 if _is_crowded(layers) else 12):
        if not fewest:
            break
        for layer in reversed(layers) if sweep % 2 else layers:
            layer.sort(
                key=lambda slot: _mean_position(slot.after if sweep % 2 else slot.before, slot)
            )
            _spread_evenly(layer)
        for layer in layers:
            _swap_neighbours(layer, on_ties=sweep % 4 > 1)
        if (crossings := _count_crossings(layers)) < fewest:
            best, fewest = [list(layer) for layer in layers], crossings
    return best


def _is_crowded(layers: list[list[_Slot]]) -> bool:
    nodes = sum(slot.node is not None for layer in layers for slot in layer)
    return sum(map(len, layers)) > CROWDED * nodes


def _spread_evenly(layer: list[_Slot]) -> None:
    """Give a layer's slots evenly spaced positions between 0 and 1, in their present order."""
    for index, slot in enumerate(layer):
        slot.at = (index + 0.5) / len(layer)


def _mean_position(neighbours: list[_Slot], alone: _Slot) -> float:
    """Return the mean position of `neighbours`, or the position of `alone` if there are none."""
    if len(neighbours) < 2:
        return (neighbours[0] if neighbours else alone).at
    return sum([slot.at for slot in neighbours]) / len(neighbours)


def _swap_neighbours(layer: list[_Slot], on_ties: bool) -> None:
    """Swap adjacent slots wherever that removes crossings or, if `on_ties`, adds none."""
    for index in range(len(layer) - 1):
        upper, lower = layer[index : index + 2]
        gain = 0
        for one, two in (upper.before, lower.before), (upper.after, lower.after):
            for a in one:
                for b in two:
                    gain += (a.at > b.at) - (a.at < b.at)
        if gain > 0 or (on_ties and gain == 0):
            layer[index : index + 2] = lower, upper
    _spread_evenly(layer)


def _count_crossings(layers: list[list[_Slot]]) -> int:
    count = 0
    for layer in layers:
        ends: list[float] = []
        for slot in layer:
            for end in sorted([other.at for other in slot.after]):
                count += len(ends) - bisect(ends, end)
                insort(ends, end)
    return count


def _pull_to_neighbours(layer: list[_Slot], sizes: Mapping[str, complex]) -> Callable[[], None]:
    """Return the function that moves slots as near to their neighbours as order and gaps allow.

    It is least squares. Long edges weigh more, so that they come out straight.
    """
    heights = [0 if slot.node is None else sizes[slot.node].imag for slot in layer]
    gaps = [(a + b) / 2 + (NODE_GAP if a or b else LANE_GAP) for a, b in pairwise(heights)]
    offsets = list(accumulate(gaps, initial=0.0))
    pulls = [
        [(o, 16.0 if None in (slot.node, o.node) else 1.0) for o in (*slot.before, *slot.after)]
        for slot in layer
    ]
    weights = [sum(pull for _, pull in own) + 0.001 for own in pulls]

    def move() -> None:
        # Runs of slots that touch move as one: (position, weighted sum of targets, weight, start).
        runs = [(-inf, 0.0, 0.0, 0)]
        for start, (own, offset, weight) in enumerate(zip(pulls, offsets, weights, strict=False)):
            target, first = 0.0, start
            for other, pull in own:
                target += other.at * pull
            target, total = target - offset * weight, weight
            while runs[-1][0] > (shift := target / total):
                _, more, heavier, first = runs.pop()
                target, total = target + more, total + heavier
            runs.append((shift, target, total, first))
        for place in reversed(range(len(layer))):
            if place < runs[-1][3]:
                runs.pop()
            layer[place].at = runs[-1][0] + offsets[place]

    return move
