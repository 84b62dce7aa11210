"""The functions that expressions may call. This table is all that a rule can reach."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


class Function(NamedTuple):
    """`signature` is its parameters as a rule writes them, with `?` after an optional one.

    One that `inspects` is given the evaluator first, and values of the graph as they are.
    Any other is given the elements of such a value, which must be a known constant.
    """

    name: str
    signature: str
    doc: str
    run: Callable[..., Any]
    inspects: bool

    @property
    def parameters(self) -> list[str]:
        return [name.rstrip("?") for name in self.signature.split(", ") if name]

    @property
    def required(self) -> int:
        return len(self.parameters) - self.signature.count("?") - self.signature.count("*")


FUNCTIONS: dict[str, Function] = {}


def function(heading: str, doc: str, *, inspects: bool = False) -> Callable[[F], F]:
    """Register a function under a heading such as `dim(x, axis)`."""
    name, _, signature = heading[:-1].partition("(")

    def register(run: F) -> F:
        FUNCTIONS[name] = Function(name, signature, doc, run, inspects)
        return run

    return register
