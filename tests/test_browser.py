"""The HTML report in headless Chromium."""

import os
import re
import shutil
from pathlib import Path

import pytest
from hostile import SCRIPT, hostile_job
from playwright.sync_api import sync_playwright
from support import ORDERS_RULES, write

import dqmap

OFFLINE = ["--disable-background-networking", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
ORDERS = "order_id,item,amount\n1, Chai ,10\n" + f"2,{'vada' * 80},-5\n" * 5 + "3," * 200


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("DQMAP_REQUIRE_SERVERS") == "1" else pytest.skip)("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE, chromium_sandbox=os.geteuid() != 0)


@pytest.fixture
def page(browser):
    with browser.new_context(offline=True) as context:
        page, requests, errors = context.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        yield page
        assert (requests, errors) == ([Path("r.html").absolute().as_uri()], [])


def show(page, *job):
    dqmap.check(*job, report="r.html")
    page.goto(Path("r.html").absolute().as_uri())


def brightness(page, selector, property):
    colour = page.locator(selector).first.evaluate(f"element => getComputedStyle(element).{property}")
    return sum(map(int, re.findall(r"\d+", colour)[:3])) / 765


@pytest.mark.parametrize("width", [1280, 320])
def test_it_fits_the_screen_with_the_verdict_first(page, width):
    page.set_viewport_size({"width": width, "height": 640})
    show(page, write("a.csv", ORDERS), ORDERS_RULES)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.inner_text("h1") == "Failed"
    assert page.locator(".why").bounding_box()["y"] < 300
    assert page.locator("mark:visible code").all_inner_texts() == ["-5"] * 3
    page.click("summary")
    assert page.locator("mark:visible").count() == 5
    assert page.locator(".columns rect").first.bounding_box()["height"] > 10


def test_it_is_dark_on_a_dark_screen_but_not_on_paper(page):
    show(page, write("a.csv", ORDERS), ORDERS_RULES)
    for media, scheme, is_dark in (("screen", "light", False), ("screen", "dark", True), ("print", "dark", False)):
        page.emulate_media(media=media, color_scheme=scheme)
        text, card = brightness(page, "h2", "color"), brightness(page, "section", "backgroundColor")
        assert (text - card if is_dark else card - text) > 0.7


def test_hostile_text_is_shown_and_not_run(page):
    show(page, *hostile_job())
    assert SCRIPT in page.locator("mark code").all_inner_texts()
    assert page.locator("script, img").count() == 0
    assert page.title().startswith("Failed")
