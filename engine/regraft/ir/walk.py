"""Walks over graphs. None recurses, so a graph may be of any depth."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from functools import partial
from operator import attrgetter
from typing import TypeVar

from regraft.errors import ModelError
from regraft.ir.graph import Graph, Node, Value
from regraft.ir.traits import JOIN, NEXT

T = TypeVar("T", bound=Hashable)


def reachable(starts: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> dict[T, None]:
    """`starts` and all that they lead to, as an ordered set."""
    seen = dict.fromkeys(starts)
    stack = list(seen)
    while stack:
        for item in neighbours(stack.pop()):
            if item not in seen:
                seen[item] = None
                stack.append(item)
    return seen


def nearest(starts: Iterable[T], neighbours: Callable[[T], Iterable[T]], most: int) -> set[T]:
    """What is `reachable`, breadth first. The walk stops once it has found more than `most`."""
    seen = set(queue := [*dict.fromkeys(starts)])
    for item in queue:
        if len(seen) > most:
            break
        for other in neighbours(item):
            if other not in seen:
                seen.add(other)
                queue.append(other)
    return seen


def post_order(
    starts: Iterable[T], neighbours: Callable[[T], Iterable[T]], done: Container[T] = ()
) -> list[T]:
    """Each item after all that it leads to, except across an edge that closes a cycle.

    Items in `done` are neither listed nor followed.
    """
    order: list[T] = []
    seen: set[T] = set()
    for start in starts:
        if start in seen or start in done:
            continue
        seen.add(start)
        if seen.issuperset(neighbours(start)):  # Files list their nodes in order, as a rule.
            order.append(start)
            continue
        stack = [(start, iter(neighbours(start)))]
        while stack:
            for item in stack[-1][1]:
                if item not in seen and item not in done:
                    seen.add(item)
                    stack.append((item, iter(neighbours(item))))
                    break
            else:
                order.append(stack.pop()[0])
    return order


def forward_sources(node: Node) -> list[Node]:
    """What a node waits for, less the edge that comes round from a loop's last iteration."""
    if node.traits & JOIN:
        return [source for source in node.sources() if not source.traits & NEXT]
    return node.sources()


def first_awaited(targets: Sequence[Node], waiters: Sequence[Node]) -> Node | None:
    """The first target that is among the waiters, or behind one.

    None is behind a node that they all wait for, so the walk stops there, and stays near them.
    """
    most = 16
    while True:
        behind_each = (nearest(forward_sources(n), forward_sources, most) for n in targets)
        behind_all = set.intersection(*behind_each)
        found = nearest(waiters, partial(_sources_short_of, behind_all), most)
        if len(found) <= most:
            return next((node for node in targets if node in found), None)
        most *= 4


def _sources_short_of(ends: Container[Node], node: Node) -> list[Node]:
    return [] if node in ends else forward_sources(node)


def executed(targets: Iterable[Node], fed: Container[Value]) -> dict[Node, None]:
    """The nodes that a run of `targets` needs, if it is given the values `fed`."""

    def sources(node: Node) -> list[Node]:
        return [*(value.node for value in node.inputs if value not in fed), *node.controls]

    return reachable(targets, sources)


def in_file_order(graph: Graph) -> list[Node]:
    return sorted(graph, key=attrgetter("position"))


def in_execution_order(graph: Graph) -> list[Node]:
    """Every node after its sources, and otherwise as in the file."""
    return post_order(in_file_order(graph), forward_sources)


def require_acyclic(graph: Graph, where: str) -> None:
    """Refuse a graph with a cycle that is no loop. `where` starts the message."""
    passed: set[Node] = set()
    for node in in_execution_order(graph):
        for source in forward_sources(node):
            if source not in passed:
                raise ModelError(f"{where}: node `{node.name}` depends on itself")
        passed.add(node)
