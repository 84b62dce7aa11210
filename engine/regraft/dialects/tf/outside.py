"""Which nodes reach outside the process, and whether running some nodes would run one."""

from __future__ import annotations

import re
from collections.abc import Collection

from regraft.dialects.protobuf.wire import Invalid
from regraft.dialects.tf.freeze import tracing
from regraft.ir.graph import Node
from regraft.ir.model import Program
from regraft.ir.traits import PSEUDO, UNKNOWN
from regraft.ir.walk import reachable

_CONTACTS = {
    "touches files": r"""
        ReadFile | WriteFile | .*MatchingFiles.* | ImmutableConst | FileSystem.* | DumpTensor
        | Save.* | (DTensor)?Restore.* | MergeV2Checkpoints | DistributedSave | LoadAndRemapMatrix
        | GenerateVocabRemapping | InitializeTableFromTextFile.* | Skipgram | RecordInput
        | ReaderRead.* | CreateSummary.* | Calibration.* | .*DatasetToTFRecord
        | .*(CSV|Cache|FixedLengthRecord|LMDB|Load|Snapshot.*|Sql|TFRecord|TextLine)Dataset.*""",
    "uses the network": r"""
        _?(Host)?(Send|Recv) | .*(Send|Recv)(To|From|At)Host.* | Xla(Send|Recv) | Rpc.* | RemoteCall
        | Collective.* | _?Nccl.* | DTensor.* | WorkerHeartbeat | DataServiceDataset.*
        | RegisterDataset.*""",
    "runs code that is not in the graph": r"""
        .*PyFunc.* | DatasetFromGraph | SymbolicGradient | XlaCallModule | XlaCustomCall.*
        | _?XlaHostCompute.* | .*TPU.*""",
    "ends the process": "Abort",
}
_PATTERNS = {contact: re.compile(names, re.VERBOSE) for contact, names in _CONTACTS.items()}
# Each of these attributes, unless it has a harmless value, names a file or a server.
_DESTINATIONS = ("debug_urls", "debug_ops_spec", "output_stream", "vocab_file")
_HARMLESS = ((), "", "stdout", "stderr", "log(info)", "log(warning)", "log(error)")
# The ops by which a loader reads a model's own files, and which input is the path.
_LOADING = {
    **dict.fromkeys(("Restore", "RestoreSlice", "RestoreV2", "ReadFile"), 0),
    **dict.fromkeys(("InitializeTableFromTextFile", "InitializeTableFromTextFileV2"), 1),
}


def contact(node: Node) -> str:
    """How a node reaches outside the process, or nothing if it does not."""
    for what, pattern in _PATTERNS.items():
        if pattern.fullmatch(node.op):
            return what
    if any(node.attrs.get(name, "") not in _HARMLESS for name in _DESTINATIONS):
        return "touches files or the network"
    is_foreign = node.traits & UNKNOWN and not node.traits & PSEUDO and node.origin.form.op is None
    return "is unknown, so might do anything" if is_foreign else ""


def first_contact(
    program: Program, nodes: Collection[Node], own_paths: Collection[Node] = ()
) -> Node | None:
    """One of `nodes`, or of their callees' nodes, that reaches outside.

    Reading the file whose path is fed to one of `own_paths` does not count.
    """
    library = program.functions
    called = [library[name] for node in nodes for name in node.attrs.callees if name in library]
    inner = (node for graph in reachable(called, program.callees) for node in graph)
    suspects = [node for node in (*nodes, *inner) if contact(node)]
    loaders = _loaders(program, nodes, own_paths) if suspects and own_paths else ()
    return next((node for node in suspects if node not in loaders), None)


def _loaders(program: Program, nodes: Collection[Node], own_paths: Collection[Node]) -> set[Node]:
    """The nodes that read one of those paths each time that they run."""
    try:
        runs = list(tracing.runs(program, nodes))
    except Invalid:
        return set()
    unfollowed = tracing.partly_seen(program)
    holds_path: dict[Node, bool] = {}  # of the variables in which TensorFlow 2 keeps assets' paths
    for _, node, inputs in runs:
        for value in inputs if node.op not in ("ReadVariableOp", "VarIsInitializedOp") else ():
            is_path = node.op == "AssignVariableOp" and inputs[1].node in own_paths
            holds_path[value.node] = holds_path.get(value.node, True) and is_path
    read = {node: inputs[0].node for _, node, inputs in runs if node.op == "ReadVariableOp"}
    verdicts: dict[Node, bool] = {}
    for graph, node, inputs in runs:
        if node.op in _LOADING and not node.traits & UNKNOWN:
            path = inputs[_LOADING[node.op]].node
            is_own = path in own_paths or (path in read and holds_path.get(read[path], False))
            verdicts[node] = verdicts.get(node, True) and is_own and graph not in unfollowed
    return {node for node, is_own in verdicts.items() if is_own}
