"""A quick test, on the graph alone, of whether some changes would identify a query.

A *change* measures a latent, rules out a `<->` edge, or lets experiments set a variable. None
alters the mechanisms that the query reads (its *rows*, see `rewriting/closing.py`), so these are
worked out once. A test then only groups the rows into districts, and looks in each for a clash of
worlds or a hedge. The test steers the search for remedies and proves nothing: the engine checks
what that search finds.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from causalsym.errors import LimitError
from causalsym.graphs.hedges import district_chain
from causalsym.graphs.walks import Moves
from causalsym.identification.search import has_full_tables
from causalsym.language.budget import Budget
from causalsym.language.diagram import Edge, reach, walk
from causalsym.language.effects import expand
from causalsym.language.expressions import terms_in
from causalsym.language.one_world import as_probability
from causalsym.language.premises import Question
from causalsym.minimal import minimal_part
from causalsym.rewriting.closing import Argument, Closer
from causalsym.rewriting.factoring import Impossible, agree, close_term

Change = str | Edge
"""A latent to measure, an observed variable to set, or a `<->` edge to rule out."""
Needs = dict[str, list[tuple[str, Argument]]]
"""For each variable that an event reads, the values that its rows give to it and its parents."""

TEST_COST = 10
"""The fixed cost of one test, in the units of `trials.BUDGET`. Every eight links cost one more."""


class _Confounded(NamedTuple):
    """A graph whose `spouses` also join each unmeasured latent to its children."""

    parents: Mapping[str, Iterable[str]]
    spouses: Mapping[str, Sequence[str]]
    rank: Mapping[str, int]


class Screen:
    """The quick test for subsets of `candidates`. LimitError is raised past the `budget`."""

    def __init__(self, question: Question, candidates: Sequence[Change], budget: int) -> None:
        self._question, self._candidates = question, candidates
        self._budget = Budget(budget, "the search for remedies passes its budget of {}")
        graph, changeable = question.graph, set(candidates)
        possible: list[Change] = [*graph.latent, *graph.bidirected]
        self._fixed = [c for c in possible if c not in changeable]
        self._settable = changeable.intersection(graph.observed)
        self._designs: list[Collection[Change]]
        self._designs = [table.do for table in question.available or ()] or [()]

    @property
    def applies(self) -> bool:
        """Whether the test can judge the question: the tables are full, and some term has rows."""
        return has_full_tables(self._question) and bool(self._events)

    def suffice(self, changes: Iterable[Change]) -> bool:
        """Whether the `changes` leave no clash of worlds and no hedge."""
        return not self._has_obstacle(self._other_candidates(changes))

    def core(self, changes: Iterable[Change]) -> list[Change]:
        """Return a minimal set of candidates outside the failing `changes` that keeps an obstacle.

        Those nearest the treatments are tried first, since a short obstacle is quick to prove.
        """
        others = self._other_candidates(changes)
        nearest = walk(self._treatments_and_children, self._confounded(others).spouses)
        place = {name: at for at, name in enumerate(nearest)}
        others.sort(key=lambda c: max(place.get(name, len(place)) for name in self._joined(c)))
        return minimal_part(others, self._has_obstacle)

    def _other_candidates(self, changes: Iterable[Change]) -> list[Change]:
        gone = set(changes)
        return [change for change in self._candidates if change not in gone]

    @cached_property
    def _events(self) -> list[Needs]:
        """The needs of each term's event, joined with its condition; empty if one has no rows."""
        graph, events = self._question.graph, []
        closer = Closer(graph, self._question.comparisons)
        with suppress(Impossible, LimitError):
            for term in terms_in(expand(self._question.query, graph)):
                closed, _ = close_term(closer, as_probability(term))
                needs: Needs = {}
                for row, value in closed.atoms.items() if closed else ():
                    inputs = zip(graph.parents[row.variable], row.arguments, strict=True)
                    needs.setdefault(row.variable, []).extend([(row.variable, value), *inputs])
                events.append(needs)
            return events
        return []

    @cached_property
    def _treatments_and_children(self) -> list[str]:
        """The variables that some event sets, and the variables that read them there."""
        graph = self._question.graph
        pairs = [
            (parent, name)
            for needs in self._events
            for name in needs
            for parent, value in needs[name]
            if parent not in needs or (parent, value) not in needs[parent]
        ]
        return graph.ordered({name for pair in pairs for name in pair})

    @cached_property
    def _unread_causes(self) -> list[list[str]]:
        """For each event, the treatments and the variables that act on it only through them."""
        graph = self._question.graph
        return [graph.ordered(reach(graph.parents, needs) - {*needs}) for needs in self._events]

    def _joined(self, change: Change) -> Sequence[str]:
        """Return the ends of an edge, a latent and its children, or an observed variable alone."""
        if not isinstance(change, str):
            return change
        graph = self._question.graph
        return (change, *graph.children[change]) if change in graph.hidden else (change,)

    def _confounded(self, unchanged: Sequence[Change]) -> _Confounded:
        """Return the graph after every candidate change but those in `unchanged`."""
        graph, spouses = self._question.graph, defaultdict[str, list[str]](list)
        for first, *others in map(self._joined, [*self._fixed, *unchanged]):
            spouses[first] += others
            for other in others:
                spouses[other].append(first)
        # No hedge holds an unconfounded node, so walks to ancestors may stop there.
        parents = Moves[str](lambda name: graph.parents[name] if spouses.get(name) else ())
        return _Confounded(parents, spouses, graph.rank)

    def _has_obstacle(self, unchanged: Sequence[Change]) -> bool:
        """Whether a district fails after every candidate change but those in `unchanged`."""
        self._budget.spend(TEST_COST + (len(self._fixed) + len(unchanged)) // 8)
        graph, settable = self._confounded(unchanged), self._settable.difference(unchanged)
        for needs, unread in zip(self._events, self._unread_causes, strict=True):
            # A district with no treatment and no child of one is in one world. It can have a hedge
            # only if it is confounded with a cause that the event does not read.
            confounded = [other for name in unread for other in graph.spouses[name]]
            seen: set[str] = set()
            for name in [*self._treatments_and_children, *confounded]:
                if name in needs and name not in seen:
                    seen |= (district := reach(graph.spouses, [name], within=needs))
                    if not agree({}, (pair for member in district for pair in needs[member])):
                        return True
                    # The experiment that does most for a district sets all that it can outside it.
                    designs = [*self._designs, settable - district] if settable else self._designs
                    if not any(_has_no_hedge(graph, district, do) for do in designs):
                        return True
        return False


def _has_no_hedge(graph: _Confounded, district: set[str], do: Collection[Change]) -> bool:
    """Whether the study that sets `do` identifies the Q-factor of `district`."""
    return district.isdisjoint(do) and district_chain(graph, district, do)[-1] == district  # type: ignore[arg-type]
