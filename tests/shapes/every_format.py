"""The box in each format and encoding, by file name."""

import numpy as np

from .cad_samples import step, usda, usdc, usdz
from .fbx_samples import fbx_box
from .gltf_samples import Gltf, draco, textured_box
from .meshopt_samples import ktx2, meshopt
from .samples import (
    BOX,
    ORANGE,
    RGB,
    TABLE,
    XYZ,
    columns,
    dae,
    e57,
    e57_fields,
    las,
    npy,
    npz,
    obj,
    off,
    packed_rgb,
    pcd,
    ply,
    png,
    rows,
    text_pcd,
    threemf,
    zipped,
)
from .splat_samples import SOLID, compressed_ply, splat, spz


def _box_ply(**options):
    return ply(columns(BOX.vertices, np.tile(ORANGE, (8, 1))), BOX.faces, **options)


_Y_DOWN = XYZ[:, [0, 2, 1]] * [1, -1, 1]
_MATERIAL = {"box.mtl": "newmtl paint\nmap_Kd skin.png\n", "skin.png": png([ORANGE])}
_WRITERS = {
    "factor.glb": lambda: Gltf(color=ORANGE).glb(),
    "textured.glb": lambda: textured_box().glb(),
    "draco.glb": lambda: draco().glb(),
    "meshopt.glb": lambda: meshopt().glb(),
    "ktx2.glb": lambda: textured_box(ktx2(ORANGE)).glb(),
    "box.fbx": lambda: fbx_box().binary(),
    "text.fbx": lambda: fbx_box().text(),
    "box.usda": usda,
    "box.usdc": usdc,
    "box.usd": usdc,
    "box.usdz": usdz,
    "box.step": step,
    "box.stp": lambda: step("in"),
    "box.zae": lambda: zipped(
        {"a.dae": "", "b.dae": dae(), "manifest.xml": "<dae_root>./b.dae#all</dae_root>"}
    ),
    "box.splat": lambda: splat(_Y_DOWN),
    "box.spz": lambda: spz(XYZ[:, [0, 2, 1]] * [1, 1, -1]),
    "splats.ply": lambda: compressed_ply(_Y_DOWN, RGB, SOLID),
    "box.gltf": lambda: Gltf(color=ORANGE).gltf(),
    "plain.obj": obj,
    "box.zip": lambda: zipped({"box.obj": obj("mtllib box.mtl\nusemtl paint\n")} | _MATERIAL),
    "plain.stl": lambda: BOX.export(file_type="stl"),
    "plain_text.stl": lambda: BOX.export(file_type="stl_ascii"),
    "box.off": off,
    "box.dae": dae,
    "box.3mf": threemf,
    "mesh.ply": _box_ply,
    "text_mesh.ply": lambda: _box_ply(text=True),
    "cloud.ply": lambda: ply(columns(), byte_order=">"),
    "text_cloud.ply": lambda: ply(columns(), text=True),
    "binary.pcd": lambda: pcd("binary"),
    "compressed.pcd": lambda: pcd("binary_compressed"),
    "text.pcd": lambda: text_pcd("U", packed_rgb()),
    "box.las": las,
    "box.laz": lambda: las(compress=True),
    "layered.laz": lambda: las(point_format=7, compress=True),
    "box.e57": lambda: e57([e57_fields()]),
    "box.xyz": lambda: rows(TABLE),
    "box.txt": lambda: rows(TABLE, "\t"),
    "box.csv": lambda: "x,y,z,r,g,b\n" + rows(TABLE, ","),
    "box.pts": lambda: "600\n" + rows(np.insert(TABLE, 3, -1200, axis=1)),
    "box.npy": lambda: npy(TABLE),
    "box.npz": lambda: npz(points=XYZ, colors=RGB / 255),
}
EVERY_FORMAT = list(_WRITERS)


def write(name):
    data = _WRITERS[name]()
    return data.encode() if isinstance(data, str) else data
