"""The extent of a match: the nodes that its result stands in for, and what it leaves behind."""

from __future__ import annotations

from collections.abc import Collection
from itertools import islice
from typing import Any

from regraft.ir import traits as t
from regraft.ir.graph import Node, Value
from regraft.ir.plan import Plan
from regraft.ir.walk import reachable
from regraft.lang.forms import Case
from regraft.rewrite import gate
from regraft.rewrite.goals import Alias, Match, Subject, node_of

_WIDE = 32  # inputs, past which a node that stays is not gone through for each of its users
_MOST_DYING = 32  # nodes outside the pattern that may go with it
_IMPURE = t.EFFECT | t.UNIQUE | t.FLOW | t.INPUT | t.PSEUDO | t.REFERENCE


def find(plan: Plan, case: Case, match: Match) -> None:
    """What an expression has looked into counts as matched, like an op of the pattern."""
    kept: set[Value] = set()
    for move in plan.moves:
        kept.update(move.values.values())
    for node in plan.draft.nodes:
        kept.update(node.inputs)
    inspected, may_share, applied = [], set(), set()
    for subject, pattern in match.applied:
        applied.add(node := node_of(subject))
        if isinstance(subject, Value):
            inspected.append(subject)
        if pattern.shared:
            may_share.add(node)
    plan.inspected, plan.may_share, opened = inspected, may_share, match.sight.opened
    if seen := match.sight.asked + opened:
        may_share |= {value.node for value in opened} - applied
        applied.update(value.node for value in opened)
    if seen or match.sight.beside:
        _separate(plan, applied, kept, seen)
    if len(plan.moves) == 1 and kept.issuperset(plan.moves[0].root.inputs):
        return
    places = [(name, subject) for name, subject, _ in match.places]
    used = {*case.used, *(s.name for name, s in places if type(s) is Alias and name in case.used)}
    read = [subject for name, subject in places if name in used]
    read += [tuple(value.node.inputs) for value in opened]
    _descend(plan, kept, applied, _above(match, used, opened, kept), read)
    if plan.inner and (plan.dropped or plan.consumed):
        _take_dying(plan, kept)


def _separate(plan: Plan, applied: set[Node], kept: set[Value], seen: list[Value]) -> None:
    """Tell the values that expressions found below the roots from those that they found beside."""
    roots = [move.root for move in plan.moves]
    below = reachable(roots, lambda node: [v.node for v in node.inputs if v.node in applied]).keys()
    asked = [value for value in dict.fromkeys(seen) if not value.node.traits & t.INPUT]
    beside = [value for value in kept if value.node.alive and below.isdisjoint(value.uses.keys())]
    plan.inspected = [*plan.inspected, *(v for v in asked if not below.isdisjoint(v.uses.keys()))]
    if beside:
        beside += [value for value in asked if below.isdisjoint(value.uses.keys())]
        plan.borrowed = sorted(beside, key=lambda value: (value.node.serial, value.port))


def _above(match: Match, used: set[str], opened: list[Value], kept: set[Value]) -> set[Subject]:
    """The subjects on every way from a root to something that the result needs."""
    above: set[Subject] = set()
    places, size = match.places, -1
    while size < len(above):
        size, others = len(above), []
        for value in reversed(opened):
            if not (kept.isdisjoint(value.node.inputs) and above.isdisjoint(value.node.inputs)):
                above.add(value)
        for place in places:
            name, subject, path = place
            if name in used or (type(subject) is Value and subject in above):
                while path:
                    above.add(path[0])
                    path = path[1]
            else:
                others.append(place)
        places = others
        if not (places or opened):
            break
    return above


def _descend(
    plan: Plan, kept: set[Value], applied: set[Node], above: set[Subject], read: list[Any]
) -> None:
    """A constant in `read`, or in one of its lists, went into the result."""
    singles = {item for item in read if type(item) is Value}
    lists = [items for items in read if type(items) is tuple]

    def is_read(value: Value) -> bool:
        while lists and value not in singles:
            singles.update([item for item in lists.pop() if type(item) is Value])
        return value in singles

    replaced, facts = plan.replaced, plan.draft.facts
    inner, consumed, dropped = [], [], []
    queue = list(replaced)
    for node in queue:
        for value in node.inputs:
            source = value.node
            if value in kept or source in replaced:
                continue
            if value in above and source in applied and not _stays(plan, source, replaced):
                replaced[source] = None
                queue.append(source)
                inner.append(source)
            elif value in above or (facts[value].const is not None and is_read(value)):
                consumed.append((node, value))
            else:
                dropped.append((node, value))
    plan.inner, plan.consumed, plan.dropped = inner, consumed, dropped


def _stays(plan: Plan, node: Node, replaced: Collection[Node]) -> bool:
    """Whether a wide node is better left whole, as an operand that the result was read from."""
    if len(node.inputs) <= _WIDE or node.traits & _IMPURE or node.controls:
        return False
    if gate.computes(plan):
        if sum(len(value.uses) for value in node.outputs) <= _WIDE:
            return False  # Its other users may yet turn out to be matched too.
        gate.require_unshared(plan, node, replaced)
    return node.has_dependents_besides(replaced)


def _take_dying(plan: Plan, kept: set[Value]) -> None:
    """Pure nodes that lead from a matched node only to what is dropped, as a Shape may, go too."""
    replaced = plan.replaced
    dying: dict[Node, None] = {}
    for node in plan.inner:
        found = dict.fromkeys(_users(node, replaced))
        queue = list(found)
        for user in queue:
            stays = user.traits & _IMPURE or user.pins or user.followers or not user.is_used
            if stays or len(found) > _MOST_DYING or not kept.isdisjoint(user.outputs):
                break
            later = [n for n in _users(user, replaced) if n not in found]
            found |= dict.fromkeys(later)
            queue += later
        else:
            dying |= found
    gone = replaced | dying
    loose = [(n, v) for n in dying for v in n.inputs if v not in kept and v.node not in gone]
    plan.inner, plan.dropped = [*plan.inner, *dying], [*plan.dropped, *loose]


def _users(node: Node, replaced: Collection[Node]) -> list[Node]:
    users = (user for value in node.outputs for user in value.uses if user not in replaced)
    return list(islice(users, _MOST_DYING + 1))
