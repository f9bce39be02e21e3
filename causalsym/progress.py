"""Shows, on one line of standard error, that a long call is still working.

A public call only notes when it starts and ends. One thread, which all calls share, draws the line,
so it also moves while numpy, a solver or a user's learner has the work. The thread runs only where
someone can see the line, and ends once the calls do.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import cached_property, wraps
from threading import RLock, Thread, get_ident
from time import monotonic, sleep
from types import FunctionType
from typing import Any, TypeVar, cast

from causalsym.errors import QueryError

Progress = Callable[[int, int], object]
"""Called with the number of resamples or fits done, and the number in all."""

_Public = TypeVar("_Public", bound=Callable[..., Any])
_SPECIAL = ("__init__", "__str__", "__repr__", "_repr_html_", "_repr_latex_", "_repr_svg_")
_PATIENCE, _TICK, _LINGER = 2.0, 0.25, 30.0
"""Seconds before the line appears, between its updates, and for which an idle thread stays."""
_WIDTH = 30


class _Call:
    """A thread's outermost public call."""

    def __init__(self, start: float) -> None:
        self.start, self.stream = start, sys.stderr
        self.is_shown = _has_viewer(self.stream)
        self.share: float | None = None
        """How much of the resamples or fits is done, while there are some to count."""
        self._context = copy_context()

    def text(self, now: float) -> str:
        seconds = f"({now - self.start:.0f} s)"
        if (share := self.share) is None:
            return f"causalsym is working {seconds}"
        return f"estimating [{'#' * int(_WIDTH * share):<{_WIDTH}}] {share:4.0%} {seconds}"

    def write(self, text: str) -> None:
        # A notebook learns from the caller's context which cell the text belongs to.
        with suppress(OSError, ValueError):
            self._context.run(print, text, end="", file=self.stream, flush=True)


class Line:
    """The calls under way, and the line that stands for the oldest of them."""

    def __init__(self, clock: Callable[[], float] = monotonic) -> None:
        self.calls: dict[int, _Call] = {}
        """By the identifier of the thread that made each."""
        self._clock, self._lock, self._is_watched = clock, RLock(), False
        self._drawn: tuple[_Call, str] | None = None

    def begin(self) -> None:
        self.calls[get_ident()] = call = _Call(self._clock())
        if call.is_shown:
            self.watch()

    def end(self) -> None:
        call = self.calls.pop(get_ident(), None)
        with self._lock:
            if self._drawn and self._drawn[0] is call:
                self._erase()

    def refresh(self) -> None:
        """Draw the line if a call has run for long enough."""
        with self._lock:
            now, shown = self._clock(), [c for c in self.calls.copy().values() if c.is_shown]
            if shown and now - shown[0].start >= _PATIENCE:
                last = self._drawn[1] if self._drawn else ""
                if (text := shown[0].text(now).ljust(len(last))) != last:
                    self._drawn = shown[0], text
                    shown[0].write(f"\r{text}")

    def _erase(self) -> None:
        if self._drawn:
            (call, text), self._drawn = self._drawn, None
            call.write(f"\r{' ' * len(text + '^C')}\r")  # A terminal echoes Ctrl-C after the text.

    def watch(self) -> None:
        """Start the thread that refreshes the line, unless it is running."""
        with self._lock, suppress(RuntimeError):  # Python in a browser has no threads.
            if not self._is_watched:
                self._is_watched = True
                Thread(target=self._keep_refreshing, name="causalsym progress", daemon=True).start()

    def _keep_refreshing(self) -> None:
        idle = 0.0
        while True:
            sleep(_TICK)
            with self._lock:
                idle = 0 if self.calls else idle + _TICK
                if idle > _LINGER:
                    self._is_watched = False
                    return
                self.refresh()

    def survive_forks(self) -> None:
        """Let no process fork while the line is being drawn, nor take the thread for its own."""

        def in_child() -> None:
            self._lock, self._is_watched, self._drawn = RLock(), False, None
            self.calls.clear()

        os.register_at_fork(
            before=lambda: self._lock.acquire(),
            after_in_parent=lambda: self._lock.release(),
            after_in_child=in_child,
        )


LINE = Line()
if hasattr(os, "register_at_fork"):
    LINE.survive_forks()


def _has_viewer(stream: Any) -> bool:
    """Whether the stream is a terminal's or a notebook's."""
    try:
        return bool(stream.isatty()) or type(stream).__module__.startswith("ipykernel.")
    except (AttributeError, ValueError):  # There is no stream, or it is closed.
        return False


def shows_progress(public: _Public) -> _Public:
    """Make a function, or each public method and property of a class, show the line when slow."""
    if isinstance(public, type):
        for name, member in list(vars(public).items()):
            if name in _SPECIAL or not name.startswith("_"):
                _wrap_member(public, name, member)
        return cast(_Public, public)

    @wraps(public)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if get_ident() in LINE.calls:
            return public(*arguments, **keywords)
        try:
            LINE.begin()
            return public(*arguments, **keywords)
        finally:
            LINE.end()

    return cast(_Public, call)


def _wrap_member(owner: type, name: str, member: object) -> None:
    if isinstance(member, FunctionType):
        setattr(owner, name, shows_progress(member))
    elif isinstance(member, classmethod | staticmethod):
        setattr(owner, name, type(member)(shows_progress(member.__func__)))
    elif isinstance(member, property) and member.fget:
        setattr(owner, name, member.getter(shows_progress(member.fget)))
    elif isinstance(member, cached_property):
        member.func = shows_progress(member.func)


@contextmanager
def paused() -> Iterator[None]:
    """Keep the line away while the terminal is written to or read from; then wait for it anew."""
    is_running = get_ident() in LINE.calls
    LINE.end()
    try:
        yield
    finally:
        if is_running:
            LINE.begin()


def choose(progress: Progress | bool | None) -> None:
    """Apply the argument `progress=` to the call under way.

    True shows the line on any stream, False or a callback shows none, and None changes nothing.
    """
    if not (callable(progress) or isinstance(progress, bool | None)):
        raise QueryError(f"progress must be True, False or a function, not {progress!r}")
    if progress is not None and (call := LINE.calls.get(get_ident())):
        call.is_shown = progress is True
        if call.is_shown:
            LINE.watch()


def reporter(progress: Progress | bool | None) -> Progress:
    """Return the callback in `progress=` or, if it holds none, one that makes the line a bar."""
    return progress if callable(progress) else _fill_bar


def _fill_bar(done: int, total: int) -> None:
    if call := LINE.calls.get(get_ident()):
        call.share = done / total if done < total else None
