"""Cutting a graph down to the few edges that prevent a formula for the query.

Two models are far easier to find in such a subgraph, and are models of the whole graph too. A
subgraph *fails* if the query has no known formula in it. A table's *conditions* are the variables
that it is given or selected on.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain, combinations, pairwise, product

from causalsym.countermodels.pairs.instances import Target
from causalsym.countermodels.pairs.shrinking import Link
from causalsym.graphs.separation import open_path
from causalsym.language.diagram import Diagram, reach, walk
from causalsym.language.expressions import Add, Negate, Term, parts_of
from causalsym.language.premises import Question
from causalsym.minimal import minimal_part

_CUTS = 8
"""How many orders of deleting edges to try."""
_ROUTES = 3
"""The links of this many open paths to each condition come first, since they are often enough."""
_MAX_LINKS_TO_CUT_SINGLY = 30
_GROUPS = 8
"""Paths are first tested in this many groups, which shrinks the graph in few tests."""


def _links_on_path(path: Iterable[str] | None, places: Mapping[Link, int]) -> list[Link]:
    """Return the links that join neighbouring nodes of `path`, in the order of their `places`."""
    ends = [pair for edge in pairwise(path or ()) for pair in (edge, edge[::-1])]
    links = {Link(*pair, is_directed) for pair in ends for is_directed in (True, False)}
    return sorted(filter(places.__contains__, links), key=places.__getitem__)


class SubgraphSearch:
    """Finds minimal subgraphs in which the query has no known formula, as `fails_in` tells."""

    def __init__(
        self,
        question: Question,
        target: Target,
        fails_in: Callable[[Diagram], bool],
        rng: random.Random,
    ) -> None:
        self._question, self._target, self._fails_in, self._rng = question, target, fails_in, rng
        self._tables = question.available or ()
        self._failures: dict[frozenset[Link], bool] = {}
        self._held = [name for table in self._tables for name in table.do]
        self._fixed = [name for t in self._tables for name in (*t.given, *t.frozen.values)]
        self._fixed += [r for name, r in question.missing.items() if name in target.named]

    @property
    def is_costly(self) -> bool:
        """Whether the graph is large and its short paths alone do not fail, so cutting is slow."""
        first, links = self._nearest_first
        if len(links) <= _MAX_LINKS_TO_CUT_SINGLY:
            return False
        return not self._fails_with(self._links_within_query(links), first)

    def small_graphs(self) -> Iterator[Diagram]:
        """Yield subgraphs with just enough edges for the query to have no known formula."""
        first, links = self._nearest_first
        joining = self._links_within_query(links)
        for attempt in range(_CUTS):
            if attempt:
                order = {link: (place + 5) * self._rng.random() for place, link in enumerate(links)}
                links = sorted(links, key=order.__getitem__)
            always = joining if attempt % 4 < 3 else []
            others = [link for link in links if link not in always]
            is_large = len(others) > _MAX_LINKS_TO_CUT_SINGLY
            if is_large and not attempt and self._fails_with(always, first):
                others = [link for link in others if link in first]
            elif is_large:
                chosen = self._on_needed_paths(always, others, is_shuffled=attempt > 0)
                others = [link for link in others if link in chosen]
            kept = always + minimal_part(others, partial(self._fails_with, always))
            names = {name for link in kept for name in link[:2]}.union(self._target.named)
            yield self._subgraph([v for v in self._question.graph.nodes if v in names], kept)

    def _links_within_query(self, links: Sequence[Link]) -> list[Link]:
        """Return the edges of open paths between the query's variables, which are worth keeping.

        Without them a covariance is 0 and a treatment rule has no effect, identified or not. Empty
        if the query only adds and subtracts terms.
        """
        target, found = self._target, []
        if not all(isinstance(part, (Term, Add, Negate)) for part in parts_of(target.query)):
            places = {link: place for place, link in enumerate(links)}
            for ends in combinations(target.named, 2):
                held = [name for name in ends if name in target.held]
                path = open_path(self._question.graph, ends[:1], ends[1:], (), cut_in=held)
                found += _links_on_path(path, places)
        return list(dict.fromkeys(found))

    @cached_property
    def _nearest_first(self) -> tuple[list[Link], list[Link]]:
        """Two lists: the edges on short open paths from the query to the conditions; all edges.

        The second list begins with the first, and goes on in order of distance.
        """
        graph, asked = self._question.graph, list(self._target.named)
        near, far = self._distances_from(asked), self._distances_from(self._fixed or asked)
        far = {name: near[name] + far[name] for name in far}
        links = [Link(*edge, True) for edge in graph.directed]
        links += [Link(*edge, False) for edge in graph.bidirected]
        links.sort(key=lambda link: far[link.start] + far[link.end] - link.is_directed)
        first: list[Link] = []
        places = {link: place for place, link in enumerate(links)}
        for _ in range(_ROUTES):
            used = set(first)
            rest = self._subgraph(graph.nodes, [link for link in links if link not in used])
            for ends in dict.fromkeys(product(self._target.asked, [*asked, *self._fixed])):
                path = open_path(rest, ends[:1], ends[1:], {*asked}.difference(ends))
                first += _links_on_path(path, places)
        return first, list(dict.fromkeys(first + links))

    def _distances_from(self, seeds: Iterable[str]) -> dict[str, int]:
        """Return each node's distance from `seeds` by any edges; the node count if unreachable."""
        graph = self._question.graph
        steps = dict.fromkeys(graph.nodes, len(graph.nodes))
        for name, source in walk(seeds, graph.parents, graph.children, graph.spouses).items():
            steps[name] = 0 if source == name else steps[source] + 1
        return steps

    def _on_needed_paths(
        self, always: list[Link], links: list[Link], is_shuffled: bool
    ) -> set[Link]:
        """Return a coarse failing subset of `links`, in which each edge keeps a path to the query.

        The edges `always` are present in every test. What prevents a formula is mostly a few edges
        near the tables' interventions and conditions, and long paths from those. To find each edge
        alone would take many tests of large graphs.
        """
        steps = self._distances_from([*self._target.named, *self._fixed])
        for name, count in self._distances_from(self._held).items():
            steps[name] = min(steps[name], count + 1)
        onward, paths = self._next_on_path(is_shuffled), []
        for link in sorted(links, key=lambda link: steps[link.start] + steps[link.end]):
            path = [link]
            for name in [link.end] if link.is_directed else link[:2]:
                while name in onward:
                    path.append(Link(name, name := onward[name], True))
            paths.append(path)
        size = len(paths)
        while size > 1:
            size = max(1, min(size // 2, len(paths) // _GROUPS))
            groups = [paths[at : at + size] for at in range(0, len(paths), size)]
            needed = minimal_part(
                groups, lambda some: self._fails_with(always, [*chain(*chain(*some))])
            )
            paths = [*chain(*needed)]
        return set(chain(*paths))

    def _next_on_path(self, is_shuffled: bool) -> dict[str, str]:
        """Map each variable to its child on a short path to the query, or else to a condition.

        The paths avoid variables that many tables record, since those reveal the most.
        """
        graph, onward = self._question.graph, dict[str, str]()
        costs = dict.fromkeys(self._fixed, 1e9) | dict.fromkeys(self._target.asked, 0.0)
        for name in reversed(list(graph.rank)):
            children = [child for child in graph.children[name] if child in costs]
            if children and name not in self._target.asked:
                onward[name] = min(children, key=costs.__getitem__)
                own = 1 + sum([name in table.measured for table in self._tables])
                costs[name] = costs[onward[name]] + own * (self._rng.random() if is_shuffled else 1)
        return onward

    def _fails_with(self, kept: list[Link], more: list[Link]) -> bool:
        """Whether the query has no known formula in the subgraph with edges `kept` and `more`.

        Adding edges never gives a formula, so an earlier answer often settles the question.
        """
        key = frozenset(links := self._relevant(list(dict.fromkeys(kept + more))))
        for other, fails in self._failures.items():
            if other <= key if fails else key <= other:
                return fails
        self._failures[key] = self._fails_in(self._subgraph(self._question.graph.nodes, links))
        return self._failures[key]

    def _relevant(self, links: list[Link]) -> list[Link]:
        """Return the `links` that can matter to whether the query has a formula.

        They are connected to the query, and lie among the ancestors of its variables and of the
        tables' interventions and conditions.
        """
        parents: dict[str, list[str]] = defaultdict(list)
        for link in links:
            parents[link.end] += [link.start] * link.is_directed
        seeds = [name for t in self._tables for name in (*t.do, *t.given, *t.frozen.values)]
        causes = reach(parents, [*self._target.named, *seeds, *self._question.missing.values()])
        links = [link for link in links if link.start in causes and link.end in causes]
        neighbours: dict[str, list[str]] = defaultdict(list)
        for start, end, _ in links:
            neighbours[start].append(end)
            neighbours[end].append(start)
        joined = reach(neighbours, self._target.named)
        return [link for link in links if link.start in joined]

    def _subgraph(self, nodes: Sequence[str], links: Sequence[Link]) -> Diagram:
        arrows, arcs = ([x[:2] for x in links if x.is_directed == kind] for kind in (True, False))
        latent = [name for name in nodes if name in self._question.graph.hidden]
        return Diagram(nodes, arrows, arcs, {"latent": latent})
