"""Work must grow as the graph does. It is counted in nodes that are met, and never timed."""

import pytest
from support.onnx_models import parse

import regraft
from regraft.ir.graph import Graph, Node

# A rule that fires once in each layer, and a layer from `in` to `out`. `#` is its number.
LAYERS = {
    "two roots": (
        "Exp(Neg(x)), Tanh(Abs(x)) -> Sin(x), Cos(x)",
        "a# = Neg(in)  b# = Exp(a#)  c# = Abs(in)  d# = Tanh(c#)  out = Add(b#, d#)",
    ),
    "sizes of its own": (
        "rule sizes: builtin equal_sizes",
        "a# = Unique(in)  b# = Shape(a#)  c# = Expand(a#, b#)  d# = Shape(c#) out = Expand(c#, d#)",
    ),
    "a function of its own": ("rule inline: builtin inline", "out = local.f#(in)"),
}


def stacked(layer, depth):
    def nth(at):
        return layer.replace("(in)", "(x#)").replace("out", f"x{at + 1}").replace("#", str(at))

    function = '<domain: "local", opset_import: ["": 18]> f{} (a) => (b) {{ b = Exp(a) }}'
    functions = " ".join(function.format(at) for at in range(depth) if "local" in layer)
    body = " ".join(map(nth, range(depth)))
    graph = f"g (float[n] x0) => (float[m] x{depth}) {{ {body} }}"
    return regraft.load(parse(f"{graph} {functions}", domains=["local"]))


@pytest.fixture
def met(monkeypatch):
    def counting(method):
        def counted(self):
            nodes.extend(found := list(method(self)))
            return iter(found) if isinstance(self, Graph) else found

        return counted

    nodes = []
    for owner, name in ((Node, "sources"), (Node, "dependents"), (Graph, "__iter__")):
        monkeypatch.setattr(owner, name, counting(getattr(owner, name)))
    return nodes


@pytest.mark.parametrize(("rule", "layer"), LAYERS.values(), ids=LAYERS)
def test_a_deep_graph_is_not_walked_for_each_layer(tmp_path, met, rule, layer):
    (rules := tmp_path / "mine.rules").write_text(f"dialect onnx\n{rule}")

    def work(depth):
        met.clear()
        journal = regraft.optimize(stacked(layer, depth), rules).journal
        assert sum(journal.rewrites.values()) == depth
        return len(met)

    assert work(400) < 5 * work(100)
