"""Finding the smallest sets that pass a costly monotone test: one that supersets pass too.

A set that fails is grown until it cannot grow and still fail. What lies outside it is a *core*:
every set that passes meets it. So only sets that meet all known cores are ever tested.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from causalsym.errors import LimitError
from causalsym.language.budget import Budget
from causalsym.minimal import minimal_part

T = TypeVar("T")

MOST_SETS = 5
_MOST_BRANCHES = 50_000


@dataclass
class Smallest(Generic[T]):
    """The result of `smallest_sets`: the sets found, and whether the search finished."""

    sets: list[list[T]]
    """Up to `MOST_SETS`, all of one size; nothing can be dropped from any."""
    finished: bool
    """False if the test raised `LimitError` before it was known that none is smaller."""
    cores: list[list[T]] = field(default_factory=list)
    """The cores that the search met."""

    def decisive_failures(self, candidates: Sequence[T]) -> list[list[T]]:
        """Return a few failing sets of `candidates`, such that every smaller set lies within one.

        The search must have finished. If it found no set, all the candidates fail together.
        """
        if not self.sets:
            return [list(candidates)]
        size, branches, cores = len(self.sets[0]) - 1, Budget(_MOST_BRANCHES), self.cores

        def rule_out_smaller(cores: list[list[T]]) -> bool:
            return next(_hitting_sets(cores, size, branches), None) is None

        with suppress(LimitError):
            cores = minimal_part(sorted(cores, key=len), rule_out_smaller)
        return [all_but(candidates, core) for core in cores]


def all_but(candidates: Sequence[T], core: list[T]) -> list[T]:
    return [candidate for candidate in candidates if candidate not in core]


def smallest_sets(
    candidates: Sequence[T],
    passes: Callable[[list[T]], bool],
    core_outside: Callable[[list[T]], list[T]] | None = None,
) -> Smallest[T]:
    """Return the smallest subsets of `candidates` that pass. List the likeliest ones first.

    `core_outside`, if given, finds a core that a failing set misses, in place of many tests.
    """
    result: Smallest[T] = Smallest([], False)
    everything = list(range(len(candidates)))

    def chosen(places: Iterable[int]) -> list[T]:
        return [candidates[place] for place in sorted(places)]

    def fails_without(places: list[int]) -> bool:
        return not passes(chosen(list(set(everything).difference(places))))

    def core_for(guess: frozenset[int]) -> list[int]:
        if core_outside is None:
            return minimal_part([p for p in everything if p not in guess], fails_without)
        core = set(core_outside(chosen(guess)))
        return [place for place in reversed(everything) if candidates[place] in core]

    try:
        if not passes(list(candidates)):
            return Smallest([], True)
        first = minimal_part(everything, lambda places: passes(chosen(places)))
        result.sets = [chosen(first)]
        cores: list[list[int]] = []
        branches = Budget(_MOST_BRANCHES)
        for size in range(len(first) + 1):
            result.finished = size == len(first)
            for guess in _hitting_sets(cores, size, branches):
                if not passes(chosen(guess)):
                    cores.append(core_for(guess))
                    result.cores.append(chosen(cores[-1]))
                elif not result.finished:
                    result = Smallest([chosen(guess)], True, result.cores)
                elif chosen(guess) not in result.sets:
                    result.sets.append(chosen(guess))
                if len(result.sets) == MOST_SETS:
                    break
            if result.finished:
                break
    except LimitError:
        pass
    return result


def _hitting_sets(cores: list[list[T]], size: int, branches: Budget) -> Iterator[frozenset[T]]:
    """Yield sets of at most `size` that meet every core. `cores` may grow between two yields."""
    stack: list[frozenset[T]] = [frozenset()]
    seen = set(stack)
    while stack:
        branches.spend()
        guess = stack.pop()
        if not any(map(guess.isdisjoint, cores)):
            yield guess
        missed = min(filter(guess.isdisjoint, cores), key=len, default=[])
        for place in reversed(missed) if len(guess) < size else ():
            if (larger := guess | {place}) not in seen:
                seen.add(larger)
                stack.append(larger)
