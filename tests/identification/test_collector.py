"""`identify` leaves Python's collector as it found it."""

import gc

import pytest

import causalsym as cs
from causalsym.identification.collector import collector_paused


def test_a_running_collector_runs_again_after_an_error():
    with pytest.raises(ZeroDivisionError), collector_paused():
        assert not gc.isenabled()
        raise ZeroDivisionError
    assert cs.identify("X -> Y", "P(y | do(x))") and gc.isenabled()


def test_a_stopped_collector_stays_stopped():
    with collector_paused():
        assert cs.identify("X -> Y", "P(y | do(x))") and not gc.isenabled()
