"""ONNX graphs of any size: those of shapes.py, a transformer, and one of subgraphs and calls.

python tools/benchmark/onnx_shapes.py SHAPE NODES FILE.onnx
"""

import json
import random
import sys
from itertools import count
from pathlib import Path

from regraft.dialects.onnx.protos import MESSAGES

FLOAT, INT64, BOOL = 1, 7, 9
NAMES = map("n{}".format, count())


def info(name, dtype=FLOAT, dims=({"dim_param": "n"}, {"dim_value": 4})):
    return {"name": name, "type": {"tensor_type": {"elem_type": dtype, "shape": {"dim": dims}}}}


def integer(name, value):
    return [{"name": name, "type": "INT", "i": value}]


class Graph:
    def __init__(self):
        self.message = MESSAGES["GraphProto"](name="graph")

    def __call__(self, op, *inputs, **fields):
        return self.message.node.add(
            op_type=op, input=inputs, output=[next(NAMES)], **fields
        ).output[0]

    def constant(self, **fields):
        return self.message.initializer.add(name=next(NAMES), **fields).name

    def number(self, value):
        return self.constant(data_type=FLOAT, float_data=[value])

    def branch(self, condition, *bodies):
        """Each body is given a graph to fill, and tells its result."""
        graphs = []
        for name, body in zip(("then_branch", "else_branch"), bodies, strict=True):
            inner = Graph()
            inner.message.output.add(**info(body(inner)))
            graphs.append({"name": name, "type": "GRAPH", "g": inner.message})
        return self("If", condition, attribute=graphs)


def layers(op, nodes):
    """A deep chain of blocks. Each holds a constant to fold, a product with one, and twins."""
    value = "x"
    for block in range(1, nodes // 10 + 1):
        weight = op("Add", op.number(0.5), op.number(1 / block))
        masked = op("Identity", op("Mul", value, op.number(1)))
        value = op("Mul", op("Add", op("Tanh", masked), op("Tanh", masked)), weight)
    return value


def fan(op, nodes):
    """One value has a third of all nodes as its users, and one node has as many inputs."""
    products = [op("Mul", op("Identity", "x"), op.number(at % 1000)) for at in range(nodes // 3)]
    return op("Sum", *products)


def nest(op, nodes):
    """A run of negations, in which each rewrite brings the next to light."""
    value = "x"
    for _ in range(nodes - 2):
        value = op("Neg", value)
    return value


def branches(op, nodes):
    """A chain of Ifs. Each holds one that is decided, and a call with an attribute to bind."""

    def block(x):
        def decided(op):
            truth = op("Less", op.number(0), op.number(1))
            return op.branch(
                truth, lambda op: op("Tanh", op("Identity", x)), lambda op: op("Neg", x)
            )

        slope = {"name": "slope", "type": "FLOAT", "f": 0.5}
        return op.branch("p", decided, lambda op: op("Leaky", x, domain="local", attribute=[slope]))

    value = "x"
    for _ in range(nodes // 9):
        value = block(value)
    return value


def attention(op, nodes):
    """A deep transformer. Its rewrites have several roots, or take sizes from other values."""
    rng = random.Random(0)

    def heads(x):
        numbers = [rng.uniform(-1, 1) for _ in range(16)]
        y = op("MatMul", x, op.constant(data_type=FLOAT, dims=[4, 4], float_data=numbers))
        rows = op("Shape", y, attribute=integer("end", 1))
        rest = op.constant(data_type=INT64, dims=[2], int64_data=[2, 2])
        return op("Reshape", y, op("Concat", rows, rest, attribute=integer("axis", 0)))

    value = "x"
    for _ in range(nodes // 24):
        scores = op("Softmax", op("MatMul", heads(value), heads(value)))
        mixed = op("MatMul", scores, heads(value))
        value = op("Add", value, op("Reshape", mixed, op("Shape", value)))
    return value


SHAPES = {shape.__name__: shape for shape in (layers, fan, nest, branches, attention)}

if __name__ == "__main__":
    graph, path = Graph(), Path(sys.argv[3])
    result = graph("Identity", SHAPES[sys.argv[1]](graph, int(sys.argv[2])))
    graph.message.MergeFrom(
        type(graph.message)(input=[info("x"), info("p", BOOL, ())], output=[info(result)])
    )
    imports = [{"version": 18}, {"domain": "local", "version": 1}]
    model = MESSAGES["ModelProto"](ir_version=8, opset_import=imports, graph=graph.message)
    leaky = model.functions.add(domain="local", name="Leaky", opset_import=imports[:1])
    leaky.MergeFrom(type(leaky)(input=["x"], output=["y"], attribute=["slope"]))
    node = leaky.node.add(op_type="LeakyRelu", input=["x"], output=["y"])
    node.attribute.add(name="alpha", ref_attr_name="slope", type="FLOAT")
    path.write_bytes(model.SerializeToString())
    path.with_suffix(".json").write_text(json.dumps({"fetch": [], "setup": []}))
