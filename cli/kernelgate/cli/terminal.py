"""Prints text and tables. Stored names are data: they never become markup or control codes."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from kernelgate.cli.errors import CommandError

_UNBOUNDED_WIDTH = 1000


def one_line(text: str) -> str:
    return "".join(char if char.isprintable() else " " if char.isspace() else "?" for char in text)


def say(text: str = "") -> None:
    print(one_line(text), flush=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for header in headers:
        table.add_column(Text(one_line(header)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(one_line(str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else _UNBOUNDED_WIDTH).print(table)
    say()


@contextmanager
def progress(steps: int) -> Iterator[Callable[[str], None]]:
    """Yields a function to call after each step, with its name. A log gets a line at each tenth instead."""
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
        *columns, console=console, auto_refresh=False, transient=True, disable=not console.is_terminal,
        speed_estimate_period=3600,
    )  # fmt: skip
    with bar:
        bar.add_task("starting", total=steps)
        (task,) = bar.tasks

        def step(name: str) -> None:
            bar.update(task.id, advance=1, description=one_line(name), refresh=True)
            if bar.disable and task.completed * 10 // steps > (task.completed - 1) * 10 // steps:
                left = (task.elapsed or 0) * (steps / task.completed - 1)
                print(f"{task.percentage:3.0f}%  {left:.0f} s left  {one_line(name)}", file=sys.stderr)

        yield step


def write_json(path: Path | None, report: object) -> None:
    if path is None:
        return
    try:
        path.write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        raise CommandError(f"cannot write {path} ({error.strerror}): name another file") from error
