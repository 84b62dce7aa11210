"""Writing outputs whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from regraft.errors import RegraftError

_waiting: ContextVar[ExitStack | None] = ContextVar("outputs not yet in place", default=None)


@contextmanager
def together() -> Iterator[None]:
    """No output that the block writes appears until all of them are whole."""
    with ExitStack() as waiting:
        outer = _waiting.set(waiting)
        try:
            yield
        finally:
            _waiting.reset(outer)


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A stream whose bytes appear at `path` only once the block has succeeded."""
    with explained(path):
        if path.exists() and not path.is_file():  # A device or a pipe must not be renamed over.
            with path.open("wb") as stream:
                yield stream
        else:
            with _staged(path, _replacing_file(path)) as partial, partial.open("xb") as stream:
                yield stream


def whole_folder(path: Path) -> AbstractContextManager[Path]:
    """A folder to fill, which takes the place of `path` only once the block has succeeded."""
    return _staged(path, _replacing_folder(path))


@contextmanager
def _staged(path: Path, replacing: AbstractContextManager[Path]) -> Iterator[Path]:
    with ExitStack() as stack:
        stack.enter_context(explained(path))
        yield stack.enter_context(replacing)
        if waiting := _waiting.get():
            waiting.push(stack.pop_all())


@contextmanager
def _replacing_file(path: Path) -> Iterator[Path]:
    target = path.resolve()
    partial = _sibling(target)
    try:
        yield partial
        if target.exists():
            partial.chmod(target.stat().st_mode)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _replacing_folder(path: Path) -> Iterator[Path]:
    import shutil

    target = path.resolve()
    partial, old = _sibling(target), _sibling(target)
    try:
        partial.mkdir()
        yield partial
        if target.exists():
            target.rename(old)
        partial.rename(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        for leftover in (partial, old):
            shutil.rmtree(leftover, ignore_errors=True)


def _sibling(path: Path) -> Path:
    """An unused hidden name beside `path`: a rename is atomic only within one file system."""
    return path.with_name(f".regraft-{os.urandom(6).hex()}.partial")


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """What the system refuses within the block is an error about `path`."""
    try:
        yield
    except OSError as error:
        raise RegraftError(f"{path}: cannot write: {error.strerror}") from error
