"""`regraft lsp`, driven over stdio as an editor drives it."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest


class Editor:
    def __init__(self, *flags):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-m", "regraft", "lsp", "--stdio", *flags]
        self.server = subprocess.Popen(command, **pipes)
        self.watchdog = threading.Timer(300, self.server.kill)
        self.watchdog.start()
        self.diagnostics = {}
        self.capabilities = self.ask("initialize", capabilities={})["capabilities"]
        self.tell("initialized")

    def tell(self, method, id=None, **params):
        message = {"jsonrpc": "2.0", "method": method, "params": params}
        body = json.dumps(message | ({"id": id} if id else {})).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.server.stdin.flush()

    def ask(self, method, **params):
        self.tell(method, 1, **params)
        while True:
            headers = b"".join(iter(lambda: self.server.stdout.readline().strip(), b""))
            length = int(headers.removeprefix(b"Content-Length:").partition(b"C")[0])
            message = json.loads(self.server.stdout.read(length))
            if "id" in message:
                return message["result"]
            assert message["method"] == "textDocument/publishDiagnostics", message
            self.diagnostics[message["params"]["uri"]] = message["params"]["diagnostics"]

    def open(self, path, text):
        document = {"uri": path.as_uri(), "languageId": "regraft", "version": 1, "text": text}
        self.tell("textDocument/didOpen", textDocument=document)

    def change(self, path, text):
        document = {"uri": path.as_uri(), "version": 2}
        self.tell("textDocument/didChange", textDocument=document, contentChanges=[{"text": text}])

    def at(self, method, path, marked):
        """Ask about the place that `‸` marks."""
        self.open(path, marked.replace("‸", ""))
        *above, line = marked.partition("‸")[0].split("\n")
        position = {"line": len(above), "character": len(line.encode("utf-16-le")) // 2}
        document = {"uri": path.as_uri()}
        return self.ask(f"textDocument/{method}", textDocument=document, position=position)

    def problems(self, path):
        start = {"line": 0, "character": 0}  # Its answer comes after all that was sent before.
        self.ask("textDocument/hover", textDocument={"uri": path.as_uri()}, position=start)
        found = self.diagnostics[path.as_uri()]
        return [(one["code"], one["severity"], *span(one["range"])) for one in found]


def span(range):
    return range["start"]["line"], range["start"]["character"], range["end"]["character"]


@contextmanager
def session(*flags):
    editor = Editor(*flags)
    try:
        yield editor
        editor.ask("shutdown")
        editor.tell("exit")
        assert editor.server.communicate() == (b"", b"")
        assert editor.server.returncode == 0
    finally:
        editor.watchdog.cancel()
        editor.server.kill()


@pytest.fixture(scope="module")
def running():
    with session() as editor:
        yield editor


@pytest.fixture
def editor(running):
    yield running
    for uri in list(running.diagnostics):
        running.tell("textDocument/didClose", textDocument={"uri": uri})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "mes règles.rules"


def test_diagnostics_follow_the_buffer(editor, path):
    editor.open(path, "Negg(x) -> x\r\nSqrt(x: i32) -> x\r\n")
    assert editor.problems(path) == [("unknown-op", 1, 0, 0, 4), ("type", 2, 1, 5, 11)]
    editor.change(path, "Neg(Neg(x)) -> x\n")
    assert editor.problems(path) == []
    editor.change(path, 'Neg(x) where name(x) == "🙂" → y')
    assert editor.problems(path) == [("unbound", 1, 0, 31, 32)]
    editor.tell("textDocument/didClose", textDocument={"uri": path.as_uri()})
    assert editor.problems(path) == []


def test_an_unsaved_buffer_stands_in_for_its_file(editor, path, tmp_path):
    common = tmp_path / "common.rules"
    editor.open(path, 'use "common.rules"\nMul(x, twos) -> AddV2(x, x)')
    assert editor.problems(path) == [("use", 1, 0, 4, 18)]
    editor.open(common, "pattern twos = splat(2)")
    assert editor.problems(path) == []
    editor.change(common, "pattern threes = splat(3)")
    assert editor.problems(path) == [("used-once", 1, 1, 7, 11)]


def test_a_pack_has_diagnostics_too(editor, tmp_path):
    pack = tmp_path / "pack.yaml"
    editor.open(pack, "rules:\n  - match: Negg(x)\n    rewrite: x\n")
    assert editor.problems(pack) == [("unknown-op", 1, 1, 11, 15)]
    (tmp_path / "bad.rules").write_text("Negg(x) -> x")
    editor.change(pack, "include: [./bad.rules]")
    assert editor.problems(pack) == [("include", 1, 0, 0, 0)]
    assert "bad.rules:1:1: error[unknown-op]" in editor.diagnostics[pack.as_uri()][0]["message"]


@pytest.mark.parametrize(
    ("marked", "offered", "not_offered"),
    [
        ("rule a:\n    Mat‸", ["MatMul", "ones", "rank"], ["transpose_a=", "multiply"]),
        ("dialect hlo\nmul‸", ["multiply"], ["MatMul"]),
        ("MatMul(Neg(a), b, transpose_a=true, ‸", ["transpose_b="], ["transpose_a=", "where"]),
        ("rule a for Op in MatMul | BatchMatMul:\n  Op(a, b, ‸", ["transpose_a=", "adj_x="], []),
        ("family Pool = MaxPool | AvgPool\nPool(x, ‸", ["ksize=", "Pool"], []),
        ("op Mine(x: T; alpha: float) -> y: T\nMine(x, ‸", ["alpha=", "Mine"], []),
        ("Conv2D(x, w, padding=‸", ['"SAME"', '"VALID"'], ["MatMul"]),
        ('Conv2D(x, w, padding="‸', ["SAME"], ["MatMul"]),
        ("TopKV2(Neg(x), k).‸", ["values", "indices"], ["MatMul"]),
        ("BiasAdd?(x, b, ‸", ["data_format="], []),
        ("dialect hlo\nhlo::‸", ["and"], ["rank"]),
        ("dialect onnx\ncom.microsoft::‸", ["FusedMatMul"], ["MatMul"]),
        ("rule a [‸", ["finite"], ["MatMul"]),
        ("Neg(x) -> x\n    test Neg(x) skips ‸", ["shape"], ["MatMul"]),
        ("Neg(x: ‸", ["f32", "const", "float"], ["MatMul"]),
        ("# Mat‸", [], ["MatMul"]),
    ],
)
def test_completion(editor, path, marked, offered, not_offered):
    labels = {item["label"] for item in editor.at("completion", path, marked)}
    assert labels >= set(offered)
    assert labels.isdisjoint(not_offered)


def test_completion_in_a_pack(editor, tmp_path):
    pack = tmp_path / "pack.yaml"
    assert (
        editor.at("completion", pack, "rules:\n  - match: TopKV2(x, k, ‸")[0]["label"] == "sorted="
    )
    assert "default" in [item["label"] for item in editor.at("completion", pack, "include: [‸")]


@pytest.mark.parametrize(
    ("marked", "shown"),
    [
        ("Mat‸Mul(a, b", "MatMul(a: T, b: T) -> (product: T)\n    transpose_a: bool = false"),
        ("Conv2D(x, w, pad‸ding=p) -> x", 'padding: string  # "SAME" | "VALID" | "EXPLICIT"'),
        ("Mul(x, ‸ones) -> x", "pattern ones = splat(1) |"),
        ("## Twice one.\npattern twos = splat(2)\nMul(x, twos‸) -> x", "```\nTwice one."),
        ("Neg(x) where ra‸nk(x) -> x", "How many axes"),
    ],
)
def test_hover(editor, path, marked, shown):
    assert shown in editor.at("hover", path, marked)["contents"]["value"]


def test_a_variable_is_not_the_function_of_its_name(editor, path):
    assert editor.at("hover", path, "Reshape(x, sha‸pe) -> x") is None


@pytest.mark.parametrize(
    ("marked", "file", "place"),
    [
        ('use "common.rules"\nMul(x, tw‸os) -> x', "/common.rules", (1, 8, 12)),
        ('use "comm‸on.rules"', "/common.rules", (0, 0, 0)),
        ("Mul(x, on‸es) -> x", "/prelude.rules", (3, 8, 12)),
        ("family F = Neg\nrule a for Op in ‸F: Op(x) -> x", "gles.rules", (0, 7, 8)),
        ("param n: int = 1\nNeg(x) where ‸n > 0 -> x", "gles.rules", (0, 6, 7)),
        ("Neg(x) -> x\nAbs(Abs(x) as y) where rank(x) -> ‸y", "gles.rules", (1, 14, 15)),
    ],
)
def test_definition(editor, path, marked, file, place):
    path.with_name("common.rules").write_text("# Shared.\npattern twos = splat(2)\n")
    [location] = editor.at("definition", path, marked)
    assert location["uri"].endswith(file)
    assert span(location["range"]) == place


def test_the_definition_of_an_included_pack(editor, tmp_path):
    [location] = editor.at("definition", tmp_path / "pack.yaml", "include: [fold, defa‸ult]")
    assert location["uri"].endswith("/tf/default.yaml")


def test_formatting(editor, path):
    def edits(text):
        editor.open(path, text)
        options = {"tabSize": 2, "insertSpaces": True}
        document = {"uri": path.as_uri()}
        return editor.ask("textDocument/formatting", textDocument=document, options=options)

    [edit] = edits("Neg( Neg(x) )->x#why\n\n")
    assert edit["newText"] == "Neg(Neg(x)) -> x  #why\n"
    assert edit["range"]["end"] == {"line": 2, "character": 0}
    assert edits(edit["newText"]) == edits("Neg((") == []


def test_a_file_for_onnx(editor, path):
    editor.open(path, "Gemm(a, b) -> MatMul(a, b)")
    assert editor.problems(path) == [("unknown-op", 1, 0, 0, 4)]
    assert "`dialect onnx`" in editor.diagnostics[path.as_uri()][0]["message"]
    editor.change(path, "dialect onnx\nGemm(a, b) -> MatMul(a, b)")
    assert editor.problems(path) == []
    labels = {item["label"] for item in editor.at("completion", path, "dialect onnx\nGemm(a, ‸")}
    assert {"transA=", "HardSwish"} <= labels and "AddV2" not in labels
    hover = editor.at("hover", path, "dialect onnx\nGe‸mm(a, b) -> MatMul(a, b)")
    assert "alpha: float = 1.0" in hover["contents"]["value"]


def test_an_op_of_another_domain(editor, path):
    start = "dialect onnx\nop acme::Scale(x: T; gain: float = 2.0) -> y: T\n"
    use = start + "acme::Sc‸ale(x) -> x"
    assert "gain: float = 2.0" in editor.at("hover", path, use)["contents"]["value"]
    assert span(editor.at("definition", path, use)[0]["range"]) == (1, 3, 14)
    assert editor.at("completion", path, start + "acme::Scale(x, ‸")[0]["label"] == "gain="
    assert [item["label"] for item in editor.at("completion", path, start + "acme::‸")] == ["Scale"]


def test_a_users_functions(path, tmp_path):
    own = tmp_path / "own.py"
    own.write_text(
        "import regraft\n"
        "print('This is no message of the protocol.')\n"
        "@regraft.function\n"
        "def halved(w):\n"
        "    'Half of each element.'\n"
        "    return w / 2\n"
    )
    with session("--functions", own) as editor:
        assert editor.server.stderr.readline() == b"This is no message of the protocol.\n"
        hover = editor.at("hover", path, "Sub(x, w: const) -> Mul(x, const(hal‸ved(w)))")
        assert "halved(w)\n```\nHalf of each element." in hover["contents"]["value"]
        assert editor.problems(path) == []
        assert "halved" in [item["label"] for item in editor.at("completion", path, "Neg(hal‸")]


def test_an_exit_without_a_shutdown_is_a_failure():
    editor = Editor()
    editor.tell("exit")
    editor.server.communicate()
    editor.watchdog.cancel()
    assert editor.server.returncode == 1
