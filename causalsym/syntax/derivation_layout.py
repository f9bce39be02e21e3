"""Cutting the body of a derivation into formulas and reasons, in plain text or in LaTeX.

What is not part of a formula is blanked rather than removed, so that every character keeps its
line and column for error messages.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from causalsym.errors import ParseError
from causalsym.syntax.derivation_reasons import RULE_NAME
from causalsym.syntax.tex import WRAPPERS

_GROUP = r"\{(?:[^{}\\]|\\.|\{(?:[^{}\\]|\\.|\{(?:[^{}\\]|\\.|\{[^{}]*+\})*+\})*+\})*+\}"
_TOKEN = re.compile(
    r"(?P<comment>[#%][^\n]*)"
    r"|(?P<row>\\\\\*?(?:\[-?[\d.][\w. ]*\])?|\\(?:cr|newline)\b|\\end\{[^{}]*\})"
    r"|(?P<newline>\n)"
    rf"|(?P<tag>\\tag\*?{_GROUP}|(?:(?<=  )|(?<=\t)|(?<=quad )|(?<=quad))\(\d[\d.]*[a-z]?\)"
    r"(?=[ \t]*(?:$|\\\\|by\b)))"
    r"|(?P<layout>\\begin\{(?:alignat|alignedat|array)\*?\}\{[^{}]*\}|\\begin\{[^{}]*\}(?:\[[tbc]\])?"
    rf"|\\(?:label|[hv]space\*?|(?:short)?intertext|[hv]?phantom){_GROUP}|\\[,;:! \[\]()]|[$~]"
    r"|\\(?:q?quad|nonumber|notag|displaystyle|qedhere|MoveEqLeft|displaybreak)(?![A-Za-z]))"
    r"|(?P<column>&(?:\s*&)?)"
    rf"|(?P<equals>\\(?:overset|stackrel){_GROUP}\s*(?:\{{\s*=\s*\}}|=)|:=|==?|[≔≡≜]"
    r"|\\(?:triangleq|equiv|coloneqq)\b)"
    rf"|(?P<words>\\(?:{WRAPPERS.pattern})\s*{_GROUP})"
    r"|(?P<open>\\?[{]|[(\[]|_[<⟨])|(?P<close>\\?[}]|[)\]>⟩])"
    r'|(?P<other>"(?:[^"\\\n]|\\.)*+"|“[^”\n]*”|\\[A-Za-z]+|\\.|->|!=|_\|\|_|(?:[^\W_]|[_.](?=[^\W_]))+|\S)',
    re.MULTILINE,
)
_INDEPENDENCE = re.compile(r"[⫫⊥⟂]|_\|\|_|\\(?:[Pp]erp|bot|indep|independent|ci)\b")
_PROSE = re.compile(r"[^\W\d_]{2,}(?=[-’']?[^\W\d_]*(?:[ \t]+[^\W_]|[,:]|\.?\s*$))")
_BECAUSE = ("by", "using", "since", "because", "from", "via")
_JOINERS = ("+", "-", "−", "*", "·", "×", "/", r"\times", r"\cdot", ";")


class Piece(NamedTuple):
    kind: str
    text: str
    start: int
    depth: int
    """Of the brackets around it."""


def pieces(text: str) -> Iterator[Piece]:
    """An equals sign that starts a line ends every open bracket, so that a slip stays local."""
    opened: list[str] = []
    first_in_line = True
    for found in _TOKEN.finditer(text):
        kind = found.lastgroup or ""
        if kind == "close" and opened and (found[0] not in ">⟩" or opened[-1][0] == "_"):
            opened.pop()
        elif kind == "equals" and first_in_line:
            opened.clear()
        yield Piece(kind, found[0], found.start(), len(opened))
        if kind == "open":
            opened.append(found[0])
        if kind not in ("layout", "column", "comment"):
            first_in_line = kind in ("row", "newline")


def split_list(text: str) -> list[str]:
    """At semicolons outside brackets, but not those of a `where` clause; without its comment."""
    cuts, defining = [-1], False
    for piece in pieces(text):
        defining |= piece.text == "where"
        if piece.kind == "comment":
            text = text[: piece.start]
        elif piece.text == ";" and not (piece.depth or defining):
            cuts.append(piece.start)
    parts = zip(cuts, [*cuts[1:], len(text)], strict=True)
    return [text[after + 1 : end].strip() for after, end in parts if text[after + 1 : end].strip()]


def is_prose(text: str, knows: Callable[[str], bool]) -> bool:
    word = _PROSE.match(text.strip())
    return word is not None and word[0] != "where" and not knows(word[0])


@dataclass
class Side:
    """One formula of a chain, and the reason given for the equals sign before it."""

    line: int
    formula: list[Piece] = field(default_factory=list)
    reason: str = ""
    defining: bool = False
    """Whether its `where` clause has begun, in which an equals sign is no step."""


class Layout:
    def __init__(self, text: str, knows: Callable[[str], bool]) -> None:
        self._text, self._knows = text, knows
        self._starts = [0, *(found.end() for found in re.finditer("\n", text))]
        self.chains: list[list[Side]] = []
        self._margin = self._sign = 0
        """The indents of the chain's first row, and of its latest row with an equals sign."""
        every = list(pieces(text))
        self._latex = any(piece.kind in ("row", "column") for piece in every)
        self._read(every)

    def line_of(self, place: int) -> int:
        return bisect_right(self._starts, place)

    def source(self, side: Side) -> tuple[int, int, str]:
        """The formula's line, how far into that line it starts, and its text."""
        formula = list(side.formula)
        while formula and formula[-1].text in (".", ",", ";"):
            formula.pop()
        if not formula:
            raise ParseError(f"line {side.line}: nothing follows the equals sign")
        line = self.line_of(formula[0].start)
        place = formula[0].start
        parts: list[str] = []
        for piece in formula:
            parts += re.sub(r"[^\n]", " ", self._text[place : piece.start]), piece.text
            place = piece.start + len(piece.text)
        return line, formula[0].start - self._starts[line - 1], "".join(parts)

    def _read(self, every: list[Piece]) -> None:
        row: list[Piece] = []
        blank = False
        for piece in every:
            ends = piece.kind == ("row" if self._latex else "newline")
            if piece.kind not in ("row", "newline", "comment", "layout"):
                if piece.kind == "equals" and not piece.depth and self._after_break(row, piece):
                    self._row(row, blank)
                    row, blank = [], False
                row.append(piece)
            if ends and not piece.depth:
                self._row(row, blank)
                row, blank = [], not row and not self._latex
        self._row(row, blank)

    def _after_break(self, row: list[Piece], sign: Piece) -> bool:
        """Whether `sign` starts a line in what would be one row: a bracket or `\\\\` is missing."""
        last = next((piece for piece in reversed(row) if piece.kind != "column"), sign)
        return "\n" in self._text[last.start : sign.start] and (not self._latex or _has_sign(row))

    def _indent(self, piece: Piece) -> int:
        start = self._starts[self.line_of(piece.start) - 1]
        return len(self._text[start : piece.start].expandtabs(4))

    def _row(self, row: list[Piece], after_blank: bool) -> None:
        written = [piece for piece in row if piece.kind != "column"]
        if not written:
            return
        first, indent = written[0], self._indent(written[0])
        if self.chains and first.kind != "equals" and self._is_reason_row(row, written):
            self._explain(written)
            return
        if first.kind == "equals" and not self.chains:
            raise ParseError(f"line {self.line_of(first.start)}: nothing stands before this =")
        if not self.chains or self._starts_chain(row, written, after_blank):
            self.chains.append([Side(self.line_of(first.start))])
            self._margin = self._sign = indent
        chain = self.chains[-1]
        for place, piece in enumerate(row):
            side = chain[-1]
            if piece.kind == "tag":
                side.reason += f" {piece.text}" if RULE_NAME.search(piece.text) else ""
            elif (
                piece.kind == "equals" and not piece.depth and (piece is first or not side.defining)
            ):
                above = re.sub(r"\{\s*=\s*\}$|=$", "", piece.text) if piece.text[0] == "\\" else ""
                chain.append(Side(self.line_of(piece.start), reason=above * ("{" in above)))
                self._sign = indent
            elif side.formula and len(chain) > 1 and self._starts_reason(piece):
                self._explain(row[place:])
                return
            elif piece.kind != "column":
                side.defining |= not piece.depth and _words(piece) == "where"
                side.formula.append(piece)

    def _explain(self, row: list[Piece]) -> None:
        if written := [piece for piece in row if piece.kind != "column"]:
            end = written[-1].start + len(written[-1].text)
            self.chains[-1][-1].reason += " " + self._text[written[0].start : end]

    def _starts_reason(self, piece: Piece) -> bool:
        if piece.depth:
            return False
        if piece.kind == "column":
            return len(piece.text) > 1
        if piece.kind == "open":
            inside = self._text[piece.start + 1 : piece.start + 60].lower()
            rule = RULE_NAME.match(inside)
            named = inside.startswith("by ") or bool(rule and not self._knows(rule[0]))
            return named and self._text[piece.start - 1].isspace()
        words = _words(piece)
        if self._knows(words):
            after = self._text[piece.start + len(piece.text) : piece.start + 60].lstrip()
            return words == "by" and bool(RULE_NAME.match(after))
        if piece.kind == "words":
            return bool(re.search(r"^[(\[]|\w[ ~]\w", words) or RULE_NAME.match(words)) or (
                words.lower() in _BECAUSE
            )
        return words.lower() in _BECAUSE

    def _is_reason_row(self, row: list[Piece], written: list[Piece]) -> bool:
        side = self.chains[-1][-1]
        if len(self.chains[-1]) < 2 or not side.formula:
            return False
        text = self._text[written[0].start : written[-1].start + len(written[-1].text)]
        columns = "".join(piece.text for piece in row[: row.index(written[0])])
        return self._starts_reason(written[0]) or bool(
            side.reason
            and (
                columns.count("&") > 1
                or _INDEPENDENCE.search(text)
                or is_prose(text, self._knows)
                or side.reason.rstrip("} ").endswith((":", ",", ";"))
            )
        )

    def _starts_chain(self, row: list[Piece], written: list[Piece], after_blank: bool) -> bool:
        """Whether this row is the left side of another equation, and not more of the last."""
        chain, first = self.chains[-1], written[0]
        last = chain[-1].formula[-1].text if chain[-1].formula else "+"
        if len(chain) < 2 or first.kind == "equals" or last in _JOINERS or first.text in _JOINERS:
            return False
        if _words(first) == "where":
            return False
        has_sign = _has_sign(row)
        if self._latex:
            return has_sign and row[0].kind != "column" and not chain[-1].defining
        outdented = self._indent(first) <= self._margin
        ended = after_blank or chain[-1].reason or self._sign > self._margin
        return outdented and bool(ended or (has_sign and not chain[-1].defining))


def _has_sign(row: list[Piece]) -> bool:
    return any(piece.kind == "equals" and not piece.depth for piece in row)


def _words(piece: Piece) -> str:
    return (
        piece.text[piece.text.index("{") + 1 : -1].strip() if piece.kind == "words" else piece.text
    )
