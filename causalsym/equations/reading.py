"""Reading structural equations from text or from sympy. Nothing in a text is ever run as code."""

from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import cache
from importlib.resources import files
from math import isfinite
from numbers import Rational, Real
from typing import Any

import sympy
from lark import Lark, Token, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from causalsym.equations.algebra import MEAN, Algebra, Formula
from causalsym.errors import LimitError, ModelError, error_at

MAX_CHARACTERS = 1_000_000

_FUNCTIONS = {
    "exp": sympy.exp,
    "log": sympy.log,
    "ln": sympy.log,
    "sqrt": sympy.sqrt,
    "abs": sympy.Abs,
}
_EXTREMES = {"min": sympy.Min, "max": sympy.Max}


def as_equations(equations: Any) -> Iterator[tuple[str, Formula]]:
    """Yield (variable, formula) from text, a mapping, or a list of texts or `sympy.Eq`."""
    if isinstance(equations, Mapping):
        equations = equations.items()
    single = isinstance(equations, str) or not isinstance(equations, Iterable)
    for equation in [equations] if single else equations:
        match equation.args if isinstance(equation, sympy.Eq) else equation:
            case str(text):
                for name, formula in _parse(text, "equations"):
                    yield name, _require_supported(formula, f"the equation of {name}")
            case (str() | sympy.Symbol() as name, formula):
                yield str(name), as_formula(formula, f"the equation of {name}")
            case _:
                raise ModelError(
                    'an equation is text such as "Y = b*X + U_y", or a sympy.Eq with one '
                    f"symbol on the left; not {equation!r:.60}"
                )


def as_formula(value: Any, place: str) -> Formula:
    """Convert text, a number or a sympy formula to a checked formula; `place` names it in errors.

    A float is read as the decimal that it prints as.
    """
    if isinstance(value, str):
        return _require_supported(read_formula(value), place)
    if isinstance(value, sympy.Expr):
        return _require_supported(Algebra().apply(sympy.Add, [value]), place)
    if isinstance(value, Rational):
        return Algebra().apply(sympy.Rational, [int(value.numerator), int(value.denominator)])
    if isinstance(value, (Real, Decimal)) and isfinite(value):
        return read_formula(str(value))
    raise ModelError(f"{place} must be a number, text or a sympy formula, not {value!r:.60}")


def read_formula(text: str) -> Formula:
    """Parse the text of one formula, such as `b*X + U_y`, to sympy."""
    return _parse(text.strip(), "formula")


def _require_supported(formula: Formula, place: str) -> Formula:
    """Return `formula`, or raise a `ModelError` if it is undefined or has an unsupported part."""
    for part in sympy.preorder_traversal(formula):
        if part in (sympy.zoo, sympy.nan):
            raise ModelError(f"{place} is undefined: it divides by 0, or takes log(0)")
        if part.func == MEAN:
            raise ModelError(f"{place} has a function called E, which stands for a mean here")
        # Substitution cannot reach into these safely.
        binds = hasattr(part, "bound_symbols") or isinstance(part, sympy.Derivative)
        if binds or hasattr(part, "pspace"):
            raise ModelError(
                f"{place} holds a {type(part).__name__}: write it out in plain symbols"
            )
    return formula


def _parse(text: str, start: str) -> Any:
    """Parse `text` to one formula, or to (name, formula) pairs if `start` is "equations"."""
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"the equations pass the limit of {MAX_CHARACTERS:,} characters")
    text = text.removeprefix("\ufeff")
    try:
        tree = _parser().parse(text, start)
    except UnexpectedInput as error:
        position, message = _describe_syntax_error(error, text)
        raise error_at(text, position, message) from None
    build = _Builder(text)
    done: dict[int, Any] = {}
    for node in tree.iter_subtrees():
        parts = [child if isinstance(child, Token) else done[id(child)] for child in node.children]
        done[id(node)] = getattr(build, node.data)(*parts)
    return done[id(tree)]


@cache
def _parser() -> Lark:
    grammar = files("causalsym_grammar").joinpath("equations.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", start=["equations", "formula"], maybe_placeholders=False)


def _describe_syntax_error(error: UnexpectedInput, text: str) -> tuple[int, str]:
    """Return the position of a parser's error, and a message for the user."""
    if isinstance(error, UnexpectedCharacters):
        return error.pos_in_stream or 0, f"{error.char!r} has no meaning in an equation"
    assert isinstance(error, UnexpectedToken)
    position = len(text) if error.token.type == "$END" else error.token.start_pos or 0
    if "NUMBER" in error.expected:
        return position, "expected a number, a name or an opening bracket"
    if "NAME" in error.expected or "EQUAL" in error.expected:
        return position, "expected an equation such as Y = b*X + U_y"
    if error.token.type in ("NAME", "NUMBER", "LPAR"):
        return position, "expected an operator; a product needs its *, as in 2*X"
    return position, "expected an operator, or brackets that match"


class _Builder:
    """Builds sympy formulas from a parse tree, with one method for each rule of the grammar."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._apply = Algebra().apply

    def equations(self, *equations: tuple[str, Formula]) -> tuple[tuple[str, Formula], ...]:
        return equations

    def equation(self, name: Token, formula: Formula) -> tuple[str, Formula]:
        return name.strip('"'), formula

    def formula(self, formula: Formula) -> Formula:
        return formula

    def sum(self, first: Formula, *rest: Any) -> Formula:
        return self._apply(sympy.Add, [first, *map(self.signed, rest[::2], rest[1::2])])

    def product(self, first: Formula, *rest: Any) -> Formula:
        factors = [
            factor if sign.type == "TIMES" else self.power(factor, sympy.S.NegativeOne)
            for sign, factor in zip(rest[::2], rest[1::2], strict=True)
        ]
        return self._apply(sympy.Mul, [first, *factors])

    def signed(self, sign: Token, operand: Formula) -> Formula:
        return operand if sign.type == "PLUS" else -operand

    def power(self, base: Formula, exponent: Formula) -> Formula:
        return self._apply(sympy.Pow, [base, exponent])

    def number(self, token: Token) -> Formula:
        digits, _, exponent = token.lower().partition("e")
        if len(digits) > 1000 or len(exponent) > 4:
            raise error_at(self._text, token.start_pos or 0, "this number is too long", LimitError)
        return self._apply(sympy.Rational, Fraction(token).as_integer_ratio())

    def name(self, token: Token) -> Formula:
        return sympy.Symbol(token.strip('"'))

    def call(self, token: Token, *operands: Formula) -> Formula:
        name = token.strip('"')
        if name.lower() in _FUNCTIONS and len(operands) > 1:
            message = f"{name} takes one argument"
            raise error_at(self._text, token.start_pos or 0, message)
        known = (_FUNCTIONS | _EXTREMES).get(name.lower())
        return self._apply(known or sympy.Function(name), operands)
