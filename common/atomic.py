"""Files and folders that appear whole or not at all."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """A full disk becomes an `OSError` about `path`, in whatever type a library reports it."""
    try:
        yield
    except Exception as error:
        for code in errno.ENOSPC, errno.EDQUOT, errno.EFBIG:
            if os.strerror(code) in f"{error} {error.__context__}":
                raise OSError(code, os.strerror(code), str(path)) from error
        raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write a file or a folder, which becomes `path` once it is on the disk."""
    real = Path(os.path.realpath(path))
    # A folder that exists may be a mount point, so it is filled and not replaced.
    home = real if real.is_dir() else real.parent
    home.mkdir(parents=True, exist_ok=True)
    with writing(path), tempfile.TemporaryDirectory(".partial", ".", home) as scratch:
        yield (draft := Path(scratch, real.name))
        for each in filter(Path.is_file, Path(scratch).rglob("*")):
            with each.open("r+b") as file:
                os.fsync(file.fileno())
        if home == real and draft.is_dir():
            for each in list(draft.iterdir()):
                each.replace(real / each.name)
            return
        if real.is_file():
            shutil.copymode(real, draft)
        draft.replace(real)


def replace_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")


def check_new(out: Path) -> None:
    if out.exists() and not (out.is_dir() and all(p.name[0] == "." for p in out.iterdir())):
        raise ValueError(f"{out} already exists and is not an empty folder; choose another.")


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    check_new(out)
    with replacing(out) as draft:
        draft.mkdir()
        yield draft
