"""What is known of the outputs of a TensorFlow node, given what is known of its inputs.

A fact holds on every run that does not raise. So the rules follow TensorFlow's kernels, which
accept more than its shape functions do, and believe no declaration that nothing enforces.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from regraft.dialects.tf.shapes import (
    calls,
    containers,
    data,
    elementwise,
    flow,
    images,
    integers,
    layout,
    linalg,
    networks,
    reductions,
    slicing,
    sparse,
    variables,
    windows,
)
from regraft.dialects.tf.shapes.dims import unnamed
from regraft.dialects.tf.shapes.rule import MALFORMED, NodeRule, Output, Rule
from regraft.ir.dialect import CallFacts
from regraft.ir.dtypes import VARIANT, DType
from regraft.ir.facts import Fact
from regraft.ir.graph import Node
from regraft.ir.ops import Arg, Op
from regraft.ir.traits import REFERENCE, UNKNOWN

RULES: dict[str, Rule] = {
    **containers.RULES,
    **data.RULES,
    **elementwise.RULES,
    **flow.RULES,
    **images.RULES,
    **integers.RULES,
    **layout.RULES,
    **linalg.RULES,
    **networks.RULES,
    **reductions.RULES,
    **slicing.RULES,
    **sparse.RULES,
    **variables.RULES,
    **windows.RULES,
}
NODE_RULES: dict[str, NodeRule] = {
    **calls.NODE_RULES,
    **containers.NODE_RULES,
    **elementwise.NODE_RULES,
    **flow.NODE_RULES,
    **variables.NODE_RULES,
}


def infer(op: Op | None, node: Node, inputs: Sequence[Fact], call: CallFacts) -> Sequence[Fact]:
    """One fact for each output. `op` is None for an unknown or pseudo op. Never raises."""
    if node.traits & UNKNOWN:
        return ()
    for value in node.inputs:
        if value.node.traits & REFERENCE:
            inputs = _as_read(node, inputs)
            break
    try:
        if node_rule := NODE_RULES.get(node.op):
            return node_rule(node, inputs, call)
        found = rule(node.attrs, *inputs) if (rule := RULES.get(node.op)) else None
    except MALFORMED:
        found = None
    if op is None:
        return ()
    if op.name.rstrip("V0123456789").endswith("Dataset") and _types(op, node, ()) == [VARIANT]:
        found = ()  # There are a hundred of them, and each gives one handle.
    outputs = found if isinstance(found, list) else [found]
    return [
        _typed(outputs[port] if port < len(outputs) else None, dtype)
        for port, dtype in enumerate(_types(op, node, inputs))
    ]


def arguments(
    node: Node, inputs: Sequence[Fact], call: CallFacts
) -> Iterable[tuple[str, Sequence[Fact]]]:
    """For each function that `node` runs, what is true of its arguments on every run."""
    return calls.arguments(node, _as_read(node, inputs), call)


def _as_read(node: Node, inputs: Sequence[Fact]) -> Sequence[Fact]:
    """A variable may change shape between two reads, so they share no unknown size."""
    if len(inputs) != len(node.inputs):  # the head of a loop
        return [unnamed(fact) for fact in inputs]
    return [
        unnamed(fact.like()) if value.node.traits & REFERENCE else fact
        for value, fact in zip(node.inputs, inputs, strict=True)
    ]


def _types(op: Op, node: Node, inputs: Sequence[Fact]) -> list[DType | None]:
    return [dtype or _input_type(op, arg, inputs) for arg, dtype in op.output_slots(node.attrs)]


def _input_type(op: Op, output: Arg, inputs: Sequence[Fact]) -> DType | None:
    """The type of an input that shares the output's, for the graphs that leave `T` out."""
    for arg, fact in zip(op.inputs, inputs, strict=False):
        if arg.type_attr and arg.type_attr == output.type_attr:
            return fact.dtype
        if arg.is_run:
            break
    return None


def _typed(output: Output, dtype: DType | None) -> Fact:
    if not isinstance(output, Fact):
        output = Fact(dtype, output)
    for dim in output.shape or ():
        if type(dim) is int and not 0 <= dim < 2**63:  # It would raise.
            return Fact(dtype)
    if output.dtype is dtype or dtype is None:
        return output
    return output._replace(dtype=dtype) if output.dtype is None else output.like(dtype)
