"""Serving the page."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager

import gradio as gr

from ..shapes import MAX_BYTES
from .backend import Backend
from .page import Page
from .style import CSS, THEME


@contextmanager
def serving_page(backend: Backend, port: int) -> Iterator[gr.Blocks]:
    """Serve on loopback while inside. Visitors' files lie in a private folder that then goes."""
    with tempfile.TemporaryDirectory(prefix="shapechat-") as folder:
        os.environ.update(GRADIO_TEMP_DIR=folder, GRADIO_RUN_HISTORY="False")
        blocks = Page(backend).blocks
        blocks.launch(
            server_name="127.0.0.1",
            server_port=port,
            share=False,
            prevent_thread_lock=True,
            max_file_size=MAX_BYTES,
            ssr_mode=False,
            enable_monitoring=False,
            footer_links=[],
            css=CSS,
            theme=THEME,
        )
        with closing(blocks), closing(backend):
            yield blocks
