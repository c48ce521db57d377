"""`kernelgate cases`."""

import importlib.util
import sys
from pathlib import Path
from typing import Annotated

import typer

from kernelgate.cli import options
from kernelgate.cli.errors import CommandError, reporting

_LONGEST_NAME = 60


def cases(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL.onnx", help="The model. Its external weights are not read.")
    ],
    dim: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=SIZE",
            help="The size of a dynamic dimension. The start of its name will do. May be repeated.",
        ),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option(
            "--name",
            metavar="NAME",
            callback=options.label,
            help="The model's name in reports. Default: the file's name.",
        ),
    ] = None,
) -> None:
    """Write the shapes of an ONNX model as a cases file.

    The file goes to standard output. It holds the model's products, reductions and attention.
    """
    if importlib.util.find_spec("onnx") is None:
        raise CommandError("reading a model needs onnx: pip install onnx")
    if name and len(name) > _LONGEST_NAME:
        raise CommandError(f"--name has {len(name)} characters; the limit is {_LONGEST_NAME}")
    from kernelgate.models import dims, writing
    from kernelgate.models.errors import ModelError
    from kernelgate.models.inventory import take_inventory
    from kernelgate.models.loading import load_model

    with reporting(ModelError):
        loaded = load_model(model)
        sizes = dims.read_dims(dim or (), dims.open_dims(loaded.graph))
        inventory = take_inventory(loaded, sizes)
    label, left_out = (
        writing.label_of(name or writing.default_name(model), sizes),
        writing.left_out_lines(inventory),
    )
    if not inventory.nodes:
        raise CommandError(". ".join([f"{model} gives no case", *left_out]))
    notes = [
        writing.summary(inventory, label, model.name, sizes),
        *writing.coverage_lines(inventory),
        *left_out,
    ]
    sys.stdout.buffer.write(writing.cases_file(inventory, label, notes).encode())
    print(*notes, sep="\n", file=sys.stderr)
