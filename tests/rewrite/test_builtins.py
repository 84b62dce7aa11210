"""The rules that are no patterns."""

from support.listings import optimized

X = "x = Placeholder [2]\n"


def test_twins_merge_until_none_are_left_and_followers_follow(tmp_path):
    listing = X + "a = Exp x\n b = Exp x\n c = Neg a\n d = Neg b\n y = Sub c d\n z = Abs x ^d"
    _, lines = optimized(tmp_path, listing, "dedup")
    assert lines[1:] == ["a = Exp x", "c = Neg a", "y = Sub c c", "z = Abs x ^c"]


def test_the_operands_of_twins_may_trade_places_only_if_they_commute(tmp_path):
    listing = X + "e = Exp x\n a = Mul x e\n b = Mul e x\n c = Sub a x\n d = Sub x b\n y = Div c d"
    result, lines = optimized(tmp_path, listing, "dedup")
    assert result.journal.rewrites == {"dedup.dedup": 1}
    assert "d = Sub x a" in lines


def test_lookalikes_stay_apart(tmp_path):
    listing = """
        plus = Const 0.0
        minus = Const -0.0
        here = Exp x
        there = Exp x @/cpu:1
        later = Exp x ^plus
        first = CheckNumerics x
        second = CheckNumerics x
        custom = Custom x
        again = Custom x
        y = AddN plus minus here there later first second custom again
    """
    assert not optimized(tmp_path, X + listing, "dedup")[0].changed


def test_a_fetched_twin_keeps_its_name(tmp_path):
    _, lines = optimized(tmp_path, X + "a = Exp x\n b = Exp x", "dedup")
    assert lines[1:] == ["a = Exp x", "b = Identity a"]


def test_only_what_a_fetch_needs_stays(tmp_path):
    listing = X + "check = CheckNumerics x\n y = Exp x ^check\n other = Custom y"
    _, lines = optimized(tmp_path, listing, "prune", fetch="y")
    assert [line.split()[0] for line in lines] == ["x", "check", "y"]


def test_constants_fold_unless_they_are_fed(tmp_path):
    listing = X + "a = Const 2\n b = Square a\n c = Neg b\n y = Mul x c"
    assert optimized(tmp_path, listing, "fold")[1][1:] == ["c = Const", "y = Mul x c"]
    assert not optimized(tmp_path, listing, "fold", feed="a")[0].changed


def test_a_folded_constant_still_waits_for_an_effect(tmp_path):
    listing = X + "check = CheckNumerics x\n a = Const 2 ^check\n y = Square a"
    assert optimized(tmp_path, listing, "fold")[1][-1] == "y = Const ^check"


def test_an_edge_from_a_pure_node_comes_down_to_the_effects_behind_it(tmp_path):
    listing = X + "check = CheckNumerics x\n e = Exp check\n all = NoOp ^e\n y = Neg x ^all"
    _, lines = optimized(tmp_path, listing, "control")
    assert lines[1:] == ["check = CheckNumerics x", "y = Neg x ^check"]


BRANCH = "s = Switch x p\n no = Neg s\n yes = Exp s:1\n m = Merge no yes\n y = Tanh m"


def test_a_constant_predicate_takes_its_dead_side_along(tmp_path):
    _, lines = optimized(tmp_path, f"{X} p = Const true\n {BRANCH}", "control")
    assert lines[1:] == ["yes = Exp x", "y = Tanh yes"]


def test_a_predicate_can_be_fed_or_set(tmp_path):
    listing = f"{X} p = Placeholder bool\n {BRANCH}"
    assert not optimized(tmp_path, listing, "control")[0].changed
    _, lines = optimized(tmp_path, listing, "control", values={"p": False})
    assert lines[1:] == ["no = Neg x", "y = Tanh no"]


def test_a_value_that_replaces_one_in_a_branch_is_dead_with_it(tmp_path):
    listing = f"{X} p = Placeholder bool\n s = Switch x p\n one = OnesLike s:1\n y = Mul x one"
    _, lines = optimized(tmp_path, listing, "Mul(x, ones) -> Snapshot(x)")
    assert lines[-2:] == ["one = OnesLike s:1", "y = Snapshot x ^one"]


def test_nothing_waits_for_a_conditional_that_has_no_effect(tmp_path):
    def listing(op, second="p"):
        switches = (
            f"p = Placeholder []\n q = Placeholder []\n s = Switch x p\n r = Switch x {second}\n"
        )
        return X + switches + f"a = {op} s\n b = Exp r:1\n m = Merge a b\n y = Neg x ^m"

    assert optimized(tmp_path, listing("Neg"), "control")[1][-1] == "y = Neg x"
    assert optimized(tmp_path, listing("CheckNumerics"), "control")[1][-1] == "y = Neg x ^m"
    assert optimized(tmp_path, listing("Neg", "q"), "control")[1][-1] == "y = Neg x ^m"
