"""XLA as an oracle, and modules to try it on."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxlib import _hlo

import regraft
from regraft import dialects
from regraft.dialects.hlo import runtime

SUFFIXES = (".hlo", ".hlo.pb")


def parse(path):
    """XLA's reading of a file. A schedule must be valid."""
    if path.suffix == ".pb":
        module = _hlo.HloModule.from_serialized_hlo_module_proto(path.read_bytes())
    else:
        module = _hlo.hlo_module_from_text(path.read_text(encoding="utf-8"))
    if module.schedule():
        module.schedule().verify()
    return module


def printed(module):
    options = _hlo.HloPrintOptions()
    options.print_large_constants = True
    return module.to_string(options)


def save(text, path):
    """Write a module in the form that the suffix names."""
    if path.suffix == ".pb":
        path.write_bytes(_hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto())
    else:
        path.write_text(text, encoding="utf-8")
    return path


def optimize(text, folder, suffix, *rules, **choices):
    """The result, and the file that it is saved in, which XLA has parsed."""
    source, target = save(text, folder / f"in{suffix}"), folder / f"out{suffix}"
    result = regraft.optimize(source, rules, **choices)
    result.model.save(target)
    parse(target)
    return result, target


def runner(path):
    """The module as a function. XLA verifies it as it compiles it."""
    executable = runtime.compile_module(dialects.read(path))
    return lambda *arguments: runtime.execute(executable, arguments)


def run(path, *arguments):
    return runner(path)(*arguments)


def assert_identical(got, want, message=""):
    """Bit for bit, but for which NaN it is."""
    assert len(got) == len(want)
    for a, b in zip(got, want, strict=True):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        if a.dtype.kind in "fV":
            a, b = a.astype(np.float64), b.astype(np.float64)
            signs = (np.signbit(x) & (x == 0) for x in (a, b))
            np.testing.assert_array_equal(*signs, message)
        np.testing.assert_array_equal(a, b, message)


def training_step(x):
    """One step of gradient descent on a transformer of two layers and two heads."""
    tokens = jnp.array([3, 1, 4, 1, 5, 2, 6, 5])
    weights = {
        "embed": x,
        "layers": [[jnp.roll(x, 6 * n + i) / 4 for i in range(6)] for n in (0, 1)],
    }

    def loss(weights):
        h = weights["embed"][tokens]
        for *projections, out, up, down in weights["layers"]:
            q, k, v = ((jax.nn.standardize(h) @ w).reshape(8, 2, 4) for w in projections)
            scores = jnp.where(jnp.tri(8, dtype=bool), jnp.einsum("qhd,khd->hqk", q, k) / 2, -1e9)
            h += jnp.einsum("hqk,khd->qhd", jax.nn.softmax(scores), v).reshape(8, 8) @ out
            h += jax.nn.gelu(jax.nn.standardize(h) @ up) @ down
        logits = jax.nn.log_softmax(h @ weights["embed"].T)
        return -jnp.take_along_axis(logits, jnp.roll(tokens, -1)[:, None], 1).mean()

    value, slopes = jax.value_and_grad(loss)(weights)
    return value, jax.tree.map(lambda w, slope: w - 0.1 * slope, weights, slopes)


def control_flow(x):
    twins = [lax.fori_loop(0, 3, lambda _, t: t * 0.5 + t.min(), x + n) for n in (0, 1)]
    picked = lax.switch(x[0].argmax() % 3, [jnp.sort, jnp.transpose, jnp.negative], x)
    return *twins, picked, lax.cond(x[0, 0] > 0, jnp.cumsum, jnp.cumprod, x[1])


def windows(x):
    def pooled(image):
        features = lax.conv(image[None, None], x[None, None, :3, :3], (1, 1), "SAME")
        return lax.reduce_window(features, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")

    slopes = jax.grad(lambda image: pooled(image).sum())(x)
    table = np.arange(24, dtype=np.float32).reshape(3, 8)
    return slopes, lax.top_k(x, 2)[0], x.at[jnp.array([1, 1, 5])].add(table), jnp.pad(x, 1)[::2]


def attention(x):
    for _ in range(2):
        x = jax.nn.standardize(x + jax.nn.softmax(x @ x.T) @ x)
    return x


def libraries(x):
    """Custom calls, a generator of random bits, complex numbers and integers."""
    square, whole = x @ x.T + 8 * jnp.eye(8), (x * 100).astype(jnp.int32)
    noise = jax.random.uniform(jax.random.key(1, impl="rbg"), (8,))
    _, states = lax.scan(lambda h, row: (jnp.tanh(h * 1 + row), h), noise, x)
    spectrum = abs(jnp.fft.fft(x)).sum(0)
    return jnp.linalg.cholesky(square).sum(0), states, spectrum, whole // 8 % 4, x.argsort(0)


PROGRAMS = (training_step, control_flow, windows, libraries)
INPUT = np.random.default_rng(7).normal(size=(8, 8)).astype(np.float32)


@cache
def compiled(program):
    """Its text before and after XLA's optimization, and the answers for INPUT."""
    lowered = jax.jit(program).lower(INPUT)
    executable = lowered.compile()
    stages = {
        "before": printed(lowered.compiler_ir("hlo").get_hlo_module()),
        "after": printed(executable.runtime_executable().hlo_modules()[0]),
    }
    return stages, [np.asarray(leaf) for leaf in jax.tree.leaves(executable(INPUT))]
