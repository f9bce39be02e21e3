"""A count of work, so that a search ends at the same point on every machine."""

from causalsym.errors import LimitError


class Work:
    """One step is about one edge, atom or table entry handled."""

    def __init__(self, steps: int) -> None:
        self._left = steps

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise LimitError("the search for two models has used up its budget")
