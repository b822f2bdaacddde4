"""Requests about the whole study: its list, its strongest moments, and its validation."""

from typing import Any

import numpy as np
from flask import Blueprint, Response, request

from dpg_tf.web.coding import Agreement
from dpg_tf.web.digest import MOMENTS_PER_FACE
from dpg_tf.web.overview import Overview
from dpg_tf.web.pictures import face_jpeg
from dpg_tf.web.responses import field, jpeg, number, picture_size
from dpg_tf.web.sample import code_item, draw_sample, sample_codes, sample_item
from dpg_tf.web.study import Study
from dpg_tf.web.units import describe_units


def study_routes(study: Study) -> Blueprint:
    routes = Blueprint("study", __name__)
    overview, agreement = Overview(study.videos), Agreement(study)

    @routes.get("/study")
    def listing() -> dict[str, Any]:
        unread = overview.read_more() if "read" in request.args else overview.read_more(0)
        return {"name": study.name, "videos": overview.listing(), "unread": unread}

    @routes.get("/units")
    def units() -> dict[str, Any]:
        return {"unread": overview.read_more(), "aus": describe_units(overview.aus)}

    @routes.get("/moments")
    def moments() -> dict[str, Any]:
        answer, aus = units(), overview.aus
        au = request.args.get("au", "")
        au = au if au in aus or answer["unread"] or not aus else aus[0]
        per_face = number("per_face", 0, 0, MOMENTS_PER_FACE)
        found, total = overview.moments(au, number("limit", 40, 1, 10**5), per_face)
        shown = [moment._asdict() | {"name": study.videos[moment.video].name} for moment in found]
        return answer | {"au": au, "moments": shown, "total": total}

    @routes.get("/sample")
    def sample() -> dict[str, Any]:
        aus, labels = describe_units(study.state()["aus"]), str(study.labels.path)
        return {"items": sample_codes(study), "aus": aus, "labels": labels}

    @routes.post("/sample")
    def draw() -> dict[str, Any]:
        aus, size = list(map(str, field("aus", list))), field("frames", int)
        overview.read_more(np.inf)
        draw_sample(study, overview, aus, size, np.random.default_rng())
        return {}

    @routes.post("/sample/<key>")
    def code(key: str) -> dict[str, Any]:
        code_item(study, key, field("au", str), field("level", int, type(None)))
        return {}

    @routes.get("/sample/<key>/face")
    def face(key: str) -> Response:
        """`offset` frames before the item's, in the same square."""
        recording, row = sample_item(study, key).open()
        image = recording.footage.image(
            max(recording.indices[row] + number("offset", 0, -99, 0), 0)
        )
        return jpeg(face_jpeg(image, recording.box_of(row, image), picture_size()))

    routes.add_url_rule("/agreement", "agreement", agreement.figures)
    return routes
