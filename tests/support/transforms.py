"""Building small graphs, and comparing what TensorFlow makes of them before and after a pack."""

import numpy as np
import tensorflow as tf
from support.tf_files import run_graph, v1


def random(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def build(function, *arrays, unknown=()):
    """The graph of `y = function(x0, x1, ...)`, and its feeds. `unknown` axes have no size."""
    with tf.Graph().as_default() as graph:
        inputs = []
        for number, array in enumerate(arrays):
            shape = [None if axis in unknown else size for axis, size in enumerate(array.shape)]
            inputs.append(v1.placeholder(array.dtype, shape, name=f"x{number}"))
        tf.identity(function(*inputs), name="y")
    return graph.as_graph_def(), {x.name: array for x, array in zip(inputs, arrays, strict=True)}


def answer(graph, feeds, node="y"):
    return run_graph(graph, f"{node}:0", feeds)


def assert_near(got, want, tolerance):
    """Equal but for `tolerance` of the largest finite value."""
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    largest = np.abs(want[np.isfinite(want)]).max(initial=0)
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * float(largest))
