"""Making one object of files that arrive together."""

import re
from collections.abc import Sequence

from ..shapes import SUFFIXES, Upload
from .errors import RequestError

#: How a format starts, in the order in which to try them.
_STARTS = {
    ".glb": rb"glTF",
    ".ply": rb"ply\s",
    ".las": rb"LASF",
    ".e57": rb"ASTM-E57",
    ".npy": rb"\x93NUMPY",
    ".fbx": rb"Kaydara FBX|; FBX",
    ".step": rb"ISO-10303-21",
    ".usd": rb"PXR-USDC|#usda",
    ".usdz": rb"PK\x03\x04.{26}[^\0]{0,200}?\.usd",
    ".npz": rb"PK\x03\x04.{26}\w+\.npy",
    ".3mf": rb"PK\x03\x04.{26}(\[Content_Types|_rels/|3D/|Metadata/)",
    ".zip": rb"PK\x03\x04",
    ".pcd": rb"# \.PCD|VERSION",
    ".off": rb"(ST)?C?N?OFF",
    ".stl": rb"\s*solid",
    ".dae": rb".*<COLLADA",
    ".gltf": rb'(\xef\xbb\xbf)?\s*\{\s*"',
    ".obj": rb"(.*\n)?(v|mtllib)[ \t]",
}
#: Any other media type ends in its extension, as model/stl does.
_MEDIA_TYPES = {
    "model/gltf-binary": ".glb",
    "model/gltf+json": ".gltf",
    "model/vnd.collada+xml": ".dae",
    "model/vnd.usdz+zip": ".usdz",
}


def with_extension(name: str, data: bytes, media_type: str = "") -> Upload:
    """A name that has none gets the one that the first bytes, or else the media type, imply."""
    if (upload := Upload(name, data)).suffix:
        return upload
    if len(data) == 84 + 50 * int.from_bytes(data[80:84], "little"):
        return Upload(f"{name}.stl", data)
    found = (suffix for suffix, start in _STARTS.items() if re.match(start, data[:4096], re.DOTALL))
    stated = _MEDIA_TYPES.get(media_type, "." + re.split("[/.-]", media_type)[-1])
    return Upload(name + next(found, stated if stated in SUFFIXES else ""), data)


def gather_files(files: Sequence[Upload]) -> Upload:
    """The one 3D file among them, with the rest as its side files."""
    models = [file for file in files if file.suffix in SUFFIXES or len(files) == 1]
    # Beside another model, a text file is a licence or a note.
    models = [file for file in models if file.suffix != ".txt"] or models
    if len(models) != 1:
        raise RequestError("Send one 3D file at a time, with its materials and textures.")
    side_files = {file.name: file.data for file in files if file is not models[0]}
    return Upload(models[0].name, models[0].data, side_files)
