"""Lines of numbers, of any lengths, parsed all at once."""

import numpy as np


def word_starts(text: np.ndarray) -> np.ndarray:
    """Where each word of some bytes begins."""
    filled = text > ord(" ")
    return np.flatnonzero(filled & np.diff(filled, prepend=False))


def words_per_line(text: bytes) -> np.ndarray:
    """Every line ends with a line feed."""
    codes = np.frombuffer(text, np.uint8)
    ends = np.searchsorted(word_starts(codes), np.flatnonzero(codes == ord("\n")))
    return np.diff(ends, prepend=0)


def parse(text: bytes, count: int, dtype: type = np.float64) -> np.ndarray:
    values = np.fromstring(text, dtype, sep=" ") if count else np.zeros(0, dtype)
    if len(values) != count:
        raise ValueError("a word is not a number")
    return values


def spans(starts: np.ndarray, sizes: np.ndarray, step: int = 1) -> np.ndarray:
    """From each of `starts`, `sizes` positions that are `step` apart, all end to end."""
    return np.repeat(starts - step * (np.cumsum(sizes) - sizes), sizes) + step * np.arange(
        sizes.sum()
    )
