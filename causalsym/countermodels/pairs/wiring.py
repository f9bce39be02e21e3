"""Routing causes and shared noise through the latent nodes of a scene's graph.

A design is made on the latent projection. There each variable reads its causes through *ports*, and
confounded variables share *coins*, uniform exogenous variables. In the real graph both may have to
travel through *wires*: latents that pass on all they read.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import count, product
from math import prod
from typing import NamedTuple

from causalsym.countermodels.pairs.scenes import Scene
from causalsym.errors import LimitError
from causalsym.language.diagram import walk
from causalsym.models.finite import Mechanism

MAX_ENTRIES = 40_000
"""The most probabilities in one variable's table."""
MAX_REPEATED_ENTRIES = 4_000_000
"""The same for a table that repeats a few wide cells, which are worked out once each."""


class Signal(NamedTuple):
    """The causes' levels and the coins' values that a variable reads in one cell of its table."""

    ports: tuple[int, ...]
    """For each port, the index of the level that it carries."""
    coins: dict[Hashable, int]


class Wiring:
    """Decides the inputs of each variable in a scene, and what those inputs carry.

    Add all coins first, then read `wires`, and then ask for the other variables' signals.
    """

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        taken = scene.instance.target.question.graph.rank
        self._names = (name for n in count(1) if (name := f"U{n}") not in taken)
        self._attached: dict[str, dict[str, Hashable]] = {name: {} for name in scene.graph.nodes}
        self._carried: dict[str, list[Signal]] = {}
        self.exogenous: dict[str, Sequence[Fraction]] = {}

    def add_noise(self, chances: Sequence[Fraction]) -> str:
        """Add an exogenous variable with these probabilities, and return its new name."""
        self.exogenous[name := next(self._names)] = chances
        return name

    def add_coin(self, key: Hashable, sides: int, first: str, second: str) -> None:
        """Add a uniform variable with `sides` values, which both variables read under `key`."""
        name = self.add_noise([Fraction(1, sides)] * sides)
        for reader in self._attachment_points(first, second):
            self._attached[reader][name] = key

    def _attachment_points(self, first: str, second: str) -> tuple[str, ...]:
        """Return the two nodes at which a coin must enter to reach `first` and `second`.

        They are one node twice, or two nodes joined by `<->`, and lead to the variables by wires.
        """
        graph = self._scene.graph
        if first == second or second in graph.spouses[first]:
            return first, second
        near, far = self._feeders(first), self._feeders(second)
        joined = ((a, b) for a in near for b in (a, *graph.spouses[a]) if b in far)
        return next(joined)

    def _feeders(self, name: str) -> Iterable[str]:
        """`name`, and the wires that lead to it through wires alone."""
        return walk([name], self._scene.graph.parents, within=self._scene.wires)

    def wires(self) -> Iterator[tuple[str, Mechanism]]:
        """Yield each wire with inputs, and its mechanism: a level for each input combination."""
        instance = self._scene.instance
        for name in self._scene.graph.ordered(self._scene.wires):
            if inputs := self.inputs(name):
                signals = self.signals(name, 1)
                levels = instance.target.levels(name, max(len(signals), 2))
                if len(levels) < len(signals):
                    raise LimitError(f"{name} has too few levels")
                self._carried[name] = [signals[at % len(signals)] for at in range(len(levels))]
                yield name, Mechanism(levels, inputs, levels[: len(signals)])

    def inputs(self, name: str) -> list[str]:
        """Return the inputs of `name`: its parents, less wires that are empty, and its coins."""
        wires, parents = self._scene.wires, self._scene.graph.parents[name]
        return [p for p in parents if p not in wires or p in self._carried] + [
            *self._attached[name]
        ]

    def signals(self, name: str, width: int, repeats: bool = False) -> list[Signal]:
        """Return the signal for each cell of the table of `name`.

        `width`, the count of numbers in a cell, serves to charge the budget. `repeats` says that
        the table will have few different cells, for which the caller is charged.
        """
        parts = [self._signals_from(name, source) for source in self.inputs(name)]
        rows = prod(map(len, parts))
        is_cheap = repeats and width * rows <= MAX_REPEATED_ENTRIES
        self.charge_for_table(rows if is_cheap else width * rows)
        return [
            Signal(
                tuple([value for part in row for value in part.ports]),
                {key: side for part in row for key, side in part.coins.items()},
            )
            for row in product(*parts)
        ]

    def charge_for_table(self, entries: int) -> None:
        """Charge the budget for a table of `entries` numbers; raise `LimitError` if too large."""
        if entries > MAX_ENTRIES:
            raise LimitError(f"a table would hold more than {MAX_ENTRIES:,} numbers")
        self._scene.work.spend(100 + 20 * entries)

    def _signals_from(self, reader: str, source: str) -> list[Signal]:
        """Return what `reader` learns from each value of its input `source`."""
        if source in self.exogenous:
            key = self._attached[reader][source]
            return [Signal((), {key: side}) for side in range(len(self.exogenous[source]))]
        if source in self._carried:
            return self._carried[source]
        return [Signal((at,), {}) for at in range(len(self._scene.instance.levels(source)))]
