import random

import pytest
from shapechat.serve.splitter import ReplySplitter


@pytest.mark.parametrize(
    ("style", "text", "finish", "reasoning", "answer"),
    [
        ("tagged", "One.\nTwo.\n</think>\n\nSo.", "stop", "One.\nTwo.", "So."),
        ("tagged", "a < b </th c</think>x </think> y", "stop", "a < b </th c", "x </think> y"),
        ("tagged", "One.\nTw", "length", "One.\nTw", ""),
        ("tagged", "One.\n</thi", "length", "One.", ""),
        ("tagged", "No marker.", "stop", "No marker.", "No marker."),
        ("unmarked", "One.\n\nTwo.\n\nSo.\n\n", "stop", "One.\n\nTwo.", "So."),
        ("unmarked", "So.", "stop", "", "So."),
        ("unmarked", "One.\n\nTw", "length", "One.\n\nTw", ""),
        ("none", " So.\n\nAnd so. ", "stop", "", "So.\n\nAnd so."),
    ],
)
def test_any_chunking_gives_the_same_parts(style, text, finish, reasoning, answer):
    rng = random.Random(0)
    for _ in range(50):
        cuts = sorted(rng.choices(range(len(text)), k=rng.randrange(2 * len(text))))
        splitter = ReplySplitter(style)
        pieces = [text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
        deltas = [d for piece in pieces for d in splitter.feed(piece)] + splitter.feed("", finish)
        for part, expected in ("reasoning", reasoning), ("answer", answer):
            assert "".join(d.text for d in deltas if d.part == part) == expected
            assert getattr(splitter, part) == expected
