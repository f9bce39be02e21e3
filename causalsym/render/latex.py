"""Formulas as LaTeX for maths mode, needing only amsmath and amssymb. They parse back too."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from causalsym.errors import QueryError
from causalsym.language.densities import density_powers
from causalsym.language.diagram import Diagram
from causalsym.language.expressions import Add, Negate, Ratio, Sum
from causalsym.language.node import Node
from causalsym.language.terms import Setting, Symbol, Variable
from causalsym.render.latex_escaping import in_maths, is_greek, latex_text
from causalsym.render.latex_lines import (
    AFTER_SUM,
    BEFORE_FACTOR,
    BEFORE_TERM,
    IN_LIST,
    NARROWER,
    break_lines,
    fits,
    unbreakable,
    width_of,
)
from causalsym.render.printer import Printer, check_notation, merged_cuts

__all__ = ["LatexStyle", "latex_lines", "latex_name", "latex_text", "to_latex"]

_SIGNS = {
    **{sign: sign for sign in ("P", "-", ":")},
    **{sign: f"{BEFORE_TERM} {sign.strip()} " for sign in ("+", " - ", " = ", ":=", ">")},
    "E": r"\mathbb{E}",
    "1": r"\mathbf{1}",
    "do": r"\mathrm{do}",
    "=": "=",
    "==": " = ",
    "...": r"\ldots",
    "!=": r" \neq ",
    ">=": rf"{BEFORE_TERM} \geq ",
    "max": r"\max",
    "min": r"\min",
    ",": f", {IN_LIST}",
    ";": f"; {IN_LIST}",
    "|": rf" \mid {IN_LIST}",
    "->": rf" \to {IN_LIST}",
    "⫫": rf" \perp\!\!\!\perp {IN_LIST}",
    " ": rf"{BEFORE_FACTOR}\, ",
    "*": rf"{BEFORE_FACTOR} \cdot ",
    "/": rf"{BEFORE_FACTOR} \big/ ",
}
_INDEXED = re.compile(r"([A-Za-z])([0-9]+)")
_CAPITAL = re.compile(r"[A-Z](?![A-Za-z])")
_PLAIN_SETTING = re.compile(r"[A-HLMO-Z]|[A-Z][0-9]+")
"""The variables whose symbol in a subscript cannot be taken for an index or a label."""
_SCRIPTED = re.compile(
    r"(?P<base>[^\W\d_][^\W\d_]*+[\u0300-\u036f]*)(?P<marks>[*']*)"
    r"(?:_(?P<below>[0-9]+|[^\W\d_]+))?(?:\^(?P<above>[^\W\d_]+))?"
)
_NARROWEST = 20


@dataclass(frozen=True)
class LatexStyle:
    """The options for printing LaTeX, which every public `latex` method takes as keywords."""

    names: Mapping[str, str] = field(default_factory=dict)
    """LaTeX of the user's own for some variables. Mapped to `A`, a variable has the values `a`."""
    notation: str = "auto"
    """"do", "subscript", or "auto": `do` unless some term needs subscripts."""
    integrals: bool = False
    width: int | None = 66
    """The width of a line, in digits; 66 suits the article class. With None, no line breaks."""
    unicode: bool = False
    """Keep letters that pdflatex lacks, for a notebook or for XeLaTeX."""

    def __post_init__(self) -> None:
        check_notation(self.notation)
        if self.width is not None and (type(self.width) is not int or self.width < _NARROWEST):
            raise QueryError(
                f"width is None or a whole number from {_NARROWEST}, not {self.width!r}"
            )
        if not isinstance(self.names, Mapping):
            raise QueryError('names maps variables to LaTeX, as in {"treat": "A"}')
        for name, latex in self.names.items():
            if not isinstance(latex, str) or not _is_self_contained(latex):
                raise QueryError(
                    f"the symbol for {name} must be LaTeX for maths mode, not {latex!r}"
                )

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "LatexStyle":
        """The style that a user's keyword arguments ask for."""
        known = [option.name for option in fields(cls)]
        for option in options:
            if option not in known:
                raise QueryError(f"{option} is not a LaTeX option; they are {', '.join(known)}")
        return cls(
            **{
                option: value
                for option, value in options.items()
                if (option, value) != ("names", None)
            }
        )


def _is_self_contained(latex: str) -> bool:
    """Whether a user's LaTeX is safe inside a formula: balanced braces, and no bare % $ & or #."""
    depth = 0
    for piece in re.findall(r"\\.|[{}%$&#\\]", latex):
        depth += (piece == "{") - (piece == "}")
        if depth < 0 or piece in ("%", "$", "&", "#", "\\"):
            return False
    return not depth and latex.isprintable() and bool(latex.strip())


_DEFAULT = LatexStyle()


def to_latex(node: Node, style: LatexStyle = _DEFAULT, graph: Diagram | None = None) -> str:
    """LaTeX for maths mode. A formula of several lines comes in an `aligned` block."""
    lines = latex_lines(node, style, graph)
    if len(lines) == 1:
        return lines[0]
    return "\\begin{aligned}\n& " + " \\\\\n& ".join(lines) + "\n\\end{aligned}"


def latex_lines(
    node: Node, style: LatexStyle = _DEFAULT, graph: Diagram | None = None
) -> list[str]:
    """The lines of a formula with no `aligned` around them, so that a page can break between."""
    formula, definitions = _LatexPrinter(node, style, graph).formula()
    ends = [";"] * (len(definitions) - 1) + [""]
    parts = [formula, *[text + end for text, end in zip(definitions, ends, strict=False)]]
    if definitions:
        parts[1] = r"\text{where } " + parts[1]
    return [
        r"\quad " + line if number else line
        for part in parts
        for number, line in enumerate(break_lines(part, style.width))
    ]


def latex_name(name: str, style: LatexStyle = _DEFAULT) -> str:
    """A variable's name, for maths mode."""
    return _in_braces(style.names[name]) if name in style.names else _word_latex(name, style)


def _word_latex(text: str, style: LatexStyle) -> str:
    """Return a word for maths mode: `X1` as `X_{1}`, a letter as itself, a longer word upright."""
    if indexed := _INDEXED.fullmatch(text):
        return f"{indexed[1]}_{{{indexed[2]}}}"
    if len(text) == 1 and text.isascii() and text.isalpha():
        return text
    latex = in_maths(text, unicode=style.unicode)
    return latex[1:-1] if is_greek(text) and latex[0] == "{" else rf"\mathrm{{{latex}}}"


def _in_braces(latex: str) -> str:
    """Return the LaTeX in braces, unless it is a single character."""
    return latex if len(latex) == 1 else f"{{{latex}}}"


class _LatexPrinter(Printer):
    """Prints one node as LaTeX, with the marks of `latex_lines` where a line may break."""

    max_height = 40
    max_subscripts = 3
    signs = _SIGNS

    def __init__(self, root: Node, style: LatexStyle, graph: Diagram | None) -> None:
        super().__init__(root, style.notation, graph)
        self.style = style
        self.width = style.width or float("inf")
        self.fractions: set[Node] = set()
        """The ratios that are printed with `\\frac`."""
        self._is_label = isinstance(root, (Variable, Setting))

    def is_plain(self, text: str) -> bool:
        return True

    def word(self, text: str, *, quoted: bool = False) -> str:
        return self.level_word(text, quoted=True) if quoted else _word_latex(text, self.style)

    def level_word(self, level: str, *, quoted: bool) -> str:
        quote = r'\texttt{"}' * quoted
        return rf"\mathrm{{{quote}{in_maths(level, unicode=self.style.unicode)}{quote}}}"

    def name(self, variable: str, spelling: str | None = None, *, quoted: bool = False) -> str:
        latex = self.style.names.get(variable)
        if latex is None:
            word = super().name(variable, spelling, quoted=quoted)
            # With no graph, Z_{1} could be read as a counterfactual; Z_{{1}} cannot.
            doubled = self.graph is None and word[1:3] == "_{" and not self._is_label
            return f"{word[:2]}{{{word[2:]}}}" if doubled else word
        lower = spelling is not None and _CAPITAL.match(latex)
        return _in_braces(latex[0].lower() + latex[1:] if lower else latex)

    def in_subscript(self, setting: Setting) -> str:
        """Return a setting as it is written in a subscript.

        With no graph, `Y_{i}` would be read as an index, so such a setting is written `I=i`. So
        is `X=x` in a graph with a variable such as `Y_x`.
        """
        name, value, text = setting.variable, setting.value, self.setting(setting)
        is_clear = self.graph or name in self.style.names or _PLAIN_SETTING.fullmatch(name)
        if not isinstance(value, Symbol) or (is_clear and value.name not in self._name_endings):
            return text
        return f"{self.name(name)}={text}" if text == self.symbol(value) else text

    @cached_property
    def _name_endings(self) -> set[str]:
        """What follows the last underscore in the names of the graph's variables."""
        names = self.graph.nodes if self.graph else ()
        return {name.rpartition("_")[2] for name in names if "_" in name}

    def parameter(self, name: str) -> str:
        if not (found := _SCRIPTED.fullmatch(name)) or (found["marks"] and found["above"]):
            return self.word(name, quoted=True)
        base = self.word(found["base"])
        latex = self.marked(base, found["marks"])
        for sign, script in zip("_^", (found["below"], found["above"]), strict=True):
            if script:
                latex += f"{sign}{{{script if script.isdigit() else self.word(script)}}}"
        return latex

    def marked(self, word: str, marks: str) -> str:
        if "*" not in marks:
            return word + marks
        return word + "^{" + marks.replace("'", r"\prime") + "}"

    def subscripted(self, base: str, items: Sequence[str]) -> str:
        base = f"{{{base}}}" if base[1:3] == "_{" else base
        return f"{base}_{{{self._stacked(items, self.width * 0.7)}}}"

    def _stacked(self, items: Sequence[str], room: float) -> str:
        """Join the items of a subscript, stacked in rows if one row would be wider than `room`."""
        row = unbreakable(", ".join(items))
        if fits(row, room):
            return row + NARROWER * (len(items) - 1)
        rows = break_lines(self.listed(map(unbreakable, items)), room)
        hidden = sum(map(width_of, rows)) - 0.8 * max(map(width_of, rows))
        return r"\substack{" + r" \\ ".join(rows) + "}" + NARROWER * int(hidden)

    def alternatives(self, terms: Sequence[str]) -> str:
        """Join the terms of a max or min. A line breaks inside a term only if that is too long."""
        whole = [unbreakable(term) if fits(term, self.width - 12) else term for term in terms]
        return f", {BEFORE_TERM}".join(whole)

    def bracketed(self, text: str) -> str:
        size = (
            "bigg" if r"\frac" in text else "Big" if r"\sum" in text or r"\int" in text else "big"
        )
        return rf"\{size}l( {text} \{size}r)"

    def _is_integral(self, node: Node) -> bool:
        """Whether to print a sum as an integral: on request, if a density weights each index."""
        return (
            self.style.integrals
            and isinstance(node, Sum)
            and all(1 in density_powers(node.body, symbol) for symbol in node.bound)
        )

    def summed(self, indices: Sequence[str], node: Sum) -> str:
        body = node.body
        if not self._is_integral(node):
            head = rf"\sum_{{{self._stacked(indices, self.width * 0.4)}}}"
            return f"{head} {AFTER_SUM}{self.operand(body, Add, Negate, Ratio)}"
        sign = (r"\int", r"\iint", r"\iiint", r"\idotsint")[min(len(indices), 4) - 1]
        differentials = "".join([rf"{IN_LIST}\, \mathrm{{d}}{index}" for index in indices])
        return f"{sign} {self.operand(body, Add, Negate, Ratio, Sum)}{differentials}"

    def reaches_right(self, factor: Node) -> bool:
        return not self._is_integral(factor) and super().reaches_right(factor)

    def ratio(self, node: Ratio) -> str:
        parts = [unbreakable(self.printed[part]) for part in (node.numerator, node.denominator)]
        if not all(fits(part, self.width - 8) for part in parts):
            return super().ratio(node)
        self.fractions.add(node)
        return rf"\frac{{{parts[0]}}}{{{parts[1]}}}" + NARROWER * int(min(map(width_of, parts)))

    def is_loose(self, node: Node) -> bool:
        return node not in self.fractions

    def cut_graph(self, cut_in: Sequence[str], cut_out: Sequence[str]) -> str:
        bars = {"in": r"\overline", "out": r"\underline"}
        cuts = [f"{bars[kind]}{{{self.name(name)}}}" for name, kind in merged_cuts(cut_in, cut_out)]
        row = r"\,".join(cuts)
        return f"_{{G_{{{row if fits(row, self.width) else self._stacked(cuts, self.width)}}}}}"
