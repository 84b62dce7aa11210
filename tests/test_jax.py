"""`regraft.jax.rewrite`, and what JAX makes of the files that regraft writes."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import jax_programs
from support.jax_programs import X, assert_close, check

import regraft
from regraft.jax import rewrite

SINE_FOR_COSINE = regraft.parse_rules("rule swap [semantic]: cosine(x) -> sine(x)", dialect="hlo")


def swapped(f):
    return rewrite(f, SINE_FOR_COSINE, allow="semantic")


@pytest.mark.parametrize("name", ["mlp_step", "transformer_block", "scan"])
def test_default_keeps_the_answers(name, tmp_path):
    check(getattr(jax_programs, name), tmp_path)


def test_the_function_comes_first():
    with pytest.raises(TypeError, match="takes a function first, not a str"):
        rewrite("default")


def test_a_shard_map_on_two_devices(tmp_path):
    subprocess.run([sys.executable, jax_programs.__file__, tmp_path], check=True)


def test_it_takes_and_gives_pytrees():
    def f(tree, *, scale, unused=None):
        return {"a": (jnp.cos(tree["x"]) * scale, None), "n": tree["n"]}

    got = swapped(f)({"x": X, "n": 3}, scale=2.0, unused=X)
    assert_close(got, {"a": (jnp.sin(X) * 2, None), "n": jnp.asarray(3)})


def test_it_is_rewritten_once_for_each_set_of_shapes():
    f = swapped(jnp.cos)
    for x in (X, X + 1, X[0], X):
        assert_close(f(x), jnp.sin(x))
        assert_close(jax.jit(lambda y: f(f(y)))(x), jnp.sin(jnp.sin(x)))
    with jax.disable_jit():
        assert_close(f(X), jnp.sin(X))
    assert [journal.rewrites for journal in f.journals] == [{"rules.swap": 1}] * 2


def test_it_may_close_over_a_tracer():
    outer = jax.jit(lambda w: swapped(lambda x: jnp.cos(x @ X) + w)(X))
    assert_close(outer(X[0]), jnp.sin(jnp.asarray(X) @ X) + X[0])


def test_random_keys_go_in_and_out():
    def draw(key):
        key, own = jax.random.split(key)
        return key, jax.random.bits(own, (3,))

    (key, got), (wanted_key, want) = rewrite(draw)(jax.random.key(1)), draw(jax.random.key(1))
    assert key == wanted_key
    np.testing.assert_array_equal(got, want)


def test_effects_run_in_order():
    seen = []

    def note(x):
        jax.debug.callback(lambda value: seen.append(float(value)), x, ordered=True)
        return x + 1

    jax.jit(lambda x: note(swapped(lambda y: note(jnp.cos(note(y) - 1)))(note(x) - 1)))(0.0)
    jax.effects_barrier()
    assert seen == [0, 0, 0, 1]


def test_a_caller_donates_as_usual():
    x = jnp.array(X)
    jax.jit(swapped(jnp.cos), donate_argnums=0)(x)
    assert x.is_deleted()


@pytest.mark.parametrize("transformation", [jax.grad, jax.vmap])
def test_a_transformation_comes_first(transformation):
    def f(x):
        return jnp.negative(-jnp.tanh(x)).sum()

    assert_close(rewrite(transformation(f))(X), jax.jit(transformation(f))(X))
    advice = rf"apply it first: rewrite\(jax.{transformation.__name__}\(f\)"
    for late in (rewrite(f), jax.jit(rewrite(f))):
        with pytest.raises(regraft.RegraftError, match=advice):
            transformation(late)(X)


def test_it_is_exported_only_for_fixed_shapes():
    exporter = jax.export.export(jax.jit(swapped(jnp.cos)))
    assert_close(exporter(X).call(X), jnp.sin(X))
    with pytest.raises(regraft.ModelError, match="fixed shapes"):
        exporter(jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), X.dtype))


def test_a_wrong_choice_is_refused_at_once():
    with pytest.raises(TypeError, match="alow"):
        rewrite(jnp.cos, "default", alow="rounding")
    with pytest.raises(regraft.RuleError, match="defualt"):
        rewrite(jnp.cos, "defualt")


def test_inline_lets_a_pattern_see_into_a_jitted_function():
    rules = regraft.parse_rules("rule r [semantic]: sine(cosine(x)) -> x", dialect="hlo")
    inner = jax.jit(lambda x: (jnp.cos(x), x + 1))
    f = rewrite(lambda x: jnp.sin(inner(x)[0]) * inner(-x)[1], ["inline", rules], allow="semantic")
    assert_close(f(X), jnp.asarray(X * (1 - X)))


# LAPACK solves `a @ y = b`, by columns. For matrices of one row, that is a division.
SOLVE = """
op Solve(a: T, b: T; custom_call_target: string = "lapack_strsm_ffi", side: tensor, uplo: tensor,
         trans_x: tensor, diag: tensor) -> y: T = divide(b, a)
define cells(x) = hlo::reshape(x, shape=[size(x), 1, 1])
rule solve [rounding]:
    divide(b: f32, a) -> hlo::reshape({}, shape=shape(b))
    test divide(b: f32[2], a: f32[2]) -> hlo::reshape(_)
"""
LETTERS = "side=u8(76), uplo=u8(76), trans_x=u8(78), diag=u8(78)"
CALLS = {
    "declared": f"Solve(cells(a), cells(b), {LETTERS})",
    "direct": f"""custom_call(cells(a), cells(b), shape=[size(b), 1, 1],
        custom_call_target="lapack_strsm_ffi", api_version="API_VERSION_TYPED_FFI",
        backend_config=dict({LETTERS}))""",
}


@pytest.mark.parametrize("call", CALLS)
def test_a_subgraph_gives_way_to_a_kernel_of_jaxlib(call):
    rules = regraft.parse_rules(SOLVE.format(CALLS[call]), dialect="hlo")
    f = rewrite(lambda x: jnp.tanh(x / (2 + jnp.cos(x))), rules, allow="rounding")
    assert_close(f(X), jnp.tanh(X / (2 + np.cos(X))))
    text = jax.jit(f).lower(X).as_text()
    assert "@lapack_strsm_ffi" in text and "divide" not in text


def test_a_kernel_with_two_results():
    rules = """
    op lapack_spotrf_ffi(a: f32; uplo: tensor) -> both: tuple =
        tuple(hlo::sqrt(a), broadcast(i32(0), shape=[dim(a, 0)]))
    rule root [finite]:
        sqrt(x: f32[n])
        let both = lapack_spotrf_ffi(hlo::reshape(x, shape=[n, 1, 1]), uplo=u8(76))
        -> hlo::reshape(get_tuple_element(both, index=0), shape=[n])
    """
    f = rewrite(jnp.sqrt, regraft.parse_rules(rules, dialect="hlo"), allow="finite")
    assert_close(f(X[0] ** 2), jnp.abs(X[0]))
    assert f.journals[0].rewrites == {"rules.root": 1}
