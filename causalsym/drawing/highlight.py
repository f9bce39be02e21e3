"""The nodes and edges that a picture highlights, and the words of its legend."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal

from causalsym.language.diagram import Diagram, Edge
from causalsym.language.node import Node

Style = Literal["heavy", "double", "cut", "boxed", "plain", "faint"]


@dataclass(frozen=True)
class Mark:
    """Nodes and edges that are highlighted together, with one entry in the legend."""

    style: Style
    meaning: str
    nodes: tuple[str, ...] = ()
    directed: tuple[Edge, ...] = ()
    bidirected: tuple[Edge, ...] = ()
    terms: Mapping[str, Node] = field(default_factory=dict)
    """The words of `meaning` that are variables or values, which TikZ sets as maths."""

    def __bool__(self) -> bool:
        return bool(self.nodes or self.directed or self.bidirected)


@dataclass(frozen=True)
class Highlight:
    """All that a picture adds to the bare graph: marks, a caption and the roles of some nodes."""

    marks: tuple[Mark, ...] = ()
    caption: str = ""
    selection: tuple[str, ...] = ()
    """Nodes on which the data are selected, besides those that the graph marks."""
    populations: tuple[str, ...] = ()
    """Nodes that tell populations apart."""
    gaps: tuple[Edge, ...] = ()
    """Each variable that has missing values, with its missingness indicator."""

    def __add__(self, other: "Highlight") -> "Highlight":
        """This highlight with the marks and the caption of `other` added."""
        caption = f"{self.caption} {other.caption}".strip()
        return replace(self, marks=self.marks + other.marks, caption=caption)


def along(style: Style, meaning: str, paths: Iterable[Sequence[str]]) -> Mark:
    """A mark on the edges of some directed paths."""
    edges = dict.fromkeys(edge for path in paths for edge in pairwise(path))
    return Mark(style, meaning, directed=tuple(edges))


def cuts(graph: Diagram, cut_in: Iterable[str], cut_out: Iterable[str]) -> Mark:
    """A mark on the edges that a mutilation removes."""
    into, out_of = set(cut_in), set(cut_out)
    return Mark(
        "cut",
        "cut edge",
        directed=tuple((a, b) for a, b in graph.directed if b in into or a in out_of),
        bidirected=tuple((a, b) for a, b in graph.bidirected if a in into or b in into),
    )
