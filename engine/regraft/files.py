"""The files of a run: no output replaces a source, and all appear whole or none does.

Whatever reads a user's file names it to `source`. Whatever writes goes through `whole_file` or
`whole_folder`. A command, and each object of the API, holds its sources with `guarding`.
"""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, TypeVar

from regraft.errors import ModelError, RegraftError

T = TypeVar("T")
STDOUT, STDERR = 1, 2

# Each source, with the place that it leads to.
_sources: ContextVar[dict[Path, str] | None] = ContextVar("what the run has read", default=None)
_waiting: ContextVar[list[_Output] | None] = ContextVar("outputs not yet in place", default=None)


@contextmanager
def guarding(sources: Iterable[Path] = ()) -> Iterator[Iterable[Path]]:
    """A run that has read `sources` so far. Gives them, and those that `source` adds."""
    with _setting(_sources, {path: _place_of(path) for path in sources}) as known:
        yield known


def source(path: Path) -> Path:
    """Gives `path` back. From now on the run replaces neither it nor anything inside it."""
    if (known := _sources.get()) is not None:
        with suppress(ValueError):  # A name with a NUL, which `open` will refuse.
            known[path.absolute()] = _place_of(path)
    return path


def real(path: Path) -> Path:
    """Where `path` leads. Unlike `Path.resolve`, it leaves a loop of links for `open` to refuse."""
    return Path(os.path.realpath(path))


def is_stream(path: Path, descriptor: int) -> bool:
    """Whether `path` is the pipe or the file that a standard stream goes to."""
    with suppress(OSError):
        status = path.stat()
        return os.path.samestat(status, os.fstat(descriptor)) and not stat.S_ISCHR(status.st_mode)
    return False


def require_free(*outputs: Path) -> None:
    """No output may be a source or another output, lie inside one, or hold one."""
    taken = [("the input", *source) for source in (_sources.get() or {}).items()]
    for path in outputs:
        with explained(path):
            if "\0" in str(path):
                raise OSError(errno.EINVAL, "its name holds a NUL")
            with suppress(FileNotFoundError):
                if stat.S_ISCHR(path.stat().st_mode):  # A terminal, or /dev/null.
                    continue
            target = _place_of(path)
        for role, name, other in taken:
            if _overlap(target, other):
                raise ModelError(
                    f"{path}: writing there would change {role} {name}; give another path"
                )
        taken.append(("the output", path, target))


def _place_of(path: Path) -> str:
    """As a folder would be written, so that what is inside it starts with this."""
    return os.path.join(os.path.normcase(os.path.realpath(path)), "")


def _overlap(one: str, other: str) -> bool:
    if one.startswith(other) or other.startswith(one):
        return True
    with suppress(OSError):
        return os.path.samefile(one[:-1], other[:-1])
    return False


@contextmanager
def together() -> Iterator[list[_Output]]:
    """No output that the block writes appears until all of them are whole."""
    if (outputs := _waiting.get()) is not None:
        yield outputs
        return
    outputs = []
    try:
        with _setting(_waiting, outputs):
            yield outputs
        require_free(*(output.path for output in outputs))  # Writing one may have read more.
        _place(outputs)
    finally:
        try:
            _tidy(outputs)
        except KeyboardInterrupt:
            _tidy(outputs)
            raise


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A stream whose bytes appear at `path` only once the block has succeeded."""
    require_free(path)
    with explained(path):
        # A device, a pipe or what the shell has opened must not be renamed over.
        if (path.exists() and not path.is_file()) or is_stream(path, STDOUT):
            with path.open("ab") as stream:
                yield stream
        else:
            with _staged(path) as partial, partial.open("xb") as stream:
                yield stream


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """A folder to fill, which takes the place of `path` only once the block has succeeded."""
    require_free(path)
    with explained(path), _staged(path) as partial:
        partial.mkdir()
        yield partial


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """What the system refuses within the block is an error about `path`."""
    try:
        yield
    except OSError as error:
        raise RegraftError(f"{path}: cannot write: {error.strerror}") from error


class _Output:
    """It is made beside its place, as a rename is atomic only within one file system."""

    def __init__(self, path: Path) -> None:
        self.path, self._target = path, real(path)
        self.partial, self._old = (
            self._target.parent / f".regraft-{os.urandom(6).hex()}.partial" for _ in range(2)
        )

    def place(self) -> None:
        if self._target.is_file():
            self.partial.chmod(self._target.stat().st_mode)
            with suppress(OSError):  # With a second name, the first is never without a file.
                os.link(self._target, self._old)
        if self._target.exists() and not self._old.exists():
            self._target.rename(self._old)
        self.partial.replace(self._target)

    def take_back(self) -> None:
        if not self.partial.exists():
            self._target.rename(self.partial)
        if self._old.exists():
            self._old.replace(self._target)

    def tidy(self) -> None:
        _remove(self.partial)
        if os.path.exists(self._target):  # Else the old one could not be put back: keep it.
            _remove(self._old)


@contextmanager
def _staged(path: Path) -> Iterator[Path]:
    with together() as outputs:
        outputs.append(output := _Output(path))
        try:
            yield output.partial
        except BaseException:
            output.tidy()
            outputs.remove(output)
            raise


def _place(outputs: list[_Output]) -> None:
    try:
        for output in outputs:
            with explained(output.path):
                output.place()
    except BaseException:
        for output in outputs:
            with suppress(OSError):
                output.take_back()
        raise


def _tidy(outputs: list[_Output]) -> None:
    for output in outputs:
        output.tidy()


def _remove(path: Path) -> None:
    if os.path.isdir(path):
        import shutil

        shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


@contextmanager
def _setting(variable: ContextVar[T | None], value: T) -> Iterator[T]:
    outer = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(outer)
