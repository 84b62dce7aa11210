"""Measure regraft beside its peers, and put the tables and the plot in docs/figures.md.

It takes about 40 minutes, and needs an idle machine with 8 GB of memory.
"""

import argparse
import random
import re
import statistics
from functools import partial

import onnx_shapes
from onnx_models import PUBLISHED
from onnx_peers import PEERS, SIMPLIFIERS
from processes import (
    CACHE,
    HERE,
    built,
    grappler,
    in_turns,
    least,
    onnx_peer,
    output,
    python,
    regraft,
)
from shapes import SHAPES

PAGE = HERE.parents[1] / "docs" / "figures.md"
MODELS = """mobilenet_v2 resnet50 efficientnet_b0 nasnet_mobile bert_base gpt2_small lstm_functional
    lstm_switch_merge rnn_training"""
SIZES = (1000, 10_000, 30_000, 100_000)
MILLION = 1_000_000
PATIENCE = 150  # seconds that Grappler is given for one synthetic graph


def models():
    return {name: built("models.py", name) for name in MODELS.split()}


def results():
    yield "Model", "Ops", "Megabytes", "Milliseconds a run"
    shares = []
    for name, model in models().items():
        grappler(model), regraft(model), regraft(model, pack="inference")
        files = [model, *(output(model, tool) for tool in ("grappler", "default", "inference"))]
        found = python(HERE / "peer.py", "latency", *files).printed
        shares.append([count / found["ops"][1] for count in found["ops"]])
        yield (
            name,
            " / ".join(f"{count:,}" for count in found["ops"]),
            " / ".join(f"{file.stat().st_size / 2**20:.1f}" for file in files),
            " / ".join(f"{seconds * 1000:.1f}" for seconds in found["seconds"]),
        )
    means = (statistics.geometric_mean(column) for column in zip(*shares, strict=True))
    yield "Geometric mean, against Grappler", " / ".join(f"{mean:.2f}" for mean in means), "", ""


def speed():
    yield "Model", "regraft", "Grappler, whole", "Grappler, bare", "regraft's memory", "Grappler's"
    totals = [0, 0, 0]
    for name, model in models().items():
        ours, theirs = in_turns(3, partial(regraft, model), partial(grappler, model))
        seconds = least(ours), least(theirs), min(cost.printed for cost in theirs)
        totals = [total + part for total, part in zip(totals, seconds, strict=True)]
        memory = (f"{costs[0].megabytes:,.0f} MB" for costs in (ours, theirs))
        yield name, *(f"{part:.2f} s" for part in seconds), *memory
    yield "All", *(f"{total:.1f} s" for total in totals), "", ""


def growth():
    yield "Shape", "Tool", *(f"{size:,}" for size in (*SIZES, MILLION)), "Memory a node"
    curves = {}
    for shape in SHAPES:
        graphs = [built("shapes.py", shape, size) for size in SIZES]
        ours = [min(regraft(graph) for _ in range(2)) for graph in graphs]
        ours.append(regraft(built("shapes.py", shape, MILLION)))
        theirs = []
        while len(theirs) < len(graphs) and None not in theirs:
            theirs.append(grappler(graphs[len(theirs)], patience=PATIENCE).printed)
        curves[shape] = [cost.seconds for cost in ours], [*filter(None, theirs)]
        per_node = f"{ours[-1].megabytes * 1024 / MILLION:.1f} KB"
        yield shape, "regraft", *(f"{cost.seconds:.2f} s" for cost in ours), per_node
        cells = [f"{seconds:.2f} s" if seconds else "stopped" for seconds in theirs]
        yield "", "Grappler, bare", *cells, *[""] * (len(ours) + 1 - len(cells))
    plot(curves)


def onnx_race():
    yield "Model", "Nodes before", "regraft", *PEERS, "The quickest simplifier over regraft"
    gains = []
    for name in PUBLISHED:
        model = built("onnx_models.py", name, suffix=".onnx")
        jobs = {"inference": partial(regraft, model, pack="inference")}
        jobs |= {peer: partial(onnx_peer, peer, model) for peer in PEERS}
        turns = dict(zip(jobs, in_turns(2, *jobs.values()), strict=True))
        files = (model, *(output(model, tool) for tool in jobs))
        before, *after = python(HERE / "onnx_peers.py", "count", *files).printed
        seconds = {tool: min(cost.cpu_seconds for cost in turns[tool]) for tool in jobs}
        gains.append(min(map(seconds.get, SIMPLIFIERS)) / seconds["inference"])
        cells = (
            f"{nodes:,} / {seconds[tool]:.1f} s / {turns[tool][0].megabytes:,.0f} MB"
            for tool, nodes in zip(jobs, after, strict=True)
        )
        yield name, f"{before:,}", *cells, f"{gains[-1]:.1f}"
    yield "Geometric mean", *[""] * (2 + len(PEERS)), f"{statistics.geometric_mean(gains):.1f}"


def onnx_growth():
    yield "Shape", *(f"{size:,}" for size in SIZES), "100,000 over 10,000"
    for shape in onnx_shapes.SHAPES:
        graphs = [built("onnx_shapes.py", shape, size, suffix=".onnx") for size in SIZES]
        seconds = [least(regraft(graph, pack="inference") for _ in range(2)) for graph in graphs]
        yield shape, *(f"{part:.2f} s" for part in seconds), f"{seconds[-1] / seconds[1]:.1f}"


def plot(curves):
    from matplotlib.figure import Figure

    figure = Figure((9, 3), layout="constrained")
    panels = figure.subplots(1, len(curves), sharex=True, sharey=True)
    for panel, (shape, both) in zip(panels, curves.items(), strict=True):
        for label, seconds in zip(("regraft, whole", "Grappler, bare"), both, strict=True):
            panel.loglog((*SIZES, MILLION)[: len(seconds)], seconds, "o-", label=label)
        panel.set(title=shape, xlabel="nodes")
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("seconds")
    panels[0].legend()
    figure.savefig(PAGE.with_name("growth.png"), dpi=110)


def overheads():
    def row(what, against, first, second):
        return what, f"{first:.2f} s", against, f"{second:.2f} s", f"{first / second:.2f}"

    def rewriting(costs):
        return min(cost.printed["seconds"]["phase"]["rewrite"] for cost in costs)

    yield "What", "Takes", "Against", "Which takes", "Ratio"
    tiny, large = built("shapes.py", "layers", 10), built("models.py", "rnn_training")
    imports = partial(python, "-c", "import numpy, google.protobuf.message")
    both = in_turns(20, partial(regraft, tiny), imports)
    yield row("A run on ten nodes", "importing NumPy and protobuf", *map(least, both))

    (rules := CACHE / "idle.rules").write_text("\n".join(idle_rules(1000)))
    flags = ((), ("--journal", CACHE / "run.jsonl"), ("--stats",), ("--stats", "--rules", rules))
    plain, journal, few, many = in_turns(7, *(partial(regraft, large, *each) for each in flags))
    yield row("rnn_training with `--journal`", "no journal", least(journal), least(plain))
    more = "Rewriting it with 1,000 more rules, which never match"
    yield row(more, "`default` alone", rewriting(many), rewriting(few))


def idle_rules(count):
    """Most start at an op that rnn_training is full of, and fail one or two levels down."""
    rng = random.Random(0)
    absent = "Acos Asin Atan Ceil Cosh Digamma Elu Erf Expm1 Floor Lgamma Log1p Selu Sinh Tan"
    for number in range(count):
        a, b = rng.choices(absent.split(), k=2)
        yield rng.choice(
            (
                f"Mul({a}({b}(x)), y) -> Mul(x, y)",
                f"Mul(x, splat({number}.25)) -> x",
                f"AddV2(x, {number}.5) -> x",
                f"AddV2(Mul(x, {a}(y)), _) -> Mul(x, y)",
                f"MatMul({a}(x), w, **rest) -> MatMul(x, w, **rest)",
                f"{a}({b}(x)) -> x",
            )
        )


SECTIONS = {
    section.__name__: section
    for section in (results, speed, growth, overheads, onnx_race, onnx_growth)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=SECTIONS, help="measure just this table")
    CACHE.mkdir(parents=True, exist_ok=True)
    for name in parser.parse_args().only or SECTIONS:
        lines = []
        for cells in SECTIONS[name]():
            lines.append(f"| {' | '.join(cells)} |\n")
            lines += ["| --- " * len(cells) + "|\n"] * (len(lines) == 1)
            print(*cells, sep="  ", flush=True)
        old_table = rf"(?<=<!-- {name} -->\n)(\|.*\n)*"
        PAGE.write_text(re.sub(old_table, "".join(lines), PAGE.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
