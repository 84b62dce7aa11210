"""What is known of the outputs of a TensorFlow node, given what is known of its inputs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from regraft.ir.dialect import CallFacts
from regraft.ir.facts import Fact, of_tensor
from regraft.ir.graph import Node
from regraft.ir.ops import Op
from regraft.ir.tensor import Tensor


def infer(op: Op | None, node: Node, inputs: Sequence[Fact], call: CallFacts) -> Sequence[Fact]:
    """One fact for each output. `op` is None for an unknown or pseudo op. Never raises."""
    if node.op == "Const" and isinstance(value := node.attrs.get("value"), Tensor):
        return [of_tensor(value)]
    if node.op == "<argument>":
        return [Fact(node.attrs.get("dtype"))]
    return [Fact(dtype) for _, dtype in op.output_slots(node.attrs)] if op else ()


def arguments(
    node: Node, inputs: Sequence[Fact], call: CallFacts
) -> Iterable[tuple[str, Sequence[Fact]]]:
    """For each function that `node` runs, what is true of its arguments on every run."""
    return ()
