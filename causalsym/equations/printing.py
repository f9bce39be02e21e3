"""Printing structural equations as LaTeX."""

import re
from collections.abc import Mapping

from sympy.printing.latex import LatexPrinter

from causalsym.equations.algebra import Formula
from causalsym.render.latex import LatexStyle, latex_name


def equations_latex(equations: Mapping[str, Formula], style: LatexStyle) -> str:
    """Return the equations as a LaTeX `aligned` block, with one row for each variable."""
    printer = _LatexPrinter(style)
    rows = [f"{printer.name(name)} &= {printer.doprint(f)}" for name, f in equations.items()]
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


class _LatexPrinter(LatexPrinter):  # type: ignore[misc]
    """sympy's printer, with names escaped as text. Only a name such as `U_y` gets a subscript."""

    def __init__(self, style: LatexStyle) -> None:
        super().__init__()
        self._style = style

    def name(self, name: str) -> str:
        parts = re.fullmatch(r"([^\W\d_])(?:_([^\W_]+))?(\*)?", name)
        if parts is None or name in self._style.names:
            return latex_name(name, self._style)
        below = f"_{{{latex_name(parts[2], self._style)}}}" if parts[2] else ""
        return f"{latex_name(parts[1], self._style)}{below}{'^{*}' if parts[3] else ''}"

    def _print_Symbol(self, symbol: Formula, style: str = "plain") -> str:
        return self.name(symbol.name)

    def _print_AppliedUndef(self, call: Formula, exp: str | None = None) -> str:
        text = f"{self.name(call.name)}({', '.join(map(self._print, call.args))})"
        return text if exp is None else f"{text}^{{{exp}}}"
