"""Goes through a model's nodes: merges the calls that the suites can measure, and counts the rest's FLOPs."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import onnx

from kernelgate.models import attention, calls, products
from kernelgate.models.calls import Call
from kernelgate.models.dims import open_dims
from kernelgate.models.errors import IN_EXTERNAL_DATA, MALFORMED, LeftOutError, ModelError
from kernelgate.models.flops import flops_of
from kernelgate.models.inference import VIEWS, Inference
from kernelgate.models.nodes import ORT, inner_nodes, op_of, ort_ops
from kernelgate.wording import listed

_MATMULS = ("MatMul", "Gemm", *ort_ops("FusedMatMul FusedGemm GemmFastGelu"))
_READERS = {
    **dict.fromkeys(_MATMULS, (products.of_matmul,)),
    **dict.fromkeys(("Conv", ORT + "FusedConv"), (products.of_convolution,)),
    **dict.fromkeys(("Attention", *ort_ops("MultiHeadAttention GroupQueryAttention")), (attention.fused,)),
    **dict.fromkeys(calls.REDUCTIONS, (calls.reduction,)),
    "Einsum": (products.of_einsum,),
    ORT + "Attention": (products.of_matmul, attention.fused),
}
_QUANTISED = (
    *("ConvInteger", "MatMulInteger", "QLinearConv", "QLinearMatMul"),
    *ort_ops("DynamicQuantizeMatMul MatMulIntegerToFloat MatMulNBits QAttention"),
)
_NO_SUITE = "no suite measures it"
_MISFIT = "its inputs or attributes do not fit its operator"


@dataclass
class Inventory:
    """The calls of a model that the suites can measure, and the nodes that they cannot."""

    nodes: dict[Call, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The name of each node that makes the call."""
    left_out: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """The operators, by the reason."""
    left_out_flops: Counter[str] = field(default_factory=Counter)
    """By operator."""
    uncounted: Counter[str] = field(default_factory=Counter)
    """The nodes whose FLOPs are unknown, by operator."""
    lacks_external_data: bool = False
    """Whether a shape is unknown because external data is not read."""

    @property
    def calls(self) -> int:
        return sum(map(len, self.nodes.values()))

    @property
    def covered_flops(self) -> int:
        return sum(call.flops * len(nodes) for call, nodes in self.nodes.items())

    @property
    def flops(self) -> int:
        """Of all the nodes that could be counted."""
        return self.covered_flops + self.left_out_flops.total()


def take_inventory(model: onnx.ModelProto, sizes: Mapping[str, int]) -> Inventory:
    """Views, and work on constants alone, cost a runtime nothing and are passed over."""
    tensors, inventory = Inference(model, sizes), Inventory()
    blocks = {id(block.nodes[-1]): block for block in attention.blocks(tensors)}
    absorbed = {id(node) for block in blocks.values() for node in block.nodes}
    absorbed |= set(map(id, _transposes_read_in_place(tensors)))
    for node in tensors.nodes:
        if id(node) in blocks:
            inventory.nodes[blocks[id(node)].call].append(node.name or op_of(node))
        if not (id(node) in absorbed or op_of(node) in VIEWS or _is_free(node, tensors)):
            _add(node, tensors, inventory)
    if inventory.uncounted:
        _require_sizes(model, sizes)
    inventory.left_out = dict(sorted(inventory.left_out.items(), key=lambda item: item[0] == _NO_SUITE))
    return inventory


def _is_free(node: onnx.NodeProto, tensors: Inference) -> bool:
    """A runtime folds constants, unless they follow an open dimension. Arithmetic on sizes is trifling."""
    outputs = (tensors[name] for name in node.output if name)
    return all(each.is_constant and (each.holds_sizes or not each.is_dynamic) for each in outputs)


def _add(node: onnx.NodeProto, tensors: Inference, inventory: Inventory) -> None:
    op, covered = op_of(node), 0
    if inner := [op_of(each) for each in inner_nodes(node) if op_of(each) in _READERS]:
        decider = IN_EXTERNAL_DATA if op == "If" and tensors[node.input[0]].is_external else "data"
        inventory.left_out[f"it is inside {op}, where {decider} decides how often it runs"].update(inner)
    try:
        if op not in _READERS:
            raise LeftOutError(calls.QUANTISED if op in _QUANTISED else _NO_SUITE)
        calls.require_floats(node, tensors)
        for reader in _READERS[op]:
            call = reader(node, tensors)
            inventory.nodes[call].append(node.name or op)
            covered += call.flops
        part = f"{op}'s elementwise steps"
    except (LeftOutError, *MALFORMED) as error:
        inventory.left_out[str(error) if isinstance(error, LeftOutError) else _MISFIT][op] += 1
        part = op
    if (flops := flops_of(node, tensors)) is None:
        inventory.uncounted[op] += 1
        causes = (tensors[name].cause or "" for name in node.output)
        inventory.lacks_external_data |= any(IN_EXTERNAL_DATA in cause for cause in causes)
    elif flops > covered:
        inventory.left_out_flops[part] += flops - covered


def _transposes_read_in_place(tensors: Inference) -> Iterator[onnx.NodeProto]:
    copied = {
        name
        for node in tensors.nodes
        for name in node.input[2 if op_of(node) in (*_MATMULS, "Einsum") else 0 :]
    }
    read = {name for node in tensors.nodes for name in node.input}
    return (tensors.makers[name] for name in read - copied if products.is_swapped(name, tensors))


def _require_sizes(model: onnx.ModelProto, sizes: Mapping[str, int]) -> None:
    """Names every open dimension, since one unknown size hides which others the later nodes need."""
    if missing := [name for name in open_dims(model.graph) if name not in sizes]:
        flags = " ".join(f"--dim {shlex.quote(f'{name}=SIZE')}" for name in missing)
        raise ModelError(f"{listed(missing)} still need{'s' * (len(missing) == 1)} a value: add {flags}")
