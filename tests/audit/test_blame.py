"""`regraft blame`"""

from pathlib import Path

import pytest
import tensorflow as tf
from support import listings, tf_files

RUN = "optimize in.pbtxt -o out.pb --journal j.jsonl"


@pytest.fixture
def blame(regraft):
    def trails(name):
        (found,) = regraft.json(f"blame {name} --journal j.jsonl")["programs"]
        del found["program"]
        return {k: (sorted(v["nodes"]), [e["root"] for e in v["events"]]) for k, v in found.items()}

    return trails


def own_run(regraft, listing, rules):
    listings.write(Path("in.pbtxt"), listing)
    Path("own.rules").write_text(rules)
    assert regraft(f"{RUN} --rules own.rules")[0] == 0


def test_a_constant_goes_back_through_every_fold(regraft, blame):
    listings.write(Path("in.pbtxt"), "a = Const 2\nb = Const 3\nc = Mul a b\nd = Neg c\ny = Exp d")
    regraft(f"{RUN} --pack fold")
    assert blame("y:0") == {"origin": (["a", "b", "c", "d", "y"], ["c", "d", "y"])}
    assert blame("a") == {"fate": (["y"], ["c", "d", "y"])}
    out = regraft("blame a --journal j.jsonl")[1]
    assert "step 1    fold.fold at `c`\n" in out
    assert out.endswith("now in    y\n")


def test_a_constant_that_stays_is_an_origin_too(regraft, blame):
    listings.write(Path("in.pbtxt"), "x = Placeholder [2]\na = Const 2\nb = Neg a\ny = Mul x a")
    regraft(f"{RUN} --pack fold")
    assert blame("b") == {"origin": (["a", "b"], ["b"])}
    assert blame("a") == {"fate": (["a", "b"], ["b"])}


def test_a_twin_goes_into_the_one_that_stays(regraft, blame):
    regraft(f"{RUN} --pack dedup")
    assert blame("right") == {"fate": (["left"], ["right"])}
    assert blame("left") == {"origin": (["left", "right"], ["right"])}
    assert blame("y") == {"origin": (["y"], ["right"])}


def test_a_pruned_node_is_gone(regraft, blame):
    regraft(f"{RUN} --pack prune --fetch left")
    assert blame("y")["fate"][0] == []
    assert "`y` is gone" in regraft("blame y --journal j.jsonl")[1]


def test_a_node_that_lived_only_during_the_run_has_both_trails(regraft, blame):
    rules = "Tanh(x) -> Sin(Neg(x))\nSin(Neg(x)) -> Cos(x)"
    own_run(regraft, "x = Placeholder [2]\ny = Tanh x", rules)
    assert blame("y/Neg") == {"origin": (["y"], ["y"]), "fate": (["y"], ["y"])}
    assert blame("y") == {"origin": (["y"], ["y", "y"])}


def test_a_name_that_is_used_again_is_another_node(regraft, blame):
    listing = "x = Placeholder [2]\ny/Neg = Abs x\nz = Exp y/Neg\ny = Tanh z"
    own_run(regraft, listing, "Abs(x) -> x\nTanh(x) -> Sin(Neg(x))")
    assert blame("y/Neg") == {"origin": (["y"], ["y"]), "fate": (["x"], ["y/Neg"])}


def test_an_inlined_node_is_followed_both_ways(regraft, blame):
    function = tf.function(lambda x: tf.tanh(x, name="bend"), autograph=False)
    with tf.Graph().as_default() as graph:
        tf.exp(function(tf_files.v1.placeholder(tf.float32, [2], name="x")), name="y")
    Path("in.pbtxt").write_text(str(graph.as_graph_def()))
    regraft(RUN)
    inner = f"{graph.as_graph_def().library.function[0].signature.name}::bend"
    assert inner in blame("PartitionedCall/bend")["origin"][0]
    assert blame(inner)["fate"][0] == ["PartitionedCall/bend"]


def test_a_merged_computation_names_its_twin(regraft, blame):
    regraft("optimize in.hlo -o out.hlo --journal j.jsonl --pack unify")
    assert blame("twice::total")["fate"][0] == ["double::*"]
    assert blame("second")["origin"] == (["second"], ["twice"])


def test_what_was_held_back_is_told(regraft):
    regraft(f"{RUN} --pack neutral")
    assert "needs --allow finite" in regraft("blame shifted --journal j.jsonl")[1]


def test_an_untouched_node_is_told_from_a_slip_while_the_model_is_there(regraft):
    regraft(f"{RUN} --pack dedup")
    assert regraft("blame x --journal j.jsonl") == (0, "no rewrite touched `x`\n", "")
    regraft.refuses("blame rihgt --journal j.jsonl", "did you mean `right`")
    Path("in.pbtxt").unlink()
    assert (
        "if there is such a node; did you mean `right`"
        in regraft("blame rihgt --journal j.jsonl")[1]
    )


def test_a_file_that_is_no_journal(regraft):
    regraft.refuses("blame x --journal in.pbtxt", "in.pbtxt:1")
