"""The Gradio page on which a person accepts, edits or rejects records."""

import html
import json
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, field
from typing import Any

import gradio as gr
from gradio.themes import Default

from ...shapes.render.pictures import contact_sheet
from ..annotate.prompt import facts
from ..records import Record, tidy_record
from ..shards import CloudReader, Shard
from ..store import DECISIONS
from ..views import object_views
from .session import Review, StaleError

_FIELDS = ("Question", "Recognition", "Function", "Interaction", "Conclusion")
# The second click of a double click would fall on the next record, unseen.
_ONE_CLICK = """<script>addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest(".decision")) event.stopImmediatePropagation();
}, true)</script>"""


@dataclass
class _Tab:
    """Held by the browser, so that a decision is always about the record on the screen."""

    key: str = ""
    version: str = ""
    #: The record's texts as they were stored when it was shown.
    stored: list[str] = field(default_factory=list)
    #: What was typed and not yet saved, by key.
    drafts: dict[str, list[str]] = field(default_factory=dict)


def _texts(record: Record) -> list[str]:
    return [record.question, *(record.steps or ("", "", "")), record.conclusion]


def _status(review: Review, place: int, tab: _Tab) -> str:
    decisions, total = review.decisions(), len(review.sample)
    names = (*DECISIONS, "dropped") if decisions["dropped"] else DECISIONS
    tally = ", ".join(f"{decisions[name]:,} {name}" for name in names)
    seen = "All" if decisions.total() == total else f"{decisions.total():,} of"
    state = review.current(place).review or "not yet reviewed"
    if review.is_dropped(place):
        state = "dropped, since an earlier turn was rejected"
    status = f"Record {place + 1:,} is {state}. {seen} {total:,} reviewed: {tally}."
    unsaved = sorted(review.places[key] + 1 for key in tab.drafts if key in review.places)
    return status + f" Edits not yet saved: record {', '.join(map(str, unsaved))}." * bool(unsaved)


def _decide(review: Review, place: int, tab: _Tab, texts: list[str], reject: bool) -> int:
    """The place to show next."""
    record = review.current(place).record
    try:
        # A text that is not valid can still be rejected.
        with suppress(ValueError) if reject else nullcontext():
            record = tidy_record(texts[0], texts[1:-1], texts[-1])
        review.decide(place, tab.version, record, reject=reject)
    except StaleError:
        theirs = review.current(place)
        notice = f"Not saved: this record has since been {theirs.review} elsewhere"
        if tab.key in tab.drafts:
            notice += f", as: {' '.join(_texts(theirs.record))} Your own text is still shown"
        gr.Warning(html.escape(f"{notice}."), duration=None)
        return place
    except (ValueError, OSError) as error:
        raise _error(f"Not saved: {getattr(error, 'strerror', None) or error}.") from None
    tab.drafts.pop(tab.key, None)
    following = review.next_unseen(place + 1)
    return place if following is None else following


def build_page(review: Review) -> gr.Blocks:
    clouds, total = CloudReader(review.corpus), len(review.sample)

    def show(place: int, tab: _Tab) -> list[Any]:
        (shard, original, _), stored = review.sample[place], review.current(place)
        try:
            item = clouds.load(Shard(review.corpus, shard)[stored.object])
        except ValueError as error:
            raise _error(str(error)) from None
        tab.key, tab.version, tab.stored = (
            original.key,
            review.version(place),
            _texts(stored.record),
        )
        turns = [
            f"Q: {turn.record.question}\nA: {turn.record.conclusion}"
            + " (rejected)" * (turn.review == "rejected")
            for turn in review.conversation(place)
        ]
        return [
            json.dumps(asdict(tab)),
            _status(review, place, tab),
            contact_sheet(object_views(item)),
            f"Object: {item.id}\nWritten by: {stored.source}\n{facts(item)}",
            gr.update(value="\n".join(turns), visible=bool(turns)),
            place + 1,
            *tab.drafts.get(tab.key, tab.stored),
        ]

    def load() -> list[Any]:
        review.refresh()
        return show(review.next_unseen() or 0, _Tab())

    def handler(move: Callable[[int, _Tab, list[str], Any], int]) -> Callable[..., list[Any]]:
        def handle(held: str, number: Any, *typed: str) -> list[Any]:
            tab, texts = _Tab(**json.loads(held or "{}")), list(typed)
            if tab.key not in review.places:
                raise _error("This page is out of date; reload it.")
            tab.drafts.pop(tab.key, None)
            if texts != tab.stored:
                tab.drafts[tab.key] = texts
            review.refresh()
            return show(move(review.places[tab.key], tab, texts, number) % total, tab)

        return handle

    def jump(_: int, __: _Tab, ___: list[str], number: Any) -> int:
        if number not in range(1, total + 1):
            raise _error(f"The records are numbered from 1 to {total:,}.")
        return int(number) - 1

    with gr.Blocks(
        title="shapechat review", analytics_enabled=False, delete_cache=(3600, 3600)
    ) as page:
        held = gr.Textbox(visible="hidden")
        status = gr.Markdown(elem_id="status")
        with gr.Row():
            with gr.Column():
                picture = gr.Image(show_label=False, buttons=[], height=380, elem_id="picture")
                about = gr.Textbox(label="Facts", interactive=False, lines=6)
            with gr.Column():
                earlier = gr.Textbox(label="Earlier turns", interactive=False, visible=False)
                boxes = [gr.Textbox(label=name, interactive=True, lines=2) for name in _FIELDS]
                with gr.Row():
                    keep = gr.Button("Accept as shown", variant="primary", elem_classes="decision")
                    drop = gr.Button("Reject", variant="stop", elem_classes="decision")
                with gr.Row(equal_height=True):
                    back, forth = gr.Button("Previous", size="sm"), gr.Button("Next", size="sm")
                    number = gr.Number(label="Go to record", precision=0, interactive=True)
        shown: dict[str, Any] = {
            "outputs": [held, status, picture, about, earlier, number, *boxes],
            "api_visibility": "private",
            "show_progress": "hidden",
        }
        page.load(load, **shown)
        for event, move in (
            (keep.click, lambda place, tab, texts, _: _decide(review, place, tab, texts, False)),
            (drop.click, lambda place, tab, texts, _: _decide(review, place, tab, texts, True)),
            (back.click, lambda place, *_: place - 1),
            (forth.click, lambda place, *_: place + 1),
            (number.submit, jump),
        ):
            event(handler(move), [held, number, *boxes], **shown)
    return page


def _error(message: str) -> gr.Error:
    # Gradio reads the message as HTML.
    return gr.Error(html.escape(message), duration=None, print_exception=False)


def run_review(review: Review, port: int) -> None:
    """Serve the page on loopback until interrupted."""
    build_page(review).launch(
        server_name="127.0.0.1",
        server_port=port,
        share=False,
        ssr_mode=False,
        footer_links=[],
        head=_ONE_CLICK,
        # Gradio's default fonts come from Google.
        theme=Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
    )
