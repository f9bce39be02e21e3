"""Multiplying expressions out into polynomials, to show what cancels or can be summed out.

This follows the kernel's algebra, which checks the result, but gives back an expression. A
polynomial's atoms are terms, relations, extremes, sums that cannot be split further, and divisors
of several terms.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from fractions import Fraction
from functools import cache

from causalsym.errors import ProofError
from causalsym.graphs.walks import components
from causalsym.kernel.algebra import Algebra
from causalsym.language import expressions as e
from causalsym.language.budget import Budget
from causalsym.language.fold import Fold, Scope
from causalsym.language.terms import Expr, Literal, Symbol

Powers = dict[Expr, int]
Polynomial = list[tuple[Fraction, Powers]]
"""A list of monomials, each as its coefficient and the power of each of its atoms."""


def multiply_powers(*factors: Powers, over: Powers | None = None) -> Powers:
    """Multiply the monomials `factors`, divide by `over`, and drop the atoms that cancel."""
    total = {atom: -power for atom, power in over.items()} if over else {}
    for factor in factors:
        for atom, power in factor.items():
            total[atom] = total.get(atom, 0) + power
    return {atom: power for atom, power in total.items() if power}


def as_vector(polynomial: Polynomial) -> dict[Hashable, Fraction]:
    """Return a polynomial as a map from each monomial to its coefficient."""
    return {frozenset(powers.items()): value for value, powers in polynomial}


def _collect_like_terms(terms: Iterable[tuple[Fraction, Powers]]) -> Polynomial:
    """Add the coefficients of equal monomials, and drop the terms that cancel."""
    total: dict[frozenset[tuple[Expr, int]], tuple[Fraction, Powers]] = {}
    for value, powers in terms:
        key = frozenset(powers.items())
        total[key] = (value + total[key][0] if key in total else value), powers
    return [term for term in total.values() if term[0]]


def _constant_value(polynomial: Polynomial) -> Fraction:
    """Return the value of a polynomial that has no atoms."""
    return sum((value for value, _ in polynomial), Fraction(0))


def is_divisor(atom: Expr) -> bool:
    """Whether an atom is a polynomial of several terms, which has only negative powers."""
    return not (atom.is_leaf or isinstance(atom, (e.Sum, e.Operation)))


def _term_signature(term: e.Term) -> Hashable:
    """Return a key that renaming and reordering a term preserve: its variables and its literals."""
    levels = [(x.variable.name, x.value) for x in (*getattr(term, "events", ()), *term.given)]
    for world in {variable.world for variable in term.variables}:
        levels += world.values.items()
    named = [pair for pair in levels if type(pair[1]) is Literal]
    return frozenset([*(variable.name for variable in term.variables), *named])


def with_reciprocals(polynomial: Polynomial) -> Expr:
    """Write a polynomial as a sum of flat products, with each divisor d as a factor `1 / d`."""
    terms = []
    for value, powers in polynomial:
        factors = [] if value == 1 else [e.number(value)]
        for atom, power in powers.items():
            factors += [atom if power > 0 else e.Ratio(e.ONE, atom)] * abs(power)
        terms.append(e.product(factors))
    return e.add(terms)


def monomial(powers: Powers) -> Expr:
    """Return the product of the atoms in `powers`, each raised to its power."""
    return with_reciprocals([(Fraction(1), powers)])


def as_printed(polynomial: Polynomial) -> Expr:
    """Write a polynomial as people do: positive terms first, and one fraction for each divisor."""

    def side(powers: Powers, sign: int) -> list[Expr]:
        """Return the factors of the numerator (`sign` 1) or the denominator (-1), sums last."""
        atoms = sorted(powers, key=lambda atom: isinstance(atom, e.Sum))
        return [atom for atom in atoms for _ in range(sign * powers[atom])]

    groups: dict[frozenset[tuple[Expr, int]], tuple[list[Expr], list[Expr]]] = {}
    for value, powers in sorted(polynomial, key=lambda term: term[0] < 0):
        top = e.product([e.number(abs(value))] * (abs(value) != 1) + side(powers, 1))
        key = frozenset(item for item in powers.items() if item[1] < 0)
        groups.setdefault(key, ([], side(powers, -1)))[0].append(
            top if value > 0 else e.Negate(top)
        )
    parts = [
        [e.Ratio(e.add(terms), e.product(bottom))] if bottom else terms
        for terms, bottom in groups.values()
    ]
    return e.add(term for part in parts for term in part)


class ZeroDivisor(ProofError):
    """A division by something that multiplies out to 0."""


class Multiplier(Fold[Polynomial]):
    """Multiplies expressions out into polynomials.

    `write` turns a polynomial back into an expression. Equal atoms get one spelling across all
    calls, and a symbol of `reserved` is never chosen as the new name of a bound symbol.
    """

    def __init__(
        self, write: Callable[[Polynomial], Expr], budget: Budget, reserved: Iterable[Symbol] = ()
    ) -> None:
        super().__init__()
        self._write, self._budget, self._reserved = write, budget, list(reserved)
        self._algebra, self._term_signature = Algebra(unfold=False), cache(_term_signature)
        self._atoms: dict[tuple[type, frozenset[Hashable]], list[Expr]] = {}

    def multiply_out(self, expression: Expr) -> Expr:
        """Return `expression` multiplied out, with like terms collected."""
        return self._write(self(expression))

    def number(self, value: Fraction) -> Polynomial:
        return _collect_like_terms([(value, {})])

    def leaf(self, node: Expr, scope: Scope) -> Polynomial:
        match node:
            case e.Indicator(a, b) if a is b or (type(a) is Literal and type(b) is Literal):
                return self.number(Fraction(a is b))
        return [(Fraction(1), {self.spelling(node): 1})]

    def add(self, node: e.Add, terms: list[Polynomial]) -> Polynomial:
        return _collect_like_terms(term for part in terms for term in part)

    def negate(self, node: e.Negate, operand: Polynomial) -> Polynomial:
        return [(-value, powers) for value, powers in operand]

    def multiply(self, node: e.Product, factors: list[Polynomial]) -> Polynomial:
        return self._multiply_all(factors)

    def divide(self, node: e.Ratio, numerator: Polynomial, denominator: Polynomial) -> Polynomial:
        return self._multiply_all([numerator, *self._inverse(denominator)])

    def operation(self, node: e.Operation, operands: list[Polynomial]) -> Polynomial:
        if isinstance(node, e.Relation) and node.left is node.right:
            return self.number(node.apply([0, 0]))
        if all(not powers for operand in operands for _, powers in operand):
            return self.number(node.apply(map(_constant_value, operands)))
        return self.leaf(node, {})

    def summed(self, node: e.Sum, body: Polynomial) -> Polynomial:
        return _collect_like_terms(
            (value, self._sum_monomial(list(node.bound), powers)) for value, powers in body
        )

    def _multiply_all(self, factors: Sequence[Polynomial]) -> Polynomial:
        partial: list[tuple[Fraction, list[Powers]]] = [(Fraction(1), [])]
        for factor in sorted(factors, key=len):
            self._budget.spend(len(partial) * len(factor))
            partial = [(a * b, [*p, q]) for a, p in partial for b, q in factor]
        return _collect_like_terms((value, multiply_powers(*powers)) for value, powers in partial)

    def _inverse(self, divisor: Polynomial) -> list[Polynomial]:
        """Return polynomials whose product is 1 / `divisor`. Raise `ZeroDivisor` if it is 0."""
        if not divisor:
            raise ZeroDivisor("it divides by zero")
        if len(divisor) > 1:
            return [[(Fraction(1), {self.spelling(self._write(divisor)): -1})]]
        [(value, powers)] = divisor
        factors: list[Polynomial] = [[(1 / value, {})]]
        for atom, power in powers.items():
            if is_divisor(atom):
                factors += [self(atom)] * -power
            else:
                factors.append([(Fraction(1), {atom: -power})])
        return factors

    def _sum_monomial(self, bound: list[Symbol], powers: Powers) -> Powers:
        """Return the monomial `powers` summed over `bound`, as a product of atoms.

        Symbols that no divisor mentions are summed first, if that cancels a divisor.
        """
        while True:
            powers = self._merge_inner_sums(bound, powers)
            below = [atom for atom, power in powers.items() if power < 0 and type(atom) is e.Sum]
            outer = [s for s in bound if any(s in e.free_symbols(atom) for atom in below)]
            if not 0 < len(outer) < len(bound):
                return self._split_sum(bound, powers)
            inner = self._split_sum([symbol for symbol in bound if symbol not in outer], powers)
            if all(inner.get(atom) == powers[atom] for atom in below):
                return self._split_sum(bound, powers)
            bound, powers = outer, inner

    def _merge_inner_sums(self, bound: list[Symbol], powers: Powers) -> Powers:
        """Replace inner sums that mention `bound` by their bodies; their symbols join `bound`."""
        taken = {s for atom in powers for s in e.free_symbols(atom)}.union(bound, self._reserved)
        own, groups = set(bound), []
        for atom, power in powers.items():
            if type(atom) is not e.Sum or power < 0 or own.isdisjoint(e.free_symbols(atom)):
                groups.append({atom: power})
                continue
            for _ in range(power):
                names = {}
                for symbol in atom.bound:
                    names[symbol] = e.fresh(symbol, taken)
                    taken.add(names[symbol])
                bound += names.values()
                self._budget.spend(sum(1 for _ in e.parts_of(atom)))
                [(_, body)] = self(e.substitute(atom.body, names))
                groups.append(body)
        return multiply_powers(*groups)

    def _split_sum(self, bound: Collection[Symbol], powers: Powers) -> Powers:
        """Write the sum of a monomial over `bound` as a product of sums that share no symbol.

        Factors that mention no bound symbol stay outside the sums.
        """
        own = set(bound)
        uses = {atom: [s for s in e.free_symbols(atom) if s in own] for atom in powers}
        self._budget.spend(len(uses) + sum(map(len, uses.values())))
        groups = components(bound, ((s, used[0]) for used in uses.values() for s in used))
        bodies: list[Powers] = [{} for _ in groups]
        body_of = {s: body for group, body in zip(groups, bodies, strict=True) for s in group}
        outside: Powers = {}
        for atom, power in powers.items():
            (body_of[uses[atom][0]] if uses[atom] else outside)[atom] = power
        sums = (
            e.Sum(tuple(g), self._write([(Fraction(1), b)]))
            for g, b in zip(groups, bodies, strict=True)
        )
        return multiply_powers(outside, *[{self.spelling(total): 1} for total in sums])

    def spelling(self, atom: Expr) -> Expr:
        """Return the first atom seen that is algebraically equal to `atom`, or else `atom`."""
        if isinstance(atom, e.Probability):
            atom = e.Probability(tuple(dict.fromkeys(atom.events)), atom.given)
        parts = atom.children() if e.is_leaf(atom) else e.free_symbols(atom)
        summed: list[Hashable] = []
        if isinstance(atom, e.Sum):
            summed += (
                *(symbol.variable for symbol in atom.bound),
                *map(self._term_signature, e.terms_in(atom)),
                e.count_terms(atom),
            )
        alike = self._atoms.setdefault((type(atom), frozenset([*parts, *summed])), [])
        self._budget.spend(len(alike))
        for known in alike:
            if known is atom or self._algebra.equal(known, atom):
                return known
        alike.append(atom)
        return atom
