"""TensorFlow, as the engine sees it."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

from regraft.dialects.ordering.order import FlowOrder
from regraft.dialects.tf import axes, functions, kernels, making, registry, shapes
from regraft.dialects.tf.shapes.slicing import strided_spans
from regraft.dialects.tf.writer import COLOCATION, LOCATION
from regraft.ir.attrs import ShapeAttr
from regraft.ir.dialect import Call, Dialect
from regraft.ir.draft import Draft, Refusal
from regraft.ir.dtypes import BOOL
from regraft.ir.facts import Fact
from regraft.ir.graph import Graph, Node, Value
from regraft.ir.model import Program
from regraft.ir.ops import AttrSpec, Op
from regraft.ir.semantics import CallFacts
from regraft.ir.sizes import Span
from regraft.ir.tensor import Tensor
from regraft.ir.traits import FORWARDS, UNKNOWN
from regraft.tensors.shapes.dims import conforms

# These either expand weights that are stored small, or tell a converter how to quantize them.
_QUANTIZING = ("Dequantize", "UniformDequantize", "FakeQuant", "QuantizeAndDequantize")
_FEW_WEIGHTS = 1024  # bytes that a Cast may widen, and still be folded


class TensorFlow(Dialect):
    name = "tf"
    order = FlowOrder

    def op(self, name: str) -> Op | None:
        return registry.find(name)

    def op_names(self) -> Iterable[str]:
        return registry.index().keys()

    def normalize(self, spec: AttrSpec, value: Any) -> Any:
        is_list = spec.kind == "shape" and isinstance(value, (tuple, list))
        if is_list and all(size is None or type(size) is int for size in value):
            return ShapeAttr(tuple(None if size is None or size < 0 else size for size in value))
        return super().normalize(spec, value)

    def infer(self, node: Node, inputs: Sequence[Fact], call: CallFacts) -> Sequence[Fact]:
        op = None if node.traits & UNKNOWN else registry.find(node.op)
        return shapes.infer(op, node, inputs, call)

    def arguments(
        self, node: Node, inputs: Sequence[Fact], call: CallFacts
    ) -> Iterable[tuple[str, Sequence[Fact]]]:
        return () if node.traits & UNKNOWN else shapes.arguments(node, inputs, call)

    def has_kernel(self, op: str) -> bool:
        return kernels.has_kernel(op)

    def evaluate(
        self, node: Node, inputs: Sequence[Tensor], *, certain: bool = True
    ) -> Sequence[Tensor] | None:
        if node.traits & UNKNOWN:
            return None
        return kernels.evaluate(node.op, node.attrs, inputs, certain=certain)

    def spans(self, node: Node, inputs: Sequence[Fact]) -> Sequence[Span] | None:
        return strided_spans(node.attrs, *inputs) if node.op == "StridedSlice" else None

    def may_fold(self, node: Node) -> bool:
        if node.op.startswith(_QUANTIZING) or not making.PLACEMENT.isdisjoint(node.attrs):
            return False
        if node.op != "Cast" or node.traits & UNKNOWN or "DstT" not in node.attrs:
            return True
        source = node.inputs[0].node
        while source.traits & FORWARDS:
            source = source.inputs[0].node
        weights = source.attrs.get("value")
        if not isinstance(weights, Tensor) or weights.stored_bytes <= _FEW_WEIGHTS:
            return True
        return bool(node.attrs["DstT"].size <= weights.dtype.size)

    def always_passes(self, node: Node, inputs: Sequence[Fact]) -> bool:
        if node.traits & UNKNOWN or not inputs:
            return False
        first = inputs[0]
        if node.op == "EnsureShape":
            return conforms(first.shape, node.attrs["shape"].dims)
        return node.op == "Assert" and first.const == Tensor.of(True, BOOL)

    def is_trainable(self, program: Program) -> bool:
        return bool(program.origin and program.origin.trainable)

    def make(self, draft: Draft, op: Op, inputs: Sequence[Value], attrs: Mapping[str, Any]) -> Node:
        return making.make(draft, op, inputs, attrs)

    def make_constant(self, draft: Draft, tensor: Tensor) -> Value:
        attrs = {"dtype": tensor.dtype, "value": tensor}
        return making.make(draft, making.registered("Const"), (), attrs).outputs[0]

    def make_input(self, draft: Draft, fact: Fact) -> Value:
        dims = tuple(size if isinstance(size, int) else None for size in fact.shape or ())
        attrs = {"dtype": fact.dtype, "shape": ShapeAttr(None if fact.shape is None else dims)}
        return making.make(draft, making.registered("Placeholder"), (), attrs).outputs[0]

    def make_forward(self, draft: Draft, values: Sequence[Value]) -> Node:
        types = tuple(draft.facts[value].dtype or _expected_type(value) for value in values)
        if len(values) == 1:
            return making.make(draft, making.registered("Identity"), values, {"T": types[0]})
        return making.make(draft, making.registered("IdentityN"), values, {"T": types})

    def make_barrier(self, draft: Draft) -> Node:
        return making.make(draft, making.registered("NoOp"), (), {})

    def check_node(self, draft: Draft, node: Node, replaced: Collection[Node]) -> None:
        axes.check(draft, node, replaced)
        facts = draft.facts
        if shapes.is_malformed(node, facts) and not any(
            shapes.is_malformed(n, facts) for n in replaced
        ):
            given = ", ".join(str(facts[value]) for value in node.inputs[:4])
            raise Refusal("shape", f"the new {node.op} cannot take {given} with those attributes")

    def placement(self, node: Node) -> Hashable:
        attrs = node.attrs
        if making.PLACEMENT.isdisjoint(attrs):
            return node.device
        return node.device, frozenset((name, attrs[name]) for name in making.PLACEMENT & set(attrs))

    def ties(self, node: Node) -> Sequence[str]:
        groups = node.attrs.get(COLOCATION)
        if type(groups) is not tuple:
            return ()
        return [group.removeprefix(LOCATION) for group in groups if type(group) is str]

    def meaning(self, graph: Graph, node: Node) -> Hashable:
        """Colocation with a node that has gone is not written, so it keeps nothing apart."""
        groups = node.attrs.get("_class")
        if type(groups) is not tuple:
            return node.attrs.key
        left = tuple(g for g in groups if str(g).removeprefix("loc:@") in graph.nodes)
        return (
            node.attrs if left == groups else node.attrs.replacing({"_class": left or None})
        ).key

    def call(self, program: Program, node: Node, inputs: Sequence[Fact]) -> Call | None:
        return functions.call(program, node, inputs)

    def adapt_inlined(self, call: Node, copies: Sequence[Node]) -> None:
        functions.adapt_inlined(call, copies)

    def fingerprint(self, program: Program, graph: Graph) -> Hashable | None:
        return functions.fingerprint(program, graph)

    def companions(self, program: Program, graph: Graph) -> Iterable[str]:
        return functions.companions(program, graph)


def _expected_type(value: Value) -> Any:
    """The type of an unknown op's output, as its users have it."""
    for user, positions in value.uses.items():
        op = None if user.traits & UNKNOWN else registry.find(user.op)
        slots = op.input_slots(user.attrs) if op else ()
        if positions[0] < len(slots) and slots[positions[0]][1]:
            return slots[positions[0]][1]
    return None


DIALECT = TensorFlow()
