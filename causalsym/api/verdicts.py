"""The results of a graph's methods for separation, adjustment and instruments."""

from dataclasses import dataclass
from functools import cached_property
from textwrap import shorten
from typing import NamedTuple

from causalsym.graphs.separation import Path, open_path, separated
from causalsym.language.diagram import Diagram
from causalsym.language.statements import Independence
from causalsym.language.terms import Variable

Nodes = tuple[str, ...]


class Separation:
    """The result of a test of d-separation. It is truthy when `graph` implies `statement`.

    Otherwise `path` is an open path. `graph` is the graph before any arrows are cut.
    """

    def __init__(self, graph: Diagram, statement: Independence, path: Path | None) -> None:
        self.graph, self.statement, self.path = graph, statement, path

    def __bool__(self) -> bool:
        return self.path is None

    def __str__(self) -> str:
        if self:
            return f"{_statement_text(self.statement)} holds: every path is blocked."
        return f"{_statement_text(self.statement)} is not implied: the path {self.path} is open."

    def __repr__(self) -> str:
        return f"<Separation: {shorten(str(self), 300)}>"

    def _repr_html_(self) -> str:
        from causalsym.display.views import separation_html

        return separation_html(self.graph, self.statement, self.path)


class PlainSeparation(Separation):
    """A `Separation` of sets of nodes, with no counterfactuals.

    For speed, `statement` and `path` are computed only when read.
    """

    def __init__(
        self, graph: Diagram, left: Nodes, right: Nodes, given: Nodes, cut_in: Nodes, cut_out: Nodes
    ) -> None:
        self.graph, self._sets = graph, (left, right, given)
        self._cuts = {"cut_in": cut_in, "cut_out": cut_out}
        self._holds = separated(graph, *self._sets, **self._cuts)

    def __bool__(self) -> bool:
        return self._holds

    @cached_property
    def statement(self) -> Independence:  # type: ignore[override]
        left, right, given = (tuple(map(Variable, names)) for names in self._sets)
        return Independence(left, right, given, self._cuts["cut_in"], self._cuts["cut_out"])

    @cached_property
    def path(self) -> Path | None:  # type: ignore[override]
        return None if self else open_path(self.graph, *self._sets, **self._cuts)


class Implication(NamedTuple):
    """An independence of two observed variables that the graph implies, and data can test."""

    left: str
    right: str
    given: Nodes

    def __str__(self) -> str:
        given = tuple(map(Variable, self.given))
        return _statement_text(Independence((Variable(self.left),), (Variable(self.right),), given))


class Instrument(NamedTuple):
    """The variable `name`, which is an instrument conditional on the variables `given`."""

    name: str
    given: Nodes

    def __str__(self) -> str:
        from causalsym.render.text import name_text

        given = ", ".join(map(name_text, self.given))
        return name_text(self.name) + (given and f" | {given}")


@dataclass(frozen=True, repr=False)
class AdjustmentCheck:
    """The result of `Graph.check_adjustment`.

    It is truthy when adjusting for `covariates` gives the total effect of `exposure` on `outcome`.
    """

    exposure: Nodes
    outcome: Nodes
    covariates: Nodes
    forbidden: dict[str, str]
    """Maps each covariate that no valid set may hold to the node that rules it out.

    That node is on a causal path, and is the covariate itself or one of its ancestors.
    """
    path: Path | None
    """A non-causal path that stays open. None if there is none, or if a covariate is forbidden."""

    def __bool__(self) -> bool:
        return not self.forbidden and self.path is None

    def __str__(self) -> str:
        subject = f"Adjusting for {', '.join(self.covariates) or 'nothing'}"
        effect = f"the effect of {', '.join(self.exposure)} on {', '.join(self.outcome)}"
        if self:
            return f"{subject} gives {effect}."
        reasons = [self._why_forbidden(*pair) for pair in self.forbidden.items()]
        reason = "; ".join(reasons) or f"the path {self.path} is open"
        return f"{subject} does not give {effect}: {reason}."

    def _why_forbidden(self, node: str, cause: str) -> str:
        if node == cause:
            return f"{node} lies on a causal path"
        role = "the outcome" if cause in self.outcome else "the mediator"
        return f"{node} descends from {role} {cause}"

    def __repr__(self) -> str:
        return f"<AdjustmentCheck: {self}>"


def _statement_text(statement: Independence) -> str:
    from causalsym.render.text import to_text

    return to_text(statement)
