"""Random choices that fix one candidate pair of models: a *design*.

A design picks an *obstacle*, a counterfactual event whose probability the data do not determine,
and the *gadgets* that change that probability unseen. It also says how the other variables behave.
"""

import random
from collections import Counter
from dataclasses import dataclass, replace
from enum import IntEnum

from causalsym.countermodels.pairs.gadgets import (
    Gadget,
    averaged_over_latent,
    direct_gadget,
    extend_to_helpers,
    signed_hedges,
)
from causalsym.countermodels.pairs.obstacles import BlockObstacle, obstacles, unidentified_blocks
from causalsym.countermodels.pairs.scenes import Atom, Scene
from causalsym.language.diagram import Edge
from causalsym.language.terms import Literal
from causalsym.rewriting.closing import Argument

_GROUNDINGS = 12
_MOST_CARRIERS = 6


class Style(IntEnum):
    """How generic a design's models are, from easiest to read to least prone to cancellation.

    `PLAIN` uses fixed round probabilities, and `RANDOM` draws them. `CONFOUNDED` adds confounding
    besides that of the gadgets, and `GENERIC` adds it between the gadgets' own variables too.
    """

    PLAIN = 0
    RANDOM = 1
    CONFOUNDED = 2
    GENERIC = 3


@dataclass(frozen=True)
class Design:
    """The plan for two models of a scene, which `assembly.assemble` turns into mechanisms."""

    scene: Scene
    style: Style
    pivot: str
    """The one variable whose table differs between the models."""
    gadgets: list[Gadget]
    """The gadgets; empty if the models differ only in how a monotone pivot couples responses."""
    uniform: set[str]
    """Variables whose base table is uniform."""
    unread: str | None
    """A latent that only gadgets read."""
    confounded: list[Edge]
    """Pairs that share a coin of their own, apart from the gadgets."""


def draw_design(scene: Scene, style: Style, rng: random.Random) -> Design | None:
    """Draw a random design, or return None if the levels drawn for sums leave no obstacle."""
    obstacle = _draw_obstacle(scene, style, rng)
    if obstacle is None:
        return None
    ports, rising = scene.ports, {name for _, name in scene.rising}
    gadget = direct_gadget(scene, obstacle, rng)
    pivot, gadgets, unread = gadget.members[0].variable, [gadget], None
    members = Counter(member.variable for member in gadget.members)
    uniform = set(members) if style is Style.PLAIN else set()
    if paired := [name for name in members if members[name] > 1 and name in rising]:
        pivot, gadgets = rng.choice(paired), []
    elif obstacle.kind == "hidden":
        involved = [*members, *[cause for name in members for cause in ports[name]]]
        unread = rng.choice([name for name in involved if name in scene.instance.valued])
        gadgets = [averaged_over_latent(gadget, unread, ports)]
        uniform.add(unread)
    elif obstacle.kind == "hedge":
        gadgets, even = _hide_in_hedges(scene, gadget, style, rng)
        uniform.update(even)
    confounded = [
        edge
        for edge in (scene.projection.bidirected if style >= Style.CONFOUNDED else ())
        if uniform.isdisjoint(edge)
        and (style is Style.GENERIC or not gadgets or not members.keys() >= set(edge))
    ]
    return Design(scene, style, pivot, gadgets, uniform, unread, confounded)


def _hide_in_hedges(
    scene: Scene, gadget: Gadget, style: Style, rng: random.Random
) -> tuple[list[Gadget], list[str]]:
    """Return gadgets that have the effect of `gadget` on the query, but cancel in every table.

    Also returns the *helpers*, the hedges' further variables, whose base must be uniform.
    """
    signs = signed_hedges(scene, {member.variable for member in gadget.members})
    helpers = scene.graph.ordered(frozenset().union(*signs))
    # A helper that the query depends on may need a base that responds to its inputs.
    carriers = [
        name
        for name in helpers
        if name in scene.active
        and style >= (Style.RANDOM if scene.ports[name] else Style.CONFOUNDED)
    ]
    uneven = set(rng.sample(carriers, min(len(carriers), _MOST_CARRIERS)))
    uneven.update(name for _, name in scene.rising)
    gadgets = [
        disguise
        for group, sign in signs.items()
        for disguise in extend_to_helpers(scene, replace(gadget, weight=sign), group, uneven)
    ]
    return gadgets, [name for name in helpers if name not in uneven]


def _draw_obstacle(scene: Scene, style: Style, rng: random.Random) -> BlockObstacle | None:
    """Pick an obstacle of the query, at random levels of its summed values, or return None."""
    blocks = unidentified_blocks(scene)
    partly = style >= Style.CONFOUNDED and rng.random() < 0.6
    for attempt in range(_GROUNDINGS):
        block = rng.choice(blocks)
        atoms = _assign_levels(scene, scene.atoms(block, every_port=True), attempt % 2 == 0, rng)
        if partly and attempt < _GROUNDINGS - 2:
            # In a sum of terms a whole factor may cancel, while a part of it stays unidentified.
            kept = set(rng.sample(atoms, rng.randint(min(1, len(atoms)), len(atoms))))
            atoms = [atom for atom in atoms if atom in kept]
        if found := list(obstacles(scene, atoms)):
            if scene.instance.sizes and style <= Style.RANDOM:
                # A spare level is there to make a conflict. The hedges were tried without it.
                found = [o for o in found if o.kind == "conflict"] or found
            return min(found, key=lambda o: len(o.atoms)) if not style else rng.choice(found)
    return None


def _assign_levels(scene: Scene, atoms: list[Atom], apart: bool, rng: random.Random) -> list[Atom]:
    """Return `atoms` with a random level in place of each value that is summed over.

    With `apart`, prefer levels not yet in use. Repeated atoms and constant variables are dropped.
    """
    chosen: dict[Argument, Literal] = {}
    used = {p for a in atoms for p in (*a.reads, (a.variable, a.value)) if type(p[1]) is Literal}

    def literal(name: str, value: Argument) -> Literal:
        if isinstance(value, Literal):
            return value
        if value not in chosen:
            levels = [Literal(level) for level in scene.instance.distinct_levels(name)]
            unused = [level for level in levels if apart and (name, level) not in used]
            chosen[value] = rng.choice(unused or levels)
            used.add((name, chosen[value]))
        return chosen[value]

    rows: dict[object, Atom] = {}
    for name, reads, value in atoms:
        ground = tuple([(cause, literal(cause, read)) for cause, read in reads])
        if len(scene.instance.levels(name)) > 1:
            rows.setdefault((name, ground), Atom(name, ground, literal(name, value)))
    return list(rows.values())
