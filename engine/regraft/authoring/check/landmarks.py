"""A quick way to tell that one pattern cannot cover another, among thousands."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from regraft.lang import forms
from regraft.lang.forms import Apply, Bind, Pattern


def landmarks(pattern: Pattern, *, certain: bool) -> frozenset[Hashable]:
    """Its ops and literals; if `certain`, those outside any alternative.

    A pattern covers another only if its certain landmarks are among the other's.
    """
    found: set[Hashable] = set()
    queue, seen = [pattern], {pattern}
    for part in queue:
        inner: Sequence[Pattern | None] = ()
        match part:
            case Apply():
                found.update([part.op] if part.op else [])
                inner = part.inputs.items
            case forms.Literal() if part.expr.kind == "literal":
                found.add(spelling(part.expr.value))
            case Bind():
                inner = [part.inner]
            case forms.Either() if not certain:
                inner = part.options
            case forms.Named() if not certain:
                inner = [part.body]
        queue += [one for one in inner if one and one not in seen]
        seen.update(filter(None, inner))
    return frozenset(found)


def spelling(value: Any) -> Hashable:
    """`1` is `1.0`, but `0` is not `-0.0`."""
    if type(value) is tuple:
        return tuple(map(spelling, value))
    return repr(value).removesuffix(".0")
