"""Codes, the blind sample, and the label table that they give."""

from collections import Counter

import cv2
import numpy as np
import pandas as pd
import pytest

import dpg_tf
from dpg_tf.data.table import read_table
from tests import clips
from tests.web import studies
from tests.web.conftest import Client


def code(client, runs, video=1, face_id=0, **fields):
    return client.post(f"videos/{video}/codes", face_id=face_id, au="AU12", runs=runs, **fields)


def test_undoing_a_code_spares_what_another_tab_coded_since(client, results):
    code(client, [[2, 3, 1]])
    before = code(client, [[0, 9, 4]])["before"]
    assert before == [[0, 1, None], [2, 3, 1], [4, 9, None]]
    code(Client(results), [[8, 12, 5]])
    assert code(client, before, only_over=4)["codes"]["0"] == {"AU12": [[2, 3, 1], [8, 12, 5]]}
    code(client, [[0, 59, None]])
    assert not (results / "review.labels.csv").exists()


def test_labels_follow_names_and_keep_the_predicted_ids(client, results):
    client.post("videos/1/edits", edit={"action": "merge", "face_id": 2, "into": 1})
    assert code(client, [[19, 40, 2]], face_id=1)["frames"] == 2
    client.post("videos/1/edits", edit={"action": "name", "face_id": 1, "name": "=P7"})
    labels = read_table(results / "review.labels.csv", videos=True)
    rows = labels[["subject", "frame", "face_id", "AU12"]].to_numpy().tolist()
    assert rows == [["=P7", 20, 1, 2], ["=P7", 41, 2, 2]]
    assert "\n'=P7," in (results / "review.labels.csv").read_text()


def test_codes_stay_with_their_face_when_a_new_table_swaps_the_ids(tmp_path):
    table = studies.rows([0, 1])
    table[["face_x", "face_y", "face_width", "face_height"]] = [
        *table["face_id"].map(studies.BOXES)
    ]
    studies.write_results(
        path := tmp_path / "a.csv", table, studies.write_footage(tmp_path / "a.mp4")
    )
    code(client := Client(path), [[0, 4, 3]], video=0)
    table.assign(face_id=1 - table["face_id"]).to_csv(path, index=False)
    assert client.get("videos/0/codes") == {"0": {}, "1": {"AU12": [[0, 4, 3]]}}


def test_a_label_table_of_ones_own_is_added_to(results, tmp_path):
    (own := tmp_path / "own.csv").write_text("Subject;Video;Frame;au12\nP1;footage/alone.mp4;5;C\n")
    client = Client(results, labels=own)
    assert code(client, [[5, 5, 3]], video=0)["codes"]["0"] == {"AU12": [[4, 5, 3]]}
    assert sorted(read_table(own)["frame"]) == [5, 6]


def test_the_sample_is_even_over_people_and_levels_and_tells_nothing(client, results):
    client.post("videos/1/edits", edit={"action": "merge", "face_id": 2, "into": 1})
    code(client, [[43, 45, 4]], video=0)
    client.post("sample", aus=["AU12"], frames=15)
    items = client.get("sample")["items"]
    assert [sorted(item) for item in items] == [["codes", "key"]] * 15
    assert not any(item["codes"] for item in items)
    for item in items:
        client.post(f"sample/{item['key']}", au="AU12", level=0)
    labels = read_table(results / "review.labels.csv").query("AU12 == 0")
    assert set(labels["subject"].value_counts()) == {5}
    levels = Counter(round(studies.smile(frame)) for frame in labels["frame"])
    assert levels[0] == 3 and len(levels) == 5


def test_unsure_is_remembered_and_is_no_label(client, results):
    client.post("sample", aus=["AU04", "AU12"], frames=500)
    items = client.get("sample")["items"]
    assert len(items) == 160
    client.post(f"sample/{items[0]['key']}", au="AU12", level=2)
    client.post(f"sample/{items[0]['key']}", au="AU12", level=9)
    assert Client(results).get("sample")["items"][0]["codes"] == {"AU12": 9}
    assert client.get("agreement") == {}


@pytest.mark.parametrize("kind", ["pair", "sequence"])
def test_the_agreement_is_what_evaluate_gives_for_the_label_table(tmp_path, kind):
    left, right = clips.person(0)[10:50:4], clips.person(1)[10:50:4]
    if kind == "pair":
        scenes = [clips.scene((a, 20, 50), (b, 340, 50)) for a, b in zip(left, right, strict=True)]
        footage = clips.write_video(tmp_path / "pair.mp4", scenes)
    else:
        (footage := tmp_path / "frames").mkdir()
        for number, image in enumerate(right):
            cv2.imwrite(str(footage / f"{number:03}.png"), image[..., ::-1])
    dpg_tf.predict_to_files(footage, tmp_path / "out.csv", sequence=kind == "sequence")
    client = Client(tmp_path / "out.csv")
    code(client, [[0, 2, 0], [3, 5, 3], [6, 9, 1]], video=0, face_id=int(kind == "pair"))
    scores = dpg_tf.evaluate(None, tmp_path / "review.labels.csv")
    (shown,) = client.get("agreement")["all"]["aus"]
    assert shown["frames"] == scores.frames == 10
    assert [shown["icc"], shown["mae"]] == pytest.approx(
        np.r_[scores.icc[0], scores.mae[0]], abs=1e-3
    )
    assert pd.read_csv(tmp_path / "review.labels.csv")["video"][0] == footage.name
