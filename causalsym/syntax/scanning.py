"""From characters to words and punctuation, however they are spelled: ASCII, Unicode or LaTeX."""

import json
import re
from collections.abc import Callable
from dataclasses import replace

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
    r"|\\(?:begin|end|label|tag|hspace)\*?\{[^{}]*\}|\\in\s*\\mathcal\s*\{\w\}"
    r"|(?<=\()(?:\.\.\.|\\ldots)(?=\)))*+(?:"
    r"(?P<numeral>(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?+(?![^\W_]|[_.]+\w))"
    r"|(?P<indexed>[A-Za-z]_\{[0-9]+\})"
    rf"|(?P<bare>{_LETTER}++(?:(?:[_.]|\\_)++{_LETTER}++)*+)"
    r'|(?P<quoted>"(?:[^"\\]|\\.)*+"|“[^”]*”)'
    r"|(?P<other>_\|\|_|_[<⟨]|->|[!:=]=|\\[A-Za-z]+|\\.|.)|$)",
    re.DOTALL,
)
_RUN = re.compile(r'[\w.]{1,200}+(?<=[_.])(?![<{|"\\])|[_.][\w.]{1,200}+(?<![_.])')
_FULL_STOP = re.compile(r"\.(?:[\s$]|\\[])]|\\end\{[\w*]+\})*+$")
_ARGUMENT = re.compile(r"\*?\s*\{|\s*(\w)")
_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|->|_<|[][(){}>]')


def scan(text: str, knows: Callable[[str], bool]) -> list[Token]:
    """`knows` says whether the graph has a name, where that decides how to cut."""
    _check_limits(text)
    tokens: list[Token] = []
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
        if not token.type:
            if _LAYOUT.fullmatch(token.text, 1) or _FULL_STOP.match(text, start):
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
        if token.type == "}" and _is_braced_word(tokens) and _MARKS.match(text, token.end):
            token = replace(tokens.pop(), end=token.end)
            tokens.pop()
        marks = token.type == "WORD" and _MARKS.match(text, token.end)
        if marks and (token.form != "numeral" or knows(token.text)):
            token.marks = "".join([_PRIMES.get(mark, "*") for mark in _EACH_MARK.findall(marks[0])])
            token.end = marks.end()
        place = token.end
        if token.type in ("⫫", "INTEGRAL") and tokens and tokens[-1].type == token.type:
            continue
        tokens.append(token)
    return tokens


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
