import json
import shutil
from dataclasses import asdict

import numpy as np
import pytest
import trimesh
from PIL import Image
from playwright.sync_api import expect
from shapechat.jobs.gallery.page import gallery_page, nearest
from shapechat.model.checkpoint import read_config
from shapechat.serve import Measurements
from shapechat.serve.perception import Perception

HOSTILE = "<img src=x onerror=boom()> {{7}} <!--<script>"


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site"


@pytest.fixture
def gallery(run, folder, site, model):
    return lambda *more: run(
        "gallery", folder, "--out", site, "--model", model, "--readers", 1, *more
    )


@pytest.fixture
def objects(gallery, lines, site):
    def build(*more):
        result = gallery(*more)
        assert (result.status, result.out) == (0, f"{site / 'index.html'}\n"), result.err
        return lines(site / "objects.jsonl")

    return build


def test_a_folder_becomes_a_page_that_opens_from_disk(
    objects, folder, site, meshes, model, out, open_page
):
    shutil.copy(meshes / "mug.ply", folder)
    shutil.copy(meshes / "chair.ply", folder / f"{HOSTILE}.ply")
    trimesh.load(meshes / "mug.ply").apply_scale(1000).export(folder / "print.stl")
    (folder / "bad\udcff.glb").write_bytes(b"junk")
    captions = [
        {"file": "mug.ply", "answer": f"</script>{HOSTILE}"},
        {"file": "print.stl", "answer": "Of an earlier file.", "digest": "0"},
    ]
    out.write_text("".join(json.dumps(line) + "\n" for line in captions))
    found = objects("--units", "m", "--captions", out)

    perception = Perception(model, read_config(model))
    seen = asdict(perception.observe(perception.encode(folder / "mug.ply", units="m"))[0])
    assert seen.items() <= found["mug.ply"].items()
    assert found["print.stl"]["group"] == "mug.ply" != found[f"{HOSTILE}.ply"]["group"]
    assert "caption" not in found["print.stl"] and list(found["bad\udcff.glb"]) == ["error"]
    red, green, _ = Image.open(site / found["mug.ply"]["thumbnail"]).getpixel((160, 200))
    assert red > 2 * green

    page = open_page((site / "index.html").as_uri(), width=360)
    expect(page.locator("main .card")).to_have_count(2)
    expect(page.locator("#unreadable")).to_contain_text("Cannot read")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.locator(".card", has_text="2 copies").click()
    for text in "mug.ply", "print.stl", f"</script>{HOSTILE}", "Height9.5 cm":
        expect(page.locator("dialog dl")).to_contain_text(text)
    page.wait_for_function("() => document.querySelector('dialog img').naturalWidth > 0")
    page.locator("dialog .card").click()
    expect(page.locator("dialog dl")).to_contain_text(f"{HOSTILE}.ply")
    expect(page.locator("img[src=x]")).to_have_count(0)


def test_only_changed_files_are_redone_and_search_shares_the_work(
    objects, run, add, folder, site, model, encoded
):
    add("a.npy", "b.npy", "c.npy")
    first = objects()
    assert run("search", folder, "a mug", "--model", model).out.count(".npy") == 3
    shutil.rmtree(site)
    assert objects() == first and len(encoded) == 3

    add("a.npy")
    (folder / "b.npy").rename(folder / "moved.npy")
    (folder / "c.npy").unlink()
    second = objects()
    assert list(second) == ["a.npy", "moved.npy"] and len(encoded) == 4
    assert second["a.npy"]["size"] != first["a.npy"]["size"]
    assert set(site.glob("thumbnails/*")) == {site / line["thumbnail"] for line in second.values()}
    assert objects("--units", "cm")["a.npy"]["units"] == "cm"


def test_it_goes_on_from_a_search_and_an_interruption(
    objects, gallery, run, add, folder, model, monkeypatch, encoded
):
    add("a.npy", "b.npy", "c.npy")
    run("search", folder, "a mug", "--model", model, "--readers", 1)

    def interrupted(files, total):
        yield next(files)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("shapechat.jobs.library.progress", interrupted)
        assert gallery().status == 130
    encoded.clear()
    assert len(objects()) == 3 and len(encoded) == 2


def test_what_is_not_its_own_is_refused_and_kept(gallery, refused, add, site, out):
    add("a.npy")
    site.mkdir()
    (site / "index.html").write_text("mine")
    refused(gallery(), "not an empty folder")
    assert [path.read_text() for path in site.iterdir()] == ["mine"]
    out.write_text('{"file": "other.npy", "answer": "A cup."}\n')
    refused(gallery("--captions", out), "no caption for any file")
    out.write_text('{"file": "a.npy"}\n')
    refused(gallery("--captions", out), "is not a caption")


def test_a_folder_with_nothing_readable_still_gets_its_page(objects, folder):
    (folder / "a.glb").write_bytes(b"junk")
    assert list(objects()["a.glb"]) == ["error"]


def test_the_nearest_are_those_of_a_full_sort():
    vectors = np.random.default_rng(0).normal(size=(1100, 8))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    assert nearest(vectors) == np.argsort(-vectors @ vectors.T)[:, 1:9].tolist()
    assert (nearest(vectors[:1]), nearest(vectors[:2])) == ([[]], [[1], [0]])


def test_ten_thousand_are_searched_and_filtered_with_few_drawn(site, open_page):
    def line(n):
        return {
            "file": (name := f"Café/oldThing_{n}.{'obj' if n % 2 else 'glb'}"),
            "group": name,
            "candidates": [{"label": "mug" if n < 50 else "chair", "probability": n % 10 / 10}],
            "tags": ["red" if n % 5 == 0 else "blue"],
            "measurements": asdict(Measurements([0.05 + n / 1000] * 3 if n else None)),
            "size": [1, 1, 1],
            "triangles": n,
            "thumbnail": "data:,",
        } | {"parts": [], "notes": [], "assumed": []}

    lines, random = [line(n) for n in range(10_000)], np.random.default_rng(0)
    vectors = {each["file"]: random.random(4, np.float32) for each in lines}
    site.mkdir()
    (site / "index.html").write_text(gallery_page("all", lines, vectors, [], 0.7), "utf-8")
    page = open_page((site / "index.html").as_uri())
    counts, cards = page.locator("nav a"), page.locator("main .card")
    expect(counts).to_have_text(["Named 3,000", "Doubtful 7,000"])
    expect(cards).to_have_count(192)
    page.locator("#named .more").click()
    expect(cards).to_have_count(288)

    page.get_by_label("Search").press_sequentially("cafe thing MU")
    expect(counts).to_have_text(["Named 15", "Doubtful 35"])
    page.get_by_label("Tag").select_option("red")
    page.get_by_label("Format").select_option("GLB")
    expect(cards).to_have_count(5)
    page.get_by_label("Longest side").select_option(label="Under 10 cm")
    page.get_by_label("Order").select_option("count")
    expect(cards.locator("[title]")).to_have_text([f"oldThing_{n}.glb" for n in (40, 30, 20, 10)])
    page.get_by_label("Search").fill("hair")
    expect(page.get_by_text("Nothing matches.")).to_be_visible()
