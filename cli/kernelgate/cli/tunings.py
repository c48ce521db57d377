"""Checks the file of `--tuning`, and hands it to every worker that the command starts."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import typer

from kernelgate.cli.errors import reporting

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


class Applied(NamedTuple):
    """What came of a tuning file on one device."""

    operations: Sequence[str] = ()
    """Those whose `auto` it changes."""
    warnings: Sequence[str] = ()


def apply(device: "ChosenDevice", operations: "Mapping[str, Operation[Any, Any, Any]]") -> Applied:
    """A file for another device is taken out of force."""
    from kernelgate.planning import tuning

    with reporting(tuning.TuningError):
        if not (found := tuning.named_by(os.environ)):
            return Applied()
        if found.device != device.tuning_name:
            del os.environ[_VARIABLE]
            return Applied(warnings=[found.other_device(device.tuning_name)])
        for operation in operations.values():
            operation.check_rules(found)
    unknown = (name for name in found.operations if name not in operations)
    warnings = [f"{found.path} has rules for {name}, which no plug-in here declares" for name in unknown]
    return Applied(found.operations, warnings)
