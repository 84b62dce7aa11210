"""SavedModel folders: what is carried over, and what is never replaced."""

import errno
import shutil
import signal
import subprocess
import sys

import pytest
import tensorflow as tf
from google.protobuf import text_format
from support.tf_files import read_graph, save_module, serve, tree
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from regraft import dialects
from regraft.errors import ModelError, RegraftError


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    w, spec = tf.Variable(3.0), tf.TensorSpec([], name="x")
    folder = save_module(tmp_path_factory.mktemp("model"), lambda x: x * w, spec, w=w)
    (folder / "assets.extra" / "warm").mkdir(parents=True)
    (folder / "assets.extra" / "warm" / "up").write_text("requests")
    (folder / "README").write_text("a model")
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "in")


def test_all_but_the_fingerprint_is_carried_over(folder, tmp_path):
    for _ in range(2):  # The second time, it replaces its own output.
        dialects.read(folder / "saved_model.pb").write(tmp_path / "out", "savedmodel")
    wanted = tree(folder)
    del wanted["fingerprint.pb"]
    assert tree(tmp_path / "out") == wanted
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]


def test_a_text_model_stays_text(folder, tmp_path):
    binary = folder / "saved_model.pb"
    text = text_format.MessageToBytes(SavedModel.FromString(binary.read_bytes()))
    binary.with_suffix(".pbtxt").write_bytes(text)
    binary.unlink()
    model = dialects.read(folder)
    model.select(["serve"], None)
    model.write(tmp_path / "out", "savedmodel")
    assert not (tmp_path / "out" / "saved_model.pb").exists()
    assert serve(tmp_path / "out", {"x": 2}) == {"y": 6}


def test_a_model_can_be_written_as_less_and_not_as_more(folder, tmp_path):
    dialects.read(folder).write(tmp_path / "a.meta", "metagraph")
    dialects.read(tmp_path / "a.meta").write(tmp_path / "b.pb", "graphdef")
    (meta,) = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs
    assert read_graph(tmp_path / "b.pb") == meta.graph_def
    with pytest.raises(ModelError, match="a GraphDef cannot be written as a SavedModel"):
        dialects.read(tmp_path / "b.pb").write(tmp_path / "c", "savedmodel")


def test_one_signature_can_be_kept(tmp_path):
    module, spec = tf.Module(), [tf.TensorSpec([], name="x")]
    module.plus = tf.function(lambda x: {"y": x + 1}, input_signature=spec, autograph=False)
    module.minus = tf.function(lambda x: {"y": x - 1}, input_signature=spec, autograph=False)
    tf.saved_model.save(module, str(tmp_path / "in"), {"plus": module.plus, "minus": module.minus})
    whole = dialects.read(tmp_path / "in")
    model = whole.copy()
    model.select(None, "plus")
    assert not model.programs[0].main.nodes["minus_x"].pins
    model.write(tmp_path / "out", "savedmodel")
    assert serve(tmp_path / "out", {"x": 2}, "plus") == {"y": 3}
    assert list(tf.saved_model.load(str(tmp_path / "out")).signatures) == ["plus"]
    assert "minus" in whole.programs[0].origin.meta.proto.signature_def


@pytest.mark.parametrize(
    ("files", "target", "complaint"),
    [
        (["out/thesis.tex"], "out", "is not a SavedModel"),
        (["out/saved_model.pb", "out/thesis.tex"], "out", "`thesis.tex` in it is no part"),
        (["out"], "out", "it is a file"),
        ([], "in", "would change the input"),
        ([], "in/variables", "would change the input"),
        ([], ".", "would change the input"),
        ([], "no/such/folder", "cannot write: No such file"),
    ],
)
def test_what_is_not_a_saved_model_is_never_replaced(folder, tmp_path, files, target, complaint):
    for name in files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("precious")
    before = tree(tmp_path)
    with pytest.raises(RegraftError, match=complaint):
        dialects.read(folder).write(tmp_path / target, "savedmodel")
    assert tree(tmp_path) == before


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_output_and_nothing_else(
    folder, tmp_path, monkeypatch, fault
):
    shutil.copytree(folder, tmp_path / "out")
    before = tree(tmp_path)

    def copy_half(source, target):
        target.write_text("half")
        raise fault

    monkeypatch.setattr(shutil, "copyfile", copy_half)
    with pytest.raises((RegraftError, KeyboardInterrupt)):
        dialects.read(folder).write(tmp_path / "out", "savedmodel")
    assert tree(tmp_path) == before


def test_a_run_killed_half_way_leaves_the_old_output_whole(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "out")
    script = """if True:
        import os, pathlib, shutil, signal
        from regraft import dialects
        shutil.copyfile = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        dialects.read(pathlib.Path("in")).write(pathlib.Path("out"), "savedmodel")"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False)
    assert done.returncode == -signal.SIGKILL
    assert tree(tmp_path / "out") == tree(folder)


def test_a_folder_that_is_no_saved_model_is_refused(folder, tmp_path):
    with pytest.raises(ModelError, match=r"not a SavedModel: .* did you mean .*in\?"):
        dialects.read(tmp_path)
    file = folder / "saved_model.pb"
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(ModelError, match=r"saved_model.pb: not a SavedModel, or a damaged one"):
        dialects.read(folder)
    file.rename(file.with_suffix(".cpb"))
    with pytest.raises(ModelError, match="chunked"):
        dialects.read(folder)
