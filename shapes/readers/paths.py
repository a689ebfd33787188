"""For the libraries that open only paths."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def as_path(data: bytes) -> Iterator[str]:
    """Linux can name a file in memory; elsewhere it is a private one."""
    if hasattr(os, "memfd_create"):
        with open(os.memfd_create("upload"), "wb") as file:
            file.write(data)
            file.flush()
            yield f"/proc/self/fd/{file.fileno()}"
    else:
        with tempfile.TemporaryDirectory() as folder:
            with open(os.path.join(folder, "upload"), "wb") as file:
                file.write(data)
            yield file.name
