"""Well-known architectures with seeded random weights, as frozen GraphDefs. Nothing is downloaded.

    python tools/benchmark/models.py NAME FILE.pb

Each has one input, `x`. Beside the file goes FILE.json, with what to feed and to fetch.
"""

import json
import os
import sys
from functools import partial
from pathlib import Path

os.environ["TF_USE_LEGACY_KERAS"] = "1"  # The TensorFlow classes of transformers need it.

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

v1 = tf.compat.v1
RANDOM = np.random.default_rng(0)
IMAGES = tf.TensorSpec([None, 96, 96, 3], name="x")


def as_if_trained(model):
    """A weight that is still all ones or all zeros would be an easy gain for any optimizer."""
    for weight in model.weights:
        if weight.dtype.is_floating and len(np.unique(weight)) == 1:
            weight.assign_add(0.2 * RANDOM.random(weight.shape, np.float32))
    return model


def freeze(forward, spec, switches=False):
    traced = tf.function(lambda x: forward(x), autograph=False).get_concrete_function(spec)
    constant = convert_variables_to_constants_v2(traced, lower_control_flow=switches)
    return constant.graph.as_graph_def(), spec, [constant.outputs[0].op.name], []


def classifier(name):
    make = getattr(keras.applications, name)
    model = make(weights=None, input_shape=IMAGES.shape[1:], classifier_activation=None)
    for norm in model.submodules:  # One batch then sets their statistics.
        if isinstance(norm, keras.layers.BatchNormalization):
            norm.momentum = 0.0
    as_if_trained(model)(RANDOM.random((16, *IMAGES.shape[1:]), np.float32), training=True)
    return freeze(partial(model, training=False), IMAGES)


def transformer(name, batch, **sizes):
    import transformers

    config = getattr(transformers, f"{name}Config")(**sizes)
    model = getattr(transformers, f"TF{name}Model")(config)
    model(model.dummy_inputs)
    as_if_trained(model)
    tokens = tf.TensorSpec([batch, 32], tf.int32, name="x")
    return freeze(lambda x: model(x, training=False).last_hidden_state, tokens)


def recurrent(switches):
    model = keras.Sequential()
    model.add(keras.layers.Embedding(1000, 64, input_length=20))
    model.add(keras.layers.Bidirectional(keras.layers.LSTM(64, return_sequences=True)))
    model.add(keras.layers.GRU(64))
    model.add(keras.layers.Dense(5))
    tokens = tf.TensorSpec([None, 20], tf.int32, name="x")
    return freeze(partial(as_if_trained(model), training=False), tokens, switches)


def unrolled_training(steps=200, batch=4, features=8, units=16):
    """A gated cell as TensorFlow 1 trained it: unrolled, with reference variables and Adam."""
    spec = tf.TensorSpec([batch, steps, features])
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(spec.dtype, spec.shape, "x")
        kernel, bias, readout = (
            v1.Variable(0.3 * RANDOM.standard_normal(shape, np.float32), use_resource=False)
            for shape in ((features + units, 3 * units), (3 * units,), (units, 1))
        )
        hidden = tf.zeros([batch, units])
        for row in tf.unstack(x, axis=1):
            z, r, candidate = tf.split(tf.concat([row, hidden], 1) @ kernel + bias, 3, 1)
            z = tf.sigmoid(z)
            hidden = z * hidden + (1.0 - z) * tf.tanh(candidate + tf.sigmoid(r) * hidden)
        loss = tf.identity(tf.reduce_mean(tf.square(hidden @ readout - 1.0)), "loss")
        v1.train.AdamOptimizer(0.01).minimize(loss, name="train")
        v1.variables_initializer(v1.global_variables(), "init")
    return graph.as_graph_def(), spec, ["loss", "train"], ["init"]


MODELS = {
    "mobilenet_v2": partial(classifier, "MobileNetV2"),
    "resnet50": partial(classifier, "ResNet50"),
    "efficientnet_b0": partial(classifier, "EfficientNetB0"),
    "nasnet_mobile": partial(classifier, "NASNetMobile"),
    "bert_base": partial(transformer, "Bert", None),
    "gpt2_small": partial(transformer, "GPT2", 1, n_embd=192, vocab_size=2000),
    "lstm_functional": partial(recurrent, switches=False),
    "lstm_switch_merge": partial(recurrent, switches=True),
    "rnn_training": unrolled_training,
}

if __name__ == "__main__":
    name, path = sys.argv[1], Path(sys.argv[2])
    keras.utils.set_random_seed(0)
    graph, spec, fetch, setup = MODELS[name]()
    path.write_bytes(graph.SerializeToString())
    shape = [size or 1 for size in spec.shape]
    ends = {"dtype": spec.dtype.name, "shape": shape, "fetch": fetch, "setup": setup}
    path.with_suffix(".json").write_text(json.dumps(ends))
