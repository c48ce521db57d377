"""How a search starts the processes of its fresh rounds."""

import random
import threading
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest

from kernelgate.harness.sources.base import DropoutError
from kernelgate.harness.tuning import spares


class Process:
    """A loader that is open from its first load until it is closed."""

    def __init__(self, on_load):
        self.on_load, self.is_open = on_load, False

    @contextmanager
    def load(self, instances):
        self.is_open = True
        self.on_load()
        yield {each: SimpleNamespace(describe=lambda topic: None) for each in instances}

    def close(self):
        self.is_open = False


def started(monkeypatch, room, on_load):
    monkeypatch.setattr(spares, "most_processes", lambda footprint: room)
    made = []
    source = SimpleNamespace(loader=lambda layout: made.append(Process(on_load)) or made[-1])
    return closing(spares.Spares(source, "bare", 1, random.Random(1))), made


@pytest.mark.parametrize(("room", "at_once", "total"), [(1, 1, 5), (2, 2, 6), (12, 4, 8)])
def test_they_start_together_and_each_round_gets_its_own(monkeypatch, room, at_once, total):
    context, made = started(monkeypatch, room, threading.Barrier(at_once, timeout=30).wait)
    with context as waiting:
        taken = {waiting.take() for _ in range(5)}
    assert (len(taken), len(made)) == (5, total)
    assert {each for each in made if each.is_open} == taken


def test_one_that_fails_to_start_is_closed_before_its_round(monkeypatch):
    def crash():
        raise DropoutError("bare", "failed", "crashed")

    with started(monkeypatch, 2, crash)[0] as waiting:
        assert not waiting.take().is_open


def test_a_ctrl_c_leaves_none_open(monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    context, made = started(monkeypatch, 4, interrupt)
    with pytest.raises(KeyboardInterrupt), context as waiting:
        waiting.take()
    assert [each.is_open for each in made] == [False] * 4
