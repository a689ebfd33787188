"""The real `openai` client against a server that misbehaves."""

import asyncio
import json
import socket
import threading
from types import SimpleNamespace

import pytest
from shapechat.corpus import endpoint as module
from shapechat.corpus.endpoint import Endpoint, EndpointError, say
from shapechat.corpus.replies import Failure, Form

from .helpers import SILENCE, mock_endpoint, refusal


class Count(Form):
    count: int


@pytest.fixture
def mock():
    with mock_endpoint(lambda _: {"count": 1}) as server:
        yield server


@pytest.fixture
def ask(mock, tmp_path):
    def ask(count=1, **settings):
        endpoint = Endpoint(settings.pop("url", mock.url), "m", tmp_path / "cache", **settings)
        replies = {}
        requests = ((n, [say("user", str(n))]) for n in range(count))
        endpoint.ask_all(requests, Count, replies.__setitem__)
        return [replies[n] for n in range(count)]

    return ask


@pytest.fixture
def waits(monkeypatch):
    """The pauses between requests, on a clock that only they move."""
    taken = []

    async def sleep(seconds):
        taken.append(seconds)

    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: sum(taken)))
    monkeypatch.setattr(module, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": sleep}))
    return taken


@pytest.mark.parametrize(
    "text",
    [
        'Sure! {like this}\n```json\n{"Count": 2}\n```',
        '<think>Perhaps {"count": 9}.</think>{"count": 2, "note": "a\nb"}',
        'Not {"count": 9} but {"count": "2"}',
    ],
)
def test_json_is_found_among_other_words(text):
    assert Count.from_reply(text).count == 2


def test_unfinished_reasoning_is_not_an_answer():
    with pytest.raises(ValueError, match="no JSON"):
        Count.from_reply('<think>Perhaps {"count": 9}, or')


def test_trouble_is_retried_and_a_good_reply_is_paid_for_once(mock, ask):
    mock.script = [refusal(429, Retry_After="0.01"), refusal(503, Retry_After="0.01"), "junk"]
    assert ask() == ask() == [Count(count=1)]
    assert len(mock.requests) == 4
    assert "no JSON object" in mock.requests[-1]["messages"][-1]["content"]


def test_a_time_out_is_retried_and_then_counted(mock, ask):
    mock.script = [SILENCE, SILENCE]
    (failure,) = ask(timeout=0.2, retries=1)
    assert failure == Failure("unanswered", "the endpoint gave no reply within 0.2 seconds")


@pytest.mark.parametrize(
    "junk",
    [
        "",
        '{"count": "many"}',
        '{"count": 1',
        (200, {}, "{}"),
        (200, {}, '{"choices": [{"message": null}]}'),
        (200, {}, "<html>"),
        (200, {"Content-Type": "text/html"}, "<html>"),
        refusal(400, "Too long."),
    ],
)
def test_junk_is_a_failure_and_is_not_cached(mock, ask, junk):
    mock.script = [junk, junk]
    assert isinstance(ask()[0], Failure)
    mock.script = []
    assert ask() == [Count(count=1)]


def test_requests_run_side_by_side(mock, ask):
    together = threading.Barrier(3, timeout=100)
    mock.reply = lambda _: {"count": together.wait()}
    assert sorted(reply.count for reply in ask(3, concurrency=3)) == [0, 1, 2]


def test_a_rate_is_kept(ask, waits):
    ask(3, per_minute=30)
    assert waits == [2, 2]


def test_retry_after_holds_back_other_requests(mock, ask, waits):
    mock.script = [refusal(429, Retry_After="7")]
    first, second = ask(2, concurrency=1, retries=0)
    assert "429" in first.cause and second == Count(count=1)
    assert waits == [7]


def test_settings_that_an_endpoint_refuses_are_dropped(mock, ask):
    mock.script = [
        refusal(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        refusal(400, "Unsupported value: 'temperature'."),
        refusal(422, "Unexpected field response_format."),
    ]
    assert ask(2, concurrency=1) == [Count(count=1)] * 2
    assert len(mock.requests) == 5
    assert set(mock.requests[-1]) == {"model", "messages", "max_completion_tokens"}


@pytest.mark.parametrize(
    ("answer", "sent"),
    [
        (refusal(401, "Bad key s3cret."), 1),
        (refusal(429, Retry_After="9999"), 1),
        (refusal(500), 8),
    ],
)
def test_a_hopeless_run_stops(mock, ask, answer, sent):
    mock.reply = lambda _: answer
    with pytest.raises(EndpointError, match=f"status {answer[0]}") as error:
        ask(50, key="s3cret", concurrency=1, retries=0)
    assert "s3cret" not in str(error.value)
    assert len(mock.requests) == sent


def test_a_server_that_is_not_there(ask):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(EndpointError, match="cannot be reached"):
            ask(url=f"http://127.0.0.1:{deaf.getsockname()[1]}/v1", retries=0)
    with pytest.raises(EndpointError, match="must be a URL"):
        ask(url="")


def cut_short(text):
    choice = {"message": {"content": text}, "finish_reason": "length"}
    return 200, {}, json.dumps({"choices": [choice]})


@pytest.mark.parametrize("text", [None, "<think>Perhaps {count} is", "Let me see"])
def test_reasoning_that_meets_the_cap_stops_the_run_at_once(mock, ask, text):
    mock.reply = lambda _: cut_short(text)
    with pytest.raises(EndpointError, match="--reply-tokens"):
        ask(20, concurrency=1)
    assert len(mock.requests) == 1


def test_a_reply_that_is_cut_short_is_paid_for_once(mock, ask):
    mock.script = [cut_short('{"count": 11111')]
    first, second = ask(2, concurrency=1)
    assert "cut short" in first.cause and second.count == 1 and len(mock.requests) == 2
