"""The packaged model behind a real server, the demo as a user starts it, and its visitors."""

import asyncio
import io
import shutil
import socket
import threading
from contextlib import aclosing, closing, contextmanager

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from shapechat.serve import Delta
from shapechat.serve.chat import ChatService
from shapechat.serve.server import ServerSettings, serving_in_background

PATIENCE = 180_000
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def service():
    with closing(ChatService(engine="local")) as service:
        yield service


@pytest.fixture
def calls(service, monkeypatch):
    """Lists the options of each call that reaches the server.

    A question that starts "Echo" comes back as its own reasoning, and that goes on until the call
    is cancelled, which sets `calls.cancelled`.
    """

    class Calls(list):
        cancelled = threading.Event()

    seen, stream = Calls(), service.stream

    async def recorded(source, question, options):
        seen.append(options)
        if question.startswith("Echo"):
            try:
                yield Delta("reasoning", question)
                while True:
                    await asyncio.sleep(0.3)
                    yield Delta("reasoning", " .")
            finally:
                seen.cancelled.set()
        async with aclosing(stream(source, question, options)) as events:
            async for event in events:
                yield event

    monkeypatch.setattr(service, "stream", recorded)
    return seen


@pytest.fixture(scope="module")
def demo(running):
    @contextmanager
    def start(*arguments, env=None):
        with socket.create_server(("127.0.0.1", 0)) as free:
            command = "shapechat", "demo", "--port", free.getsockname()[1], *arguments
        with running(*command, ready="Running on local URL:", env=env) as started:
            yield started

    return start


@pytest.fixture(scope="module")
def url(browser, service, demo):
    with (
        serving_in_background(service, ServerSettings()) as addresses,
        demo("--server", addresses.grpc) as (_, url),
    ):
        yield url


@pytest.fixture(scope="module")
def browser(need):
    chromium = need(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium")
    with sync_playwright() as playwright:
        launch = playwright.chromium.launch
        with closing(launch(executable_path=chromium, args=["--enable-unsafe-swiftshader"])) as it:
            yield it


@pytest.fixture
def visit(browser):
    """Open a page as a new visitor. Requests for other hosts are blocked, and fail the test."""
    visitors = []

    def open_page(url, width=1000):
        visitors.append(Visitor(browser, url, width))
        return visitors[-1]

    yield open_page
    for visitor in visitors:
        visitor.page.close()
    assert [fault for visitor in visitors for fault in visitor.faults] == []


class Visitor:
    def __init__(self, browser, url, width):
        self.page = page = browser.new_page(viewport={"width": width, "height": 720})
        self.faults = []
        page.set_default_timeout(PATIENCE)
        page.route(lambda target: not target.startswith((url, "blob:", "data:")), self._block)
        page.on("pageerror", lambda error: self.faults.append(error))
        page.goto(url)
        expect(self["#header [role=status]"]).not_to_be_empty()

    def _block(self, route):
        self.faults.append(route.request.url)
        route.abort()

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def pick(self, example):
        self.button(example).click()
        expect(self["#facts h2"]).to_have_text(f"{example.lower()}.ply")

    def upload(self, files):
        expect(self["#files"]).to_contain_text("Click to Upload")
        self["#files input[type=file]"].set_input_files(
            [{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()]
        )

    def type(self, question):
        box = self["#question textarea, #question input"]
        box.fill(question)
        box.press("Enter")

    def reply(self, number):
        """That reply, counting from 1, once it has ended."""
        reply = self[".reply"].nth(number - 1)
        expect(reply).to_have_attribute("aria-busy", "false")
        return reply

    def sees(self, test):
        """Wait until the viewer's pixels [h, w, 3] pass `test`. It has been known to stay blank."""
        for _ in range(120):
            picture = Image.open(io.BytesIO(self["#viewer canvas"].screenshot())).convert("RGB")
            # The legend lies over the foot of the viewer.
            if test(np.asarray(picture, int)[:-70]):
                return
            self.page.wait_for_timeout(500)
        pytest.fail(f"the viewer never passed {test.__name__}")
