"""Rewriting an independence given a score, such as `Y(a) ⫫ A | e(X)`, as equations.

The core language conditions an independence only on variables, and a score is a function of them.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

from causalsym.syntax.glued import split_subscript
from causalsym.syntax.names import Names
from causalsym.syntax.source import CLOSING, OPENING, ParseFault, Token
from causalsym.syntax.trees import Branch, bare_word, first_token


def as_equation(tokens: list[Token]) -> list[Token] | None:
    """Rewrite `L ⫫ R | G` as `P(L | R, G) = P(L | G)` if G has a score; otherwise return None."""
    tokens = _unbracketed(tokens)
    outer = [token.type * (not depth) for token, depth in zip(tokens, _depths(tokens), strict=True)]
    if "⫫" not in outer or "|" not in outer[(sign := outer.index("⫫")) :]:
        return None
    bar = outer.index("|", sign)
    parts = tokens[:sign], tokens[sign + 1 : bar], tokens[bar + 1 :]
    left, right, given = map(_unbracketed, parts)
    if not any(token.type in ("FUNCTION", "NAMED", "|") for token in given):
        return None
    for part in (left, right):
        if any(t.type == "=" and not d for t, d in zip(part, _depths(part), strict=True)):
            raise ParseFault(
                part[0], "an independence is about every value, so name the variable alone"
            )

    def made(*kinds: str) -> list[Token]:
        return [replace(tokens[sign], type=kind, text=kind) for kind in kinds]

    def chance(*conditions: Token) -> list[Token]:
        inside = [replace(token) for token in (*left, *made("|"), *conditions)]
        return [*made("PROBABILITY", "("), *inside, *made(")")]

    return [*chance(*right, *made(","), *given), *made("="), *chance(*given)]


def _depths(tokens: list[Token]) -> list[int]:
    """Return the number of brackets that are open after each token."""
    return list(accumulate((token.type in OPENING) - (token.type in CLOSING) for token in tokens))


def _unbracketed(tokens: list[Token]) -> list[Token]:
    """Return the tokens without a pair of brackets that encloses them all."""
    is_whole = len(tokens) > 2 and all(_depths(tokens)[:-1]) and tokens[-1].type in CLOSING
    return tokens[1:-1] if is_whole else tokens


def with_consequences(equation: Branch, names: Names) -> Iterator[Branch]:
    """Yield the tree from `as_equation`, then what it implies for each potential outcome in it.

    These are the equations for that outcome's own probability and mean, which proofs need.
    """
    yield equation
    more, sign, fewer, _ = equation.children
    head, _, left, conditions = more.children
    given = fewer.children[3].children
    right = conditions.children[: -len(given)]
    for side, other in ((left.children, right), (right, left.children)):
        for item in side:
            word, variable = first_token(item), item.children[0]
            parts = split_subscript(names, word)
            if item.data != "event" or (bare_word(variable) and not parts):
                continue
            name, _ = names.require(parts[0] if parts else word)
            has_words = str in map(type, names.levels.get(name, ()))
            terms = {"probability": Branch("events", [item])}
            terms |= {"expectation": variable} if names.has_means and not has_words else {}
            for kind, about in terms.items():
                first, second = (
                    Branch(kind, [head, None, about, Branch("conditions", listed)])
                    for listed in ([*other, *given], given)
                )
                yield Branch("equality", [first, sign, second, None])
