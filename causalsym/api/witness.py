"""The proof of a "no": the obstacle in words, and two models that anyone can check."""

from fractions import Fraction
from typing import TYPE_CHECKING

from causalsym.errors import LimitError
from causalsym.identification.engine import Outcome
from causalsym.identification.explanations import explanation
from causalsym.language.terms import Level
from causalsym.models.pairs import Pair

if TYPE_CHECKING:
    from causalsym.api.model import Model


class Witness:
    def __init__(self, outcome: Outcome) -> None:
        assert outcome.obstacle is not None
        self._outcome = outcome
        self.kind = outcome.obstacle.kind
        self.variables = outcome.obstacle.variables
        self.paths = outcome.obstacle.paths
        self.district = outcome.obstacle.district

    @property
    def experiments_help(self) -> bool | None:
        """Whether some experiments would identify the query; None if that is unknown."""
        return self._outcome.experiments_help

    @property
    def identified_if_binary(self) -> tuple[str, ...]:
        """Variables that would turn the answer into a "yes" if declared to have two levels."""
        return self._outcome.binary

    @property
    def pair(self) -> Pair:
        if self._outcome.pair is None:
            raise LimitError("no two models were found for this obstacle within the search budget")
        return self._outcome.pair

    def models(self) -> tuple["Model", "Model"]:
        """They fit the graph, agree on all the available data, and differ on the query."""
        from causalsym.api.model import Model

        graph = self._outcome.problem.graph
        return Model.of(self.pair.first, graph), Model.of(self.pair.second, graph)

    @property
    def values(self) -> dict[str, Level]:
        """The values of the query's symbols at which the models differ."""
        return {symbol.name: level for symbol, level in self.pair.values.items()}

    @property
    def results(self) -> tuple[Fraction, Fraction]:
        """The value of the query in each model."""
        return self.pair.results

    def __str__(self) -> str:
        return " ".join(explanation(self._outcome))

    def __repr__(self) -> str:
        return f"<Witness: {self}>"
