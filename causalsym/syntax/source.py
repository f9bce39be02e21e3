"""Tokens, and errors that point at them."""

from dataclasses import dataclass
from unicodedata import combining

from causalsym.errors import ParseError

_CONTEXT = 40


@dataclass(slots=True)
class Token:
    type: str
    """A terminal of the grammar: its name, or the punctuation itself."""
    text: str
    start: int
    end: int
    marks: str = ""
    """The stars and primes after a word."""
    form: str = "bare"
    """Of a word: "bare", "numeral", "quoted", or "whole" when LaTeX set it apart as one name."""

    @property
    def spelled(self) -> str:
        return self.text + self.marks

    @property
    def key(self) -> tuple[str, str]:
        """Tells the marked `"x"*` from the name `"x*"`."""
        return self.text, self.marks


def located(text: str, place: int, message: str) -> str:
    """`message`, with the line and column of `place` and a pointer to it."""
    first = text.rfind("\n", 0, place) + 1
    last = text.find("\n", place)
    last = len(text) if last < 0 else last
    where = f"column {place - first + 1}"
    if "\n" in text.strip():
        where = f"line {text.count(chr(10), 0, place) + 1}, {where}"
    before = ("..." if place - first > _CONTEXT else "") + text[
        max(first, place - _CONTEXT) : place
    ]
    after = text[place : min(last, place + _CONTEXT)] + ("..." if last - place > _CONTEXT else "")
    shown = "".join(c if c.isprintable() else " " for c in before + after).rstrip()
    indent = sum(not combining(c) for c in before)
    return f"{message} ({where})\n  {shown}\n  {' ' * indent}^"


class Misread(Exception):
    """A fault at one place. The parser adds the text around it and raises a ParseError."""

    def __init__(self, at: Token | int, message: str) -> None:
        self.place = at if isinstance(at, int) else at.start
        self.message = message

    def within(self, text: str) -> ParseError:
        return ParseError(located(text, self.place, self.message))


def two_readings(at: Token, what: str, first: str, second: str) -> Misread:
    return Misread(at, f"{what} has two readings; write  {first}  or  {second}")


def clipped(text: str) -> str:
    return text if len(text) <= 2 * _CONTEXT else f"{text[:_CONTEXT]}...{text[-_CONTEXT:]}"
