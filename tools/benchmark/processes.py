"""Running regraft and its peers as whole processes, and measuring them from outside."""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).parent
CACHE = HERE.parents[1] / "build" / "benchmark"
QUIET = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0", "ORT_DISABLE_TELEMETRY": "1"}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # at the peak
    printed: Any  # None if it ran out of time


def python(*arguments, patience=3600):
    command, environment = [sys.executable, *map(str, arguments)], os.environ | QUIET
    with (CACHE / "stderr.txt").open("w") as log:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=environment)
    (timer := threading.Timer(patience, process.kill)).start()
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    timer.cancel()
    if status and seconds < patience:
        sys.exit(f"{' '.join(command)} failed; see {log.name}")
    answer = None if status else json.loads(printed or "{}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, answer)


def built(script, *arguments, suffix=".pb"):
    """The graph that a script makes. It is kept for the next run."""
    path = CACHE / suffix[1:] / f"{'_'.join(map(str, arguments))}{suffix}"
    path.parent.mkdir(exist_ok=True)
    if not path.with_suffix(".json").exists():
        python(HERE / script, *arguments, path)
    return path


def output(model, tool):
    return model.with_suffix(f".{tool}{model.suffix}")


def regraft(model, *flags, pack="default"):
    ends = json.loads(model.with_suffix(".json").read_text())
    fetch = (f"--fetch={name}" for name in (*ends["fetch"], *ends["setup"]))
    files = (model, "-o", output(model, pack))
    return python("-m", "regraft", "optimize", *files, *fetch, "--json", "--pack", pack, *flags)


def grappler(model, **limits):
    return python(HERE / "peer.py", "grappler", model, output(model, "grappler"), **limits)


def onnx_peer(name, model):
    return python(HERE / "onnx_peers.py", name, model, output(model, name))


def in_turns(rounds, *jobs):
    """All the costs of each job. They take turns, so that a busy spell slows all alike."""
    return list(zip(*([job() for job in jobs] for _ in range(rounds)), strict=True))


def least(costs):
    return min(cost.seconds for cost in costs)
