"""What the table cannot show: what is answered, what is refused, and how much room it takes."""

import tracemalloc

import numpy as np
import pytest
import tensorflow as tf
from support.claims import unoptimized_session
from support.op_table import TABLE
from support.op_table.answers import evaluate, wrong
from support.op_table.samples import Sample, f, i, long, real, s

from regraft.dialects.tf import formats, kernels
from regraft.ir.dtypes import BF16, F16, I32
from regraft.ir.tensor import Tensor
from regraft.ir.walk import in_execution_order

HUGE = 2**20  # along each of two axes
LOWEST = -(2**31)


def ones(*shape):
    return Tensor.of(np.float32(1)).reshaped(shape)


@pytest.fixture
def little_memory():
    kernels.kernel_names()
    tracemalloc.start()
    yield
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**20


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        (Sample.of("AddV2", i(2**31 - 1), i(1)), i(LOWEST)),
        (Sample.of("Div", i([-7, 7]), i([2, -2])), i([-3, -3])),
        (Sample.of("FloorDiv", i([-7, 7]), i([2, -2])), i([-4, -4])),
        (Sample.of("Mod", i(-7), i(2)), i(-1)),
        (Sample.of("Mean", i([-7, 0]), i(0)), i(-3)),
        (Sample.of("Round", real([0.5, 1.5, -2.5])), real([0, 2, -2])),
        (Sample.of("Cast", real([-1.9, 1.9]), DstT=I32), i([-1, 1])),
        (Sample.of("Cast", real(65520), DstT=F16), np.float16(np.inf)),
        (Sample.of("Cast", real(257), DstT=BF16), np.array(256, BF16.numpy)),
        (Sample.of("Mul", real(1e-40), real(1e30)), real(0)),
        (Sample.of("Cumprod", real([1e-30, 1e-10, 1e30]), i(0)), real([1e-30, 0, 0])),
        (Sample.of("Max", f(0), i(0)), real(-np.inf)),
        (Sample.of("Min", i([]), i(0)), i(2**31 - 1)),
        (Sample.of("Sum", ones(5000), i(0)), real(5000)),
        (Sample.of("Prod", f(0), i(0)), real(1)),
        (Sample.of("Add", s(b"a"), s([b"b", b""])), s([b"ab", b"a"])),
    ],
    ids=lambda value: getattr(value, "op", ""),
)
def test_answers_follow_tensorflow_and_not_numpy(sample, expected):
    assert evaluate(sample) == sample.run() == [Tensor.of(expected)]


@pytest.mark.parametrize(
    "sample",
    [
        Sample.of("FloorDiv", i(1), i(0)),
        Sample.of("Pow", i(2), i(-1)),
        Sample.of("Assert", False, [f()]),
        Sample.of("GatherV2", f(3), i(-1), i(0)),
        Sample.of("Reshape", f(6), i([4, -1])),
        Sample.of("CheckNumerics", real(np.nan), message=""),
    ],
    ids=lambda sample: sample.op,
)
def test_an_op_that_raises_has_no_answer(sample):
    assert sample.run() is None
    assert evaluate(sample, certain=False) is None


@pytest.mark.parametrize(
    "sample",
    [
        Sample.of("Relu", real(-0.0)),
        Sample.of("Maximum", real(0.0), real(-0.0)),
        Sample.of("Sum", real([1e8, 1, -1e8]), i(0)),
        Sample.of("Sum", np.float16([0.1] * 9), i(0)),
        Sample.of("Sum", real([0.1] * 5000), i(0)),
        Sample.of("Range", real(-0.0), real(1), real(2)),
        Sample.of("ArgMax", real([1, np.nan]), i(0)),
    ],
    ids=lambda sample: sample.op,
)
def test_an_answer_that_varies_is_given_only_on_request(sample):
    assert evaluate(sample) is None
    assert evaluate(sample, certain=False) is not None


def test_nearly_every_row_has_a_certain_answer():
    """The comparisons with TensorFlow would all pass for kernels that always declined."""
    answered = {op for op, rows in TABLE.items() for row in rows if evaluate(row) is not None}
    declined = set(filter(kernels.has_kernel, TABLE)) - answered
    assert {op for op in declined if not op.startswith("FakeQuant")} == {
        *("LRN", "SigmoidGrad", "SoftmaxCrossEntropyWithLogits"),
        "SparseSoftmaxCrossEntropyWithLogits",
    }


@pytest.mark.parametrize(
    "sample",
    [
        Sample.of("Fill", i([HUGE, HUGE]), real(1)),
        Sample.of("Mul", ones(HUGE, 1), ones(HUGE)),
        Sample.of("Sqrt", ones(HUGE, HUGE)),
        Sample.of("OnesLike", ones(HUGE, HUGE)),
        Sample.of("Tile", ones(1, 2), i([HUGE, HUGE // 2])),
        Sample.of("BroadcastTo", ones(1), i([HUGE, HUGE])),
        Sample.of("Reshape", ones(HUGE**2), i([HUGE, -1])),
    ],
    ids=lambda sample: sample.op,
)
def test_a_splat_stays_one_value(sample, little_memory):
    assert evaluate(sample) == [ones(HUGE, HUGE)]


@pytest.mark.parametrize(
    "sample",
    [
        Sample.of("Range", long(0), long(HUGE**2), long(1)),
        Sample.of("Tile", f(2, 2), i([HUGE, HUGE])),
        Sample.of("BroadcastTo", f(2), i([2**30, 2])),
        Sample.of("Mul", ones(2**30, 1), f(2)),
        Sample.of("AddV2", f(2**14, 1), f(2**14)),
        Sample.of("MatMul", f(2**14, 1), f(1, 2**14)),
        Sample.of("Pad", f(1, 1), i([[0, HUGE]] * 2)),
        Sample.of("OneHot", i([0, 1]), i(2**30), f(), f()),
        Sample.of("GatherV2", f(1, 2**14), i([0] * 2**14), i(0)),
        Sample.of("Diag", f(2**14)),
        Sample.of("Cumsum", ones(HUGE, HUGE), i(0)),
        Sample.of("Sum", ones(0, HUGE, HUGE), i(0)),
        Sample.of("ScatterNd", i([[0]]), f(1), i([2**30])),
        Sample.of("UnsortedSegmentSum", f(1), i([0]), i(2**30)),
        Sample.of("ResizeBilinear", f(1, 2, 2, 1), i([HUGE, HUGE])),
        Sample.of("LRN", f(1, 1, 1, 2), depth_radius=2**30),
    ],
    ids=lambda sample: sample.op,
)
def test_a_huge_result_is_refused_before_it_is_made(sample, little_memory):
    assert evaluate(sample, certain=False) is None


@pytest.mark.parametrize(
    "sample",
    [
        Sample.of("Mul", ones(1024, 1024), f(1024)),
        Sample.of("Pad", ones(1024, 1024), i([[0, 1]] * 2)),
        Sample.of("ConcatV2", [ones(1024, 1024), f(1, 1024)], i(0)),
    ],
    ids=lambda sample: sample.op,
)
def test_a_large_splat_is_expanded_only_on_request(sample):
    assert evaluate(sample) is None
    assert evaluate(sample, certain=False) == sample.run()


@pytest.mark.parametrize(
    "op", ["AvgPool", "Conv2D", "Conv2DBackpropInput", "DepthwiseConv2dNative", "MaxPool"]
)
def test_channels_first_is_channels_last_transposed(op):
    """TensorFlow's plain CPU kernels cannot tell."""
    order, row = [0, 3, 1, 2], TABLE[op][0]
    attrs = {
        k: tuple(row.attrs[k][at] for at in order) for k in {"ksize", "strides"} & {*row.attrs}
    }
    inputs = [x.array for x in row.tensors]
    for at, x in enumerate(inputs):
        if at != 1:  # which is the filter
            inputs[at] = x[order] if x.ndim == 1 else x.transpose(order)
    first = Sample.of(op, *inputs, **attrs, padding=row.attrs["padding"], data_format="NCHW")
    expected = Tensor.of(row.run()[0].array.transpose(order))
    (ours,) = evaluate(first, certain=False)
    assert ours.shape == expected.shape
    assert not wrong(ours, expected, row.error, elementwise=False).any()
    assert evaluate(first) is None


@pytest.mark.parametrize("scaled", [False, True])
def test_the_oldest_batch_norm(scaled):
    """TensorFlow has retired the op, and gives its formula under the same name."""
    statistics = [f(3), f(3) * 2, -f(3), f(3) + 1]
    attrs = {"variance_epsilon": 0.125, "scale_after_normalization": scaled}
    sample = Sample.of("BatchNormWithGlobalNormalization", f(2, 1, 4, 3), *statistics, **attrs)
    expected = tf.nn.batch_norm_with_global_normalization(f(2, 1, 4, 3), *statistics, **attrs)
    assert not wrong(*evaluate(sample), Tensor.of(expected), 8, elementwise=False).any()


def test_a_whole_network_runs_on_the_kernels_alone():
    draw = np.random.default_rng(0)

    def weights(*shape):
        return tf.constant(draw.normal(size=shape), tf.float32)

    with tf.Graph().as_default() as graph:
        x = tf.nn.relu6(tf.nn.conv2d(weights(2, 9, 9, 3), weights(3, 3, 3, 4), 2, "SAME"))
        x = tf.nn.depthwise_conv2d(x, weights(3, 3, 4, 1), [1] * 4, "SAME", dilations=[2, 2])
        x = tf.nn.max_pool2d(tf.image.resize(x, [8, 8]), 2, 2, "VALID")
        x = tf.reshape(x, [tf.shape(x)[0], -1, 4]) / 9
        scores = tf.einsum("bqd,bkd->bqk", x, x) + tf.eye(16)
        with tf.control_dependencies([tf.no_op()]):
            y = tf.reduce_mean(tf.nn.gelu(tf.nn.softmax(scores) @ x), 1)
        with unoptimized_session(graph) as session:
            expected = Tensor.of(session.run(y))
    main, values = formats.from_bytes(graph.as_graph_def().SerializeToString()).programs[0].main, {}
    for node in in_execution_order(main):
        inputs = [values[value] for value in node.inputs]
        outputs = kernels.evaluate(node.op, node.attrs, inputs, certain=False)
        values.update(zip(node.outputs, outputs, strict=True))
    ours = values[main.nodes[y.op.name].outputs[0]]
    assert not wrong(ours, expected, 64, elementwise=False).any()
