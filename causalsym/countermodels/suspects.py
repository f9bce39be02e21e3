"""Small parts of a large graph in which a step of a derivation is likeliest to be false.

A mistake usually leaves a parent out of a term, or conditions on something that opens a path. A
model of only the variables around that place is quick to evaluate, and easy to read.
"""

import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, cycle, pairwise, permutations

from causalsym.graphs.separation import open_path
from causalsym.language.diagram import Diagram, Edge, walk
from causalsym.language.expressions import Term
from causalsym.language.one_world import as_probability
from causalsym.language.terms import Literal

MAX_CAUSES = 3
"""The most (treatment, outcome) pairs that one part includes."""
FEW_VARIABLES = 10
"""A part gets fewer pairs if the paths between them would make it larger than this."""


def suspect_parts(
    graph: Diagram, terms: Sequence[Term], causes: Iterable[Edge], rng: random.Random
) -> Iterator[list[str]]:
    """Yield, without end, small sets of variables in which a step about `terms` may fail.

    Each set has a parent that a term omits, some of the (treatment, outcome) pairs `causes`, and
    paths between those variables. If `causes` is empty, a variable that a term conditions on at a
    literal or a reference value counts as a treatment.
    """
    named = list(dict.fromkeys(v.name for term in terms for v in term.variables))
    causes = list(causes) or [
        (condition.variable.name, event.variable.name)
        for term in terms
        for condition in term.given
        if isinstance(condition.value, Literal) or condition.value.name.endswith("*")
        for event in as_probability(term).events
    ]
    causes = list(dict.fromkeys(causes))
    for omission in cycle(_omitted_parents(graph, terms, rng) or [()]):
        # A cause that is left out matters most to the treatments next to it.
        near = {v for u in omission[:1] for v in (*graph.parents[u], *graph.children[u])}
        pairs = sorted(rng.sample(causes, len(causes)), key=lambda pair: pair[0] not in near)
        del pairs[MAX_CAUSES:]
        while len(part := _joined(graph, chain(omission, *pairs))) > FEW_VARIABLES and pairs[1:]:
            pairs.pop()
        for cause, effect in pairs[:1] or pairwise(rng.sample(named, min(len(named), 2))):
            given = [name for name in named if name not in (cause, effect)]
            path = open_path(graph, [cause], [effect], given, cut_out=[cause])
            part.update(dict.fromkeys(path.nodes if path else ()))
        yield list(part)


def _joined(graph: Diagram, names: Iterable[str]) -> dict[str, None]:
    """Return `names`, and the variables on a shortest directed path from each to each other."""
    part = dict.fromkeys(names)
    for start, end in permutations(list(part), 2):
        onward = walk([end], graph.parents)
        while start in onward and start != end:
            part[start := onward[start]] = None
    return part


def _omitted_parents(
    graph: Diagram, terms: Sequence[Term], rng: random.Random
) -> list[tuple[str, ...]]:
    """Return the pairs (parent, outcome) for which a term about the outcome omits the parent.

    Terms that omit the fewest parents come first, and then parents that another term names.
    """
    named = {v.name for term in terms for v in term.variables}
    ranked: list[tuple[int, bool, float, tuple[str, ...]]] = []
    for term in terms:
        held = {name for v in term.variables for name in (v.name, *v.world.values)}
        for name in (event.variable.name for event in as_probability(term).events):
            absent = [parent for parent in graph.parents[name] if parent not in held]
            ranked += [(len(absent), v not in named, rng.random(), (v, name)) for v in absent]
    return list(dict.fromkeys(pair for *_, pair in sorted(ranked)))
