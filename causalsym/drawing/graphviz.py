"""A scene as PNG or PDF, painted by the Graphviz that pygraphviz's wheel carries."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from math import sqrt

from causalsym.drawing.scene import FONT, SMALL_FONT, Scene
from causalsym.drawing.shapes import labels, shapes
from causalsym.errors import MissingExtraError

DPI = 200
MAX_PIXELS = 40_000_000
MAX_SIDE = 30_000
"""The longest side of a PNG, in pixels. Graphviz cannot paint more than 32,767."""


def paint(scene: Scene, format: str) -> bytes:
    """Return the scene as the content of a file. `format` is "png" or "pdf"."""
    try:
        from pygraphviz import AGraph
    except ImportError:
        raise MissingExtraError(f"a picture in {format.upper()}", "draw") from None
    low, high = scene.bounds()
    width, height = (high - low).real, (high - low).imag

    def place(point: complex, separator: str) -> str:
        return f"{point.real - low.real:.2f}{separator}{high.imag - point.imag:.2f}"

    # Graphviz lays nothing out: the shapes are its background, in the xdot language.
    background = []
    for shape in shapes(scene):
        background += [
            _xdot_operation("S", f"setlinewidth({shape.width})"),
            _xdot_operation("S", "dashed" if shape.dashed else "solid"),
            _xdot_operation("c", f"#{shape.colour}"),
            f"{_xdot_operation('C', f'#{shape.fill}')} b" if shape.fill else "B",
            str(len(shape.curve)),
            *(place(point, " ") for point in shape.curve),
        ]
    zoom = min(DPI / 72, sqrt(MAX_PIXELS / width / height), MAX_SIDE / max(width, height))
    canvas = AGraph()
    canvas.graph_attr.update(
        _background=" ".join(background),
        dpi=72 * zoom if format == "png" else 72,
        pad=0,
        margin=0,
        notranslate=True,
    )
    canvas.node_attr.update(shape="plaintext", fontname="Helvetica", margin=0, width=0, height=0)
    for name, corner in ("low", low), ("high", high):
        canvas.add_node(name, pos=place(corner, ","), label="")
    for index, (at, text) in enumerate(labels(scene)):
        canvas.add_node(f"n{index}", pos=place(at, ","), label=_label(text), fontsize=FONT)
    for index, (at, text, _) in enumerate(scene.captions):
        room = high.real - at.real
        style = {"fontsize": SMALL_FONT, "width": room / 72, "label": _label(text) + r"\l"}
        canvas.add_node(f"c{index}", pos=place(at + room / 2, ","), **style)
    canvas.has_layout = True
    with _quiet():
        painted: bytes = canvas.draw(format=format)
    # Blanks of the same length keep the PDF's table of offsets right.
    return re.sub(rb"/CreationDate \(D:[^)]*\)", lambda date: b" " * len(date[0]), painted)


def _xdot_operation(code: str, text: str) -> str:
    """Return an xdot drawing operation with one string argument, such as `c 7 -#222222`."""
    return f"{code} {len(text)} -{text}"


def _label(text: str) -> str:
    """The text escaped, since Graphviz reads backslashes, entities and <...> as markup."""
    return escape(text, quote=False).replace("\\", "\\\\")


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence stderr, where the wheel's old fontconfig complains of a newer system's settings."""
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
