"""The demo, started as a user starts it, in a real browser."""

import io
import json
import re
import zipfile

import numpy as np
from PIL import Image
from playwright.sync_api import expect
from shapechat.demo.examples import example
from shapechat.shapes import load_cloud

HOSTILE = "<img src=x onerror=boom()> &amp; {{7}} ${boom()} **x**"


def where(pixels, channel):
    """Where red, green or blue stands well above the other two."""
    return pixels[..., channel] - np.delete(pixels, channel, -1).max(-1) > 25


def mostly(channel):
    return lambda pixels: where(pixels, channel).mean() > 0.01


red, green = mostly(0), mostly(1)


def blue_on_red(pixels):
    return red(pixels) and where(pixels, 2).sum() > 100


def many_hues(pixels):
    return all(where(pixels, channel).sum() > 100 for channel in range(3))


def upright(pixels):
    return green(pixels) and where(pixels, 1).any(1).sum() > 2 * where(pixels, 1).any(0).sum()


def lying(pixels):
    return upright(pixels.transpose(1, 0, 2))


def test_an_upload_is_answered_followed_up_and_exported(visit, url, calls):
    user = visit(url)
    user.upload({"object.ply": example("Chair").data})
    user.sees(red)
    expect(user["#facts"]).to_contain_text("Z is up, by the format's convention.")

    user.type("What is this?")
    first = user.reply(1)
    expect(first.locator(".answer")).to_contain_text("chair")
    expect(user["#question textarea, #question input"]).to_have_value("")
    expect(user["#candidates li"].first).to_have_text(re.compile(r"chair\d+%"))
    expect(first.locator("dl")).to_be_hidden()
    first.get_by_text("Reasoning").click()
    expect(first.locator("dt:visible")).to_have_text(["Recognition", "Function", "Interaction"])

    user.page.get_by_label("Reason first").uncheck()
    user.button("How do I use it?").click()
    expect(user.reply(2).locator(".answer")).not_to_be_empty()
    expect(user.reply(2).locator("details")).to_have_count(0)
    answers = user[".answer"].all_text_contents()
    assert calls[1].history == [("What is this?", answers[0])]

    with user.page.expect_download() as download:
        user.button("Export").click()
    exported = json.loads(download.value.path().read_text(encoding="utf-8"))
    assert exported["file"] == "object.ply"
    assert [turn["answer"] for turn in exported["turns"]] == answers

    user.button("Retry").click()
    expect(user[".reply"].last).to_contain_text("Sampled")
    user.reply(2)
    expect(user[".question"]).to_have_text(["What is this?", "How do I use it?"])
    assert calls[2].history == calls[1].history and calls[2].temperature > calls[1].temperature


def test_parts_get_boxes_on_a_phone(visit, url):
    user = visit(url, width=390)
    user.pick("Dresser")
    user.button("Which parts move?").click()
    expect(user["#legend"]).to_contain_text("drawer")
    user.sees(blue_on_red)
    assert user.page.evaluate("document.documentElement.scrollWidth") <= 390

    user.button("Clear").click()
    expect(user["#legend .key, .question"]).to_have_count(0)
    user.sees(lambda pixels: red(pixels) and not blue_on_red(pixels))


def test_two_visitors_at_once_and_one_stops(visit, url, calls):
    first, second = visit(url), visit(url)
    first.pick("Mug")
    first.type(f"Echo {HOSTILE}")
    expect(first["dd:visible"]).to_contain_text(f"Echo {HOSTILE} . .")
    expect(first[".question"]).to_have_text(f"Echo {HOSTILE}")
    expect(first["#chat img"]).to_have_count(0)

    second.type("What is this?")
    expect(second[".toast-wrap"]).to_contain_text("pick an example first")
    second.pick("Table")
    second.button("What is this?").click()
    expect(second.reply(1).locator(".answer")).to_contain_text("table")
    expect(second[".question"]).to_have_count(1)
    expect(first["#facts h2"]).to_have_text("mug.ply")
    assert not calls.cancelled.is_set() and not calls[1].history

    first.button("Stop").click()
    expect(first.reply(1)).to_contain_text("Stopped.")
    assert calls.cancelled.wait(60)

    calls.cancelled.clear()
    first.button("Retry").click()
    expect(first["[aria-busy=true] dd"]).to_contain_text("Echo")
    first.pick("Chair")
    assert calls.cancelled.wait(60), "a new object ends the answer about the last"
    expect(first[".reply"]).to_have_count(0)


def textured_square(color, texture):
    Image.new("RGB", (4, 4), color).save(image := io.BytesIO(), "PNG")
    corners = b"v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0.5 0.5\n"
    return {
        "square.obj": b"mtllib square.mtl\n" + corners + b"usemtl skin\nf 1/1 2/1 3/1 4/1\n",
        "square.mtl": f"newmtl skin\nmap_Kd {texture}\n".encode(),
        texture: image.getvalue(),
    }


def test_bad_files_textures_and_hostile_names(visit, url):
    user = visit(url)
    user.upload({f"{HOSTILE}.glb": b"junk"})
    expect(user[".toast-wrap"]).to_contain_text(f"Cannot read {HOSTILE}.glb")

    user.upload(textured_square("green", "oak&ash.png"))
    user.sees(green)

    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        for name, data in textured_square("red", "textures/skin.png").items():
            zipped.writestr(name, data)
    user.upload({f"{HOSTILE}.zip": archive.getvalue()})
    expect(user["#facts h2"]).to_have_text(f"{HOSTILE}.zip")
    user.sees(red)
    expect(user["#facts img, .toast-wrap img"]).to_have_count(0)


def test_a_cloud_its_up_axis_and_what_the_model_sees(visit, url, service):
    np.savetxt(text := io.BytesIO(), load_cloud(example("Bottle"), 1500).points)
    user = visit(url)
    user.upload({"scan.xyz": text.getvalue()})
    user.sees(upright)
    expect(user["#facts"]).to_contain_text("1,500 points")

    user.page.get_by_label("Up axis").click()
    user.page.get_by_role("option", name="Up axis: X").click()
    expect(user["#facts"]).to_contain_text("X is up, as you chose.")
    user.page.get_by_label("Points").check()
    expect(user["#legend"]).to_contain_text(f"{service.info.points:,} points")
    user.sees(lying)

    user.page.get_by_label("Patches").check()
    expect(user["#legend"]).to_contain_text(f"{service.info.groups} patches")
    user.sees(many_hues)


def test_its_own_server_answers_and_leaves_no_files(visit, demo, tmp_path):
    with demo(env={"TMPDIR": str(tmp_path)}) as (process, url):
        user = visit(url)
        user.upload({"object.ply": example("Table").data})
        expect(user["#facts h2"]).to_have_text("object.ply")
        user.button("What is this?").click()
        expect(user.reply(1).locator(".answer")).to_contain_text("table")
        expect(user["#header"]).to_contain_text("Ready")
        assert list(tmp_path.glob("shapechat-*/*/object.ply"))
        user.page.close()
        process.terminate()
        assert process.wait(120) == 0
    assert not list(tmp_path.glob("shapechat-*"))
