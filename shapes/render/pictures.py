"""Views as images to put in a request or a page."""

import base64
import io

import numpy as np
from PIL import Image


def png_url(picture: np.ndarray) -> str:
    stream = io.BytesIO()
    Image.fromarray(picture).save(stream, "PNG")
    return f"data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}"


def contact_sheet(views: np.ndarray) -> np.ndarray:
    """Four views, two by two."""
    return np.vstack([np.hstack(list(views[:2])), np.hstack(list(views[2:]))])
