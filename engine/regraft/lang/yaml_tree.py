"""YAML text to a tree of `mapping`, `sequence` and `scalar`, each with its place in the file.

Only YAML's parser is used, and none of its constructors, so every scalar is text.
"""

from __future__ import annotations

from typing import Any

from regraft import limits
from regraft.lang.diagnostics import Mistake
from regraft.lang.syntax import Syntax


def parse(text: str) -> Syntax:
    """A mapping's parts are its keys and values in turn."""
    import yaml

    try:
        reader = yaml.BaseLoader(text)
        return _tree(iter(reader.get_event, None))
    except (ValueError, OverflowError):  # PyYAML hands the number of a `\U` escape to `chr`.
        place = Syntax("", "", (), reader.index, reader.index + 1)
        raise Mistake(place, "yaml", "this number is out of range") from None
    except yaml.MarkedYAMLError as error:
        at = error.problem_mark.index if error.problem_mark else 0
        problem = str(error.problem)
        if "mapping values are not allowed" in problem:
            problem += "; put quotes around a value that holds `: `"
        elif "'\\t'" in problem:
            problem = "YAML allows no tab here; use spaces"
        raise Mistake(Syntax("", "", (), at, at + 1), "yaml", problem) from None
    except yaml.reader.ReaderError as error:
        place = Syntax("", "", (), error.position, error.position + 1)
        raise Mistake(place, "yaml", error.reason) from None


def _tree(events: Any) -> Syntax:
    anchors: dict[str, tuple[Syntax, int]] = {}
    # For each open collection: its opening event, its parts, and the count when it began.
    stack: list[tuple[Any, list[Syntax], int]] = [(None, [], 0)]
    count = 0
    for event in events:
        kind = type(event).__name__.removesuffix("Event")
        place = Syntax("scalar", "", (), event.start_mark.index, event.end_mark.index)
        if getattr(event, "tag", None) not in (None, "!", "tag:yaml.org,2002:str"):
            raise Mistake(place, "yaml", "a pack is plain data, and takes no tags")
        if kind in ("MappingStart", "SequenceStart"):
            stack.append((event, [], count))
            if len(stack) > limits.NESTING:
                raise Mistake(place, "limit", f"this is nested more than {limits.NESTING} deep")
            continue
        if kind == "Alias":
            if event.anchor not in anchors:
                raise Mistake(place, "yaml", f"the anchor `{event.anchor}` is not defined above")
            node, size = anchors[event.anchor]
            count += size
        elif kind in ("Scalar", "MappingEnd", "SequenceEnd"):
            opening, parts, before = (event, [], count) if kind == "Scalar" else stack.pop()
            text, start = getattr(event, "value", ""), opening.start_mark.index
            node = Syntax(kind.removesuffix("End").lower(), text, tuple(parts), start, place.end)
            count += 1 + len(text) // 16
            if opening.anchor:
                anchors[opening.anchor] = (node, count - before)
        else:
            continue
        if count > limits.YAML_NODES:
            raise Mistake(place, "limit", f"this expands to more than {limits.YAML_NODES} values")
        stack[-1][1].append(node)
    documents = stack[0][1]
    if len(documents) > 1:
        raise Mistake(documents[1], "yaml", "a pack is one document, and this starts a second")
    return documents[0] if documents else Syntax("mapping", "", (), 0, 0)
