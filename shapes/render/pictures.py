"""A cloud's views as images to put in a request or a page."""

import base64
import io

import numpy as np
from PIL import Image

from .splat import splat_views


def png_url(picture: np.ndarray) -> str:
    stream = io.BytesIO()
    Image.fromarray(picture).save(stream, "PNG")
    return f"data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}"


def contact_sheet(points: np.ndarray, side: int) -> np.ndarray:
    """Four views, two by two."""
    # More points than this are drawn smaller than a pixel, and leave holes.
    views = splat_views(points[:: max(len(points) * 6 // side**2, 1)], 4, side)
    return np.vstack([np.hstack(list(views[:2])), np.hstack(list(views[2:]))])
