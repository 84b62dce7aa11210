import random
import re
from pathlib import Path

import pytest

from regraft.authoring.formatter import formatted
from regraft.cli.main import main
from regraft.lang import statements
from regraft.lang.diagnostics import InvalidRules, Source
from regraft.lang.parser import parse, parser

MESSY, TIDY = (Path(__file__).with_name(f"{n}.rules").read_text("utf-8") for n in ("messy", "tidy"))


def fmt(text):
    return formatted(Source(Path("a.rules"), text))


def meaning(text):
    found, mistakes = statements.parsed(Source(Path("a.rules"), text))
    assert not mistakes
    return [(s.doc, s.syntax.mapped(lambda p: p._replace(start=0, end=0))) for s in found]


def test_the_layout():
    assert fmt(MESSY) == TIDY
    assert fmt(TIDY) == TIDY
    assert meaning(MESSY) == meaning(TIDY)


@pytest.mark.parametrize("seed", range(12))
def test_comments_anywhere_are_kept_in_order_and_change_no_meaning(seed):
    chance = random.Random(seed)
    gaps = [" "] * (seed * 6) + ["\n", "\n\n\t", " #c{}\n", "\n#c{}\n", "\n\n      #c{}\n\n"]
    tokens = parser().parse_interactive(MESSY, "file").exhaust_lexer()
    text = "".join(chance.choice(gaps).format(n) + token for n, token in enumerate(tokens))
    once = fmt(text)
    assert meaning(once) == meaning(text)
    assert re.findall(r"#c\d+", once) == re.findall(r"#c\d+", text)
    assert fmt(once) == once


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Only a comment.\n",
        "## Not its documentation.\n\nrule a:\n    Neg(x) -> x\n",
        "dialect hlo\nnot(not(x)) where not (a or b) -> x\n",
        "define f(x) = (x + 1) * (x - 1) if (x)[0] else 1 .y\n",
        "define f(x) = x[:, 1:, (a):(b), x[1:]:]\n",
        "op Tick() -> ()\n",
    ],
)
def test_stays_as_it_is(text):
    parse(text)
    assert fmt(text) == text


def test_endless_parentheses_are_refused():
    with pytest.raises(InvalidRules, match="nested more than 64 deep"):
        fmt(f"Neg({'(' * 5000}x{')' * 5000}) -> x")


def test_check_writes_nothing_and_fmt_writes_once(tmp_path, capsys):
    path = tmp_path / "règles.rules"
    path.write_text("Neg( Neg(x) )->x")
    assert main(["fmt", "--check", str(path)]) == 1
    assert path.read_text() == "Neg( Neg(x) )->x"
    assert main(["fmt", str(tmp_path)]) == 0
    assert path.read_text() == "Neg(Neg(x)) -> x\n"
    assert main(["fmt", "--check", str(path)]) == 0
    assert capsys.readouterr().out == f"would format {path}\nformatted {path}\n"


def test_crlf_and_a_bom_are_no_reason_to_rewrite(tmp_path):
    path = tmp_path / "a.rules"
    path.write_bytes(TIDY.replace("\n", "\r\n").encode("utf-8-sig"))
    assert main(["fmt", "--check", str(path)]) == 0


def test_a_file_that_does_not_parse_is_left_alone_and_the_others_are_done(tmp_path, capsys):
    (tmp_path / "a.rules").write_text("Neg( x ) ) ->x")
    (tmp_path / "b.rules").write_text("Neg( x )->x")
    assert main(["fmt", str(tmp_path)]) == 2
    assert (tmp_path / "a.rules").read_text() == "Neg( x ) ) ->x"
    assert (tmp_path / "b.rules").read_text() == "Neg(x) -> x\n"
    assert "a.rules:1:10: error[syntax]" in capsys.readouterr().err


def test_a_yaml_pack_stands_for_its_own_rule_files(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("regraft.cli.commands.fmt.formatted", lambda source: "# Another text.\n")
    (tmp_path / "a.rules").write_text("Neg(Neg(x)) -> x")
    (tmp_path / "pack.yaml").write_text("include:   [./a.rules, neutral]")
    assert main(["fmt", "--check", str(tmp_path / "pack.yaml")]) == 1
    assert capsys.readouterr().out == f"would format {tmp_path / 'a.rules'}\n"
