"""A scene: the placed nodes, arrows and captions of a picture, which every format writes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from unicodedata import category, east_asian_width

from causalsym.drawing.geometry import Box, Curve, arc, line, samples, trim, unit
from causalsym.drawing.highlight import Highlight, Mark
from causalsym.drawing.layers import layered
from causalsym.drawing.positions import positioned
from causalsym.drawing.proxies import with_proxies
from causalsym.drawing.routing import Router
from causalsym.language.diagram import Diagram, Edge
from causalsym.language.node import Node

FONT = 12
SMALL_FONT = 10
LEADING = 14
MARGIN = 8
MAX_LINES = 8


@dataclass(frozen=True)
class Pen:
    """The colour and width with which one style of line is drawn."""

    colour: str
    width: float
    gap: float = 0
    """The width of the white core that makes a double line."""


# Blue and vermilion stay apart under every common kind of colour blindness.
PENS = {
    "plain": Pen("222222", 0.9),
    "faint": Pen("8C8C8C", 0.7),
    "cut": Pen("8C8C8C", 0.7),
    "heavy": Pen("0072B2", 2.4),
    "double": Pen("D55E00", 3.2, gap=1.2),
    "cross": Pen("222222", 1.5),
}
SHADE = "E2E2E2"
DARK = "9A9A9A"
_RING = 5 + 5j
"""How much larger a double outline makes a node."""


@dataclass(frozen=True)
class Figure:
    """The drawn shape of a node, with its lines of text, or a sample of one in the legend."""

    box: Box
    style: str = "plain"
    hollow: bool = False
    name: str = ""
    lines: Sequence[str] = ()
    fill: str | None = SHADE
    """The fill colour, unless it is hollow. None is transparent."""
    starred: str = ""
    """For a proxy such as X*, its variable."""


@dataclass(frozen=True)
class Arrow:
    """A drawn edge, or a sample of one in the legend. `confounding` means that it is bidirected."""

    curve: Curve
    """The curve from the border of one node to the border of the other."""
    style: str = "plain"
    confounding: bool = False
    ends: Edge | None = None
    """The two nodes that it joins. None in the legend, and for an edge that is drawn twice."""

    def cross(self) -> tuple[Curve, Curve]:
        """The two strokes of the cross that marks a cut edge."""
        points = list(samples(self.curve, step=1))
        middle = len(points) // 2
        at, arm = points[middle], unit(points[middle] - points[middle - 1]) * (3.5 + 3.5j)
        return line(at - arm, at + arm), line(at - arm * 1j, at + arm * 1j)


class Caption(NamedTuple):
    """A line of small text."""

    at: complex
    """The position of the text's left end, at half its height."""
    text: str
    terms: Mapping[str, Node]


@dataclass
class Scene:
    """A laid-out picture, with the coordinates of every node, edge and line of the legend."""

    figures: list[Figure] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)
    captions: list[Caption] = field(default_factory=list)

    def bounds(self) -> tuple[complex, complex]:
        """Return the top left and bottom right corners of the picture, with its margin."""
        points = [point for arrow in self.arrows for point in samples(arrow.curve, most=12)]
        points += [f.box.centre + side * f.box.size for f in self.figures for side in (-0.5, 0.5)]
        for at, text, _ in self.captions:
            points += at - 5j, at + text_width(text) * SMALL_FONT + 5j
        xs, ys = [p.real for p in points] or [0], [p.imag for p in points] or [0]
        margin = complex(MARGIN, MARGIN)
        return complex(min(xs), min(ys)) - margin, complex(max(xs), max(ys)) + margin


def text_width(text: str) -> float:
    """Estimate the text's width in ems, generously. A real font would vary with the machine."""

    def width(letter: str) -> float:
        if letter in "mwMW%@" or east_asian_width(letter) in "WF":
            return 1
        if letter in "fijlrtI .,:;'!()":
            return 0.37
        return 0.74 if letter.isupper() or letter in "#&<>=+~^" else 0.62

    return sum(map(width, text))


def compose(graph: Diagram, highlight: Highlight, labels: Mapping[str, str]) -> Scene:
    """Lay out a graph with its highlights and legend, and return the scene.

    `labels` replaces some names by stand-in text, as wide as the LaTeX that will be shown for them.
    """
    graph, proxies, recorded = with_proxies(graph, highlight.gaps)
    selected = {*graph.roles["selected"], *highlight.selection}.intersection(graph.nodes)
    dark = set(highlight.populations).intersection(graph.nodes)
    lines = {name: _wrap_text(labels.get(name, name), 24, " _") for name in graph.nodes}
    sizes = {name: _node_size(lines[name]) + _RING * (name in selected) for name in graph.nodes}
    layout = positioned(graph, sizes) or layered(graph, sizes)
    marks = [mark for mark in (*highlight.marks, recorded) if mark]
    boxed = dark.union(*[mark.nodes for mark in marks if mark.style == "boxed"])
    styles = {name: mark.style for mark in marks if mark.style in PENS for name in mark.nodes}
    boxes = {
        name: Box(layout.centres[name], size, 0 if name in boxed else 13 + 2.5 * (name in selected))
        for name, size in sizes.items()
    }
    scene = Scene()
    for name, box in boxes.items():
        figure = Figure(box, styles.get(name, "plain"), name in graph.hidden, name, lines[name])
        fill = DARK if name in dark else SHADE
        scene.figures.append(replace(figure, fill=fill, starred=proxies.get(name, "")))
        scene.figures += [_inner_ring(box)] if name in selected else []
    router = Router(boxes, layout, len(graph.directed) + len(graph.bidirected))
    arrows = _arrows(graph, boxes, router, marks)
    scene.arrows = sorted(arrows, key=lambda arrow: PENS[arrow.style].width)
    if marks or highlight.caption:
        _add_legend(scene, graph, marks, highlight.caption, bool(selected), bool(dark))
    return scene


def _inner_ring(box: Box) -> Figure:
    """Return the inner line of the double outline that marks a selection node."""
    return Figure(Box(box.centre, box.size - _RING, max(box.radius - 2.5, 0)), fill=None)


def _wrap_text(text: str, width: int, breaks: str) -> list[str]:
    """Wrap text to `width` characters, after any character of `breaks` or inside a long word."""
    spaced = " ".join(text.split())
    printable = "".join("\ufffd" if category(c) in ("Cc", "Cs", "Cn") else c for c in spaced)
    lines = [""]
    for word in re.findall(f"[^{breaks}]{{1,40}}[{breaks}]?|[{breaks}]", printable):
        if lines[-1] and len(lines[-1] + word.rstrip()) > width:
            lines.append("")
        lines[-1] += word
    return [line.strip() for line in lines[:MAX_LINES]] + ["..."] * (len(lines) > MAX_LINES)


def _node_size(lines: Sequence[str]) -> complex:
    """Return the width and height of a node that holds these lines of text."""
    width = max(map(text_width, lines)) * FONT
    return complex(26 if width <= 20 else width + 14, 12 + LEADING * len(lines))


def _arrows(
    graph: Diagram, boxes: Mapping[str, Box], router: Router, marks: Sequence[Mark]
) -> Iterator[Arrow]:
    """Route every edge and yield its arrows, in the styles of the marks that include the edge."""
    styles: dict[Edge | frozenset[str], dict[str, None]] = defaultdict(dict)
    for mark in marks:
        for edge in mark.directed:
            styles[edge][mark.style] = None
        for edge in mark.bidirected:
            styles[frozenset(edge)][mark.style] = None
    stressed = any(set(found) - {"cut", "faint"} for found in styles.values())
    unmarked = {"faint" if stressed else "plain": None}

    def strands(edge: Edge, curve: Curve, confounding: bool) -> Iterator[Arrow]:
        """One arrow for each style that the edge is marked in, side by side."""
        parts = styles.get(frozenset(edge) if confounding else edge, unmarked)
        source, target = boxes[edge[0]], boxes[edge[1]]
        for index, style in enumerate(parts):
            shift = unit(curve[-1] - curve[0]) * 9j * (index - (len(parts) - 1) / 2)
            strand = trim(tuple(p + shift for p in curve), lambda p: source.distance(p) < 1.5)
            strand = trim(strand[::-1], lambda p: target.distance(p) < 1.5)[::-1]
            yield Arrow(strand, style, confounding, None if shift else edge)

    def length(edge: Edge) -> float:
        return abs(boxes[edge[0]].centre - boxes[edge[1]].centre)

    # Short edges have the fewest ways to go, so they choose first.
    for edge in sorted(graph.directed, key=length):
        yield from strands(edge, router.directed(edge), False)
    for edge in sorted(graph.bidirected, key=length):
        yield from strands(edge, router.bidirected(edge), True)


def _add_legend(
    scene: Scene, graph: Diagram, marks: Sequence[Mark], caption: str, ringed: bool, dark: bool
) -> None:
    """Add the caption and a legend below the scene.

    `ringed` and `dark` say whether the picture has selection nodes and population nodes.
    """
    low, high = scene.bounds()
    letters = int(max(high.real - low.real, 300) / 6)
    at = complex(low.real + MARGIN, high.imag + 12)

    def write(text: str, indent: int = 40, terms: Mapping[str, Node] | None = None) -> None:
        nonlocal at
        for words in _wrap_text(text, letters - indent // 6, " "):
            scene.captions.append(Caption(at + indent, words, terms or {}))
            at += 13j
        at += 4j

    sample = Box(0, 12 + 12j, 6)
    if caption:
        write(caption, 0)
    for mark in marks:
        if mark.directed or mark.bidirected:
            scene.arrows.append(Arrow(arc(at, at + 32, 0), mark.style, not mark.directed))
        else:
            square = mark.style == "boxed"
            box = replace(sample, centre=at + 16, radius=0 if square else sample.radius)
            scene.figures.append(Figure(box, "plain" if square else mark.style))
        write(mark.meaning, terms=mark.terms)
    if graph.bidirected and not any(m.style == "plain" and m.bidirected for m in marks):
        scene.arrows.append(Arrow(arc(at + 2j, at + 32 + 2j, 4), confounding=True))
        write("hidden common cause")
    if graph.latent:
        scene.figures.append(Figure(replace(sample, centre=at + 16), hollow=True))
        write("latent variable")
    if ringed:
        box = replace(sample, centre=at + 16)
        scene.figures += Figure(box), _inner_ring(box)
        write("selection into the data")
    if dark:
        scene.figures.append(Figure(replace(sample, centre=at + 16, radius=0), fill=DARK))
        write("points at what differs between populations")
