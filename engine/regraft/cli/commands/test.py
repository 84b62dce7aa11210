"""`regraft test`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections import Counter
from typing import TYPE_CHECKING

from regraft.authoring.targets import targets
from regraft.cli import flags, functions, terminal
from regraft.errors import printable

if TYPE_CHECKING:
    from regraft.authoring.refute.suite import RuleResult

# For each status: its mark, the mark's colour, and its name in the summary.
_STATUSES = {
    "passed": ("ok", "green", "passed"),
    "failed": ("FAIL", "red", "failed"),
    "unexercised": ("?", "yellow", "not exercised"),
    "semantic": ("ran", "dim", "semantic"),
    "warns": ("-", "dim", "only warn"),
}


def configure(parser: ArgumentParser) -> None:
    from regraft.authoring.refute import oracles

    add = parser.add_argument
    add("targets", nargs="+", metavar="FILE|PACK", help="or a folder, or one shipped rule")
    add("--strict", action="store_true", help="fail a rule that was not exercised")
    add("--seed", type=flags.count, default=0, metavar="N", help="try other graphs and values")
    add(
        "--oracle",
        choices=oracles.names(),
        default=oracles.OWN,
        help="whose kernels run the graphs",
    )
    flags.add_dialect(parser)
    add("--json", action="store_true", help="print the results as JSON")
    functions.add_flag(parser)


def run(arguments: Namespace) -> int:
    from regraft.authoring.refute import suite

    own = functions.load(arguments.functions)
    rules = suite.rules_of(targets(arguments.targets, arguments.dialect), arguments.dialect, own)
    if not rules:
        terminal.warn("there is no rule to test; to test an included pack, give its name")
    width = min(48, max((len(printable(rule.name)) for rule in rules), default=0))
    results = []
    for rule, params in rules.items():
        results.append(suite.examine(rule, params, arguments.seed, arguments.oracle))
        if not arguments.json:
            print(_text(results[-1], width, arguments.strict), flush=True)
    counts = Counter(result.status for result in results)
    if arguments.json:
        records = [result._asdict() for result in results]
        terminal.print_json({"seed": arguments.seed, "oracle": arguments.oracle, "rules": records})
    else:
        parts = [f"{counts[key]} {noun}" for key, (*_, noun) in _STATUSES.items() if counts[key]]
        print(f"{_counted(len(results), 'rule')}{': ' * bool(parts)}{', '.join(parts)}")
    proves_nothing = counts["unexercised"] > 0 or not rules
    return int(counts["failed"] > 0 or (arguments.strict and proves_nothing))


def _text(result: RuleResult, width: int, is_strict: bool) -> str:
    from regraft.authoring.refute import telling

    tests, graphs = _counted(result.tests, "test"), _counted(result.graphs, "graph")
    remark = {
        "passed": f"{tests}, {graphs}",
        "failed": f"{result.file}:{result.line}",
        "unexercised": f"{tests}; not exercised: {result.obstacle}",
        "semantic": f"{tests}, {graphs}; semantic, so its values are not compared",
        "warns": f"{tests}; it only warns",
    }[result.status]
    details = [line for one in result.failed_tests for line in telling.of_test(result.file, one)]
    details += telling.of_counterexample(result.counterexample) if result.counterexample else []
    is_failure = is_strict and result.status == "unexercised"
    mark, colour, _ = _STATUSES["failed" if is_failure else result.status]
    head = (
        f"{terminal.styled(f'{mark:4}', colour)}  {printable(f'{result.rule:{width}}  {remark}')}"
    )
    return "\n      ".join([head, *details])


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
