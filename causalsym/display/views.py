"""How a notebook shows graphs, separations and models."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape

from causalsym.display import html
from causalsym.display.highlights import of_separation
from causalsym.display.selection import describe, is_legible, legible_picture
from causalsym.drawing.highlight import Highlight
from causalsym.graphs.separation import Path
from causalsym.language.diagram import Diagram
from causalsym.language.node import Node
from causalsym.language.statements import Independence
from causalsym.models.finite import FiniteModel
from causalsym.render.latex import LatexStyle, to_latex
from causalsym.render.models import Entry, Table, entry_text, model_tables
from causalsym.render.prose import listed

STYLE = LatexStyle(width=90, unicode=True)
MAX_TABLES = 30


def picture(graph: Diagram, highlight: Highlight | None = None) -> str:
    """A block with the graph's picture; for a large graph, its size and the part that matters."""
    shown = legible_picture(graph, highlight or Highlight())
    summary = (
        "" if is_legible(graph) else html.paragraph(f"{describe(graph)}: {listed(graph.nodes)}.")
    )
    if shown is None:
        return summary
    # Notebooks strip inline SVG from output that they do not trust, but keep an image.
    source = b64encode(shown.svg().encode()).decode()
    return (
        f'{summary}<div><img alt="{escape(describe(shown.graph))}" style="max-width:100%" '
        f'src="data:image/svg+xml;base64,{source}"></div>'
    )


def formula(node: Node, graph: Diagram | None = None) -> str:
    return html.formula(to_latex(node, STYLE, graph))


def tables(found: Sequence[Table]) -> str:
    """A block with the tables of a model, side by side."""

    def cells(entries: Sequence[Entry]) -> list[str]:
        return [entry_text(entry) for entry in entries]

    blocks = [html.table(cells(t.header), map(cells, t.rows)) for t in found[:MAX_TABLES]]
    rest = len(found) - MAX_TABLES
    return html.beside(*blocks) + (html.paragraph(f"And {rest:,} more tables.") if rest > 0 else "")


def graph_html(graph: Diagram) -> str:
    return html.page(picture(graph))


def model_html(model: FiniteModel) -> str:
    return html.page(picture(model.diagram()), tables(list(model_tables(model))))


def separation_html(graph: Diagram, statement: Independence, path: Path | None) -> str:
    verdict = " holds." if path is None else " is not implied."
    return html.page(
        html.heading(html.Math(to_latex(statement, STYLE, graph)), verdict),
        html.paragraph("Every path is blocked." if path is None else f"The path {path} is open."),
        picture(graph, of_separation(graph, statement, path)),
    )
