"""What an instruction and a computation are in the IR, whichever form they came in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from regraft.dialects.hlo.ops import OPS, opcode_of, takes
from regraft.dialects.hlo.shape import Malformed, Shape, shape_of
from regraft.ir.attrs import Attrs, Opaque
from regraft.ir.graph import Graph, Node, Value
from regraft.ir.tensor import Tensor
from regraft.ir.traits import CONSTANT, EFFECT, PSEUDO, RESULTS, UNIQUE, UNKNOWN

ELIDED = Opaque("{...}")  # the value of a constant that the file leaves out


class Computation:
    """The origin of a graph."""

    def __init__(self, name: str, traits: Any, source: Any) -> None:
        self.name = name
        self.traits = traits  # what else a twin must share, such as the execution thread
        self.source = source  # the reader's record
        self.names: dict[str, Any] = {}  # of the instructions that were read, with their ids
        self.returns: Mapping[str, Shape] = {}  # what each computation of its module gives
        self.scheduled = False
        self.laid_out = False  # whether XLA has assigned layouts, so that they bind
        self.mergeable = True
        self.wrapped = False  # whether it is the inside of one instruction, such as a fusion


class Origin:
    """The origin of a node. A new node has its root's, and so its metadata."""

    __slots__ = ("attrs", "escapes", "overwritten", "source")

    def __init__(self, source: Any, attrs: Attrs) -> None:
        self.source = source  # the reader's record
        self.attrs = attrs  # as they were read
        self.overwritten = self.escapes = False  # of its buffer, once layouts are assigned


def describe(
    op: str, shape: Shape, operands: Sequence[Value], written: Mapping[str, Any]
) -> tuple[Attrs, int]:
    """The attributes and the traits of an instruction."""
    attrs = {**written, **shape.attrs}
    known = OPS.get(op)
    if known is None:
        return Attrs(attrs), UNKNOWN | EFFECT
    require_complete(op, len(operands), written)
    if "N" in known.attrs:
        attrs["N"] = len(operands) - len(known.inputs) + 1
    if "T" in known.attrs and operands:
        attrs["T"] = shape_of(operands[op == "select"]).dtype
    traits = known.traits
    if op == "constant":
        value = attrs["value"]
        traits = CONSTANT if isinstance(value, Tensor) else UNIQUE if value == ELIDED else 0
    elif op == "custom_call" and attrs.get("custom_call_has_side_effect"):
        traits = EFFECT
    return Attrs(attrs, known.defaults), traits


def require_complete(op: str, operands: int, written: Mapping[str, Any]) -> None:
    known = OPS[op]
    if not takes(known, operands):
        raise Malformed(f"`{opcode_of(op)}` cannot take {operands} operand{'s' * (operands != 1)}")
    for name, spec in known.attrs.items():
        if spec.default is None and name not in written and name not in known.exempt:
            raise Malformed(f"`{opcode_of(op)}` lacks its `{name}`")


def close(graph: Graph, root: Node) -> None:
    """Give a graph whose instructions are all in place its parameters and its results."""
    found = [node for node in graph if node.op == "parameter"]
    graph.parameters = sorted(found, key=lambda node: node.attrs["number"])
    if any(node.attrs["number"] != number for number, node in enumerate(graph.parameters)):
        raise Malformed(f"its parameters must be numbered 0 to {len(found) - 1}, each once")
    name = graph.free_name("<results>")
    graph.add(Node(name, "<results>", root.outputs, outputs=0, traits=RESULTS | PSEUDO))


def root_of(graph: Graph) -> Node:
    assert graph.results is not None
    return graph.results.inputs[0].node


def result_of(graph: Graph) -> Shape:
    return shape_of(root_of(graph).outputs[0])
