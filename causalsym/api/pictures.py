"""The code behind every `draw` method: it picks the highlights for a query or a result."""

from collections.abc import Sequence

from causalsym.api.expression import Expression, as_tree
from causalsym.api.verdicts import AdjustmentCheck, Separation
from causalsym.display import highlights
from causalsym.drawing.highlight import Highlight, cuts
from causalsym.drawing.picture import Picture, check_size
from causalsym.errors import QueryError
from causalsym.files import FileName
from causalsym.identification.arguments import read_question
from causalsym.identification.engine import solve
from causalsym.identification.outcome import Outcome
from causalsym.language.diagram import Diagram
from causalsym.language.effects import expand


def draw(
    graph: Diagram,
    path: FileName | None,
    explain: object,
    cut: tuple[Sequence[str], Sequence[str]] = ((), ()),
    overwrite: bool = False,
) -> Picture:
    """Return a picture of `graph` that highlights `explain`, and save it to `path` if given.

    `explain` is None, a query, an answer, a witness, a separation or an adjustment check. `cut` has
    the nodes whose incoming arrows are drawn as cut, and those whose outgoing arrows are.
    """
    if (
        isinstance(outcome := getattr(explain, "outcome", None), Outcome)
        and not outcome.question.has_graph
    ):
        raise QueryError("this question has no graph to draw")
    check_size(graph)
    picture = Picture(graph, _highlight_for(graph, explain) + Highlight((cuts(graph, *cut),)))
    if path is not None:
        picture.save(path, overwrite=overwrite)
    return picture


def _highlight_for(graph: Diagram, subject: object) -> Highlight:
    """Return the marks that explain `subject`. A query given as text is first identified."""
    match subject:
        case None:
            return Highlight()
        case str():
            question = read_question(graph, as_tree(subject, graph), None, None, None)
            return highlights.of_outcome(solve(question))
        case Expression():
            query = as_tree(subject, graph)
            expand(query, graph)  # Refuses a path that the graph lacks.
            return highlights.of_query(graph, query)
        case Separation():
            _require_same_graph(graph, subject.graph)
            return highlights.of_separation(graph, subject.statement, subject.path)
        case AdjustmentCheck(covariates=covariates):
            return highlights.of_adjustment(covariates, tuple(subject.forbidden), subject.path)
        case object(outcome=Outcome() as outcome):
            _require_same_graph(graph, outcome.question.graph)
            return highlights.of_outcome(outcome)
    raise QueryError(
        "explain takes a query, an independence statement, or the result of one, "
        f"not {type(subject).__name__}"
    )


def _require_same_graph(graph: Diagram, asked: Diagram) -> None:
    if graph != asked:
        raise QueryError("the result to explain comes from another graph")
