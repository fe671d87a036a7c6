"""Work through chapter 1 in a real JupyterLab, as `make lab` starts it."""

import os
import re
import secrets
import shutil
import subprocess
import sys
import time

import nbformat
import pytest
from playwright.sync_api import expect

from tools.chapters import CHAPTERS, ROOT, tags
from tools.student import student_copy

PATIENCE = 180_000
# Each of these is in the first solution in words, the second's code, or its output.
SECRETS = re.compile(r"No row proves anyone|effect == 1|0\.067")


@pytest.fixture(scope="module")
def lab(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    shutil.copytree(ROOT / "book", folder / "book")
    (folder / "notebooks").mkdir()
    shutil.copy(CHAPTERS[0], folder / "notebooks")
    copy = student_copy(CHAPTERS[0])
    answer = next(cell for cell in copy.cells if "answer" in tags(cell))
    answer.source = "persuadables = 0.067\nmeasured = -0.047"
    nbformat.write(copy, folder / "notebooks" / "student.ipynb")

    # Draw every cell, not only those in view.
    settings = folder / "settings" / "@jupyterlab" / "notebook-extension"
    settings.mkdir(parents=True)
    (settings / "tracker.jupyterlab-settings").write_text('{"windowingMode": "none"}')
    token = secrets.token_hex()
    environment = os.environ | {"JUPYTER_TOKEN": token, "PYTHONPATH": str(ROOT)}
    environment |= {"MTUM_SELF_TEST": "", "MTUM_PROGRESS": "1"}
    for name in ("JUPYTER_RUNTIME", "JUPYTER_DATA", "JUPYTER_CONFIG", "JUPYTERLAB_WORKSPACES"):
        environment[f"{name}_DIR"] = str(folder / "state")
    environment["JUPYTERLAB_SETTINGS_DIR"] = str(folder / "settings")
    command = [sys.executable, "-m", "mtum.course", "lab", "--no-browser", "--allow-root"]
    command += ["--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"]
    command += ["--LabApp.extension_manager=readonly"]
    log = folder / "log.txt"
    with log.open("w") as file:
        server = subprocess.Popen(command, cwd=folder, env=environment, stderr=file)
    try:
        while not (address := re.search(r"http://127\.0\.0\.1:[1-9]\d*", log.read_text())):
            assert server.poll() is None, log.read_text()
            time.sleep(0.2)
        with browser.new_context(base_url=address[0]) as context:
            context.set_default_timeout(PATIENCE)
            page = context.new_page()
            page.goto(f"/?token={token}")
            yield page
    finally:
        server.terminate()
        server.wait()


def run_all(page):
    """Run the notebook in front, and return it."""
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
    )
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    return page.locator(".jp-Notebook:visible")


def test_lab_opens_on_chapter_one_and_run_all_gives_nothing_away(lab):
    notebook = lab.locator(".jp-Notebook:visible")
    notebook.get_by_text("%%solution 2").first.wait_for(state="attached")
    notebook.get_by_text("What the solution prints").first.wait_for()
    # JupyterLab renders the text cells when it is idle, which may be after the outputs.
    notebook.get_by_role("heading", name="Who should get which offer?").wait_for()
    assert not SECRETS.search(notebook.inner_text())

    run_all(lab).locator(".widget-slider").wait_for()
    text = notebook.inner_text()
    assert not SECRETS.search(text)
    assert "persuadables: Not attempted yet." in text
    assert "Ask the room for a plan" not in text
    assert not notebook.locator("[data-mime-type='application/vnd.jupyter.stderr']").count()

    notebook.get_by_text("What the solution prints").first.click()
    notebook.get_by_text("Its exact value", exact=True).click()
    notebook.get_by_text("%%solution 2").locator("visible=true").click()
    for shown in ("0.067", "More rows add more customers", "effect == 1"):
        expect(notebook).to_contain_text(shown, use_inner_text=True, timeout=PATIENCE)


def test_a_glossary_link_opens_rendered_at_its_entry(lab):
    lab.locator(".jp-Notebook:visible").get_by_role("link", name="sleeping dog").click()
    entry = lab.locator(".jp-MarkdownViewer h3", has_text="Sleeping dog")
    expect(entry).to_be_in_viewport(timeout=30_000)


def test_a_student_copy_runs_to_its_end_and_its_checks_speak(lab):
    lab.evaluate(
        "jupyterapp.commands.execute('docmanager:open', {path: 'notebooks/student.ipynb'})"
        ".then(() => {})"
    )
    notebook = run_all(lab)
    notebook.get_by_text("sales_regret: Not attempted yet.").wait_for()
    text = notebook.inner_text()
    assert "persuadables: Right." in text
    assert "sleeping_dogs: Not attempted yet." in text
    assert "measured: Not yet. The sign is wrong" in text
