"""Cutting, pinning, parameters and --only-ops, from the command line.

The examples of docs/transforms.md run with those of every page, in test_docs.py.
"""

import json
from contextlib import nullcontext

import numpy as np
import pytest
import tensorflow as tf
from support.tf_files import old_control_flow, ops_of, read_graph, v1
from support.transforms import answer, assert_near, build, random
from tensorflow.lite.python.convert import ConverterError

from regraft.cli.main import main

X, IMAGE = random(4, 6), random(2, 5, 6, 3)


@pytest.fixture
def optimize(tmp_path, monkeypatch, capsys):
    """Gives the graph that was written; with a status other than 0, what was printed."""
    monkeypatch.chdir(tmp_path)

    def run(graph, flags, status=0, **files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_text(text, "utf-8")
        (tmp_path / "in.pb").write_bytes(graph.SerializeToString())
        capsys.readouterr()
        found = main(["optimize", "in.pb", "-o", "out.pb", *flags.split()])
        printed = capsys.readouterr()
        assert found == status, printed
        return printed.out + printed.err if status else read_graph(tmp_path / "out.pb")

    return run


def shapes_of_inputs(graph):
    inputs = (node for node in graph.node if node.op == "Placeholder")
    return {node.name: tf.TensorShape(node.attr["shape"].shape).as_list() for node in inputs}


# --input


def test_a_pinned_shape_folds(optimize):
    graph, feeds = build(lambda x: x / tf.cast(tf.shape(x)[0], x.dtype), X, unknown=(0,))
    result = optimize(graph, "--input x0=f32[4,6]")
    assert "Shape" not in ops_of(result) and shapes_of_inputs(result) == {"x0": [4, 6]}
    np.testing.assert_array_equal(answer(result, feeds), X / 4)


@pytest.mark.parametrize(
    ("given", "shape"), [("", [None, 6]), ("=f32", [None, 6]), ("=[4,?]", [4, 6])]
)
def test_a_cut_drops_all_before_it(optimize, given, shape):
    graph, _ = build(lambda x: tf.exp(tf.sin(x, name="cut")), X, unknown=(0,))
    result = optimize(graph, f"--input cut{given} --fetch y")
    assert shapes_of_inputs(result) == {"cut": shape} and "Sin" not in ops_of(result)
    assert_near(answer(result, {"cut:0": X}), np.exp(X), 1e-6)


def test_each_output_of_a_node_can_be_cut(optimize):
    graph, _ = build(lambda x: tf.subtract(*tf.split(x, 2, name="parts")), X)
    result = optimize(graph, "--input parts:0 --input parts:1")
    assert "Split" not in ops_of(result)
    first, second = sorted(shapes_of_inputs(result))
    got = answer(result, {f"{first}:0": X[:2], f"{second}:0": X[2:]})
    np.testing.assert_array_equal(got, X[:2] - X[2:])


# --set


def trained(x):
    is_training = v1.placeholder(tf.bool, [], name="is_training")
    scale, offset, mean, variance = map(tf.constant, random(4, 3) ** 2)

    def norm(x, **given):
        return v1.nn.fused_batch_norm(x, scale, offset, **given)[0]

    def nested(x):
        return tf.cond(tf.logical_not(is_training), lambda: x + 1, lambda: tf.nn.dropout(x, 0.5))

    fixed = {"mean": mean, "variance": variance, "is_training": False}
    normed = tf.cond(is_training, lambda: norm(x), lambda: nested(norm(x, **fixed)))
    return tf.cond(is_training, lambda: tf.nn.dropout(normed, 0.5), lambda: normed)


@pytest.mark.parametrize("form", ["Switch", "If"])
def test_the_branches_that_a_flag_decided_are_gone(optimize, form):
    with old_control_flow() if form == "Switch" else nullcontext():
        graph, feeds = build(trained, IMAGE)
    result = optimize(graph, "--set is_training=false --fetch y")
    assert form in ops_of(graph)
    assert not {"Switch", "Merge", "If", "StatelessIf", "RandomUniform"} & set(ops_of(result))
    want = answer(graph, {**feeds, "is_training:0": False})
    np.testing.assert_array_equal(answer(result, feeds), want)


def test_a_flag_with_a_default_is_set_too(optimize):
    def network(x):
        flag = v1.placeholder_with_default(True, [], name="learning_phase")
        return tf.cond(flag, lambda: -x, lambda: x * x)

    graph, feeds = build(network, X)
    np.testing.assert_array_equal(
        answer(optimize(graph, "--set learning_phase=False"), feeds), X * X
    )


@pytest.mark.parametrize(
    ("text", "value"), [("2", 2), ("-1e-3", -1e-3), ("[1,2,3,4,5,6]", range(1, 7))]
)
def test_a_value_is_a_number_or_a_list(optimize, text, value):
    graph, _ = build(tf.add, X, X[0])
    result = optimize(graph, f"--set x1={text}")
    np.testing.assert_array_equal(answer(result, {"x0:0": X}), X + np.float32(value))


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--input x9", "x9"),
        ("--input x0=f32[4,7]", "not f32[4, 7]"),
        ("--input x0=i32", "not i32"),
        ("--input x0=f33[4,6]", "unknown type `f33`"),
        ("--input x0=f32[4;6]", "is no type"),
        ("--input x0:3", "x0"),
        ("--set x0=maybe", "`maybe` is not"),
        ("--set x0=[1,2]", "`[1, 2]` is not"),
        ("--pack round_weights --param num_step=3", "num_steps"),
        ("--pack round_weights --param num_steps=many", "of kind int"),
        ("--only-ops absent.txt", "absent.txt"),
    ],
)
def test_a_wrong_flag_is_explained(optimize, tmp_path, flags, complaint):
    assert complaint in optimize(build(tf.exp, X)[0], flags, status=2)
    assert not (tmp_path / "out.pb").exists()


# Parameters and phases.


def test_a_flag_overrides_a_pack_which_overrides_a_default(optimize):
    graph, feeds = build(tf.nn.relu, X)
    files = {
        "cap_rules": "param cap: float = 1.0\nrule capped [semantic]: Relu(x) -> Minimum(x, cap)",
        "low_yaml": "include: [./cap.rules]\nparams: {cap: 0.5}",
    }
    runs = {"cap.rules": 1, "low.yaml": 0.5, "low.yaml --param cap=0.25": 0.25}
    for flags, cap in runs.items():
        result = optimize(graph, f"--allow semantic --rules {flags}", **files)
        assert answer(result, feeds).max() == cap


def test_rules_that_undo_each_other_need_phases(optimize):
    graph, _ = build(lambda x: x * x, X)
    up = "rules: [{match: 'Mul(x, x)', rewrite: Square(x)}]\n"
    together, apart = up + "include: [lower_square]", up + "then: [{include: [lower_square]}]"
    assert "lower_square" in optimize(graph, "--rules p.yaml", status=1, p_yaml=together)
    assert "Mul" in ops_of(optimize(graph, "--rules p.yaml", p_yaml=apart))


# --only-ops


def test_only_what_is_not_listed_is_lowered(optimize):
    graph, feeds = build(lambda x: tf.nn.softmax(tf.nn.softplus(x)), X)
    listed = "\ufeffPlaceholder Const Identity\r\n# sums\r\nAdd, Relu,Log Exp Neg Abs Softmax\r\n"
    result = optimize(graph, "--only-ops ops.txt", ops_txt=listed)
    assert set(ops_of(result)) == set(listed[1:].replace(",", " ").split()) - {"#", "sums"}
    assert_near(answer(result, feeds), answer(graph, feeds), 1e-6)


def test_what_remains_is_listed(optimize, tmp_path):
    graph, _ = build(lambda x: tf.cumsum(tf.nn.softsign(tf.square(x))), X)
    listed = "Placeholder Const Identity Mul"
    summary = json.loads(optimize(graph, "--only-ops ops.txt --json", status=1, ops_txt=listed))
    assert summary["unsupported"] == {"Cumsum": ["Cumsum"], "Softsign": ["Softsign"]}
    assert "Square" not in ops_of(read_graph(tmp_path / "out.pb"))


def in_tflite(graph, x):
    with tf.Graph().as_default() as imported, v1.Session() as session:
        tf.import_graph_def(graph, name="")
        ends = ([imported.get_tensor_by_name(name)] for name in ("x0:0", "y:0"))
        converter = v1.lite.TFLiteConverter.from_session(session, *ends)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    interpreter = tf.lite.Interpreter(model_content=converter.convert())
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize("function", [tf.math.erf, tf.math.erfc])
def test_tflite_takes_the_error_functions_once_they_are_approximated(optimize, function):
    x = np.linspace(-8, 8, 20_001, dtype="f")
    graph, feeds = build(function, x)
    with pytest.raises(ConverterError, match="Erf"):
        in_tflite(graph, x)
    result = optimize(graph, "--pack lower_erfc --pack approximate_erf --allow rounding,semantic")
    error = np.abs(in_tflite(result, x) - answer(graph, feeds)).max()
    print(f"largest error: {error:.1e}")
    assert error < 1e-6


# The packs `edit` and `fuse`.


def test_nodes_are_edited_as_parameters_say(optimize):
    def network(x):
        with tf.device("/device:GPU:0"):
            return tf.nn.leaky_relu(tf.round(x), 0.5)

    graph, feeds = build(network, X)
    assert optimize(graph, "--pack edit") == graph
    edits = "remove_attribute=alpha remove_nodes=Round set_device=/device:CPU:0 if_default=true"
    result = optimize(graph, "--pack edit --param " + " --param ".join(edits.split()))
    devices = {node.name: node.device[-5:] for node in result.node}
    assert devices == {"x0": "CPU:0", "LeakyRelu": "GPU:0", "y": "CPU:0"}
    assert_near(answer(result, feeds), np.maximum(X, X / 5), 1e-6)


def convolved(x):
    return tf.nn.conv2d(x, random(3, 3, 3, 2), 2, "SAME")


def mirrored(x):
    return tf.pad(x, [[0, 0], [1, 2], [2, 1], [0, 0]], "SYMMETRIC")


def resized(x, **attrs):
    return v1.image.resize_bilinear(x, [9, 8], **attrs)


def normed(x, scale):
    return tf.nn.batch_normalization(x, *map(tf.constant, random(3, 3) ** 2), scale, 1e-3)


@pytest.mark.parametrize(
    ("network", "ops"),
    [
        (lambda x: normed(x, random(3)), ["FusedBatchNorm"]),
        (lambda x: normed(x, None), ["FusedBatchNorm"]),
        (lambda x: convolved(mirrored(x)), ["FusedPadConv2D"]),
        (lambda x: convolved(resized(x, align_corners=True)), ["FusedResizeAndPadConv2D"]),
        (lambda x: convolved(mirrored(resized(x))), ["FusedResizeAndPadConv2D"]),
        (lambda x: convolved(resized(x, half_pixel_centers=True)), ["ResizeBilinear", "Conv2D"]),
    ],
)
def test_fusing_keeps_the_answer(optimize, network, ops):
    graph, feeds = build(network, IMAGE[:1])
    result = optimize(graph, "--pack fuse")
    assert [op for op in ops_of(result) if op != "Const"] == ["Placeholder", *ops, "Identity"]
    assert_near(answer(result, feeds), answer(graph, feeds), 1e-6)


def test_a_batch_is_not_given_to_a_kernel_that_would_get_it_wrong(optimize):
    graph, _ = build(lambda x: convolved(mirrored(resized(x))), IMAGE)
    assert optimize(graph, "--pack fuse") == graph
