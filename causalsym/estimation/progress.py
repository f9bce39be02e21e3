"""Reports the progress of resamples or fits, to a callback or as a bar."""

import sys
from collections.abc import Callable
from time import monotonic

from causalsym.errors import QueryError

Progress = Callable[[int, int], object]
"""Called with the number of resamples or fits done, and the number in all."""

_PATIENCE = 2.0
"""Seconds before the bar appears."""
_WIDTH = 30


def reporter(progress: Progress | bool | None) -> Progress:
    """Return the callback for the `progress=` argument.

    None gives a bar only in a terminal or notebook, True gives one anywhere, and False gives none.
    """
    if callable(progress):
        return progress
    if not isinstance(progress, bool | None):
        raise QueryError(f"progress must be True, False or a function, not {progress!r}")
    if progress is None:
        progress = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return _Bar() if progress else lambda done, total: None


class _Bar:
    """A progress bar on standard error, which appears after a delay and is erased at the end."""

    def __init__(self) -> None:
        self._start = monotonic()
        self._line = ""

    def __call__(self, done: int, total: int) -> None:
        if done == total:
            line, end = " " * len(self._line), "\r"
        elif monotonic() - self._start > _PATIENCE:
            bar = "#" * (_WIDTH * done // total)
            line, end = f"estimating [{bar:<{_WIDTH}}] {done / total:4.0%}", ""
        else:
            return
        if line != self._line:
            self._line = line
            print(f"\r{line}", end=end, file=sys.stderr, flush=True)
