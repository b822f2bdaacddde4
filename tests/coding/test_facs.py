import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpg_tf.coding.facs import PRESENT, UNKNOWN, parse_score, parse_string


@pytest.mark.parametrize(
    ("text", "scores"),
    [
        ("12C", {"AU12": 3}),
        ("L12B", {"AU12": 2}),
        ("6B+12C", {"AU06": 2, "AU12": 3}),
        ("au6b, AU12 c", {"AU06": 2, "AU12": 3}),
        ("L12A+R12D", {"AU12": 4}),
        ("1+2+5E", {"AU01": PRESENT, "AU02": PRESENT, "AU05": 5}),
        ("4B+72", {"AU04": 2, "mouth": UNKNOWN}),
        ("neutral", {}),
        ("12F", None),
        ("smile", None),
        ("123", None),
    ],
)
def test_strings(text, scores):
    assert parse_string(text) == scores


@pytest.mark.parametrize(
    ("text", "score"),
    [("C", 3), ("3", 3), ("3.0", 3), ("12c", 3), ("left|B", 2), ("", PRESENT), ("?", UNKNOWN)]
    + [(text, None) for text in ("6B", "7", "2.5", "B|D", "big")],
)
def test_values_on_the_tier_of_au12(text, score):
    assert parse_score(text, "AU12") == score


@given(
    st.dictionaries(st.integers(1, 46), st.integers(1, 5), min_size=1),
    st.sampled_from(["+", " + ", ",", " "]),
    st.sampled_from(["", "L", "R", "AU"]),
)
def test_any_combination_is_read_back(levels, plus, prefix):
    text = plus.join(f"{prefix}{au}{'ABCDE'[level - 1]}" for au, level in levels.items())
    assert parse_string(text) == {f"AU{au:02}": level for au, level in levels.items()}


@given(st.text("0123456789ABCELRU+ ,:|?"))
def test_any_text_gives_scores_or_none(text):
    assert {*(parse_string(text) or {}).values()} <= {UNKNOWN, PRESENT, *range(6)}
