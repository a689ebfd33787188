"""A 3D file or array becomes a `Cloud`. Only NumPy loads until a format needs its library."""

from .cloud import Cloud
from .errors import ShapeError
from .files.packing import Source, pack
from .frames import UP_AXES
from .limits import MAX_BYTES
from .load import load_cloud
from .readers import SUFFIXES
from .units import UNITS
from .upload import Upload

__all__ = [
    "MAX_BYTES",
    "SUFFIXES",
    "UNITS",
    "UP_AXES",
    "Cloud",
    "ShapeError",
    "Source",
    "Upload",
    "load_cloud",
    "pack",
]
