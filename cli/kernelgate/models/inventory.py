"""Goes through a model's nodes, and merges and counts the calls that the suites can measure."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import onnx

from kernelgate.models import attention, calls
from kernelgate.models.calls import Call, LeftOutError
from kernelgate.models.dims import open_dims
from kernelgate.models.errors import ModelError
from kernelgate.models.inference import VIEWS, Inference, inner_nodes, op_of
from kernelgate.wording import listed

_READERS = {
    "MatMul": calls.product,
    "Gemm": calls.product,
    "Attention": attention.fused,
    **dict.fromkeys(calls.REDUCTIONS, calls.reduction),
}
_NO_SUITE = "no suite measures it"


@dataclass
class Inventory:
    """The calls of a model that the suites can measure, and the nodes that they cannot."""

    nodes: dict[Call, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The name of each node that makes the call."""
    left_out: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """The operators, by the reason."""


def take_inventory(model: onnx.ModelProto, sizes: Mapping[str, int]) -> Inventory:
    """Views, and work on constants alone, cost a runtime nothing and are passed over."""
    tensors, inventory, needs = Inference(model, sizes), Inventory(), set[str]()
    blocks = {id(block.nodes[-1]): block for block in attention.blocks(tensors)}
    absorbed = {id(node) for block in blocks.values() for node in block.nodes}
    for node in tensors.nodes:
        op = op_of(node)
        if id(node) in blocks:
            inventory.nodes[blocks[id(node)].call].append(node.name or op)
        if (
            id(node) in absorbed
            or op in VIEWS
            or all(tensors[name].is_constant for name in node.output if name)
        ):
            continue
        if inner := [op_of(each) for each in inner_nodes(node) if op_of(each) in _READERS]:
            inventory.left_out[f"it is inside {op}, where data decides how often it runs"].update(inner)
            needs.update(tensors[node.input[0]].needs if op == "If" else ())
        try:
            if op not in _READERS:
                raise LeftOutError(_NO_SUITE)
            calls.require_floats(node, tensors)
            call = _READERS[op](node, tensors)
            inventory.nodes[call].append(node.name or op)
        except LeftOutError as error:
            inventory.left_out[str(error)][op] += 1
            needs.update(error.needs)
    if missing := [name for name in open_dims(model.graph) if name in needs]:
        flags = " ".join(f"--dim {shlex.quote(f'{name}=SIZE')}" for name in missing)
        raise ModelError(f"{listed(missing)} still need{'s' * (len(missing) == 1)} a value: add {flags}")
    inventory.left_out = dict(sorted(inventory.left_out.items(), key=lambda item: item[0] == _NO_SUITE))
    return inventory
