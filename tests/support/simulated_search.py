"""Runs a whole search on a simulated machine, whose true times are known."""

import itertools
import random
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from kernelgate.analysis.searches import case_searches
from kernelgate.harness.sources.base import About, Case, DropoutError, Side
from kernelgate.harness.tuning.rulebook import Rulebook
from kernelgate.harness.tuning.track import Track
from kernelgate.harness.workflows import tune
from kernelgate.history.trials import earlier_trials
from kernelgate.planning import tuning
from kernelgate.planning.parameters import Configuration
from kernelgate.store.database import Database
from kernelgate.store.queries import list_runs
from kernelgate.store.writing import Writer
from tests.support.results import make_run
from tests.support.simulated_source import Process, SimulatedSource

NAMES = [f"tiled(a={a}, b={b})" for a in range(5) for b in range(4)]
CHOICES = {"tiled": {"a": list("01234"), "b": list("0123")}}
BEST, TWIN = "tiled(a=3, b=1)", "tiled(a=9, b=1)"
ROWS = 512
LINES = itertools.count(4)


def bowl(name, rows):
    if name == "untuned":
        return 1.3
    a, b = (int(value) for _, value in Configuration.parse(name).values)
    return 1 + 0.06 * (abs(a - 3) + abs(b - 1))


class Source(SimulatedSource):
    """`cost` gives a configuration's milliseconds at some rows, a function that draws them, or its fault."""

    def __init__(self, cost, seed, slow_share, twins=lambda rows: {}):
        super().__init__(slow_share)
        self.twins = twins
        self.cost, self.machine.rng, self.loaded = cost, random.Random(seed), []

    @contextmanager
    def load(self, instances):
        yield {each: self._process(each) for each in instances}

    def _process(self, instance):
        rows = int(instance.case.params["case"].rpartition("@")[2])
        name, key = instance.case.variant, {"dtype": "float32", "rows": rows}
        self.loaded += filter(None, [name])
        if name == "auto":
            rule = tuning.read_tuning(Path(dict(instance.side.environment)[tuning.VARIABLE])).rule_for(
                "op", key
            )
            name = str(rule.configuration) if rule else "untuned"
        if isinstance(cost := self.cost(name, rows) if name else 1, str):
            raise DropoutError(instance, "skipped" if cost == "unsupported" else "failed", cost)
        luck, of_call = self.machine.rng.gauss(1, 0.005), cost if callable(cost) else lambda own: cost
        process = Process(
            self.machine, lambda own: of_call(own) * 1e-3 * luck * own.rng.gauss(1, 0.01), False
        )
        space = {"key": key, "sizes": [rows], "choices": CHOICES, "candidates": NAMES}
        space |= {"starts": [], "faults": {}, "untuned": None}
        space |= {"defaults": {"tiled": {"a": "0", "b": "1"}}, "twins": self.twins(rows)}
        process.describe = {"launches": name, "key": key, "space": space, "soundness": None}.__getitem__
        process.instance = instance
        return process


def search(
    folder,
    cost,
    seed=1,
    slow_share=0,
    rules=(),
    version="1",
    shapes=(ROWS,),
    reported=0,
    twins=lambda rows: {TWIN: BEST},
):
    source, run, written = (
        Source(cost, seed, slow_share, twins),
        make_run(kind="tune", seed=seed, finished_at=None),
        [],
    )
    case = Case(
        benchmark="op.time",
        suite="op",
        params={"variant": "auto"},
        about=About(operation="op"),
        version=version,
        shares_process=True,
        is_described=True,
    )
    with Database(str(folder / "db.sqlite"), writable=True) as database:
        earlier = earlier_trials(database, list_runs(database), run)
        track = Track(source, Side(folder), Writer(database), run, lambda name: None)
        found = tune.Search(track, Rulebook("device", rules), earlier, folder, None, written.append)
        with suppress(KeyboardInterrupt):
            found.run([case.with_params(case=str(rows)) for rows in shapes], time.monotonic() + 1e4)
    result = case_searches(track.trials)[reported]
    return result, written[-1] if written else None, found.tuned, source


def choice_at(found, rows):
    rule = found.rule_for("op", {"dtype": "float32", "rows": rows})
    return str(rule.configuration) if rule else "untuned"


def wrong_where(is_wrong, reason="WrongResultError: some"):
    return lambda name, rows: reason if name == BEST and is_wrong(rows) else bowl(name, rows)


def configurations(found):
    return {str(rule.configuration) for rule in found.rules}


def earlier_rule(sizes, name, remark=""):
    return tuning.Rule(
        "op", {"dtype": "float32", "rows": sizes}, Configuration.parse(name), remark, next(LINES)
    )


def reread(folder, found):
    (file := folder / "tuning.txt").write_text(found.text())
    return tuning.read_tuning(file).rules


def shapes_tried(folder, stage, **options):
    """By the same search where nothing goes wrong, with a store of its own."""
    result = search(Path(tempfile.mkdtemp(dir=folder)), bowl, **options)[0]
    return {int(each.sizes) for each in result.of_stage(stage)}


def neighbours_rules(name):
    return [
        earlier_rule(range(400, 401), name, "400: 1.300x"),
        earlier_rule(range(270, 600), name, "tuned near 400"),
    ]
