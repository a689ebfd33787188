"""Pictures of a corpus's objects: those kept from their files, or else drawn from their points."""

import hashlib
from pathlib import Path

import numpy as np
from PIL import Image

from ..shapes.render.scene import surfels
from .objects import CorpusError, CorpusObject

VIEWS_FOLDER = "views"


def views_path(corpus: Path, name: str) -> Path:
    digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()
    return corpus / VIEWS_FOLDER / digest[:2] / f"{digest[2:24]}.png"


def save_views(corpus: Path, name: str, views: np.ndarray) -> None:
    (path := views_path(corpus, name)).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.hstack(list(views))).save(path, compress_level=3)


def object_views(item: CorpusObject, count: int = 4, side: int = 224) -> np.ndarray:
    """uint8 [count, side, side, 3], from around a loaded object."""
    from ..shapes.render.views import around, render_scene

    if item.views:
        try:
            with Image.open(item.views, formats=["PNG"]) as strip:
                if (kept := strip.width // strip.height) >= count:
                    views = np.hsplit(
                        np.asarray(strip.convert("RGB").resize((kept * side, side))), kept
                    )
                    return np.stack([views[index * kept // count] for index in range(count)])
        except OSError:
            raise CorpusError(f"{item.views} is damaged.") from None
    xyz, rgb = np.hsplit(item.points, 2)
    return render_scene(
        surfels(xyz, rgb if item.has_color else None), np.eye(3), around(count), side
    )
