"""Looks for false proofs: breaks the shipped rules as mutate_rules.py does, and proves each mutant.

    python tools/prove_mutants.py [--share 0.25] [--dialect tf|hlo|onnx]

Many mutants are still right. One that is `proved` or `bounded` goes to the refuter, and if that
catches it within the bounds, the proof is false.
Only rules that the solver can read are broken.
"""

import argparse
import math
import zlib
from collections import Counter

from mutate_rules import mutants
from prove_rules import current, recorded

from regraft import dialects
from regraft.authoring.prove.verdicts import prove
from regraft.authoring.refute.search import refute
from regraft.authoring.refute.specimen import Leaf
from regraft.pipeline.loader import Loader


def verdict(rule):
    proof = prove(rule, {}, searches=False)
    found = proof.status in ("proved", "bounded") and refute(rule, advises=False).counterexample
    if not found:
        return proof.status
    used = {name for case in rule.cases for name in case.used}
    operands = [s for s in found.outcome.specimen.steps if isinstance(s, Leaf) and s.name in used]
    if any(len(leaf.tensor.shape) > proof.bounds.get("rank", math.inf) for leaf in operands):
        return "wrong past its bound"
    return f"FALSELY {proof.status}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--share", type=float, default=1.0, help="of the mutants, chosen by a hash")
    parser.add_argument("--dialect", choices=dialects.NAMES, action="append")
    arguments, records, counts = parser.parse_args(), recorded(), Counter()
    for dialect in arguments.dialect or dialects.NAMES:
        for rule in Loader().shipped_rules(dialect):
            record = current(rule, records)
            for mutant in () if record and record[0] == "unknown" else mutants(rule):
                is_chosen = zlib.crc32(mutant.key.encode()) < arguments.share * 2**32
                if broken := is_chosen and mutant.load():
                    counts[found := verdict(broken)] += 1
                    print(f"{found:8} {mutant.key}", flush=True)
    print(", ".join(f"{count} {status}" for status, count in counts.most_common()))
    return int(any(status.startswith("FALSELY") for status in counts))


if __name__ == "__main__":
    raise SystemExit(main())
