"""What is left of a formula when its unknown terms cancel.

A term is *known* if the tables identify it. The formula is multiplied out into a polynomial, whose
indeterminates are called *atoms*.
"""

import random
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import cache
from math import prod
from typing import Any

from causalsym.errors import LimitError
from causalsym.language.expressions import Ratio, Term, terms_in
from causalsym.language.terms import Expr
from causalsym.rewriting.polynomials import Multiplier, Polynomial, as_printed, is_divisor

MAX_MONOMIALS_TO_CANCEL = 300
_PRIME = 2**61 - 1
"""Values are taken modulo this, since exact fractions of random numbers grow very long."""


def known_part(
    expression: Expr, multiplier: Multiplier, is_known: Callable[[Term], bool]
) -> Expr | None:
    """Return what `expression` must equal if its unknown terms cancel; None if they cannot.

    The result is only a guess. The kernel decides whether they do cancel.
    """
    polynomial = multiplier(expression)

    @cache
    def known(atom: Expr) -> bool:
        return all(map(is_known, terms_in(atom)))

    if any(k < 0 and not known(atom) for _, powers in polynomial for atom, k in powers.items()):
        if _depends_on_unknowns(polynomial, multiplier, known):
            return None
        lowest = _in_lowest_terms(polynomial, multiplier)
        return lowest if known(lowest) else None
    return as_printed([term for term in polynomial if all(map(known, term[1]))])


def _depends_on_unknowns(
    polynomial: Polynomial, multiplier: Multiplier, known: Callable[[Expr], bool]
) -> bool:
    """Whether `polynomial` differs at two random points that agree on the known atoms.

    This quick test spares loading sympy. False proves nothing.
    """
    rng = random.Random(0)

    def value(terms: Polynomial, second: bool) -> int:
        products = (
            c.numerator
            * pow(c.denominator, -1, _PRIME)
            * prod(pow(at(atom, second), k, _PRIME) for atom, k in powers.items())
            for c, powers in terms
        )
        return sum(products) % _PRIME

    @cache
    def at(atom: Expr, second: bool) -> int:
        if is_divisor(atom):
            return value(multiplier(atom), second)
        return at(atom, False) if second and known(atom) else rng.randrange(1, _PRIME)

    with suppress(ValueError):  # A divisor is 0.
        return value(polynomial, False) != value(polynomial, True)
    return False


def _in_lowest_terms(polynomial: Polynomial, multiplier: Multiplier) -> Expr:
    """Return `polynomial`, which has negative powers, as a ratio in lowest terms.

    The whole common divisor must go: a part left in could be zero in some model.
    """
    import sympy

    names: dict[Expr, Any] = {}
    size = 0

    def to_sympy(polynomial: Polynomial) -> Any:
        nonlocal size
        size += len(polynomial)
        if size > MAX_MONOMIALS_TO_CANCEL:
            raise LimitError(f"a ratio has over {MAX_MONOMIALS_TO_CANCEL} terms to cancel")
        return sum(
            sympy.Rational(c.numerator, c.denominator)
            * prod(atom_of(a) ** k for a, k in ks.items())
            for c, ks in polynomial
        )

    def atom_of(atom: Expr) -> Any:
        if is_divisor(atom):
            return to_sympy(multiplier(atom))
        return names.setdefault(atom, sympy.Symbol(f"t{len(names)}"))

    def from_sympy(side: Any) -> Expr:
        return as_printed(
            [
                (Fraction(c.p, c.q), {a: k for a, k in zip(names, powers, strict=True) if k})
                for powers, c in sympy.Poly(side, *names.values()).terms()
                if c
            ]
        )

    top, bottom = sympy.fraction(sympy.cancel(sympy.together(to_sympy(polynomial))))
    return from_sympy(top) if bottom == 1 else Ratio(from_sympy(top), from_sympy(bottom))
