"""From any source to a `Cloud`: read, sample, normalise."""

from dataclasses import replace

import numpy as np

from .cloud import Cloud
from .colors import GREY
from .errors import Unreadable, reading
from .files.packing import Source, borrow
from .frames import Up, stand_on, up_name
from .geometry import Mesh, Points
from .readers import read
from .render.scene import to_scene
from .sampling.surface import sample_surface
from .sampling.thinning import thin
from .units import NAMES, check_units, units_name


def load_cloud(
    source: Source,
    count: int,
    *,
    up: Up | None = None,
    units: str | None = None,
    seed: int = 0,
    scene: bool = False,
) -> Cloud:
    """Sample `count` points from a path, an `Upload`, an array or a tensor.

    `up` and `units` overrule the file. The same content and seed give the same cloud.
    With `scene`, it also holds what `render_views` draws.
    Raises `ShapeError` for anything that cannot be read.
    """
    if count < 1:
        raise ValueError(f"count must be at least 1, not {count}")
    if units is not None:
        check_units(units)
    axis, upload = None if up is None else up_name(up), borrow(source)
    with reading(upload.name):
        shape = read(upload)
        cloud = to_cloud(shape, count, axis, seed, units)
        return replace(cloud, scene=to_scene(shape, cloud)) if scene else cloud


def to_cloud(
    shape: Mesh | Points, count: int, up: str | None, seed: int, units: str | None = None
) -> Cloud:
    rng = np.random.default_rng(seed)
    is_mesh = isinstance(shape, Mesh)
    sample = sample_surface(shape, count, rng) if is_mesh else thin(shape, count, rng)
    extent = float(np.linalg.norm(sample.bounds[1] - sample.bounds[0]))
    center = sample.xyz.mean(axis=0)
    radius = float(np.linalg.norm(sample.xyz - center, axis=1).max()) or extent
    if not np.isfinite([extent, radius]).all():
        raise Unreadable("its coordinates are too large to measure")
    if extent == 0:
        raise Unreadable("it has collapsed, with every point at the same place")

    notes = [*shape.notes, *sample.notes]
    up_from = "user" if up else shape.up_from if is_mesh else "convention"
    if up is None:
        reason = "as the file declares" if up_from == "file" else "by the format's convention"
        notes.insert(0, f"{(up := shape.up).upper()} is up, {reason}.")
    declared = None if units else shape.metres
    if declared and (name := units_name(declared)) != "m":
        length = f"Its units are {NAMES[name]}" if name else f"One of its units is {declared:g} m"
        notes.append(f"{length}, as the file declares.")
    rotation = stand_on(up, sample.xyz - center)
    if sample.rgb is None:
        notes.append("It has no colour, so the model sees it grey.")
    points = np.empty((count, 6), dtype=np.float32)
    points[:, :3] = (sample.xyz - center) / radius @ rotation.T
    points[:, 3:] = GREY if sample.rgb is None else sample.rgb
    return Cloud(
        points=points,
        has_color=sample.rgb is not None,
        rotation=rotation,
        up_from=up_from,
        center=center,
        radius=radius,
        bounds=sample.bounds,
        kind="mesh" if is_mesh else "points",
        read=sample.read,
        dropped=sample.dropped,
        assumed=tuple(dict.fromkeys(notes)),
        units=units or units_name(declared),
        declared_metres=declared,
    )
