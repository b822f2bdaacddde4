"""Requests about one video: its rows, pictures and sound, and its corrections and codes."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

from flask import Blueprint, Response, abort, g, request

from dpg_tf.errors import InputError
from dpg_tf.results.corrections import Corrections
from dpg_tf.web import edits
from dpg_tf.web.coding import code_runs, codes_of
from dpg_tf.web.pictures import face_jpeg, frame_jpeg
from dpg_tf.web.recording import Recording
from dpg_tf.web.responses import field, jpeg, number, packed, picture_size
from dpg_tf.web.study import Study
from dpg_tf.web.units import describe_units
from dpg_tf.web.videos import Video


def video_routes(study: Study) -> Blueprint:
    routes, changing = Blueprint("video", __name__), Lock()

    @routes.url_value_preprocessor
    def take_number(endpoint: str | None, values: Any) -> None:
        g.number = values.pop("number")

    @routes.before_request
    def open_video() -> None:
        """A page that shows an earlier table gets no pictures and makes no changes."""
        if g.number >= len(study.videos):
            abort(404, "The study has no such video.")
        g.video = study.videos[g.number]
        g.recording = g.video.open()
        shown = field("version", str) if request.method == "POST" else request.args.get("version")
        if shown not in (None, g.recording.version):
            abort(409, "The table has changed. Reload the page.")

    @contextmanager
    def correcting() -> Iterator[None]:
        """A face's codes follow its name."""
        with changing:
            before = g.video.subjects(g.video.open())
            yield
            recording = g.video.open()
            study.labels.rename(recording, before, g.video.subjects(recording))

    @routes.get("")
    def rows() -> Response:
        header = _header(g.video, g.recording) | {"videos": len(study.videos)}
        return packed(header, g.recording.arrays())

    @routes.get("/frames/<int:frame>")
    def frame(frame: int) -> Response:
        image = g.recording.footage.image(index := g.recording.index_of(frame))
        boxes = [{"row": row, "box": box} for row, box in g.recording.boxes_at(index, image)]
        height, width = image.shape[:2]
        return jpeg(frame_jpeg(image, picture_size()), width=width, height=height, boxes=boxes)

    @routes.get("/faces/<int:row>")
    def face(row: int) -> Response:
        if row >= len(g.recording.indices):
            abort(404, "The table has no such row.")
        image = g.recording.footage.image(g.recording.indices[row])
        return jpeg(face_jpeg(image, g.recording.box_of(row, image), picture_size()))

    @routes.get("/sound")
    def sound() -> Response:
        start, seconds = number("start", 0.0, -1, 1e7), number("seconds", 4.0, 0, 60)
        samples = g.recording.footage.sound(start, seconds, number("rate", 24000, 8000, 96000))
        return Response(samples.tobytes(), mimetype="application/octet-stream")

    @routes.get("/episodes")
    def episodes() -> dict:
        return g.recording.episodes()

    @routes.get("/codes")
    def codes() -> dict:
        return codes_of(study, g.recording)

    @routes.post("/codes")
    def code() -> dict[str, Any]:
        face_id, au, runs = field("face_id", int), field("au", str), field("runs", list)
        if not all(type(run) is list and [*map(type, run[:-1])] == [int, int] for run in runs):
            raise InputError("A run is its first frame, its last frame and a level.")
        only_over = [field("only_over", int, type(None))] * ("only_over" in request.get_json())
        with changing:
            before, frames = code_runs(study, g.video, face_id, au, runs, only_over)
        return {"before": before, "frames": frames, "codes": codes()}

    @routes.post("/edits")
    def add_edit() -> dict[str, Any]:
        with correcting():
            return edits.add_edit(g.recording, field("edit", dict)).fields()

    @routes.post("/undo")
    def remove_edit() -> dict[str, Any]:
        with correcting():
            edits.remove_edit(g.recording, field("edit", dict))
        return {}

    @routes.post("/reviewed")
    def set_reviewed() -> dict[str, Any]:
        edits.set_reviewed(g.recording, field("reviewed", bool))
        return {}

    @routes.post("/stale")
    def settle_stale() -> dict[str, Any]:
        with correcting():
            edits.settle_stale(g.recording.table, field("keep", bool))
        return {}

    @routes.post("/location")
    def locate() -> dict[str, Any]:
        if g.video.is_found:
            return {"found": 1}
        with changing:
            return {"found": study.locate(g.video, field("path", str))}

    return routes


def _header(video: Video, recording: Recording) -> dict[str, Any]:
    corrections = Corrections.read(video.table)
    is_current = corrections.table_sha256 == recording.version
    was_at = "Its table does not say." if video.path == video.table else f"It was at {video.path}."
    if video.record and video.record.camera:
        was_at = "It came from a camera, so there is only a file if you recorded one."
    return {
        "name": video.name,
        "version": recording.version,
        "missing": None if recording.path else was_at,
        "aus": describe_units(recording.values),
        "faces": [
            {
                "id": face_id,
                "name": recording.name_of(face_id),
                "still": recording.is_still(face_id),
            }
            for face_id in recording.faces
        ],
        "trials": _trials(video, recording),
        "edits": [edit.fields() for edit in edits.edits_of(corrections, recording.source)],
        "tableEdits": len(corrections.edits),
        "stale": edits.is_stale(corrections, recording.version),
        "reviewed": is_current and (recording.source or "") in corrections.reviewed,
    }


def _trials(video: Video, recording: Recording) -> list[dict[str, Any]]:
    """Once each, though the log may have a row for each face."""
    timed = [trial for trial in video.trials if trial["start"] is not None]
    trials = sorted({(t["start"], t["end"], t.get("condition") or "") for t in timed})
    return [
        {"start": start, "end": end, "label": label, "index": recording.times.searchsorted(start)}
        for start, end, label in trials
    ]
