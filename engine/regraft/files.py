"""Writing outputs whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from regraft.errors import RegraftError


def sibling(path: Path) -> Path:
    """An unused hidden name beside `path`: a rename is atomic only within one file system."""
    return path.with_name(f".regraft-{os.urandom(6).hex()}.partial")


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A stream whose bytes appear at `path` only once the block has succeeded."""
    try:
        if path.exists() and not path.is_file():  # A device or a pipe must not be renamed over.
            with path.open("wb") as stream:
                yield stream
            return
        target = path.resolve()
        partial = sibling(target)
        try:
            with partial.open("xb") as stream:
                yield stream
            if target.exists():
                partial.chmod(target.stat().st_mode)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise RegraftError(f"{path}: cannot write: {error.strerror}") from error
