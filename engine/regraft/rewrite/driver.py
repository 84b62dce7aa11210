"""Running one phase of rules on one program, to a fixed point."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from regraft import limits
from regraft.ir import traits as t
from regraft.ir.draft import Refusal
from regraft.ir.facts import Fact
from regraft.ir.graph import Graph, Node
from regraft.ir.inference import Calls
from regraft.ir.model import Program
from regraft.ir.plan import Finder, Outcome, Plan
from regraft.ir.walk import in_execution_order
from regraft.lang.forms import Case
from regraft.lang.pack import Pack, Phase
from regraft.lang.rule import Rule
from regraft.rewrite import bodies, builtin, functions
from regraft.rewrite.apply import Finding, Skip, attempt
from regraft.rewrite.budget import Budget
from regraft.rewrite.builtin.unify import Retirement
from regraft.rewrite.call_graph import CallGraph
from regraft.rewrite.commit import commit
from regraft.rewrite.context import Allowance, Context, ProgramContext, order_of
from regraft.rewrite.index import Index
from regraft.rewrite.match import Matcher
from regraft.rewrite.recorder import Recorder

# Is told how many nodes of a pass have been visited, and of how many.
Progress = Callable[[int, int], None]
_BETWEEN_REPORTS = 1024  # nodes

Finders = dict[Rule, Finder | None]  # the built-in rules of one pass

# The users of a node that has just grown wide wait for the next pass. A chain of n concats then
# merges by halves, in n log n steps, where link by link it would take n².
_WIDE = 8  # inputs
_PATIENT_PASSES = 24


class Stop(Exception):
    """The run has made as many rewrites as it was asked to."""


class Run:
    """What lasts from one phase, and one program, to the next."""

    def __init__(self, pack: Pack, recorder: Recorder, nodes: int, file_bytes: int) -> None:
        self.pack = pack
        self.recorder = recorder
        self.budget = Budget(nodes)
        self.allowance = Allowance(file_bytes)
        self.tags: frozenset[str] = frozenset()  # that its rewrites have needed
        self.stop_after: int | None = None
        self.progress: Progress | None = None
        self.seconds: defaultdict[str, float] | None = None  # by rule, if they are to be measured

    def require_step(self) -> None:
        if self.stop_after is not None and self.recorder.steps >= self.stop_after:
            raise Stop

    def commit(self, rule: str, context: Context, root: Node, plan: Plan) -> Outcome:
        self.require_step()
        fields = self.recorder.before(plan, root)
        done = commit(context, plan)
        if plan.tags:
            self.tags |= plan.tags
        self.recorder.rewrite(rule, context.graph, root, plan, done, fields)
        return done

    def rewrite(self, program: Program) -> None:
        bodies.declare(program, self.pack.ops)
        context = None
        for phase in filter(None, self.pack.phases):
            context = Driver(self, program, phase).settle(earlier=context)


class Driver:
    """Passes over a graph visit sources first, and go back only to what a rewrite has touched."""

    def __init__(self, run: Run, program: Program, phase: Phase) -> None:
        self.run = run
        self.program = program
        self.phase = phase
        self._builtins = {rule.builtin: rule for rule in reversed(phase) if rule.builtin}
        rules = (rule for rule in phase if self._builtins.get(rule.builtin or "", rule) is rule)
        self._index = Index(rules, run.pack.spared)
        self._barred = {rule for rule, allowed in phase.items() if not rule.tags <= allowed}
        self._steps_before = 0  # this pass
        self._arguments = functions.ArgumentFacts(program)

    def settle(
        self, arguments: Sequence[Fact] = (), earlier: Context | None = None
    ) -> Context | None:
        """Callers first, so that a body knows its arguments. `arguments` are the main graph's.

        What is known of a program with no functions still holds in the next phase, so is returned.
        """
        program, drops_functions = self.program, "unused_functions" in self._builtins
        settled: dict[Graph, Any] = {}  # with what each was told, when no rule changed it any more
        for _ in range(limits.PASSES):
            steps, changed = self.run.recorder.steps, set[Graph]()
            setting, graphs = self._set_up()
            ordered = order_of(program).across_calls(graphs) if program.functions else {}
            for graph in graphs:
                given = arguments if graph is program.main else self._arguments.of(graph)
                told = (given, setting.calls.opaque, ordered.get(graph))
                is_going = drops_functions and not setting.call_graph.is_called(graph)
                if graph.sealed or is_going or settled.get(graph) == told:
                    continue
                context = Context(setting, graph, given, earlier)
                if self._settle_graph(context):
                    changed.add(graph)
                earlier = None if program.functions else context
                if program.functions:
                    self._arguments.learn(context)
                settled[graph] = told
            if self._retire_functions():
                settled.clear()  # Every count of callers may have changed.
            if self.run.recorder.steps == steps or not program.functions:
                return earlier
            for graph in program.callees_first():
                if any(callee in changed for callee in program.callees(graph)):
                    changed.add(graph)
                    settled.pop(graph, None)
        raise self.run.budget.failure()

    def _set_up(self) -> tuple[ProgramContext, list[Graph]]:
        program, run = self.program, self.run
        functions.mark_effects(program)
        graphs = program.callees_first()[::-1]
        if "unused_functions" in self._builtins and program.functions:
            needed = functions.in_use(program)
            graphs = [graph for graph in graphs if graph in needed]
        if program.functions:
            self._arguments.find_callers(graphs)
        calls = Calls(program, functions.writing(program))
        tidies = "control_edges" in self._builtins
        return ProgramContext(
            calls, CallGraph(program, graphs), run.allowance, run.pack.values, tidies
        ), graphs

    def _settle_graph(self, context: Context) -> bool:
        first_step = self.run.recorder.steps
        for number in range(limits.PASSES):
            for name, find in builtin.AT_GRAPH.items():
                if name in self._builtins and (plan := find(context)) and plan.draft.root:
                    self.run.commit(self._builtins[name].name, context, plan.draft.root, plan)
                    context.order.survey()
            steps = self._steps_before = self.run.recorder.steps
            with np.errstate(all="ignore"):
                self._pass(context, is_patient=number < _PATIENT_PASSES)
            if self.run.recorder.steps == steps:
                return steps > first_step
            context.order.refresh()
        raise self.run.budget.failure()

    def _pass(self, context: Context, *, is_patient: bool) -> None:
        progress = self.run.progress
        finders = {
            rule: builtin.AT_NODE[name].set_up(context)
            for name, rule in self._builtins.items()
            if name in builtin.AT_NODE
        }
        matcher = Matcher(context.dialect, context.facts, context.params)
        ahead = in_execution_order(context.graph)
        waiting, total = set(ahead), len(ahead)
        ahead.reverse()
        grown: set[Node] = set()
        while ahead:
            node = ahead.pop()
            waiting.discard(node)
            if progress and not len(ahead) % _BETWEEN_REPORTS:
                progress(max(0, total - len(ahead)), total)
            if not node.alive or (grown and not grown.isdisjoint(node.sources())):
                continue
            if done := self._visit(context, matcher, finders, node):
                for new in done.added if is_patient and not node.traits & t.CALLS else ():
                    if len(new.inputs) > _WIDE:
                        grown.add(new)
                for again in reversed(_touched(done)):
                    if again not in waiting:
                        waiting.add(again)
                        ahead.append(again)

    def _visit(
        self, context: Context, matcher: Matcher, finders: Finders, node: Node
    ) -> Outcome | None:
        seconds, failures = self.run.seconds, None
        for rule, cases in self._index.candidates(node, context.facts):
            started = seconds is not None and time.perf_counter()
            outcome: Plan | Finding | Skip | None
            if not cases:
                try:
                    outcome = (find := finders[rule]) and find(node)
                except Refusal as refusal:
                    outcome = Skip(refusal.code, refusal.reason, refusal.blame)
            elif rule in self._barred and self._holds_back(rule, cases, node):
                continue
            else:
                if failures is None:
                    failures = context.memo.failures(node)
                    matcher.read.clear()
                if failures.get(rule) == cases:
                    continue
                matcher.looked_beside = False
                outcome = attempt(context, matcher, rule, cases, node, self.phase[rule])
                if not matcher.looked_beside:
                    failures[rule] = cases
            done = outcome and self._follow(context, rule, node, outcome)
            if seconds is not None:
                seconds[rule.name] += time.perf_counter() - started
            if done:
                if node.alive:
                    context.memo.invalidate([node])
                return done
        if failures:
            context.memo.note(node, failures, matcher.read)
        return None

    def _holds_back(self, rule: Rule, cases: Sequence[Case], node: Node) -> bool:
        """What a tag would allow is asked once, and of a shipped rule only in the last pass."""
        recorder = self.run.recorder
        is_not_last = recorder.steps > self._steps_before
        if is_not_last and rule.scope.is_shipped and not cases[0].tag_conditions:
            return True
        return recorder.is_held_back(rule.name, node, self.phase[rule])

    def _follow(
        self, context: Context, rule: Rule, node: Node, outcome: Plan | Finding | Skip
    ) -> Outcome | None:
        run = self.run
        if isinstance(outcome, Plan):
            dead_end = rule in run.pack.spared and _dead_end(run.pack, rule, outcome)
            if not dead_end:
                root = outcome.moves[0].root if outcome.moves else node
                done = run.commit(rule.name, context, root, outcome)
                run.budget.spend(rule, root, outcome, done)
                return done
            outcome = dead_end
        if isinstance(outcome, Finding):
            run.recorder.warn(rule.name, context.graph, outcome.root, outcome)
        else:
            run.recorder.skip(rule.name, context.facts, node, outcome)
        return None

    def _retire_functions(self) -> bool:
        steps = self.run.recorder.steps
        for name, find in builtin.AT_PROGRAM.items():
            for retirement in find(self.program) if name in self._builtins else ():
                self._retire(self._builtins[name], retirement)
        return self.run.recorder.steps > steps

    def _retire(self, rule: Rule, retirement: Retirement) -> None:
        graph, successor, calls = retirement
        self.run.require_step()
        del self.program.functions[graph.name]
        fields: dict[str, Any] = {"removed": [n.name for n in graph if not n.traits & t.PSEUDO]}
        if successor:
            renames = {graph.name: successor.name}
            for value in (value for node in successor for value in node.outputs):
                value.inherited = None  # It held for the callers that the function had.
            for caller, node in calls:
                caller.set_attrs(node, node.attrs.calling(lambda name: renames.get(name, name)))
            fields["successors"] = [successor.name]
            fields["edited"] = [f"{caller.name}::{node.name}" for caller, node in calls]
        self.run.recorder.note(rule.name, graph.name, graph.name, **fields)


def _dead_end(pack: Pack, rule: Rule, plan: Plan) -> Skip | None:
    """A rule that spares the ops of a runtime must not make one that nothing can take away."""
    for node in () if rule.builtin else plan.draft.nodes:
        is_listed = node.op in pack.spared[rule] or node.traits & t.CONSTANT
        if not is_listed and not any(node.op in (other.root_ops or ()) for other in pack.spared):
            return Skip("where", f"it would make a {node.op}, which is not listed")
    return None


def _touched(done: Outcome) -> dict[Node, None]:
    """The nodes whose match a rewrite may have changed, in the order to visit them."""
    touched = [*done.added, *done.edited]
    for node in done.relieved:
        # A node that has lost its last user may only order others; with one, it is not shared.
        users: list[Node] = []
        for value in reversed(node.outputs):  # Those of a wide node tend to go from the first on.
            if len(users) + len(value.uses) > 1:
                break
            users += value.uses
        else:
            touched += () if node.traits & t.CONSTANT else users or [node]
    return dict.fromkeys(touched)
