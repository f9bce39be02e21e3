"""Two models that differ only in whether one parity bit, the *signal*, is fair or biased.

`masks` finds a *routing*: a way to carry the signal from a *source* variable to the outcome, while
fair coins mask it from the tables of data. Some tables need no mask. Those of another population do
not, if the bias is in one population alone. Nor do those of a selected sample, if selection reads
the signal and undoes the bias. Nor do those within the strata of a variable, if the bias only
weights those strata. Each such way to hide the bias is a *cover*.
"""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from math import prod
from typing import NamedTuple

from causalsym.countermodels.pairs.instances import Target
from causalsym.countermodels.partial.masks import Bit, Parents, Router, Routing
from causalsym.countermodels.partial.networks import MAX_STATES, Chances, Network
from causalsym.language.budget import Budget
from causalsym.language.diagram import Diagram, walk
from causalsym.language.premises import Distribution, Question
from causalsym.language.terms import Level, Literal
from causalsym.language.types import named_levels
from causalsym.models.sampling import unused_name

_NOISE = Fraction(1, 10)
_BIAS = Fraction(1, 2)
_MAX_TABLES = 8


class _Cover(NamedTuple):
    """A way to hide the bias from some tables without a mask."""

    tables: Sequence[Distribution]
    """The remaining tables, which still need a mask."""
    sources: Sequence[str]
    """The variables at which the signal may start."""
    marker: str = ""
    """The selection or population variable whose `level` hides the bias; empty if there is none."""
    level: Level = 0
    onward: Mapping[str, str] = {}
    """Each source's child on a path to selection or to the strata, if the bias weights those."""


class Signals:
    """Builds candidate pairs of models for a question, by routing a signal past its tables."""

    def __init__(self, question: Question, target: Target, budget: Budget) -> None:
        self._question, self._target, self._budget = question, target, budget
        graph, self._tables = question.graph, question.available or ()
        self._arcs: dict[str, tuple[str, str]] = {}
        inputs = {name: list(graph.parents[name]) for name in graph.rank}
        for edge in graph.bidirected:
            self._arcs[cause := unused_name("_".join(["U", *edge]), graph.rank, self._arcs)] = edge
            for name in edge:
                inputs[name].append(cause)
        self._inputs = {cause: list[str]() for cause in self._arcs} | inputs
        markers = question.markers
        self._parents: Parents = {
            name: [v for v in own if v not in markers]
            for name, own in self._inputs.items()
            if name not in markers
        }

    def candidates(self) -> Iterator[tuple[Network, Chances, Chances]]:
        """Yield a network with its fair and its biased model, for each routing that is found.

        The two models are built to agree on the tables. They may agree on the query too.
        """
        target = self._target
        outcomes = [v for v in target.asked if v in self._parents and v not in target.held]
        for cover in self._covers():
            for outcome in outcomes if len(cover.tables) <= _MAX_TABLES else ():
                router = Router(cover.tables, target.held, outcome, self._budget)
                if routing := router.route(self._parents, cover.sources):
                    for gate in ([], *self._paths_from_treatments(outcome)):
                        yield from self._models(_Circuit(routing, cover, gate))

    def _covers(self) -> Iterator[_Cover]:
        """Yield the covers to try: by selection, by population, by masks alone, and by strata."""
        graph, tables = self._question.graph, self._tables
        for name, level in dict.fromkeys(pair for t in tables for pair in named_levels(t.frozen)):
            samples = [t for t in tables if t.frozen.values.get(name) is Literal(level)]
            yield self._cover_by_weighting(name, samples)._replace(marker=name, level=level)
        for name, level in dict.fromkeys(named_levels(self._target.query)):
            if name in self._question.markers:
                own = Literal(level)
                others = [t for t in tables if t.frozen.values.get(name, own) is own]
                yield _Cover(others, graph.children[name], name, level)
        yield _Cover(tables, list(reversed(list(self._parents))))
        for name in dict.fromkeys(v for t in tables for v in t.given if v in self._parents):
            yield self._cover_by_weighting(name, [t for t in tables if name in t.given])

    def _cover_by_weighting(self, name: str, blind: Sequence[Distribution]) -> _Cover:
        """Return the cover in which the bias weights the population by `name`.

        The `blind` tables condition on `name`, and so cannot show the weight. It passes up a path
        that no other table records, and that no intervention of a blind table cuts.
        """
        others, markers = [t for t in self._tables if t not in blind], self._question.markers
        # A table with the chance of selection divides by the law of its strata.
        others += [Distribution(t.given, t.do) for t in blind if t.given and name not in t.given]
        seen = {v for t in others for v in t.variables + t.given}
        barred, held = seen | markers - {name}, {v for t in blind for v in t.do}
        start = [name] * (name not in seen)
        onward = walk(start, self._inputs, avoiding=barred, stop_at=held)
        return _Cover(others, [v for v in onward if v not in markers], onward=onward)

    def _paths_from_treatments(self, outcome: str) -> Iterator[list[str]]:
        """Yield a directed path to `outcome` from each treatment that has one."""
        onward = walk([outcome], self._parents)
        return (_follow_path(name, onward) for name in self._target.held if name in onward)

    def _models(self, circuit: "_Circuit") -> Iterator[tuple[Network, Chances, Chances]]:
        """Yield the circuit's network with its fair and biased models, if its sizes fit."""
        whole, edges = self._question.graph, circuit.edges
        names = {*circuit.widths, *[name for edge in edges for name in edge], *self._target.named}
        causes = [name for name in self._arcs if name in names]
        arcs = [self._arcs[name] for name in causes]
        nodes = [v for v in whole.nodes if v in names or any(v in edge for edge in arcs)]
        arrows = [edge for edge in edges if edge[0] not in self._arcs]
        graph = Diagram(nodes, arrows, arcs, {"latent": [v for v in nodes if v in whole.hidden]})
        sizes = {v: 1 << circuit.widths.get(v, 1) for v in (*causes, *nodes)}
        inputs = {v: [p for p in self._inputs[v] if (p, v) in edges] for v in sizes}
        if any(prod(map(sizes.__getitem__, [v, *inputs[v]])) > MAX_STATES for v in sizes):
            return
        levels = {name: self._target.levels(name, sizes[name]) for name in nodes}
        if any(len(levels[v]) % sizes[v] for v in nodes if v in circuit.widths):
            return
        states = max([sizes[name] for name in causes], default=2)
        network = Network(graph, levels, states, self._tables, whole.rank)
        if network.entry_count <= MAX_STATES:
            called = {frozenset(self._arcs[name]): name for name in causes}
            pairs = zip(network.exogenous, graph.bidirected, strict=True)
            own = {cause: called[frozenset(edge)] for cause, edge in pairs}
            fair, biased = (circuit.chances(network, own, bias) for bias in (Fraction(), _BIAS))
            yield network, fair, biased


class _Circuit:
    """The bits that each variable computes: a routing's, and those its cover and the query need.

    A contrast is 0 unless the treatment acts. So the treatment sends one more bit along the path
    `gate`, and the outcome shows the signal only where that bit is 1.
    """

    def __init__(self, routing: Routing, cover: _Cover, gate: list[str]) -> None:
        self._source, self._count, self._cover = routing.source, routing.coin_count, cover
        self._bits = {name: list(own) for name, own in routing.bits.items()}
        self._gates: dict[str, tuple[str, int]] = {}
        self._chain: dict[str, tuple[int, int]] = {}
        """For each variable on the cover's path: its signal bit's index, and steps to the end."""
        self.edges: dict[tuple[str, str], None] = {}
        path = _follow_path(self._source, cover.onward) if cover.onward else []
        if cover.marker and path:
            path.pop()
            self.edges[path[-1], cover.marker] = None
        elif cover.marker:
            self.edges[cover.marker, self._source] = None
        places = self._copy_bit_along(path, (1 << self._count) - 1)
        for steps, name in enumerate(reversed(places)):
            self._chain[name] = places[name], steps
        if gate:
            places = self._copy_bit_along(gate[:-1], 1 << self._count)
            self._gates[gate[-1]] = gate[-2], places[gate[-2]]
            self.edges[gate[-2], gate[-1]] = None
        for name, bits in self._bits.items():
            self.edges.update({(parent, name): None for bit in bits for parent in bit.reads})
        self.widths = {name: len(own) for name, own in self._bits.items()}

    def _copy_bit_along(self, path: list[str], coins: int) -> dict[str, int]:
        """Add a bit that starts as the sum of `coins`, and that each variable on `path` copies.

        Returns the index of that bit in each variable.
        """
        places, bit = {}, Bit(coins, {})
        for name in path:
            places[name] = len(own := self._bits.setdefault(name, []))
            own.append(bit)
            bit = Bit(0, {name: 1 << places[name]})
        return places

    def chances(self, network: Network, called: Mapping[str, str], bias: Fraction) -> Chances:
        """Return the probabilities of all mechanisms of `network`, when the signal has this `bias`.

        `called` maps the network's exogenous variables to their names in the circuit.
        """
        found: dict[str, list[Fraction]] = {}
        for name, levels in network.levels.items():
            found[name], own = [], called.get(name, name)
            for entry in list(network.entries(name))[:: len(levels)]:
                places = {called.get(v, v): network.levels[v].index(x) for v, x in entry.items()}
                if self._chain and name == self._cover.marker:
                    found[name] += self._selection_row(levels, places, bias)
                else:
                    marker = "" if self._chain else self._cover.marker
                    is_idle = marker in entry and entry[marker] != self._cover.level
                    row = self._row(own, places, Fraction() if is_idle else bias)
                    times = len(levels) // len(row)
                    found[name] += [chance / times for chance in row] * times
        return found

    def _selection_row(
        self, levels: Sequence[Level], places: Mapping[str, int], bias: Fraction
    ) -> list[Fraction]:
        """Return the selection variable's probabilities, which undo the bias in the sample.

        `places` has the level index of each input.
        """
        name, (place, _) = next(iter(self._chain.items()))
        chance = 1 / (4 * _parity_weight(places[name] >> place, bias))
        rest = (1 - chance) / max(len(levels) - 1, 1)
        return [chance if level == self._cover.level else rest for level in levels]

    def _row(self, name: str, places: Mapping[str, int], bias: Fraction) -> list[Fraction]:
        """Return the probability of each value of the bits of `name`, given its inputs' `places`.

        `places` has the level index of each input, which is read as that input's bits.
        """
        bits = self._bits.get(name, [])
        read = [sum([(places[p] & x).bit_count() for p, x in bit.reads.items()]) for bit in bits]
        gate, gate_place = self._gates.get(name, ("", 0))
        heeded = -2 if gate and not places[gate] >> gate_place & 1 else -1
        copy, steps = self._chain.get(name, (None, 0))
        signal = (1 << self._count) - 1 if name == self._source else 0
        used = signal
        for bit in bits:
            used |= bit.coins
        row = [Fraction()] * (1 << len(bits))
        for coins in (coins for coins in range(used + 1) if not coins & ~used):
            sums = [n + (coins & bit.coins).bit_count() for n, bit in zip(read, bits, strict=True)]
            value = sum([n % 2 << at for at, n in enumerate(sums)]) & heeded
            row[value] += _parity_weight((coins & signal).bit_count(), 0 if self._chain else bias)
        for at in range(len(bits)):
            if not (signal and at == copy):  # The weighted bit must be the exact signal.
                row = [p + _NOISE * (row[v ^ 1 << at] - p) for v, p in enumerate(row)]
        if copy is not None:  # The expected weight at the end of the path, given this bit.
            row = [
                p * _parity_weight(v >> copy, bias * (1 - 2 * _NOISE) ** steps)
                for v, p in enumerate(row)
            ]
        total = sum(row)
        return [chance / total for chance in row]


def _parity_weight(parity: int, bias: Fraction | int) -> Fraction:
    """Return `1 + bias` for an even `parity`, and `1 - bias` for an odd one."""
    return Fraction(1 - bias if parity % 2 else 1 + bias)


def _follow_path(start: str, onward: Mapping[str, str]) -> list[str]:
    """Return the path from `start` through the map `onward`, up to a node that maps to itself."""
    path = [start]
    while onward[path[-1]] != path[-1]:
        path.append(onward[path[-1]])
    return path
