import gzip

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from dpg_tf.data import SAMPLE, cells, delimited, table_file
from dpg_tf.data.header import Vocabulary
from dpg_tf.data.table import clean_table, landmarks, read_table, with_landmarks, write_table
from dpg_tf.errors import InputError

CLEAN = "subject,video,frame,AU01,AU12\n001,a,1,0,2\n001,a,2,1,\nNA,b,7,5,3\n"
EXPECTED = pd.DataFrame(
    {
        "subject": ["001", "001", "NA"],
        "video": ["a", "a", "b"],
        "frame": [1, 2, 7],
        "AU01": np.float32([0, 1, 5]),
        "AU12": np.float32([2, np.nan, 3]),
    }
)
SAVED_BY_PEOPLE = {
    "clean": CLEAN,
    "excel": "\ufeffsep=;\r\n" + CLEAN.replace(",", ";").replace("\n", "\r\n") + ";;;;\r\n;;;;",
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "titles": 'Coding of AU12, study 2,,\n"by\nvideo", 27" screen\n\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n , ,,\n"),
    "short rows": CLEAN.replace("1,\n", "1\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "joined files": CLEAN.replace("NA", "\ufeffsubject,video,frame,AU01,AU12\nNA"),
    "spellings": " Subject , VIDEO,Frame ,au 1,Au12_R\n 001 ,a,1,0,2\n001,a,2,1,9\nNA,b,7,5,3",
    "letters": "subject,video,frame,au1,au12\n001,a,1,0,B\n001,a,2,a,#N/A\nNA,b,7,E, c\n",
    "decimal commas": "subject;video;frame;AU1;AU12\n001;a;1,0;0,0;2\n001;a;2,0;1,0;\nNA;b;7,0;5;3",
    "other order": "AU12,note,frame,video,subject,AU01\n"
    ',"x,\ny",2,a,001,1\n3,,7,b,NA,5\n2,,1,a,001,0',
    "write.csv": '"","ï..subject","video","frame","AU.1","AU12"\n'
    '"1","001","a",1,0,2\n"2","001","a",2,1,NA\n"3","NA","b",7e+00,5,3\n',
    "write.table": '"subject" "video" "frame" "AU01" "AU12"\n'
    '"1" "001" "a" 1 0 2\n"2" "001" "a" 2 1 NA\n"3" "NA" "b" 7 5 3\n',
    "openface": "subject, video, frame, timestamp, AU01_r, AU12_r, AU01_c, AU28_c\n"
    "001, a, 1, 0.0, 0.00, 2.00, 0, 1\n001, a, 2, 0.1, 1.00, , 1, 1\n"
    "NA, b, 7, 0.2, 5.00, 3.00, 1, 0",
}


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / "t.csv", **options)

    return read


@pytest.mark.parametrize("style", SAVED_BY_PEOPLE)
def test_tables_as_people_save_them_read_like_the_clean_one(read, style):
    presence = {"AU01_c": np.float32([0, 1, 1]), "AU28_c": np.float32([1, 1, 0])}
    expected = EXPECTED.assign(**presence) if style == "openface" else EXPECTED
    assert_frame_equal(read(SAVED_BY_PEOPLE[style]), expected, check_like=style == "openface")


def test_chunks_leave_no_seams(read, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_CELLS", 12)
    assert_frame_equal(read(SAVED_BY_PEOPLE["empty rows"]), EXPECTED)
    with pytest.raises(InputError, match=r"row 5 \(7\)"):
        read(CLEAN + "c,c,1,7,0\n")


def test_gzip(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert_frame_equal(read_table(tmp_path / "t.csv.gz"), EXPECTED)


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return path


ROWS = [list(EXPECTED), ["001", "a", 1, 0, "B"], [], ["001", "a", 2, 1], ["NA", "b", 7, 5, 3]]


def test_a_workbook_reads_like_its_csv(tmp_path):
    notes, titled = [["frame", "counts from 1"]], [[], ["Study 2; AU12,\nby video"], *ROWS]
    path = write_workbook(tmp_path / "t.XLSX", Notes=notes, Coding=titled, Empty=[])
    assert_frame_equal(read_table(path), EXPECTED)
    write_workbook(path, Coding=[*titled, [7, "c", 1, 8]])
    with pytest.raises(InputError, match=r"column AU01: .*row 8 "):
        read_table(path)
    write_workbook(path, Coding=[ROWS[0], [7, "two\nlines", 1, 0]])
    assert read_table(path)[["subject", "video"]].iloc[0].tolist() == ["7", "two lines"]
    write_workbook(path, Coder1=ROWS, Coder2=ROWS)
    with pytest.raises(InputError, match="'Coder1', 'Coder2' each hold a table"):
        read_table(path)


@pytest.mark.parametrize(
    "stored",
    [
        EXPECTED,
        EXPECTED.set_index(["subject", "frame"]),
        EXPECTED.astype({"subject": "category", "frame": float, "AU12": "Int8"}),
        EXPECTED.assign(notes=[[1], [2, 3], None], seen=pd.Timestamp(0)).rename(columns=str.upper),
    ],
)
def test_parquet_reads_like_csv(tmp_path, monkeypatch, stored):
    monkeypatch.setattr(table_file, "CHUNK_CELLS", 14)
    stored.to_parquet(tmp_path / "t.parquet")
    assert_frame_equal(read_table(tmp_path / "t.parquet"), EXPECTED)


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.xls", "t.ods"])
@pytest.mark.parametrize("content", [None, b"", CLEAN.encode(), b"PK\x03\x04PAR1"])
def test_broken_workbooks_and_parquet_are_refused_by_name(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: cannot be read as"):
        read_table(tmp_path / name)


def test_a_table_is_written_in_the_format_of_its_name(tmp_path):
    write_table(formula := EXPECTED.replace("NA", "=1"), tmp_path / "t.parquet")
    assert_frame_equal(read_table(tmp_path / "t.parquet"), formula)
    with pytest.raises(InputError, match=r"t\.xlsx: .*\.csv or \.parquet"):
        write_table(EXPECTED, tmp_path / "t.xlsx")


def test_any_kind_of_table_is_read_by_its_vocabulary(tmp_path):
    trials = Vocabulary({"Clip": "video", "Start": "start"}.get, ["video"], "Clip,Start")
    (tmp_path / "t.csv").write_text("Trials\nClip;Start;Mood\n007;1,5;sad\n;;\nNA;2;glad\n")
    cells = table_file.read_cells(tmp_path / "t.csv", trials)
    assert cells.to_dict() == {
        "video": {3: "007", 5: "NA"},
        "start": {3: 1.5, 5: 2},
        "Mood": {3: "sad", 5: "glad"},
    }


def test_all_problems_come_at_once_with_the_spreadsheets_row_numbers(read):
    text = "Title\n\nsubject,video,frame,au1,AU12\na,v,1,7,0\n\na,v,1,x,1.5\n,v,0,0,0\n"
    text += "b,w,1,0,0,,,4\n"
    with pytest.raises(InputError) as error:
        read(text, videos=True)
    for part in (
        r"t\.csv: 8 problems",
        r"column au1: .* row 4 \('7'\), row 6 \('x'\)",
        r"column AU12: .* row 6 \(1.5\)",
        r"column subject: .* row 7 \(empty\)",
        r"column frame: .*from 1: row 7",
        r"column frame: an earlier row .* row 6",
        r"more than its 5 cells: row 8",
        r"'v' of subject 'a' is no file",
        r"'w' of subject 'b' is no file",
    ):
        error.match(part)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no header"),
        ("1,2,3\n4,5,6\n", "has no header"),
        ("subject,frame,AU01\n", "has no rows"),
        ("video,frame,AU01\na,1,0", "no 'subject' column"),
        ("subject,frame,smile\na,1,0", "no AU column"),
        ("subject,frame,AU01_c\na,1,3", "presence is 0 or 1"),
        ("subject,frame,AU01,au1_r\na,1,0,0", "'AU01' and 'au1_r' are both AU01"),
        ("subject,frame,AU01,AU12L\na,1,0,0", "'AU12L': name it AU12"),
        ("subject,frame,AU01\na,1,TRUE\na,2,FALSE", "row 2"),
        ("subject;frame;AU01\na;1;0\na;2.000;0", r"plain digits.* row 3 \('2.000'\)"),
        ("subject,frame,AU01\na,1e30,0", "column frame"),
        ("subject,frame,AU01,x_0,x_1,x_2,y_0,y_2\na,1,0,1,1,1,1,1", "missing: y_1"),
        ("subject,frame,AU01,x_0,x_1,x_2,y_0,y_1,y_2\na,1,0,1,1,1,1,1,?", "column y_2"),
        ("Title\nsubject,frame,AU01\n" + "a,1,0\n" * 200 + "a,1,0,0,0,0", "row 203 has more cells"),
        ('subject,frame,AU01\n"a,1,0\nb,1,0', "row 2 opens a quotation"),
        ("subject,frame,AU01\n" + "a,1,8\n" * 30, "and 20 more"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        (b"PK\x03\x04\x14\x00\xff\xfe", "CSV UTF-8"),
    ],
)
def test_unusable_tables_are_refused_with_the_cause(read, text, message):
    with pytest.raises(InputError, match=rf"(?s)t\.csv.*{message}"):
        read(text)


def test_missing_files_and_folders_are_input_errors(tmp_path):
    for path in (tmp_path / "none.csv", tmp_path):
        with pytest.raises(InputError, match="cannot be read"):
            read_table(path)


def test_limits(read, monkeypatch):
    monkeypatch.setattr(cells, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="limit of 2 rows"):
        read(CLEAN)
    monkeypatch.setattr(table_file, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="larger than the limit"):
        read(CLEAN)


def test_videos_are_found_from_the_tables_folder(read, tmp_path):
    (tmp_path / "clips").mkdir()
    (tmp_path / "clips" / "é 1.mp4").touch()
    table = read(
        "subject,video,frame,AU01\na,clips\\é 1.mp4,2,0\na,./clips/é 1.mp4,1,0\na,talk,1,0"
    )
    assert table["video"].tolist() == [str(tmp_path / "clips" / "é 1.mp4")] * 2 + ["talk"]
    assert table["frame"].tolist() == [1, 2, 1]


def test_keys_may_be_absent_when_the_job_needs_none(read):
    table = read("AU01,AU02\n0,1\n2,3\n", anonymous=True)
    assert table.to_numpy().tolist() == [["", "", 1, 0, 1], ["", "", 2, 2, 3]]
    with pytest.raises(InputError, match="no 'video' column"):
        read("subject,frame,AU01\na,1,0", videos=True)


def test_openface_landmarks_are_the_2d_ones_and_missing_where_it_lost_the_face(read):
    names = ", ".join(f"{axis}_{point}" for axis in "XYxy" for point in range(3))
    numbers = ", ".join(map(str, range(12)))
    text = f"frame, confidence, success, AU01_r, {names}\n"
    text += f"1, .9, 1, 0.37, {numbers}\n2, 0, 0, 0, {numbers}"
    points = landmarks(read(text, labelled=False))
    assert points[0].tolist() == [[6, 9], [7, 10], [8, 11]]
    assert np.isnan(points[1]).all()


def test_points_may_count_from_one_and_have_decimal_commas(read):
    table = read("frame;x1;y1;x2;y2;x3;y3\n1;1,5;2;3;NA;5;-6,25\n", labelled=False)
    np.testing.assert_array_equal(landmarks(table), [[[1.5, 2], [3, np.nan], [5, -6.25]]])


def test_a_data_frame_is_cleaned_like_a_file_and_left_unchanged():
    given = EXPECTED.rename(columns={"AU01": "au1"}).astype({"AU12": "Int64"}).iloc[[1, 2, 0]]
    before = given.copy()
    assert_frame_equal(clean_table(given), EXPECTED)
    assert_frame_equal(given, before)


names = st.text("=+-@',;\" a0éN", min_size=1, max_size=4).map(str.strip).filter(bool)
levels = st.sampled_from([0, 1, 5, np.nan])


@given(st.dictionaries(st.tuples(names, names, st.integers(1, 5)), levels, min_size=1))
def test_a_written_table_reads_back_the_same_and_holds_no_formula(tmp_path_factory, rows):
    table = pd.DataFrame(
        [(*key, level) for key, level in rows.items()], columns=EXPECTED.columns[:4]
    )
    table = table.sort_values(["subject", "video", "frame"], ignore_index=True)
    points = np.random.default_rng(0).normal(size=(len(table), 3, 2))
    table = with_landmarks(table.astype({"AU01": "float32"}), points)
    path = tmp_path_factory.mktemp("written") / "t.csv"
    write_table(table, path)
    assert_frame_equal(read_table(path), table)
    assert not pd.read_csv(path, dtype=str)["subject"].str.match("[=+@-]").any()


def test_a_written_table_still_finds_its_videos(tmp_path):
    table = read_table(SAMPLE / "labels.csv", videos=True)
    write_table(table, tmp_path / "moved" / "t.csv")
    assert_frame_equal(read_table(tmp_path / "moved" / "t.csv"), table)
