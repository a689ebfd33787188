"""The demo, started as a user starts it, in a real browser."""

import shutil
import time

import numpy as np
from PIL import Image
from playwright.sync_api import expect
from shapechat.cli.main import main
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


def changed(first, second):
    return (np.abs(first - second).max(-1) > 30).mean()


def test_an_object_is_shown_whole_then_answered_retried_and_exported(visit, url, calls):
    user = visit(url)
    user.type("Too soon?")
    expect(user["#notice"]).to_contain_text("pick an example first")
    expect(user["#question"]).to_have_value("Too soon?")
    user.pick("Mug")
    expect(user["#name li"]).to_have_count(3)
    expect(user["#tags"]).to_contain_text("red")
    expect(user["#measurements"]).to_contain_text("Height9.5 cm")
    expect(user["#parts button"]).to_have_text(["handle"])
    expect(user["#grasps button"].first).to_have_attribute("aria-pressed", "true")
    expect(user["#views img"]).to_have_count(4)
    expect(user["#views img"].last).to_have_js_property("naturalWidth", 224)
    assert not calls and user.saved("Download") == example("Mug").data

    user.type(HOSTILE)
    expect(user.reply(1).locator(".answer")).to_have_text(f"Re: {HOSTILE}")
    expect(user["#question"]).to_have_value("")
    user.reply(1).get_by_text("Reasoning").click()
    user.page.get_by_label("Reason first").uncheck()
    user.button("Is it safe?").dblclick()
    expect(user.reply(2).locator("details")).to_have_count(0)
    user.button("Mug").click()
    user.button("Retry").click()
    expect(user.reply(3)).to_contain_text("Sampled")
    expect(user.reply(2)).to_contain_text("Replaced")
    expect(user["#log dt:visible"]).to_have_text(["Recognition", "Function", "Interaction"])
    assert [call.history for call in calls] == [[], *[[(HOSTILE, f"Re: {HOSTILE}")]] * 2]
    assert calls[2].temperature > calls[1].temperature

    user.page.get_by_label("Units").select_option("in")
    expect(user["#measurements"]).to_contain_text("Height0.24 cm")
    user["#question"].fill("Half typed")
    user.page.reload()
    expect(user["#question"]).to_have_value("Half typed")
    expect(user[".reply"]).to_have_count(3)
    exported = user.exported()
    assert (exported["file"], exported["object"]["units"]) == ("mug.ply", "in")
    answers = [turn["answer"] for turn in exported["earlier"][0]["turns"]]
    assert answers == user[".answer"].all_text_contents()
    user.button("Clear").click()
    expect(user["#log > *"]).to_have_count(0)


def test_a_door_swings_and_boxes_leave_the_view_alone_on_a_phone(visit, url):
    user = visit(url, width=390)
    user.pick("Cabinet")
    assert user.page.evaluate("document.documentElement.scrollWidth") <= 390
    shut = user.sees(red)
    user.button("door 1").click()
    user.sees(lambda pixels: blue_on_red(pixels) and changed(pixels, shut) > 0.04)
    user.button("door 1").click()
    user.sees(lambda pixels: not blue_on_red(pixels) and changed(pixels, shut) < 0.02)

    box = user["#stage"].bounding_box()
    user.page.mouse.click(box["x"] + 0.5 * box["width"], box["y"] + 0.62 * box["height"])
    expect(picked := user["#parts [aria-pressed=true]"]).to_contain_text("door")
    picked.click()
    user["#stage"].hover()
    user.page.mouse.wheel(0, 2500)
    user.sees(lambda pixels: red(pixels) and where(pixels, 0).sum() < 0.8 * where(shut, 0).sum())
    user.type("Where are the doors?")
    user.reply(1)
    assert where(user.sees(blue_on_red), 0).sum() < 0.8 * where(shut, 0).sum()


def textured_square(folder, color, texture):
    (folder / texture).parent.mkdir(parents=True)
    Image.new("RGB", (4, 4), color).save(folder / texture)
    corners = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0.5 0.5\n"
    (folder / "square.obj").write_text(f"mtllib s.mtl\n{corners}usemtl a\nf 1/1 2/1 3/1 4/1\n")
    (folder / "s.mtl").write_text(f"newmtl a\nmap_Kd {texture}\n")
    return folder


def test_files_and_folders_are_dropped_anywhere_on_the_object(visit, url, tmp_path):
    user, one = visit(url), textured_square(tmp_path / "one", "green", "oak&ash.png")
    user.drop(one / "square.obj", on="#empty")
    user.has("square.obj")
    expect(user["#measurements"]).to_contain_text("set the units above")
    user.drop(one / "oak&ash.png", on="#facts")
    expect(user["#notice"]).to_contain_text("does not ask for oak&ash.png")
    user.drop(one / "s.mtl", on="#examples")
    user.sees(green)

    (bad := tmp_path / f"{HOSTILE}.glb").write_bytes(b"junk")
    user.drop(bad)
    expect(user["#notice"]).to_contain_text(f"Cannot read {HOSTILE}.glb")
    user.has("square.obj")
    user.sees(green)

    two = textured_square(tmp_path / "two", "red", "textures/skin.png")
    (two / "z.ply").write_bytes(example("Bottle").data)
    (two / "._a.stl").write_bytes(b"junk")
    user.drop(two)
    user.sees(red)
    expect(user["#model option"]).to_have_text(["two/square.obj", "two/z.ply"])
    user.page.get_by_label("File", exact=True).select_option("two/z.ply")
    user.has("z.ply")

    user["#files"].set_input_files(shutil.make_archive(tmp_path / HOSTILE, "zip", one))
    user.has(f"{HOSTILE}.zip")
    expect(user["img[src=x], #notice:visible"]).to_have_count(0)


def test_a_cloud_its_up_axis_and_what_the_model_sees(visit, url, service, tmp_path):
    np.savetxt(scan := tmp_path / "scan.xyz", load_cloud(example("Bottle"), 1500).points)
    user = visit(url)
    user.drop(scan)
    user.sees(upright)
    expect(user["#read"]).to_contain_text("1,500 points")
    height = user["#measurements dd"].nth(2).text_content()

    user.page.get_by_label("Up axis").select_option("x")
    expect(user["#read"]).to_contain_text("X is up, as you chose.")
    expect(user["#measurements dd"].first).to_have_text(height)
    user.page.get_by_label("View", exact=True).select_option("Points")
    expect(user["#caption"]).to_contain_text(f"{service.info.points:,} points")
    user.sees(lying)
    user.page.get_by_label("View", exact=True).select_option("Patches")
    user.sees(many_hues)


def test_seven_tabs_are_answered_at_once_and_each_stops_its_own(visit, url, calls):
    users = [visit(url, width=500)]
    # The rest have no WebGL, which is far quicker here, and must not stop the chat.
    users[0].page.context.add_init_script("HTMLCanvasElement.prototype.getContext = () => null")
    users += [visit(url, width=500) for _ in range(6)]
    for number, user in enumerate(users):
        user.page.bring_to_front()
        user.button("Table").click()
        expect(user["#file h2"]).to_be_attached()
        user.type(f"Echo {number}")
        expect(user["#log dd"]).to_contain_text(f"Echo {number} . .")
    assert not calls.cancelled.is_set()
    user.button("Stop").click()
    expect(user.reply(1)).to_contain_text("Stopped.")
    assert calls.cancelled.wait(60)
    for user in users[:-1]:
        user.page.bring_to_front()
        expect(user["[aria-busy=true]"]).to_have_count(1)
        calls.cancelled.clear()
        user.button("Chair").click()
        assert calls.cancelled.wait(60), "a new object ends the answer about the last"


def test_the_header_follows_a_server_that_hangs_dies_and_returns(visit, url, server, calls):
    user = visit(url)
    user.pick("Table")
    user.type("Hang")
    expect(user["#status"]).to_contain_text("not answering")
    user.button("Stop").click()
    expect(user.reply(1)).to_contain_text("Stopped.")
    calls.freed.set()
    expect(user["#status"]).to_contain_text("Ready")
    user.type("What is this?")
    user.reply(2)

    server.close()
    try:
        gone = time.monotonic()
        expect(user["#status"]).to_contain_text(f"{server.address} is not answering")
        user.button("Retry").click()
        expect(user.reply(3)).to_contain_text("No shapechat server answers")
        expect(user.reply(2)).not_to_contain_text("Replaced")
        user.button("Chair").click()
        expect(user["#waiting"]).to_contain_text("once the model answers")
        # Long enough for gRPC to have backed off for many seconds.
        user.page.wait_for_timeout(1000 * max(gone + 30 - time.monotonic(), 0))
    finally:
        server.start()
    user.has("chair.ply")
    expect(user["#status"]).to_contain_text("Ready")
    user.type("Back?")
    expect(user[".answer"]).to_have_text(["", "Re: What is this?", "", "Re: Back?"])


def test_a_wrong_key_or_certificate_is_refused_at_the_start(server, monkeypatch, capsys):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setenv("SHAPECHAT_API_KEY", "wrong")
    for trusted, cause in ([str(server.trusted)], "key"), ([], server.address):
        assert main(["demo", "--server", server.address, "--tls", *trusted]) == 1
        assert cause in capsys.readouterr().err


def test_its_own_server_answers_leaves_no_files_and_a_tab_outlives_it(
    visit, demo, tiny_model, meshes, tmp_path
):
    own = "--model", tiny_model, "--engine", "local"
    with demo(*own, env={"TMPDIR": str(tmp_path)}) as (process, url):
        user = visit(url)
        user.drop(meshes / "table.ply")
        expect(user["#file h2"]).to_have_text("table.ply")
        user.button("What is this?").click()
        expect(user.reply(1)).to_contain_text("length limit")
        expect(user["#status"]).to_contain_text("Ready")
        assert list(tmp_path.glob("shapechat-*/*/*.glb"))
        process.terminate()
        assert process.wait(120) == 0
    assert not list(tmp_path.glob("shapechat-*"))
    expect(user["#status"]).to_have_text("The demo is not running")
    (turn,) = user.exported()["turns"]

    with demo(port=url.rpartition(":")[2]):
        expect(user["#notice"]).to_contain_text("The demo was restarted")
        user.pick("Mug")
        user.type("Again?")
        user.reply(2)
        exported = user.exported()
    assert (exported["file"], exported["earlier"][0]["turns"]) == ("mug.ply", [turn])
