"""Writes the manual's page of commands and options from the code: `make reference`."""

from collections.abc import Iterator
from enum import Enum
from typing import Any

import typer.main

from kernelgate.cli.table import GROUPS, Command, make_app

_OPENING = """# Commands and options

`make reference` writes this page from the code. `kernelgate COMMAND -h` prints the same, and
`kernelgate --version` the version."""


def reference_page() -> str:
    commands: Any = typer.main.get_command(make_app())
    sections = [_OPENING]
    for title, group in GROUPS.items():
        sections.append(f"## {title}")
        sections += ["\n\n".join(_section(each, commands.commands[each.name])) for each in group]
    return "\n\n".join(sections) + "\n"


def _section(command: Command, parsed: Any) -> Iterator[str]:
    yield f"### {command.name}"
    yield parsed.help.strip()
    yield f"```sh\nkernelgate {command.name} {command.example}\n```"
    rows = (f"| `{_spelling(each)}` | {_meaning(each)} |" for each in parsed.params)
    yield "\n".join(["| Argument or option | Meaning |", "|---|---|", *rows])


def _spelling(param: Any) -> str:
    if param.param_type_name == "argument":
        said = param.metavar if param.required else f"[{param.metavar}]"
    elif param.is_flag:
        said = " / ".join((*param.opts, *param.secondary_opts))
    else:
        said = f"{param.opts[0]} {param.metavar}"
    return str(said).replace("|", r"\|")


def _meaning(param: Any) -> str:
    default = param.default.value if isinstance(param.default, Enum) else param.default
    defaults = [f"`${param.envvar}`"] if param.envvar else []
    if default not in (None, False):
        defaults.append(f"`{default}`")
    said = [param.help]
    if param.max is not None:
        said.append(f"From {param.min:,} to {param.max:,}.")
    if defaults:
        said.append(f"Default: {', or else '.join(defaults)}.")
    return " ".join(said)


if __name__ == "__main__":
    print(reference_page(), end="")
