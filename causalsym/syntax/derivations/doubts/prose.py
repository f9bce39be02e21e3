"""Doubting the reading of a derivation whose sentences may state premises or definitions.

No sentence is read as a premise. So a step must not be refuted when a sentence may justify it.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from causalsym.errors import CausalsymError
from causalsym.kernel.shapes import sort_settings
from causalsym.language.expressions import free_symbols
from causalsym.language.premises import Premises
from causalsym.language.terms import Expr
from causalsym.syntax.derivations.doubts.provisos import (
    NEW_PART,
    cites_missing_statement,
    is_local,
    names_missing_premise,
    narrowing_clauses,
    without_declared_binary,
)
from causalsym.syntax.derivations.doubts.vocabulary import first_unexplained
from causalsym.syntax.derivations.layout.pieces import INDEPENDENCE, pieces
from causalsym.syntax.derivations.layout.sides import Side
from causalsym.syntax.derivations.passages import Faults, Passage
from causalsym.syntax.names import Names
from causalsym.syntax.parser import parse_formula
from causalsym.syntax.scanning import scan
from causalsym.syntax.source import ParseFault, clipped, two_readings
from causalsym.syntax.textbook.spelling import spellings

_SUPPOSED = re.compile(
    r"(?i)\b(?:if|when(?:ever)?|provided|assum\w+|suppos\w+|units with)\b[^.;\n]{0,60}$"
    r"|\b(?:given|among|for|(?<!conditioning )on)\W{0,8}$"
)
"""The start of a clause whose mathematics may be a hypothesis."""
_MAY_BE_PREMISE = (
    "a step is false under the header alone, and these words are not read; if they state a "
    "premise, put it on an assume: line; if not, put them after # or %"
)
_ONE_VALUE = re.compile(r"\s*([a-z])\s*=\s*[0-9]+\s*")
_ONE_EVENT = re.compile(r"[\\{(\s]*([A-Z](?:_i)?\s*(?:[=<>≤≥]|\\[lg]eq?)\s*[0-9]+)[\\})\s]*")


@dataclass(frozen=True)
class Prose:
    """Checks the sentences of a derivation against its premises and its parsed formulas."""

    names: Names
    faults: Faults
    premises: Premises
    expressions: Mapping[Side, Expr]
    line: Callable[[int], int]
    """Maps a position in the file to its line number."""

    def doubt_prose(self, text: str) -> None:
        """Doubt mathematics in a sentence that may be a definition or a premise."""
        is_bare = not (self.premises.graph or self.premises.assumptions)
        symbols = {s.name for side in self.expressions.values() for s in free_symbols(side)}
        written = (piece.text for side in self.expressions for piece in side.formula)
        formulas = "".join("".join(written).split()) if self.faults.unchecked else ""
        for place, piece in self.faults.unchecked.items():
            name, is_equation, _ = piece.partition("=")
            with self.faults.within(Passage(text)):
                if is_equation and _name_in(name) in self.names.numbers:
                    advice = f"if this defines it, add a line  let: {clipped(piece)}"
                    name = f"otherwise  parameters: {name.strip()}"
                    self.names.doubt(
                        ParseFault(place, f"no sentence is read; {advice}  and {name}")
                    )
                if (found := _ONE_VALUE.fullmatch(piece)) and found[1] in symbols:
                    advice = f"{found[1]} stands for every value, so write the level in its place"
                    self.names.doubt(ParseFault(place, f"no sentence is read; {advice}"))
                is_premise = is_bare and any(sign in piece for sign in INDEPENDENCE)
                # A sentence may mention an event that a formula has, without assuming it.
                event = _ONE_EVENT.fullmatch(piece)
                is_mention = bool(_ONE_VALUE.fullmatch(piece))
                is_mention |= bool(event and "".join(event[1].split()) in formulas)
                is_mention &= not _SUPPOSED.search(text, max(place - 80, 0), place)
                if is_premise or (not is_mention and self._goes_beyond_header(piece)):
                    advice = "if this is a premise, put it on an assume: line; if not, after # or %"
                    self.names.doubt(ParseFault(place, f"no sentence is read; {advice}"))

    def local_sentences(self, text: str, line: int) -> set[Passage]:
        """Return the sentences that only lead into a part of the text that ends before `line`."""
        starts = [found.end() for found in NEW_PART.finditer(text)]
        found = set()
        for sentence in self.faults.sentences:
            after = bisect_right(starts, sentence.origin(len(sentence.text) - 1))
            if after < len(starts) and is_local(sentence.text) and self.line(starts[after]) <= line:
                found.add(sentence)
        return found

    def doubt_provisos(self, text: str, passed: Container[Passage]) -> None:
        """Doubt each clause that may restrict the steps in words, such as "for the treated".

        The sentences in `passed` bear on no refuted step, and are skipped.
        """
        for sentence in (s for s in self.faults.sentences if s not in passed):
            for start, end in narrowing_clauses(sentence.text, self.premises):
                first, last = sentence.origin(start), sentence.origin(end - 1)
                places = (at for at in self.faults.unchecked if first <= at <= last)
                if any(_SUPPOSED.search(text, max(at - 80, 0), at) for at in places):
                    continue
                advice = "put it on an assume: line or in the formulas, and the words after # or %"
                with self.faults.within(sentence):
                    self.names.doubt(ParseFault(start, f"this condition is not read; {advice}"))

    def doubt_wording(self, passages: Iterable[Passage]) -> None:
        """Doubt sentences, reasons or labels whose words may state a premise, in any wording."""
        for passage in passages:
            words = without_declared_binary(passage.text, self.premises)
            place = first_unexplained(words, self.names.has)
            if place is not None or names_missing_premise(words, self.premises):
                with self.faults.within(passage):
                    self.names.doubt(ParseFault(place or 0, _MAY_BE_PREMISE))

    def doubt_step(self, left: Side, right: Side, body: Passage) -> None:
        """Doubt a step that may rest on a statement elsewhere, define a name, or start afresh."""
        with self.faults.within(body):
            for start, end in right.reason:
                if cites_missing_statement(body.text[start:end], self.premises):
                    self.names.doubt(ParseFault(start, _MAY_BE_PREMISE))
            if right.is_definition:
                lines = "= (a claim)", "a let: or assume: line (a definition)"
                self.names.doubt(two_readings(right.start, "a sign that defines", *lines))
            # A break before the left side's own sign bears only on the step before this one.
            inside = left.resumed_at if left.resumed_at != left.start else None
            if (place := right.resumed_at or inside) is not None:
                readings = (
                    "it with a sign, next to the last formula (more of it)",
                    "its own equation",
                )
                what = "mathematics that goes on after a break"
                self.names.doubt(two_readings(place, what, *readings))

    def _goes_beyond_header(self, piece: str) -> bool:
        """Whether a piece of a sentence is a relation that the header does not assume."""
        if not any(p.is_step or p.text in INDEPENDENCE for p in pieces(piece)):
            return False
        assumed = {sort_settings(stated) for stated in self.premises.assumptions}
        names = replace(self.names, numbers={**self.names.numbers}, is_strict=False)
        with suppress(ParseFault, CausalsymError):
            stated = parse_formula(piece, names, None).statements(assumed=True)
            return not assumed.issuperset(map(sort_settings, stated))
        return True


def _name_in(text: str) -> str:
    """Return the name that `text` spells, such as `μ_1` for `\\mu_{1}`, or "" if it is not one
    name.
    """
    with suppress(ParseFault):
        tokens = scan(text, lambda word: False)
        return (
            next((s.name for s in spellings(tokens, 0) if s.end == len(tokens)), "")
            if tokens
            else ""
        )
    return ""
