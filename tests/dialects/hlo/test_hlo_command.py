"""`regraft optimize` on modules, and the default pack inside XLA."""

import json
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from support import xla
from support.hlo_samples import entry

from regraft.cli.main import main


def test_the_files_of_a_dump_come_out_in_their_own_form(tmp_path):
    options = {
        "xla_dump_to": str(tmp_path),
        "xla_dump_hlo_as_text": True,
        "xla_dump_hlo_as_proto": True,
    }
    want = jax.jit(xla.attention, compiler_options=options)(xla.INPUT)
    dumps = [*tmp_path.glob("*optimizations.txt"), *tmp_path.glob("*optimizations.hlo.pb")]
    assert len(dumps) == 4
    for dump in dumps:
        target, journal = tmp_path / f"out.{dump.name}", tmp_path / "journal.jsonl"
        assert main(["optimize", str(dump), "-o", str(target), "--journal", str(journal)]) == 0
        events = map(json.loads, journal.read_text().splitlines()[1:])
        assert "unify.unify" in {event["rule"] for event in events}
        assert xla.run(target, xla.INPUT)[0] == pytest.approx(np.asarray(want), abs=1e-4)


def test_malformed_text_gets_its_place_and_exit_2(tmp_path, command_line):
    xla.save(entry("x = f32[2] parameter(0)", "y = f32[2] abs(z)"), tmp_path / "m.hlo")
    command_line.refuses("optimize m.hlo -o out.hlo", "m.hlo:5:18:")
    assert not (tmp_path / "out.hlo").exists()


def test_neither_jax_nor_tensorflow_is_imported(tmp_path):
    script = """import regraft, sys
for path in sys.argv[1:]:
    regraft.optimize(path).model.save(path)
assert not {"jax", "jaxlib", "tensorflow"} & sys.modules.keys()"""
    text = entry("x = f32[2] parameter(0)", "y = f32[2] copy(x)")
    paths = [xla.save(text, tmp_path / f"m{suffix}") for suffix in xla.SUFFIXES]
    subprocess.run([sys.executable, "-c", script, *paths], check=True)


def test_xla_runs_our_output_before_and_after_its_scheduler(tmp_path):
    script = Path(xla.__file__).with_name("inside_xla.py")
    subprocess.run([sys.executable, script, tmp_path / "m.hlo.pb"], check=True)
