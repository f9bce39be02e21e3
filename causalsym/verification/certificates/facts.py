"""The multiples of assumed equalities and inequalities that may enter a certificate.

A fact is such an assumption about numbers, like E[Y(0) | D=1] = E[Y(0) | D=0]. A multiple is worth
trying if it shares a term with the gap.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

from causalsym.kernel.assumptions import instances
from causalsym.kernel.shapes import sort_settings
from causalsym.language import expressions as e
from causalsym.language.statements import Always, Equality
from causalsym.language.terms import FACTUAL, Event, Expr, Symbol, Variable
from causalsym.language.types import named_levels
from causalsym.rewriting.builder import Rewrite, start
from causalsym.rewriting.laws import joint
from causalsym.rewriting.polynomials import (
    Powers,
    monomial,
    multiply_powers,
)
from causalsym.rewriting.strata import Stratum, is_tie, strata
from causalsym.verification.certificates.forms import Form
from causalsym.verification.certificates.monomials import flat
from causalsym.verification.state import SearchState

MAX_INSTANCES = 64
"""The most instances of one assumption, over the levels that are written out."""


class Multiple(NamedTuple):
    """The sum over `bound` of `factors` times the difference between a fact's two sides."""

    bound: tuple[Symbol, ...]
    factors: tuple[Expr, ...]
    fact: e.Relation
    stratum: Stratum | None = None
    """The stratum of a score that the fact is about, if it is assumed of every stratum."""

    @property
    def expression(self) -> Expr:
        return e.sum_over(
            self.bound, e.Product((e.ONE, *self.factors, e.subtract(*self.fact.operands)))
        )

    def to_zero(self) -> Rewrite:
        """The proof that this multiple of an equality is 0."""
        assumed = start(self.fact.left).by("assumption", self.fact.right)
        step = self.stratum.prove(self.fact) if self.stratum else assumed
        return (
            start(self.expression).at([0] * bool(self.bound) + [-1, 0], step).by("algebra", e.ZERO)
        )


def stated_facts(form: Form, signs: Sequence[str]) -> list[e.Relation]:
    """Return the assumed facts with one of `signs`, at each level that `form` writes out."""
    state, facts = form.state, []
    for node in state.premises.assumptions if "assumption" in state.rules else ():
        claim = e.Relation("=", *node.fields) if isinstance(node, Equality) else None
        claim = node.claim if isinstance(node, Always) and not node.events else claim  # type: ignore[assignment]
        if isinstance(claim, e.Relation) and claim.sign in signs:
            listed = [symbol for symbol in e.free_symbols(claim) if symbol.variable in form.levels]
            choices = product(*(form.levels[symbol.variable] for symbol in listed))
            for values in islice(choices, MAX_INSTANCES):
                facts.append(
                    sort_settings(e.substitute(claim, dict(zip(listed, values, strict=True))))
                )
    return facts


def multiples(fact: e.Relation, term: Powers, form: Form) -> Iterator[Multiple]:
    """The multiples of `fact` in which one of its leading terms becomes `term`."""
    state, whole = form.state, monomial(term)
    bound, factors = flat(whole, state)
    view = e.product(factors)
    free = e.free_symbols(view)
    # In E[U] E[X], a fact about each x is summed over an x other than that of E[X].
    clashing = [s for s in e.free_symbols(fact) if s in bound and len(term) > 1]
    apart = e.substitute(fact, {s: e.fresh(s, free, e.free_symbols(fact)) for s in clashing})
    for instance in dict.fromkeys([*instances(fact, view), *[apart] * bool(clashing)]):
        state.visit(instance)
        unseen = [symbol for symbol in e.free_symbols(instance) if symbol not in free]
        opened = tuple([symbol for symbol in e.free_symbols(instance) if symbol in bound])
        weights = _doubtful_conditions(instance, state)
        leading = _leading(e.product([*weights, e.subtract(*instance.operands)]), form)
        for body in _with_events(factors, unseen, instance):
            inner = form.multiplier(e.sum_over([s for s in bound if s not in opened], body))
            for (_, powers), own in product(inner, leading):
                rest = multiply_powers(powers, over=own)
                if _divides(own, powers) and all(
                    power > 0
                    or powers.get(atom, 0) <= power
                    or not state.obligations.possible_zeros(atom)
                    for atom, power in rest.items()
                ):
                    cofactors = e.factors_of(monomial(rest)) if rest else ()
                    yield Multiple((*opened, *unseen), (*cofactors, *weights), instance)


def averages(fact: e.Relation, gap: Expr) -> Iterator[Multiple]:
    """Yield a fact about each value of a score, averaged over all units and over the treated.

    The standard form sums the score away, so `multiples` would not find these.
    """
    ties = [part for part in e.parts_of(fact) if is_tie(part) and part is not fact]
    inside = {symbol for tie in ties for symbol in e.free_symbols(tie)}
    if not (scored := tuple([symbol for symbol in e.free_symbols(fact) if symbol in inside])):
        return
    events = (x for tie in ties for term in e.terms_in(tie) for x in getattr(term, "events", ()))
    arms = [(), *dict.fromkeys((event,) for event in events if not e.free_symbols(event))]
    for instance, arm in product(islice(instances(e.Sum(scored, fact), gap), MAX_INSTANCES), arms):
        if isinstance(instance.body, e.Relation) and {*e.free_symbols(instance)} <= {
            *e.free_symbols(gap)
        }:
            weight = joint((*[Event(Variable(s.variable), s) for s in instance.bound], *arm))
            yield Multiple(instance.bound, (weight,), instance.body)


def in_strata(fact: e.Relation, step: Expr) -> Iterator[Multiple]:
    """Yield a fact about each value of a score, at the values that `step` names.

    Each comes alone, and weighted by the size of its stratum, in all units or in one arm.
    """
    for stratum in strata(fact, step):
        for instance in islice(instances(stratum.of(fact), step), MAX_INSTANCES):
            if _values_in(instance) <= _values_in(step):
                sizes = [side.operands[1:] for side in instance.operands if type(side) is e.Ratio]
                yield from (Multiple((), weight, instance, stratum) for weight in [(), *sizes])


def _values_in(part: Expr) -> set[object]:
    """Return the free symbols of `part`, and the levels that it names."""
    return {*e.free_symbols(part), *named_levels(part)}


def _doubtful_conditions(fact: Expr, state: SearchState) -> list[Expr]:
    """Return the probabilities of the fact's conditions that may be 0.

    Multiplied by them, the fact always has a value.
    """
    conditions = dict.fromkeys(joint(term.given) for term in e.terms_in(fact))
    own = set(e.free_symbols(fact))
    return [
        c
        for c in conditions
        if state.obligations.possible_zeros(c) and own.issuperset(e.free_symbols(c))
    ]


def _rank(atom: Expr) -> int:
    """Rank an atom for choosing leading terms: sums and counterfactuals 2, parameters 1, else 0."""
    if isinstance(atom, e.Probability):
        return 2 * any(variable.world is not FACTUAL for variable in atom.variables)
    return 2 if isinstance(atom, (e.Sum, e.Extreme)) else isinstance(atom, e.Parameter)


def _top_rank(powers: Powers) -> int:
    """Return the highest rank among the atoms in a monomial's numerator, or -1 if it has none."""
    return max((_rank(atom) for atom, power in powers.items() if power > 0), default=-1)


def _leading(difference: Expr, form: Form) -> list[Powers]:
    """Return the monomials of highest rank in the standard form of `difference`."""
    terms = [powers for _, powers in form.polynomial(difference)]
    top = max(map(_top_rank, terms), default=0)
    return [powers for powers in terms if _top_rank(powers) == top >= 0]


def _divides(own: Powers, term: Powers) -> bool:
    """Whether `term` has each ranked atom of `own`'s numerator, or each atom if none is ranked."""
    top = _top_rank(own)
    return all(
        term.get(a, 0) >= power for a, power in own.items() if power > 0 and _rank(a) >= min(top, 1)
    )


def _with_events(factors: list[Expr], unseen: list[Symbol], fact: Expr) -> Iterator[Expr]:
    """Yield the product of `factors`, with events for the `unseen` symbols added to a probability.

    The events are the fact's conditions. Each probability takes them in turn.
    """
    if not unseen:
        yield e.product(factors)
        return
    events: dict[object, Event] = {x.value: x for term in e.terms_in(fact) for x in term.given}
    for place, factor in enumerate(factors if events.keys() >= set(unseen) else ()):
        if isinstance(factor, e.Probability):
            wider = joint((*factor.events, *[events[symbol] for symbol in unseen]))
            yield e.product([*factors[:place], wider, *factors[place + 1 :]])
