"""Models that the command has rewritten still load, serve, train and convert in TensorFlow."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from support.tf_files import (
    noise,
    old_control_flow,
    ops_of,
    read_graph,
    run_graph,
    save_module,
    save_session,
    serve,
    session,
    tree,
    v1,
)
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

MANUAL = Path(__file__).parents[3] / "docs" / "tensorflow.md"
X = noise(2, 3)


def printed_by(arguments, folder):
    command = [Path(sys.executable).with_name("regraft"), *shlex.split(arguments)]
    return subprocess.check_output(command, cwd=folder, stderr=subprocess.STDOUT, text=True)


def assert_close(got, wanted):
    for pair in zip(tf.nest.flatten(got), tf.nest.flatten(wanted), strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-5, atol=1e-6)


def saved_ops(folder):
    model = SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    return ops_of(model.meta_graphs[0].graph_def)


@tf.custom_gradient
def steep(x):
    return tf.identity(x), lambda gradient: 5 * gradient


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """A folder with a SavedModel of TensorFlow 2, and a checkpoint of TensorFlow 1."""
    folder = tmp_path_factory.mktemp("models")
    w, b = tf.Variable(noise(3, 3)), tf.Variable(noise(3))
    layer = tf.function(lambda x: tf.tanh((x @ w) * 1.0 + b), autograph=False)

    def f(x):
        x = steep(layer(x)) + tf.stop_gradient(layer(x + 0.0))
        _, x = tf.while_loop(lambda i, _: i < 2, lambda i, x: (i + 1, layer(x) / 1.0), (0, x))
        return tf.cond(x[0, 0] > 0, lambda: layer(x), lambda: -(-x) * b)  # noqa: B002

    save_module(folder / "saved_model", f, tf.TensorSpec([2, 3], name="x"), w=w, b=b)

    with session() as running, old_control_flow():
        x = v1.placeholder(tf.float32, [2, 3], name="x")
        w = v1.get_variable("w", initializer=noise(3, 3), use_resource=False)
        b = v1.get_variable("b", initializer=noise(3), use_resource=True)

        def step(i, y):
            y = tf.tanh((y @ w) * (tf.constant(0.5) + 0.5)) + tf.stop_gradient(y * b)
            return i + 1, tf.cond(i > 0, lambda: tf.identity(y + 0.0) + b, lambda: y * 1.0)

        logits = tf.identity(tf.while_loop(lambda i, _: i < 3, step, (0, x))[1], name="logits")
        loss = tf.reduce_sum(logits * logits, name="loss")
        v1.train.MomentumOptimizer(0.01, 0.9).minimize(loss, name="train")
        running.run(v1.global_variables_initializer())
        v1.train.Saver().save(running, str(folder / "model.ckpt"))
        v1.train.write_graph(running.graph, str(folder), "graph.pbtxt")
    return folder


@pytest.fixture(scope="module")
def manual(work):
    """What each command that the manual shows prints, when it is run in `work`."""
    commands = re.findall(r"^regraft (optimize .*)$", MANUAL.read_text(), re.MULTILINE)
    assert len(commands) == 5
    before = tree(work)
    summaries = [printed_by(command, work) for command in commands]
    assert before.items() <= tree(work).items()
    return summaries


def test_a_graph_that_leaves_its_weights_behind_is_warned_of(work, command_line):
    status, _, err = command_line(f"optimize {work}/saved_model --pack prune -o graph.pb")
    assert status == 0 and "no values for its variables; --freeze" in err
    assert not command_line(f"optimize {work}/saved_model --freeze -o graph.pb")[2]


def test_both_programs_of_a_saved_model_are_rewritten(work, manual):
    wanted = serve(work / "saved_model", {"x": X})
    for name in ("smaller_model", "serving_model"):
        assert_close(serve(work / name, {"x": X}), wanted)
        model = tf.saved_model.load(str(work / name))
        assert_close(model.f(X), wanted)
        ops = saved_ops(work / name)
        assert {"RealDiv", "Neg"}.isdisjoint(ops)
        assert len(ops) < len(saved_ops(work / "saved_model"))


def test_a_saved_model_is_fine_tuned_as_before(work, manual, tmp_path):
    def fine_tune(name, x):
        model = tf.saved_model.load(str(work / name))
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model.f(x)["y"] ** 2)
        gradients = tape.gradient(loss, [model.w, model.b])
        model.w.assign_sub(0.1 * gradients[0])
        return model, [*gradients, model.f(x)["y"]]

    model, got = fine_tune("smaller_model", X)
    assert_close(got, fine_tune("saved_model", X)[1])
    tf.saved_model.save(model, str(tmp_path), model.f)
    assert_close(serve(tmp_path, {"x": X})["y"], got[-1])


def test_a_result_converts_to_tflite(work, manual):
    flat = tf.lite.TFLiteConverter.from_saved_model(str(work / "smaller_model")).convert()
    got = tf.lite.Interpreter(model_content=flat).get_signature_runner()(x=X)
    assert_close(got, serve(work / "saved_model", {"x": X}))


def test_a_frozen_model_answers_under_the_names_in_the_summary(work, manual):
    x, y = (re.search(rf"{role}: (\S+)", manual[2])[1] for role in ("feed x", "fetch y"))
    graph = read_graph(work / "model.pb")
    assert_close(run_graph(graph, y, {x: X}), serve(work / "saved_model", {"x": X})["y"])
    assert {"ReadVariableOp", "StopGradient", "StatefulPartitionedCall"}.isdisjoint(ops_of(graph))


def train(work, name):
    """Restore the old checkpoint, take a step, and take new gradients through the loops."""
    with session() as running, old_control_flow():
        saver = v1.train.import_meta_graph(str(work / name))
        saver.restore(running, str(work / "model.ckpt"))
        first = running.run("logits:0", {"x:0": X})
        running.run(v1.get_collection(v1.GraphKeys.TRAIN_OP), {"x:0": X})
        loss = running.graph.get_tensor_by_name("loss:0")
        gradients = tf.gradients(loss, v1.trainable_variables())
        return first, running.run([v1.global_variables(), gradients], {"x:0": X})


def test_a_meta_graph_restores_and_trains_as_before(work, manual):
    printed_by("optimize model.ckpt.meta --fetch logits --fetch loss -o smaller.meta", work)
    assert (work / "smaller.meta").stat().st_size < (work / "model.ckpt.meta").stat().st_size
    wanted = train(work, "model.ckpt.meta")
    assert_close(train(work, "smaller.meta"), wanted)
    assert_close(run_graph(read_graph(work / "frozen.pb"), "logits:0", {"x:0": X}), wanted[0])


@pytest.mark.parametrize("resource", [False, True])
def test_a_write_is_no_obstacle_once_its_branch_is_off(tmp_path, command_line, resource):
    with session() as running, old_control_flow():
        x, training = v1.placeholder(tf.float32, name="x"), v1.placeholder(tf.bool, [], "training")
        mean = v1.get_variable("mean", initializer=2.0, use_resource=resource)
        y = tf.subtract(x, tf.cond(training, lambda: v1.assign(mean, x) + 0, lambda: mean + 0), "y")
        running.run(mean.initializer)
        save_session(tmp_path / "model", running, {"x": x}, {"y": y})
    command_line.refuses("optimize model --freeze -o a.pb", "writes variable `mean`")
    assert command_line("optimize model --freeze --set training=false -o a.pb")[0] == 0
    assert run_graph(read_graph(tmp_path / "a.pb"), "y:0", {"x:0": 5}) == 3


def test_a_table_survives_in_a_saved_model_and_can_be_cut_from_a_frozen_one(tmp_path, command_line):
    with session() as running:
        x = v1.placeholder(tf.string, [1], name="x")
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1]), 0)
        rows = v1.get_variable("rows", initializer=[10.0, 20.0])
        y = tf.gather(rows, tf.identity(table.lookup(x), name="ids"), name="y")
        running.run(rows.initializer)
        save_session(
            tmp_path / "model", running, {"x": x}, {"y": y}, main_op=v1.tables_initializer()
        )
    assert command_line("optimize model -o out")[0] == 0
    assert serve(tmp_path / "out", {"x": ["a"]})["y"] == 20
    command_line.refuses("optimize model --freeze -o a.pb", "is filled by")
    assert command_line("optimize model --freeze --input ids -o a.pb")[0] == 0
    assert run_graph(read_graph(tmp_path / "a.pb"), y.name, {"ids:0": [1]}) == 20
