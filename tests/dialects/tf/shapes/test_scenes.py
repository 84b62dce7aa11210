"""Facts of whole graphs, against what TensorFlow computes for every value in them."""

import pytest
import tensorflow as tf
from support.claims import Scene
from support.shape_scenes import ONES, SCENES, loop, raw, read, reference, resource, shape

from regraft.dialects.tf.dialect import DIALECT
from regraft.ir.facts import same_shape
from regraft.ir.inference import Calls


@pytest.fixture
def s():
    scene = Scene()
    with scene.graph.as_default():
        yield scene


@pytest.mark.parametrize("name", SCENES)
def test_claims_are_true_and_precise(name):
    scene = SCENES[name]()
    with scene.graph.as_default():
        scene.check()


def test_a_shape_of_unknown_rank_is_still_itself(s):
    x, y = s.input(2, 3, ranked=False), s.input(3, ranked=False)
    alike = [x * tf.ones_like(x), 2.0 * x, tf.fill(shape(x), 1.0), tf.reshape(x + 1, shape(x))]
    other = x * y
    s.check()
    assert all(same_shape(s.fact(x), s.fact(tensor)) for tensor in alike)
    assert not same_shape(s.fact(x), s.fact(other))


def test_a_fill_is_followed_and_is_no_constant(s):
    ones = tf.fill([s.input(dtype="int32"), 4], 1.0)
    moved = tf.transpose(tf.tile(ones, [2, 1])[None, 1:], [2, 0, 1])
    hidden = [raw.PlaceholderWithDefault(input=ones, shape=None), tf.pad(ones, [[1, 0], [0, 0]])]
    s.check()
    assert s.fact(moved).fill.array == 1
    assert s.fact(moved).const is None
    assert [s.fact(tensor).fill for tensor in hidden] == [None, None]


def test_comparisons_are_decided_only_when_they_must_hold(s):
    a, b, _ = tf.unstack(shape(s.input("batch", "n", 4)))
    verdicts = {True: [a >= 0, tf.equal(a, a), tf.not_equal(a, -1)], False: [a < 0, a > a]}
    undecided = [a > 0, tf.equal(a, b), a <= 9, a * 2**20 >= 0]
    s.check()
    for verdict, tensors in verdicts.items():
        assert all(s.fact(tensor).const.array == verdict for tensor in tensors)
    assert all(s.fact(tensor).const is None for tensor in undecided)


def test_declared_output_shapes_are_not_believed(s):
    x = s.input("batch", 4)
    (grown,) = loop(lambda a: (tf.concat([a, a], 1),), x)
    (node,) = (op for op in s.graph.get_operations() if op.type == "StatelessWhile")
    for attr in ("output_shapes", "_output_shapes"):
        node._set_shape_list_attr(attr, [tf.TensorShape([2, 4])] * len(node.outputs))
    s.read()
    assert not isinstance(s.fact(grown).shape[1], int)


def test_a_body_is_told_only_what_holds_in_every_iteration(s):
    x, step = s.input("batch", 4), tf.constant(7)
    loop(lambda a, b: (tf.concat([a, a], 0), b + step), x, tf.constant(0))
    s.read()
    (node,) = (node for node in s.program.main if node.op == "StatelessWhile")
    inputs = [s.facts[value] for value in node.inputs]
    given = dict(DIALECT.arguments(node, inputs, Calls(s.program)))
    assert given.keys() == {node.attrs["cond"].name, node.attrs["body"].name}
    *_, grown, counter, captured = given[node.attrs["body"].name]
    assert (grown.shape, counter.const, captured.elements) == ((None, 4), None, (7,))


def test_an_unknown_op_may_reshape_the_variables_it_is_given(s):
    given = [reference(s, ONES), resource(s, "given", ONES)]
    reads = [tf.identity(given[0]), read(given[1]), read(resource(s, "other", ONES))]
    graph = s.graph.as_graph_def()
    graph.node.add(name="custom", op="Custom", input=[tensor.name for tensor in given])
    s.read(graph)
    assert [s.fact(tensor).shape for tensor in reads] == [None, None, (4, 3)]


def test_cudnn_rnn_agrees_with_its_shape_function(s):
    """It has no kernel for a CPU."""
    x, state, weights = s.input(5, 2, 3), s.input(2, 2, 4), s.input(99)
    inputs = {"input": x, "input_h": state, "input_c": state, "params": weights}
    y, h, c, reserve = raw.CudnnRNN(**inputs, direction="bidirectional")
    outputs = {"output": y, "output_h": h, "output_c": c}
    backprops = {f"{name}_backprop": tensor for name, tensor in outputs.items()}
    gradients = raw.CudnnRNNBackprop(**inputs, **outputs, **backprops, reserve_space=reserve)
    s.read()
    for tensor in (y, h, c, *gradients):
        assert s.fact(tensor).shape == tuple(tensor.shape)
