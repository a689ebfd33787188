"""Moments of an object's whole surface and of its colours, by which its copies are recognised."""

import math
from itertools import combinations_with_replacement, product
from typing import NamedTuple

import numpy as np

from ...geometry.parts.graph import paints
from ...shapes import Cloud
from ...shapes.colors import to_srgb
from ...shapes.geometry import Scene, Surfels, Triangles

#: The products of two of 1, x, y and z. Products of two of those reach the fourth order.
_PAIRS = list(combinations_with_replacement(range(4), 2))
_PAIR_OF = np.array([_PAIRS.index((min(pair), max(pair))) for pair in product(range(4), repeat=2)])
_KEPT = tuple(np.array(list(combinations_with_replacement(range(4), 4))).T)
_KEPT_OF = np.unique(np.sort(list(product(range(4), repeat=4))), axis=0, return_inverse=True)[1]
#: Dunavant's six points and weights, which integrate a quartic over a triangle exactly.
_RULE = (0.445948490915965, 0.223381589678011), (0.091576213509771, 0.109951743655322)
_NODES = np.array([np.roll([1 - 2 * a, a, a], k) for a, _ in _RULE for k in range(3)])
_WEIGHTS = np.repeat([weight for _, weight in _RULE], 3)
_BLOCK, _COLOR_SAMPLES = 1 << 15, 1 << 15


class Moments(NamedTuple):
    #: Triangles, or minus the number of points.
    elements: int
    #: The root mean square distance from the centroid, if the units are known.
    radius_m: float | None
    #: Up to the fourth order, about the centroid, in that radius and along the file's axes.
    shape: list[float]
    #: Free of orientation: of the colours as read, then taking those for linear light.
    colors: list[list[float]] | None


def take_moments(cloud: Cloud) -> Moments:
    scene = cloud.scene
    assert scene is not None
    weights, sums = _weights(scene), np.zeros((len(_PAIRS), len(_PAIRS)))
    for start in range(0, len(weights), _BLOCK):
        rows = slice(start, start + _BLOCK)
        if isinstance(scene, Surfels):
            xyz, shares = scene.vertices[rows], weights[rows]
        else:
            xyz = (_NODES @ np.nan_to_num(scene.vertices[scene.faces[rows]])).reshape(-1, 3)
            shares = np.outer(weights[rows], _WEIGHTS).ravel()
        terms = np.vstack([np.ones(len(xyz)), xyz.T])
        pairs = np.array([terms[i] * terms[j] for i, j in _PAIRS])
        sums += pairs * shares @ pairs.T
    tensor = sums[np.ix_(_PAIR_OF, _PAIR_OF)].reshape(4, 4, 4, 4) / sums[0, 0]
    centre = tensor[0, 0, 0, 1:]
    radius = math.sqrt(max(np.trace(tensor[0, 0, 1:, 1:]) - centre @ centre, 1e-12))
    centring = np.diag([1, *[1 / radius] * 3])
    centring[1:, 0] = -centre / radius
    colors = None
    if cloud.has_color:
        samples = (_sample(each, weights) for each in (scene, _taken_as_linear(scene)))
        colors = [_color_moments((xyz - centre) / radius, rgba) for xyz, rgba in samples]
    return Moments(
        cloud.read if cloud.kind == "mesh" else -cloud.read,
        cloud.metres and radius * cloud.radius * cloud.metres,
        transformed(tensor, centring[None])[0][_KEPT].round(7).tolist(),
        colors,
    )


def as_tensor(shape: list[float]) -> np.ndarray:
    """[4, 4, 4, 4]: the mean of each product of four of 1, x, y and z."""
    return np.array(shape)[_KEPT_OF].reshape(4, 4, 4, 4)


def transformed(tensor: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """The moments after each of `matrices` [n, 4, 4] has moved the object."""
    squared = np.einsum("nai,nbj->nabij", matrices, matrices).reshape(-1, 16, 16)
    return (squared @ tensor.reshape(16, 16) @ squared.swapaxes(1, 2)).reshape(-1, 4, 4, 4, 4)


def _weights(scene: Scene) -> np.ndarray:
    """Of each point or triangle. Those far outside the cloud's unit ball are outliers."""
    near = np.abs(scene.vertices).max(1) < 8
    if isinstance(scene, Surfels):
        return near.astype(np.float64)
    a, b, c = np.where(near[:, None], scene.vertices, np.nan)[scene.faces.T]
    return np.nan_to_num(np.linalg.norm(np.cross(b - a, c - a), axis=1)).astype(np.float64)


def _taken_as_linear(scene: Scene) -> Scene:
    """Exporters often write linear colours where sRGB is meant, though never in a texture."""
    scene = scene._replace(colors=to_srgb(scene.colors))
    if isinstance(scene, Surfels):
        return scene
    materials = scene.materials.copy()
    for channel in "red", "green", "blue":
        materials[channel] = to_srgb(materials[channel])
    return scene._replace(materials=materials)


def _sample(scene: Scene, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions spread evenly over the surface, with their colour and opacity."""
    if isinstance(scene, Surfels):
        return scene.vertices, np.pad(scene.colors, ((0, 0), (0, 1)), constant_values=1)
    marks = (np.arange(_COLOR_SAMPLES) + 0.5) / _COLOR_SAMPLES
    faces = np.searchsorted(ends := np.cumsum(weights), marks * ends[-1])
    mix = np.random.default_rng(0).dirichlet(np.ones(3), len(faces)).astype(np.float32)

    def at(values: np.ndarray, corners: np.ndarray) -> np.ndarray:
        return np.einsum("nc,ncd->nd", mix, values[corners[faces]]) if len(corners) else values

    # Each sample becomes a triangle of no size, whose centre's colour is then its own.
    own = np.arange(len(faces), dtype=np.int32).repeat(3).reshape(-1, 3)
    xyz, colors = at(scene.vertices, scene.faces), at(scene.colors, scene.color_faces)
    uv, material = at(scene.uv, scene.uv_faces), scene.material[faces]
    specks = Triangles(xyz, own, material, colors, own, uv, own, scene.materials, scene.texels)
    return xyz, paints(specks, np.arange(len(faces)))[:, :4]


def _color_moments(xyz: np.ndarray, rgba: np.ndarray) -> list[float]:
    """Each channel's mean and spread, and how it varies outwards and from side to side."""
    mean = rgba.mean(0, dtype=np.float64)
    offsets = (rgba - mean).T / len(rgba)
    outwards = offsets @ np.linalg.norm(xyz, axis=1)
    sideways = np.linalg.norm(offsets @ xyz, axis=1)
    spread = rgba.std(0, dtype=np.float64)
    return np.concatenate([mean, spread, outwards, sideways]).round(5).tolist()
