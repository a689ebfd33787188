"""Asking one question about every 3D file in a folder, and carrying on after an interruption."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..common.jsonl import Row
from ..model.checkpoint import locate, read_config
from ..model.fingerprint import model_fingerprint
from ..serve.messages import Options
from ..shapes.files.folders import find_shapes
from .output import Output, open_output
from .pipeline import Limits, name_hint
from .progress import progress
from .versions import Versions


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
    #: Take the words in each file's name as a hint.
    use_names: bool = False

    def hint(self, name: str) -> str:
        """Beyond the one that every file gets."""
        return name_hint(name) if self.use_names else ""

    def settings(self) -> dict[str, Any]:
        """What each line records, and a resumed job has to repeat."""
        given = {"hint": self.options.hint, "use_names": self.use_names}
        given |= {"units": self.options.units, "gripper": self.options.gripper}
        given |= {"stop": list(self.options.stop), "schema": self.options.schema}
        return {
            "question": self.question,
            "labels": list(self.options.labels),
            "max_tokens": self.options.max_tokens,
            "reasoning": self.options.reasoning,
            "up": self.options.up,
            "dtype": self.dtype,
        } | {name: value for name, value in given.items() if value}


class Tally(NamedTuple):
    written: int
    #: Lines from earlier runs.
    kept: int
    #: Among both.
    errors: int


#: Gives one result for each of the names, in any order. Each has its file's "version", and is
#: written before the next is taken.
Runner = Callable[[CaptionJob, list[str], Output], Generator[Row]]


def caption_folder(job: CaptionJob, out: Path, run: Runner) -> Tally:
    """Give each file in the folder a line in `out`, unless it has one that still holds."""
    names, model = find_shapes(job.folder, ignore=out), locate(job.model)
    read_config(model)  # refuses a folder that holds no model
    title = Path(job.model).resolve().name if job.model else "shapechat"
    with open_output(out, f"{title}:{model_fingerprint(model)}", job.settings()) as output:
        versions = Versions(output, job.folder, job.limits.time_limit, job.hint)
        if stale := versions.stale(names):
            output.drop(stale)
        left, kept = [name for name in names if name not in output.listed], len(output.listed)
        with versions.noting() as note, output.appending() as append:
            if left:
                with closing(run(job, left, output)) as results:
                    for result in progress(results, kept + len(left), kept):
                        note(result["file"], result.get("digest"), result.pop("version"))
                        append(result)
        return Tally(len(left), kept, output.errors)
