"""How does each heuristic share a shape among the workers? It needs no device and no results."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from kernelgate.dashboard import text
from kernelgate.dashboard.charts import figures
from kernelgate.dashboard.charts.workers import Panel, merges_tasks, merges_workers, span_of, timelines
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.schedules import Problem, Schedule, schedules_of
from kernelgate.dashboard.tables import show_table
from kernelgate.dashboard.typed import TypedError, read_shape, read_size
from kernelgate.dashboard.views import passes
from kernelgate.planning.schedule import MOST_TASKS
from kernelgate.planning.split import MIN_KERNEL_M, SPLIT_M
from kernelgate.reports.document import Figure, Name, Table, Text, columns
from kernelgate.reports.numbers import integer, percent
from kernelgate.wording import count, listed

_MOST_WORKERS = 100_000
_TIMES = " \N{MULTIPLICATION SIGN} "
_RULE = "The last size is M, and those before it multiply into the batch. Leave out the width of a head."
_COLUMNS = columns(
    "heuristic",
    split=f"batch_m{_TIMES}kernel_m",
    tasks="tasks",
    computed_time_rows="computed time, in rows",
    computed_idle_share="computed idle share",
)


def show(view: View) -> None:
    shape = view.typed(f"Shape: batch{_TIMES}heads{_TIMES}M", "shape", "5x4096")
    workers = view.typed("Workers", "workers", "32")
    floor = view.typed("Floor on kernel_m", "floor", str(MIN_KERNEL_M))
    try:
        problem = Problem(
            read_shape(shape),
            read_size(workers, "The number of workers", _MOST_WORKERS),
            read_size(floor, "The floor on kernel_m"),
        )
    except TypedError as error:
        text.answer(str(error))
        text.say(f"A shape looks like 5x4096, 1 x 12 x 197 or [2, 5, 4096]. {_RULE}")
        view.keep_asked()
        return
    schedules, faults = schedules_of(problem)
    panels = _panels(schedules)
    text.answer(_answer(problem, panels))
    text.say(f"{_reading(problem)} {_RULE}")
    text.aside(
        "All of this is computed, not measured: a task takes as long as it has rows, and goes to the worker "
        "that is free first. That ignores the cost of small tasks, so the least idle need not be the fastest."
    )
    for name, fault in faults.items():
        text.notice(f"The heuristic {name} fails here, and is left out. {fault}")
    if undealt := [name for name, each in schedules.items() if not each.workloads]:
        text.notice(f"Not dealt or drawn, for having over {MOST_TASKS:,} unequal tasks: {listed(undealt)}.")
    figures.draw(timelines(panels))
    text.aside(
        "Each lane is a worker, the busiest first. Time runs to the right, and hatching is idle time until "
        "the last task ends. Heuristics that agree share a panel.",
        _merging(problem, panels),
    )
    show_table(view, Table("heuristics", "Every heuristic", _COLUMNS, list(schedules.items()), _row))
    passes.show(view, problem, tuple(schedules))


def _panels(schedules: Mapping[str, Schedule]) -> list[Panel]:
    agreeing: dict[Schedule, list[str]] = defaultdict(list)
    for name, schedule in schedules.items():
        if schedule.workloads:
            agreeing[schedule].append(name)
    return [
        Panel(names, f"{_split(each)}, {count(each.tasks, 'task')}, {_idle(each)} idle", each)
        for each, names in agreeing.items()
    ]


def _answer(problem: Problem, panels: Sequence[Panel]) -> str:
    ranked = sorted(panels, key=lambda panel: panel.schedule.finish)
    best, worst = ranked[0].schedule, ranked[-1].schedule
    start = f"Computed for {count(problem.workers, 'worker')}, the idle share is {_idle(best)} with"

    def level_with(schedule: Schedule) -> str:
        return listed(
            [name for each in panels if each.schedule.finish == schedule.finish for name in each.names]
        )

    if best.finish == worst.finish:
        is_all = sum(len(each.names) for each in panels) == len(SPLIT_M.variants)
        return f"{start} {'every heuristic' if is_all else level_with(best)}."
    last = level_with(worst) if worst.split else "no split"
    return f"{start} {level_with(best)}, and {_idle(worst)} with {last}."


def _reading(problem: Problem) -> str:
    matrices = "1 matrix" if problem.batch == 1 else f"{problem.batch:,} matrices"
    shape = _TIMES.join(map(str, problem.shape))
    return f"{shape} is read as a batch of {matrices} with M = {count(problem.m, 'query row')}."


def _merging(problem: Problem, panels: Sequence[Panel]) -> str:
    span, sentences = span_of(panels), []
    if names := [name for each in panels if merges_tasks(each.schedule, span) for name in each.names]:
        sentences.append(
            f"For {listed(names)}, a worker's tasks are merged: they are too thin or many to draw."
        )
    if merges_workers(problem.workers):
        sentences.append("The lanes are too thin to tell apart, so workers with the same tasks are merged.")
    return " ".join(sentences)


def _row(item: tuple[str, Schedule]) -> list[Text]:
    name, each = item
    batch_m, kernel_m = each.split or (None, None)
    split = [Figure(_split(each), {"_batch_m": batch_m, "_kernel_m": kernel_m})]
    last = [f", the last has {each.last_rows:,}"] if each.last_rows != each.kernel_m else []
    start: list[Text] = [Name(name), [*split, *last], integer(each.tasks)]
    if not each.workloads:
        return [*start, "not dealt", "not dealt"]
    return [*start, integer(each.finish), Figure(_idle(each), {"": each.idle_share})]


def _split(schedule: Schedule) -> str:
    return _TIMES.join(f"{size:,}" for size in schedule.split) if schedule.split else "no split"


def _idle(schedule: Schedule) -> str:
    """Rounding must not claim that no time is idle, or that all of it is."""
    share = schedule.idle_share
    return "under 0.1%" if 0 < share < 0.001 else "over 99.9%" if share > 0.999 else percent(share)
