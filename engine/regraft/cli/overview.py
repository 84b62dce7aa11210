"""The overview of a model, for people."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from regraft.audit import cost
from regraft.cli.layout import columns, counted, flowed, section
from regraft.cli.terminal import size

_MOST_LISTED = 12


def text(facts: Mapping[str, Any], size_names: Mapping[str, Sequence[str]] = {}) -> str:
    parts = [counted(facts["nodes"], "node")]
    parts += [counted(facts["functions"], "function")] * bool(facts["functions"])
    parts += [counted(facts["programs"], "program")] * (facts["programs"] > 1)
    lines = section("format", [", ".join([facts["format"], size(facts["bytes"]), *parts])])
    for key, signature in facts["signatures"].items():
        rows = [
            (verb, name, end["type"], end["name"])
            for verb, side in (("takes", "inputs"), ("gives", "outputs"))
            for name, end in signature[side].items()
        ]
        lines += section("signature", [key, *columns(rows)])
    for side in () if facts["signatures"] else ("inputs", "outputs"):
        lines += section(side, columns(list(facts[side].items()), _MOST_LISTED) or ["none found"])
    if named := dict.fromkeys(name for names in size_names.values() for name in names if name):
        lines += section("dims", flowed(named))
    held = [
        f"{found['elements']:,} in {counted(found['tensors'], kind[:-1])}"
        for kind, found in facts["parameters"].items()
        if found["tensors"]
    ]
    lines += section("params", [", ".join(held) or "none"])
    lines += section("cost", [cost.in_words(facts["cost"]), *cost.doubts(facts["cost"])])
    constants = [(size(c["bytes"]), c["type"], c["name"]) for c in facts["largest_constants"]]
    lines += section("largest", columns([(s.rjust(8), *rest) for s, *rest in constants]))
    lines += section("ops", flowed(f"{count:,} {op}" for op, count in facts["ops"].items()))
    return "\n".join(lines)
