"""Expanding the macros that a derivation defines with `\\newcommand`, `\\def` and their kin."""

import re
from bisect import bisect_right
from typing import NamedTuple

from causalsym.errors import LimitError
from causalsym.language.budget import Budget
from causalsym.syntax.derivations.passages import Passage
from causalsym.syntax.scanning import SPELLINGS
from causalsym.syntax.source import ParseFault, blanked
from causalsym.syntax.tex import QUOTED, brace_pairs

MAX_EXPANSION = 500_000
"""The most characters that the macros of one file may add."""
MAX_DEPTH = 50
"""The longest chain of macros that are defined in terms of one another."""

_NAME = r"\\(?:[A-Za-z]+|.)"
_DEFINERS = (
    r"(?:re)?newcommand|providecommand|DeclareRobustCommand|DeclareMathOperator|[gex]?def|let"
)
DEFINER = re.compile(rf"\\(?P<kind>{_DEFINERS})(?![A-Za-z])")
_DEFINITION = re.compile(rf"{DEFINER.pattern}|{QUOTED}|\\.", re.DOTALL)
_SIGNATURE = re.compile(
    rf"\*?\s*(?:\{{\s*(?P<braced>{_NAME})\s*\}}|(?P<name>{_NAME}))\s*"
    r"(?:\[(?P<count>[0-9])\]\s*(?:\[(?P<default>[^]]*)\])?|(?P<parameters>(?:#[1-9])+))?\s*"
    rf"(?:(?=\{{)|=?\s*(?P<alias>{_NAME}))"
)
_TOKEN = re.compile(rf'{QUOTED}|{_NAME}|#[1-9]|\s+|[^][{{}}\\#"\s]+|.', re.DOTALL)
_INDEPENDENCE = SPELLINGS["⫫"].split()


class _Macro(NamedTuple):
    """One definition of a macro: its position in the file, number of arguments, and body."""

    position: int
    parameters: int
    default: str | None
    """The value of an optional first argument."""
    body: list[str]


class _Token(NamedTuple):
    """A TeX token during expansion: a command, a brace, or a run of plain characters."""

    text: str
    origin: int
    """The token's position in the file or, if a macro made it, the position of the macro's use."""
    makers: tuple[str, ...] = ()
    """The macros whose expansions produced the token, outermost first."""


class Macros:
    """The macros of one file. A use takes the latest definition above it, or else the first."""

    def __init__(self) -> None:
        self._defined: dict[str, list[_Macro]] = {}
        self._characters = Budget(MAX_EXPANSION, "macros expand past the limit of {} characters")

    def take_definitions(self, text: str) -> str:
        """Record the definitions in `text`, and return it with those left blank."""
        if not DEFINER.search(text):
            return text
        closing, spans, place = brace_pairs(text), [], 0
        while found := _DEFINITION.search(text, place):
            place = found.end()
            if found["kind"]:
                place = self._define(text, found, closing)
                spans.append((found.start(), place))
        return blanked(text, spans)

    def _define(self, text: str, definer: re.Match[str], closing: dict[int, int]) -> int:
        """Record one definition, and return where it ends."""
        kind, head = definer["kind"], _SIGNATURE.match(text, definer.end())
        if head is None or not (head["alias"] or head.end() in closing):
            shape = r"\newcommand{\name}[2]{...} or \def\name#1#2{...}"
            raise ParseFault(definer.start(), f"a macro is defined as {shape}")
        name = head["braced"] or head["name"]
        end = head.end() if head["alias"] else closing[head.end()] + 1
        body = head["alias"] or " ".join(text[head.end() + 1 : end - 1].split())
        count = int(head["count"] or len(head["parameters"] or "") // 2)
        tokens = _TOKEN.findall(rf"\operatorname{{{body}}}" if "Operator" in kind else body)
        if any(token[0] == "#" and int(token[1:] or 10) > count for token in tokens):
            raise ParseFault(definer.start(), f"{name} uses an argument that it does not take")
        # The sign of independence is often drawn with boxes, which only its name explains.
        is_drawn = name in _INDEPENDENCE and re.search(
            r"\\(?:mathpalette|rotatebox|rlap|mkern)", body
        )
        if not (
            is_drawn or body == r"\relax" or (kind == "providecommand" and name in self._defined)
        ):
            macro = _Macro(definer.start(), count, head["default"], tokens)
            self._defined.setdefault(name, []).append(macro)
        return end

    def expand(self, text: str, start: int) -> Passage:
        """Return `text` with every macro expanded. `start` is its position in the file."""
        if not self._defined:
            return Passage(text, lambda position: start + position)
        waiting = [_Token(found[0], start + found.start()) for found in _TOKEN.finditer(text)][::-1]
        done = [_Token("", start)]
        while waiting:
            token = waiting.pop()
            if token.text in self._defined:
                waiting += reversed(self._replacement(token, waiting))
                continue
            is_empty = token.makers and token.text == "}" and done[-1].text == "{"
            if is_empty and done[-2].text.endswith("_") and done[-2].text != r"\_":
                # An optional argument that is left out gives E_{}, which prints as E.
                done[-2:] = [done[-2]._replace(text=done[-2].text[:-1])]
                continue
            if token.text[0].isalpha() and re.fullmatch(r"\\[A-Za-z]+", done[-1].text):
                done.append(_Token(" ", token.origin))
            done.append(token)
        starts = [0]
        for token in done:
            starts.append(starts[-1] + len(token.text))

        def origin(position: int) -> int:
            at = min(bisect_right(starts, position), len(done)) - 1
            return done[at].origin + (0 if done[at].makers else position - starts[at])

        return Passage("".join([token.text for token in done]), origin)

    def _replacement(self, use: _Token, waiting: list[_Token]) -> list[_Token]:
        """Return the body of the macro `use`, with its arguments popped from `waiting`."""
        makers = (*use.makers, use.text)
        if use.text in use.makers:
            raise ParseFault(use.origin, f"this macro never ends: {' uses '.join(makers)}")
        if len(makers) > MAX_DEPTH:
            raise ParseFault(use.origin, f"macros nest past the limit of {MAX_DEPTH}", LimitError)
        versions = self._defined[use.text]
        latest = bisect_right(versions, use.origin, key=lambda macro: macro.position)
        macro = versions[max(latest - 1, 0)]
        arguments = []
        if macro.default is not None:
            default = [_Token(text, use.origin, makers) for text in _TOKEN.findall(macro.default)]
            given = waiting and waiting[-1].text == "["
            arguments.append(_enclosed(use, waiting, "]") if given else default)
        while len(arguments) < macro.parameters:
            arguments.append(_argument(use, waiting))
        self._characters.record(1 + sum(map(len, arguments)))
        found: list[_Token] = []
        for text in macro.body:
            new = (
                arguments[int(text[1]) - 1]
                if text[0] == "#"
                else [_Token(text, use.origin, makers)]
            )
            found += new
            try:
                self._characters.spend(sum([len(token.text) for token in new]))
            except LimitError as error:
                raise ParseFault(use.origin, str(error), LimitError) from None
        return found


def _argument(use: _Token, waiting: list[_Token]) -> list[_Token]:
    """Pop the next argument as TeX does: a group in braces, a command or one character."""
    while waiting and waiting[-1].text.isspace():
        waiting.pop()
    if not waiting or waiting[-1].text == "}":
        raise ParseFault(use.origin, f"{use.text} lacks an argument")
    if waiting[-1].text == "{":
        return _enclosed(use, waiting, "}")
    token = waiting.pop()
    if len(token.text) > 1 and token.text[0] not in '\\"“':
        waiting.append(
            token._replace(text=token.text[1:], origin=token.origin + (not token.makers))
        )
        token = token._replace(text=token.text[0])
    return [token]


def _enclosed(use: _Token, waiting: list[_Token], closing: str) -> list[_Token]:
    """Pop a bracketed argument from `waiting`, and return the tokens between its brackets."""
    waiting.pop()
    found: list[_Token] = []
    depth = 0
    while waiting:
        token = waiting.pop()
        if token.text == closing and not depth:
            return found
        depth += (token.text == "{") - (token.text == "}")
        found.append(token)
    raise ParseFault(use.origin, f"an argument of {use.text} is never closed")
