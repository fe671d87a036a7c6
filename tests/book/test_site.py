"""Build the book and the slides, and read them in headless Chromium with no network."""

import os
import re
import subprocess
import sys
import threading
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat import v4

from tools.chapters import CHAPTERS, ROOT

DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 720}
LAYOUT_FAULTS = Path(__file__).with_name("layout.js").read_text(encoding="utf-8")
REPOSITORY = "https://github.com/example/course"
FIRST = CHAPTERS[0].stem


def build(source, folder):
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build"]
    options = ["--path-output", folder, "--warningiserror", "--keep-going", "--quiet"]
    environment = os.environ | {"MTUM_REPOSITORY": REPOSITORY}
    return subprocess.run(
        [*command, source, *options], capture_output=True, text=True, env=environment, cwd=ROOT
    )


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    result = build(ROOT, folder)
    assert result.returncode == 0, result.stdout + result.stderr
    return folder / "_build"


@pytest.fixture(scope="module")
def address(site):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def page(browser, address):
    """A tab that fails the test if a script raises, or a file is missing or remote."""
    failures = []

    def note_remote(request):
        if request.url.startswith("http") and not request.url.startswith(address):
            failures.append(f"needs the network: {request.url}")

    with browser.new_context(base_url=address, viewport=DESKTOP) as context:
        page = context.new_page()
        page.on("request", note_remote)
        page.on("pageerror", lambda error: failures.append(f"{page.url}: {error}"))
        page.on("response", lambda reply: reply.status == 404 and failures.append(reply.url))
        yield page
    assert not failures, "\n".join(sorted(set(failures)))


def pages(site):
    return sorted(
        path for part in ("book", "notebooks") for path in site.glob(f"html/{part}/**/*.html")
    )


@cache
def parse(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


@cache
def anchors(path):
    return {tag["id"] for tag in parse(path).select("[id]")}


def visit(page, address):
    page.goto(address)
    page.evaluate("window.MathJax?.startup?.promise")


def test_no_internal_link_is_dead(site):
    dead = []
    for path in pages(site):
        for href in {link["href"] for link in parse(path).select("a[href]")}:
            url = urlsplit(href)
            if url.scheme:
                continue
            target = (path.parent / unquote(url.path)).resolve() if url.path else path
            if not target.exists() or (url.fragment and url.fragment not in anchors(target)):
                dead.append(f"{path.name}: {href}")
    assert not dead, "\n".join(dead)


def test_chapters_are_numbered_like_their_files_and_can_be_downloaded(site):
    for chapter in CHAPTERS:
        html = parse(site / "html" / "notebooks" / f"{chapter.stem}.html")
        assert html.select_one("article h1").text.startswith(f"{int(chapter.name[:2])}. ")
        assert html.select_one(f"a[href='../_sources/notebooks/{chapter.name}']")


def test_every_public_name_is_on_an_api_page(site, public_names):
    shown = set().union(*map(anchors, site.glob("html/book/api/*.html")))
    assert set(public_names) - shown == set()


def test_api_pages_show_inherited_methods_without_the_plumbing(site):
    shown = anchors(site / "html" / "book" / "api" / "estimators.html")
    methods = {name.rpartition(".")[2] for name in shown if name.startswith("mtum.UpliftForest.")}
    assert {"fit", "predict", "recommend"} <= methods
    assert not [name for name in methods if re.search("_params|_request|_routing", name)]


def test_a_chapter_can_be_launched_or_downloaded_and_knows_where_to_install_from(site):
    html = parse(site / "html" / "notebooks" / f"{FIRST}.html")
    assert html.select_one(f"a[href$='github/example/course/blob/launch/notebooks/{FIRST}.ipynb']")
    assert html.select_one("a[href^='https://mybinder.org/v2/gh/example/course/main']")
    download = nbformat.read(site / "html" / "_sources" / "notebooks" / f"{FIRST}.ipynb", 4)
    assert REPOSITORY in download.cells[1].source
    assert any(cell.source.startswith("%%check") for cell in download.cells)


def test_a_page_leaves_out_the_plumbing(site):
    for chapter in CHAPTERS:
        text = parse(site / "html" / "notebooks" / f"{chapter.stem}.html").article.text
        assert not re.search(r"# Guard:|%%\w|\{\{ \w|Run me first", text), chapter.name


def test_a_stored_traceback_fails_the_build(changed_chapter, tmp_path):
    (tmp_path / "notebooks").mkdir()
    error = v4.new_output("error", ename="KeyError", evalue="", traceback=[])
    changed_chapter("net", lambda cell: cell.outputs.append(error), "notebooks/01-a.ipynb")
    (tmp_path / "_toc.yml").write_text("format: jb-book\nroot: notebooks/01-a")
    settings = (ROOT / "_config.yml").read_text(encoding="utf-8")
    (tmp_path / "_config.yml").write_text(settings, encoding="utf-8")
    result = build(tmp_path, tmp_path)
    assert result.returncode and "stores a traceback" in result.stdout + result.stderr


def test_pages_read_well_on_a_desktop_and_a_phone(page, site):
    faults = []
    for path in pages(site):
        visit(page, path.relative_to(site).as_posix())
        found = ["a fold starts open"] if page.locator("article details[open]").count() else []
        page.evaluate("document.querySelectorAll('article details').forEach(d => d.open = true)")
        for screen in (PHONE, DESKTOP):
            page.set_viewport_size(screen)
            # The sidebar slides to its new place, so skip to where it ends.
            page.evaluate("document.getAnimations().forEach(a => a.finish())")
            page.evaluate("document.fonts.ready.then(fitWideBlocks)")
            layout = page.evaluate(LAYOUT_FAULTS, screen is DESKTOP)
            found += [f"at {screen['width']} pixels, {fault}" for fault in layout]
        faults += [f"{path.name}: {fault}" for fault in found]
    assert not faults, "\n".join(faults)


def test_the_page_checks_catch_what_they_should(page):
    wide = "<p style='width: 2000px'>Wide</p>"
    page.set_content(
        f"{wide} $x$ <img alt='A curve' src='data:,'>"
        f"<div style='overflow: auto'>{wide}</div> <div style='overflow: hidden'>{wide}</div>"
    )
    always = ["broken image", "raw TeX", "the page scrolls sideways"]
    for is_desktop, more in {True: ["cut off", "cut off"], False: ["unreachable"]}.items():
        found = page.evaluate(LAYOUT_FAULTS, is_desktop)
        assert [fault.split(":")[0] for fault in found] == always + more


def test_sliders_questions_solutions_and_figures_answer_a_tap(page):
    page.set_viewport_size(PHONE)
    visit(page, f"html/notebooks/{FIRST}.html")
    frame = page.locator(".sliders img:visible")
    before = frame.get_attribute("src")
    page.locator(".sliders input").fill("0")
    assert frame.get_attribute("src") != before
    assert page.locator(".sliders output").inner_text() == "0"

    assert "Not quite" not in page.locator("article.bd-article").inner_text()
    page.locator(".choice.wrong summary").first.click()
    assert "Not quite" in page.locator(".quiz").first.inner_text()

    printed = page.get_by_text("0.067 - 0.017")
    assert not printed.is_visible()
    page.locator(".tag_solution summary").first.click()
    assert printed.is_visible()

    page.locator(".cell_output img").first.click()
    assert page.locator("dialog.zoom img").bounding_box()["width"] >= 720
    page.mouse.click(100, 360)
    page.locator("dialog.zoom").wait_for(state="detached")


def test_search_leads_to_a_chapter(page):
    page.goto("html/search.html?q=Nemenyi")
    page.locator("#search-results a[href*='28-the-benchmark']").first.click()
    page.wait_for_url("**/28-the-benchmark.html*")


def test_the_menu_opens_on_a_phone(page):
    page.set_viewport_size(PHONE)
    page.goto("html/book/glossary.html")
    page.locator(".primary-toggle:visible").click()
    page.locator("dialog[open] a[href='notation.html']").click()
    page.wait_for_url("**/notation.html")


def test_every_slide_fits_the_screen(page):
    faults = []
    for chapter in CHAPTERS:
        visit(page, f"html/slides/{chapter.stem}.html")
        faults += [f"{chapter.name}: {fault}" for fault in page.evaluate(LAYOUT_FAULTS, True)]
    assert not faults, "\n".join(faults)


def test_a_lecture_runs_from_a_folder_with_sharp_figures_and_notes_in_a_second_window(page, site):
    page.set_viewport_size({"width": 1920, "height": 1080})
    page.goto((site / "html" / "slides" / "index.html").as_uri())
    page.get_by_role("link").first.click()
    page.wait_for_function("window.Reveal?.isReady()")
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    assert page.locator(".present img").evaluate("figure => figure.naturalWidth") >= 1_500
    assert not page.locator(".present .notes").is_visible()
    with page.expect_popup() as opened:
        page.keyboard.press("s")
    opened.value.get_by_text("Compare within each pair of bars").wait_for()
