import datetime

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from dpg_tf import InputError
from dpg_tf.study.log import parse_time, read_log
from dpg_tf.study.names import match_videos, short_names

CLEAN = "video,start,end,subject,condition\na.mp4,0,1.5,007,None\nb.mp4,61,90.25,008,joke\n"


def read(tmp_path, text):
    (tmp_path / "log.csv").write_text(text)
    return read_log(tmp_path / "log.csv").reset_index(drop=True)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "My study\n\n" + CLEAN.replace(",", ";").replace("1.5", "1,5") + ";;;;\n",
        CLEAN.replace("61,90.25", "1:01,0:01:30.25").replace("1.5", "1.5 s"),
        CLEAN.replace("video,start,end,subject", "File Name,Onset (s),EndTime,Participant"),
        CLEAN.replace("end", "duration").replace("90.25", "29.25"),
        CLEAN.replace("end", "End (ms)").replace("1.5", "1500").replace("90.25", "90250"),
    ],
)
def test_a_log_reads_the_same_however_it_is_saved(tmp_path, text):
    assert read(tmp_path, text)[CLEAN.split()[0].split(",")].values.tolist() == [
        ["a.mp4", 0, 1.5, "007", "None"],
        ["b.mp4", 61, 90.25, "008", "joke"],
    ]


def test_a_workbook_with_times_and_numbers_reads_like_a_dataframe(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["video", "start", "end", "subject"])
        sheet.write_row(1, 0, [12, None, None, 7])
        sheet.write_datetime(1, 1, datetime.time(0, 1, 30), book.add_format({"num_format": "m:ss"}))
        length = datetime.timedelta(seconds=3700.5)
        sheet.write_datetime(1, 2, length, book.add_format({"num_format": "[h]:mm:ss.0"}))
    frame = pd.DataFrame({"Video": [12], "start": [90.0], "end": [length], "subject": [7.0]})
    for log in (tmp_path / "log.xlsx", frame):
        assert read_log(log).values.tolist() == [["12", 90, 3700.5, "7"]]


def test_the_users_own_columns_keep_their_values(tmp_path):
    log = read(tmp_path, "video;code;noise;valence;face_id\na;007;None;-1,5;\nb;8;NA;2;1\n")
    assert log.drop(columns=["face_id", "start", "end"]).values.tolist() == [
        ["a", "007", "None", -1.5],
        ["b", "8", "NA", 2],
    ]
    assert log.face_id.isna().tolist() == [True, False] and log.start.isna().all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("video,start\na,1\n", "no 'end' column"),
        ("subject,start,end\na,1,2\n", "no 'video' column"),
        ("video,start,end\n", "has 0"),
        ("video,start,end\na,1,\n", "end: a time is missing: row 2"),
        ("video,start,end\na,1:75,99\n", r"start: a time must be .*row 2 \('1:75'\)"),
        ('video,start,end\na,0,800\na,900,"1,200"\n', "decimals or thousands.*row 3"),
        ("video,from,to\na,1,2\na,2,3\n", "needs the columns `start` and `end`"),
        ("video,start,end,face_id\na,1,2,left\n", "face_id: must be a whole number"),
        ("video,start,end\na,2,2\n,x,3\n", "(?s)3 problems.*row 2: the trial in a does not end"),
    ],
)
def test_a_faulty_log_is_named_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause) as error:
        read(tmp_path, text)
    assert "log.csv" in str(error.value)


@given(st.integers(0, 10**8))
def test_a_time_is_the_same_number_in_every_form(milliseconds):
    minutes, rest = divmod(milliseconds, 60_000)
    seconds = f"{rest / 1000:06.3f}"
    forms = f"{minutes}:{seconds}", f"{minutes // 60}:{minutes % 60:02d}:{seconds}"
    assert {parse_time(form) for form in forms} == {milliseconds / 1000}


@given(st.text("0123456789:.,-e s", max_size=8))
def test_no_text_gives_a_negative_or_undefined_time(text):
    assert 0 <= parse_time(text) <= np.inf


def test_a_name_finds_its_video_or_none_but_never_another():
    videos = ["/s/p1/a.mp4", "/s/p2/a.mp4", "/s/take.1.mov", "/s/e\u0301.mp4", "/s/b.avi", "b.mp4"]
    paths = [*([video] for video in videos), ["/openface/c.csv"]]
    expected = {"p1/a": [0], r"D:\study\P2\A.MP4": [1], "a": [0, 1], "take.1": [2], "take.2": []}
    expected |= {"é": [3], "b.avi": [4], "b.mp4": [5], "b.mov": [], "videos/c.mp4": [6]}
    assert match_videos(expected, paths) == expected
    assert match_videos(["p1/a", "p3/a", "a"], paths[:1]) == {"p1/a": [0], "p3/a": [], "a": [0]}
    assert short_names(videos[:3]) == ["p1/a.mp4", "p2/a.mp4", "take.1.mov"]
