"""Finding one more table that would identify a query, where the available tables are partial."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from causalsym.explanation.trials import Trials
from causalsym.identification.outcome import Outcome
from causalsym.language.effects import expand
from causalsym.language.expressions import terms_in
from causalsym.language.premises import Distribution
from causalsym.language.terms import Expr, Literal, values_of, world_of
from causalsym.render.text import to_text


class FurtherTables:
    """The search for the variables that one more table must record to identify the query.

    The table comes from the simplest study of the query's population that would suffice. `ideal` is
    the estimand that may draw on any experiment.
    """

    def __init__(self, outcome: Outcome, ideal: Expr, trials: Trials) -> None:
        self._outcome, self._question, self._ideal = outcome, outcome.question, ideal
        self._tables, self.trials = self._question.available or (), trials
        terms = terms_in(expand(self._question.query, self._question.graph))
        fixed = {name for table in self._tables for name in table.frozen.values}
        shared = set.intersection(*[set(values_of(term.given).items()) for term in terms])
        self._population = {
            name: level
            for name, level in values_of(terms[0].given).items()
            if name in fixed and isinstance(level, Literal) and (name, level) in shared
        }
        self.fewest: list[str] = []
        """The smallest set of variables found so far whose table is enough; empty if none is."""

    @cached_property
    def _study(self) -> tuple[tuple[str, ...], Expr] | None:
        """The variables that the simplest sufficient study sets, and the estimand that it gives.

        The study is taken to record every variable. None if no study that was tried suffices.
        """
        graph = self._question.graph
        used = {name for term in terms_in(self._ideal) for name in term.variables[0].world.values}
        designs = [(), tuple(sorted(used)), *[table.do for table in self._tables]]
        for design in dict.fromkeys(designs):
            if formula := self._solve_with(self._table(graph.observed, design)).estimand:
                return design, formula
        return None

    def candidates(self, more: Iterable[str] = ()) -> list[str]:
        """Return variables that the table might record: the obstacle's, the estimand's, `more`.

        Together they are enough. The list is empty if no study suffices.
        """
        if self._study is None:
            return []
        design, formula = self._study
        names = [variable.name for term in terms_in(formula) for variable in term.variables]
        if obstacle := self._outcome.obstacle:
            nearby = [name for edge in obstacle.paths + obstacle.arcs for name in edge]
            names[:0] = [
                v for v in (*obstacle.district, *nearby) if v not in self._question.markers
            ]
        barred = self._question.graph.hidden.union(design, self._population)
        names += more
        return [name for name in dict.fromkeys(names) if name not in barred]

    def causes_of_markers(self) -> list[str]:
        """Return the observed parents of the selection nodes and missingness indicators.

        A table of these is often enough to undo the selection or the missingness.
        """
        graph, markers = self._question.graph, self._question.markers
        causes = {cause for name in markers for cause in graph.parents[name]}
        return graph.ordered(causes.difference(markers, graph.hidden)) if self._study else []

    def table(self, names: Sequence[str]) -> Distribution:
        """Return the table of `names` from the simplest sufficient study."""
        assert self._study is not None
        return self._table(names, self._study[0])

    def outcome(self, names: Sequence[str]) -> Outcome:
        """Return the verdict on the query once the table of `names` is added."""
        return self._solve_with(self.table(names)) if names else self._outcome

    def suffice(self, names: Sequence[str]) -> bool:
        """Whether adding the table of `names` identifies the query. Updates `fewest`."""
        if (known := self.trials.implied(frozenset(names))) is not None:
            return known
        if not (outcome := self.outcome(names)).theorem:
            self.trials.failures.update({frozenset(names): outcome} if names else {})
            return False
        self.trials.successes.append(frozenset(names))
        if len(names) <= len(self.fewest or names):
            self.fewest = list(names)
        return True

    def _table(self, names: Sequence[str], design: tuple[str, ...]) -> Distribution:
        shown = sorted(set(names).difference(design, self._population))
        fixed = {name: level for name, level in self._population.items() if name not in design}
        return Distribution(tuple(shown), design, tuple(fixed), world_of(fixed))

    def _solve_with(self, table: Distribution) -> Outcome:
        tables = (*self._tables, table)
        return self.trials.run(table, lambda: replace(self._question, available=tables))


def table_in_words(table: Distribution) -> str:
    """Return a table as a noun phrase, such as "the population's P(X, W)"."""
    if table.do:
        return f"{to_text(table)} from an experiment"
    return f"the table {to_text(table)}" if table.given else f"the population's {to_text(table)}"
