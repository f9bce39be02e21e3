"""The exception classes for bad input, and helpers that word and locate an error."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any
from unicodedata import combining

_CONTEXT = 40
"""Characters shown on each side of the place of an error."""


class CausalsymError(Exception):
    """Bad input. The message names the cause and the place."""

    placed: tuple[int, str] | None = None
    """The position and message given to `error_at`, for relocating the error in a larger text."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without calling `__init__`, whose arguments differ between subclasses."""
        return Exception.__new__, (type(self), *self.args), {**vars(self), "args": self.args}


class ParseError(CausalsymError):
    """Text that cannot be read, or that has two readings."""


class GraphError(CausalsymError):
    """A graph that is malformed, or that lacks what was asked of it."""


class QueryError(CausalsymError):
    """A question that is well formed but makes no sense for this graph, model or data."""


class ModelError(CausalsymError):
    """A malformed structural model."""


class DataError(CausalsymError):
    """Data that cannot give what a formula needs."""


class ProofError(CausalsymError):
    """A step that the kernel rejects."""


class LimitError(CausalsymError):
    """Input or work past a stated limit."""


class MissingExtraError(CausalsymError):
    """An optional feature whose packages are not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f'{feature} needs the "{extra}" extra: run pip install ".[{extra}]" '
            "in a clone of causalsym"
        )


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return "; did you mean X?" for the known name nearest to `name`, or "" if none is near."""
    by_case = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(name.lower(), by_case, n=1, cutoff=0.5)
    return f"; did you mean {by_case[nearest[0]]}?" if nearest else ""


def error_at(
    text: str, position: int, message: str, kind: type[CausalsymError] = ParseError
) -> CausalsymError:
    """Return an error that gives the line and column of `position` in `text`, with an excerpt."""
    line_start = text.rfind("\n", 0, position) + 1
    before = text[max(line_start, position - _CONTEXT) : position]
    after = text[position : position + _CONTEXT].partition("\n")[0]
    excerpt = "".join([c if c.isprintable() else " " for c in before + after])
    line, column = text.count("\n", 0, position) + 1, position - line_start + 1
    indent = " " * sum(not combining(c) for c in before)
    error = kind(f"line {line}, column {column}: {message}\n    {excerpt}\n    {indent}^")
    error.placed = position, message
    return error
