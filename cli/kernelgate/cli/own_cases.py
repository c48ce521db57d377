"""Hands the files of `--cases` to every worker that the command starts."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

import typer

from kernelgate.cli.errors import CommandError

_MOST_COPIED_BYTES = 1 << 21  # Enough for the suites to see that a file is past their limit.


def hand_to_workers(context: typer.Context, paths: list[Path] | None) -> list[Path] | None:
    """As copies, so that a pipe will do, and an edit during the run changes nothing."""
    if not paths:
        return None
    folder = context.with_resource(tempfile.TemporaryDirectory(prefix="kernelgate-"))
    copies = [Path(folder, str(at), path.name.replace(os.pathsep, "_")) for at, path in enumerate(paths)]
    for path, copy in zip(paths, copies, strict=True):
        try:
            with path.open("rb") as file:
                content = file.read(_MOST_COPIED_BYTES)
        except OSError as error:
            raise CommandError(f"cannot read {path} ({error.strerror}): give --cases a TOML file") from error
        if path.suffix.lower() == ".onnx":
            raise CommandError(
                f"{path} is a model: write its cases with `kernelgate cases`, and give that file"
            )
        copy.parent.mkdir()
        copy.write_bytes(content)
    os.environ["KERNELGATE_CASES"] = os.pathsep.join(map(str, copies))
    context.call_on_close(lambda: os.environ.pop("KERNELGATE_CASES"))
    return paths


def check(paths: Sequence[Path], plugins: Sequence[Path]) -> None:
    """For a command that builds before it lists the suites, and would take a wrong file for a broken side."""
    if not paths:
        return
    from kernelgate.cli.measuring import listing_side
    from kernelgate.harness.sources.registry import built_in_source
    from kernelgate.harness.workflows.run import list_cases

    # A plug-in of two other folders is not here to say which tables it adds.
    if all(each.is_file() for each in plugins):
        list_cases(built_in_source(), listing_side(plugins))
