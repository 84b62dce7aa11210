"""`regraft diff`"""

from pathlib import Path

import numpy as np
import pytest
from support import auditing, listings


def constant(path, values):
    shape = "tensor_shape { dim { size: 12 } }"
    value = f'attr {{ key: "value" value {{ tensor {{ dtype: DT_FLOAT {shape} {values} }} }} }}'
    dtype = 'attr { key: "dtype" value { type: DT_FLOAT } }'
    Path(path).write_text(f'node {{ name: "c" op: "Const" {dtype} {value} }}')


def content(*values):
    escaped = "".join(f"\\{byte:03o}" for byte in np.array(values, "<f4").tobytes())
    return f'tensor_content: "{escaped}"'


def test_another_format_is_no_difference(regraft):
    regraft("optimize in.pbtxt -o out.pb --stop-after 0")
    assert regraft("diff in.pbtxt out.pb") == (0, "no difference\n", "")


def test_removed_added_and_changed(regraft):
    listings.write(Path("a.pbtxt"), "x = Placeholder [2]\nc = Const 1\nn = Neg x\ny = Mul n c")
    listings.write(
        Path("b.pbtxt"), "x = Placeholder [3]\nc = Const 2\ne = Exp x\ny = Sub e c ^x @/cpu:1"
    )
    assert regraft("diff a.pbtxt b.pbtxt")[:2] == (
        1,
        """\
~ x  Placeholder
    shape: [2] -> [3]
~ c  Const
    value: f32(1.0) -> f32(2.0)
- n  Neg
~ y  Sub
    op: Mul -> Sub
    input 0: n -> e
    controls: [] -> [x]
    device: none -> /cpu:1
+ e  Exp
1 removed, 1 added, 3 changed
""",
    )


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        ("float_val: 2", content(*[2] * 12), None),
        ("float_val: [1, 2]", content(1, *[2] * 11), None),
        ("float_val: [nan, 2]", content(np.nan, *[2] * 11), None),
        ("float_val: [1, 2]", content(1, *[2] * 10, 2.25), "differ by up to 0.25"),
        ("float_val: [1, 2]", content(np.nan, *[2] * 11), "differ by up to inf"),
        ("float_val: 0", "float_val: -0.0", "-0.0"),
    ],
)
def test_tensors_are_compared_by_value(regraft, before, after, change):
    constant("a.pbtxt", before)
    constant("b.pbtxt", after)
    status, out, _ = regraft("diff a.pbtxt b.pbtxt")
    assert status == bool(change)
    assert (change or "no difference") in out


def test_computations_and_their_results(regraft):
    other = auditing.CALLS.replace("ROOT total", "total").replace(
        "add(b, b)", "add(b, b)\nROOT minus = f32[2] negate(total)"
    )
    Path("other.hlo").write_text(other)
    found = regraft.json("diff in.hlo other.hlo", status=1)
    assert [(d["graph"], d["name"]) for d in found["added"]] == [("twice", "minus")]
    assert [d["changes"] for d in found["changed"]] == [
        {"input 0": {"before": "total", "after": "minus"}}
    ]


def test_two_dialects_are_refused(regraft):
    regraft.refuses("diff in.pbtxt in.hlo", "nothing in common")
