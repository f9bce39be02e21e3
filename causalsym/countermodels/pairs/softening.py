"""Adding noise to latent nodes, so that a pair of models is positive in those nodes too.

A *wire* is a latent that deterministically passes on all it reads. Here it hands each child a copy
of its own, which now and then is replaced by a random one. The child stretches its probabilities
away from their mean by just enough to undo that, so no observed distribution changes.
"""

from collections.abc import Sequence
from fractions import Fraction
from itertools import product
from math import prod

from causalsym.countermodels.pairs.assembly import Tables
from causalsym.countermodels.pairs.gadgets import Vector
from causalsym.countermodels.pairs.scenes import Scene
from causalsym.models.finite import Mechanism

_MOST_ENTRIES = 5_000
_MOST_WIRES = 16
"""The most wires that get noise. Each one lengthens the fractions of all those before it."""


def with_noisy_wires(scene: Scene, tables: Tables) -> Tables:
    """Return the two models' mechanisms with noise added to the wires.

    A wire stays exact if a child is deterministic, or if a table would be too large.
    """
    result = Tables(dict(tables.exogenous), dict(tables.first), dict(tables.second))
    for name in scene.graph.ordered(scene.wires.intersection(tables.first))[
        : -_MOST_WIRES - 1 : -1
    ]:
        if not _absorb_coins(scene, result, name):
            _add_noise(scene, result, name)
    return result


def _absorb_coins(scene: Scene, tables: Tables, name: str) -> bool:
    """Make a wire that reads only its own coins a uniform root; return whether that was done."""
    wire = tables.first[name]
    if scene.graph.parents[name] or scene.graph.spouses[name] or len(wire.table) < len(wire.levels):
        return False
    for coin in wire.inputs:
        del tables.exogenous[coin]
    cell = (Fraction(1, len(wire.levels)),) * len(wire.levels)
    tables.first[name] = tables.second[name] = Mechanism(wire.levels, (), [cell])
    return True


def _add_noise(scene: Scene, tables: Tables, name: str) -> None:
    """Make the wire `name` noisy in `tables` and let its children compensate, if possible."""

    def size(source: str) -> int:
        if source in tables.exogenous:
            return len(tables.exogenous[source])
        return len(tables.first[source].levels)

    wire, children = tables.first[name], scene.graph.children[name]
    states = len(wire.levels)
    count = states ** len(children)
    readers = [tables.first[child] for child in children]
    largest = max([len(wire.table), *[len(r.table) // states * len(r.levels) for r in readers]])
    if count * largest > _MOST_ENTRIES or not all(
        _has_only_random_cells(reader) for reader in readers
    ):
        return
    levels = scene.instance.target.levels(name, count)
    if len(levels) != count:
        return
    copies = list(product(range(states), repeat=len(children)))
    changes = []
    for model in (tables.first, tables.second):
        for at, child in enumerate(children):
            inputs = model[child].inputs
            stride = prod(map(size, inputs[inputs.index(name) + 1 :]))
            cells = _cells_with_means(model[child], stride, [copy[at] for copy in copies])
            changes.append((model, child, cells))
    stretch = Fraction(1)
    for p, mean in {pair for _, _, cells in changes for cell in cells for pair in cell}:
        while p + stretch * (p - mean) <= 0:
            stretch /= 2
    for model, child, cells in changes:
        table = [tuple([p + stretch * (p - mean) for p, mean in cell]) for cell in cells]
        model[child] = Mechanism(model[child].levels, model[child].inputs, table)
    wrong = stretch / (1 + stretch) / states
    right = 1 - (states - 1) * wrong
    table = [
        tuple([Fraction(prod(right if c == sent else wrong for c in copy)) for copy in copies])
        for sent in range(len(wire.table))
    ]
    tables.first[name] = tables.second[name] = Mechanism(levels, wire.inputs, table)


def _has_only_random_cells(mechanism: Mechanism) -> bool:
    return all(isinstance(cell, tuple) for cell in mechanism.table)


def _cells_with_means(
    mechanism: Mechanism, stride: int, received: Sequence[int]
) -> list[list[tuple[Fraction, Fraction]]]:
    """Return a child's cells for the noisy wire, as (probability, mean over the old wire) pairs.

    `received` has the old state that the child reads at each new level of the wire. `stride` is the
    distance in the child's table between cells for successive states of the wire.
    """
    old: list[Vector] = [cell for cell in mechanism.table if isinstance(cell, tuple)]
    states = max(received) + 1
    cells = []
    for start in range(0, len(old), states * stride):
        lines = [old[start + at : start + states * stride : stride] for at in range(stride)]
        means = [[Fraction(sum(ps), states) for ps in zip(*line, strict=True)] for line in lines]
        for state in received:
            cells += [
                list(zip(line[state], mean, strict=True))
                for line, mean in zip(lines, means, strict=True)
            ]
    return cells
