"""Letting go of the values that a nested body captured, and reads no longer."""

from __future__ import annotations

from functools import partial

from regraft.ir import traits as t
from regraft.ir.graph import Node
from regraft.ir.plan import Finder, Move, Plan
from regraft.rewrite import gate
from regraft.rewrite.context import Context


def releaser(context: Context) -> Finder | None:
    return partial(_release, context) if context.program.functions else None


def _release(context: Context, node: Node) -> Plan | None:
    """An absent input takes the place of each, as other nodes may run the same bodies."""
    if not node.attrs.callees:
        return None
    bodies = [context.program.functions[name] for name in node.attrs.callees]
    places = range(-min(body.captures for body in bodies), 0)
    unread = [at for at in places if not any(body.parameters[at].is_used for body in bodies)]
    if all(node.inputs[at].node.traits & t.ABSENT for at in unread):
        return None
    draft, inputs = context.draft(node), list(node.inputs)
    for at in unread:
        inputs[at] = draft.absent()
    new_root = draft.add(Node("", node.op, inputs, node.attrs, outputs=len(node.outputs)))
    new_root.traits, new_root.origin = node.traits, node.origin
    values = dict(zip(node.outputs, new_root.outputs, strict=True))
    return gate.admit(context, Plan(draft, [Move(node, values)]))
