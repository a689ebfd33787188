"""What a model may refer to, from a path, an upload and an archive."""

import pickle

import numpy as np
import pytest
from shapechat.shapes import ShapeError, Upload, load_cloud, pack
from shapechat.shapes.files.folders import find_shapes

from .every_format import write
from .gltf_samples import Gltf, textured_box
from .samples import ORANGE, SIZE, check, dae, load, npy, obj, png, refused, zipped

TALL = SIZE[[0, 2, 1]]
SKIN = png([ORANGE])


def painted(library):
    return obj(f"mtllib {library}\nusemtl paint\n").encode()


def material(texture):
    return f"newmtl paint\nmap_Kd {texture}\nmap_Bump bump.png\n".encode()


def save(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder / next(iter(files))


SPLIT = textured_box("my%20maps/skin.png")
LAYOUTS = {
    "gltf": {"a.gltf": SPLIT.gltf("a.bin"), "a.bin": SPLIT.binary, "my maps/skin.png": SKIN},
    "glb": {"a.glb": SPLIT.glb(), "my maps/skin.png": SKIN},
    "nested": {"a.obj": painted("m/a.mtl"), "m/a.mtl": material("s.png"), "m/s.png": SKIN},
    "case": {"a.obj": painted("A.MTL"), "a.mtl": material("Maps\\S.PNG"), "maps/s.png": SKIN},
    "absolute": {"a.obj": painted("a.mtl"), "a.mtl": material("C:\\Me\\s.png"), "s.png": SKIN},
    "sibling": {"m/a.obj": painted("a.mtl"), "m/a.mtl": material("../t/s.png"), "t/s.png": SKIN},
    "gazebo": {"m/a.dae": dae(textured=True).encode(), "materials/textures/skin.png": SKIN},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_side_files_travel_with_a_path_and_in_an_archive(layout, tmp_path):
    files = LAYOUTS[layout]
    upload = pack(save(tmp_path, files | {"bump.png": b"unused", "notes.txt": b"private"}))
    assert sorted(upload.side_files.values()) == sorted(list(files.values())[1:])
    cloud = load_cloud(upload, 2048)
    check(cloud, SIZE if layout == "gazebo" else TALL)
    clutter = {"readme.txt": "hello", "__MACOSX/._a.glb": "junk"}
    archive = zipped({f"top/{name}": data for name, data in files.items()} | clutter)
    assert np.array_equal(load("a.zip", archive).points, cloud.points)


@pytest.mark.parametrize("prefix", ["", "../{name}/", "{path}/", "file://{path}/"])
def test_an_upload_cannot_read_local_files(prefix, tmp_path, monkeypatch):
    model = Gltf()
    save(tmp_path, {"a.mtl": material("skin.png"), "skin.png": SKIN, "a.bin": model.binary})
    monkeypatch.chdir(tmp_path)
    prefix = prefix.format(name=tmp_path.name, path=tmp_path)
    check(load("a.obj", painted(f"{prefix}a.mtl")), TALL, None)
    check(load("a.zip", zipped({"a.obj": painted(f"{prefix}a.mtl")})), TALL, None)
    check(load("a.obj", painted("a.mtl"), {"a.mtl": material(f"{prefix}skin.png")}), TALL, None)
    check(load("a.glb", textured_box(f"{prefix}skin.png").glb()), TALL, None)
    check(load("a.dae", dae(textured=True).replace("skin.png", f"{prefix}skin.png")), color=None)
    refused("a.gltf", model.gltf(f"{prefix}a.bin"), "not with it")


@pytest.mark.parametrize(
    "name",
    ["../secret.bin", "x/../../secret.bin", "%2e%2e/secret.bin", "../../far.png", "{}/far.png"],
)
def test_packing_does_not_send_files_from_elsewhere(name, tmp_path):
    files = {
        "a/b/a.gltf": Gltf().gltf(name.format(tmp_path)),
        "a/secret.bin": b"1",
        "far.png": b"2",
    }
    assert not pack(save(tmp_path, files)).side_files


def test_xml_cannot_name_another_file(tmp_path):
    (tmp_path / "axis").write_text("Y_UP")
    doctype = f'?><!DOCTYPE COLLADA [<!ENTITY axis SYSTEM "{tmp_path}/axis">]>'
    refused("a.dae", dae("&axis;").replace("?>", doctype), "document type")


@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        ('<!DOCTYPE e57Root SYSTEM "a.dtd"><e57Root/>', "document type"),
        ('<e57Root xmlns:s="s" s:noNamespaceSchemaLocation="a.xsd"/>', "outside schema"),
    ],
)
def test_e57_xml_cannot_name_another_file(xml, cause):
    header = b"ASTM-E57" + np.array([1, 1024, 48, len(xml), 1024], "<u8").tobytes()
    refused("a.e57", (header + xml.encode()).ljust(1024), cause)


def test_archive_paths_write_nothing(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    check(load("a.zip", zipped({"../a.stl": write("plain.stl")})), color=None)
    assert [path.name for path in tmp_path.rglob("*")] == ["here"]


def test_archives_without_exactly_one_model():
    refused("a.zip", zipped({"a.obj": obj(), "b.obj": obj()}), r"2 models \(a.obj, b.obj\)")
    refused("a.zip", zipped({"a.png": SKIN, "README.txt": "1 2 3"}), "no 3D file")
    refused("a.zip", zipped({"b.zip": write("box.zip")}), "another archive")


def test_nothing_is_unpickled(tmp_path):
    marker = tmp_path / "ran"

    class Trap:
        def __reduce__(self):
            return open, (str(marker), "w")

    payload = pickle.dumps(Trap(), protocol=2)
    refused("a.pt", payload, "only from a local path")
    refused("a.npy", payload, "not NPY data")
    refused("a.npy", npy(np.array([Trap()])), "pickled")
    refused("a.npz", zipped({"xyz.npy": npy(np.array([Trap()]))}), "pickled")
    with pytest.raises(ShapeError, match=r"a\.pt: .*objects other than tensors"):
        load_cloud(save(tmp_path, {"a.pt": payload}), 8)
    assert not marker.exists()


def test_an_upload_is_named_by_its_base_name_only():
    with pytest.raises(ShapeError, match=r"^Cannot read a\?b\.ply: it is empty\.$"):
        load_cloud(Upload("/srv/uploads\\x/a\nb.ply", b""), 8)


def test_a_folder_says_how_many_3d_files_it_passes_over(tmp_path, caplog):
    for name in ("a.blend", "b.BLEND", "c.max", "notes.pdf"):
        (tmp_path / name).touch()
    with pytest.raises(ShapeError, match=r"only 2 \.blend, 1 \.max; export"):
        find_shapes(tmp_path)
    (tmp_path / "d.fbx").touch()
    assert find_shapes(tmp_path) == ["d.fbx"]
    assert "Passing over 3 3D files" in caplog.text
