"""Graphs of any size, in three shapes that are awkward for an optimizer.

python tools/benchmark/shapes.py SHAPE NODES FILE.pb
"""

import json
import sys
from pathlib import Path

from regraft.dialects.tf import protos

FLOAT = {"type": 1}


class Graph:
    def __init__(self):
        self.message = protos.message("GraphDef")(versions={"producer": 1205})
        self.nodes = self.message.node
        vector = {"shape": {"dim": [{"size": 4}]}}
        self.nodes.add(name="x", op="Placeholder", attr={"dtype": FLOAT, "shape": vector})

    def __call__(self, op, *inputs, **attrs):
        typed = {"dtype" if op == "Const" else "T": FLOAT, **attrs}
        return self.nodes.add(name=f"n{len(self.nodes)}", op=op, input=inputs, attr=typed).name

    def number(self, value):
        return self("Const", value={"tensor": {"dtype": FLOAT["type"], "float_val": [value]}})


def layers(op, nodes):
    """A deep chain of blocks. Each holds a constant to fold, a product with ones, and twins."""
    value = "x"
    for block in range(1, nodes // 10 + 1):
        weight = op("AddV2", op.number(0.5), op.number(1 / block))
        masked = op("Identity", op("Mul", value, op("OnesLike", value)))
        value = op("Mul", op("AddV2", op("Tanh", masked), op("Tanh", masked)), weight)
    return value


def fan(op, nodes):
    """One value has a third of all nodes as its users, and one node has as many inputs."""
    count = nodes // 3
    products = [op("Mul", op("Identity", "x"), op.number(at % 1000)) for at in range(count)]
    return op("AddN", *products, N={"i": count})


def nest(op, nodes):
    """A run of negations, in which each rewrite brings the next to light."""
    value = "x"
    for _ in range(nodes - 2):
        value = op("Neg", value)
    return value


SHAPES = {shape.__name__: shape for shape in (layers, fan, nest)}

if __name__ == "__main__":
    graph, path = Graph(), Path(sys.argv[3])
    result = graph("Identity", SHAPES[sys.argv[1]](graph, int(sys.argv[2])))
    path.write_bytes(graph.message.SerializeToString())
    path.with_suffix(".json").write_text(json.dumps({"fetch": [result], "setup": []}))
