"""The line that a long call shows. The clock is the test's, and so is each refresh."""

import io
import sys
from threading import Thread
from types import SimpleNamespace

import pandas as pd
import pytest

import causalsym as cs
from causalsym import progress
from causalsym.api import queries
from causalsym.cli import main
from causalsym.estimation.counting import Counting

WORKING = "\rcausalsym is working (3 s)"
ERASED = "\r" + " " * (len(WORKING) + 1) + "\r"
BOW, QUERY = "X -> Y; X <-> Y", "P(y | do(x))"
ROWS = pd.DataFrame({"X": [0, 0, 1, 1] * 30, "Y": [0, 1] * 60})


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.fixture
def world(monkeypatch):
    """A line with a clock that moves only in `wait`, and whose threads never start."""
    now, threads = [0.0], []
    line = progress.Line(lambda: now[0])
    monkeypatch.setattr(progress, "LINE", line)
    monkeypatch.setattr(
        progress,
        "Thread",
        lambda target, **_: SimpleNamespace(start=lambda: threads.append(target)),
    )

    def wait(seconds):
        now[0] += seconds
        line.refresh()

    def slow(owner, name, seconds=3):
        quick = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: (wait(seconds), quick(*a, **k))[1])

    def stderr(kind=Terminal):
        monkeypatch.setattr(sys, "stderr", kind())
        return sys.stderr

    return SimpleNamespace(wait=wait, slow=slow, stderr=stderr, threads=threads)


@pytest.mark.parametrize("kind", [Terminal, Notebook])
def test_a_long_call_shows_a_line_and_erases_it(capsys, world, kind):
    screen = world.stderr(kind)
    world.slow(queries, "solve")
    assert cs.identify("X -> Y", QUERY)
    assert screen.getvalue() == WORKING + ERASED
    assert not capsys.readouterr().out


def test_a_pipe_gets_no_line_and_no_thread(world):
    screen = world.stderr(io.StringIO)
    world.slow(queries, "solve")
    cs.identify("X -> Y", QUERY)
    assert (screen.getvalue(), world.threads) == ("", [])


def test_quick_calls_show_nothing_and_share_one_thread(world):
    screen = world.stderr()
    world.slow(queries, "solve", 1.5)
    for _ in range(4):
        cs.identify("X -> Y", QUERY)
        world.wait(5)
    assert (screen.getvalue(), len(world.threads)) == ("", 1)


def test_the_thread_draws_and_ends_when_the_calls_do(world, monkeypatch):
    screen, ticks = world.stderr(), []
    progress.LINE.begin()
    progress.LINE.calls[progress.get_ident()].start -= 3

    def sleep(seconds):
        ticks.append(seconds)
        if len(ticks) == 3:
            progress.LINE.end()

    monkeypatch.setattr(progress, "sleep", sleep)
    world.threads.pop()()
    assert screen.getvalue() == WORKING + ERASED
    cs.parse("P(y)")
    assert len(world.threads) == 1


def test_what_an_answer_works_out_later_shows_the_line(world):
    from causalsym.explanation.remedies import finding

    answer, screen = cs.identify(BOW, QUERY), world.stderr()
    world.slow(finding, "find_remedies")
    assert answer.remedies is answer.remedies
    assert screen.getvalue() == WORKING + ERASED


def test_another_threads_quick_call_leaves_the_line(world):
    screen = world.stderr()

    @progress.shows_progress
    def work():
        world.wait(3)
        other = Thread(target=cs.parse, args=["P(y)"])
        other.start()
        other.join()
        return screen.getvalue()

    assert work() == WORKING


def test_a_command_erases_the_line_before_it_prints(world, monkeypatch):
    monkeypatch.setattr(sys, "stdout", screen := world.stderr())
    world.slow(queries, "solve")
    with pytest.raises(SystemExit, match="0"):
        main(["identify", "X -> Y", QUERY, "--ascii"])
    assert screen.getvalue().startswith(WORKING + ERASED + "query: ")
    assert screen.getvalue().count("\r") == 3


def test_no_line_while_the_user_types(world, monkeypatch):
    screen = world.stderr()
    typed = SimpleNamespace(read=lambda: world.wait(60) or b"X -> Y")
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=typed))
    world.slow(queries, "solve")
    with pytest.raises(SystemExit, match="0"):
        main(["identify", "-", QUERY])
    assert screen.getvalue() == WORKING + ERASED


def test_an_interrupted_command_leaves_nothing(world, monkeypatch):
    def interrupted(*arguments):
        world.wait(3)
        raise KeyboardInterrupt

    screen = world.stderr()
    monkeypatch.setattr(queries, "solve", interrupted)
    with pytest.raises(SystemExit, match="130"):
        main(["identify", "X -> Y", QUERY])
    world.wait(3)
    assert screen.getvalue() == WORKING + ERASED


@pytest.mark.parametrize(
    ("kind", "choice", "is_shown"),
    [
        (Terminal, None, True),
        (Terminal, False, False),
        (Terminal, lambda done, total: None, False),
        (io.StringIO, None, False),
        (io.StringIO, True, True),
    ],
)
def test_resamples_make_the_line_a_bar(world, kind, choice, is_shown):
    screen = world.stderr(kind)
    world.slow(Counting, "run")
    cs.estimate("X -> Y", "TE(X=1, X=0; Y)", ROWS, progress=choice)
    text = screen.getvalue()
    assert (f"\restimating [{' ' * 30}]   0% (" in text and text.endswith(" \r")) == is_shown
    assert bool(text) == is_shown


def test_every_public_function_shows_progress():
    functions = [getattr(cs, name) for name in cs.__all__ if name.islower()]
    assert {each.__code__ for each in functions} == {progress.shows_progress(print).__code__}
