"""Every failure to read a file becomes one sentence that names the file and the cause."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PureWindowsPath

import numpy as np

_LONGEST_QUOTE = 80


class ShapeError(ValueError):
    """A file or array cannot be read as a 3D object."""


class Unreadable(Exception):
    """The cause alone, such as "it is empty"; `reading` adds the file's name."""


def printable(text: str) -> str:
    """Text from a file, made fit for a one-line message."""
    shown = "".join(c if c.isprintable() else "?" for c in text[: _LONGEST_QUOTE + 1])
    return shown if len(shown) <= _LONGEST_QUOTE else f"{shown[:40]}...{shown[-30:]}"


def base_name(name: str) -> str:
    """The last part of a path written with either kind of slash."""
    return PureWindowsPath(name).name


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn whatever goes wrong inside into a `ShapeError` about `name`."""
    name = base_name(name)
    shown = "".join(c if c.isprintable() else "?" for c in name[-255:]) or "the file"
    try:
        with np.errstate(all="ignore"):
            yield
    except ShapeError:
        raise
    except Unreadable as cause:
        raise ShapeError(f"Cannot read {shown}: {cause}.") from cause
    except MemoryError as error:
        raise ShapeError(f"Cannot read {shown}: there is not enough memory.") from error
    except ImportError as error:
        raise ShapeError(f"Cannot read {shown}: {error.name} is not installed.") from error
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        # The libraries answer damaged input with every kind of exception, and a panic in the Rust
        # LAZ decoder is not even an Exception.
        kind = printable(PureWindowsPath(name).suffix[1:].upper())
        raise ShapeError(
            f"Cannot read {shown}: it is damaged, cut short or not {kind or 'point'} data."
        ) from error
