"""Derives the influence function of a formula: its derivative in the weight of one unit.

The walk goes down the formula with the bound symbols and a weight, which is the formula's
derivative in the part at hand. At a term, the symbols become the unit's own values, written as the
variables' names, and each fixed value becomes an indicator. With w for the weight, summed over the
other bound symbols, the term adds

    E[Y | b]:  w(B) (Y - E[Y | B]) / P(B)
    P(a | b):  (w(A, B) - sum_<a> w(a, B) P(a | B)) / P(B)

In a linear model, a covariance adds the product of its two residuals, less itself.
P(B) is cancelled against the weight by the chain rule, which gives the familiar propensities.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from typing import Any, TypeGuard, cast

from causalsym.errors import LimitError, QueryError
from causalsym.language import expressions as e
from causalsym.language.diagram import Diagram
from causalsym.language.expressions import variables_in
from causalsym.language.fold import NO_SCOPE, Fold, Scope
from causalsym.language.node import Recursion
from causalsym.language.one_world import conditions_in
from causalsym.language.premises import Distribution
from causalsym.language.terms import (
    FACTUAL,
    Event,
    Expr,
    Literal,
    Symbol,
    Value,
    Variable,
    events_in,
    values_of,
    world_of,
)
from causalsym.render.text import to_text
from causalsym.rewriting.laws import without_shadowing

MAX_TERMS = 500
_STATISTICS = e.Probability, e.Expectation, e.Covariance


@dataclass(frozen=True)
class Source:
    """A table, as a sample of units. `number` is its index among the tables."""

    number: int
    chosen: Collection[str] = ()
    """The variables that the table sets or conditions on, whose shares are fixed by design."""
    frozen: Collection[str] = ()
    """The `chosen` variables that have one level in all the table's rows."""
    shown_by: Collection[tuple[str, str]] = ()
    """(X, R) pairs: the table has X only at one level of R, so no term may have X without R."""

    @classmethod
    def of(cls, held: Distribution | None, number: int) -> "Source":
        if held is None:
            return cls(number)
        chosen, fixed = (*held.do, *held.given), held.frozen.values
        selected = [(x, s) for s in fixed if s in held.measured for x in held.variables]
        frozen = tuple([name for name in fixed if name in chosen])
        return cls(number, chosen, frozen, (*held.gaps, *selected))


@dataclass(frozen=True)
class _Weight:
    """A formula's derivative in one of its parts: the factors around that part, over `divisors`.

    `before` and `after` are the factors on each side, and `bound` has the enclosing sums' symbols.
    """

    bound: tuple[Symbol, ...] = ()
    before: tuple[Expr, ...] = ()
    after: tuple[Expr, ...] = ()
    divisors: tuple[Expr, ...] = ()
    is_negative: bool = False
    whole: Expr | None = None
    """The enclosing sum, if the part is a plain factor of that sum; otherwise None."""


class InfluenceFunction:
    """A formula's influence function. `parts` has an expression for each table that is read.

    Each expression is in the values of one unit of its table. `source_of` gives a term's table.
    """

    def __init__(self, formula: Expr, graph: Diagram, source_of: Callable[[Any], Source]) -> None:
        if e.written_size(formula, lambda part: isinstance(part, _STATISTICS)) > MAX_TERMS:
            raise LimitError(
                f"written out, the formula has more than {MAX_TERMS} terms, the limit for an "
                "influence function"
            )
        self._graph, self._source_of = graph, source_of
        free = e.free_symbols(formula)
        names = [variable.name for variable in variables_in(formula)]
        names += [name for term in e.terms_in(formula) for name in _conditions(term)]
        for part in e.parts_of(formula):
            names += [part.left, part.right, *part.given] if isinstance(part, e.Covariance) else []
        self.own = {v: Symbol(v, f"{v}_i" if Symbol(v, v) in free else v) for v in names}
        """The symbol for the unit's own value of each variable."""
        self.table = "table"
        """The name of a variable that tells which table a unit is from."""
        while self.table in graph.rank:
            self.table += "0"
        formula = without_shadowing(formula, (*free, *self.own.values())).end
        sources = sorted({source_of(term): None for term in _statistics(formula)}, key=_number)
        self.parts = {source: _flat_sum(_Derivative(self, source)(formula)) for source in sources}

    @property
    def whole(self) -> Expr:
        """The influence function. With several tables, each part has the indicator of its table."""
        if len(self.parts) == 1:
            return next(iter(self.parts.values()))
        table = Symbol(self.table, self.table)
        return e.add(
            e.Product((e.Indicator(table, Literal(source.number)), part))
            for source, part in self.parts.items()
        )

    def is_share(self, term: e.Term) -> TypeGuard[e.Probability]:
        """Whether `term` is a share of one table's units, such as those that a trial gave X=1."""
        return [event.variable.name for event in term.given] == [self.table]

    def residual(self, name: str, given: Sequence[str]) -> Expr:
        """Return a formula for the unit's residual in the regression of `name` on `given`."""
        left = {v: e.subtract(self.own[v], e.Expectation(Variable(v))) for v in (*given, name)}
        for at, taken in enumerate(given):
            before = tuple(given[:at])
            for v in dict.fromkeys([*given[at + 1 :], name]):
                slope = e.Ratio(e.Covariance(v, taken, before), e.Covariance(taken, taken, before))
                left[v] = e.subtract(left[v], e.Product((slope, left[taken])))
        return left[name]

    def pieces(self, root: Expr, source: Source) -> Iterator[Expr]:
        """Yield what each term of the table `source` adds to the influence function of `root`."""
        waiting = [(root, _Weight(whole=root))]
        while waiting:
            node, w = waiting.pop()
            below: list[tuple[Expr, _Weight]] = []
            match node:
                case e.Probability() | e.Expectation() if self._source_of(node) == source:
                    piece = self._piece(node, w, source)
                    yield e.Negate(piece) if w.is_negative else piece
                case e.Sum(bound, body):
                    below = [(body, replace(w, bound=w.bound + bound))]
                case e.Add(terms):
                    below = [(term, replace(w, whole=None)) for term in terms]
                case e.Negate(operand):
                    below = [(operand, replace(w, is_negative=not w.is_negative, whole=None))]
                case e.Product(f):
                    below = [
                        (f[i], replace(w, before=w.before + f[:i], after=f[i + 1 :] + w.after))
                        for i in range(len(f))
                    ]
                case e.Ratio(top, bottom):
                    w = replace(w, divisors=(*w.divisors, bottom), whole=None)
                    falling = replace(w, before=(*w.before, node), is_negative=not w.is_negative)
                    below = [(top, w), (bottom, falling)]
                case e.Extreme(_, terms):
                    below = [
                        (
                            term,
                            replace(w, before=(*w.before, *_attains_extreme(node, at)), whole=None),
                        )
                        for at, term in enumerate(terms)
                    ]
                case _ if not node.is_leaf and e.terms_in(node):
                    raise _no_derivative_error(node)
            waiting += reversed(below)

    def _piece(self, term: e.Term, w: _Weight, source: Source) -> Expr:
        """Return what `term`, with the weight `w`, adds: see the module's two formulas."""
        given = _conditions(term)
        heads = values_of(term.events) if isinstance(term, e.Probability) else {}
        own: dict[Symbol, Value] = {}
        for name, value in given.items():
            if isinstance(value, Symbol) and value in w.bound and value.variable == name:
                own[value] = self.own[name]
        drawn: dict[Symbol, Value] = {
            value: self.own[name]
            for name, value in heads.items()
            if isinstance(value, Symbol) and value in w.bound
            if value.variable == name and value not in own
        }

        def indicators(
            pairs: Sequence[tuple[str, Value]], known: Mapping[Symbol, Value]
        ) -> list[Expr]:
            tests = [(self.own[v], known.get(cast(Symbol, value), value)) for v, value in pairs]
            return [e.Indicator(left, right) for left, right in tests if left is not right]

        pairs = [(name, value) for name, value in conditions_in(term) if name not in source.frozen]
        tests = indicators(pairs, own)
        before = [*tests, *e.substitute_in_each(w.before, own)]
        after, divisors = (e.substitute_in_each(fs, own) for fs in (w.after, w.divisors))
        left = [symbol for symbol in w.bound if symbol not in own]
        # The conditions as the unit has them. A level that is fixed reads better than the unit's.
        at = {v: self.own[v] if value in w.bound else value for v, value in given.items()}
        world = world_of({name: at[name] for name in term.variables[0].world.values})
        conditions = events_in(world, {v: x for v, x in at.items() if v not in world.values})
        others = [symbol for symbol in left if symbol not in drawn]
        summed = set(left)

        def varies(factor: Expr) -> bool:
            return not summed.isdisjoint(e.free_symbols(factor))

        def inner(bound: Sequence[Symbol], middle: Sequence[Expr]) -> Expr:
            factors = [*filter(varies, before), *middle, *filter(varies, after)]
            return e.sum_over(bound, _quotient(factors, [*filter(varies, divisors)]))

        outside = [factor for factor in (*before, *after) if not varies(factor)]
        if isinstance(term, e.Expectation):
            mean = e.Expectation(Variable(term.of.name, world), conditions)
            last = [*e.factors_of(inner(left, [])), e.subtract(self.own[term.of.name], mean)]
        else:
            events = [(v.variable.name, e.substitute(v, own).value) for v in term.events]
            chance = e.Probability(
                tuple([Event(Variable(v, world), x) for v, x in events]), conditions
            )
            seen = e.substitute(inner(others, indicators(events, {**drawn})), drawn)
            is_whole = (
                w.whole
                and not own
                and not set(outside) - set(tests)
                and not any(map(varies, tests))
            )
            last = [e.subtract(seen, cast(Expr, w.whole) if is_whole else inner(left, [chance]))]
        top, bottom = self._divided_by_share(outside, at, world.values, source)
        ratio = _quotient(top, [*bottom, *[d for d in divisors if not varies(d)]])
        return e.product([f for f in (*e.factors_of(ratio), *last) if f is not e.ONE])

    def _divided_by_share(
        self, factors: Sequence[Expr], at: Mapping[str, Value], do: Collection[str], source: Source
    ) -> tuple[list[Expr], list[Expr]]:
        """Divide `factors` by the table's share of units with the values `at`, and cancel.

        Return the factors of the numerator and those of the denominator.
        """
        world = world_of({name: at[name] for name in do})
        design = {v: x for v, x in at.items() if v in source.chosen or v in source.frozen}
        table = (Event(Variable(self.table), Literal(source.number)),)
        shares = {v: x for v, x in design.items() if v not in source.frozen}
        share = [e.Probability(events_in(FACTUAL, shares), table)] if shares else []
        fixed = events_in(world, {v: x for v, x in design.items() if v not in do})
        joint = events_in(world, {v: x for v, x in at.items() if v not in design})
        if not joint:
            return list(factors), [*share]
        alike = [
            f
            for f in factors
            if isinstance(f, e.Probability) and f.world is world and self._source_of(f) == source
            if set(fixed) <= set(f.given)
        ]
        whole = [
            (joint, -1),
            *[(f.events + f.given, 1) for f in alike],
            *[(f.given, -1) for f in alike],
        ]
        order = self._order([event for events, _ in whole for event in events])
        for name, marker in source.shown_by:
            if name in at or any(event.variable.name == name for f in alike for event in f.events):
                order[marker] = min(order[marker], order[name] - 1 / 2)
        powers: Counter[tuple[Event, ...]] = Counter()
        for events, power in whole:
            chain = sorted(
                [v for v in events if v not in fixed], key=lambda v: order[v.variable.name]
            )
            for length in range(1, len(chain) + 1):
                powers[tuple(chain[:length])] += power
        top, bottom = (
            _chain_probabilities(side, fixed, set(self.own.values())) for side in (+powers, -powers)
        )
        if len(top) + len(bottom) > len(alike) + 2:
            return list(factors), [e.Probability(joint, fixed), *share]
        return [*[f for f in factors if f not in alike], *top], [*bottom, *share]

    def _order(self, events: Sequence[Event]) -> dict[str, float]:
        """Rank the nodes topologically, with those that `events` fix as late as they can come."""
        graph = self._graph
        fixed = {v.variable.name for v in events if v.value is not self.own[v.variable.name]}
        waiting = {node: len(graph.parents[node]) for node in graph.rank}
        ready = sorted((v in fixed, graph.rank[v], v) for v in graph.rank if not waiting[v])
        order: dict[str, float] = {}
        while ready:
            node = heappop(ready)[2]
            order[node] = len(order)
            for child in graph.children[node]:
                waiting[child] -= 1
                if not waiting[child]:
                    heappush(ready, (child in fixed, graph.rank[child], child))
        return order


class _Derivative(Fold[list[Expr]]):
    """Differentiates a formula for one table, giving the summands of its influence function.

    It applies the sum, product and quotient rules, and passes each outermost sum or term to
    `InfluenceFunction.pieces`.
    """

    def __init__(self, whole: InfluenceFunction, source: Source) -> None:
        super().__init__()
        self._whole, self._source = whole, source

    def value(self, node: Expr, scope: Scope = NO_SCOPE) -> Recursion[list[Expr]]:
        return (yield from super().value(node, scope)) if _statistics(node) else []

    def leaf(self, node: Expr, scope: Scope) -> list[Expr]:
        if isinstance(node, e.Covariance):
            ends = [self._whole.residual(name, node.given) for name in (node.left, node.right)]
            return [e.Product(tuple(ends)), e.Negate(node)]
        return list(self._whole.pieces(node, self._source))

    def total(self, node: e.Sum, scope: Scope) -> Recursion[list[Expr]]:
        yield from ()
        return self.leaf(node, scope)

    def add(self, node: e.Add, terms: list[list[Expr]]) -> list[Expr]:
        return [piece for term in terms for piece in term]

    def negate(self, node: e.Negate, operand: list[Expr]) -> list[Expr]:
        return [p.operand if isinstance(p, e.Negate) else e.Negate(p) for p in operand]

    def multiply(self, node: e.Product, factors: list[list[Expr]]) -> list[Expr]:
        return [
            e.Product((*node.factors[:at], _flat_sum(pieces), *node.factors[at + 1 :]))
            for at, pieces in enumerate(factors)
            if pieces
        ]

    def divide(self, node: e.Ratio, numerator: list[Expr], denominator: list[Expr]) -> list[Expr]:
        pieces = [
            *numerator,
            *[e.Negate(e.Product((node, _flat_sum(denominator))))] * bool(denominator),
        ]
        return [e.Ratio(_flat_sum(pieces), node.denominator)] if pieces else []

    def operation(self, node: e.Operation, operands: list[list[Expr]]) -> list[Expr]:
        if not isinstance(node, e.Extreme):
            raise self.refusal(node)
        return [
            e.Product((*_attains_extreme(node, at), _flat_sum(pieces)))
            for at, pieces in enumerate(operands)
            if pieces
        ]

    def refusal(self, node: Expr) -> Exception:
        return _no_derivative_error(node)


def _no_derivative_error(node: Expr) -> QueryError:
    why = "jumps as the data change, so it has" if isinstance(node, e.Relation) else "has"
    return QueryError(f"{to_text(node):.200} {why} no derivative")


def _attains_extreme(node: e.Extreme, place: int) -> list[Expr]:
    """Return the indicators that the term at `place` is the max or min. Ties go to the first."""
    sign = ">" if node.kind == "max" else "<"
    return [
        e.relation(node.terms[place], sign + "=" * (at > place), other)
        for at, other in enumerate(node.terms)
        if at != place
    ]


def _statistics(formula: Expr) -> list[Expr]:
    """Return the probabilities, expectations and covariances in `formula`."""
    return [part for part in e.parts_of(formula) if isinstance(part, _STATISTICS)]


def _number(source: Source) -> int:
    return source.number


def _flat_sum(pieces: Sequence[Expr]) -> Expr:
    return e.add(term for p in pieces for term in (p.terms if isinstance(p, e.Add) else [p]))


def _quotient(factors: Sequence[Expr], divisors: Sequence[Expr]) -> Expr:
    return e.Ratio(e.product(factors), e.product(divisors)) if divisors else e.product(factors)


def _conditions(term: e.Term) -> dict[str, Value]:
    return dict(conditions_in(term))


def _chain_probabilities(
    chains: Counter[tuple[Event, ...]], fixed: tuple[Event, ...], own: Collection[Value]
) -> list[Expr]:
    """Return a probability for each chain of events: the last event given the others and `fixed`.

    Factors in the unit's `own` values are joined, so P(L) P(W | L) becomes P(L, W).
    """
    runs: list[tuple[int, tuple[Event, ...]]] = []
    for chain in sorted(chains.elements(), key=len):
        is_own = all(event.value in own for event in chain[-2:])
        start = next((run for run in runs if is_own and run[1] == chain[:-1]), None)
        if start:
            runs.remove(start)
        runs.append((start[0] if start else len(chain) - 1, chain))
    return [
        e.Probability(chain[cut:], (*fixed, *sorted(chain[:cut], key=lambda v: v.value in own)))
        for cut, chain in runs
    ]
