"""Refusing tokens that parse as a product or a condition, but that may mean something else.

Text copied from a PDF loses its superscripts, so `Y a` may be `Y^a` and `(A + B)2` a square. Where
the plain reading is likely, only a doubt is recorded.
"""

import re

from causalsym.syntax.brackets import (
    END,
)
from causalsym.syntax.cursor import Cursor, Frame
from causalsym.syntax.scanning import SPELLINGS
from causalsym.syntax.source import CLOSING, OPENING, ParseFault, Token, clipped, two_readings
from causalsym.syntax.textbook.arguments import (
    has_treatment_value,
    may_be_rule,
    summarize_bracket,
    variables_without_world,
)


def refuse_lookalikes(cursor: Cursor, token: Token, following: Token, frame: Frame) -> None:
    """Refuse a token that may not mean what it seems to, such as the 1 of `Y 1`."""
    if frame.owner and frame.owner != "do":
        _refuse_unmarked_intervention(cursor, token)
    if frame.of_effect and token.type == "RELATION":
        advice = "write out its means, as in  E[Y(A=1) - Y(A=0) | L > 1]"
        raise ParseFault(token, f"a named effect takes no inequality; {advice}")
    if token.form == "numeral" and token.type == "WORD" and frame.mode != "events":
        _refuse_lost_power(cursor, token, following)
    if following.type in ("(", "[") and (token.form == "greek" or token.type == "NAMED"):
        _refuse_function_of_sum(cursor, token, following)
    if token.type != "WORD" or following.type != "WORD" or frame.mode == "events":
        return
    first, second = clipped(token.spelled), clipped(following.spelled)
    if frame.mode == "mean" and token.marks.endswith("*") and following.start == token.end:
        product, marked = f"{first[:-1]} * {second}", f"{first} {second}"
        raise two_readings(token, first + second, product, marked)
    _refuse_lost_superscript(cursor, token, following, frame)
    if following.form == "numeral" and cursor.waiting[-2].type not in OPENING and not cursor.head:
        if token.form == "numeral" and not token.within:
            raise two_readings(token, f"{first} {second}", f"{first} * {second}", first + second)
        if frame.mode == "mean":
            product, level = f"{first} * {second}", f"{first}({second})"
            raise two_readings(token, f"{first} {second}", product, level)


def _refuse_function_of_sum(cursor: Cursor, name: Token, bracket: Token) -> None:
    """Refuse `σ(α + β X)` where σ is nowhere a plain factor, since it is likely a function.

    Declaring the letter as a number settles it, unless books mostly use it for a link or a density.
    """
    names, letter = cursor.names, name.text[0]
    if name.type == "NAMED":
        is_open = letter in "σφϕψ" and names.definition(name).is_parameter
    else:
        is_open = names.is_parameter(name)
    is_open = is_open and bool(cursor.inside(bracket).arithmetic)
    if is_open and letter in names.habits_around(cursor.text).before_brackets:
        product = f"{letter} * (...) (a product)"
        function = "p(X), with  parameters: p(X)  (a function of a sum is not read)"
        raise two_readings(name, f"{letter}(...)", product, function)


def _refuse_unmarked_intervention(cursor: Cursor, sign: Token) -> None:
    """Refuse or doubt `P(y | X := x)` and `P(y \\| x)`, which some books write for a `do`.

    Markdown escapes a plain bar in the same way, which is likely where the text has a `do`.
    """
    is_double_bar = (sign.type, sign.text) == ("|", r"\|")
    if not (is_double_bar or (sign.type == "=" and sign.text in SPELLINGS[":="].split())):
        return
    fault = two_readings(sign, f"{sign.text} here", "P(y | x)", "P(y | do(x))")
    habits = cursor.names.habits_around(cursor.text)
    is_escaped = habits.has_do or (cursor.names.is_derivation and not habits.has_single_bar)
    if not (is_double_bar and is_escaped):
        raise fault
    if habits.has_single_bar or not habits.has_do:
        cursor.names.doubt(fault)


def _refuse_lost_power(cursor: Cursor, number: Token, following: Token) -> None:
    """Refuse or doubt the 2 of `(A + B)2` and `E[Y] 2`, which a PDF gives for a square."""
    last = cursor.done[-1] if cursor.done else END
    is_typed = cursor.text[number.start : number.end].isdigit() and last.end <= number.start
    if last.type not in (")", "]") or cursor.after_sum or not is_typed:
        return
    text = clipped(number.text)
    fault = two_readings(number, f"{text} after a bracket", f"* {text}", f"^{text}")
    if last.end == number.start and following.type not in OPENING:
        raise fault
    cursor.names.doubt(fault)


def _refuse_lost_superscript(cursor: Cursor, name: Token, value: Token, frame: Frame) -> None:
    """Refuse or doubt `Y a=1` and `Y a`, which a PDF gives for `Y^{a=1}` and `Y^a`."""
    names, is_set = cursor.names, cursor.waiting[-2].type == "="
    if name.within or cursor.head or not (name.text[:1].isupper() and cursor.is_variable(name)):
        return
    if (
        not re.fullmatch("[a-z]_?[0-9]?", value.text)
        or not cursor.text[name.end : value.start].isspace()
    ):
        return
    is_arm = names.is_treatment(value.text) and not names.is_treatment(name.text)
    y, a = clipped(name.spelled), value.spelled
    world = f"{y}^{{{a}=...}}" if is_set else f"{y}^{a}"
    fault = two_readings(name, f"{y} {a}", f"{y} * {a}", world)
    if frame.opener == "COMPARED" and (is_set or is_arm):
        raise fault
    if is_arm:
        names.doubt(fault)


def refuse_world_of_factor(cursor: Cursor, bracket: Token) -> None:
    """Refuse `(Y - X)(0)` and `Y^2(a + δ)`, where the bracket may be an intervention."""
    if not cursor.done or cursor.done[-1].type not in ("POWER", "EXPONENT", "NAMED", *CLOSING):
        return
    names, inside = cursor.names, cursor.inside(bracket)
    variables, is_name = variables_without_world(cursor.done, names)
    if not variables or not (tokens := cursor.bracket_tokens()):
        return
    held, touches = summarize_bracket(tokens, names), cursor.touches(cursor.done[-1], bracket)
    if not inside.arithmetic:
        is_lone = len(tokens) == 3 and not held.terms
        is_value = (is_lone or inside.equals) and not (held.variables or held.symbols)
        is_value |= is_lone and any(map(names.is_treatment, held.variables | held.symbols))
        is_value |= is_lone and touches and bool(held.symbols)
        is_value |= touches and len(tokens) == 4 and tokens[1].type == "-"
    elif is_name or not held.operates:
        is_value = touches and any(may_be_rule(v, held, names) for v in variables)
    else:
        is_value = touches and not (held.variables or held.is_weight)
        is_value &= any(has_treatment_value(v, held, names) for v in variables)
    if is_value:
        readings = "(...) * (...)", "the world on each variable, as in  Y(0) - X  or  Y(0)^2"
        raise two_readings(bracket, "this bracket after a random variable", *readings)
