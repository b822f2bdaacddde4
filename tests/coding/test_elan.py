import numpy as np
import pandas as pd
import pympi
import pytest

from dpg_tf import InputError, import_coding, read_table, write_eaf
from dpg_tf.cli import main
from tests.clips import write_video
from tests.coding.files import digits, eaf

TIERS = {"AU12": [(200, 500, "C"), (800, 1000, "2")], "AU 6": [(300, 400, "A")]}
LABELS = 3, {"AU06": "01000000", "AU12": "33300022"}


def test_a_gap_in_the_coded_stretch_is_absent_and_an_uncoded_au_unknown(video, tmp_path):
    tiers = TIERS | {"AU4": [], "speech": [(0, 2000, "hello")]}
    out = tmp_path / "labels" / "t.csv"
    assert main(["import-coding", str(eaf(tmp_path / "a.eaf", tiers)), "-o", str(out)]) == 0
    assert digits(read_table(out, videos=True)) == LABELS
    assert pd.read_csv(out).iloc[0].tolist()[:2] == ["clip", "../clip.mp4"]


def test_facs_strings_give_the_same_labels(video, tmp_path):
    strings = [(200, 300, "12C"), (300, 400, "6A+12C"), (400, 500, "12c"), (800, 1000, "L12B")]
    assert digits(import_coding(eaf(tmp_path / "a.eaf", {"FACS": strings}))) == LABELS


def test_the_coded_stretch_and_aus_can_be_stated(video, tmp_path):
    file = eaf(tmp_path / "a.eaf", {"AU12": [(200, 300, "C"), (300, 400, "?")]})
    expected = {"AU04": "0" * 20, "AU12": "003." + "0" * 16}
    assert digits(import_coding(file, whole=True, aus=[4])) == (1, expected)
    file = eaf(tmp_path / "b.eaf", {"AU12": [(200, 300, "C")], "coded": [(100, 500, "")]})
    assert digits(import_coding(file)) == (2, {"AU12": "0300"})


def test_annotations_with_no_intensity_say_only_presence(video, tmp_path):
    file = eaf(tmp_path / "a.eaf", {"AU12": [(200, 400, ""), (500, 600, "x")]})
    assert digits(import_coding(file)) == (3, {"AU12_c": "1101"})


def test_times_become_frames_by_the_videos_own_clock(tmp_path):
    times = [0, 0.05, 0.1, 0.9, 1.0, 1.6]
    write_video(tmp_path / "clip.mkv", [np.zeros((32, 32, 3), np.uint8)] * 6, times)
    tiers = {"AU12": [(50, 900, "B"), (1000, 1500, "D")]}
    assert digits(import_coding(eaf(tmp_path / "a.eaf", tiers, "clip.mkv"))) == (
        2,
        {"AU12": "2204"},
    )


def test_the_medias_offset_is_added(video, tmp_path):
    assert digits(import_coding(eaf(tmp_path / "a.eaf", TIERS, origin=500))) == (8, LABELS[1])


def test_two_people_get_their_faces(video, tmp_path):
    tiers = {("AU12 m", "mother"): [(0, 200, "C")], ("AU12 c", "child"): [(0, 200, "A")]}
    table = import_coding(eaf(tmp_path / "a.eaf", tiers), faces={"mother": 1, "child": 0})
    rows = table[["subject", "face_id", "AU12"]].drop_duplicates().to_numpy().tolist()
    assert rows == [["mother", 1, 3], ["child", 0, 1]]


ROWS = [("AU12", 0.2, 0.5, "C"), ("AU12", 0.8, 1.0, "2"), ("AU 6", 0.3, 0.4, "A")]


@pytest.mark.parametrize(
    ("head", "line"),
    [
        ("", "{0}\t\t00:00:0{1:.3f}\t{1}\t00:00:0{2:.3f}\t{2}\t00:00:0{4:.3f}\t{4}\t{3}"),
        ("", "{0}\tP1\t{5}\t{6}\t{3}"),
        ('"#file:///gone/clip.mp4 -- offset: 0"\n\n', "{0}\t\t{1}\t{2}\t{4}\t{3}"),
        ("Tier;Begin Time - ss.msec;End Time - ss.msec;Annotation\n", "{0};{1};{2};{3}"),
    ],
)
def test_text_exports(video, tmp_path, head, line):
    lines = (
        line.format(*row, round(row[2] - row[1], 3), *(round(1000 * t) for t in row[1:3]))
        for row in ROWS
    )
    (tmp_path / "clip.txt").write_text(head + "\r\n".join(lines))
    assert digits(import_coding(tmp_path / "clip.txt")) == LABELS


def test_a_text_export_with_a_column_for_each_tier(video, tmp_path):
    (tmp_path / "clip.txt").write_text(
        "Begin Time - msec\tEnd Time - msec\tDuration - msec\tAU12\tAU6\n"
        "200\t500\t300\tC\t\n300\t400\t100\t\tA\n800\t1000\t200\t2\t\n"
    )
    assert digits(import_coding(tmp_path / "clip.txt")) == LABELS


@pytest.mark.parametrize(
    ("tiers", "media", "cause"),
    [
        ({"AU12": [(0, 100, "C"), (200, 300, "big")]}, "clip.mp4", "'big' at 00:00:00.200"),
        ({"speech": [(0, 100, "hello")]}, "clip.mp4", "no AU is coded"),
        ({"AU12": [(0, 9000, "C")]}, "clip.mp4", "ends at 00:00:02.000"),
        (TIERS, "other.mp4", "other.mp4 is not found"),
    ],
)
def test_faults_name_the_file_and_the_cause(video, tmp_path, tiers, media, cause):
    with pytest.raises(InputError, match=rf"a\.eaf.*{cause}"):
        import_coding(eaf(tmp_path / "a.eaf", tiers, media), tmp_path / "t.csv")
    assert not (tmp_path / "t.csv").exists()


def test_a_cut_file_is_refused(video, tmp_path):
    file = eaf(tmp_path / "a.eaf", TIERS)
    file.write_bytes(file.read_bytes()[:-200])
    with pytest.raises(InputError, match=r"a\.eaf: is no whole ELAN file"):
        import_coding(file)


def test_two_coders_who_differ_are_not_mixed(video, tmp_path):
    files = [eaf(tmp_path / f"{level}.eaf", {"AU12": [(0, 100, level)]}) for level in "AB"]
    with pytest.raises(InputError, match="give different AU12"):
        import_coding(files)


def test_only_an_unedited_table_of_ours_is_replaced(video, tmp_path):
    file, out = eaf(tmp_path / "a.eaf", TIERS), tmp_path / "t.csv"
    import_coding(file, out)
    import_coding(file, out, whole=True)
    out.write_text(edited := out.read_text().replace(",3", ",4"))
    with pytest.raises(InputError, match="overwrite"):
        import_coding(file, out)
    assert out.read_text() == edited


def test_written_episodes_open_in_pympi_and_are_read_back(video, tmp_path):
    smile = [0, 0, 0.8, 2.8, 1.2, 0, 0, np.nan, np.nan, 0, 1.1, 1.2, *[0] * 8]
    rows = {"frame": np.arange(1, 21), "timestamp": np.arange(20) / 10, "AU12_r": smile}
    file = write_eaf(pd.DataFrame(rows).assign(face_id=0, success=1), tmp_path / "a.eaf", video)
    expected = [(200, 500, "C"), (700, 900, "?"), (1000, 1200, "A")]
    assert pympi.Eaf(file).get_annotation_data_for_tier("AU12@face 0") == expected
    assert digits(import_coding(file)) == (1, {"AU12": "0033300011" + "0" * 8})  # less two hidden
    with pytest.raises(InputError, match="may hold corrections"):
        write_eaf(pd.DataFrame(rows), file, video)
