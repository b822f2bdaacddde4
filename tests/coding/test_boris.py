import shutil

import pandas as pd
import pytest

from dpg_tf import InputError, import_coding
from tests.coding.files import digits

STATES = [("AU12", "C", 0.2, 0.5), ("AU6", "A", 0.3, 0.4), ("AU12", "2", 0.8, 1.0)]
LABELS = 3, {"AU06": "01000000", "AU12": "33300022"}
FACTS = {
    "Observation id": "first",
    "Observation type": "Media file(s)",
    "Source": "player #1:C:/gone/clip.mp4",
    "Time offset (s)": 0.0,
    "Media duration (s)": 2.0,
    "Subject": "P1",
}


def aggregated(states=STATES, **facts):
    names = ["Behavior", "Modifier #1", "Start (s)", "Stop (s)"]
    table = pd.DataFrame([FACTS | facts | dict(zip(names, own, strict=True)) for own in states])
    return table.assign(**{"Behavior type": "STATE"})


def tabular():
    events = aggregated().drop(columns="Behavior type")
    events = events.rename(columns={"Start (s)": "START", "Stop (s)": "STOP"})
    events = events.melt(events.columns[:-2], var_name="Behavior type", value_name="Time")
    return events.sort_values("Time")


@pytest.mark.parametrize("events", [aggregated, tabular])
@pytest.mark.parametrize("form", ["tsv", "csv", "German csv", "xlsx"])
def test_exports(video, tmp_path, events, form):
    file = tmp_path / f"events.{form.split()[-1]}"
    options = {"tsv": {"sep": "\t"}, "German csv": {"sep": ";", "decimal": ","}}.get(form, {})
    (events().to_excel if form == "xlsx" else events().to_csv)(file, index=False, **options)
    table = import_coding(file)
    assert digits(table) == LABELS and {*table["subject"]} == {"P1"}


@pytest.mark.parametrize("extra", ["", "\t"])
def test_version_7_has_the_facts_above_its_header(video, tmp_path, extra):
    lines = ["Observation id\tfirst", "", "Media file(s)", "Player #1\tclip.mp4", ""]
    lines += ["Time\tMedia file path\tTotal length\tSubject\tBehavior\tModifier 1\tComment\tStatus"]
    for *_, behavior, level, status, time in tabular().itertuples():
        lines.append(f"{time}\tclip.mp4\t2.0\tP1\t{behavior}\t{level}\t\t{extra}{status}")
    (tmp_path / "events.tsv").write_text("\n".join(lines))
    assert digits(import_coding(tmp_path / "events.tsv")) == LABELS


def test_videos_in_a_row_share_one_clock(video, tmp_path):
    shutil.copy(video, tmp_path / "next.mp4")
    facts = {"Source": "player #1:clip.mp4;next.mp4", "Media duration (s)": "2.000;2.000"}
    aggregated([("AU12", "B", 1.8, 2.1)], **facts).to_csv(tmp_path / "events.csv", index=False)
    table = import_coding(tmp_path / "events.csv")
    assert table["frame"].tolist() == [19, 20, 1] and table["video"].iloc[2].endswith("next.mp4")


def test_the_frames_between_point_events_are_unknown(video, tmp_path):
    points = aggregated([("AU45", "E", time, time) for time in (0.25, 0.9)])
    points.assign(**{"Behavior type": "POINT"}).to_csv(tmp_path / "events.csv", index=False)
    assert import_coding(tmp_path / "events.csv")["frame"].tolist() == [3, 10]


def test_a_state_that_never_stops_is_named(video, tmp_path):
    tabular()[:-1].to_csv(tmp_path / "events.csv", index=False)
    with pytest.raises(InputError, match=r"events\.csv: a START has no STOP: row 6 \('AU12'"):
        import_coding(tmp_path / "events.csv")
