"""Random TensorFlow graphs whose answers do not depend on the order in which their nodes run.

They hold what a careless rewrite gets wrong: control edges, references, in-place ops, checks that
fail, branches, loops, functions, devices, fed constants, unknown sizes and awkward numbers.
"""

import contextlib
import copy
import random
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow.python.ops import control_flow_util

import regraft

v1, raw = tf.compat.v1, tf.raw_ops

SHAPES = [(), (3,), (1, 3), (2, 1), (2, 3), (2, 3), (2, 3)]
NUMBERS = [0.0, -0.0, 1.0, 1.0, -1.0, 2.0, 0.5, 3.0]
UNARY = [raw.Neg, raw.Neg, raw.Abs, raw.Square, raw.Sign, raw.Floor, raw.ZerosLike, raw.OnesLike]
FORWARDING = [raw.Identity, raw.Identity, raw.Snapshot, raw.StopGradient]
BINARY = [raw.AddV2, raw.Add, raw.Sub, raw.Mul, raw.Mul, raw.RealDiv, raw.SquaredDifference]


class Sample(NamedTuple):
    graph: tf.compat.v1.GraphDef
    setup: list[str]  # ops to run first
    fetch: list[str]
    feeds: list[dict]  # for one run each


class NoOracle(Exception):
    """TensorFlow cannot run the original graph."""


def sample(seed):
    with tf.Graph().as_default() as graph:
        maker = Maker(random.Random(seed))
        pool = maker.grow(maker.inputs, maker.rng.randint(4, 22), 0)
        chosen = {*maker.rng.sample(range(len(pool)), 2), len(pool) - 1}
        fetch = [pool[at].name for at in sorted(chosen)]
    return Sample(graph.as_graph_def(), maker.setup, fetch, [maker.feed(), maker.feed()])


def fault(seed, rules):
    """What is wrong with what `rules` make of one graph, or None."""
    case = sample(seed)
    ends = {"fetch": case.fetch + case.setup, "feed": list(case.feeds[0])}
    optimized = regraft.optimize(case.graph, rules, **ends)
    if again := regraft.optimize(regraft.load(optimized), rules, **ends).journal.rewrites:
        return f"a second run makes more rewrites: {dict(again)}"
    try:
        before = run(case.graph, case)
    except tf.errors.OpError as error:
        raise NoOracle(error.message.strip().splitlines()[-1]) from error
    return difference(before, run(optimized, case))


def run(graph_def, sample):
    """For each feed, the fetched arrays; or None where the run raises."""
    config = v1.ConfigProto(device_count={"CPU": 2}, inter_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    graph_def = copy.deepcopy(graph_def)
    for nodes in (graph_def.node, *(function.node_def for function in graph_def.library.function)):
        for call in (node for node in nodes if node.op.endswith("PartitionedCall")):
            call.attr["config_proto"].s = config.SerializeToString()  # or Grappler runs in there
    with tf.Graph().as_default():
        tf.import_graph_def(graph_def, name="")
        with v1.Session(config=config) as session:
            answers = []
            for feed in sample.feeds:
                session.run(sample.setup)
                try:
                    answers.append(session.run(sample.fetch, feed))
                except tf.errors.InvalidArgumentError as error:
                    if "planted" not in error.message:
                        raise
                    answers.append(None)
                except tf.errors.CancelledError:  # The other device heard of it first.
                    answers.append(None)
            return answers


def difference(before, after):
    """How two results of `run` differ, down to the sign of a zero; or None."""
    for first, second in zip(before, after, strict=True):
        if (first is None) != (second is None):
            return "only one of the two raises"
        for at, (a, b) in enumerate(zip(first or (), second or (), strict=True)):
            a, b = np.asarray(a), np.asarray(b)
            same = (
                a.shape == b.shape and a.dtype == b.dtype and np.array_equal(a, b, equal_nan=True)
            )
            if not same or not ((np.signbit(a) == np.signbit(b)) | np.isnan(a)).all():
                return f"fetch {at}: {a.tolist()} became {b.tolist()}"
    return None


class Maker:
    def __init__(self, rng):
        self.rng = rng
        self.setup, self.fed = [], {}
        self.flag = self.placeholder(tf.bool, (), ())
        self.inputs = [self.placeholder(tf.float32, (2, 3), (2, 3))]
        for shape in rng.sample(SHAPES, 2):
            vague = tuple(None if rng.random() < 0.3 else size for size in shape)
            self.inputs.append(
                self.placeholder(tf.float32, shape, rng.choice([vague, vague, None]))
            )
        if rng.random() < 0.3:
            self.inputs.append(self.constant())
            self.fed[self.inputs[-1].name] = (tf.float32, tuple(self.inputs[-1].shape))

    def placeholder(self, dtype, shape, declared):
        tensor = v1.placeholder(dtype, declared)
        self.fed[tensor.name] = (dtype, shape)
        return tensor

    def feed(self):
        values = [*NUMBERS, -2.0, 4.0, *([np.nan, np.inf] * (self.rng.random() < 0.3))]
        return {
            name: self.array(shape, values) if dtype == tf.float32 else self.rng.random() < 0.5
            for name, (dtype, shape) in self.fed.items()
        }

    def array(self, shape, values):
        picks = [self.rng.choice(values) for _ in range(int(np.prod(shape)))]
        return np.array(picks, np.float32).reshape(shape)

    def constant(self):
        shape, value = self.rng.choice(SHAPES), self.rng.choice(NUMBERS)
        kind = self.rng.random()
        if kind < 0.2:
            return raw.Fill(dims=tf.constant(shape, tf.int32), value=value)
        return tf.constant(self.array(shape, NUMBERS if kind < 0.4 else [value]))

    def whole(self, x):
        """`x` in the one shape that every value broadcasts to, and in a buffer of its own."""
        return raw.AddV2(x=x, y=tf.constant(self.array((2, 3), NUMBERS)))

    def grow(self, pool, count, depth, in_function=False):
        """`pool`, and `count` more values made from it."""
        pool, rng = list(pool), self.rng
        steps = [self.unary] * 4 + [self.binary] * 6 + [self.forward] * 3
        steps += [self.twins, self.reshaped, self.shaped, self.stacked, self.check, self.grouped]
        steps += [self.in_place, lambda _: self.constant()]
        if depth < 2:
            nested = [self.branch, self.branch, self.loop, self.call]
            steps += [lambda pick, make=make: make(pick, depth, in_function) for make in nested]
        if depth == 0:
            steps += [self.reference, self.resource, self.fed_value]

        def pick():
            return pool[-1 - min(int(rng.expovariate(0.4)), len(pool) - 1)]

        for _ in range(count):
            with contextlib.ExitStack() as stack:
                own = [
                    x for x in pool if x.graph is v1.get_default_graph() and x.name not in self.fed
                ]
                if own and rng.random() < 0.2:
                    stack.enter_context(tf.control_dependencies([rng.choice(own)]))
                if depth == 0 and rng.random() < 0.1:
                    stack.enter_context(tf.device("/cpu:1"))
                pool.append(rng.choice(steps)(pick))
        return pool

    def unary(self, pick):
        op = self.rng.choice(UNARY)
        return op(x=op(x=pick())) if self.rng.random() < 0.3 else op(x=pick())

    def binary(self, pick):
        operands = [pick(), self.constant() if self.rng.random() < 0.5 else pick()]
        self.rng.shuffle(operands)
        return self.rng.choice(BINARY)(x=operands[0], y=operands[1])

    def forward(self, pick):
        if self.rng.random() < 0.2:
            return self.rng.choice(raw.IdentityN(input=[pick(), pick()]))
        return self.rng.choice(FORWARDING)(input=pick())

    def twins(self, pick):
        op, x, y = self.rng.choice(BINARY), pick(), pick()
        return raw.Sub(x=op(x=x, y=y), y=op(x=y, y=x))

    def reshaped(self, pick):
        x = pick()
        return self.rng.choice(
            [
                lambda: tf.reshape(tf.reshape(x, [-1]), raw.Shape(input=x)),
                lambda: tf.transpose(tf.transpose(self.whole(x))),
                lambda: tf.squeeze(tf.expand_dims(x, 0), [0]),
                lambda: tf.cast(tf.cast(x, tf.float64), tf.float32),
                lambda: tf.reduce_sum(tf.sign(self.whole(x)), self.rng.choice([[], [0]])),
            ]
        )()

    def shaped(self, pick):
        """Of its operand, this needs only the shape: and its checks, its branch and its frame."""
        x = pick()
        if self.rng.random() < 0.5:
            return raw.Fill(dims=raw.Shape(input=x), value=self.rng.choice(NUMBERS))
        return tf.cast(self.rng.choice([raw.Size, raw.Rank])(input=x), tf.float32)

    def stacked(self, pick):
        both = [self.whole(pick()), self.whole(pick())]
        if self.rng.random() < 0.5:
            return self.rng.choice(tf.unstack(tf.stack(both), 2))
        return self.rng.choice(tf.split(tf.concat(both, 0), 2))

    def check(self, pick):
        if self.rng.random() < 0.6:
            return raw.CheckNumerics(tensor=pick(), message="planted")
        holds = tf.reduce_all(tf.not_equal(pick(), 3.0))
        with tf.control_dependencies([raw.Assert(condition=holds, data=["planted"])]):
            return raw.Identity(input=pick())

    def grouped(self, pick):
        with tf.control_dependencies([raw.Neg(x=pick()), raw.Identity(input=pick())]):
            barrier = raw.NoOp()
        with tf.control_dependencies([barrier]):
            return self.rng.choice([self.constant, lambda: raw.Abs(x=pick())])()

    def copy(self, x):
        """`x` in a new buffer, by a detour that rules would like to take out."""
        return self.rng.choice(
            [
                lambda: raw.Neg(x=raw.Neg(x=x)),
                lambda: raw.Mul(x=x, y=1.0),
                lambda: raw.Snapshot(input=x),
                lambda: raw.Sub(x=x, y=0.0),
            ]
        )()

    def in_place(self, pick):
        x = self.whole(self.rng.choice([pick, self.constant])())
        target = self.copy(x)
        if self.rng.random() < 0.5:
            target = raw.Identity(input=target)
        with tf.control_dependencies([early := self.copy(target)]):
            updated = raw.InplaceAdd(x=target, i=[0], v=[[8.0, 16.0, 32.0]])
        with tf.control_dependencies([updated]):
            late = raw.Abs(x=target)
        return raw.AddN(inputs=[raw.Sub(x=updated, y=x), raw.Sub(x=late, y=early)])

    def reference(self, pick):
        with tf.control_dependencies(None), tf.device(None):
            variable = raw.VariableV2(shape=[2, 3], dtype=tf.float32)
            self.setup.append(raw.Assign(ref=variable, value=self.array((2, 3), NUMBERS)).op.name)
        with tf.device(None):
            alias = self.rng.choice([variable, raw.Identity(input=variable)])
            with tf.control_dependencies([early := self.copy(alias)]):
                updated = raw.AssignAdd(ref=variable, value=self.whole(pick()))
            with tf.control_dependencies([updated]):
                return raw.Sub(x=self.copy(alias), y=early)

    def resource(self, pick):
        with tf.control_dependencies(None), tf.device(None):
            name = f"variable{len(self.setup)}"
            handle = raw.VarHandleOp(dtype=tf.float32, shape=[2, 3], shared_name=name)
            initial = self.array((2, 3), NUMBERS)
            self.setup.append(raw.AssignVariableOp(resource=handle, value=initial).name)
        with tf.device(None):
            early = raw.ReadVariableOp(resource=handle, dtype=tf.float32)
            link = self.rng.choice([self.shaped, self.unary, self.forward])(lambda: early)
            step = raw.Mul(x=self.whole(pick()), y=link)
            with tf.control_dependencies([raw.AssignAddVariableOp(resource=handle, value=step)]):
                return raw.Sub(x=raw.ReadVariableOp(resource=handle, dtype=tf.float32), y=early)

    def fed_value(self, pick):
        """It is fed, so what computes it must not run: that needs an input which is not."""
        value = self.whole(raw.Mul(x=pick(), y=v1.placeholder(tf.float32, ())))
        self.fed[value.name] = (tf.float32, (2, 3))
        return value

    def predicate(self, pick):
        return self.rng.choice(
            [
                lambda: self.flag,
                lambda: tf.constant(self.rng.random() < 0.5),
                lambda: tf.constant(self.rng.random() < 0.5),
                lambda: raw.Size(input=pick()) > 2,
                lambda: tf.reduce_any(pick() > 0.5),
            ]
        )()

    def body(self, pool, depth, in_function):
        return self.grow(pool, self.rng.randint(1, 5), depth + 1, in_function)[-1]

    def branch(self, pick, depth, in_function):
        outer, functional = [pick(), pick()], self.is_functional(depth, in_function)

        def side():
            return self.body(
                [raw.Identity(input=x) for x in outer], depth, in_function or functional
            )

        with control_flow(functional):
            return v1.cond(self.predicate(pick), side, side)

    def loop(self, pick, depth, in_function):
        outer, functional = pick(), self.is_functional(depth, in_function)
        rounds = self.rng.choice([0, 1, 3])

        def step(count, x):
            inside = self.body([raw.Identity(input=outer), x], depth, in_function or functional)
            return count + 1, self.whole(inside)

        with control_flow(functional):
            start, vague = [0, self.whole(pick())], [tf.TensorShape([]), tf.TensorShape(None)]
            return v1.while_loop(lambda count, _: count < rounds, step, start, vague)[1]

    def is_functional(self, depth, in_function):
        return in_function or (depth == 0 and self.rng.random() < 0.35)

    def call(self, pick, depth, in_function):
        if depth and not in_function and self.rng.random() < 0.5:
            return pick()

        def traced(x, y):
            return self.body([y, x], max(depth, 1), True), self.body([x], 2, True)

        signature = [tf.TensorSpec(None, tf.float32)] * 2
        function = tf.function(traced, input_signature=signature, autograph=False)
        results = [self.rng.choice(function(pick(), pick())) for _ in range(self.rng.randint(1, 2))]
        return raw.Sub(x=results[0], y=results[-1]) if len(results) > 1 else results[0]


@contextlib.contextmanager
def control_flow(functional):
    before = control_flow_util.ENABLE_CONTROL_FLOW_V2
    control_flow_util.ENABLE_CONTROL_FLOW_V2 = functional
    try:
        yield
    finally:
        control_flow_util.ENABLE_CONTROL_FLOW_V2 = before
