"""Printing a command's results as text, LaTeX or JSON, and the exit statuses."""

import json
import os
import re
import shutil
import sys
import textwrap
from argparse import Namespace
from collections.abc import Iterable
from typing import Any, Protocol, TextIO

from causalsym.cli.reading import symbols
from causalsym.errors import QueryError
from causalsym.progress import paused

YES, NO, BAD_INPUT, UNKNOWN, FAULT = range(5)
INTERRUPTED = 130
EXIT_STATUS = {
    **dict.fromkeys(("identified", "proved"), YES),
    **dict.fromkeys(("not identifiable", "refuted"), NO),
    **dict.fromkeys(("unknown", "tested"), UNKNOWN),
    "undefined": BAD_INPUT,
}

_COLOURS = {YES: 32, NO: 31}
"""A terminal's codes for green and red. Anything else is yellow."""
_WIDEST = 100
_QUOTED = r'"(?:[^"\\\n]|\\.)*+"'
_NOT_ASCII = re.compile(
    rf"(?P<quoted>{_QUOTED})|G_<(?P<cuts>(?:[A-Za-z][\u0304\u0332](?:, )?)++)>"
    r"|(?P<sign>[⫫∑−→≠·])|(?P<word>(?:[^\W_]|[^\0-\x7f]|[_.](?=[^\W_]))++)"
)
_IN_ASCII = {"⫫": "_||_", "∑": "sum", "−": "-", "→": "->", "≠": "!=", "·": "*"}
_SUM_OR_MINUS = re.compile(rf"{_QUOTED}|\b(?P<sum>sum)(?=_<)|(?<=[\])] )(?P<minus>-)(?= )")


class Result(Protocol):
    """An object that can be printed as text, as LaTeX and as JSON."""

    def latex(self, **style: Any) -> str: ...

    def to_json(self) -> str: ...


class Output:
    """Prints to stdout and stderr in the format and character set that the user chose."""

    def __init__(self) -> None:
        self.ascii = not (getattr(sys.stdout, "encoding", "") or "utf").lower().startswith("utf")
        self.latex = self.json = False
        self.style: dict[str, Any] = {}

    def configure(self, given: Namespace) -> None:
        """Take the command's options for output, and refuse bad ones before any work is done."""
        from causalsym.render.latex import LatexStyle

        chosen = vars(given)
        self.ascii |= chosen.get("ascii", False)
        self.latex, self.json = chosen.get("latex", False), chosen.get("json", False)
        if self.latex and self.json:
            raise QueryError("choose one of --latex and --json")
        self.style = {
            "names": symbols(given),
            "notation": chosen.get("notation") or "auto",
            "integrals": chosen.get("integrals", False),
        }
        if chosen.get("width") is not None:
            self.style["width"] = given.width or None
        LatexStyle.of(self.style)

    def result(self, result: Result) -> None:
        """Print a result as JSON, LaTeX or text, whichever was asked for."""
        if self.json:
            self.data(json.loads(result.to_json()))
        elif self.latex:
            self.verbatim(result.latex(**self.style))
        else:
            self.text(str(result))

    def data(self, data: object) -> None:
        """Print plain Python data as JSON."""
        self.verbatim(json.dumps(data, indent=2, ensure_ascii=self.ascii))

    def text(self, text: str) -> None:
        """Print text, with ∑ and − in formulas if the terminal can show them."""
        self.verbatim(text if self.ascii else _SUM_OR_MINUS.sub(_in_unicode, text))

    def verbatim(self, text: str) -> None:
        """Print text to stdout as it is, except that ASCII mode spells out other characters."""
        self._print(text, sys.stdout)

    def lines(self, lines: Iterable[str]) -> None:
        self.verbatim("\n".join(lines))

    def note(self, text: str) -> None:
        """Print to stderr, so that the result can be redirected alone."""
        self._print(text, sys.stderr)

    def _print(self, text: str, stream: TextIO) -> None:
        if self.ascii and not text.isascii():
            text = _NOT_ASCII.sub(_in_ascii, text)
        with paused():
            print(text.encode(errors="backslashreplace").decode(), file=stream, flush=True)


def wrapped(sentence: str) -> str:
    """The sentence wrapped to the terminal's width. In a pipe it stays on one line."""
    if not sys.stdout.isatty():
        return sentence
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    return textwrap.fill(sentence, width, subsequent_indent="  ", break_on_hyphens=False)


def coloured(status: str) -> str:
    """Return a status in green, red or yellow on a terminal, and unchanged in a pipe."""
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        return status
    return f"\x1b[1;{_COLOURS.get(EXIT_STATUS[status], 33)}m{status}\x1b[0m"


def _in_unicode(found: re.Match[str]) -> str:
    """Return the replacement for a match of `_SUM_OR_MINUS`: ∑, −, or a quoted name unchanged."""
    return "∑" if found["sum"] else "−" if found["minus"] else found[0]


def _in_ascii(found: re.Match[str]) -> str:
    """Return the ASCII spelling of a match of `_NOT_ASCII`: a sign, a mutilated graph or a name."""
    if found[0].isascii():
        return found[0]
    if found["cuts"]:
        cuts = re.findall("([A-Za-z])(.)", found["cuts"])
        kinds = {"\u0304": "in", "\u0332": "out"}
        return f"G_<{', '.join(f'{kinds[bar]}({name})' for name, bar in cuts)}>"
    if found["sign"]:
        return _IN_ASCII[found[0]]
    escaped = re.sub(r"[^\0-\x7f]", lambda letter: json.dumps(letter[0])[1:-1], found[0])
    return escaped if found["quoted"] else f'"{escaped}"'
