"""Making a rewrite. Nothing here can fail, so a graph is never left half changed."""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from itertools import filterfalse
from operator import attrgetter

from regraft.ir import traits as t
from regraft.ir.attrs import NO_ATTRS
from regraft.ir.graph import Graph, Node
from regraft.ir.plan import Outcome, Plan
from regraft.ir.tensor import Tensor
from regraft.rewrite.context import Context

_LONGEST_SCOPE = 128  # characters
_is_alive = attrgetter("alive")


def commit(context: Context, plan: Plan) -> Outcome:
    graph = context.graph
    removed = [move.root for move in plan.moves if not move.stays]
    removed += plan.doomed
    loosened: list[Node] = []
    for node in removed:
        loosened += node.sources()
        graph.remove(node)
    added = _add(context, plan) if plan.draft.nodes else {}
    edited: list[Node] = []
    for move in plan.moves:
        for old, new in move.values.items():
            users = list(old.uses)
            if graph.results in old.uses or (new.node in added and not new.label):
                new.label = old.label
            edited += users
            graph.redirect(old, new)
            context.facts.revise(old, new, users)
            for user in users if move.waits and new.node not in added else ():
                graph.swap_controls(user, None, _besides(user, move.waits))
        for follower in () if move.stays else list(move.root.followers):
            edited.append(follower)
            graph.swap_controls(follower, move.root, _besides(follower, move.successors))
    for node, attrs, device, controls in plan.edits:
        edited.append(node)
        if attrs is not None:
            graph.set_attrs(node, attrs, device)
            context.facts.forget([node])
        if controls is not None:
            loosened += node.controls
            graph.set_controls(node, controls)
    context.allowance.left -= plan.growth
    if plan.is_merge:
        context.allowance.refund(_constant_bytes(removed))
    relieved = _erase_unused(graph, plan, [*added, *loosened], removed)
    done = Outcome(
        [*filterfalse(added.__contains__, removed)],
        [*filter(_is_alive, added)],
        [*filter(_is_alive, dict.fromkeys(edited))],
        relieved,
        _constant_bytes(added) - _constant_bytes(removed) if added else 0,
    )
    release(context, removed)
    context.order.note_committed(plan, done)
    context.memo.invalidate(done.edited)
    return done


def _constant_bytes(nodes: Iterable[Node]) -> int:
    total = 0
    for node in nodes:
        if node.traits & t.CONSTANT:
            total += sum([v.stored_bytes for v in node.attrs.values() if type(v) is Tensor])
    return total


def _add(context: Context, plan: Plan) -> dict[Node, None]:
    graph, root = context.graph, plan.draft.root
    for move in plan.moves:
        new_root = move.new_root
        if new_root and not new_root.alive:
            new_root.name, new_root.device = move.root.name, move.root.device
            new_root.position, new_root.pins = move.root.position, move.root.pins & ~t.RIGID
            for old, new in move.values.items():
                new.fetched = old.fetched
            graph.add(new_root)
    for node in plan.draft.nodes:
        if not node.alive:
            node.name = graph.free_name(
                node.name or (f"{short(root.name)}/{node.op}" if root else node.op)
            )
            node.position = root.position if root else node.position
            graph.add(node)
    context.order.note_added(plan.draft.nodes)
    return dict.fromkeys(plan.draft.nodes)


def short(scope: str) -> str:
    """A name that others are made from must not grow with each generation of them."""
    if len(scope) <= _LONGEST_SCOPE:
        return scope
    return f"{scope[: _LONGEST_SCOPE // 2]}_{zlib.crc32(scope.encode(errors='replace')):08x}"


def _besides(node: Node, sources: Iterable[Node]) -> list[Node]:
    """`sources` less those that `node` takes data from, and so waits for anyway."""
    if node.traits & (t.JOIN | t.RESULTS):
        return list(sources)
    others = []
    for source in sources:
        for value in () if source.pins & t.FED else source.outputs:
            if node in value.uses:
                break
        else:
            others.append(source)
    return others


def _erase_unused(graph: Graph, plan: Plan, stack: list[Node], removed: list[Node]) -> list[Node]:
    """Erase what nothing uses any more, and return those of the candidates that stay."""
    relieved = []
    while stack:
        node = stack.pop()
        if not node.alive:
            continue
        if node.is_used or (must_stay(graph, node) and node not in plan.inner):
            relieved.append(node)
        else:
            graph.remove(node)
            removed.append(node)
            stack += node.sources()
    return relieved


def must_stay(graph: Graph, node: Node) -> bool:
    """Whether a node stays though nothing uses it. A body may run every effect that it holds."""
    if graph.results is None:
        return bool(node.traits & t.INPUT) and node in graph.parameters
    return bool(node.traits & t.RESULTS) or (
        node.traits & (t.EFFECT | t.DISPOSABLE) == t.EFFECT
        or (bool(node.traits & t.INPUT) and node in graph.parameters)
    )


def release(context: Context, nodes: Iterable[Node]) -> None:
    """Let go of the weights of nodes that are in no graph, without waiting for the collector."""
    for node in nodes:
        for value in node.outputs:
            context.facts.pop(value, None)
        if node.traits & t.CONSTANT:
            node.attrs = NO_ATTRS
