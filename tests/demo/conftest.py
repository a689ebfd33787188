"""A tiny model behind a real server with a key and TLS, the demo as a user starts it, and tabs."""

import asyncio
import io
import json
import socket
import threading
from contextlib import ExitStack, aclosing, closing, contextmanager
from dataclasses import replace

import numpy as np
import pytest
import trustme
from PIL import Image
from playwright.sync_api import expect
from shapechat.model.checkpoint import DEFAULT_MODEL, load_tower, read_config
from shapechat.serve import Delta, Reply
from shapechat.serve.chat import ChatService
from shapechat.serve.server import ServerSettings, serving_in_background

KEY = "open sesame"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture(scope="module")
def service(tiny_model):
    """It has the packaged piece head, so that it finds real parts."""
    with closing(ChatService(tiny_model, engine="local", dtype="float32", warm=False)) as service:
        packaged = load_tower(DEFAULT_MODEL, read_config(DEFAULT_MODEL))
        service.perception._tower.piece_head = packaged.piece_head
        yield service


@pytest.fixture
def calls(service, monkeypatch):
    """Lists the options of each question that reaches the server, which answers with the question.

    One that starts "Echo" comes back as its own reasoning, and that goes on until the call is
    cancelled, which sets `calls.cancelled`. "Hang" stops the whole server until `calls.freed`.
    """

    class Calls(list):
        cancelled, freed = threading.Event(), threading.Event()

    seen, stream = Calls(), service.stream

    async def recorded(source, question, options):
        seen.append(options)
        if question == "Hang":
            seen.freed.wait()
        if question.startswith("Echo"):
            try:
                yield Delta("reasoning", question)
                while True:
                    await asyncio.sleep(0.1)
                    yield Delta("reasoning", " .")
            finally:
                seen.cancelled.set()
        async with aclosing(stream(source, question, replace(options, max_tokens=1))) as events:
            (reply,) = [event async for event in events if isinstance(event, Reply)]
        said = {"reasoning": "One.\nTwo.\nThree." * options.reasoning, "answer": f"Re: {question}"}
        for part, text in said.items():
            yield Delta(part, text)
        yield replace(reply, **said, finish_reason="stop")

    monkeypatch.setattr(service, "stream", recorded)
    yield seen
    seen.freed.set()


class Server(ExitStack):
    """Stops with `close`, and starts again at the same address."""

    def __init__(self, service, folder):
        super().__init__()
        authority, self.trusted, pem = trustme.CA(), folder / "ca.pem", folder / "server.pem"
        authority.cert_pem.write_to_path(self.trusted)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
        settings = ServerSettings(
            grpc_port=free_port(), api_key=KEY, tls_cert=pem, tls_key=pem, drain_seconds=1
        )
        self.start = lambda: self.enter_context(serving_in_background(service, settings))
        self.address = self.start().grpc


@pytest.fixture(scope="module")
def server(service, tmp_path_factory):
    with Server(service, tmp_path_factory.mktemp("tls")) as server:
        yield server


@pytest.fixture(scope="module")
def demo(running, server):
    """Start one, by default on `server`."""

    @contextmanager
    def start(*arguments, port=None, env=None):
        arguments = arguments or ("--server", server.address, "--tls", server.trusted)
        command = "shapechat", "demo", "--port", port or free_port(), *arguments
        env = {"SHAPECHAT_API_KEY": KEY} | (env or {})
        with running(*command, ready="Running on local URL:", env=env) as started:
            yield started

    return start


@pytest.fixture(scope="module")
def url(demo):
    with demo() as (_, url):
        yield url


@pytest.fixture
def visit(open_page, calls):
    return lambda url, width=1000: Visitor(open_page(url, width))


class Visitor:
    def __init__(self, page):
        self.page = page
        expect(self["#status"]).not_to_be_empty()

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def has(self, name):
        expect(self["#file h2"]).to_have_text(name)
        expect(self["#measurements"]).to_be_attached()

    def pick(self, example):
        self.button(example).click()
        self.has(f"{example.lower()}.ply")

    def drop(self, *paths, on="#stage"):
        """Files or folders from the disk, through the browser's own handling of a drag."""
        box, session = self[on].bounding_box(), self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for step in "dragEnter", "dragOver", "drop":
            session.send("Input.dispatchDragEvent", {"type": step, "data": data, **place})

    def type(self, question):
        self["#question"].fill(question)
        self["#question"].press("Enter")

    def reply(self, number):
        """That reply, counting from 1, once it has ended."""
        reply = self[".reply"].nth(number - 1)
        expect(reply).to_have_attribute("aria-busy", "false")
        return reply

    def saved(self, button):
        with self.page.expect_download() as download:
            self.button(button).click()
        return download.value.path().read_bytes()

    def exported(self):
        return json.loads(self.saved("Export"))

    def sees(self, test):
        """The viewer's pixels [h, w, 3], once they pass `test`."""
        for _ in range(200):
            picture = Image.open(io.BytesIO(self["#stage canvas"].screenshot())).convert("RGB")
            # Labels lie over its head and foot.
            if test(pixels := np.asarray(picture, int)[40:-40]):
                return pixels
            self.page.wait_for_timeout(200)
        pytest.fail(f"the viewer never passed {test.__name__}")
