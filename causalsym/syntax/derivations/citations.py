"""Reading the statements that a reason cites, as in "by rule 2: (Y ⫫ X | W) in G_<out(X)>".

A reason holds words, independences, and what the header assumes. Other mathematics is set aside for
the report if it is part of a sentence, and is otherwise refused: it may be part of the formula.
"""

import re
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress

from causalsym.errors import CausalsymError
from causalsym.kernel.shapes import sort_settings
from causalsym.language.node import Node
from causalsym.language.premises import Premises
from causalsym.language.statements import Independence
from causalsym.syntax.derivations.layout.pieces import INDEPENDENCE, Piece, pieces
from causalsym.syntax.derivations.layout.words import INLINE, has_words, mathematics_in_sentences
from causalsym.syntax.names import Names
from causalsym.syntax.parser import Statement, parse_formula
from causalsym.syntax.scanning import sign_of
from causalsym.syntax.source import ParseFault, blanked

_QUALIFIED = re.compile(
    r"(?:[\s)\]}$,]|\\text[a-z]*\{|\\[ )]|\\q?quad)*"
    r"(?:[_^]|(?:given|conditional\w*|within|among|when|if|in|under|after)\b)"
)
"""What would change the meaning of the statement that it follows."""
_OUTER_BRACKETS = 3
"""How many brackets around its sign a statement is looked for in."""
_IN_A_REASON = (
    "this mathematics stands in a reason, and may be part of the step: move it before the reason "
    "or to a row of its own, or start a comment with # or %"
)


def cited(
    reason: str, names: Names, premises: Premises
) -> tuple[list[Independence], list[tuple[int, int]]]:
    """Return the independences that `reason` cites, and the spans of its unchecked mathematics."""
    text = _unwrapped(reason)
    parts = [piece for piece in pieces(text) if piece.kind not in ("layout", "newline", "row")]
    assumed = {sort_settings(stated) for stated in premises.assumptions}
    inline = [range(*found.span()) for found in INLINE.finditer(text)]
    licences, spans = [], [(0, 0)]
    for at, piece in enumerate(parts):
        if piece.text in INDEPENDENCE and piece.start >= spans[-1][1]:
            try:
                statement, span = _statement_around(text, parts, at, names, assumed)
            except ParseFault:
                if any(piece.start in span for span in inline):
                    continue
                raise
            licences += (
                [statement] if isinstance(statement, Independence) and not statement.at else []
            )
            spans.append(span)
    text = blanked(text, spans)
    for at, piece in enumerate(parts):
        is_relation = piece.kind == "equals" or sign_of(piece.text) == "!="
        if is_relation and piece.depth < 2 and text[piece.start] != " ":
            with suppress(ParseFault, CausalsymError):
                statement, span = _statement_around(text, parts, at, names, assumed)
                if sort_settings(statement) in assumed:
                    text = blanked(text, [span])
                    continue
            break
    return licences, mathematics_in_sentences(text, names.is_known, _IN_A_REASON, in_reason=True)


def _unwrapped(reason: str) -> str:
    """Return the reason with the `\\text{` and `}` around any independence blanked."""
    spans: list[tuple[int, int]] = []
    for piece in pieces(reason):
        if piece.kind == "words" and any(p.text in INDEPENDENCE for p in pieces(piece.words)):
            start, end = piece.argument
            spans += (piece.start, start), (end, piece.end)
    return blanked(reason, spans)


def _statement_around(
    text: str, parts: Sequence[Piece], sign: int, names: Names, assumed: Container[Node]
) -> tuple[Statement, tuple[int, int]]:
    """Return the widest statement that has the sign `parts[sign]`, and its span in `text`.

    It must be an independence or be among `assumed`; otherwise a fault is raised.
    """
    faults = []
    for start, end in dict.fromkeys(_spans(parts, sign, names)):
        try:
            formula = parse_formula(text[start:end], names, None)
            statement = formula.statements(assumed=bool(assumed))[0]
            if assumed and sort_settings(statement) not in assumed:
                statement = formula.statements(assumed=False)[0]
        except ParseFault as fault:
            faults.append(ParseFault(start + fault.place, fault.message, fault.kind))
            continue
        if not isinstance(statement, Independence) and sort_settings(statement) not in assumed:
            faults.append(ParseFault(start, _IN_A_REASON))
            continue
        if not _QUALIFIED.match(text, end):
            return statement, (start, end)
        advice = "write all of it in signs, as in (Y ⫫ X | W) in G_<out(X)>, or start a comment"
        faults.append(ParseFault(end, f"these words qualify the statement before them; {advice}"))
    raise max(faults, key=lambda fault: fault.place)


def _spans(parts: Sequence[Piece], sign: int, names: Names) -> Iterator[tuple[int, int]]:
    """Yield the candidate spans, widest first, of a statement around the sign `parts[sign]`."""
    inner = parts[sign].depth
    for depth in range(max(inner - _OUTER_BRACKETS + 1, 0), inner + 1):
        starts = _limits(parts, range(sign, -1, -1), depth, names)
        ends = _limits(parts, range(sign, len(parts)), depth, names)
        yield from ((parts[a].start, parts[b].end) for a in starts for b in ends)


def _limits(parts: Sequence[Piece], outwards: range, depth: int, names: Names) -> list[int]:
    """Return the indices at which a statement may end, walking from its sign in the order
    `outwards`.

    These are the last pieces before an enclosing bracket, before punctuation, and before a word.
    """
    found: dict[str, int] = {}
    last = outwards[0]
    for at in outwards:
        piece = parts[at]
        if piece.depth < depth:
            break
        if piece.depth == depth and piece.text in (":", ";", "$", r"\(", r"\)"):
            found.setdefault("mark", last)
            if not depth:
                break
        elif piece.depth == depth and _is_prose(parts, at, names):
            found.setdefault("word", last)
        last = last if piece.text in (",", ".") or piece.kind == "gap" else at
    return [last, *reversed(found.values())]


def _is_prose(parts: Sequence[Piece], at: int, names: Names) -> bool:
    """Whether a piece is a word, or a number that follows one as in "rule 2"."""
    piece = parts[at]
    if piece.text.isdigit():
        return at > 0 and parts[at - 1].text.isalpha()
    return not piece.words.startswith("\\") and has_words(piece.words, names.knows)
