"""GraphDefs, binary and text, on the way in and out."""

import pytest
import tensorflow as tf
from support.tf_files import graph_def, noise, read_graph, run_graph, v1

from regraft import dialects, limits
from regraft.dialects.tf import formats, registry
from regraft.errors import LimitError, ModelError
from regraft.ir import traits
from regraft.ir.attrs import Attrs, ShapeAttr
from regraft.ir.tensor import Tensor

ODD = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
       attr { key: "shape" value { shape {} } } }
node { name: "custom" op: "NotAnOp" input: "x" input: "^x" device: "/job:a/device:GPU:1"
       attr { key: "bytes" value { s: "\\377\\000" } } attr { key: "none" value { list {} } }
       attr { key: "mixed" value { list { i: 1 s: "a" } } } attr { key: "unset" value {} }
       attr { key: "f" value { func { name: "g" attr { key: "T" value { type: DT_INT4 } } } } }
       experimental_debug_info { original_node_names: "was" } }
node { name: "größe" op: "Mul" input: "custom:3" input: "x"
       attr { key: "_has_manual_control_dependencies" value { b: true } } }
library {
  function {
    signature { name: "g" input_arg { name: "a" type_attr: "T" }
                output_arg { name: "b" type_attr: "T" } attr { name: "T" type: "type" } }
    node_def { name: "n" op: "Neg" input: "a" attr { key: "T" value { placeholder: "T" } } }
    ret { key: "b" value: "n:y:0" } }
  gradient { function_name: "g" gradient_func: "g" } }
version: 1
"""


def const(tensor):
    dtype = tensor.split()[1]
    return f"""node {{ name: "c" op: "Const" attr {{ key: "dtype" value {{ type: {dtype} }} }}
                attr {{ key: "value" value {{ tensor {{ {tensor} }} }} }} }}"""


def load(text):
    return formats.from_bytes(graph_def(text).SerializeToString())


def encoded_afresh(model):
    """The GraphDef as it is written when every node has been edited."""
    for graph in model.programs[0].graphs:
        for node in graph:
            fresh = {k: v.reshaped(v.shape) for k, v in node.attrs.items() if type(v) is Tensor}
            graph.set_attrs(node, node.attrs.replacing(fresh))
    return v1.GraphDef.FromString(formats.to_bytes(model))


def test_the_registry_has_every_op_of_tensorflow():
    assert {name for name in dir(tf.raw_ops) if name[0].isupper()} <= registry.index().keys()


@pytest.mark.parametrize("name", ["graph.pb", "graph.pbtxt"])
def test_what_is_not_rewritten_is_written_as_it_was_read(tmp_path, name):
    binary = graph_def(ODD).SerializeToString() + b"\xf8\x07\x01"  # and a field from the future
    data = binary if name.endswith(".pb") else f"# A comment.\n{ODD}".encode()
    (tmp_path / name).write_bytes(data)
    model = dialects.read(tmp_path / name)
    assert model.write(tmp_path / "out", model.format) == len(data)
    assert (tmp_path / "out").read_bytes() == data


def test_edited_nodes_keep_what_regraft_does_not_understand():
    assert encoded_afresh(load(ODD)) == graph_def(ODD)


def test_remarks_of_tracing_are_no_attributes():
    assert not load(ODD).programs[0].main.nodes["größe"].attrs


def test_text_and_binary_convert_both_ways(tmp_path):
    (tmp_path / "a.pbtxt").write_bytes(ODD.replace("\n", "\r\n\t").encode("utf-8-sig"))
    dialects.read(tmp_path / "a.pbtxt").write(tmp_path / "b.pb", "graphdef")
    dialects.read(tmp_path / "b.pb").write(tmp_path / "c.pbtxt", "graphdef-text")
    assert read_graph(tmp_path / "b.pb") == graph_def(ODD)
    assert graph_def((tmp_path / "c.pbtxt").read_text("utf-8")) == graph_def(ODD)


def test_edited_functions_still_run():
    @tf.function(autograph=False)
    def f(x):
        top, bottom = tf.split(x, 2)
        with tf.control_dependencies([tf.debugging.assert_rank(x, 2), tf.no_op()]):
            values, where = tf.math.top_k(top + bottom)
        return tf.while_loop(lambda v: v < 9, lambda v: [v * v + 2], [values[0, 0]])[0], where

    with tf.Graph().as_default() as graph:
        fetch = [tensor.name for tensor in f(tf.constant(noise(2, 4)))]
    before = graph.as_graph_def()
    after = encoded_afresh(formats.from_bytes(before.SerializeToString()))
    assert run_graph(after, fetch) == run_graph(before, fetch)


@pytest.mark.parametrize(("producer", "dims"), [(0, None), (21, None), (22, ())])
def test_an_old_placeholder_with_an_empty_shape_has_any(producer, dims):
    model = load(f"{ODD} versions {{ producer: {producer} }}")
    assert model.programs[0].main.nodes["x"].attrs["shape"] == ShapeAttr(dims)
    assert encoded_afresh(model).node[0] == graph_def(ODD).node[0]


def test_an_absent_input_is_opaque_and_warned_of_once():
    text = 'node { name: "y" op: "Mul" input: "w:1" input: "b" input: "^z" }'
    model = load(text)
    (warning,) = model.warnings
    assert "(`w` and 2 more)" in warning
    assert model.node_count == 1
    assert encoded_afresh(model) == graph_def(text)


@pytest.mark.parametrize(
    "tensor",
    [
        "dtype: DT_FLOAT tensor_shape { dim { size: 40 } } float_val: [1, -0.0]",
        "dtype: DT_FLOAT tensor_shape { dim { size: 3 } } int_val: 4",
        "dtype: DT_DOUBLE tensor_shape { dim { size: 0 } }",
        "dtype: DT_HALF tensor_shape { dim { size: 99 } } half_val: [15360, 48128]",
        "dtype: DT_BFLOAT16 tensor_shape {} half_val: 16256",
        "dtype: DT_INT8 tensor_shape { dim { size: 99 } } int_val: -3",
        "dtype: DT_UINT64 tensor_shape {} uint64_val: 18446744073709551615",
        "dtype: DT_BOOL tensor_shape { dim { size: 3 } } bool_val: [true, false]",
        "dtype: DT_COMPLEX64 tensor_shape { dim { size: 30 } } scomplex_val: [1, 2, 3, 4]",
        'dtype: DT_STRING tensor_shape { dim { size: 3 } } string_val: ["a", "b"]',
        'dtype: DT_STRING tensor_shape { dim { size: 2 } } tensor_content: "\\001\\002abc"',
        'dtype: DT_INT16 tensor_shape { dim { size: 2 } } tensor_content: "abcd" int_val: 1',
    ],
)
def test_a_constant_means_what_it_does_to_tensorflow(tensor):
    model = load(const(tensor))
    wanted = run_graph(graph_def(const(tensor)), "c:0")
    value = model.programs[0].main.nodes["c"].attrs["value"]
    assert repr(value.array.tolist()) == repr(wanted.tolist())
    assert repr(run_graph(encoded_afresh(model), "c:0")) == repr(wanted)


def test_weights_are_a_view_of_the_bytes_that_were_read():
    with tf.Graph().as_default() as graph:
        tf.constant(noise(64, 64), name="w")
    data = graph.as_graph_def().SerializeToString()
    assert formats.from_bytes(data).programs[0].main.nodes["w"].attrs["value"].data.obj is data


def test_stale_shapes_and_lost_colocations_are_dropped_from_an_edited_graph():
    model = load("""
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
        node { name: "gone" op: "NoOp" }
        node { name: "y" op: "Neg" input: "x" attr { key: "T" value { type: DT_FLOAT } }
               attr { key: "_class" value { list { s: "loc:@gone" s: "loc:@x" } } }
               attr { key: "_output_shapes" value { list {} } } }""")
    main = model.programs[0].main
    main.remove(main.nodes["gone"])
    graph = v1.GraphDef.FromString(formats.to_bytes(model))
    assert run_graph(graph, "y:0", {"x:0": 1}) == -1
    assert graph.node[1].attr["_class"].list.s == [b"loc:@x"]


def test_a_node_that_does_not_fit_its_op_is_an_unknown_one():
    model = load("""node { name: "a" op: "Relu" }
        node { name: "b" op: "Relu" input: "a" attr { key: "T" value { s: "float" } } }""")
    assert all(node.traits & traits.UNKNOWN for node in model.programs[0].main)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('node { name: "a" op: "NoOp" } node { name: "a" op: "NoOp" }', "two nodes are named `a`"),
        ('node { op: "NoOp" }', "a node has no name"),
        ('node { name: "a" }', "node `a` has no op"),
        ('node { name: "a" op: "Neg" input: "" }', "node `a`: an input has no name"),
        ('node { name: "a" op: "Neg" input: "b:x" }', "node `a`: .*`b:x` has no valid port"),
        ('node { name: "a" op: "Neg" input: "a:1" }', "node `a`: .*`a` has no output 1"),
        ('node { name: "a" op: "NoOp" input: "^b:0" }', "node `a`: its control input"),
        ('node { name: "a" op: "Neg" input: "a" }', "node `a` depends on itself"),
        (
            'node { name: "a" op: "Unpack" attr { key: "num" value { i: 2000000000 } } }',
            "node `a`: `num` cannot be 2000000000",
        ),
        (
            const('dtype: DT_FLOAT tensor_content: "abc"'),
            r"node `c`: 3 bytes do not fit .* f32\[\]",
        ),
        (
            const(f"dtype: DT_FLOAT tensor_shape {{ dim {{ size: {2**62} }} }}"),
            "node `c`: .* too large to exist",
        ),
    ],
)
def test_a_malformed_graph_is_refused_by_name(tmp_path, text, complaint):
    (tmp_path / "bad.pbtxt").write_text(text)
    with pytest.raises(ModelError, match=f"bad.pbtxt: {complaint}"):
        dialects.read(tmp_path / "bad.pbtxt")


META = v1.MetaGraphDef(meta_info_def={"tags": ["serve"]}, graph_def=graph_def(ODD))


@pytest.mark.parametrize(
    ("name", "data", "complaint"),
    [
        ("a.pb", b"", "empty"),
        ("a.pb", graph_def(ODD).SerializeToString()[:100], "cut short"),
        ("a.pb", b"\x89PNG\r\n\x1a\n" + bytes(40), "not a GraphDef"),
        ("a.pb", b"\x08\x07\x12\x07pytorch", "not a GraphDef"),
        ("a.pb", ODD.encode(), "give --from graphdef-text"),
        ("a.pb", META.SerializeToString(), "give --from metagraph"),
        ("a.pb", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("a.pbtxt", graph_def(ODD).SerializeToString(), "give --from graphdef$"),
        ("a.pbtxt", str(META).encode(), "give --from metagraph-text"),
        ("a.pbtxt", b'node {\n nome: "a" }', r"2:2 .*nome"),
        ("a.pbtxt", b"node {" + b"attr { value { func {" * 2000, "nested too deeply"),
        ("a.meta", graph_def(ODD).SerializeToString(), "give --from graphdef$"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_foreign_or_damaged_file_is_refused_in_one_line(tmp_path, name, data, complaint):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(ModelError, match=f"{name}: .*{complaint}") as raised:
        dialects.read(tmp_path / name)
    assert "\n" not in str(raised.value)


def test_two_gigabytes_are_refused_either_way(tmp_path):
    with (tmp_path / "big.pb").open("wb") as stream:
        stream.truncate(limits.MODEL_BYTES + 1)
    with pytest.raises(LimitError, match="larger than 2 GB"):
        dialects.read(tmp_path / "big.pb")
    (tmp_path / "big.pb").unlink()
    model = load("".join(f'node {{ name: "n{n}" op: "Custom" }}' for n in range(2049)))
    main, megabyte = model.programs[0].main, Attrs({"value": Tensor.of(noise(2**18))})
    for node in main:
        main.set_attrs(node, megabyte)
    with pytest.raises(LimitError, match="the result is larger than 2 GB"):
        model.write(tmp_path / "out.pb", "graphdef")
    assert not list(tmp_path.iterdir())
