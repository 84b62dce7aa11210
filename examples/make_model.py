"""Write a small frozen model as a text GraphDef, with nothing but the standard library.

python examples/make_model.py model.pbtxt
"""

import math
import random
import struct
import sys
from pathlib import Path

FLOAT, INT = "type: DT_FLOAT", "type: DT_INT32"


def node(name: str, op: str, *inputs: str, **attrs: str) -> str:
    lines = [f'name: "{name}"', f'op: "{op}"', *(f'input: "{source}"' for source in inputs)]
    lines += [f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attrs.items()]
    return "node {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def dims(shape: list[int]) -> str:
    return " ".join(f"dim {{ size: {size} }}" for size in shape)


def constant(name: str, shape: list[int], values: list[float], dtype: str = FLOAT) -> str:
    packed = struct.pack(f"<{len(values)}{'f' if dtype == FLOAT else 'i'}", *values)
    content = "".join(f"\\{byte:03o}" for byte in packed)
    tensor = f'd{dtype} tensor_shape {{ {dims(shape)} }} tensor_content: "{content}"'
    return node(name, "Const", dtype=dtype, value=f"tensor {{ {tensor} }}")


def weights(name: str, *shape: int) -> str:
    """Frozen as TensorFlow freezes a variable: a Const, and an Identity that reads it."""
    rng = random.Random(name)
    values = [rng.uniform(0.1, 1) for _ in range(math.prod(shape))]
    return constant(name, [*shape], values) + node(f"{name}/read", "Identity", name, T=FLOAT)


def model() -> list[str]:
    statistics = ["scale", "offset", "mean", "variance"]
    window = {"strides": "list { i: [1, 1, 1, 1] }", "padding": 's: "SAME"'}
    return [
        node("image", "Placeholder", dtype=FLOAT, shape=f"shape {{ {dims([-1, 8, 8, 3])} }}"),
        weights("filter", 3, 3, 3, 4),
        node("conv", "Conv2D", "image", "filter/read", T=FLOAT, **window),
        *(weights(name, 4) for name in statistics),
        node(
            "norm",
            "FusedBatchNormV3",
            "conv",
            *(f"{name}/read" for name in statistics),
            T=FLOAT,
            U=FLOAT,
            is_training="b: false",
        ),
        node("relu", "Relu", "norm", T=FLOAT),
        # What is left of a mask that keeps everything.
        node("size", "Shape", "relu", T=FLOAT),
        constant("one", [], [1.0]),
        node("mask", "Fill", "size", "one", T=FLOAT),
        node("masked", "Mul", "relu", "mask", T=FLOAT),
        # One average, computed twice.
        constant("axes", [2], [1, 2], INT),
        node("pool", "Mean", "masked", "axes", T=FLOAT),
        node("pool_again", "Mean", "masked", "axes", T=FLOAT),
        node("gate", "Sigmoid", "pool_again", T=FLOAT),
        node("scores", "Mul", "pool", "gate", T=FLOAT),
        "versions { producer: 1205 }\n",
    ]


if __name__ == "__main__":
    Path(sys.argv[1]).write_text("".join(model()))
