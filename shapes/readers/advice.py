"""What to tell the owner of a file that is not read."""

from ..errors import printable

_KINDS = {
    "a Blender project": ".blend",
    "a 3ds Max scene": ".max",
    "a 3D Studio model": ".3ds .ase",
    "a Maya scene": ".ma .mb",
    "a Cinema 4D project": ".c4d",
    "a Houdini file": ".hip .hipnc .hiplc .bgeo",
    "a ZBrush file": ".ztl .zpr",
    "a Modo or LightWave file": ".lxo .lwo .lws",
    "a SketchUp model": ".skp",
    "a Rhino model": ".3dm",
    "an Alembic cache": ".abc",
    "a VRML or X3D scene": ".wrl .vrml .x3d .x3dv .x3db",
    "a VRM avatar": ".vrm",
    "a MagicaVoxel model": ".vox",
    "a Blockbench project": ".bbmodel",
    "a game engine's model": ".md2 .md3 .md5mesh .smd .b3d .ms3d .iqm .pmx .uasset .unitypackage",
    "a bare Draco mesh": ".drc",
    "a Reality Composer scene": ".reality",
    "a Google Earth model": ".kmz",
    "a 3D Tiles tile": ".b3dm .i3dm .pnts",
    "an AMF print file": ".amf",
    "a VTK data set": ".vtk .vtp .vtu",
    "an IGES CAD model": ".iges .igs",
    "a SolidWorks file": ".sldprt .sldasm",
    "an Inventor file": ".ipt .iam",
    "a Fusion design": ".f3d .f3z",
    "a CATIA file": ".catpart .catproduct .3dxml",
    "a Creo, NX or Solid Edge file": ".prt .jt .psm",
    "a Parasolid or ACIS model": ".x_t .x_b .sat .sab",
    "a FreeCAD or Open CASCADE file": ".fcstd .brep",
    "an OpenSCAD program": ".scad",
    "an AutoCAD drawing": ".dwg .dxf",
    "a building model": ".ifc .rvt .rfa",
    "a scanner's own cloud": ".rcp .rcs .fls .ptx .zfs .lgs",
    "a viewer's own Gaussian splats": ".ksplat .sog .lcc",
}
#: 3D formats that are not read, and what each is.
UNREAD = {suffix: kind for kind, suffixes in _KINDS.items() for suffix in suffixes.split()}
_ARCHIVES = (".7z", ".rar", ".tar", ".gz", ".tgz", ".xz", ".bz2")
_PICTURES = (".png", ".jpg", ".jpeg", ".webp", ".heic", ".gif", ".bmp", ".tif", ".tiff")
_ANY = "send a 3D file such as GLB, FBX, OBJ, USDZ, STL or PLY"


def advice(suffix: str) -> str:
    """Why a file with this suffix cannot be read, and what to do."""
    if kind := UNREAD.get(suffix):
        better = "PLY or E57" if "cloud" in kind else "PLY" if "splats" in kind else "GLB"
        return f"it is {kind}, which is not supported; export it as {better}"
    if suffix in _ARCHIVES:
        return "it is an archive other than ZIP; unpack it and send the model"
    if suffix in _PICTURES:
        return f"it is a picture; {_ANY}"
    if suffix in (".mtl", ".bin"):
        return "it is a model's side file; send the model itself"
    if not suffix:
        return "it has no extension; add that of its format, such as .glb"
    return f"{printable(suffix)} is not supported; export it as GLB, or {_ANY.replace('GLB, ', '')}"


_NO_WHEEL = "{} needs {}, which has no wheel for this system or is not installed; export it as {}"
#: For each reader's library that an installation may lack.
WITHOUT = {
    "cascadio": 'STEP needs the step extra; run pip install ".[step]" in shapechat\'s folder',
    "pye57": _NO_WHEEL.format("E57", "pye57", "LAS or PLY"),
    "pxr": _NO_WHEEL.format("USD", "usd-core", "GLB"),
    "ufbx": _NO_WHEEL.format("FBX", "ufbx", "GLB"),
}
