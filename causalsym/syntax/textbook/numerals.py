"""Refusing numerals that their neighbours make ambiguous."""

import re
from collections.abc import Sequence

from causalsym.syntax.names import Names
from causalsym.syntax.source import CLOSING, Token, clipped, two_readings

_FRACTION = re.compile(r"[{]*frac[{]9[}][{]9[}]")
_SHORT_EXPONENT = re.compile(r"([0-9.]+)([eE])([-+][0-9])")


def refuse_unclear_numerals(tokens: Sequence[Token], names: Names) -> None:
    """Refuse `2\\frac{1}{2}`, `P(y).2`, `1,000`, and `2e-1` beside a variable E."""
    for at, token in enumerate(tokens):
        if token.form != "numeral" or names.knows(token.text):
            continue
        text, before = clipped(token.text), tokens[at - 1].type if at else ""
        if text[0] == "." and before in ("WORD", *CLOSING):
            raise two_readings(token, f"{text} after a factor", f"* 0{text}", f"* {text[1:]}")
        is_joined = before == "," and tokens[at - 1].end == token.start
        if is_joined and re.fullmatch("0[0-9]{2}", text) and tokens[at - 2].form == "numeral":
            first = clipped(tokens[at - 2].text)
            raise two_readings(token, f"{first},{text}", first + text, f"{first}, {text}")
        if (found := _SHORT_EXPONENT.fullmatch(text)) and _is_name(found[2], names):
            padded = f"{text[:-1]}0{text[-1]} (one number)"
            raise two_readings(token, text, " ".join(found.groups()), padded)
        ahead = tokens[at + 1 : at + 10]
        if text.isdigit() and before != "_" and _FRACTION.match("".join(map(_shape, ahead))):
            top, bottom = [clipped(t.text) for t in ahead if t.form == "numeral"][:2]
            part = rf"\frac{{{top}}}{{{bottom}}}"
            raise two_readings(token, text + part, rf"{text} \cdot {part}", f"({text} + {part})")


def _is_name(letter: str, names: Names) -> bool:
    return names.has(letter) or names.is_known(letter) or letter in names.letters


def _shape(token: Token) -> str:
    """Return "9" for a whole number and the token's type otherwise, for matching `_FRACTION`."""
    return "9" if token.form == "numeral" and token.text.isdigit() else token.type
