"""`regraft prove`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections import Counter
from importlib.util import find_spec
from typing import TYPE_CHECKING

from regraft.authoring.targets import targets
from regraft.cli import flags, functions, terminal
from regraft.errors import RegraftError, printable

if TYPE_CHECKING:
    from regraft.authoring.prove.verdicts import Proof

_COLOURS = {
    "proved": "green",
    "bounded": "green",
    "real": "green",
    "refuted": "red",
    "unknown": "yellow",
}


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("targets", nargs="+", metavar="FILE|PACK", help="or a folder, or one shipped rule")
    add("--strict", action="store_true", help="fail a rule whose verdict is unknown")
    add(
        "--effort",
        type=flags.count,
        default=1,
        metavar="N",
        help="allow the solver N times the usual work",
    )
    flags.add_dialect(parser)
    add("--json", action="store_true", help="print the results as JSON")
    functions.add_flag(parser)


def run(arguments: Namespace) -> int:
    if not find_spec("z3"):
        raise RegraftError("prove needs z3: pip install 'regraft[prove]'")
    if not 1 <= arguments.effort <= 1000:
        raise RegraftError(f"--effort must be from 1 to 1000, not {arguments.effort}")
    from regraft.authoring.prove.verdicts import prove
    from regraft.authoring.refute.suite import rules_of

    own = functions.load(arguments.functions)
    rules = rules_of(targets(arguments.targets, arguments.dialect), arguments.dialect, own)
    if not rules:
        terminal.warn("there is no rule to prove; to prove an included pack, give its name")
    width = min(48, max((len(printable(rule.title)) for rule in rules), default=0))
    proofs = []
    for rule, params in rules.items():
        proofs.append(prove(rule, params, arguments.effort))
        if not arguments.json:
            print(_text(proofs[-1], width), flush=True)
    counts = Counter(proof.status for proof in proofs)
    if arguments.json:
        terminal.print_json({"effort": arguments.effort, "rules": [p._asdict() for p in proofs]})
    else:
        parts = [f"{counts[status]} {status}" for status in _COLOURS if counts[status]]
        print(f"{len(proofs)} rule{'s' * (len(proofs) != 1)}{': ' * bool(parts)}{', '.join(parts)}")
    proves_nothing = counts["unknown"] > 0 or not rules
    return int(counts["refuted"] > 0 or (arguments.strict and proves_nothing))


def _text(proof: Proof, width: int) -> str:
    from regraft.authoring.refute import telling

    mark = terminal.styled(f"{proof.status:7}", _COLOURS[proof.status])
    head = f"{mark}  {printable(f'{proof.rule:{width}}  {proof.remark}'.rstrip())}"
    details = telling.of_counterexample(proof.counterexample) if proof.counterexample else []
    return "\n         ".join([head, *details])
