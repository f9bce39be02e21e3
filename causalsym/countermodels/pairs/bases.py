"""The base tables that both models of a pair start from, before gadgets shift their cells.

A base makes a variable depend on its observed causes (its *ports*; see `scenes`), so that a
difference between the models upstream reaches the query.
"""

import random
from collections.abc import Hashable, Sequence
from itertools import accumulate, pairwise

from causalsym.countermodels.pairs.designs import Design, Style
from causalsym.countermodels.pairs.gadgets import Vector
from causalsym.countermodels.pairs.instances import FEW_LEVELS
from causalsym.countermodels.pairs.monotone import rising_ports
from causalsym.countermodels.pairs.wiring import Signal
from causalsym.models.finite import in_proportion
from causalsym.models.sampling import random_shares


def base_table(
    design: Design,
    name: str,
    signals: Sequence[Signal],
    coins: Sequence[Hashable],
    rng: random.Random,
) -> list[Vector]:
    """Return strictly positive probabilities over the levels of `name`, for each of `signals`.

    They depend only on a signal's ports and on the confounding coins that `coins` names.
    """
    instance, ports = design.scene.instance, design.scene.ports[name]
    size = len(instance.levels(name))
    rising = rising_ports(design.scene, name)
    read = [at for at, cause in enumerate(ports) if cause != design.unread or at in rising]
    # Two cells that are equal by chance can cut every path, and a larger scene has more of those.
    fineness = design.style + 3 * (len(design.scene.graph.nodes) // 8).bit_length()
    # Likewise a monotone table that is additive by chance hides the gadgets' joint effect.
    rise = 16 if design.style >= Style.CONFOUNDED and design.gadgets and len(read) > 1 else 2

    def places(at: int) -> list[int]:
        """For each level at a port, the number that it is read as, which few levels change."""
        every, kept = instance.levels(ports[at]), set(instance.distinct_levels(ports[at]))
        if at in rising:
            # A shift needs room to stay monotone: beside its level, or beside any that outweighs.
            rises = [instance.outweighs or not kept.isdisjoint(step) for step in pairwise(every)]
            return list(accumulate(rises, initial=0))
        return [place if level in kept else 0 for place, level in enumerate(every)]

    read_as = {at: places(at) for at in read}
    highest = sum(max(read_as[at][signal.ports[at]] for signal in signals) for at in rising)

    def cell(signal: Signal, seen: Sequence[int]) -> Vector:
        if rising:
            # Weight moves from the lowest level to the highest as the ports rise.
            whole = _next_power_of_two(size + rise * highest + (rise - 1) * bool(design.style))
            moved = rise * sum(read_as[at][signal.ports[at]] for at in rising)
            moved += rng.randrange(rise) if design.style else 0
            return in_proportion(*[whole - moved - size + 1, *[1] * (size - 2), 1 + moved][-size:])
        if name in design.uniform or not (read or design.style):
            return in_proportion(*[1] * size)
        if design.style is Style.PLAIN:
            likely = sum(seen) % size
            most = _next_power_of_two(size + 1) - size + 1
            return in_proportion(*[most if at == likely else 1 for at in range(size)])
        return random_shares(size, _next_power_of_two(size + 1) << fineness, rng)

    cells: dict[tuple[int, ...], Vector] = {}
    table = []
    for signal in signals:
        seen = [read_as[at][signal.ports[at]] for at in read]
        key = (*seen, *[signal.coins[coin] for coin in coins])
        if key not in cells:
            design.scene.work.spend(size if size > FEW_LEVELS else 0)
            cells[key] = cell(signal, seen)
        table.append(cells[key])
    return table


def _next_power_of_two(number: int) -> int:
    """The least power of two that is at least `number`."""
    return 1 << (number - 1).bit_length()
