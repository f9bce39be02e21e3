"""Small parts of a large graph in which a step of a derivation is likeliest to be false.

A mistake usually leaves a parent out of a term, or conditions on something that opens a path. A
model of only the variables around that place is quick to evaluate, and easy to read.
"""

import random
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain, cycle, islice, permutations, zip_longest
from typing import NamedTuple

from causalsym.graphs.separation import open_path
from causalsym.language.diagram import Diagram, Edge, walk
from causalsym.language.expressions import Term
from causalsym.language.one_world import as_probability
from causalsym.language.terms import FACTUAL, Literal, World

MAX_CAUSES = 3
"""The most (treatment, outcome) pairs that one part includes."""
MAX_DOORS = 40
"""The most searches for an open back-door path."""
FEW_VARIABLES = 10
"""A part gets fewer pairs if the paths between them would make it larger than this."""
MANY_VARIABLES = 12
"""A part that is still larger than this is a long chain, and keeps only its suspect's `<->`."""


class Part(NamedTuple):
    """Some variables of a graph, and those of them that keep the `<->` edges among them."""

    names: set[str]
    confounded: set[str]


def suspect_parts(
    graph: Diagram, terms: Sequence[Term], causes: Mapping[Edge, World], rng: random.Random
) -> Iterator[Part]:
    """Yield, without end, small sets of variables in which a step about `terms` may fail.

    Each set has a back-door path that a term leaves open or a cause that it omits, some of the
    (treatment, outcome) pairs `causes`, and paths between those variables. `causes` gives each pair
    the world that sets its treatment. If it is empty, a variable that a term conditions on at a
    literal or a reference value counts as a treatment.
    """
    causes = causes or {
        (condition.variable.name, event.variable.name): FACTUAL
        for term in terms
        for condition in term.given
        if isinstance(condition.value, Literal) or condition.value.name.endswith("*")
        for event in as_probability(term).events
    }
    sharing, last = Counter(causes.values()), graph.ordered({v for _, v in causes})[-1:]
    doors = _open_back_doors(graph, terms, {cause for cause, _ in causes})
    turns = zip_longest(doors, _omitted_causes(graph, terms, rng))
    for turn, suspect in enumerate(cycle([x for both in turns for x in both if x] or [()])):
        # A cause that is left out matters most to the treatments next to it.
        near = {v for u in suspect[:1] for v in (*graph.parents[u], *graph.children[u])}
        pairs = rng.sample(list(causes), len(causes))
        pairs.sort(key=lambda pair: (pair[0] not in suspect, pair[0] not in near))
        if turn % 3 < 2 and pairs:
            # A variable with a world of its own is the one that a path-specific effect singles out.
            rarest = min(map(causes.__getitem__, pairs), key=sharing.__getitem__)
            pairs.sort(key=lambda pair: causes[pair] is not rarest or sharing[rarest] > MAX_CAUSES)
        treated = [pair[0] for pair in pairs if pair[0] in causes[pair].constants]
        ends = [*suspect[:2], *treated[:1], *last]
        del pairs[MAX_CAUSES:]
        while len(part := _joined(graph, chain(ends, *pairs))) > FEW_VARIABLES and pairs[1:]:
            pairs.pop()
        names = {*part, *suspect}
        yield Part(names, set(suspect) if len(names) > MANY_VARIABLES else names)


def _open_back_doors(
    graph: Diagram, terms: Sequence[Term], treatments: Container[str]
) -> list[tuple[str, ...]]:
    """Return the back-door paths that terms leave open from a treatment among their conditions.

    Each is given by its variables, the two ends first, with those that open its colliders. The
    shortest come first.
    """
    questions = dict.fromkeys(
        (condition.variable.name, outcomes, given)
        for term in terms
        for outcomes in [tuple([variable.name for variable in term.subjects])]
        for given in [frozenset(event.variable.name for event in term.given)]
        for condition in term.given
        if condition.variable.name in treatments
    )
    found = []
    for cause, outcomes, given in islice(questions, MAX_DOORS):
        if path := open_path(graph, [cause], outcomes, given - {cause}, cut_out=[cause]):
            names = [path[0], path[-1], *path]
            for collider in path.colliders:
                onward = walk([collider], graph.children, avoiding=[cause], until=given)
                name = next(filter(given.__contains__, onward))
                while name != collider:
                    names.append(name)
                    name = onward[name]
            found.append(tuple(dict.fromkeys(names)))
    return sorted(dict.fromkeys(found), key=len)


def _joined(graph: Diagram, names: Iterable[str]) -> dict[str, None]:
    """Return `names`, and the variables on a shortest directed path from each to each other."""
    part = dict.fromkeys(names)
    for start, end in permutations(list(part), 2):
        onward = walk([end], graph.parents)
        while start in onward and start != end:
            part[start := onward[start]] = None
    return part


def _omitted_causes(
    graph: Diagram, terms: Sequence[Term], rng: random.Random
) -> list[tuple[str, ...]]:
    """Return the pairs (cause, outcome) for which a term about the outcome omits the cause.

    A cause is a parent, or an earlier variable that a `<->` joins to the outcome. Terms that omit
    the fewest come first, and then causes that another term names.
    """
    named = {v.name for term in terms for v in term.variables}
    ranked: list[tuple[int, bool, float, tuple[str, ...]]] = []
    for term in terms:
        held = {name for v in term.variables for name in (v.name, *v.world.values)}
        for name in (event.variable.name for event in as_probability(term).events):
            earlier = [v for v in graph.spouses[name] if graph.rank[v] < graph.rank[name]]
            absent = [v for v in (*graph.parents[name], *earlier) if v not in held]
            ranked += [(len(absent), v not in named, rng.random(), (v, name)) for v in absent]
    return list(dict.fromkeys(pair for *_, pair in sorted(ranked)))
