"""The page, and the one function that its script calls.

Gradio's own events and state each hold a connection open, and a browser allows six to a host. So
the script makes only short calls, and each returns all that the tab should show.
"""

import json
import threading
from pathlib import Path
from typing import Any

import gradio
from cachetools import TTLCache

from ..serve import RequestError
from ..shapes import MAX_BYTES, UNITS, UP_AXES
from ..shapes.limits import MAX_FILES
from . import markup
from .backend import Backend
from .examples import EXAMPLE_NAMES
from .subject import VIEWS
from .visit import Visit

_SUGGESTIONS = [
    "What is this?",
    "How do I use it?",
    "Which parts move?",
    "Where do I grasp it?",
    "Is it stable?",
    "Is it safe?",
    "What colour is it?",
    "How big is it?",
]
_ACTIONS = {"open_example", "pick", "set_up", "show", "ask", "retry", "stop", "clear", "download"}
#: A tab is forgotten this many seconds after it closes.
_MOST_VISITS, _KEPT_FOR = 256, 3600


class _Visits(TTLCache[str, Visit]):
    def expire(self, time: Any = None) -> Any:
        expired = super().expire(time)
        for _, visit in expired:
            visit.close()
        return expired

    def popitem(self) -> tuple[str, Visit]:
        key, visit = super().popitem()
        visit.close()
        return key, visit


class Page:
    def __init__(self, backend: Backend, folder: Path) -> None:
        """`folder` is where Gradio keeps uploads, and serves files from."""
        self._backend, self._folder = backend, folder.resolve()
        self._visits, self._lock = _Visits(_MOST_VISITS, _KEPT_FOR), threading.Lock()
        self.html = markup.TEMPLATES.get_template("web/page.html").render(
            examples=EXAMPLE_NAMES, suggestions=_SUGGESTIONS, views=VIEWS, axes=UP_AXES, units=UNITS
        )
        settings = {"viewerModule": _viewer_module(), "maxBytes": MAX_BYTES, "maxFiles": MAX_FILES}
        scripts = (f"web/{name}.js" for name in ("viewer", "files", "page"))
        self.script = f"const settings = {json.dumps(settings)};\n" + "\n".join(
            markup.TEMPLATES.get_template(name).render() for name in scripts
        )

    def act(self, call: dict[str, Any]) -> dict[str, Any]:
        """Do any `action` with its `arguments` for the tab whose secret is `visit`."""
        with self._lock:
            visit = self._visits.get(call["visit"]) or Visit(self._backend, self._folder)
            self._visits[call["visit"]] = visit
        action, arguments, outcome = call.get("action"), call.get("arguments", []), {}
        with visit.lock:
            try:
                if action:
                    visit.notice = ""
                if action == "drop":
                    visit.drop({name: self._uploaded(path) for name, path in arguments})
                elif action in _ACTIONS:
                    outcome["result"] = getattr(visit, action)(*arguments)
                outcome["done"] = True
            except (ValueError, OSError) as error:
                visit.notice = str(error)
            return markup.state(visit, self._backend) | outcome

    def close(self) -> None:
        with self._lock:
            for visit in self._visits.values():
                with visit.lock:
                    visit.close()

    def _uploaded(self, path: str) -> bytes:
        if not (file := Path(path).resolve()).is_relative_to(self._folder):
            raise RequestError("That file was not uploaded.")
        return file.read_bytes()


def _viewer_module() -> str:
    """The address of the Babylon.js viewer that Gradio ships.

    Gradio's own component for it can neither pick nor move a part, and loads the scene anew for
    any change.
    """
    assets = Path(gradio.__file__).with_name("templates") / "frontend/assets"
    modules = (p for p in assets.glob("*.js") if b" as CreateViewerForCanvas" in p.read_bytes())
    return f"assets/{next(modules).name}"
