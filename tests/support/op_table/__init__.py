"""Calls of TensorFlow ops, against which kernels and shape rules are tested.

A new op is one `add` in `computed` if it has a kernel, and in `shaped` if it has only a shape rule.
`variants` derives the other types, the edge values and the malformed calls from that row.
"""

from support.op_table import computed, shaped
from support.op_table.samples import TABLE

__all__ = ["TABLE", "computed", "shaped"]
