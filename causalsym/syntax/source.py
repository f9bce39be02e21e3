"""Tokens, and the errors that point at a position in the text being parsed.

Every stage of the parser raises `ParseFault`, called a fault, which knows its position but not its
text. `placing` turns a fault into the error that users see.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from causalsym.errors import CausalsymError, ParseError, error_at

_SHOWN = 40
"""Characters kept at each end of a long word in a message."""

Knows = Callable[[str], bool]
"""A test of whether a word spells a variable of the graph. Always false with no graph."""

OPENING = ("(", "[", "{", "_<")
CLOSING = (")", "]", "}", ">")


@dataclass(slots=True)
class Token:
    """One word or sign of a formula, with the span `start:end` that it has in the text."""

    type: str
    """A terminal of the grammar: its name, or the punctuation itself."""
    text: str
    start: int
    end: int
    marks: str = ""
    """The stars and primes after a word."""
    form: str = "bare"
    """How a word was written: "bare", "numeral", "quoted", or "whole" as in `\\text{...}`.

    A Greek letter that the graph lacks is "greek", and has its scripts in its text.
    """
    lowered: bool = False
    """Whether the word's digits were a braced subscript: `Z_{1}` has the text `Z1`.

    Such digits may be a level. Those of `Z1` and of `Z_{{1}}` are always part of the name.
    """
    within: str = ""
    """The sign that opened the list of settings around the word: "_", "^", "_<", "(" or none."""

    levels: tuple[str, ...] = ()
    """For the index of a sum that runs over only some levels of a variable, those levels."""

    @property
    def spelled(self) -> str:
        """The word followed by its stars and primes, such as `x*`."""
        return self.text + self.marks

    @property
    def key(self) -> tuple[str, str]:
        """The word and its marks, kept apart so that `"x"*` differs from the name `"x*"`."""
        return self.text, self.marks

    @property
    def underscored(self) -> str:
        """The text with the underscore of a braced subscript restored: `Z_1` for `Z_{1}`."""
        return f"{self.text[0]}_{self.text[1:]}" if self.lowered else self.text


class ParseFault(Exception):
    """A parse error at one position of a text. `placing` turns it into a user-facing error."""

    def __init__(
        self, at: Token | int, message: str, kind: type[CausalsymError] = ParseError
    ) -> None:
        self.place = at if isinstance(at, int) else at.start
        self.message = message
        self.kind = kind

    def within(self, text: str) -> CausalsymError:
        """Return the user-facing error, which quotes the faulty line of `text`."""
        return error_at(text, self.place, self.message, self.kind)


@contextmanager
def placing(text: str) -> Iterator[None]:
    """Turn any `ParseFault` raised in the block into an error that shows its place in `text`."""
    try:
        yield
    except ParseFault as fault:
        raise fault.within(text) from None


def two_readings(at: Token | int, what: str, first: str, second: str) -> ParseFault:
    """Return the fault for the ambiguous text `what`, with a spelling for each of its meanings."""
    return ParseFault(at, f"{what} has two readings; write  {first}  or  {second}")


def clipped(text: str) -> str:
    """Return `text` for use in a message, with its middle left out if it is very long."""
    return text if len(text) <= 2 * _SHOWN else f"{text[:_SHOWN]}...{text[-_SHOWN:]}"


def blanked(text: str, spans: list[tuple[int, int]]) -> str:
    """Return `text` with spaces over each span. Other characters keep their line and column."""
    parts: list[str] = []
    place = 0
    for start, end in sorted(spans):
        start = max(start, place)
        lines = text[start:end].split("\n")
        parts += text[place:start], "\n".join([" " * len(line) for line in lines])
        place = max(end, place)
    return "".join([*parts, text[place:]])
