"""A remedy, and the list of remedies for one answer."""

from dataclasses import dataclass, replace
from typing import Any

from causalsym.identification.outcome import (
    Outcome,
)
from causalsym.language.diagram import Edge
from causalsym.language.premises import Distribution, Question
from causalsym.language.terms import Expr
from causalsym.render.text import to_text


@dataclass(frozen=True, repr=False)
class Remedy:
    """One change to the data, graph, assumptions or query that makes the query identified."""

    kind: str
    """One of "table", "measure", "rule out", "measure and rule out", "experiment", "assume",
    "instrument" and "ask instead"."""
    sentence: str
    problem: Question
    """The problem with the remedy applied."""
    estimand: Expr
    variables: tuple[str, ...] = ()
    """The latents to measure, or the variables to intervene on or to take as binary; or an
    instrument, followed by its set."""
    edges: tuple[Edge, ...] = ()
    experiments: tuple[Distribution, ...] = ()
    table: Distribution | None = None
    side_conditions: tuple[str, ...] = ()
    """What the estimand needs of its symbols, such as `x > x*`."""

    @classmethod
    def of(
        cls, kind: str, sentence: str, outcome: Outcome, *details: Any, **named: Any
    ) -> "Remedy":
        """Make a remedy from the identified `outcome` of the changed problem."""
        assert outcome.estimand is not None
        needs = tuple(map(to_text, outcome.premises.comparisons))
        sentence += f" The formula then holds where {' and '.join(needs)}." if needs else ""
        remedy = cls(kind, sentence, outcome.question, outcome.estimand, *details, **named)
        return replace(remedy, side_conditions=needs)

    def __repr__(self) -> str:
        return self.sentence

    def to_data(self) -> dict[str, Any]:
        graph = self.problem.graph
        return {
            "kind": self.kind,
            "text": self.sentence,
            "variables": list(self.variables),
            "edges": [list(edge) for edge in self.edges],
            "experiments": [to_text(table, graph=graph) for table in self.experiments],
            **({"table": to_text(self.table, graph=graph)} if self.table else {}),
            "query": to_text(self.problem.query, graph=graph),
            "estimand": to_text(self.estimand, graph=graph),
            "conditions": list(self.side_conditions),
        }


class Remedies(list[Remedy]):
    """The list of remedies for one answer, with notes on the searches for them."""

    def __init__(self) -> None:
        self.complete = True
        """False if a limit cut some search short, so that a remedy or a smaller one may exist."""
        self.notes: list[str] = []
        """What cannot help, and which searches were cut short."""

    def to_data(self) -> dict[str, Any]:
        found = [remedy.to_data() for remedy in self]
        return {"found": found, "complete": self.complete, "notes": self.notes}

    def cut_short(self, note: str) -> None:
        """Record, with a `note` for the user, that a limit stopped some search."""
        self.complete = False
        self.notes.append(note)

    def __repr__(self) -> str:
        lines = [f"- {line}" for line in [*self, *self.notes]]
        return "\n".join(lines) or "No remedy is needed."
