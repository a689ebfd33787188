"""One visitor's object, and their conversation about it."""

import json
import re
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from typing import Any

from ..serve import Candidate, Client, Delta, Handle, Part, Reply
from ..serve.errors import HandleExpiredError, RequestError, ServerError
from ..shapes import Upload
from .backend import Backend
from .scene import Scene, patches_scene, points_scene

OBJECT, POINTS, PATCHES = VIEWS = "Object", "Points", "Patches"
_RETRY_TEMPERATURE = 0.7


@dataclass
class Turn:
    question: str
    with_reasoning: bool = True
    sampled: bool = False
    reasoning: str = ""
    answer: str = ""
    #: The whole reply, unless it is still being written or there is a `problem`.
    reply: Reply | None = None
    problem: str = ""

    @property
    def running(self) -> bool:
        return self.reply is None and not self.problem

    @property
    def parts(self) -> list[Part]:
        """Those that the reply speaks of."""
        text = f"{self.reasoning}\n{self.answer}"
        found = self.reply.parts if self.reply else []
        return [p for p in found if re.search(rf"\b{re.escape(p.name)}s?\b", text, re.IGNORECASE)]

    def stop(self) -> None:
        if self.running:
            self.problem = "Stopped."


class Conversation:
    """About one object, standing one way up. Raises `ShapeError` if it cannot be read."""

    def __init__(self, backend: Backend, upload: Upload, up: str | None = None) -> None:
        self._backend, self.upload, self.up = backend, upload, up
        self._scenes = {OBJECT: Scene(upload, up)}
        self._handle: Handle | None = None
        self.cloud = self._scenes[OBJECT].cloud
        #: The model's own choice, once it has made one that is not the file's.
        self.chosen_up: str | None = None
        self.tags: list[str] = []
        self.turns: list[Turn] = []
        #: None until the first reply.
        self.candidates: list[Candidate] | None = None

    @property
    def answered(self) -> list[Turn]:
        return [turn for turn in self.turns if turn.reply]

    @property
    def parts(self) -> list[Part]:
        """Those that the latest reply speaks of."""
        return [part for turn in self.answered[-1:] for part in turn.parts]

    def scene(self, view: str) -> Scene:
        if view not in self._scenes:
            draw = patches_scene if view == PATCHES else points_scene
            self._scenes[view] = draw(self.upload, self.up or self.chosen_up, self._backend.info)
        return self._scenes[view]

    def ask(self, question: str, *, reasoning: bool, sampled: bool = False) -> Generator[None]:
        """Add a turn in place of any that is running, and yield whenever it has grown."""
        self.stop()
        options = {
            "history": [(turn.question, turn.answer) for turn in self.answered if turn.answer],
            "reasoning": reasoning,
            "temperature": _RETRY_TEMPERATURE if sampled else 0.0,
        }
        self.turns.append(turn := Turn(question, reasoning, sampled))
        try:
            yield
            while self._backend.loading and turn.running:
                time.sleep(0.1)
            if turn.running:
                yield from self._write(turn, options)
        except (RequestError, ServerError) as error:
            turn.problem = str(error)
        finally:
            turn.stop()

    def retry(self, *, reasoning: bool) -> Generator[None]:
        """Replace the last turn. Where greedy decoding would only repeat itself, sample."""
        if self.turns:
            self.stop()
            last = self.turns.pop()
            repeat = last.reply is not None and last.with_reasoning == reasoning
            yield from self.ask(last.question, reasoning=reasoning, sampled=repeat)

    def stop(self) -> None:
        for turn in self.turns:
            turn.stop()

    def clear(self) -> None:
        self.stop()
        self.turns = []

    def to_json(self) -> str:
        turns = [
            {"question": turn.question, "sampled": turn.sampled}
            | (
                asdict(turn.reply)
                if turn.reply
                else {"answer": turn.answer, "reasoning": turn.reasoning, "finish_reason": None}
            )
            for turn in self.turns
        ]
        summary = {key: value for key, value in self.cloud.summary().items() if key != "sampled"}
        document = {"file": self.upload.name, "object": summary, "turns": turns}
        return json.dumps(document, indent=2, ensure_ascii=False)

    def _write(self, turn: Turn, options: dict[str, Any]) -> Iterator[None]:
        with closing(self._stream(self._backend.client, turn.question, options)) as events:
            for event in events:
                if not turn.running:
                    return
                if isinstance(event, Delta):
                    setattr(turn, event.part, getattr(turn, event.part) + event.text)
                    yield
                else:
                    if event.up not in ("", self.cloud.up, self.chosen_up):
                        self._scenes = {OBJECT: Scene(self.upload, event.up)}
                        self.cloud, self.chosen_up = self._scenes[OBJECT].cloud, event.up
                    turn.reply, self.candidates, self.tags = event, event.candidates, event.tags

    def _stream(
        self, client: Client, question: str, options: dict[str, Any]
    ) -> Generator[Delta | Reply]:
        """The file travels once, and again only if the server has forgotten it."""
        if self._handle:
            with suppress(HandleExpiredError):
                yield from client.stream(self._handle, question, **options)
                return
        self._handle = client.upload(self.upload, up=self.up)
        yield from client.stream(self._handle, question, **options)


@dataclass
class Visit:
    conversation: Conversation | None = None
    view: str = OBJECT

    def begin(self, conversation: Conversation) -> None:
        """An answer about the last object must not go on under the next one."""
        if self.conversation:
            self.conversation.stop()
        self.conversation = conversation
