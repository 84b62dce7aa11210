import json

import pytest
from support.listings import optimized

import regraft

LISTING = "x = Placeholder [2]\n a = Neg x\n b = Neg a\n größe = Exp b\n y = Tanh größe"
RULES = """
rule cancel: Neg(Neg(v)) -> v
rule held [finite]: Exp(v) -> Abs(v)
rule note: Tanh(v) warn "after ", name(v)
"""

# As the first release writes it. Every later one must read this.
FORMAT_1 = """\
{"format":1,"regraft":"0.1.0","model":"in.pbtxt","dialect":"tf"}
{"event":"rewrite","rule":"own.cancel","graph":"","root":"b","step":1,"bindings":{"v":"x"},\
"removed":["b","a"],"edited":["gr\\u00f6\\u00dfe"],"successors":["x"]}
{"event":"skip","rule":"own.held","graph":"","root":"gr\\u00f6\\u00dfe","code":"tag",\
"message":"needs --allow finite","bindings":{"v":"x"}}
{"event":"warn","rule":"own.note","graph":"","root":"y","message":"after gr\\u00f6\\u00dfe",\
"bindings":{"v":"gr\\u00f6\\u00dfe"}}
"""


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def test_the_keys_that_are_written(tmp_path):
    optimized(tmp_path, LISTING, RULES)[0].journal.write(tmp_path / "run.jsonl")
    header, *events = records((tmp_path / "run.jsonl").read_text())
    assert header["format"] == 1
    for event, promised in zip(events, records(FORMAT_1)[1:], strict=True):
        assert promised.items() <= event.items()


@pytest.mark.parametrize("resave", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_format_1_is_read(tmp_path, resave):
    (tmp_path / "run.jsonl").write_bytes(resave(FORMAT_1).encode())
    journal = regraft.Journal.read(tmp_path / "run.jsonl")
    assert (journal.rewrites, journal.skips) == ({"own.cancel": 1}, {"tag": 1})
    assert journal.warnings[0].message == "after größe"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ":1: is no JSON object"),
        ('{"format": 2}', ":1: is no journal of format 1"),
        (FORMAT_1[:-20], ":4: is no JSON object"),
        ('{"format": 1}\n{"event": "skip"}', ":2: the event has no proper `rule`"),
    ],
)
def test_a_damaged_journal_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "run.jsonl").write_text(text)
    with pytest.raises(regraft.RegraftError, match=message):
        regraft.Journal.read(tmp_path / "run.jsonl")
