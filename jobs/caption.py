"""Asking one question about every 3D file in a folder, and carrying on after an interruption."""

from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ..model.checkpoint import locate, read_config
from ..serve.errors import RequestError
from ..serve.messages import Options
from ..shapes import ShapeError, pack
from .files import find_shapes
from .fingerprint import model_fingerprint
from .output import Line, Output, open_output
from .pipeline import Limits
from .progress import progress

_FILES_COMPARED = 20


@dataclass(frozen=True)
class CaptionJob:
    folder: Path
    question: str
    options: Options
    model: str | None = None
    dtype: str = "auto"
    engine: str = "auto"
    engine_settings: dict[str, Any] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)

    def settings(self) -> dict[str, Any]:
        """What each line records, and a resumed job has to repeat."""
        return {
            "question": self.question,
            "labels": list(self.options.labels),
            "max_tokens": self.options.max_tokens,
            "reasoning": self.options.reasoning,
            "up": self.options.up,
            "dtype": self.dtype,
        }


class Tally(NamedTuple):
    written: int
    #: Lines from earlier runs.
    kept: int
    #: Among both.
    errors: int


#: Gives one result for each of the names, in any order. Each is written before the next is taken.
Runner = Callable[[CaptionJob, list[str], Output], Generator[Line]]


def caption_folder(job: CaptionJob, out: Path, run: Runner) -> Tally:
    """Give each file in the folder a line in `out`, unless it has one."""
    names, model = find_shapes(job.folder), locate(job.model)
    read_config(model)  # refuses a folder that holds no model
    title = Path(job.model).resolve().name if job.model else "shapechat"
    with open_output(out, f"{title}:{model_fingerprint(model)}", job.settings()) as output:
        if output.listed and not _describes(output, job.folder, names):
            raise RequestError(f"{out} lists other files than those in {job.folder}.")
        output.mend()
        left = [n for n in names if n not in output.listed and not _is_file(out, job.folder / n)]
        kept = len(output.listed)
        if left:
            with closing(run(job, left, output)) as results:
                for result in progress(results, kept + len(left), kept):
                    output.append(result)
        return Tally(len(left), kept, output.errors)


def _describes(output: Output, folder: Path, names: list[str]) -> bool:
    """Whether the lines are about this folder: two data sets may both have a 0.npy."""
    if not any(output.listed.values()):
        return any(name in output.listed for name in names)
    for name in islice(filter(output.listed.get, names), _FILES_COMPARED):
        with suppress(ShapeError):
            if pack(folder / name).digest() == output.listed[name]:
                return True
    return False


def _is_file(out: Path, path: Path) -> bool:
    """The output may lie in the folder, with an extension such as .txt."""
    return path.name == out.name and path.exists() and path.samefile(out)
