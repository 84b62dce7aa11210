"""Rewriting a JAX function.

The function is traced, and stands in its caller as one primitive. Lowering that makes a module of
it, rewrites the module, and calls it. So it has its caller's devices, tokens and callbacks.
"""

from __future__ import annotations

import functools
import hashlib
import inspect
import warnings
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn

from regraft import api
from regraft.api.rules import AnyRules
from regraft.dialects.hlo import formats, jaxlib
from regraft.dialects.hlo.stablehlo import modules, writer
from regraft.errors import ModelError, RegraftError

jaxlib.require("regraft.jax")

import jax  # noqa: E402
from jax.extend import core  # noqa: E402
from jax.interpreters import ad, batching, mlir  # noqa: E402

__all__ = ["Rewritten", "rewrite"]


class Rewritten:
    """A function that runs as the rules leave it. `journals` has one for each time they ran."""

    def __init__(self, _f: Callable[..., Any], _optimize: Callable[[api.Model], Any]) -> None:
        functools.update_wrapper(self, _f, updated=())
        self.journals: list[api.Journal] = []
        self._f, self._optimize = _f, _optimize
        self._name = getattr(_f, "__name__", "function")
        self._modules: dict[bytes, bytes] = {}  # rewritten, by a digest of the original
        self._jitted = jax.jit(self._bind)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._jitted(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<regraft.jax.Rewritten: {self._name}>"

    def _bind(self, *args: Any, **kwargs: Any) -> Any:
        jaxpr, shapes = jax.make_jaxpr(self._f, return_shape=True)(*args, **kwargs)
        jaxpr, operands = _closed(jaxpr, jax.tree.leaves((args, kwargs)))
        results = _CALL.bind(*operands, jaxpr=jaxpr, function=self)
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    def _rewritten(self, module: Any) -> Any:
        digest = hashlib.sha256(module.operation.get_asm(binary=True)).digest()
        if digest not in self._modules:
            data = modules.bytecode(module)
            model = formats.from_bytes(data, "stablehlo-bytecode", Path(f"<{self._name}>"))
            for warning in model.warnings:
                warnings.warn(f"{self._name}: {warning}", stacklevel=2)
            result = self._optimize(api.Model(model))
            with modules.context(self._name):
                proto = b"".join(result.model._model.chunks())
                converted = writer.converted(proto, modules.parse(data))
                self._modules[digest] = modules.bytecode(converted)
            self.journals.append(result.journal)
        return modules.parse(self._modules[digest])


def rewrite(f: Callable[..., Any], rules: AnyRules = (), **choices: Any) -> Rewritten:
    """`f`, compiled from what `regraft.optimize(module, rules, **choices)` makes of it."""
    if not callable(f):
        raise TypeError(f"`rewrite` takes a function first, not a {type(f).__name__}")
    inspect.signature(api.optimize).bind(f, rules, **choices)
    load = functools.partial(api.load_rules, dialect="hlo", functions=choices.get("functions"))
    given = [rules] if isinstance(rules, str | PathLike | api.Rules) else rules
    loaded = [one if isinstance(one, api.Rules) else load(one) for one in given]
    return Rewritten(f, functools.partial(api.optimize, rules=loaded, **choices))


def _closed(jaxpr: Any, operands: list[Any]) -> tuple[Any, list[Any]]:
    """Arrays that it closes over stay constants, for rules to fold. Tracers become operands."""
    tracers = {at: c for at, c in enumerate(jaxpr.consts) if isinstance(c, jax.core.Tracer)}
    if not tracers:
        return jaxpr, operands

    def call(given: dict[int, Any], operands: list[Any]) -> Any:
        consts = [given.get(at, const) for at, const in enumerate(jaxpr.consts)]
        return jax.core.eval_jaxpr(jaxpr.jaxpr, consts, *operands)

    return jax.make_jaxpr(call)(tracers, operands), [*tracers.values(), *operands]


def _lower(ctx: Any, *operands: Any, jaxpr: Any, function: Rewritten) -> Sequence[Any]:
    outer, effects = ctx.module_context, list(ctx.tokens_in.effects())
    if outer.shape_poly_state.dim_vars or len(outer.platforms) > 1:
        raise ModelError(
            f"{function._name}: it is rewritten only for fixed shapes, on one platform"
        )
    shared = "platforms backend axis_context keepalives channel_iterator host_callbacks context"
    inner = mlir.ModuleContext(
        **{name: getattr(outer, name) for name in shared.split()},
        lowering_parameters=outer.lowering_parameters,
    )
    avals = {"in_avals": jaxpr.in_avals}
    if "out_avals" in inspect.signature(mlir.lower_jaxpr_to_fun).parameters:  # after jax 0.10
        avals["out_avals"] = jaxpr.out_avals
    main = mlir.lower_jaxpr_to_fun(inner, "main", jaxpr, effects, num_const_args=0, **avals)
    main.attributes["sym_visibility"] = mlir.ir.StringAttr.get("public")
    types = list(main.type.results)
    jaxlib.initialize_lapack()  # JAX does so only as it lowers a call of its own.
    module = function._rewritten(inner.module)
    name = mlir.merge_mlir_modules(outer.module, function._name, module, outer.symbol_table)
    tokens = [ctx.tokens_in.get(effect) for effect in effects]
    results = list(jaxlib.func.CallOp(types, name, [*tokens, *operands]).results)
    ctx.set_tokens_out(mlir.TokenSet(dict(zip(effects, results, strict=False))))
    return results[len(effects) :]


def _run(*operands: Any, **params: Any) -> Any:
    with jax.disable_jit(False):
        return jax.jit(functools.partial(_CALL.bind, **params))(*operands)


def _refuse(transformation: str, *_: Any, function: Rewritten, **__: Any) -> NoReturn:
    raise RegraftError(
        f"`{transformation}` cannot see into a rewritten function; "
        f"apply it first: rewrite(jax.{transformation}({function._name}), ...)"
    )


_CALL = core.Primitive("regraft_call")
_CALL.multiple_results = True
_CALL.def_impl(_run)
_CALL.def_effectful_abstract_eval(lambda *_, jaxpr, function: (jaxpr.out_avals, jaxpr.effects))
mlir.register_lowering(_CALL, _lower, cacheable=False)
ad.primitive_jvps[_CALL] = functools.partial(_refuse, "grad")
batching.fancy_primitive_batchers[_CALL] = functools.partial(_refuse, "vmap")
