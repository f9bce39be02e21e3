"""Outcomes that a programme reads by their means alone, at a cost that ignores their levels.

Take an outcome Y whose mean is all that the query asks. Round each unit's Y at random to the lowest
or the highest level, with the chances that keep its mean. That gives a model with the same value of
the query, whose tables follow from the data. Its graph is the same, but that Y's children still
read the unrounded Y, now latent. If one random number rounds all of a unit's responses, it keeps
monotonicity too. So bounds for the rounded, binary outcome are always valid.
"""

from collections.abc import Collection, Container, Iterable, Mapping

import numpy as np

from causalsym.bounding.polynomials import Conjunction, Responses
from causalsym.bounding.sources import Data
from causalsym.language.diagram import Diagram
from causalsym.language.expressions import Expectation
from causalsym.language.node import postorder
from causalsym.language.premises import Question
from causalsym.language.terms import Event, Setting


def averaged_outcomes(question: Question, data: Data) -> list[str]:
    """Return the variables with over two levels of which the unrolled query asks only means."""
    means, others = set[str](), {cause for cause, _ in question.monotone}
    for node in postorder(question.query):
        if isinstance(node, Expectation):
            means.add(node.of.name)
        elif isinstance(node, Event):
            others.add(node.variable.name)
        elif isinstance(node, Setting):
            others.add(node.variable)
    for _, held in data.tables:
        others.update(held.do, held.given, held.frozen.values)
    return [
        name
        for name in question.graph.ordered(means - others)
        if len(data[name]) > 2 and (np.diff(data[name].numbers) > 0).all()
    ]


def with_unrounded(graph: Diagram, name: str) -> Diagram:
    """Return the graph in which a latent node has the outcome's edges, and is its only cause."""
    latent = name
    while latent in graph.rank:
        latent += "'"
    directed, bidirected = (
        [(latent if a == name else a, latent if b == name else b) for a, b in edges]
        for edges in (graph.directed, graph.bidirected)
    )
    roles = {"latent": [*graph.latent, latent]}
    return Diagram([*graph.nodes, latent], [*directed, (latent, name)], bidirected, roles)


def rounding_loses_nothing(
    responses: Responses,
    rounded: Collection[str],
    asked: Iterable[Conjunction],
    facts: Iterable[Conjunction],
) -> bool:
    """Whether the outcomes' own levels would give the same bounds, if only `facts` constrain them.

    They would if the facts about each response are cells of one table, and the `asked` conjunctions
    split none of those cells. Within each cell, the response can then be drawn afresh from its
    distribution in the data, which fits the facts and leaves the query's value as it was.
    """
    cells: dict[int, list[dict[int, int]]] = {}
    for conjunction in facts:
        for response, _ in conjunction:
            if responses.variable[response] in rounded:
                cells.setdefault(response, []).append(dict(conjunction))
    if any(cell.keys() != own[0].keys() for own in cells.values() for cell in own):
        return False
    return not any(
        _splits(conjunction, cell, cells)
        for conjunction in asked
        for response, _ in conjunction
        for cell in cells.get(response, ())
    )


def _splits(conjunction: Conjunction, cell: Mapping[int, int], redrawn: Container[int]) -> bool:
    """Whether the conjunction can hold in just a part of the cell, whatever is `redrawn`."""
    is_apart = any(cell.get(r, at) != at for r, at in conjunction if r not in redrawn)
    return not is_apart and any(response not in cell for response, _ in conjunction)
