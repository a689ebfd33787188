"""The questions and replies about one object."""

import re
import time
from dataclasses import asdict, dataclass
from typing import Any

from ..serve import Client, Delta, Reply, ServerError
from .backend import in_background
from .subject import Subject

_RETRY_TEMPERATURE = 0.7


@dataclass(eq=False)
class Turn:
    question: str
    with_reasoning: bool = True
    sampled: bool = False
    #: The turn that it retries. That one stays, and counts until this one has its reply.
    retries: "Turn | None" = None
    replaced: bool = False
    reasoning: str = ""
    answer: str = ""
    #: The whole reply, unless it is still being written or there is a `problem`.
    reply: Reply | None = None
    problem: str = ""
    client: Client | None = None

    @property
    def running(self) -> bool:
        return self.reply is None and not self.problem

    def mentions(self, part: str) -> bool:
        text = f"{self.reasoning}\n{self.answer}"
        return bool(re.search(rf"\b{re.escape(part)}s?\b", text, re.IGNORECASE))

    def stop(self) -> None:
        if self.running:
            self.problem = "Stopped."
            if self.client:
                self.client.close()

    def fields(self) -> dict[str, Any]:
        unfinished = {"answer": self.answer, "reasoning": self.reasoning, "finish_reason": None}
        own = {"question": self.question, "sampled": self.sampled, "replaced": self.replaced}
        return own | (asdict(self.reply) if self.reply else unfinished)


class Conversation:
    """It keeps no more of its object than an export needs, since it outlives that."""

    def __init__(self, subject: Subject) -> None:
        self.file, self._summary = subject.upload.name, subject.cloud.summary()
        self.turns: list[Turn] = []

    @property
    def answered(self) -> list[Turn]:
        return [turn for turn in self.turns if turn.reply and not turn.replaced]

    def ask(self, subject: Subject, turn: Turn) -> None:
        """Start a turn in place of any that is running, unless that has the same question."""
        if any(each.running and each.question == turn.question for each in self.turns):
            return
        self.stop()
        earlier = [each for each in self.answered if each.answer and each is not turn.retries]
        self.turns.append(turn)
        in_background(_write, subject, turn, [(each.question, each.answer) for each in earlier])

    def retry(self, subject: Subject, reasoning: bool) -> None:
        """Ask the last question again. Where greedy decoding would only repeat itself, sample."""
        if self.turns:
            self.stop()
            last = self.turns[-1]
            old = last if last.reply else last.retries
            repeat = old is not None and old.with_reasoning == reasoning
            self.ask(subject, Turn(last.question, reasoning, sampled=repeat, retries=old))

    def stop(self) -> None:
        for turn in self.turns:
            turn.stop()

    def fields(self) -> dict[str, Any]:
        summary = {key: value for key, value in self._summary.items() if key != "sampled"}
        return {"file": self.file, "object": summary, "turns": [t.fields() for t in self.turns]}


def _write(subject: Subject, turn: Turn, history: list[tuple[str, str]]) -> None:
    options = {"history": history, "reasoning": turn.with_reasoning}
    options["temperature"] = _RETRY_TEMPERATURE if turn.sampled else 0.0
    while subject.backend.info is None and turn.running:
        time.sleep(0.1)
    try:
        with subject.backend.client() as turn.client:
            for event in (
                subject.stream(turn.client, turn.question, **options) if turn.running else ()
            ):
                if isinstance(event, Delta):
                    setattr(turn, event.part, getattr(turn, event.part) + event.text)
                elif turn.running:
                    turn.reply = event
                    if turn.retries:
                        turn.retries.replaced = True
                    subject.accept(event)
    except (ValueError, OSError, ServerError) as error:
        if turn.running:
            turn.problem = str(error)
    finally:
        turn.stop()
