"""The walks that stop early must answer as a whole walk does."""

import random

from hypothesis import given
from hypothesis import strategies as st

from regraft.ir.graph import Node
from regraft.ir.walk import first_awaited, reachable


@given(st.integers(), st.integers(1, 3), st.sampled_from([3, 20, 300]))
def test_first_awaited(seed, roots, span):
    rng, nodes = random.Random(seed), []
    for _ in range(300):
        sources = rng.sample(nodes[-span:], min(len(nodes), rng.choice([0, 1, 1, 1, 2, 2, 3])))
        nodes.append(Node("", "Op", [source.outputs[0] for source in sources]))
    targets, waiters = rng.sample(nodes, roots), rng.sample(nodes, 2)
    behind = reachable(waiters, Node.sources)
    assert first_awaited(targets, waiters) is next((n for n in targets if n in behind), None)
