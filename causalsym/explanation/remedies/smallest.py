"""Finding the smallest sets of changes that identify a query: by the screen, or else the engine."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Protocol

from causalsym.errors import LimitError
from causalsym.explanation.remedies.remedy import Remedies, Remedy
from causalsym.explanation.remedies.screening import Screen
from causalsym.explanation.smallest_sets import Smallest, all_but, smallest_sets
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
    search, screen = start(Trials(budget)), Screen(outcome.question, candidates, budget)
    if (result := _search_by_screen(screen, search, candidates)) is None:
        search.trials.renew(budget)
        result = smallest_sets(candidates, search.suffice)
    found: list[Remedy] = []
    with suppress(LimitError):
        found.extend(filter(None, map(search.remedy, result.sets)))
    remedies.extend(found)
    if len(found) < len(result.sets) or not _is_proved(outcome, result, search.trials, candidates):
        missed = "a smaller set may exist" if found else "a set may exist"
        remedies.cut_short(f"A limit cut short the search for {what}: {missed}.")
    elif not found:
        remedies.notes.append(hopeless)


def _search_by_screen(
    screen: Screen, search: Search, candidates: Sequence[Any]
) -> Smallest[Any] | None:
    """Return the smallest sets that `screen` finds.

    The engine checks each largest set that failed, and each set found. Return None if it disagrees,
    as it may where terms cancel, or if the screen does not apply or finds nothing.
    """
    if not screen.applies:
        return None
    result = smallest_sets(candidates, screen.suffice, screen.core)
    with suppress(LimitError):
        if (
            any(result.sets)
            and not any(search.suffice(all_but(candidates, core)) for core in result.cores)
            and all(map(search.remedy, result.sets))
            and not any(failure.zero for failure in search.trials.failures.values())
        ):
            return result
    return None


def _is_proved(
    outcome: Outcome, result: Smallest[Any], trials: Trials, candidates: Sequence[Any]
) -> bool:
    """Whether it is proved that no set is smaller than those found; with none, that all fail."""
    if not result.finished or any(failure.zero for failure in trials.failures.values()):
        return False
    is_single = bool(result.sets) and len(result.sets[0]) == 1
    if is_single and outcome.status == NOT_IDENTIFIABLE:
        return True
    is_searched = trials.tried_all or is_single
    return is_searched and trials.failures_are_proved(result.decisive_failures(candidates))
