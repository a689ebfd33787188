"""Serving the page."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.themes import Default

from ..shapes import MAX_BYTES
from ..shapes.workers import shared_workers
from .backend import Backend
from .markup import TEMPLATES
from .page import Page

_HOUR = 3600


@contextmanager
def serving_page(backend: Backend, port: int) -> Iterator[gr.Blocks]:
    """Serve on loopback while inside. Visitors' files lie in a private folder that then goes."""
    with tempfile.TemporaryDirectory(prefix="shapechat-") as folder:
        os.environ.update(GRADIO_TEMP_DIR=folder, GRADIO_RUN_HISTORY="False")
        shared_workers().start("shapechat.shapes.load")
        page = Page(backend, Path(folder))

        def act(call: dict[str, Any]) -> dict[str, Any]:
            return page.act(call)  # Gradio takes no methods

        with gr.Blocks(
            title="shapechat", analytics_enabled=False, fill_width=True, delete_cache=(_HOUR, _HOUR)
        ) as blocks:
            gr.HTML(
                page.html,
                js_on_load=page.script,
                server_functions=[act],
                apply_default_css=False,
            )
        blocks.launch(
            server_name="127.0.0.1",
            server_port=port,
            share=False,
            prevent_thread_lock=True,
            max_file_size=MAX_BYTES,
            ssr_mode=False,
            enable_monitoring=False,
            footer_links=[],
            css=TEMPLATES.get_template("web/style.css").render(),
            # Gradio's default fonts come from Google.
            theme=Default(
                primary_hue="indigo",
                neutral_hue="slate",
                font=["system-ui", "sans-serif"],
                font_mono=["monospace"],
            ),
        )
        with closing(blocks), closing(page):
            yield blocks
