"""Run the default pack as a pass of XLA's own pipeline, on two devices, and compare the answers.

XLA then assigns buffers to our output as it stands, fusions and schedule included. This is a
process of its own because the number of devices is fixed early, and XLA aborts on a bad module.
"""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend import xla
from jax.sharding import Mesh, PartitionSpec

import regraft


def program(x):
    def sharded(rows):
        total = lax.psum(rows.sum(0), "rows") + lax.psum(rows.max(0), "rows")
        return lax.ppermute(rows, "rows", [(0, 1), (1, 0)]) * total + rows.max() + rows.sum()

    def pick(t, at):
        return lax.cond(t[0, at] > 0, lambda a, _: a, lambda _, b: b, t, t @ t)

    mesh, rows = Mesh(np.array(jax.devices()), ("rows",)), PartitionSpec("rows")
    y = jax.shard_map(sharded, mesh=mesh, in_specs=rows, out_specs=rows)(x)
    shifted = lax.fori_loop(0, 3, lambda i, t: t.at[i].set(t[i + 1]), x)
    return pick(x, 0), pick(y, 1), shifted, x, x, jnp.sort(y).sum(1)


def answers():
    jax.clear_caches()
    return jax.jit(program)(np.random.default_rng(0).normal(size=(8, 8)).astype("f"))


def main(path):
    rewrites = []

    def rewrite(module):
        path.write_bytes(module)
        result = regraft.optimize(path)
        result.model.save(path)
        rewrites.append(result.changed)
        return path.read_bytes()

    jax.config.update("jax_num_cpu_devices", 2)
    wanted = answers()
    for stage in xla.PipelineStage:
        xla.register_hlo_module_transformation(rewrite, name="ours", stage=stage, platforms="cpu")
        for got, want in zip(answers(), wanted, strict=True):
            np.testing.assert_array_equal(got, want)
        assert rewrites.pop()
        xla.clear_hlo_module_transformation("ours", stage, "cpu")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
