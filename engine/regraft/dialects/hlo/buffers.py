"""Which buffers a module overwrites or hands out, late in XLA's pipeline.

Between assigning layouts and scheduling, XLA inserts the copies that make its in-place updates
safe. From then on, equal values are no longer interchangeable: each may be somebody's scratch
space. No file says whether that has happened, so we assume it of any that has its layouts.
"""

from __future__ import annotations

from regraft.dialects.hlo.ops import ELEMENTWISE
from regraft.ir.draft import Refusal
from regraft.ir.graph import Graph, Node
from regraft.ir.model import Program
from regraft.ir.traits import PSEUDO, RESULTS, RIGID
from regraft.ir.walk import reachable

# Each reads its operands, and writes a buffer of its own.
COMPUTING = ELEMENTWISE | {
    *("bitcast_convert", "broadcast", "concatenate", "convolution", "copy", "dot"),
    *("dynamic_slice", "gather", "iota", "map", "pad", "reduce", "reduce_window", "reshape"),
    *("reverse", "slice", "transpose"),
}
# Each writes nothing: its result is in its operands' buffers, or was there from the start.
_VIEWING = frozenset(("bitcast", "constant", "get_tuple_element", "parameter", "tuple"))


def mark(program: Program, graph: Graph, *, donates: bool) -> None:
    """Note in each node's origin whether its buffer may be overwritten, and whether it escapes."""
    nodes = [node for node in graph if not node.traits & PSEUDO]
    sharing = {node for node in nodes if not _computes(program, node)}

    def sharers(node: Node) -> list[Node]:
        users = [user for user in node.outputs[0].uses if user in sharing]
        return users + [value.node for value in node.inputs if node in sharing]

    writers = [node for node in sharing if node.op not in _VIEWING]
    returned = [value.node for node in graph if node.traits & RESULTS for value in node.inputs]
    # A loop's body writes its results over its parameter, and the entry may be told to.
    reused = graph.parameters if graph.name or donates else []
    for node in reachable(writers + reused, sharers):
        node.origin.overwritten = True
    for node in reachable(returned, sharers):
        node.origin.escapes = True
    for node in nodes:
        if node.op == "copy":
            node.pins |= RIGID


def _computes(program: Program, node: Node) -> bool:
    if node.op != "fusion":
        return node.op in COMPUTING
    if "output_to_operand_aliasing" in node.attrs:
        return False
    inside = program.functions[node.attrs["calls"].name]
    return all(n.op in COMPUTING or n.op in _VIEWING or n.traits & PSEUDO for n in inside)


def require_stable(node: Node) -> None:
    """Refuse to read `node` at another point of the schedule if it may have changed by then."""
    if node.alive and node.origin is not None and node.origin.overwritten:
        reason = f"the schedule may have overwritten `{node.name}` by then"
        raise Refusal("inplace", reason, node)


def check_replacement(old: Node, new: Node) -> None:
    require_stable(new)
    if old.origin is None or not (old.origin.overwritten or old.origin.escapes):
        return
    if new.alive or old.op not in COMPUTING or new.op not in COMPUTING:
        fate = "updated in place" if old.origin.overwritten else "returned"
        raise Refusal("inplace", f"`{old.name}` is {fate}, so needs its own buffer", old)
