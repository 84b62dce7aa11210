"""ONNX, as the engine sees it."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

from regraft.dialects.onnx import (
    definitions,
    fitting,
    functions,
    interface,
    kernels,
    lifting,
    making,
    opsets,
    registry,
    shapes,
    tensors,
)
from regraft.dialects.onnx.records import CALLEE, is_function, record_of
from regraft.ir import traits as t
from regraft.ir.dialect import Call, Dialect
from regraft.ir.draft import Draft, Refusal
from regraft.ir.facts import Fact
from regraft.ir.graph import Graph, Node, Value
from regraft.ir.model import Program
from regraft.ir.ops import Op
from regraft.ir.semantics import CallFacts
from regraft.ir.tensor import Tensor


class Onnx(Dialect):
    name = "onnx"
    has_optional_inputs = True
    opsets = registry.OPSETS

    def op(self, name: str) -> Op | None:
        return registry.find(name)

    def writes_body(self, node: Node) -> bool:
        return CALLEE in node.attrs or record_of(node).arguments is not None

    def op_names(self) -> Iterable[str]:
        return registry.names()

    def spellings(self, ops: Collection[str]) -> frozenset[str]:
        """An input or an initializer is no op, and a runtime has an op in all its versions."""
        prefixes = ("", registry.LEGACY, registry.UNREAD)
        return frozenset(prefix + op for op in (*ops, "Constant", "Input") for prefix in prefixes)

    def infer(self, node: Node, inputs: Sequence[Fact], call: CallFacts) -> Sequence[Fact]:
        if node.traits & t.UNKNOWN:
            return record_of(node).facts
        return shapes.infer(registry.find(node.op), node, inputs, call)

    def arguments(
        self, node: Node, inputs: Sequence[Fact], call: CallFacts
    ) -> Iterable[tuple[str, Sequence[Fact]]]:
        return () if node.traits & t.UNKNOWN else shapes.arguments(node, inputs, call)

    def has_kernel(self, op: str) -> bool:
        return kernels.has_kernel(op)

    def evaluate(
        self, node: Node, inputs: Sequence[Any], *, certain: bool = True
    ) -> Sequence[Tensor] | None:
        op = registry.find(node.op)
        return kernels.evaluate(op, node, inputs, certain=certain) if op else None

    def stored_bytes(self, tensor: Tensor) -> int:
        return tensors.stored_bytes(tensor)

    def may_fold(self, node: Node) -> bool:
        return kernels.may_fold(node)

    def always_passes(self, node: Node, inputs: Sequence[Fact]) -> bool:
        """A Dropout draws nothing unless it is training, at a ratio above 0."""
        if node.op != "Dropout" or node.traits & t.UNKNOWN:
            return False
        return any(fact.const is not None and not fact.const.array.any() for fact in inputs[1:])

    def make(self, draft: Draft, op: Op, inputs: Sequence[Value], attrs: Mapping[str, Any]) -> Node:
        return making.make(draft, op, inputs, attrs)

    def make_constant(self, draft: Draft, tensor: Tensor) -> Value:
        return making.make_constant(draft, tensor)

    def make_input(self, draft: Draft, fact: Fact) -> Value:
        return making.make_input(draft, fact)

    def make_forward(self, draft: Draft, values: Sequence[Value]) -> Node:
        identity = registry.find("Identity")
        if identity is None or len(values) != 1:
            raise Refusal("protected", "no op forwards several values under one name", draft.root)
        return making.make(draft, identity, values, {})

    def check_replacement(self, old: Value, new: Value) -> None:
        if not old.node.traits & t.CONSTANT or new.node.traits & t.CONSTANT:
            return
        for user, positions in old.uses.items():
            schema = record_of(user).schema
            if (
                schema
                and lifting.is_older(user.op, schema)
                and max(positions) >= len(schema.inputs)
            ):
                raise Refusal(
                    "opset", f"`{old.name}` is an attribute of `{user.name}` in this opset", user
                )

    def check_node(self, draft: Draft, node: Node, replaced: Collection[Node]) -> None:
        fitting.check_kernel(draft, node, replaced)

    def may_return(self, graph: Graph, value: Value, others: Iterable[Value] = ()) -> bool:
        """A value has one name. Only a subgraph may return an input, and only one of its own."""
        if graph.results in value.uses or value.fetched or value in others:
            return False
        if not value.node.traits & t.INPUT:
            return True
        own = graph.parameters[: len(graph.parameters) - graph.captures]
        return value.node in own and not is_function(graph) and interface.has_typed_outputs(graph)

    def call(self, program: Program, node: Node, inputs: Sequence[Fact]) -> Call | None:
        return functions.call(program, node, inputs)

    def definition(self, program: Program, node: Node, inputs: Sequence[Fact]) -> Call | None:
        return definitions.call(program, node, inputs)

    def fits(self, program: Program, node: Node) -> bool:
        return opsets.fits(program, node)

    def convert(self, draft: Draft, node: Node) -> Node:
        return opsets.converted(draft, node)

    def adapt_inlined(self, call: Node, copies: Sequence[Node]) -> None:
        for value in (value for node in copies for value in node.outputs if value.label):
            value.label = value.label if call.op == "If" else f"{call.name}/{value.label}"

    def fingerprint(self, program: Program, graph: Graph) -> Hashable | None:
        """A subgraph is written where it is used, and a function's name is its callers' op."""
        return None


DIALECT = Onnx()
