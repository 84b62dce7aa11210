"""Run a JAX function as the pack `default` leaves it. It needs the extra `xla`.

python examples/rewrite_jax.py
"""

import jax.numpy as jnp

import regraft


def layer(x, w):
    return jnp.tanh(x @ w / 2) + x @ w


x, w = jnp.ones((2, 3)), jnp.ones((3, 4))
rewritten = regraft.jax.rewrite(layer, "default")
assert jnp.allclose(rewritten(x, w), layer(x, w))
print(rewritten.journals[0])
