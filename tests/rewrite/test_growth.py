"""Work must grow as the graph does. It is counted in steps along edges, and never timed."""

import pytest
from support.onnx_models import parse

import regraft
from regraft.ir.graph import Node

# Each is a rule, and a layer from `a` to `z` in which it fires once.
LAYERS = {
    "two roots": (
        "Exp(Neg(x)), Tanh(Abs(x)) -> Sin(x), Cos(x)",
        "b# = Neg(a)  c# = Exp(b#)  d# = Abs(a)  e# = Tanh(d#)  z = Add(c#, e#)",
    ),
    "sizes of its own": (
        "rule sizes: builtin equal_sizes",
        "b# = Unique(a)  c# = Shape(b#)  d# = Expand(b#, c#)  e# = Shape(d#)  z = Expand(d#, e#)",
    ),
}


@pytest.mark.parametrize(("rule", "layer"), LAYERS.values(), ids=LAYERS)
def test_a_deep_graph_is_not_walked_for_each_layer(tmp_path, monkeypatch, rule, layer):
    (rules := tmp_path / "mine.rules").write_text(f"dialect onnx\n{rule}")
    steps = []
    for name in ("sources", "dependents"):
        step = getattr(Node, name)
        monkeypatch.setattr(Node, name, lambda node, step=step: steps.append(1) or step(node))

    def work(depth):
        numbered = layer.replace("(a)", "(x{0})").replace("z =", "x{1} =").replace("#", "{0}")
        body = "\n".join(numbered.format(at, at + 1) for at in range(depth))
        model = regraft.load(parse(f"g (float[n] x0) => (float[m] x{depth}) {{ {body} }}"))
        steps.clear()
        assert sum(regraft.optimize(model, rules).journal.rewrites.values()) == depth
        return len(steps)

    assert work(400) < 5 * work(100)
