"""The pack `lint` on whole models."""

import jax
import pytest
import tensorflow as tf
from support import listings, tf_files
from support.tf_files import v1

import regraft


def warnings(model, rules="lint", **choices):
    result = regraft.optimize(model, rules, **choices)
    if rules == "lint":
        assert {event.event for event in result.journal} <= {"warn"}
    return [event.rule.removeprefix("lint.") for event in result.journal.warnings]


def graph(function):
    with tf.Graph().as_default() as made:
        tf.identity(function(v1.placeholder(tf.float32, [1, 2, 2, 1], name="x")), name="y")
    return regraft.load(made.as_graph_def())


def pinned(x):
    with tf.device("/gpu:0"):
        return -x


@pytest.mark.parametrize(
    ("function", "rule"),
    [
        (lambda x: v1.nn.fused_batch_norm(x, [1.0], [0.0])[0], "training_batch_norm"),
        (lambda x: tf.nn.dropout(x, 0.2), "live_dropout"),
        (lambda x: v1.py_func(abs, [x], tf.float32), "python_call"),
        (lambda x: tf.io.read_file("vocabulary.txt"), "file_access"),
        (pinned, "pinned_device"),
    ],
)
def test_each_warns_once_and_only_of_what_is_fetched(function, rule):
    assert warnings(graph(function)) == [rule]
    assert warnings(graph(function), fetch="x") == []


def test_a_huge_constant():
    model = graph(lambda x: x + tf_files.noise(100))
    assert warnings(model) == []
    assert warnings(model, params={"huge_constant_bytes": 399}) == ["huge_constant"]


def test_an_unknown_op(tmp_path):
    path = listings.write(tmp_path / "g.pbtxt", "x = Placeholder [2]\ny = Homemade x")
    assert warnings(path) == ["unknown_op"]
    module = "HloModule m\nENTRY e { x = f32[] parameter(0)\nROOT y = f32[] homemade(x) }"
    (tmp_path / "m.hlo").write_text(module)
    assert warnings(tmp_path / "m.hlo") == ["unknown_op"]


def test_it_sees_what_other_packs_leave():
    assert warnings(graph(lambda x: tf.nn.dropout(x, 0.2)), ["lint", "strip"]) == []


def test_a_saved_model_is_judged_by_what_it_serves(tmp_path):
    spec = tf.TensorSpec([2])
    train = tf.function(lambda x: tf.nn.dropout(x, 0.2), input_signature=[spec], autograph=False)
    held = {"train": train, "weights": tf.Variable([1.0])}
    assert warnings(tf_files.save_module(tmp_path / "clean", tf.exp, spec, **held)) == []
    assert warnings(tf_files.save_module(tmp_path / "live", train, spec, **held)) == [
        "live_dropout"
    ]


def test_a_callback_from_jax(tmp_path):
    def function(x):
        return jax.pure_callback(abs, jax.ShapeDtypeStruct((), "float32"), x)

    (tmp_path / "m.hlo").write_text(jax.jit(function).lower(1.0).as_text("hlo"))
    assert "python_call" in warnings(tmp_path / "m.hlo")
