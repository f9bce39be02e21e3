"""Errors that show where in a graph's text they arose."""

from causalsym.errors import CausalsymError, ParseError

_CONTEXT = 40


def error_at(
    text: str, position: int, message: str, kind: type[CausalsymError] = ParseError
) -> CausalsymError:
    line_start = text.rfind("\n", 0, position) + 1
    before = text[max(line_start, position - _CONTEXT) : position]
    after = text[position : position + _CONTEXT].partition("\n")[0]
    excerpt = "".join([c if c.isprintable() else " " for c in before + after])
    line, column = text.count("\n", 0, position) + 1, position - line_start + 1
    return kind(f"line {line}, column {column}: {message}\n    {excerpt}\n    {' ' * len(before)}^")
