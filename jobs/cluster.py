"""Captioning on a Ray cluster. Workers send results back, and only the driver writes."""

import json
import logging
import math
import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..common.jsonl import Row
from ..model.checkpoint import locate
from ..model.fingerprint import model_fingerprint
from ..serve.errors import RequestError, ServerError
from .caption import CaptionJob
from .output import Output

# Ray reads these as it is imported. Without the first, a thread of Ray Data's that outlives a
# failed job starts a new cluster.
os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")

import ray
import ray.data
from ray.exceptions import RayError

_BATCH = 128
#: A worker starts its next batch while the last drains, which keeps its engine full.
_BATCHES_AT_ONCE = 2
_TOLD = ValueError, ServerError, OSError


class _Claims:
    """For each content, the one file in the whole cluster whose reply is computed."""

    def __init__(self, owners: dict[str, str]) -> None:
        self._owners = owners

    def claim(self, name: str, digest: str) -> bool:
        """The same answer each time, since Ray repeats the batches of a worker that dies."""
        return self._owners.setdefault(digest, name) == name


class _Worker:
    """Rows are JSON, which carries any file name. A failure is a row too, or Ray would wrap it."""

    def __init__(self, job: CaptionJob, fingerprint: str, claims: Any) -> None:
        from .captioner import open_captioner

        self._claims, self._stack, self._failure = claims, ExitStack(), None
        try:
            if model_fingerprint(locate(job.model)) != fingerprint:
                raise ServerError("A machine in the cluster has another version of the model.")
            self._captioner = self._stack.enter_context(open_captioner(job))
        except _TOLD as error:
            self._failure = str(error)

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[str]]:
        results: list[Row] = []
        if self._failure is None:
            try:
                for names in batch["item"]:
                    results += self._captioner.results(json.loads(names), self._recall)
            except _TOLD as error:
                self._failure = str(error)
        return {"item": [json.dumps({"results": results, "failure": self._failure})]}

    def _recall(self, name: str, digest: str) -> Row | None:
        """An empty reply for another file's content, which the driver fills in."""
        return None if ray.get(self._claims.claim.remote(name, digest)) else {}


def run_on_ray(
    job: CaptionJob, names: list[str], output: Output, *, address: str, workers: int | None = None
) -> Generator[Row]:
    """Join the running cluster at `address`, whose machines all see the folder at the same path."""
    if job.model and Path(job.model).is_dir():
        job = replace(job, model=os.path.abspath(job.model))
    job = replace(job, folder=job.folder.absolute())
    with _joined(address):
        workers, resources = share_out(
            [node["Resources"] for node in ray.nodes() if node["Alive"]],
            workers,
            job.engine_settings.get("tensor_parallel_size", 1),
        )
        size = min(job.limits.in_flight or _BATCH, math.ceil(len(names) / workers))
        batches = [json.dumps(names[at : at + size]) for at in range(0, len(names), size)]
        owners = {digest: name for name, digest in output.listed.items() if digest}
        claims = ray.remote(num_cpus=0)(_Claims).remote(owners)
        rows = ray.data.from_items(batches, override_num_blocks=len(batches)).map_batches(
            _Worker,  # pyright: ignore[reportArgumentType]
            fn_constructor_args=(job, output.fingerprint, claims),
            compute=ray.data.ActorPoolStrategy(
                size=min(workers, len(batches)),
                max_tasks_in_flight_per_actor=_BATCHES_AT_ONCE,
                max_concurrent_calls_per_actor=_BATCHES_AT_ONCE,
                enable_true_multi_threading=True,
            ),
            **resources,
        )
        with closing(_as_they_come(rows)) as arriving:
            yield from _filled_in(arriving, output)


def share_out(
    machines: list[dict[str, float]], workers: int | None, gpus: int
) -> tuple[int, dict[str, Any]]:
    """How many workers there are, and what each reserves. Ray waits for ever if they do not fit."""
    if any(machine.get("GPU") for machine in machines):
        slots = [(m.get("CPU", 0), m["GPU"] // gpus) for m in machines if m.get("GPU", 0) >= gpus]
    else:
        cores = [machine["CPU"] for machine in machines if machine.get("CPU")]
        each = math.ceil((workers or 1) / max(len(cores), 1))
        slots, gpus = [(count, min(each, count)) for count in cores], 0
    room = int(sum(count for _, count in slots))
    if not 0 < (workers := max(room, 1) if workers is None else workers) <= room:
        raise RequestError(f"Cannot start {workers} workers on a Ray cluster with room for {room}.")
    return workers, {"num_cpus": min(cores // count for cores, count in slots), "num_gpus": gpus}


@contextmanager
def _joined(address: str) -> Iterator[None]:
    # A cluster that Ray starts by itself is open to the network, and calls cloud metadata hosts.
    if address in ("", "local"):
        raise RequestError("--ray joins a running cluster; on one machine, leave it out.")
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except ConnectionError as error:
        place = "on this machine" if address == "auto" else f"at {address}"
        raise ServerError(f"No Ray cluster was found {place}.") from error
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    try:
        yield
    except RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise ServerError(f"The job failed on the Ray cluster: {cause}") from error
    finally:
        ray.shutdown()


def _as_they_come(rows: Any) -> Generator[str]:
    """Closing this stops Ray Data's work."""
    for block in rows.iter_batches(batch_size=None, prefetch_batches=0):
        yield from block["item"]


def _filled_in(rows: Iterable[str], output: Output) -> Iterator[Row]:
    """The results, with each copy held back until its original's reply has been written."""
    copies: dict[str, list[Row]] = {}
    for row in map(json.loads, rows):
        for result in row["results"]:
            digest = result.get("digest")
            if "answer" in result or digest is None:
                yield result
            else:
                copies.setdefault(digest, []).append(result)
            if digest in copies and (reply := output.recall(digest)):
                yield from ({"file": copy["file"]} | reply | copy for copy in copies.pop(digest))
        if row["failure"]:
            raise ServerError(row["failure"])
    if copies:
        raise ServerError("Some files changed during the job; run it again to finish.")
