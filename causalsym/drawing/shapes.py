"""A scene as bare outlines and lines of text, for formats that know nothing of arrows."""

from collections.abc import Iterator
from dataclasses import dataclass

from causalsym.drawing.geometry import Curve, line, trim, unit
from causalsym.drawing.scene import LEADING, PENS, Arrow, Pen, Scene

WHITE = "FFFFFF"


@dataclass(frozen=True)
class Shape:
    """A curve to stroke, and to fill if `fill` is a colour."""

    curve: Curve
    colour: str
    width: float
    dashed: bool = False
    fill: str | None = None


def shapes(scene: Scene) -> Iterator[Shape]:
    """The shapes of a scene, in the order in which they are painted."""
    for arrow in scene.arrows:
        yield from _arrow_shapes(arrow)
    for figure in scene.figures:
        fill = WHITE if figure.hollow else figure.fill
        yield from _stroke(figure.box.outline(), PENS[figure.style], fill=fill)


def labels(scene: Scene) -> Iterator[tuple[complex, str]]:
    """Each line of each name, with its centre."""
    for figure in scene.figures:
        for index, text in enumerate(figure.lines):
            yield figure.box.centre + LEADING * 1j * (index - (len(figure.lines) - 1) / 2), text


def _stroke(
    curve: Curve, pen: Pen, dashed: bool = False, fill: str | None = None
) -> Iterator[Shape]:
    """Yield the shapes that draw a curve with a pen: one, or two for a double line."""
    yield Shape(curve, pen.colour, pen.width, dashed, fill)
    if pen.gap:
        yield Shape(curve, WHITE, pen.gap)


def _arrow_shapes(arrow: Arrow) -> Iterator[Shape]:
    """Yield an arrow's shaft, its one or two heads, and a cross if the edge is cut."""
    pen = PENS[arrow.style]
    length = 5.5 + 1.2 * pen.width
    shaft, heads = arrow.curve, []
    for _ in range(1 + arrow.confounding):
        shaft, head = _shaft_and_head(shaft[::-1], length)
        heads.append(Shape(head, pen.colour, 0.5, fill=pen.colour))
    yield from _stroke(shaft, pen, arrow.confounding)
    yield from heads
    for stroke in arrow.cross() if arrow.style == "cut" else ():
        yield from _stroke(stroke, PENS["cross"])


def _shaft_and_head(curve: Curve, length: float) -> tuple[Curve, Curve]:
    """A curve split into its shaft and the outline of an arrowhead at its start."""
    tip = curve[0]
    rest = trim(curve, lambda point: abs(point - tip) < length)
    wing = unit(rest[0] - tip) * 0.42j * length
    return rest, line(tip, rest[0] + wing, rest[0] - wing, tip)
