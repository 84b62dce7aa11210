"""The report, in Chromium."""

import os
import shutil
from collections import Counter
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from support import listings

from regraft import dialects
from regraft.audit import report
from regraft.rewrite.journal import Event
from regraft.rewrite.optimize import Choice, optimize

RULES = "--pack fold --pack dedup --pack neutral"
HOSTILE = "</script><img src=x onerror=alert(1)><!--{{7*7}}"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not path:
        pytest.skip("needs `chromium` on PATH, or its path in $CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens `r.html`. By the end it must have logged nothing, and asked for nothing else."""
    page, incidents = browser.new_page(offline=True), []
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda incident: incidents.append(incident))
    page.on("request", lambda r: r.url.endswith("/r.html") or incidents.append(r.url))

    def open_page(address=""):
        page.goto(Path("r.html").resolve().as_uri() + address)
        return page

    yield open_page
    page.close()
    assert not incidents


@pytest.fixture
def page(regraft, visit):
    assert regraft(f"optimize in.pbtxt -o out.pb --report r.html {RULES}")[0] == 0
    return visit()


def roots(page):
    return page.locator("#rows .name").all_text_contents()


def drawn(page, caption, mark):
    nodes = page.locator("figure", has_text=caption).locator(f".node.{mark}")
    return sorted(node.get_attribute("data-node") for node in nodes.all())


def test_it_opens_on_the_summary(page):
    expect(page.locator(".figures")).to_be_in_viewport()
    expect(page.locator(".figures")).to_contain_text("10 →")
    expect(page.locator("#ops tr", has_text="Tanh").locator("td")).to_have_text(["", "2", "1"])
    before, after = (
        r.bounding_box()["width"]
        for r in page.locator("#ops tr", has_text="Tanh").locator("rect").all()
    )
    assert before == pytest.approx(2 * after, abs=1)
    expect(page.locator(".remarks")).to_contain_text("--allow finite would add 1")


def test_search_and_filters(page):
    page.fill("#search", "TANH dedup")
    assert roots(page) == ["right"]
    page.fill("#search", "nothing like it")
    expect(page.locator("#rows")).to_have_text("No event passes the filters.")
    page.click("#clear")
    page.select_option("#code", "tag")
    assert roots(page) == ["shifted"]
    expect(page.locator("#detail")).to_contain_text("needs --allow finite")
    page.click("#rules button:text-is('dedup.dedup')")
    assert roots(page) == ["other_half", "right"]
    page.select_option("#kind", "skip")
    assert roots(page) == []


def test_an_event_shows_its_rule_its_bindings_and_both_drawings(page, visit):
    page.locator("#rows [role=option]", has_text="neutral.mul_one").click()
    expect(page.locator("#detail pre")).to_contain_text("rule mul_one")
    expect(page.locator("#detail dl").first).to_contain_text("xx")
    assert "scaled" in drawn(page, "Before", "removed")
    assert drawn(page, "After", "added") == ["scaled"]
    assert drawn(page, "After", "edited") == ["shifted"]
    boxes = {
        n: page.locator(f"figure [data-node={n}]").first.bounding_box() for n in ("x", "scaled")
    }
    assert boxes["x"]["y"] + boxes["x"]["height"] < boxes["scaled"]["y"]

    address = page.url[page.url.index("#") :]
    page.locator("figure [data-node=one]").first.click()
    assert "one" in roots(page)
    assert "right" not in roots(page)
    page.goto("about:blank")
    expect(visit(address).locator("#detail h2")).to_contain_text("neutral.mul_one")


def test_by_keyboard_alone(page):
    page.keyboard.press("/")
    page.keyboard.type("dedup")
    page.keyboard.press("Enter")
    expect(page.locator("#list")).to_be_focused()
    for key, root in (("ArrowDown", "right"), ("k", "other_half"), ("End", "right")):
        page.keyboard.press(key)
        expect(page.locator("[aria-selected=true] .name")).to_have_text(root)
        expect(page.locator("#detail .name").first).to_have_text(root)
    page.keyboard.press("Enter")
    expect(page.locator("#detail")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator("#list")).to_be_focused()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_colour_of_text_has_contrast(page, scheme):
    page.emulate_media(color_scheme=scheme)

    def luminance(name):
        colour = page.evaluate(
            "n => getComputedStyle(document.body).getPropertyValue(n)", f"--{name}"
        )
        digits = colour[1:] if len(colour) > 4 else "".join(2 * digit for digit in colour[1:])
        linear = (((byte / 255 + 0.055) / 1.055) ** 2.4 for byte in bytes.fromhex(digits))
        return sum(w * c for w, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))

    pairs = [
        (ink, ground)
        for ink in ("ink", "quiet", "accent", "violet")
        for ground in ("card", "chosen")
    ]
    for pair in pairs + [(ink, f"{ink}-fill") for ink in ("red", "green", "amber")]:
        darker, lighter = sorted(map(luminance, pair))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair
    assert (luminance("card") < 0.5) == (scheme == "dark")


def test_names_and_messages_are_text(regraft, visit):
    text = listings.graph_text("x = Placeholder [2]\nNAME = Tanh x\ny = OpNAME NAME")
    Path("<img src=x>.pbtxt").write_text(text.replace("NAME", HOSTILE))
    Path("<b>.rules").write_text(
        f'## {HOSTILE}\nrule a: Tanh(_) as t warn "{HOSTILE}", name(t)\nrule b: Tanh(x) -> Sin(x)'
    )
    assert regraft("audit --rules <b>.rules --report r.html", "<img src=x>.pbtxt")[0] == 0
    page = visit()
    assert roots(page) == [HOSTILE, HOSTILE]
    expect(page.locator(".message")).to_have_text(2 * HOSTILE)
    expect(page.locator("#ops")).to_contain_text(HOSTILE)
    expect(page.locator("h1")).to_have_text("<img src=x>.pbtxt")
    page.fill("#search", "onerror <b>.b")
    assert drawn(page, "After", "added") == [HOSTILE]
    assert (page.locator("img, b").count(), page.locator("script").count()) == (0, 2)


def test_a_wide_user_is_drawn_with_its_edge_from_the_match(regraft, visit):
    others = [f"o{number}" for number in range(20)]
    lines = ["x = Placeholder [2]", *(f"{name} = Exp x" for name in others), "t = Tanh x"]
    listings.write(Path("in.pbtxt"), "\n".join([*lines, f"y = AddN {' '.join(others)} t"]))
    Path("own.rules").write_text("Tanh(x) -> Sin(x)")
    regraft("audit in.pbtxt --rules own.rules --report r.html")
    for picture in visit().locator("figure svg").all():
        assert "y = AddN(t, others of y)" in picture.get_attribute("aria-label")


def test_every_event_of_a_module_and_of_an_empty_run_can_be_shown(regraft, visit):
    regraft("audit in.hlo --report r.html --pack unify --pack neutral --pack prune")
    page = visit()
    for _ in roots(page):
        expect(page.locator("#detail pre")).to_contain_text("rule ")
        page.keyboard.press("j")
    regraft("audit in.hlo --report r.html --pack lint")
    page.reload()
    expect(page.locator("#rows")).to_have_text("No rule matched.")


def test_of_many_events_only_those_in_view_are_in_the_page(regraft, visit):
    result = optimize(dialects.read(Path("in.pbtxt")), Choice(["fold"]))
    result.journal.events = [
        Event("rewrite", "fold.fold", "", f"n{n}", n) for n in range(1, 50_001)
    ]
    report.write(Path("r.html"), result, Counter(), {})
    page = visit()
    page.focus("#list")
    page.keyboard.press("End")
    expect(page.locator("[aria-selected=true]")).to_be_in_viewport()
    assert roots(page)[-1] == "n50000"
    assert len(roots(page)) < 30
    page.fill("#search", "n4999")
    expect(page.locator("#count")).to_have_text("11 of 50,000 events")
