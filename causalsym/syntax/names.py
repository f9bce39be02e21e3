"""Which variable a word spells."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import TypeVar

from causalsym.errors import suggestion
from causalsym.language.diagram import Diagram
from causalsym.language.terms import Symbol
from causalsym.syntax.source import Misread, Token, clipped, two_readings

T = TypeVar("T")

_SHORT = re.compile(r"([^\W\d_])(?:_?([0-9]+))?")
"""A letter, perhaps with an index: x, Z1, w_2."""
_LONGEST_RUN = 200
_MARKS_IN_NAMES = 3


class Names:
    """With no graph every word implies a variable, the same one in every text."""

    def __init__(self, graph: Diagram | None) -> None:
        self.graph = graph

    def knows(self, text: str) -> bool:
        return self.graph is not None and bool(self.matches(text))

    def matches(self, text: str) -> Sequence[str]:
        """The exact name, or else those that differ from `text` only in how it was typed."""
        short = None
        if self.graph is None:
            short = _SHORT.fullmatch(text)
            return [short[1].upper() + (short[2] or "") if short else text.lower()]
        if text in self.graph.rank:
            return [text]
        if found := self.graph.by_lower_case.get(text.lower()):
            return found
        others = [unicodedata.normalize(form, text) for form in ("NFC", "NFD", "NFKC")]
        if (short := _SHORT.fullmatch(text)) and short[2]:
            others += [short[1] + short[2], f"{short[1]}_{short[2]}"]
        for other in others:
            if found := self.graph.by_lower_case.get(other.lower()):
                return [other] if other in found else found
        return []

    def symbol(self, name: str, marks: str = "") -> Symbol:
        plain = self.graph.symbol(name) if self.graph else Symbol(name, name.lower())
        return Symbol(name, plain.name + marks) if marks else plain

    def find(self, word: Token) -> tuple[str, str] | None:
        """The variable that `word` spells, and the marks that are not part of its name."""
        found = self.matches(word.text)
        if word.marks and word.form == "bare" and self.graph is not None:
            for count in range(min(len(word.marks), _MARKS_IN_NAMES), 0, -1):
                text, marks = word.text + word.marks[:count], word.marks[count:]
                if longer := self.matches(text):
                    if found and text not in longer:
                        marked = f'"{word.text}"{word.marks}'
                        raise two_readings(word, word.spelled, marked, f'"{longer[0]}"{marks}')
                    return _only(word, longer), marks
        return (_only(word, found), word.marks) if found else None

    def require(self, word: Token) -> tuple[str, str]:
        found = self.find(word)
        if found is None:
            raise self.unknown(word)
        return found

    def variable(self, word: Token) -> str:
        name, marks = self.require(word)
        if marks:
            raise Misread(word, f"{word.spelled} is a value; the variable itself is {name}")
        return name

    def unknown(self, word: Token) -> Misread:
        text = clipped(word.text)
        short = _SHORT.fullmatch(text)
        if word.form == "numeral":
            return Misread(word, f"say which variable has the value {text}, as in X={text}")
        hint = suggestion(text, self.graph.nodes if self.graph else ())
        if short and short[2] and self.knows(short[1]):
            letter, level = short.groups()
            hint = f"; for a counterfactual, name what is set, as in {letter}_<X={level}>"
            if letter.islower():
                hint = f"; a value is written {letter}, {letter}* or {letter.upper()}={level}"
        return Misread(word, f"the graph has no variable {text}{hint}")

    def split_subscript(self, word: Token) -> tuple[Token, Token] | None:
        """`Y_x` as `Y` and `x`, unless the whole is a name."""
        text = word.text
        if "_" not in text or word.form != "bare" or len(text) > _LONGEST_RUN or self.knows(text):
            return None
        cuts = [(text[:at], text[at + 1 :]) for at, letter in enumerate(text) if letter == "_"]
        if self.graph is None:
            cuts = [(a, b) for a, b in cuts if self._runs(a) and self._runs(b) and len(b) < 3]
        else:
            cuts = [(a, b) for a, b in cuts if self._runs(a) and (self._runs(b) or "_" in b)]
        if len(cuts) > 1 and all("_" not in b or self.knows(b) for _, b in cuts[:2]):
            raise two_readings(word, text, *[f"{a}_<{b}>" for a, b in cuts[:2]])
        if not cuts:
            return None
        base, rest = cuts[0]
        middle = word.start + len(base)
        inner = Token("WORD", rest, middle + 1, word.end, word.marks)
        return Token("WORD", base, word.start, middle), inner

    def split_run(self, word: Token, *, in_braces: bool) -> list[Token]:
        """`xz` in a subscript as `x` and `z`, unless the whole is a name."""
        text = word.text
        if word.form != "bare" or len(text) == 1:
            return [word]
        if self.graph is None:
            ways = self._runs(text) if in_braces else []
        elif text in self.graph.rank or (not in_braces and self.knows(text)):
            ways = []
        else:
            ways = self._runs(text)
        if len(ways) > 1:
            spelled = [", ".join(way) if way[1:] else f'"{way[0]}"' for way in ways]
            raise two_readings(word, text, *spelled)
        if not ways or len(ways[0]) == 1:
            return [word]
        parts, place = [], word.start
        for part in ways[0]:
            parts.append(Token("WORD", part, place, place + len(part)))
            place += len(part)
        parts[-1].marks = word.marks
        return parts

    def _runs(self, text: str) -> list[list[str]]:
        if self.graph is not None:
            return segmentations(
                len(text), lambda a, b: text[a:b] if self.knows(text[a:b]) else None
            )
        # With nothing to check against, only up to three different letters are taken apart.
        parts = [found[0] for found in _SHORT.finditer(text)]
        whole = "".join(parts) == text and len(set(parts)) == len(parts) <= 3
        return [parts] if parts and whole else []


def _only(word: Token, names: Sequence[str]) -> str:
    if len(names) > 1:
        raise two_readings(word, word.spelled, names[0], names[1])
    return names[0]


def segmentations(length: int, piece: Callable[[int, int], T | None]) -> list[list[T]]:
    """Up to two ways to cut `length` letters into stretches that `piece` accepts."""
    if length > _LONGEST_RUN:
        return []
    ways: list[list[list[T]]] = [[[]]]
    for end in range(1, length + 1):
        ways.append([])
        for start in range(end):
            if ways[start] and len(ways[end]) < 2 and (found := piece(start, end)) is not None:
                ways[end] += [[*way, found] for way in ways[start]]
    return ways[length][:2]
