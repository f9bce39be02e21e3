"""A linear model with exact numbers, and the value of a formula in it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, cached_property, partial, reduce
from random import Random

from causalsym.language import expressions as e
from causalsym.language.diagram import Diagram, Edge, walk
from causalsym.language.fold import Scope
from causalsym.language.terms import Expr, Symbol
from causalsym.linear.kernel.algebra import Arithmetic, Residue, Scalar, Span, Vector
from causalsym.linear.kernel.treks import Coefficient, Residual, pair


def correlated_errors(graph: Diagram) -> list[Edge]:
    """Return the pairs of errors that may covary: each with itself, and the ends of each `<->`."""
    return [*[(name, name) for name in graph.nodes], *[pair(*edge) for edge in graph.bidirected]]


@dataclass(frozen=True, eq=False)
class Parameters:
    """The numbers of one linear model. The intercepts are those that give the variables `means`."""

    graph: Diagram
    coefficients: Mapping[Edge, Scalar]
    errors: Mapping[Edge, Scalar]
    """The covariance of each pair in `correlated_errors`."""
    means: Mapping[str, Scalar] = field(default_factory=dict)
    """Each variable's mean; 0 if it is left out."""

    @cached_property
    def _rows(self) -> dict[Residual, Vector]:
        return {}

    def loadings(self, node: Residual) -> Vector:
        """Return the weight of each error in `node`, when `node` is written as a sum of errors."""
        graph, weights = self.graph, {node.variable: 1}
        for cause, coefficient in node.coefficients.items():
            weights[cause] = -self.path_coefficient(coefficient)
        for name in reversed(graph.ordered(walk(weights, graph.parents))):
            for parent in graph.parents[name] if weights.get(name) else ():
                passed = self.coefficients[parent, name] * weights[name]
                weights[parent] = weights.get(parent, 0) + passed
        return {name: weight for name, weight in weights.items() if weight}

    def path_coefficient(self, coefficient: Coefficient) -> Scalar:
        """Return the value of `coefficient`: the sum over its paths of the edges' products."""
        sums = {coefficient.cause: 1}
        for edge in sorted(coefficient.edges, key=lambda edge: self.graph.rank[edge[0]]):
            sums[edge[1]] = sums.get(edge[1], 0) + sums[edge[0]] * self.coefficients[edge]
        return sums[coefficient.outcome]

    def covariances_with_errors(self, loadings: Vector) -> dict[str, Scalar]:
        """Return the covariance of each error with the sum of errors that `loadings` weights."""
        found: dict[str, Scalar] = {}
        for name, weight in loadings.items():
            for other in name, *self.graph.spouses[name]:
                found[other] = found.get(other, 0) + weight * self.errors[pair(name, other)]
        return found

    def covariances(self, node: Residual) -> Vector:
        """The covariance of `node` with each variable."""
        if node not in self._rows:
            graph, found = self.graph, self.covariances_with_errors(self.loadings(node))
            for name in graph.rank:
                for child in graph.children[name] if found.get(name) else ():
                    found[child] = (
                        found.get(child, 0) + self.coefficients[name, child] * found[name]
                    )
            self._rows[node] = {name: entry for name, entry in found.items() if entry}
        return self._rows[node]


def generic_model(graph: Diagram) -> Parameters:
    """Return a model of `graph` with pseudo-random numbers modulo the prime, from a fixed seed."""
    draw = partial(_random_residue, Random(0))
    coefficients, errors = (
        {key: draw() for key in keys} for keys in (graph.directed, correlated_errors(graph))
    )
    return Parameters(graph, coefficients, errors, {name: draw() for name in graph.nodes})


def generic_values(query: Expr) -> dict[Symbol, Scalar]:
    """Return a pseudo-random residue for each free symbol of `query`, from a fixed seed."""
    draw = partial(_random_residue, Random(1))
    return {symbol: draw() for symbol in e.free_symbols(query)}


def _random_residue(source: Random) -> Residue:
    return Residue(source.getrandbits(60))


class LinearEvaluator(Arithmetic):
    """Evaluates formulas in covariances, means and coefficients, in one linear model.

    `symbols` gives the symbols' values. `convert` turns a fraction into the model's kind of number.
    """

    def __init__(
        self,
        model: Parameters,
        symbols: Mapping[Symbol, Scalar],
        convert: Callable[[Fraction], Scalar] = Fraction,
    ) -> None:
        super().__init__()
        self._model, self._symbols, self._convert = model, symbols, convert
        self._zero = convert(Fraction(0))
        self._partial_covariances = cache(self._new_partial_covariances)
        self._extend_regression = cache(self._new_extended_regression)
        self._no_regression = Span(())

    def equate(self, formula: Expr, other: Expr) -> None:
        """Give `formula` the value of `other`, to which it is known to be equal."""
        self._folded[formula] = self(other)

    def number(self, value: Fraction) -> Scalar:
        return self._convert(value)

    def leaf(self, node: Expr, scope: Scope) -> Scalar:
        model = self._model
        match node:
            case Symbol():
                return self._zero + self._symbols[node]
            case e.Expectation(of):
                return self._zero + model.means.get(of.name, 0)
            case Coefficient():
                return self._zero + model.path_coefficient(node)
            case e.Covariance(left, right, given):
                return self._partial_covariances(left, given).get(right, self._zero)
        raise self.refusal(node)

    def _new_partial_covariances(self, name: str, given: tuple[str, ...]) -> Vector:
        """Return the covariance of `name` with each variable, after regressing out `given`."""
        model = self._model
        row = model.covariances(Residual(name))
        # Causes first, so that regressions on nested sets share their first eliminations.
        span = reduce(self._extend_regression, model.graph.ordered(given), self._no_regression)
        return span.reduce({v: self._zero + x for v, x in row.items()})

    def _new_extended_regression(self, shorter: Span, name: str) -> Span:
        """Return the regression `shorter`, with `name` as one more regressor.

        Raises `ZeroDivisionError` if `name` has no variance left given the earlier regressors.
        """
        span = Span([name])
        span.rows |= shorter.rows
        if span.add(self._partial_covariances(name, ())) is not None:
            raise ZeroDivisionError
        return span
