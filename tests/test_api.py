"""The Python API at work. test_surface.py pins its names."""

import subprocess
import sys

import pytest
import tensorflow as tf
from support import listings, tf_files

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
    with pytest.raises(regraft.ModelError, match="neither a path nor a GraphDef"):
        regraft.optimize(b"")
    with pytest.raises(regraft.RuleError, match=r"bad\.rules:1:1: .*did you mean `Mul`"):
        regraft.optimize(path, tmp_path / "bad.rules")
    with pytest.raises(regraft.ModelError, match="would change the input"):
        regraft.optimize(path).model.save(path)


def test_what_a_runtime_lacks_is_lowered():
    graph = tf_files.graph_def(listings.graph_text("x = Placeholder [2]\n y = Square x"))
    lowered = regraft.optimize(graph, only_ops=["Placeholder", "Mul"])
    assert tf_files.ops_of(lowered) == ["Placeholder", "Mul"]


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
