"""Rewriting the tokens of assumptions that use `:=`, an implication, an interval or a certainty.

The results are plain equations and inequalities, which the grammar can parse.
"""

from dataclasses import replace

from causalsym.syntax.brackets import OPERATORS
from causalsym.syntax.scanning import sign_of
from causalsym.syntax.source import ParseFault, Token
from causalsym.syntax.textbook.operators import end_at, new_tokens

_IF = ("if", "when", "whenever")
_DENIED = {"<": ">=", ">": "<=", "<=": ">", ">=": "<"}


def as_statement(tokens: list[Token]) -> list[Token]:
    """Rewrite `Y := X + U` as an equation, and `A ⇒ L >= R` as `1[A] * (L - (R)) >= 0`."""
    tokens = _without_interval(_with_arrow(_without_certainty(tokens)))
    outer, at = list[int](), 0
    while at < len(tokens) and tokens[at].text != "where":
        outer.append(at)
        at = end_at(tokens, at) or len(tokens)
    tokens = [
        replace(token, type="=", text="=") if token.type == ":=" and place in outer else token
        for place, token in enumerate(tokens)
    ]
    if (cut := next((place for place in outer if tokens[place].type == "⇒"), None)) is None:
        return tokens
    arrow = tokens[cut]
    after = [p for p in outer if p > cut and tokens[p].type in ("=", "RELATION", "⇒", "⫫", ",")]
    if not cut or len(after) != 1 or tokens[after[0]].type in ("⇒", "⫫", ","):
        raise ParseFault(arrow, "an implication is written as in  T = 1 => Y(1) >= Y(0)")
    left, sign, right = tokens[cut + 1 : after[0]], tokens[after[0]], tokens[after[0] + 1 :]
    if sign_of(sign) not in ("=", "<=", ">="):
        raise ParseFault(sign, "an implication ends in an equation, or an inequality with <= or >=")
    when = *new_tokens(arrow, "INDICATOR", "["), *tokens[:cut], *new_tokens(arrow, "]", "*", "(")
    gap = *left, *new_tokens(sign, "-", "("), *right, *new_tokens(tokens[-1], ")", ")")
    if sign.type == "=" and _is_variable_or_number(left) and _is_variable_or_number(right):
        # As an event, the equation lets one variable stand for the other in a probability.
        one = Token("WORD", "1", sign.start, sign.end, form="numeral")
        same = *new_tokens(sign, "INDICATOR", "["), *left, replace(sign), *right
        gap = one, *new_tokens(sign, "-"), *same, *new_tokens(tokens[-1], "]", ")")
    return [*when, *gap, sign, Token("WORD", "0", sign.start, sign.end, form="numeral")]


def refuse_lists(tokens: list[Token]) -> None:
    """Refuse a relation with a list, such as `0 <= Y(0), Y(1) <= 1` or `Y(d) ∈ {0, 1}`."""
    at = 0
    while at < len(tokens) and tokens[at].text != "where":
        if tokens[at].type == "," and at + 1 < len(tokens) and tokens[at + 1].text != "where":
            advice = "give each its own line, or use a symbol, as in  0 <= Y(a) <= 1"
            raise ParseFault(tokens[at], f"a relation is about one thing; {advice}")
        if tokens[at].type == "in" and tokens[-1].type == "}":
            advice = "they hold for its potential outcomes too"
            raise ParseFault(tokens[at], f"list values on a line  levels: Y = 0, 1; {advice}")
        at = end_at(tokens, at) or len(tokens)


def _without_certainty(tokens: list[Token]) -> list[Token]:
    """Rewrite `P(D(1) >= D(0)) = 1`, or `P(D(1) < D(0) | X) = 0`, as `D(1) >= D(0)`."""
    texts = [token.text for token in tokens]
    is_chance = tokens[0].type == "PROBABILITY" or texts[0] in ("P", "Pr")
    if not is_chance or texts[-2:] not in (["=", "0"], ["=", "1"]):
        return tokens
    event = tokens[2:-3] if end_at(tokens, 1) == len(tokens) - 2 else []
    if [token.type for token in event[-2:]] == ["|", "WORD"] and event[-1].text.isupper():
        event = event[:-2]
    at = next((at for at, token in enumerate(event) if token.type == "RELATION"), 0)
    sides = event[:at], event[at + 1 :]
    if not all(_is_variable_or_number(s) and s[0].text[0].isupper() for s in sides):
        return tokens
    if (sign := sign_of(event[at])) not in _DENIED:
        return tokens
    return [
        *sides[0],
        replace(event[at], text=_DENIED[sign] if texts[-1] == "0" else sign),
        *sides[1],
    ]


def _without_interval(tokens: list[Token]) -> list[Token]:
    """Rewrite `Y(1) ∈ [a, b]` as `a <= Y(1) <= b`."""
    sign = next((at for at, token in enumerate(tokens[:-1]) if token.type == "in"), 0)
    if not sign or tokens[sign + 1].type != "[" or end_at(tokens, sign + 1) != len(tokens):
        return tokens
    comma = sign + 2
    while comma < len(tokens) and tokens[comma].type != ",":
        comma = end_at(tokens, comma) or comma + 1
    if tokens[-1].type != "]" or comma == len(tokens) or not _is_one_side(tokens[:sign]):
        return tokens
    below, above = (replace(tokens[sign], type="RELATION", text="<=") for _ in range(2))
    return [*tokens[sign + 2 : comma], below, *tokens[:sign], above, *tokens[comma + 1 : -1]]


def _is_one_side(tokens: list[Token]) -> bool:
    """Whether the tokens have no relation, arrow or comma outside brackets."""
    at = 0
    while at < len(tokens) and tokens[at].type not in ("=", ":=", "RELATION", "⇒", "⫫", ","):
        at = end_at(tokens, at) or at + 1
    return at == len(tokens)


def _with_arrow(tokens: list[Token]) -> list[Token]:
    """Rewrite `B if A` and `if A then B` as `A ⇒ B`."""
    words = [token.text.strip().lower() if token.type == "WORD" else "" for token in tokens]
    cuts = [at for at, word in enumerate(words) if word in (*_IF, "then")]
    if len(cuts) == 2 and cuts[0] == 0 and words[0] in _IF and words[cuts[1]] == "then":
        when, claim = tokens[1 : cuts[1]], tokens[cuts[1] + 1 :]
    elif len(cuts) == 1 and words[cuts[0]] in _IF:
        claim, when = tokens[: cuts[0]], tokens[cuts[0] + 1 :]
    else:
        return tokens
    when, claim = (part[:-1] if part and part[-1].type == "," else part for part in (when, claim))
    if not all(any(t.type in ("=", "RELATION") for t in part) for part in (when, claim)):
        return tokens
    return [*when, replace(tokens[cuts[-1]], type="⇒"), *claim]


def _is_variable_or_number(side: list[Token]) -> bool:
    """Whether one side of an equation is a single variable, such as `Y(1)`, or a number."""
    if not side or side[0].type != "WORD" or side[0].text[:1] in "EP":
        return False
    at = 1
    while 0 < at < len(side) and side[at].type in ("_", "_<", "("):
        at = end_at(side, at + (side[at].type == "_"))
    is_plain = all(token.type not in OPERATORS for token in side)
    return at == len(side) and is_plain and not side[0].text[:1].islower()
