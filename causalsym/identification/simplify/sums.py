"""Shortening a sum of products: summing variables away and joining conditionals."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count

from causalsym.graphs.separation import separated
from causalsym.identification.context import Context
from causalsym.identification.do_calculus import conditions_to_keep
from causalsym.identification.simplify.ratios import cancel_across_factors, flat_factors
from causalsym.language.expressions import (
    ONE,
    ZERO,
    Indicator,
    Probability,
    Product,
    Ratio,
    Relation,
    Sum,
    factors_of,
    free_symbols,
    product,
    sum_over,
)
from causalsym.language.one_world import DoTerm, as_do_term, only, without
from causalsym.language.proofs import Grain
from causalsym.language.terms import Expr, Symbol
from causalsym.rewriting.builder import Rewrite, inside, start
from causalsym.rewriting.laws import marginal, sum_out, use_indicator

MAX_JOINED_VARIABLES = 60
"""No term grows past this many variables by joining."""
SMALL_TERM = 6
"""Two terms with at most this many variables in all are always worth joining."""
MAX_FACTORS_TO_PAIR = 24


def tidy(context: Context, rewrite: Rewrite, join: bool = True) -> Rewrite:
    """Extend `rewrite` by shortening its sum of products: sum variables out, join conditionals.

    Without `join`, a symbol is summed out only if it is the value of a single event.
    """
    if not isinstance(rewrite.end, (Sum, Product)):
        return rewrite
    return rewrite.then(_Tidier(context, rewrite.end).run(join))


def _product_of_rewrites(parts: list[Rewrite]) -> Rewrite:
    """Return the rewrite of the product of the parts' starts to the product of their ends."""
    whole = product(part.start for part in parts)
    return parts[0] if len(parts) == 1 else inside(whole, dict(enumerate(parts)))


class _Tidier:
    """Shortens one sum of products: the sum over `_bound` of the product of `_factors`.

    Factors are numbered by *place*. Each keeps the proof of how it came from the factors that it
    replaced. One step of algebra then groups the formula to fit those proofs, so no step has to
    repeat the whole formula.
    """

    def __init__(self, context: Context, source: Expr) -> None:
        self._context, self._places = context, count()
        self._load(start(source))

    def _load(self, rewrite: Rewrite) -> None:
        """Start afresh from the end of `rewrite`, split into summed symbols and factors."""
        self._rewrite, line = rewrite, rewrite.end
        self._bound: dict[Symbol, None] = {}
        while isinstance(line, Sum) and self._bound.keys().isdisjoint(line.bound):
            self._bound.update(dict.fromkeys(line.bound))
            line = line.body
        self._factors: dict[int, Expr] = {}
        self._proofs: dict[int, Rewrite] = {}
        self._users: defaultdict[Symbol, set[int]] = defaultdict(set)
        self._past_users: defaultdict[Symbol, set[int]] = defaultdict(set)
        """For each symbol, the places whose factors mentioned it before being rewritten."""
        self._shrunk: set[int] = set()
        self._append(flat_factors([line]))

    def _proof_so_far(self, grain: Grain) -> Rewrite:
        """Return the proof from the source to the sum of the current factors."""
        inner = _product_of_rewrites(list(self._proofs.values()))
        grouped = self._rewrite.by("algebra", sum_over(self._bound, inner.start), grain)
        return grouped.at([0] * bool(self._bound), inner)

    def run(self, join: bool) -> Rewrite:
        """Return the rewrite to the shortened formula. `join` allows joining conditionals."""
        if ZERO in self._factors.values():
            return self._rewrite.by("algebra", ZERO)
        self._cancel_ratios()
        before = None
        while before != (before := list(self._bound)):
            self._use_indicators()
            for symbol in list(self._bound)[::-1]:
                self._sum_out(symbol, join)
            for place in sorted(self._shrunk) if join else ():
                self._drop_conditions(place)
            self._shrunk.clear()
        if join and len(self._factors) <= MAX_FACTORS_TO_PAIR:
            self._join_pairs()
        factors = sorted(flat_factors(self._factors.values()), key=self._reading_order)
        under = [f for f in factors if not self._bound.keys().isdisjoint(free_symbols(f))]
        summed = [sum_over(self._bound, product(under))] if self._bound else []
        outside = [f for f in factors if self._bound.keys().isdisjoint(free_symbols(f))]
        changed = any(proof.steps for proof in self._proofs.values())
        rewrite = self._proof_so_far(Grain.LEADING) if changed else self._rewrite
        return rewrite.by("algebra", product(outside + summed), Grain.TRAILING)

    def _reading_order(self, factor: Expr) -> tuple[int, int]:
        """A sort key: effects before causes, and sums last, where they need no brackets."""
        if isinstance(factor, Probability):
            return 1, -max(self._context.graph.rank[e.variable.name] for e in factor.events)
        return (3 if isinstance(factor, Sum) else 2 if isinstance(factor, Ratio) else 0), (
            -isinstance(factor, Indicator)
        )

    def _set_factor(self, place: int, proof: Rewrite | None) -> None:
        """Make the end of `proof` the factor at `place`; remove that factor if `proof` is None."""
        for symbol in free_symbols(self._factors.get(place, ONE)):
            self._users[symbol].discard(place)
        if proof is None:
            del self._factors[place], self._proofs[place]
            return
        self._factors[place], self._proofs[place] = proof.end, proof
        for symbol in free_symbols(proof.end):
            self._users[symbol].add(place)
        for symbol in free_symbols(proof.start):
            self._past_users[symbol].add(place)

    def _append(self, factors: Iterable[Expr]) -> None:
        for factor in factors:
            self._set_factor(next(self._places), start(factor))

    def _cancel_ratios(self) -> None:
        if cancelled := cancel_across_factors(self._factors):
            for place, factors in cancelled.items():
                self._set_factor(place, None)
                self._append(factors)
            self._rewrite = self._proof_so_far(Grain.SHOWN)

    def _use_indicators(self) -> None:
        """Remove each summed symbol that an indicator fixes: `sum_<v> 1[v = a] f(v)` is f(a)."""
        while self._bound and Indicator in map(type, self._factors.values()):
            line = sum_over(self._bound, product(self._factors.values()))
            if not (picked := use_indicator(line, summed_only=True)):
                return
            self._load(self._proof_so_far(Grain.LEADING).then(picked))

    def _merge_inner_sum(self, symbol: Symbol, place: int) -> bool:
        """Merge the sum at `place` into the outer sum, if `symbol` can then be summed out.

        Return whether the sums were merged.
        """
        inner = self._factors[place]
        if not isinstance(inner, Sum) or self._proofs[place].steps:
            return False
        users = [factor for factor in factors_of(inner.body) if symbol in free_symbols(factor)]
        taken = any(s in self._bound or self._past_users.get(s) for s in inner.bound)
        if taken or len(users) > 1 or marginal(users[0], symbol) is None:
            return False
        self._bound.update(dict.fromkeys(inner.bound))
        self._set_factor(place, None)
        self._append(factors_of(inner.body))
        return True

    def _sum_out(self, symbol: Symbol, join: bool) -> None:
        """Sum `symbol` out if only one factor mentions it, after joining factors if `join`."""
        places = sorted(self._users.get(symbol, ()))
        if len(places) == 1 and self._merge_inner_sum(symbol, places[0]):
            places = list(self._users[symbol])
        if len(places) > 1 and join:
            places = self._join_all(symbol, places)
        if len(places) == 1 and marginal(self._factors[places[0]], symbol):
            self._isolate(symbol, places[0])
            del self._bound[symbol]
            self._set_factor(places[0], sum_out(self._proofs[places[0]], symbol))
            self._shrunk.add(places[0])

    def _isolate(self, symbol: Symbol, place: int) -> None:
        """Regroup the proofs so that only the one at `place` starts with `symbol` in it.

        Other factors may have lost `symbol` in their own proofs, which must come before it is
        summed out.
        """
        others = sorted(p for p in self._past_users[symbol] if p != place and p in self._proofs)
        if all(self._factors[other] is ONE for other in others):
            parts = [self._proofs[at] for at in (place, *others)]
            for other in others:
                self._set_factor(other, None)
            self._set_factor(
                place, _product_of_rewrites(parts).by("algebra", parts[0].end, Grain.TRAILING)
            )
        else:
            self._rewrite = self._proof_so_far(Grain.LEADING)
            self._past_users.clear()
            for at, factor in list(self._factors.items()):
                self._set_factor(at, start(factor))

    def _drop_conditions(self, place: int) -> None:
        """Drop the irrelevant conditions of the probability at `place`, by rule 1."""
        if place in self._factors and (query := self._probability_at(place)) and query.given:
            leaner = query._replace(
                given=only(query.given, conditions_to_keep(self._context, query))
            )
            if len(leaner.given) < len(query.given) and self._context.holds(leaner):
                self._set_factor(place, self._proofs[place].by("rule 1", leaner.term()))

    def _probability_at(self, place: int) -> DoTerm | None:
        """Return the factor at `place` if it is a single-world probability, and otherwise None."""
        query = as_do_term(self._factors[place])
        return None if query is None or query.mean else query

    def _join_all(self, symbol: Symbol, places: list[int]) -> list[int]:
        """Join the factors at `places`, which mention `symbol`, into one, if all of them join.

        Return the places that still mention `symbol`.
        """
        sizes = [len(getattr(self._factors[place], "variables", ())) for place in places]
        if max(len(places), *sizes) > MAX_JOINED_VARIABLES:
            return places
        queries = {place: query for place in places if (query := self._probability_at(place))}
        if len(queries) < len(places):
            return places
        rank = self._context.graph.rank
        order = sorted(
            places,
            key=lambda p: (
                symbol not in queries[p].head.values(),
                max(rank[v] for v in queries[p].head),
            ),
        )
        joined, plans = queries[order[0]], []
        if symbol not in joined.head.values():
            return places
        for place in order[1:]:
            plan = self._plan_join(joined, queries[place])
            if plan is None:
                return places
            plans.append(plan)
            joined = plan[2]
        for place, plan in zip(order[1:], plans, strict=True):
            self._join(order[0], place, plan, Grain.LEADING)
        return order[:1]

    def _plan_join(self, first: DoTerm, second: DoTerm) -> tuple[DoTerm, DoTerm, DoTerm] | None:
        """Return two terms as P(a | c) and P(b | a, c), and their product P(a, b | c).

        Irrelevant conditions are added to make the two fit. None means that they cannot be joined.
        """
        known = {**first.head, **first.given}
        if first.do != second.do or not known.keys().isdisjoint(second.head):
            return None
        if any(known.get(name, value) is not value for name, value in second.given.items()):
            return None
        context, do = self._context, first.do
        common = context.naming.treatments_first(
            without({**first.given, **second.given}, first.head)
        )
        joint = DoTerm({**first.head, **second.head}, common, do)
        if len(joint.head) + len(common) > MAX_JOINED_VARIABLES or not context.holds(joint):
            return None
        padded = first._replace(given=common), second._replace(given={**common, **first.head})
        for old, new in zip((first, second), padded, strict=True):
            extra = new.given.keys() - old.given
            if not separated(context.graph, old.head, extra, [*old.given, *do], cut_in=do):
                return None
        return (
            None
            if any(map(self._changes_rule_weights, (first, second), padded))
            else (*padded, joint)
        )

    def _join(
        self, first: int, second: int, plan: tuple[DoTerm, DoTerm, DoTerm], grain: Grain
    ) -> None:
        """Replace the factors at two places by their joint, following a plan from `_plan_join`."""
        parts = []
        for place, padded in zip((first, second), plan, strict=False):
            is_padded = len(getattr(self._factors[place], "given", ())) < len(padded.given)
            end = padded.term() if is_padded else self._factors[place]
            parts.append(self._proofs[place].by("rule 1", end, Grain.LEADING))
        self._set_factor(second, None)
        self._set_factor(
            first, _product_of_rewrites(parts[::-1]).by("chain rule", plan[2].term(), grain)
        )

    def _join_pairs(self) -> None:
        """Join pairs of terms by the chain rule, where the joint is small or is needed anyway."""
        queries = {
            place: query for place in self._factors if (query := self._probability_at(place))
        }
        rank = self._context.graph.rank
        order = sorted(queries, key=lambda place: min(rank[name] for name in queries[place].head))
        margins = [{*query.head, *query.given} for query in queries.values()]
        for at, first in enumerate(order):
            for second in order[at + 1 :]:
                if first in queries and second in queries:
                    a, b = queries[first], queries[second]
                    names = {*a.head, *a.given, *b.head, *b.given}
                    cheap = len(names) <= SMALL_TERM or any(names <= margin for margin in margins)
                    if cheap and (plan := self._plan_join(a, b)):
                        self._join(first, second, plan, Grain.SHOWN)
                        queries[first] = plan[2]
                        del queries[second]

    def _changes_rule_weights(self, weight: DoTerm, padded: DoTerm) -> bool:
        """Whether `padded` adds conditions to `weight`, a term that weights a treatment rule.

        The rule's weights would then not add up to 1 in a sample; see `forms/rules.py`.
        """
        if not (added := without(padded.given, weight.given).values()):
            return False
        tests = [f for f in self._factors.values() if isinstance(f, Indicator | Relation)]
        read = {*added, *(symbol for test in tests for symbol in free_symbols(test))}
        return any(isinstance(value, Symbol) and value in read for value in weight.head.values())
