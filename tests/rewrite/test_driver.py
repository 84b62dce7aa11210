"""Whole runs: order, names, fixed points, and the rules that never reach one."""

import pytest
from support.listings import optimized

import regraft
from regraft import limits
from regraft.dialects.tf import forms

CANCEL = "rule cancel: Neg(Neg(x)) -> x"


def chain(op, length):
    steps = (f"n{at + 1} = {op} n{at}" for at in range(length))
    return "\n".join(["n0 = Placeholder [2]", *steps])


def test_a_new_root_takes_the_name_and_the_device(tmp_path):
    listing = "x = Placeholder [2]\n y = Mul x x @/cpu:1\n z = Exp y"
    _, lines = optimized(tmp_path, listing, "Mul(x, x) -> Square(x)")
    assert lines == ["x = Placeholder", "y = Square x @/cpu:1", "z = Exp y"]


def test_followers_of_a_removed_node_wait_for_its_result(tmp_path):
    listing = "x = Placeholder [2]\n e = Exp x\n a = Neg e\n b = Neg a\n z = Tanh x ^b"
    _, lines = optimized(tmp_path, listing, CANCEL)
    assert lines[1:] == ["e = Exp x", "z = Tanh x ^e"]


def test_a_rewrite_lets_rules_match_before_and_after_it(tmp_path):
    listing = "x = Placeholder [2]\n a = Neg x\n b = Abs a\n c = Exp b\n d = Tanh c"
    rules = f"{CANCEL}\n Exp(Abs(x)) -> Neg(x)"
    assert optimized(tmp_path, listing, rules)[1] == ["x = Placeholder", "d = Tanh x"]


@pytest.mark.filterwarnings("error")
def test_the_condition_of_a_pattern_may_divide_by_zero(tmp_path):
    rules = "pattern p(x) = Neg(x) where f32(rank(x)) / 0 > 1\np(x) -> Abs(x)"
    assert optimized(tmp_path, "x = Placeholder [2]\n y = Neg x", rules)[1][1:] == ["y = Abs x"]


def test_a_node_that_is_no_longer_shared_is_tried_again(tmp_path):
    listing = "x = Placeholder [2]\n e = Exp x\n a = Neg e\n b = Abs e"
    rules = "Neg(Exp(x)) -> Tanh(x)\n Abs(shared Exp(x)) -> Relu(x)"
    assert optimized(tmp_path, listing, rules)[1][1:] == ["a = Tanh x", "b = Relu x"]


def test_the_first_rule_wins_and_a_skipped_one_passes_on(tmp_path):
    rules = "Neg(x) where rank(x) == 7 -> Exp(x)\n Neg(x) -> Abs(x)\n Neg(x) -> Tanh(x)"
    assert optimized(tmp_path, chain("Neg", 1), rules)[1][-1] == "n1 = Abs n0"


def test_no_depth_is_too_great(tmp_path):
    result, lines = optimized(tmp_path, chain("Neg", 6001), CANCEL)
    assert lines == ["n0 = Placeholder", "n6001 = Neg n0"]
    assert result.journal.rewrites == {"own.cancel": 3000}


def test_a_recursive_pattern_follows_a_long_chain(tmp_path):
    rules = "pattern Under(x) = Exp(x) | Neg(Under(x))\n Tanh(Under(x)) -> Abs(x)"
    listing = chain("Neg", 3000).replace("n1 = Neg", "n1 = Exp") + "\n y = Tanh n3000"
    assert optimized(tmp_path, listing, rules)[1] == ["n0 = Placeholder", "y = Abs n0"]


@pytest.mark.parametrize(
    ("rules", "culprits", "words"),
    [
        ("rule a: Neg(x) -> Abs(x)\n rule b: Abs(x) -> Neg(x)", ("own.a", "own.b"), "undo each"),
        ("rule a: Neg(x) -> Neg(Exp(x))", ("own.a",), "keeps growing"),
        ("rule a: Neg(x) -> AddV2(Neg(x), Neg(x))", ("own.a",), "keeps growing"),
        ("rule a: Neg(x) -> Neg(x)", ("own.a",), "its own result"),
    ],
)
def test_rules_without_a_fixed_point_are_named(tmp_path, rules, culprits, words):
    with pytest.raises(regraft.NoFixedPointError, match=words) as raised:
        optimized(tmp_path, chain("Neg", 2), f"rule idle: Tanh(x) -> x\n{rules}")
    assert raised.value.rules == culprits


def test_a_long_run_of_progress_is_no_failure(tmp_path):
    """The one Neg moves past every Tanh, far more often than rules may rework their own results."""
    listing = chain("Tanh", 2500).replace("n1 = Tanh", "n1 = Neg")
    _, lines = optimized(tmp_path, listing, "Tanh(Neg(x)) -> Neg(Tanh(x))")
    assert lines[-1].startswith("n2500 = Neg")


def test_phases_each_reach_their_own_fixed_point(tmp_path):
    pack = tmp_path / "pack.yaml"
    pack.write_text(
        "rules: [{name: there, match: Neg(x), rewrite: Abs(x)}]\n"
        "then: [{rules: [{name: back, match: Abs(x), rewrite: Neg(x)}]}]\n"
    )
    result, _ = optimized(tmp_path, chain("Neg", 1), pack)
    assert [event.rule for event in result.journal] == ["pack.there", "pack.back"]


@pytest.mark.parametrize("steps", range(4))
def test_stop_after_makes_the_first_rewrites_of_the_whole_run(tmp_path, steps):
    whole, _ = optimized(tmp_path, chain("Neg", 7), CANCEL)
    part, lines = optimized(tmp_path, chain("Neg", 7), CANCEL, stop_after=steps)
    assert list(part.journal) == list(whole.journal)[:steps]
    assert len(lines) == 8 - 2 * steps


def test_a_match_that_is_skipped_in_every_pass_is_one_event(tmp_path):
    rules = f"{CANCEL}\n rule held [finite]: Exp(x) -> Abs(x)"
    result, _ = optimized(tmp_path, chain("Neg", 4) + "\n y = Exp n4", rules)
    assert result.journal.skips == {"tag": 1}


def test_tags_and_disabling(tmp_path):
    rules = "rule r [finite, rounding]: Neg(x) -> Abs(x)"
    both = ["finite", "rounding"]
    assert not optimized(tmp_path, chain("Neg", 1), rules, allow="finite")[0].changed
    assert optimized(tmp_path, chain("Neg", 1), rules, allow=both)[0].changed
    assert not optimized(tmp_path, chain("Neg", 1), rules, allow=both, disable="r")[0].changed


def test_endless_backtracking_is_refused(tmp_path):
    listing = "x = Placeholder [2]\n y = AddN" + " x" * 200
    with pytest.raises(regraft.LimitError, match=r"own.rules:1: rule `own.r` at `y`"):
        optimized(tmp_path, listing, "rule r: AddN(*_, _, *_, _, *_, _, *_, x: f32[3], *_) -> x")


@pytest.mark.parametrize("size", ["range(10 ** 12)", "tile([1], [2 ** 40])", "9 ** 9 ** 9"])
def test_a_huge_value_is_refused(tmp_path, size):
    with pytest.raises(regraft.LimitError, match=r"rule `own\.r`"):
        optimized(tmp_path, chain("Neg", 1), f"rule r: Neg(x) where all({size} > 0) -> Abs(x)")


def test_the_limits_on_one_match_leave_room_for_its_inputs(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EVALUATION_STEPS", 100)
    monkeypatch.setattr(forms, "MOST_OUTPUTS", 100)
    listing = f"x = Placeholder [2]\n sum = AddN {'x ' * 500}"
    rule = "AddN(x, *xs) where all([y == x for y in xs]) -> Neg(x)"
    assert optimized(tmp_path, listing, rule)[1][-1] == "sum = Neg x"
    with pytest.raises(regraft.RegraftError, match="more than 100 steps"):
        optimized(tmp_path, listing, rule.replace("y == x", "all([y == z for z in xs])"))


def test_a_rule_that_failed_is_tried_again_once_what_it_read_has_changed(tmp_path):
    """`b` goes only after `y` was visited, and far below it."""
    listing = (
        "x = Placeholder [2]\n a = Exp x\n b = Neg a\n c = Abs b\n d = Sin c\n e = Cos d\n"
        "y = Tanh e\n other = Floor a"
    )
    rules = """
        Floor(shared Exp(x)) -> Ceil(x)
        Neg(Exp(x)) -> Sqrt(x)
        Tanh(Cos(Sin(Abs(Sqrt(x))))) -> Relu(x)
    """
    assert "y = Relu x" in optimized(tmp_path, listing, rules)[1]


def test_a_rule_that_failed_is_tried_again_once_more_is_known(tmp_path):
    listing = (
        "x = Placeholder [2]\n a = Exp x\n b = Unique a\n c = Abs b\n d = Sin c\n e = Cos d\n"
        "y = Tanh e\n other = Floor a"
    )
    rules = """
        Floor(shared Exp(x)) -> Ceil(x)
        Unique(Exp(x)) -> Sqrt(x)
        Tanh(x) where size(x) == 2 -> Relu(x)
    """
    assert "y = Relu e" in optimized(tmp_path, listing, rules)[1]


def test_a_rule_that_reworks_its_constants_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "WORK_BYTES", 2**16)
    rule = "Neg(x) -> Neg(AddV2(x, Sum(const(f32(tile([1.0, 2.0], [2000]))), [0])))"
    monkeypatch.setattr(limits, "GENERATIONS", 10**9)
    with pytest.raises(regraft.NoFixedPointError, match="keeps growing"):
        optimized(tmp_path, chain("Neg", 1), rule)


@pytest.mark.parametrize(
    "costly",
    [
        "len([sum(range(1000000)) for _ in range(1000)])",
        "sum(tile([[1]], [2000, 2000]) @ tile([[1]], [2000, 2000]))",
        "len([max(tile([1], [4000000])) for _ in range(1000)])",
    ],
)
def test_the_work_of_a_function_counts(tmp_path, costly):
    with pytest.raises(regraft.LimitError, match="steps to evaluate"):
        optimized(tmp_path, chain("Neg", 1), f"Neg(x) where {costly} < 0 -> x")


def test_long_matches_add_up_over_a_run(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RUN_STEPS", 100_000)
    with pytest.raises(regraft.LimitError, match="in this run"):
        optimized(tmp_path, chain("Neg", 20), "Neg(x) where sum(range(20000)) < 0 -> x")


def test_a_fetched_forwarder_is_not_made_again_for_ever(tmp_path):
    listing = "x = Placeholder [2]\n a = Neg x\n b = Exp x\n y = IdentityN a b"
    rule = "IdentityN(*xs) -> *[Identity(x) for x in xs]"
    assert optimized(tmp_path, listing, rule)[0].journal.skips == {"protected": 1}


def test_a_skip_tells_who_shares_a_node_and_what_a_condition_saw(tmp_path):
    listing = "x = Placeholder [2]\n e = Exp x\n a = Neg e\n b = Abs e"
    rules = "Neg(Exp(x)) -> Tanh(x)\n Abs(x) where rank(x) == 7 -> x"
    shared, where = optimized(tmp_path, listing, rules)[0].journal
    assert "also used by `b`" in shared.message
    assert where.seen == "x is f32[2]"
