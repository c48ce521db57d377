"""Prints text and tables. Stored names are data: they never become markup or control codes."""

import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from kernelgate.cli.errors import CommandError
from kernelgate.store.json_text import strict_json
from kernelgate.wording import one_line

_UNBOUNDED_WIDTH = 10_000
SUMMARY_COLUMNS = 100
"""What a first run prints is no wider, even into a pipe."""
_GAP = "  "
_REDRAW_SECONDS, _LOG_SECONDS = 0.1, 10
_RUNS_WORTH_A_BAR = 500


def _width() -> int:
    """A pipe has no width, unless $COLUMNS gives one."""
    return shutil.get_terminal_size((_UNBOUNDED_WIDTH, 0)).columns


def say(text: str = "", most_columns: int = _UNBOUNDED_WIDTH) -> None:
    width = min(_width(), most_columns)
    print(textwrap.fill(one_line(text), width, break_long_words=False, break_on_hyphens=False), flush=True)


def print_table(headers: Sequence[str], rows: Iterable[Iterable[object]], keys: int = 1) -> None:
    """Columns that do not fit go on in another table, after the first `keys` columns again."""
    columns = [[one_line(str(cell)) for cell in column] for column in zip(headers, *rows, strict=True)]

    def line_length(chosen: list[list[str]]) -> int:
        return sum(max(map(len, column)) for column in chosen) + len(_GAP) * (len(chosen) - 1)

    tables = [columns[: keys + 1]]
    for column in columns[keys + 1 :]:
        if line_length([*tables[-1], column]) > _width():
            tables.append(columns[:keys])
        tables[-1].append(column)
    for table in tables:
        padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in table]
        header, *lines = (_GAP.join(cells).rstrip() for cells in zip(*padded, strict=True))
        print(header, "-" * line_length(table), *lines, "", sep="\n")


@contextmanager
def progress(steps: int, *, is_shown: bool = True) -> Iterator[Callable[..., None]]:
    """Yields a function to call after some steps, with a name. A log gets a line at some tenths instead."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("left  {task.description}", markup=False),
    )
    # It is drawn between steps only, so that drawing never competes with a measurement.
    bar = bars.Progress(
        *columns,
        console=console,
        auto_refresh=False,
        transient=True,
        disable=not (is_shown and console.is_terminal),
        speed_estimate_period=3600,
    )
    with bar:
        bar.add_task("starting", total=steps)
        (task,) = bar.tasks
        drawn, logged = 0.0, time.monotonic()

        def step(name: str, made: int = 1) -> None:
            nonlocal drawn, logged
            if is_due := time.monotonic() > drawn + _REDRAW_SECONDS:
                drawn = time.monotonic()
            bar.update(task.id, advance=made, description=one_line(name), refresh=is_due)
            is_tenth = task.completed * 10 // steps > (task.completed - made) * 10 // steps
            if (
                is_shown
                and bar.disable
                and is_tenth
                and (task.finished or time.monotonic() > logged + _LOG_SECONDS)
            ):
                logged = time.monotonic()
                left = (task.elapsed or 0) * (steps / task.completed - 1)
                print(f"{task.percentage:3.0f}%  {left:.0f} s left  {one_line(name)}", file=sys.stderr)

        yield step


def search_progress(runs: int) -> AbstractContextManager[Callable[[str], None]]:
    """Of a search through stored runs, which shows only when they are many."""
    return progress(runs, is_shown=runs > _RUNS_WORTH_A_BAR)


def write_json(path: Path | None, report: object) -> None:
    write_text(path, strict_json(report, indent=2) + "\n")


def write_text(path: Path | None, text: str) -> None:
    if path is None:
        return
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise CommandError(f"cannot write {path} ({error.strerror}): name another file") from error
