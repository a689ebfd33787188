"""Images that colour a surface, decoded only when a sampled point falls on them."""

import io
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from .errors import base_name, printable
from .limits import MAX_TEXELS, check

if TYPE_CHECKING:
    from PIL.Image import Image

Wrap = Literal["repeat", "clamp", "mirror"]

# Named, because Pillow hands some other formats to outside programs.
_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "DDS", "TGA")


def _open(data: bytes | memoryview) -> "Image":
    from PIL import Image

    return Image.open(io.BytesIO(data), formats=_FORMATS)


@dataclass(eq=False)
class Texture:
    name: str
    data: bytes | memoryview
    has_alpha: bool
    wrap: tuple[Wrap, Wrap] = ("repeat", "repeat")

    def decode(self, side: int | None = None) -> "Image | None":
        """The image as RGB or RGBA, or None if it is damaged. A JPEG may shrink towards `side`."""
        try:
            image = _open(self.data)
            image.draft(None, (side, side) if side else None)
            image.load()
            if image.mode.startswith("I;16"):
                image = image.point(lambda value: value / 257)
            mode = "RGBA" if self.has_alpha else "RGB"
            return image if image.mode == mode else image.convert(mode)
        except (OSError, ValueError, SyntaxError):
            return None

    def look_up(self, image: "Image", uv: np.ndarray) -> np.ndarray:
        """The nearest texels to `uv` [n, 2], from 0 to 1."""
        columns = _index(uv[:, 0], image.width, self.wrap[0]).tolist()
        rows = _index(1 - uv[:, 1], image.height, self.wrap[1]).tolist()
        # Far fewer samples than texels, so one at a time beats copying the image into NumPy.
        texels: Any = image.load()
        return np.array([texels[place] for place in zip(columns, rows, strict=True)]) / 255


def _index(position: np.ndarray, size: int, wrap: Wrap) -> np.ndarray:
    position = np.nan_to_num(position, posinf=0, neginf=0)
    if wrap == "repeat":
        # Exactly 1 is the far edge of this tile: palettes put whole faces there.
        position = np.where(np.abs(position - 1) < 1e-9, 1, position % 1)
    elif wrap == "mirror":
        position = 1 - np.abs(position % 2 - 1)
    return (position * size).clip(0, size - 1).astype(np.intp)


def unreadable_note(name: str) -> str:
    return f"The texture {printable(base_name(name))} is missing or unreadable, and is left out."


def open_texture(name: str, data: bytes | memoryview | None, notes: list[str]) -> Texture | None:
    """The texture in `data`; a model does without one that is absent or not an image."""
    from PIL.Image import DecompressionBombError

    try:
        image = _open(data or b"")
    except (OSError, ValueError, DecompressionBombError):
        notes.append(unreadable_note(name))
        return None
    check(image.width * image.height, MAX_TEXELS, "pixels in one texture")
    return Texture(name, data or b"", image.has_transparency_data)
