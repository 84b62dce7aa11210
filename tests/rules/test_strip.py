"""The pack `strip`, on what TensorFlow and Keras emit."""

from contextlib import nullcontext

import keras
import numpy as np
import pytest
import tensorflow as tf
from support.tf_files import old_control_flow, ops_of, v1
from support.transforms import answer, assert_near, build, random

import regraft

X, W = random(4, 6), random(6, 6)
STRIP = regraft.load_rules("strip")
TOGETHER = regraft.load_rules("inference", "strip")


def floored_dropout(x, keep, scope="dropout"):
    """As TensorFlow wrote it up to 1.13."""
    with tf.name_scope(scope):
        return v1.div(x, keep) * tf.floor(keep + tf.random.uniform(tf.shape(x)))


def masked_dropout(x, rate, scope="dropout"):
    """As TensorFlow wrote it from 1.14 to 2.8."""
    with tf.name_scope(scope):
        mask = tf.random.uniform(tf.shape(x)) >= rate
        return x * (1 / (1 - rate)) * tf.cast(mask, x.dtype)


def in_keras(layer):
    return lambda x, _: layer()(x, training=True)


DROPOUTS = {
    "floored": lambda x, _: floored_dropout(x, tf.constant(0.7)),
    "floored, fed": floored_dropout,
    "masked": lambda x, _: masked_dropout(x, tf.constant(0.3)),
    "masked, fed": masked_dropout,
    "tf.nn": lambda x, _: tf.nn.dropout(x, 0.3),
    "tf.nn, fed": tf.nn.dropout,
    "tf.nn, by row": lambda x, _: tf.nn.dropout(x, 0.3, noise_shape=[4, 1]),
    "tf.nn, half": lambda x, _: tf.cast(tf.nn.dropout(tf.cast(x, tf.half), 0.3), x.dtype),
    "keep_prob": lambda x, keep: v1.nn.dropout(x, keep_prob=keep),
    "stateless": lambda x, _: tf.nn.experimental.stateless_dropout(x, 0.3, [1, 2]),
    "in a function": lambda x, _: tf.function(lambda x: tf.nn.dropout(x, 0.3), autograph=False)(x),
    "Dropout": in_keras(lambda: keras.layers.Dropout(0.3)),
    "GaussianDropout": in_keras(lambda: keras.layers.GaussianDropout(0.3)),
    "GaussianNoise": in_keras(lambda: keras.layers.GaussianNoise(0.3)),
}


def random_ops(graph):
    return [op for op in ops_of(graph) if "Random" in op]


@pytest.mark.parametrize("rules", [STRIP, TOGETHER], ids=["alone", "with inference"])
@pytest.mark.parametrize("form", DROPOUTS)
def test_dropout_goes(form, rules):
    graph, feeds = build(lambda x, p: DROPOUTS[form](x @ W, p), X, np.array(0.4, "f"))
    result = regraft.optimize(graph, rules, fetch="y", feed=list(feeds))
    assert random_ops(graph) and not random_ops(result)
    assert_near(answer(result, feeds), X @ W, 2e-3 if "half" in form else 1e-6)


@pytest.mark.parametrize("dropout", [floored_dropout, masked_dropout])
def test_dropout_goes_whatever_its_name(dropout):
    graph, feeds = build(lambda x: dropout(x, tf.constant(0.3), "regularize"), X)
    np.testing.assert_array_equal(answer(regraft.optimize(graph, STRIP), feeds), X)


def test_a_random_mask_that_is_no_dropout_stays():
    graph, _ = build(lambda x: tf.where(tf.random.uniform([4, 6]) >= 0.3, 2 * x, 0), X)
    assert random_ops(regraft.optimize(graph, STRIP))


def checked(x):
    checks = [tf.debugging.assert_positive(x), tf.print(x), tf.debugging.assert_rank(x, 2)]
    with tf.control_dependencies(checks):
        x = v1.Print(tf.debugging.check_numerics(x / 0, "x"), [x])
    return tf.ensure_shape(x, [4, 6])


@pytest.mark.parametrize("form", ["If", "Switch", "function"])
def test_checks_and_prints_go_with_all_that_they_computed(form):
    function = tf.function(checked, autograph=False) if form == "function" else checked
    with old_control_flow() if form == "Switch" else nullcontext():
        graph, feeds = build(function, X, unknown=(0,))
    with pytest.raises(tf.errors.InvalidArgumentError):
        answer(graph, feeds)
    result = regraft.optimize(graph, ["inline", STRIP], fetch="y")
    assert set(ops_of(result)) == {"Placeholder", "Const", "RealDiv", "Identity"}
    np.testing.assert_array_equal(answer(result, feeds), np.sign(X) * np.inf)


def test_gradient_markers_go():
    @tf.custom_gradient
    def doubled(x):
        return 2 * x, lambda gradient: gradient

    def marked(x):
        with v1.get_default_graph().gradient_override_map({"Sign": "Identity"}):
            return doubled(tf.sign(tf.raw_ops.PreventGradient(input=tf.stop_gradient(x))))

    graph, feeds = build(marked, X)
    result = regraft.optimize(graph, STRIP, fetch="y")
    assert set(ops_of(result)) == {"Placeholder", "Const", "Sign", "Mul", "Identity"}
    assert not any("_gradient_op_type" in node.attr for node in result.node)
    np.testing.assert_array_equal(answer(result, feeds), 2 * np.sign(X))


def test_devices_and_colocation_go():
    def placed(x):
        with tf.device("/job:worker/device:GPU:3"):
            count = v1.Variable(1.0, use_resource=False)
            y = tf.exp(x)
        with v1.colocate_with(y):
            return -y + v1.assign(count, 2.0)

    graph, feeds = build(placed, X)
    result = regraft.optimize(graph, STRIP, fetch="y")
    assert not any(node.device or "_class" in node.attr for node in result.node)
    assert_near(answer(result, feeds), 2 - np.exp(X), 1e-6)
