"""Images that colour a surface, decoded only when a sampled point falls on them."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from .colors import to_linear, to_srgb
from .errors import base_name, printable
from .limits import MAX_TEXELS, check

if TYPE_CHECKING:
    from PIL.Image import Image

Wrap = Literal["repeat", "clamp", "mirror"]

# Named, because Pillow hands some other formats to outside programs.
_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "DDS", "TGA", "AVIF", "PSD")
IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".webp", ".bmp", ".gif", ".tif", ".tiff"),
    *(".dds", ".tga", ".avif", ".psd", ".ktx2"),
)
_KTX2 = b"\xabKTX 20\xbb"
_BAKED_SIDE = 1024
_LINEAR = to_linear(np.arange(256, dtype=np.float32) / 255)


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


@dataclass(eq=False)
class _Ktx2(Texture):
    """Basis Universal, in either of its codecs."""

    def decode(self, side: int | None = None) -> "Image | None":
        import opengl_basisu
        from PIL import Image

        try:
            texels = opengl_basisu.open(self.data).transcode(opengl_basisu.Target.RGBA8).data
        except opengl_basisu.BasisuError:
            return None
        return Image.fromarray(texels if self.has_alpha else texels[..., :3])


#: From linear RGBA images [h, w, 4] of one size, or None for each that is absent, to RGB and alpha.
Mix = Callable[..., tuple[np.ndarray, np.ndarray]]


@dataclass(eq=False, kw_only=True)
class _Baked(Texture):
    sources: Sequence[Texture | None]
    mix: Mix

    def decode(self, side: int | None = None) -> "Image | None":
        from PIL import Image

        side = min(side or _BAKED_SIDE, _BAKED_SIDE)
        images = {id(each.data): each for each in self.sources if each}
        decoded = {key: image for key, each in images.items() if (image := each.decode(side))}
        if len(decoded) < len(images):
            return self.sources[0] and self.sources[0].decode(side)
        width, height = (
            min(max(n), side) for n in zip(*(i.size for i in decoded.values()), strict=True)
        )
        linear = {}
        for key, image in decoded.items():
            # Not smoothed, since neighbours in a palette have nothing to do with each other.
            texels = np.asarray(
                image.resize((width, height), Image.Resampling.NEAREST).convert("RGBA")
            )
            linear[key] = _LINEAR[texels]
            linear[key][..., 3] = texels[..., 3] / np.float32(255)
        rgb, alpha = self.mix(*(each and linear[id(each.data)] for each in self.sources))
        mixed = np.empty((height, width, 4), np.float32)
        mixed[..., :3], mixed[..., 3:] = to_srgb(rgb), alpha.clip(0, 1)
        image = Image.fromarray(np.rint(np.nan_to_num(mixed) * 255).astype(np.uint8))
        return image if self.has_alpha else image.convert("RGB")


def bake(like: Texture, sources: Sequence[Texture | None], mix: Mix) -> Texture:
    """One texture from several that share coordinates, with the name and wrapping of `like`."""
    # Images are told apart by the identity of their data.
    return _Baked(like.name, memoryview(b""), like.has_alpha, like.wrap, sources=sources, mix=mix)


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

    if data and data[: len(_KTX2)] == _KTX2:
        return _open_ktx2(name, data, notes)
    try:
        image = _open(data or b"")
    except (OSError, ValueError, DecompressionBombError):
        notes.append(unreadable_note(name))
        return None
    check(image.width * image.height, MAX_TEXELS, "pixels in one texture")
    return Texture(name, data or b"", image.has_transparency_data)


def _open_ktx2(name: str, data: bytes | memoryview, notes: list[str]) -> Texture | None:
    try:
        import opengl_basisu
    except ImportError:
        notes.append("KTX2 textures are left out, since opengl-basisu is not installed here.")
        return None
    try:
        header = opengl_basisu.open(data)
    except opengl_basisu.BasisuError:
        notes.append(unreadable_note(name))
        return None
    check(header.width * header.height, MAX_TEXELS, "pixels in one texture")
    return _Ktx2(name, data, header.has_alpha)


class Textures:
    """A model's textures by name, each opened once."""

    def __init__(self, fetch: Callable[[str], bytes | None], notes: list[str]) -> None:
        self._fetch, self._notes = fetch, notes
        self._opened: dict[str, Texture | None] = {}

    def get(self, name: str, wrap: tuple[Wrap, Wrap] = ("repeat", "repeat")) -> Texture | None:
        if name not in self._opened:
            self._opened[name] = open_texture(name, self._fetch(name), self._notes)
        texture = self._opened[name]
        return texture and replace(texture, wrap=wrap)
