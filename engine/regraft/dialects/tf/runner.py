"""Running TensorFlow's graphs, as `regraft.audit.runners.Runner` describes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from regraft.dialects.tf import functions
from regraft.dialects.tf.runtime import Session
from regraft.ir.graph import Node
from regraft.ir.traits import CALLS

LIBRARY, PACKAGE, EXTRA = "TensorFlow", "tensorflow", "tensorflow"

open_session = Session


def interpret(
    node: Node, inputs: Sequence[Any], invoke: Callable[[str, Sequence[Any]], Sequence[Any]]
) -> Sequence[Any] | None:
    if not node.traits & CALLS:
        return None
    if name := functions.plain_callee(node):
        return invoke(name, inputs)
    attrs = node.attrs
    if {"cond", "body"} <= attrs.keys():
        while _is_true(invoke(attrs["cond"].name, inputs)[0]):
            inputs = invoke(attrs["body"].name, inputs)
        return inputs
    if {"then_branch", "else_branch"} <= attrs.keys():
        branch = attrs["then_branch" if _is_true(inputs[0]) else "else_branch"]
    elif attrs.get("branches") and not inputs[0].shape:
        chosen = int(inputs[0].array)
        branch = attrs["branches"][chosen if 0 <= chosen < len(attrs["branches"]) else -1]
    else:
        return None
    return invoke(branch.name, inputs[1:])


def _is_true(tensor: Any) -> bool:
    """Whatever is no scalar is true unless it is empty."""
    return bool(tensor.size if tensor.shape else tensor.array.item())
