"""What to feed: the user's arrays, and seeded random ones for the rest."""

from __future__ import annotations

import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from regraft import limits
from regraft.errors import LimitError, ModelError, RegraftError
from regraft.ir.dtypes import STRING, Array
from regraft.ir.facts import Fact, shapes_differ

_WORDS = (b"a", b"the cat", b"0", b"1", b"graph rewriting")


class Range(NamedTuple):
    """No one range suits every model: a logarithm wants no negatives, an index a small number."""

    floats: tuple[float, float]
    integers: tuple[int, int]  # with both ends
    truth: bool  # of a scalar, which is likely to choose a branch


RANGES = (
    Range((-1, 1), (0, 1), False),
    Range((0, 1), (1, 2), True),
    Range((-8, 8), (-8, 8), False),
)


class Sizes(NamedTuple):
    """What is taken for the sizes that a model leaves open."""

    first: int
    other: int
    rank: int


# Tried in turn: a batch of images or sequences, then sizes that all agree, then no batch at all.
SIZES = (Sizes(2, 32, 0), Sizes(2, 2, 2), Sizes(1, 1, 1))


def shape_of(fact: Fact, sizes: Sizes) -> tuple[int, ...]:
    dims = (None,) * sizes.rank if fact.shape is None else fact.shape
    return tuple(
        size if isinstance(size, int) else sizes.other if axis else sizes.first
        for axis, size in enumerate(dims)
    )


def draw(name: str, fact: Fact, sizes: Sizes, number: int, seed: int) -> Array:
    """A value from the range of that `number`. It does not depend on what else is fed."""
    dtype, shape, within = fact.dtype, shape_of(fact, sizes), RANGES[number]
    if dtype is None or dtype.kind == "opaque":
        raise ModelError(f"no random value can be made for `{name}`, which is {fact}")
    if math.prod(shape) > limits.COMPUTED_ELEMENTS:
        raise LimitError(f"`{name}` is {fact}, too large for a random value; give it with --data")
    random = np.random.default_rng([seed, number, zlib.crc32(name.encode(errors="replace"))])
    if dtype is STRING:  # The empty string is also a serialized message with nothing in it.
        return np.asarray(
            random.choice(np.array(_WORDS if number else [b""], object), shape), object
        )
    if dtype.kind == "bool":
        return np.asarray(random.random(shape) < 0.5 if shape else within.truth)
    if dtype.kind not in ("float", "complex"):
        low, high = within.integers
        low = max(low, 0) if dtype.numpy.kind == "u" else low
        return np.asarray(random.integers(low, high, shape, endpoint=True)).astype(dtype.numpy)
    value = np.asarray(random.uniform(*within.floats, shape))
    if dtype.kind == "complex":
        return np.asarray(value + 1j * random.uniform(*within.floats, shape), dtype.numpy)
    return value.astype(dtype.numpy)


def attempts(facts: Mapping[str, Fact]) -> Iterator[Sizes]:
    """Each choice of sizes that gives other shapes than those before it."""
    seen = set()
    for sizes in SIZES:
        if (shapes := tuple(shape_of(fact, sizes) for fact in facts.values())) not in seen:
            seen.add(shapes)
            yield sizes


def read(path: Path) -> dict[str, Array]:
    """The arrays of a file that `numpy.savez` wrote. Pickles are code, and are refused."""
    try:
        with path.open("rb") as stream:
            if not zipfile.is_zipfile(stream):
                raise ValueError("it is no .npz file; write one with numpy.savez")
            stream.seek(0)
            with np.load(stream, allow_pickle=False) as archive:
                arrays = dict(archive)
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise RegraftError(f"{path}: cannot read: {why}") from None
    if not arrays or not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise RegraftError(f"{path}: it must hold arrays, and nothing else")
    return arrays


def fitted(array: Array, fact: Fact, what: str) -> Array:
    """`array` in the type that the model takes. Only rounding a float may change a value."""
    dtype, kind = fact.dtype, array.dtype.kind
    misfit = RegraftError(
        f"{what} is {array.dtype.name}{list(array.shape)}; the model takes {fact}"
    )
    if shapes_differ(fact, Fact(None, array.shape)):
        raise misfit
    if dtype is None:
        return array
    if dtype is STRING and kind in "SU":
        return np.asarray(np.char.encode(array) if kind == "U" else array).astype(object)
    if dtype.kind in ("string", "opaque") or kind not in "biufc":
        raise misfit
    if kind == "c" and dtype.kind != "complex":
        raise misfit
    with np.errstate(all="ignore"):
        cast = array.astype(dtype.numpy)
    if dtype.kind not in ("float", "complex") and not np.array_equal(cast, array):
        raise misfit
    return cast
