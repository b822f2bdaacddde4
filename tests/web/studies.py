"""Made-up studies in which a picture tells its frame, and a table's value does too."""

import json
import struct

import numpy as np
import pandas as pd

from dpg_tf.files import write_json
from dpg_tf.results.side_file import FORMAT_VERSION, InputRecord, SideFile, side_file_of
from tests import clips

FRAMES = 60
TIMES = np.cumsum([0, *np.resize([0.04, 0.04, 0.12], FRAMES - 1)]).round(6)
BOXES = {0: (10, 20, 30, 40), 1: (80, 20, 30, 40), 2: (80, 20, 30, 40)}
SEEN = {0: range(1, 61), 1: range(1, 21), 2: range(41, 61)}


def grey(frame):
    return 4 * frame


def brow(frame):
    return frame / 100


def smile(frame):
    """Episodes with their apexes at frames 15 and 45."""
    return max(3 - abs(frame - 15) / 2, 4 - abs(frame - 45) / 2, 0)


def rows(faces=SEEN):
    """Face 1 leaves, and comes back as face 2. Face 0's mouth is hidden in frames 55 to 60."""
    table = pd.DataFrame(
        (frame, face_id, TIMES[frame - 1], 0.9, 1, brow(frame), smile(frame), 1.0)
        for frame in range(1, FRAMES + 1)
        for face_id in faces
        if frame in SEEN[face_id]
    )
    names = "frame face_id timestamp confidence success AU04_r AU12_r visible_mouth"
    table.columns = names.split()
    table.loc[(table["face_id"] == 0) & (table["frame"] >= 55), ["AU12_r", "visible_mouth"]] = (
        np.nan,
        0,
    )
    return table


def write_footage(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    images = (np.full((96, 128, 3), grey(frame), np.uint8) for frame in range(1, FRAMES + 1))
    return clips.write_video(path, images, TIMES)


def write_results(path, table, *videos):
    path.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(path, index=False)
    boxes = {str(face_id): " ".join(map(str, [1, *box])) for face_id, box in BOXES.items()}
    inputs = [
        InputRecord(v, "", frames=FRAMES, frames_with_face=FRAMES, boxes=boxes) for v in videos
    ]
    side = SideFile({"name": "default", "version": "1"}, {}, inputs)
    write_json(side_file_of(path), side.fields(path), FORMAT_VERSION)


def write_study(folder, names=("alone.mp4", "pair.mp4")):
    """The first video shows only face 0."""
    for place, name in enumerate(names):
        video = write_footage(folder / "footage" / name)
        write_results(folder / "results" / f"{video.stem}.csv", rows(SEEN if place else [0]), video)
    return folder / "results"


def unpack(data):
    size = struct.unpack_from("<Q", data)[0]
    header = json.loads(data[8 : 8 + size])
    for name, place in header.pop("arrays").items():
        header[name] = np.frombuffer(
            data, place["type"], place["length"], 8 + size + place["start"]
        )
    return header
