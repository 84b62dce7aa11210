"""Loading rule files and packs, with all that they use and include."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from regraft import dialects, limits
from regraft.cache import cached
from regraft.errors import RegraftError, RuleError, did_you_mean
from regraft.lang import library, rule_file, statements, yaml_rules, yaml_tree
from regraft.lang.diagnostics import Diagnostic, InvalidRules, Mistake, Source, Span
from regraft.lang.functions import FUNCTIONS, Function
from regraft.lang.pack import FIRST, LAST, Pack, Slot, find_rules, rules_named
from regraft.lang.rule import Rule
from regraft.lang.rule_file import RuleFile
from regraft.lang.scope import Scope
from regraft.lang.statements import Statement
from regraft.lang.syntax import Syntax
from regraft.lang.yaml_rules import fields, listed, require, texts

PACK_FORMAT = 1
PHASE_KEYS = ("include", "rules", "allow", "disable", "after")
PACK_KEYS = ("format", "dialect", "description", "definitions", "params", *PHASE_KEYS, "then")
DEFAULT_DIALECT = dialects.NAMES[0]


class Loader:
    """Loads each file once, and gathers every error rather than stopping at the first.

    `texts` stands in for files, as an editor's unsaved buffers do.
    With `strict`, the shipped rules are checked as they load, as users' rules always are.
    `functions` are the user's own, which rules may then call.
    """

    def __init__(
        self,
        texts: Mapping[Path, str] | None = None,
        *,
        strict: bool = False,
        functions: Mapping[str, Function] | None = None,
    ) -> None:
        self.problems: list[Diagnostic] = []
        # By path and dialect. A YAML pack's inline rules count as its file.
        self.files: dict[tuple[Path, str], RuleFile] = {}
        self._functions = {**FUNCTIONS, **(functions or {})}
        self._dialects: dict[Path, list[str]] = {}  # that each file names
        self._undeclared: set[Path] = set()  # the files that name none
        self._texts = {path.resolve(): text for path, text in (texts or {}).items()}
        self._sources: dict[Path, Source] = {}
        self._strict = strict
        self._packs: dict[tuple[Path, str], Pack] = {}
        self._loading: list[Path] = []
        self._resolved = cache(Path.resolve)

    def raise_problems(self) -> None:
        if self.problems:
            raise InvalidRules(self.problems)

    def named(self, name: str, dialect: str) -> Pack:
        """A pack by name; failing that, a single shipped rule."""
        if path := library.find(name, dialect):
            return self.file(path, dialect)
        rules = self.shipped_rules(dialect)
        if not rules_named(name, rules):
            packs = [*library.shipped(dialect), *library.installed()]
            hint = did_you_mean(name, [*packs, *(rule.short_name for rule in rules)], 1)
            hint = library.why_absent(name) or _shipped_elsewhere(name, dialect) or hint
            raise RuleError(f"there is no {dialect} pack or rule `{name}`{hint}")
        return Pack(dialect, [dict.fromkeys(find_rules(name, rules), frozenset())], name)

    def shipped_rules(self, dialect: str) -> list[Rule]:
        packs = [self.file(path, dialect) for path in library.shipped(dialect).values()]
        return list(dict.fromkeys(rule for pack in packs for rule in pack.rules))

    def target(self, target: Path | str, dialect: str) -> list[Pack]:
        """A named pack in `dialect`; a file in each dialect that it names."""
        if isinstance(target, str):
            return [self.named(target, dialect)]
        self.file(target)
        return [self.file(target, name) for name in self._dialects[self._resolved(target)]]

    def search(self, text: str, dialect: str, packs: Sequence[Pack] = ()) -> Rule:
        """A lone pattern, with any `where`, as a rule that warns. It sees what `packs` define."""
        source = Source(Path("pattern"), text)
        scope = self._scope(source, dialect)
        for other in (other for pack in packs for other in pack.scopes):
            scope.borrow(other)
        try:
            rule = Rule(scope, statements.search(source))
        except Mistake as mistake:
            raise InvalidRules([mistake.within(source)]) from None
        assert rule.cases  # Asking checks it.
        return rule

    def file(self, path: Path, dialect: str = "") -> Pack:
        """In `dialect` if the file names it, and otherwise in the first that it names."""
        try:
            key = self._resolved(path)
        except (ValueError, RuntimeError) as error:  # a NUL in the name, or a loop of links
            raise RuleError(f"{path}: cannot read: {error}") from error
        if key not in self._dialects or (key, self._chosen(key, dialect)) not in self._packs:
            if key in self._loading:
                raise RuleError(f"{path} is already being loaded: the files form a cycle")
            if len(self._loading) >= limits.INCLUDE_DEPTH:
                raise RuleError(f"files include each other more than {limits.INCLUDE_DEPTH} deep")
            if key not in self._sources:
                given = self._texts.get(key)
                self._sources[key] = Source.read(path) if given is None else Source(path, given)
            source = self._sources[key]
            read = self._yaml if path.suffix.lower() in library.PACK_SUFFIXES else self._rules
            pack = Pack("")  # Of no dialect, if it cannot be read.
            self._loading.append(key)
            try:
                with self._reporting(source):
                    pack = read(source, dialect)
            finally:
                self._loading.pop()
            self._dialects.setdefault(key, [""])
            self._packs[key, self._chosen(key, dialect)] = pack
        return self._packs[key, self._chosen(key, dialect)]

    def _chosen(self, path: Path, wanted: str) -> str:
        return wanted if wanted in self._dialects[path] else self._dialects[path][0]

    def _dialect(self, source: Source, declared: Sequence[Syntax], wanted: str) -> str:
        for name in declared:
            if name.text not in dialects.NAMES:
                hint = did_you_mean(name.text, dialects.NAMES, 1)
                hint = hint or f"; there are {', '.join(dialects.NAMES)}"
                raise Mistake(name, "dialect", f"unknown dialect `{name.text}`{hint}")
        key = self._resolved(source.path)
        self._dialects[key] = list(dict.fromkeys(n.text for n in declared)) or [DEFAULT_DIALECT]
        if not declared:
            self._undeclared.add(key)
        return self._chosen(key, wanted)

    @contextmanager
    def _reporting(self, source: Source, at: Span | None = None, code: str = "") -> Iterator[None]:
        """Note a mistake and go on. With `at`, any error of ours is one, at that place."""
        try:
            yield
        except Mistake as mistake:
            self.problems.append(mistake.within(source))
        except RegraftError as error:
            if at is None:
                raise
            self.problems.append(Mistake(at, code, str(error)).within(source))

    @contextmanager
    def _gathering(self, source: Source) -> Iterator[list[Mistake]]:
        """Gives a list for the mistakes that need not stop the reading."""
        mistakes: list[Mistake] = []
        try:
            yield mistakes
        finally:
            self.problems += [mistake.within(source) for mistake in mistakes]

    def _cache_name(self, source: Source) -> str | None:
        """Only shipped files are cached, and trusted to be right."""
        path = self._resolved(source.path)
        if self._strict or path in self._texts or not path.is_relative_to(library.SHIPPED):
            return None
        return "-".join(path.relative_to(library.SHIPPED).parts)

    # Rule files.

    def _rules(self, source: Source, wanted: str) -> Pack:
        name = self._cache_name(source)
        found, mistakes = statements.remembered(name, source) if name else statements.parsed(source)
        self.problems += [mistake.within(source) for mistake in mistakes]
        declared = [s.syntax.parts[0] for s in found if s.kind == "dialect"]
        if declared[1:]:
            raise Mistake(declared[1], "dialect", "name all dialects at once: `dialect tf, hlo`")
        dialect = self._dialect(source, declared[0].parts if declared else (), wanted)
        # A definition that did not parse would make its every use look wrong.
        defining = any(_is_in_definition(source, mistake.span) for mistake in mistakes)
        file = self._build(source, dialect, found, unchecked=defining)
        rules = dict.fromkeys(file.rules, frozenset[str]())
        pack = Pack(dialect, [rules], source.path.stem, _opening_comment(source))
        pack.scopes[file.scope] = None
        return pack

    def _build(
        self, source: Source, dialect: str, found: list[Statement], *, unchecked: bool = False
    ) -> RuleFile:
        def use(reference: str, at: Syntax) -> None:
            path, known = source.path.parent / reference, len(self.problems)
            is_file = library.is_path(reference) or os.path.exists(path)
            try:
                other = self.file(path, dialect) if is_file else self.named(reference, dialect)
                _require_dialect(other, dialect)
            except RegraftError as error:
                raise Mistake(at.tail, "use", str(error)) from None
            if len(self.problems) > known or not other.dialect:
                raise Mistake(at.tail, "use", f"{path if is_file else reference} has errors")
            if is_file:
                scope.use(self.files[self._resolved(path), dialect].scope, at)
            for theirs in other.scopes:
                scope.borrow(theirs)

        scope, key = self._scope(source, dialect), (self._resolved(source.path), dialect)
        trusted = unchecked or self._cache_name(source) is not None
        scope.is_shared = len(self._dialects[key[0]]) > 1
        start = len(self.problems)
        self.files[key] = rule_file.build(scope, found, use, self.problems, trusted=trusted)
        if key[0] in self._undeclared:
            self.problems[start:] = (_with_dialect_hint(p, source) for p in self.problems[start:])
        return self.files[key]

    def _scope(self, source: Source, dialect: str) -> Scope:
        # A user's function may hide one of the language's, but not from the shipped rules.
        is_ours = self._functions == FUNCTIONS or library.is_shipped(source.path)
        scope = Scope(source, dialects.dialect(dialect), FUNCTIONS if is_ours else self._functions)
        prelude = library.prelude(dialect)
        if self._resolved(source.path) != prelude and prelude.exists():
            for outer in self.file(prelude).scopes:
                scope.borrow(outer)
        return scope

    # YAML packs.

    def _yaml(self, source: Source, wanted: str) -> Pack:
        if name := self._cache_name(source):
            tree = Syntax.from_json(cached(name, source.text, lambda: yaml_tree.parse(source.text)))
        else:
            tree = yaml_tree.parse(source.text)
        keys = dict(yaml_rules.pairs(tree))
        for key, value in keys.items():
            if key.text == "format" and value.text != str(PACK_FORMAT):
                message = f"this regraft reads packs of format {PACK_FORMAT}, not `{value.text}`"
                raise Mistake(value, "version", message)
        with self._gathering(source) as wrong:
            top = fields(tree, PACK_KEYS, wrong)
            phases = [top, *(fields(phase, PHASE_KEYS, wrong) for phase in listed(top.get("then")))]
        dialect = self._dialect(source, texts(top.get("dialect")), wanted)
        inline = self._inline_rules(source, dialect, top, phases)
        description = " ".join(
            word for t in texts(top.get("description")) for word in t.text.split()
        )
        pack = Pack(dialect, [{}], source.path.stem, description)
        slot = FIRST
        for phase, rules in zip(phases, inline, strict=True):
            part = self._included(source, dialect, texts(phase.get("include")))
            part.merge(Pack(dialect, [dict.fromkeys(rules, frozenset())]))
            if phase is not top:
                self._configure(source, part, phase)
            for other in texts(phase.get("after")):
                with self._reporting(source, other, "after"):
                    end = LAST if other.text == "all" else self._include(source, dialect, other).end
                    slot = max(slot, end)
            pack.merge(part, slot)
            slot = Slot(slot.is_late, slot.number + 1)
        pack.scopes[self.files[self._resolved(source.path), dialect].scope] = None
        self._configure(source, pack, top)
        for key, value in yaml_rules.pairs(top["params"]) if "params" in top else ():
            with self._reporting(source, key, "param"):
                is_list = value.kind == "sequence"
                pack.set(key.text, [t.text for t in texts(value)] if is_list else value.text)
        return pack

    def _inline_rules(
        self, source: Source, dialect: str, top: dict[str, Syntax], phases: list[dict[str, Syntax]]
    ) -> list[list[Rule]]:
        """The rules of each phase. All share one scope; any under `definitions` run first."""
        found = yaml_rules.definitions(source, top["definitions"]) if "definitions" in top else []
        phase_of: dict[Statement, int] = {}
        for number, phase in enumerate(phases):
            for node in listed(phase.get("rules")):
                with self._reporting(source), self._gathering(source) as wrong:
                    phase_of[yaml_rules.inline_rule(source, node, wrong)] = number
        rules = self._build(source, dialect, [*found, *phase_of]).rules
        return [[r for r in rules if phase_of.get(r.statement, 0) == n] for n in range(len(phases))]

    def _included(self, source: Source, dialect: str, references: Sequence[Syntax]) -> Pack:
        pack = Pack(dialect)
        for reference in references:
            with self._reporting(source, reference, "include"):
                pack.merge(self._include(source, dialect, reference))
        return pack

    def _include(self, source: Source, dialect: str, reference: Syntax) -> Pack:
        if library.is_path(reference.text):
            return _require_dialect(
                self.file(source.path.parent / reference.text, dialect), dialect
            )
        return _require_dialect(self.named(reference.text, dialect), dialect)

    def _configure(self, source: Source, pack: Pack, given: dict[str, Syntax]) -> None:
        settings: dict[str, Callable[[str], None]] = {"allow": pack.allow, "disable": pack.disable}
        for key, apply in settings.items():
            for word in texts(given.get(key)):
                with self._reporting(source, word, key):
                    apply(require(word, "scalar").text)


def load(
    sources: Sequence[str | Path | Pack], dialect: str | None = None, loader: Loader | None = None
) -> Pack:
    """Files, named packs and loaded packs, to run together. A string may be a path or a name."""
    loader = loader or Loader()
    packs = []
    for source in sources:
        if isinstance(source, Pack):
            packs.append(source)
        elif isinstance(source, Path) or library.is_path(source):
            packs.append(loader.file(Path(source), dialect or ""))
        else:
            packs.append(loader.named(source, dialect or DEFAULT_DIALECT))
    loader.raise_problems()
    merged = Pack(dialect or (packs[0].dialect if packs else DEFAULT_DIALECT))
    for pack in packs:
        merged.merge(_require_dialect(pack, merged.dialect))
    return merged


def _require_dialect(pack: Pack, dialect: str) -> Pack:
    if pack.dialect not in (dialect, ""):
        hint = f"; a file for {dialect} starts with `dialect {dialect}`"
        hint *= pack.dialect == DEFAULT_DIALECT
        raise RuleError(f"`{pack.name}` is of the dialect {pack.dialect}, not {dialect}{hint}")
    return pack


@cache
def _shipped_rules(dialect: str) -> list[Rule]:
    return Loader().shipped_rules(dialect)


def _shipped_elsewhere(name: str, dialect: str) -> str:
    """A clause for a message, if another dialect has a pack or a rule of that name."""
    for other in (other for other in dialects.NAMES if other != dialect):
        if name in library.shipped(other) or rules_named(name, _shipped_rules(other)):
            return f"; the dialect {other} has one"
    return ""


def _with_dialect_hint(problem: Diagnostic, source: Source) -> Diagnostic:
    """In a file that names no dialect, an unknown op is often one of another."""
    if problem.code == "unknown-op" and problem.source is source:
        name = source.text[problem.start : problem.end]
        for other in (other for other in dialects.NAMES if other != DEFAULT_DIALECT):
            if dialects.dialect(other).op(name):
                hint = f"for {other}'s `{name}`, start the file with `dialect {other}`"
                return problem._replace(message=f"{problem.message} ({hint})")
    return problem


def _is_in_definition(source: Source, at: Span) -> bool:
    openings = (line for line in source.text[: at.start + 1].splitlines() if line[:1].isalpha())
    last = [line.split()[0] for line in openings][-2:]
    return not {"pattern", "family", "define", "param", "op", "use", "dialect"}.isdisjoint(last)


def _opening_comment(source: Source) -> str:
    """A rule file's description is the first line of the plain comment that opens it."""
    line = source.text.partition("\n")[0]
    return line[1:].strip() if line[:1] == "#" and line[1:2].isspace() else ""
