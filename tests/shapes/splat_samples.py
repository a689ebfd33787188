"""Gaussian splats in each layout, from positions, sRGB bytes and opacities."""

import gzip
import struct

import numpy as np

from .cad_samples import tuples, usda
from .gltf_samples import Gltf
from .samples import RGB, XYZ, columns, ply

SOLID = np.ones(len(XYZ))


def harmonics(rgb):
    return (rgb / 255 - 0.5) / 0.2820948


def _bytes(unit):
    return np.rint(unit * 255).astype("u1")


def trained_ply(xyz, rgb, opacity):
    logits = np.log((opacity + 1e-4) / (1.0001 - opacity)).astype("f4")
    return ply(
        columns(xyz, harmonics(rgb), ("f_dc_0", "f_dc_1", "f_dc_2"), "f4") | {"opacity": logits}
    )


def converted_ply(xyz, rgb, opacity):
    return ply(columns(xyz, rgb) | {"opacity": opacity.astype("f4")})


def alpha_ply(xyz, rgb, opacity):
    shapes = dict.fromkeys(("scale_0", "scale_1", "rot_0"), np.ones(len(xyz), "f4"))
    return ply(columns(xyz, rgb) | shapes | {"alpha": _bytes(opacity)})


def compressed_ply(xyz, rgb, opacity):
    values, chunks, packed = np.hstack([xyz, rgb / 255]), [], []
    for start in range(0, len(xyz), 256):
        rows = values[start : start + 256]
        chunks.append([*rows.min(axis=0), *rows.max(axis=0)])
        unit = (rows - rows.min(axis=0)) / np.ptp(rows, axis=0).clip(1e-9)
        packed.append(np.rint(unit * [2047, 1023, 2047, 255, 255, 255]).astype(int))
    whole = np.column_stack([np.vstack(packed), _bytes(opacity)])
    words = np.column_stack(
        [whole[:, :3] @ [1 << 21, 1 << 11, 1], whole[:, 3:] @ [1 << 24, 1 << 16, 256, 1]]
    )
    head = f"ply\nformat binary_little_endian 1.0\nelement chunk {len(chunks)}\n"
    head += "".join(f"property float {end}_{name}\n" for end in ("min", "max") for name in "xyzrgb")
    head += (
        f"element vertex {len(xyz)}\nproperty uint packed_position\nproperty uint packed_color\n"
    )
    return (
        f"{head}end_header\n".encode()
        + np.array(chunks, "<f4").tobytes()
        + words.astype("<u4").tobytes()
    )


def splat(xyz=XYZ, rgb=RGB, opacity=SOLID):
    floats = np.hstack([xyz, np.full(xyz.shape, 0.01)]).astype("<f4").view("u1")
    return (
        np.column_stack([floats, rgb, _bytes(opacity), np.zeros((len(xyz), 4))])
        .astype("u1")
        .tobytes()
    )


def spz(xyz=XYZ, rgb=RGB, opacity=SOLID):
    fixed = np.rint(xyz * 4096).astype("<i4", order="C").view("u1").reshape(-1, 4)[:, :3]
    parts = (
        fixed,
        _bytes(opacity),
        _bytes(harmonics(rgb) * 0.15 + 0.5),
        np.zeros(6 * len(xyz), "u1"),
    )
    head = struct.pack("<4s2I4B", b"NGSP", 2, len(xyz), 0, 12, 0, 0)
    return gzip.compress(head + b"".join(part.tobytes() for part in parts), 1, mtime=0)


def splat_glb(xyz, rgb, opacity):
    model, name = Gltf(xyz, None), "KHR_gaussian_splatting"
    model.primitive |= {"mode": 0, "extensions": {name: {"colorSpace": "srgb_rec709_display"}}}
    model.attribute(f"{name}:SH_DEGREE_0_COEF_0", harmonics(rgb).astype("f4"))
    model.attribute(f"{name}:OPACITY", _bytes(opacity)[:, None], normalized=True)
    return model.glb()


def splat_usda(xyz, rgb, opacity):
    return usda(f"""def ParticleField3DGaussianSplat "splats" {{
    point3f[] positions = {tuples(xyz)}
    float[] opacities = {opacity.tolist()}
    float3[] radiance:sphericalHarmonicsCoefficients = {tuples(harmonics(rgb))}\n}}""")


LAYOUTS = {
    "trained.ply": trained_ply,
    "converted.ply": converted_ply,
    "alpha.ply": alpha_ply,
    "compressed.ply": compressed_ply,
    "a.splat": splat,
    "a.spz": spz,
    "a.glb": splat_glb,
    "a.usda": splat_usda,
}
