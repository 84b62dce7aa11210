"""What `regraft show MODEL` says."""

from pathlib import Path

import numpy as np
import tensorflow as tf
from support import auditing, tf_files

from regraft import dialects
from regraft.audit.overview import overview
from regraft.cli.overview import text


def test_a_training_graph(tmp_path):
    with tf.Graph().as_default() as graph:
        x = tf_files.v1.placeholder(tf.float32, [None, 3], name="x")
        weights = tf_files.v1.Variable(np.eye(3, 4, dtype="f"), name="w", use_resource=False)
        tf.reshape(x @ weights, [-1, 2, 2], name="y")
        tf_files.v1.assign_add(weights, weights, name="step")
        tf.constant(7, name="unused")
    (tmp_path / "g.pb").write_bytes(graph.as_graph_def().SerializeToString())
    facts = overview(dialects.read(tmp_path / "g.pb"))
    assert (facts["inputs"], facts["outputs"]) == ({"x": "f32[?, 3]"}, {"y": "f32[?, 2, 2]"})
    assert facts["ops"]["Const"] == 3
    assert facts["largest_constants"][0] == {
        "name": "w/initial_value",
        "type": "f32[3, 4]",
        "bytes": 48,
    }
    assert "params    12 in 1 constant, 12 in 1 variable" in text(facts)


def test_a_saved_model_shows_its_signature(tmp_path):
    folder = tf_files.save_module(
        tmp_path / "m", lambda x: tf.argmax(x, 1), tf.TensorSpec([None, 5])
    )
    facts = overview(dialects.read(folder))
    ends = facts["signatures"]["serving_default"]
    assert (ends["inputs"]["x"]["type"], ends["outputs"]["y"]["type"]) == ("f32[?, 5]", "i64[?]")
    assert "signature serving_default" in text(facts)


def test_a_module_shows_the_parts_of_its_tuples(tmp_path):
    path = Path(tmp_path, "m.hlo")
    path.write_text(auditing.CALLS)
    facts = overview(dialects.read(path))
    assert facts["inputs"] == {"pair{0}": "f32[2]", "pair{1}": "i32[]"}
    assert facts["outputs"] == {"out{0}": "f32[2]", "out{1}": "i32[]"}
    assert facts["functions"] == 2
