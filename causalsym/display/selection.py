"""What notebooks and the appendix share: which parts of an answer to show, and their wording."""

from causalsym.drawing.highlight import Highlight
from causalsym.drawing.picture import Picture, count_edges
from causalsym.identification.outcome import Outcome
from causalsym.language.diagram import Diagram
from causalsym.models.pairs import Pair
from causalsym.render.models import Table, model_tables
from causalsym.render.proof_lines import Line, lines_of
from causalsym.render.prose import listed
from causalsym.render.text import level_text

MAX_NODES = 60
MAX_EDGES = 150
"""Past these sizes a picture is drawn only on request: it would be too small to read."""


def is_legible(graph: Diagram) -> bool:
    """Whether the graph is small enough for a picture of it to be read."""
    return len(graph.nodes) <= MAX_NODES and count_edges(graph) <= MAX_EDGES


def describe(graph: Diagram) -> str:
    """Return the graph's size in words, as in "A graph of 5 variables, with 7 edges"."""
    latent = f" ({len(graph.latent):,} latent)" if graph.latent else ""
    edges = f"{len(graph.directed):,}"
    if graph.bidirected:
        edges += f" directed and {len(graph.bidirected):,} bidirected"
    return f"A graph of {len(graph.nodes):,} variables{latent}, with {edges} edges"


def legible_picture(graph: Diagram, highlight: Highlight) -> Picture | None:
    """Return a picture of the graph or, if that is too large, of its highlighted part.

    Return None if that part is empty or too large as well.
    """
    if is_legible(graph):
        return Picture(graph, highlight)
    marks = highlight.marks
    kept = {
        v
        for mark in marks
        for group in (mark.nodes, *mark.directed, *mark.bidirected)
        for v in group
    }
    part = Diagram(
        filter(kept.__contains__, graph.nodes),
        filter(kept.issuperset, graph.directed),
        filter(kept.issuperset, graph.bidirected),
        {"latent": filter(kept.__contains__, graph.latent)},
        graph.positions,
    )
    if not kept or not is_legible(part):
        return None
    note = Highlight(caption=f"Only {len(kept)} of the {len(graph.nodes):,} variables are shown.")
    return Picture(part, highlight + note)


def derivation_lines(outcome: Outcome) -> list[Line]:
    """The lines of the derivation after the query. The outcome must have a formula."""
    assert outcome.theorem is not None
    return lines_of(outcome.theorem.proof, outcome.theorem.licence)


def comparison(pair: Pair) -> str:
    """Return sentences on why a pair of models shows that the query is not identifiable."""
    values = listed(f"{s.name} = {level_text(level)}" for s, level in pair.values.items())
    opening = f"At {values}, the" if values else "The"
    return (
        "Both models fit the graph and give exactly the same available data. "
        f"{opening} query is {pair.results[0]} in the first and {pair.results[1]} in the second, "
        "so no formula can get it from those data."
    )


def grouped_tables(pair: Pair) -> dict[str, list[Table]]:
    """The tables of two models by heading: those in which they differ, then those they share."""
    first, second = pair.first.mechanisms, pair.second.mechanisms
    shared = {
        name
        for name, mechanism in first.items()
        if mechanism == second.get(name)
        and all(first[source].levels == second[source].levels for source in mechanism.inputs)
    }
    groups = {
        "First model": [t for t in model_tables(pair.first) if t.name not in shared],
        "Second model": [t for t in model_tables(pair.second) if t.name not in shared],
        "Both models": [t for t in model_tables(pair.first) if t.name in shared],
    }
    return {title: tables for title, tables in groups.items() if tables}


def key_to_tables(pair: Pair) -> str:
    """Return sentences on how to read the two models' tables, naming their exogenous variables."""
    hidden = list(pair.first.exogenous | pair.second.exogenous)
    noise = f" Unobserved and independent of all else: {listed(hidden)}." if hidden else ""
    return (
        "Each table gives one variable, or its probabilities, for each value of its inputs. "
        f"Each row of probabilities is one draw per unit, shared by all worlds.{noise}"
    )


def with_arrows(sentence: str) -> str:
    """Return the sentence with typed signs such as `->` and `!=` replaced by → and ≠."""
    for typed, sign in {"<->": "↔", "->": "→", "<-": "←", "!=": "≠"}.items():
        sentence = sentence.replace(f" {typed} ", f" {sign} ")
    return sentence
