"""What each op computes: one entry for each meaning, with its name in each dialect.

tests/authoring/prove holds every entry to the real runtimes. A pure op with no entry is opaque.
Under `numpy` are the entries that an expression can use.
"""

from regraft.authoring.prove.meanings import (  # noqa: F401
    approximations,
    arithmetic,
    bits,
    casts,
    folds,
    movement,
    order,
)
from regraft.authoring.prove.meanings.table import MEANINGS, Operation

__all__ = ["MEANINGS", "Operation"]
