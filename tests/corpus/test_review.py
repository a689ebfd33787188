import shutil
import socket

import pytest
from playwright.sync_api import expect, sync_playwright
from shapechat.common.reasoning import Steps
from shapechat.corpus.records import Record
from shapechat.corpus.review.session import Review
from shapechat.corpus.store import CorpusRecord, append_records, read_records

from .helpers import build_boxes

MARKUP = "<img src=x onerror=alert(1)> **box**"


@pytest.fixture
def annotated(tmp_path):
    corpus = build_boxes(tmp_path, ["<b>box</b>"], "train")
    records = (Record(f"Q{n}?", Steps("One.", "Two.", "Three."), MARKUP) for n in range(15))
    append_records(corpus, "train-0000", (CorpusRecord("0.off", "whole", r, "m") for r in records))
    return corpus


def test_the_sample_is_a_seeded_fifth_and_resumes(annotated):
    review = Review(annotated)
    assert len(review.sample) == 3
    review.decide(0, None)
    again = Review(annotated)
    assert again.sample == review.sample != Review(annotated, seed=1).sample
    assert again.next_unseen() == 1
    assert Review(annotated, share=0.4).sample[:3] == review.sample


def test_a_person_accepts_edits_and_rejects_in_a_browser(annotated, need, running):
    chromium = need(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium")
    with socket.create_server(("127.0.0.1", 0)) as free:
        command = "shapechat", "corpus", "review", annotated, "--port", free.getsockname()[1]
    elsewhere, patience = [], 120_000

    def block(route):
        elsewhere.append(route.request.url)
        route.abort()

    with running(*command, ready="Running on local URL:") as (_, url), sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(patience)
        page.route(lambda target: not target.startswith((url, "blob:", "data:")), block)
        page.goto(url)

        def press(button, shows, where="#status"):
            page.get_by_role("button", name=button).click()
            expect(page.locator(where)).to_contain_text(shows, timeout=patience)

        conclusion = page.get_by_label("Conclusion")
        expect(conclusion).to_have_value(MARKUP, timeout=patience)
        expect(page.locator("#picture img")).to_be_visible(timeout=patience)
        press("Accept", "1 accepted")
        conclusion.fill("")
        press("Accept", "the conclusion is empty", ".toast-wrap")
        conclusion.fill("Better.")
        press("Accept", "1 edited")
        press("Reject", "All 3 reviewed")
        assert page.locator("img[src=x]").count() == 0

    assert elsewhere == []
    kept = read_records(annotated, "train-0000")
    seen = {stored.review: stored.record.conclusion for stored in kept if stored.review}
    assert seen == {"accepted": MARKUP, "edited": "Better."}
    assert (len(kept), sum(stored.review is None for stored in kept)) == (14, 12)
