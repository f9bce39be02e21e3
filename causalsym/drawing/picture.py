"""`Picture`, which `draw` returns: a highlighted graph that is written as SVG, TikZ, PNG or PDF."""

import re
from collections.abc import Mapping
from functools import cached_property

from causalsym.drawing.graphviz import paint
from causalsym.drawing.highlight import Highlight
from causalsym.drawing.scene import Scene, compose
from causalsym.drawing.svg import as_html_image, to_svg
from causalsym.drawing.tikz import to_tikz
from causalsym.errors import CausalsymError, LimitError
from causalsym.files import FileName, as_path, write
from causalsym.language.diagram import Diagram
from causalsym.progress import shows_progress
from causalsym.render.latex import LatexStyle

MAX_NODES = 1_500
MAX_EDGES = 3_000
FORMATS = ("svg", "png", "pdf", "tikz", "tex")


def count_edges(graph: Diagram) -> int:
    return len(graph.directed) + len(graph.bidirected)


def check_size(graph: Diagram) -> None:
    """Raise `LimitError` if the graph has too many nodes or edges to be drawn."""
    if len(graph.nodes) > MAX_NODES or count_edges(graph) > MAX_EDGES:
        raise LimitError(
            f"a picture holds at most {MAX_NODES:,} nodes and {MAX_EDGES:,} edges; "
            f"this graph has {len(graph.nodes):,} and {count_edges(graph):,}"
        )


@shows_progress
class Picture:
    """A picture of a graph, to show in a notebook or save. PNG and PDF need the "draw" extra."""

    def __init__(self, graph: Diagram, highlight: Highlight | None = None) -> None:
        check_size(graph)
        self.graph = graph
        self.highlight = highlight or Highlight()

    @cached_property
    def _scene(self) -> Scene:
        return compose(self.graph, self.highlight, {})

    def svg(self) -> str:
        return to_svg(self._scene)

    def png(self) -> bytes:
        return paint(self._scene, "png")

    def pdf(self) -> bytes:
        return paint(self._scene, "pdf")

    def tikz(
        self, names: Mapping[str, str] | None = None, width: float = 345, height: float = 500
    ) -> str:
        """Return a `tikzpicture` that fits `width` and `height`, in points.

        The defaults suit the text of an article. `names` maps variables to LaTeX of your own.
        """
        if not all(isinstance(side, int | float) and side > 0 for side in (width, height)):
            raise CausalsymError("a picture's width and height are positive numbers of points")
        style = LatexStyle(names={} if names is None else names)
        self.graph.require(style.names)
        # A command prints about one letter, and the signs of grouping print none.
        labels = {
            name: re.sub(
                r"[{}^_]",
                "",
                re.sub(r"\\(?:math|text)\w*|(\\[a-zA-Z]+)", _command_placeholder, tex),
            )
            for name, tex in style.names.items()
        }
        scene = compose(self.graph, self.highlight, labels) if labels else self._scene
        return to_tikz(scene, style, complex(width, height))

    def render(self, format: str) -> bytes:
        """Return the content of a file in `format`: "svg", "png", "pdf", or "tikz" or "tex"."""
        match str(format).lower():
            case "svg":
                return self.svg().encode()
            case "png":
                return self.png()
            case "pdf":
                return self.pdf()
            case "tikz" | "tex":
                return self.tikz().encode()
        raise CausalsymError(f'"{format}" is not a picture format: use {", ".join(FORMATS)}')

    def save(self, path: FileName, *, overwrite: bool = False) -> None:
        """Write the picture to `path`, in the format that its suffix names.

        An existing file is replaced only if `overwrite` is true.
        """
        format = as_path(path).suffix[1:]
        if format.lower() not in FORMATS:
            suffixes = ", ".join(f".{known}" for known in FORMATS)
            raise CausalsymError(f"the name {path} must end in a picture format: {suffixes}")
        write(path, self.render(format), overwrite)

    def __repr__(self) -> str:
        return f"<Picture: {len(self.graph.nodes)} nodes, {count_edges(self.graph)} edges>"

    def _repr_svg_(self) -> str:
        return self.svg()

    def _repr_html_(self) -> str:
        return as_html_image(self.svg(), f"A causal graph of {len(self.graph.nodes)} variables")


def _command_placeholder(command: re.Match[str]) -> str:
    """Return text about as wide as a LaTeX command prints: a letter, or none for a font."""
    return "x" if command[1] else ""
