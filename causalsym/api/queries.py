"""`identify`, `holds` and `parse`: they check the user's arguments and call the engines."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from causalsym.api.answer import Answer
from causalsym.api.expression import Expression, as_tree
from causalsym.api.graph import Graph, as_graph
from causalsym.api.verdicts import Separation
from causalsym.errors import QueryError
from causalsym.identification import arguments, stated
from causalsym.identification.engine import solve
from causalsym.identification.outcome import Outcome
from causalsym.language import expressions as e
from causalsym.language.diagram import Diagram
from causalsym.language.node import Node
from causalsym.language.premises import Question
from causalsym.language.terms import Expr, Level, Literal, Variable, events_in, world_of
from causalsym.progress import shows_progress
from causalsym.syntax.parser import parse_equation, parse_expression


@shows_progress
def identify(
    graph: Any,
    query: str | Expression | None = None,
    *,
    available: str | Iterable[str] | None = None,
    levels: Mapping[str, Iterable[Level] | int] | None = None,
    monotone: Iterable[tuple[str, str]] | None = None,
    adjust: str | Iterable[str] | None = None,
    missing: Mapping[str, str] | None = None,
    assume: str | Iterable[str] | None = None,
    linear: bool = False,
) -> Answer:
    """Derive a formula for `query` from the available data, or show that there is none.

    - `graph`: a `Graph`, its text or a networkx graph. None relies on `assume` alone.
    - `query`: such as "P(y | do(x))". By default, the effect of the graph's exposure on its
      outcome.
    - `available`: the distributions at hand, such as "P(Y | do(X))", or "experiments" for all
      experiments. By default, the joint distribution of the observed variables.
    - `levels`: maps variables to their levels, or to how many they have.
    - `monotone`: pairs (X, Y) such that Y never falls as X rises.
    - `adjust`: the covariates over which the formula is to adjust.
    - `missing`: maps each variable with missing values to the node that is 1 where it is
      recorded.
    - `assume`: statements to take for granted, such as "Y_<x> _||_ X | W".
    - `linear`: whether to assume a linear model, for a formula in covariances.
    """
    if not isinstance(linear, bool):
        raise QueryError(f"linear must be True or False, not {linear!r:.60}")
    texts = stated.statement_texts(assume)
    if linear and (texts or graph is None):
        raise QueryError("linear=True needs a graph, and takes no further assumptions")
    if linear and query is None:
        graph = as_graph(graph)
        query = Expression(_default_linear_query(graph), graph)
    if graph is None:
        question, granted = _pose_without_graph(
            query, texts, available, levels, monotone, missing, adjust
        )
    else:
        question = pose(graph, query, available, levels, monotone, missing)
        granted = parse_equation([], texts, question.graph, question.levels)[1] if texts else []
    if texts or graph is None:
        from causalsym.verification.granting import NoModel, granting

        try:
            question = granting(question, granted, has_graph=graph is not None)
        except NoModel as error:
            return Answer(Outcome(error.question, reason=stated.NO_MODEL))
    chosen = None if adjust is None else arguments.observed_names("adjust", adjust, question.graph)
    if linear:
        from causalsym.api.linear import answer_to

        return answer_to(question, chosen)
    return Answer(decide(question, chosen))


def decide(question: Question, adjust: Sequence[str] | None = None) -> Outcome:
    """Run identification, with the engine for stated assumptions if the question needs that."""
    if not question.goes_beyond_graph:
        return solve(question, adjust)
    from causalsym.assumptions import engine

    return engine.solve(question, adjust)


def _pose_without_graph(
    query: Any, texts: list[str], tables: Any, levels: Any, monotone: Any, missing: Any, adjust: Any
) -> tuple[Question, Sequence[Node]]:
    """Return the question for `identify(None, ...)`, and the parsed statements of `texts`.

    The question's graph has every edge among the variables that the arguments name.
    """
    if query is None:
        raise QueryError("with no graph, give a query")
    declared, rising = arguments.read_levels(levels, None), arguments.read_monotone(monotone, None)
    written, statements = parse_equation(
        [query] * isinstance(query, str), texts, None, declared, is_query=True
    )
    tree = written[0] if written else as_tree(query, None)
    tables = [tables] if isinstance(tables, str) else tables
    tables = list(tables) if isinstance(tables, Iterator) else tables
    others = [*declared, *arguments.variables_named_by(tables, missing, adjust)]
    graph = as_graph(
        stated.complete_graph(stated.names_in_causal_order(tree, statements, others, rising))
    )
    return arguments.read_question(graph, tree, tables, declared, rising, missing), statements


def pose(
    graph: Any,
    query: str | Expression | None = None,
    available: str | Iterable[str] | None = None,
    levels: Mapping[str, Iterable[Level] | int] | None = None,
    monotone: Iterable[tuple[str, str]] | None = None,
    missing: Mapping[str, str] | None = None,
) -> Question:
    """Check the arguments of `identify` and return them as a `Question`, without solving it."""
    graph = as_graph(graph)
    declared = arguments.read_levels(levels, graph)
    tree = _default_query(graph) if query is None else as_tree(query, graph, declared)
    return arguments.read_question(graph, tree, available, declared, monotone, missing)


@shows_progress
def parse(text: str, graph: Any = None) -> Expression:
    """Read the query or formula in `text`, and return it as an `Expression`.

    Names are looked up in `graph`. With no graph, a symbol `x` implies a variable X.
    """
    graph = graph if graph is None or isinstance(graph, Diagram) else as_graph(graph)
    return Expression(parse_expression(text, graph), graph)


@shows_progress
def holds(graph: Any, statement: str) -> Separation:
    """Test whether `graph` implies the independence in `statement`, such as "X _||_ Y | Z".

    The statement may be about a mutilated graph, or about counterfactuals in several worlds. The
    result is truthy if the independence is implied, and otherwise has an open `path`.
    """
    return as_graph(graph)._holds(statement)


def _default_query(graph: Graph) -> Expr:
    """Return `P(y | do(x))` for the graph's marked exposures X and outcomes Y."""
    if not graph.exposure or not graph.outcome:
        raise QueryError("give a query, or mark an exposure and an outcome in the graph")
    world = world_of({name: graph.symbol(name) for name in graph.exposure})
    return e.Probability(events_in(world, {name: graph.symbol(name) for name in graph.outcome}))


def _default_linear_query(graph: Graph) -> Expr:
    """Return `TE(X=1, X=0; Y)` for the graph's one marked exposure X and outcome Y."""
    if len(graph.exposure) != 1 or len(graph.outcome) != 1:
        raise QueryError("give a query, or mark one exposure and one outcome in the graph")
    return e.Effect("TE", graph.exposure[0], Literal(1), Literal(0), Variable(graph.outcome[0]))
