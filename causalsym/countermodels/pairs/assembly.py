"""Turns a design into the mechanisms of two models that agree on the data.

Each variable starts from a base table (`bases`), to which the design's *gadgets* add shifts whose
signs follow shared fair coins (`gadgets`). The two models differ only in the mechanism of one
variable, the *pivot*. A *signal* is what a variable reads in one cell of its table (`wiring`).
"""

import random
from collections.abc import Hashable, Sequence
from fractions import Fraction
from itertools import pairwise
from math import prod
from typing import NamedTuple

from causalsym.countermodels.pairs import monotone
from causalsym.countermodels.pairs.bases import base_table
from causalsym.countermodels.pairs.designs import Design, Style
from causalsym.countermodels.pairs.gadgets import Member, Vector
from causalsym.countermodels.pairs.instances import FEW_LEVELS
from causalsym.countermodels.pairs.wiring import Signal, Wiring
from causalsym.errors import LimitError
from causalsym.language.diagram import Diagram, walk
from causalsym.models.finite import Mechanism

_MOST_HALVINGS = 40


class Tables(NamedTuple):
    """The two models' mechanisms for a scene's variables, and their shared exogenous variables.

    Any other variable of the graph is uniform and has no inputs.
    """

    exogenous: dict[str, Sequence[Fraction]]
    first: dict[str, Mechanism]
    second: dict[str, Mechanism]


class _PlacedMember(NamedTuple):
    """One member of one gadget, with the coins that set the sign of its shift."""

    gadget: int
    member: Member
    is_pivot: bool
    coins: list[tuple[Hashable, int]]
    """Pairs of a die's key and a bit mask. The coin is the parity of the die's masked bits.

    Gadgets on one edge share a die, and differ in their masks.
    """


def assemble(design: Design, rng: random.Random) -> Tables:
    """Return the two models' mechanisms for a design. Raises `LimitError` if they are too large."""
    scene = design.scene
    wiring = Wiring(scene)
    parts = _assign_coins(design, wiring)
    confounders: dict[str, list[Hashable]] = {name: [] for name in scene.projection.nodes}
    for edge in design.confounded:
        wiring.add_coin(key := ("base", edge), 2, *edge)
        for name in edge:
            confounders[name].append(key)
    first = dict(wiring.wires())
    second = dict(first)
    scales: dict[str, Fraction] = {}
    for name in sorted(scene.projection.nodes, key=lambda name: name == design.pivot):
        levels = scene.instance.levels(name)
        repeats = len(levels) > FEW_LEVELS and not monotone.rising_ports(scene, name)
        signals = wiring.signals(name, len(levels), repeats)
        base = base_table(design, name, signals, confounders[name], rng)
        steps = monotone.ordered_cells(scene, name, signals)
        tables = [base] * (1 + (name == design.pivot))
        if name in parts:
            scene.work.spend(20 * len(parts[name]) * len(signals) * len(tables))
            weights = _pivot_weights(design, scales) if name == design.pivot else None
            # Opposite shifts read best, but a query quadratic in them would not differ.
            signs = (1, 0 if design.style is Style.GENERIC else -1)[: len(tables)]
            shifts = [_shifts(parts[name], signals, base, weights, sign) for sign in signs]
            scene.work.spend(20 * len(levels) * len({*map(id, shifts[0])}) if repeats else 0)
            scales[name], tables = _scale_and_apply(base, shifts, steps)
        inputs = wiring.inputs(name)
        if steps:
            shuffler = rng if design.style or not design.gadgets else None
            noise, places = monotone.couple(tables, steps, wiring, shuffler)
            cells = [[levels[place] for place in table] for table in places]
            mechanisms = [Mechanism(levels, [*inputs, noise], table) for table in cells]
        else:
            mechanisms = [Mechanism(levels, inputs, table) for table in tables]
        first[name], second[name] = mechanisms[0], mechanisms[-1]
    return Tables(wiring.exogenous, first, second)


def _assign_coins(design: Design, wiring: Wiring) -> dict[str, list[_PlacedMember]]:
    """Add the gadgets' coins to `wiring`, and return the gadget members at each variable.

    Gadgets on the same variables share a coin unless they differ in a choice that crosses its edge.
    So they share members too, and a table grows only with the choices that cross its edges.
    """
    coins: dict[tuple[str, str, int], dict[Hashable, int]] = {}
    found: dict[str, dict[Hashable, _PlacedMember]] = {}
    for number, gadget in enumerate(design.gadgets):
        names = tuple([member.variable for member in gadget.members])
        tree = _spanning_tree(design.scene.projection, names)
        crossing: dict[int, list[bool]] = {at: [] for at in tree}
        for helper, child, choice in gadget.choices:
            for at in _path_to_root(tree, names.index(helper)) ^ _path_to_root(
                tree, names.index(child)
            ):
                crossing[at].append(choice)
        parts = [
            _PlacedMember(number, member, not at, []) for at, member in enumerate(gadget.members)
        ]
        for at, above in tree.items():
            a, b = sorted([names[at], names[above]])
            die = coins.setdefault(key := (a, b, at if a == b else 0), {})
            bits = die.setdefault((names, *crossing[at]), len(die) + 1)
            for end in (at, above):
                parts[end].coins.append((key, bits))
        for at, part in enumerate(parts):
            found.setdefault(names[at], {}).setdefault((at, *part.coins), part)
    for key, die in coins.items():
        wiring.add_coin(key, 1 << len(die).bit_length(), *key[:2])
    return {name: list(parts.values()) for name, parts in found.items()}


def _spanning_tree(graph: Diagram, names: Sequence[str]) -> dict[int, int]:
    """Return a spanning tree of a gadget's members, as a map from each index to its parent's.

    `names` has each member's variable, and the root is the pivot at index 0. The edges follow
    `<->`, or else chain the members within one variable.
    """
    places: dict[str, list[int]] = {}
    for at, name in enumerate(names):
        places.setdefault(name, []).append(at)
    tree = {at: above for chain in places.values() for above, at in pairwise(chain)}
    for name, spouse in walk(names[:1], graph.spouses, within=places).items():
        if name != spouse:
            tree[places[name][0]] = places[spouse][0]
    return tree


def _path_to_root(tree: dict[int, int], at: int) -> set[int]:
    """Return the nodes on the path from `at` up to the root of `tree`, without the root."""
    path = set()
    while at in tree:
        path.add(at)
        at = tree[at]
    return path


def _pivot_weights(design: Design, scales: dict[str, Fraction]) -> list[Fraction]:
    """Return the factor on the pivot's shift in each gadget.

    Gadgets cancel only if equally strong, so the factors undo the `scales` of the other members.
    """
    strengths = [
        prod([scales.get(member.variable, Fraction(1)) for member in gadget.members])
        for gadget in design.gadgets
    ]
    pairs = zip(design.gadgets, strengths, strict=True)
    return [Fraction(gadget.weight * strengths[0], strength) for gadget, strength in pairs]


def _shifts(
    parts: Sequence[_PlacedMember],
    signals: Sequence[Signal],
    base: Sequence[Vector],
    weights: Sequence[Fraction] | None,
    sign: int,
) -> list[Vector]:
    """Return the unscaled change that the gadget members `parts` make to each cell of `base`.

    For the pivot, `weights` has a factor for each gadget, and `sign` tells the two models apart.
    Cells that share a base and get the same change share one object, which no other cell has.
    """
    table = []
    totals: dict[Hashable, Vector] = {}
    for signal, cell in zip(signals, base, strict=True):
        active = []
        for at, (gadget, member, is_pivot, coins) in enumerate(parts):
            factors = [weight[signal.ports[port]] for port, weight in member.weights]
            if all(factors):
                flips = sum((signal.coins[key] & bits).bit_count() for key, bits in coins)
                factor = prod(factors) * (-1) ** flips
                if weights and is_pivot:
                    factor *= sign * weights[gadget]
                active.append((at, factor))
        if (kind := (id(cell), *active)) not in totals:
            total = [Fraction(0)] * len(cell)
            for at, factor in active:
                shift = parts[at].member.shift or [p - Fraction(1, len(cell)) for p in cell]
                total = [before + factor * p for before, p in zip(total, shift, strict=True)]
            totals[kind] = tuple(total)
        table.append(totals[kind])
    return table


def _scale_and_apply(
    base: list[Vector], shifts: list[list[Vector]], steps: Sequence[monotone.Step]
) -> tuple[Fraction, list[list[Vector]]]:
    """Return a scale for the shifts, and `base` plus each table of `shifts` at that scale.

    The scale is halved until all probabilities are positive and respect the monotone `steps`.
    """
    scale = Fraction(1, len(base[0])) if len(set(base[0])) == 1 else Fraction(1, 2)
    kinds = {id(s): (cell, s) for table in shifts for cell, s in zip(base, table, strict=True)}
    for cell, shift in kinds.values():
        for p, change in zip(cell, shift, strict=True):
            while change < 0 and p + scale * change <= 0:
                scale /= 2
    for _ in range(_MOST_HALVINGS):
        moved = {
            kind: tuple([p + scale * change for p, change in zip(cell, shift, strict=True)])
            for kind, (cell, shift) in kinds.items()
        }
        tables = [[moved[id(shift)] for shift in table] for table in shifts]
        if all(monotone.is_stochastically_ordered(table, steps) for table in tables):
            return scale, tables
        scale /= 2
    raise LimitError("no scale keeps the shifts monotone")
