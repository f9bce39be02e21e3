"""Cutting the body of a derivation into pieces, and the pieces into rows.

This is coarser than the scanner of formulas. It finds only brackets, equals signs, words and
layout, so it works on prose too.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from causalsym.syntax.scanning import SPELLINGS, sign_of
from causalsym.syntax.tex import DISPLAYS, QUOTED, ROW_END, WRAPPERS

GROUP = r"\{(?:[^{}\\]|\\.|\{(?:[^{}\\]|\\.|\{(?:[^{}\\]|\\.|\{[^{}]*+\})*+\})*+\})*+\}"
"""A pattern for braces that nest up to four deep."""
INDEPENDENCE = frozenset(SPELLINGS["⫫"].split())
MINUS = tuple(SPELLINGS["-"].split())
OPERATORS = frozenset(sign for kind in ("+", "-", "*", "SLASH") for sign in SPELLINGS[kind].split())

NUMBER = r"\([1-9][\d.]*[a-z]?\)"
"""A pattern for the number of an equation."""
_ORDER = r"[<>]=|[≤≥⩽⩾≦≧]|\\(?:[lg]eq(?:slant|q)?|[lg][et])(?![A-Za-z])|<(?!->|- )"
_LAST = r"(?=[ \t]*(?:$|\\\\|\\end|\\\]|\$|by\b))"
"""A pattern for what may follow the last thing in a row."""
_ARROW = (
    r"[⇒⟹⇔⟺∴]|<?==?>|\\(?:Rightarrow|Longrightarrow|L(?:ongl)?eftrightarrow"
    r"|implies|iff|therefore)(?![A-Za-z])"
)
_WITHIN = r"(?<!\\not)(?:∈|\\in)(?=\s*(?:\\left|\\[bB]igg?l?)?\[)"
"""A pattern for the sign before a closed interval."""
_RELATION = re.compile(rf"({_ORDER}|>)\s*\}}?$")
_PIECE = re.compile(
    # Words and commas are the commonest pieces, and no piece starts with a space.
    r"(?! )(?:[^\W_](?:[^\W_]|[_.](?=[^\W_]))*+|,"
    rf"|(?P<row>{ROW_END}|\\(?:cr|newline)\b)"
    r"|(?P<newline>\n)"
    r"|(?P<begin>\\begin\{(?:alignat|alignedat|array)\*?\}(?:\[[tbc]\])?\{[\w| @]*\}"
    rf"|\\begin\{{(?:{DISPLAYS})\*?\}}(?:\[[tbc]\])?|\\\[|\$\$)"
    rf"|(?P<end>\\end\{{(?:{DISPLAYS})\*?\}}|\\\])"
    rf"|(?P<tag>\\tag\*?\s*{GROUP}|(?:(?<=  )|(?<=\t)|(?<=quad )|(?<=quad)|(?<=&& )|(?<=&&))"
    rf"{NUMBER}{_LAST})"
    rf"|(?P<prose>\\(?:short)?intertext\s*{GROUP})"
    rf"|(?P<layout>\\(?:label|[hv]space\*?|[hv]?phantom){GROUP}|\\[,;:! ]|(?!(?<= )~=[^~])~"
    rf"|(?:[∎□■]|\\(?:qed|(?:black)?square|Box)){_LAST}"
    r"|\\(?:nonumber|notag|displaystyle|qedhere|MoveEqLeft|displaybreak|hfill)(?![A-Za-z]))"
    r"|(?P<gap>&|\\q?quad(?![A-Za-z])|\\[()]|\$)"
    rf"|(?P<hence>{_ARROW})"
    r"|(?P<empty>(?<![_^])\{\})"
    rf"|(?P<equals>\\(?:overset|underset|stackrel){GROUP}\s*(?:\{{\s*(?:[=>]|{_ORDER})\s*\}}|=|{_ORDER})"
    rf"|{_WITHIN}|:=|==?(?![=>])|[≔≡≜]|\\(?:triangleq|equiv|coloneqq)\b|(?!>)(?:{_ORDER}))"
    rf"|(?P<words>\\(?:{WRAPPERS.pattern})\s*{GROUP})"
    r"|(?P<open>\\?[{]|[(\[]|_[<⟨])|(?P<close>\\?[}]|[)\]⟩])"
    rf"|{QUOTED}|\\[A-Za-z]+|\\.|<?->|[!~]=|=+>?|_\|\|_|(?:[^\W_]|[_.](?=[^\W_]))+|\S)",
    re.MULTILINE,
)
_DEFINES = re.compile(r":=|[≔≡≜Δ]|\\(?:triangle|equiv|coloneqq|Delta)|\bdef\b")
_LEFT_NUMBER = re.compile(rf"{NUMBER}(?=(?:  |\t| ?\\q?quad)\s*[^\s*/^+)-])")
"""An equation's number in the left margin."""
_UNSEEN = ("gap", "empty", "newline", "tag", "prose", "hence")
_WIDEST_INDENT = 500


class Piece(NamedTuple):
    """A word, sign or layout command of a page, with its position."""

    kind: str
    """The name of its group in `_PIECE`, "other", or "display" at the ends of an environment.

    An inequality is of the kind "equals" too.
    """
    text: str
    start: int
    depth: int
    """How many brackets are open around the piece."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def argument(self) -> tuple[int, int]:
        """For a command such as `\\text{...}`, the span of what its first braces hold."""
        found = re.compile(GROUP).search(self.text)
        start, end = (found.start() + 1, found.end() - 1) if found else (0, len(self.text))
        return self.start + start, self.start + end

    @property
    def words(self) -> str:
        """The text of the piece, without any `\\text{...}` around it."""
        return (
            self.text[self.text.index("{") + 1 : -1].strip() if self.kind == "words" else self.text
        )

    @property
    def sign(self) -> str:
        """For an equals sign or an inequality: "=", "<", "<=", ">" or ">="."""
        found = _RELATION.search(self.text)
        return sign_of(found[1]) if found else "="

    @property
    def is_membership(self) -> bool:
        """Whether the piece is the ∈ before an interval `[a, b]`."""
        return self.kind == "equals" and self.text in ("∈", r"\in")

    @property
    def is_definition(self) -> bool:
        """Whether the piece is an equals sign that defines, such as := or ≡."""
        return self.kind == "equals" and bool(_DEFINES.search(self.text))

    @property
    def is_arrow(self) -> bool:
        """Whether the piece is an arrow such as ⇒, outside all brackets."""
        return not self.depth and bool(re.fullmatch(_ARROW, self.text))

    @property
    def is_step(self) -> bool:
        """Whether the piece is an equals sign or an inequality, outside all brackets."""
        return self.kind == "equals" and not self.depth


def pieces(text: str) -> Iterator[Piece]:
    """Yield the pieces of `text`.

    An equals sign that starts a line closes every open bracket, so that a missing bracket spoils
    only one step.
    """
    brackets: list[str] = []
    displays: list[str] = []
    first_in_line, place = True, 0
    while found := _PIECE.search(text, place):
        kind, written, place = found.lastgroup or "other", found[0], found.end()
        if kind in ("begin", "end"):
            kind = _track_environment(kind, written, displays)
        elif first_in_line and not brackets and (number := _LEFT_NUMBER.match(text, found.start())):
            kind, written, place = "tag", number[0], number.end()
        elif kind == "hence" and (brackets or not first_in_line):
            kind = "other"
        elif written == ">" and brackets and brackets[-1][0] == "_":
            kind = "close"
        elif written == ">":
            kind, written = "equals", ">=" if text.startswith("=", place) else ">"
            place = found.start() + len(written)
        if kind == "close" and brackets:
            brackets.pop()
        elif kind == "display" or (kind == "equals" and first_in_line):
            brackets.clear()
        yield Piece(kind, written, found.start(), len(brackets))
        if kind == "open":
            brackets.append(written)
        if kind not in ("layout", "gap"):
            first_in_line = kind in ("row", "newline") or (kind == "display" and bool(displays))


def _track_environment(kind: str, delimiter: str, displays: list[str]) -> str:
    """Push or pop an environment on `displays`, and return the kind of piece for its delimiter.

    Only the outermost is a "display". One inside another only lays out rows.
    """
    if kind == "begin" and (delimiter != "$$" or "$$" not in displays):
        displays.append(delimiter)
        return "layout" if displays[1:] else "display"
    if not displays:
        return "row"
    displays.pop()
    return "row" if displays else "display"


def list_items(text: str, separators: str = ";") -> list[tuple[int, int]]:
    """Return the spans between `separators` that are outside brackets and `where` clauses."""
    cuts, defining = [-1], False
    for piece in pieces(text):
        defining |= piece.words == "where"
        if piece.text in separators and not (piece.depth or defining):
            cuts.append(piece.start)
    spans = zip(cuts, [*cuts[1:], len(text)], strict=True)
    return [(cut + 1, end) for cut, end in spans if text[cut + 1 : end].strip()]


@dataclass
class Row:
    """One line of plain text, or one row of a displayed equation."""

    pieces: list[Piece]
    block: int
    """The number of starts and ends of displayed equations above the row: odd inside one."""
    after_blank: bool
    indent: int = 0

    @cached_property
    def written(self) -> list[Piece]:
        """The pieces that show on the page."""
        return [piece for piece in self.pieces if piece.kind not in _UNSEEN]

    @cached_property
    def gaps(self) -> dict[int, list[Piece]]:
        """Maps an index in `written` to the `&`, wide spaces and line ends before that piece."""
        found: dict[int, list[Piece]] = {}
        count = 0
        for piece in self.pieces:
            count += piece.kind not in _UNSEEN
            if piece.kind in ("gap", "newline"):
                found.setdefault(count, []).append(piece)
        return found

    @cached_property
    def lead(self) -> str:
        """The `&` and wide spaces at the start of the row, joined into one string."""
        return "".join([gap.text for gap in self.gaps.get(0, ()) if gap.kind == "gap"])

    def span(self, text: str) -> str:
        """Return the row's part of `text`, from its first written piece to its last."""
        return text[self.written[0].start : self.written[-1].end]

    @property
    def starts_with_step(self) -> bool:
        return bool(self.written) and self.written[0].is_step

    @cached_property
    def has_step(self) -> bool:
        return any(piece.is_step for piece in self.pieces)

    @property
    def is_inferred(self) -> bool:
        """Whether the row starts with an arrow such as ⇒."""
        return any(piece.kind == "hence" for piece in self.pieces)

    @property
    def is_displayed(self) -> bool:
        return self.block % 2 == 1

    @cached_property
    def is_latex(self) -> bool:
        """Whether the row is in a displayed equation, or is aligned with `&`."""
        return self.is_displayed or any(piece.text == "&" for piece in self.pieces)


def rows(text: str) -> Iterator[Row]:
    """Yield the rows that are not empty. In a displayed equation, a line end is only a space."""
    row = Row([], 0, False)
    starts_line = has_step = False
    for piece in [*pieces(text), Piece("display", "", len(text), 0)]:
        is_break = piece.kind in ("display", "row")
        ends = not piece.depth and (is_break or (piece.kind == "newline" and not row.is_displayed))
        # Where a bracket or a \\ is missing, an equals sign still starts the next row.
        starts = piece.is_step and starts_line and (has_step or not row.is_displayed)
        if ends or starts or piece.kind == "hence":
            is_empty = all(kept.kind in ("gap", "newline") for kept in row.pieces)
            if not is_empty:
                row.indent = 0 if row.is_displayed else _indent(text, row.pieces[0].start)
                yield row
            blank = is_empty and (row.after_blank or (piece.kind == "newline" and starts_line))
            lead = row.pieces if is_empty and not ends else []
            row, has_step = Row(lead, row.block + (piece.kind == "display"), blank), False
        if not (ends or is_break or piece.kind == "layout"):
            row.pieces.append(piece)
            has_step |= piece.is_step
        if piece.kind not in ("gap", "layout"):
            starts_line = piece.kind == "newline"


def _indent(text: str, place: int) -> int:
    """Return the column of the position `place`, with a tab stop every four columns."""
    return len(text[max(place - _WIDEST_INDENT, 0) : place].rpartition("\n")[2].expandtabs(4))
