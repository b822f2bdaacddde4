"""The list of videos, their moments and their corrections, through the page's requests."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

import dpg_tf
from dpg_tf.data.table import read_table
from dpg_tf.results.events import find_events
from tests import clips
from tests.web import studies
from tests.web.conftest import Client

MERGE = {"action": "merge", "face_id": 2, "into": 1}


def picture(client, video, frame):
    response = client.get(f"videos/{video}/frames/{frame}")
    image = cv2.imdecode(np.frombuffer(response.data, np.uint8), cv2.IMREAD_GRAYSCALE)
    return image, json.loads(response.headers["X-Picture"])["boxes"]


def test_the_list_comes_from_side_files_first_and_follows_corrections(client):
    first = client.get("study")
    assert first["unread"] == 2
    assert [(v["name"], v["frames"]) for v in first["videos"]] == [
        ("alone.mp4", 60),
        ("pair.mp4", 60),
    ]
    assert [v["faces"] for v in client.get("study?read")["videos"]] == [1, 3]
    client.post("videos/0/edits", edit={"action": "exclude", "start": 0, "end": studies.TIMES[45]})
    client.post("videos/1/reviewed", reviewed=True)
    assert client.get("study")["unread"] == 1
    alone, pair = client.get("study?read")["videos"]
    assert (alone["verdict"], alone["found"], alone["edits"], alone["reviewed"]) == (
        "poor",
        0.25,
        1,
        False,
    )
    assert pair["reviewed"]


def test_a_damaged_table_spoils_only_its_own_row(results):
    (results / "alone.csv").write_text((results / "alone.csv").read_text().replace("0.9", "x", 1))
    alone, pair = Client(results).get("study?read")["videos"]
    assert alone["verdict"] == "poor" and "must be a number" in alone["notes"][0]
    assert pair["faces"] == 3


def test_moments_are_peaks_that_were_not_excluded(client):
    def moments(query=""):
        found = client.get(f"moments?au=AU12{query}")["moments"]
        return sorted((m["video"], m["face_id"], m["frame"], m["value"]) for m in found)

    assert moments("&per_face=1") == [(0, 0, 45, 4), (1, 0, 45, 4), (1, 1, 15, 3), (1, 2, 45, 4)]
    client.post("videos/0/edits", edit={"action": "exclude", "start": 2})
    assert moments()[:2] == [(0, 0, 15, 3), (1, 0, 14, 2.5)]


def test_episodes_are_those_of_the_events_table(client, results):
    events = find_events(dpg_tf.read_results(results / "alone.csv"))
    frames = events[["onset_frame", "apex_frame", "offset_frame"]] - 1
    assert client.get("videos/0/episodes")["0"]["AU12"] == frames.to_numpy().tolist() != []


def test_two_servers_lose_none_of_each_others_edits(results):
    clients = [Client(results), Client(results)]

    def exclude(number):
        edit = {"action": "exclude", "start": number, "end": number + 0.5}
        clients[number % 2].post("videos/0/edits", edit=edit)
        clients[number % 2].post("videos/0/codes", face_id=0, au="AU12", runs=[[number, number, 1]])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(exclude, range(8)))
    assert sorted(edit["start"] for edit in clients[0].video(0)["edits"]) == list(range(8))
    assert read_table(results / "review.labels.csv")["frame"].tolist() == list(range(1, 9))


def test_impossible_edits_are_refused(client):
    assert "seen together" in client.send("videos/1/edits", edit=MERGE | {"into": 0}).text
    split = client.post("videos/1/edits", edit={"action": "split", "face_id": 0, "start": 1})
    assert split["into"] == 3
    client.post("videos/1/edits", edit={"action": "name", "face_id": 3, "name": "B"})
    assert "A later correction needs this one" in client.send("videos/1/undo", edit=split).text
    assert len(client.video(1)["edits"]) == 2


@pytest.mark.parametrize("keep", [True, False])
def test_corrections_of_an_earlier_table_wait_for_an_answer(client, results, keep):
    client.post("videos/1/edits", edit=MERGE)
    earlier = client.video(1)["version"]
    studies.rows().assign(confidence=0.95).to_csv(results / "pair.csv", index=False)
    assert client.video(1)["stale"] and len(client.video(1)["faces"]) == 3
    assert "earlier table" in client.get("study?read")["videos"][1]["notes"][-1]
    assert client.send("videos/1/reviewed", reviewed=True, version=earlier).status_code == 409
    assert "keep or discard" in client.send("videos/1/edits", edit=MERGE).text
    client.post("videos/1/stale", keep=keep)
    assert len(client.video(1)["faces"]) == 3 - keep
    assert dpg_tf.read_results(results / "pair.csv")["face_id"].nunique() == 3 - keep
    assert len(list(results.glob("*.discarded"))) == (not keep)


def test_one_answer_finds_all_moved_videos_and_their_codes_follow(client, results, tmp_path):
    client.post("videos/1/codes", face_id=0, au="AU12", runs=[[3, 3, 2]])
    (tmp_path / "footage").rename(tmp_path / "archive")
    assert "footage" in client.video(0)["missing"]
    assert (
        "no one file that is alone.mp4" in client.send("videos/0/location", path=str(results)).text
    )
    (tmp_path / "link").symlink_to(tmp_path / "archive")
    assert client.post("videos/0/location", path=f'"{tmp_path}/link"') == {"found": 2}
    again = Client(results)
    assert picture(again, 1, 30)[0].mean() == pytest.approx(studies.grey(30), abs=1.9)
    assert again.get("videos/1/codes")["0"] == {"AU12": [[3, 3, 2]]}
    assert Path(read_table(results / "review.labels.csv")["video"][0]).parent.name == "archive"


def test_a_moved_video_is_not_taken_for_its_namesake(tmp_path):
    for name in ("p1", "p2"):
        studies.write_results(
            tmp_path / f"{name}.csv", studies.rows(), tmp_path / name / "clip.mp4"
        )
    video, client = studies.write_footage(tmp_path / "first/clip.mp4"), Client(tmp_path)
    assert "Name the file" in client.send("videos/0/location", path="first").text
    assert client.post("videos/0/location", path=str(video)) == {"found": 1}
    assert "Name the file" in client.send("videos/1/location", path="first").text


def test_one_table_of_several_videos_keeps_their_corrections_apart(tmp_path):
    videos = [studies.write_footage(tmp_path / folder / "clip.mp4") for folder in ("p1", "p2")]
    table = pd.concat(studies.rows().assign(source=f"{name}/clip.mp4") for name in ("p1", "p2"))
    studies.write_results(tmp_path / "all.csv", table, *videos)
    client = Client(tmp_path / "all.csv")
    client.post("videos/1/edits", edit=MERGE)
    client.post("videos/0/reviewed", reviewed=True)
    listed = [(v["name"], v["faces"], v["reviewed"]) for v in client.get("study?read")["videos"]]
    assert listed == [("p1/clip.mp4", 3, True), ("p2/clip.mp4", 2, False)]
    corrected = dpg_tf.read_results(tmp_path / "all.csv")
    assert corrected.groupby("source")["face_id"].nunique().tolist() == [3, 2]


def test_an_openface_table_with_landmarks_asks_for_its_video(tmp_path):
    studies.write_footage(tmp_path / "footage/clip.mp4")
    table = studies.rows([0]).drop(columns="visible_mouth").assign(x_0=5, x_1=25, y_0=10, y_1=40)
    table["timestamp"] = (table["frame"] - 1) / 15
    table.rename(columns=" {}".format).to_csv(tmp_path / "clip.csv", index=False)
    client = Client(tmp_path / "clip.csv")
    assert client.video(0)["missing"]
    client.post("videos/0/location", path=str(tmp_path))
    image, boxes = picture(client, 0, 33)
    assert image.mean() == pytest.approx(studies.grey(33), abs=1.9)
    assert boxes == [{"row": 32, "box": [5, 10, 20, 30]}]


def test_openfaces_sequences_have_no_times_to_correct_by(tmp_path):
    studies.rows([0]).assign(timestamp=0).to_csv(tmp_path / "frames.csv", index=False)
    client = Client(tmp_path)
    assert client.video(0)["times"][30] == 1
    refusal = client.send("videos/0/edits", edit={"action": "exclude", "start": 0, "end": 1})
    assert "no timestamps" in refusal.text


def test_a_table_that_holds_no_places_gets_its_box_from_the_picture(tmp_path):
    images = [clips.scene((image, 300, 60)) for image in clips.person(0)[:3]]
    video = clips.write_video(tmp_path / "clip.mp4", images, studies.TIMES)
    studies.write_results(table := tmp_path / "clip.csv", studies.rows([0])[:3], video)
    side = json.loads((tmp_path / "clip.csv.json").read_text())
    del side["inputs"][0]["boxes"]
    (tmp_path / "clip.csv.json").write_text(json.dumps(side))
    (face,) = picture(Client(table), 0, 2)[1]
    left, top, width, height = face["box"]
    assert face["row"] == 1
    assert (left + width / 2, top + height / 2) == pytest.approx((428, 188), abs=40)
