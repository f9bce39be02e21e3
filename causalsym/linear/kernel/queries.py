"""What a query means in a linear model: a formula in the coefficients of the edges.

Each variable is an intercept, plus a coefficient times each parent, plus an error that no
intervention changes. So in a *contrast*, a difference of one variable between counterfactual
worlds, the intercept and the error cancel, and what is left is a contrast of each parent. Following
those up the graph ends at the values that were set.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from fractions import Fraction
from functools import cached_property

from causalsym.errors import LimitError, QueryError
from causalsym.language import expressions as e
from causalsym.language import types
from causalsym.language.budget import Budget
from causalsym.language.diagram import Diagram, reach
from causalsym.language.effects import define, mediators_of
from causalsym.language.fold import Fold, Scope
from causalsym.language.node import Recursion, run
from causalsym.language.premises import Distribution, Question
from causalsym.language.terms import FACTUAL, Event, Expr, Literal, Symbol, Value, Variable, World
from causalsym.linear.kernel.algebra import plus, times
from causalsym.linear.kernel.treks import pair

MAX_NODES = 1_000
MAX_CONTRASTS = 100_000


class Contrast(Expr, operands=()):
    """A weighted sum of one variable in several worlds, with weights that add up to 0.

    It is `offset`, from the worlds that set the variable, plus each parent's contrast times the
    coefficient of its edge. Parents whose contrast is 0 are left out.
    """

    variable: str
    offset: Expr
    parents: tuple["Contrast", ...]


class Undefined(QueryError):
    """The error for a query that divides by `divisor`, which is 0 in every linear model."""

    def __init__(self, divisor: Expr) -> None:
        super().__init__("the query divides by 0")
        self.divisor = divisor


class NotLinear(QueryError):
    """The error for a `part` of the query that a linear model does not determine."""

    def __init__(self, part: Expr, reason: str) -> None:
        super().__init__(reason)
        self.part = part


@dataclass(frozen=True, kw_only=True)
class LinearQuestion(Question):
    """A question about the linear models of a graph."""

    @classmethod
    def of(cls, question: Question) -> "LinearQuestion":
        """Return a general question as a question about linear models."""
        return cls(**{field.name: getattr(question, field.name) for field in fields(question)})

    @cached_property
    def model_graph(self) -> Diagram:
        """The graph with unmeasured variables as latent, sorted so that input order cannot matter.

        Raises `QueryError` if the question has premises or tables that linear models cannot use.
        """
        graph = self.graph
        types.check(self, self.query)
        levels = self.levels.keys() - self.missing.values()  # Gaps are refused below.
        if levels or self.monotone or self.assumptions or self.comparisons:
            raise QueryError(
                "a linear model takes no levels, monotonicity or other assumptions: "
                "its variables are numbers, and each effect is the same in every unit"
            )
        if selected := graph.roles["selected"]:
            raise QueryError(
                f"the graph marks {selected[0]} as selected, and selection changes covariances; "
                "if the data are not selected, use graph.with_marks(selected=[])"
            )
        if len(graph.nodes) > MAX_NODES:
            raise LimitError(f"a linear model has at most {MAX_NODES:,} variables")
        match self.available:
            case [table] if table is Distribution(table.variables):
                latent = sorted(set(graph.nodes) - table.measured)
                arcs = sorted([pair(*edge) for edge in graph.bidirected])
                return Diagram(
                    sorted(graph.nodes), sorted(graph.directed), arcs, {"latent": latent}
                )
        raise QueryError(
            "a linear model is identified from one table of the whole population as observed, "
            "and not from experiments, or from conditional or incomplete tables"
        )

    def __getstate__(self) -> dict[str, object]:
        """Pickle the fields alone: the cached `meaning` may be too deep for pickle's recursion."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def meaning(self) -> Expr:
        """The query as arithmetic on contrasts, symbols and observed means."""
        reader = _QueryReader(self.model_graph)
        return reader.combine_means(reader(self.query))


Terms = Mapping[Expr, Fraction]
"""A sum of terms, each with its weight."""


def _collect_like_terms(terms: Iterable[tuple[Expr, Fraction]]) -> Terms:
    """Add up the weights of equal terms, and drop the terms whose weight is 0."""
    weights: dict[Expr, Fraction] = {}
    for term, weight in terms:
        weights[term] = weights.get(term, 0) + weight
    return {term: weight for term, weight in weights.items() if weight}


def _as_expression(terms: Terms) -> Expr:
    """A weighted sum as an expression, with positive terms first."""
    ordered = sorted(terms.items(), key=lambda term: term[1] < 0)
    return plus(times(e.number(weight), term) for term, weight in ordered)


class _QueryReader(Fold[Terms]):
    """Reads a query as a weighted sum of terms, in which means stay separate so they can cancel."""

    def __init__(self, graph: Diagram) -> None:
        super().__init__()
        self._graph = graph
        self._contrasts: dict[object, Contrast | None] = {}
        self._budget = Budget(MAX_CONTRASTS, "the query needs more than {} contrasts of worlds")

    def number(self, value: Fraction) -> Terms:
        return _collect_like_terms([(e.ONE, value)])

    def leaf(self, node: Expr, scope: Scope) -> Terms:
        match node:
            case Symbol():
                return {node: Fraction(1)}
            case e.Expectation(of, given):
                return {e.Expectation(of, self._factual_conditions(node, given)): Fraction(1)}
            case e.Effect(kind, outcome=Variable()):
                # An effect is the same in every unit, so a mediator drawn afresh acts as its own.
                if natural := {"IDE": "NDE", "IIE": "NIE"}.get(kind):
                    ends = node.treatment, node.active, node.reference, node.outcome
                    mediators = mediators_of(node, self._graph)
                    node = e.Effect(natural, *ends, mediators, given=node.given)
                return self(define(node, self._graph))
        raise self.refusal(node)

    def refusal(self, node: Expr) -> Exception:
        return NotLinear(node, "it gives means and their differences, but no probability or level")

    def total(self, node: e.Sum, scope: Scope) -> Recursion[Terms]:
        raise self.refusal(node)

    def add(self, node: e.Add, terms: list[Terms]) -> Terms:
        return _collect_like_terms(pair for term in terms for pair in term.items())

    def negate(self, node: e.Negate, operand: Terms) -> Terms:
        return {term: -weight for term, weight in operand.items()}

    def multiply(self, node: Expr, factors: list[Terms]) -> Terms:
        scale, others = Fraction(1), []
        for factor in factors:
            if factor.keys() <= {e.ONE}:
                scale *= factor.get(e.ONE, 0)
            else:
                others.append(factor)
        rest = (
            others[0]
            if len(others) == 1
            else {times(*map(self.combine_means, others)): Fraction(1)}
        )
        return _collect_like_terms(
            (term, scale * w) for term, w in rest.items() if term is not e.ZERO
        )

    def divide(self, node: e.Ratio, numerator: Terms, denominator: Terms) -> Terms:
        if denominator.keys() == {e.ONE}:
            return self.multiply(node, [numerator, {e.ONE: 1 / denominator[e.ONE]}])
        top, bottom = self.combine_means(numerator), self.combine_means(denominator)
        if bottom is e.ZERO:
            raise Undefined(node.denominator)
        return {} if top is e.ZERO else {e.Ratio(top, bottom): Fraction(1)}

    def combine_means(self, terms: Terms) -> Expr:
        """Return `terms` as an expression, with each variable's means combined into one contrast.

        If the weights of the means do not add up to 0, a multiple of the factual mean remains.
        """
        found: list[tuple[Expr, Fraction]] = []
        means: dict[tuple[str, tuple[Event, ...]], dict[World, Fraction]] = {}
        for term, weight in terms.items():
            if isinstance(term, e.Expectation):
                means.setdefault((term.of.name, term.given), {})[term.of.world] = weight
            else:
                found.append((term, weight))
        for (name, given), worlds in means.items():
            self._require_observed(name)
            total = sum(worlds.values(), Fraction(0))
            worlds[FACTUAL] = worlds.get(FACTUAL, 0) - total
            found += self._factual_mean(name, given, total)
            if contrast := run(self._contrast(name, given, worlds)):
                found.append((contrast, Fraction(1)))
        return _as_expression(_collect_like_terms(found))

    def _contrast(
        self, name: str, given: tuple[Event, ...], worlds: Mapping[World, Fraction]
    ) -> Recursion[Contrast | None]:
        """Return the contrast of `name` with these weights on `worlds`; None if it is always 0."""
        key = name, given, frozenset(worlds.items())
        if key in self._contrasts:
            return self._contrasts[key]
        self._budget.spend(len(worlds))
        natural: dict[World, Fraction] = {}
        values, total = list[tuple[Expr, Fraction]](), Fraction(0)
        for world, weight in worlds.items():
            while isinstance(held := world.values.get(name), Variable):
                if held.name != name:
                    raise QueryError(f"in a linear model, {name} cannot take {held.name}'s value")
                world = held.world
            if held is not None:  # The value is the factual variable, plus its distance from that.
                values.append(_weighted_term(name, held, weight))
                world, total = FACTUAL, total + weight
            natural[world] = natural.get(world, 0) + weight
        values += self._factual_mean(name, given, -total)
        offset = _as_expression(
            _collect_like_terms(sorted(values, key=lambda value: repr(value[0])))
        )
        if offset is not e.ZERO:
            self._require_observed(name)
        natural, parents = {w: weight for w, weight in natural.items() if weight}, []
        for parent in sorted(self._graph.parents[name]) if natural else ():
            if contrast := (yield self._contrast(parent, given, natural)):
                parents.append(contrast)
        is_zero = offset is e.ZERO and not parents
        self._contrasts[key] = None if is_zero else Contrast(name, offset, tuple(parents))
        return self._contrasts[key]

    def _factual_mean(
        self, name: str, given: tuple[Event, ...], weight: Fraction
    ) -> list[tuple[Expr, Fraction]]:
        """Return `weight` times E[name | given] as a list of weighted terms, empty for weight 0.

        Raises `NotLinear` if there are conditions and none of them fixes `name` itself.
        """
        mean = e.Expectation(Variable(name), given)
        values = [event.value for event in given if event.variable is mean.of]
        if weight and given and not values:
            raise NotLinear(
                mean,
                "a mean under a condition depends on how the errors are distributed. "
                "A difference between two interventions does not, whatever the condition",
            )
        if not weight:
            return []
        return [_weighted_term(name, values[0], weight) if values else (mean, weight)]

    def _factual_conditions(self, term: Expr, given: tuple[Event, ...]) -> tuple[Event, ...]:
        """Return the conditions `given` of `term` as factual events.

        Raises `NotLinear` for conditions that could constrain the coefficients: one that depends on
        an intervention, or two values for one variable.
        """
        values: dict[str, Value] = {}
        for event in given:
            name, world = event.variable.name, event.variable.world
            if not reach(self._graph.parents, [name]).isdisjoint(world.values):
                raise NotLinear(term, f"its condition on {name} depends on an intervention")
            if values.setdefault(name, event.value) is not event.value:
                raise NotLinear(term, f"its condition gives {name} two values")
        return tuple([Event(Variable(name), values[name]) for name in sorted(values)])

    def _require_observed(self, name: str) -> None:
        if name in self._graph.hidden:
            raise QueryError(
                f"{name} is not measured, so in a linear model it has no unit, "
                "and no effect of it or on it has a size"
            )


def _weighted_term(name: str, value: Value, weight: Fraction) -> tuple[Expr, Fraction]:
    """Return `weight` times a value of `name` as (term, weight); a number goes into the weight."""
    if not isinstance(value, Literal):
        return value, weight
    if isinstance(value.level, str):
        raise QueryError(
            f'a linear model needs numbers, but the query gives {name} the level "{value.level}"'
        )
    return e.ONE, weight * Fraction(str(value.level))
