"""Measure `opencv` and the weight packs on a frozen image model, for docs/figures.md.

    python tools/measure_transforms.py model.pb --input x --shape 2,96,96,3 --fetch Identity

An error is the largest difference from TensorFlow's answer for the original graph, as a share of
that answer's largest value, on one seeded input in [0, 1).
"""

import argparse
import os
import sys
import zlib
from pathlib import Path

import cv2
import numpy as np

import regraft

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.tf_files import read_graph, run_graph

WEIGHT_PACKS = {
    "quantize_weights": (["quantize_weights"], {}),
    "inference, quantize_weights": (["inference", "quantize_weights"], {}),
    "the same, per_channel": (["inference", "quantize_weights"], {"per_channel": True}),
    "round_weights": (["round_weights"], {}),
}


def error(answers, wanted):
    pairs = zip(answers, wanted, strict=True)
    return max(np.abs(got - want).max() / np.abs(want).max() for got, want in pairs)


def run_in_opencv(graph, image, fetch):
    """OpenCV holds an image with its channels second."""
    net = cv2.dnn.readNetFromTensorflow(np.frombuffer(graph.SerializeToString(), np.uint8))
    net.setInput(image.transpose(0, 3, 1, 2))
    answers = net.forward(fetch)
    return [answer.transpose(0, 2, 3, 1) if answer.ndim == 4 else answer for answer in answers]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--input", required=True)
    parser.add_argument("--shape", required=True)
    parser.add_argument("--fetch", action="append", required=True)
    given = parser.parse_args()

    graph, tensors = read_graph(given.model), [f"{name}:0" for name in given.fetch]
    image = np.random.default_rng(0).random([int(n) for n in given.shape.split(",")], np.float32)
    feeds = {f"{given.input}:0": image}
    wanted = run_graph(graph, tensors, feeds)

    pinned = {given.input: f"f32[{given.shape}]"}
    result = regraft.optimize(graph, ["inference", "opencv"], fetch=given.fetch, inputs=pinned)
    print(f"{'opencv':28} error {error(run_in_opencv(result, image, given.fetch), wanted):.1e}")

    original = graph.SerializeToString()
    for label, (packs, params) in WEIGHT_PACKS.items():
        result = regraft.optimize(graph, packs, fetch=given.fetch, params=params)
        written = result.SerializeToString()
        print(
            f"{label:28} error {error(run_graph(result, tensors, feeds), wanted):.1e}",
            f"size {len(written) / len(original):.3f}",
            f"deflated {len(zlib.compress(written)) / len(original):.3f}",
        )


if __name__ == "__main__":
    main()
