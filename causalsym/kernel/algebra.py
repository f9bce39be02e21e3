"""The kernel's test of equality by algebra: both sides are brought to a normal form.

An expression becomes a polynomial, with negative powers allowed, in *atoms*: probabilities, values,
indicators, sums and reciprocals of polynomials. Sums are merged, shrunk to the factors that mention
their symbols, and given standard names for those symbols. When conditionals are *unfolded*, P(a |
b) is P(a, b) / P(b) and E[Y | b] is sum_<y> y P(y | b), so that the chain rule and Bayes' rule are
algebra too.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from fractions import Fraction
from itertools import count

from causalsym.errors import LimitError, ProofError
from causalsym.kernel.shapes import Local
from causalsym.kernel.sharing import unshared_difference
from causalsym.language import expressions as e
from causalsym.language.node import Node, Recursion, replace_with_memo, run
from causalsym.language.terms import Event, Expr, Literal, Symbol

MAX_MONOMIALS = 20_000
_PRIME = 2**127 - 1

Monomial = frozenset[tuple[Node, int]]
Polynomial = dict[Monomial, Fraction]
Renaming = Mapping[Symbol, Symbol]
UNIT: Monomial = frozenset()


class _UnorderedAtom(Node):
    """An atom whose parts are a set: a probability, a mean, an indicator, a max or a min."""

    kind: str
    parts: frozenset[Node]
    given: frozenset[Node] = frozenset()


class _SumAtom(Node):
    """An atom that is the sum of a monomial, with standard names for the bound symbols."""

    bound: frozenset[Symbol]
    body: Monomial
    height: int
    """The depth of nesting. It is part of each bound symbol's name, so inner sums never clash."""


class _DivisorAtom(Node):
    """An atom that is a polynomial of several terms. It appears with negative powers only."""

    terms: frozenset[tuple[Monomial, Fraction]]


def _monomial(powers: Iterable[tuple[Node, int]]) -> Monomial:
    """Multiply (atom, power) pairs into a monomial, dropping the atoms that cancel."""
    total: Counter[Node] = Counter()
    for atom, power in powers:
        total[atom] += power
    return frozenset(item for item in total.items() if item[1])


def _collect_like_terms(terms: Iterable[tuple[Monomial, Fraction]]) -> Polynomial:
    """Add (monomial, coefficient) pairs into a polynomial, dropping the terms that cancel."""
    total: Polynomial = {}
    for monomial, coefficient in terms:
        total[monomial] = total.get(monomial, 0) + coefficient
    return {monomial: value for monomial, value in total.items() if value}


def _multiply(*factors: Polynomial) -> Polynomial:
    partial: list[tuple[list[tuple[Node, int]], Fraction]] = [([], Fraction(1))]
    for factor in sorted(factors, key=len):
        if len(partial) * len(factor) > MAX_MONOMIALS:
            raise LimitError(f"multiplying out gives more than {MAX_MONOMIALS} terms")
        partial = [([*a, *b], c * d) for a, c in partial for b, d in factor.items()]
    return _collect_like_terms((_monomial(powers), coefficient) for powers, coefficient in partial)


def _atom_polynomial(atom: Node, power: int = 1) -> Polynomial:
    """Return the polynomial `atom ** power`."""
    return {frozenset({(atom, power)}): Fraction(1)}


def _inverse(polynomial: Polynomial) -> Polynomial:
    """Return 1 / `polynomial`. Raise a `ProofError` if the polynomial is 0."""
    if not polynomial:
        raise ProofError("it divides by zero")
    if len(polynomial) > 1:
        return _atom_polynomial(_DivisorAtom(frozenset(polynomial.items())), -1)
    [(monomial, coefficient)] = polynomial.items()
    return _multiply({UNIT: 1 / coefficient}, *(_power(atom, -power) for atom, power in monomial))


def _power(atom: Node, power: int) -> Polynomial:
    """Return `atom ** power` as a polynomial, multiplying out a divisor with a positive power."""
    if isinstance(atom, _DivisorAtom) and power > 0:
        return _multiply(*[dict(atom.terms)] * power)
    return _atom_polynomial(atom, power) if power else {UNIT: Fraction(1)}


def _constant_value(polynomial: Polynomial) -> Fraction | None:
    """Return the value of a constant polynomial, or None if the polynomial has an atom."""
    return polynomial.get(UNIT, Fraction(0)) if polynomial.keys() <= {UNIT} else None


def _relation_polynomial(
    node: e.Relation, left: Fraction | None, right: Fraction | None
) -> Polynomial:
    """Return the polynomial of a relation, whose sides' constant values are `left` and `right`.

    A side that is not constant is None. Between constants the result is 0 or 1. Otherwise a >= b
    and a != b are written as the complements of b > a and a = b.
    """
    sign, a, b = node.fields
    if a is b or (left is not None and right is not None):
        return _collect_like_terms([(UNIT, Fraction(e.SIGNS[sign](left or 0, right or 0)))])
    if sign in (">", "="):
        return _atom_polynomial(node if sign == ">" else _UnorderedAtom("=", frozenset({a, b})))
    opposite = _relation_polynomial(e.Relation(">" if sign == ">=" else "=", b, a), None, None)
    return {UNIT: Fraction(1)} | {monomial: -value for monomial, value in opposite.items()}


def _evaluate_mod_prime(
    terms: Iterable[tuple[Monomial, Fraction]], values: dict[Node, int]
) -> Recursion[int]:
    """Evaluate a polynomial modulo a prime at an arbitrary point, as a quick test for non-zero.

    `values` gathers the number chosen for each atom.
    """
    total = 0
    for monomial, coefficient in terms:
        value = coefficient.numerator * pow(coefficient.denominator, -1, _PRIME)
        for atom, power in monomial:
            if atom not in values:
                inner = (
                    (yield _evaluate_mod_prime(atom.terms, values))
                    if isinstance(atom, _DivisorAtom)
                    else 0
                )
                values[atom] = inner or hash(f"atom {len(values)}") % _PRIME or 1
            value = value * pow(values[atom], power, _PRIME) % _PRIME
        total += value
    return total % _PRIME


def rearranges(left: Expr, right: Expr) -> bool:
    """Whether the sides are equal by algebra alone."""
    return Algebra(unfold=False).equal(left, right)


def _same_up_to_renaming(left: Expr, right: Expr) -> bool:
    """Whether the sides are the same sum up to the names of its bound symbols."""
    if not (isinstance(left, e.Sum) and isinstance(right, e.Sum)):
        return False
    names = dict(zip(left.bound, right.bound, strict=False))
    return (
        [symbol.variable for symbol in left.bound] == [symbol.variable for symbol in right.bound]
        and not any(symbol in e.free_symbols(left) for symbol in right.bound)
        and e.substitute(left.body, {a: b for a, b in names.items() if a is not b}) is right.body
    )


def _deeply_nested_sums(expression: Expr) -> set[Expr]:
    """Return the sums that have at least two more levels of sums inside them."""
    depth: dict[Expr, int] = {}
    for part in e.parts_of(expression):
        below = max(map(depth.__getitem__, part.operands), default=0)
        depth[part] = below + isinstance(part, e.Sum)
    return {part for part, levels in depth.items() if levels > 2 and isinstance(part, e.Sum)}


def _check_indicators(expression: Expr) -> None:
    """Refuse a product in which an indicator multiplies a division by an indicator.

    A factor 1[a = b] that is 0 makes the product 0 even if another factor divides by zero, so such
    indicators must not be cancelled.
    """
    holds: set[Expr] = set()
    divides: set[Expr] = set()
    for node in e.parts_of(expression):
        if isinstance(node, e.Indicator) or not holds.isdisjoint(node.operands):
            holds.add(node)
            if not divides.isdisjoint(node.operands) or getattr(node, "denominator", 0) in holds:
                divides.add(node)
                if isinstance(node, e.Product) and e.Indicator in map(type, node.factors):
                    raise ProofError("an indicator weighs a division by an indicator")


class Algebra:
    """Tests expressions for equality by normal forms, which it caches between calls."""

    def __init__(self, unfold: bool, is_whole: Callable[[Expr], bool] = lambda _: False) -> None:
        """With `unfold`, conditionals and means are first written in joint probabilities.

        The sums and means that `is_whole` accepts are atoms, whatever is inside them.
        """
        self._unfold, self._is_whole = unfold, is_whole
        self._forms: dict[Expr, Polynomial] = {}
        self._free: dict[Node, frozenset[Symbol]] = {}
        self._height: dict[Node, int] = {}
        self._renamed: dict[tuple[Node, frozenset[tuple[Symbol, Symbol]]], Node] = {}
        self._serial = count()
        self._has_indicator = False

    def equal(self, left: Expr, right: Expr) -> bool:
        """Whether the sides have the same normal form.

        Cheaper tests come first: with what the sides share set aside, and each sum that is left
        taken as an atom; up to renaming; and with those sums opened.
        """
        rest, difference = unshared_difference(left, right), e.subtract(left, right)
        with suppress(ProofError, LimitError):  # If the rest is refused, the whole sides decide.
            if rest is e.ZERO or Algebra(self._unfold, lambda _: True)._is_zero(rest):
                return True
        if _same_up_to_renaming(left, right):
            return True
        deep = _deeply_nested_sums(left)
        deep = deep and deep & _deeply_nested_sums(right)
        # The deeply nested sums that both sides share are first taken as atoms.
        algebras = [Algebra(self._unfold, deep.__contains__), self] if deep else [self]
        with suppress(ProofError, LimitError):
            if rest is not difference and any(algebra._is_zero(rest) for algebra in algebras):
                return True
        return any(algebra._is_zero(difference) for algebra in algebras)

    def _is_zero(self, difference: Expr) -> bool:
        """Whether `difference` reduces to 0, once its divisors are cleared."""
        gap: Polynomial = run(self._normal_form(difference))
        if self._has_indicator:
            _check_indicators(difference)
        if run(_evaluate_mod_prime(gap.items(), {})):
            return False
        while divisors := [a for m in gap for a, _ in m if isinstance(a, _DivisorAtom)]:
            divisor = max(divisors, key=self._height_of)
            lowest = min(dict(monomial).get(divisor, 0) for monomial in gap)
            cleared: list[tuple[Monomial, Fraction]] = []
            for monomial, coefficient in gap.items():
                powers = dict(monomial)
                multiplier = _power(divisor, powers.pop(divisor, 0) - lowest)
                cleared += _multiply({frozenset(powers.items()): coefficient}, multiplier).items()
                if len(cleared) > 5 * MAX_MONOMIALS:
                    raise LimitError(f"clearing divisors gives more than {5 * MAX_MONOMIALS} terms")
            gap = _collect_like_terms(cleared)
        return not gap

    def _normal_form(self, node: Expr) -> Recursion[Polynomial]:
        """Return the polynomial of an expression, from the cache if it is there."""
        if node not in self._forms:
            self._forms[node] = yield from self._compute_normal_form(node)
        return self._forms[node]

    def _compute_normal_form(self, node: Expr) -> Recursion[Polynomial]:
        if isinstance(node, e.Sum) and self._is_whole(node):
            return _atom_polynomial(node)
        parts: list[Polynomial] = []
        for operand in node.operands:
            parts.append((yield self._normal_form(operand)))
        match node:
            case e.Number(value):
                return _collect_like_terms([(UNIT, value)])
            case e.Add():
                return _collect_like_terms(term for part in parts for term in part.items())
            case e.Negate():
                return {monomial: -value for monomial, value in parts[0].items()}
            case e.Product():
                return _multiply(*parts)
            case e.Ratio():
                return _multiply(parts[0], _inverse(parts[1]))
            case e.Sum(bound):
                totals = []
                for monomial, value in parts[0].items():
                    totals.append(((yield self._sum_monomial(list(bound), monomial)), value))
                return _collect_like_terms(totals)
            case e.Indicator(a, b):
                self._has_indicator = True
                if a is b or (isinstance(a, Literal) and isinstance(b, Literal)):
                    return _collect_like_terms([(UNIT, Fraction(a is b))])
                return _atom_polynomial(_UnorderedAtom("1", frozenset({a, b})))
            case e.Relation():
                return _relation_polynomial(node, *map(_constant_value, parts))
            case e.Operation() if None not in map(_constant_value, parts):
                return _collect_like_terms([(UNIT, node.apply(map(_constant_value, parts)))])
            case e.Extreme(kind, terms):
                return _atom_polynomial(_UnorderedAtom(kind, frozenset(terms)))
            case e.Probability(events, given) if self._unfold:
                joint = _atom_polynomial(_UnorderedAtom("P", frozenset(events + given)))
                return (
                    _multiply(joint, _atom_polynomial(_UnorderedAtom("P", frozenset(given)), -1))
                    if given
                    else joint
                )
            case e.Probability(events, given):
                return _atom_polynomial(_UnorderedAtom("P", frozenset(events), frozenset(given)))
            case e.Expectation(of, given) if self._unfold and not self._is_whole(node):
                level = Local(of.name, f"{next(self._serial)}")
                weighted = e.Product((level, e.Probability((Event(of, level),), given)))
                return (yield self._normal_form(e.Sum((level,), weighted)))  # type: ignore[no-any-return]
            case e.Expectation(of, given):
                return _atom_polynomial(_UnorderedAtom("E", frozenset({of}), frozenset(given)))
        return _atom_polynomial(node)

    def _sum_monomial(self, bound: list[Symbol], monomial: Monomial) -> Recursion[Monomial]:
        """Sum a monomial over `bound`, merging inner sums into it and then splitting the result."""
        powers: list[tuple[Node, int]] = []
        for atom, power in monomial:
            if (
                isinstance(atom, _SumAtom)
                and power > 0
                and not self._free_symbols_of(atom).isdisjoint(bound)
            ):
                for _ in range(power):
                    new = {s: Local(s.variable, f"{next(self._serial)}") for s in atom.bound}
                    bound.extend(new.values())
                    powers.extend((yield self._rename_monomial(atom.body, new)))
            else:
                powers.append((atom, power))
        merged = _monomial(powers)
        # Symbols that no divisor mentions are summed first, if that cancels a divisor.
        below = {item for item in merged if item[1] < 0 and isinstance(item[0], _SumAtom)}
        held = frozenset[Symbol]().union(*(self._free_symbols_of(atom) for atom, _ in below))
        outer = [symbol for symbol in bound if symbol in held]
        if 0 < len(outer) < len(bound):
            inner = yield self._split_sum(
                [symbol for symbol in bound if symbol not in held], merged
            )
            if not below <= inner:
                return (yield self._sum_monomial(outer, inner))  # type: ignore[no-any-return]
        return (yield self._split_sum(bound, merged))  # type: ignore[no-any-return]

    def _split_sum(self, bound: list[Symbol], monomial: Monomial) -> Recursion[Monomial]:
        """Write the sum of a monomial over `bound` as a product of sums that share no symbol.

        Factors that mention no bound symbol stay outside the sums.
        """
        left = dict(monomial)
        users: dict[Symbol, list[Node]] = {symbol: [] for symbol in bound}
        for atom in left:
            for symbol in self._free_symbols_of(atom) & users.keys():
                users[symbol].append(atom)
        totals, placed = [], set()
        for first in bound:
            if first not in placed:
                placed.add(first)
                symbols, body = [first], []
                for symbol in symbols:
                    for atom in (atom for atom in users[symbol] if atom in left):
                        body.append((atom, left.pop(atom)))
                        linked = (self._free_symbols_of(atom) & users.keys()) - placed
                        placed |= linked
                        symbols.extend(linked)
                height = 1 + max((self._height_of(atom) for atom, _ in body), default=0)
                totals.append(((yield self._canonical_sum(symbols, frozenset(body), height)), 1))
        return _monomial([*left.items(), *totals])

    def _canonical_sum(
        self, bound: Iterable[Symbol], body: Monomial, height: int
    ) -> Recursion[Node]:
        """Return the atom for the sum of `body` over `bound`, with standard names for the symbols.

        Symbols of one variable are told apart by how the body uses them, then numbered.
        """
        use = dict.fromkeys(bound, 0)
        while True:
            marks = {s: Local(s.variable, f"{height}:{use[s]}") for s in use}
            alike = Counter(marks.values())
            tied = [symbol for symbol in use if alike[marks[symbol]] > 1]
            if not tied:
                break
            for symbol in tied:
                marked = {**marks, symbol: Local(symbol.variable, f"{height}:this")}
                use[symbol] = hash((use[symbol], (yield self._rename_monomial(body, marked))))
            if len({(symbol.variable, use[symbol]) for symbol in use}) == len(alike):
                use[min(tied, key=lambda symbol: (symbol.variable, use[symbol]))] += 1
        seen: Counter[str] = Counter()
        names = {}
        for symbol in sorted(use, key=use.__getitem__):
            seen[symbol.variable] += 1
            names[symbol] = Local(symbol.variable, f"{height}.{seen[symbol.variable]}")
        return _SumAtom(
            frozenset(names.values()), (yield self._rename_monomial(body, names)), height
        )

    def _rename_monomial(self, monomial: Monomial, names: Renaming) -> Recursion[Monomial]:
        """Rename the free symbols in every atom of a monomial."""
        powers = []
        events: dict[Node, Node] = {symbol: names[symbol] for symbol in names}  # Terms share them.
        for atom, power in monomial:
            used = {s: names[s] for s in self._free_symbols_of(atom) if names.get(s, s) is not s}
            key = (atom, frozenset(used.items()))
            if key not in self._renamed:
                self._renamed[key] = (yield self._rename_atom(atom, used, events)) if used else atom
            powers.append((self._renamed[key], power))
        return _monomial(powers)

    def _rename_atom(
        self, atom: Node, names: Renaming, events: dict[Node, Node]
    ) -> Recursion[Node]:
        """Rename the free symbols of one atom. `events` caches the events already renamed."""
        if isinstance(atom, _SumAtom):
            body = yield self._rename_monomial(atom.body, names)
            return (yield self._canonical_sum(atom.bound, body, atom.height))  # type: ignore[no-any-return]
        if isinstance(atom, _DivisorAtom):
            terms = []
            for monomial, value in atom.terms:
                terms.append(((yield self._rename_monomial(monomial, names)), value))
            return _DivisorAtom(frozenset(terms))
        if isinstance(atom, _UnorderedAtom):
            if atom.kind in ("P", "E"):  # No sum can bind a symbol inside an event.
                renamed = [
                    [events.get(p) or replace_with_memo(p, events) for p in group]
                    for group in atom.fields[1:]
                ]
            else:
                renamed = [[e.substitute(p, names) for p in group] for group in atom.fields[1:]]
            parts, given = map(frozenset, renamed)
            return _UnorderedAtom(atom.kind, parts, given)
        return e.substitute(atom, names)

    def _free_symbols_of(self, atom: Node) -> frozenset[Symbol]:
        if atom not in self._free:
            run(self._cache_symbols_and_height(atom))
        return self._free[atom]

    def _height_of(self, atom: Node) -> int:
        """Return how deeply sums and divisors nest in an atom; 0 for an atom with neither."""
        self._free_symbols_of(atom)
        return self._height[atom]

    def _cache_symbols_and_height(self, atom: Node) -> Recursion[None]:
        """Compute and store the free symbols and the nesting depth of an atom and its parts."""
        if isinstance(atom, _SumAtom):
            inner = [part for part, _ in atom.body]
        elif isinstance(atom, _DivisorAtom):
            inner = [part for monomial, _ in atom.terms for part, _ in monomial]
        else:
            parts = atom.parts | atom.given if isinstance(atom, _UnorderedAtom) else [atom]
            self._free[atom] = frozenset(s for part in parts for s in e.free_symbols(part))
            self._height[atom] = 0
            return
        for part in inner:
            if part not in self._free:
                yield self._cache_symbols_and_height(part)
        free = frozenset(symbol for part in inner for symbol in self._free[part])
        if isinstance(atom, _SumAtom):
            self._free[atom], self._height[atom] = free - atom.bound, atom.height
        else:
            self._free[atom], self._height[atom] = free, 1 + max(map(self._height_of, inner))
