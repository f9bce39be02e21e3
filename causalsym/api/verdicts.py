"""What a graph answers about separation and adjustment, with the reason."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from causalsym.graphs.separation import Path
from causalsym.language.diagram import Diagram
from causalsym.language.statements import Independence
from causalsym.language.terms import Variable


class Separation:
    """Truthy when the graph implies `statement`. Otherwise `path` is an open path.

    `graph` is the graph before any cut. `path` may be given as a function that finds it, when one
    is known to exist.
    """

    def __init__(
        self, graph: Diagram, statement: Independence, path: Path | Callable[[], Path | None] | None
    ) -> None:
        self.graph, self.statement, self._path = graph, statement, path

    @cached_property
    def path(self) -> Path | None:
        return self._path() if callable(self._path) else self._path

    def __bool__(self) -> bool:
        return self._path is None

    def __str__(self) -> str:
        if self:
            return f"{_text(self.statement)} holds: every path is blocked."
        return f"{_text(self.statement)} is not implied: the path {self.path} is open."

    def __repr__(self) -> str:
        return f"<Separation: {self}>"

    def _repr_html_(self) -> str:
        from causalsym.display.views import separation_html

        return separation_html(self.graph, self.statement, self.path)


class Implication(NamedTuple):
    """An independence of two observed variables that the graph implies, and data can test."""

    left: str
    right: str
    given: tuple[str, ...]

    def __str__(self) -> str:
        given = tuple(map(Variable, self.given))
        return _text(Independence((Variable(self.left),), (Variable(self.right),), given))


@dataclass(frozen=True, repr=False)
class AdjustmentCheck:
    """Truthy when adjusting for `covariates` gives the total effect of `exposure` on `outcome`."""

    exposure: tuple[str, ...]
    outcome: tuple[str, ...]
    covariates: tuple[str, ...]
    forbidden: dict[str, str]
    """Each covariate that no valid set holds, and the node on a causal path that is the reason."""
    path: Path | None
    """A path that is open and not causal. It is sought only if no covariate is forbidden."""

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


def _text(statement: Independence) -> str:
    from causalsym.render.text import to_text

    return to_text(statement)
