"""Checks that a query is not identified, by two linear models that differ on it but not on data.

Two such models exist even for an instrument, if its coefficient happens to be 0. `is_typical` shows
that they are no such coincidence: every model near the first has a *partner* near the second, with
the same covariances. A formula may fail where a divisor is 0, but not on a whole neighbourhood.

A partner keeps the first model's coefficients but for some that *move*, into observed variables. It
has the same covariances exactly when, for each two observed variables that no `<->` joins, their
noise has the covariance that the latents give it; the other covariances of errors are free. Cuts
show that at most k of those equations are independent, in any model. If their derivatives in the
moving coefficients have rank k at the second model, the implicit function theorem does the rest.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations

from causalsym.errors import ProofError
from causalsym.language.diagram import Diagram, Edge
from causalsym.language.expressions import free_symbols
from causalsym.language.terms import Symbol
from causalsym.linear.kernel.algebra import Residue, Scalar, Span
from causalsym.linear.kernel.formulas import in_edges
from causalsym.linear.kernel.models import LinearEvaluator, Parameters, correlated_errors
from causalsym.linear.kernel.queries import LinearQuestion
from causalsym.linear.kernel.treks import Cut, Residual, Sources, noise_of, pair

Moving = Mapping[str, list[str]]
"""For some variables, the parents whose coefficients move."""


@dataclass(frozen=True)
class Pair:
    """Two linear models that are offered as evidence that a query is not identified."""

    first: Parameters
    second: Parameters
    values: Mapping[Symbol, int]
    """The values of the query's symbols."""
    cuts: Mapping[str, Cut]
    """For each variable with moving coefficients, a cut from `fixed_noises` to those parents."""


def check_pair(question: LinearQuestion, found: Pair) -> tuple[Fraction, Fraction]:
    """Check that the models agree on the data but not on the query, and return its two values.

    The data are the observed means and covariances. Raises `ProofError` if the check fails.
    """
    graph, models = question.model_graph, (found.first, found.second)
    for model in models:
        _check_model(model, graph)
    for name in graph.observed:
        one, other = (model.covariances(Residual(name)) for model in models)
        if differ := [v for v in graph.observed if one.get(v, 0) != other.get(v, 0)]:
            raise ProofError(f"the models differ in the covariance of {name} and {differ[0]}")
        if found.first.means.get(name, 0) != found.second.means.get(name, 0):
            raise ProofError(f"the models differ in the mean of {name}")
    values = [found.values.get(symbol) for symbol in free_symbols(question.query)]
    if not all(type(value) is int for value in values):
        raise ProofError("each symbol of the query needs a whole number as its value")
    try:
        query = in_edges(question)
        first, second = (LinearEvaluator(model, found.values)(query) for model in models)
    except ZeroDivisionError:
        raise ProofError("the query has no value in one of the models") from None
    if first == second:
        raise ProofError("the models agree on the query")
    return first, second


def _check_model(model: Parameters, graph: Diagram) -> None:
    """Raise `ProofError` unless `model` is an exact, positive definite model of `graph`."""
    if model.graph != graph or model.coefficients.keys() != set(graph.directed):
        raise ProofError("a model needs one coefficient for each arrow of the graph")
    if model.errors.keys() != set(correlated_errors(graph)):
        raise ProofError("a model needs one variance for each error, and a covariance for each <->")
    if not model.means.keys() <= graph.rank.keys():
        raise ProofError("a model has the mean of a variable that the graph lacks")
    numbers = *model.coefficients.values(), *model.errors.values(), *model.means.values()
    if not all(type(number) in (int, Fraction) for number in numbers):
        raise ProofError("a model's numbers must be exact")
    if not is_positive_definite(model):
        raise ProofError("the covariance matrix of a model's errors is not positive definite")


def is_positive_definite(model: Parameters) -> bool:
    """Whether the covariance matrix of the errors is positive definite."""
    # Errors with few `<->` edges come first, which keeps the rows sparse.
    names = sorted(model.graph.nodes, key=lambda name: len(model.graph.spouses[name]))
    span = Span(names)
    for name in names:
        span.add(model.covariances_with_errors({name: Fraction(1)}))
        if name not in span.rows or span.rows[name][name] < 0:
            return False
    return True


def differing_coefficients(first: Parameters, second: Parameters) -> Moving:
    """Return, for each variable, the parents whose coefficients differ between the two models."""
    found: dict[str, list[str]] = {}
    for parent, child in first.graph.directed:
        if first.coefficients[parent, child] != second.coefficients[parent, child]:
            found.setdefault(child, []).append(parent)
    return found


def non_spouses(graph: Diagram, name: str) -> list[str]:
    """The other observed variables that no `<->` joins to `name`."""
    return [v for v in graph.observed if v != name and v not in graph.spouses[name]]


def fixed_noises(graph: Diagram, name: str, moving: Moving) -> list[Residual]:
    """Return the noise of each observed non-spouse of `name` whose coefficients do not move."""
    return [noise_of(graph, other) for other in non_spouses(graph, name) if other not in moving]


def derivatives(model: Parameters, noise: Mapping[str, Residual], edge: Edge) -> dict[Edge, Scalar]:
    """Return the derivative of each covariance equation in the coefficient of `edge`, up to sign.

    An equation is keyed by its pair of observed variables. `noise` maps a variable to its noise.
    """
    parent, name = edge
    rows = {other: model.covariances(noise[other]) for other in non_spouses(model.graph, name)}
    return {pair(name, other): row[parent] for other, row in rows.items() if parent in row}


def is_typical(found: Pair) -> bool:
    """Whether the cuts prove that every model near the first has a partner.

    False proves nothing. Run `check_pair` first.
    """
    first, second, graph = found.first, found.second, found.first.graph
    moving, noise = (
        differing_coefficients(first, second),
        {v: noise_of(graph, v) for v in graph.observed},
    )
    changed = [v for key in first.errors if first.errors[key] != second.errors[key] for v in key]
    if not graph.hidden.isdisjoint([*moving, *changed]):
        return False
    sources, independent = Sources(graph), 0
    for name, parents in moving.items():
        cut = found.cuts.get(name, Cut())
        if not sources.separated(fixed_noises(graph, name, moving), map(Residual, parents), cut):
            return False
        independent += cut.size
    for ends in combinations(moving, 2):
        one, other = ([noise[name], *map(Residual, moving[name])] for name in ends)
        if ends[0] not in graph.spouses[ends[1]] and not sources.separated(one, other, Cut()):
            independent += 1
    edges = [(parent, name) for name, parents in moving.items() for parent in parents]
    columns = [derivatives(second, noise, edge) for edge in edges]
    span = Span(dict.fromkeys(key for column in columns for key in column))
    for column in columns:
        span.add({key: Residue.of(entry) for key, entry in column.items()})
    return len(span.rows) >= independent
