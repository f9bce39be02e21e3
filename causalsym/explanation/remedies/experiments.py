"""Remedies that run experiments, which set as few variables as possible."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, islice

from causalsym.errors import LimitError
from causalsym.explanation.hints import Hints, experiment_on
from causalsym.explanation.remedies.remedy import Remedies, Remedy
from causalsym.explanation.remedies.smallest import add_smallest_remedies
from causalsym.explanation.sentences import names_with_verb
from causalsym.explanation.trials import Trials
from causalsym.identification.outcome import (
    IDENTIFIED,
    UNKNOWN,
    Outcome,
)
from causalsym.language.expressions import terms_in
from causalsym.language.premises import Distribution, Question
from causalsym.render.prose import listed

Design = frozenset[str]
"""The variables that one experiment sets."""
MAX_DESIGNS = 16
"""How many experiments on parts of a set are tried, where no obstacle points to one."""


def add_experiment_remedies(
    outcome: Outcome, near: Mapping[str, int], remedies: Remedies, budget: int
) -> None:
    """Add the remedies that run experiments, or a note on why there are none."""
    graph, best = outcome.question.graph, Hints.of(outcome).with_experiments
    if best.status == UNKNOWN:
        remedies.cut_short("It is unknown whether any experiment can identify it.")
    elif best.estimand is None:
        binary = Hints.of(best).if_binary
        unless = binary and f", unless {names_with_verb(binary)} binary"
        remedies.notes.append(f"No experiment can identify it{unless or ''}.")
    else:
        used = [frozenset(term.variables[0].world.values) for term in terms_in(best.estimand)]
        named = frozenset[str]().union(*used)
        # Setting a variable that nothing confounds shows no more than observing it.
        candidates = [
            name
            for name in near
            if name not in graph.hidden
            if name in named
            or graph.spouses[name]
            or graph.hidden.intersection(graph.parents[name])
        ]
        hopeless = "Some experiments would identify it, but no small set of them was found."
        start, what = partial(_Experiments, outcome, used), "experiments"
        add_smallest_remedies(outcome, start, candidates, remedies, budget, what, hopeless)


@dataclass
class _Experiments:
    """The search for experiments that intervene on the fewest variables in all."""

    outcome: Outcome
    used: Sequence[Design]
    """The designs that the estimand uses when every experiment is available."""
    trials: Trials

    def suffice(self, names: Sequence[str]) -> bool:
        """Whether some experiments that set only variables in `names` identify the query."""
        return self._sufficient_designs(frozenset(names)) is not None

    def remedy(self, names: Sequence[str]) -> Remedy | None:
        """Return the remedy of the fewest experiments found on `names`; None if none suffice."""
        graph, designs = self.outcome.question.graph, self._sufficient_designs(frozenset(names))
        if designs is None:
            return None
        with suppress(LimitError):
            if len(designs) > 1 and self._solve_with([frozenset(names)]).status == IDENTIFIED:
                designs = [frozenset(names)]
            for design in designs if len(designs) > 1 else ():
                fewer = [other for other in designs if other != design]
                designs = fewer if self._solve_with(fewer).status == IDENTIFIED else designs
        steps = [
            f"an experiment that sets {listed(graph.ordered(design))}"
            if design
            else "an observational study"
            for design in designs
        ]
        outcome = self._solve_with(designs)
        whole = " for a sample of the whole population, with no gaps" * bool(
            outcome.question.markers
        )
        return Remedy.of(
            "experiment",
            f"Run {', and '.join(steps)}, recording every observed variable{whole}.",
            outcome,
            tuple(graph.ordered(names)),
            experiments=tuple(map(self._table, designs)),
        )

    def _sufficient_designs(self, settable: Design) -> list[Design] | None:
        """Return experiments on subsets of `settable` that identify the query; None if not found.

        Experiments are added one round at a time, each round aimed at the obstacle that remains.
        """
        designs: list[Design] = []
        while (outcome := self._solve_with(designs)).status != IDENTIFIED:
            wanted = []
            if (obstacle := outcome.stopped_at) and obstacle.kind in (
                "hedge",
                "missing experiment",
            ):
                # The experiment that does most for a district sets all that it can outside it.
                wanted = [settable.difference(obstacle.district)]
            is_aimed = bool(wanted)
            if set(wanted) <= set(designs):
                wanted = [design & settable for design in self.used]
            if set(wanted) <= set(designs) and not is_aimed:
                # A clash of worlds can hide a hedge, which setting other variables removes.
                names = self.outcome.question.graph.ordered(settable)
                parts = (part for n in range(len(names) + 1) for part in combinations(names, n))
                wanted = list(map(frozenset, islice(parts, MAX_DESIGNS)))
            if set(wanted) <= set(designs):
                self.trials.tried_all &= is_aimed or 2 ** len(settable) <= MAX_DESIGNS
                self.trials.failures[settable] = outcome
                return None
            designs = list(dict.fromkeys([*designs, *wanted]))
        return designs

    def _solve_with(self, designs: Sequence[Design]) -> Outcome:
        return (
            self.trials.run(tuple(designs), partial(self._problem_with, designs))
            if designs
            else self.outcome
        )

    def _problem_with(self, designs: Sequence[Design]) -> Question:
        """Return the question with a table added for each experiment in `designs`."""
        tables = [*(self.outcome.question.available or ()), *map(self._table, designs)]
        return replace(self.outcome.question, available=tuple(dict.fromkeys(tables)))

    def _table(self, design: Design) -> Distribution:
        return experiment_on(self.outcome.question.graph, design)
