"""`dpg review` in Chromium: opening and seeking in an hour of video, and listing a large study."""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd
from playwright.sync_api import Page, sync_playwright

from benchmarks.measure import Result, seconds
from dpg_tf.aus import DEFAULT_AUS, FACE_PARTS
from dpg_tf.data import SAMPLE
from dpg_tf.faces.decode import read_frames
from dpg_tf.files import write_json
from dpg_tf.results.side_file import FORMAT_VERSION, InputRecord, SideFile, side_file_of

_FPS, _HOUR = 30, 108_000
_CLIP = 250  # frames that are encoded, and then repeated
_SEEKS, _VIDEOS, _STUDY_FRAMES = 30, 500, 1800

# Playwright's own waits look too seldom to time with.
_SHOWN = """async (selector) => {
  while (!document.querySelector(selector)) await new Promise(requestAnimationFrame);
}"""
# Gives the seconds from the next click until another frame is drawn, and that frame's number.
_SEEK = """() => {
  window.sought = new Promise((resolve) => {
    const stage = document.querySelector(".stage canvas");
    const before = stage.dataset.frame;
    let start;
    addEventListener("pointerdown", (event) => (start = event.timeStamp), { once: true });
    new MutationObserver(() => {
      const { frame } = stage.dataset;
      if (frame !== before) resolve([(performance.now() - start) / 1000, Number(frame)]);
    }).observe(stage, { attributes: true });
  });
}"""


def run(work: Path) -> Iterator[Result]:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for height, keyframes in ((720, 30), (1080, 30), (1080, 250)):
            video = _write_hour(work / "hour.mp4", height, keyframes)
            _write_table(work / "hour.csv", video, _HOUR)
            yield from _video(page, video, f"an hour of {height}p, a keyframe in {keyframes}")
        yield from _study(page, work / "study")


def _video(page: Page, video: Path, case: str) -> Iterator[Result]:
    table = video.with_suffix(".csv")
    with _serving(table) as address:
        start = time.perf_counter()
        page.goto(f"{address}#/video/0")
        page.evaluate(_SHOWN, '[data-frame="1"]')
        opening, plain = time.perf_counter() - start, seconds(partial(pd.read_csv, table))
        yield Result(f"open {case}", opening, "s", opening / plain, "pandas.read_csv's time")
        box, capture, times = page.locator(".timeline").bounding_box(), cv2.VideoCapture(video), []
        assert box
        for share in np.random.default_rng(0).uniform(0.1, 0.95, _SEEKS):
            page.evaluate(_SEEK)
            page.mouse.click(share * box["width"], box["y"] + 10)
            ours, frame = page.evaluate("sought")
            theirs = seconds(partial(capture.set, cv2.CAP_PROP_POS_FRAMES, frame - 1))
            times.append([ours, theirs + seconds(capture.read)])
        for name, quantile in (("median", 0.5), ("90th percentile", 0.9)):
            ours, theirs = np.quantile(times, quantile, axis=0)
            yield Result(f"seek in it, {name}", 1000 * ours, "ms", ours / theirs, "OpenCV's time")
        page.goto("about:blank")


def _study(page: Page, folder: Path) -> Iterator[Result]:
    folder.mkdir()
    _write_table(first := folder / "0.csv", folder / "0.mp4", _STUDY_FRAMES)
    for number in range(1, _VIDEOS):
        table = Path(shutil.copy(first, folder / f"{number}.csv"))
        _write_side_file(table, table.with_suffix(".mp4"), _STUDY_FRAMES)
    start = time.perf_counter()
    with _serving(folder) as address:
        started = time.perf_counter()
        yield Result(f"start on {_VIDEOS} videos of a minute", started - start, "s")
        page.goto(address)
        page.evaluate(_SHOWN, f"tbody tr:nth-child({_VIDEOS})")
        yield Result("list them", time.perf_counter() - started, "s")
        page.wait_for_selector("text=/0 reviewed$/", timeout=600_000)
        yield Result("read all their tables", time.perf_counter() - started, "s")


@contextmanager
def _serving(results: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "dpg_tf", "review", str(results), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


def _write_hour(path: Path, height: int, keyframes: int) -> Path:
    """H.264 with B-frames, of a rendered face that fills the picture."""
    clip, size = path.with_name("clip.mp4"), (height * 16 // 9, height)
    faces = [frame.image for frame in islice(read_frames(min(SAMPLE.glob("Videos*/*"))), 125)]
    with av.open(str(clip), "w") as container:
        options = {"preset": "veryfast", "g": str(keyframes), "sc_threshold": "0"}
        stream = container.add_stream("libx264", _FPS, options, width=size[0], height=size[1])
        for face in faces + faces[::-1]:
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(cv2.resize(face, size).astype(np.uint8)))
            )
        container.mux(stream.encode())
    with av.open(str(clip)) as source, av.open(str(path), "w") as container:
        copy, span = (
            container.add_stream_from_template(source.streams[0]),
            source.streams[0].duration,
        )
        packets = [(packet, packet.pts, packet.dts) for packet in source.demux() if packet.size]
        for shift in range(0, (span or 0) * _HOUR // _CLIP, span or 1):
            for packet, pts, dts in packets:
                packet.stream, packet.pts, packet.dts = copy, (pts or 0) + shift, (dts or 0) + shift
                container.mux(packet)
    return path


def _write_table(path: Path, video: Path, frames: int) -> None:
    """The default columns, with an episode of each AU every few seconds."""
    noise = np.random.default_rng(0).normal(size=(frames, len(DEFAULT_AUS)))
    values = (12 * cv2.GaussianBlur(noise, (1, 0), 0, sigmaY=15) - 1).clip(0.01, 4.9) + abs(
        noise
    ) / 99
    table = pd.DataFrame({"frame": np.arange(frames) + 1, "face_id": 0})
    table = table.assign(timestamp=(table.index / _FPS).round(6), confidence=0.987, success=1)
    table[[f"{au}_r" for au in DEFAULT_AUS]] = values.round(4)
    table[[f"visible_{part}" for part in FACE_PARTS]] = 0.987
    table.to_csv(path, index=False)
    _write_side_file(path, video, frames)


def _write_side_file(table: Path, video: Path, frames: int) -> None:
    boxes = {"0": ",".join(f"{frame} 400 150 450 450" for frame in range(1, frames, 10))}
    record = InputRecord(video, "", frames=frames, frames_with_face=frames, boxes=boxes)
    side = SideFile({"name": "default", "version": "1"}, {}, [record])
    write_json(side_file_of(table), side.fields(table), FORMAT_VERSION)
