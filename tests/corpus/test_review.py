import socket

import pytest
from playwright.sync_api import expect
from shapechat.cli.main import main
from shapechat.common.reasoning import Steps
from shapechat.corpus.records import Record
from shapechat.corpus.review.session import Review, StaleError
from shapechat.corpus.store import CorpusRecord, append_records, read_records

from .helpers import build_boxes

MARKUP = "<img src=x onerror=alert(1)> **box**"


@pytest.fixture
def annotated(tmp_path):
    corpus = build_boxes(tmp_path, ["<b>box</b>"], "train")
    records = (Record(f"Q{n}?", Steps("One.", "Two.", "Three."), MARKUP) for n in range(15))
    append_records(corpus, "train-0000", (CorpusRecord("0.off", "whole", r, "m") for r in records))
    return corpus


def decide(review, place, **how):
    review.decide(place, review.version(place), review.current(place).record, **how)


def test_the_sample_is_a_seeded_fifth_and_resumes(annotated):
    review = Review(annotated)
    assert len(review.sample) == 3
    decide(review, 0, reject=True)
    again = Review(annotated)
    assert again.sample == review.sample != Review(annotated, seed=1).sample
    assert again.next_unseen() == 1
    assert Review(annotated, share=0.4).sample[:3] == review.sample


def test_a_second_process_cannot_undo_a_correction(annotated):
    first, second, better = Review(annotated), Review(annotated), Record("Q?", None, "Better.")
    first.decide(0, first.version(0), better)
    with pytest.raises(StaleError):
        decide(second, 0)
    assert second.current(0).record == better


def test_a_turn_after_a_rejected_one_is_dropped_and_not_accepted(tmp_path, capsys):
    corpus = build_boxes(tmp_path, ["box"], "train")
    turns = [CorpusRecord("0.off", "whole", Record(f"{n}?", None, "A."), "m", n) for n in range(3)]
    append_records(corpus, "train-0000", turns)
    review = Review(corpus, share=1)
    places = [review.places[turn.key] for turn in turns]
    assert review.conversation(places[2]) == turns[:2]
    decide(review, places[1])
    decide(review, places[0], reject=True)
    assert review.decisions() == {"rejected": 1, "dropped": 2} and review.next_unseen() is None
    capsys.readouterr()
    main(["corpus", "status", str(corpus)])
    assert capsys.readouterr().out.split()[-3:] == ["0", "0", "1"]


def test_a_person_accepts_edits_and_rejects_in_a_browser(annotated, running, open_page):
    last = Review(annotated, share=1).sample[0].original
    follow_up = CorpusRecord("0.off", "whole", Record("And then?", None, "Then."), "m", 1)
    append_records(annotated, "train-0000", [last, follow_up])
    with socket.create_server(("127.0.0.1", 0)) as free:
        command = "shapechat", "corpus", "review", annotated, "--port", free.getsockname()[1]
    review = Review(annotated, share=1)
    assert review.places[follow_up.key] > 2

    with running(*command, "--share", 1, ready="Running on local URL:") as (_, url):
        page, stale = open_page(url), open_page(url)

        def press(button, shows, where="#status", tab=page):
            tab.get_by_role("button", name=button).click()
            expect(tab.locator(where)).to_contain_text(shows)

        def go(number):
            page.get_by_label("Go to record").fill(str(number))
            page.get_by_label("Go to record").press("Enter")
            expect(page.locator("#status")).to_contain_text(f"Record {number} is")

        conclusion = page.get_by_label("Conclusion")
        for tab in stale, page:
            expect(tab.get_by_label("Conclusion")).to_have_value(MARKUP)
        expect(page.locator("#picture img")).to_be_visible()
        conclusion.fill("")
        press("Accept", "the conclusion is empty", ".toast-wrap")
        conclusion.fill("Better.")
        press("Next", "not yet saved: record 1")
        press("Previous", "Record 1 is")
        expect(conclusion).to_have_value("Better.")
        (annotated / "reviews").touch()  # so that no folder can be made
        press("Accept", "Not saved: File exists", ".toast-wrap")
        (annotated / "reviews").unlink()
        page.reload()
        expect(conclusion).to_have_value(MARKUP)
        conclusion.fill("Better.")
        press("Accept", "1 edited")

        press("Accept", "since been edited elsewhere", ".toast-wrap", stale)
        expect(stale.get_by_label("Conclusion")).to_have_value("Better.")
        go(1)
        press("Reject", "1 rejected")
        go(1)
        press("Accept", "1 edited, 0 rejected")

        # The second click comes only once the next record is there.
        page.get_by_role("button", name="Accept").hover()
        for clicks in 1, 2:
            page.mouse.down(click_count=clicks)
            page.mouse.up(click_count=clicks)
            expect(page.locator("#status")).to_contain_text("Record 3 is")
        press("Reject", "1 accepted, 1 edited, 1 rejected")
        go(review.places[follow_up.key] + 1)
        turn = f"Q: {last.record.question}\nA: Better."
        expect(page.get_by_label("Earlier turns")).to_have_value(turn)
        assert page.locator("img[src=x]").count() == 0

    kept = read_records(annotated, "train-0000")
    seen = {stored.review: stored.record.conclusion for stored in kept if stored.review}
    assert seen == {"accepted": MARKUP, "edited": "Better."} and len(kept) == 16
