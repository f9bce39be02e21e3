"""How a notebook shows graphs, formulas, models and proofs."""

from base64 import b64encode
from html import escape

from causalsym.display import html
from causalsym.display.highlights import listed, of_separation
from causalsym.drawing.highlight import Highlight
from causalsym.drawing.picture import Picture, count_edges
from causalsym.graphs.separation import Path
from causalsym.language.diagram import Diagram
from causalsym.language.node import Node
from causalsym.language.statements import Independence
from causalsym.render.latex import LatexStyle, to_latex

STYLE = LatexStyle(width=90, unicode=True)
MAX_NODES = 60
MAX_EDGES = 150
"""Past these a picture is drawn only on request: it would be too small to read."""


def is_legible(graph: Diagram) -> bool:
    return len(graph.nodes) <= MAX_NODES and count_edges(graph) <= MAX_EDGES


def describe(graph: Diagram) -> str:
    return (
        f"A graph of {len(graph.nodes):,} variables ({len(graph.latent):,} latent), with "
        f"{len(graph.directed):,} directed and {len(graph.bidirected):,} bidirected edges"
    )


def picture(graph: Diagram, highlight: Highlight | None = None) -> str:
    """A block with the graph's picture or, for a large graph, its size."""
    if not is_legible(graph):
        return html.paragraph(f"{describe(graph)}: {listed(graph.nodes)}.")
    # Notebooks strip inline SVG from output that they do not trust, but keep an image.
    source = b64encode(Picture(graph, highlight).svg().encode()).decode()
    return (
        f'<div><img alt="{escape(describe(graph))}" style="max-width:100%" '
        f'src="data:image/svg+xml;base64,{source}"></div>'
    )


def formula(node: Node, graph: Diagram | None = None) -> str:
    return html.formula(to_latex(node, STYLE, graph))


def graph_html(graph: Diagram) -> str:
    return html.page(picture(graph))


def expression_html(tree: Node, graph: Diagram | None = None) -> str:
    return html.page(formula(tree, graph))


def separation_html(graph: Diagram, statement: Independence, path: Path | None) -> str:
    verdict = " holds." if path is None else " is not implied."
    return html.page(
        html.heading(html.Math(to_latex(statement, STYLE, graph)), verdict),
        html.paragraph("Every path is blocked." if path is None else f"The path {path} is open."),
        picture(graph, of_separation(graph, statement, path)),
    )
