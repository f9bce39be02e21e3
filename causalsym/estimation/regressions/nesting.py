"""Rewrites a sum of products of terms as a tree of regressions, that is, iterated expectations.

To *read* a regression at x is to predict from it with X set to x. Its *target* is its response.

`sum_<z, w> E[Y | x, z, w] P(z | x*, w) P(w)` is `E[ E[ E[Y | x, Z, W] | x*, W] ]`: regress Y on
X, Z and W and read it at x; regress that on X and W and read it at x*; take the mean. Each
probability sums its variables away. What is summed may depend on a variable that the probability
does not condition on, and that variable joins the conditions if the graph says this changes
nothing. Otherwise, as for m in `sum_<l> E[Y | x, l, m] P(l | x)`, a variable with few levels is
taken level by level. Failing that, m is *crossed*: each row gets a value of it from another row,
so that it joins the conditions and tells nothing of the rest. A treatment rule, as in
`sum_<l> E[Y | A=l, l] P(l)`, goes level by level too, or else each row has A *copied* from its L.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import cast

from causalsym.estimation.regressions.products import (
    Factor,
    Meaning,
    Monomial,
    SumIndex,
    Values,
    bound_in,
    fixed_in,
    refusal,
    refuse_more_than_limit,
)
from causalsym.graphs.separation import separated
from causalsym.language.diagram import Diagram
from causalsym.language.expressions import Indicator, Relation, free_symbols
from causalsym.language.node import Node
from causalsym.language.terms import Expr, Level, Symbol
from causalsym.render.prose import listed
from causalsym.tables.counting.frame import Frame
from causalsym.tables.levels import Levels
from causalsym.tables.needs import Fixed, Need

_MOST_LEVELS, _MOST_COMBINATIONS = 10, 32
"""Past these, variables are crossed in place of being taken level by level."""


class KnownFactor(Node):
    """A factor that needs no fit, such as the indicator `1[y > 0]`.

    `values` fixes some of its symbols. Each other symbol takes the row's value of its variable.
    """

    expression: Expr
    values: tuple[tuple[Symbol, Level], ...]

    @property
    def is_indicator(self) -> bool:
        return isinstance(self.expression, (Indicator, Relation))

    @property
    def reads(self) -> list[str]:
        """The columns from which the factor takes each row's values."""
        return [s.variable for s in free_symbols(self.expression) if s not in dict(self.values)]


class Regression(Node):
    """A regression of a target on `features`, in the rows of `frame`.

    The target is the product of the column `outcome` (if any), the `inputs` and the indicator that
    the row has the levels in `events`.
    """

    frame: Frame
    features: tuple[str, ...]
    outcome: str | None
    events: Fixed
    inputs: tuple["Reading | KnownFactor", ...]
    crossed: tuple[str, ...]
    """The features that each row takes from another row."""

    @property
    def is_innermost(self) -> bool:
        """Whether the target holds no other regression's prediction."""
        return not any(isinstance(each, Reading) for each in self.inputs)

    @property
    def summed(self) -> list[str]:
        """The columns that the regression averages over: those in its target but not features."""
        inner = [name for each in self.inputs for name in each.reads]
        names = dict.fromkeys([*inner, *dict(self.events), *filter(None, [self.outcome])])
        return [name for name in names if name not in self.features]


class Reading(Node):
    """A regression's prediction with the features in `at` set to levels, as in E[Y | A=1, W].

    The other features take each row's values.
    """

    regression: Regression
    at: Fixed
    copied: tuple[tuple[str, str], ...]
    """(feature, source) pairs: a treatment rule sets the feature to the row's `source` column."""

    @property
    def reads(self) -> list[str]:
        """The columns whose values in a row the prediction depends on."""
        sources, fixed = dict(self.copied), dict(self.at)
        return [sources.get(name, name) for name in self.regression.features if name not in fixed]

    @property
    def need(self) -> Need:
        """The columns and levels that the reading needs from its frame."""
        fit = self.regression
        return Need(fit.frame, fit.features, tuple(fit.summed), None, self.at, fit.events)


Nest = tuple[float, tuple[Reading | KnownFactor, ...]]
"""A product of numbers: a coefficient, and readings and known factors that vary with no column."""


@dataclass(frozen=True)
class _Pending:
    """A reading or known factor that is not yet in a target, and the sum indices it depends on."""

    item: Reading | KnownFactor
    symbols: Sequence[SumIndex]


@dataclass(frozen=True)
class Nesting:
    """Turns products of terms into regressions."""

    graph: Diagram
    levels_of: Callable[[str], Levels | None]
    """Returns a column's levels, or None if it has many."""
    by_level: Container[str] = ()
    """Variables that are always taken level by level."""
    treatments: Container[str] = ()
    """The variables that the query sets."""

    def nests(self, monomials: Sequence[Monomial]) -> list[Nest]:
        """Rewrite the sum of `monomials` as a sum of products of nested regressions.

        Raise `QueryError` if no order of the sums can be nested.
        """
        waiting = [each for each in reversed(monomials) if each.coefficient]
        found: list[Nest] = []
        while waiting:
            monomial = waiting.pop()
            if (bound := self._index_to_expand_first(monomial)) is None:
                items, stuck = _nest_factors(monomial, self.graph, self.treatments)
                bound = self._index_to_expand_if_stuck(monomial, stuck, must=items is None)
            if bound is not None:
                waiting += reversed(self._expand_by_level(monomial, bound))
                refuse_more_than_limit(len(waiting) + len(found))
            elif items is None:
                names = listed(dict.fromkeys(bound.variable for bound in stuck))
                raise refusal(f"no order of its sums nests{f' over {names}' if stuck else ''}")
            else:
                found.append((monomial.coefficient, items))
        return found

    def _expand_by_level(self, monomial: Monomial, bound: SumIndex) -> list[Monomial]:
        """Write out the sum over `bound`, as one monomial for each level."""
        own = cast(Levels, self.levels_of(bound.variable))

        def level_in(place: int, name: str) -> Level:
            other = self.levels_of(name) if name != bound.variable else None
            return (other.values_under_rule(own) if other else own.all)[place]

        return [monomial.at(bound, partial(level_in, place)) for place in range(len(own))]

    def _index_to_expand_first(self, monomial: Monomial) -> SumIndex | None:
        """Return a sum index to write out level by level before nesting is tried, or None.

        An index qualifies if it is not weighted by exactly one probability. With few levels, so
        does one in `by_level`, one in a treatment rule, and a binary outcome in a known factor.
        """
        heads: dict[Meaning, list[str]] = defaultdict(list)
        given: dict[Meaning, set[str]] = defaultdict(set)
        for factor in monomial.factors:
            for name, value in factor.heads.items():
                heads[value].append(name)
            for name, value in factor.given.items():
                given[value].add(name)
        in_functions = {value for _, pairs in monomial.known for _, value in pairs}
        for bound in monomial.bound:
            name = bound.variable
            if heads[bound] != [name]:
                if self.levels_of(name) is None:
                    raise refusal(f"its sum over {name} is not weighted by one probability of it")
                return bound
            is_rule = bool(given[bound] - {name})
            if (name in self.by_level or is_rule) and self.levels_of(name):
                return bound
            # A function of an outcome with two levels needs only the chance of each.
            is_outcome = not given[bound]
            if is_outcome and bound in in_functions and len(self.levels_of(name) or ()) == 2:
                return bound
        return None

    def _index_to_expand_if_stuck(
        self, monomial: Monomial, stuck: Sequence[SumIndex], must: bool
    ) -> SumIndex | None:
        """Return an index in `stuck` to write out level by level, to avoid crossing or failure.

        None if none has few levels, or crossing is cheaper. `must` says that nesting has failed.
        """
        sizes = {bound: len(self.levels_of(bound.variable) or ()) for bound in stuck}
        few = sorted([bound for bound in sizes if sizes[bound]], key=sizes.__getitem__)
        few = [bound for bound in few if must or sizes[bound] <= _MOST_LEVELS]
        for bound in few:
            if not _nest_factors(monomial.at(bound, lambda name: 0), self.graph, self.treatments)[
                1
            ]:
                return bound
        worthwhile = len(few) == len(sizes) and prod(sizes.values()) <= _MOST_COMBINATIONS
        return few[0] if few and (must or worthwhile) else None


def _nest_factors(
    monomial: Monomial, graph: Diagram, treatments: Container[str]
) -> tuple[tuple[Reading | KnownFactor, ...] | None, list[SumIndex]]:
    """Nest a product's factors as regressions, each summing out what no later one conditions on.

    Return the outermost readings and known factors, or None if no order works, and the sum indices
    that were involved in crossing or that blocked the nesting.
    """
    waiting = [part for f in monomial.factors for part in _split_off_baseline(f, graph, treatments)]
    # Means first, and then the latest variables.
    waiting.sort(key=lambda f: (not f.outcome, -max([graph.rank[n] for n in f.heads], default=0)))
    pending, stuck = [], []
    for expression, values in monomial.known:
        fixed = tuple([(s, v) for s, v in values if not isinstance(v, (SumIndex, Symbol))])
        symbols = [value for _, value in values if isinstance(value, SumIndex)]
        pending.append(_Pending(KnownFactor(expression, fixed), symbols))
    conditions = Counter(bound for factor in waiting for bound in bound_in(factor.given))
    while waiting:
        options = []
        for place, factor in enumerate(waiting):
            if not any(map(conditions.get, summed := set(bound_in(factor.heads)))):
                inputs = [each for each in pending if not summed.isdisjoint(each.symbols)]
                if widened := _widen_conditions(factor, inputs, graph):
                    options.append((*widened, inputs, place))
                    if not widened[1]:
                        break
        if not options:
            return None, [bound for each in pending for bound in each.symbols]
        given, crossed, inputs, place = min(options, key=lambda option: len(option[1]))
        factor = waiting.pop(place)
        conditions.subtract(bound_in(factor.given))
        stuck += bound_in({name: given[name] for name in crossed})
        stuck += bound_in(factor.heads) if crossed else ()
        pending = [each for each in pending if each not in inputs]
        pending.append(_Pending(_reading(factor, given, crossed, inputs), bound_in(given)))
    return tuple([each.item for each in pending]), stuck


def _reading(
    factor: Factor, given: Values, crossed: tuple[str, ...], inputs: Sequence[_Pending]
) -> Reading:
    """Return the reading that averages the product of `inputs` over `factor`, given `given`."""
    features, items = tuple(sorted(given)), tuple([each.item for each in inputs])
    frame, events, at = factor.table.frame, fixed_in(factor.heads), fixed_in(given)
    sources = [(name, v.variable) for name, v in given.items() if isinstance(v, SumIndex)]
    copied = tuple(sorted(pair for pair in sources if pair[0] != pair[1]))
    match items:
        # E[E[Q | a, b] | a] is E[Q | a], so the inner regression need not be fitted.
        case [Reading(inner, inner_at, inner_copied)] if (
            inner.inputs
            and (inner.frame, inner_at, inner_copied) == (frame, at, copied)
            and not (events or crossed or inner.crossed)
            and set(features) <= set(inner.features)
        ):
            fit = Regression(frame, features, inner.outcome, inner.events, inner.inputs, ())
            return Reading(fit, at, copied)
    return Reading(Regression(frame, features, factor.outcome, events, items, crossed), at, copied)


def _is_independent(
    factor: Factor, names: Sequence[str], given: Sequence[str], graph: Diagram
) -> bool:
    """Whether the graph makes the factor's variables independent of `names`, given `given`."""
    return not names or separated(graph, factor.heads, names, given, cut_in=factor.do)


def _split_off_baseline(factor: Factor, graph: Diagram, treatments: Container[str]) -> list[Factor]:
    """Split P(z, w | x) into P(z | x, w) P(w) if W is independent of X, so all rows inform P(w).

    Return `[factor]` if there is no such W. Only a treatment with no causes is dropped from the
    conditions. Covariates are often drawn with no edges among them though they are correlated, so
    P(w | V=1) keeps its subgroup, and P(w | A=1) the treated.
    """
    randomised = [
        v for v in factor.given if v in treatments and not (graph.parents[v] or graph.spouses[v])
    ]
    rest = {
        name: value
        for name, value in factor.given.items()
        if isinstance(value, SumIndex) or name in factor.do or name not in randomised
    }
    fixed = [name for name in factor.given if name not in rest]
    held = factor.table.distribution
    if not fixed or (held and (held.given or held.is_restricted)):
        return [factor]
    baseline = {
        name: value
        for name, value in factor.heads.items()
        if isinstance(value, SumIndex)
        and _is_independent(replace(factor, heads={name: value}), fixed, list(rest), graph)
    }
    later = {name: value for name, value in factor.heads.items() if name not in baseline}
    parts = [
        replace(factor, heads=later, given={**factor.given, **baseline}),
        replace(factor, heads=baseline, given=rest),
    ]
    return [part for part in parts if part.heads] if baseline else [factor]


def _widen_conditions(
    factor: Factor, inputs: Sequence[_Pending], graph: Diagram
) -> tuple[Values, tuple[str, ...]] | None:
    """Return the factor's conditions plus the variables on which `inputs` depend.

    The second result names the added variables that must be crossed, since the graph does not make
    the factor independent of them. None if the factor cannot be the next regression.
    """
    own: Mapping[str, object] = {**factor.heads, **factor.given}
    lacking = [b for each in inputs for b in each.symbols if own.get(b.variable) is not b]
    extra = {bound.variable: bound for bound in lacking}
    if len(extra) < len(set(lacking)):
        return None
    if any(name in own or not factor.table.has(name) for name in extra):
        return None
    # One search clears a whole set of names, so the sets that fail are halved.
    crossed, doubted = [], [list(extra)]
    while doubted:
        if not _is_independent(factor, names := doubted.pop(), list(factor.given), graph):
            if half := len(names) // 2:
                doubted += [names[:half], names[half:]]
            else:
                crossed += names
    return {**factor.given, **extra}, tuple(sorted(crossed))
