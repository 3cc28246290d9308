"""Opens the pages of `spirhone explain` in Chromium. Both programs are found on PATH."""

import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

EXAMPLES = Path(__file__).parents[2] / "examples"
MARKUP = "</title></script><img src=x onerror=document.title=1>'&amp;"
FILE_NAME = "<img src=x onerror=document.title=1>&amp;.spvasm"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def explain(browser, tmp_path):
    page, events = browser.new_page(), []
    page.on("pageerror", lambda error: events.append(error.message))
    page.on("console", lambda message: events.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or events.append(request.url))

    def run(*args, status=0):
        command = ["spirhone", "explain", *args, "-o", "report.html"]
        assert subprocess.run(command, cwd=tmp_path, check=False).returncode == status
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield run
    assert page.locator("script").count() == 1 and page.locator("img").count() == 0
    assert events == []


def with_markup(example, name):
    """The example, with markup for a name, for the entry point's, and in a string of two lines."""
    text = (EXAMPLES / f"{example}.spvasm").read_text()
    text = text.replace(f'"{name}"', f'"{MARKUP}"').replace('"main"', f'"{MARKUP}"')
    return text.replace("OpSource", '%text = OpString "\\"\n<script>"\nOpSource', 1)


def test_a_module(explain):
    page = explain(EXAMPLES / "blur.frag.spvasm")
    expect(page.locator(".mix tr", has_text="OpImageSampleImplicitLod")).to_have_count(1)
    expect(page.locator(".steps")).to_contain_text("promote locals")
    expect(page.locator("svg path.back")).to_have_count(2)

    page.locator("details", has_text="1 loop not unrolled: its trip count").locator("a").click()
    expect(page.locator(".chosen")).to_contain_text("OpLabel")
    page.locator("details", has_text="1 store kept").locator("a").click()
    expect(page.locator(".chosen")).to_contain_text("OpStore %color")

    before = page.locator(".listing").first
    expect(before.locator(".gone", has_text="%sum = OpVariable")).to_have_count(1)
    before.get_by_text("OpImageSampleImplicitLod").click()
    expect(page.locator(".chosen")).to_contain_text(["OpImageSampleImplicitLod"] * 2)


def test_a_pipeline(explain):
    page = explain(EXAMPLES / "fog.frag.spvasm", EXAMPLES / "fog.vert.spvasm")
    expect(page.locator(".slots").first.locator(".unread")).to_contain_text(["to_eye"])
    expect(page.locator(".slots").last.locator(".unread")).to_have_count(0)
    expect(page.locator(".tree .moved", has_text="Exp2")).to_have_count(1)
    expect(page.locator(".tree .moved", has_text="Pow")).to_have_count(0)


def test_a_folder_sorts_and_lists_bad_files(explain, tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "in", ignore=shutil.ignore_patterns("target"))
    (tmp_path / "in/empty.spv").touch()
    page = explain("in", status=1)
    expect(page.locator(".warning")).to_contain_text("empty.spv: the file is empty")
    for is_descending in (True, False):
        page.locator(".modules").get_by_role("button", name="Bytes").click()
        cells = page.locator(".modules td:nth-child(5)").all_inner_texts()
        sizes = [int(cell.replace(",", "")) for cell in cells]
        assert len(set(sizes)) >= 4 and sizes == sorted(sizes, reverse=is_descending)


def test_names_stay_text(explain, tmp_path):
    (tmp_path / FILE_NAME).write_text(with_markup("fog.vert", "to_eye"))
    (tmp_path / "fog.frag.spvasm").write_text(with_markup("fog.frag", "color"))
    for args, places in [
        ([FILE_NAME], {"h1": FILE_NAME, ".listing": MARKUP}),
        ([FILE_NAME, "fog.frag.spvasm"], {".modules": MARKUP, ".slots": MARKUP}),
        (["."], {".modules": FILE_NAME}),
    ]:
        page = explain(*args)
        for selector, text in places.items():
            expect(page.locator(selector).first).to_contain_text(text)
        assert page.locator("img").count() == 0 and page.title().endswith("Spirhone")
        # The string of two lines has not shifted what follows it.
        assert set(page.locator(".listing .gone b").all_inner_texts()).isdisjoint({"OpName", "OpDecorate"})
