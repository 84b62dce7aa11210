"""A model in a TensorFlow session. Only this file needs TensorFlow, and only when it is used."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from regraft.dialects.tf import outside, references, writer
from regraft.dialects.tf.freeze import assets, prefixes
from regraft.dialects.tf.meta_graph import MetaGraphModel
from regraft.errors import ModelError
from regraft.ir.dtypes import Array
from regraft.ir.graph import Node, Value
from regraft.ir.model import StoredModel
from regraft.ir.walk import executed, reachable

_TIMEOUT_SECONDS = 300  # of one run: random inputs can keep a loop from ending
_VARIABLES = ("VarHandleOp", "Variable", "VariableV2")
_ASSIGNMENTS = ("Assign", "AssignVariableOp")


@cache
def _tensorflow() -> Any:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # It rewrites graphs too.
    import tensorflow

    tensorflow.get_logger().setLevel("ERROR")
    return tensorflow.compat.v1


class TensorFlowSession:
    """Variables are restored from the model's checkpoint, if it has one.

    The others start as in the session `like`; else as their initializers say; else at random.
    """

    def __init__(
        self,
        model: StoredModel,
        *,
        checkpoint: Path | None = None,
        allow_io: bool = False,
        like: TensorFlowSession | None = None,
    ) -> None:
        self._tf = tf = _tensorflow()
        self._path, self._program, self._allow_io = model.path, model.programs[0], allow_io
        self._like = like
        self._random_names: set[str] = set()
        self._own_paths: dict[Node, bytes] = {}
        self._unrestored = {node for node in self._program.main if node.op in _VARIABLES}
        self._starts: dict[str, Array] = {}
        self._stored: dict[str, Array] = {}
        self._readied: set[tuple[tuple[str, ...], ...]] = set()  # the feeds and fetches of runs
        self._reads: dict[Node, Any] = {}
        config = tf.ConfigProto(inter_op_parallelism_threads=1, device_count={"GPU": 0})
        config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        config.operation_timeout_in_ms = 1000 * _TIMEOUT_SECONDS
        config.allow_soft_placement = True
        graph_def = tf.GraphDef.FromString(b"".join(writer.graph_def(self._program)))
        self._prepare(graph_def, config.SerializeToString())
        with self._refusals("load"), tf.Graph().as_default() as graph:
            tf.import_graph_def(graph_def, name="")
            self._session = tf.Session(graph=graph, config=config)
        if isinstance(model, MetaGraphModel):
            self._load(model, checkpoint)
        elif checkpoint and self._unrestored:
            self._restore(os.path.join(os.getcwd(), prefixes.prefix_of(checkpoint)))

    def require_contained(self, feeds: Iterable[str], fetches: Sequence[str]) -> None:
        fed = {self._fetchable(name) for name in feeds}
        paths = [node for node in self._own_paths if f"{node.name}:0" not in fed]
        fed.update(f"{node.name}:0" for node in paths)
        nodes = self._needed([self._fetchable(name) for name in fetches], fed)
        if not self._allow_io and (node := outside.first_contact(self._program, nodes, paths)):
            raise ModelError(
                f"{self._path}: {node.op} `{node.name}` {outside.contact(node)}, so it is not run; "
                "give --allow-io if you trust the model"
            )

    def run(self, feeds: Mapping[str, Array], fetches: Sequence[str]) -> list[Array | None]:
        names = [self._fetchable(name) for name in fetches]
        feeds = {self._fetchable(name): value for name, value in feeds.items()}
        if (tuple(feeds), tuple(names)) not in self._readied:  # A timed run must walk no graph.
            needed = self._needed(names, feeds)
            if unstarted := [node for node in needed if node in self._unrestored]:
                self._start(unstarted)
            self._remember([n for n in needed if n.op in _VARIABLES and n.name not in self._starts])
        return [None if value is None else _array(value) for value in self._run(names, feeds)]

    def variables(self, fetches: Sequence[str]) -> dict[str, Array]:
        nodes = [node for node in self._needed(fetches, ()) if node.op in _VARIABLES]
        with self._refusals("run"):
            values = self._session.run({node.name: self._read(node) for node in nodes})
        # TensorFlow hands out a variable's own buffer, which a later step would write.
        return {name: _array(value).copy() for name, value in values.items()}

    def close(self) -> None:
        self._session.close()

    def _prepare(self, graph_def: Any, config: bytes) -> None:
        """Put all on the CPU, keep Grappler out of calls, and seed each random op by its name."""
        inner = (node for function in graph_def.library.function for node in function.node_def)
        for node in graph_def.node:
            node.attr.pop("_output_shapes", None)  # A stale one would be refused.
        for node in (*graph_def.node, *inner):
            node.device = ""
            if node.op.endswith("PartitionedCall"):
                node.attr.pop("config", None)
                node.attr["config_proto"].s = config
            op = self._program.dialect.op(node.op)
            if op and "seed2" in op.attrs and not (node.attr["seed"].i or node.attr["seed2"].i):
                self._random_names.add(node.name)
                seed = zlib.crc32(self._name_before_inlining(node.name).encode())
                node.attr["seed"].i, node.attr["seed2"].i = 1, seed

    def _name_before_inlining(self, name: str) -> str:
        parts, known = name.split("/"), self._like._random_names if self._like else ()
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        return next((ending for ending in endings if ending in known), name)

    def _load(self, model: MetaGraphModel, given: Path | None) -> None:
        """What TensorFlow's loader does: restore the variables, then run the init ops."""
        main, meta = self._program.main, self._program.origin.meta.proto
        own, folder = model.companion_files()
        for node, path in assets.locate(main, meta, folder).items():
            if Path(os.path.normpath(path)).is_relative_to(folder):
                self._own_paths[node] = os.fsencode(path)
        prefix = os.path.join(os.getcwd(), prefixes.prefix_of(given or own))
        is_saved = Path(f"{prefix}.index").exists()
        saver, steps = meta.saver_def, references.init_names(meta)
        filename = references.locate(main, saver.filename_tensor_name)
        if given and not is_saved:
            raise ModelError(f"{given}: there is no checkpoint")
        if filename and is_saved:
            self._own_paths[filename[0]] = os.fsencode(prefix)
            steps.insert(0, saver.restore_op_name)
        for step in (name for name in steps if references.locate(main, name)):
            self._unrestored.difference_update(self._needed([step], ()))
            self._run([step], {})

    def _restore(self, prefix: str) -> None:
        """As freeze_graph does for a bare GraphDef: by its saver, or else by name."""
        if not os.path.exists(f"{prefix}.index"):
            raise ModelError(f"{prefix}: there is no checkpoint")
        for saver in references.savers(self._program.main):
            needed = self._needed([saver.name], ())
            for node in (node for node in needed if node.op in ("RestoreV2", "Restore")):
                self._own_paths[node.inputs[0].node] = os.fsencode(prefix)
            self._unrestored.difference_update(needed)
            self._run([saver.name], {})
        with self._refusals("load"):
            reader = self._tf.train.NewCheckpointReader(prefix)
            names = (node.name for node in self._unrestored if reader.has_tensor(node.name))
            self._stored = {name: _array(reader.get_tensor(name)) for name in names}

    def _remember(self, restored: list[Node]) -> None:
        """A rewritten model may have been written where there is no checkpoint."""
        if restored and self._like is None:
            with suppress(ModelError):  # One has no value, which the run itself will say.
                self._starts |= self.variables([node.name for node in restored])

    def _start(self, variables: list[Node]) -> None:
        """All at once: TensorFlow goes over the whole graph for each run that is new to it."""
        self._unrestored.difference_update(variables)
        known = self._stored | (self._like._starts if self._like else {})
        values = {node: known[node.name] for node in variables if node.name in known}
        initial = {n: value for n in variables if n not in values and (value := _initial_value(n))}
        computed = (
            self._run([self._fetchable(v.name) for v in initial.values()], {}) if initial else ()
        )
        values |= dict(zip(initial, map(_array, computed), strict=True))
        values |= {node: _random_value(node) for node in variables if node not in values}
        self._starts |= {node.name: value for node, value in values.items()}
        raw, assigns, feeds = self._tf.raw_ops, [], {}
        with self._refusals("run"), self._session.graph.as_default():
            for variable, start in values.items():
                handle = self._tensor(variable)
                given = self._tf.placeholder(self._tf.as_dtype(handle.op.get_attr("dtype")))
                feeds[given] = start.copy()  # A variable may take over the buffer that is fed.
                if variable.op == "VarHandleOp":
                    assigns.append(raw.AssignVariableOp(resource=handle, value=given))
                else:
                    assigns.append(raw.Assign(ref=handle, value=given, validate_shape=False).op)
            self._session.run(assigns, feeds)

    def _read(self, variable: Node) -> Any:
        handle = self._tensor(variable)
        if variable.op == "VarHandleOp" and variable not in self._reads:
            with self._session.graph.as_default():
                dtype = handle.op.get_attr("dtype")
                self._reads[variable] = self._tf.raw_ops.ReadVariableOp(
                    resource=handle, dtype=dtype
                )
        return self._reads.get(variable, handle)

    def _tensor(self, node: Node) -> Any:
        return self._session.graph.get_tensor_by_name(f"{node.name}:0")

    def _fetchable(self, name: str) -> str:
        _, node, port = self._program.find(name)
        return f"{node.name}:{port or 0}" if node.outputs else node.name

    def _needed(self, fetches: Sequence[str], feeds: Any) -> dict[Node, None]:
        find = self._program.find
        fed = {node.output(port or 0) for _, node, port in map(find, feeds)}
        targets = (find(name)[1] for name in fetches if name not in feeds)
        return executed(targets, fed)

    def _run(self, fetches: list[str], feeds: Mapping[str, Any]) -> list[Any]:
        if (call := (tuple(feeds), tuple(fetches))) not in self._readied:
            self.require_contained(feeds, fetches)
            self._readied.add(call)
        feeds = {**{f"{node.name}:0": path for node, path in self._own_paths.items()}, **feeds}
        with self._refusals("run"):
            return list(self._session.run(fetches, feeds))

    @contextmanager
    def _refusals(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (self._tf.errors.OpError, ValueError, TypeError, KeyError, RuntimeError) as error:
            cause = error.__context__ if hasattr(error.__context__, "message") else error
            reason = _reason(str(getattr(cause, "message", cause)))
            raise ModelError(f"{self._path}: TensorFlow cannot {verb} it: {reason}") from None


def _reason(message: str) -> str:
    """The start of one of TensorFlow's messages, without the markers meant for its own tools."""
    text = " ".join(" ".join(message.strip().splitlines()[:3]).split())
    text = re.sub(r"\{\{function_node \S+\}\} ?", "", text)
    return re.sub(r"\.? \[\[\{\{node (\S+)\}\}\]\].*", r", at `\1`", text)[:300]


def _initial_value(variable: Node) -> Value | None:
    """What its initializer assigns, unless that needs an input or a variable."""
    for user in variable.outputs[0].uses:
        if user.op in _ASSIGNMENTS and user.name.startswith(f"{variable.name}/Assign"):
            needed = reachable([user.inputs[1].node], Node.sources)
            if not any(node.op in (*_VARIABLES, "Placeholder") for node in needed):
                return user.inputs[1]
    return None


def _random_value(variable: Node) -> Array:
    shape = [size or 0 for size in variable.attrs["shape"].dims or ()]
    draws = np.random.default_rng(zlib.crc32(variable.name.encode()))
    dtype = variable.attrs["dtype"]
    if dtype.kind == "string":
        return np.full(shape, b"", object)
    return np.asarray(draws.uniform(0, 0.1, shape)).astype(dtype.numpy)


def _array(value: Any) -> Array:
    return np.asarray(value, object if isinstance(value, bytes) else None)
