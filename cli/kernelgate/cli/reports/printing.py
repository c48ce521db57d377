"""Prints a report's blocks, and the results that have no time."""

from collections.abc import Iterable, Sequence

from kernelgate.analysis.phrases import one_line
from kernelgate.cli.terminal import print_table, say
from kernelgate.reports.document import Block, Table, Verbatim, left_out, plain
from kernelgate.store.records import Measurement

_REASON_LENGTH = 300


def print_blocks(blocks: Sequence[Block]) -> None:
    for block in blocks:
        match block:
            case Table():
                say(f"{block.title}:")
                print_table(
                    list(map(plain, block.headers)),
                    ([plain(cell) for cell in row] for row in block.rows[: block.limit]),
                )
                if len(block.rows) > block.limit:
                    say(left_out(len(block.rows) - block.limit))
                    say()
            case Verbatim():
                # The bar keeps a log's lines from being taken for a CI runner's commands.
                margin = "  " if block.is_command else "| "
                print(*(margin + one_line(line) for line in block.text.splitlines()), "", sep="\n")
            case _:
                say(plain(block.text))
                say()


def print_absences(measurements: Iterable[Measurement]) -> None:
    """A line for each variant and reason that it has no time."""
    groups: dict[tuple[str, str, str], list[str]] = {}
    for each in measurements:
        if each.status != "ok":
            key = (each.status, str(each.params.get("variant", each.benchmark)), each.reason or "")
            groups.setdefault(key, []).append(
                ", ".join(str(v) for k, v in each.params.items() if k != "variant")
            )
    for (status, variant, reason), cases in groups.items():
        named = ", ".join(filter(None, dict.fromkeys(cases)))
        say(f"{status}: {variant}{named and f' on {named}'}: {reason[:_REASON_LENGTH]}")
    if groups:
        say()
