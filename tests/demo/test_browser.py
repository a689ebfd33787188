"""The demo, started as a user starts it, in a real browser."""

import io
import shutil
import socket

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def chromium(need):
    return need(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium")


@pytest.fixture(scope="module")
def url(chromium, running):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with running("shapechat", "demo", "--port", port, ready="Running on local URL:") as (
        _,
        address,
    ):
        yield address


@pytest.fixture
def visit(chromium, url):
    """Open the page as a new visitor. Requests for other hosts are blocked, and fail the test."""
    elsewhere = []

    def block(route):
        elsewhere.append(route.request.url)
        route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--enable-unsafe-swiftshader"]
        )

        def open_page():
            page = browser.new_page(viewport={"width": 1280, "height": 760})
            page.route(lambda target: not target.startswith((url, "blob:", "data:")), block)
            page.goto(url)
            expect(page.locator("#question textarea, #question input")).to_be_visible()
            return page

        yield open_page
        browser.close()
    assert elsewhere == []


def upload(page, *paths):
    page.locator("#files input[type=file]").set_input_files(paths)


def ask(page, question):
    box = page.locator("#question textarea, #question input")
    box.fill(question)
    box.press("Enter")


def await_drawing(page):
    """Wait for colour in the viewer, which has been known to stay blank for good files."""
    for _ in range(60):
        picture = Image.open(io.BytesIO(page.locator("#viewer canvas").screenshot())).convert("RGB")
        if (np.ptp(np.asarray(picture), axis=-1) > 30).mean() > 0.01:
            return
        page.wait_for_timeout(500)
    pytest.fail("the viewer stayed blank")


def test_an_uploaded_mesh_gets_a_streamed_answer_and_a_follow_up(visit, meshes, tmp_path):
    page = visit()
    chat = page.locator("#chat")
    upload(page, shutil.copy(meshes / "chair.ply", tmp_path / "object.ply"))
    await_drawing(page)
    page.evaluate(
        """() => {
            window.seen = new Set();
            const chat = document.querySelector("#chat");
            new MutationObserver(() => seen.add(chat.textContent))
                .observe(chat, {subtree: true, childList: true, characterData: true});
        }"""
    )
    ask(page, "What is this?")
    expect(chat).to_contain_text("This is a chair. It seats one person")
    assert page.evaluate("seen.size") > 3, "the reply arrives in pieces"
    chat.get_by_text("Reasoning").click()
    expect(chat.get_by_text("typical chair outline")).to_be_visible()

    typed = "How do I <b>use</b> it?"
    ask(page, typed)
    expect(chat).to_contain_text(typed)
    expect(chat).to_contain_text("Sit on it")
    expect(chat.get_by_text("Reasoning")).to_have_count(2)

    other = visit()
    ask(other, "What is this?")
    expect(other.get_by_text("pick an example first")).to_be_visible()


def test_a_bad_file_is_named_as_text_and_the_page_goes_on(visit, tmp_path):
    page = visit()
    bad = tmp_path / "a&amp;b.glb"
    bad.write_bytes(b"junk")
    upload(page, bad)
    expect(page.locator(".toast-wrap")).to_contain_text("b.glb")
    page.get_by_role("button", name="Table").click()
    await_drawing(page)
    page.get_by_role("button", name="What is this?").click()
    expect(page.locator("#chat")).to_contain_text("This is a table.")
