"""Small models as flat lists of probabilities, and the slopes of the data in those probabilities.

An *entry* is one probability in a variable's mechanism. A *cell* is one probability in a table of
the available data. A *state* gives every variable a level. `changes` uses the slopes to alter
entries while no cell changes.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import product
from math import lcm, prod
from typing import NamedTuple

from causalsym.countermodels.partial.sweeps import Sweep
from causalsym.language.budget import Budget
from causalsym.language.diagram import Diagram, reach
from causalsym.language.premises import RECORDED, Distribution
from causalsym.language.terms import Level, Literal
from causalsym.models.finite import FiniteModel, Mechanism
from causalsym.models.sampling import random_shares, unused_name

MAX_STATES = 2_000
"""The most combinations of levels to list. A larger network is judged by some of its cells."""
_CELLS_PER_ENTRY = 4
"""How many cells of a table to draw, for each entry of the largest mechanism."""

Chances = Mapping[str, Sequence[Fraction]]
"""Each variable's table as one list, in which its own level changes fastest."""


Move = tuple[str, int, int | None]
"""A variable, the index of an entry that gains probability, and any entry that loses as much."""
_State = tuple[object, object, tuple[int, ...]]
"""A state's condition, its cell (None if unrecorded), and the entries that give its probability."""
_Shares = tuple[Mapping[object, list[int]], Mapping[object, object]]
"""For each event, the weight of its states that use each entry; and each cell's condition."""


class Weight(NamedTuple):
    """A probability times a constant, and its slope along each of some moves."""

    value: int
    slopes: list[int]


class Cell(NamedTuple):
    """One probability in a table of the data: an event's weight over its condition's weight."""

    top: Weight
    bottom: Weight


class Network:
    """The structure shared by the candidate models of a graph: variables, levels and inputs.

    Each `<->` is an exogenous variable. A model is the network together with a `Chances`.
    """

    def __init__(
        self,
        graph: Diagram,
        levels: Mapping[str, Sequence[Level]],
        states: int,
        tables: Sequence[Distribution],
        taken: Mapping[str, object],
    ) -> None:
        """Each exogenous variable has `states` levels, and no name among `taken`."""
        self.levels: dict[str, Sequence[Level]] = {}
        inputs = {name: list(graph.parents[name]) for name in graph.rank}
        for edge in graph.bidirected:
            cause = unused_name("_".join(["U", *edge]), taken, self.levels)
            self.levels[cause] = range(states)
            for name in edge:
                inputs[name].append(cause)
        self.exogenous = list(self.levels)
        self.levels |= {name: levels[name] for name in graph.rank}
        self.families = {name: (*inputs.get(name, ()), name) for name in self.levels}
        """Each variable's inputs and then itself, causes before their effects."""
        self.size = prod(map(len, self.levels.values()))
        self.tables = [t for t in tables if not t.measured.isdisjoint(self.levels)]
        self._starts: dict[str, int] = {}
        """Where each variable's entries begin, when all are numbered in a row."""
        self.moves: list[Move] = []
        start = 0
        for name, family in self.families.items():
            self._starts[name], size = start, len(self.levels[name])
            start += (count := prod([len(self.levels[member]) for member in family]))
            if start <= MAX_STATES:
                self.moves += [(name, at, at - at % size) for at in range(count) if at % size]
        self.entry_count = start
        self._layouts: dict[Distribution, list[_State]] = {}
        self._last: tuple[Chances, dict[Distribution, _Shares]] = {}, {}
        """The model last passed to `cells`, with the event weights found for each table."""

    @cached_property
    def _sweep(self) -> Sweep:
        return Sweep(self.families, {v: len(own) for v, own in self.levels.items()}, self._starts)

    @property
    def is_thin(self) -> bool:
        """Whether the network is chain-like enough for a `Sweep` to compute a cell cheaply."""
        return self._sweep.work <= MAX_STATES

    def is_always_selected_on(self, name: str) -> bool:
        """Whether every table is given one level of `name`, and sets none of its ancestors."""
        causes = reach(self.families, [name])
        return all(
            name in t.given and name in t.frozen.values and causes.isdisjoint(t.do)
            for t in self.tables
        )

    def entries(self, name: str) -> Iterator[dict[str, Level]]:
        """Yield the levels of `name` and its inputs at each entry of its mechanism, in order."""
        family = self.families[name]
        return (
            dict(zip(family, at, strict=True)) for at in product(*[self.levels[v] for v in family])
        )

    def draw(self, rng: random.Random, symmetric: float = 0) -> Chances:
        """Draw random mechanisms, in round numbers so that a reader can check them by hand.

        Each variable is, with probability `symmetric`, uniform or a noisy modular sum of its
        inputs. Much then cancels in the data that would not in a generic model.
        """
        chances: dict[str, list[Fraction]] = {}
        for name, (*inputs, _) in self.families.items():
            size, chances[name] = len(self.levels[name]), []
            is_symmetric, row = rng.random() < symmetric, _random_row(size, rng)
            while len(set(row)) == 1 < size:  # Uniform noise would erase the inputs' effect.
                row = _random_row(size, rng)
            for places in product(*[range(len(self.levels[source])) for source in inputs]):
                if not is_symmetric:
                    fresh = _random_row(size, rng)
                    while fresh == row and size > 1:  # Equal rows would show no effect.
                        fresh = _random_row(size, rng)
                    chances[name] += (row := fresh)
                elif turn := sum(places) % size:
                    chances[name] += row[turn:] + row[:turn]
                else:
                    chances[name] += row if inputs else [Fraction(1, size)] * size
        return chances

    def draw_with_ties(self, rng: random.Random) -> Chances:
        """Draw mechanisms in which one input acts at only one level of another input.

        Such context-specific independence can hide from the data what a generic model would show.
        """
        chances = {name: list(own) for name, own in self.draw(rng).items()}
        for name, (*inputs, _) in self.families.items():
            if len(inputs) > 1:
                idle, other = rng.sample(inputs, 2)
                active, first = rng.choice(self.levels[other]), dict[object, Fraction]()
                for at, entry in enumerate(self.entries(name)):
                    if entry[other] != active:
                        rest = tuple([level for v, level in entry.items() if v != idle])
                        chances[name][at] = first.setdefault(rest, chances[name][at])
        return chances

    def model(self, chances: Chances, others: Mapping[str, Mechanism]) -> FiniteModel:
        """Build the model with these probabilities, plus `others` for variables outside it."""
        variables = dict(others)
        for name in list(self.levels)[len(self.exogenous) :]:
            size, own = len(self.levels[name]), chances[name]
            rows = [tuple(own[at : at + size]) for at in range(0, len(own), size)]
            variables[name] = Mechanism(self.levels[name], self.families[name][:-1], rows)
        return FiniteModel({name: chances[name] for name in self.exogenous}, variables)

    def cells(
        self, chances: Chances, moves: Sequence[Move], budget: Budget, held: str | None = None
    ) -> list[Cell]:
        """Return the cells of the data in the model `chances`, with their slopes along `moves`.

        With `held`, only tables that intervene on that variable count. The order is always the
        same. A network with over `MAX_STATES` states gives only a sample of the cells.
        """
        if self._last[0] is not chances:
            self._last = chances, {}
        wholes = {name: lcm(*[p.denominator for p in own]) for name, own in chances.items()}
        counts = [
            p.numerator * (wholes[v] // p.denominator) for v in self.levels for p in chances[v]
        ]
        counts += [1, 1]  # Two more places: one that no state uses, and one that all do.
        starts = self._starts
        ends = [(starts[v] + a, -2 if b is None else starts[v] + b, wholes[v]) for v, a, b in moves]
        found, known = [], self._last[1]
        for table in self.tables:
            if held and held not in table.do:
                continue
            if table not in known:
                way = (
                    self._shares_by_enumeration
                    if self.size <= MAX_STATES
                    else self._shares_by_sweep
                )
                known[table] = way(table, counts, budget)
            sums, pairs = known[table]
            budget.spend(len(sums) * len(ends))
            weights = {
                key: Weight(
                    own[-1], [(own[a] // counts[a] - own[b] // counts[b]) * n for a, b, n in ends]
                )
                for key, own in sums.items()
            }
            found += [Cell(weights[event], weights[given]) for event, given in pairs.items()]
        return found

    def _shares_by_enumeration(
        self, table: Distribution, counts: list[int], budget: Budget
    ) -> _Shares:
        """Return the weights of a table's events, split by entry, by listing every state.

        `counts` has the probabilities of all entries, scaled to whole numbers.
        """
        budget.spend(self.size * len(self.levels))
        if table not in self._layouts:
            self._layouts[table] = list(self._layout(table))
        layout = self._layouts[table]
        sums: dict[object, list[int]] = defaultdict(lambda: [0] * len(counts))
        for condition, event, read in layout:
            value = prod([counts[at] for at in read])
            for own in (sums[condition], sums[event]):
                own[-1] += value
                for at in read:
                    own[at] += value
        return sums, {event: condition for condition, event, _ in layout if event is not None}

    def _shares_by_sweep(self, table: Distribution, counts: list[int], budget: Budget) -> _Shares:
        """Return the weights of a sample of a table's events, split by entry, by a `Sweep`."""
        sums: dict[object, list[int]] = {}
        pairs: dict[object, object] = {}
        for cell in self._sample_cells(table):
            condition = {v: at for v, at in cell.items() if v in table.do or v in table.given}
            pairs[tuple(cell.items())] = tuple(condition.items())
            for event in (cell, condition):
                if (key := tuple(event.items())) not in sums:
                    sums[key] = self._sweep.shares(counts, event, table.do, budget)
        return sums, pairs

    def _sample_cells(self, table: Distribution) -> Iterator[dict[str, int]]:
        """Yield a seeded sample of the table's cells, as {variable: level index}; all if few.

        A change that keeps the sampled cells seldom alters another cell.
        """
        levels, fixed, rng = self.levels, table.frozen.values, random.Random(0)
        places = {
            name: [at for at, v in enumerate(own) if fixed.get(name, Literal(v)) is Literal(v)]
            for name, own in levels.items()
            if name in table.measured or name in table.do or name in table.given
        }
        sizes = [prod([len(levels[v]) for v in family]) for family in self.families.values()]
        count = _CELLS_PER_ENTRY * (2 + max(sizes))
        drawn = (tuple(map(rng.choice, places.values())) for _ in range(count))
        is_small = prod(map(len, places.values())) <= 2 * count
        for state in product(*places.values()) if is_small else drawn:
            cell = dict(zip(places, state, strict=True))
            gaps = [x for x, r in table.gaps if r in cell and levels[r][cell[r]] != RECORDED.level]
            yield {name: at for name, at in cell.items() if name not in gaps}

    def _layout(self, table: Distribution) -> Iterator[_State]:
        """Yield, for each state, where it falls in `table` and which entries it multiplies."""
        levels = self.levels
        known = [name for name in table.do + table.given if name in levels]
        shown = [name for name in table.variables if name in levels]
        states = list(product(*levels.values()))
        columns = dict(zip(levels, zip(*states, strict=True), strict=True))
        conditions = list(zip([None] * len(states), *map(columns.get, known), strict=True))
        is_seen = [True] * len(states)
        for name in table.frozen.values.keys() & levels.keys():
            fits = {v: Literal(v) is table.frozen.values[name] for v in levels[name]}
            is_seen = [seen and fits[v] for seen, v in zip(is_seen, columns[name], strict=True)]
        for name, indicator in table.gaps:
            if name in levels and indicator in levels:
                pairs = zip(columns[name], columns[indicator], strict=True)
                columns[name] = tuple([v if r == RECORDED.level else None for v, r in pairs])
        events = zip(conditions, *map(columns.get, shown), strict=True)
        reads = zip(
            *[self._entry_at_each_state(v) for v in levels if v not in table.do], strict=True
        )
        for condition, event, seen, read in zip(conditions, events, is_seen, reads, strict=True):
            yield condition, event if seen else None, read

    def _entry_at_each_state(self, name: str) -> Iterator[int]:
        """Yield, for each state in order, the index of the entry of `name` that the state uses."""
        shifts, stride = {v: [0] * len(own) for v, own in self.levels.items()}, 1
        for member in reversed(self.families[name]):
            shifts[member] = [stride * place for place in range(len(shifts[member]))]
            stride *= len(shifts[member])
        return map(sum, product([self._starts[name]], *shifts.values()))


def _random_row(size: int, rng: random.Random) -> list[Fraction]:
    """Return `size` positive, round, random probabilities that sum to 1."""
    return list(random_shares(size, 10 * (1 + size // 4), rng))
