"""`kernelgate init`."""

from typing import Annotated

import typer

from kernelgate.cli import options


def init(
    pytest: options.Pytest = None,
    google_benchmark: options.GoogleBenchmark = None,
    command: options.Commands = None,
    build: options.BuildCommand = None,
    python: options.Python = None,
    pattern: options.PrintedPatterns = None,
    unit: options.Unit = None,
    install: Annotated[
        str | None,
        typer.Option(
            metavar="REQUIREMENT",
            callback=options.label,
            help="Where the workflow's pip finds kernelgate, such as git+URL@COMMIT. "
            "Default: the repository that this one came from.",
        ),
    ] = None,
) -> None:
    """Find a project's benchmarks, and write its settings and its GitHub workflow.

    It overwrites nothing. The options name benchmarks that it does not find.
    """
    from kernelgate.cli.adopting import adopt

    adopt(options.suite_of(pytest, google_benchmark, command, build, python, pattern, unit), install)
