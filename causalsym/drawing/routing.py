"""Choosing a curve for each edge: straight where it can be, and otherwise bent around the nodes.

A *lane* is a route that the layered layout has kept free of nodes for one long edge.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from math import inf

from causalsym.drawing.geometry import Box, BoxIndex, Curve, arc, samples, spline, unit
from causalsym.drawing.layers import Layout
from causalsym.language.budget import Budget
from causalsym.language.diagram import Edge

CLEARANCE = 7
BULGES = (8, 16, 25, 35, 48, 64, 85, 110)
ARCH = (1, 1.35, 0.7, 1.8, 2.4, 3.2)
"""Bulges to try for a bidirected edge, as multiples of the one that looks best."""
LONGEST_BEND = 1500
"""The longest edge for which a single bend is tried. A longer one follows its lane."""
POINTS = 300_000
POINTS_PER_EDGE = 50
"""The budget for comparing curves: `POINTS` sampled points, and this many more for each edge.

Past it, curves still avoid nodes but no longer each other, and a bent edge just follows its lane.
"""


class Router:
    """Chooses each edge's curve, from centre to centre, avoiding nodes and earlier curves."""

    def __init__(self, boxes: Mapping[str, Box], layout: Layout, edge_count: int) -> None:
        self._boxes = boxes
        self._layout = layout
        self._index = BoxIndex(boxes.values(), CLEARANCE)
        self._middle = sum(box.centre for box in boxes.values()) / max(len(boxes), 1)
        self._occupied: set[tuple[int, int]] = set()
        self._points = Budget(POINTS + POINTS_PER_EDGE * edge_count)

    def directed(self, edge: Edge) -> Curve:
        """Return a directed edge's curve: straight if that misses all nodes, else the best bend."""
        ends = self._boxes[edge[0]], self._boxes[edge[1]]
        start, end = ends[0].centre, ends[1].centre
        options: list[tuple[float, Curve]] = [(0, arc(start, end, 0))]
        lane = self._layout.lanes.get(edge)
        is_long = lane and abs(end - start) > LONGEST_BEND
        if not is_long and self._cost(options[0][1], ends, 1, counts_overlap=False) < 1:
            return self._take_cheapest(options, ends)
        if lane and self._points.left <= 0:
            return self._curve_through(lane, *ends)
        if is_long:
            options.clear()
        else:
            options += [(b / 10, arc(start, end, side * b)) for b in BULGES for side in (1, -1)]
        if lane:
            options += enumerate(self._curves_along_lane(lane, *ends), 6)
        return self._take_cheapest(options, ends)

    def bidirected(self, edge: Edge) -> Curve:
        """Return the arc for a bidirected edge that best avoids the nodes and earlier curves."""
        ends = self._boxes[edge[0]], self._boxes[edge[1]]
        start, end = ends[0].centre, ends[1].centre
        best = min(16 + abs(end - start) / 7, 70)
        # Other things being equal an arc bends away from the other nodes, or else upwards.
        outwards = (start + end) / 2 - self._middle - 3j
        side = 1 if (outwards / (unit(end - start) * -1j)).real > 0 else -1
        options = [
            (2 * rank + (sign != side), arc(start, end, sign * best * factor))
            for rank, factor in enumerate(ARCH)
            for sign in (side, -side)
        ]
        return self._take_cheapest(options, ends)

    def _curves_along_lane(
        self, lane: Sequence[complex], source: Box, target: Box
    ) -> Iterator[Curve]:
        """Curves along a lane, from one that cuts its corners to one that follows it exactly."""
        middles = [(a + b) / 2 for a, b in zip(lane[1:-1:2], lane[2::2], strict=True)]
        yield spline([source.centre, *middles, target.centre])
        for stops in (middles, lane[1:-1], lane):
            yield self._curve_through(stops, source, target)

    def _curve_through(self, stops: Sequence[complex], source: Box, target: Box) -> Curve:
        """Return a curve between two boxes that passes each of `stops` in the lanes' direction."""
        flow, curve = self._layout.flow, [source.centre]
        for a, b in pairwise([source.centre, *stops, target.centre]):
            pull = flow * ((b - a) / flow).real / 2
            leave = a + (b - a) / 4 if a == source.centre else a + pull
            curve += leave, b - (b - a) / 4 if b == target.centre else b - pull, b
        return tuple(curve)

    def _take_cheapest(
        self, options: Sequence[tuple[float, Curve]], ends: tuple[Box, Box]
    ) -> Curve:
        """Return the best of some (price, curve) options, and record the space that it occupies.

        The best has the least sum of price and `_cost`.
        """
        least, best = inf, options[0][1]
        has_budget = self._points.left > 0
        for price, curve in options if len(options) > 1 else ():
            if (cost := price + self._cost(curve, ends, least - price, has_budget)) < least:
                least, best = cost, curve
        if has_budget:
            cells = list(map(_grid_cell, samples(best, step=3)))
            self._occupied.update(cells)
            self._points.record(len(cells))
        return best

    def _cost(
        self, curve: Curve, ends: tuple[Box, Box], limit: float, counts_overlap: bool
    ) -> float:
        """Return a curve's penalty for touching other nodes, and crossing or following edges.

        `ends` are the boxes that it joins. Other edges count only with `counts_overlap`. Counting
        stops once the penalty reaches `limit`.
        """
        cost, count, (source, target) = 0.0, 0, ends
        for point in samples(curve):
            if cost >= limit:
                break
            count += 1
            at_end = False
            for box in self._index.near(point):
                if box is source or box is target:
                    at_end = at_end or (counts_overlap and box.distance(point) < 2)
                elif (distance := box.distance(point)) < CLEARANCE:
                    cost += 100 if distance < 2 else 5
            if counts_overlap and not at_end and _grid_cell(point) in self._occupied:
                cost += 1
        self._points.record(count)
        return cost


def _grid_cell(point: complex) -> tuple[int, int]:
    """Return the cell of a 7-point grid that holds the point, for telling where curves meet."""
    return round(point.real / 7), round(point.imag / 7)
