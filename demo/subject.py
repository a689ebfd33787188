"""An open object: its file, what the model makes of it, and its pictures."""

import hashlib
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

from PIL import Image

from ..serve import (
    BusyError,
    Client,
    Delta,
    Handle,
    HandleExpiredError,
    Observation,
    Reply,
    ServerError,
)
from ..shapes import Cloud, Upload, load_cloud
from ..shapes.render.views import render_views
from ..shapes.standing import stood_on
from ..shapes.workers import shared_workers
from . import scene
from .backend import Backend

OBJECT, POINTS, PATCHES = VIEWS = "Object", "Points", "Patches"
#: Stands in for the model's count until it has loaded.
_POINTS = 2048


class Subject:
    """Raises `ShapeError` if the file cannot be read."""

    def __init__(
        self, backend: Backend, folder: Path, upload: Upload, up: str | None, units: str | None
    ) -> None:
        self.backend, self.upload, self.up, self.units = backend, upload, up, units
        self.cloud = self._load()
        #: What was read, before the model stood it up.
        self.as_read = self.cloud
        self.seen: Observation | None = None
        #: Why nothing is `seen` yet, if the server has refused it.
        self.problem = ""
        #: The addresses of the views that the model was given.
        self.pictures: list[str] = []
        self._folder = TemporaryDirectory(dir=folder, ignore_cleanup_errors=True)
        self._drawer, self._closed = ThreadPoolExecutor(1), False
        self._handle: Handle | None = None
        self._scenes: dict[str, Future[dict[str, Any]]] = {}
        self._observing: Client | None = None

    def observe(self) -> None:
        """Returns once the server has answered or refused, however long it is away."""
        while not self._closed:
            if self.backend.status().state == "ready":
                try:
                    with self.backend.client() as self._observing:
                        return self.accept(self._observing.describe(self._send(self._observing)))
                except BusyError:
                    time.sleep(1)
                except (ValueError, OSError, ServerError) as error:
                    if self._closed or isinstance(error, ValueError) or self.backend.probe():
                        self.problem = str(error)
                        return
            time.sleep(0.1)

    def stream(self, client: Client, question: str, **options: Any) -> Iterator[Delta | Reply]:
        """The file travels once, and again only if the server has forgotten it."""
        if self._handle:
            with suppress(HandleExpiredError):
                yield from client.stream(self._handle, question, **options)
                return
        yield from client.stream(self._send(client), question, **options)

    def accept(self, seen: Observation) -> None:
        """Stand the object as the model did, so that pictures, card and answers agree."""
        if self.seen or self._closed:
            return
        info = self.backend.info
        if info and len(self.as_read.points) != info.points:
            self.as_read = self._load()
        cloud = stood_on(self.as_read, seen.up)
        self.pictures = [self._published(_png(view), "png") for view in render_views(cloud)]
        self.cloud, self.seen, self.problem, self._scenes = cloud, seen, "", {}

    def scene(self, view: str) -> Future[dict[str, Any]]:
        """The address of a GLB, and how its parts move."""
        if view not in (scenes := self._scenes):
            scenes[view] = self._drawer.submit(self._draw, view)
        return scenes[view]

    def original(self) -> str:
        """The address of the file as it came."""
        return self._published(self.upload.data, "bin")

    def close(self) -> None:
        self._closed = True
        if self._observing:
            self._observing.close()
        self._drawer.shutdown(wait=False, cancel_futures=True)
        self._folder.cleanup()

    def _load(self) -> Cloud:
        count = self.backend.info.points if self.backend.info else _POINTS
        loading = partial(load_cloud, self.upload, count, up=self.up, units=self.units, scene=True)
        return shared_workers().call(self.upload.name, loading)

    def _send(self, client: Client) -> Handle:
        self._handle = client.upload(self.upload, up=self.up, units=self.units)
        return self._handle

    def _draw(self, view: str) -> dict[str, Any]:
        seen, cloud, info = self.seen, self.cloud, self.backend.info
        if view == PATCHES and seen and info:
            mesh = scene.patches_mesh(cloud, info)
        else:
            mesh = scene.object_mesh(cloud) if view == OBJECT else scene.points_mesh(cloud)
        parts, grasps = (seen.parts, seen.grasps) if seen else ([], [])
        glb, motions = scene.draw(mesh, cloud, parts, grasps)
        return {"url": self._published(glb, "glb"), "motions": motions}

    def _published(self, data: bytes, suffix: str) -> str:
        """Named by its content, so that the viewer sees an unchanged scene as such."""
        path = Path(self._folder.name, f"{hashlib.sha256(data).hexdigest()[:32]}.{suffix}")
        if not path.exists():
            path.write_bytes(data)
        return f"gradio_api/file={quote(path.as_posix())}"


def _png(picture: Any) -> bytes:
    Image.fromarray(picture).save(file := BytesIO(), "PNG")
    return file.getvalue()
