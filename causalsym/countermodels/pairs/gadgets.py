"""Gadgets: changes to a model that alter an obstacle's probability but no available table.

An *obstacle* is a counterfactual event that the data do not determine. A gadget adds
`shift × (product of fair ±1 coins)` to some cells in the mechanisms of its *members*, with one coin
on each edge of a tree over the members. A coin that is used once averages to 0, so the gadget shows
only in an event that involves a cell of every member. A *port* is an input that carries one cause.
"""

import random
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product

from causalsym.countermodels.pairs.obstacles import BlockObstacle
from causalsym.countermodels.pairs.scenes import Atom, Scene
from causalsym.graphs.hedges import district_chain, least_hedge
from causalsym.language.terms import Literal

Vector = tuple[Fraction, ...]
"""A number for each level of a variable."""


@dataclass(frozen=True)
class Member:
    """One variable's part in a gadget: a shift to its probabilities, weighted by its inputs."""

    variable: str
    shift: Vector | None
    """The change to a cell, which sums to 0. None means its base probabilities minus uniform."""
    weights: tuple[tuple[int, Vector], ...] = ()
    """Pairs of a port's index and, for each level at that port, a factor on the shift."""


@dataclass(frozen=True)
class Gadget:
    """Shifts to several mechanisms, correlated by coins so that they show only all together."""

    members: list[Member]
    """The members. The first is the pivot: only its shift differs between the models."""
    weight: int = 1
    choices: tuple[tuple[str, str, bool], ...] = ()
    """Triples (helper, its child, whether the helper's shift is its base less uniform).

    They tell apart the gadgets that `extend_to_helpers` makes on the same variables.
    """


def direct_gadget(scene: Scene, obstacle: BlockObstacle, rng: random.Random) -> Gadget:
    """Return the gadget with one member for each atom of `obstacle`, shifting that atom's cell.

    All the obstacle's values must be literals.
    """
    levels = scene.instance.levels
    read = {pair for atom in obstacle.atoms for pair in atom.reads}
    members = []
    for atom in reversed(obstacle.atoms):
        own = [Literal(level) for level in levels(atom.variable)]
        others = [value for value in own if value is not atom.value]
        # A conflict stays unseen if the shift is between levels that no atom reads.
        other = rng.choice([v for v in others if (atom.variable, v) not in read] or others)
        shift = tuple([Fraction((value is atom.value) - (value is other)) for value in own])
        members.append(Member(atom.variable, shift, _indicator_weights(scene, atom)))
    return Gadget(members)


def _indicator_weights(scene: Scene, atom: Atom) -> tuple[tuple[int, Vector], ...]:
    """Return port weights that are 1 at the levels which `atom` reads, and 0 at other levels."""
    return tuple(
        (port, tuple([Fraction(Literal(v) is value) for v in scene.instance.levels(cause)]))
        for port, (cause, value) in enumerate(atom.reads)
    )


def averaged_over_latent(gadget: Gadget, latent: str, ports: Mapping[str, Sequence[str]]) -> Gadget:
    """Return `gadget` reweighted to average to 0 over `latent`, so that no table shows it.

    The latent must be uniform, and no base table may read it.
    """
    is_centred = any(member.variable == latent for member in gadget.members)
    members = []
    for member in gadget.members:
        weights = []
        for port, weight in member.weights:
            if ports[member.variable][port] != latent:
                weights.append((port, weight))
            elif not is_centred:
                is_centred = True
                weights.append((port, tuple([len(weight) * w - 1 for w in weight])))
        members.append(replace(member, weights=tuple(weights)))
    return Gadget(members)


def signed_hedges(scene: Scene, members: Collection[str]) -> dict[frozenset[str], int]:
    """Return sets of helper variables with signs, such that the signed gadgets cancel in the data.

    Each table that intervenes on none of `members` needs a least hedge for them, whose other
    variables are the helpers. The sets are unions of those, signed by inclusion and exclusion. So
    in each such table, the signs of the sets that it does not intervene on sum to 0.
    """
    graph = scene.projection
    found: list[frozenset[str]] = []
    signs: Counter[frozenset[str]] = Counter([frozenset()])
    for do in sorted(scene.instance.target.experiments or (), key=len, reverse=True):
        if do.isdisjoint(members) and not any(map(do.isdisjoint, found)):
            hedge = district_chain(graph, members, do)[-1]
            scene.work.spend(5 * len(hedge) * (len(hedge) - len(members)))
            hedge = least_hedge(graph, members, hedge)
            found.append(frozenset(hedge.difference(members)))
            scene.work.spend(10 * len(signs))
            for helpers, sign in list(signs.items()):
                signs[helpers | found[-1]] -= sign
    return {helpers: sign for helpers, sign in signs.items() if sign}


def extend_to_helpers(
    scene: Scene, gadget: Gadget, helpers: Collection[str], uneven: Collection[str]
) -> list[Gadget]:
    """Return gadgets that add up to `gadget`, but vanish once any of `helpers` is intervened on.

    Each helper's base probability b(a) is written as a shift: with d levels and g = (1 - d, 1, ...,
    1), it is g(a)/d times 1/g(a), a factor that one child takes on. If the helper is in `uneven`,
    its base is not uniform; then b(a) - 1/d remains, and is a shift as it stands.
    """
    graph = scene.projection
    order = graph.ordered(helpers)
    inside = {*helpers, *[member.variable for member in gadget.members]}
    found = []
    for remainders in product(*[(False, True) if name in uneven else (False,) for name in order]):
        scene.work.spend(100 * len(inside))
        members = {member.variable: member for member in gadget.members}
        members |= {name: Member(name, None) for name in order}
        choices = []
        for name, remains in zip(order, remainders, strict=True):
            child = members[next(c for c in graph.children[name] if c in inside)]
            choices += [(name, child.variable, remains)] * (name in uneven)
            if not remains:
                size = len(scene.instance.levels(name))
                g = [Fraction(1 - size)] + [Fraction(1)] * (size - 1)
                members[name] = replace(members[name], shift=tuple([v / size for v in g]))
                undo = scene.ports[child.variable].index(name), tuple([1 / v for v in g])
                members[child.variable] = replace(child, weights=(*child.weights, undo))
        found.append(Gadget(list(members.values()), gadget.weight, tuple(choices)))
    return found
