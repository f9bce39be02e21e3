"""From characters to words and punctuation, however they are spelled: ASCII, Unicode or LaTeX."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from unicodedata import normalize

from causalsym.errors import LimitError
from causalsym.syntax.source import Misread, Token, located
from causalsym.syntax.tex import WRAPPERS, greek, wrapped_name

MAX_CHARACTERS = 20_000_000
MAX_NESTING = 5_000

OPENING = ("(", "[", "{", "_<")
CLOSING = (")", "]", "}", ">")

_SPELLINGS = {
    "(": "(",
    ")": ")",
    "[": r"[ \lbrack",
    "]": r"] \rbrack",
    "{": r"{ \{ \lbrace",
    "}": r"} \} \rbrace",
    "_<": "_< _⟨",
    ">": "> ⟩",
    "_": "_ ^",
    ",": r", ∧ \land \wedge \cap",
    ";": ";",
    ":": ":",
    "=": "= ==",
    ":=": r":= ≔ \coloneqq",
    "|": r"| ∣ \| \mid \vert \given",
    "+": "+",
    "-": "- − –",
    "*": r"* · ⋅ × \cdot \times",
    "SLASH": r"/ ÷ \div",
    "->": r"-> → \to \rightarrow \longrightarrow",
    "RELATION": r"!= ≠ \ne \neq < \lt \gt",
    "⫫": r"⫫ ⊥ ⟂ _||_ \perp \bot \Perp \indep \independent \ci \upmodels",
    "SUM": r"∑ \sum",
    "INTEGRAL": r"∫ \int \iint \iiint \idotsint",
    "frac": r"\frac \dfrac \tfrac",
    "do": r"\hat \widehat",
    "BAR": r"\overline \bar \underline \underbar",
    "INDICATOR": "𝟙",
    "PROBABILITY": r"ℙ \Pr \P",
    "EXPECTATION": r"𝔼 \E",
    "empty": r"∅ \emptyset \varnothing",
    "substack": r"\substack",
}
_TYPES = {spelling: kind for kind, all_ in _SPELLINGS.items() for spelling in all_.split()}
_LAYOUT = re.compile(
    r"left|right|middle|[bB]igg?[lrm]?|q?quad|(?:no)?limits|(?:display|text|script)style|rm|it|bf"
    r"|nonumber|notag|allowbreak|math(?:rel|bin|op)|(?:thin|en)space"
)
_LETTER = r"(?:(?![𝟙𝔼ℙ])[^\W_]|[\u0300-\u036f\u0900-\u0dff\u0e00-\u0eff])"
_MARK = r"[*'′″’∗]|\\(?:ast|star|prime)(?![A-Za-z])"
_MARKS = re.compile(rf"(?:[*'′″’∗]|\^(?:{_MARK})|\^\{{(?:{_MARK}|\s)+\}})+")
_EACH_MARK = re.compile(_MARK)
_PRIMES = {"'": "'", "′": "'", "’": "'", "″": "''", r"\prime": "'"}
_NEXT = re.compile(
    r"(?:[\s&$~\u200b\ufeff]|\\[,;:!\s()[\]]|\\\\(?:\[\d[\w.]*\])?|\\(?:left|right)\."
    r"|\\(?:begin|end|label|tag|hspace)\*?\{[^{}]*\}"
    r"|(?<=\()(?:\.\.\.|\\ldots)(?=\)))*+(?:"
    r"(?P<numeral>(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?+"
    rf"(?!{_LETTER}|[_.]+\w))"
    r"|(?P<indexed>[A-Za-z]_\{[0-9]+\})"
    rf"|(?P<bare>{_LETTER}++(?:(?:[_.]|\\_)++{_LETTER}++)*+)"
    r'|(?P<quoted>"(?:[^"\\]|\\.)*+"|“[^”]*”)'
    r"|(?P<other>_\|\|_|_[<⟨]|->|[!:=]=|\\[A-Za-z]+|\\.|.)|$)",
    re.DOTALL,
)
_RUN = re.compile(r'[\w.]{1,200}+(?<=[_.])(?![<{|"\\])|[_.][\w.]{1,200}+(?<![_.])')
_SENTENCE_END = re.compile(r"[.,](?:[\s$]|\\[])]|\\end\{[\w*]+\})*+$")
_RANGE = re.compile(r"(?:\\in|∈)\s*(?:\\mathcal\s*(?:\{(\w)\}|(\w))|(?<!n)(\w)\b)")
_ITALIC = re.compile("[ℎ\U0001d434-\U0001d467]")
"""The letters that a word processor or a PDF gives for maths."""
_ARGUMENT = re.compile(r"\*?\s*\{|\s*(\w)")
_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|->|_<|[][(){}>]')


def scan(text: str, knows: Callable[[str], bool]) -> list[Token]:
    """`knows` says whether the graph has a name, where that decides how to cut."""
    _check_limits(text)
    tokens: list[Token] = []
    braces: list[int] = []
    place = 0
    while (found := _NEXT.match(text, place)) and (form := found.lastgroup):
        start, place = found.span(form)
        token = Token("WORD", found[form], start, place, form=form)
        if form == "other":
            token.type = _TYPES.get(token.text, "")
        if text[start] in "_." or (form != "other" and text[place : place + 1] in ("_", ".")):
            # A name may start or end in _ or a dot, if the graph says so.
            run = _RUN.match(text, start)
            follows = tokens and tokens[-1].end == start and tokens[-1].type in ("WORD", "SUM")
            if run and not follows and knows(run[0]):
                token = Token("WORD", run[0], start, run.end())
        if token.type in ("", ",") and _SENTENCE_END.match(text, start):
            break
        if not token.type and (whole := _RANGE.match(text, start)):
            if not tokens or tokens[-1].text[:1].lower() != whole[whole.lastindex or 0].lower():
                raise Misread(token, "a sum runs over every level, and an event is an equality")
            place = whole.end()
            continue
        if not token.type:
            if _LAYOUT.fullmatch(token.text, 1):
                continue
            token = _command(text, token, knows)
        elif token.form == "indexed":
            letter, digits = token.text[0], token.text[3:-1]
            if knows(letter) and knows(digits) and not knows(letter + digits):
                token = Token("WORD", letter, start, start + 1)
            else:
                token.text, token.form = letter + digits, "bare"
        elif token.form == "quoted":
            token.text = _unquote(token)
        elif token.form == "bare":
            token.text = token.text.replace("\\_", "_")
            if not token.text.isascii() and not knows(token.text):
                token.text = _ITALIC.sub(lambda letter: normalize("NFKC", letter[0]), token.text)
        if token.type == "{":
            braces.append(len(tokens))
        elif token.type == "}" and braces:
            _mark_subscripted_word(text, tokens, braces.pop(), token)
        if token.type == "}" and _is_braced_word(tokens) and _MARKS.match(text, token.end):
            token = replace(tokens.pop(), end=token.end)
            tokens.pop()
        marks = token.type == "WORD" and _MARKS.match(text, token.end)
        if marks and (token.form != "numeral" or knows(token.text)):
            token.marks, token.end = _plain_marks(marks[0]), marks.end()
        place = token.end
        if token.type in ("⫫", "INTEGRAL") and tokens and tokens[-1].type == token.type:
            continue
        tokens.append(token)
    if "~" in text:
        _refuse_negation(text, tokens)
    return tokens


def _plain_marks(written: str) -> str:
    return "".join([_PRIMES.get(mark, "*") for mark in _EACH_MARK.findall(written)])


def _mark_subscripted_word(text: str, tokens: list[Token], opening: int, closing: Token) -> None:
    """LaTeX sets `y_{x}^{*}` just as it does `y^{*}_{x}`."""
    marks = _MARKS.match(text, closing.end)
    if marks and marks[0][0] != "*" and opening >= 2:
        word, sign = tokens[opening - 2 : opening]
        if word.type == "WORD" and sign.text == "_":
            word.marks += _plain_marks(marks[0])
            closing.end = marks.end()


def _refuse_negation(text: str, tokens: list[Token]) -> None:
    """A tilde is a space in LaTeX, as in `y~|~x`, but many write `~y` and `Y~=1` for "not"."""
    for left, sign, right in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if right.type == "WORD" and sign.type in (*OPENING, ",", "|", "="):
            before, after = (
                text.find("~", left.end, sign.start),
                text.find("~", sign.end, right.start),
            )
            if before < 0 <= after or (sign.type == "=" and after < 0 <= before):
                advice = "name the other value, as in x* or X=0, or for a space leave it out"
                raise Misread(max(before, after), f'~ does not mean "not": {advice}')


def _is_braced_word(tokens: list[Token]) -> bool:
    """Whether they end like `{x`, as editors write `{x}^{*}`, and not in a subscript."""
    types = ["", *[token.type for token in tokens[-3:]]][-3:]
    return (
        types[1:] == ["{", "WORD"] and types[0] not in ("_", "BAR", "do") and not tokens[-1].marks
    )


def _check_limits(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"the text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}")
    if len(text) > MAX_NESTING:
        depth = 0
        for bracket in _BRACKET.finditer(text):
            depth += (bracket[0] in OPENING) - (bracket[0] in CLOSING)
            if depth > MAX_NESTING:
                message = f"brackets nest more than {MAX_NESTING:,} deep, which is the limit"
                raise LimitError(located(text, bracket.start(), message))


def _unquote(token: Token) -> str:
    if token.text[0] == "“":
        return token.text[1:-1]
    # Escapes are JSON's; a backslash that starts none stands for itself.
    escaped = re.sub(r'(\\["\\]|\\u[0-9a-fA-F]{4})|\\', lambda m: m[1] or r"\\", token.text)
    return str(json.loads(escaped, strict=False))


def _command(text: str, token: Token, knows: Callable[[str], bool]) -> Token:
    """The word that a LaTeX command makes. Anything else that is left is a fault."""
    command = token.text[1:]
    if WRAPPERS.fullmatch(command) and (argument := _ARGUMENT.match(text, token.end)):
        if argument[1]:
            word = Token("WORD", argument[1], token.start, argument.end(), form="whole")
        else:
            word = wrapped_name(text, token.start, argument.end() - 1)
        if word.text == "1" and command in ("mathbf", "mathbb", "mathbbm", "mathds"):
            word.type = "INDICATOR"
        return word
    if letter := greek(command):
        letter = command if knows(command) and not knows(letter) else letter
        return Token("WORD", letter, token.start, token.end, form="whole")
    if command:
        raise Misread(token, f"the LaTeX command {token.text} is not part of the notation")
    hints = {
        '"': "this quotation mark is never closed",
        "'": "a prime must touch its symbol, and queries quote with double quotes only",
    }
    shown = token.text if token.text.isprintable() else f"U+{ord(token.text):04X}"
    raise Misread(token, hints.get(token.text, f"the character {shown} has no meaning here"))
