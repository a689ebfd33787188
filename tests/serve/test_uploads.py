import pytest
from shapechat.serve import RequestError
from shapechat.serve.uploads import gather_files
from shapechat.shapes import Upload


def gather(*names):
    return gather_files([Upload(name, name.encode()) for name in names])


def test_the_model_is_told_from_its_side_files():
    upload = gather("wood.png", "LICENSE.txt", "chair.OBJ", "chair.mtl")
    assert (upload.name, upload.data) == ("chair.OBJ", b"chair.OBJ")
    assert upload.side_files.keys() == {"wood.png", "LICENSE.txt", "chair.mtl"}
    assert gather("scan.txt", "photo.jpg").name == "scan.txt"


@pytest.mark.parametrize("names", [("a.obj", "b.stl"), ("a.png", "b.mtl")])
def test_two_models_or_none_are_refused(names):
    with pytest.raises(RequestError, match="one 3D file"):
        gather(*names)
