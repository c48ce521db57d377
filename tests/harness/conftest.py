import math

import pytest

from kernelgate.harness.tuning import qualifying


@pytest.fixture
def _race_in_one_process(monkeypatch):
    """Threads would draw the machine's noise in any order, and the real clock would end a race anywhere."""
    monkeypatch.setattr(qualifying, "_MOST_PROCESSES", 1)
    monkeypatch.setattr(qualifying, "_LEAST_RACE_SECONDS", math.inf)
    monkeypatch.setattr(qualifying, "_MOST_RACE_SECONDS", math.inf)
