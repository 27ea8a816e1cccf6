import os

import pytest

from scripts.browser import CHROMIUM, chromium
from tests.reports.runs import EVERYTHING, HOSTILE, HUGE, MARKUP


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with chromium() as opened:
        yield opened


@pytest.fixture
def visit(browser, reported):
    """Opens a run's report. Afterwards, no page may have complained or asked for anything."""
    complaints, pages = [], []

    def open_report(files, **options):
        address = (reported(files) / "modelgate-report" / "report.html").as_uri()
        pages.append(page := browser.new_page(**options))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda request: request.url == address or complaints.append(request.url))
        page.goto(address)
        return page

    yield open_report
    for page in pages:
        page.close()
    assert complaints == []


def unfold(page):
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")


@pytest.mark.parametrize("files", [EVERYTHING, HOSTILE], ids=["everything", "hostile"])
@pytest.mark.parametrize("width", [390, 700, 1280])
def test_nothing_scrolls_sideways(files, width, visit):
    page = visit(files, viewport={"width": width, "height": 800})
    unfold(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(
        "[...document.querySelectorAll('.card')].every(card => card.scrollWidth <= card.clientWidth)"
    )


def test_markup_stays_text(visit):
    page = visit(HOSTILE)
    unfold(page)
    shown = page.inner_text("main")
    assert all(
        text.replace("\n", "\\n") in shown
        for text in [*MARKUP, "<i>R²</i> & more", "<u>mine</u>", "<q>feature"]
    )
    assert page.locator("img, u, s, q").count() == 0


def test_the_first_screen_answers_without_javascript(visit):
    page = visit(EVERYTHING, java_script_enabled=False, viewport={"width": 1280, "height": 720})
    assert "gates failed" in page.inner_text("h1")
    assert page.locator(".item.failed .bar").first.bounding_box()["y"] < 500
    assert not page.is_visible("#filter")
    assert page.is_visible("text=Worst confusions")
    page.click("summary:has-text('products')")
    assert not page.is_visible("text=Worst confusions")


def test_both_themes_and_paper(visit):
    def background(page):
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light, dark = (visit(EVERYTHING, color_scheme=scheme) for scheme in ("light", "dark"))
    assert background(light) != background(dark)
    dark.emulate_media(media="print")
    assert background(dark) == "rgb(255, 255, 255)"


def test_the_filter_finds_a_way_through_a_huge_run(visit):
    page = visit(HUGE)
    models = page.locator(".model:visible")
    assert (models.count(), page.locator(".model[open]").count()) == (200, 0)
    page.check("#failures")
    assert models.count() == 22
    page.click("summary:has-text('shop-004')")
    assert page.locator(".item.passed:visible, .row.passed:visible").count() == 0
    page.uncheck("#failures")
    page.fill("#words", "SHOP-150 auc")
    assert models.count() == page.locator(".item:visible").count() == 1
    page.fill("#words", "shop-150 hour=17")
    assert page.locator(".row:not(.foot):visible").count() == 1
    page.fill("#words", "no such words")
    assert page.is_visible("#nothing")
    page.fill("#words", "")
    page.click(".more a:has-text('shop-193')")
    assert page.locator(".model[open] h3", has_text="shop-193").count() == 1
