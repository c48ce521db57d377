"""Writes a model's inventory as a cases file."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from kernelgate.models.calls import Call
from kernelgate.models.inventory import Inventory
from kernelgate.wording import count, one_line

_LONGEST_PART = 30
_SHAPES = {
    "gemm": "matrices, m, n and k",
    "attention": "batch, heads, queries, keys and width",
    "reduce": "the input's, with neighbouring axes merged",
}


def default_name(path: Path) -> str:
    """Most exports are called model.onnx, and lie in a folder of the model's name."""
    folders = (each.name for each in path.absolute().parents if each.name not in ("onnx", "..", ""))
    folder = next(folders, "") if path.stem.startswith("model") else ""
    return "-".join(filter(None, (folder[:_LONGEST_PART], path.stem[:_LONGEST_PART])))


def label_of(name: str, sizes: Mapping[str, int]) -> str:
    """`minilm-b1-s128`, so that files for several sizes can be run together."""
    return one_line("-".join([name, *(f"{dim[0].lower()}{size}" for dim, size in sizes.items())]))


def left_out_lines(inventory: Inventory) -> list[str]:
    return [
        one_line(f"Left out, as {reason}: {', '.join(f'{nodes} {op}' for op, nodes in ops.most_common())}")
        for reason, ops in inventory.left_out.items()
    ]


def summary(inventory: Inventory, label: str, file_name: str, sizes: Mapping[str, int]) -> str:
    calls = sum(map(len, inventory.nodes.values()))
    given = "".join(f", {name}={size}" for name, size in sizes.items())
    return one_line(
        f"{label}: {count(len(inventory.nodes), 'case')} for {count(calls, 'call')} of {file_name}{given}"
    )


def cases_file(inventory: Inventory, label: str, notes: Sequence[str]) -> str:
    lines = [f"# {note}" for note in notes]
    for table, meaning in _SHAPES.items():
        own = [call for call in inventory.nodes if call.table == table]
        if own:
            lines += ["", f"# In {table}, `shape` is {meaning}."]
        for call in sorted(own, key=lambda call: -math.prod(call.shape) * len(inventory.nodes[call])):
            lines += ["", f"[[{table}]]", *_entry(call, inventory.nodes[call], label)]
    return "\n".join(lines) + "\n\n"


def _entry(call: Call, nodes: Sequence[str], label: str) -> Iterator[str]:
    values = {
        "name": "-".join([label, *_name_parts(call)]),
        "model": label,
        "count": len(nodes),
        "source": one_line(nodes[0]) + (f" and {len(nodes) - 1} more" if nodes[1:] else ""),
        "shape": call.shape,
        "dtype": call.dtype,
        **dict(call.keys),
    }
    # For printable text, integers, lists and booleans, JSON is TOML too.
    return (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items())


def _name_parts(call: Call) -> Iterator[str]:
    yield "x".join(map(str, call.shape[call.table == "gemm" and call.shape[0] == 1 :]))
    for key, value in call.keys:
        if value is True:
            yield key
        elif isinstance(value, tuple):
            yield f"{key}{'.'.join(map(str, value))}"
        elif isinstance(value, int):
            yield f"{key}{value}"
        elif key != "call":
            yield value
    if call.dtype != "float32":
        yield call.dtype
