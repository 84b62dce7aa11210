"""Random chains of views, slices, signs and layers, in which the algebraic rules meet each other.

The batch is unknown, and may be empty. Every number is a small multiple of a power of two, so that
sums come out the same in any order.
"""

import random

import numpy as np
import tensorflow as tf
from support.tf_files import run_graph, session, v1

import regraft

raw = tf.raw_ops
NUMBERS = [-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 1.0, 2.0]
SHAPES = [(2, 3), (1, 4), (4, 1, 2), (2, 2, 2), (3, 3, 2), (4,)]
BATCHES = (0, 1, 2)


def sample(seed):
    """A graph, what to fetch from it, and a feed for each batch size."""
    maker = Maker(random.Random(seed))
    with tf.Graph().as_default() as graph:
        pool = [v1.placeholder(tf.float32, (None, *maker.shape), name="x")]
        for _ in range(maker.rng.randint(3, 12)):
            pool.append(maker.step(pool))
        fetch = [tf.identity(y).name for y in (pool[-1], maker.rng.choice(pool[:2] + pool))]
    return graph, fetch, [{"x:0": maker.array(batch, *maker.shape)} for batch in BATCHES]


def fault(seed, rules):
    """What is wrong with what `rules` make of one graph, or None."""
    graph, fetch, feeds = sample(seed)
    before = graph.as_graph_def()
    after = regraft.optimize(before, rules, fetch=fetch)
    if again := regraft.optimize(regraft.load(after), rules, fetch=fetch).journal.rewrites:
        return f"a second run makes more rewrites: {dict(again)}"
    return difference(lambda graph, feed: run_graph(graph, fetch, feed), before, after, feeds)


def gradient_fault(seed, rules, folder):
    """The same for the gradient, of a graph that can still be trained."""
    graph, fetch, feeds = sample(seed)
    before, after = folder / "before.meta", folder / "after.meta"
    with graph.as_default():
        v1.train.export_meta_graph(str(before))
    regraft.optimize(before, rules, fetch=fetch, feed="x").model.save(after)

    def gradient(path, feed):
        with session() as running:
            v1.train.import_meta_graph(str(path))
            x, y = map(running.graph.get_tensor_by_name, ("x:0", fetch[0]))
            return running.run(tf.gradients(y * y + y, x, unconnected_gradients="zero"), feed)

    return difference(gradient, before, after, feeds[1:])


def difference(run, before, after, feeds):
    for feed in feeds:
        try:
            wanted = run(before, feed)
        except tf.errors.InvalidArgumentError:
            continue
        for want, got in zip(wanted, run(after, feed), strict=True):
            if want.shape != got.shape or not np.allclose(got, want, 1e-5, 1e-5, equal_nan=True):
                return f"at {feed}, {want!r} became {got!r}"
    return None


class Maker:
    def __init__(self, rng):
        self.rng = rng
        self.shape = rng.choice(SHAPES)

    def array(self, *shape):
        return np.float32(self.rng.choices(NUMBERS, k=int(np.prod(shape)))).reshape(shape)

    def step(self, pool):
        steps = [self.view, self.view, self.elementwise, self.elementwise, self.there_and_back]
        steps += [self.pieces, self.reduction, self.layer, self.layer, self.made_to_shape]
        x = pool[-1] if self.rng.random() < 0.8 else self.rng.choice(pool)
        while True:
            try:
                y = self.rng.choice(steps)(x)
            except (ValueError, TypeError, IndexError):  # That step does not fit this shape.
                continue
            if y.shape.rank is not None and 1 <= y.shape.rank <= 5:
                return y

    def one_of(self, *ways):
        return self.rng.choice(ways)()

    def axis(self, x):
        return self.rng.randrange(-x.shape.rank, x.shape.rank)

    def order(self, x):
        return self.rng.sample(range(x.shape.rank), x.shape.rank)

    def view(self, x):
        sizes = tf.unstack(tf.shape(x)) if self.rng.random() < 0.3 else tf.shape(x)
        return self.one_of(
            lambda: tf.reshape(x, [-1, int(x.shape[-1])]),
            lambda: tf.reshape(x, [sizes[0], -1]),
            lambda: tf.reshape(x, [sizes[0], 1, *map(int, x.shape[1:])]),
            lambda: tf.reshape(x, [sizes[0] * sizes[1], *map(int, x.shape[2:])]),
            lambda: tf.expand_dims(x, self.axis(x)),
            lambda: tf.squeeze(x, [x.shape.as_list().index(1)]),
            lambda: tf.transpose(x, self.order(x)),
            lambda: x[:, None],
            lambda: tf.stack([x], self.axis(x)),
        )

    def operand(self, x):
        sizes = [size if size and self.rng.random() < 0.5 else 1 for size in x.shape]
        return tf.constant(self.array(*sizes[self.rng.randint(0, len(sizes)) :]))

    def elementwise(self, x):
        op = self.rng.choice([raw.AddV2, raw.Sub, raw.Mul, raw.Mul, raw.Maximum])
        return self.one_of(
            lambda: self.rng.choice([tf.negative, tf.abs, tf.nn.relu, tf.floor])(x),
            lambda: op(x=x, y=self.operand(x)),
            lambda: op(x=self.operand(x), y=x),
            lambda: op(x=x, y=self.elementwise(x)),
            lambda: x / self.rng.choice([2.0, -4.0]),
            lambda: tf.nn.bias_add(x, self.array(int(x.shape[-1]))),
        )

    def there_and_back(self, x):
        order = self.order(x)
        inside = self.rng.choice([self.elementwise, self.elementwise, self.padded, self.pieces])
        return self.one_of(
            lambda: tf.transpose(inside(tf.transpose(x, order)), np.argsort(order)),
            lambda: tf.reshape(self.elementwise(tf.reshape(x, [-1])), tf.shape(x)),
            lambda: tf.expand_dims(inside(tf.squeeze(x, [1])), 1),
        )

    def padded(self, x):
        return tf.pad(x, [[self.rng.randint(0, 1) for _ in "ab"] for _ in x.shape])

    def pieces(self, x):
        axis = self.axis(x)
        return self.one_of(
            lambda: tf.concat(tf.split(x, 2, axis)[:: self.rng.choice([1, -1])], self.axis(x)),
            lambda: tf.concat([-part for part in tf.split(x, 2, axis)], axis),
            lambda: tf.concat([tf.concat([x, -x], axis), x], axis),
            lambda: tf.stack(tf.unstack(x, axis=axis), self.axis(x)),
            lambda: tf.stack([x, -x])[self.rng.randrange(-2, 2)],
            lambda: x[:, :: self.rng.choice([1, -1, 2])],
            lambda: tf.reverse(x, [axis]),
            lambda: self.padded(x),
        )

    def reduction(self, x):
        op = self.rng.choice([tf.reduce_sum, tf.reduce_max])
        axes = self.order(x)[: self.rng.randint(0, x.shape.rank)]
        return op(x, axes, keepdims=self.rng.random() < 0.5)

    def layer(self, x):
        channels, size = int(x.shape[-1]), self.rng.randint(1, 3)
        strides, padding = self.rng.randint(1, 2), self.rng.choice(["SAME", "VALID"])

        def batch_norm():
            scale, offset, mean = self.array(3, channels)
            return raw.FusedBatchNormV3(
                x=x,
                scale=scale,
                offset=offset,
                mean=mean,
                variance=np.full(channels, 3, "f"),
                epsilon=1.0,
                is_training=False,
            )[0]

        if x.shape.rank == 4 and self.rng.random() < 0.7:
            padded = self.one_of(lambda: x, lambda: tf.pad(x, [[0, 0], [0, 1], [1, 1], [0, 0]]))
            weights = self.array(size, 3, channels, 2)
            return self.one_of(batch_norm, lambda: tf.nn.conv2d(padded, weights, strides, padding))
        return self.one_of(
            lambda: tf.tensordot(x, self.array(channels, size), 1),
            lambda: tf.matmul(x, self.array(size, channels), transpose_b=True),
            lambda: tf.matmul(tf.linalg.matrix_transpose(x), x),
            lambda: tf.nn.conv1d(x, self.array(size, channels, 2), strides, padding),
        )

    def made_to_shape(self, x):
        made = self.one_of(
            lambda: tf.fill(tf.shape(x), self.rng.choice(NUMBERS)),
            lambda: tf.broadcast_to(self.operand(x), tf.shape(x)),
        )
        return self.one_of(lambda: x - made, lambda: self.elementwise(made) * x, lambda: made)
