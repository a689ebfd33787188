import struct

import laspy
import pytest
from laspy.vlrs.known import WktCoordinateSystemVlr

from .every_format import EVERY_FORMAT, write
from .samples import dae, las, load, threemf

DEFAULTS = {"glb": "m", "gltf": "m", "dae": "m", "e57": "m", "3mf": "mm", "step": "mm", "stp": "in"}
DEFAULTS |= dict.fromkeys(("fbx", "zae", "usd", "usda", "usdc", "usdz"), "m")
DEGREES = 'GEOGCS["WGS 84",UNIT["degree",0.0174532925199433]]'
METRES = f'PROJCS["UTM",{DEGREES},UNIT["metre",1,AUTHORITY["EPSG","9001"]]]'
FEET = f'PROJCS["Plane",{DEGREES},UNIT["foot",0.3048]]'


@pytest.mark.parametrize("name", EVERY_FORMAT)
def test_a_format_has_its_own_units_until_they_are_overruled(name):
    assert load(name, write(name)).summary()["units"] == DEFAULTS.get(name.partition(".")[2])
    assert load(name, write(name), units="in").metres == 0.0254


@pytest.mark.parametrize(
    ("written", "units", "metres"),
    [
        ("0.01", "cm", 0.01),
        ("0,0254000008", "in", 0.0254),
        ("0.3048", None, 0.3048),
        *((bad, None, None) for bad in ("0", "-1", "nan", "inf", "big")),
    ],
)
def test_collada_declares_a_length(written, units, metres):
    text = dae().replace("<asset>", f'<asset><unit meter="{written}" name="meter"/>')
    cloud = load("a.dae", text)
    assert (cloud.units, cloud.metres) == (units, metres)
    assert any("0.3048 m" in note for note in cloud.assumed) == (metres == 0.3048)


@pytest.mark.parametrize(("unit", "metres"), [("inch", 0.0254), ("micron", 1e-6), ("ell", None)])
def test_3mf_names_a_unit(unit, metres):
    assert load("a.3mf", threemf(unit=f'unit="{unit}"')).metres == metres


@pytest.mark.parametrize("place", ["vlrs", "evlrs"])
@pytest.mark.parametrize(
    ("text", "metres"),
    [
        (METRES, 1),
        (FEET, 0.3048),
        (DEGREES, None),
        (f'COMPD_CS["a",{METRES},VERT_CS["b",UNIT["metre",1.0]]]', 1),
        (f'COMPD_CS["a",{FEET},VERT_CS["b",UNIT["metre",1.0]]]', None),
    ],
)
def test_las_has_the_unit_of_its_wkt(place, text, metres):
    data = las(point_format=7, **{place: [WktCoordinateSystemVlr(text)]})
    assert load("a.las", data).metres == metres


@pytest.mark.parametrize(
    ("keys", "metres"),
    [({3076: 9001}, 1), ({3076: 9002, 4099: 9002}, 0.3048), ({3076: 9002, 4099: 9001}, None)],
)
def test_las_has_the_unit_of_its_geotiff_keys(keys, metres):
    rows = [(1, 1, 0, len(keys)), *((key, 0, 1, value) for key, value in keys.items())]
    record = laspy.VLR("LASF_Projection", 34735, "", b"".join(struct.pack("<4H", *r) for r in rows))
    assert load("a.las", las(vlrs=[record])).metres == metres


def test_other_units_are_refused():
    with pytest.raises(ValueError, match="m, cm, mm, in"):
        load("a.dae", dae(), units="ell")
