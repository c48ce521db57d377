"""Small ONNX models, and the cases that kernelgate finds in them."""

import itertools
import tomllib

import numpy as np
import onnx
from onnx import helper, numpy_helper
from typer.testing import CliRunner

from kernelgate.cli.main import app


class Model:
    """`model.MatMul(a, b)` adds that node, and gives its output. Other values become constants."""

    def __init__(self, opset=17, dtype=np.float32):
        self.opset, self.dtype = opset, np.dtype(dtype)
        self.nodes, self.inputs, self.initializers, self.noted, self.functions = [], [], [], [], []
        self._names = (f"t{number}" for number in itertools.count())

    def input(self, *shape, name=None, dtype=None):
        code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype or self.dtype))
        self.inputs.append(helper.make_tensor_value_info(name or next(self._names), code, shape))
        return self.inputs[-1].name

    def weights(self, *shape):
        return self.constant(np.ones(shape, self.dtype))

    def constant(self, value):
        array = np.asarray(value, self.dtype if isinstance(value, float) else None)
        self.initializers.append(numpy_helper.from_array(array, next(self._names)))
        return self.initializers[-1].name

    def __getattr__(self, op):
        def add(*inputs, **attributes):
            names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
            self.nodes.append(helper.make_node(op, names, [next(self._names)], **attributes))
            return self.nodes[-1].output[0]

        return add

    def ort(self, op, *inputs, outputs=1, **attributes):
        """Adds one of onnxruntime's own operators, and gives its output, or a list of several."""
        getattr(self, op)(*inputs, domain="com.microsoft", **attributes)
        names = self.nodes[-1].output
        names.extend(next(self._names) for _ in range(outputs - 1))
        return list(names) if outputs > 1 else names[0]

    def branch(self, build):
        outer, self.nodes = self.nodes, []
        output = onnx.ValueInfoProto(name=build())
        inner, self.nodes = self.nodes, outer
        return helper.make_graph(inner, "branch", [], [output])

    def save(self, path, **options):
        output = onnx.ValueInfoProto(name=self.nodes[-1].output[0])
        graph = helper.make_graph(
            self.nodes, "model", self.inputs, [output], self.initializers, value_info=self.noted
        )
        versions = {"": self.opset, "vendor": 1, "com.microsoft": 1}
        opsets = [helper.make_opsetid(*each) for each in versions.items()]
        onnx.save(helper.make_model(graph, opset_imports=opsets, functions=self.functions), path, **options)
        return path


def encoder(layers, hidden, heads):
    """A BERT as PyTorch exports it at opset 11, where the graph itself works out every size."""
    m = Model(opset=11)
    ids, mask = (m.input("batch_size", "sequence_length", dtype=np.int64) for _ in range(2))

    def size(x, axis):
        return m.Unsqueeze(m.Gather(m.Shape(x), axis), axes=[0])

    def shaped(x, *last):
        return m.Reshape(x, m.Concat(size(x, 0), size(x, 1), list(last), axis=0))

    def normalised(x):
        centred = m.Sub(x, m.ReduceMean(x, axes=[-1]))
        return m.Div(centred, m.Sqrt(m.ReduceMean(m.Pow(centred, 2.0), axes=[-1])))

    def linear(x, k, n):
        return m.Add(m.weights(n), m.MatMul(x, m.weights(k, n)))

    positions = m.Slice(np.arange(512)[None], [0], size(ids, 1), [1])
    x = normalised(m.Add(m.Gather(m.weights(99, hidden), ids), m.Gather(m.weights(512, hidden), positions)))
    bias = m.Mul(m.Sub(1.0, m.Cast(m.Unsqueeze(mask, axes=[1, 2]), to=onnx.TensorProto.FLOAT)), -1e9)
    for _ in range(layers):
        q, k, v = (
            m.Transpose(shaped(linear(x, hidden, hidden), heads, hidden // heads), perm=order)
            for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
        )
        mixed = m.MatMul(m.Softmax(m.Add(m.Div(m.MatMul(q, k), 4.0), bias), axis=3), v)
        x = normalised(
            m.Add(x, linear(shaped(m.Transpose(mixed, perm=[0, 2, 1, 3]), hidden), hidden, hidden))
        )
        x = normalised(m.Add(x, linear(m.Erf(linear(x, hidden, 4 * hidden)), 4 * hidden, hidden)))
    return m


def write_cases(path, *options):
    """The file, and the lines on standard error. In this process, since starting one takes seconds."""
    done = CliRunner().invoke(app, ["cases", str(path), *options], standalone_mode=False)
    if done.exception:
        raise done.exception
    return done.stdout, done.stderr.splitlines()


def found_in(text):
    """Each case's table, shape and count, then its other values that bear on the work."""
    said = ("name", "model", "source", "shape", "count", "call")
    return sorted(
        (
            table,
            each["shape"],
            each["count"],
            *(
                key if value is True else value
                for key, value in each.items()
                if key not in said and value != "float32"
            ),
        )
        for table, entries in tomllib.loads(text).items()
        if table != "model"
        for each in entries
    )
