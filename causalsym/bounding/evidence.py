"""The constraints that the tables and monotonicity put on the unknowns of one projection.

A *fact* is the probability of a conjunction (see `polynomials`) that a table identifies. A cell
that identifies no single conjunction gives an equation between polynomials.
"""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import chain, combinations, pairwise, repeat
from math import hypot, prod, sqrt
from typing import NamedTuple

import numpy as np

from causalsym.bounding import limits
from causalsym.bounding.kernels import Array, family, prefix_districts
from causalsym.bounding.limits import ROUNDING
from causalsym.bounding.polynomials import (
    Conjunction,
    Polynomial,
    collect,
    combine,
    is_constant,
    multiply,
)
from causalsym.bounding.sources import Source
from causalsym.bounding.structure import Structure
from causalsym.errors import DataError
from causalsym.language.diagram import reach
from causalsym.language.terms import Event, Literal, Variable, world_of
from causalsym.render.prose import listed


class Contradiction(DataError):
    """The error for data that no model of the graph can produce."""

    def __init__(
        self,
        names: Sequence[str],
        gap: float,
        *,
        monotone: bool = False,
        slight: bool = False,
        pair: Sequence[str] = (),
    ) -> None:
        """`gap` is how far a proportion of the variables `names` would have to move.

        `pair` are two variables that the graph makes independent, and the data do not.
        """
        self.slight = slight
        """Whether sampling noise could explain the gap."""
        advice = (
            "Sampling noise could explain that much; more data or fewer levels may help"
            if slight
            else "Look for an arrow or a hidden common cause that the graph lacks"
            + f", between {listed(pair)}" * bool(pair)
        )
        super().__init__(
            f"the data contradict the graph{' with the declared monotonicity' * monotone}: no "
            f"model of it gives these proportions of {listed(names)} (one would have to move by "
            f"{gap:.3g}), so there are no bounds. {advice}"
        )


class Fact(NamedTuple):
    """The probability of a conjunction, where a table identifies it."""

    value: float
    noise: float
    """How far sampling could have moved the value: five standard errors or more."""
    table: object
    """Where the value was read: the distribution, and the intervention on it."""
    stratum: int
    """The place in that table of the other parents' levels."""


class Equation(NamedTuple):
    """The constraint that a polynomial is 0, to within `noise`."""

    polynomial: Polynomial
    noise: float = 0.0


class Evidence:
    """The probabilities that the tables identify, and the equations on those that they do not."""

    def __init__(
        self, structure: Structure, sources: Sequence[Source], about: set[str] | None = None
    ) -> None:
        """For a resample, `about` has the variables that the programme on the data constrained."""
        self.is_resample = about is not None
        """Whether the data are resampled, and so may miss an inequality within noise."""
        self.structure, self.responses = structure, structure.responses
        self.facts: dict[Conjunction, Fact] = {}
        self.gaps: set[str] = set()
        """Variables whose factor is unknown at some levels, because a stratum is empty."""
        self.disagreement = 0.0
        """The largest difference between two tables' values of one probability."""
        self.counted = all(source.counted for source in sources)
        """Whether the size of every sample is known."""
        self._used: set[str] = set()
        """The variables whose factors have entered a polynomial."""
        self._unreduced: list[Equation] = []
        self._factors_read: set[frozenset[str]] = set()
        self._joint_tables = [
            (source, structure.table_graph(source.distribution))
            for source in sources
            if source.is_joint
        ]
        for source, table in self._joint_tables:
            for margin in table.margins:
                source.shape(margin)  # If one is too large, read none.
        for _, table in self._joint_tables:
            for members in table.factors:
                if about is None or members & about:  # Others are read if the query needs them.
                    self._read_factor(members)
        for source in sources:
            if not source.is_joint:
                self._read_conditional(source)

    def reduce(self, polynomial: Polynomial) -> Polynomial:
        """The polynomial with a number in place of each conjunction that the tables identify."""
        for members in dict.fromkeys(map(self.responses.variables, chain(*polynomial))):
            self._read_factor(members)
            self._used |= members
        total, facts = [], self.facts
        for factors, coefficient in polynomial.items():
            unknown: tuple[Conjunction, ...] = ()
            for conjunction in factors:
                if fact := facts.get(conjunction):
                    coefficient *= fact.value
                else:
                    unknown += (conjunction,)
            total.append((unknown, coefficient))
        return collect(total)

    def equations(self) -> list[Equation]:
        """Return the constraints from cells that identify no single conjunction.

        A table that lacks some variables has such cells. Call this after the last call of `reduce`,
        which may read further cells.
        """
        found = []
        for raw in self._unreduced:  # Reducing may lengthen this list.
            equation = self._reduced(raw)
            if is_constant(equation.polynomial):
                gap = abs(equation.polynomial.get((), 0.0))
                self._check_agreement(
                    [c for part in raw.polynomial for c in part], gap, equation.noise
                )
            else:
                found.append(equation)
        return found

    def reversals(self, cause: str, outcome: str) -> list[Equation]:
        """Monotonicity as equations: no unit's outcome falls as the cause rises by one level."""
        responses, found = self.responses, {}
        levels = responses.levels
        responses.work.spend(5 * (len(levels[cause]) - 1) * len(levels[outcome]) ** 2)
        for before, after in pairwise(levels[cause]):
            first, second = (
                Variable(outcome, world_of({cause: Literal(x)})) for x in (before, after)
            )
            for low, high in combinations(levels[outcome], 2):
                events = Event(first, Literal(high)), Event(second, Literal(low))
                blocks, _, _ = responses.probability(events)
                found.update(multiply([*map(self.reduce, blocks)], responses.work))
        if () in found:
            raise Contradiction([cause, outcome], found[()], monotone=True)
        return [Equation({factors: 1.0}) for factors in found]

    def missed_independence(
        self, opened: Collection[str], sources: Iterable[Source]
    ) -> Contradiction | None:
        """Return a `Contradiction` if `sources` reject an independence that the programme uses.

        Otherwise return None. `opened` are the variables whose mechanisms the programme varies.
        Each Q-factor is conditioned only on what the graph requires. So the programme takes each
        variable that it uses to be independent, given that, of its ancestors and of the others
        used.
        """
        used = self._used.union(opened)
        for source in (source for source in sources if source.is_joint):
            graph = self.structure.table_graph(source.distribution).graph
            order = graph.ordered(source.outcomes)
            for name, before in zip(order, prefix_districts(graph, order), strict=True):
                given = [other for other in family(graph, before) if other != name]
                others = used.intersection(order[: order.index(name)]) | reach(
                    graph.parents, [name]
                )
                for other in graph.ordered(others - {name, *given}) if name in used else ():
                    with suppress(limits.TooLarge):
                        if gap := _dependence(source.count([*given, other, name])):
                            return Contradiction([*given, other, name], gap, pair=(other, name))
        return None

    def with_parents(self, members: set[str]) -> list[str]:
        """Return the members and their parents, without latent nodes, in topological order."""
        graph = self.responses.graph
        return [name for name in family(graph, members) if name not in graph.hidden]

    def _read_factor(self, members: frozenset[str]) -> None:
        """Record the factor Q[members] from each table that identifies it."""
        if members in self._factors_read:
            return
        self._factors_read.add(members)
        for source, table in self._joint_tables:
            if members <= source.outcomes and (factor := table.q_factor(members)):
                self._record(source, factor.values(source.count), factor.axes, members, ())

    def _read_conditional(self, source: Source) -> None:
        """Record the cells of a table that is conditional, or that fixes a variable's level."""
        members = frozenset(v for v in self.responses.graph.observed if v in source.outcomes)
        if members:
            held = [*source.distribution.do, *source.distribution.given]
            axes = [*held, *self.responses.graph.ordered(members)]
            counts = source.count(axes)
            totals = counts.sum(axis=tuple(range(len(held), len(axes))), keepdims=True)
            shares = counts / np.where(totals > 0, totals, np.nan)
            self._record(source, shares, axes, members, source.distribution.given)

    def _record(
        self,
        source: Source,
        values: Array,
        axes: Sequence[str],
        members: frozenset[str],
        given: Sequence[str],
    ) -> None:
        """Keep each cell of P(members | given, do(the other axes)) as a fact or an equation."""
        events = self.structure.cell_events(tuple(axes), members, tuple(given))
        rows = source.count(events.outside)
        in_table = np.zeros(values.shape, dtype=bool)
        in_table[tuple([source.places.get(name, slice(None)) for name in axes])] = True
        known = in_table & ~np.isnan(values)
        if (known != in_table).any():
            self.gaps.update(members)
        cells, strata, conjunctions = events.known(known)
        with np.errstate(divide="ignore"):
            noises = 2.5 / np.sqrt(rows.ravel()[strata])  # Five standard errors.
        table = repeat((source.distribution, events.world))
        shares, capped = values[known].tolist(), np.minimum(noises, 1.0).tolist()
        facts = map(Fact, shares, capped, table, strata.tolist())
        if conjunctions and self.facts.keys().isdisjoint(conjunctions):
            self.facts.update(zip(conjunctions, facts, strict=True))
            return
        for (above, below, conjunction), fact, noise in zip(cells, facts, noises, strict=True):
            if conjunction is None:
                difference = combine([(1.0, above), (-fact.value, below)])
                self._unreduced.append(Equation(difference, fact.noise))
            elif (first := self.facts.setdefault(conjunction, fact)) is not fact:
                gap = abs(first.value - fact.value)
                self._check_agreement([conjunction], gap, hypot(first.noise, noise))

    def _check_agreement(self, about: Iterable[Conjunction], gap: float, noise: float) -> None:
        """Refuse two values of one probability that differ by more than sampling noise."""
        if gap > max(noise, ROUNDING):
            members = {name for each in about for name in self.responses.variables(each)}
            raise Contradiction(self.with_parents(members), gap)
        self.disagreement = max(self.disagreement, gap)

    def _reduced(self, equation: Equation) -> Equation:
        """Substitute the known facts into an equation, and add their noise to the equation's."""
        polynomial, variance = self.reduce(equation.polynomial), equation.noise**2
        for factors in equation.polynomial:
            known = [self.facts[c] for c in factors if c in self.facts]
            values = [fact.value for fact in known]
            for place, fact in enumerate(known):
                variance += (fact.noise * prod(values[:place] + values[place + 1 :])) ** 2
        return Equation(polynomial, sqrt(variance))


def _dependence(counts: Array) -> float:
    """Return how far the last two axes are from independent given the others; 0 if within noise.

    The test is Mantel and Haenszel's, for each pair of levels, in each stratum and over all.
    """
    counts = counts.reshape(-1, *counts.shape[-2:])
    rows, columns = counts.sum(axis=2, keepdims=True), counts.sum(axis=1, keepdims=True)
    total = np.maximum(rows.sum(axis=1, keepdims=True), ROUNDING)
    excess = counts - rows * columns / total
    variance = np.abs(rows * (total - rows) * columns * (total - columns)) / total**2
    variance /= np.maximum(total - 1, 1)
    excess, variance = (np.vstack([a, a.sum(axis=0, keepdims=True)]) for a in (excess, variance))
    beyond = np.abs(excess) > 5 * (np.sqrt(variance) + 1)
    return float(np.abs(excess * beyond).max() / counts.sum())
