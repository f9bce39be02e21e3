"""A scene as a TikZ picture that needs no TikZ library."""

from collections.abc import Mapping
from dataclasses import replace

from causalsym.drawing.geometry import pieces, unit
from causalsym.drawing.scene import (
    FONT,
    LEADING,
    PENS,
    SHADE,
    SMALL_FONT,
    Arrow,
    Caption,
    Figure,
    Scene,
)
from causalsym.drawing.words import with_maths
from causalsym.render.latex import LatexStyle, latex_name, latex_text, to_latex

NATURAL_SCALE = 10 / FONT
"""The scale at which names are as large as a paper's text."""
MAX_DIAGONAL = 8_000
"""In a larger picture TikZ overflows as it seeks a node's border, so edges get bare coordinates."""


def to_tikz(scene: Scene, style: LatexStyle, room: complex) -> str:
    """TikZ code for a scene, shrunk if need be to fit `room`, a width and height in points."""
    low, high = scene.bounds()
    size = high - low
    scale = min(NATURAL_SCALE, 0.999 * room.real / size.real, 0.999 * room.imag / size.imag)
    writer = _Writer(complex(low.real, high.imag), scale)
    nodes = {figure.name: f"v{n}" for n, figure in enumerate(scene.figures, 1) if figure.lines}
    used = {"plain"} | {f.style for f in scene.figures} | {a.style for a in scene.arrows}
    if "cut" in used:
        used.add("cross")
    options = [
        "x=1pt, y=1pt, >=latex",
        f"every node/.style={{scale={scale:.4f}, inner sep=0pt, text=black}}",
        rf"vertex/.style={{draw, fill={_colour(SHADE)}, align=center, outer sep=1.5pt,"
        rf" font=\fontsize{{{FONT}}}{{{LEADING}}}\selectfont}}",
        "latent/.style={fill=none}",
        "confounding/.style={<->, dashed}",
        rf"legend/.style={{right, font=\fontsize{{{SMALL_FONT}}}{{12}}\selectfont}}",
        *(writer.pen(name) for name in PENS if name in used),
    ]
    body = [
        rf"\useasboundingbox {writer.point(low)} rectangle {writer.point(high)};",
        *(writer.figure(figure, nodes, style) for figure in scene.figures),
        *(writer.arrow(arrow, nodes if abs(size) < MAX_DIAGONAL else {}) for arrow in scene.arrows),
        *(writer.caption(caption, style) for caption in scene.captions),
    ]
    opening = "\\begin{tikzpicture}[\n    " + ",\n    ".join(options) + "]"
    return "\n  ".join([opening, *body]) + "\n\\end{tikzpicture}%\n"


def _colour(code: str) -> str:
    """Return a hex colour such as "0072B2" in TikZ's syntax."""
    red, green, blue = bytes.fromhex(code)
    return f"{{rgb,255:red,{red};green,{green};blue,{blue}}}"


class _Writer:
    """Writes TikZ commands, with lengths already scaled: TeX overflows past 16,383 points."""

    def __init__(self, origin: complex, scale: float) -> None:
        self.origin = origin
        self.scale = scale

    def point(self, point: complex) -> str:
        point = (point - self.origin) * self.scale
        return f"({point.real:.1f},{0 - point.imag:.1f})"

    def pen(self, name: str) -> str:
        """Return the TikZ definition of the line style for one of `PENS`."""
        pen = PENS[name]
        width = (pen.width - pen.gap) / 2 if pen.gap else pen.width
        double = f", double, double distance={pen.gap * self.scale:.2f}pt" if pen.gap else ""
        look = f"draw={_colour(pen.colour)}, line width={width * self.scale:.2f}pt{double}"
        return f"{name} line/.style={{{look}}}"

    def figure(self, figure: Figure, nodes: Mapping[str, str], style: LatexStyle) -> str:
        r"""Return the `\node` command for a figure. `nodes` maps variables to their TikZ names."""
        box = figure.box
        options = ["vertex", *["latent"] * figure.hollow, f"{figure.style} line"]
        if figure.fill != SHADE:
            options.append(f"fill={_colour(figure.fill) if figure.fill else 'none'}")
        if box.size.real == 2 * box.radius == box.size.imag:
            options += "circle", f"minimum size={box.size.real:.0f}pt"
        else:
            options += (
                f"rounded corners={box.radius * 0.6 * self.scale:.1f}pt",
                f"minimum width={box.size.real:.0f}pt, minimum height={box.size.imag:.0f}pt",
            )
        if figure.starred and (figure.starred in style.names or len(figure.lines) == 1):
            label = f"${{{latex_name(figure.starred, style)}}}^{{*}}$"
        elif figure.name in style.names or figure.lines == [figure.name]:
            label = f"${latex_name(figure.name, style)}$" if figure.lines else ""
        else:
            label = r"\\".join(f"{{{latex_text(line)}}}" for line in figure.lines)
        name = f" ({nodes[figure.name]})" if figure.lines else ""
        return rf"\node[{', '.join(options)}]{name} at {self.point(box.centre)} {{{label}}};"

    def caption(self, caption: Caption, style: LatexStyle) -> str:
        unbroken = replace(style, width=None)
        maths = {word: to_latex(term, unbroken) for word, term in caption.terms.items()}
        words = with_maths(caption.text, maths, latex_text)
        return rf"\node[legend] at {self.point(caption.at)} {{{words}}};"

    def arrow(self, arrow: Arrow, nodes: Mapping[str, str]) -> str:
        r"""Return the `\draw` command for an arrow.

        `nodes` maps variables to their TikZ names. If it is empty, the ends are bare coordinates.
        """
        curve = arrow.curve
        stops = [self.point(point) for point in curve[::3]]
        if arrow.ends and nodes:
            stops[0], stops[-1] = (f"({nodes[name]})" for name in arrow.ends)
        path = stops[0]
        for (a, b, c, d), stop in zip(pieces(curve), stops[1:], strict=True):
            straight = all(abs(((control - a) / unit(d - a)).imag) < 0.1 for control in (b, c))
            link = "--" if straight else f".. controls {self.point(b)} and {self.point(c)} .."
            path += f" {link} {stop}"
        text = rf"\draw[{'confounding' if arrow.confounding else '->'}, {arrow.style} line] {path};"
        if arrow.style == "cut":
            strokes = (f"{self.point(s[0])} -- {self.point(s[-1])}" for s in arrow.cross())
            text += rf" \draw[cross line] {' '.join(strokes)};"
        return text
