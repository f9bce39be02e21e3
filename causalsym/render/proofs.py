"""A proof as a derivation file, or as an aligned block of LaTeX. `verify` reads both."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from textwrap import wrap

from causalsym.language.diagram import Diagram
from causalsym.language.expressions import Parameter, terms_in
from causalsym.language.node import Node, postorder
from causalsym.language.premises import Premises
from causalsym.language.statements import Always, Independence
from causalsym.language.terms import Expr, Setting, Symbol
from causalsym.render.latex import LatexStyle, latex_lines, latex_text
from causalsym.render.latex_lines import width_of
from causalsym.render.proof_lines import Line
from causalsym.render.text import level_text, name_text, to_text

_LATEX_SIGNS = {"<=": r"\leq", ">=": r"\geq"}
_WIDEST_ALIGNED = 72
"""Reasons start in one column, but do not wait for a formula that is longer than this."""
_MOST_REPEATED_SETTINGS = 50


def notation_of(trees: Iterable[Expr]) -> str:
    """Choose one notation for a whole derivation: "do", or "subscript" if some term needs that.

    If subscripts would repeat a long intervention many times, choose "do" anyway. Then only the
    terms that need subscripts get them.
    """
    terms = [term for tree in trees for term in terms_in(tree)]
    repeats = (len(t.variables[1:]) * len(t.world.settings) for t in terms if t.world)
    is_long = max(repeats, default=0) > _MOST_REPEATED_SETTINGS
    return "do" if is_long or all(term.world for term in terms) else "subscript"


def premise_lines(
    premises: Premises, graph_text: str | None, lines: Sequence[Node] = ()
) -> list[str]:
    """The header lines that state `premises`, and the parameters of `lines`.

    `graph_text` is the graph on one line.
    """
    levels = [
        f"{name_text(name)} = {', '.join(map(level_text, own))}"
        for name, own in premises.levels.items()
    ]
    monotone = [" -> ".join(map(name_text, pair)) for pair in premises.monotone]
    stated = [*premises.assumptions, *premises.comparisons]
    entries = [("graph", graph_text), ("levels", "; ".join(levels))]
    entries.append(("monotone", "; ".join(monotone)))
    # With no graph, a name that stands only in a claim about every unit might be a number.
    units = [node for node in stated if isinstance(node, Always) and premises.graph is None]
    names = dict.fromkeys(event.variable.name for node in units for event in node.events)
    entries.append(("variables", ", ".join(map(name_text, names))))
    entries.append(("parameters", ", ".join(map(to_text, parameters_in(*stated, *lines)))))
    entries += [("assume", to_text(node, graph=premises.graph)) for node in stated]
    return [f"{key}: {value}" for key, value in entries if value]


def parameters_in(*roots: Node) -> list[Parameter]:
    """The distinct parameters, with plain symbols as arguments, for a `parameters:` line."""
    found: dict[Parameter, None] = {}
    for node in (node for root in roots for node in postorder(root, _has_no_parameter)):
        if isinstance(node, Parameter):
            names = [argument.variable for argument in node.arguments]
            formals = tuple([Setting(name, Symbol(name, name)) for name in names])
            found[Parameter(node.name, formals, node.labels)] = None
    return list(found)


def _has_no_parameter(node: Node) -> bool:
    return isinstance(node, Expr) and node.is_leaf


def licence_text(licence: Node, graph: Diagram | None) -> str:
    """Return the independence or assumption that a step rests on, in brackets."""
    text = to_text(licence, graph=graph)
    return text if _is_in_mutilated_graph(licence) else f"({text})"


def _is_in_mutilated_graph(licence: Node) -> bool:
    """Whether `licence` is a separation in a mutilated graph, which prints its own brackets."""
    return isinstance(licence, Independence) and bool(licence.cut_in or licence.cut_out)


def reason_text(line: Line, graph: Diagram | None) -> str:
    """Return a line's reason: "by", its rules, and after a colon the statements they need."""
    grounds = "; ".join(licence_text(licence, graph) for licence in line.licences)
    return f"{line.lead} {', '.join(line.rules)}" + (f": {grounds}" if grounds else "")


def proof_text(
    header: Sequence[str], start: Expr, lines: Sequence[Line], graph: Diagram | None
) -> str:
    """Return a derivation file: the header, the first line `start`, and `lines` with reasons."""
    trees = [start, *(line.tree for line in lines)]
    notation = notation_of(trees)
    first, *rest = (to_text(tree, notation=notation, graph=graph) for tree in trees)
    column = max((len(text) for text in rest if len(text) <= _WIDEST_ALIGNED), default=0)
    rows = [
        f"  {line.sign} {text:{column}}    {reason_text(line, graph)}"
        for text, line in zip(rest, lines, strict=True)
    ]
    return "\n".join([*header, *[""] * bool(header), first, *rows])


def proof_rows(
    start: Expr,
    lines: Sequence[Line],
    style: LatexStyle,
    graph: Diagram | None,
    *,
    follows: bool = False,
) -> list[str]:
    """The rows of an `aligned` or `align*` block. Reasons stand beside their lines if all fit.

    If the chain `follows` another, a leading minus is bracketed so as not to continue that one.
    """
    if style.notation == "auto":
        style = replace(style, notation=notation_of([start, *(line.tree for line in lines)]))
    # An indent takes up room, but no line may be narrower than the printer allows.
    indented = replace(style, width=style.width and max(style.width - 6, 20))
    first = latex_lines(start, style, graph)
    if follows and first[0].startswith("-"):
        last = next((at for at, row in enumerate(first[1:]) if r"\text{where" in row), -1)
        first[0] = f"({first[0]}"
        first[last] += ")"
    formulas = [latex_lines(line.tree, indented, graph) for line in lines]
    reasons = [_reason_rows(line, indented, graph) for line in lines]
    beside = style.width is None or _fit_side_by_side([first, *formulas], reasons, style.width - 8)
    rows = [f"& {row}" for row in first]
    for line, formula, reason in zip(lines, formulas, reasons, strict=True):
        sign = _LATEX_SIGNS.get(line.sign, line.sign)
        rows += [f"&{sign} {formula[0]}", *(rf"&\quad {row}" for row in formula[1:])]
        if beside:
            rows[-1] += f" && {reason[0]}"
        rows += [("& && " if beside else r"&\qquad ") + row for row in reason[beside:]]
    return rows


def _fit_side_by_side(formulas: list[list[str]], reasons: list[list[str]], width: float) -> bool:
    """Whether the widest row of the formulas and that of the reasons fit `width` together."""
    room = width - max(map(width_of, chain(*formulas)))
    return all(width_of(row) <= room for row in chain(*reasons))


def _reason_rows(line: Line, style: LatexStyle, graph: Diagram | None) -> list[str]:
    """Return a line's reason as LaTeX, in as many rows as the style's width needs."""
    words = [" ".join([line.lead, *line.rules[:1]]), *line.rules[1:]]
    ends = [","] * (len(words) - 1) + [":" * bool(line.licences)]
    pieces = [[rf"\text{{{latex_text(a + b)}}}"] for a, b in zip(words, ends, strict=True)]
    for number, licence in enumerate(line.licences, 1):
        rows = latex_lines(licence, style, graph)
        if not _is_in_mutilated_graph(licence):
            rows[0] = "(" + rows[0]
            rows[-1] += ")"
        rows[-1] += ";" * (number < len(line.licences))
        pieces.append(rows)
    rows = pieces[0]
    for piece in pieces[1:]:
        joined = rf"{rows[-1]}\ {piece[0]}"
        if len(piece) == 1 and (style.width is None or width_of(joined) <= style.width):
            rows[-1] = joined
        else:
            rows += piece
    return rows


def text_rows(text: str, style: LatexStyle) -> list[str]:
    """Return a sentence as rows of an `aligned` block, wrapped to the style's width."""
    lines = wrap(text, style.width or len(text))
    return [rf"& \text{{{latex_text(line, unicode=style.unicode)}}}" for line in lines]


def aligned(rows: Iterable[str], header: Iterable[str] = ()) -> str:
    """Join rows into an `aligned` block, with `header` in comments from which `verify` reads it."""
    comments = [f"% causalsym {part}\n" for line in header for part in line.splitlines()]
    return "".join(["\\begin{aligned}\n", *comments, " \\\\\n".join(rows), "\n\\end{aligned}"])
