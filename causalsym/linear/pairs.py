"""The search for two linear models with the same covariances and different values of a query.

The equations of `kernel.pairs` are linear in the coefficients into any one variable. Their
derivatives at one model modulo a prime show the *directions*: changes to the coefficients that keep
the covariances, to first order. For a direction that changes the query, small numbers are drawn for
a first model. The second model is solved for one variable at a time, each against the variables
already fixed. A `Moving` lists the coefficients in which the models may differ.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from random import Random
from typing import Any

from causalsym.errors import ProofError
from causalsym.language import expressions as e
from causalsym.language.diagram import Edge, walk
from causalsym.language.terms import Expr
from causalsym.linear.cuts import smallest_cut
from causalsym.linear.kernel.algebra import Residue, Scalar, Span, Vector, dot
from causalsym.linear.kernel.formulas import in_edges
from causalsym.linear.kernel.models import (
    LinearEvaluator,
    Parameters,
    correlated_errors,
    generic_values,
)
from causalsym.linear.kernel.pairs import (
    Moving,
    Pair,
    check_pair,
    derivatives,
    differing_coefficients,
    fixed_noises,
    is_positive_definite,
    is_typical,
    non_spouses,
)
from causalsym.linear.kernel.queries import LinearQuestion
from causalsym.linear.kernel.treks import Residual, pair
from causalsym.linear.steps import StepSearch

MAX_DIRECTIONS = 12
DRAWS = (2, 3, 9, 99)
"""Bounds on the coefficients of successive first models.

Small coefficients are easy to read, but more often cancel by coincidence.
"""


@dataclass(frozen=True)
class _DualNumber:
    """A value with its derivative in one direction, for forward differentiation."""

    value: Scalar
    slope: Scalar = 0

    def __add__(self, other: Scalar) -> "_DualNumber":
        other = _as_dual(other)
        return _DualNumber(self.value + other.value, self.slope + other.slope)

    def __mul__(self, other: Scalar) -> "_DualNumber":
        other = _as_dual(other)
        return _DualNumber(
            self.value * other.value, self.value * other.slope + self.slope * other.value
        )

    def __neg__(self) -> "_DualNumber":
        return self * -1

    def __truediv__(self, other: "_DualNumber") -> "_DualNumber":
        inverse = Residue(1) / other.value
        return self * _DualNumber(inverse, -inverse * inverse * other.slope)

    __radd__, __rmul__ = __add__, __mul__


def _as_dual(number: Scalar) -> _DualNumber:
    return number if isinstance(number, _DualNumber) else _DualNumber(number)


class Directions:
    """The ways to change coefficients that leave the covariances as they are, to first order."""

    def __init__(self, question: LinearQuestion, steps: StepSearch) -> None:
        self._question, self._steps, self._graph = question, steps, question.model_graph
        self._query, self._columns = in_edges(question), dict[Edge, Vector]()
        edges = [edge for part in e.parts_of(self._query) for edge in getattr(part, "edges", ())]
        self._asked = dict.fromkeys(child for _, child in edges)

    @cached_property
    def _edges(self) -> list[Edge]:
        """The edges whose coefficients are not known to be identified, nearest the query first."""
        graph, known = self._graph, {b.edges for b in self._steps.known}
        near = walk(self._asked, graph.parents, graph.spouses, graph.children)
        edges = [(p, v) for v in near if v not in graph.hidden for p in graph.parents[v]]
        return [edge for edge in edges if (edge,) not in known]

    def jacobian_column(self, edge: Edge) -> Vector:
        """Return the derivatives of the covariance equations in the coefficient of `edge`."""
        if edge not in self._columns:
            self._steps.budget.spend(self._steps.size)
            self._columns[edge] = derivatives(self._steps.model, self._steps.noise, edge)
        return self._columns[edge]

    def _basis_among(self, edges: Sequence[Edge]) -> Iterator[Vector]:
        """Yield a basis of the directions that change only the coefficients of `edges`."""
        span = Span(dict.fromkeys(key for edge in edges for key in self.jacobian_column(edge)))
        for edge in edges:
            self._steps.budget.spend(sum(map(len, span.rows.values())) // 8)
            if rest := span.add({**self.jacobian_column(edge), (edge,): Residue(1)}):
                yield {key[0]: entry for key, entry in rest.items()}

    @cached_property
    def _basis(self) -> list[Vector]:
        """A basis of the changes to the edges' coefficients that keep the observed covariances."""
        return list(self._basis_among(self._edges))

    def changes(self, formula: Expr, direction: Vector) -> bool:
        """Whether `formula` has a derivative other than 0 along `direction`."""
        model = self._steps.model
        self._steps.budget.spend(self._steps.size)
        sloped = {
            edge: _DualNumber(b, direction.get(edge, 0)) for edge, b in model.coefficients.items()
        }
        moved = replace(model, coefficients=sloped)
        symbols = generic_values(self._question.query)
        return bool(
            LinearEvaluator(moved, symbols, lambda n: _DualNumber(Residue.of(n)))(formula).slope
        )

    @cached_property
    def _generic_direction(self) -> Vector:
        """A random combination of all directions, which changes whatever any of them changes."""
        mixed: dict[Edge, Scalar] = {}
        draw = Random(0)
        for direction in self._basis:
            weight = draw.getrandbits(60)
            for edge, slope in direction.items():
                mixed[edge] = mixed.get(edge, 0) + weight * slope
        return mixed

    def is_free(self, coefficient: Expr | None = None) -> bool:
        """Whether `coefficient`, by default the query, can change while the covariances do not."""
        return self.changes(coefficient or self._query, self._generic_direction)

    def of_one_variable(self) -> Iterator[Moving]:
        """Yield sets of coefficients into one variable whose movement can change the query."""
        for name in self._asked:
            yield from self._changing_query(
                list(self._basis_among([e for e in self._edges if e[1] == name]))
            )

    def of_several(self) -> Iterator[Moving]:
        """Yield sets of coefficients, into any variables, whose movement can change the query.

        Sets with the fewest variables come first, and each is ordered by `in_order`.
        """
        found = self._changing_query(
            sorted(self._basis, key=lambda found: len({v for _, v in found}))
        )
        for _, moving in zip(range(MAX_DIRECTIONS), found, strict=False):
            yield self.in_order(moving)
            # Beyond first order, other coefficients into the same variables may have to move.
            yield self.in_order(
                _parents_by_child([edge for edge in self._edges if edge[1] in moving])
            )

    def _changing_query(self, directions: Sequence[Vector]) -> Iterator[Moving]:
        """For each of `directions` that changes the query, yield the coefficients that it moves."""
        return (_parents_by_child(list(d)) for d in directions if self.changes(self._query, d))

    def in_order(self, moving: Moving) -> Moving:
        """Reorder `moving` so that, if possible, each variable can meet its equations in turn."""
        left, order = list(moving), list[str]()
        while left:
            order.append(
                min(left, key=lambda name: self._unrestorable_equations(name, moving, left))
            )
            left.remove(order[-1])
        return {name: moving[name] for name in reversed(order)}

    def _unrestorable_equations(self, name: str, moving: Moving, earlier: list[str]) -> int:
        """Count the equations that the `earlier` variables disturb and `name` cannot restore."""
        span, surplus = Span(moving[name]), 0
        apart = [v for v in non_spouses(self._graph, name) if v in earlier or v not in moving]
        self._steps.budget.spend(len(apart) * len(moving[name]) ** 2 // 8)
        for other in sorted(apart, key=earlier.__contains__):
            key = pair(name, other)
            row = {p: self.jacobian_column((p, name)).get(key, 0) for p in moving[name]}
            if span.add(row) is not None:
                surplus += any(
                    key in self.jacobian_column((p, other)) for p in moving.get(other, ())
                )
        return surplus


def _parents_by_child(edges: Sequence[Edge]) -> Moving:
    found: dict[str, list[str]] = {}
    for parent, child in edges:
        found.setdefault(child, []).append(parent)
    return found


def find_pair(
    question: LinearQuestion, steps: StepSearch, candidates: Iterator[Moving]
) -> Pair | None:
    """Return two models that `check_pair` accepts and that differ in one of the `candidates`.

    A pair that passes `is_typical` is preferred. None means only that no pair was found.
    """
    graph, draw, fallback = question.model_graph, Random(0), None
    for moving, largest in ((moving, largest) for moving in candidates for largest in DRAWS):
        steps.budget.spend(2 * steps.size * len(graph.nodes))
        first = _first_model(question, draw, largest)
        if (second := _SecondModelBuilder(first).find(moving, draw)) is None:
            continue
        moved, cuts = differing_coefficients(first, second), {}
        for name, parents in moved.items():
            rows = fixed_noises(graph, name, moved)
            cuts[name] = smallest_cut(steps.sources, rows, map(Residual, parents))
        symbols = e.free_symbols(question.query)
        values = {symbol: largest - 1 - place for place, symbol in enumerate(symbols)}
        with suppress(ProofError):
            check_pair(question, found := Pair(first, second, values, cuts))
            if is_typical(found):
                return found
            fallback = fallback or found
        if fallback and largest == DRAWS[-1]:
            break
    return fallback


def _first_model(question: LinearQuestion, draw: Random, largest: int) -> Parameters:
    """Draw a model with whole-number coefficients of at most `largest` in size, none of them 0."""
    graph = question.model_graph

    def number() -> int:
        return draw.randint(1, largest) * (draw.choice((1, -1)) if largest > DRAWS[0] else 1)

    errors = {key: number() for key in correlated_errors(graph)}
    for name in graph.nodes:  # Diagonal dominance makes the matrix positive definite.
        row = sum(abs(errors[pair(name, other)]) for other in graph.spouses[name])
        errors[name, name] = row + abs(errors[name, name])
    means = {name: number() for name in graph.observed} if e.terms_in(in_edges(question)) else {}
    return Parameters(graph, {edge: number() for edge in graph.directed}, errors, means)


class _SecondModelBuilder:
    """Builds a second model that has the same observed covariances as `first`.

    A variable's noise has two forms, which must have equal covariances. The *observed form* is the
    variable less its observed causes, whose covariances are the first model's. The *error form* is
    its error plus those of latents. One vector holds both: the observed form under `Residual` keys,
    and the error form under the names of errors.
    """

    def __init__(self, first: Parameters) -> None:
        self._first, self._graph, self._coefficients = first, first.graph, first.coefficients

    def find(self, moving: Moving, draw: Random) -> Parameters | None:
        """Return a second model that differs in the `moving` coefficients; None if none is found.

        The changes are halved until the covariance matrix of the errors is positive definite.
        """
        choices = {(p, v): draw.randint(1, 2) for v in moving for p in moving[v]}
        for halvings in 0, 1, 2, 4, 8, 16, 32, 64:
            step = {edge: Fraction(choice, 2**halvings) for edge, choice in choices.items()}
            second = self._solve_model(moving, step)
            if second is None or is_positive_definite(second):
                return second
        return None

    def _solve_model(self, moving: Moving, choices: Vector) -> Parameters | None:
        """Solve for the `moving` coefficients and the error covariances; None if inconsistent.

        `choices` gives the change in each coefficient that the equations leave free.
        """
        graph, first = self._graph, self._first
        self._coefficients = coefficients = dict(first.coefficients)
        waiting = set(moving)
        for name, parents in moving.items():
            waiting.remove(name)
            # Each equation has an entry for the change in each coefficient, and a constant at None.
            rows: dict[str | None, Vector] = {
                p: self._covariance_gaps(self._noise_derivative(p)) for p in parents
            }
            rows[None] = self._covariance_gaps(self._noise(name))
            # A noise covaries with later variables, so in this order there is little to eliminate.
            span = Span(graph.ordered(parents))
            for other in graph.ordered(non_spouses(graph, name)):
                if other not in waiting:
                    noise = self._noise(other)
                    entries = {p: dot(noise, row) for p, row in rows.items()}
                    if span.add({p: Fraction(entry) for p, entry in entries.items() if entry}):
                        return None
            changes = {p: choices[p, name] for p in parents if p not in span.rows} | {None: 1}
            for parent, row in reversed(span.rows.items()):
                changes[parent] = -dot(row, changes) / row[parent]
            for parent in parents:
                coefficients[parent, name] += changes[parent]
        errors = dict(first.errors)
        for name in moving:
            gaps = self._covariance_gaps(self._noise(name))
            for other in name, *graph.spouses[name]:
                if other not in graph.hidden:
                    key = pair(name, other)
                    errors[key] = first.errors[key] + dot(self._noise(other), gaps)
        return replace(first, coefficients=coefficients, errors=errors)

    def _noise(self, name: str) -> Vector:
        """Return the noise of `name` as a vector that holds both its forms."""
        return {Residual(name): 1, **self._expand_through_latents({name: 1})}

    def _noise_derivative(self, name: str) -> Vector:
        """Return the derivative of a child's noise in the coefficient of its parent `name`."""
        return (
            self._expand_through_latents({name: 1})
            if name in self._graph.hidden
            else {Residual(name): -1}
        )

    def _expand_through_latents(self, weights: dict[str, Scalar]) -> Vector:
        """Expand a weighted sum of variables through their latent parents, into a noise vector.

        Errors get their weights in the sum, and observed causes get minus theirs.
        """
        graph, found = self._graph, dict[object, Scalar]()
        for name in reversed(graph.ordered(walk(weights, graph.parents, within=graph.hidden))):
            found[name] = weights[name]
            for parent in graph.parents[name]:
                passed = self._coefficients[parent, name] * weights[name]
                if parent in graph.hidden:
                    weights[parent] = weights.get(parent, 0) + passed
                else:
                    found[Residual(parent)] = found.get(Residual(parent), 0) - passed
        return found

    def _covariance_gaps(self, vector: Vector) -> Vector:
        """Return how a covariance with `vector` differs when written in errors, not in observables.

        `dot(other, g)` is the covariance of `vector` and `other` in observed form less that in
        error form, with the first model's error covariances.
        """
        errors = {key: -weight for key, weight in vector.items() if isinstance(key, str)}
        found: dict[Any, Scalar] = self._first.covariances_with_errors(errors)
        for key, weight in vector.items():
            for name, entry in self._first.covariances(key).items() if key not in errors else ():
                found[Residual(name)] = found.get(Residual(name), 0) + weight * entry
        return found
