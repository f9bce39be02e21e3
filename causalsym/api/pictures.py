"""From whatever a user wants explained to a picture."""

from typing import Any

from causalsym.api.answer import Answer
from causalsym.api.expression import Expression, as_tree
from causalsym.api.graph import Graph, Names, as_graph
from causalsym.api.queries import holds, identify
from causalsym.api.verdicts import AdjustmentCheck, Separation
from causalsym.api.witness import Witness
from causalsym.display import highlights
from causalsym.drawing.files import FileName
from causalsym.drawing.highlight import Highlight, cuts
from causalsym.drawing.picture import Picture, check_size
from causalsym.errors import QueryError
from causalsym.language.diagram import Diagram
from causalsym.language.effects import expand
from causalsym.syntax.names import Names as KnownNames
from causalsym.syntax.scanning import scan
from causalsym.syntax.source import Misread


def draw(
    graph: Any,
    path: FileName | None = None,
    *,
    explain: object = None,
    cut_in: Names = (),
    cut_out: Names = (),
    overwrite: bool = False,
) -> Picture:
    """`explain` is a query, an independence, the result of either, or an adjustment check."""
    graph = as_graph(graph)
    check_size(graph)
    cut = cuts(graph, graph._names("cut_in", cut_in), graph._names("cut_out", cut_out))
    picture = Picture(graph, _highlight(graph, explain) + Highlight((cut,)))
    if path is not None:
        picture.save(path, overwrite=overwrite)
    return picture


def _highlight(graph: Graph, subject: object) -> Highlight:
    match subject:
        case None:
            return Highlight()
        case str() if _is_statement(subject, graph):
            return _highlight(graph, holds(graph, subject))
        case str():
            return _highlight(graph, identify(graph, subject))
        case Expression():
            query = as_tree(subject, graph)
            expand(query, graph)  # Refuses a path that the graph lacks.
            return highlights.of_query(graph, query)
        case Separation():
            _check_same(graph, subject.graph)
            return highlights.of_separation(graph, subject.statement, subject.path)
        case AdjustmentCheck(exposure, outcomes, covariates):
            check = graph.check_adjustment(covariates, exposure=exposure, outcome=outcomes)
            return highlights.of_adjustment(covariates, tuple(check.forbidden), check.path)
        case Answer() | Witness():
            outcome = subject.outcome if isinstance(subject, Answer) else subject._outcome
            _check_same(graph, outcome.problem.graph)
            return highlights.of_outcome(outcome)
    raise QueryError(
        "explain takes a query, an independence statement, or the result of one, "
        f"not {type(subject).__name__}"
    )


def _is_statement(text: str, graph: Graph) -> bool:
    try:
        return any(token.type == "⫫" for token in scan(text, KnownNames(graph).knows))
    except Misread as fault:
        raise fault.within(text) from None


def _check_same(graph: Graph, asked: Diagram) -> None:
    if graph != asked:
        raise QueryError("the result to explain comes from another graph")
