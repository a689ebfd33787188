"""The Gradio page: the object on one side, the chat on the other."""

import hashlib
import html
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.themes import Default

from ..serve import Client, Delta, RequestError, ServerError
from ..serve.uploads import gather_files
from ..shapes import MAX_BYTES, ShapeError, Upload
from ..shapes.preview import preview_glb
from .examples import EXAMPLE_NAMES, example

_SUGGESTIONS = ["What is this?", "What is it for?", "How do I use it?"]
_HOUR = 3600


@dataclass
class Visit:
    """One visitor's object and conversation. A new object starts a new `Visit`."""

    upload: Upload | None = None
    history: list[tuple[str, str]] = field(default_factory=list)
    shown: list[gr.ChatMessage] = field(default_factory=list)


@contextmanager
def _errors_shown() -> Iterator[None]:
    try:
        yield
    except (ShapeError, RequestError, ServerError) as error:
        # Gradio reads the message as HTML, and it may hold a file's name.
        raise gr.Error(html.escape(str(error)), print_exception=False) from None


def build_page(client: Client, previews: Path) -> gr.Blocks:
    def show(upload: Upload) -> tuple[Any, ...]:
        glb = preview_glb(upload)
        path = previews / f"{hashlib.sha256(glb).hexdigest()[:24]}.glb"
        path.write_bytes(glb)
        return Visit(upload), str(path), [], None

    def upload_files(paths: list[str]) -> tuple[Any, ...]:
        with _errors_shown():
            # As bytes: given a path, `Client` would follow material names to this machine's files.
            return show(gather_files([Upload(p.name, p.read_bytes()) for p in map(Path, paths)]))

    def pick_example(name: str) -> tuple[Any, ...]:
        return show(example(name))

    def ask(question: str, visit: Visit) -> Iterator[tuple[Any, ...]]:
        with _errors_shown():
            if visit.upload is None:
                raise RequestError("Upload a 3D file or pick an example first.")
            parts = {"reasoning": "", "answer": ""}
            yield visit.shown + _turn(question, **parts, ended=False), ""
            with closing(client.stream(visit.upload, question, history=visit.history)) as events:
                for event in events:
                    if isinstance(event, Delta):
                        parts[event.part] += event.text
                        yield visit.shown + _turn(question, **parts, ended=False), gr.skip()
                    else:
                        visit.history.append((question, event.answer))
                        visit.shown += _turn(question, **parts, ended=True)
                        yield visit.shown, gr.skip()

    with gr.Blocks(
        title="shapechat", analytics_enabled=False, fill_width=True, delete_cache=(_HOUR, _HOUR)
    ) as page:
        visit = gr.State(Visit())
        gr.Markdown("# shapechat\nAsk what a 3D object is, what it is for and how to use it.")
        with gr.Row():
            with gr.Column():
                viewer = gr.Model3D(
                    label="Object",
                    interactive=False,
                    height=420,
                    camera_position=(55, 65, 3.2),
                    elem_id="viewer",
                )
                files = gr.File(
                    label="A 3D file, with any materials and textures",
                    file_count="multiple",
                    height=140,
                    elem_id="files",
                )
                with gr.Row():
                    examples = [gr.Button(name, size="sm", min_width=60) for name in EXAMPLE_NAMES]
            with gr.Column():
                chat = gr.Chatbot(
                    label="Chat",
                    height=510,
                    render_markdown=False,
                    latex_delimiters=[],
                    buttons=[],
                    placeholder="Upload a 3D file or pick an example, then ask.",
                    elem_id="chat",
                )
                box = gr.Textbox(
                    show_label=False,
                    container=False,
                    placeholder="Ask about the object",
                    submit_btn=True,
                    elem_id="question",
                )
                with gr.Row():
                    suggested = [gr.Button(text, size="sm", min_width=60) for text in _SUGGESTIONS]

        triggers = [(box.submit, box), *((button.click, button) for button in suggested)]
        answers: list[Any] = [
            trigger(
                ask, [text, visit], [chat, box], show_progress="hidden", trigger_mode="always_last"
            )
            for trigger, text in triggers
        ]
        # An answer about the last object must not go on under the next one.
        replace: dict[str, Any] = {"outputs": [visit, viewer, chat, files], "cancels": answers}
        files.upload(upload_files, files, **replace).failure(lambda: None, outputs=files)
        for name, button in zip(EXAMPLE_NAMES, examples, strict=True):
            button.click(partial(pick_example, name), **replace)
        chat.clear(lambda old: Visit(old.upload), visit, visit, cancels=answers)
    return page.queue(default_concurrency_limit=32)


def _turn(question: str, reasoning: str, answer: str, *, ended: bool) -> list[gr.ChatMessage]:
    """The reasoning goes in a fold, which is open until the answer starts."""
    status = "done" if answer or ended else "pending"
    # The chat reads its messages as HTML even with Markdown off.
    messages = [
        gr.ChatMessage(html.escape(question), "user"),
        gr.ChatMessage(html.escape(reasoning), metadata={"title": "Reasoning", "status": status}),
        gr.ChatMessage(html.escape(answer)),
    ]
    return [message for message in messages if message.content]


def run_demo(client: Client, port: int) -> None:
    """Serve the page on loopback until interrupted."""
    with tempfile.TemporaryDirectory(prefix="shapechat-") as previews:
        build_page(client, Path(previews)).launch(
            server_name="127.0.0.1",
            server_port=port,
            share=False,
            max_file_size=MAX_BYTES,
            ssr_mode=False,
            footer_links=[],
            css="#chat .md { white-space: pre-line; }",
            # Gradio's default fonts come from Google.
            theme=Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
        )
