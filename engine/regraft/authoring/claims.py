"""What a rule's tags claim of it. The prover and the refuter both hold a rule to this.

docs/language.md says the same in words, under "Tags".
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from regraft.ir.dtypes import F16, DType


class Claim(NamedTuple):
    """Wherever the original runs, so does the result. The fields say what else holds."""

    # The type, the shape and each element stay. All NaNs are one value, and the zeros are two.
    # Without this, a run counts only if each size of the inputs is fixed, and none is 0.
    keeps_values: bool
    # A run counts only if the original holds no NaN or infinity, other than a literal of the
    # pattern. What the result computes excuses nothing, and nor does underflow.
    assumes_finite: bool
    # The two sides agree over the reals. A float may be off by the rounding of the largest value
    # computed, and a run in which a product might overflow or underflow does not count.
    may_round: bool

    @classmethod
    def of(cls, tags: Collection[str]) -> Claim:
        may_round = "rounding" in tags or "reassociates" in tags
        return cls("semantic" not in tags, "finite" in tags, may_round)

    @property
    def keeps_sign_of_zero(self) -> bool:
        return not (self.assumes_finite or self.may_round)


def may_flush(dtype: DType) -> bool:
    """Whether a processor may take its denormals for zeros.

    A run does not count if the original or the answer holds one.
    """
    return dtype.kind in ("float", "complex") and dtype.size > 1 and dtype is not F16
