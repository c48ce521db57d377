"""The cases that failed when they were last measured."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta

from kernelgate.analysis.cases import name_of
from kernelgate.analysis.events import Place
from kernelgate.history.ledger import RECENT_RUNS, Ledger
from kernelgate.store.records import BUILD, Measurement, Run

_RETIRED_AFTER = timedelta(days=30)


def failing_now(ledger: Ledger) -> Iterator[tuple[Run, Measurement]]:
    """In each place that still measures, by any kind of run."""
    by_place: dict[Place, list[Run]] = defaultdict(list)
    for setting, runs in ledger.settings.items():
        by_place[setting.place] += (run for run in runs if not ledger.commits[run.commit].is_dropped)
    last_active = {place: max(run.started_at for run in runs) for place, runs in by_place.items() if runs}
    for place, when in last_active.items():
        if max(last_active.values()) - when <= _RETIRED_AFTER:
            yield from _failing(ledger, _current(ledger, by_place[place]))


def _current(ledger: Ledger, runs: Sequence[Run]) -> list[Run]:
    """Newest first. `run` may measure a few cases; what a nightly or asv leaves out has been removed."""
    runs = sorted(runs, key=lambda run: (ledger.order[run.commit], run.started_at), reverse=True)
    since = next((ledger.order[run.commit] for run in runs if run.kind != "run"), 0)
    return [run for run in runs[:RECENT_RUNS] if ledger.order[run.commit] >= since]


def _failing(ledger: Ledger, runs: Sequence[Run]) -> list[tuple[Run, Measurement]]:
    failed = ledger.reader.series_in(ledger.parts(runs), "failed")
    benchmarks = list({ledger.reader.cases[key].benchmark for key in failed})
    latest = {
        name_of(each): (run, each) for run in runs[::-1] if failed for each in ledger.read(run, benchmarks)
    }
    # A later run that built has no measurement to say so.
    return [
        (run, each)
        for run, each in latest.values()
        if each.status == "failed" and (each.benchmark != BUILD or run is runs[0])
    ]
