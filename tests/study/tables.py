"""Made-up results, as `dpg predict` writes them."""

import numpy as np
import pandas as pd

from dpg_tf.files import sha256, write_json
from dpg_tf.results.corrections import Corrections
from dpg_tf.results.side_file import InputRecord, SideFile, side_file_of

RATE = 20
VISIBLE = {"visible_brows": 1.0, "visible_eyes": 1.0, "visible_mouth": 1.0}


def face(seconds, face_id=0, start=0, rate=RATE, **aus):
    """An AU is a number, an array, or a function of time."""
    frames = np.arange(round(start * rate), round((start + seconds) * rate))
    times = (frames / rate).round(6)
    keys = {"frame": frames + 1, "face_id": face_id, "timestamp": times}
    values = {f"{au}_r": own(times) if callable(own) else own for au, own in aus.items()}
    table = pd.DataFrame({**keys, "confidence": 1.0, "success": 1, **values, **VISIBLE})
    return table.astype(dict.fromkeys(values, float))


def during(start, end, level, rest=0.0):
    return lambda times: np.where((start <= times) & (times < end), level, rest)


def lose(table, start, end):
    lost = table.timestamp.between(start, end, inclusive="left")
    table.loc[lost, ["confidence", "success"]] = 0
    table.loc[lost, table.columns[5:]] = np.nan
    return table


def together(*faces):
    return pd.concat(faces).sort_values(["frame", "face_id"], ignore_index=True)


def study(**videos):
    """As `read_results` gives a folder."""
    return pd.concat([rows.assign(source=f"{name}.mp4") for name, rows in videos.items()])


def log(*rows, columns="video start end subject condition"):
    return pd.DataFrame(rows, columns=columns.split()[: len(rows[0])])


def write(path, table, version="a" * 64, settings=None, edits=(), **record):
    path.parent.mkdir(exist_ok=True)
    table.to_csv(path, index=False)
    inputs = [InputRecord(path.with_suffix(".mp4"), "", **record)]
    side = SideFile({"name": "default", "version": version}, settings or {}, inputs)
    write_json(side_file_of(path), side.fields(path), side.format_version)
    if edits:
        Corrections(sha256(path), list(edits)).write(path)
    return path
