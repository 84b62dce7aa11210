"""Reading and writing: what is kept, data files, and files that are wrong."""

import mmap
import random

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import random_onnx
from support.onnx_models import answers, assert_agree, feeds, ops, optimize, parse

import regraft
from regraft import limits
from regraft.dialects.onnx import external, formats, registry
from regraft.errors import ModelError, RegraftError

TYPES = "FLOAT DOUBLE FLOAT16 BFLOAT16 FLOAT8E5M2 INT4 INT8 UINT16 INT64 UINT32 BOOL COMPLEX64"
NOTHING = regraft.parse_rules("dialect onnx")


def weighty():
    model = parse(
        "g (float[2, 32] x) => (float[2, 32] y) { t = Identity(w) m = MatMul(x, t) y = Add(m, b) }"
    )
    values = np.arange(32 * 33, dtype=np.float32).reshape(33, 32) % 7
    model.graph.initializer.extend(map(numpy_helper.from_array, (values[1:], values[0]), "wb"))
    return model


def save_apart(model, path, location="weights.bin"):
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    onnx.save(copy, path, save_as_external_data=True, location=location, size_threshold=0)
    return path


def relocate(path, **entries):
    model = onnx.load(path, load_external_data=False)
    for entry in model.graph.initializer[0].external_data:
        entry.value = entries.get(entry.key, entry.value)
    path.write_bytes(model.SerializeToString())


def test_the_registry_is_that_of_the_newest_opset_it_claims():
    newest = (registry.history(name)[-1].since for name in registry.index() if "::" not in name)
    assert max(newest) == registry.NEWEST


@pytest.mark.parametrize("seed", range(10))
def test_with_no_rule_applied_the_bytes_are_the_same(seed):
    data = random_onnx.Maker(seed).model().SerializeToString()
    assert formats.to_bytes(formats.from_bytes(data)) == data


def test_an_edit_keeps_what_it_does_not_touch():
    model = parse(
        "g (float[n] x) => (float[n] y) <float[n] e> { i = Identity(x) e = Exp(i) y = Neg(e) }"
    )
    model.doc_string, model.graph.doc_string, model.producer_name = "model", "graph", "us"
    helper.set_model_props(model, {"key": "value"})
    model.graph.node[1].name, model.graph.node[1].doc_string = "x", "a node named like a value"
    model.graph.node[2].metadata_props.add(key="line", value="3")
    result = optimize(model)
    del model.graph.node[0]
    model.graph.node[0].input[0] = "x"
    assert result == model


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("name", TYPES.split())
def test_each_way_of_storing_a_tensor(name, raw):
    number = getattr(TensorProto, name)
    values = np.array([1, 0, -3 if name[0] in "FDI" else 3]).astype(
        helper.tensor_dtype_to_np_dtype(number)
    )
    tensor = (
        numpy_helper.from_array(values, "c")
        if raw
        else helper.make_tensor("c", number, [3], values)
    )
    model = parse("g () => (float[3] c) {}")
    model.graph.initializer.append(tensor)
    read = formats.from_bytes(model.SerializeToString()).programs[0].main.nodes["c"].attrs["value"]
    np.testing.assert_array_equal(read.array, values, strict=True)


def test_a_splat_is_written_in_full():
    model = parse(
        """g (float[3] x) => (float[3] y) {
        s = Shape(x) c = ConstantOfShape<value = float[1] {2}>(s) y = Max(x, c) }"""
    )
    (tensor,) = optimize(model, "fold").graph.initializer
    assert numpy_helper.to_array(tensor).tolist() == [2, 2, 2]


def test_in_ir_version_3_a_new_initializer_is_listed_as_an_input():
    model = parse(
        "g (float[2] x, float[2] c = {1, 2}) => (float[2] y) { d = Neg(c) y = Add(x, d) }", 8, 3
    )
    result = optimize(model)
    assert (result.ir_version, [x.name for x in result.graph.input]) == (3, ["x", "d"])
    assert_agree(model, result)


def test_a_sparse_initializer_is_carried_through():
    model = parse("g (float[3] x) => (float[3] y) { i = Identity(x) y = Mul(i, s) }")
    parts = numpy_helper.from_array(np.float32([5]), "s"), numpy_helper.from_array(np.int64([1]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [3]))
    result = regraft.optimize(model)
    assert (ops(result), result.graph.sparse_initializer) == (
        ["Mul"],
        model.graph.sparse_initializer,
    )


def test_values_that_annotations_and_training_name_are_kept():
    model = parse(
        "g (float[1] x) => (float[1] y) <float[1] w = {1}> { i = Identity(x) y = Mul(i, w) }"
    )
    model.graph.quantization_annotation.add(tensor_name="i")
    model.training_info.add().update_binding.add(key="w", value="new")
    result = regraft.optimize(model)
    assert (ops(result), result.training_info) == (["Identity", "Mul"], model.training_info)


@pytest.mark.parametrize("rules", [NOTHING, "default"], ids=["untouched", "edited"])
@pytest.mark.parametrize("mapped_from", [0, 2**24])
def test_external_data_is_written_beside_the_output(tmp_path, monkeypatch, rules, mapped_from):
    monkeypatch.setattr(external, "_MAPPED_FROM", mapped_from)
    model, out = weighty(), tmp_path / "out" / "small.onnx"
    out.parent.mkdir()
    regraft.optimize(save_apart(model, tmp_path / "in.onnx"), rules).model.save(out)
    assert sorted(path.name for path in out.parent.iterdir()) == ["small.onnx", "small.onnx.data"]
    assert out.stat().st_size < 1000
    assert_agree(model, onnx.load(out))


def test_external_data_in_a_subgraph_and_in_an_attribute(tmp_path):
    model = parse("""g (bool p) => (float[2] y) { q = Identity(p) y = If(q) <
        then_branch = a () => (float[2] u) { u = Constant<value = float[2] {1, 2}>() },
        else_branch = b () => (float[2] w) <float[2] w = {3, 4}> {}> }""")
    first, second = (attribute.g for attribute in model.graph.node[1].attribute)
    for tensor in first.node[0].attribute[0].t, second.initializer[0]:
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor), tensor.name))
    path = tmp_path / "in.onnx"
    onnx.save(model, path, save_as_external_data=True, size_threshold=0, convert_attribute=True)
    regraft.optimize(path).model.save(tmp_path / "out.onnx")
    result = onnx.load(tmp_path / "out.onnx")
    assert [answers(result, {"p": np.array(p)})["y"][0] for p in (True, False)] == [1, 3]


def test_the_new_weights_of_a_huge_model_are_kept_in_a_file(tmp_path, monkeypatch):
    for name in "_SPILLED_FROM", "_SPILLED_TENSOR", "_SCRATCH":
        monkeypatch.setattr(external, name, 100)
    model = weighty()
    model.graph.node[0].op_type = "Transpose"
    result = regraft.optimize(save_apart(model, tmp_path / "in.onnx"), "fold").model
    assert isinstance(result._model.programs[0].main.nodes["t"].attrs["value"].data.obj, mmap.mmap)
    result.save(tmp_path / "out.onnx")
    assert_agree(model, onnx.load(tmp_path / "out.onnx"))


def test_a_model_that_outgrows_one_file_gets_a_data_file(tmp_path, monkeypatch):
    model = regraft.load(weighty())
    monkeypatch.setattr(limits, "MODEL_BYTES", 2000)
    model.save(tmp_path / "out.onnx")
    assert (tmp_path / "out.onnx.data").exists()
    assert_agree(weighty(), onnx.load(tmp_path / "out.onnx"))


def test_the_data_file_of_the_input_is_never_written_over(tmp_path, command_line):
    save_apart(weighty(), tmp_path / "in.onnx", "out.onnx.data")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    command_line.refuses("optimize in.onnx -o out.onnx", "would change the input")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../outside.bin"}, "outside the model's folder"),
        ({"location": "link.bin"}, "outside the model's folder"),
        ({"location": "{folder}/weights.bin"}, "outside the model's folder"),
        ({"location": "gone.bin"}, "tensor `w`: cannot read its data file `gone.bin`"),
        ({"location": "."}, "no plain file"),
        ({"location": "pointer.bin"}, "Git LFS pointer"),
        ({"offset": "4000"}, "is cut short"),
        ({"offset": "-1"}, "no number of bytes"),
        ({"length": "8"}, r"it has 8 bytes, and f32\[32, 32\] takes 4,096"),
    ],
)
def test_data_that_is_wrong_or_out_of_bounds(tmp_path, entries, message):
    (folder := tmp_path / "model").mkdir()
    (tmp_path / "outside.bin").write_bytes(bytes(5000))
    (folder / "link.bin").symlink_to(tmp_path / "outside.bin")
    (folder / "pointer.bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    path = save_apart(weighty(), folder / "in.onnx")
    relocate(path, **{key: value.format(folder=folder) for key, value in entries.items()})
    with pytest.raises(ModelError, match=message):
        regraft.load(path)


def test_a_model_and_its_data_may_both_be_links_into_a_cache(tmp_path):
    (blobs := tmp_path / "blobs").mkdir()
    (snapshot := tmp_path / "snapshot").mkdir()
    save_apart(weighty(), blobs / "in.onnx")
    for path in list(blobs.iterdir()):
        (snapshot / path.name).symlink_to(path.rename(blobs / f"hash of {path.name}"))
    assert regraft.optimize(snapshot / "in.onnx").changed


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "it is empty"),
        (weighty().SerializeToString()[:2000], "it is cut short"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
        ("g (float x) => (float y) { y = Neg(z) }", "node `y` reads `z`, which nothing defines"),
        ("g (float x) => (float y) { y = Neg(x) y = Abs(x) }", "`y` is defined twice"),
        ("g (float x) => (float y) { y = Neg(z) z = Neg(y) }", "depends on itself"),
        ("g (float x) => (float y) {}", "an output is `y`, which nothing defines"),
    ],
    ids=range(7),
)
def test_a_bad_file_gets_one_line(tmp_path, command_line, data, message):
    (tmp_path / "bad.onnx").write_bytes(
        data if type(data) is bytes else parse(data).SerializeToString()
    )
    status, _, error = command_line("optimize", "bad.onnx", "-o", "out.onnx")
    assert status == 2 and error.startswith("error: bad.onnx: ") and error.count("\n") == 1
    assert message in error


def test_nodes_may_come_in_any_order():
    model = parse("g (float[2] x) => (float[2] y) { y = Neg(e) e = Abs(i) i = Identity(x) }")
    assert answers(optimize(model), feeds(model)).keys() == {"y"}


def mutant(seed):
    """A model of our own with a few bytes changed, dropped or repeated."""
    rng = random.Random(seed)
    data = bytearray(random_onnx.Maker(seed % 50).model().SerializeToString())
    for _ in range(rng.randint(1, 2)):
        at, kind = rng.randrange(len(data)), rng.random()
        if kind < 0.9:
            data[at] = rng.choice([0, 1, 2, 7, 127, 255, data[at] ^ 1, rng.choice(data)])
        else:
            data[at : at + rng.randrange(8)] = data[at - rng.randrange(8) : at]
    return bytes(data)


def test_a_damaged_file_is_refused_or_rewritten(tmp_path):
    rules, rewritten = regraft.load_rules("default", dialect="onnx"), 0
    for seed in range(200):
        (path := tmp_path / f"{seed}.onnx").write_bytes(mutant(seed))
        try:
            regraft.optimize(path, rules).model.save(tmp_path / "out.onnx")
        except RegraftError as error:
            assert str(error).startswith(str(path))
        else:
            rewritten += bool(regraft.load(tmp_path / "out.onnx"))
    assert 10 < rewritten < 190
