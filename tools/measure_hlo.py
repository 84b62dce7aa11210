#!/usr/bin/env python3
"""Print the CPU time that `regraft optimize` takes on large HLO modules. Needs jax.

Each figure is the least of three runs of the whole command, start-up included.
"""

import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
from jaxlib import _hlo

DUMP_BYTES = 10**7


def reducers(count: int) -> str:
    """That many computations of five instructions, of which 50 are distinct."""
    parts = ["HloModule reducers\n"]
    for n in range(count):
        parts.append(
            f"r{n} {{\n  a{n} = f32[] parameter(0)\n  b{n} = f32[] parameter(1)\n"
            f"  k{n} = f32[] constant({n % 50}.5)\n  m{n} = f32[] maximum(a{n}, b{n})\n"
            f"  ROOT t{n} = f32[] maximum(m{n}, k{n})\n}}\n"
        )
    parts.append("ENTRY main {\n  x = f32[8] parameter(0)\n  v0 = f32[] constant(0)")
    parts += [
        f"  v{n + 1} = f32[] reduce(x, v{n}), dimensions={{0}}, to_apply=r{n}" for n in range(count)
    ]
    return "\n".join([*parts, "}\n"])


def dump() -> str:
    """Copies of the gradient of an attention model, as XLA has fused and scheduled it."""

    def loss(x: jax.Array) -> jax.Array:
        for _ in range(4):
            x = jax.nn.standardize(x + jax.nn.softmax(x @ x.T) @ x)
        return (x**3).sum()

    executable = jax.jit(jax.grad(loss)).lower(jnp.ones((8, 8))).compile()
    header, _, body = executable.as_text().partition("\n%")
    main = re.findall(r"ENTRY (\S+)", body)[0]
    body = f"%{body}".replace("ENTRY ", "")
    count = DUMP_BYTES // len(body) + 1
    copies = [body.replace("%", f"%c{n}.") for n in range(count)]
    calls = [
        f"  %v{n + 1} = f32[8,8] call(%v{n}), to_apply=%c{n}.{main[1:]}\n" for n in range(count)
    ]
    entry = ["ENTRY %main {\n  %v0 = f32[8,8] parameter(0)\n", *calls, "}\n"]
    return "".join([header, "\n", *copies, *entry])


def cpu_seconds(*arguments: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "regraft", "optimize", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(folder: Path) -> None:
    for name, text in (("2000", reducers(2000)), ("20000", reducers(20_000)), ("dump", dump())):
        (folder / f"{name}.hlo").write_text(text)
    proto = _hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()
    (folder / "dump.hlo.pb").write_bytes(proto)
    for name in ("2000.hlo", "20000.hlo", "dump.hlo", "dump.hlo.pb"):
        print(f"{name:12} {(folder / name).stat().st_size / 1e6:5.1f} MB", end="")
        for flag in ("--stop-after=0", "--pack=unify", "--pack=default"):
            runs = (cpu_seconds(folder / name, "-o", folder / f"out{name}", flag) for _ in range(3))
            print(f"  {flag} {min(runs):5.2f} s", end="", flush=True)
        print()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
