"""Optimize random graphs, and compare their answers in TensorFlow, bit for bit.

    python tools/compare_random.py COUNT [FIRST_SEED [PACK ...]]

Prints each seed that goes wrong, and exits 1 if any does. It needs the `dev` extra.
"""

import os
import sys
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support import random_graphs

import regraft


def main(count: str, first: str = "0", *packs: str) -> int:
    rules = regraft.load_rules(*packs or ["default"])
    faults = unjudged = 0
    for seed in range(int(first), int(first) + int(count)):
        try:
            fault = random_graphs.fault(seed, rules)
        except random_graphs.NoOracle as error:
            unjudged += 1
            print(f"seed {seed}: TensorFlow cannot run the original: {error}", flush=True)
            continue
        except Exception as error:
            fault = f"{type(error).__name__}: {str(error)[:300]}"
        if fault:
            faults += 1
            print(f"seed {seed}: {fault}", flush=True)
    print(f"{faults} of {count} graphs went wrong, and {unjudged} could not be judged")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
