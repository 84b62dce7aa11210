"""The dialects, and the file formats that each reads. A new dialect is a folder and a row here.

A dialect's package has these modules, each imported only when it is needed:

- `dialect`, with a `DIALECT`;
- `formats`, with `read(path, format)`, and `from_bytes` and `to_bytes` for a model in memory;
- `runner` and `samples`, for its real runtime and for the refuter.
"""

from __future__ import annotations

import re
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from regraft import files
from regraft.errors import ModelError, did_you_mean
from regraft.ir.dialect import Dialect
from regraft.ir.model import StoredModel


class Format(NamedTuple):
    dialect: str
    suffixes: tuple[str, ...]  # none for a folder
    opening: bytes = b""  # a regular expression for how its files start, if that tells them apart


_COMMENTS = rb"(?:\xef\xbb\xbf)?(?:\s|(?://|#).*\n)*"


FORMATS = {
    "graphdef": Format("tf", (".pb", ".graphdef")),
    "graphdef-text": Format("tf", (".pbtxt", ".pb.txt"), _COMMENTS + rb"node:? ?[{<]"),
    "metagraph": Format("tf", (".meta",)),
    "metagraph-text": Format("tf", (".meta.pbtxt", ".meta.txt")),
    "savedmodel": Format("tf", ()),
    "hlo": Format("hlo", (".hlo", ".txt"), _COMMENTS + rb"(HloModule|ENTRY)\s"),
    "hlo-proto": Format("hlo", (".hlo.pb",), rb"(?s)\n.[\w.-]+\x12.[\w.-]+\x1a"),
    "stablehlo": Format("hlo", (".mlir",), _COMMENTS + rb'(module|func\.func|"builtin\.module")\W'),
    "stablehlo-bytecode": Format("hlo", (".mlirbc",), rb"ML\xefR"),
    "onnx": Format("onnx", (".onnx",)),
}
NAMES = tuple(dict.fromkeys(format.dialect for format in FORMATS.values()))
_TITLES = {
    "graphdef-text": "a GraphDef in text",
    "hlo": "HLO text",
    "hlo-proto": "an HloModuleProto",
    "stablehlo": "StableHLO text",
    "stablehlo-bytecode": "StableHLO bytecode",
}
_KERAS = "a Keras model is not read; write a SavedModel with `model.export(FOLDER)`"
_TORCH = "a PyTorch model is not read; write an ONNX file with `torch.onnx.export`"
_CONVERTED = "a converted model is not read; give the one that it was made from"
# What is often taken for a model of ours, and what to do about it.
FOREIGN_SUFFIXES = {
    ".h5": _KERAS,
    ".keras": _KERAS,
    ".pt": _TORCH,
    ".pth": _TORCH,
    ".ort": _CONVERTED,
    ".tflite": _CONVERTED,
    ".py": "this is a program; for a JAX function, call `regraft.jax.rewrite(f)` in it",
    ".rules": "this is a rule file, where a model should be",
}
_OPENING_BYTES = 2**20
_IN_FOLDER = ("saved_model.pb", "saved_model.pbtxt")


def part(dialect: str, module: str) -> ModuleType:
    return import_module(f"{__name__}.{dialect}.{module}")


def dialect(name: str) -> Dialect:
    found: Dialect = part(name, "dialect").DIALECT
    return found


def format_by_suffix(path: Path) -> str | None:
    """The format whose suffix is the longest that `path` ends in."""
    name = path.name.lower()
    fitting = {s: key for key, row in FORMATS.items() for s in row.suffixes if name.endswith(s)}
    return fitting[max(fitting, key=len)] if fitting else None


def format_by_content(data: bytes) -> str | None:
    fitting = (key for key, row in FORMATS.items() if row.opening and re.match(row.opening, data))
    return next(fitting, None)


def _require_format(path: Path, format: str | None) -> None:
    with path.open("rb") as stream:
        real = format_by_content(stream.read(_OPENING_BYTES))
    # One reader takes both forms of StableHLO.
    if real and format in (None, *FORMATS) and format not in (real, real.removesuffix("-bytecode")):
        raise ModelError(
            f"{path}: this is {_TITLES[real]}; "
            f"give --from {real}, or name it *{FORMATS[real].suffixes[0]}"
        ) from None


def read(path: Path, format: str | None = None) -> StoredModel:
    try:
        if "\0" in str(path):
            raise ModelError(f"{path}: cannot read: its name holds a NUL")
        path.stat()
        if not path.is_dir():
            files.source(path)
        if format is None and path.name in _IN_FOLDER:
            path = path.parent
        format = format or ("savedmodel" if path.is_dir() else format_by_suffix(path))
        try:
            if format is None:
                unknown = f"its suffix names no format; give --from, one of {', '.join(FORMATS)}"
                raise ModelError(f"{path}: {FOREIGN_SUFFIXES.get(path.suffix.lower(), unknown)}")
            model: StoredModel = part(_known(format).dialect, "formats").read(path, format)
        except ModelError:
            if path.is_file():
                _require_format(path, format)
            raise
    except OSError as error:
        raise ModelError(f"{error.filename or path}: cannot read: {error.strerror}") from error
    return model


def output_format(model: StoredModel, path: Path, format: str | None = None) -> str:
    """The format asked for; else the one that the suffix names; else the model's own."""
    files.require_free(path)
    is_part = path.name in _IN_FOLDER or files.real(path).name in _IN_FOLDER
    if is_part and (format in (None, "savedmodel") or path.exists()):
        raise ModelError(
            f"{path}: that names a part of a SavedModel; give its folder, or another name"
        )
    format = format or format_by_suffix(path) or model.format
    if _known(format).dialect != model.dialect.name:
        own = ", ".join(key for key, row in FORMATS.items() if row.dialect == model.dialect.name)
        raise ModelError(f"{path}: this model cannot be written as {format}, only as {own}")
    return format


def _known(format: str) -> Format:
    if format not in FORMATS:
        raise ModelError(f"unknown format `{format}`{did_you_mean(format, FORMATS)}")
    return FORMATS[format]
