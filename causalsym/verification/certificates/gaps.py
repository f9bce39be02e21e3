"""Finding the certificate for a gap in one standard form, and building its proof.

To "show" a gap is to rewrite it to 0, or to an expression whose sign the kernel can see. The
methods that do so return None when they fail.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import combinations, product
from math import prod
from typing import NamedTuple

from causalsym.errors import LimitError, ProofError, QueryError
from causalsym.kernel.order import NOT_NEGATIVE, POSITIVE, Signs
from causalsym.language import expressions as e
from causalsym.language.terms import Expr, Variable
from causalsym.rewriting import laws
from causalsym.rewriting.builder import Rewrite, inside, start
from causalsym.rewriting.laws import Events, symbols_in, widened
from causalsym.rewriting.polynomials import (
    Polynomial,
    Powers,
    as_printed,
    as_vector,
    monomial,
    multiply_powers,
)
from causalsym.verification.certificates.facts import (
    Multiple,
    averages,
    in_strata,
    multiples,
    stated_facts,
)
from causalsym.verification.certificates.forms import Form, without_divisors
from causalsym.verification.certificates.monomials import events_on
from causalsym.verification.certificates.parts import Flat, Parts
from causalsym.verification.certificates.simplex import combination

ZERO = 0
"""The goal that a gap is 0. The other goals are `NOT_NEGATIVE` and `POSITIVE`."""

ROUNDS = 3
"""How often to add the multiples of assumptions that share a term with those so far."""
MAX_CASES = 64
"""The most combinations of levels for the free symbols."""


class _Column(NamedTuple):
    """A candidate term of a certificate, with its standard form as a vector.

    `sign` is its known sign. For a multiple of an equality that is `ZERO`, and `to_zero` proves it.
    """

    expression: Expr
    vector: dict[Hashable, Fraction]
    sign: int
    to_zero: Callable[[], Rewrite] | None = None


class Certifier:
    """Rewrites a gap to 0, or to a form that shows its sign, within one standard form."""

    def __init__(self, form: Form) -> None:
        self._form, self._state = form, form.state

    def show(self, gap: Expr, sign: int) -> Rewrite | None:
        """Rewrite `gap` so that it plainly has `sign`: `ZERO`, `NOT_NEGATIVE` or `POSITIVE`."""
        self._stated = gap
        try:
            weighted = self._weights_as_probabilities(gap)
            found = self._show(weighted.end, sign) or self._by_cases(weighted.end, sign)
            return found and weighted.then(found)
        except (ProofError, LimitError, QueryError):
            self._state.spend(0)  # Raises if it was the search's own budget that ran out.
            return None

    def _weights_as_probabilities(self, gap: Expr, depth: int = 5) -> Rewrite:
        """Rewrite a weight such as 1 - P(A=1) as the probability of the condition it multiplies.

        The condition may have probability 0, and only in this spelling does it cancel.
        """
        form, obligations = self._form, self._state.obligations
        if depth and isinstance(gap, e.Ratio):
            return inside(gap, {0: self._weights_as_probabilities(gap.numerator, depth)})
        if not (depth and isinstance(gap, (e.Add, e.Negate, e.Product)) and obligations.of(gap)):
            return start(gap)
        if not isinstance(gap, e.Product):
            parts = [self._weights_as_probabilities(part, depth - 1) for part in gap.operands]
            return inside(gap, dict(enumerate(parts)))
        chances = [x.nonzero for x in obligations.of(gap) if not (x.is_divisor or x.summed)]
        for (place, weight), chance in product(enumerate(gap.factors), chances):
            if not (
                isinstance(weight, e.Number) or obligations.of(weight) or weight is chance
            ) and (as_vector(form.polynomial(weight)) == as_vector(form.polynomial(chance))):
                return inside(gap, {place: form.joined(weight, chance)})
        return start(gap)

    def _sign(self, expression: Expr) -> int:
        """Return the sign that the kernel can see `expression` has; 0 if it sees none."""
        self._state.visit(expression, 2)
        return Signs(expression, self._state.premises).sign

    def _by_cases(self, gap: Expr, sign: int) -> Rewrite | None:
        """Show the sign of `gap` at each combination of levels of its free symbols."""
        levels, state = self._form.levels, self._state
        symbols = [
            s for s in e.free_symbols(gap) if s.variable in levels and s not in state.compared
        ]
        if (
            not symbols
            or sign == POSITIVE
            or prod(len(levels[s.variable]) for s in symbols) > MAX_CASES
        ):
            return None
        rewrite = laws.split_cases(gap, symbols[0], levels[symbols[0].variable], state.naming)
        for place, case in enumerate(rewrite.end.operands):
            inner = case.operands[1]
            if not (
                part := self._by_cases(inner, sign) if symbols[1:] else self._show(inner, sign)
            ):
                return None
            rewrite = rewrite.at([place, 1], part)
        return rewrite if sign else rewrite.by("algebra", e.ZERO)

    def _show(self, gap: Expr, sign: int) -> Rewrite | None:
        """Show the sign of `gap` from its standard form, with or without its divisors cleared."""
        if sign and self._sign(gap) >= sign:
            return start(gap)
        if sign and e.Extreme in map(type, e.parts_of(gap)):
            found = self._show_each_argument(gap, sign) or self._at_each_value(gap, sign)
            if found:
                return found
        rewrite = self._form.of(gap)
        polynomial = self._form.multiplier(rewrite.end)
        top, divisors = without_divisors(polynomial)
        # An inequality is mostly one between polynomials, and an equality mostly not.
        for clears in (True, False) if sign else (False, True):
            if not clears and (found := self._show_by_combination(rewrite.end, polynomial, sign)):
                return rewrite.then(found)
            if clears and divisors and (found := self._show_ratio(top, divisors, sign)):
                return rewrite.by("algebra", found.start).then(found)
        return None

    def _show_ratio(self, top: Expr, divisors: list[Expr], sign: int) -> Rewrite | None:
        """Show the sign of `top` over `divisors`, from that of `top` and of each divisor."""
        below = [self._show(d, NOT_NEGATIVE) if sign else start(d) for d in divisors]
        for place, divisor in enumerate(divisors):
            if not below[place]:
                top, below[place] = e.Negate(top), self._show(e.Negate(divisor), NOT_NEGATIVE)
        parts = [start(e.ONE), *filter(None, below)]
        if not all(below) or not (above := self._show(top, sign)):
            return None
        bottom = inside(e.product(part.start for part in parts), dict(enumerate(parts)))
        rewrite = inside(e.Ratio(top, bottom.start), {0: above, 1: bottom})
        return rewrite if sign else rewrite.by("algebra", e.ZERO)

    def _show_each_argument(self, gap: Expr, sign: int) -> Rewrite | None:
        """Show the sign of a gap with -max(...) or +min(...), for each argument in turn."""
        polynomial = self._form.multiplier(gap)
        for atom in dict.fromkeys(atom for _, powers in polynomial for atom in powers):
            if not isinstance(atom, e.Extreme) or any(
                p.get(atom, 0) not in (0, 1) for _, p in polynomial
            ):
                continue
            turn = -1 if atom.kind == "max" else 1
            scale = as_printed(
                [(turn * v, multiply_powers(p, over={atom: 1})) for v, p in polynomial if atom in p]
            )
            rest = as_printed([term for term in polynomial if atom not in term[1]])
            if self._sign(scale):
                scaled = [e.Product((scale, term)) for term in (atom, *atom.terms)]
                whole, *each = (
                    e.Add((rest, part if turn > 0 else e.Negate(part))) for part in scaled
                )
                parts = {}
                for place, term in enumerate(each):
                    if not (part := self._show(term, sign)):
                        return None
                    parts[place] = part
                least = inside(e.Extreme("min", tuple(each)), parts)
                return start(gap).by("algebra", whole).by("extremes", least.start).then(least)
        return None

    def _at_each_value(self, gap: Expr, sign: int) -> Rewrite | None:
        """Show the sign of a gap with a max or min inside a sum over x, by showing it at each x."""
        state, polynomial = self._state, self._form.multiplier(gap)
        sums = [atom for _, powers in polynomial for atom in powers if isinstance(atom, e.Sum)]
        total = next((s for s in sums if e.Extreme in map(type, e.parts_of(s))), None)
        if total is None:
            return None
        added = events_on([Variable(symbol.variable) for symbol in total.bound], [gap], state)
        terms = [_as_sum(powers, added) for _, powers in polynomial]
        if not all(terms):
            return None
        scaled = [
            (e.number(value), term)
            for (value, _), term in zip(polynomial, terms, strict=True)
            if term
        ]
        whole = e.Add((e.ZERO, *[e.Product((value, term.start)) for value, term in scaled]))
        rewrite = start(gap).by("algebra", whole)
        for place, (_, term) in enumerate(scaled, 1):
            rewrite = rewrite.at([place, 1], term)
        body = e.add(e.Product((value, term.end.operands[0])) for value, term in scaled)
        inner = self._show(body, sign)
        return inner and rewrite.by("algebra", e.sum_over(symbols_in(added), body)).at([0], inner)

    def _show_by_combination(self, gap: Expr, polynomial: Polynomial, sign: int) -> Rewrite | None:
        """Show the sign of a gap in standard form, as a sum of facts and non-negative parts."""
        if not polynomial:
            return None if sign == POSITIVE else start(gap)
        columns: dict[Expr, _Column] = {}
        for found in self._rounds(polynomial, sign):
            new = {column.expression: column for column in found if column.vector}
            if new.keys() <= columns.keys():
                continue
            columns |= new
            if weights := self._weights(list(columns.values()), as_vector(polynomial), sign):
                terms = [
                    e.Product((e.number(value), column.expression)) for column, value in weights
                ]
                rewrite = self._form.joined(gap, e.Add((e.ZERO, *terms)))
                for place, (column, _) in enumerate(weights, 1):
                    rewrite = (
                        rewrite.at([place, 1], column.to_zero()) if column.to_zero else rewrite
                    )
                kept = (
                    term for term, (column, _) in zip(terms, weights, strict=True) if column.sign
                )
                return rewrite.by("algebra", e.add(kept))
        return None

    def _weights(
        self, columns: list[_Column], target: dict[Hashable, Fraction], sign: int
    ) -> list[tuple[_Column, Fraction]] | None:
        """Return the columns, with weights, that add up to `target` and prove its `sign`.

        Empty or None if there are none. Only a multiple of an equality may have a negative weight.
        """
        signed = [(c, turn) for c in columns for turn in ((1,) if c.sign else (1, -1))]
        vectors = [{key: turn * value for key, value in c.vector.items()} for c, turn in signed]
        if sign != POSITIVE:
            used = combination(vectors, target, self._state.budget) or {}
            return [(signed[at][0], signed[at][1] * value) for at, value in used.items()]
        # Some multiple of the gap must be a combination in which the positive parts weigh 1.
        for vector, (column, _) in zip(vectors, signed, strict=True):
            vector |= {"positive": Fraction(1)} if column.sign == POSITIVE else {}
        vectors.append({key: -value for key, value in target.items()})
        found = combination(vectors, {"positive": Fraction(1)}, self._state.budget)
        if not found or not (scale := found.pop(len(signed), 0)):
            return None
        return [(signed[at][0], signed[at][1] * value / scale) for at, value in found.items()]

    def _rounds(self, gap: Polynomial, sign: int) -> Iterator[list[_Column]]:
        """Yield batches of candidate columns for `gap`, the likeliest first."""
        form = self._form
        facts = stated_facts(form, ["=", *[">", ">="] * bool(sign)])
        facts += _extreme_facts(gap) if sign else []
        terms, seen, reached = [powers for _, powers in gap], set(as_vector(gap)), list(gap)
        parts = Parts(gap, form) if sign else None
        for fact in (fact for fact in facts if fact.sign == "="):
            yield [c for m in in_strata(fact, self._stated) for c in self._columns(m, parts)]
        for _ in range(ROUNDS if facts else 0):
            found = dict.fromkeys(
                m for term in terms for fact in facts for m in multiples(fact, term, form)
            )
            columns = [column for multiple in found for column in self._columns(multiple, parts)]
            yield columns
            terms = []
            for term in (term for column in columns for term in form.polynomial(column.expression)):
                if frozenset(term[1].items()) not in seen:
                    seen.add(frozenset(term[1].items()))
                    terms.append(term[1])
                    reached.append(term)
            if parts and _ == 0:
                yield self._signed(next(parts.rounds()))
        for fact in (fact for fact in facts if fact.sign == "="):
            yield [c for m in averages(fact, as_printed(gap)) for c in self._columns(m, parts)]
        if parts:
            yield self._signed(((), pair) for pair in _products(facts))
            yield from map(self._signed, parts.rounds())
        if parts and len(reached) > len(gap):
            yield from map(self._signed, Parts(reached, form).rounds())
        # An assumed number may share a term only with a part, and none with the gap.
        closed = [Multiple((), (), f) for f in facts if f.sign == "=" and not e.free_symbols(f)]
        if parts:
            yield [column for multiple in closed for column in self._columns(multiple, parts)]

    def _columns(self, multiple: Multiple, parts: Parts | None) -> list[_Column]:
        """Return the columns for a multiple of a fact; for an inequality, at other levels too."""
        if multiple.fact.sign == "=":
            vector = as_vector(self._form.polynomial(multiple.expression))
            return [_Column(multiple.expression, vector, ZERO, multiple.to_zero)]
        assert parts is not None
        difference = e.subtract(*multiple.fact.operands)
        options = parts.at_other_levels(multiple.bound, multiple.factors)
        return self._signed((bound, (*factors, difference)) for bound, factors in options)

    def _signed(self, options: Iterable[Flat]) -> list[_Column]:
        """The columns for those of `options` that the kernel can see are not negative."""
        columns = []
        for part in dict.fromkeys(
            e.sum_over(bound, e.product(factors)) for bound, factors in options
        ):
            if sign := self._sign(part):
                with suppress(ProofError):
                    columns.append(_Column(part, as_vector(self._form.polynomial(part)), sign))
        return columns


def _extreme_facts(gap: Polynomial) -> list[e.Relation]:
    """Return the facts that each max in `gap` is at least its arguments, and each min at most."""
    parts = e.parts_of(as_printed(gap))
    return [
        e.Relation(">=", *(part, term)[:: 1 if part.kind == "max" else -1])
        for part in parts
        if isinstance(part, e.Extreme)
        for term in part.terms
    ]


def _products(facts: Sequence[e.Relation]) -> Iterator[tuple[Expr, ...]]:
    """Yield the differences that are assumed non-negative, alone and in pairs.

    Pairs are needed because a bias is often a product of two differences.
    """
    gaps = [e.subtract(*f.operands) for f in facts if f.sign != "=" and not e.free_symbols(f)][:8]
    yield from ((gap,) for gap in gaps)
    yield from combinations(gaps, 2)


def _as_sum(powers: Powers, added: Events) -> Rewrite | None:
    """Rewrite a monomial as a sum over the variables of `added`.

    None unless the monomial is such a sum already, a single term, or 1.
    """
    term, bound = monomial(powers), symbols_in(added)
    if isinstance(term, e.Sum) and [s.variable for s in term.bound] == [s.variable for s in bound]:
        body = e.substitute(term.body, dict(zip(term.bound, bound, strict=True)))
        return start(term).by("algebra", e.sum_over(bound, body))
    if isinstance(term, e.Term):
        factors = type(term)(term.fields[0], term.given + added), e.Probability(added, term.given)
        return start(term).by("total probability", e.sum_over(bound, e.Product(factors)))
    return widened((), added) if term is e.ONE else None
