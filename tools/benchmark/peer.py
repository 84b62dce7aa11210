"""What the benchmark asks of TensorFlow, each in a process of its own. It prints JSON.

python tools/benchmark/peer.py grappler MODEL.pb OUT.pb
python tools/benchmark/peer.py latency MODEL.pb OPTIMIZED.pb ...
"""

import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.python.grappler.tf_optimizer import OptimizeGraph

v1 = tf.compat.v1
ROUNDS = 40


def grappler(ends, source, target):
    """The seconds that it takes, less the import. Passes that serve one device are left out."""
    started = time.perf_counter()
    model = v1.MetaGraphDef()
    model.graph_def.ParseFromString(source.read_bytes())
    model.collection_def["train_op"].node_list.value[:] = ["x", *ends["fetch"], *ends["setup"]]
    passes = {"remapping": "OFF", "layout_optimizer": "OFF", "memory_optimization": "NO_MEM_OPT"}
    config = v1.ConfigProto(graph_options={"rewrite_options": {"min_graph_nodes": -1, **passes}})
    target.write_bytes(OptimizeGraph(config, model).SerializeToString())
    return time.perf_counter() - started


def latency(ends, *paths):
    """For each graph, its ops and the median seconds of a run. The graphs take turns."""
    options = {"rewrite_options": {"disable_meta_optimizer": True}}
    config = v1.ConfigProto(graph_options={"optimizer_options": {"opt_level": "L0"}, **options})
    feed = {"x:0": np.random.default_rng(0).uniform(0, 2, ends["shape"]).astype(ends["dtype"])}
    fetch = [name if name == "train" else f"{name}:0" for name in ends["fetch"]]
    sessions, ops = [], []
    for path in paths:
        message = v1.GraphDef.FromString(path.read_bytes())
        nodes = [*message.node, *(n for f in message.library.function for n in f.node_def)]
        ops.append(sum(node.op not in ("Const", "Placeholder") for node in nodes))
        with tf.Graph().as_default():
            tf.import_graph_def(message, name="")
            sessions.append(v1.Session(config=config))
        sessions[-1].run(ends["setup"])
    seconds = [[] for _ in paths]
    for _ in range(ROUNDS):
        for session, taken in zip(sessions, seconds, strict=True):
            started = time.perf_counter()
            session.run(fetch, feed)
            taken.append(time.perf_counter() - started)
    return {"ops": ops, "seconds": list(map(statistics.median, seconds))}


if __name__ == "__main__":
    job, files = {"grappler": grappler, "latency": latency}[sys.argv[1]], [*map(Path, sys.argv[2:])]
    print(json.dumps(job(json.loads(files[0].with_suffix(".json").read_text()), *files)))
