"""How a kernel is declared."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from regraft.ir.tensor import Tensor

Kernel = Callable[[Mapping[str, Any], Sequence[Tensor]], Sequence[Tensor]]

KERNELS: dict[str, Kernel] = {}


class NoAnswer(Exception):
    """TensorFlow would raise, or there is no telling what it would give."""
