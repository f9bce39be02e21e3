"""Residuals of variables, and the rank that a graph allows their covariances (trek separation).

A *trek* is a path with no collider. If every trek from some variables (the *rows*) to others (the
*columns*) passes one of k nodes (a *cut*), then the matrix of their covariances has rank at most k,
in every linear model. To see why, write each row as a combination of the cut's nodes that treks
pass on their way up, plus a remainder, and each column likewise with those passed on the way down.
No trek joins the two remainders, so they are uncorrelated.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from causalsym.language.diagram import Diagram, Edge, reach, walk
from causalsym.language.node import Node
from causalsym.language.terms import Expr


class Coefficient(Expr, operands=()):
    """The effect of `cause` on `outcome` along `edges`: a sum of products of edge coefficients.

    There is a product for each directed path. The edges are sorted, and each is on such a path.
    """

    cause: str
    outcome: str
    edges: tuple[Edge, ...]


class Residual(Node):
    """A variable, less what its causes pass to it along `edges`: `Y - b1 X - b2 W`.

    The causes are where the edges start. With no edge, it is the variable itself. The edges are
    sorted, and each leads on to the variable.
    """

    variable: str
    edges: tuple[Edge, ...] = ()

    @cached_property
    def inner(self) -> tuple[str, ...]:
        """The variable, then the intermediate variables on the paths from its causes."""
        return tuple(dict.fromkeys([self.variable, *[child for _, child in self.edges]]))

    @cached_property
    def coefficients(self) -> Mapping[str, Coefficient]:
        """The coefficient of each cause."""
        children: dict[str, list[str]] = {name: [] for name in self.inner}
        for parent, child in self.edges:
            children.setdefault(parent, []).append(child)
        found = {}
        for cause in list(children)[len(self.inner) :]:
            below = reach(children, [cause])
            edges = tuple([edge for edge in self.edges if edge[0] in below])
            found[cause] = Coefficient(cause, self.variable, edges)
        return found


def pair(first: str, second: str) -> Edge:
    """An unordered pair of variables, as a sorted tuple."""
    return (first, second) if first < second else (second, first)


def residual(variable: str, edges: Iterable[Edge]) -> Residual:
    """The residual of `variable` along those of `edges` that lead to it."""
    edges = sorted(set(edges))
    parents: dict[str, list[str]] = {name: [] for edge in edges for name in edge} | {variable: []}
    for parent, child in edges:
        parents[child].append(parent)
    above = reach(parents, [variable])
    return Residual(variable, tuple([edge for edge in edges if edge[1] in above]))


def noise_of(graph: Diagram, variable: str) -> Residual:
    """Return the *noise* of `variable`: the variable less the effects of its observed causes.

    What remains is its own error, and the errors of the latents that feed it.
    """
    inner = walk([variable], graph.parents, within=graph.hidden)
    edges = [(parent, child) for child in inner for parent in graph.parents[child]]
    causes = [parent for parent, _ in edges if parent not in graph.hidden]
    carrying = walk(causes, graph.children, within=inner)
    return residual(variable, [edge for edge in edges if edge[0] in carrying])


Source = Residual | str
"""A random variable of a linear model. A bare name stands for that variable's error."""


class Sources(dict[Source, list[Source]]):
    """A lazy map from each residual to the errors and variables of which it is a linear sum."""

    def __init__(self, graph: Diagram) -> None:
        self.graph = graph

    def __missing__(self, node: Source) -> list[Source]:
        found: list[Source] = []
        if isinstance(node, Residual):
            gone = set(node.edges)
            for name in node.inner:
                parents = [p for p in self.graph.parents[name] if (p, name) not in gone]
                found += [name, *map(Residual, parents)]
        return self.setdefault(node, found)

    def errors(self, start: Iterable[Source], cut: Iterable[Source] = ()) -> set[str]:
        """Return the errors that feed `start` along paths that avoid the nodes in `cut`."""
        cut = set(cut)
        reached = walk([node for node in start if node not in cut], self, avoiding=cut)
        return {node for node in reached if isinstance(node, str)}

    def separated(self, rows: Iterable[Source], columns: Iterable[Source], cut: "Cut") -> bool:
        """Whether every trek from a row to a column passes `cut`."""
        first, second = self.errors(rows, cut.up), self.errors(columns, cut.down)
        return all(second.isdisjoint((name, *self.graph.spouses[name])) for name in first)


@dataclass(frozen=True)
class Cut:
    """A trek-separating set of nodes.

    `up` blocks treks on their way up from the rows, and `down` on their way down to the columns.
    """

    up: tuple[Source, ...] = ()
    down: tuple[Source, ...] = ()

    @property
    def size(self) -> int:
        return len(self.up) + len(self.down)
