"""Finding a minimal sublist that passes a costly test, with few calls of the test."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def minimal_part(items: list[T], passes: Callable[[list[T]], bool]) -> list[T]:
    """Return a minimal sublist of `items` that `passes` accepts, in reverse order.

    `passes` must accept all of `items`, and every superset of a list that it accepts. Each member
    is found by a galloping binary search, which is quickest when the members come early in `items`.
    """
    kept: list[T] = []
    while True:
        fails, suffices, step = -1, len(items), 1
        while suffices - fails > 1:
            middle = (fails + suffices) // 2
            count = max(middle, suffices - step) if kept else min(middle, fails + step)
            fails, suffices = (fails, count) if passes(kept + items[:count]) else (count, suffices)
            step *= 2
        if not suffices:
            return kept
        kept.append(items[suffices - 1])
        items = items[: suffices - 1]
