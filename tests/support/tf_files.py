"""Making TensorFlow's files, and running them with its optimizers off."""

from contextlib import contextmanager

import numpy as np
import tensorflow as tf
from google.protobuf import text_format

v1 = tf.compat.v1
v1.logging.set_verbosity(v1.logging.ERROR)


def graph_def(text):
    return text_format.Parse(text, v1.GraphDef())


def read_graph(path):
    return v1.GraphDef.FromString(path.read_bytes())


def ops_of(graph):
    bodies = (node for function in graph.library.function for node in function.node_def)
    return [node.op for node in (*graph.node, *bodies)]


@contextmanager
def session():
    """A session whose new graph is the default one."""
    config = v1.ConfigProto(allow_soft_placement=True)
    config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default(), v1.Session(config=config) as running:
        yield running


@contextmanager
def old_control_flow():
    """Conds and loops are built from Switch and Merge."""
    v1.disable_control_flow_v2()
    try:
        yield
    finally:
        v1.enable_control_flow_v2()


def run_graph(graph, fetch, feeds=None):
    with session() as running:
        tf.import_graph_def(graph, name="")
        return running.run(fetch, feeds)


def serve(folder, inputs, signature="serving_default", tags=("serve",)):
    """A signature's outputs, by the loader that runs the main graph, as servers do."""
    with session() as running:
        meta = v1.saved_model.loader.load(running, tags, str(folder))
        called = meta.signature_def[signature]
        feeds = {called.inputs[key].name: value for key, value in inputs.items()}
        return running.run({key: info.name for key, info in called.outputs.items()}, feeds)


def save_module(folder, function, spec, **held):
    """A TensorFlow 2 SavedModel that serves `y = function(x)`."""
    module = tf.Module()
    for name, value in held.items():
        setattr(module, name, value)
    module.f = tf.function(lambda x: {"y": function(x)}, input_signature=[spec], autograph=False)
    tf.saved_model.save(module, str(folder), signatures=module.f)
    return folder


def save_session(folder, running, inputs, outputs, **options):
    """A TensorFlow 1 SavedModel."""
    builder = v1.saved_model.Builder(str(folder))
    signatures = {"serving_default": v1.saved_model.predict_signature_def(inputs, outputs)}
    builder.add_meta_graph_and_variables(running, ["serve"], signatures, **options)
    builder.save()
    return folder


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype("float32")


def tree(folder):
    """Every file under `folder`, with its bytes."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
