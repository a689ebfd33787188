import sys

import pytest

from .cad_samples import STEP_UNITS, step
from .samples import check, load, refused


@pytest.mark.parametrize("units", STEP_UNITS)
def test_an_assembly_in_its_own_units_and_colour(units):
    cloud = load("a.step", step(units, copies=3))
    check(cloud, [2.6, 0.4, 0.9])
    assert (cloud.units, cloud.up) == (units, "z")


def test_an_upload_reaches_no_local_file(tmp_path):
    (tmp_path / "secret.step").write_bytes(step())
    refused("a.step", step(outside=tmp_path / "secret.step"), "in other files")


@pytest.mark.parametrize(
    ("name", "reader", "library", "advice"),
    [
        ("a.step", "step", "cascadio", r"the step extra; run pip install \"\.\[step\]\""),
        ("a.e57", "e57", "pye57", "pye57, which has no wheel.*export it as LAS"),
    ],
)
def test_a_library_that_is_not_installed_is_named(name, reader, library, advice, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"shapechat.shapes.readers.{reader}", raising=False)
    refused(name, b"data", advice)
