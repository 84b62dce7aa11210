"""The attributes of a node.

A value is an int, float, bool, str, `DType`, `Tensor`, `ShapeAttr`, `Callee` or `Opaque`, or a
tuple of values.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any


class _Record:
    """A value that is equal to another of its class with the same fields."""

    __slots__: tuple[str, ...] = ()

    def _fields(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in self.__slots__)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._fields() == other._fields()

    def __hash__(self) -> int:
        return hash(self._fields())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self._fields()))})"


class ShapeAttr(_Record):
    """A declared shape. `dims` is None for an unknown rank, and holds None for an unknown size."""

    __slots__ = ("dims",)

    def __init__(self, dims: tuple[int | None, ...] | None) -> None:
        self.dims = dims


class Callee(_Record):
    """A function or computation, by name, with the attributes that the call binds."""

    __slots__ = ("bindings", "name")

    def __init__(self, name: str, bindings: tuple[tuple[str, Any], ...] = ()) -> None:
        self.name = name
        self.bindings = bindings


class Opaque(_Record):
    """A value that only its dialect understands. It is carried through as it came."""

    __slots__ = ("payload",)

    def __init__(self, payload: Hashable) -> None:
        self.payload = payload


class Attrs(dict[str, Any]):
    """Attributes with their defaults filled in. Never changed, so nodes share one freely.

    `defaulted` names those that the file left out, and that a writer leaves out again.
    What has no bearing on meaning, such as cached shapes, is in `Node.origin` instead.
    """

    __slots__ = ("_callees", "_key", "defaulted")

    def __init__(
        self, written: Mapping[str, Any] | None = None, defaults: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(written or ())
        self.defaulted = frozenset(defaults.keys() - self.keys()) if defaults else _NO_NAMES
        if defaults:
            self.update({name: defaults[name] for name in defaults if name in self.defaulted})
        self._key: frozenset[Any] | None = None
        self._callees: tuple[str, ...] | None = None

    @property
    def written(self) -> dict[str, Any]:
        return {name: value for name, value in self.items() if name not in self.defaulted}

    @property
    def key(self) -> frozenset[Any]:
        """Equal for two sets of attributes exactly when they mean the same."""
        if self._key is None:
            self._key = frozenset([(name, exactly(value)) for name, value in self.items()])
        return self._key

    @property
    def callees(self) -> tuple[str, ...]:
        """The name of every function that an attribute mentions, however deeply."""
        if self._callees is None:
            self._callees = tuple(_callee_names(tuple(self.values())))
        return self._callees

    def replacing(self, changes: Mapping[str, Any]) -> Attrs:
        """A copy with `changes` written over it. None removes an attribute."""
        merged = {**self.written, **changes}
        kept = {name: value for name, value in merged.items() if value is not None}
        return Attrs(kept, {name: self[name] for name in self if name in self.defaulted})

    def calling(self, rename: Callable[[str], str]) -> Attrs:
        """A copy in which every callee is renamed."""
        return self.replacing({k: _renamed(value, rename) for k, value in self.written.items()})


_NO_NAMES: frozenset[str] = frozenset()
NO_ATTRS = Attrs()


def exactly(value: Any) -> Hashable:
    """A stand-in for `value` that tells 0.0 from -0.0, and finds NaN equal to itself."""
    if type(value) is float:
        return (float, value.hex())
    if type(value) is tuple:
        return tuple([exactly(item) for item in value])
    hashable: Hashable = value
    return hashable


def _callee_names(values: tuple[Any, ...]) -> Iterator[str]:
    for value in values:
        if type(value) is Callee:
            yield value.name
            yield from _callee_names(value.bindings)
        elif type(value) is tuple:
            yield from _callee_names(value)


def _renamed(value: Any, rename: Callable[[str], str]) -> Any:
    if type(value) is Callee:
        return Callee(rename(value.name), _renamed(value.bindings, rename))
    if type(value) is tuple:
        return tuple(_renamed(item, rename) for item in value)
    return value
