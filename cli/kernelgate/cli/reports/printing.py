"""Renders a report's blocks in the terminal."""

from collections.abc import Iterable
from typing import Any

from kernelgate.cli.terminal import print_table, say
from kernelgate.reports.document import (
    Block,
    NumberedList,
    PageOnly,
    Subheading,
    Table,
    Verbatim,
    left_out,
    plain,
)
from kernelgate.wording import one_line


def print_blocks(blocks: Iterable[Block]) -> None:
    for block in blocks:
        match block:
            case Table():
                _print_table(block)
            case Verbatim():
                # The bar keeps a log's lines from being taken for a CI runner's commands.
                margin = "  " if block.is_command else "| "
                print(*(margin + one_line(line) for line in block.text.splitlines()), "", sep="\n")
            case NumberedList():
                for number, each in enumerate(block.items, 1):
                    say(f"{number}. {plain(each)}")
                say()
            case Subheading():
                say(f"{plain(block.text)}:")
                say()
            case PageOnly():
                pass
            case _:
                say(plain(block.text))
                say()


def _print_table(table: Table[Any]) -> None:
    if not table.items:
        return
    headers, rows = table.cells(table.items[: table.limit])
    say(f"{table.title}:")
    # Where a table is split for width, a case needs its suite and variant beside it.
    keys = len({"suite", "case", "variant"} & set(list(headers)[:3])) or 1
    print_table(list(map(plain, headers.values())), (map(plain, row) for row in rows), keys)
    if len(table.items) > len(rows):
        say(left_out(len(table.items) - len(rows)))
        say()
