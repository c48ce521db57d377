"""Writes a model's inventory as a cases file."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from kernelgate.models.calls import Call
from kernelgate.models.errors import IN_EXTERNAL_DATA
from kernelgate.models.inventory import Inventory
from kernelgate.wording import count, listed, one_line
from kernelgate.wording.flop_shares import NAMED_PARTS, NOT_TIME, flop_share

_LONGEST_PART = 30
_LONGEST_OPERATOR = 100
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
    lines = [f"Left out, as {reason}: {_tally(ops)}" for reason, ops in inventory.left_out.items()]
    if inventory.lacks_external_data or any(IN_EXTERNAL_DATA in reason for reason in inventory.left_out):
        lines.append(
            "Some sizes are in the model's external data, which is never read. To keep them in the file, "
            "use onnx.load, then onnx.save with save_as_external_data=True and size_threshold=1024"
        )
    return list(map(one_line, lines))


def coverage_lines(inventory: Inventory) -> list[str]:
    total, uncounted = inventory.flops, inventory.uncounted
    whole = f"the {total:,} FLOPs that could be counted" if uncounted else f"the model's {total:,} FLOPs"
    lines = [f"The cases hold {flop_share(inventory.covered_flops, total)} of {whole}. {NOT_TIME}"]
    if largest := inventory.left_out_flops.most_common(NAMED_PARTS):
        parts = [f"{part} ({flop_share(flops, total)})" for part, flops in largest]
        lines.append(f"The largest parts left out: {listed(parts)}")
    if uncounted:
        lines.append(f"Not counted, so the true share may be far lower: {_tally(uncounted)}")
    return list(map(one_line, lines))


def _tally(ops: Counter[str]) -> str:
    return ", ".join(f"{nodes} {op}" for op, nodes in ops.most_common())


def summary(inventory: Inventory, label: str, file_name: str, sizes: Mapping[str, int]) -> str:
    given = "".join(f", {name}={size}" for name, size in sizes.items())
    cases, calls = count(len(inventory.nodes), "case"), count(inventory.calls, "call")
    return one_line(f"{label}: {cases} for {calls} of {file_name}{given}")


def cases_file(inventory: Inventory, label: str, notes: Sequence[str]) -> str:
    lines = [f"# {note}" for note in notes]
    lines += ["", "[[model]]", *_model_entry(inventory, label)]
    for table, meaning in _SHAPES.items():
        own = [call for call in inventory.nodes if call.table == table]
        if own:
            lines += ["", f"# In {table}, `shape` is {meaning}."]
        for call in sorted(own, key=lambda call: -math.prod(call.shape) * len(inventory.nodes[call])):
            lines += ["", f"[[{table}]]", *_entry(call, inventory.nodes[call], label)]
    return "\n".join(lines) + "\n\n"


def _model_entry(inventory: Inventory, label: str) -> Iterator[str]:
    yield f"name = {_toml(label)}"
    yield f"calls = {inventory.calls}"
    yield f"flops = {inventory.flops:_}"
    yield f"covered_flops = {inventory.covered_flops:_}"
    for key, amounts in (
        ("left_out_flops", inventory.left_out_flops),
        ("uncounted_nodes", inventory.uncounted),
    ):
        printable = Counter[str]()
        for name, amount in amounts.items():
            printable[one_line(name).strip()[:_LONGEST_OPERATOR] or "?"] += amount
        yield from (f"{key}.{_toml(name)} = {amount:_}" for name, amount in printable.most_common())


def _toml(value: object) -> str:
    """For printable text, integers, lists and booleans, JSON is TOML too."""
    return json.dumps(value, ensure_ascii=False)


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
    return (f"{key} = {_toml(value)}" for key, value in values.items())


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
