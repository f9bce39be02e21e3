"""Pausing Python's collector of cycles while a proof is built or replayed.

That work makes many nodes that stay in use. On a large graph the collector would walk them again
and again, for a third of the time, and free almost nothing.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the collector, and then leave it as it was. Reference counting frees nodes as ever."""
    # Only the thread that finds it running may touch it, or two could leave it off for good.
    if was_running := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()
