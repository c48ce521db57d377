"""A made-up search: four configurations of one case, of which the best wins its final."""

from dataclasses import replace

from kernelgate.store.records import Method
from kernelgate.store.trials import CHOSEN, Stage, Trial
from tests.support.results import measured, store

TIMES = {
    "untuned": 4e-3,
    "tiled(rows=8, up=a)": 3e-3,
    "tiled(rows=16, up=a)": 2e-3,
    "tiled(rows=8, up=b)": 8e-3,
}
WINNER = "tiled(rows=16, up=a)"


def trials(case, stage, number, times):
    found = (measured(case, name, time) for name, time in times.items())
    grouped = (replace(each, method=Method(f"{case}{number}")) if each.rounds else each for each in found)
    return [Trial.of(each, stage, number, 5).measurement for each in grouped]


def store_search(file, case="small", load=1, others=(), **changes):
    loaded = {name: load * time for name, time in TIMES.items()}
    heat = trials(case, Stage.HEAT, 1, {**loaded, "tiled(rows=16, up=b)": "failed"})
    usual, winner = trials(case, Stage.FINAL, 2, {name: TIMES[name] for name in ("untuned", WINNER)})
    held_out = trials(f"{case}@9x9", Stage.HELD_OUT, 3, {"untuned": 6e-3, "auto": 4e-3, WINNER: 2e-3})
    found = [*heat, usual, replace(winner, reason=CHOSEN), *held_out, *others]
    return store(file, found, kind="tune", **changes)
