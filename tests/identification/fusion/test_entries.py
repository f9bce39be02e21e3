"""Recognising a vector of blocks as a table's term, against a list of all that table's terms."""

import random
from itertools import product

from causalsym.identification.fusion.blocks import Blocks, each_bit, ratio_vector
from causalsym.identification.fusion.entries import Entries
from causalsym.identification.fusion.lattice import plus
from causalsym.identification.fusion.planning import search_budget
from causalsym.language.premises import Distribution
from tests.generators import random_graph


def terms(blocks, do):
    """The vector of every `P(head | do, given)`, under its head and its condition."""
    free, found = blocks.everything & ~blocks.bits(do), {}
    for roles in product("hg-", repeat=free.bit_count()):
        head, given = (
            sum(v for v, role in zip(each_bit(free), roles, strict=True) if role == wanted)
            for wanted in "hg"
        )
        if head:
            top, bottom = blocks.margin(free, head | given), blocks.margin(free, given)
            found[head, given] = ratio_vector(top, bottom)
    return found


def test_a_vector_is_recognised_exactly_when_it_is_a_term():
    rng, verdicts = random.Random(0), set()
    for _ in range(30):
        graph = random_graph(rng, 4, latent=0)
        blocks, do = (
            Blocks(graph, search_budget()),
            tuple(rng.sample(graph.nodes, rng.randrange(2))),
        )
        entries = Entries(blocks, [Distribution(tuple(v for v in graph.nodes if v not in do), do)])
        own = terms(blocks, do)
        vectors = [*own.values(), *terms(blocks, [rng.choice(graph.nodes)]).values()]
        vectors += [plus(*rng.sample(vectors, 2), rng.choice([1, -1])) for _ in range(60)]
        for vector in vectors:
            found = entries.equal_to(vector)
            assert all(own[entry.head, entry.given] == vector for entry in found)
            assert bool(found) == (vector in own.values())
            verdicts.add(bool(found))
    assert verdicts == {True, False}
