"""Finds every tensor's shape, by onnx's inference for one node after another.

Exporters compute sizes in the graph, which onnx's pass over a whole model follows only in part, and not at
all before opset 13. So each node whose inputs are small and known is also evaluated, by onnx's reference.
"""

import contextlib
import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper, shape_inference
from onnx.reference import ReferenceEvaluator

from kernelgate.models import ort_shapes
from kernelgate.models.dims import declared_dims, filled
from kernelgate.models.errors import IN_EXTERNAL_DATA, LeftOutError
from kernelgate.models.loading import MOST_FOLDED_ELEMENTS
from kernelgate.models.nodes import attribute, inner_nodes, op_of, subgraphs
from kernelgate.models.tensors import Tensor

VIEWS = frozenset(("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Dropout"))
# A runtime moves a DequantizeLinear past these.
_MOVES = VIEWS | {"Transpose", "Cast", "CastLike", "Slice", "Split", "Gather", "Concat", "Expand", "Tile"}
_SHAPED_BY_DATA = ("Compress", "NonMaxSuppression", "NonZero", "Unique", "Loop")


class Inference:
    """The types and constants of a model's values, for given sizes of its dimensions."""

    def __init__(self, model: onnx.ModelProto, sizes: Mapping[str, int]) -> None:
        self._model, self._sizes = model, sizes
        self.opsets = {
            "" if each.domain == "ai.onnx" else each.domain: each.version for each in model.opset_import
        }
        self.nodes: list[onnx.NodeProto] = []
        """In order. An `If` whose condition is known stands as the branch that it takes."""
        self._tensors: dict[str, Tensor] = {}
        for value in model.graph.input:
            tensor = self._declared(value)
            needs = frozenset(
                dim for dim in filled(declared_dims(value) or (), sizes) if isinstance(dim, str)
            )
            has_rank = tensor.dims is not None
            cause = None if has_rank else f"the input {value.name} has no shape"
            is_dynamic = Tensor(value.type).shape is None
            self._tensors[value.name] = replace(tensor, needs=needs, cause=cause, is_dynamic=is_dynamic)
        self._walk(model.graph)
        self.makers = {name: node for node in self.nodes for name in node.output if name}

    def __getitem__(self, name: str) -> Tensor:
        return self._tensors.get(name) or Tensor(cause=f"no earlier node makes {name}")

    def _declared(self, value: onnx.ValueInfoProto) -> Tensor:
        if (dims := declared_dims(value)) is None:
            return Tensor(value.type)
        return Tensor(
            helper.make_tensor_type_proto(value.type.tensor_type.elem_type, filled(dims, self._sizes))
        )

    def _walk(self, graph: onnx.GraphProto) -> None:
        self._tensors |= {each.name: _constant(each) for each in graph.initializer}
        declared = {each.name: each for each in (*graph.value_info, *graph.output)}
        for node in graph.node:
            if op_of(node) == "If" and (condition := self[node.input[0]].value) is not None:
                self._walk(branch := attribute(node, "then_branch" if condition.all() else "else_branch"))
                self._tensors |= {
                    name: self[each.name] for name, each in zip(node.output, branch.output, strict=False)
                }
                continue
            self.nodes.append(node)
            is_quantised = node.op_type == "DequantizeLinear" or (
                op_of(node) in _MOVES and any(self[name].is_quantised for name in node.input)
            )
            for name, tensor in self._outputs(node).items():
                # What the exporter noted may be of its own example, so it counts only where we cannot tell.
                if tensor.shape is None and not (tensor.needs or tensor.misfits) and name in declared:
                    noted = self._declared(declared[name])
                    tensor = tensor if noted.shape is None else replace(tensor, type=noted.type, cause=None)
                self._tensors[name] = replace(tensor, is_quantised=is_quantised)

    def _outputs(self, node: onnx.NodeProto) -> dict[str, Tensor]:
        op, names = op_of(node), list(filter(None, node.output))
        if op == "Constant" and (value := attribute(node, "value")) is not None:
            return dict.fromkeys(names, _constant(value))
        given = {name: self[name] for name in filter(None, node.input)}
        given |= {
            name: self[name] for inner in inner_nodes(node) for name in inner.input if name in self._tensors
        }
        cause = next((each.cause for each in given.values() if each.cause), None)
        misfits = any(each.misfits for each in given.values())
        is_fused = op in ort_shapes.RULES or op in ort_shapes.STANDARD_FORMS
        if not (is_fused or onnx.defs.has(node.op_type, "" if op == node.op_type else node.domain)):
            cause = cause or f"onnx does not know {op}"
        try:
            types = self._types(node, given)
        except LeftOutError as error:
            types, cause = {}, cause or str(error)
        except (
            shape_inference.InferenceError,
            onnx.checker.ValidationError,
            ValueError,
            RuntimeError,
        ) as error:
            misfits |= all(each.shape is not None for each in given.values())
            types, cause = {}, cause or f"{_described(node, given)} cannot run ({_first_fault(error)})"
        tensors = {name: Tensor(types.get(name, onnx.TypeProto())) for name in names}
        values = self._values(node, given, tensors)
        is_constant = all(each.is_constant for each in given.values()) and not op.startswith("Random")
        needs = frozenset[str]().union(*(each.needs for each in given.values()))
        unread = [each for each in given.values() if each.value is None]
        is_external = bool(unread) and all(each.is_external for each in unread)
        is_blocked = op not in _SHAPED_BY_DATA and any(each.is_external for each in unread)
        lacking = IN_EXTERNAL_DATA if is_blocked else "values that the file does not hold"

        def finished(name: str, tensor: Tensor) -> Tensor:
            if name in values:
                return _known(values[name])
            if tensor.shape is not None:
                # Integers may be sizes on their way to a Reshape.
                own = needs if tensor.dtype in ("int64", "int32", "bool") or op == "Cast" else frozenset()
                return replace(tensor, is_constant=is_constant, needs=own, is_external=is_external)
            unknown = cause or f"the shape that {op} gives depends on {lacking}"
            return replace(tensor, is_constant=is_constant, needs=needs, cause=unknown, misfits=misfits)

        is_dynamic = any(each.is_dynamic for each in given.values())
        return {name: replace(finished(name, each), is_dynamic=is_dynamic) for name, each in tensors.items()}

    def _types(self, node: onnx.NodeProto, given: Mapping[str, Tensor]) -> dict[str, onnx.TypeProto]:
        """Through a model of one node, since `infer_node_outputs` skips operators that are functions."""
        op = op_of(node)
        if op in ort_shapes.RULES and not (op == "LayerNormalization" and self.opsets[""] >= 17):
            return ort_shapes.output_types(node, self)
        if op in ort_shapes.STANDARD_FORMS:
            fused, node = node, helper.make_node(ort_shapes.STANDARD_FORMS[op], node.input[:3], node.output)
            node.attribute.extend(each for each in fused.attribute if not each.name.startswith("activation"))
        inputs = [
            helper.make_value_info(name, each.type) for name, each in given.items() if each.value is None
        ]
        known = [
            numpy_helper.from_array(each.value, name)
            for name, each in given.items()
            if each.value is not None
        ]
        model = helper.make_model(
            helper.make_graph([node], "one", inputs, [], known), opset_imports=self._model.opset_import
        )
        inferred = shape_inference.infer_shapes(model, strict_mode=True).graph.value_info
        if op == "Reshape" and inferred:
            # onnx does not check this, and exporters do leave their example's sizes in a Reshape.
            before, after = given[node.input[0]].shape, Tensor(inferred[0].type).shape
            if before and after and math.prod(before) != math.prod(after):
                raise ValueError(f"{list(before)} to {list(after)}: the model may be fixed to other sizes")
        return {each.name: each.type for each in inferred}

    def _values(
        self, node: onnx.NodeProto, given: Mapping[str, Tensor], outputs: Mapping[str, Tensor]
    ) -> dict[str, NDArray[Any]]:
        feeds = {name: each.value for name, each in given.items()}
        if op_of(node) in ("Shape", "Size"):
            feeds = {
                name: None if each.shape is None else _stand_in(each.shape) for name, each in given.items()
            }
        is_small = all(
            each.shape is not None and math.prod(each.shape) <= MOST_FOLDED_ELEMENTS
            for each in outputs.values()
        )
        if (
            not is_small
            or any(each is None for each in feeds.values())
            or any(subgraphs(node))
            or node.op_type.startswith("Random")
        ):
            return {}
        untyped = [[onnx.ValueInfoProto(name=name) for name in side] for side in (feeds, outputs)]
        graph = helper.make_graph([node], "one", untyped[0], untyped[1])
        # The reference lacks some operators and dtypes, and raises anything. Those values stay unknown.
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            results = ReferenceEvaluator(graph, opsets=self.opsets).run(None, feeds)
            return dict(zip(outputs, map(np.asarray, results), strict=True))
        return {}


def _described(node: onnx.NodeProto, given: Mapping[str, Tensor]) -> str:
    shapes = " and ".join(str(list(each.dims or ())) for each in given.values())
    return f"{node.name or op_of(node)} on {shapes}"


def _first_fault(error: Exception) -> str:
    return str(error).strip().splitlines()[0].rpartition("Error] ")[2]


def _stand_in(shape: tuple[int, ...]) -> NDArray[Any] | None:
    """It takes no memory."""
    return np.broadcast_to(False, shape) if math.prod(shape) < 2**63 else None


def _known(value: NDArray[Any]) -> Tensor:
    code = helper.np_dtype_to_tensor_dtype(value.dtype)
    return Tensor(helper.make_tensor_type_proto(code, value.shape), value, is_constant=True)


def _constant(stored: onnx.TensorProto) -> Tensor:
    is_small = math.prod(stored.dims) <= MOST_FOLDED_ELEMENTS
    is_external = is_small and stored.data_location == onnx.TensorProto.EXTERNAL
    value = None
    with contextlib.suppress(ValueError, TypeError):  # Some tools strip the values, and keep the rest.
        value = numpy_helper.to_array(stored) if is_small and not is_external else None
    declared = helper.make_tensor_type_proto(stored.data_type, stored.dims)
    return Tensor(declared, value, is_constant=True, is_external=is_external)
