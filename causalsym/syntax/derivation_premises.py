"""The `levels:` and `monotone:` lines of a derivation file."""

import re
from collections.abc import Iterator
from itertools import pairwise
from math import isfinite

from causalsym.errors import ParseError
from causalsym.language.diagram import Diagram
from causalsym.language.terms import Level, as_level
from causalsym.syntax.derivation_layout import split_list
from causalsym.syntax.names import Names
from causalsym.syntax.scanning import scan
from causalsym.syntax.source import Misread, Token

_RESPELLED = re.compile(r""""(?:[^"\\]|\\.)*"|(?<!\w)'([^'"\\]*)'|(∈|\\in\b|(?<=[\w"'])\s+in\b)""")
_BETWEEN = (",", "[", "]", "{", "}", "(", ")", "RELATION")


def _tokens(text: str, names: Names) -> list[Token]:
    """With single quotes as double ones, "in" as `=`, and no brackets or commas."""
    text = _RESPELLED.sub(lambda m: f'"{m[1]}"' if m[1] else "=" if m[2] else m[0], text)
    return [t for t in scan(text, names.knows) if t.type not in _BETWEEN or t.text == "!="]


def read_levels(line: str, graph: Diagram | None) -> Iterator[tuple[str, tuple[Level, ...]]]:
    """`X = 0, 1; Y = low, high`. Numbers are sorted; words are given lowest first."""
    names = Names(graph)
    for text in split_list(line):
        try:
            tokens = _tokens(text, names)
            signs = [at for at, token in enumerate(tokens) if token.type in ("=", ":")]
            if not signs or not signs[0]:
                raise Misread(0, "levels are written X = 0, 1; Y = low, high")
            for sign, following in pairwise([*signs, len(tokens) + 1]):
                for word in tokens[0 if sign == signs[0] else sign - 1 : sign]:
                    yield names.variable(word), _levels(word, tokens[sign + 1 : following - 1])
        except Misread as fault:
            raise fault.within(text) from None


def _levels(name: Token, tokens: list[Token]) -> tuple[Level, ...]:
    levels: list[Level] = []
    for before, token in pairwise([name, *tokens]):
        if token.form == "numeral" and isfinite(float(token.text)):
            number = int(token.text) if token.text.isdigit() else as_level(float(token.text))
            levels.append(-number if before.type == "-" else number)  # type: ignore[operator]
        elif before.type == "-" or token.type not in ("WORD", "-") or token.form == "numeral":
            raise Misread(token, "a level is a number, a word, or text in double quotes")
        elif token.type == "WORD":
            levels.append(token.spelled)
    if not 2 <= len(set(levels)) == len(levels):
        raise Misread(name, f"list two or more different levels, as in {name.text} = 0, 1")
    return tuple(levels if any(isinstance(level, str) for level in levels) else sorted(levels))


def read_monotone(line: str, graph: Diagram | None) -> Iterator[tuple[str, str]]:
    """`X -> Y`, `(X, Y)` and `Y in X` all say that Y never falls as X rises."""
    names = Names(graph)
    for text in split_list(line):
        try:
            tokens = _tokens(text, names)
            words = {at: names.variable(t) for at, t in enumerate(tokens) if t.type == "WORD"}
        except Misread as fault:
            raise fault.within(text) from None
        signs = [at for at in range(len(tokens)) if at not in words]
        places = [(at - 1, at + 1) for at in signs] or [(at, at + 1) for at in words if at % 2 == 0]
        pairs = [(words.get(a, ""), words.get(b, "")) for a, b in places]
        backwards = bool(re.search(r"\sin\s", text))
        fits = all(tokens[at].type == ("=" if backwards else "->") for at in signs)
        if not fits or {at for pair in places for at in pair} != words.keys() or not pairs:
            raise ParseError("write X -> Y to say that Y never falls as X rises")
        for pair in pairs:
            if pair[0] == pair[1]:
                raise ParseError(f"{pair[0]} cannot be monotone in itself")
            yield (pair[1], pair[0]) if backwards else pair
