"""Random finite models of a graph, with generic parameters."""

import random
from collections.abc import Container, Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import pairwise
from math import prod

from causalsym.errors import LimitError
from causalsym.language.diagram import Diagram, reach
from causalsym.language.terms import Level
from causalsym.models.finite import Cell, FiniteModel, Mechanism, in_proportion

MAX_CELLS = 200_000
"""The most cells in one variable's table."""
_MANY_CHANCES, _KINDS_OF_CELL = 20_000, 12
"""A table with more probabilities than this repeats a few cells, which are drawn and read once."""


def random_model(
    graph: Diagram,
    rng: random.Random,
    levels: int | Mapping[str, int | Sequence[Level]] = 2,
    *,
    monotone: Iterable[tuple[str, str]] = (),
    states: int = 2,
) -> FiniteModel:
    """Return a random, strictly positive model of `graph`, with latent nodes as variables.

    A variable that `levels` leaves out has two. Each `<->` gets an exogenous variable with `states`
    values. So does each variable with parents, or its responses to different parent values would be
    independent. For (X, Y) in `monotone`, Y never falls in any unit as X rises through its levels.
    """
    domains = {name: _levels_of(name, levels) for name in graph.nodes}
    rising = rising_edges(graph, monotone)
    exogenous: dict[str, tuple[Fraction, ...]] = {}
    hidden: dict[str, list[str]] = {name: [] for name in graph.nodes}

    def add_exogenous(size: int, *readers: str) -> None:
        name = unused_name("_".join(["U", *readers]), graph.rank, exogenous)
        exogenous[name] = _random_distribution(size, rng)
        domains[name] = range(size)
        for reader in readers:
            hidden[reader].append(name)

    for edge in graph.bidirected:
        add_exogenous(states, *edge)
    variables = {}
    for name in graph.nodes:
        own = domains[name]
        ordered = [parent for parent in graph.parents[name] if (parent, name) in rising]
        if graph.parents[name]:
            add_exogenous(len(own) + 4 * states if ordered else states, name)
        inputs = [p for p in graph.parents[name] if p not in ordered] + hidden[name] + ordered
        sizes = [len(domains[source]) for source in inputs]
        if prod(sizes) > MAX_CELLS:
            raise LimitError(f"a table for {name} would pass the limit of {MAX_CELLS:,} cells")
        cells: list[Cell] = []
        if ordered:
            *others, noise = sizes[: -len(ordered)]
            for _ in range(prod(others)):
                responses = _monotone_response_types(noise, sizes[-len(ordered) :], len(own), rng)
                cells += [own[place] for response in responses for place in response]
        elif prod(sizes) * len(own) > _MANY_CHANCES:
            kinds = [_random_distribution(len(own), rng) for _ in range(_KINDS_OF_CELL)]
            cells += rng.choices(kinds, k=prod(sizes))
        else:
            cells += [_random_distribution(len(own), rng) for _ in range(prod(sizes))]
        variables[name] = Mechanism(own, inputs, cells)
    return FiniteModel(exogenous, variables)


def fair_die(levels: Sequence[Level]) -> Mechanism:
    """Return a uniform mechanism with no inputs, for a variable that plays no part."""
    return Mechanism(levels, (), [in_proportion(*[1] * len(levels))])


def unused_name(name: str, *taken: Container[str]) -> str:
    """Return `name`, with underscores appended until it is in none of `taken`."""
    while any(name in names for names in taken):
        name += "_"
    return name


def _levels_of(name: str, levels: int | Mapping[str, int | Sequence[Level]]) -> Sequence[Level]:
    given = levels if isinstance(levels, int) else levels.get(name, 2)
    return range(given) if isinstance(given, int) else given


def _random_distribution(size: int, rng: random.Random) -> tuple[Fraction, ...]:
    return random_shares(size, 100 * (1 + size // 10), rng)


def random_shares(size: int, whole: int, rng: random.Random) -> tuple[Fraction, ...]:
    """Return `size` positive random probabilities that sum to 1, as multiples of 1 / `whole`."""
    cuts = [0, *sorted(rng.sample(range(1, whole), size - 1)), whole]
    return in_proportion(*[high - low for low, high in pairwise(cuts)])


def rising_edges(graph: Diagram, monotone: Iterable[tuple[str, str]]) -> set[tuple[str, str]]:
    """Return the edges on directed paths from cause to outcome, for each pair in `monotone`."""
    edges: set[tuple[str, str]] = set()
    for cause, outcome in monotone:
        between = reach(graph.children, [cause]) & reach(graph.parents, [outcome])
        edges.update((p, name) for name in between for p in graph.parents[name] if p in between)
    return edges


def _monotone_response_types(
    count: int, shape: Sequence[int], levels: int, rng: random.Random
) -> list[list[int]]:
    """Return at least `count` random response types that never fall as any parent rises.

    Each is a flat table of level indices, over parents whose sizes are `shape`. For positivity,
    each of the `levels` levels has a response type that is constant at it.
    """
    size = prod(shape)
    responses = [[level] * size for level in range(levels)]
    while len(responses) < count:
        # Sorting along one axis keeps the axes before it sorted.
        response, stride = rng.choices(range(levels), k=size), size
        for length in shape:
            span, stride = stride, stride // length
            for block in range(0, size, span):
                for start in range(block, block + stride):
                    line = slice(start, block + span, stride)
                    response[line] = sorted(response[line])
        responses.append(response)
    rng.shuffle(responses)
    return responses
