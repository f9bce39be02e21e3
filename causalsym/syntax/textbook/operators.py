"""Spelling out shorthand around operators, and helpers for editing lists of tokens.

Examples of the shorthand are `\\sum_{z=0}^1`, `E_X E[Y | X]`, `P^{do(x)}(y)` and `|a - b|`.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from unicodedata import normalize

from causalsym.syntax.names import Names, is_greek
from causalsym.syntax.source import CLOSING, OPENING, ParseFault, Token, two_readings
from causalsym.syntax.textbook.numerals import refuse_unclear_numerals

_ENDS_TERM = ("+", "-", "=", "RELATION", ",", "|", *CLOSING)
_BEFORE_TERM = ("+", "-", "*", "SLASH", "=", "RELATION", *OPENING)
_STARTS_EVENT = [[head, bracket] for head in ("WORD", "PROBABILITY") for bracket in "([{"]
_COEFFICIENTS = re.compile(r"([0-9]+(?:\.[0-9]+)?)?([a-zα-ω]{0,3})(Var|Cov|Pr)")
_POPULATION = ("sp", "pop", "P")
_LONGEST_BRACKET = 400


def expand_operators(tokens: list[Token], names: Names) -> list[Token]:
    """Apply every rewrite of this module, so that sums have no limits and each E has brackets."""
    tokens = _with_d_outside(_with_hats(_without_population(tokens, names), names), names)
    tokens = _expand_absolute_values(
        _with_do_inside(_bracket_bare_means(_bracket_absolute_means(tokens, names), names)), names
    )
    tokens = _split_coefficients(_with_braced_fractions(tokens), names)
    refuse_unclear_numerals(tokens, names)
    _mark_functions(tokens, names)
    found: list[Token] = []
    closers: set[int] = set()
    at = 0
    while at < len(tokens):
        token, at = tokens[at], at + 1
        found.append(token)
        if token.type == "SUM" and (end := _end_of_limits(tokens, at, names)):
            found += *tokens[at : at + 3], replace(tokens[end - 1], type="}", text="}")
            at = end
        elif (
            (token.type == "EXPECTATION" or token.text[:1] == "E")
            and (inner := _after_mean(tokens, at - 1))
            and (end := _end_of_mean(tokens, inner, inner > at or "_" in token.text))
        ):
            if names.has("E") or (
                token.form == "bare" and token.text == tokens[inner - 1].text == "E"
            ):
                continue  # It may be a variable.
            found += *tokens[at:inner], replace(token, type="[", text="[", form="other")
            closers.add(end)
            at = inner
        if at in closers:
            found.append(replace(token, type="]", text="]", form="other"))
    return found


def _split_coefficients(tokens: list[Token], names: Names) -> list[Token]:
    """Rewrite `2abCov(...)` as `2 a b Cov(...)`, where a and b are known, and so for Var and Pr."""
    found: list[Token] = []
    for at, token in enumerate(tokens):
        glued = token.form == "bare" and _COEFFICIENTS.fullmatch(token.text)
        is_applied = _type(tokens, at + 1) in OPENING and not names.is_known(token.text)
        if not (glued and is_applied and all(names.is_known(x) or is_greek(x) for x in glued[2])):
            found.append(token)
        else:
            start = token.start
            for text in filter(None, (glued[1], *glued[2], glued[3])):
                form = "numeral" if text == glued[1] else "bare"
                found.append(Token("WORD", text, start, start + len(text), form=form))
                start += len(text)
            found[-1].marks = token.marks
    return found


def _bracket_absolute_means(tokens: list[Token], names: Names) -> list[Token]:
    """Rewrite `E|Y - X|` as `E[|Y - X|]`, where no power or factor follows."""
    tokens = list(tokens)
    for at in range(len(tokens) - 4, -1, -1):
        head = tokens[at]
        if tokens[at + 1].type != "|" or _after_mean(tokens, at) != at + 1:
            continue
        is_mean = head.type == "EXPECTATION" or (head.spelled == "E" and not names.has("E"))
        end = _outer_bar(tokens, at + 2) + 1
        if is_mean and end > at + 3 and _type(tokens, end) in ("", *_ENDS_TERM):
            opening, closing = new_tokens(tokens[at + 1], "["), new_tokens(tokens[end - 1], "]")
            tokens[at + 1 : end] = *opening, *tokens[at + 1 : end], *closing
    return tokens


def _with_braced_fractions(tokens: list[Token]) -> list[Token]:
    """Rewrite `\\frac12` as `\\frac{1}{2}`."""
    found: list[Token] = []
    for token in tokens:
        if found and found[-1].type == "frac" and re.fullmatch("[0-9]{2}", token.spelled):
            for digit in token.text:
                found += (
                    *new_tokens(token, "{"),
                    replace(token, text=digit),
                    *new_tokens(token, "}"),
                )
        else:
            found.append(token)
    return found


def _without_population(tokens: list[Token], names: Names) -> list[Token]:
    """Rewrite `E_{sp}[Y]` and `E_P[Y]` as `E[Y]`, unless the header defines that subscript."""
    tokens = list(tokens)
    for at in range(len(tokens) - 2, -1, -1):
        if tokens[at + 1].text != "_":
            continue
        head = tokens[at]
        is_head = head.type in ("EXPECTATION", "PROBABILITY") or (
            head.text in ("E", "P", "V", "Var", "Cov") and not names.has(head.text)
        )
        if is_head and (end := end_at(tokens, at + 2)):
            label = "".join(t.spelled for t in tokens[at + 2 : end] if t.type not in ("{", "}"))
            is_taken = names.is_known(f"{head.text}_{label}") or names.has(label)
            if label in _POPULATION and not (is_taken or names.is_known(label)):
                del tokens[at + 1 : end]
    return tokens


def _with_hats(tokens: list[Token], names: Names) -> list[Token]:
    """Among conditions, rewrite Pearl's `x̂` as `\\hat{x}`, and `\\hat{x}_1` as `\\hat{x_1}`."""
    tokens = list(tokens)
    for at in range(len(tokens) - 1, 0, -1):
        first = tokens[at]
        if tokens[at - 1].type not in ("|", ","):
            continue
        if first.form == "bare" and not (first.text.isascii() or names.is_known(first.text)):
            letter, hat, rest = normalize("NFD", first.text).partition("\u0302")
            if hat and letter.islower() and names.knows(letter + rest):
                do = replace(first, type="do", text=r"\hat", form="other", marks="")
                word = replace(first, text=letter + rest)
                tokens[at : at + 1] = do, *new_tokens(first, "{"), word, *new_tokens(first, "}")
        elif first.type == "do" and [t.text for t in tokens[at + 1 : at + 5 : 2]] == ["{", "}"]:
            end = end_at(tokens, at + 5) if _text(tokens, at + 4) == "_" else 0
            digits = "".join(t.spelled for t in tokens[at + 5 : end] if t.type == "WORD")
            if digits.isdigit() and names.has(text := f"{tokens[at + 2].text}_{digits}"):
                word = replace(tokens[at + 2], text=text, end=tokens[end - 1].end)
                tokens[at + 2 : end] = word, *new_tokens(word, "}")
    return tokens


def _with_d_outside(tokens: list[Token], names: Names) -> list[Token]:
    """After an integral sign, rewrite `F(dx | w)` as `dF(x | w)`."""
    tokens = list(tokens)
    first = next((at for at, token in enumerate(tokens) if token.type == "INTEGRAL"), len(tokens))
    for at in range(len(tokens) - 3, first, -1):
        head, bracket, word = tokens[at : at + 3]
        if head.text not in ("F", "P") or bracket.type != "(" or word.form == "quoted":
            continue
        d = replace(word, text="d", marks="", form="whole")
        if word.text == "d" and _type(tokens, at + 3) == "WORD":
            tokens[at : at + 3] = d, head, bracket
        elif re.fullmatch("d[a-z]", word.text) and not names.has(word.text):
            tokens[at : at + 3] = d, head, bracket, replace(word, text=word.text[1])
    return tokens


def _mark_functions(tokens: list[Token], names: Names) -> None:
    """Read `V(X)` as a variance, and doubt `H(X)`, where nothing shows V or H to be a variable."""
    for at, (word, bracket) in enumerate(pairwise(tokens)):
        name = word.text
        if not (word.type == "WORD" and len(name) == 1 and name.isupper() and name not in "EPI"):
            continue
        is_used = name in names.unapplied or name in names.definitions or names.has(name)
        if is_used or word.form == "quoted" or bracket.type not in ("(", "[", "{"):
            continue
        inside = [token.type for token in tokens[at + 2 : end_at(tokens, at + 1)]]
        if name == "V" and not word.marks and not names.has("Var"):
            word.text = "Var"
        elif {*inside[:-1]} <= {"WORD", ",", "|"}:
            lines = f"let: {name}(X) = ... (a function)", f"variables: {name} (a potential outcome)"
            names.doubt(two_readings(word, f"{name}(...)", *lines))


def _bracket_bare_means(tokens: list[Token], names: Names) -> list[Token]:
    """Rewrite `EY`, `E Y(1)` and `EY^0` with brackets, where no other factor may be in the mean."""
    tokens = list(tokens)
    for at in range(len(tokens) - 1, -1, -1) if not names.has("E") else ():
        if (word := tokens[at]).text[:1] != "E":
            continue
        before = [token.type for token in tokens[max(at - 2, 0) : at]]
        is_listed = before[-1:] in ([","], ["|"], ["_"]) or before in _STARTS_EVENT
        if word.type != "WORD" or word.form == "quoted" or word.marks or is_listed:
            continue
        if word.text == "E" and word.form != "bare" and _type(tokens, at + 1) == "WORD":
            variable, rest = tokens[at + 1], at + 2
        elif not (names.has(word.text) or names.is_known(word.text)):
            variable, rest = replace(word, text=word.text[1:], start=word.start + 1), at + 1
        else:
            continue
        name, end = variable.text.partition("_")[0], rest
        if not (name in names.letters or (name[:1].isupper() and names.has(name))):
            continue
        while _type(tokens, end) in ("_", "_<", "(") and (after := _end_of_world(tokens, end)):
            end = after
        ahead = [token.text for token in tokens[end : end + 3] if token.type != "SLASH"]
        is_before_mean = ahead[:2] == ["E", "["]
        if is_before_mean or _type(tokens, end) in ("", *_ENDS_TERM):
            head = replace(word, text="E", end=word.start + 1)
            inside = variable, *tokens[rest:end]
            tokens[at:end] = (
                head,
                *new_tokens(head, "["),
                *inside,
                *new_tokens(tokens[end - 1], "]"),
            )
    return tokens


def _end_of_world(tokens: Sequence[Token], at: int) -> int:
    """Return the end of a script or of `(1, m)` at `at`, or 0 if it may be a power or a factor."""
    end = end_at(tokens, at + (tokens[at].type == "_"))
    words = [token.text for token in tokens[at:end] if token.form == "numeral"]
    is_power = tokens[at].text == "^" and not {*words} <= {"0", "1"}
    is_factor = any(token.type in ("+", "-", "*", "SLASH", "|") for token in tokens[at:end])
    return 0 if is_power or is_factor else end


def new_tokens(beside: Token, *kinds: str) -> list[Token]:
    """Return new punctuation tokens of the types `kinds`, placed at `beside` in the text."""
    return [Token(kind, kind, beside.start, beside.end, form="other") for kind in kinds]


def _outer_bar(tokens: Sequence[Token], start: int) -> int:
    """Return the index of the next bar at the depth of `tokens[start]`, or 0 if there is none."""
    at = start
    while 0 < at < len(tokens) and tokens[at].type not in ("|", *CLOSING):
        at = end_at(tokens, at)
    return at if _type(tokens, at) == "|" else 0


def _type(tokens: Sequence[Token], at: int) -> str:
    return tokens[at].type if at < len(tokens) else ""


def _with_do_inside(tokens: list[Token]) -> list[Token]:
    """Rewrite `P^{do(x)}(y | w)` as `P(y | w, do(x))`, and likewise for a mean."""
    tokens = list(tokens)
    for at in range(len(tokens) - 4, 0, -1):
        if tokens[at].text == "^" and [t.text for t in tokens[at + 1 : at + 4]] == ["{", "do", "("]:
            bracket = end_at(tokens, at + 1)
            if bracket and _type(tokens, bracket) in OPENING and (end := end_at(tokens, bracket)):
                sign = new_tokens(tokens[at], "," if _outer_bar(tokens, bracket + 1) else "|")
                do = tokens[at + 2 : bracket - 1]
                tokens[at : end - 1] = *tokens[bracket : end - 1], *sign, *do
    return tokens


def _expand_absolute_values(tokens: list[Token], names: Names) -> list[Token]:
    """Rewrite `|a|` as `max(a, -(a))`. An opening bar stands only at the start of a term."""
    tokens = list(tokens)
    for at in range(len(tokens) - 1, -1, -1):
        opens = tokens[at].type == "|" and (not at or tokens[at - 1].type in _BEFORE_TERM)
        if opens and (end := _outer_bar(tokens, at + 1)) > at + 1:
            bar, inside = tokens[at], tokens[at + 1 : end]
            names.expansion.spend(len(inside))
            first = [replace(bar, type="OPERATION", text="max"), *new_tokens(bar, "("), *inside]
            second = [
                *new_tokens(bar, ",", "-", "("),
                *map(replace, inside),
                *new_tokens(bar, ")", ")"),
            ]
            tokens[at : end + 1] = *first, *second
    return tokens


def end_at(tokens: Sequence[Token], at: int) -> int:
    """Return the index after the word or the bracket at `tokens[at]`; 0 if its end is too far."""
    depth = 0
    for place in range(at, min(len(tokens), at + _LONGEST_BRACKET)):
        depth += (tokens[place].type in OPENING) - (tokens[place].type in CLOSING)
        if depth <= 0:
            return place + 1
    return 0


def _text(tokens: Sequence[Token], at: int) -> str:
    return tokens[at].text if at < len(tokens) else ""


def _limits_at(tokens: Sequence[Token], at: int) -> tuple[list[str], int]:
    """Return the levels that `_{z=0}^1` or `_{z \\in \\{0, 1\\}}` lists at `at`, and its end."""
    types = [token.type for token in tokens[at : at + 4]]
    if types[:3] != ["_", "{", "WORD"] or types[3:] not in (["="], ["in"]):
        return [], 0
    end = end_at(tokens, at + 1)
    if any(t.text == "^" for t in tokens[at:end]):
        return [], 0
    listed = [t.spelled for t in tokens[at + 4 : end] if t.type not in ("{", "}", ",")]
    if _text(tokens, end) == "^" and (after := end_at(tokens, end + 1)):
        ends = listed + [t.spelled for t in tokens[end + 1 : after] if t.type not in "{}"]
        is_range = len(ends) == 2 and all(x.isascii() and x.isdigit() and len(x) < 3 for x in ends)
        listed, end = [*map(str, range(int(ends[0]), int(ends[1]) + 1))] if is_range else [], after
    return listed, end


def _end_of_limits(tokens: Sequence[Token], at: int, names: Names) -> int:
    """Check a sum's limits against the declared levels, and return their end; 0 if it has none.

    If the limits list only some of the levels, those are stored in the token of the index.
    """
    listed, end = _limits_at(tokens, at)
    if len(listed) < 2 or not (found := names.find(index := tokens[at + 2])):
        return 0
    name = _variable_given(index, tokens[end:], names) or found[0]
    declared = [*map(str, names.levels.get(name, ()))]
    if any(token.text == "^" for token in tokens[at:end]):
        ends = int(listed[0]), int(listed[-1])
        numbers = (x for x in names.levels.get(name, ()) if not isinstance(x, str))
        listed += [str(x) for x in numbers if ends[0] < x < ends[1] and str(x) not in listed]
    if {*listed} < {*declared} and len({*listed}) == len(listed):
        index.levels = tuple(listed)
    elif sorted(listed) != sorted(declared):
        line = f"levels: {name} = {', '.join(listed)}"
        advice = f"if these are all, write  {line}; or " * (name not in names.levels)
        advice += "list all its levels on a levels: line"
        raise ParseFault(index, f"a sum runs over every level, or some declared levels; {advice}")
    return end


def _variable_given(index: Token, body: Sequence[Token], names: Names) -> str | None:
    """Return the first variable set equal to `index`, as X in `\\sum_{k=1}^3 P(X=k)`, or None."""
    for name, sign, value in zip(body, body[1:], body[2:], strict=False):
        if sign.type == "=" and value.key == index.key and not names.knows(index.text):
            found = names.matches(name.text.removesuffix("_i")) if name.type == "WORD" else ()
            return found[0] if found else None
    return None


def _after_mean(tokens: Sequence[Token], at: int) -> int:
    """Return the index after an E at `tokens[at]` and its subscript, or 0 if no E stands there."""
    if at >= len(tokens) or tokens[at].form == "quoted":
        return 0
    if tokens[at].type != "EXPECTATION" and tokens[at].text.partition("_")[0] != "E":
        return 0
    return end_at(tokens, at + 2) if _text(tokens, at + 1) == "_" else at + 1


def _end_of_mean(tokens: Sequence[Token], at: int, or_chance: bool) -> int:
    """Return the end of an `E[...]` at `at` that no factor follows, or else 0.

    With `or_chance`, a `P(...)` counts too.
    """
    is_chance = or_chance and (_text(tokens, at) == "P" or _type(tokens, at) == "PROBABILITY")
    bracket = at + 1 if is_chance else _after_mean(tokens, at)
    if not (bracket and bracket < len(tokens) and tokens[bracket].type in OPENING):
        return 0
    end = end_at(tokens, bracket)
    return end if end == len(tokens) or tokens[end].type in _ENDS_TERM else 0
