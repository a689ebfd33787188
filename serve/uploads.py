"""Making one object of files that arrive together."""

from collections.abc import Sequence

from ..shapes import SUFFIXES, Upload
from .errors import RequestError


def gather_files(files: Sequence[Upload]) -> Upload:
    """The one 3D file among them, with the rest as its side files."""
    models = [file for file in files if file.suffix in SUFFIXES or len(files) == 1]
    # Beside another model, a text file is a licence or a note.
    models = [file for file in models if file.suffix != ".txt"] or models
    if len(models) != 1:
        raise RequestError("Send one 3D file at a time, with its materials and textures.")
    side_files = {file.name: file.data for file in files if file is not models[0]}
    return Upload(models[0].name, models[0].data, side_files)
