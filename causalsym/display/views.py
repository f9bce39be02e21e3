"""HTML for notebooks: pictures, formulas, derivations, separations and models."""

from collections.abc import Sequence

from causalsym.display import html
from causalsym.display.highlights import of_separation
from causalsym.display.selection import describe, is_legible, legible_picture, with_arrows
from causalsym.drawing.highlight import Highlight
from causalsym.graphs.separation import Path
from causalsym.language.diagram import Diagram
from causalsym.language.node import Node
from causalsym.language.statements import Independence
from causalsym.language.terms import Expr
from causalsym.models.finite import FiniteModel
from causalsym.render.latex import LatexStyle, to_latex
from causalsym.render.models import Entry, Table, entry_text, model_tables
from causalsym.render.proof_lines import Line
from causalsym.render.proofs import aligned, proof_rows, proof_text
from causalsym.render.prose import listed
from causalsym.render.text import to_unicode

STYLE = LatexStyle(width=90, unicode=True)
MAX_TABLES = 30


def picture(graph: Diagram, highlight: Highlight | None = None) -> str:
    """Return HTML with the graph's picture; for a large graph, its size and highlighted part."""
    shown = legible_picture(graph, highlight or Highlight())
    summary = (
        "" if is_legible(graph) else html.paragraph(f"{describe(graph)}: {listed(graph.nodes)}.")
    )
    return summary + (shown._repr_html_() if shown else "")


def math(node: Node, graph: Diagram | None) -> html.Math:
    """Return a formula as inline maths, for `html.heading` or `html.paragraph`."""
    return html.Math(to_latex(node, STYLE, graph), to_unicode(node, graph=graph))


def formula(node: Node, graph: Diagram | None) -> str:
    """Return a formula as a block of displayed maths in HTML."""
    shown = math(node, graph)
    return html.formula(shown.latex, shown.plain)


def steps(start: Expr, lines: Sequence[Line], graph: Diagram | None) -> str:
    """Return a block of HTML with the derivation that goes from `start` through `lines`."""
    rows = proof_rows(start, lines, STYLE, graph)
    return html.formula(aligned(rows), proof_text((), start, lines, graph))


def tables(found: Sequence[Table]) -> str:
    """Return a block of HTML with the tables of a model, side by side."""

    def cells(entries: Sequence[Entry]) -> list[str]:
        return [entry_text(entry) for entry in entries]

    blocks = [html.table(cells(t.header), map(cells, t.rows)) for t in found[:MAX_TABLES]]
    rest = len(found) - MAX_TABLES
    return html.beside(*blocks) + (html.paragraph(f"And {rest:,} more tables.") if rest > 0 else "")


def graph_html(graph: Diagram) -> str:
    return html.page(picture(graph))


def model_html(model: FiniteModel, graph: Diagram | None = None) -> str:
    return html.page(picture(graph or model.diagram()), tables(list(model_tables(model))))


def separation_html(graph: Diagram, statement: Independence, path: Path | None) -> str:
    verdict = " holds." if path is None else " is not implied."
    return html.page(
        html.heading(math(statement, graph), verdict),
        html.paragraph(
            "Every path is blocked." if path is None else with_arrows(f"The path {path} is open.")
        ),
        picture(graph, of_separation(graph, statement, path)),
    )
