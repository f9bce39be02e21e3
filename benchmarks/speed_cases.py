"""The graphs and questions of the speed benchmark. Nodes are numbered in a topological order."""

import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations, pairwise
from pathlib import Path

from causalsym.errors import CausalsymError
from causalsym.formats.reading import read_file
from causalsym.graphs.projection import project
from causalsym.language.diagram import reach

Edges = list[tuple[int, int]]


@dataclass(frozen=True)
class Case:
    label: str
    nodes: int
    directed: Edges
    bidirected: Edges
    treatments: list[int] = field(default_factory=list)
    outcome: int = -1
    work: str = "effect"
    """P(y | do(x)), or else "direct", "edges" or "separation"."""
    others: list[int] = field(default_factory=list)
    """The mediator of a direct effect, or what a separation is given."""

    def neighbours(self, edges: Iterable[tuple[int, int]]) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {node: [] for node in range(self.nodes)}
        for a, b in edges:
            found[a].append(b)
        return found

    def parents(self) -> dict[int, list[int]]:
        return self.neighbours((b, a) for a, b in self.directed)

    def onward(self) -> dict[int, list[int]]:
        """Each node's children that lead to the last node, earliest first."""
        causes = reach(self.parents(), [self.nodes - 1])
        return self.neighbours(sorted(edge for edge in self.directed if edge[1] in causes))


def _ask(case: Case, children: int = 1) -> Case:
    """The outcome is last. The treatment is in the first third, has that many children on the way
    to the outcome, and is the latest such node, with a parent if possible."""
    onward, parents = case.onward(), case.parents()
    fitting = [node for node in range(case.nodes // 3 + 1) if len(onward[node]) >= children]
    treatment = max(fitting, key=lambda node: (bool(parents[node]), node))
    return _identifiable(replace(case, treatments=[treatment], outcome=case.nodes - 1))


def _identifiable(case: Case) -> Case:
    """The effect is identified when no child of the treatment is in its district."""
    spouses = case.neighbours([*case.bidirected, *[(b, a) for a, b in case.bidirected]])
    joined = reach(spouses, case.treatments).intersection(case.onward()[case.treatments[0]])
    return replace(case, bidirected=list(filter(joined.isdisjoint, case.bidirected)))


def banded(nodes: int, children: int = 1, seed: int = 0) -> Case:
    rng = random.Random(nodes + seed)
    directed = [
        (parent, node)
        for node in range(1, nodes)
        for parent in rng.sample(range(max(0, node - 10), node), min(node, rng.randint(1, 3)))
    ]
    starts = rng.sample(range(nodes - 1), nodes // 5)
    bidirected = [(start, min(nodes - 1, start + rng.randint(1, 10))) for start in starts]
    return _ask(Case(f"{nodes:,}", nodes, directed, bidirected), children)


def small(seed: int) -> Case:
    return replace(banded(30, seed=seed), label=f"seed {seed}")


def unadjustable(nodes: int) -> Case:
    case = banded(nodes)
    onward, [treatment] = case.onward(), case.treatments
    children = onward[treatment]
    later = min(v for child in children for v in onward[child] if v not in children)
    bidirected = list(dict.fromkeys([*case.bidirected, (treatment, later)]))
    return _identifiable(replace(case, bidirected=bidirected))


def hedged(nodes: int) -> Case:
    case = banded(nodes)
    [treatment] = case.treatments
    return replace(case, bidirected=[*case.bidirected, (treatment, case.onward()[treatment][0])])


def dense(nodes: int) -> Case:
    rng = random.Random(nodes)
    pairs = list(combinations(range(nodes), 2))
    directed = [pair for pair in pairs if rng.random() < 0.4]
    return _ask(Case(f"{nodes:,}", nodes, directed, rng.sample(pairs, nodes // 5)))


def one_district(nodes: int) -> Case:
    case = banded(nodes)
    children = case.onward()[case.treatments[0]]
    return replace(case, bidirected=list(pairwise(v for v in range(nodes) if v not in children)))


def napkins(depth: int) -> Case:
    """Each napkin must be undone before the next, so the ratios nest `depth` deep."""
    last = 2 * depth + 1
    bidirected = [
        (w, other) for w in range(0, last - 1, 2) for other in (min(w + 3, last - 1), last)
    ]
    chain = list(pairwise(range(last + 1)))
    return Case(f"{depth} deep", last + 1, chain, bidirected, [last - 1], last)


def diamonds(count: int) -> Case:
    """A confounded treatment, and then 2 ** count paths to the outcome."""
    last = 3 * count + 1
    sides = [(top, top + side, top + 3) for top in range(1, last, 3) for side in (1, 2)]
    directed = [(0, 1), (0, last), *[edge for path in sides for edge in pairwise(path)]]
    return Case(f"2^{count} paths", last + 1, directed, [], [1], last)


def along_edges(count: int) -> Case:
    return replace(diamonds(count), work="edges")


def direct(nodes: int) -> Case:
    """The treatment has a second way on, so that the effect does not cancel."""
    case = banded(nodes, children=2)
    return replace(case, work="direct", others=case.onward()[case.treatments[0]][:1])


def separations() -> Iterator[Case]:
    for nodes in 1_000, 100_000:
        case = replace(banded(nodes), work="separation")
        parents = case.parents()[case.treatments[0]]
        yield replace(case, label=f"{nodes:,}, open", others=parents)
        yield replace(
            case, label=f"{nodes:,}, blocked", others=[*range(nodes // 2, nodes // 2 + 30)]
        )


def real(folder: Path) -> Iterator[Case]:
    """Latents are projected away. Without marks, the outcome is the node with most ancestors."""
    for path in sorted(folder.glob("graphs/*")):
        try:
            graph = read_file(path)
        except CausalsymError as error:
            print(f"Left out: {error}")
            continue
        graph = project(graph, graph.observed)
        outcomes = graph.roles["outcome"] or graph.nodes
        outcome = max(outcomes, key=lambda node: len(reach(graph.parents, [node])))
        causes = graph.ordered(reach(graph.parents, graph.parents[outcome]))
        causes = [node for node in causes if graph.parents[node]] or causes
        treatments = graph.roles["exposure"] or [causes[len(causes) // 3]]
        rank = graph.rank
        yield Case(
            f"{path.name} ({len(rank):,})",
            len(rank),
            [(rank[a], rank[b]) for a, b in graph.directed],
            [(rank[a], rank[b]) for a, b in graph.bidirected],
            [rank[node] for node in treatments],
            rank[outcome],
        )


@dataclass(frozen=True)
class Family:
    title: str
    cases: Callable[[Path], Iterable[Case]]
    peers: tuple[str, ...] = ("y0", "causaleffect", "pyagrum")
    grows: bool = True
    """Whether a tool that runs out of time on one case can skip the rest."""
    patience: int = 1
    """Times the usual cap."""
    incomparable: tuple[str, ...] = ()
    """Peers whose verdict and formula do not answer the question, for the title's reason."""


def _sized(make: Callable[[int], Case], *sizes: int) -> Callable[[Path], Iterable[Case]]:
    return lambda _: map(make, sizes)


FAMILIES = {
    "banded": Family(
        "Banded: 1 to 3 parents among the previous ten nodes, and n/5 short bidirected edges",
        _sized(banded, 10, 30, 100, 300, 1_000, 10_000, 100_000),
        patience=2,
    ),
    "small": Family(
        "Nine more banded graphs of 30 nodes, since pyagrum's time varies widely among them",
        _sized(small, *range(1, 10)),
        grows=False,
    ),
    "unadjustable": Family(
        "Banded, with the treatment and a grandchild confounded, so that no adjustment set exists",
        _sized(unadjustable, 30, 100, 1_000, 10_000),
    ),
    "hedged": Family(
        "Banded, with the treatment and a child confounded: not identifiable",
        _sized(hedged, 30, 100, 1_000, 10_000),
    ),
    "dense": Family("Dense: 40% of all possible edges", _sized(dense, 10, 30, 100, 300)),
    "district": Family(
        "One district that holds every node but the treatment's children",
        _sized(one_district, 30, 100, 1_000),
    ),
    "napkins": Family(
        "Chained napkins; y0 answers P(y | x), which is wrong, so its terms are not compared",
        _sized(napkins, 1, 2, 3, 4, 6, 30),
        incomparable=("y0",),
    ),
    "diamonds": Family("Mediator chains of diamonds", _sized(diamonds, 3, 30, 1_000)),
    "edges": Family(
        "The same chains: the effect along all their edges but one (SE), which no peer offers",
        _sized(along_edges, 3, 30, 1_000),
        peers=(),
    ),
    "direct": Family(
        "Banded, NDE with a child of the treatment as mediator; y0 runs `id_star` on one term",
        _sized(direct, 30, 100, 1_000, 10_000),
        peers=("y0",),
        patience=4,
        incomparable=("y0",),
    ),
    "real": Family("Published graphs and networks", real, grows=False),
    "separation": Family(
        "Banded, d-separation of the treatment and the outcome",
        lambda _: separations(),
        peers=("ciflypy", "pgmpy"),
        grows=False,
    ),
}
