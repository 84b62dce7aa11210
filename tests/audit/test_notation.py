"""`regraft show`: what it prints of a graph can be pasted into a rule, and matches there."""

import json
from pathlib import Path

import pytest
from support import listings

from regraft import dialects
from regraft.audit import notation
from regraft.ir.traits import PSEUDO
from regraft.pipeline.loader import Loader
from regraft.rewrite import examples
from regraft.rewrite.apply import Finding, attempt
from regraft.rewrite.context import Context, ProgramContext
from regraft.rewrite.match import Matcher

AWKWARD = [
    "Mul(Exp(x: f32[?, 3]) as e, Sub(e, [nan, -0.0, 0.1]))",
    "AddV2(f64(0.1), Cast(i64([1, -2]), DstT=f64))",
    'StringJoin(["a\\"b", "é\\n"], x: string[2], separator="#")',
    "Sub(Unique(x: i32[3]).idx, Split(0, y: i32[6], num_split=2)[1])",
    "PlaceholderWithDefault(Neg(1.0), shape=[])",
    "RestoreV2(x: string[], y: string[1], z: string[1], dtypes=[f32])",
    'Conv2D(x, w: const f32[3, 3, 2, 2], strides=[1, 2, 2, 1], padding="SAME")',
    "LeakyRelu(Neg(Neg(x) as where_), alpha=0.3)",
    "Assert(ok: bool[], c64([1j, 2]), ^Neg(x))",
]


def load(text):
    loader = Loader({Path("own.rules"): text})
    pack = loader.file(Path("own.rules"))
    loader.raise_problems()
    return pack.rules[0]


def require_round_trip(program):
    for graph in program.graphs:
        context = Context(ProgramContext.plain(program), graph)
        for node in (node for node in graph if not node.traits & PSEUDO):
            for depth in (1, 3):
                pattern = notation.pattern(program, graph, node, None, depth)
                rule = load(f'dialect {program.dialect.name}\n{pattern} warn "here"')
                matcher = Matcher(context.dialect, context.facts, {})
                assert isinstance(attempt(context, matcher, rule, rule.cases, node, ()), Finding), (
                    pattern
                )


@pytest.mark.parametrize("graph", AWKWARD)
def test_every_node_of_a_graph(graph):
    rule = load(f"Neg(x) -> x\ntest {graph} skips match")
    require_round_trip(examples.stage(rule, rule.examples[0]).program)


def test_every_instruction_of_a_module():
    path = Path(__file__).parents[2] / "examples" / "attention.hlo"
    require_round_trip(dialects.read(path).programs[0])


@pytest.fixture
def regraft(tmp_path, command_line):
    listing = "x = Placeholder [2]\ntwo = Const 2\nrule = Mine x\ny = Mul rule two\nz = Sub y y"
    listings.write(tmp_path / "in.pbtxt", listing)
    return command_line


def test_the_depth(regraft, tmp_path):
    assert regraft("show in.pbtxt --node z --depth 1") == (0, "Sub(y: f32, y)\n", "")
    assert regraft("show in.pbtxt --node z")[1] == "Sub(Mul(_, 2.0) as y, y)\n"


def test_an_op_that_is_not_registered(regraft, tmp_path):
    pattern = json.loads(regraft("show in.pbtxt --node y --json")[1])["pattern"]
    assert pattern == 'Mul(_(_: f32[2], **_) as rule_1, 2.0)\nwhere op(rule_1) == "Mine"'
    require_round_trip(dialects.read(tmp_path / "in.pbtxt").programs[0])


def test_without_a_node_it_describes_the_model(regraft):
    assert "5 nodes" in regraft("show in.pbtxt")[1]
    assert json.loads(regraft("show in.pbtxt --json")[1])["nodes"] == 5


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--node tw", "did you mean `two`"),
        ("--node z --depth 0", "from 1 to 16"),
        ("--depth 3", "--depth needs --node"),
    ],
)
def test_bad_input(regraft, flags, message):
    regraft.refuses(f"show in.pbtxt {flags}", message)
