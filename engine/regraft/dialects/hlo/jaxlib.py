"""All that regraft needs of jaxlib's private parts. Each is looked up when it is used."""

from __future__ import annotations

from importlib import metadata
from pkgutil import resolve_name
from typing import Any

from regraft.errors import RegraftError

_PARTS = {
    # jaxlib/mlir.cc
    "to_computation": "jaxlib._jax:mlir.mlir_module_to_xla_computation",
    "hlo_to_stablehlo": "jaxlib._jax:mlir.hlo_to_stablehlo",
    "mhlo_to_stablehlo": "jaxlib._jax:mlir.mhlo_to_stablehlo",
    "serialize": "jaxlib._jax:mlir.serialize_portable_artifact",
    "deserialize": "jaxlib._jax:mlir.deserialize_portable_artifact",
    # MLIR's bindings
    "make_context": "jax.interpreters.mlir:make_ir_context",
    "ir": "jaxlib.mlir.ir",
    "PassManager": "jaxlib.mlir.passmanager:PassManager",
    "func": "jaxlib.mlir.dialects.func",
    "sdy": "jaxlib.mlir.dialects.sdy",
    "stablehlo": "jaxlib.mlir.dialects.stablehlo",
    # XLA's parser, printer and compiler
    "parse_hlo": "jaxlib._hlo:hlo_module_from_text",
    "load_hlo": "jaxlib._hlo:HloModule.from_serialized_hlo_module_proto",
    "PrintOptions": "jaxlib._hlo:HloPrintOptions",
    "CompileOptions": "jaxlib.xla_client:CompileOptions",
    "make_cpu_client": "jaxlib.xla_client:make_cpu_client",
    "DeviceList": "jaxlib.xla_client:DeviceList",
    "initialize_lapack": "jaxlib.cpu._lapack:initialize",
    "XlaError": "jaxlib._jax:JaxRuntimeError",
}


def require(purpose: str) -> None:
    try:
        resolve_name("jax")
    except ImportError:
        raise RegraftError(f"{purpose} needs jax: pip install 'regraft[xla]'") from None


def __getattr__(name: str) -> Any:
    if name not in _PARTS:
        raise AttributeError(name)
    try:
        return resolve_name(_PARTS[name])
    except (ImportError, AttributeError):
        part, version = _PARTS[name].replace(":", "."), metadata.version("jaxlib")
        raise RegraftError(
            f"jaxlib {version} has no `{part}`; regraft is known to work with jax 0.10 to 0.12"
        ) from None
