"""Structural equations from text. Nothing in the text is ever run as code."""

from fractions import Fraction
from functools import cache
from importlib.resources import files
from typing import Any

import sympy
from lark import Lark, Token, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from causalsym.api.equations_algebra import Algebra, Formula
from causalsym.errors import LimitError
from causalsym.formats.places import error_at

MAX_CHARACTERS = 1_000_000

_FUNCTIONS = {"exp": sympy.exp, "log": sympy.log, "sqrt": sympy.sqrt, "abs": sympy.Abs}
_EXTREMES = {"min": sympy.Min, "max": sympy.Max}


def read_equations(text: str) -> list[tuple[str, Formula]]:
    return list(_read(text, "equations"))


def read_formula(text: str) -> Formula:
    return _read(text.strip(), "formula")


def _read(text: str, start: str) -> Any:
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"the equations pass the limit of {MAX_CHARACTERS:,} characters")
    text = text.removeprefix("\ufeff")
    try:
        tree = _parser().parse(text, start)
    except UnexpectedInput as error:
        position, message = _explain(error, text)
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


def _explain(error: UnexpectedInput, text: str) -> tuple[int, str]:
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
    """One method for each rule of the grammar."""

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
        if name in _FUNCTIONS and len(operands) > 1:
            message = f"{name} takes one argument"
            raise error_at(self._text, token.start_pos or 0, message)
        return self._apply((_FUNCTIONS | _EXTREMES).get(name) or sympy.Function(name), operands)
