"""The Python API at work. test_surface.py pins its names."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
import tensorflow as tf
from support import auditing, listings, tf_files

import regraft

LISTING = "x = Placeholder [2]\n one = Const 1\n scaled = Mul x one\n y = Exp scaled"


@pytest.fixture
def path(tmp_path):
    return listings.write(tmp_path / "in.pbtxt", LISTING)


def test_a_loaded_model_and_loaded_rules_serve_again(path):
    model, rules = regraft.load(path), regraft.load_rules("default")
    assert not regraft.optimize(model, rules, disable="neutral").changed
    for _ in range(2):
        assert regraft.optimize(model, rules).model.node_count == 2
    assert model.node_count == 4


def test_a_result_can_be_optimized_further(path):
    first = regraft.optimize(path, "neutral")
    second = regraft.optimize(first.model, "control")
    assert (first.model.node_count, second.model.node_count) == (4, 2)


def test_tensorflows_own_graph_def_comes_back_as_one():
    graph = tf_files.graph_def(listings.graph_text(LISTING))
    optimized = regraft.optimize(graph, fetch="y")
    assert type(optimized) is tf.compat.v1.GraphDef
    assert (len(graph.node), len(optimized.node)) == (4, 2)
    assert tf_files.run_graph(optimized, "y:0", {"x:0": [0, 0]}).tolist() == [1, 1]


def test_each_kind_of_bad_input_has_its_error(path, tmp_path):
    (tmp_path / "bad.rules").write_text("Mull(x, x) -> x")
    with pytest.raises(regraft.ModelError, match=r"absent\.pb: cannot read"):
        regraft.load(tmp_path / "absent.pb")
    with pytest.raises(regraft.ModelError, match="no path, GraphDef, ModelProto or HLO text"):
        regraft.optimize(3)
    with pytest.raises(regraft.ModelError, match="give `load` a format"):
        regraft.optimize(b"")
    with pytest.raises(regraft.RuleError, match=r"bad\.rules:1:1: .*did you mean `Mul`"):
        regraft.optimize(path, tmp_path / "bad.rules")


def test_a_model_may_replace_its_own_file(path):
    regraft.optimize(path).model.save(path)
    assert regraft.load(path).node_count == 2


def test_a_model_proto_goes_in_and_out_and_a_data_file_is_replaced_with_its_model(tmp_path):
    text = "g (float[300] x) => (float[300] y) { n = Neg(w) y = Add(x, n) }"
    proto = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}')
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(300, dtype="f"), "w"))
    assert regraft.load(proto).to_proto() == proto
    assert [node.op_type for node in regraft.optimize(proto, "fold").graph.node] == ["Add"]
    onnx.save(
        proto, path := tmp_path / "m.onnx", save_as_external_data=True, location="m.onnx.data"
    )
    before = regraft.load(path)
    regraft.optimize(before, "fold").model.save(path)
    assert next(regraft.find(path, "Add(_, w: const)"))["w"].numpy()[299] == -299
    assert next(regraft.find(before, "Neg(w)"))["w"].numpy()[299] == 299


def test_what_a_runtime_lacks_is_lowered():
    graph = tf_files.graph_def(listings.graph_text("x = Placeholder [2]\n y = Square x"))
    lowered = regraft.optimize(graph, only_ops=["Placeholder", "Mul"])
    assert tf_files.ops_of(lowered) == ["Placeholder", "Mul"]


def test_a_graph_def_goes_in_and_out_beside_its_journal():
    result = regraft.optimize(regraft.load(tf_files.graph_def(listings.graph_text(LISTING))))
    assert tf_files.ops_of(result.model.to_proto()) == ["Placeholder", "Exp"]
    assert result.journal.rewrites["neutral.mul_one"] == 1
    assert regraft.load(result.model.to_bytes(), "graphdef").node_count == 2
    with pytest.raises(regraft.ModelError, match="has no HLO text"):
        result.model.to_text()


def test_hlo_text_goes_in_and_out():
    assert regraft.load(auditing.CALLS).to_text() == auditing.CALLS
    result = regraft.optimize(auditing.CALLS, regraft.load_rules("neutral"))
    assert "multiply" not in result.model.to_text()
    assert regraft.load(result.model.to_bytes(), "hlo").node_count == result.model.node_count


def test_rules_from_text(path):
    rules = regraft.parse_rules("rule swap: Exp(x) -> Tanh(x)", name="own")
    assert regraft.optimize(path, rules).journal.rewrites == {"own.swap": 1}
    pack = regraft.parse_rules("include: [neutral]", name="own.yaml", dialect="hlo")
    assert regraft.optimize(auditing.CALLS, pack).changed
    with pytest.raises(regraft.RuleError, match=r"rules\.rules:2:1: .*unknown op `Elu`"):
        regraft.parse_rules("\nElu(x) -> x", dialect="hlo")
    with pytest.raises(regraft.RuleError, match="of the dialect tf, not hlo"):
        regraft.optimize(auditing.CALLS, rules)


@pytest.mark.parametrize(
    ("given", "advice"), [(abs, r"regraft\.jax\.rewrite"), (tf.Graph(), r"as_graph_def\(\)")]
)
def test_what_only_holds_a_graph_is_told_the_way_in(given, advice):
    with pytest.raises(regraft.ModelError, match=advice):
        regraft.optimize(given)


def test_the_text_of_a_rule_is_no_name(path):
    with pytest.raises(regraft.RuleError, match="`parse_rules` takes it"):
        regraft.optimize(path, "Exp(x) -> Tanh(x)")


def test_a_result_says_what_was_done(path):
    result = regraft.optimize(path, "mul_one")
    assert repr(result).startswith("<regraft.Result: 1 rewrite, <regraft.Model: graphdef-text")
    assert repr(result.journal) == "<regraft.Journal: rewrites {'neutral.mul_one': 1}, skips {}>"


def test_find_gives_values(path):
    (match,) = regraft.find(path, "Exp(Mul(x, k: const) as product)")
    assert (match.node, match.op, match.graph) == ("y", "Exp", "")
    x, k = match["x"], match["k"]
    assert (x.name, x.type, x.shape, x.is_const) == ("x", "f32", (2,), False)
    assert (k.numpy(), k.numpy().dtype) == (1, np.float32)
    with pytest.raises(regraft.ModelError, match="`x` is no constant"):
        x.numpy()
    assert not list(regraft.find(path, "Mul(_, k: const) where k > 1"))


def test_find_gives_lists_and_attributes_as_python_has_them():
    (match,) = regraft.find(auditing.CALLS, "tuple(*parts)")
    assert [part.name for part in match["parts"]] == ["second", "flipped"]
    found = regraft.find(auditing.CALLS, "get_tuple_element(_, index=i)")
    assert [match.bindings for match in found] == [{"i": 0}, {"i": 1}]


def test_a_wrong_pattern_is_refused_before_the_first_match_is_asked_for(path):
    with pytest.raises(regraft.RuleError, match="did you mean `Mul`"):
        regraft.find(path, "Mull(x, y)")


def test_verify(path):
    assert regraft.verify(path, regraft.optimize(path).model).errors == {"y": 0}
    wrong = regraft.optimize(path, regraft.parse_rules("Mul(x, 1) -> Abs(x)")).model
    assert not regraft.verify(path, wrong)
    assert "`y`: off by" in repr(regraft.verify(path, wrong))
    assert regraft.verify(path, wrong, data={"x": [1, 2]})


SHARING_A_PROCESS = """
import regraft
{}
model = regraft.optimize({!r}).model
import tensorflow as tf
model.save("out.pb")
graph = tf.compat.v1.GraphDef.FromString(open("out.pb", "rb").read())
print(model.node_count, len(regraft.optimize(graph).node))
"""


@pytest.mark.parametrize("first", ["import tensorflow", ""], ids=["tensorflow", "regraft"])
def test_either_library_may_be_used_first(path, tmp_path, first):
    command = [sys.executable, "-c", SHARING_A_PROCESS.format(first, str(path))]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "2 2\n"
