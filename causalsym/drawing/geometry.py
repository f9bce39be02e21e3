"""Boxes and curves, in points. A point is a complex number whose imaginary part grows downwards."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from math import hypot

Curve = tuple[complex, ...]
"""Cubic Bézier pieces: a start, then two controls and an end for each piece."""


@dataclass(frozen=True)
class Box:
    """A rectangle with rounded corners, such as the outline of a node."""

    centre: complex
    size: complex
    """Width and height."""
    radius: float
    """The radius of the rounded corners."""

    def distance(self, point: complex) -> float:
        """The distance from the box's border to a point; zero or negative inside the box."""
        offset = point - self.centre
        x = abs(offset.real) - self.size.real / 2 + self.radius
        y = abs(offset.imag) - self.size.imag / 2 + self.radius
        return hypot(x if x > 0 else 0, y if y > 0 else 0) - self.radius

    def outline(self) -> Curve:
        inner = self.size / 2 - complex(self.radius, self.radius)
        corners = inner, -inner.conjugate(), -inner, inner.conjugate()
        points = [self.centre + corners[-1] + self.radius]
        for corner, turn in zip(corners, (1, 1j, -1, -1j), strict=True):
            pivot, spoke = self.centre + corner, self.radius * turn
            points += line(points[-1], pivot + spoke)[1:]
            # 0.5523 is the control distance at which a cubic is closest to a quarter circle.
            points += [pivot + spoke * step for step in (1 + 0.5523j, 0.5523 + 1j, 1j)]
        return tuple(points)


class BoxIndex:
    """A grid index of boxes, for finding those near a point without looking at the rest."""

    CELL = 30

    def __init__(self, boxes: Iterable[Box] = (), reach: float = 0) -> None:
        self._reach = complex(reach, reach)
        self._cells: dict[tuple[int, int], list[Box]] = defaultdict(list)
        for box in boxes:
            self.add(box)

    def add(self, box: Box) -> None:
        for cell in self._cells_near(box):
            self._cells[cell].append(box)

    def near(self, point: complex) -> list[Box]:
        """Return every box within `reach` of the point, and perhaps some farther ones."""
        return self._cells.get((int(point.real // self.CELL), int(point.imag // self.CELL)), [])

    def around(self, box: Box) -> Iterator[Box]:
        """Yield the boxes that share a grid cell with `box`, perhaps more than once."""
        return (other for cell in self._cells_near(box) for other in self._cells.get(cell, ()))

    def _cells_near(self, box: Box) -> Iterable[tuple[int, int]]:
        """Return the (column, row) of each grid cell within `reach` of the box."""
        half = box.size / 2 + self._reach
        low, high = (box.centre - half) / self.CELL, (box.centre + half) / self.CELL
        columns = range(int(low.real // 1), int(high.real // 1) + 1)
        return product(columns, range(int(low.imag // 1), int(high.imag // 1) + 1))


def unit(vector: complex) -> complex:
    """Return the vector scaled to length 1. The zero vector gives 1."""
    return vector / abs(vector) if vector else 1


def line(*corners: complex) -> Curve:
    """Straight pieces from corner to corner."""
    thirds = [a + (b - a) * part / 3 for a, b in pairwise(corners) for part in (1, 2, 3)]
    return (corners[0], *thirds)


def arc(start: complex, end: complex, bulge: float) -> Curve:
    """A curve whose middle lies `bulge` to the left of the straight line."""
    span = end - start
    lift = unit(span) * -1j * bulge * 4 / 3
    return start, start + span / 4 + lift, end - span / 4 + lift, end


def spline(points: Sequence[complex]) -> Curve:
    """A smooth curve through the points."""
    padded = [points[0], *points, points[-1]]
    headings = [unit(after - before) for before, after in zip(padded, padded[2:], strict=False)]
    curve = [points[0]]
    for (a, b), (leaving, arriving) in zip(pairwise(points), pairwise(headings), strict=True):
        curve += a + leaving * abs(b - a) / 3, b - arriving * abs(b - a) / 3, b
    return tuple(curve)


def pieces(curve: Curve) -> Iterator[Curve]:
    """Yield the cubic Bézier pieces of a curve, each as its four points."""
    return (curve[at : at + 4] for at in range(0, len(curve) - 1, 3))


def point_at(piece: Curve, t: float) -> complex:
    """Return the point of a cubic Bézier piece at the parameter `t`, from 0 to 1."""
    a, b, c, d = piece
    s = 1 - t
    return s * s * (s * a + 3 * t * b) + t * t * (3 * s * c + t * d)


def samples(curve: Curve, step: float = 6, most: int = 100) -> Iterator[complex]:
    """Yield points along the curve about `step` apart, but no more than `most` on a piece."""
    for piece in pieces(curve):
        a, b, c, d = piece
        count = min(int((abs(b - a) + abs(c - b) + abs(d - c)) / step) + 2, most)
        for at in range(count):
            yield point_at(piece, (at + 0.5) / count)


def trim(curve: Curve, inside: Callable[[complex], bool]) -> Curve:
    """Return the curve without its first stretch, the one on which `inside` is true."""
    while len(curve) > 4 and inside(curve[3]):
        curve = curve[3:]
    low, t = 0.0, 1.0
    for _ in range(20):
        middle = (low + t) / 2
        low, t = (middle, t) if inside(point_at(curve[:4], middle)) else (low, middle)
    _, b, c, d = curve[:4]
    near, far = b + (c - b) * t, c + (d - c) * t
    return point_at(curve[:4], t), near + (far - near) * t, far, *curve[3:]
