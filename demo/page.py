"""The Gradio page: the object on one side, the chat on the other."""

import asyncio
import html
from collections.abc import AsyncIterator, Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import Any

import gradio as gr
from gradio.processing_utils import hash_bytes

from ..serve import RequestError, ServerError
from ..serve.uploads import gather_files
from ..shapes import UP_AXES, ShapeError, Upload
from . import markup
from .backend import Backend
from .examples import EXAMPLE_NAMES, example
from .visit import OBJECT, VIEWS, Conversation, Visit

_SUGGESTIONS = [
    "What is this?",
    "How do I use it?",
    "Which parts move?",
    "Where do I grasp it?",
    "Is it stable?",
    "Is it safe?",
    "What colour is it?",
    "How big is it?",
]
_AUTO = "auto"
_HOUR = 3600
# Gradio drops characters such as & from a stored file's name, by which a material may refer to it.
_WITH_NAMES = "(visit, files) => [visit, files, files.map(file => file.orig_name)]"
_SCROLL_TO_QUESTION = """let asked = 0;
watch("value", () => {
    const now = element.querySelectorAll(".question").length;
    if (now > asked) element.querySelector(".log").scrollTop = 0;
    asked = now;
});"""
_DOWNLOAD = """text => {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([text], {type: "application/json"}));
    link.download = "conversation.json";
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}"""

Updates = dict[Any, Any]
_panel = partial(gr.HTML, apply_default_css=False, js_on_load=None)
_button = partial(gr.Button, size="sm", min_width=0, scale=0)


@contextmanager
def _errors_shown() -> Iterator[None]:
    try:
        yield
    except (ShapeError, RequestError, ServerError) as error:
        # Gradio reads the message as HTML, and it may hold a file's name.
        raise gr.Error(html.escape(str(error)), print_exception=False) from None


def _conversation(visit: Visit) -> Conversation:
    if visit.conversation is None:
        raise gr.Error("Upload a 3D file or pick an example first.", print_exception=False)
    return visit.conversation


def _saved(glb: bytes, cache: str) -> Path:
    """Under its hash, where Gradio expires it and the viewer sees an unchanged scene as such."""
    path = Path(cache, hash_bytes(glb), "object.glb")
    path.parent.mkdir(exist_ok=True)
    # A browser may be reading the same scene, and would draw nothing from half a file.
    (fresh := path.with_name(token_hex())).write_bytes(glb)
    return fresh.replace(path)


class Page:
    """The components, which all visitors share.

    A handler changes its visitor's `Visit` and then draws that as it stands, so one that ends late
    cannot bring back an earlier object or reply.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        with gr.Blocks(
            title="shapechat", analytics_enabled=False, fill_width=True, delete_cache=(_HOUR, _HOUR)
        ) as self.blocks:
            self.visit = gr.State(Visit())
            self.header = _panel(markup.header("", loading=False), elem_id="header")
            with gr.Row(elem_id="sides"):
                with gr.Column(elem_classes="side"):
                    self._lay_out_object()
                with gr.Column(elem_classes="side"):
                    self._lay_out_chat()
            self._wire()
        self.blocks.queue(default_concurrency_limit=32)

    def _lay_out_object(self) -> None:
        with gr.Row(elem_id="examples", elem_classes="chips"):
            self.examples = [_button(name) for name in EXAMPLE_NAMES]
        self.files = gr.File(
            label="A 3D file with any materials and textures, or a ZIP",
            file_count="multiple",
            elem_id="files",
        )
        self.names = gr.JSON(visible=False)
        with gr.Column(elem_id="stage"):
            self.viewer = gr.Model3D(
                show_label=False, interactive=False, camera_position=(62, 68, 3), elem_id="viewer"
            )
            self.legend = _panel(elem_id="legend")
        with gr.Row(elem_id="controls"):
            self.view = gr.Radio(VIEWS, value=OBJECT, label="View", container=False, elem_id="view")
            self.up = gr.Dropdown(
                [("Up axis: auto", _AUTO), *((f"Up axis: {up.upper()}", up) for up in UP_AXES)],
                label="Up axis",
                container=False,
                filterable=False,
                scale=0,
                min_width=140,
                elem_id="up",
            )
        with gr.Row(elem_id="cards", equal_height=True):
            self.facts = _panel(markup.facts(None), elem_id="facts")
            self.candidates = _panel(markup.candidates(None), elem_id="candidates")

    def _lay_out_chat(self) -> None:
        self.chat = _panel(markup.chat([]), js_on_load=_SCROLL_TO_QUESTION, elem_id="chat")
        with gr.Row(elem_classes="chips"):
            self.suggestions = [_button(text) for text in _SUGGESTIONS]
        self.question = gr.Textbox(
            label="Question",
            container=False,
            placeholder="Ask about the object",
            submit_btn=True,
            elem_id="question",
        )
        with gr.Row(elem_id="actions"):
            self.reasoning = gr.Checkbox(True, label="Reason first", container=False, min_width=0)
            self.stop, self.retry, self.export, self.clear = (
                _button(name, interactive=False) for name in ("Stop", "Retry", "Export", "Clear")
            )
        self.exported = gr.Textbox(visible=False)

    def _wire(self) -> None:
        drawn = [self.viewer, self.legend, self.up, self.facts, self.candidates, self.chat]
        drawn += [self.stop, self.retry, self.export, self.clear, self.question]

        def on(event: Any, handler: Any, *inputs: Any, **settings: Any) -> Any:
            usual = {"outputs": drawn, "show_progress": "hidden", "trigger_mode": "multiple"}
            return event(
                handler, [self.visit, *inputs], api_visibility="private", **(usual | settings)
            )

        slow = {"show_progress": "minimal", "show_progress_on": self.viewer}
        on(self.blocks.load, self._greet, outputs=[self.visit, self.header], concurrency_limit=None)
        uploaded = on(
            self.files.upload, self._open_files, self.files, self.names, js=_WITH_NAMES, **slow
        )
        for after in uploaded.success, uploaded.failure:
            after(None, outputs=self.files, js="() => null")
        for button in self.examples:
            on(button.click, self._open_example, button, **slow)
        on(self.view.input, self._set_view, self.view, **slow)
        on(self.up.input, self._set_up, self.up, **slow)
        on(self.question.submit, self._ask_typed, self.question, self.reasoning)
        for button in self.suggestions:
            on(button.click, self._ask, button, self.reasoning)
        on(self.retry.click, self._retry, self.reasoning)
        on(self.stop.click, self._stop)
        on(self.clear.click, self._clear)
        exported = on(self.export.click, self._export, outputs=self.exported)
        exported.success(None, self.exported, js=_DOWNLOAD)

    async def _greet(self, visit: Visit) -> AsyncIterator[tuple[Visit, str]]:
        """Follow the model's start. Gradio frees a closed page's state only if it was an output."""
        while self._backend.loading:
            yield visit, markup.header(self._backend.status(), loading=True)
            await asyncio.sleep(0.5)
        with _errors_shown():
            yield visit, markup.header(self._backend.status(), loading=False)

    def _open_files(self, visit: Visit, paths: list[str], names: list[str]) -> Updates:
        # As bytes: given a path, `Client` would follow material names to this machine's files.
        files = [Upload(n, Path(path).read_bytes()) for n, path in zip(names, paths, strict=True)]
        with _errors_shown():
            upload = gather_files(files)
        return self._open(visit, upload)

    def _open_example(self, visit: Visit, name: str) -> Updates:
        return self._open(visit, example(name))

    def _set_up(self, visit: Visit, choice: str) -> Updates:
        up, current = None if choice == _AUTO else choice, visit.conversation
        if current and current.up != up:
            return self._open(visit, current.upload, up)
        return self._draw(visit)

    def _open(self, visit: Visit, upload: Upload, up: str | None = None) -> Updates:
        with _errors_shown():
            visit.begin(Conversation(self._backend, upload, up))
        return self._draw(visit)

    def _set_view(self, visit: Visit, view: str) -> Updates:
        visit.view = view
        return self._draw(visit)

    def _ask_typed(self, visit: Visit, question: str, reasoning: bool) -> Iterator[Updates]:
        _conversation(visit)  # a question that cannot be asked yet stays in the box
        yield {self.question: ""}
        if question.strip():
            yield from self._ask(visit, question, reasoning)

    def _ask(self, visit: Visit, question: str, reasoning: bool) -> Iterator[Updates]:
        yield from self._follow(visit, _conversation(visit).ask(question, reasoning=reasoning))

    def _retry(self, visit: Visit, reasoning: bool) -> Iterator[Updates]:
        yield from self._follow(visit, _conversation(visit).retry(reasoning=reasoning))

    def _follow(self, visit: Visit, writing: Generator[None]) -> Iterator[Updates]:
        with closing(writing):
            for _ in writing:
                yield self._draw_chat(visit)
        yield self._draw(visit)

    def _stop(self, visit: Visit) -> Updates:
        _conversation(visit).stop()
        return self._draw_chat(visit)

    def _clear(self, visit: Visit) -> Updates:
        _conversation(visit).clear()
        return self._draw(visit)

    def _export(self, visit: Visit) -> str:
        return _conversation(visit).to_json()

    def _draw(self, visit: Visit) -> Updates:
        # Drawing takes time, and may wait for the model; the visitor may have moved on since.
        while True:
            conversation, view = visit.conversation, visit.view
            if conversation is None:
                return {self.up: _AUTO}
            parts = conversation.parts
            with _errors_shown():
                glb = conversation.scene(view).glb(parts)
            if (conversation, view, parts) == (visit.conversation, visit.view, conversation.parts):
                break
        caption = "" if view == OBJECT else markup.caption(view, self._backend.info)
        return self._draw_chat(visit) | {
            self.viewer: _saved(glb, self.viewer.GRADIO_CACHE),
            self.legend: markup.legend(parts) + caption,
            self.up: conversation.up or _AUTO,
            self.facts: markup.facts(conversation),
            self.candidates: markup.candidates(conversation.candidates, conversation.tags),
        }

    def _draw_chat(self, visit: Visit) -> Updates:
        turns = list(_conversation(visit).turns)
        return {
            self.chat: markup.chat(turns),
            self.stop: gr.update(interactive=any(turn.running for turn in turns)),
            **{
                b: gr.update(interactive=bool(turns)) for b in (self.retry, self.export, self.clear)
            },
        }
