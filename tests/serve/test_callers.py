"""No caller can hurt another."""

import asyncio
import json
import os
import shutil
import socket
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict
from functools import partial
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
from shapechat.cli.main import main
from shapechat.geometry.grasps import find_grasps
from shapechat.geometry.measurements import measure
from shapechat.geometry.parts.pieces import find_pieces
from shapechat.geometry.rehearsal import rehearse
from shapechat.serve import Client, Delta, Options, RequestError, ServerError, perception
from shapechat.serve import shapechat_pb2 as pb
from shapechat.serve.api import gate
from shapechat.serve.chat import ChatService
from shapechat.serve.server import ServerSettings, serving_in_background
from shapechat.serve.shapechat_pb2_grpc import ShapeChatStub
from shapechat.shapes import Upload, load_cloud
from shapechat.shapes.render.views import render_views
from shapechat.shapes.workers import Workers

SHORT = {"max_tokens": 4}
HEAD = b"POST /v1/embeddings HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n"


@pytest.fixture(scope="module")
def service(tiny_model, tiny_decoder, tmp_path_factory):
    """Its text encoder reads 100 tokens."""
    root = tmp_path_factory.mktemp("brief")
    for source, file, change in [
        (tiny_decoder, "tokenizer_config.json", lambda c: c.update(model_max_length=100)),
        (
            tiny_model,
            "config.json",
            lambda c: c["tower_config"].update(text_encoder=str(root / "0")),
        ),
    ]:
        path = shutil.copytree(source, root / str(len(list(root.iterdir())))) / file
        change(config := json.loads(path.read_text()))
        path.write_text(json.dumps(config))
    with closing(ChatService(root / "1", engine="local", dtype="float32")) as service:
        yield service


@pytest.fixture
def start(service):
    with ExitStack() as stack:

        def serve(**settings):
            settings = ServerSettings(http_port=0, drain_seconds=1, **settings)
            at = stack.enter_context(serving_in_background(service, settings))
            channel = stack.enter_context(grpc.insecure_channel(at.grpc))

            def connect(sent):
                port = int(at.http.rpartition(":")[2])
                peer = stack.enter_context(socket.create_connection(("127.0.0.1", port), 60))
                peer.sendall(sent)
                return peer

            client = stack.enter_context(Client(at.grpc, timeout=60))
            return SimpleNamespace(**at._asdict(), client=client, channel=channel, connect=connect)

        yield serve


def pending(server):
    with urllib.request.urlopen(f"{server.http}/metrics") as response:
        return float(response.read().partition(b"\nshapechat_pending_calls")[2].split()[0])


@contextmanager
def stalled_calls(server, count):
    """Uploads that send one byte, and questions that send nothing."""
    over, stub = threading.Event(), ShapeChatStub(server.channel)

    def pieces(*sent):
        yield from sent
        over.wait(60)

    ask = server.channel.stream_unary("/shapechat.v1.ShapeChat/Ask")
    first = pb.UploadPiece(name="a.ply", data=b"p")
    try:
        yield [*(stub.Upload.future(pieces(first)) for _ in range(count)), ask.future(pieces())]
    finally:
        over.set()


def test_slow_senders_hold_no_place(start, meshes):
    server = start(max_pending=2)
    for sent in [b"P", HEAD % 99 + b"{"] * 30:
        server.connect(sent)
    with stalled_calls(server, 20):
        assert server.client.ask(meshes / "mug.ply", "What?", **SHORT).answer
        assert pending(server) == 0


def test_slow_senders_time_out(start, caplog):
    server = start(patience=0.5)
    silent, unfinished = server.connect(b""), server.connect(b"POST /v1/emb")
    short, trickling = (server.connect(HEAD % 9999 + b"{") for _ in range(2))
    with stalled_calls(server, 1) as calls:
        with pytest.raises(ConnectionError):
            for _ in range(999):
                time.sleep(0.05)
                trickling.sendall(b" ")
        assert {call.exception(60).details() for call in calls} == {
            "The request arrived too slowly."
        }
    assert short.makefile("rb").read().startswith(b"HTTP/1.1 408")
    for peer in silent, unfinished:
        with suppress(ConnectionResetError):
            assert peer.recv(1) == b""
    assert not caplog.records


def test_a_steady_sender_may_outlast_the_patience(start):
    peer = start(patience=1).connect(HEAD % (15 * 2**14 + 14))
    for _ in range(15):
        time.sleep(0.1)
        peer.sendall(b" " * 2**14)
    peer.sendall(b'{"input": "a"}')
    assert peer.recv(12) == b"HTTP/1.1 200"


def test_a_caller_who_stops_reading_loses_its_place(
    start, service, about, meshes, monkeypatch, eventually
):
    server, ended = start(patience=0.5), []

    async def endless(*_):
        try:
            while True:
                await asyncio.sleep(0)
                yield Delta("answer", "x" * 2**18)
        finally:
            ended.append(True)

    monkeypatch.setattr(service, "stream", endless)
    next(events := server.client.stream(meshes / "mug.ply", "What?"))
    body = json.dumps({"messages": about(meshes / "mug.ply", "What?"), "stream": True}).encode()
    server.connect(HEAD.replace(b"embeddings", b"chat/completions") % len(body) + body)
    eventually(lambda: len(ended) == 2 and pending(server) == 0)
    with pytest.raises((ServerError, RequestError), match=r"too slowly"):
        list(events)


def test_sizes_are_checked_before_a_request_is_read_or_parsed(start, monkeypatch):
    server = start()
    assert server.connect(HEAD % 2**30).recv(12) == b"HTTP/1.1 400"
    ask = server.channel.unary_unary("/shapechat.v1.ShapeChat/Ask")
    nested = pb.ChatRequest(
        shape={"file": {"side_files": dict.fromkeys(map(str, range(40_000)), b"")}}
    )
    for raw, cause in [
        (b"\x1a\x00" * 2**22, "100,000 values"),
        (nested.SerializeToString(), "100,000 values"),
        (b"\x0a\xff", "not a valid ChatRequest"),
    ]:
        with pytest.raises(grpc.RpcError, match=cause):
            ask(raw)

    monkeypatch.setattr(gate, "_RESERVED_BYTES", gate._MAX_HELD_BYTES)
    with pytest.raises(ServerError, match="too much at once"):
        server.client.upload(np.zeros((2**17, 3)))
    assert server.client.info()


def test_long_labels_let_others_by_and_stop_with_their_caller(
    start, service, meshes, monkeypatch, eventually
):
    server, mug, read = start(), meshes / "mug.ply", []
    encoder = type(service.perception._observer._text_encoder)
    embed = encoder.__call__
    monkeypatch.setattr(
        encoder, "__call__", lambda *both: time.sleep(0.1) or read.extend(both[1]) or embed(*both)
    )
    labels = [f"{number} {'long ' * 20}" for number in range(2048)]
    shape = pb.Shape(handle=server.client.upload(mug).id)
    request = pb.ChatRequest(shape=shape, question="What?", labels=labels)
    call = ShapeChatStub(server.channel).Ask.future(request)
    eventually(lambda: read)
    assert server.client.ask(mug, "What?", labels=["cup"], **SHORT).candidates
    assert not call.done() and call.cancel()
    eventually(lambda: not any("shapechat-call" in each.name for each in threading.enumerate()))
    assert len(read) < len(labels)


def test_no_text_is_cut_silently(start, meshes):
    client, mug, long = start().client, meshes / "mug.ply", "word " * 100
    for what, call in {
        "A text": partial(client.embed, texts=["a", long]),
        "A label": partial(client.describe, mug, labels=["a", long]),
        "The hint": partial(client.describe, mug, hint=long),
    }.items():
        with pytest.raises(RequestError, match=f"{what} is longer than this model can read"):
            call()
    first, second = client.embed(texts=[long[:150] + end for end in "ab"])
    assert first.tolist() != second.tolist()


def test_a_hint_is_embedded_once(service, meshes, monkeypatch):
    read, observer = [], service.perception._observer
    sentences = observer._sentences
    monkeypatch.setattr(
        observer, "_sentences", lambda texts: read.extend(texts) or sentences(texts)
    )
    monkeypatch.setattr(service.perception, "_briefs", True)
    asyncio.run(service.ask(meshes / "mug.ply", "What?", Options(hint="a cup", **SHORT)))
    assert read == ["a cup"]


def test_a_file_that_crashes_its_reader_costs_one_request(start, meshes, monkeypatch):
    class Crash:
        """Aborts the process that unpickles it."""

        def __reduce__(self):
            return os.abort, ()

        def __call__(self):
            raise AssertionError("the file was read in the server's own process")

    client, mug = start().client, meshes / "mug.ply"
    before = client.ask(mug, "What?", **SHORT)
    with monkeypatch.context() as patch:
        patch.setattr(perception, "digest_and_cloud", Crash())
        with pytest.raises(RequestError, match=r"^Cannot read a\.ply: it crashed its reader\.$"):
            client.describe(Upload("a.ply", b"x"))
    assert client.ask(mug, "What?", gripper=0.07, **SHORT) == before


def test_files_that_stand_for_far_more_than_they_hold_are_refused(start, bombs):
    client = start().client
    for bomb, cause in zip(bombs, ["times its own size", "holds no data"], strict=True):
        with pytest.raises(RequestError, match=cause):
            client.upload(bomb)


def test_a_ready_worker_has_nothing_left_to_compile(meshes):
    count = """sum(
        len(each.signatures) for each in __import__("gc").get_objects()
        if type(each).__name__ == "CPUDispatcher"
    )"""
    thaw = partial(eval, f"__import__('gc').unfreeze() or {count}")
    with closing(Workers(1)) as workers:
        workers.preparation = rehearse
        before = workers.call("", thaw)
        scan = load_cloud(meshes / "mug.ply", 5000).points
        for source in meshes / "dresser.ply", meshes / "mug.ply", scan:
            cloud = load_cloud(source, 256, units="cm" if source is scan else "m", scene=True)
            for work in (
                render_views,
                measure,
                partial(find_grasps, center_of_mass=None, handles=[]),
            ):
                workers.call("", partial(work, cloud))
            if source is not scan:
                workers.call("", partial(find_pieces, cloud.scene, cloud.rotation))
        assert workers.call("", thaw) == before > 0


def test_a_client_is_back_as_soon_as_its_server_is(service, eventually):
    """gRPC's own backoff would leave over five seconds between attempts, from the fifth on."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        client = Client(f"127.0.0.1:{port}")
        listener.settimeout(5)
        with ThreadPoolExecutor() as pool:
            refusing = pool.submit(lambda: [listener.accept()[0].close() for _ in range(9)])
            while not refusing.done():
                with pytest.raises(ServerError):
                    client.info()
                time.sleep(0.05)
            refusing.result()

    def answers():
        with suppress(ServerError):
            return client.info()

    with client, serving_in_background(service, ServerSettings(grpc_port=port)):
        eventually(answers)


def test_only_the_allowed_origins_may_call_from_a_browser(start):
    def allowed(server, origin):
        headers = {
            "Origin": origin,
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization, x-stainless-os",
        }
        url = f"{server.http}/v1/chat/completions"
        with suppress(urllib.error.HTTPError):
            urllib.request.urlopen(urllib.request.Request(url, None, headers, method="OPTIONS"))
            models = urllib.request.Request(f"{server.http}/v1/models", None, {"Origin": origin})
            return urllib.request.urlopen(models).headers["Access-Control-Allow-Origin"]

    page = "http://localhost:5173"
    server = start(allow_origin=[page])
    assert allowed(server, page) == page
    assert allowed(server, "http://localhost:5174") is allowed(start(), page) is None


def test_ask_and_describe_use_a_running_server(start, meshes, capsys):
    server, mug = start(), meshes / "mug.ply"
    flags = ["--server", server.grpc, "--units", "m", "--labels", "cup,cat", "--json"]
    options = {"units": "m", "labels": ["cup", "cat"]}
    assert main(["ask", str(mug), "What?", "--max-tokens", "4", *flags]) == 0
    assert json.loads(capsys.readouterr().out) == asdict(
        server.client.ask(mug, "What?", **options, **SHORT)
    )
    assert main(["describe", str(mug), *flags]) == 0
    assert json.loads(capsys.readouterr().out) == asdict(server.client.describe(mug, **options))
