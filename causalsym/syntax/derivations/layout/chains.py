"""Sorting the rows of a derivation into chains of formulas, their reasons, and prose."""

import re
from collections.abc import Sequence

from causalsym.syntax.derivations.layout.breaks import (
    doubtful_layout,
    doubtful_numbers,
    has_bullet,
    is_unsigned_factor,
    mark_resumed,
    may_start_afresh,
    number_or_factor,
    refuse_second_formula,
    starts_chain,
)
from causalsym.syntax.derivations.layout.pieces import (
    INDEPENDENCE,
    MINUS,
    NUMBER,
    OPERATORS,
    Piece,
    Row,
    rows,
)
from causalsym.syntax.derivations.layout.remarks import Remarks
from causalsym.syntax.derivations.layout.sides import Chain, Side
from causalsym.syntax.derivations.layout.words import (
    AMONG_WORDS,
    mathematics_in_sentences,
    starts_with_term,
)
from causalsym.syntax.derivations.passages import Faults, Passage
from causalsym.syntax.derivations.reasons import RULE_NAME
from causalsym.syntax.source import Knows, ParseFault, two_readings

_NUMBER = re.compile(NUMBER)
_APART = re.compile(r"^ {3,}$|\t|&|\\q?quad")
_SIZE = re.compile(r"\\(?:left|right|[bB]igg?[lr]?)")
_RULED = re.compile(r"([-=~*_])\1{2,}|```[a-z]*|[.,;:]")
"""A line that only decorates: a rule, a code fence or a full stop."""


def read_chains(body: Passage, knows: Knows, header_start: int, faults: Faults) -> list[list[Side]]:
    """Return the sides of each chain in `body`, and record its prose and its faults in `faults`.

    `header_start` is the position in the file of the first header line. Words above it are a title.
    """
    sorter = _Sorter(body, knows, header_start)
    every = list(rows(body.text))
    for row, following in zip(every, [*every[1:], None], strict=False):
        with faults.within(body):
            sorter.read(row, following)
        for piece in row.pieces:
            if piece.kind == "tag" and piece.text[0] == "(":
                sorter.numbers.append(piece.text)
            if piece.kind == "prose":
                sorter.breaks.append(piece.start)
            if piece.kind in ("tag", "prose") and not sorter.take_as_reason(piece):
                with faults.within(words := body.part(*piece.argument)):
                    if starts_with_term(words.text):
                        raise ParseFault(0, AMONG_WORDS)
                    faults.sentences.append(words)
                    faults.set_aside(
                        words, mathematics_in_sentences(words.text, knows, AMONG_WORDS)
                    )
    for fault in doubtful_numbers(every, body.text):
        faults.add(body, fault)
    if sorter.numbers:
        faults.notes.append(f"Read as numbers of equations: {', '.join(sorter.numbers)}")
    if any(chain.first_row.is_inferred for chain in sorter.chains):
        faults.notes.append(
            "An equation after an arrow is judged from the premises alone. If the one before it is "
            "a hypothesis, move that to an assume: line."
        )
    faults.sentences += sorter.sentences
    faults.set_aside(body, sorter.remarks.unchecked)
    chains: list[list[Side]] = []
    sorter.breaks.sort()
    for chain in sorter.chains:
        mark_resumed(chain, sorter.breaks, body.text)
        first = chain.first_row.written[0]
        is_first = first.start == chain.sides[0].start and first.text in MINUS
        if is_first and has_bullet(chain.first_row, body.text):
            readings = "-A = B (a minus)", "A = B (an item of a list)"
            faults.add(body, two_readings(first.start, "a dash and a space", *readings))
        for fault in doubtful_layout(chain, body.text):
            faults.add(body, fault)
        with faults.within(body):
            chains += _split_off_interval(chain.sides)
    return chains


def _split_off_interval(sides: list[Side]) -> list[list[Side]]:
    """Return the chain, with a final `X ∈ [a, b]` split off as a chain `a <= X <= b`."""
    last = next((side for side in sides if side.is_interval), None)
    if last is None:
        return [sides]
    written = [piece for piece in last.formula if not (piece.depth == 0 and piece.text in ".,;")]
    outer = [piece.text for piece in written if not (piece.depth or _SIZE.fullmatch(piece.text))]
    inside = [piece for piece in written if piece.depth]
    commas = [at for at, piece in enumerate(inside) if (piece.text, piece.depth) == (",", 1)]
    if last is not sides[-1] or outer != ["[", "]"] or len(commas) != 1 or last.arrow:
        raise ParseFault(last.start, "an interval [a, b] ends its chain; or write  a <= X <= b")
    low, high = inside[: commas[0]], inside[commas[0] + 1 :]
    middle = Side(last.start, "<=", sides[-2].formula, last.reason)
    bounds = [Side(last.start, formula=low), middle, Side(last.start, "<=", high)]
    return [sides[:-1], bounds] if sides[2:] else [bounds]


def _joins_equations(chain: Chain, row: Row, at: int) -> bool:
    """Whether `row.written[at]` is an "and" that stands apart between two equations."""
    piece, side = row.written[at], chain.side
    if piece.depth or piece.kind != "words" or piece.words != "and" or at + 1 not in row.gaps:
        return False
    is_complete = chain.has_step and not (side.is_unfinished or side.is_defining)
    # With no bracket, as in "and A = 1", it is more likely a condition.
    return is_complete and {"equals", "open"} <= {p.kind for p in row.written[at:] if not p.depth}


def formula_of(side: Side, body: Passage) -> Passage:
    """Return the text of a side's formula, without its layout and any final punctuation."""
    formula = side.formula[:-1] if side.formula[-1].text in (".", ",", ";") else side.formula
    start = place = side.formula[0].start
    parts: list[str] = []
    for piece in formula:
        # A tilde stays, since the scanner refuses one that may mean "not".
        gap = body.text[place : piece.start]
        parts += re.sub(r"[^\n~]", " ", gap) if gap.strip(" ") else gap, piece.text
        place = piece.end
    return body.at(start, "".join(parts))


class _Sorter:
    """Takes the rows of a page in order, and gathers them into chains and sentences."""

    def __init__(self, body: Passage, knows: Knows, header_start: int) -> None:
        self.body, self.text, self.header_start = body, body.text, header_start
        self.remarks = Remarks(body.text, knows)
        self.chains: list[Chain] = []
        self.sentences: list[Passage] = []
        self.breaks: list[int] = []
        """The positions, such as those of prose and bullets, at which a chain may have ended."""
        self.numbers: list[str] = []
        """The texts such as "(3.1)" that were passed over as the numbers of equations."""

    def read(self, row: Row, following: Row | None) -> None:
        """File `row` as decoration, a reason, prose, or formulas of the current or a new chain."""
        chain = self.chains[-1] if self.chains else None
        if not row.written:
            return
        if self._is_decoration(chain, row):
            self.numbers += _NUMBER.findall(row.span(self.text))
            if row.span(self.text).startswith(("--", "__")):  # It may be the bar of a fraction.
                self.breaks.append(row.written[0].start)
            return
        if chain and not row.is_inferred and self.remarks.is_reason(chain, row):
            _add_reason(chain.side, row.written)
        elif not row.is_displayed and self._is_prose(chain, row, following):
            self.sentences.append(self.body.part(row.pieces[0].start, row.pieces[-1].end))
            self.breaks.append(row.pieces[0].start)
            if chain:
                chain.is_interrupted = True
            return
        else:
            if chain is None or starts_chain(chain, row, following):
                chain = Chain([Side(row.written[0].start)], row, row, row.indent)
                if self.chains and row.span(self.text).isdigit():  # It may number a page.
                    self.breaks.append(row.written[-1].end)
                self.chains.append(chain)
            elif may_start_afresh(chain, row, self.text):
                self.breaks.append(row.written[0].start)
            self._add(chain, row)
        chain = self.chains[-1]
        chain.last_row, chain.is_interrupted = row, False

    def take_as_reason(self, label: Piece) -> bool:
        """Add a `\\tag` that names a rule or an independence to the last reason; say if it did."""
        words = self.text[slice(*label.argument)]
        cites = RULE_NAME.search(words) or any(sign in words for sign in INDEPENDENCE)
        if is_reason := bool(label.kind == "tag" and cites and self.chains):
            self.chains[-1].side.reason.append(label.argument)
        return is_reason

    def _is_decoration(self, chain: Chain | None, row: Row) -> bool:
        """Whether the row is only a rule, a code fence, punctuation or an equation's number."""
        if row.is_displayed:
            return False
        after_display = chain is not None and chain.last_row.block != row.block
        text = row.span(self.text)
        return bool(_RULED.fullmatch(text) or (after_display and _NUMBER.fullmatch(text)))

    def _is_prose(self, chain: Chain | None, row: Row, following: Row | None) -> bool:
        """Whether the row is a title or a sentence, in view of the row that follows it."""
        goes_on = False
        if following and following.written and following.block == row.block:
            operates = following.written[0].text in OPERATORS and not following.after_blank
            is_rule = self._is_decoration(chain, following)
            goes_on = (operates or following.starts_with_step) and not is_rule
        is_title = chain is None and self.body.origin(row.written[0].start) < self.header_start
        return self.remarks.is_prose(chain, row, is_title=is_title, goes_on=goes_on)

    def _add(self, chain: Chain, row: Row) -> None:
        """Add the formulas and the reasons of a row to `chain`."""
        written, at = row.written, 0
        while at < len(written):
            piece, side, end = written[at], chain.side, at + 1
            # Only an equals sign at the start of a row ends a `where` clause.
            if piece.is_step and not (side.is_defining and (at or "quad" in row.lead)):
                above = [piece.argument] if "{" in piece.text else []
                chain.sides.append(Side(piece.start, piece.sign, reason=above))
                chain.side.is_interval, chain.step_indent = piece.is_membership, row.indent
                chain.side.is_definition = piece.is_definition
            elif _joins_equations(chain, row, at):
                chain = Chain([Side(written[end].start)], row, row, row.indent)
                self.chains.append(chain)
            elif piece.is_arrow and chain.has_step and not side.is_unfinished:
                side.arrow, chain = piece, Chain([Side(piece.start)], row, row, row.indent)
                self.chains.append(chain)
            elif at and side.formula and not piece.depth and self._ends_formula(chain, row, at):
                end = _end_of_reason(written, at)
                _add_reason(side, written[at:end])
            else:
                side.is_defining |= not piece.depth and piece.words == "where"
                side.formula.append(piece)
            at = end

    def _ends_formula(self, chain: Chain, row: Row, at: int) -> bool:
        """Whether a reason starts at `row.written[at]`. What may be a factor or not is refused."""
        piece, gaps = row.written[at], row.gaps.get(at, [])
        spacing = "".join([gap.text for gap in gaps if gap.kind == "gap"])
        rest = row.written[at : at + 200] if spacing else [piece]
        if self.remarks.starts_reason(chain, rest, spacing):
            return True
        if gaps:
            refuse_second_formula(chain, row, at, gaps, self.text)
        between = self.text[row.written[at - 1].end : piece.start]
        is_apart = "\n" not in between and _APART.search(between)
        if is_apart and chain.has_step and is_unsigned_factor(chain, piece):
            self.breaks.append(piece.start)
        is_last = at + 3 == len(row.written) and self.text[piece.start - 1].isspace()
        number = is_last and _NUMBER.fullmatch(self.text, piece.start, row.written[-1].end)
        if number and chain.has_step and not chain.side.is_unfinished:
            raise number_or_factor(piece.start, number[0])
        return False


def _add_reason(side: Side, written: Sequence[Piece]) -> None:
    """Add the span of the pieces `written` to the reason of `side`."""
    side.reason.append((written[0].start, written[-1].end))
    side.is_explained = True


def _end_of_reason(written: Sequence[Piece], start: int) -> int:
    """Return the index after a reason: the row's end, or its closing bracket if a step follows."""
    if written[start].words[:1] in ("(", "["):
        for at in range(start + 1, len(written)):
            if not written[at].depth and written[at].kind != "close":
                return at if written[at].is_step else len(written)
    return len(written)
