import math
import signal

import pytest

from kernelgate.harness.tuning import qualifying


@pytest.fixture
def _race_in_one_process(monkeypatch):
    """Threads would draw the machine's noise in any order, and the real clock would end a race anywhere."""
    monkeypatch.setattr(qualifying, "_MOST_PROCESSES", 1)
    monkeypatch.setattr(qualifying, "_LEAST_RACE_SECONDS", math.inf)
    monkeypatch.setattr(qualifying, "_MOST_RACE_SECONDS", math.inf)


@pytest.fixture
def ctrl_c():
    """Sends this process a Ctrl-C, which a shell's background job would ignore."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, before)
