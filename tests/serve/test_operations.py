"""What whoever runs a server relies on."""

import asyncio
import json
import shutil
import socket
import ssl
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import openai
import psutil
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from shapechat.serve import AuthenticationError, BusyError, Client, ServerError, chat
from shapechat.serve.api.gate import Gate
from shapechat.serve.chat import ChatService
from shapechat.serve.engines.local.llama_step import LlamaStep
from shapechat.serve.server import ServerSettings, serving_in_background

SHORT = {"max_tokens": 4}


def get(url, **settings):
    try:
        with urllib.request.urlopen(url, **settings) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, ""


def healthy(addresses):
    """What gRPC's check and HTTP's each say."""
    with grpc.insecure_channel(addresses.grpc) as channel:
        status = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status
    return status == health_pb2.HealthCheckResponse.SERVING, get(f"{addresses.http}/health")[
        0
    ] == 200


@pytest.fixture
def service(tiny_model):
    with closing(ChatService(tiny_model, engine="local", dtype="float32")) as service:
        yield service


@pytest.fixture
def slow(monkeypatch):
    """Stretch each step, so that a long reply is certainly still under way."""
    step = LlamaStep.__call__
    monkeypatch.setattr(LlamaStep, "__call__", lambda *both: time.sleep(0.3) or step(*both))


def test_health_reflection_and_metrics(server, meshes):
    server.client.ask(meshes / "mug.ply", "A secret question?", **SHORT)
    assert healthy(server) == (True, True)
    with grpc.insecure_channel(server.grpc) as channel:
        reflected = ProtoReflectionDescriptorDatabase(channel)
        assert "shapechat.v1.ShapeChat" in reflected.get_services()
        assert reflected.FindFileContainingSymbol("shapechat.v1.ChatRequest").package
    metrics = get(f"{server.http}/metrics")[1]
    assert 'shapechat_calls_total{interface="grpc",outcome="ok"}' in metrics
    assert 'shapechat_tokens_total{kind="completion"}' in metrics


def test_a_key_and_tls_guard_both_interfaces(serve, meshes, tmp_path):
    authority, trusted, both = trustme.CA(), tmp_path / "ca.pem", tmp_path / "server.pem"
    authority.cert_pem.write_to_path(trusted)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(both)
    context, mug = ssl.create_default_context(cafile=trusted), meshes / "mug.ply"
    flags, env = ["--tls-cert", both, "--tls-key", both], {"SHAPECHAT_API_KEY": "right"}
    with serve("local", *flags, env=env, api_key="right", tls=trusted) as server:

        def models(key):
            http = openai.DefaultHttpxClient(verify=context)
            with openai.OpenAI(base_url=f"{server.http}/v1", api_key=key, http_client=http) as api:
                return api.models.list().data

        assert server.client.ask(mug, "What?", **SHORT).token_ids and models("right")
        for key in None, "wrong":
            with Client(server.grpc, api_key=key, tls=trusted) as client:
                for call in (
                    client.info,
                    lambda c=client: c.upload(mug),
                    lambda c=client: c.ask(mug, "?"),
                ):
                    with pytest.raises(AuthenticationError):
                        call()
        with pytest.raises(openai.AuthenticationError):
            models("wrong")
        assert get(f"{server.http}/metrics", context=context)[0] == 401
        assert get(f"{server.http}/health", context=context)[0] == 200
        with Client(server.grpc, api_key="right") as plain, pytest.raises(ServerError):
            plain.info()


@pytest.mark.parametrize("leaving", ["cancel", "deadline", "http", "http stream"])
def test_a_full_queue_refuses_and_a_caller_who_leaves_frees_it(
    service, slow, about, meshes, leaving, eventually
):
    mug, running = meshes / "mug.ply", service.engine._scheduler.running
    with (
        serving_in_background(service, ServerSettings(http_port=0, max_pending=1)) as addresses,
        Client(addresses.grpc) as client,
        Client(addresses.grpc, timeout=3) as hasty,
        openai.OpenAI(base_url=f"{addresses.http}/v1", api_key="-", max_retries=0) as api,
        ThreadPoolExecutor() as pool,
    ):
        client.ask(mug, "What?", max_tokens=1)
        eventually(lambda: not running)
        request = {"model": "x", "messages": about(mug, "What?")}
        if leaving == "cancel":
            next(call := client.stream(mug, "What?"))
        elif leaving == "http stream":
            call = api.chat.completions.create(**request, stream=True)
        elif leaving == "deadline":
            call = pool.submit(hasty.ask, mug, "What?")
        else:
            call = pool.submit(api.chat.completions.create, **request, timeout=3)
        eventually(lambda: running)
        job = running[0]
        with pytest.raises(BusyError):
            client.ask(mug, "What?")
        with pytest.raises(openai.RateLimitError):
            api.chat.completions.create(**request)
        if hasattr(call, "close"):
            call.close()
        else:
            assert isinstance(call.exception(), ServerError | openai.APITimeoutError)
        eventually(lambda: not running)
        assert len(job.ids) < job.capacity
        assert client.ask(mug, "What?", max_tokens=1).token_ids


def test_sigterm_lets_calls_finish(serve, about, meshes):
    mug = meshes / "mug.ply"
    with (
        serve("local", "--patience", 3) as server,
        openai.OpenAI(base_url=f"{server.http}/v1", api_key="-") as api,
        socket.create_connection(("127.0.0.1", int(server.http.rpartition(":")[2]))) as stalled,
        Client(server.grpc, timeout=0.3) as hasty,
    ):
        workers = psutil.Process(server.process.pid).children()
        with pytest.raises(ServerError, match="No reply within"):
            hasty.ask(mug, "What?", labels=[f"{n} {'long ' * 400}" for n in range(2048)])
        stalled.sendall(b"POST /v1/embeddings HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{")
        next(events := server.client.stream(mug, "What?"))
        chunks = api.chat.completions.create(model="x", messages=about(mug, "Why?"), stream=True)
        server.process.terminate()
        assert (
            list(events)[-1].finish_reason == list(chunks)[-1].choices[0].finish_reason == "length"
        )
        assert server.process.wait(60) == 0
        assert workers and not any(worker.is_running() for worker in workers)


def test_a_dead_local_engine_fails_its_calls_and_health_checks(
    service, slow, meshes, monkeypatch, eventually
):
    with (
        serving_in_background(service, ServerSettings(http_port=0)) as addresses,
        Client(addresses.grpc, timeout=60) as client,
    ):
        next(events := client.stream(meshes / "mug.ply", "What?"))
        monkeypatch.setattr(LlamaStep, "__call__", None)
        assert_dead(addresses, client, events, meshes, eventually)


def test_a_dead_vllm_engine_fails_its_calls_and_health_checks(serve, meshes, eventually):
    with serve("vllm") as server:
        workers = psutil.Process(server.process.pid).children(recursive=True)
        next(events := server.client.stream(meshes / "mug.ply", "What?"))
        for worker in workers:
            worker.kill()
        assert_dead(server, server.client, events, meshes, eventually)


def assert_dead(addresses, client, events, meshes, eventually):
    with pytest.raises(ServerError, match="engine has stopped"):
        list(events)
    with pytest.raises(ServerError, match="engine has stopped"):
        client.ask(meshes / "mug.ply", "What?")
    eventually(lambda: healthy(addresses) == (False, False))


@pytest.mark.parametrize("part", ["engine", "perception"])
def test_a_stuck_server_is_unhealthy_until_it_moves(service, meshes, monkeypatch, eventually, part):
    free = threading.Event()
    owner, name = (service.engine._scheduler, "step")
    if part == "perception":
        owner, name = service.perception._tower, "perceive"
    work = getattr(owner, name)
    with (
        serving_in_background(service, ServerSettings(http_port=0)) as addresses,
        Client(addresses.grpc) as client,
        ThreadPoolExecutor() as pool,
    ):
        monkeypatch.setattr(chat, "_STUCK_SECONDS", 0.2)
        monkeypatch.setattr(owner, name, lambda *a, **k: free.wait(90) and work(*a, **k))
        call = pool.submit(client.ask, meshes / "mug.ply", "What?", **SHORT)
        eventually(lambda: healthy(addresses) == (False, False))
        assert part in service.trouble.lower()
        free.set()
        assert call.result().answer
        eventually(lambda: healthy(addresses) == (True, True))


def test_a_model_that_cannot_be_loaded_is_named(tiny_model, tmp_path, caplog):
    model = shutil.copytree(tiny_model, tmp_path / "model")
    config = json.loads((model / "config.json").read_text())
    config["tower_config"]["text_encoder"] = absent = str(tmp_path / "absent")
    (model / "config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match=f"{absent} is not a folder") as failure:
        ChatService(model, engine="local")
    with pytest.raises(ServerError, match=absent), Gate(None, 1, 1).admit("grpc", ""):
        raise failure.value
    assert absent in caplog.text


def test_a_fault_is_logged_without_the_users_words(service, meshes, monkeypatch, caplog):
    async def fail(*_):
        await asyncio.sleep(0)
        raise KeyError("private".upper())

    monkeypatch.setattr(service, "embed", fail)
    with (
        serving_in_background(service, ServerSettings()) as addresses,
        Client(addresses.grpc) as client,
        pytest.raises(ServerError, match="KeyError"),
    ):
        client.embed(texts=["x"])
    assert "KeyError" in caplog.text and "PRIVATE" not in caplog.text
