"""Stretches of a file that remember where they came from, and the faults found in them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from causalsym.errors import CausalsymError, error_at
from causalsym.syntax.source import ParseFault

MAX_FAULTS_SHOWN = 30


@dataclass(frozen=True)
class Passage:
    """A stretch of a derivation's text, perhaps rewritten, that maps positions back to the file."""

    text: str
    origin: Callable[[int], int] = lambda position: position
    """From a position in `text` to the position in the file."""

    def at(self, start: int, text: str) -> "Passage":
        """Return a passage for `text`, which takes the place of this one's text from `start` on."""
        return Passage(text, lambda position: self.origin(start + position))

    def part(self, start: int, end: int) -> "Passage":
        """Return the passage for `self.text[start:end]`."""
        return self.at(start, self.text[start:end])


class Faults:
    """Collects a file's faults, so that every unreadable line is reported at once.

    It also collects the prose, the unchecked mathematics and the notes for the report.
    """

    def __init__(self, text: str) -> None:
        self._text = text
        self._found: list[ParseFault] = []
        self.unchecked: dict[int, str] = {}
        """Maps a position in the file to a piece of mathematics in a sentence, which is not
        checked.
        """
        self.sentences: list[Passage] = []
        """The prose among the steps."""
        self.notes: list[str] = []
        """Notes on text that could have been meant in another way."""

    def add(self, passage: Passage, fault: ParseFault) -> None:
        """Record a fault. One with no message is skipped: it follows from one already recorded."""
        if fault.message:
            self._found.append(ParseFault(passage.origin(fault.place), fault.message, fault.kind))

    def set_aside(self, passage: Passage, spans: Iterable[tuple[int, int]]) -> None:
        """Record these spans of `passage` as mathematics that the report lists as not checked."""
        for start, end in spans:
            self.unchecked[passage.origin(start)] = " ".join(passage.text[start:end].split())

    @contextmanager
    def within(self, passage: Passage) -> Iterator[None]:
        """Record any fault raised in the block as one in `passage`, and go on after the block.

        An error with no position is put at the start of the passage.
        """
        try:
            yield
        except ParseFault as fault:
            self.add(passage, fault)
        except CausalsymError as error:
            start = len(passage.text) - len(passage.text.lstrip())
            place, message = error.placed or (start, str(error))
            self.add(passage, ParseFault(place, message, type(error)))

    def __bool__(self) -> bool:
        return bool(self._found)

    def raise_any(self) -> None:
        """Raise one error that shows the first fault of each line, in the order of the file."""
        shown: list[CausalsymError] = []
        line_end = -1
        for fault in sorted(self._found, key=lambda fault: fault.place):
            if fault.place > line_end and len(shown) <= MAX_FAULTS_SHOWN:
                shown.append(error_at(self._text, fault.place, fault.message, fault.kind))
                line_end = self._text.find("\n", fault.place) % (len(self._text) + 1)
        if shown:
            messages = [*map(str, shown[:MAX_FAULTS_SHOWN])]
            messages += ["and more lines after these"] * (len(shown) > MAX_FAULTS_SHOWN)
            raise type(shown[0])("\n".join(messages))
