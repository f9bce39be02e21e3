"""Building sympy formulas within limits, and averaging them over independent noise."""

from collections.abc import Callable, Collection, Mapping, Sequence
from math import comb, prod
from typing import Any

import sympy

from causalsym.errors import LimitError, QueryError
from causalsym.graphs.walks import components
from causalsym.language.node import Recursion, run

Formula = Any
"""A sympy expression."""

MAX_DEPTH = 100
MAX_SIZE = 100_000
"""Operations and operands in a formula when it is written out."""
MAX_BITS = 10_000

_MOST_TERMS_EXPANDED = 5_000
_MOST_TERMS_FACTORED = 30

MEAN = sympy.Function("E")


class Algebra:
    """Applies sympy's operations, and refuses a result past the limits of depth and size.

    sympy recurses over formulas and works out powers at once, so each step is checked.
    """

    def __init__(self) -> None:
        self._measures: dict[Formula, tuple[int, int]] = {}

    def apply(self, operation: Callable[..., Formula], operands: Sequence[Formula]) -> Formula:
        """Return `operation(*operands)`. Raise a `LimitError` if it is too deep or too large."""
        # sympy turns exp(n*log(a)) into a**n, and 2**(n + a) * 2**-a into 2**n.
        if operation is sympy.Pow or (operation is sympy.exp and operands[0].has(sympy.log)):
            bits = max(map(_bit_length, operands[0].atoms(sympy.Rational)), default=1)
            _check_bits(bits * max(map(abs, operands[-1].atoms(sympy.Rational)), default=1))
        try:
            result = operation(*operands)
        except (TypeError, ValueError) as error:
            raise QueryError(f"an equation has no value here: {error}") from None
        depth, size = run(self._depth_and_size(result))
        if depth > MAX_DEPTH or size > MAX_SIZE:
            raise LimitError(
                f"a formula passes the limit of {MAX_DEPTH} levels of nesting or of "
                f"{MAX_SIZE:,} parts"
            )
        return result

    def expand_if_deep(self, formula: Formula) -> Formula:
        """Return the formula, multiplied out if it is deep, so a long chain of equations fits."""
        deep = run(self._depth_and_size(formula))[0] > MAX_DEPTH // 4
        return self.apply(sympy.Add, [expanded(formula)]) if deep else formula

    def _depth_and_size(self, formula: Formula) -> Recursion[tuple[int, int]]:
        """Return the depth of a formula, and its size when written out."""
        if formula not in self._measures:
            if formula.is_Rational:
                _check_bits(_bit_length(formula))
            depth, size = 0, 1
            for operand in formula.args:
                below, parts = yield self._depth_and_size(operand)
                depth, size = max(depth, below + 1), size + parts
            self._measures[formula] = depth, size
        return self._measures[formula]

    def substitute(self, formula: Formula, values: Mapping[Formula, Formula]) -> Formula:
        """Replace the keys of `values` in `formula` all at once, so that none changes another."""
        done = dict(values)

        def visit(part: Formula) -> Recursion[Formula]:
            if part not in done:
                operands = []
                for operand in part.args:
                    operands.append((yield visit(operand)))
                same = tuple(operands) == part.args
                done[part] = part if same else self.apply(part.func, operands)
            return done[part]

        return run(visit(formula))


def average(formula: Formula, noise: Collection[Formula]) -> Formula:
    """Return the mean of `formula` over the independent symbols `noise`.

    Factors that share noise stay inside one `E(...)`: `a*U*V + U**2` gives `a*E(U)*E(V) + E(U**2)`.
    """
    terms = []
    for term in sympy.Add.make_args(expanded(formula)):
        factors = sympy.Mul.make_args(term)
        inside = {f: [s for s in f.free_symbols if s in noise] for f in factors}
        first: dict[Formula, Formula] = {}
        links = [(f, first.setdefault(symbol, f)) for f in factors for symbol in inside[f]]
        groups = components(filter(inside.get, factors), links)
        constants = [factor for factor in factors if not inside[factor]]
        terms.append(sympy.Mul(*constants, *[MEAN(sympy.Mul(*group)) for group in groups]))
    return sympy.Add(*terms)


def expanded(formula: Formula) -> Formula:
    """Multiply the formula out, unless that gives too many terms. Functions and divisors stay."""
    opaque: dict[Formula, Formula] = {}

    def as_polynomial(part: Formula) -> tuple[Formula, int]:
        """Return `part` as a polynomial in placeholders, and a bound on its number of terms."""
        if part.is_Add or part.is_Mul:
            operands, counts = zip(*map(as_polynomial, part.args), strict=True)
            result, count = part.func(*operands), sum(counts) if part.is_Add else prod(counts)
        elif part.is_Pow and part.exp.is_Integer and part.exp > 0:
            base, count = as_polynomial(part.base)
            result, count = base**part.exp, comb(count + int(part.exp) - 1, count - 1)
        else:
            result, count = part if part.is_Atom else opaque.setdefault(part, sympy.Dummy()), 1
        return result, min(count, _MOST_TERMS_EXPANDED + 1)

    polynomial, count = as_polynomial(formula)
    if count > _MOST_TERMS_EXPANDED:
        return formula
    return sympy.expand(polynomial).xreplace({dummy: part for part, dummy in opaque.items()})


def tidy(formula: Formula) -> Formula:
    """Cancel like terms, and factor a short polynomial, as in `a*c*(x - x*)`."""
    formula = expanded(formula)
    terms = sympy.Add.make_args(formula)
    factors = [factor for term in terms for factor in sympy.Mul.make_args(term)]
    powers = [factor.as_base_exp() for factor in factors if not factor.is_Rational]
    if len(terms) > _MOST_TERMS_FACTORED or not all(
        (base.is_Symbol or base.func == MEAN) and exponent in (1, 2, 3) for base, exponent in powers
    ):
        return formula
    plain = {base: sympy.Dummy(str(base)) for base, _ in powers if not base.is_Symbol}
    factored = sympy.factor(formula.xreplace(plain)).xreplace({v: k for k, v in plain.items()})
    return formula if factored.as_coeff_Mul()[1].is_Add else factored


def _bit_length(number: Formula) -> int:
    """Return the bit length of a rational's numerator or denominator, whichever is longer."""
    return int(max(abs(number.p), number.q).bit_length())


def _check_bits(bits: Formula) -> None:
    if bits > MAX_BITS:
        raise LimitError(f"a number or a power in a formula passes the limit of {MAX_BITS:,} bits")
