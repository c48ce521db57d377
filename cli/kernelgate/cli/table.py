"""The table of commands: their groups, their examples, and the help that lists them."""

import re
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperCommand, TyperGroup

from kernelgate.cli.commands import (
    bisect,
    cases,
    changes,
    claims,
    compare,
    dashboard,
    devices,
    export,
    gate,
    init,
    listing,
    merge,
    nightly,
    peers,
    run,
    tune,
    variants,
)

_HELP_COLUMNS = 100


class Command(NamedTuple):
    """One command, and arguments that show its use."""

    name: str
    function: Callable[..., None]
    example: str


GROUPS = {
    "Find the fastest variant": (
        Command("run", run.run, "--quick"),
        Command("variants", variants.variants, "--bench reduce --baseline tree"),
        Command("tune", tune.tune, "--bench gemm --budget 300 --output tuning.txt"),
        Command("list", listing.listing, "gemm"),
        Command("cases", cases.cases, "model.onnx --dim batch=1 > cases.toml"),
        Command("peers", peers.peers, "--quick --bench gemm"),
        Command("claims", claims.claims, "--markdown claims.md"),
        Command("devices", devices.devices, "--device cpu"),
    ),
    "Check a change": (
        Command("init", init.init, "--command 'build/driver --size 1024' --build make"),
        Command("gate", gate.gate, "main --threshold 2%"),
        Command("compare", compare.compare, "v1.2 main"),
    ),
    "Follow a branch": (
        Command("nightly", nightly.nightly, "main --budget 1800"),
        Command("changes", changes.changes, "--open"),
        Command("bisect", bisect.bisect, "v1.2 main --bench parsing"),
    ),
    "Browse and move results": (
        Command("dashboard", dashboard.dashboard, "--port 8600"),
        Command("export", export.export, "--format json > results.json"),
        Command("import", merge.merge, ".asv/results --repo ."),
    ),
}


class _GroupedCommands(TyperGroup):
    """Lists the commands under their groups' titles."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, commands in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [
                        (each.name.ljust(width), self.commands[each.name].get_short_help_str(_HELP_COLUMNS))
                        for each in commands
                    ]
                )


class _PlainCommand(TyperCommand):
    """Its help names arguments as the manual does, without Typer's braces and types."""

    def get_help(self, ctx: Any) -> str:
        text = re.sub(r"\{([A-Z]\S*)\}", r"\1", super().get_help(ctx))
        text = re.sub(r"(\d+)<=x<=(\d+)", r"\1 to \2", text)
        return re.sub(r" <[\w\[\]]+>", lambda found: " " * len(found[0]), text)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"kernelgate {version('kernelgate')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Says which variant of a kernel is fastest, and whether a change slows a project down."""


def make_app() -> typer.Typer:
    app = typer.Typer(
        cls=_GroupedCommands,
        callback=_root,
        epilog="Start with `kernelgate run --quick`. `kernelgate COMMAND -h` gives options and an example.",
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": _HELP_COLUMNS},
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for command in (each for commands in GROUPS.values() for each in commands):
        # The backspace keeps the lines from being wrapped.
        app.command(
            command.name,
            cls=_PlainCommand,
            epilog=f"\b\nExample: kernelgate {command.name} {command.example}",
        )(command.function)
    return app
