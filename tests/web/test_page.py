"""The page in a real Chromium, mostly by keyboard."""

import re
import shutil
from threading import Thread

import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import dpg_tf
from dpg_tf.data.table import read_table
from dpg_tf.web.server import open_server
from dpg_tf.web.study import Study
from tests.web import studies

# The frame by the picture's grey, and by the value of AU04, each time that the page is drawn.
WATCH = """() => {
  window.seen = new Set();
  const canvas = document.querySelector(".stage canvas");
  const look = () => {
    const place = [canvas.width / 2, canvas.height - 9, 1, 1];
    const [grey] = canvas.getContext("2d").getImageData(...place).data;
    const value = document.querySelector("[data-au=AU04] .value").textContent;
    seen.add(`${Math.round(grey / 4)} ${Math.round(100 * value)}`);
    requestAnimationFrame(look);
  };
  look();
}"""

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no chromium on PATH; .ci/run installs it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def visit(browser):
    """Opens a study in a tab. No script may fail, and nothing be loaded from elsewhere."""
    context = browser.new_context(viewport={"width": 1280, "height": 640})
    addresses, servers, requested, errors = {}, [], [], []
    context.on("request", lambda request: requested.append(request.url))
    context.on("weberror", lambda error: errors.append(error.error))

    def open_tab(results, view="", **options):
        if results not in addresses:
            server, addresses[results] = open_server(Study(results, **options))
            servers.append((server, Thread(target=server.run, daemon=True)))
            servers[-1][1].start()
        page = context.new_page()
        page.goto(f"{addresses[results]}#/{view}")
        if view.startswith("video"):
            expect(page.locator(".stage canvas")).to_have_attribute("data-frame", re.compile(r"\d"))
        return page

    yield open_tab
    context.close()
    for server, thread in servers:
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(server.close)
        thread.join()
    assert [error.message for error in errors if "Select a stretch" not in error.message] == []
    assert all(url.startswith(tuple(addresses.values())) for url in requested)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def on_timeline(page, seconds):
    box, duration = page.locator(".timeline canvas").bounding_box(), studies.TIMES[-1] * 60 / 59
    return 110 + (box["width"] - 122) * seconds / duration, box["y"] + box["height"] - 30


def expect_frame(page, frame):
    expect(page.locator(".stage canvas")).to_have_attribute("data-frame", str(frame))


def expect_told(page, text):
    expect(page.locator("#message")).to_contain_text(text)


def test_the_study_sorts_filters_and_shows_names_as_text(visit, tmp_path):
    names = ["a.mp4", "<img src=x onerror=alert(1)>&amp;.mp4"]
    results = studies.write_study(tmp_path, names)
    studies.rows([1]).assign(success=0).to_csv(results / "a.csv", index=False)
    page = visit(results)
    expect(page.locator("tbody")).to_contain_text("no face was found")
    expect(page.locator("tbody a")).to_have_text(names[::-1])
    press(page, "w")
    expect(page.locator("tbody a")).to_have_text(names)
    press(page, "ArrowDown", "ArrowDown", "Enter")
    expect(page.locator("#heading h2")).to_have_text(names[1])
    press(page, "v")
    expect(page.get_by_role("button", name="✓ Reviewed")).to_be_visible()
    page.get_by_role("link", name="Study").click()
    page.get_by_label("Not yet reviewed").check()
    expect(page.locator("tbody a")).to_have_text(["a.mp4"])
    assert page.locator("img").count() == 0


def test_the_picture_and_the_numbers_are_always_of_one_frame(visit, results, tmp_path):
    (log := tmp_path / "log.csv").write_text("video,start,end,condition\nalone,2,3,joke\n")
    page = visit(results, "video/0", trials=log)
    page.evaluate(WATCH)
    for keys, frame in [(["ArrowRight"] * 3, 4), (["ArrowLeft"], 3), (["."], 31), (["End"], 60)]:
        press(page, *keys)
        expect_frame(page, frame)
    expect(page.locator("[data-au=AU12] .value")).to_have_text("hidden")
    for frame in (45, 15):
        press(page, "p")
        expect_frame(page, frame)
    page.mouse.click(*on_timeline(page, 2.7))
    expect_frame(page, 42)  # shown from 2.68 s
    press(page, "+", "+", " ")
    expect_frame(page, 60)
    seen = [pair.split() for pair in page.evaluate("[...seen]")]
    assert len(seen) > 8 and all(picture == value for picture, value in seen)
    assert page.evaluate("['scrollWidth', 'scrollHeight'].map((s) => document.body[s])") == [
        1280,
        640,
    ]


def test_corrections_reach_the_results_and_the_other_tab(visit, results):
    table = (results / "pair.csv").read_bytes()
    other, page = visit(results, "video/1"), visit(results, "video/1?face=2&frame=41")
    press(page, "m", "Enter")
    expect_told(page, "Merged face 2 into face 1")
    press(page, "r")
    page.keyboard.type("<b>Ann\n")
    expect(other.locator(".faces button")).to_have_text(["Face 0", "1 <b>Ann"])
    press(other, "i", "ArrowRight", "ArrowRight", "o", "b")
    expect_told(other, "Baseline of face 0")
    press(page, "i", "ArrowRight", "o", "x")
    expect_told(page, "Excluded face 1")
    press(page, "f", "d")
    expect_told(page, "Dropped face 0")
    press(page, "Control+z")
    expect_told(page, "Undone: Dropped face 0")
    press(page, "s")
    expect_told(page, "Split face 0 into face 3")

    rows = dpg_tf.read_results(results / "pair.csv")
    assert rows.query("success == 0")["frame"].tolist() == [41, 42]
    assert rows.query("baseline == 1")["frame"].tolist() == [1, 2, 3]
    assert rows.groupby(["face_id", "face_name"])["frame"].max().to_dict() == {
        (0, ""): 41,
        (1, "<b>Ann"): 60,
        (3, ""): 60,
    }
    assert (results / "pair.csv").read_bytes() == table


def test_a_dragged_stretch_is_coded_and_undone(visit, results):
    page = visit(results, "video/0")
    press(page, "x")
    expect_told(page, "Select a stretch first")
    for seconds, action in [(1.02, page.mouse.down), (2.02, page.mouse.up)]:
        page.mouse.move(*on_timeline(page, seconds))
        action()
    press(page, "3", "Escape", "5", "Control+z")
    expect_told(page, "Undid a code of AU12")
    expect(page.locator("[data-au=AU12] .code")).to_have_text("3")
    labels = read_table(results / "review.labels.csv")
    assert labels[["frame", "AU12"]].to_numpy().tolist() == [[frame, 3] for frame in range(16, 32)]


def test_photos_are_stepped_through_and_excluded(visit, tmp_path):
    photos = [tmp_path / f"{number}.png" for number in range(2)]
    for photo in photos:
        Image.new("RGB", (128, 96)).save(photo)
    table = pd.concat(studies.rows([0])[:1].assign(source=photo.name) for photo in photos)
    studies.write_results(tmp_path / "photos.csv", table, *photos)
    page = visit(tmp_path / "photos.csv", "video/0")
    press(page, "ArrowRight")
    expect(page.locator("#heading h2")).to_have_text("1.png")
    press(page, "x")
    expect_told(page, "Excluded face 0")
    assert dpg_tf.read_results(tmp_path / "photos.csv")["success"].tolist() == [1, 0]


def test_a_moment_opens_in_its_video(visit, results):
    page = visit(results, "moments/AU12")
    expect(page.locator(".tile img").first).to_have_js_property("naturalWidth", 160)
    press(page, "ArrowRight", "Enter")
    expect_frame(page, 45)
    expect(page.locator("[data-au=AU12] .value")).to_have_text("4.00")


def test_a_sample_is_coded_blind(visit, results):
    page = visit(results, "validate")
    page.get_by_label("Frames").fill("4")
    press(page, "Enter")
    for place in range(1, 5):
        expect(page.get_by_role("img", name=f"The face of frame {place}")).to_be_visible()
        press(page, str(place))
    expect_told(page, "The whole sample is coded")
    expect(page.locator(".agreement")).to_contain_text("4 frames of")
    assert sorted(read_table(results / "review.labels.csv")["AU12"]) == [1, 2, 3, 4]


def test_the_page_asks_about_a_moved_video_and_stale_corrections(visit, results, tmp_path):
    page = visit(results, "video/1")
    press(page, "d")
    expect_told(page, "Dropped face 0")
    studies.rows().assign(confidence=0.95).to_csv(results / "pair.csv", index=False)
    (tmp_path / "footage").rename(tmp_path / "archive")
    page.reload()
    expect(page.locator(".faces button")).to_have_count(3)
    page.get_by_label("Path").fill(str(tmp_path / "archive"))
    press(page, "Enter")
    expect_frame(page, 1)
    page.get_by_role("button", name="Keep them").click()
    expect(page.locator(".faces button")).to_have_count(2)
    expect(page.locator(".notice")).to_have_count(0)
