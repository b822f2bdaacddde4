from hypothesis import given
from hypothesis import strategies as st

from dpg_tf.models.subjects import among, hash_subjects

NAMES = st.lists(st.text("abcé: 12", min_size=1, max_size=3), max_size=6)


@given(NAMES, NAMES, NAMES)
def test_hashes_answer_as_the_names_would_through_fine_tuning(first, second, asked):
    tuned = hash_subjects([*hash_subjects(first), *second])
    assert among(asked, tuned) == [name for name in asked if name in first + second]
    assert hash_subjects(tuned) == tuned


def test_a_hash_shows_neither_the_name_nor_who_is_in_two_models():
    ours, theirs = hash_subjects(["Ann Example", "S2"]), hash_subjects(["Ann Example", "S3"])
    assert "ann ex" not in str(ours).lower()
    assert not set(ours) & set(theirs)
    assert ours == hash_subjects(["S2", "Ann Example"])
    assert among(["ANN EXAMPLE", "S3"], ours) == ["ANN EXAMPLE"]
