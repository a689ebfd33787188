"""One tab's object and conversations. What takes time runs in the background, and is polled."""

import threading
from collections.abc import Callable, Collection
from pathlib import Path
from secrets import token_hex

from ..serve import RequestError
from ..shapes import UNITS, UP_AXES, Upload
from .backend import Backend, in_background
from .conversation import Conversation, Turn
from .drops import gather, model_names
from .examples import EXAMPLE_NAMES, EXAMPLE_UNITS, example
from .subject import OBJECT, VIEWS, Subject

#: How long a question waits for a file that is being opened, in seconds.
_BRIEFLY = 3


class Visit:
    """Hold `lock` to call any method. A `ValueError` is a sentence for the visitor."""

    def __init__(self, backend: Backend, folder: Path) -> None:
        self._backend, self._folder, self.lock = backend, folder, threading.Condition()
        self.subject: Subject | None = None
        #: Changes with the file, and not with its up axis or units.
        self.identity = ""
        self.example: str | None = None
        #: The last is about `subject`.
        self.conversations: list[Conversation] = []
        #: The last drop, with any side files since, and the one of its models that was picked.
        self.files: dict[str, bytes] = {}
        self.picked = ""
        #: The name of the file that is being read.
        self.opening, self._ticket = "", object()
        self.view, self.notice = OBJECT, ""

    def open_example(self, name: str) -> None:
        _check(name, EXAMPLE_NAMES)
        self.abandon()
        if name != self.example:
            self.files = {}
            self._open(name, lambda: example(name), None, EXAMPLE_UNITS, example=name)

    def drop(self, files: dict[str, bytes]) -> None:
        if models := model_names(files):
            self.files = files
            return self.pick(models[0])
        if not self.files:
            raise RequestError(
                "There is no 3D file among those. Drop it with them, or before them."
            )
        self.files = self.files | files
        upload, subject = gather(self.files, self.picked), self.subject
        if not (subject and subject.upload.data is upload.data):
            return self.pick(self.picked)
        if upload.side_files == subject.upload.side_files:
            raise RequestError(f"{upload.name} does not ask for {min(files)}, or has it already.")
        self._open(upload.name, lambda: upload, subject.up, subject.units, self.identity)

    def pick(self, name: str) -> None:
        files, self.picked = self.files, _check(name, self.files)
        self._open(name, lambda: gather(files, name), None, None)

    def set_up(self, up: str, units: str) -> None:
        """An empty choice leaves it to the file or the model."""
        subject = self._subject()
        chosen = _check(up, ["", *UP_AXES]) or None, _check(units, ["", *UNITS]) or None
        if chosen != (subject.up, subject.units):
            upload = subject.upload
            self._open(upload.name, lambda: upload, *chosen, self.identity, self.example)

    def show(self, view: str) -> None:
        self.view = _check(view, VIEWS)

    def ask(self, question: str, reasoning: bool) -> None:
        subject = self._subject()
        if question.strip():
            self.conversations[-1].ask(subject, Turn(question, reasoning))

    def retry(self, reasoning: bool) -> None:
        subject = self._subject()
        self.conversations[-1].retry(subject, reasoning)

    def stop(self) -> None:
        for conversation in self.conversations:
            conversation.stop()

    def clear(self) -> None:
        self.stop()
        self.conversations = [Conversation(self.subject)] if self.subject else []

    def download(self) -> dict[str, str]:
        subject = self._subject()
        return {"url": subject.original(), "name": subject.upload.name}

    def abandon(self) -> None:
        """Whatever is being opened will not replace the object."""
        self.opening, self._ticket = "", object()

    def close(self) -> None:
        self.abandon()
        self.stop()
        if self.subject:
            self.subject.close()

    def _subject(self) -> Subject:
        if not self.lock.wait_for(lambda: not self.opening, _BRIEFLY):
            raise RequestError(f"Wait until {self.opening} is open.")
        if self.subject is None:
            raise RequestError("Drop a 3D file or pick an example first.")
        return self.subject

    def _open(
        self,
        name: str,
        upload: Callable[[], Upload],
        up: str | None,
        units: str | None,
        identity: str = "",
        example: str | None = None,
    ) -> None:
        ticket = self._ticket = object()
        self.opening = name

        def read() -> None:
            subject, problem = None, ""
            try:
                subject = Subject(self._backend, self._folder, upload(), up, units)
            except (ValueError, OSError) as error:
                problem = str(error)
            with self.lock:
                if ticket is not self._ticket:
                    return subject.close() if subject else None
                self.notice, self.opening = problem, ""
                self.lock.notify_all()
                if subject is None:
                    return
                self.close()
                self.subject, self.example = subject, example
                self.identity = identity or token_hex(8)
                earlier = [each for each in self.conversations if each.turns]
                self.conversations = [*earlier, Conversation(subject)]
            subject.observe()

        in_background(read)


def _check(choice: str, choices: Collection[str]) -> str:
    if choice not in choices:
        raise RequestError("This page is out of date; reload it.")
    return choice
