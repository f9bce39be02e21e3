"""A forest plot: each estimate as a square on its interval, as SVG or TikZ."""

from collections.abc import Sequence
from html import escape
from math import ceil, floor, log, log10

from causalsym.drawing.svg import as_html_image
from causalsym.errors import CausalsymError
from causalsym.files import FileName, as_path, write
from causalsym.render.latex import latex_text

_ROW, _LETTER, _AXIS, _GAP, _FONT = 17, 5.2, 190, 14, 9
"""Sizes in points."""
_LONGEST_NAME = 34

Entry = tuple[str, float, tuple[float, float] | None]
"""A name, a value and its interval."""


class Forest:
    """A forest plot, to show in a notebook or save. Ratios are on a logarithmic axis.

    `null` is the value of no effect, drawn as a dashed line. `interval_name` is for the header.
    """

    def __init__(self, entries: Sequence[Entry], null: float, interval_name: str) -> None:
        ends = [end for _, value, interval in entries for end in (value, *(interval or ()))]
        is_log = null == 1 and min(ends) > 0
        scaled = log if is_log else float
        low, high = min(*ends, null), max(*ends, null)
        margin = 0.06 * (scaled(high) - scaled(low)) or 1.0
        start, stop = scaled(low) - margin, scaled(high) + margin
        names = [
            name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}..."
            for name, *_ in entries
        ]
        left = _LETTER * max(map(len, names)) + 2 * _GAP
        bottom = _ROW * (len(entries) + 1.3)

        def place(value: float) -> float:
            return left + _AXIS * (scaled(value) - start) / (stop - start)

        decimals = max(0, 2 - floor(log10((high - low) or 1)))
        header = "estimate" + f" ({interval_name})" * bool(entries[0][2])
        self._texts = [(left + _AXIS + _GAP, _ROW * 0.7, header, "start")]
        self._lines = [(left, bottom, left + _AXIS, bottom, False)]
        self._lines.append((place(null), _ROW, place(null), bottom, True))
        self._marks = []
        for at, (name, (_, value, interval)) in enumerate(zip(names, entries, strict=True)):
            y, words = _ROW * (at + 1.7), f"{value:z.{decimals}f}"
            if interval:
                self._lines.append((place(interval[0]), y, place(interval[1]), y, False))
                words += " ({:z.{n}f} to {:z.{n}f})".format(*interval, n=decimals)
            self._marks.append((place(value), y))
            self._texts += [(_GAP, y, name, "start"), (left + _AXIS + _GAP, y, words, "start")]
        self._width = max(x + _LETTER * len(words) for x, _, words, _ in self._texts) + _GAP
        self._height = bottom + 1.5 * _ROW
        for tick in _ticks(low, high, is_log):
            self._lines.append((place(tick), bottom, place(tick), bottom + 3, False))
            self._texts.append((place(tick), bottom + 11, f"{tick:zg}", "middle"))

    def svg(self) -> str:
        width, height = round(self._width), round(self._height)
        # The white ground keeps it legible on a dark page.
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}pt" height="{height}pt" '
            f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" '
            f'font-size="{_FONT}">',
            f'<rect width="{width}" height="{height}" rx="4" fill="#FFFFFF"/>',
        ]
        for x, y, u, v, dashed in self._lines:
            look = 'stroke="#777777" stroke-dasharray="3 3"' if dashed else 'stroke="#000000"'
            parts.append(f'<path d="M{x:.1f},{y:.1f}L{u:.1f},{v:.1f}" {look}/>')
        parts += [
            f'<rect x="{x - 3:.1f}" y="{y - 3:.1f}" width="6" height="6"/>' for x, y in self._marks
        ]
        parts += [
            f'<text x="{x:.1f}" y="{y + 3:.1f}" text-anchor="{anchor}">{escape(words)}</text>'
            for x, y, words, anchor in self._texts
        ]
        return "\n".join([*parts, "</svg>\n"])

    def tikz(self) -> str:
        font = rf"\fontsize{{{_FONT}}}{{11}}\selectfont"
        parts = [rf"\begin{{tikzpicture}}[x=1pt, y=-1pt, inner sep=0pt, font={font}]"]
        for x, y, u, v, dashed in self._lines:
            parts.append(
                rf"  \draw{'[gray, dashed]' * dashed} ({x:.1f},{y:.1f}) -- ({u:.1f},{v:.1f});"
            )
        parts += [rf"  \fill ({x - 3:.1f},{y - 3:.1f}) rectangle +(6,6);" for x, y in self._marks]
        for x, y, words, anchor in self._texts:
            side, text = "base west" if anchor == "start" else "base", latex_text(words)
            parts.append(
                rf"  \node[anchor={side}] at ({x:.1f},{y + 3:.1f}) {{{text.replace('-', '$-$')}}};"
            )
        return "\n".join([*parts, "\\end{tikzpicture}%\n"])

    def save(self, path: FileName, *, overwrite: bool = False) -> None:
        """Write the plot to `path`, which ends in .svg, or in .tex or .tikz for TikZ.

        An existing file is replaced only if `overwrite` is true.
        """
        write(path, (self.svg() if is_svg(path) else self.tikz()).encode(), overwrite)

    def __repr__(self) -> str:
        return f"<Forest: {len(self._marks)} estimate{'s' * (len(self._marks) > 1)}>"

    def _repr_html_(self) -> str:
        return as_html_image(self.svg(), "A forest plot")


def is_svg(path: FileName) -> bool:
    """Whether a plot's file name asks for SVG and not TikZ. Any other suffix is refused."""
    if (suffix := as_path(path).suffix.lower()) not in (".svg", ".tex", ".tikz"):
        raise CausalsymError(f"the name {path} must end in .svg, or in .tex or .tikz for TikZ")
    return suffix == ".svg"


def _ticks(low: float, high: float, is_log: bool) -> list[float]:
    """Return a few round numbers from `low` to `high`, for the ticks of the axis."""
    if is_log and high > 4 * low:
        powers = range(floor(log10(low)), ceil(log10(high)) + 1)
        if len(powers) > 4:
            return [
                10.0**p for p in powers if low <= 10.0**p <= high and not p % (len(powers) // 4)
            ]
        return [t for p in powers for t in (10.0**p * k for k in (1, 2, 5)) if low <= t <= high]
    span = (high - low) or 1
    step = next(s for k in (1, 2, 5, 10) if span / (s := k * 10.0 ** floor(log10(span / 5))) <= 5)
    return [step * k for k in range(ceil(low / step), floor(high / step) + 1)]
