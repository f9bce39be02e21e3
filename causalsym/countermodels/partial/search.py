"""The search for two models that agree on partial tables of data and differ on the query.

It cuts the graph down to a small subgraph with no formula, draws a model of that (a `Network` and
its `Chances`), and applies `Changes` that keep the data. Small graphs and few levels come first. A
*tilt* is a change that reweights the population, in a way that selection undoes.
"""

import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cached_property, partial
from itertools import chain, count, islice, permutations, product

from causalsym.countermodels.pairs.instances import Target, choices_of_values
from causalsym.countermodels.partial.changes import Candidates, Changes
from causalsym.countermodels.partial.cutting import SubgraphSearch
from causalsym.countermodels.partial.networks import MAX_STATES, Chances, Network
from causalsym.countermodels.partial.signals import Signals
from causalsym.errors import LimitError, ProofError, QueryError
from causalsym.language.diagram import Diagram, reach
from causalsym.language.premises import Question
from causalsym.language.terms import Level, Symbol
from causalsym.models.elimination import exact_budget
from causalsym.models.evaluation import evaluate
from causalsym.models.pairs import Pair, check_pair
from causalsym.models.sampling import fair_die

MAX_STEPS = 2_000_000
"""The budget for the search. A step is about one multiplication."""
MAX_STEPS_TO_SWEEP = 1_000_000
"""A separate budget for networks with too many states to list, so small ones keep theirs."""
MAX_STEPS_TO_MASK = 600_000
"""A further budget for routing a signal past the tables."""
_VALUES_TRIED = 2
_TINY = Fraction(1, 10**9)
_DRAWS_PER_CUT = 4
_DRAWS_BEFORE_TWO_WIDE = 32
_MORE_LEVELS = (3, 5)
_MANY_LEVELS = 8
_MAX_STATES_TO_WIDEN = 256
_STEPS_TO_EVALUATE = 4_000


class PairSearch:
    """The search for two checked models that prove the query of `question` not identifiable.

    `fails_in` tells whether the query still has no known formula in a graph with fewer edges.
    """

    def __init__(self, question: Question, fails_in: Callable[[Diagram], bool]) -> None:
        self._question = question
        self._target, self._tables = Target(question), question.available or ()
        self._rng, self._budget = random.Random(0), exact_budget(MAX_STEPS)
        self._sweeping = exact_budget(MAX_STEPS_TO_SWEEP)
        self._cutter = SubgraphSearch(question, self._target, fails_in, self._rng)
        self._tilts: set[tuple[Diagram, str, int, frozenset[str]]] = set()
        self._summed: set[Diagram] = set()
        self._query_can_move = False
        """Whether some drawn model let the query change while the data stayed, to first order."""

    @cached_property
    def quick_pair(self) -> Pair | None:
        """A pair found without a costly cut of the graph, or None.

        This search is cheap enough to run before a long search for a formula.
        """
        with suppress(LimitError):
            return self._masked_pair if self._cutter.is_costly else self._subgraph_pair
        return None

    @property
    def pair(self) -> Pair | None:
        """A pair found by any method, or None, which proves nothing."""
        return self.quick_pair or self._subgraph_pair

    @cached_property
    def _masked_pair(self) -> Pair | None:
        """A pair built in the whole graph, by masking a biased signal from the tables; or None."""
        signals = Signals(self._question, self._target, exact_budget(MAX_STEPS_TO_MASK))
        with suppress(LimitError):
            for network, first, second in signals.candidates():
                if pair := next(self._checked_pairs(network, iter([(first, second)])), None):
                    return pair
        return None

    @cached_property
    def _subgraph_pair(self) -> Pair | None:
        """A pair found by changing random models of small subgraphs, or None."""
        with suppress(LimitError):
            return next(self._pairs(), None)
        return None

    def _pairs(self) -> Iterator[Pair]:
        """Yield checked pairs from ever more subgraphs and levels, until the budget ends.

        With few levels a query can be identified by accident, as where a square matrix is
        invertible.
        """
        rng, graphs = self._rng, self._cutter.small_graphs()
        found = [next(graphs)]
        yield from self._pairs_from_random_model(self._network(found[0], {}, 2), 0)
        for attempt in count():
            if attempt % _DRAWS_PER_CUT == 0:
                yield from self._pairs_with_parities(found[-1])
                yield from self._pairs_from_wide_tilts(found[-1])
            if attempt % _DRAWS_PER_CUT == _DRAWS_PER_CUT - 1:
                with suppress(LimitError):  # The draws go on, with the graphs found so far.
                    found += islice(graphs, 1)
            least = min(found, key=lambda graph: len(graph.nodes))
            if attempt == _DRAWS_PER_CUT and self._masked_pair:
                yield self._masked_pair
            if attempt == _DRAWS_PER_CUT and not self._query_can_move:
                yield from self._pairs_with_more_levels(
                    least, [{name: _MANY_LEVELS} for name in least.nodes]
                )
            if attempt == _DRAWS_BEFORE_TWO_WIDE:
                ways = product(least.directed, permutations(_MORE_LEVELS))
                yield from self._pairs_with_more_levels(
                    least, [dict(zip(*way, strict=True)) for way in ways]
                )
            graph = rng.choice([found[-1], rng.choice(found)])
            wide = rng.sample(graph.nodes, min(len(graph.nodes), rng.choice([0, 0, 1, 1, 2])))
            sizes = {name: rng.choice([3, 3, 4, 5]) for name in wide}
            self._budget.spend(_STEPS_TO_EVALUATE)
            network = self._network(graph, sizes, rng.choice([2, 2, 2, 4]))
            yield from self._pairs_from_random_model(
                network, rng.choice([0, 0.7, 0.9, 1, None, None])
            )

    def _pairs_from_random_model(self, network: Network, symmetric: float | None) -> Iterator[Pair]:
        """Draw one model of `network`, and yield the checked pairs that any change to it gives.

        `symmetric` is passed to `Network.draw`; None calls `Network.draw_with_ties` instead.
        """
        if network.entry_count > MAX_STATES:
            return
        rng = self._rng
        chances = network.draw_with_ties(rng) if symmetric is None else network.draw(rng, symmetric)
        if network.size > MAX_STATES:
            samples = filter(network.is_always_selected_on, self._conditions(network))
            changes = Changes(network, chances, rng, self._budget)
            yield from self._checked_pairs(network, changes.by_tilting(samples))
        yield from self._pairs_from_changes(
            network, chances, partial(self._all_candidates, network)
        )

    def _pairs_from_changes(
        self, network: Network, chances: Chances, way: Callable[[Changes], Candidates]
    ) -> Iterator[Pair]:
        """Yield the checked pairs among the candidates that `way` makes from the model `chances`.

        A large network is tried only if it is chain-like, and spends a separate budget.
        """
        if network.size <= MAX_STATES:
            yield from self._checked_pairs(
                network, way(Changes(network, chances, self._rng, self._budget))
            )
        elif self._sweeping.left > 0 and network.is_thin:
            with suppress(LimitError):
                changes = Changes(network, chances, self._rng, self._sweeping)
                yield from self._checked_pairs(network, way(changes))

    def _all_candidates(self, network: Network, changes: Changes) -> Candidates:
        """Yield the candidates of every kind of change, if the query can move in the model."""
        if not self._moves_query(network, changes):
            return
        self._query_can_move, conditions = True, self._conditions(network)
        yield from chain(
            changes.of_one_table(),
            changes.about_a_midpoint(),
            changes.by_tilting(reversed(network.levels)),
            changes.by_two_tilts(conditions),
            changes.by_solving_last(conditions),
        )

    def _moves_query(self, network: Network, changes: Changes) -> bool:
        """Whether the query has a slope in a direction in which the cells of the data have none.

        Each link of a chain weakens a slope, so a longer network takes a smaller step.
        """
        tiny = _TINY ** (1 + len(network.levels) // 6 * (network.size > MAX_STATES))
        results = self._query_values(network, *changes.nearby(tiny))
        return any(abs(one - other) >= tiny**2 for _, one, other in results)

    def _pairs_with_more_levels(
        self, graph: Diagram, ways: Iterable[dict[str, int]]
    ) -> Iterator[Pair]:
        """Yield pairs in which some variables have more levels than the tables can pin down.

        Each of `ways` maps variables to their numbers of levels.
        """
        for sizes in ways:
            network = self._network(graph, sizes, 2)
            if self._question.markers.isdisjoint(sizes) and network.size <= _MAX_STATES_TO_WIDEN:
                yield from self._pairs_from_random_model(network, 0)

    def _pairs_with_parities(self, graph: Diagram) -> Iterator[Pair]:
        """Yield pairs from tilting a binary model whose variables are noisy parities of inputs.

        Fair coins then mask the change from the tables, and cancel in the query. A graph is tried
        once.
        """
        network = self._network(graph, {}, 2)
        if graph not in self._summed and network.entry_count <= MAX_STATES:
            self._summed.add(graph)
            tilt = partial(Changes.by_tilting, names=self._conditions(network))
            yield from self._pairs_from_changes(network, network.draw(self._rng, 1), tilt)

    def _pairs_from_wide_tilts(self, graph: Diagram) -> Iterator[Pair]:
        """Yield pairs that reweight the population by causes of selection that get extra levels.

        With few levels, a table of the population would show the reweighting.
        """
        for size, name in product(_MORE_LEVELS, self._markers(graph.rank)):
            others = [t for t in self._tables if name not in t.frozen.values]
            seen = [t.variables for t in others]
            free = set(graph.rank).difference(*seen, self._question.markers, self._target.asked)
            causes = free & reach(graph.parents, [name])
            # Each further level of a stratum would be one more equation for the weights to meet.
            ways = [causes.difference(*[t.given + t.do for t in others]), causes]
            ways.append(free.difference(self._target.held))
            ways.append(ways[-1] | {self._rng.choice(graph.nodes)} - self._question.markers)
            for wide in map(frozenset, filter(None, ways)):
                if (key := (graph, name, size, wide)) not in self._tilts:
                    self._tilts.add(key)
                    network = self._network(graph, dict.fromkeys(wide, size), size)
                    if network.entry_count <= MAX_STATES:
                        tilt = partial(Changes.by_tilting, names=[name])
                        yield from self._pairs_from_changes(network, network.draw(self._rng), tilt)

    def _markers(self, names: Iterable[str]) -> list[str]:
        """Return the selection and missingness indicators among `names` that have parents."""
        return [v for v in names if v in self._question.markers and self._question.graph.parents[v]]

    def _conditions(self, network: Network) -> list[str]:
        """Return the non-root variables that tables select or condition on, where tilts start."""
        given = {name for table in network.tables for name in table.given} | self._question.markers
        return [name for name, family in network.families.items() if name in given and family[1:]]

    def _network(self, graph: Diagram, sizes: dict[str, int], states: int) -> Network:
        """Build a network of `graph`, with `sizes` levels (default 2) and `states` per `<->`."""
        levels = {name: self._target.levels(name, sizes.get(name, 2)) for name in graph.nodes}
        return Network(graph, levels, states, self._tables, self._question.graph.rank)

    def _query_values(
        self, network: Network, first: Chances, second: Chances
    ) -> Iterator[tuple[dict[Symbol, Level], Fraction, Fraction]]:
        """Yield a few assignments to the query's symbols, each with its value in the two models."""
        target = self._target
        self._budget.spend(_STEPS_TO_EVALUATE)
        models = [network.model(chances, {}) for chances in (first, second)]
        domains = [network.levels[symbol.variable] for symbol in target.free]
        for values in choices_of_values(target, domains, self._rng)[:_VALUES_TRIED]:
            with suppress(QueryError):
                one, other = (evaluate(model, target.query, values) for model in models)
                yield values, one, other

    def _checked_pairs(self, network: Network, candidates: Candidates) -> Iterator[Pair]:
        """Yield the candidates that differ on the query and pass `check_pair`.

        Variables of the graph outside `network` are made uniform.
        """
        for both in candidates:
            for values, one, other in self._query_values(network, *both):
                if one != other:
                    self._budget.spend(10 * _STEPS_TO_EVALUATE)
                    dice = {v: fair_die(self._target.levels(v)) for v in self._question.graph.nodes}
                    first, second = (network.model(chances, dice) for chances in both)
                    pair = Pair(first, second, values, (one, other))
                    with suppress(ProofError):
                        check_pair(self._question, pair)
                        yield pair
