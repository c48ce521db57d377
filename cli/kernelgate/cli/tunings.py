"""Checks the file of `--tuning`, and hands it to every worker that the command starts."""

import os
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from kernelgate.cli.errors import reporting
from kernelgate.wording import one_line

if TYPE_CHECKING:
    from kernelgate.harness.provenance import ChosenDevice
    from kernelgate.planning import Operation

_VARIABLE = "KERNELGATE_TUNING"


def hand_to_workers(context: typer.Context, path: Path | None) -> Path | None:
    """As a copy, so that an edit during the run changes nothing."""
    if path is None:
        return None
    from kernelgate.planning import tuning

    with reporting(tuning.TuningError):
        tuning.read_tuning(path)
    copy = Path(context.with_resource(tempfile.TemporaryDirectory(prefix="kernelgate-")), path.name)
    copy.write_bytes(path.read_bytes())
    before = os.environ.get(_VARIABLE)
    os.environ[_VARIABLE] = str(copy)
    context.call_on_close(
        lambda: os.environ.update({_VARIABLE: before}) if before else os.environ.pop(_VARIABLE, None)
    )
    return path


def apply(device: "ChosenDevice", operations: "Mapping[str, Operation[Any, Any, Any]]") -> list[str]:
    """The operations whose `auto` the file changes. One for another device is taken out of force."""
    from dataclasses import replace

    from kernelgate.planning import tuning

    if not (path := os.environ.get(_VARIABLE)):
        return []
    with reporting(tuning.TuningError):
        found = replace(tuning.read_tuning(Path(path)), path=Path(path).name)
        if found.device != device.tuning_name:
            print(one_line(f"{found.other_device(device.tuning_name)}."), file=sys.stderr)
            del os.environ[_VARIABLE]
            return []
        for name in found.operations:
            if name in operations:
                operations[name].check_rules(found)
            else:
                print(
                    f"Warning: {found.path} has rules for {name}, which no plug-in here declares.",
                    file=sys.stderr,
                )
    return found.operations
