"""`Estimand`, the formula that identification derives, and `Influence`, its influence function."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from causalsym.api.expression import Expression
from causalsym.identification.outcome import Outcome
from causalsym.language.expressions import free_symbols, terms_in
from causalsym.language.one_world import as_do_term
from causalsym.language.premises import Distribution, Question
from causalsym.language.terms import Expr, Symbol
from causalsym.progress import shows_progress
from causalsym.render.text import to_text


@shows_progress
class Estimand(Expression):
    """A formula in the available distributions that is proved equal to the query."""

    def __init__(self, outcome: Outcome) -> None:
        assert outcome.estimand is not None
        super().__init__(outcome.estimand, outcome.question.graph)
        self._outcome = outcome
        self.premises = outcome.premises

    @property
    def arbitrary(self) -> tuple[str, ...]:
        """The symbols that the formula mentions although its value does not depend on them.

        The napkin graph's z is an example. `evaluate` averages over any that is given no value.
        """
        return tuple([symbol.name for symbol in self._outcome.arbitrary])

    @property
    def side_conditions(self) -> tuple[str, ...]:
        """The conditions on its symbols under which the formula holds, such as `x != x*`.

        `evaluate` refuses values that break them.
        """
        return tuple(map(to_text, self.premises.comparisons))

    conditions = side_conditions

    @property
    def distributions(self) -> tuple[str, ...]:
        """The available distributions that the formula uses, as text such as `P(Y | do(X))`.

        With `available="experiments"`, each lists just the variables that must be measured.
        """
        return tuple(map(to_text, self._distributions_used()))

    def _distributions_used(self) -> list[Distribution]:
        question = self._outcome.question
        queries = [query for term in terms_in(self.tree) if (query := as_do_term(term))]
        if question.available is not None:
            tables = question.available
            used = {next(t for t in tables if t.holds(query)) for query in queries}
            return [table for table in tables if table in used]
        seen: dict[tuple[str, ...], set[str]] = {}
        for query in queries:
            seen.setdefault(tuple(question.graph.ordered(query.do)), set()).update(
                query.head, query.given
            )
        return [
            Distribution(tuple(question.graph.ordered(names)), do) for do, names in seen.items()
        ]

    def influence(self) -> "Influence":
        """Return the influence function: how much one unit moves the estimate, to first order."""
        return Influence(self)

    def evaluate(
        self,
        data: Any,
        values: Mapping[str, Any] | None = None,
        weight: str | Mapping[str, str | None] | None = None,
        *,
        drop_missing: bool = False,
    ) -> float:
        """Return the estimand's value on discrete data, with frequencies for probabilities.

        `data` is a data frame or a data file's path, or maps distributions such as "P(Y | do(X))"
        to those. `values` gives each symbol a level, as in `{"x": 1}`. `weight` names a column of
        counts or weights, or maps each distribution to its own. `drop_missing` leaves out of each
        term the rows that lack a value that the term needs.
        """
        from causalsym.tables.evaluation import evaluate_on

        return evaluate_on(
            self.tree,
            data,
            values,
            weight,
            arbitrary=(*self._outcome.arbitrary, *self._lost_symbols),
            premises=self._question,
            drop_missing=drop_missing,
        )

    @property
    def _question(self) -> Question:
        """The question, with the conditions on its symbols under which the estimand holds."""
        return replace(self._outcome.question, comparisons=self.premises.comparisons)

    @property
    def _lost_symbols(self) -> list[Symbol]:
        """The query's symbols that the estimand does not mention."""
        own = free_symbols(self.tree)
        return [s for s in free_symbols(self._outcome.question.query) if s not in own]

    def _influence_values(self, influence: Expr, data: Any, values: Any, weight: Any) -> Any:
        """Return the influence function's value at each row, as `Influence.evaluate` does.

        `influence` is not used here: the function is derived again for the distributions that
        `data` has. The linear subclass uses it.
        """
        from causalsym.estimation.influence_values import influence_values
        from causalsym.tables.margins import read_tables
        from causalsym.tables.values import symbol_levels

        question = self._question
        tables = read_tables(data, weight, question)
        bound = symbol_levels(values, free_symbols(self.tree), self._lost_symbols, question)
        found = influence_values(self.tree, tables, bound, question)
        return dict(zip(data, found, strict=True)) if isinstance(data, Mapping) else sum(found)


@shows_progress
class Influence(Expression):
    """An influence function. A variable's name, as in `E[Y | A=1, L]`, is the unit's own value.

    `table` is the number of the unit's table, from 1, in the order of the estimand's
    `distributions`.
    """

    def __init__(self, estimand: Estimand) -> None:
        from causalsym.estimation.influence import InfluenceFunction, Source

        tables, graph = estimand._distributions_used(), estimand._outcome.question.graph

        def source_of(term: Any) -> Source:
            if len(tables) < 2:
                return Source.of(next(iter(tables), None), 1)
            query = as_do_term(term)
            place = next((at for at, t in enumerate(tables) if query and t.holds(query)), 0)
            return Source.of(tables[place], place + 1)

        super().__init__(InfluenceFunction(estimand.tree, graph, source_of).whole, graph)
        self._estimand = estimand

    def evaluate(  # type: ignore[override]
        self,
        data: Any,
        values: Mapping[str, Any] | None = None,
        weight: str | Mapping[str, str | None] | None = None,
    ) -> Any:
        """Return an array with the influence of each row of `data`, in order.

        If `data` maps distributions to frames, return a dict of arrays with the same keys. `values`
        and `weight` are as for `Estimand.evaluate`.
        """
        return self._estimand._influence_values(self.tree, data, values, weight)
