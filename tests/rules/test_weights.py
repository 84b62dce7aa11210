"""The packs `quantize_weights` and `round_weights`."""

import zlib

import numpy as np
import pytest
import tensorflow as tf
from support.tf_files import ops_of
from support.transforms import answer, build, random

import regraft

WEIGHTS = {
    "mixed": random(64, 64),
    "positive": random(64, 64) ** 2 + 3,
    "negative": -(random(64, 64) ** 2) - 3,
    "symmetric": np.clip(random(64, 64), -1, 1),  # Zero is half way between two even levels.
    "tiny": random(64, 64) * np.float32(1e-30),
    "depthwise": random(5, 5, 64, 1),
}


def holding(weights):
    return build(lambda: tf.constant(weights))[0]


@pytest.mark.parametrize("kind", WEIGHTS)
def test_a_quantized_weight_moves_by_half_a_step(kind):
    weights = WEIGHTS[kind]
    graph = holding(weights)
    result = regraft.optimize(graph, "quantize_weights")
    step = np.ptp([0, weights.min(), weights.max()]) / 255
    assert np.abs(answer(result, {}) - weights).max() <= 0.5001 * step
    assert result.ByteSize() < graph.ByteSize() / 4 + 500


@pytest.mark.parametrize(("kind", "axis"), [("mixed", 1), ("depthwise", 2)])
def test_each_channel_may_have_its_own_step(kind, axis):
    channels = np.moveaxis(WEIGHTS[kind], axis, -1) * np.logspace(-6, 0, 64, dtype="f")
    channels[..., 0] = 7
    graph = holding(np.moveaxis(channels, -1, axis))
    chosen = {"per_channel": True, "minimum_size": 64}
    result = regraft.optimize(graph, "quantize_weights", params=chosen)
    errors = np.abs(np.moveaxis(answer(result, {}), axis, -1) - channels).reshape(-1, 64)
    assert (errors.max(0) <= 0.501 * np.ptp(channels.reshape(-1, 64), axis=0) / 255).all()
    assert ops_of(result).count("Dequantize") == 1


@pytest.mark.parametrize("pack", ["quantize_weights", "round_weights"])
@pytest.mark.parametrize(
    "kept",
    [random(15), np.ones(2000, "f"), np.arange(2000), np.append(random(2000), np.float32(-np.inf))],
    ids=["small", "splat", "integer", "infinite"],
)
def test_what_is_no_weight_stays(pack, kept):
    graph = holding(kept)
    assert regraft.optimize(graph, pack) == graph


@pytest.mark.parametrize("pack", ["quantize_weights", "round_weights"])
def test_the_statistics_of_a_batch_norm_stay(pack):
    def norm(x):
        vectors = map(tf.identity, random(4, 2000) ** 2)
        return tf.compat.v1.nn.fused_batch_norm(x, *vectors, is_training=False)[0]

    graph, _ = build(norm, random(1, 1, 1, 2000))
    assert regraft.optimize(graph, pack) == graph


def test_a_fed_constant_stays():
    graph = holding(WEIGHTS["mixed"])
    assert regraft.optimize(graph, "quantize_weights", feed="Const") == graph


def test_weights_are_quantized_after_they_are_folded():
    graph, _ = build(lambda x: x @ (tf.constant(random(40, 40)) * 2), random(1, 40))
    result = regraft.optimize(graph, ["quantize_weights", "default", "lower"])
    assert set(ops_of(result)) == {"Placeholder", "Const", "Dequantize", "MatMul", "Identity"}


@pytest.mark.parametrize("steps", [2, 16, 256])
@pytest.mark.parametrize("kind", ["mixed", "negative"])
def test_rounded_weights_take_few_values_and_compress(kind, steps):
    weights = WEIGHTS[kind]
    graph = holding(weights)
    result = regraft.optimize(graph, "round_weights", params={"num_steps": steps})
    rounded = answer(result, {})
    assert len(np.unique(rounded[rounded != 0])) <= steps
    assert np.abs(rounded - weights).max() <= 0.5001 * np.ptp(weights) / (steps - 1)
    assert len(zlib.compress(result.SerializeToString())) < 0.45 * graph.ByteSize()
    assert regraft.optimize(result, "round_weights", params={"num_steps": steps}) == result
