"""A MuJoCo scene in which a parallel gripper approaches an object on a table, closes and lifts.

MuJoCo collides convex shapes, so the gripper meets the hulls of small patches of the surface, which
leave rims, cavities and the holes of handles open. The table meets the whole hull, which is exact.
"""

import hashlib
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import mujoco
import numpy as np
import trimesh
from scipy.ndimage import binary_fill_holes
from scipy.spatial import ConvexHull
from shapechat.geometry import gripper
from shapechat.geometry.gripper import FINGER_LENGTH, FINGER_THICKNESS, FINGER_WIDTH

HAND = gripper.Gripper()
#: Newtons on each finger; sliding friction; and the lever, in metres, of friction against spin.
FORCE, FRICTION, SPIN = 40, 0.8, 0.004
#: The mass is the convex hull's at this density, within these kilograms.
DENSITY, MASSES = 300, (0.03, 1.0)
STEP, HEIGHT = 0.002, 0.2
#: A patch is this small, or else up to the second size and flat to within the third.
_SMALL, _LARGE, _FLAT = 0.012, 0.03, 0.001
_DIRECTIONS = np.array([each for each in product((-1, 0, 1), repeat=3) if any(each)])
_SKIN = 0.0001

_FINGER = f"""
<body name="{{name}}" gravcomp="1">
  <joint name="{{name}}" type="slide" axis="{{side}} 0 0" damping="400" armature="1"/>
  <geom class="hand" name="{{name}}" mass="0.05" pos="{{x}} 0 {-FINGER_LENGTH / 2}"
        size="{FINGER_THICKNESS / 2} {FINGER_WIDTH / 2} {FINGER_LENGTH / 2}"/>
</body>"""
_SCENE = f"""
<mujoco>
  <option timestep="{STEP}" integrator="implicitfast" cone="elliptic" impratio="10"/>
  <size memory="64M"/>
  <default>
    <geom solref="{2 * STEP} 1" solimp="0.99 0.999 0.001" friction="{FRICTION} {SPIN} 0"/>
    <default class="hand">
      <geom type="box" contype="1" conaffinity="0" condim="4" priority="1"/>
    </default>
    <default class="arm">
      <joint type="slide" armature="1"/>
      <position kp="20000" kv="400" forcerange="-60 60"/>
    </default>
  </default>
  <worldbody>
    <geom name="table" type="plane" size="0 0 1" contype="2" conaffinity="1"/>
    <body name="arm" gravcomp="1" childclass="arm">
      <inertial pos="0 0 0" mass="1" diaginertia="0.01 0.01 0.01"/>
      <joint name="x" axis="1 0 0"/><joint name="y" axis="0 1 0"/><joint name="z" axis="0 0 1"/>
      <body name="hand" gravcomp="1">
        <geom class="hand" mass="0.5" pos="0 0 {-FINGER_LENGTH - 0.05}"
              size="{HAND.palm_width / 2} {gripper.PALM_THICKNESS / 2} 0.05"/>
        {_FINGER.format(name="left", side=-1, x=-FINGER_THICKNESS / 2)}
        {_FINGER.format(name="right", side=1, x=FINGER_THICKNESS / 2)}
      </body>
    </body>
    <body name="object"><freejoint/></body>
  </worldbody>
  <equality>
    <joint joint1="left" joint2="right" solref="{2 * STEP} 1" solimp="0.99 0.999 0.001"/>
  </equality>
  <actuator>
    <position class="arm" joint="x"/><position class="arm" joint="y"/>
    <position class="arm" joint="z"/>
    <motor joint="left"/><motor joint="right"/>
  </actuator>
</mujoco>"""


@dataclass(frozen=True)
class Outcome:
    #: Off the table and between both fingers, with the grasped point within 2 cm of its place.
    held: bool
    #: How far the object has turned from how it stood.
    degrees: float


def patches(mesh):
    """The corners of convex pieces that cover the surface."""
    count = int(np.clip(mesh.area * 6e5, 20_000, 300_000))
    pending = [np.vstack([trimesh.sample.sample_surface(mesh, count, seed=0)[0], mesh.vertices])]
    while pending:
        points = pending.pop()
        centered = points - points.mean(axis=0)
        axes = np.linalg.eigh(centered.T @ centered)[1]
        local = axes.T @ centered.T
        low, high = local.min(axis=1), local.max(axis=1)
        size, longest = high - low, (high - low).argmax()
        if size[longest] > (_LARGE if size[0] < _FLAT else _SMALL):
            below = local[longest] < (low + high)[longest] / 2
            pending += [points[below], points[~below]]
            continue
        corners = points[np.unique((_DIRECTIONS / (size + _SKIN) @ local).argmax(axis=1))]
        # A flat piece, or one of a few points, is given the volume that a hull needs.
        skin = _SKIN * axes.T[size < 4 * _SKIN]
        yield np.vstack([corners, *(corners + each for each in (*skin, *-skin))])


def _mass_points(mesh, cells=40):
    """The centres of the voxels that the surface touches or encloses, with its base closed."""
    pitch = mesh.extents.max() / cells
    index = (trimesh.sample.sample_surface(mesh, 100_000, seed=0)[0] - mesh.bounds[0]) // pitch
    solid = np.zeros((cells + 2,) * 3, bool)
    solid[tuple(index.astype(int).T)] = True
    solid[..., 0] = binary_fill_holes(solid[..., 0])
    centers = mesh.bounds[0] + (np.argwhere(binary_fill_holes(solid)) + 0.5) * pitch
    return centers.clip(*mesh.bounds), pitch


def build(mesh, with_patches=True):
    """The scene for a mesh in metres that stands on z = 0."""
    spec = mujoco.MjSpec.from_string(_SCENE)
    body, hull = spec.body("object"), ConvexHull(mesh.vertices, qhull_options="QJ")
    points, pitch = _mass_points(mesh)
    spread = np.cov(points.T) + np.eye(3) * pitch**2 / 12
    body.explicitinertial, body.mass = True, np.clip(hull.volume * DENSITY, *MASSES)
    inertia = body.mass * (np.trace(spread) * np.eye(3) - spread)
    body.ipos, body.fullinertia = (
        points.mean(axis=0),
        inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]],
    )
    pieces = [hull.points[hull.vertices], *(patches(mesh) if with_patches else ())]
    for number, corners in enumerate(pieces):
        spec.add_mesh(name=str(number), uservert=corners.ravel())
        body.add_geom(
            type=mujoco.mjtGeom.mjGEOM_MESH,
            meshname=str(number),
            contype=0,
            conaffinity=1 if number else 2,
        )
    return spec.compile()


def cached(mesh, folder):
    """`build`, kept in `folder` until the mesh, this file, the gripper or MuJoCo changes."""
    sources = (Path(path).read_bytes() for path in (__file__, gripper.__file__))
    content = mesh.triangles.tobytes(), mujoco.__version__.encode(), *sources
    path = Path(folder, hashlib.sha256(b"".join(content)).hexdigest()[:24] + ".mjb")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        mujoco.mj_saveModel(build(mesh), str(partial := path.with_suffix(".partial")))
        partial.replace(path)
    return mujoco.MjModel.from_binary_path(str(path))


def _degrees(data):
    return float(np.degrees(2 * np.arccos(min(abs(data.body("object").xquat[0]), 1))))


def stands(mesh):
    """Whether it stays within 5 degrees of how it was modelled, left alone for half a second."""
    model = build(mesh, with_patches=False)
    data = mujoco.MjData(model)
    data.qpos[2] = data.ctrl[2] = 10
    mujoco.mj_step(model, data, round(0.5 / STEP))
    return _degrees(data) < 5


def _move(model, data, goal, seconds):
    start = data.ctrl[:3].copy()
    for share in (1 - np.cos(np.linspace(0, np.pi, round(seconds / STEP)))) / 2:
        data.ctrl[:3] = start + share * (goal - start)
        mujoco.mj_step(model, data)


def lift(model, tips, frame, gap, friction=FRICTION):
    """Bring the fingertips' midpoint to `tips` from clear of the object, `gap` apart, and lift."""
    mujoco.mju_mat2Quat(model.body("hand").quat, frame.T.ravel())
    model.body("hand").sameframe = 0
    model.geom_friction[model.geom_priority == 1, :2] = friction, SPIN * friction / FRICTION
    data, thing = mujoco.MjData(model), model.body("object")
    hull = model.geom(thing.geomadr[0])
    away = max(hull.rbound[0] + (tips - hull.pos) @ frame[2], 0) + 0.01
    data.qpos[:3] = data.ctrl[:3] = tips - away * frame[2]
    data.qpos[3:5] = gap / 2
    _move(model, data, tips, 0.4)
    mujoco.mj_step(model, data, round(0.05 / STEP))
    data.ctrl[3:] = -FORCE
    mujoco.mj_step(model, data, round((0.1 + gap / 2 / 0.1) / STEP))
    _move(model, data, tips + np.array([0, 0, HEIGHT]), 0.6)
    mujoco.mj_step(model, data, round(0.5 / STEP))

    pairs = data.contact.geom[(model.geom_bodyid[data.contact.geom] == thing.id).any(axis=1)]
    table, left, right = (model.geom(name).id in pairs for name in ("table", "left", "right"))
    grasped = tips - gripper.TIP_REACH * frame[2]
    now = data.body("object").xpos + data.body("object").xmat.reshape(3, 3) @ grasped
    slip = np.linalg.norm(now - grasped - [0, 0, HEIGHT])
    broke = any(warning.number for warning in data.warning)
    return Outcome(bool(left and right and not table and slip < 0.02 and not broke), _degrees(data))
