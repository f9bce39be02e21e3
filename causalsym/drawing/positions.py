"""Laying out a graph at the positions that its file gives, stretched until no labels collide."""

from cmath import isfinite, rect
from collections.abc import Mapping
from itertools import count
from math import comb, sqrt

from causalsym.drawing.geometry import Box, BoxIndex
from causalsym.drawing.layers import PAGE, Layout
from causalsym.language.diagram import Diagram

GAP = 34 + 28j
"""Room for an arrow between two neighbours."""
STRETCHES = (0.4, 0.5, 0.65, 0.8, 1, 1.25, 1.5, 2)
"""Ratios of the x scale to the y scale to try. dagitty too scales each axis on its own."""


def positioned(graph: Diagram, sizes: Mapping[str, complex]) -> Layout | None:
    """Return a layout from the graph's own positions, with other nodes put near their neighbours.

    Return None unless there are distinct positions for at least two nodes and half of all nodes.
    """
    given = {v: complex(*graph.positions[v]) for v in graph.nodes if v in graph.positions}
    given = {name: point for name, point in given.items() if isfinite(point * 4)}
    if len(set(given.values())) < max(2, len(graph.nodes) / 2):
        return None
    centres = _scale_positions(given, sizes, len(graph.directed) + len(graph.bidirected))
    middle = sum(centres.values()) / len(centres)
    index = BoxIndex()
    for name in dict.fromkeys([*given, *graph.nodes]):
        if name not in centres:
            neighbours = (*graph.parents[name], *graph.children[name], *graph.spouses[name])
            near = [centres[other] for other in neighbours if other in centres]
            centres[name] = (sum(near) / len(near) if near else middle) - 40j
        box = _nearest_free(centres[name], sizes[name] + GAP * 0.8, index)
        index.add(box)
        centres[name] = box.centre
    return Layout(centres)


def _scale_positions(
    given: Mapping[str, complex], sizes: Mapping[str, complex], edges: int
) -> dict[str, complex]:
    """Return the given positions in points, with each axis scaled so that nodes stand apart.

    `edges` is the number of edges, since a denser graph gets more room.
    """
    xs, ys = [p.real for p in given.values()], [p.imag for p in given.values()]
    span = max(max(xs) - min(xs), max(ys) - min(ys))
    points = {name: (point - complex(min(xs), min(ys))) / span for name, point in given.items()}
    # Two nodes that all but coincide must not blow the picture up: one of them moves instead.
    roomy = sum(sizes[name].real + 2 * GAP.real for name in points)
    widest = roomy * min(1, 3 / sqrt(len(points)))

    def scale(stretch: float) -> float:
        """Return the y scale that keeps nodes apart, if x is scaled `stretch` times as much."""
        least = min(70 * sqrt(max(len(points), edges) / stretch), widest / stretch)
        # Only pairs that are too near at the least scale can ask for more. Each has a share of
        # the room that it needs.
        index, shares = BoxIndex(), list[float]()
        for name, p in points.items():
            box = Box(complex(p.real * stretch, p.imag) * least, sizes[name] + GAP, 0)
            shares += [_share_of_room(box, other) for other in set(index.around(box))]
            index.add(box)
        needed = [least / share for share in shares if share * widest >= stretch * least]
        is_crowded = len(shares) == comb(len(points), 2)
        return max(max(needed, default=widest / stretch * is_crowded), least)

    heights = {stretch: scale(stretch) for stretch in STRETCHES}
    wide, deep = (max(xs) - min(xs)) / span / PAGE.real, (max(ys) - min(ys)) / span / PAGE.imag
    pages = {s: height * max(wide * s, deep) for s, height in heights.items()}
    # Among the stretches that fit a page best, prefer a small picture with little distortion.
    enough = max(0.85, 1.1 * min(pages.values()))
    fitting = (s for s in STRETCHES if pages[s] <= enough)
    stretch = min(fitting, key=lambda s: heights[s] * max(s, 1 / s) ** 0.6)
    height = heights[stretch]
    return {name: complex(p.real * stretch, p.imag) * height for name, p in points.items()}


def _nearest_free(centre: complex, size: complex, index: BoxIndex) -> Box:
    """Return the first box of `size` on a spiral from `centre` that overlaps none in `index`."""
    # Each turn by the golden angle lands in the widest gap that the spiral has left.
    spiral = (Box(centre + rect(size.imag / 3 * n**0.8, 2.4 * n), size, 0) for n in count())
    return next(
        box for box in spiral if all(_share_of_room(box, o) >= 1 for o in index.around(box))
    )


def _share_of_room(box: Box, other: Box) -> float:
    """Return how far apart two boxes are, as a share of the distance at which they would touch."""
    apart, room = box.centre - other.centre, (box.size + other.size) / 2
    return max(abs(apart.real) / room.real, abs(apart.imag) / room.imag)
