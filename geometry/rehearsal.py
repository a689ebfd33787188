"""Running every compiled loop once, so that no file waits for one."""

import numpy as np

from ..shapes import Upload, load_cloud
from ..shapes.geometry import Triangles
from ..shapes.readers.gltf import meshopt
from ..shapes.render.views import around, render_views
from .grasps import find_grasps
from .measurements import measure
from .parts.pieces import find_pieces

#: A cup, which a gripper can hold if it is in centimetres. Its walls are bare sheets.
CUP = Upload(
    "cup.obj",
    b"v 0 0 0\nv 5 0 0\nv 5 5 0\nv 0 5 0\nv 0 0 6\nv 5 0 6\nv 5 5 6\nv 0 5 6\n"
    b"f 4 3 2 1\nf 1 2 6 5\nf 2 3 7 6\nf 3 4 8 7\nf 4 1 5 8\n",
)


def rehearse() -> None:
    meshopt.compile_loops()
    for source in CUP, 5 * np.random.default_rng(0).random((1000, 3)):
        cloud = load_cloud(source, 256, up="z", units="cm", scene=True)
        render_views(cloud, around(1), 32)
        find_grasps(cloud, measure(cloud).center_of_mass, [])
        if isinstance(cloud.scene, Triangles):
            find_pieces(cloud.scene, cloud.rotation)
