"""How a reply holds its reasoning and its conclusion, in each of the paper's three styles."""

from collections.abc import Iterable
from typing import NamedTuple

STYLES = ("tagged", "unmarked", "none")
THINK_OPEN, THINK_CLOSE = "<think>", "</think>"
#: For each style that reasons: what stands before the steps, between them, and after them.
MARKUP = {
    "tagged": (f"{THINK_OPEN}\n", "\n", f"\n{THINK_CLOSE}\n\n"),
    "unmarked": ("", " ", "\n\n"),
}


class Steps(NamedTuple):
    recognition: str
    function: str
    interaction: str


def join_reply(steps: Iterable[str], conclusion: str, style: str) -> str:
    """The two reasoned styles have the same words, and differ only in their markup."""
    if style == "none" or not (steps := list(filter(None, steps))):
        return conclusion
    opening, between, closing = MARKUP[style]
    return opening + between.join(steps) + closing + conclusion


def split_reply(text: str, style: str, finish_reason: str | None = "stop") -> tuple[str, str]:
    """The reasoning and the conclusion; with no `finish_reason` yet, as much as is certain."""
    if style == "none":
        return "", text
    if style == "unmarked":
        # The conclusion is the last paragraph, which is known only at the end.
        if finish_reason == "length":
            return text, ""
        earlier, _, last = text.rstrip().rpartition("\n\n")
        return earlier, last if finish_reason else ""
    reasoning, closed, conclusion = text.partition(THINK_CLOSE)
    if closed:
        return reasoning, conclusion
    if finish_reason == "stop":
        # The model ended without closing its reasoning, so its last line is its conclusion.
        return reasoning, reasoning.rstrip().rpartition("\n")[2]
    # Hold back what may be the start of the closing marker.
    head, bracket, tail = reasoning.rpartition("<")
    return (head if bracket and THINK_CLOSE.startswith(bracket + tail) else reasoning), ""
