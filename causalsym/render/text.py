"""Formulas as text that parses back: plain, Unicode for the terminal, or ASCII alone."""

import re
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from causalsym.language.diagram import Diagram
from causalsym.language.expressions import Add, Negate, Ratio, Sum
from causalsym.language.node import Node
from causalsym.language.terms import Level
from causalsym.render.printer import Printer, merged_cuts

_PLAIN = re.compile(r"(?![𝟙𝔼ℙ])[^\W\d_](?:[_.]*(?![𝟙𝔼ℙ])[^\W_])*")
_PARAMETER = re.compile(r"[^\W\d_][\w\u0300-\u036f]*[*']*(?:[_^](?:[^\W_]+|\{[\w,=|+-]+\}))*")
_TEXT = {
    **{sign: sign for sign in ("P", "E", "1", "do", "=", " = ", "-", " - ", " ", ":", "sum")},
    **{sign: f" {sign} " for sign in ("|", "+", "*", "/", "->", "!=", ">", ">=", ":=", "⫫")},
    ",": ", ",
    ";": "; ",
    "==": " = ",
    "...": "...",
}
_UNICODE = {**_TEXT, "sum": "∑", "-": "−", " - ": " − ", "*": " · ", "->": " → ", "!=": " ≠ "}
_UNICODE[">="] = " ≥ "
_BARS = {"in": "\u0304", "out": "\u0332"}
_ASCII = {**_TEXT, "⫫": " _||_ "}


def to_text(node: Node, *, notation: str = "auto", graph: Diagram | None = None) -> str:
    """A formula as one line of text. `graph` matters only if it has both X and X* or X'."""
    return _TextPrinter(node, notation, graph, _TEXT).line()


def to_unicode(node: Node, *, notation: str = "auto", graph: Diagram | None = None) -> str:
    """Return a formula as `to_text` does, but with signs such as ∑, − and →."""
    return _TextPrinter(node, notation, graph, _UNICODE).line()


def to_ascii(node: Node, *, notation: str = "auto", graph: Diagram | None = None) -> str:
    """Return a formula as `to_text` does, but in ASCII alone, with other letters escaped."""
    return _TextPrinter(node, notation, graph, _ASCII).line()


def name_text(name: str) -> str:
    """A variable's name as a query spells it."""
    return name if _PLAIN.fullmatch(name) else _quoted(name, ascii_only=False)


def level_text(level: Level) -> str:
    """Return a level as a query spells it, in quotes if it is text that is not one plain word."""
    return name_text(level) if isinstance(level, str) else repr(level)


def _quoted(text: str, *, ascii_only: bool) -> str:
    """Return text in double quotes, escaping what is unprintable or, if `ascii_only`, not ASCII."""

    def escape(letter: str) -> str:
        if letter.isprintable() and (letter.isascii() or not ascii_only):
            return "\\" + letter if letter in '"\\' else letter
        units = letter.encode("utf-16-be", "surrogatepass").hex()
        return "".join(["\\u" + units[at : at + 4] for at in range(0, len(units), 4)])

    return f'"{"".join(map(escape, text))}"'


class _TextPrinter(Printer):
    """Prints one node as a line of text. `signs` picks the plain, Unicode or ASCII spelling."""

    max_height = max_subscripts = 1_200

    def __init__(
        self, root: Node, notation: str, graph: Diagram | None, signs: dict[str, str]
    ) -> None:
        super().__init__(root, notation, graph)
        self.signs = signs

    def line(self) -> str:
        """Return the formula, followed by "where" and the definitions of any named subterms."""
        formula, definitions = self.formula()
        return f"{formula} where {'; '.join(definitions)}" if definitions else formula

    def is_plain(self, text: str) -> bool:
        return bool(_PLAIN.fullmatch(text)) and (self.signs is not _ASCII or text.isascii())

    def word(self, text: str, *, quoted: bool = False) -> str:
        if self.is_plain(text) and not quoted:
            return text
        return _quoted(text, ascii_only=self.signs is _ASCII)

    def parameter(self, name: str) -> str:
        is_bare = _PARAMETER.fullmatch(name) and (name.isascii() or self.signs is not _ASCII)
        return name if is_bare else _quoted(name, ascii_only=self.signs is _ASCII)

    def marked(self, word: str, marks: str) -> str:
        return word + marks

    def subscripted(self, base: str, items: Sequence[str]) -> str:
        return f"{base}_<{', '.join(items)}>"

    def summed(self, indices: Sequence[str], node: Sum) -> str:
        head = self.subscripted(self.signs["sum"], indices)
        return f"{head} {self.operand(node.body, Add, Negate, Ratio)}"

    def cut_graph(self, cut_in: Sequence[str], cut_out: Sequence[str]) -> str:
        letters = all(len(n) == 1 and n.isascii() and n.isalpha() for n in (*cut_in, *cut_out))
        if letters and self.signs is not _ASCII:
            # A comma parts names with the same bar, which could be read as one name.
            runs = groupby(merged_cuts(cut_in, cut_out), key=itemgetter(1))
            cuts = "".join([", ".join([v + _BARS[kind] for v, _ in run]) for kind, run in runs])
        else:
            kinds = {"in": cut_in, "out": cut_out}
            cuts = ", ".join(
                [f"{k}({', '.join(map(self.name, v))})" for k, v in kinds.items() if v]
            )
        return f" in G_<{cuts}>"
