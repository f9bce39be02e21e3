"""The strata of a score, such as a propensity e(X) or an indicator 1[X > 0].

A mean given a score s is a ratio of sums over the x' with s(x') = s(x). That relation is a *tie*.
What is assumed at every x then holds in the stratum s(x') = v, for any v that some unit has.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple, TypeGuard

from causalsym.language import expressions as e
from causalsym.language.node import N, Node, replace
from causalsym.language.terms import Expr, Symbol
from causalsym.rewriting.builder import Rewrite, start

_OPPOSITE = {">": ">=", ">=": ">", "=": "!=", "!=": "="}


def is_tie(node: Node) -> TypeGuard[e.Relation]:
    """Whether `node` says that a score has some value: it equates probabilities or indicators."""
    return (
        isinstance(node, e.Relation)
        and node.sign == "="
        and (e.Relation in map(type, node.operands) or bool(e.terms_in(node)))
    )


def opposite(relation: e.Relation) -> e.Relation:
    """Return the relation that holds just where `relation` does not."""
    return e.Relation(_OPPOSITE[relation.sign], relation.right, relation.left)


class Stratum(NamedTuple):
    """The units at which the left side of `tie` is `value`."""

    tie: e.Relation
    value: Expr

    @property
    def indicator(self) -> Rewrite:
        """The rewrite of `1[s(x') = v]` to its usual spelling: R for `1[R = 1]`, or 1 - R."""
        score = self.tie.left
        plain = e.Relation("=", score, self.value)
        if not (isinstance(score, e.Relation) and self.value in (e.ZERO, e.ONE)):
            return start(plain)
        other = opposite(score)
        rewrite = start(plain).by(
            "algebra", e.Add((e.Product((score, plain)), e.Product((other, plain))))
        )
        rewrite = rewrite.at([1, 1, 0], start(score).by("algebra", e.subtract(e.ONE, other)))
        for place, case in enumerate(rewrite.end.operands):
            known, rest = case.operands
            decided = e.Product((known, replace(rest, {known: e.ONE})))
            rewrite = rewrite.at([place], start(case).by("substitution", decided))
        return rewrite.by("algebra", score if self.value is e.ONE else e.subtract(e.ONE, score))

    def of(self, node: N) -> N:
        """Return what `node`, which is about the stratum of x, says of this stratum."""
        return replace(node, {self.tie: self.indicator.end})

    def prove(self, fact: e.Relation) -> Rewrite:
        """Prove `fact`, which is `of` an assumed equality that `strata` accepts.

        Its left side is averaged over the stratum, where s(x) and v may be exchanged.
        """
        indicator = self.indicator
        general = [replace(side, {indicator.end: self.tie}) for side in fact.operands]
        there, back = (
            start(side).within(indicator.backwards()) for side in (fact.left, fact.right)
        )
        size = there.end.operands[1]
        assert isinstance(size, e.Sum)
        own = {symbol.variable: symbol for symbol in e.free_symbols(self.tie.right)}
        known = e.Relation("=", self.tie.right, self.value)
        body = e.substitute(size.body, {symbol: own[symbol.variable] for symbol in size.bound})
        weight = e.product(factor for factor in e.factors_of(body) if factor is not known)

        def weighted(side: Expr) -> Expr:
            return e.Product((known, e.Product((weight, side))))

        each = start(weighted(there.end)).by("substitution", weighted(general[0]))
        each = each.at([1, 1], start(general[0]).by("assumption", general[1]))
        each = each.by("substitution", weighted(back.end))
        average = e.Ratio(e.Sum(tuple(own.values()), each.start), size)
        rewrite = there.by("algebra", average).at([0, 0], each).by("algebra", back.end)
        return rewrite.then(back.backwards())


def strata(fact: e.Relation, step: Expr) -> Iterator[Stratum]:
    """Yield the strata that `step` singles out, if `fact` is about each stratum of a score."""
    size = fact.left.denominator if isinstance(fact.left, e.Ratio) else None
    if not isinstance(size, e.Sum):
        return
    names = sorted(symbol.variable for symbol in size.bound)
    factors = [f for p in e.parts_of(step) if isinstance(p, e.Sum) for f in e.factors_of(p.body)]
    values = dict.fromkeys([e.ONE, e.ZERO, *(f.right for f in factors if is_tie(f))])
    spellings = {_unnamed(factor) for factor in factors}
    spellings |= {e.subtract(e.ONE, opposite(f)) for f in spellings if isinstance(f, e.Relation)}
    for tie, value in product(filter(is_tie, e.factors_of(size.body)), values):
        stratum = Stratum(tie, value)
        if (
            sorted({symbol.variable for symbol in e.free_symbols(tie.right)}) == names
            and _unnamed(stratum.indicator.end) in spellings
            and not any(symbol.variable in names for symbol in e.free_symbols(stratum.of(fact)))
        ):
            yield stratum


def _unnamed(part: Expr) -> Expr:
    """Return `part` with one symbol for all the values of a variable, so that x and x' match."""
    return e.substitute(
        part, {symbol: Symbol(symbol.variable, "") for symbol in e.free_symbols(part)}
    )
