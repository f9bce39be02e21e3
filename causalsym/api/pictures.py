"""From whatever a user wants explained to a picture."""

from typing import Any

from causalsym.api.expression import Expression, as_tree
from causalsym.api.graph import Graph, Names, as_graph
from causalsym.api.verdicts import Separation
from causalsym.display.highlights import of_query, of_separation
from causalsym.drawing.files import FileName
from causalsym.drawing.highlight import Highlight, cuts
from causalsym.drawing.picture import Picture
from causalsym.errors import QueryError


def draw(
    graph: Any,
    path: FileName | None = None,
    *,
    explain: object = None,
    cut_in: Names = (),
    cut_out: Names = (),
    overwrite: bool = False,
) -> Picture:
    """`explain` is a query, an independence statement, or the result of asking either."""
    graph = as_graph(graph)
    cut = cuts(graph, graph._names("cut_in", cut_in), graph._names("cut_out", cut_out))
    picture = Picture(graph, _highlight(graph, explain) + Highlight((cut,)))
    if path is not None:
        picture.save(path, overwrite=overwrite)
    return picture


def _highlight(graph: Graph, subject: object) -> Highlight:
    match subject:
        case None:
            return Highlight()
        case str() | Expression():
            return of_query(graph, as_tree(subject, graph))
        case Separation():
            return of_separation(graph, subject.statement, subject.path)
    raise QueryError(f"explain takes a query or a statement, not {type(subject).__name__}")
