"""What the gallery keeps about each object, and how it is computed."""

from collections.abc import Callable
from dataclasses import asdict
from io import BytesIO

from PIL import Image

from ...model.checkpoint import load_tower
from ...model.observer import one_view
from ...shapes import Cloud
from ...shapes.standing import stood_on
from ..index import Entry
from ..library import Library
from .moments import take_moments

THUMBNAIL_SIDE = 320


def card_maker(library: Library) -> Callable[[Cloud], Entry]:
    perception, view_head = library.perception, load_tower(library.model, library.config).view_head

    def make(cloud: Cloud) -> Entry:
        encoding = perception.encode(cloud, gripper=library.setup.gripper)
        seen, view = perception.observe(encoding)[0], 0
        if view_head and (views := encoding.evidence.views):
            kind = perception.kinds.index(seen.candidates[0].label)
            view = view_head.clearest(views._replace(embeddings=views.embeddings.cpu()), kind)
        picture = one_view(stood_on(cloud, seen.up), view, THUMBNAIL_SIDE)
        Image.fromarray(picture).save(thumbnail := BytesIO(), "WEBP")
        fields = asdict(seen) | {
            "size": encoding.size,
            "triangles" if cloud.kind == "mesh" else "points": cloud.read,
            "assumed": cloud.assumed,
        }
        card = {"fields": fields, "moments": take_moments(cloud)}
        return Entry(perception.embed_shape(encoding).numpy(), card, thumbnail.getvalue())

    return make
