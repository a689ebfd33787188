"""The solid that points outline: whatever a ball too large to pass between them cannot sweep."""

import math

import numpy as np
from scipy.ndimage import uniform_filter
from scipy.spatial import KDTree

from ..jit import compiled
from .lattice import STEPS, UNREACHED, Lattice, Solid, flood

_LEAST_POINTS, _MOST_POINTS = 500, 60_000
_PROBES, _NEIGHBOURS = 1024, 16
_NODES = 150_000
#: In spacings, the radius of the widest gap that chance leaves between points on a surface.
_GAP = 2.1
#: This share of the exposed points must have material behind them for the scan to be whole.
_LEAST_BACKED = 0.8
#: With fewer points exposed, the rest line a hollow whose opening is too narrow for the ball.
_LEAST_EXPOSED = 0.7
#: In spacings, the scatter that the balls' own sagging gives points on a perfect surface.
_SAG = 0.1
#: The most that an unscanned underside may be, as a share of the surface that was scanned.
_MOST_UNDERSIDE = 0.3
#: In cells, how far behind the balls the surface is sought.
_SKIN = 2.0
_FAR = np.float32(1e3)


def tidy(xyz: np.ndarray) -> tuple[np.ndarray, float]:
    """A bounded sample without stray points, and their spacing where they are sparse, or 0."""
    if len(xyz) < _LEAST_POINTS:
        return xyz, 0.0
    xyz = xyz[np.random.default_rng(0).choice(len(xyz), min(len(xyz), _MOST_POINTS), replace=False)]
    tree = KDTree(xyz, leafsize=48, balanced_tree=False, compact_nodes=False)
    reach = np.asarray(tree.query(xyz[: _PROBES // 2], _NEIGHBOURS + 1)[0])[:, -1]
    spacing = float(np.quantile(reach, 0.85)) * math.sqrt(math.pi / _NEIGHBOURS)
    low, high = bounds(xyz)
    side = max(1.5 * spacing, (high - low).max() / 64, 1e-9)
    cells = ((xyz - low) / side).astype(np.intp).T
    shape = ((high - low) / side).astype(np.intp) + 1
    index = np.ravel_multi_index(tuple(cells), tuple(shape))
    counts = np.bincount(index, minlength=shape.prod()).reshape(shape).astype(np.float32)
    company = 27 * uniform_filter(counts, 3, mode="constant").ravel()[index]
    return xyz[company > min(0.15 * np.median(company), 6.5)], spacing


def bounds(xyz: np.ndarray) -> np.ndarray:
    """[2, 3]. Column by column is several times as fast as along an axis."""
    return np.array([(column.min(), column.max()) for column in xyz.T]).T


@compiled
def _clearance(points: np.ndarray, reach: float, squares: np.ndarray) -> None:
    """Lower each node's squared distance to that of any point within reach."""
    for p in range(len(points)):
        px, py, pz = points[p, 0], points[p, 1], points[p, 2]
        for x in range(int(px - reach) + 1, int(px + reach) + 1):
            for y in range(int(py - reach) + 1, int(py + reach) + 1):
                across = (x - px) ** 2 + (y - py) ** 2
                if across < reach * reach:
                    for z in range(int(pz - reach) + 1, int(pz + reach) + 1):
                        squares[x, y, z] = min(squares[x, y, z], across + (z - pz) ** 2)


@compiled
def _sweep(
    balls: np.ndarray, radii: np.ndarray, beyond: float, depths: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """Lower each node's depth to its distance outside a ball. Returns the level of that ball."""
    nearest, (nx, ny, nz) = levels.copy(), depths.shape
    for b in range(len(balls)):
        bx, by, bz, reach = balls[b, 0], balls[b, 1], balls[b, 2], radii[b] + beyond
        for x in range(max(bx - int(reach), 0), min(bx + int(reach) + 1, nx)):
            for y in range(max(by - int(reach), 0), min(by + int(reach) + 1, ny)):
                across = (x - bx) ** 2 + (y - by) ** 2
                if across < reach * reach:
                    half = int(math.sqrt(reach * reach - across))
                    for z in range(max(bz - half, 0), min(bz + half + 1, nz)):
                        if depths[x, y, z] > -_FAR:
                            depth = math.sqrt(across + (z - bz) ** 2) - radii[b]
                            if depth < depths[x, y, z]:
                                depths[x, y, z], nearest[x, y, z] = depth, levels[bx, by, bz]
    return nearest


def _around(field: np.ndarray, points: np.ndarray, reach: int) -> np.ndarray:
    """The values [points, (2 * reach) ** 3] of the nodes about each point."""
    steps = np.mgrid[(slice(1 - reach, 1 + reach),) * 3].reshape(3, -1).T
    strides = np.array(field.strides) // field.itemsize
    return field.ravel()[(points.astype(np.intp) @ strides)[:, None] + steps @ strides]


def scan_solid(xyz: np.ndarray, spacing: float, box: np.ndarray) -> Solid:
    """Of upright points within a box [2, 3], as `tidy` gives them."""
    if not spacing:
        return Solid()
    gap, size = _GAP * spacing, box[1] - box[0]
    cell = max(float(np.prod(size + 0.1 * size.max()) / _NODES) ** (1 / 3), gap / 2.2)
    radius = math.hypot(max(gap / cell, 1), 0.5)  # in cells, as is all that follows
    lattice = Lattice.around(box, np.full(3, cell), radius + 2)
    points, heights = lattice.place(xyz), lattice.heights()
    squares = np.full(lattice.shape, (radius + 1) ** 2, np.float32)
    _clearance(points, radius + 1, squares)
    is_free = squares >= radius**2

    def sweep(is_barred: np.ndarray) -> tuple[Solid, np.ndarray]:
        walls = is_barred * np.uint8(7)
        walls[:-1] |= is_barred[1:] * np.uint8(1)
        walls[:, :-1] |= is_barred[:, 1:] * np.uint8(2)
        walls[:, :, :-1] |= is_barred[:, :, 1:] * np.uint8(4)
        levels = flood(walls, heights)
        is_air = (levels != UNREACHED) & is_free
        touches = is_air & (squares < np.float32((radius + 0.99) ** 2))
        balls, radii = np.argwhere(touches), np.sqrt(squares[touches])
        if not len(balls):
            return Solid(), is_air
        depths = np.where(is_air, -_FAR, _FAR)
        levels = _sweep(balls, radii, _SKIN, depths, levels)

        # Balls sag between sparse points and ride on noisy ones. The surface is therefore put at
        # the depth where the points lie on average.
        probes = points[:_PROBES]
        distances, nearest = KDTree(balls, balanced_tree=False).query(probes, 12)
        own = (distances - radii[nearest.clip(max=len(radii) - 1)]).min(axis=1)
        is_exposed = own <= max(min(3 * np.median(own) + 0.25, _SKIN), own.min())
        surface, scatter = float(own[is_exposed].mean()), float(own[is_exposed].std())
        inside = depths > surface
        behind = _around(depths, probes[is_exposed], 2).max(axis=1)
        backed = np.mean(behind > surface + 2.5 * scatter + 0.05 * spacing / cell)

        spills = levels - np.int16((radius + surface) * STEPS)
        capacity, is_vessel = lattice.pools(spills * (~inside & (levels != UNREACHED)), heights)
        noise = math.sqrt(max((scatter * cell) ** 2 - (_SAG * spacing) ** 2, 0))
        if backed >= _LEAST_BACKED and inside.any():
            volume, center = float(inside.sum()) * lattice.node_volume, lattice.centroid(inside)
            if is_exposed.mean() < _LEAST_EXPOSED:
                return Solid(None, capacity or None, center), inside
            return Solid(volume, capacity, center, noise), inside
        if is_vessel:
            return Solid(None, capacity, xyz.mean(axis=0), noise), inside
        return Solid(), inside

    solid, _ = sweep(~is_free)
    if solid.center is not None:
        return solid
    # What stood on a table while it was scanned has no underside, so the table closes it.
    ground = lattice.level_of(box[0, 2])
    solid, inside = sweep(~is_free | (np.abs(heights - ground) <= 0.6 * STEPS))
    if solid.volume is None:
        return Solid()
    underside = np.count_nonzero(inside & (np.abs(heights - ground - STEPS) <= STEPS / 2))
    scanned = np.count_nonzero(~is_free) / (2 * radius)
    if underside > _MOST_UNDERSIDE * scanned or not (inside := inside & (heights > ground)).any():
        return Solid()
    volume = float(np.count_nonzero(inside)) * lattice.node_volume
    return solid._replace(volume=volume, center=lattice.centroid(inside))
