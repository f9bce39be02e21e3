"""Limits on work. They count steps and never time, so a result is the same on every machine."""

from collections.abc import Iterator
from contextlib import contextmanager

from causalsym.errors import LimitError


class Budget:
    """A counter that raises `error` once more than `limit` steps of work have been spent.

    Call `spend` before the work, so that too large a table is never built. `message` is the error's
    text, with `{}` where the limit goes.
    """

    def __init__(
        self,
        limit: int,
        message: str = "the work passes its limit of {} steps",
        error: type[LimitError] = LimitError,
    ) -> None:
        self.left = self._limit = limit
        self._message, self._error = message, error

    @property
    def spent(self) -> int:
        return self._limit - self.left

    def spend(self, steps: int = 1) -> None:
        self.left -= steps
        if self.left < 0:
            raise self._error(self._message.format(f"{self._limit:,}"))

    def record(self, steps: int = 1) -> None:
        """Count work that is done already, and raise nothing, so that its result is not lost."""
        self.left -= steps

    @contextmanager
    def share(self, steps: int) -> Iterator["Budget"]:
        """Give one attempt a budget of at most `steps` of those left, and spend what it used."""
        part = Budget(steps := min(steps, self.left), self._message, self._error)
        try:
            yield part
        finally:
            self.spend(min(part.spent, steps))
