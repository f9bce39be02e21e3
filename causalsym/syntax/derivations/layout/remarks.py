"""Recognising a reason, a title or a line of prose by how it starts and where it stands.

Taking a formula for words loses nothing, since all words are then searched for mathematics.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from causalsym.syntax.derivations.layout.pieces import INDEPENDENCE, OPERATORS, Piece, Row
from causalsym.syntax.derivations.layout.sides import Chain
from causalsym.syntax.derivations.layout.words import (
    AMONG_WORDS,
    INLINE,
    has_words,
    mathematics_in,
    mathematics_in_sentences,
    starts_with_term,
)
from causalsym.syntax.derivations.reasons import RULE_NAME
from causalsym.syntax.source import Knows, ParseFault

_BECAUSE = ("by", "using", "since", "because", "from", "via", r"\because", r"\forall")
_WORD = r"[^\W\d_]{2,}"
_SENTENCE = re.compile(
    rf"({_WORD})(?:[,:]|[ \t]+(?:{_WORD}[\s,.:]|\$|\\\())|([A-Z][a-z]+)[ \t]+[^-+*/=\s]"
)
_REMARK = re.compile(rf"[(\[]?\s*(?:\\(?:eq)?ref\b|\\text|\\mbox|({_WORD})(?![\w(\[]))")
_PHRASE = re.compile(r"^[(\[]|\w[ ~]\w")
_TWO_WORDS = re.compile(rf"({_WORD})(?:'s?)? ({_WORD})(?![\w(\[])")
_WIDE_GAP = re.compile(r" {3,}| *\t[ \t]*")
_DASH = re.compile(r"^(?:--|—|//) ")
_APPLIED = re.compile(r"\s*(?:[(\[_^]|\\(?:\{|left|[bB]ig|!))")
_KEYWORD = re.compile("where|pr|prob|var|cov|max|min", re.IGNORECASE)
_NAME = re.compile(r"\\(?:text|math[a-z]+|operatorname)\s*\{\w+\}")
"""One word, as a formula would set it."""
_TERM = re.compile(r"(?<=\S)[(\[][^()\[\]\n]*")
_EDGE = re.compile(r"->|<-|[→←↔]")


@dataclass
class Remarks:
    """Tells the words of a page from its formulas, and collects the mathematics among the words."""

    text: str
    """The body of the derivation."""
    knows: Knows
    unchecked: list[tuple[int, int]] = field(default_factory=list)
    """The spans of the mathematics in titles and prose."""

    def starts_reason(self, chain: Chain, rest: Sequence[Piece], gaps: str) -> bool:
        """Whether the pieces `rest` are a reason. `gaps` has the & and \\quad just before them."""
        piece, words, in_last_column = rest[0], rest[0].words, gaps.count("&") > 1
        ahead = self.text[piece.start : piece.start + 80]
        if not (chain.has_step or in_last_column):
            return False
        if in_last_column and _states_independence(rest):
            return True
        if self.knows(words):
            return words == "by" and bool(RULE_NAME.match(ahead[2:].lstrip()))
        if words.lower().partition(" ")[0] in _BECAUSE:
            return True
        if chain.side.is_unfinished and not in_last_column:
            return False
        if piece.kind == "words":
            is_text = piece.text.startswith((r"\text", r"\mbox")) and words != "where"
            is_label = is_text and bool(gaps) and not _APPLIED.match(self.text, piece.end)
            is_label |= is_text and words in ("if", "as") and _states_independence(rest)
            return is_label or bool(_PHRASE.search(words) or RULE_NAME.match(words))
        if piece.kind == "open" and self.text[piece.start - 1].isspace():
            inside = ahead[1:].lower().removeprefix(r"\text{")
            rule = RULE_NAME.match(inside)
            if (inside.partition(" ")[0] in _BECAUSE and " " in inside) or (
                rule and not self.knows(rule[0])
            ):
                return True
            if self._is_phrase(ahead[1:]):
                return True
        formula = chain.side.formula
        is_aside = formula and _WIDE_GAP.fullmatch(self.text, formula[-1].end, piece.start)
        ahead = _DASH.sub("", ahead) if is_aside else ahead
        if is_aside and (RULE_NAME.match(ahead) or self._is_phrase(ahead)):
            return True
        remark = _REMARK.match(ahead) if in_last_column else None
        return remark is not None and not (remark[1] and self.knows(remark[1]))

    def _is_phrase(self, text: str) -> bool:
        """Whether `text` starts with two words that no formula could have."""
        found = _TWO_WORDS.match(text)
        return bool(
            found and not any(self.knows(w) or _KEYWORD.fullmatch(w) for w in found.groups())
        )

    def is_reason(self, chain: Chain, row: Row) -> bool:
        """Whether a whole row is the reason for the last step, or more of that reason."""
        side, first = chain.side, row.written[0]
        if first.is_step or first.text in OPERATORS or not side.formula or chain.is_interrupted:
            return False
        if row.block != chain.last_row.block:
            return not (row.is_displayed or row.after_blank) and first.text in _BECAUSE
        is_paragraph = row.after_blank and not row.is_latex and row.indent <= chain.first_row.indent
        if is_paragraph and first.text[0].isupper():
            return False
        if self.starts_reason(chain, row.written, row.lead if row.lead.count("&") > 1 else ""):
            return True
        if not side.is_explained:
            return False
        text = row.span(self.text)
        is_words = has_words(text, self.knows) and mathematics_in(text, self.knows) is None
        if self.text[slice(*side.reason[-1])].rstrip("} ").endswith((":", ",", ";")):
            return is_words or first.text == "(" or _states_independence(row.written)
        belongs = row.indent >= chain.step_indent or bool(RULE_NAME.search(text))
        is_more = (
            is_words and belongs and not (is_paragraph or row.is_latex) and first.kind != "words"
        )
        return is_more or _states_independence(row.written)

    def is_prose(self, chain: Chain | None, row: Row, *, is_title: bool, goes_on: bool) -> bool:
        """Whether a line outside the displayed equations is a title or a sentence.

        `is_title` says that the line stands above the header, and `goes_on` that the next line
        starts with an equals sign or an operator. A line that may be either prose or a formula is
        refused.
        """
        start, text = row.written[0].start, row.span(self.text)
        in_plain_chain = chain is not None and chain.last_row.block == row.block
        is_indented = chain is not None and in_plain_chain and row.indent > chain.first_row.indent
        if chain and in_plain_chain and chain.side.is_unfinished:
            return False
        is_next = chain is not None and not chain.is_interrupted
        is_bullet = row.after_blank and text[0] in "-*"
        if is_next and not is_bullet and (starts_with_term(text) or _NAME.fullmatch(text)):
            raise ParseFault(start, AMONG_WORDS)
        if (place := mathematics_in(text, self.knows)) is None:
            if goes_on:
                return False
            is_under = is_next and in_plain_chain and text.rstrip(".") in self._in_formulas
            is_factor = (is_indented or is_under) and not row.after_blank
            return is_title or (has_words(text, self.knows) and not is_factor)
        found = _SENTENCE.match(text)
        word = found and (found[1] or found[2])
        is_sentence = word and not (self.knows(word) or _KEYWORD.fullmatch(word))
        first = row.pieces[0].start
        whole = self.text[first : row.pieces[-1].end]
        is_titled = is_title and has_words(text[:place].rpartition(" ")[0], self.knows)
        if is_titled and not goes_on:
            self.unchecked.append((start, start + len(text)))
            return True
        if is_sentence and (goes_on or (is_indented and not row.after_blank)):
            raise ParseFault(start + place, AMONG_WORDS)
        if is_sentence or (not goes_on and self._has_inline(whole, row)):
            try:
                spans = mathematics_in_sentences(whole, self.knows, AMONG_WORDS)
            except ParseFault as fault:
                raise ParseFault(first + fault.place, fault.message) from None
            if _EDGE.search(INLINE.sub(" ", whole)):
                raise ParseFault(
                    start, 'start this line with "graph:", or put the arrows between dollar signs'
                )
            self.unchecked += [(first + a, first + b) for a, b in spans]
            return True
        if not (row.has_step or is_indented):
            if _states_independence(row.written):
                check = "to check it, write it as an equation, such as  P(y | x, z) = P(y | z)"
                raise ParseFault(start, f'start this line with "assume:" or, {check}')
            if _EDGE.search("".join([piece.text for piece in row.written if not piece.depth])):
                raise ParseFault(start, 'start this line with "graph:"')
        return False

    @cached_property
    def _in_formulas(self) -> set[str]:
        """The words that the text has inside a term. With no graph, these are its variables."""
        return {word for term in _TERM.findall(self.text) for word in re.findall(r"\w+", term)}

    def _has_inline(self, line: str, row: Row) -> bool:
        """Whether `line` is a sentence with all its mathematics in dollar signs, and no step."""
        words = INLINE.sub(" ", line)
        is_words = has_words(words, self.knows) and mathematics_in(words, self.knows) is None
        return is_words and not (row.has_step and INLINE.match(line))


def _states_independence(written: Sequence[Piece]) -> bool:
    """Whether one of the pieces is the sign of independence."""
    return any(piece.text in INDEPENDENCE for piece in written)
