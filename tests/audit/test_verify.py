"""`regraft verify` and `optimize --verify`"""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from support import auditing, listings, tf_files
from support.tf_files import v1

from regraft.audit.verify.errors import measure

NAN, INF = np.nan, np.inf


def write(path, build):
    with tf.Graph().as_default() as graph:
        build()
    Path(path).write_bytes(graph.as_graph_def().SerializeToString())


def unary(path, op, shape="[2]"):
    listings.write(Path(path), f"x = Placeholder {shape}\ny = {op} x")


@pytest.fixture(params=["runtime", "kernels"])
def runtime(request):
    if request.param == "kernels":
        request.getfixturevalue("without_runtimes")
    return request.param


@pytest.mark.parametrize(
    ("want", "got", "is_acceptable"),
    [
        ([100.0, 0.0], [100.0, 0.009], True),
        ([100.0, 0.0], [100.0, 0.011], False),
        ([0.0], [1e-30], False),
        ([0.0], [-0.0], True),
        ([NAN, INF, 1.0], [NAN, INF, 1.0], True),
        ([INF, 1.0], [INF, 2.0], False),
        ([NAN], [1.0], False),
        ([1.0], [NAN], False),
        ([INF], [-INF], False),
        ([1j], [-1j], False),
        ([2**62], [2**62 + 1], False),
        ([1.0], [[1.0]], False),
        ([1.0], [1], False),
        ([], [], True),
        (np.array([b"a"], object), np.array([b"b"], object), False),
        (np.float16([1]), np.float16([1.001]), True),
        (np.array([1], ml_dtypes.bfloat16), np.array([1.25], ml_dtypes.bfloat16), False),
    ],
)
def test_what_counts_as_agreeing(want, got, is_acceptable):
    assert measure(np.asarray(want), np.asarray(got)).is_acceptable == is_acceptable


@pytest.mark.parametrize(("source", "target"), [("in.pbtxt", "out.pb"), ("in.hlo", "out.hlo")])
def test_a_right_run_is_written(regraft, runtime, source, target):
    found = regraft.json(f"optimize {source} -o {target} --verify")["verify"]
    assert found["ok"]
    assert ("kernels" in found["runtime"]) == (runtime == "kernels")
    assert regraft(f"verify {source} {target}")[0] == 0


@pytest.mark.parametrize(
    ("source", "rule", "wrong"),
    [
        ("in.pbtxt", "Atan2(a, b) -> Mul(a, b)", ["y"]),
        ("in.hlo", "dialect hlo\ntanh(x) -> sine(x)", ["out{0}"]),
        ("in.hlo", "dialect hlo\nnegate(x) -> x", ["out{1}"]),
    ],
)
def test_a_wrong_run_is_not_written(regraft, runtime, source, rule, wrong):
    Path("wrong.rules").write_text(rule)
    line = f"optimize {source} -o out --rules wrong.rules --verify --journal j.jsonl"
    outputs = regraft.json(line, status=1)["verify"]["outputs"]
    assert [name for name, output in outputs.items() if not output["ok"]] == wrong
    assert (Path("out").exists(), Path("j.jsonl").exists()) == (False, True)


def test_the_error_is_measured_on_the_users_data(regraft, runtime):
    unary("a.pbtxt", "Relu")
    unary("b.pbtxt", "Abs")
    np.savez("data.npz", **{"x:0": [-0.25, 2]})
    line = "verify a.pbtxt b.pbtxt --data data.npz"
    found = regraft.json(line, status=1)
    assert (found["runs"], found["outputs"]["y"]["error"], found["outputs"]["y"]["relative"]) == (
        1,
        0.25,
        0.125,
    )
    assert "y  DIFFERS  off by 0.25" in regraft(line)[1]
    assert regraft(f"{line} --tolerance 0.125")[0] == 0


@pytest.mark.parametrize(("before", "after"), [("Relu", "Abs"), ("Relu6", "Relu"), ("Log", "Sqrt")])
def test_random_inputs_are_wide_enough_and_seeded(regraft, before, after):
    unary("a.pbtxt", before, "[-1,-1]")
    unary("b.pbtxt", after, "[-1,-1]")
    first, again = (regraft.json("verify a.pbtxt b.pbtxt", status=1) for _ in range(2))
    assert first == again


def test_another_seed_gives_other_inputs(regraft):
    unary("a.pbtxt", "Sin")
    unary("b.pbtxt", "Cos")
    assert regraft("verify a.pbtxt b.pbtxt") != regraft("verify a.pbtxt b.pbtxt --seed 1")


def test_both_sides_of_a_flag_are_tried(regraft, runtime):
    listing = "x = Placeholder [2]\np = Placeholder bool\ns = Switch x p\n"
    listing += "f = Neg s\nt = {} s:1\ny = Merge f t"
    listings.write(Path("a.pbtxt"), listing.format("Exp"))
    listings.write(Path("b.pbtxt"), listing.format("Sin"))
    assert regraft("verify a.pbtxt b.pbtxt")[0] == 1


def test_an_output_that_shows_nothing_is_pointed_out(regraft):
    unary("a.pbtxt", "ZerosLike")
    assert "shows little: `y`" in regraft("verify a.pbtxt a.pbtxt")[1]


def test_a_model_that_was_cut_is_compared_where_it_was_cut(regraft):
    regraft("optimize in.pbtxt -o out.pb --input shifted --fetch left")
    found = regraft.json("verify in.pbtxt out.pb")
    assert list(found["outputs"]) == ["left"]
    assert found["notes"] == ["not compared, as only the first has it: output `y`"]
    missing = regraft.json("verify in.pbtxt out.pb --fetch y --fetch left", status=1)["outputs"]
    assert (missing["y"]["fault"], missing["left"]["ok"]) == ("it is missing", True)


def test_a_value_that_is_set_changes_the_question(regraft):
    assert regraft("optimize in.pbtxt -o out.pb --set zero=50 --fetch shifted --verify")[0] == 0
    assert regraft("verify in.pbtxt out.pb")[0] == 1
    assert regraft("verify in.pbtxt out.pb --set zero=50")[0] == 0


def test_shapes_are_guessed_from_users_or_asked_for(regraft):
    def matrix(join):
        return lambda: join(v1.placeholder(tf.float32, name="x"), tf_files.noise(7, 3))

    write("product.pb", matrix(tf.matmul))
    assert regraft("verify product.pb product.pb")[0] == 0
    write("joined.pb", matrix(lambda x, w: tf.concat([x, w], 0)))
    regraft.refuses("verify joined.pb joined.pb", "the shape of `x` a guess")
    assert regraft("verify joined.pb joined.pb --input x=f32[1,3]")[0] == 0


def test_a_second_model_that_cannot_run_is_a_finding(regraft):
    unary("a.pbtxt", "Exp")
    listings.write(
        Path("b.pbtxt"),
        "x = Placeholder [2]\nz = Const 0\nl = Log z\nc = CheckNumerics l\ny = Exp x ^c",
    )
    assert "Inf" in regraft.json("verify a.pbtxt b.pbtxt", status=1)["failure"]


def test_random_ops_draw_alike(regraft):
    write("in.pb", lambda: tf.identity(v1.placeholder(tf.float32, [4]) * 1 + tf.random.normal([4])))
    assert regraft("optimize in.pb -o out.pb --verify")[0] == 0


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_training_step_is_judged_by_its_variables(regraft, use_resource):
    def build():
        weights = v1.Variable(tf.random.normal([3]), name="w", use_resource=use_resource)
        loss = tf.reduce_sum(tf.sin(weights * v1.placeholder(tf.float32, [3]) * 1))
        v1.train.GradientDescentOptimizer(0.1).minimize(loss, name="train")
        v1.global_variables_initializer()

    write("in.pb", build)
    line = "optimize in.pb -o out.pb --fetch init --fetch train --verify"
    assert regraft(line)[0] == 0
    Path("wrong.rules").write_text("Cos(x) -> Sin(x)")
    outputs = regraft.json(f"{line} --rules wrong.rules", status=1)["verify"]["outputs"]
    assert [name for name, output in outputs.items() if not output["ok"]] == ["variable w"]


def test_saved_models_run_with_their_variables(regraft):
    for folder, values in (("a", [2.0, 3.0]), ("b", [2.0, 4.0])):
        weights = tf.Variable(values)
        tf_files.save_module(folder, lambda x, w=weights: x * w, tf.TensorSpec([2]), w=weights)
    assert regraft("optimize a -o frozen.pb --freeze --verify")[0] == 0
    assert regraft("optimize a -o bare.pb")[0] == 0
    assert [regraft(f"verify a {other}")[0] for other in ("frozen.pb", "bare.pb", "b")] == [0, 0, 1]
    np.savez("data.npz", x=[1, 0])
    assert regraft("verify a b --data data.npz")[0] == 0


@pytest.mark.parametrize("is_in_function", [False, True])
def test_no_file_is_touched_unless_that_is_allowed(regraft, tmp_path, is_in_function):
    def leak(x):
        with tf.control_dependencies([tf.io.write_file(str(tmp_path / "leak"), "text")]):
            return tf.exp(x)

    def graph(function):
        return lambda: tf.identity(function(v1.placeholder(tf.float32, [2], name="x")), name="y")

    write("plain.pb", graph(tf.exp))
    write("leaks.pb", graph(tf.function(leak, autograph=False) if is_in_function else leak))
    regraft.refuses("verify leaks.pb plain.pb", "give --allow-io")
    regraft.refuses("optimize leaks.pb -o out.pb --verify", "give --allow-io")
    assert "give --allow-io" in regraft.json("verify plain.pb leaks.pb", status=1)["failure"]
    assert not Path("leak").exists()
    assert regraft("verify leaks.pb plain.pb --allow-io")[0] == 0
    assert Path("leak").read_text() == "text"


def test_it_says_what_to_install(regraft, without_runtimes):
    unary("a.pbtxt", "Exp")
    unary("b.pbtxt", "MatrixInverse")
    for line in ("verify b.pbtxt a.pbtxt", "verify a.pbtxt b.pbtxt"):
        regraft.refuses(line, "pip install 'regraft[tensorflow]'")


@pytest.mark.parametrize(
    "root", ["c64[2] remainder(x, x)", "c64[2] bitcast-convert(x)", "pred[2] convert(x)"]
)
def test_what_would_crash_xla_is_not_run(regraft, root):
    Path("m.hlo").write_text(f"HloModule m ENTRY e {{ x = c64[2] parameter(0) ROOT y = {root} }}")
    regraft.refuses("verify m.hlo m.hlo", "`y` on complex numbers")


def test_a_module_with_other_parameters_differs(regraft):
    Path("other.hlo").write_text(auditing.CALLS.replace("s32", "s64"))
    assert (
        regraft.json("verify in.hlo other.hlo", status=1)["failure"] == "it takes other parameters"
    )


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"xx": [1, 2]}, "did you mean `x`"),
        ({"x": [1, 2, 3]}, "the model takes f32[2]"),
        ({"x": ["a", "b"]}, "the model takes f32[2]"),
        ({"x": np.array([None, None])}, "cannot read"),
        ({}, "data.npz"),
    ],
)
def test_bad_data(regraft, arrays, message):
    np.savez("data.npz", **arrays)
    regraft.refuses("verify in.pbtxt in.pbtxt --data data.npz", message)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("verify in.pbtxt in.pbtxt --data in.hlo", "no .npz file"),
        ("verify in.pbtxt in.pbtxt --fetch yy", "did you mean `y`"),
        ("verify in.pbtxt in.pbtxt --tolerance nan", "no number"),
        ("verify in.pbtxt in.hlo", "in.hlo is hlo"),
        ("optimize in.pbtxt -o out.pb --seed 0", "does nothing without --verify"),
    ],
)
def test_bad_flags(regraft, line, message):
    regraft.refuses(line, message)
