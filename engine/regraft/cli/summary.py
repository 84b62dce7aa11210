"""What a run has to say for itself, for people and for scripts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from regraft.cli.layout import counted, listed
from regraft.cli.terminal import size, styled, table
from regraft.errors import printable
from regraft.ir.model import StoredModel
from regraft.ir.traits import CALLS, PSEUDO
from regraft.lang.forms import SKIP_CODES
from regraft.pipeline.optimize import Optimized

_MOST_LISTED = 12


def facts(result: Optimized, nodes: int, bytes_read: int, bytes_written: int) -> dict[str, Any]:
    journal = result.journal
    rewrites, skips = journal.rewrites, journal.skips
    return {
        "nodes": {"before": nodes, "after": result.model.node_count},
        "bytes": {"before": bytes_read, "after": bytes_written},
        "changed": bool(rewrites),
        "stopped": "fixed point" if result.is_fixed_point else "stop-after",
        "rewrites": dict(rewrites.most_common()),
        "skips": {code: skips[code] for code in SKIP_CODES if skips[code]},
        "moot": sum(bool(event.moot_by) for event in journal),
        "would_add": {",".join(tags): count for tags, count in result.held_back.items()},
        "warnings": [
            {"rule": event.rule, "graph": event.graph, "root": event.root, "message": event.message}
            for event in journal.warnings
        ],
        "notes": result.notes,
    }


def unsupported(model: StoredModel, supported: Collection[str]) -> dict[str, list[str]]:
    """The nodes of each op that a runtime lacks. A direct call of a function is no op."""
    found: dict[str, list[str]] = {}
    supported = model.dialect.spellings(supported)
    for graph in (graph for program in model.programs for graph in program.graphs):
        for node in graph:
            is_op = not node.traits & PSEUDO and not (node.traits & CALLS and node.op[0] == "<")
            if is_op and node.op not in supported:
                name = f"{graph.name}::{node.name}" if graph.name else node.name
                found.setdefault(node.op, []).append(name)
    return dict(sorted(found.items()))


def own_rules(result: Optimized) -> dict[str, bool]:
    """The user's own, and whether each matched anywhere."""
    own = [rule.name for rule in result.pack.rules if not rule.scope.is_shipped]
    matched = {event.rule for event in result.journal} if own else set()
    return {rule: rule in matched for rule in own}


def text(summary: Mapping[str, Any], own: Mapping[str, bool]) -> str:
    """The busiest rules are listed, and every one of the user's `own`."""
    nodes, sizes, rewrites = summary["nodes"], summary["bytes"], Counter(summary["rewrites"])
    total = rewrites.total()
    stopped = "a fixed point" if summary["stopped"] == "fixed point" else "then --stop-after"
    lines = [
        _line("nodes", f"{nodes['before']:,} -> {nodes['after']:,}"),
        _line("size", f"{size(sizes['before'])} -> {size(sizes['after'])}"),
        _line("rewrites", f"{total:,}, {'to ' * (stopped[0] == 'a')}{stopped}"),
    ]
    ranked = enumerate(rewrites.most_common())
    rows = [(count, rule) for rank, (rule, count) in ranked if rank < _MOST_LISTED or rule in own]
    if len(rewrites) > len(rows):
        others = counted(len(rewrites) - len(rows), "other rule")
        rows.append((total - sum(n for n, _ in rows), f"by {others}"))
    lines += [table(rows, " " * 10)] if rows else []
    if unmatched := [rule for rule, has_matched in own.items() if not has_matched]:
        lines.append(_line("no match", f"{listed(unmatched)}; see `regraft why`"))
    if skips := summary["skips"]:
        moot = f"; {summary['moot']:,} of them moot" * bool(summary["moot"])
        lines.append(_line("skipped", ", ".join(f"{n:,} {c}" for c, n in skips.items()) + moot))
    for tags, count in summary["would_add"].items():
        flags = " ".join(f"--allow {tag}" for tag in tags.split(","))
        lines.append(_line("more", f"{flags} would add {count:,}"))
    warnings = summary["warnings"]
    for warning in warnings[:_MOST_LISTED]:
        lines.append(_line("warning", "`{root}`: {message} [{rule}]".format(**warning)))
    if len(warnings) > _MOST_LISTED:
        lines.append(_line("warning", f"{len(warnings) - _MOST_LISTED} more; see `regraft audit`"))
    lines += [_line("note", note) for note in summary["notes"]]
    for op, names in summary.get("unsupported", {}).items():
        lines.append(_line("remains", f"{op}, {len(names):,} of them, such as `{names[0]}`"))
    if seconds := summary.get("seconds"):
        for heading, times in seconds.items():
            rows_of_times = ((round(1000 * s), "ms", name) for name, s in times.items())
            lines += [_line("time", f"by {heading}"), table(rows_of_times, " " * 10)]
    return "\n".join(filter(None, lines))


def _line(label: str, content: str) -> str:
    return f"{styled(label.ljust(9), 'bold')} {printable(content)}"
