import numpy as np
import pandas as pd
import pytest

from dpg_tf import InputError, predict, predict_to_files, read_results
from dpg_tf.files import sha256
from dpg_tf.results.corrections import Corrections, Edit
from tests.clips import person, scene, truncate, write_video
from tests.inference.conftest import STORED

MODEL = STORED / "pixels"
OPENFACE = """\
frame, face_id, timestamp, confidence, success, gaze_angle_x, pose_Tx, x_0, X_0, AU12_r, AU12_c
1, 0, 0.000, 0.98, 1, 0.1, 20.5, 100.5, -30.1, 2.50, 1.00
2, 0, 0.040, 0.03, 0, 0.0, 11.0, 90.0, -28.0, 0.00, 0.00
"""


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    write_video(folder / "p2.mp4", [person(0)[0], scene(size=(256, 256))])
    write_video(folder / "p10.mp4", person(1)[:3])
    return folder


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_table_or_a_folder_reads_as_python_predicts_it(videos, tmp_path, kind):
    options = {"openface": True, "landmarks": True}
    expected = predict(videos, MODEL, **options)
    predict_to_files(videos, tmp_path / "each", MODEL, format=kind, events=True, **options)
    predict_to_files(videos, tmp_path / f"all.{kind}", MODEL, **options)
    (tmp_path / "each/coding.csv").write_text("subject,frame,AU12\na,1,2\n")
    for path in (tmp_path / "each", tmp_path / f"all.{kind}"):
        pd.testing.assert_frame_equal(read_results(path), expected, check_exact=True)
    one = read_results(tmp_path / f"each/p2.{kind}")
    pd.testing.assert_frame_equal(one, expected[:2].drop(columns="source"))
    with pytest.raises(InputError, match=r"both hold .*p2\.mp4"):
        read_results(tmp_path)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.replace(" ", ""),
        lambda text: "My study\n\n" + text.replace(", ", ";").replace(".", ",") + ";;;\n",
        lambda text: text.replace("frame", "Frame").replace("AU12_r", "au12_R"),
        lambda text: text.replace("face_id, ", "").replace(", 0, 0.0", ", 0.0", 2),
    ],
)
def test_openface_gets_empty_cells_where_it_lost_the_face(tmp_path, saved):
    (tmp_path / "a.csv").write_text(saved(OPENFACE))
    keys = {"frame": [1, 2], "face_id": 0, "timestamp": [0, 0.04], "confidence": [0.98, 0.03]}
    measures = {"gaze_angle_x": 0.1, "pose_Tx": 20.5, "x_0": 100.5, "X_0": -30.1}
    measures |= {"AU12_r": 2.5, "AU12_c": 1}
    expected = keys | {"success": [1, 0]} | {name: [v, np.nan] for name, v in measures.items()}
    pd.testing.assert_frame_equal(read_results(tmp_path / "a.csv"), pd.DataFrame(expected))


def test_openface_photos_and_added_columns(tmp_path):
    (tmp_path / "a.csv").write_text(
        "face, confidence, AU12_r, notes\n0, 0.9, 1.5, hi\n1, 0.8, 0,\n"
    )
    assert read_results(tmp_path).iloc[0].to_dict() == {
        **{"frame": 1, "face_id": 0, "timestamp": 0, "confidence": 0.9, "success": 1},
        **{"AU12_r": 1.5, "notes": "hi", "source": str(tmp_path / "a.csv")},
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (OPENFACE.replace("2.50", "high"), r"column AU12_r: must be a number: row 2 \('high'\)"),
        (OPENFACE.replace("2.50", "2500"), r"column AU12_r: must be from 0 to 5: row 2"),
        (OPENFACE.replace("\n1,", "\nn/a,"), r"column frame: .*row 2"),
        (OPENFACE + "3, 0, 0.08", "column success: must be a whole number: row 4"),
        (OPENFACE.replace("success", "ok"), "has no 'success' column"),
        ("subject,frame,AU12_r\na,1,2\n", "is no prediction table"),
    ],
)
def test_a_faulty_table_is_named_with_its_cause(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=rf"a\.csv: .*{cause}"):
        read_results(tmp_path / "a.csv")


def test_an_incomplete_table_and_a_mix_of_models_are_pointed_out(tmp_path, caplog):
    cut = truncate(write_video(tmp_path / "cut.mkv", person(0)))
    predict_to_files(cut, tmp_path, MODEL)
    (tmp_path / "other.csv").write_text(OPENFACE)
    caplog.clear()
    assert "cut short" in read_results(tmp_path).attrs["incomplete"][str(cut)]
    assert "cut.csv: is incomplete" in caplog.text and "different models" in caplog.text


def test_a_long_table_reads_whole_though_it_is_plain_only_at_first(tmp_path):
    frames = np.arange(1, 100_001)
    table = pd.DataFrame({"frame": frames, "face_id": 0, "success": 1, "AU12_r": frames % 5 * 1.0})
    text = table.to_csv(index=False)
    (tmp_path / "a.csv").write_text(text.replace("\n99999,", f"\n\n{text.split()[0]}\n99999,"))
    pd.testing.assert_frame_equal(read_results(tmp_path / "a.csv"), table)
    (tmp_path / "a.csv").write_text(text.replace("99999,0,1,4.0", "99999,0,1,40"))
    with pytest.raises(InputError, match="row 100000"):
        read_results(tmp_path / "a.csv")


def test_corrections_are_applied_unless_the_table_has_changed(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(OPENFACE)
    table = tmp_path / "a.csv"
    edits = [Edit("split", 0, 3, start=0, end=0.01), Edit("name", 3, name="Ann")]
    Corrections(sha256(table), edits).write(table)
    results = read_results(tmp_path)
    assert results[["face_id", "face_name"]].values.tolist() == [[3, "Ann"], *[[0, ""]] * 3]
    assert results.attrs["corrections"] == {str(table): 2}
    table.write_text(OPENFACE.replace("2.50", "2.60"))
    with pytest.raises(InputError, match=r"corrections\.json: was made for an earlier version"):
        read_results(tmp_path)
    assert read_results(table, corrections=False).face_id.tolist() == [0, 0]
