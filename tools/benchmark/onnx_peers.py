"""What the benchmark asks of ONNX's tools, each in a process of its own. It prints JSON.

python tools/benchmark/onnx_peers.py onnxslim|onnxsim|onnxscript|onnxruntime MODEL.onnx OUT.onnx
python tools/benchmark/onnx_peers.py count MODEL.onnx ...
"""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path


def count(*paths):
    """The nodes of each model, with those of its subgraphs and functions, less constants."""
    import onnx

    def nodes_in(graph):
        held = (attribute for node in graph.node for attribute in node.attribute)
        own = sum(node.op_type != "Constant" for node in graph.node)
        return own + sum(nodes_in(attribute.g) for attribute in held if attribute.HasField("g"))

    return [sum(map(nodes_in, (m.graph, *m.functions))) for m in map(onnx.load, paths)]


def onnxslim(source, target):
    from onnxslim import slim

    Path(target).write_bytes(slim(source).SerializeToString())


def onnxsim(source, target):
    from onnxsim import simplify

    Path(target).write_bytes(simplify(source)[0].SerializeToString())


def onnxscript(source, target):
    from onnxscript import ir, optimizer

    ir.save(optimizer.optimize(ir.load(source)), target)


def onnxruntime(source, target):
    """At its basic level, whose result still runs anywhere."""
    from onnxruntime import GraphOptimizationLevel, InferenceSession, SessionOptions

    options = SessionOptions()
    options.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = target
    InferenceSession(source, options)


SIMPLIFIERS = ("onnxslim", "onnxsim", "onnxscript")
PEERS = (*SIMPLIFIERS, "onnxruntime")

if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        answer = globals()[sys.argv[1]](*sys.argv[2:])
    print(json.dumps(answer or {}))
