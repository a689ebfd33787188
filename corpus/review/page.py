"""The Gradio page on which a person accepts, edits or rejects records."""

import html
from typing import Any

import gradio as gr
from gradio.themes import Default

from ...shapes.render.pictures import contact_sheet
from ..annotate.prompt import facts
from ..records import tidy_record
from ..shards import CloudReader, Shard
from ..store import DECISIONS
from ..views import object_views
from .session import Review

_FIELDS = ("Question", "Recognition", "Function", "Interaction", "Conclusion")


def build_page(review: Review) -> gr.Blocks:
    clouds = CloudReader(review.corpus)

    def show(place: int) -> list[Any]:
        (shard, original), stored = review.sample[place], review.current(place)
        try:
            item = clouds.load(Shard(review.corpus, shard)[stored.object])
        except ValueError as error:
            raise _error(str(error)) from None
        decisions, total = review.decisions(), len(review.sample)
        tally = ", ".join(f"{decisions[name]:,} {name}" for name in DECISIONS)
        seen = "All" if decisions.total() == total else f"{decisions.total():,} of"
        status = f"Record {place + 1:,} is {stored.review or 'not yet reviewed'}. "
        status += f"{seen} {total:,} reviewed: {tally}."
        about = f"Object: {item.id}\nWritten by: {stored.source}\n{facts(item)}"
        record = stored.record
        texts = [record.question, *(record.steps or ("", "", "")), record.conclusion]
        return [original.key, status, contact_sheet(object_views(item)), about, *texts]

    def place_of(key: str) -> int:
        if key not in review.places:
            raise _error("This page is out of date; reload it.")
        return review.places[key]

    def onward(place: int) -> list[Any]:
        following = review.next_unseen(place + 1)
        return show(place if following is None else following)

    def accept(key: str, question: str, *texts: str) -> list[Any]:
        place = place_of(key)
        try:
            record = tidy_record(question, texts[:-1], texts[-1])
        except ValueError as error:
            raise _error(f"Not saved: {error}.") from None
        review.decide(place, record)
        return onward(place)

    def reject(key: str) -> list[Any]:
        review.decide(place_of(key), None)
        return onward(place_of(key))

    def step(key: str, by: int) -> list[Any]:
        return show((place_of(key) + by) % len(review.sample))

    with gr.Blocks(
        title="shapechat review", analytics_enabled=False, delete_cache=(3600, 3600)
    ) as page:
        # Held by the browser, so that a decision is always about the record on the screen.
        key = gr.Textbox(visible="hidden")
        status = gr.Markdown(elem_id="status")
        with gr.Row():
            with gr.Column():
                picture = gr.Image(show_label=False, buttons=[], height=380, elem_id="picture")
                about = gr.Textbox(label="Facts", interactive=False, lines=6)
            with gr.Column():
                boxes = [gr.Textbox(label=name, interactive=True, lines=2) for name in _FIELDS]
                with gr.Row():
                    keep = gr.Button("Accept as shown", variant="primary")
                    drop = gr.Button("Reject", variant="stop")
                with gr.Row():
                    back, forth = gr.Button("Previous", size="sm"), gr.Button("Next", size="sm")
        shown: dict[str, Any] = {
            "outputs": [key, status, picture, about, *boxes],
            "api_visibility": "private",
            "show_progress": "hidden",
        }
        page.load(lambda: show(review.next_unseen() or 0), **shown)
        keep.click(accept, [key, *boxes], **shown)
        drop.click(reject, key, **shown)
        back.click(lambda held: step(held, -1), key, **shown)
        forth.click(lambda held: step(held, 1), key, **shown)
    return page


def _error(message: str) -> gr.Error:
    # Gradio reads the message as HTML.
    return gr.Error(html.escape(message), print_exception=False)


def run_review(review: Review, port: int) -> None:
    """Serve the page on loopback until interrupted."""
    build_page(review).launch(
        server_name="127.0.0.1",
        server_port=port,
        share=False,
        ssr_mode=False,
        footer_links=[],
        # Gradio's default fonts come from Google.
        theme=Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
    )
