"""Mutated models are rewritten, frozen and written, or refused. Any other exception is a bug.

REGRAFT_FUZZ=20000 makes a longer run.
"""

import os
import random

import pytest
import tensorflow as tf
from support.tf_files import noise, old_control_flow, save_module, save_session, session, v1
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import regraft
from regraft.errors import RegraftError

ROUNDS = int(os.environ.get("REGRAFT_FUZZ", "100"))
NAMES = ["", ":", "^", "a:", "<results>", "é", "a b"]
ENDINGS = [":1", ":-1", ":99999999999", ":output:7", ":z", "::"]
NUMBERS = [-(2**63), -2, -1, 0, 1, 3, 2**31, 2**62]


def with_functions(folder):
    w, table = tf.Variable(noise(3)), tf.Variable(noise(4, 3))
    (folder / "asset").write_text("1")
    asset = tf.saved_model.Asset(str(folder / "asset"))

    def f(x):
        x = tf.while_loop(lambda x: x[0] < 9, lambda x: [x * w + tf.gather(table, 1)], [x])[0]
        x = tf.cond(x[0] > 0, lambda: x + w, lambda: tf.stack(tf.unstack(x)[::-1]))
        return x * tf.strings.to_number(tf.io.read_file(asset))

    return save_module(folder / "model", f, tf.TensorSpec([3], name="x"), held=[w, table, asset])


def with_contexts(folder):
    with session() as running, old_control_flow():
        x = v1.placeholder(tf.float32, [3])
        parts = v1.fixed_size_partitioner(2)
        w = v1.get_variable("w", [3], partitioner=parts, use_resource=False)
        b = v1.get_variable("b", [3], use_resource=True)
        y = tf.while_loop(lambda x: x[0] < 9, lambda x: x * w + b, [x])
        y = tf.cond(x[0] > 0, lambda: y + b, lambda: x)
        running.run(v1.global_variables_initializer())
        return save_session(folder / "model", running, {"x": x}, {"y": y})


def mutate_node(rng, node, nodes, functions):
    other = rng.choice(nodes)
    texts = [*NAMES, other.name, f"^{other.name}", other.name + rng.choice(ENDINGS), *other.input]
    key = rng.choice(sorted(node.attr) or ["T"])
    match rng.randrange(9):
        case 0:
            node.name = rng.choice(texts)
        case 1:
            node.op = rng.choice([other.op, other.op, *NAMES[:2], *functions])
        case 2:
            node.input.append(rng.choice(texts))
        case 3 if node.input:
            node.input[rng.randrange(len(node.input))] = rng.choice(texts)
        case 4 if node.input:
            node.input.pop()
        case 5:
            node.attr.pop(key, None)
        case 6 if other.attr:
            node.attr[key].CopyFrom(other.attr[rng.choice(sorted(other.attr))])
        case _:
            mutate_attr(rng, node.attr[key], functions)


def mutate_attr(rng, attr, functions):
    match attr.WhichOneof("value"):
        case "func":
            attr.func.name = rng.choice([*functions, "absent"])
        case "tensor" if rng.random() < 0.5:
            attr.tensor.tensor_shape.dim.add(size=rng.choice(NUMBERS))
        case "tensor":
            attr.tensor.tensor_content = rng.randbytes(rng.randrange(9))
        case "shape":
            attr.shape.dim.add(size=rng.choice(NUMBERS))
        case "type":
            attr.type = rng.choice([0, 1, 3, 7, 20, 21, 101, 999])
        case "list" if attr.list.type:
            attr.list.type.pop()
        case _:
            attr.i = rng.choice(NUMBERS)


def mutated(rng, data):
    if rng.random() < 0.2:
        at = rng.randrange(len(data))
        return data[:at] + rng.randbytes(1) + data[at + 1 :]
    model = SavedModel.FromString(data)
    graph = model.meta_graphs[0].graph_def
    functions = {function.signature.name: function for function in graph.library.function}
    for _ in range(rng.randint(1, 3)):
        function = rng.choice([None, *functions.values()])
        nodes = function.node_def if function else graph.node
        if function and rng.random() < 0.1:
            signature = function.signature
            del rng.choice([signature.input_arg, signature.output_arg, nodes])[-1:]
        elif nodes:
            mutate_node(rng, rng.choice(nodes), nodes, list(functions))
    return model.SerializeToString()


def put_through(folder, rules, out):
    model = regraft.load(folder)
    regraft.optimize(model, rules).model.save(out.with_suffix(".meta"))
    regraft.optimize(model, rules, freeze=True).model.save(out)


@pytest.mark.parametrize("make", [with_functions, with_contexts])
def test_a_mutated_model_is_handled_or_refused(tmp_path, make):
    file = make(tmp_path) / "saved_model.pb"
    data, rules, refused = file.read_bytes(), regraft.load_rules("default"), 0
    for seed in range(ROUNDS):
        file.write_bytes(mutated(random.Random(seed), data))
        try:
            put_through(file.parent, rules, tmp_path / "out.pb")
        except RegraftError:
            refused += 1
    assert ROUNDS // 10 < refused < ROUNDS * 9 // 10
