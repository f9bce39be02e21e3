"""Hints beside a "no": whether an experiment, one more table or binary variables would help.

The engine checks each hint on the changed question. `remedies` makes the longer searches.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from causalsym.errors import LimitError, QueryError
from causalsym.explanation.further_tables import FurtherTables
from causalsym.explanation.trials import BUDGET, Trials, refutes, solve_for_a_yes
from causalsym.identification.attempt import Attempt
from causalsym.identification.engine import solve
from causalsym.identification.obstacles import PARTIAL_TABLE_KINDS
from causalsym.identification.outcome import IDENTIFIED, UNKNOWN, Outcome
from causalsym.identification.search import has_full_tables
from causalsym.language.diagram import Diagram
from causalsym.language.effects import expand
from causalsym.language.expressions import Effect, terms_in
from causalsym.language.premises import Distribution, Question
from causalsym.language.terms import Level
from causalsym.language.types import named_levels

MAX_BINARY_SUSPECTS = 4
MAX_TABLE_TO_CUT = 12
"""The largest table from which a hint tries to drop variables. The remedies have no such limit."""
MAX_NODES_FOR_ANY_OBSTACLE = 6
"""In a larger graph, two levels are tried only against a clash of worlds or with monotonicity.

So it is too for a single term or effect, which has no other part to cancel against.
"""


class Hints:
    """The hints for one outcome, each worked out when first asked for."""

    def __init__(self, outcome: Outcome) -> None:
        self._outcome, self._question = outcome, outcome.question
        self._binary: dict[tuple[str, ...], Outcome | None] = {}
        self._with_table: dict[Distribution, Outcome | None] = {}
        self._tried_tables: dict[Distribution, Outcome] = {}

    @staticmethod
    def of(outcome: Outcome) -> "Hints":
        """Return the hints for `outcome`, which are cached on it."""
        hints = outcome.memo.setdefault("hints", Hints(outcome))
        assert isinstance(hints, Hints)
        return hints

    @cached_property
    def with_experiments(self) -> Outcome:
        """The verdict if every experiment were at hand."""
        if self._question.available is None:
            return self._outcome
        wider = replace(self._question, available=None)
        if (pair := self._outcome.found_pair) and Attempt(wider).unsolved and refutes(pair, wider):
            return replace(self._outcome, question=wider, memo={})
        found = solve(wider, seeks_models=False)
        return solve(wider) if found.status == UNKNOWN else found

    @property
    def experiments_help(self) -> bool | None:
        """Whether some experiments would turn the "no" into a "yes"; None if that is unknown."""
        status = self.with_experiments.status
        return None if status == UNKNOWN else status == IDENTIFIED

    @cached_property
    def experiment(self) -> tuple[str, ...] | None:
        """The variables that one sufficient further study would set; None if none was found.

        It is empty if an observational study is enough.
        """
        formula, obstacle = self.with_experiments.estimand, self._outcome.obstacle
        if formula is None or obstacle is None:
            return None
        graph = self._question.graph
        designs = {obstacle.treatments: None}
        for side in (formula, expand(self._question.query, graph)):
            used = {name for term in terms_in(side) for name in term.variables[0].world.values}
            designs[tuple(graph.ordered(used))] = None
        # A large hedge is not made minimal, so it may name variables that no study need set.
        fewer = [design for design in designs if {*design} < {*obstacle.treatments}]
        return next(filter(self.answer_with_study, [*fewer, *designs]), None)

    def further_tables(self, budget: int) -> FurtherTables | None:
        """Return the search for one more table; None if the tables are full or are not to blame."""
        obstacle = self._outcome.stopped_at if self._outcome.status != UNKNOWN else None
        if has_full_tables(self._question) or (
            obstacle and obstacle.kind not in PARTIAL_TABLE_KINDS
        ):
            return None
        ideal, trials = self.with_experiments.estimand, Trials(budget, self._tried_tables)
        return FurtherTables(self._outcome, ideal, trials) if ideal else None

    @cached_property
    def table(self) -> Distribution | None:
        """One more table that identifies the query, as small as a short search finds; or None."""
        if (search := self.further_tables(BUDGET // 2)) is None:
            return None
        with suppress(LimitError):
            names = search.candidates()
            starts = [search.causes_of_markers(), names][len(names) <= MAX_TABLE_TO_CUT :]
            if any(map(search.suffice, starts)) and len(search.fewest) <= MAX_TABLE_TO_CUT:
                for name in search.fewest[::-1]:  # Failures cost most; this order has fewest.
                    search.suffice([other for other in search.fewest if other != name])
        if not search.fewest:
            return None
        table = search.table(search.fewest)
        self._with_table[table] = search.outcome(search.fewest)
        return table

    def answer_with_study(self, design: Sequence[str]) -> Outcome | None:
        """Return the "yes" from a study that sets `design` and records all else; or None."""
        graph = self._question.graph
        is_possible = graph.hidden.isdisjoint(design)
        return self.answer_with(experiment_on(graph, design)) if is_possible else None

    def answer_with(self, table: Distribution) -> Outcome | None:
        """Return the "yes" that adding `table` would give; None if it gives none."""
        if table not in self._with_table:
            tables = (*(self._question.available or ()), table)
            found = solve_for_a_yes(replace(self._question, available=tables))
            self._with_table[table] = found if found.status == IDENTIFIED else None
        return self._with_table[table]

    @cached_property
    def if_binary(self) -> tuple[str, ...]:
        """Variables with no declared levels that, if binary, would identify the query; or ()."""
        question, obstacle = self._question, self._outcome.obstacle
        if obstacle is None or obstacle.kind in PARTIAL_TABLE_KINDS:
            return ()
        is_small = len(question.graph.nodes) <= MAX_NODES_FOR_ANY_OBSTACLE
        is_single = self._outcome.is_complete or isinstance(question.query, Effect)
        may_cancel = is_small and not is_single
        if not (may_cancel or question.monotone or obstacle.kind == "clashing worlds"):
            return ()
        names = [path[0] for path in obstacle.paths] + [effect for _, effect in question.monotone]
        levels = as_binary(question, [*names, *obstacle.variables]).levels
        chosen = [name for name in levels if name not in question.levels][:MAX_BINARY_SUSPECTS]
        # With experiments, a variable that is both seen and set is mostly enough alone.
        is_likely = chosen and obstacle.is_seen_and_set and question.available is None
        if is_likely and self.answer_if_binary(chosen[:1]):
            return (chosen[0],)
        if not chosen or not self.answer_if_binary(chosen):
            return ()
        for name in chosen[::-1]:
            fewer = [other for other in chosen if other != name]
            chosen = fewer if fewer and self.answer_if_binary(fewer) else chosen
        return tuple(chosen)

    def answer_if_binary(self, names: Sequence[str]) -> Outcome | None:
        """Return the "yes" that declaring each of `names` binary would give; or None."""
        if (key := tuple(names)) not in self._binary:
            self._binary[key], question = None, as_binary(self._question, names)
            with suppress(LimitError, QueryError):
                attempt = Attempt(question)
                is_open = attempt.try_cancelling_first and not attempt.failure_is_proof
                if is_open and not self._is_refuted_too(question):
                    found = solve(question, seeks_models=False)
                    self._binary[key] = found if found.status == IDENTIFIED else None
        return self._binary[key]

    def _is_refuted_too(self, question: Question) -> bool:
        """Whether the outcome's two models also show that `question` has no formula.

        They do not if a side condition such as x != x* could leave their values out.
        """
        if (pair := self._outcome.found_pair) is None or (question.monotone and pair.values):
            return False
        distinct = {(symbol.variable, level) for symbol, level in pair.values.items()}
        return len(distinct) == len(pair.values) and refutes(pair, question)


def experiment_on(graph: Diagram, names: Iterable[str]) -> Distribution:
    """Return the table of a study that sets `names` and records every other observed variable."""
    design = set(names)
    seen = [name for name in graph.observed if name not in design]
    return Distribution(tuple(seen), tuple(graph.ordered(design)))


def as_binary(question: Question, names: Sequence[str]) -> Question:
    """Return the question with two levels declared for each of `names`, where that is possible.

    The levels are those that the query names, filled up from 1 and 0. A variable is skipped if it
    is latent, has declared levels, or is named at three levels.
    """
    used: dict[str, dict[Level, None]] = {name: {} for name in names}
    for name, level in named_levels(question.query):
        used.get(name, {})[level] = None
    levels = dict(question.levels)
    for name, own in used.items():
        if name not in levels and name not in question.graph.hidden and len(own) < 3:
            two = list({**own, 1: None, 0: None})[:2]
            levels[name] = tuple(sorted(two, key=lambda level: (isinstance(level, str), level)))
    return replace(question, levels=levels)
