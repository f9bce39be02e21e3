"""`Graph`: the public causal graph, with its methods for separation, adjustment and drawing."""

import os
from collections.abc import Iterable, Iterator, Set
from numbers import Integral
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

from causalsym.api.verdicts import (
    AdjustmentCheck,
    Implication,
    Instrument,
    PlainSeparation,
    Separation,
)
from causalsym.errors import GraphError, QueryError, suggestion
from causalsym.formats import reading, writing
from causalsym.graphs.adjustment import Adjustment
from causalsym.graphs.front_door import front_door_set
from causalsym.graphs.instruments import instruments
from causalsym.graphs.projection import project
from causalsym.graphs.separators import testable_independences
from causalsym.language import types
from causalsym.language.diagram import ROLES, Diagram, names_in
from causalsym.language.premises import Premises
from causalsym.language.terms import FACTUAL
from causalsym.progress import shows_progress

if TYPE_CHECKING:
    from causalsym.drawing.picture import Picture

Names = str | Iterable[str] | None
"""Several names, one, or none."""

_LONGEST_REPR = 60


class Graph(Diagram):
    """An acyclic causal graph, with `->` for a direct cause and `<->` for a hidden common cause.

    `source` is text such as "X -> Y; X <-> Y" or in any format that `read` takes, a `Path`, or a
    networkx graph. A graph never changes: `mutilate`, `project` and `with_marks` return new ones.
    Where a method takes nodes, pass one name or several.
    """

    @shows_progress
    def __init__(self, source: Any) -> None:
        vars(self).update(vars(_read_diagram(source)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (Diagram(*self.parts),)

    @classmethod
    @shows_progress
    def read(cls, path: str | os.PathLike[str]) -> "Graph":
        """Read the dagitty, DOT, GML, Tetrad or bnlearn file at `path`, whatever its extension."""
        if not isinstance(path, (str, os.PathLike)):
            raise GraphError(f"expected the path of a graph file, not {type(path).__name__}")
        return cls(reading.read_file(path))

    @property
    def exposure(self) -> tuple[str, ...]:
        """The nodes marked as exposures (treatments)."""
        return self.roles["exposure"]

    @property
    def outcome(self) -> tuple[str, ...]:
        """The nodes marked as outcomes."""
        return self.roles["outcome"]

    @property
    def adjusted(self) -> tuple[str, ...]:
        """The nodes marked as adjusted for, which `check_adjustment` tests by default."""
        return self.roles["adjusted"]

    @property
    def selected(self) -> tuple[str, ...]:
        """The nodes marked as selected: those on which entry into the data is conditioned."""
        return self.roles["selected"]

    def with_marks(self, **marks: Names) -> "Graph":
        """Return a copy with some marks replaced, as in `with_marks(latent=["U"], selected=[])`.

        The marks are `latent`, `exposure`, `outcome`, `adjusted` and `selected`.
        """
        for role in marks:
            if role not in ROLES:
                raise GraphError(f"there is no mark {role}{suggestion(role, ROLES)}")
        changed = {r: self._read_nodes(r, v) for r, v in marks.items() if v is not None}
        roles = {**self.roles, **changed}
        return Graph(Diagram(self.nodes, self.directed, self.bidirected, roles, self.positions))

    def mutilate(self, cut_in: Names = (), cut_out: Names = ()) -> "Graph":
        """Return a copy without the arrows into `cut_in` (`<->` too) or out of `cut_out`."""
        into, out_of = (
            set(self._read_nodes("cut_in", cut_in)),
            set(self._read_nodes("cut_out", cut_out)),
        )
        directed = [(a, b) for a, b in self.directed if a not in out_of and b not in into]
        bidirected = filter(into.isdisjoint, self.bidirected)
        return Graph(Diagram(self.nodes, directed, bidirected, self.roles, self.positions))

    @shows_progress
    def project(self, keep: Names = None) -> "Graph":
        """Return the latent projection onto the nodes `keep`, by default the observed nodes."""
        kept = self.observed if keep is None else self._read_nodes("keep", keep)
        for node in self.selected:
            if node not in kept:
                raise QueryError(f"{node} is marked selected, which a projection without it hides")
        return Graph(project(self, kept))

    def separated(
        self,
        left: Names,
        right: Names,
        given: Names = (),
        *,
        cut_in: Names = (),
        cut_out: Names = (),
    ) -> Separation:
        """Test whether the nodes `given` d-separate the nodes `left` from the nodes `right`.

        The arrows into `cut_in` and out of `cut_out` are removed first. The result is truthy if the
        nodes are separated, and otherwise has an open `path`.
        """
        sets = self._read_disjoint_sets(("left", "right"), left=left, right=right, given=given)
        into, out_of = self._read_nodes("cut_in", cut_in), self._read_nodes("cut_out", cut_out)
        return PlainSeparation(self, sets[0], sets[1], sets[2], into, out_of)

    @shows_progress
    def check_adjustment(
        self,
        covariates: Names = None,
        *,
        exposure: Names = None,
        outcome: Names = None,
    ) -> AdjustmentCheck:
        """Test whether adjusting for `covariates` gives the effect of `exposure` on `outcome`.

        Each argument defaults to the graph's marks: `adjusted`, `exposure` and `outcome`. The
        result is truthy for a valid adjustment set, and otherwise says why the set fails.
        """
        covariates = self.adjusted if covariates is None else covariates
        xs, ys, zs = self._read_effect_sets(exposure, outcome, covariates=covariates)
        adjustment = Adjustment(self, xs, ys)
        forbidden = {z: adjustment.forbidden_by(z) for z in zs if z in adjustment.forbidden}
        return AdjustmentCheck(
            xs, ys, zs, forbidden, None if forbidden else adjustment.open_path(zs)
        )

    @shows_progress
    def adjustment_sets(
        self,
        exposure: Names = None,
        outcome: Names = None,
        *,
        always: Names = (),
        never: Names = (),
    ) -> Iterator[tuple[str, ...]]:
        """Iterate over the minimal adjustment sets for the effect of `exposure` on `outcome`.

        Both default to the graph's marks. Every set includes the nodes `always` and excludes the
        nodes `never`. Nothing is yielded if no set exists, and `()` if the empty set suffices.
        """
        adjustment, *limits = self._adjustment_problem(exposure, outcome, always, never)
        return adjustment.minimal_sets(*limits)

    @shows_progress
    def smallest_adjustment_set(
        self,
        exposure: Names = None,
        outcome: Names = None,
        *,
        always: Names = (),
        never: Names = (),
    ) -> tuple[str, ...] | None:
        """Return an adjustment set with the fewest members: `()` if none is needed.

        Return None if no set exists. The arguments are those of `adjustment_sets`.
        """
        adjustment, *limits = self._adjustment_problem(exposure, outcome, always, never)
        return adjustment.smallest_set(*limits)

    @shows_progress
    def front_door_set(
        self, exposure: Names = None, outcome: Names = None
    ) -> tuple[str, ...] | None:
        """Return a minimal front-door set for `exposure` and `outcome`, or None if there is none.

        Both default to the graph's marks.
        """
        found = front_door_set(self, *self._read_effect_sets(exposure, outcome))
        return None if found is None else tuple(found)

    @shows_progress
    def instruments(self, exposure: Names = None, outcome: Names = None) -> list[Instrument]:
        """Return the instruments for the total effect of one `exposure` on one `outcome`.

        Both default to the graph's marks. Each instrument comes with a set to condition on, and
        those nearest the exposure come first.
        """
        xs, ys = self._read_effect_sets(exposure, outcome)
        if len(xs) > 1 or len(ys) > 1:
            raise QueryError("an instrument is for one exposure and one outcome")
        return [Instrument(*found) for found in instruments(self, xs[0], ys[0])]

    def independences(self, per_pair: int | None = None) -> Iterator[Implication]:
        """Iterate over the conditional independences of observed nodes that the graph implies.

        Each pair of nodes comes once with each minimal set that separates it, or with at most
        `per_pair` such sets.
        """
        if per_pair is not None and (not isinstance(per_pair, Integral) or int(per_pair) < 1):
            raise QueryError(f"per_pair must be a whole number above 0, not {per_pair!r}")
        found = testable_independences(self, per_pair)
        return (Implication(a, b, tuple(given)) for a, b, given in found)

    def to_dagitty(self) -> str:
        """Return the graph as text in dagitty's format."""
        return writing.to_dagitty(self)

    def to_dot(self) -> str:
        """Return the graph as text in Graphviz's DOT format."""
        return writing.to_dot(self)

    def to_networkx(self) -> Any:
        """Return a networkx DiGraph, with a latent common parent for each bidirected edge."""
        from causalsym.formats.networkx_graphs import to_networkx

        return to_networkx(self)

    @shows_progress
    def draw(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        explain: object = None,
        cut_in: Iterable[str] = (),
        cut_out: Iterable[str] = (),
        overwrite: bool = False,
    ) -> "Picture":
        """Return a picture of the graph, and save it to `path` if one is given.

        `explain` is something to highlight: a query, an independence statement, an answer, a
        witness, or the result of `separated` or `check_adjustment`. The arrows into `cut_in` and
        out of `cut_out` are drawn as cut. The suffix of `path` names the format, and an existing
        file is replaced only if `overwrite` is true.
        """
        from causalsym.api.pictures import draw

        cuts = self._read_nodes("cut_in", cut_in), self._read_nodes("cut_out", cut_out)
        if isinstance(explain, str) and _is_independence(explain, self):
            explain = self._holds(explain)
        elif isinstance(explain, AdjustmentCheck):
            ends = {"exposure": explain.exposure, "outcome": explain.outcome}
            explain = self.check_adjustment(explain.covariates, **ends)
        return draw(self, path, explain, cuts, overwrite)

    def _holds(self, statement: str) -> Separation:
        """Parse an independence statement and test it by d-separation, across worlds if need be."""
        from causalsym.identification.independence import cross_world_path
        from causalsym.syntax.parser import parse_independence

        read = parse_independence(statement, self)
        sets = read.left, read.right, read.given
        if all(variable.world is FACTUAL for group in sets for variable in group):
            left, right, given = ([variable.name for variable in group] for group in sets)
            return self.separated(left, right, given, cut_in=read.cut_in, cut_out=read.cut_out)
        types.check(Premises(self), read)
        cut = self.mutilate(read.cut_in, read.cut_out) if read.cut_in or read.cut_out else self
        return Separation(self, read, cross_world_path(cut, read))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, (str, Integral)) and str(name) in self.rank

    def __str__(self) -> str:
        return writing.to_inline(self)

    def __repr__(self) -> str:
        edges = len(self.directed) + len(self.bidirected)
        if max(edges, len(self.nodes)) > _LONGEST_REPR:
            return f"<Graph of {len(self.nodes):,} nodes and {edges:,} edges>"
        return f"Graph({str(self)!r})"

    @shows_progress
    def _repr_html_(self) -> str:
        from causalsym.display.views import graph_html

        return graph_html(self)

    def _read_nodes(self, argument: str, names: Names) -> tuple[str, ...]:
        """Return the distinct nodes that an argument names; a set is put in the graph's order.

        An unknown name is an error. `argument` is the parameter's name, for messages.
        """
        listed = names_in(argument, names)
        if not all(map(self.rank.__contains__, listed)):
            listed = [normalize("NFC", name) for name in listed]
            self.require(sorted(listed))
        return tuple(self.ordered(listed) if isinstance(names, Set) else dict.fromkeys(listed))

    def _read_disjoint_sets(
        self, required: tuple[str, ...], **arguments: Names
    ) -> list[tuple[str, ...]]:
        """Return the nodes of each keyword argument, refusing a node that is in two of them.

        The arguments named in `required` must not be empty.
        """
        sets = [self._read_nodes(argument, names) for argument, names in arguments.items()]
        found_in: dict[str, str] = {}
        for argument, names in zip(arguments, sets, strict=True):
            if not names and argument in required:
                raise QueryError(f"{argument} names no variable")
            for name in names:
                if found_in.setdefault(name, argument) != argument:
                    raise QueryError(f"{name} is in both {found_in[name]} and {argument}")
        return sets

    def _read_effect_sets(
        self, exposure: Names, outcome: Names, **more: Names
    ) -> list[tuple[str, ...]]:
        """Return the exposure, the outcome and each of `more`, as disjoint sets of observed nodes.

        An exposure or outcome of None is taken from the marks. A graph with selection is refused.
        """
        if self.selected:
            raise QueryError(
                f"{', '.join(self.selected)} is marked selected, and adjustment does not correct "
                "for selection, as identify does; for the whole population, use "
                "graph.with_marks(selected=[])"
            )
        ends: dict[str, Names] = {}
        for role, names in ("exposure", exposure), ("outcome", outcome):
            if names is None and not self.roles[role]:
                raise QueryError(f"the graph marks no {role}: pass {role}=...")
            ends[role] = self.roles[role] if names is None else names
        sets = self._read_disjoint_sets(tuple(ends), **ends, **more)
        for name in [name for names in sets for name in names if name in self.hidden]:
            raise QueryError(f"{name} is latent, so no formula can use it")
        return sets

    def _adjustment_problem(
        self, exposure: Names, outcome: Names, always: Names, never: Names
    ) -> tuple[Adjustment, tuple[str, ...], tuple[str, ...]]:
        """Return the adjustment criterion for an effect, and the checked `always` and `never`."""
        always, never = self._read_disjoint_sets((), always=always, never=never)
        xs, ys, _ = self._read_effect_sets(exposure, outcome, always=always)
        return Adjustment(self, xs, ys), always, never


def _is_independence(text: str, graph: Graph) -> bool:
    """Whether `text` has an independence sign, and so is a statement and not a query."""
    from causalsym.syntax.names import Names as KnownNames
    from causalsym.syntax.scanning import scan
    from causalsym.syntax.source import ParseFault

    try:
        return any(token.type == "⫫" for token in scan(text, KnownNames(graph).knows))
    except ParseFault as fault:
        raise fault.within(text) from None


def as_graph(source: Any) -> Graph:
    return source if isinstance(source, Graph) else Graph(source)


def _read_diagram(source: Any) -> Diagram:
    """Return the diagram in `source`: a diagram, a graph's text, a path or a networkx graph."""
    if isinstance(source, Diagram):
        return source
    if isinstance(source, str):
        return reading.read_text(source)
    if isinstance(source, os.PathLike):
        return reading.read_file(source)

    import networkx as nx

    from causalsym.formats.networkx_graphs import read_networkx

    if isinstance(source, nx.Graph):
        return read_networkx(source).finish()
    raise GraphError(
        f'a graph is text such as "X -> Y" or a networkx graph, not {type(source).__name__}'
    )
