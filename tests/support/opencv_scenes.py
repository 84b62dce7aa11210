"""Small networks on an image, for OpenCV to read."""

import numpy as np
import tensorflow as tf
from support.transforms import random

raw, nn = tf.raw_ops, tf.nn
BORDER = [[0, 0], [1, 1], [1, 1], [0, 0]]


def conv(x, size=3, out=4, stride=1, padding="SAME", **attrs):
    return nn.conv2d(x, random(size, size, x.shape[-1], out), stride, padding, **attrs)


def depthwise(x, padding="VALID", **attrs):
    return nn.depthwise_conv2d(x, random(3, 3, x.shape[-1], 1), [1] * 4, padding, **attrs)


def pooled(x):
    return tf.reduce_mean(conv(x), [1, 2])


def rows(x):
    return tf.reshape(conv(x), [-1, 48, 4])


def let(value, function):
    return function(value)


def gate(x):
    squeezed = tf.reshape(tf.reduce_mean(x, [1, 2]), [tf.shape(x)[0], 1, 1, 4])
    return x * tf.sigmoid(conv(nn.silu(conv(squeezed, 1, 2)), 1))


def batch_norm(x, channels=4, op=raw.FusedBatchNormV3, **given):
    named = dict(
        zip(("scale", "offset", "mean", "variance"), random(4, channels) ** 2, strict=True)
    )
    return op(x=x, is_training=False, **named | given)[0]


def after(function):
    """The function between two convolutions, which show whether the layout survived it."""
    return lambda x: conv(function(conv(x)), out=2)


def prelu(x):
    return nn.relu(x) + random(1, 1, 4) * nn.relu(-x)


def layer_norm(x):
    mean, variance = nn.moments(x, [-1], keepdims=True)
    return (x - mean) * tf.math.rsqrt(variance + 1e-3)


SCENES = {
    "pad for two convolutions": lambda x: let(
        tf.pad(conv(x), BORDER), lambda p: depthwise(p) + conv(p, padding="VALID")
    ),
    "pad for two like convolutions": lambda x: let(
        tf.pad(x, BORDER), lambda p: conv(p, padding="VALID") + conv(p, 3, 1, padding="VALID")
    ),
    "pad for a convolution and a pool": lambda x: let(
        tf.pad(conv(x), BORDER), lambda p: depthwise(p) + nn.max_pool2d(p, 3, 1, "VALID")
    ),
    "pad before SAME": after(lambda x: tf.pad(x, BORDER)),
    "pad of channels": lambda x: conv(
        tf.pad(x, [[0, 0], [1, 1], [1, 1], [1, 2]]), 3, 4, 1, "VALID"
    ),
    "pad of 64 bits": lambda x: conv(tf.pad(x, np.int64(BORDER)), padding="VALID"),
    "pad with a value": after(lambda x: tf.pad(x, BORDER, constant_values=2.0)),
    "reflecting pad": after(lambda x: tf.pad(x, BORDER, "REFLECT")),
    "explicit padding": lambda x: conv(x, padding=[[0, 0], [1, 2], [0, 1], [0, 0]]),
    "explicit depthwise": after(lambda x: depthwise(x, [[0, 0], [1, 2], [0, 1], [0, 0]])),
    "dilation": lambda x: conv(x, dilations=2),
    "valid dilation": lambda x: conv(x, padding="VALID", dilations=[2, 1]),
    "atrous depthwise": after(lambda x: depthwise(x, "SAME", dilations=[2, 2])),
    "atrous": lambda x: nn.atrous_conv2d(x, random(3, 3, 3, 4), 4, "SAME"),
    "transposed convolution": lambda x: nn.conv2d_transpose(
        conv(x), random(3, 3, 2, 4), [tf.shape(x)[0], 12, 16, 2], 2
    ),
    "bias on a shared convolution": lambda x: let(conv(x), lambda c: nn.bias_add(c, random(4)) * c),
    "uniform bias": lambda x: nn.bias_add(conv(x, out=32), tf.constant(2.0, shape=[32])),
    "uniform kernel": lambda x: nn.conv2d(x, tf.constant(0.5, shape=[3, 3, 3, 2]), 1, "SAME"),
    "batch norm": after(lambda x: batch_norm(nn.relu(x))),
    "second batch norm": after(lambda x: batch_norm(nn.relu(x), op=raw.FusedBatchNormV2)),
    "uniform batch norm": lambda x: batch_norm(
        nn.relu(conv(x, out=32)), 32, scale=tf.constant(2.0, shape=[32])
    ),
    "batch norm of one channel": lambda x: batch_norm(nn.relu(conv(x, out=1)), 1),
    "squeeze and excite": after(gate),
    "two gates": after(lambda x: gate(conv(gate(x)))),
    "gate on the left": after(lambda x: tf.reduce_mean(x, [1, 2], keepdims=True) * x),
    "added context": after(lambda x: tf.reduce_mean(x, [1, 2], keepdims=True) + x),
    "subtracted context": after(lambda x: x - tf.reduce_mean(x, [1, 2], keepdims=True)),
    "spatial gate": after(lambda x: x * tf.sigmoid(conv(x, out=1))),
    "swish": after(nn.silu),
    "gelu": after(nn.gelu),
    "approximate gelu": after(lambda x: nn.gelu(x, approximate=True)),
    "hard swish": after(lambda x: x * nn.relu6(x + 3) / 6),
    "prelu": after(prelu),
    "leaky relu": after(lambda x: raw.LeakyRelu(features=x)),
    "leaky maximum": after(lambda x: tf.maximum(0.1 * x, x)),
    "mish": after(lambda x: x * tf.tanh(nn.softplus(x))),
    "selu": after(nn.selu),
    "elu": after(nn.elu),
    "softsign": after(nn.softsign),
    "roots": after(lambda x: tf.sqrt(tf.abs(x)) + tf.math.rsqrt(tf.square(x) + 1)),
    "logarithms": after(lambda x: tf.math.log1p(tf.abs(x)) + tf.math.expm1(tf.tanh(x))),
    "negation": after(tf.negative),
    "one minus": after(lambda x: 1 - tf.tanh(x)),
    "vector minus": after(lambda x: random(4) - tf.tanh(x)),
    "one over": after(lambda x: 2 / (1 + tf.abs(x))),
    "quotient": after(lambda x: x / (1 + tf.abs(x))),
    "power": after(lambda x: x**3),
    "floor": after(lambda x: tf.maximum(x, 0.5)),
    "ceiling": after(lambda x: tf.minimum(x, 0.5)),
    "clip": after(lambda x: tf.clip_by_value(x, -1, 2)),
    "maximum": after(lambda x: tf.maximum(x, conv(x))),
    "minimum": after(lambda x: tf.minimum(x, conv(x))),
    "squared difference": after(lambda x: tf.math.squared_difference(x, conv(x))),
    "sum of three": after(lambda x: tf.add_n([x, conv(x), tf.tanh(x)])),
    "scale then residual": after(lambda x: tf.tanh(x) * random(4) + x),
    "shared scale": after(lambda x: let(tf.tanh(x) * random(4), lambda s: (s + random(1, 4)) * s)),
    "normalized input": lambda x: conv((x / 255 - random(1, 1, 1, 3)) / random(3)),
    "position bias": after(lambda x: x + random(1, 6, 8, 4)),
    "position scale": after(lambda x: tf.tanh(x) * random(6, 8, 1)),
    "layer norm": after(layer_norm),
    "l2 normalize": after(lambda x: nn.l2_normalize(x, -1)),
    "softmax of channels": lambda x: nn.softmax(conv(x)),
    "softmax of rows": lambda x: nn.softmax(rows(x)),
    "log softmax": lambda x: nn.log_softmax(pooled(x)),
    "dense": lambda x: nn.softmax(pooled(x) @ random(4, 5) + random(5)),
    "transposed dense": lambda x: tf.matmul(pooled(x), random(5, 4), transpose_b=True),
    "residual dense": lambda x: let(pooled(x), lambda p: p @ random(4, 4) + p),
    "shared dense": lambda x: let(pooled(x) @ random(4, 5), lambda d: (d + random(5)) * d),
    "dense on rows": lambda x: rows(x) @ random(4, 5) + random(5),
    "dense on an image": after(lambda x: tf.einsum("bhwc,cd->bhwd", x, random(4, 5))),
    "scaled rows": lambda x: tf.tanh(rows(x)) * random(4) + random(1, 4),
    "flatten": lambda x: tf.reshape(conv(x), [tf.shape(x)[0], -1]) @ random(192, 5),
    "unflatten": lambda x: let(
        tf.reshape(pooled(x) @ random(4, 24), [-1, 2, 3, 4]),
        lambda u: conv(tf.concat([u, tf.tanh(u)], 3)),
    ),
    "image to image": after(
        lambda x: let(tf.reshape(x, [-1, 8, 3, 8]), lambda u: tf.concat([u, tf.tanh(u)], 3))
    ),
    "image to one row": after(lambda x: tf.reshape(x, [-1, 1, 48, 4])),
    "boxes": lambda x: tf.concat([rows(x), tf.reshape(conv(x, 1, 8, 2), [-1, 24, 4])], 1),
    "squeeze": lambda x: tf.squeeze(nn.avg_pool2d(conv(x), [6, 8], 1, "VALID"), [1, 2]),
    "squeeze all": lambda x: tf.squeeze(conv(x, out=1), -1),
    "expand": lambda x: conv(pooled(x)[:, None, None, :], 1),
    "expand dims": lambda x: conv(tf.expand_dims(rows(x), 1), 1),
    "mean of negative axes": lambda x: tf.reduce_mean(conv(x), [-2, -3]),
    "max of channels": after(lambda x: tf.reduce_max(x, -1, keepdims=True)),
    "sum of a matrix": lambda x: tf.reduce_sum(pooled(x), 1, keepdims=True),
    "mean of rows": lambda x: tf.reduce_mean(rows(x), 1),
    "crop": after(lambda x: x[:, 1:, :-1, :]),
    "short crop": after(lambda x: x[:, 1:-2]),
    "last channels": after(lambda x: x[..., -3:]),
    "one channel": lambda x: conv(x)[..., 1],
    "subsample": after(lambda x: x[:, ::2, 1::2]),
    "split": after(lambda x: tf.multiply(*tf.split(x, 2, -1))),
    "uneven split": after(lambda x: tf.concat(tf.split(x, [1, 3], 3)[::-1], -1)),
    "channel shuffle": after(
        lambda x: tf.reshape(
            tf.transpose(tf.reshape(x, [-1, 6, 8, 2, 2]), [0, 1, 2, 4, 3]), [-1, 6, 8, 4]
        )
    ),
    "depth to space": after(lambda x: nn.depth_to_space(conv(x, out=8), 2)),
    "space to depth": after(lambda x: nn.space_to_depth(x, 2)),
    "upsample": after(lambda x: tf.image.resize(x, tf.shape(x)[1:3] * 2, "nearest")),
    "bilinear": after(lambda x: tf.image.resize(x, [9, 11])),
    "average pool": after(lambda x: nn.avg_pool2d(x, 3, 2, "SAME")),
    "mirror": after(lambda x: tf.transpose(x, [0, 2, 1, 3])),
    "channels first": after(
        lambda x: tf.transpose(tf.tanh(tf.transpose(x, [0, 3, 1, 2])), [0, 2, 3, 1])
    ),
    "sequence": lambda x: nn.conv1d(rows(x), random(3, 4, 5), 1, "SAME") + random(5),
    "joined matrices": lambda x: let(
        pooled(x), lambda p: tf.concat([p, nn.bias_add(tf.tanh(p), random(4))], 1)
    ),
    "joined dense layers": lambda x: let(
        pooled(x), lambda p: tf.concat([nn.bias_add(p @ random(4, 2), random(2)), p], 1)
    ),
    "joined rows": lambda x: let(rows(x), lambda r: tf.concat([r, nn.bias_add(r, random(4))], 2)),
    "split matrix": lambda x: tf.multiply(*tf.split(pooled(x), 2, 1)),
    "sliced matrix": lambda x: pooled(x)[:, 1:3],
    "sliced rows": lambda x: rows(x)[:, -1],
    "layer norm of rows": lambda x: layer_norm(rows(x)),
    "embedding": lambda x: nn.l2_normalize(pooled(x), 1),
    "stack": lambda x: let(pooled(x), lambda p: tf.stack([p, -p], 1)),
    "unstack": lambda x: tf.multiply(*tf.unstack(conv(x, out=2), axis=3)),
    "dropout": after(lambda x: nn.dropout(x, 1e-7, seed=1)),
    "trigonometry": after(
        lambda x: (
            tf.sin(x) + tf.cos(x) + tf.atan(x) + tf.asin(tf.tanh(x) / 2) + tf.acos(tf.tanh(x) / 2)
        )
    ),
    "steps": after(lambda x: tf.floor(x) + tf.math.ceil(x) + tf.round(x) + tf.sign(x)),
    "reshaped input": lambda x: conv(tf.reshape(x, [-1, 8, 6, 3])),
    "stop gradient": after(tf.stop_gradient),
    "checked": after(lambda x: tf.ensure_shape(x, [None, 6, 8, 4])),
}
