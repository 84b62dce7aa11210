"""`regraft why`: each way in which a rule can miss, in the rule's own terms."""

import json

import pytest
from support import listings

from regraft.audit.why import why
from regraft.dialects.tf.samples import as_model
from regraft.pipeline import loader
from regraft.pipeline.optimize import Choice
from regraft.rewrite import examples

IMAGE = "x: f32[1, 4, 4, 1], w: f32[1, 1, 1, 1]"
CONV = f'Conv2D({IMAGE}, strides=[1, 2, 2, 1], padding="SAME")'
MISSES = [
    ("Mul(x, ones) -> x", "Mul(x, Fill([2], 2.0))", "input 1 is Fill of 2.0, not ones"),
    ("Mul(x, ones) -> x", "Mul(2.0, x)", "input 0 is the constant 2.0, not ones"),
    ("Sub(x, 0) -> x", "Sub(x, fed(0.0))", "input 1 is a Const that may be fed, not 0"),
    ("Neg(Neg(x)) -> x", "Neg(Exp(x))", "input 0 is Exp, not Neg(x)"),
    ("Neg(Abs(x) | Relu(x)) -> x", "Neg(Exp(x))", "input 0 is Exp, not Abs(x) | Relu(x)"),
    ("Neg(Sub(x, 1)) -> x", "Neg(Sub(x, y) as d)", "input 1 of Sub `d` is Placeholder, not 1"),
    ("Sub(x, x) -> x", "Sub(a, b)", "input 1 is `b`, but x is already `a`"),
    ("Sub(x, _: const) -> x", "Sub(x, Exp(y))", "input 1 is Exp, not a constant"),
    ("Neg(x: int) -> x", "Neg(x: f32[2])", "input 0 is f32[2], not int"),
    ("Neg(x: f32[3]) -> x", "Neg(x: f32[2])", "a size of x is 2, not 3"),
    (
        "Neg(x: f32[_]) -> x",
        "Neg(x: f32[2, 2])",
        "the shape of x is [2, 2], which does not fit f32[_]",
    ),
    ("Tile(x, [1, _]) -> x", "Tile(x, [2, 1])", "an element of input 1 is 2, not 1"),
    ("AddN(x) -> x", "AddN(x, y)", "it has 2 inputs, and the pattern 1"),
    (
        "Neg(Unique(x).y) -> x",
        "Neg(Unique(x: i32[2]).idx)",
        "input 0 is output 1 of Unique, not its output 0",
    ),
    (
        "Conv2D(x, _, padding=_) -> x",
        CONV,
        "strides is [1, 2, 2, 1]; the pattern leaves it at its default",
    ),
    ('Conv2D(x, _, padding="VALID", **_) -> x', CONV, 'padding is "SAME", not "VALID"'),
    (
        "Unpack(Pack(*xs, axis=a), axis=a) -> *xs",
        "Unpack(Pack(x: f32[2], y: f32[2], axis=1))",
        "axis of Pack is 1, but a is already 0",
    ),
    ("Exp(x), Neg(x) -> x, x", "Exp(x)", "no other user of `x` is Neg(x)"),
    (
        "pattern thin = Abs(v) where rank(v) == 1\nSub(x, thin) -> x",
        "Sub(x, Abs(y: f32[]))",
        "input 1 is Abs, not thin: `rank(v) == 1` does not hold",
    ),
    (
        "Neg(x) where rank(x) == 2 -> x",
        "Neg(x: f32[?])",
        "`rank(x) == 2` is false: x is f32[?]",
    ),
    ("rule r [finite]: Neg(x) -> x", "Neg(x)", "needs --allow finite"),
    (
        "Snapshot(x) -> x",
        "InplaceAdd(Snapshot(x) as copy, [0], y) as updated",
        "`copy` feeds InplaceAdd `updated`",
    ),
]


@pytest.mark.parametrize(("rule", "graph", "reason"), MISSES)
def test_the_first_thing_that_failed(tmp_path, rule, graph, reason):
    (path := tmp_path / "own.rules").write_text(f"{rule}\ntest {graph} skips match")
    (loaded,) = loader.load([path]).rules
    scene = examples.stage(loaded, loaded.examples[0])
    answer = why(as_model(scene.program, ()), Choice(), str(path))
    assert not answer.fired
    assert answer.misses[0].reason == reason


LISTING = """
    x = Placeholder [2]
    one = Const 1
    two = Const 2
    same = Mul x one
    twice = Mul same two
    square = Mul twice twice
    fourth = Mul square square
    output = Exp fourth
"""


@pytest.fixture
def regraft(tmp_path, command_line):
    listings.write(tmp_path / "in.pbtxt", LISTING)
    (tmp_path / "own.rules").write_text(
        "rule first: Mul(x, 1) -> x\nrule second: Mul(x, ones) -> x\nrule none: Tan(x) -> x\n"
        "rule made: Mul(Placeholder(**_) as x, 2) -> AddV2(x, x)"
    )

    def run(line):
        status, out, err = command_line(line)
        return status, "\n".join(" ".join(row.split()) for row in out.splitlines()), err

    return run


def test_where_it_fires_and_the_nearest_miss_first(regraft):
    assert regraft("why mul_one in.pbtxt --pack neutral")[:2] == (
        0,
        "neutral.mul_one fires 1 time\n"
        "fires `same` step 1, x = x\n"
        "misses `twice` input 1 is the constant 2.0, not ones\n"
        "`square` and 1 more input 0 is Mul, not ones",
    )


def test_another_rule_may_come_first_or_pave_the_way(regraft):
    out = regraft("why second in.pbtxt --rules own.rules --node same")[1]
    assert "own.second does not fire at `same`" in out
    assert "it matched, but own.first rewrote `same` first, in step 1" in out
    assert "fires `twice` step 2" in regraft("why made in.pbtxt --rules own.rules")[1]


def test_a_rule_whose_op_is_absent(regraft):
    assert "the model has no Tan" in regraft("why none in.pbtxt --rules own.rules")[1]
    assert "it is Exp, not Tan" in regraft("why none in.pbtxt --rules own.rules --node output")[1]


def test_a_shipped_rule_outside_the_chosen_packs(regraft):
    status, out, err = regraft("why mul_one in.pbtxt --pack prune --json")
    assert status == 0
    assert [event["root"] for event in json.loads(out)["fired"]] == ["same"]
    assert "is in none of the chosen packs" in err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("why mul_on in.pbtxt", "did you mean `mul_one`"),
        ("why mul_one in.pbtxt --node twise", "did you mean `twice`"),
        ("why mul_one in.pbtxt --disable mul_one", "is disabled"),
        ("why own.rules in.pbtxt", "holds 4 rules"),
    ],
)
def test_bad_input(regraft, command_line, line, message):
    command_line.refuses(line, message)
