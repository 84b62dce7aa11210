"""Loading rule files and packs, with all that they use and include."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from regraft import dialects, limits
from regraft.cache import cached
from regraft.errors import RegraftError, RuleError, did_you_mean
from regraft.lang import library, rule_file, statements, yaml_rules, yaml_tree
from regraft.lang.diagnostics import Diagnostic, InvalidRules, Mistake, Source, Span
from regraft.lang.pack import Pack, find_rule
from regraft.lang.rule import Rule
from regraft.lang.rule_file import RuleFile
from regraft.lang.scope import Scope
from regraft.lang.statements import Statement
from regraft.lang.syntax import Syntax
from regraft.lang.yaml_rules import fields, listed, require, texts

PACK_FORMAT = 1
PHASE_KEYS = ("include", "rules", "allow", "disable")
PACK_KEYS = ("format", "dialect", "description", "definitions", "params", *PHASE_KEYS, "then")
DEFAULT_DIALECT = dialects.NAMES[0]


class Loader:
    """Loads each file once, and gathers every error rather than stopping at the first.

    `texts` stands in for files, as an editor's unsaved buffers do.
    With `strict`, the shipped rules are checked as they load, as users' rules always are.
    """

    def __init__(self, texts: Mapping[Path, str] | None = None, *, strict: bool = False) -> None:
        self.problems: list[Diagnostic] = []
        self.files: dict[Path, RuleFile] = {}  # a YAML pack's inline rules count as its file
        self._texts = {path.resolve(): text for path, text in (texts or {}).items()}
        self._strict = strict
        self._packs: dict[Path, Pack] = {}
        self._loading: list[Path] = []
        self._resolved = cache(Path.resolve)

    def raise_problems(self) -> None:
        if self.problems:
            raise InvalidRules(self.problems)

    def named(self, name: str, dialect: str) -> Pack:
        """A pack by name; failing that, a single shipped rule."""
        if path := library.find(name, dialect):
            return self.file(path)
        rules = self.shipped_rules(dialect)
        if not any(name in (rule.name, rule.short_name) for rule in rules):
            packs = [*library.shipped(dialect), *library.installed()]
            hint = did_you_mean(name, [*packs, *(rule.short_name for rule in rules)], 1)
            hint = library.why_absent(name) or hint
            raise RuleError(f"there is no {dialect} pack or rule `{name}`{hint}")
        return Pack(dialect, [{find_rule(name, rules): frozenset()}], name)

    def shipped_rules(self, dialect: str) -> list[Rule]:
        packs = [self.file(path) for path in library.shipped(dialect).values()]
        return list(dict.fromkeys(rule for pack in packs for rule in pack.rules))

    def file(self, path: Path) -> Pack:
        try:
            key = self._resolved(path)
        except (ValueError, RuntimeError) as error:  # a NUL in the name, or a loop of links
            raise RuleError(f"{path}: cannot read: {error}") from error
        if key not in self._packs:
            if key in self._loading:
                raise RuleError(f"{path} is already being loaded: the files form a cycle")
            if len(self._loading) >= limits.INCLUDE_DEPTH:
                raise RuleError(f"files include each other more than {limits.INCLUDE_DEPTH} deep")
            source = Source(path, self._texts[key]) if key in self._texts else Source.read(path)
            self._loading.append(key)
            try:
                with self._reporting(source):
                    read = (
                        self._yaml if path.suffix.lower() in library.PACK_SUFFIXES else self._rules
                    )
                    self._packs[key] = read(source)
            finally:
                self._loading.pop()
        return self._packs.setdefault(key, Pack(""))  # Of no dialect, if it could not be read.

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
        if self._strict or path in self._texts or library.SHIPPED not in path.parents:
            return None
        return "-".join(path.relative_to(library.SHIPPED).parts)

    # Rule files.

    def _rules(self, source: Source) -> Pack:
        name = self._cache_name(source)
        found, mistakes = statements.remembered(name, source) if name else statements.parsed(source)
        self.problems += [mistake.within(source) for mistake in mistakes]
        declared = [s.syntax for s in found if s.kind == "dialect"]
        declared = [name if name.parts else name.tail for name in declared]
        # A definition that did not parse would make its every use look wrong.
        defining = any(_is_in_definition(source, mistake.span) for mistake in mistakes)
        file = self._build(source, _dialect(declared), found, unchecked=defining)
        rules = dict.fromkeys(file.rules, frozenset[str]())
        return Pack(file.scope.dialect.name, [rules], source.path.stem, _opening_comment(source))

    def _build(
        self, source: Source, dialect: str, found: list[Statement], *, unchecked: bool = False
    ) -> RuleFile:
        def use(reference: str, at: Span) -> Scope:
            path = source.path.parent / reference
            known = len(self.problems)
            try:
                _require_dialect(self.file(path), dialect)
            except RegraftError as error:
                raise Mistake(at, "use", str(error)) from None
            if len(self.problems) > known or self._resolved(path) not in self.files:
                raise Mistake(at, "use", f"{path} has errors")
            return self.files[self._resolved(path)].scope

        key, prelude = self._resolved(source.path), library.prelude(dialect)
        if key != prelude and prelude.exists():
            self.file(prelude)
        outer = self.files[prelude].scope if prelude in self.files else None
        scope = Scope(source, dialects.dialect(dialect), outer)
        trusted = unchecked or self._cache_name(source) is not None
        self.files[key] = rule_file.build(scope, found, use, self.problems, trusted=trusted)
        return self.files[key]

    # YAML packs.

    def _yaml(self, source: Source) -> Pack:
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
        dialect = _dialect(texts(top.get("dialect")))
        inline = self._inline_rules(source, dialect, top, phases)
        description = " ".join(
            word for t in texts(top.get("description")) for word in t.text.split()
        )
        pack = Pack(dialect, [{}], source.path.stem, description)
        for number, (phase, rules) in enumerate(zip(phases, inline, strict=True)):
            part = self._included(source, dialect, texts(phase.get("include")))
            part.merge(Pack(dialect, [dict.fromkeys(rules, frozenset())]))
            if number:
                self._configure(source, part, phase)
            pack.merge(part, number)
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
                if library.is_path(reference.text):
                    other = self.file(source.path.parent / reference.text)
                else:
                    other = self.named(reference.text, dialect)
                pack.merge(_require_dialect(other, dialect))
        return pack

    def _configure(self, source: Source, pack: Pack, given: dict[str, Syntax]) -> None:
        settings: dict[str, Callable[[str], None]] = {"allow": pack.allow, "disable": pack.disable}
        for key, apply in settings.items():
            for word in texts(given.get(key)):
                with self._reporting(source, word, key):
                    apply(require(word, "scalar").text)


def load(sources: Sequence[str | Path | Pack], dialect: str | None = None) -> Pack:
    """Files, named packs and loaded packs, to run together. A string may be a path or a name."""
    loader = Loader()
    packs = []
    for source in sources:
        if isinstance(source, Pack):
            packs.append(source)
        elif isinstance(source, Path) or library.is_path(source):
            packs.append(loader.file(Path(source)))
        else:
            packs.append(loader.named(source, dialect or DEFAULT_DIALECT))
    loader.raise_problems()
    merged = Pack(dialect or (packs[0].dialect if packs else DEFAULT_DIALECT))
    for pack in packs:
        merged.merge(_require_dialect(pack, merged.dialect))
    return merged


def _require_dialect(pack: Pack, dialect: str) -> Pack:
    if pack.dialect not in (dialect, ""):
        raise RuleError(f"`{pack.name}` is of the dialect {pack.dialect}, not {dialect}")
    return pack


def _dialect(declared: list[Syntax]) -> str:
    for name in declared:
        if name is not declared[0]:
            raise Mistake(name, "dialect", "a pack is of one dialect")
        if name.text not in dialects.NAMES:
            message = f"unknown dialect `{name.text}`; there are {' and '.join(dialects.NAMES)}"
            raise Mistake(name, "dialect", message)
    return declared[0].text if declared else DEFAULT_DIALECT


def _is_in_definition(source: Source, at: Span) -> bool:
    openings = (line for line in source.text[: at.start + 1].splitlines() if line[:1].isalpha())
    last = [line.split()[0] for line in openings][-2:]
    return not {"pattern", "family", "define", "param", "op", "use", "dialect"}.isdisjoint(last)


def _opening_comment(source: Source) -> str:
    """A rule file's description is the first line of the plain comment that opens it."""
    line = source.text.partition("\n")[0]
    return line[1:].strip() if line[:1] == "#" and line[1:2].isspace() else ""
