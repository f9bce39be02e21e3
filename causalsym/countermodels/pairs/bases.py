"""The base tables that both models of a pair start from, before gadgets shift their cells.

A base makes a variable depend on its observed causes (its *ports*; see `scenes`), so that a
difference between the models upstream reaches the query.
"""

import random
from collections.abc import Hashable, Sequence
from fractions import Fraction
from itertools import pairwise

from causalsym.countermodels.pairs.designs import Design, Style
from causalsym.countermodels.pairs.gadgets import Vector
from causalsym.countermodels.pairs.monotone import rising_ports
from causalsym.countermodels.pairs.wiring import Signal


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
    size, ports = len(design.scene.instance.levels(name)), design.scene.ports[name]
    rising = rising_ports(design.scene, name)
    read = [at for at, cause in enumerate(ports) if cause != design.unread or at in rising]
    highest = sum(max(signal.ports[at] for signal in signals) for at in rising)

    def weights(signal: Signal) -> Sequence[int]:
        if rising:
            # Weight moves from the lowest level to the highest as the ports rise.
            whole = _next_power_of_two(size + 2 * highest + bool(design.style))
            moved = 2 * sum(signal.ports[at] for at in rising)
            moved += rng.randrange(2) if design.style else 0
            return [whole - moved - size + 1, *[1] * (size - 2), 1 + moved][-size:]
        if name in design.uniform or not (read or design.style):
            return [1] * size
        if design.style is Style.PLAIN:
            likely = sum(signal.ports[at] for at in read) % size
            return [
                _next_power_of_two(size + 1) - size + 1 if at == likely else 1 for at in range(size)
            ]
        whole = _next_power_of_two(size + 1) << design.style
        cuts = [0, *sorted(rng.sample(range(1, whole), size - 1)), whole]
        return [high - low for low, high in pairwise(cuts)]

    cells: dict[tuple[int, ...], Vector] = {}
    table = []
    for signal in signals:
        key = (*[signal.ports[at] for at in read], *[signal.coins[coin] for coin in coins])
        if key not in cells:
            found = weights(signal)
            cells[key] = tuple([Fraction(weight, sum(found)) for weight in found])
        table.append(cells[key])
    return table


def _next_power_of_two(number: int) -> int:
    """The least power of two that is at least `number`."""
    return 1 << (number - 1).bit_length()
