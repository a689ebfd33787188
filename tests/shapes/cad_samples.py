"""The box as USD and as STEP."""

import tempfile
from pathlib import Path

import numpy as np
from shapechat.shapes.colors import to_linear

from .samples import BOX, ORANGE, zipped


def tuples(rows):
    return str([tuple(row) for row in np.asarray(rows).tolist()])


def crashing_step():
    """Open CASCADE follows a null pointer at a corner that is no point."""
    return step().replace(b"#1011=CARTESIAN_POINT", b"#1011=NOTHING")


def usd_mesh(name="box", body=None, vertices=BOX.vertices, faces=BOX.faces):
    body = (
        f"color3f[] primvars:displayColor = {tuples([to_linear(ORANGE / 255)])}"
        if body is None
        else body
    )
    return f"""def Mesh "{name}" {{
    point3f[] points = {tuples(vertices)}
    int[] faceVertexCounts = {[len(face) for face in faces]}
    int[] faceVertexIndices = {np.ravel(faces).tolist()}
    {body}\n}}\n"""


def usda(body=None, head='upAxis = "Z"\nmetersPerUnit = 1'):
    return f"#usda 1.0\n(\n{head}\n)\n{body or usd_mesh()}".encode()


def usdc(text=None):
    from pxr import Sdf

    layer = Sdf.Layer.CreateAnonymous(".usda")
    layer.ImportFromString((text or usda()).decode())
    with tempfile.TemporaryDirectory() as folder:
        layer.Export(str(path := Path(folder, "a.usdc")))
        return path.read_bytes()


def usdz(text=None, files=None):
    return zipped({"root.usdc": usdc(text)} | (files or {}))


_INCH = """(CONVERSION_BASED_UNIT('INCH',#901) LENGTH_UNIT() NAMED_UNIT(#902));
#901=LENGTH_MEASURE_WITH_UNIT(LENGTH_MEASURE(25.4),#903);
#902=DIMENSIONAL_EXPONENTS(1.,0.,0.,0.,0.,0.,0.);
#903=(LENGTH_UNIT() NAMED_UNIT(*) SI_UNIT(.MILLI.,.METRE.))"""
STEP_UNITS = {
    "mm": "(LENGTH_UNIT() NAMED_UNIT(*) SI_UNIT(.MILLI.,.METRE.))",
    "m": "(LENGTH_UNIT() NAMED_UNIT(*) SI_UNIT($,.METRE.))",
    "in": _INCH,
}


def step(units="mm", copies=1, outside=None):
    """An assembly of boxes, one unit apart along x. With `outside`, the box is in that file."""
    lines = [f"#900={STEP_UNITS[units]};"]

    def add(entity):
        lines.append(f"#{1000 + len(lines)}={entity};")
        return f"#{999 + len(lines)}"

    def triple(kind, xyz):
        return add(f"{kind}('',({','.join(f'{v:.9f}' for v in xyz)}))")

    def frame(origin, normal=(0, 0, 1), across=(1, 0, 0)):
        axes = [
            triple("CARTESIAN_POINT", origin),
            *(triple("DIRECTION", v) for v in (normal, across)),
        ]
        return add(f"AXIS2_PLACEMENT_3D('',{','.join(axes)})")

    angle = add("(NAMED_UNIT(*) PLANE_ANGLE_UNIT() SI_UNIT($,.RADIAN.))")
    space = add(
        f"(GEOMETRIC_REPRESENTATION_CONTEXT(3) GLOBAL_UNIT_ASSIGNED_CONTEXT((#900,{angle})) "
        "REPRESENTATION_CONTEXT('',''))"
    )
    use = add("APPLICATION_CONTEXT('automotive design')")

    def product(shape):
        field = add(f"PRODUCT_CONTEXT('',{use},'mechanical')")
        version = add(
            "PRODUCT_DEFINITION_FORMATION('',''," + add(f"PRODUCT('a','a','',({field}))") + ")"
        )
        stage = add(f"PRODUCT_DEFINITION_CONTEXT('part definition',{use},'design')")
        part = add(f"PRODUCT_DEFINITION('design','',{version},{stage})")
        outline = add(f"PRODUCT_DEFINITION_SHAPE('','',{part})")
        add(f"SHAPE_DEFINITION_REPRESENTATION({outline},{shape})")
        return part

    origin, faces = frame((0, 0, 0)), []
    if outside:
        shape = add(f"SHAPE_REPRESENTATION('',({origin}),{space})")
    else:
        corners = np.array([triple("CARTESIAN_POINT", xyz) for xyz in BOX.vertices])
        for face, (a, b, _), normal in zip(BOX.faces, BOX.triangles, BOX.face_normals, strict=True):
            loop = add(f"POLY_LOOP('',({','.join(corners[face])}))")
            bound, plane = (
                add(f"FACE_OUTER_BOUND('',{loop},.T.)"),
                add(f"PLANE('',{frame(a, normal, b - a)})"),
            )
            faces.append(add(f"FACE_SURFACE('',({bound}),{plane},.T.)"))
        solid = add("FACETED_BREP(''," + add(f"CLOSED_SHELL('',({','.join(faces)}))") + ")")
        shape = add(f"FACETED_BREP_SHAPE_REPRESENTATION('',({origin},{solid}),{space})")
        style = add(f"COLOUR_RGB('',{','.join(map(str, ORANGE / 255))})")
        for wrapper in (
            "FILL_AREA_STYLE_COLOUR('',{})",
            "FILL_AREA_STYLE('',({}))",
            "SURFACE_STYLE_FILL_AREA({})",
            "SURFACE_SIDE_STYLE('',({}))",
            "SURFACE_STYLE_USAGE(.BOTH.,{})",
            "PRESENTATION_STYLE_ASSIGNMENT(({}))",
            f"STYLED_ITEM('',({{}}),{solid})",
            f"MECHANICAL_DESIGN_GEOMETRIC_PRESENTATION_REPRESENTATION('',({{}}),{space})",
        ):
            style = add(wrapper.format(style))
    part, places = product(shape), [frame((n, 0, 0)) for n in range(copies)]
    if outside:
        file = add(f"DOCUMENT_FILE('{outside}','',$," + add("DOCUMENT_TYPE('')") + ",'',$)")
        add(f"APPLIED_DOCUMENT_REFERENCE({file},'',({part}))")
    group = add(f"SHAPE_REPRESENTATION('',({','.join(places)}),{space})")
    whole = product(group)
    for place in places:
        move = add(f"ITEM_DEFINED_TRANSFORMATION('','',{origin},{place})")
        relation = add(
            f"(REPRESENTATION_RELATIONSHIP('','',{shape},{group}) REPRESENTATION_RELATIONSHIP_WITH_"
            f"TRANSFORMATION({move}) SHAPE_REPRESENTATION_RELATIONSHIP())"
        )
        usage = add(f"NEXT_ASSEMBLY_USAGE_OCCURRENCE('','','',{whole},{part},$)")
        outline = add(f"PRODUCT_DEFINITION_SHAPE('','',{usage})")
        add(f"CONTEXT_DEPENDENT_SHAPE_REPRESENTATION({relation},{outline})")
    head = "FILE_DESCRIPTION((''),'2;1');\nFILE_NAME('','',(''),(''),'','','');\n"
    head += "FILE_SCHEMA(('AUTOMOTIVE_DESIGN'));\nENDSEC;\nDATA;\n"
    body = "\n".join(lines)
    return f"ISO-10303-21;\nHEADER;\n{head}{body}\nENDSEC;\nEND-ISO-10303-21;\n".encode()
