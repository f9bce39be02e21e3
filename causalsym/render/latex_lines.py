"""Breaking a long LaTeX formula into lines.

While a formula is built, control characters mark where it may break. No name can hold one, since
names are escaped.
"""

import re
from functools import lru_cache

BEFORE_TERM, BEFORE_FACTOR, AFTER_SUM, IN_LIST = "\1", "\2", "\3", "\4"
"""The marks of the places where a line may break, best first."""
NARROWER = "\5"
"""A mark that subtracts one from the estimated width, for what is stacked or set small."""

_CONTINUATIONS = {
    "": (0, ""),
    BEFORE_TERM: (3, "{} "),
    BEFORE_FACTOR: (5, "{} "),
    AFTER_SUM: (3, ""),
    IN_LIST: (5, r"\quad "),
}
"""After each kind of break, the width that a line loses and what it starts with."""
_BREAKS = re.compile("([\1\2\3\4])")
_PIECES = re.compile(r"\\[A-Za-z]+|\\.|[^a-z0-9]")
_WIDTHS = {
    **dict.fromkeys(" {}^_\1\2\3\4", 0.0),
    **dict.fromkeys("()[]'.", 0.7),
    **dict.fromkeys(
        ("+", "-", "=", r"\times", r"\neq", r"\geq", ">", r"\sum", r"\int", r"\to"), 2.8
    ),
    r"\mid": 1.7,
    r"\cdot": 1.5,
    r"\perp": 1.6,
    r"\,": 0.3,
    r"\!": -0.3,
    ",": 0.9,
    NARROWER: -1,
    **dict.fromkeys("WM", 2.1),
}
_ZERO_WIDTH = re.compile(r"\\(?:math|text|[bB]ig|frac|substack|overline|underline)")


def width_of(latex: str) -> float:
    """Estimate the printed width of some LaTeX, in widths of a digit."""
    pieces = _PIECES.findall(latex)
    return len(latex) - len("".join(pieces)) + sum(map(_piece_width, pieces))


_recent_width = lru_cache(maxsize=20_000)(width_of)
"""`width_of` for short pieces, which a long formula repeats many times."""


@lru_cache(maxsize=1_000)
def _piece_width(piece: str) -> float:
    return _WIDTHS.get(piece, 1.5 * (not _ZERO_WIDTH.match(piece)))


def unbreakable(latex: str) -> str:
    """Return the LaTeX without the marks at which a line may break."""
    return _BREAKS.sub("", latex)


def fits(latex: str, width: float) -> bool:
    """Whether the estimated width of the LaTeX is at most `width` digits."""
    return len(latex) * 2.2 <= width or (len(latex) < 40 * width and width_of(latex) <= width)


def break_lines(latex: str, width: float | None) -> list[str]:
    """Break a formula to fit `width`: between terms or factors if possible, else inside them."""
    if width is None or fits(latex, width):
        return [unbreakable(latex).replace(NARROWER, "")]
    first, *rest = _BREAKS.split(latex)
    marks, pieces = ["", *rest[::2]], [first, *rest[1::2]]
    ends, depths = [0.0], [0]
    for piece in pieces:
        ends.append(ends[-1] + (_recent_width if len(piece) < 80 else width_of)(piece))
        depths.append(depths[-1] + piece.count("gl(") - piece.count("gr)"))
    lines: list[str] = []
    start = 0

    def cost(at: int) -> tuple[object, ...]:
        """Rank a break before the piece `at`: the least is the best place to end this line."""
        short = ends[at] - ends[start] < width / 3
        return max(marks[at], BEFORE_FACTOR), short, depths[at], marks[at], -at

    while start < len(pieces):
        indent, lead = _CONTINUATIONS[marks[start]]
        stop = start + 1
        while stop < len(pieces) and ends[stop + 1] - ends[start] <= width - indent:
            stop += 1
        if stop < len(pieces):
            stop = min(range(start + 1, stop + 1), key=cost)
        line = "".join(pieces[start:stop]).replace(NARROWER, "").strip()
        if marks[start] == BEFORE_FACTOR and line.startswith(r"\,"):
            line = r"\times" + line.removeprefix(r"\,")
        lines.append(lead + line)
        start = stop
    return lines
