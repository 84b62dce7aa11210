"""Computations that are equal up to names become one, and no others do."""

import numpy as np
import pytest
from support import xla
from support.hlo_samples import computation, entry, reducer

import regraft

both_forms = pytest.mark.parametrize("suffix", xla.SUFFIXES)


def unified(text, folder, suffix):
    """The computations that XLA finds in the result, less the entry."""
    result, target = xla.optimize(text, folder, suffix, "unify")
    names = [found.name for found in xla.parse(target).computations() if found.name != "main"]
    assert result.changed == (
        len(names) < len(xla.parse(folder / f"in{suffix}").computations()) - 1
    )
    return names


def pair(first, second, **suffixes):
    """Two computations of `a` and `b`, which the entry calls. `@` makes a name each one's own."""
    before = reducer("sum") + reducer("most", "maximum")
    for name, lines in (("f", first), ("g", second)):
        lines = ["a@ = f32[2,2] parameter(0)", "b@ = f32[2,2] parameter(1)", *lines.split("; ")]
        own = (line.replace("@", f".{name}") for line in lines)
        before += computation(name, *own, suffix=suffixes.get(name, ""))
    calls = (f"{name}.call = f32[2,2] call(x, x), to_apply={name}" for name in "fg")
    return entry("x = f32[2,2] parameter(0)", *calls, "all = tuple(f.call, g.call)", before=before)


PLAIN = "ROOT r@ = f32[2,2] add(a@, b@)"
CONSTANT = "k@ = f32[] constant(<>); ROOT r@ = f32[2,2] broadcast(k@), dimensions={}"
CUSTOM = 'c@ = f32[] custom-call(a@), custom_call_target="t"'
# Each is a body, and two ways to fill its `<>`.
LOOKALIKES = {
    "constant": (CONSTANT, "0.5", "0.50000006"),
    "sign of zero": (CONSTANT, "0.0", "-0.0"),
    "opcode": ("ROOT r@ = f32[2,2] <>(a@, b@)", "add", "subtract"),
    "operand order": ("ROOT r@ = f32[2,2] subtract(<>)", "a@, b@", "b@, a@"),
    "order in a sum": ("ROOT r@ = f32[2,2] add(<>)", "a@, b@", "b@, a@"),
    "type": ("c@ = <>[2,2] convert(a@); ROOT r@ = f32[2,2] convert(c@)", "f16", "bf16"),
    "layout": ("c@ = f32[2,2]<> copy(a@); ROOT r@ = f32[2,2] copy(c@)", "{1,0}", "{0,1}"),
    "tiling": ("c@ = f32[2,2]{1,0<>} copy(a@); ROOT r@ = f32[2,2] copy(c@)", "", ":T(8,128)"),
    "memory space": ("c@ = f32[2,2]{1,0<>} copy(a@); ROOT r@ = f32[2,2] copy(c@)", "", ":S(1)"),
    "dimensions": ("ROOT r@ = f32[2,2] reverse(a@), dimensions={<>}", "0", "1"),
    "sharding": (PLAIN + ", sharding={devices=[<>]<=[2]}", "2,1", "1,2"),
    "any sharding": (PLAIN + "<>", "", ", sharding={replicated}"),
    "frontend attribute": (PLAIN + ', frontend_attributes={a="<>"}', "1", "2"),
    "backend config": (PLAIN + ', backend_config={"a":<>}', "1", "2"),
    "accuracy": ("ROOT r@ = f32[2,2] exponential(a@)<>", "", ", result_accuracy={mode=highest}"),
    "callee": (
        "z@ = f32[] constant(0); ROOT r@ = f32[2] reduce(a@, z@), dimensions={0}, to_apply=<>",
        *("sum", "most"),
    ),
    "channel": ("ROOT r@ = f32[2,2] all-reduce(a@), channel_id=<>, to_apply=sum", "1", "2"),
    "side effect": (f"{CUSTOM}<>; {PLAIN}", "", ", custom_call_has_side_effect=true"),
    "unreached effect": (f"<>{PLAIN}", "", f"{CUSTOM}, custom_call_has_side_effect=true; "),
    "unreached value": (f"n@ = f32[2,2] <>(a@); {PLAIN}", "abs", "negate"),
    "unused parameter": (f"c@ = <> parameter(2); {PLAIN}", "f32[]", "s32[]"),
    "control edge": (f"n@ = f32[2,2] abs(a@); {PLAIN}<>", "", ", control-predecessors={n@}"),
    "root": (
        "<>",
        *(f"{a}n@ = abs(a@); {b}m@ = abs(b@)" for a, b in (("ROOT ", ""), ("", "ROOT "))),
    ),
    "one draw or two": (
        "z@ = f32[] constant(0); u@ = f32[] rng(z@, z@), distribution=rng_normal; "
        "v@ = f32[] rng(z@, z@), distribution=rng_normal; ROOT r@ = f32[] subtract(u@, <>)",
        *("u@", "v@"),
    ),
}


@both_forms
@pytest.mark.parametrize("difference", LOOKALIKES)
def test_lookalikes_stay_apart_and_twins_do_not(tmp_path, difference, suffix):
    body, *fillings = LOOKALIKES[difference]
    one, other = (body.replace("<>", filling) for filling in fillings)
    assert unified(pair(one, other), tmp_path, suffix) == ["sum", "most", "f", "g"]
    assert unified(pair(other, other), tmp_path, suffix) == ["sum", "most", "f"]


@both_forms
def test_execution_threads_stay_apart(tmp_path, suffix):
    assert "g" in unified(pair(PLAIN, PLAIN, g=', execution_thread="host"'), tmp_path, suffix)


@both_forms
def test_metadata_and_the_order_of_lines_make_no_difference(tmp_path, suffix):
    lines = ["n@ = abs(a@)", "m@ = negate(b@)", 'r@ = add(n@, m@), metadata={op_name="@"}']
    text = pair("; ".join(lines), "; ".join([lines[1], lines[0], lines[2]]))
    assert "g" not in unified(text, tmp_path, suffix)


def test_a_constant_is_its_value_and_not_its_spelling(tmp_path):
    assert "g" not in unified(
        pair(*(CONSTANT.replace("<>", n) for n in ("1", "1.0e0"))), tmp_path, ".hlo"
    )
    assert "g" in unified(pair(*(CONSTANT.replace("<>", n) for n in ("0", "-0"))), tmp_path, ".hlo")


@pytest.mark.parametrize(
    "body",
    [
        "ROOT r@ = f32[99] constant({...})",
        f"t@ = token[] after-all(); {PLAIN}",
        "t@ = token[] parameter(2); ROOT r@ = f32[2,2] add-dependency(a@, t@)",
    ],
)
def test_some_computations_equal_nothing(tmp_path, body):
    assert "g" in unified(pair(body, body), tmp_path, ".hlo")


def test_elided_constants_are_neither_merged_nor_folded(tmp_path):
    lines = [f"{name} = s32[99] constant({{...}})" for name in "ab"]
    result, target = xla.optimize(entry(*lines, "r = s32[99] subtract(a, b)"), tmp_path, ".hlo")
    assert not result.changed
    assert target.read_text().count("{...}") == 2


def unary(name, result="f32[] abs(@.x)", takes="f32[]"):
    lines = f"@.x = {takes} parameter(0)", f"ROOT @.r = {result}"
    return computation(name, *(line.replace("@", name) for line in lines))


def less(name):
    return reducer(name).replace(
        f"f32[] add({name}.0, {name}.1)", f"pred[] compare({name}.0, {name}.1), direction=LT"
    )


def positive(name):
    return unary(name, "pred[] is-finite(@.x)")


POOL = "f32[4] select-and-scatter(v, v, s), window={size=1}"
CALLERS = {
    "call": (unary, "f32[] call(s), to_apply=<>"),
    "map": (unary, "f32[4] map(v), dimensions={0}, to_apply=<>"),
    "reduce": (reducer, "f32[] reduce(v, s), dimensions={0}, to_apply=<>"),
    "reduce-window": (reducer, "f32[4] reduce-window(v, s), window={size=1}, to_apply=<>"),
    "scatter": (
        reducer,
        "f32[4] scatter(v, i, s), update_window_dims={}, inserted_window_dims={0}, "
        "scatter_dims_to_operand_dims={0}, index_vector_dim=0, to_apply=<>",
    ),
    "sort": (less, "f32[4] sort(v), dimensions={0}, to_apply=<>"),
    "condition": (positive, "f32[] while(s), condition=<>, body=flip"),
    "body": (unary, "f32[] while(s), condition=never, body=<>"),
    "select": (less, POOL + ", select=<>, scatter=most"),
    "select-and-scatter": (reducer, POOL + ", select=more, scatter=<>"),
    "true": (unary, "f32[] conditional(p, s, s), true_computation=<>, false_computation=flip"),
    "false": (unary, "f32[] conditional(p, s, s), true_computation=flip, false_computation=<>"),
    "branches": (unary, "f32[] conditional(i, s, s, s), branch_computations={flip, <>, <>}"),
    "custom-call": (
        unary,
        'f32[] custom-call(s), custom_call_target="t", called_computations={flip, <>}',
    ),
    "custom-call to_apply": (unary, 'f32[] custom-call(s), custom_call_target="t", to_apply=<>'),
}


def callers(define, line, names=("f", "g"), header=""):
    others = unary("flip", "f32[] negate(@.x)") + unary("never", "pred[] constant(false)")
    others += reducer("most", "maximum") + less("more").replace("LT", "GT")
    shapes = {"s": "f32[]", "v": "f32[4]", "p": "pred[]", "i": "s32[]"}
    return entry(
        *(f"{name} = {shape} parameter({n})" for n, (name, shape) in enumerate(shapes.items())),
        *(f"use{n} = {line.replace('<>', name)}" for n, name in enumerate(names)),
        "ROOT all = tuple(use0, use1)",
        before=others + "".join(map(define, dict.fromkeys(names))),
        header=header,
    )


@both_forms
@pytest.mark.parametrize("caller", CALLERS)
def test_the_first_twin_takes_over_in_every_attribute(tmp_path, caller, suffix):
    _, target = xla.optimize(callers(*CALLERS[caller]), tmp_path, suffix, "unify")
    wanted = xla.save(callers(*CALLERS[caller], names="ff"), tmp_path / f"wanted{suffix}")
    assert xla.printed(xla.parse(target)) == xla.printed(xla.parse(wanted))


@both_forms
@pytest.mark.parametrize(
    ("define", "line"),
    [
        (unary, "f32[] fusion(s), kind=kLoop, calls=<>"),
        (unary, "((f32[]), f32[], s32[]) async-start(s), calls=<>"),
        (reducer, "f32[4] all-reduce(v), to_apply=<>"),
        (reducer, "f32[4] all-reduce-start(v), to_apply=<>"),
        (reducer, "f32[4] reduce-scatter(v), dimensions={0}, to_apply=<>"),
    ],
)
def test_what_belongs_to_one_instruction_is_never_shared(tmp_path, define, line, suffix):
    assert {"f", "g"} <= set(unified(callers(define, line), tmp_path, suffix))


@both_forms
@pytest.mark.parametrize(("caller", "merges"), [("reduce", True), ("body", False), ("true", False)])
def test_a_scheduled_loop_or_branch_keeps_its_own_computation(tmp_path, caller, merges, suffix):
    text = callers(*CALLERS[caller], header=", is_scheduled=true")
    assert ("g" not in unified(text, tmp_path, suffix)) == merges


@both_forms
def test_the_entry_is_no_twin(tmp_path, suffix):
    text = entry("x = f32[] parameter(0)", "ROOT r = f32[] abs(x)", before=unary("f"))
    assert unified(text, tmp_path, suffix) == ["f"]


def test_callers_become_equal_once_their_callees_are_however_deep(tmp_path):
    depth = 1500
    before = unary("f0") + unary("g0")
    for n in range(1, depth):
        before += "".join(unary(f"{s}{n}", f"f32[] call(@.x), to_apply={s}{n - 1}") for s in "gf")
    calls = (f"{s} = f32[] call(x), to_apply={s}{depth - 1}" for s in "fg")
    text = entry("x = f32[] parameter(0)", *calls, "ROOT r = f32[] add(f, g)", before=before)
    result = regraft.optimize(xla.save(text, tmp_path / "m.hlo"), "unify")
    assert [(e.graph, *e.successors) for e in result.journal] == [
        ("g0", "f0"),
        *((f"f{n}", f"g{n}") for n in range(1, depth)),
    ]


@both_forms
def test_a_shared_body_runs_as_both_did(tmp_path, suffix):
    text = callers(unary, "f32[] conditional(p, s, s), true_computation=<>, false_computation=flip")
    _, target = xla.optimize(text, tmp_path, suffix, "unify")
    arguments = np.float32(3), np.zeros(4, np.float32), np.True_, np.int32(0)
    assert xla.run(target, *arguments) == [3, 3]
