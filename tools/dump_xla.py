#!/usr/bin/env python3
"""Regenerate engine/regraft/dialects/hlo/data/ from the XLA inside an installed TensorFlow."""

from pathlib import Path

import tensorflow as tf
from google.protobuf import descriptor_pb2
from tensorflow.compiler.xla.service import hlo_pb2

DATA = Path(__file__).parents[1] / "engine/regraft/dialects/hlo/data"

README = """\
Generated data: do not edit. `tools/dump_xla.py` wrote it from TensorFlow {version}.

`descriptors.pb` is a FileDescriptorSet of XLA's `hlo.proto` and the files that it imports.
Copyright The OpenXLA Authors, Apache License, Version 2.0. Those under `google/protobuf/` are
copyright Google Inc., BSD 3-Clause License.
"""


def imports_first(file, found):
    for dependency in file.dependencies:
        imports_first(dependency, found)
    found.setdefault(file.name, file)
    return found


def main():
    files = descriptor_pb2.FileDescriptorSet()
    for file in imports_first(hlo_pb2.DESCRIPTOR, {}).values():
        file.CopyToProto(files.file.add())
    (DATA / "descriptors.pb").write_bytes(files.SerializeToString(deterministic=True))
    (DATA / "README.md").write_text(README.format(version=tf.__version__), encoding="utf-8")


if __name__ == "__main__":
    main()
