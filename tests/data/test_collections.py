import shutil

import h5py
import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from scipy.io import savemat

from dpg_tf.data import SAMPLE, bp4d, disfa
from dpg_tf.data.collection import read_codes
from dpg_tf.data.footage import footage_faults, frame_files
from dpg_tf.data.table import clean_table, landmarks, read_table
from dpg_tf.errors import InputError


def put(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize(
    "text",
    [
        "1,0\r\n2,9\r\n3,5",
        "\ufeff1;0\n\n2;\n3;5,0\n;\n",
        "SN001, AU1\nframe,intensity\n1, 0\n2, NA\n3, E\n",
        "1\t0\n2\t9\n3\t5\n",
        "1.0E+00 0\n2 9\n3 5\n",
    ],
)
def test_code_files_read_however_they_were_saved(tmp_path, text):
    codes = read_codes(put(tmp_path / "codes.txt", text))
    assert codes.index.tolist() == [1, 2, 3]
    np.testing.assert_array_equal(codes, [0, np.nan, 5])


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "no lines"), ("1,0\n2,7", "row 2"), ("x,0\n2,0", "row 1"), ("1,0\n1,2", "earlier row")],
)
def test_faulty_code_files_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"codes\.txt.*{message}"):
        read_codes(put(tmp_path / "codes.txt", text))


@pytest.fixture
def root(tmp_path):
    for subject in ("SN001", "SN006"):
        for au in (1, 12):
            folder = tmp_path / "DISFA" / "ActionUnit_Labels" / subject
            put(folder / f"{subject}_au{au}.txt", f"1,0\r\n2,{au % 5}\r\n3,0")
    return tmp_path


def test_the_sample_reads_as_its_own_label_table():
    table = disfa.read_disfa(SAMPLE)
    same = read_table(SAMPLE / "labels.csv").sort_values(["subject", "frame"], ignore_index=True)
    assert_frame_equal(table, same[table.columns])
    assert_frame_equal(table, clean_table(table))
    tested = [set(disfa.split(table, fold)[1]["subject"]) for fold in (1, 2, 3)]
    assert [len(part) for part in tested] == [4, 4, 4]
    assert set(disfa.split(table, 1)[0]["subject"]) == tested[1] | tested[2]


def test_the_folds_part_all_27_subjects(root):
    assert len({subject for part in disfa.FOLDS.values() for subject in part}) == 27
    with pytest.raises(InputError, match="1, 2 or 3"):
        disfa.split(disfa.read_disfa(root), 0)
    with pytest.raises(InputError, match="no test subject"):
        disfa.split(disfa.read_disfa(root), 3)


@pytest.mark.parametrize(
    "files",
    [
        [
            "Videos_LeftCamera/LeftVideoSN001_comp.avi",
            "Videos_RightCamera/RightVideoSN001_Comp.avi",
        ],
        ["Video_LeftCamera/leftvideosn001_COMP.AVI", "frames/SN001/0.png"],
        ["Videos/LeftVideoSN001_comp.avi", "Videos/RightVideoSN001_Comp.avi"],
        ["Videos/RightVideoSN001_Comp.avi", "Videos/._LeftVideoSN001_comp.avi"],
        ["SN001/0.png", "right/SN001/0.png"],
        ["DISFA/images/SN001/00001.jpg"],
    ],
)
def test_disfas_footage_is_found_in_each_layout(root, files):
    best, *_ = [put(root / name) for name in files]
    expected = best if best.suffix.lower() == ".avi" else best.parent
    assert disfa.read_disfa(root)["video"][0] == str(expected)


def test_disfas_faults_are_reported_together(root):
    assert "LeftVideoSN006_comp.avi" in footage_faults(disfa.read_disfa(root))[1]
    labels = root / "DISFA" / "ActionUnit_Labels"
    (labels / "SN001" / "SN001_au1.txt").unlink()
    put(labels / "SN006" / "SN006_au1.txt", "1,0\n2,6")
    put(root / "edited" / "SN006_au12.txt", "1,3")
    with pytest.raises(InputError) as error:
        disfa.read_disfa(root)
    for part in ("SN001 has no label file for AU01", r"SN006_au1\.txt.*row 2", "differ"):
        error.match(part)


def test_disfa_does_not_guess_between_two_frame_folders(root):
    put(root / "raw" / "SN001" / "0.png")
    put(root / "aligned" / "SN001" / "0.png")
    with pytest.raises(InputError, match="could both be SN001's video"):
        disfa.read_disfa(root)


@pytest.mark.parametrize("read", [disfa.read_disfa, bp4d.read_bp4d])
def test_a_folder_without_the_data_set_is_refused(tmp_path, read):
    with pytest.raises(InputError, match="no label files such as"):
        read(tmp_path)
    with pytest.raises(InputError, match="no such folder"):
        read(tmp_path / "none")


def test_disfas_landmarks_meet_their_frames(root):
    points = np.arange(132.0).reshape(66, 2)
    for name, value in {
        "SN001/tmp_frame_lm/SN001_0001_lm.mat": points,
        "SN001/tmp_frame_lm/SN001_0002_lm.mat": points * 0,
        "SN006/frame_lm/l00001_lm.mat": points + 1,
        "SN006/frame_lm/l00002_lm.mat": [],
    }.items():
        savemat(put(root / "Landmark_Points" / name), {"pts": value})
    found = landmarks(disfa.read_disfa(root, landmarks=True))
    assert np.isnan(found[[0, 2, 4, 5]]).all()
    np.testing.assert_array_equal(found[[1, 3]], [points, points + 1])
    put(root / "Landmark_Points" / name, "damaged")
    with pytest.raises(InputError, match=r"l00002_lm\.mat: is not"):
        disfa.read_disfa(root, landmarks=True)
    shutil.rmtree(root / "Landmark_Points" / "SN006")
    with pytest.raises(InputError, match="no landmarks for SN006"):
        disfa.read_disfa(root, landmarks=True)


def write_bp4d(root, labels="AUCoding/AU_INT"):
    for video in ("F001_T1", "M002_T8"):
        put(root / labels / "AU06" / f"{video}_AU06.csv", "98,1\n99,9\n100,3\n")
        put(root / labels / "AU17" / f"{video}_AU17.csv", "98,0\n99,2\n100,0\n")
        put(root / "AUCoding" / "AU_OCC" / f"{video}.csv", "0,1,2\n98,1,0\n")


@pytest.mark.parametrize("labels", ["AUCoding/AU_INT", "AU Intensity Codes3.0", "Labels/INT"])
def test_bp4ds_labels_and_split(tmp_path, labels):
    write_bp4d(tmp_path, labels)
    table = bp4d.read_bp4d(tmp_path)
    assert_frame_equal(table, clean_table(table))
    train, test = bp4d.split(table)
    assert (set(train["subject"]), set(test["subject"])) == ({"F001"}, {"M002"})
    np.testing.assert_array_equal(
        test[["frame", "AU06", "AU17"]], [[98, 1, 0], [99, np.nan, 2], [100, 3, 0]]
    )


@pytest.mark.parametrize("first", ["00.jpg", "01.jpg"])
@pytest.mark.parametrize(
    ("offset", "images"),
    [
        (0, ["098.jpg", "99.jpg", "0100.jpg"]),
        (-1, ["97.jpg", "098.jpg", "99.jpg"]),
        (1, ["99.jpg", "0100.jpg"]),
    ],
)
def test_bp4ds_label_n_goes_with_image_n_plus_the_offset(tmp_path, first, offset, images):
    write_bp4d(tmp_path)
    folder = tmp_path / "Sequences" / "F001" / "T1"
    for name in (first, "97.jpg", "098.jpg", "99.jpg", "0100.jpg", "._99.jpg", "Thumbs.db"):
        put(folder / name)
    rows = bp4d.split(bp4d.read_bp4d(tmp_path, frame_offset=offset))[0]
    assert set(rows["video"]) == {str(folder)}
    assert [frame_files(folder)[frame] for frame in rows["frame"]] == images
    assert rows["AU06"][0] == 1


def test_bp4ds_landmarks_meet_their_frames(tmp_path):
    write_bp4d(tmp_path)
    points = np.arange(98.0).reshape(2, 49)
    for video in ("F001_T1", "M002_T8"):
        put(tmp_path / "3DFeatures" / f"{video}.mat")
        with h5py.File(put(tmp_path / "2DFeatures" / f"{video}.mat"), "w") as file:
            fits = [np.zeros(2) if frame == 99 else points + frame for frame in range(1, 100)]
            references = [
                [file.create_dataset(f"#refs#/{i}", data=fit).ref] for i, fit in enumerate(fits)
            ]
            file.create_dataset("fit/pred", data=references, dtype=h5py.ref_dtype)
    found = landmarks(bp4d.read_bp4d(tmp_path, landmarks=True))
    np.testing.assert_array_equal(found[[0, 3]], [points.T + 98] * 2)
    assert np.isnan(found[[1, 2]]).all()
    put(tmp_path / "2DFeatures" / "F001_T1.mat", "damaged")
    with pytest.raises(InputError, match=r"F001_T1\.mat: is not"):
        bp4d.read_bp4d(tmp_path, landmarks=True)
