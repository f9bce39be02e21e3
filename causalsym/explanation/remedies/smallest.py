"""Finding the smallest sets of changes that identify a query: by the screen, or else the engine."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from causalsym.errors import LimitError
from causalsym.explanation.remedies.remedy import Remedies, Remedy
from causalsym.explanation.remedies.screening import Screen
from causalsym.explanation.smallest_sets import smallest_sets
from causalsym.explanation.trials import Trials
from causalsym.identification.outcome import (
    NOT_IDENTIFIABLE,
    Outcome,
)


class Search(Protocol):
    """One kind of change, whose sets are judged by runs of the engine."""

    trials: Trials

    def suffice(self, changes: Sequence[Any], /) -> bool: ...

    def remedy(self, changes: Sequence[Any], /) -> Remedy | None: ...


def add_smallest_remedies(
    outcome: Outcome,
    start: Callable[[Trials], Search],
    candidates: Sequence[Any],
    remedies: Remedies,
    budget: int,
    what: str,
    hopeless: str,
) -> None:
    """Add a remedy for each smallest set of `candidates` that suffices.

    `start` makes the search that judges sets by the engine. If no set can suffice, the note
    `hopeless` is added. `what` names the search in a note that it was cut short.
    """
    screen = Screen(outcome.question, candidates, budget)
    found, is_complete = _search_by_screen(
        outcome, screen, start(Trials(budget)), candidates
    ) or _search_by_engine(start(Trials(budget)), candidates)
    remedies.extend(found)
    if not is_complete:
        missed = "a smaller set may exist" if found else "a set may exist"
        remedies.cut_short(f"A limit cut short the search for {what}: {missed}.")
    elif not found:
        remedies.notes.append(hopeless)


def _search_by_screen(
    outcome: Outcome,
    screen: Screen,
    search: Search,
    candidates: Sequence[Any],
) -> tuple[list[Remedy], bool] | None:
    """Return the remedies that `screen` finds, and whether it is proved that none is smaller.

    The engine checks each set found, and each largest set that failed. Return None if it disagrees,
    as it may where terms cancel, or if the screen does not apply or finds nothing.
    """
    if not screen.applies:
        return None
    result = smallest_sets(candidates, screen.suffice, screen.core)
    if not (result.sets and result.sets[0]):
        return None

    def all_but(core: list[Any]) -> list[Any]:
        return [change for change in candidates if change not in core]

    try:
        found = list(filter(None, map(search.remedy, result.sets)))
        if len(found) < len(result.sets) or any(map(search.suffice, map(all_but, result.cores))):
            return None
    except LimitError:
        return None
    if any(failure.zero for failure in search.trials.failures.values()):
        return None
    if len(result.sets[0]) == 1 and outcome.status == NOT_IDENTIFIABLE:
        return found, result.finished
    if not (result.finished and search.trials.tried_all):
        return found, False
    decisive = {frozenset(all_but(core)) for core in result.decisive_cores()}
    return found, search.trials.failures_are_proved(decisive)


def _search_by_engine(search: Search, candidates: Sequence[Any]) -> tuple[list[Remedy], bool]:
    """Return the remedies found by running the engine on each set, and whether none is smaller.

    With no remedies, True means that no set suffices.
    """
    result = smallest_sets(candidates, search.suffice)
    found = list(filter(None, map(search.remedy, result.sets)))
    is_confirmed = len(found) == len(result.sets)
    is_searched = result.finished and (
        search.trials.tried_all or [*map(len, result.sets)][:1] == [1]
    )
    return found, is_searched and is_confirmed and search.trials.failures_are_proved()
