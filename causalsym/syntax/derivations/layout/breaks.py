"""Deciding where one equation ends and the next begins.

Two formulas with nothing between them are a product, so a break that is missed changes both. Where
the layout allows either reading, it is refused.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from causalsym.syntax.derivations.layout.pieces import MINUS, NUMBER, OPERATORS, Piece, Row
from causalsym.syntax.derivations.layout.sides import Chain
from causalsym.syntax.source import ParseFault, two_readings

_LOOKAHEAD = 2_000
"""Pieces searched for the equals sign of a second equation in one row."""
_NUMBER = re.compile(r"\(((?:[0-9]+\.)*)([0-9]{1,9})\)")
_LABEL = re.compile(rf"{NUMBER}|\((?:\d+[-–]\d+|[a-z]|[ivx]+|[A-Z]\.?\d+)\)|\[\d+\]")
"""What may name an equation or a reference, and may as well be a factor."""
_NAME = r"(?:\\(?:text|math)[a-z]*\{\w+\}|\\[a-z]+|[^\W\d_]\w*)"
_LAST_NAME = re.compile(rf"(?:[(\[]\s*{_NAME}\s*[)\]]|\\text[a-z]*\{{\w+\}}|[A-Z]{{2,}})[.,;]?")
"""What may say which quantity a row is, such as (ATT)."""
_APART = re.compile(r"  |\t|quad|&")
_BULLET = re.compile(r"[-–+*>][ \t]")
"""What starts an item of a list, or a quotation, in Markdown."""
_LEADS_IN = re.compile(r"\b(?:is|are|equals|becomes|reads)\W*$")
_WIDE_GAP = re.compile(r"(?:   |\t|&& ?|\\qquad ?)$")


def doubtful_numbers(rows: Sequence[Row], text: str) -> Iterator[ParseFault]:
    """Yield a fault for each equation number, such as (1.5), that may as well be a factor.

    A number is no factor after a full stop or a comma, or if the text also has the number before or
    after it. Nor is a whole number that stands far from the formula in its row.
    """
    tags = [(row, p) for row in rows for p in row.pieces if p.kind == "tag" and p.text[0] == "("]
    every = {tag.text for _, tag in tags}
    for row, tag in tags:
        if not (found := _NUMBER.fullmatch(tag.text)) or tag.text == "(1)":
            continue
        chapter, count = found[1], int(found[2])
        in_series = any(f"({chapter}{count + step})" in every for step in (-1, 1))
        before = [piece.text for piece in row.written if piece.start < tag.start]
        is_far = before and not chapter and _WIDE_GAP.search(text, max(tag.start - 8, 0), tag.start)
        if row.written and not before:  # It stands in the left margin.
            continue
        is_alone = row.is_displayed and not before
        if is_alone or not (in_series or is_far or before[-1:] in (["."], [","])):
            yield number_or_factor(tag.start, tag.text)


def doubtful_layout(chain: Chain, text: str) -> Iterator[ParseFault]:
    """Yield a fault wherever the layout of a chain may mislead about its formulas.

    Examples are a label such as (a) that would be read as a factor, a minus repeated across a line
    break, and braces that group terms but are not printed.
    """
    for side in chain.sides:
        for at, piece in enumerate(formula := side.formula):
            before = formula[at - 1] if at else None
            gap = text[before.end if before else side.start : piece.start]
            if before and before.text in MINUS and piece.text in MINUS and _is_break(gap):
                yield two_readings(piece.start, "a minus in both rows", "A - B", "A - (-B)")
            elif before and before.text == piece.text == "-" and not gap:
                yield two_readings(before.start, "--", "A - B (a dash)", "A - (-B)")
            elif piece.text == "{" and before and before.text in (*MINUS, ")", "]"):
                if chain.first_row.is_latex and _holds_sum(formula, at):
                    yield two_readings(
                        piece.start, "a brace that is not printed", "(A + B)", "A + B"
                    )
            elif _is_set_apart(before, piece, gap) and _LAST_NAME.fullmatch(
                text, piece.start, formula[-1].end
            ):
                name = text[piece.start : formula[-1].end].strip("()[].,; ")
                yield two_readings(piece.start, name, f"* {name}", rf"\tag{{{name}}}")
            elif not piece.depth and (label := _LABEL.match(text, piece.start)):
                rest = [p for p in formula[at : at + 20] if p.start >= label.end()]
                if not rest or rest[0].text in ".,;":
                    is_label = _is_set_apart(before, piece, gap)
                else:
                    # It opens an equation, or was set above an equals sign.
                    is_first = not at and (side is chain.sides[0] or not gap[-1:].isspace())
                    is_label = (
                        is_first
                        and rest[0].start > label.end()
                        and rest[0].text not in OPERATORS
                        and rest[0].kind != "open"
                    )
                if is_label:
                    yield number_or_factor(piece.start, label[0])


def _is_set_apart(before: Piece | None, piece: Piece, gap: str) -> bool:
    """Whether a wide gap and no sign joins `piece` to its formula."""
    if before is None or piece.depth or before.text in OPERATORS or before.kind == "equals":
        return False
    return bool(_APART.search(gap))


def _holds_sum(formula: Sequence[Piece], opening: int) -> bool:
    """Whether the bracket at `formula[opening]` has a + or a - outside any inner brackets."""
    depth = formula[opening].depth
    inside = takewhile(lambda piece: piece.depth > depth, islice(formula, opening + 1, None))
    return any(piece.depth == depth + 1 and piece.text in ("+", *MINUS) for piece in inside)


def _is_break(gap: str) -> bool:
    """Whether the text between two pieces has the end of a line or of a row."""
    return "\n" in gap or "\\\\" in gap


def number_or_factor(place: int, number: str) -> ParseFault:
    """Return the fault for a text such as "(2)" that may be an equation's number or a factor."""
    return two_readings(place, number, f"* {number[1:-1]}", rf"\tag{{{number[1:-1]}}}")


def has_bullet(row: Row, text: str) -> bool:
    """Whether a row of plain text starts with a sign and a space, as an item of a list does."""
    first = row.written[0]
    return not row.is_latex and first is row.pieces[0] and bool(_BULLET.match(text, first.start))


def may_start_afresh(chain: Chain, row: Row, text: str) -> bool:
    """Whether a row that would continue `chain` may as well be something else.

    With a bullet it may be an item of a list. With no sign and no indent it may be another
    formula, or the denominator of a fraction that was copied from a PDF.
    """
    if has_bullet(row, text):
        has_step = any(piece.is_step for piece in row.written[1:])
        return row.after_blank or (has_step and row.indent <= chain.first_row.indent)
    start = row.pieces[0].start
    starts_line = not text[max(start - row.indent, 0) : start].rpartition("\n")[2].strip()
    is_indented = bool(row.lead) or (starts_line and row.indent > chain.step_indent)
    return is_unsigned_factor(chain, row.written[0]) and not is_indented


def is_unsigned_factor(chain: Chain, piece: Piece) -> bool:
    """Whether `piece` would be multiplied into the last formula of `chain`, with no sign."""
    is_joined = piece.is_step or piece.words in (*OPERATORS, "where", ".", ",", ";")
    return not (is_joined or chain.side.is_unfinished or chain.side.is_defining)


def mark_resumed(chain: Chain, breaks: Sequence[int], text: str) -> None:
    """Set `Side.resumed_at` wherever the chain goes on after one of the sorted `breaks`.

    A reason that leads into the next row, as "the first term is" does, is a break too.
    """
    previous, leads_in = chain.sides[0].start, False
    for side in chain.sides:
        for place in (side.start, *(piece.start for piece in side.formula)):
            if leads_in or bisect_right(breaks, previous) < bisect_right(breaks, place):
                side.resumed_at = place
            previous, leads_in = place, False
        leads_in = any(_LEADS_IN.search(text[start:end]) for start, end in side.reason)


def starts_chain(chain: Chain, row: Row, following: Row | None) -> bool:
    """Whether `row` is the left side of another equation, and not more of `chain`."""
    side, first = chain.side, row.written[0]
    if row.is_inferred and not first.is_step:
        return True
    if first.is_step or side.is_unfinished or first.words == "where":
        return False
    before_step = row.has_step or bool(following and following.starts_with_step)
    may_be_left = chain.has_step and before_step and (side.is_explained or not side.is_defining)
    is_latex = row.is_latex or chain.last_row.is_latex
    is_apart = row.block != chain.last_row.block or chain.is_interrupted
    like_first = (row.lead, row.has_step) == (chain.first_row.lead, chain.first_row.has_step)
    if is_latex:
        at_margin = is_apart or like_first or "&" not in row.lead
        stands_out = like_first
    else:
        at_margin = is_apart or row.indent <= chain.first_row.indent
        stands_out = row.after_blank or chain.step_indent > chain.first_row.indent
    if first.text in OPERATORS:
        if first.text in MINUS and may_be_left and at_margin and (row.has_step or stands_out):
            what, more = "a row that starts with a minus", "+ (-A) (more of the last side)"
            raise two_readings(first.start, what, more, "(-A) (a new equation)")
        return False
    if is_apart or side.formula[-1].text in (".", ",", ";"):
        return True
    if at_margin and not is_latex and (stands_out or side.is_explained or not chain.has_step):
        return may_be_left or row.after_blank or not side.is_defining
    if may_be_left and at_margin and (row.has_step or side.is_explained):
        return True
    if may_be_left and (at_margin or row.has_step):
        advice = r"start it with * or \times for a factor, or end the row above with a full stop"
        raise ParseFault(first.start, f"this row may be a factor or a new equation; {advice}")
    return False


def refuse_second_formula(chain: Chain, row: Row, at: int, gaps: list[Piece], text: str) -> None:
    """Refuse a formula that starts at `row.written[at]`, after columns or a wide space."""
    side, piece = chain.side, row.written[at]
    if not chain.has_step or side.is_unfinished or side.is_defining:
        return
    columns = sum(gap.text == "&" for gap in gaps)
    is_joined = piece.words in (*OPERATORS, "where", ".", ",")
    if is_joined and not (columns and piece.text in MINUS):
        return
    step = next((later for later in row.written[at : at + _LOOKAHEAD] if later.is_step), None)
    if (step and "\n" not in text[piece.start : step.start]) or (columns > 1 and not is_joined):
        raise ParseFault(
            piece.start,
            r"this may be a factor, another equation or a remark: join it with * or \times, give "
            "it a row of its own, or start a comment with # or %",
        )
