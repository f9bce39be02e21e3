"""Limits on work. They count steps and never time, so a result is the same on every machine."""

from causalsym.errors import LimitError


class Budget:
    """A counter that raises `error` once more than `limit` steps of work have been spent.

    Call `spend` before the work, so that too large a table is never built. `message` is the error's
    text, with `{}` where the limit goes.
    """

    def __init__(self, limit: int, message: str, error: type[LimitError] = LimitError) -> None:
        self.left = self._limit = limit
        self._message, self._error = message, error

    def spend(self, steps: int = 1) -> None:
        self.left -= steps
        if self.left < 0:
            raise self._error(self._message.format(f"{self._limit:,}"))
