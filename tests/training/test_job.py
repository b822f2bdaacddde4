import logging
import shutil

import numpy as np
import pytest

from dpg_tf.errors import InputError
from dpg_tf.training.cpu_time import announce_cpu_time
from dpg_tf.training.job import Job, Options
from tests.training.tables import landmark_table, sample_table

LANDMARKS = Options(features="landmarks")


def test_all_of_a_tables_problems_come_at_once(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("subject,video,frame,AU12\na,lost.mp4,1,7\na,lost.mp4,1,2\n")
    with pytest.raises(InputError, match=r"(?s)labels.csv: 3 problems") as error:
        Job(path, Options(), 0)
    assert all(word in str(error.value) for word in ("lost.mp4", "AU12", "earlier row"))


def test_a_table_with_nothing_to_learn_from_is_refused():
    with pytest.raises(InputError, match=r"(?s)no label above 0.*landmarks"):
        Job(sample_table(aus=["AU12"]).assign(AU12=0), LANDMARKS, 0)
    job = Job(landmark_table(2), LANDMARKS, 0)
    with pytest.raises(InputError, match="shows a face"):
        job.examples(np.zeros(300, bool))


def test_the_key_follows_labels_footage_settings_and_seed(tmp_path):
    table = sample_table(subjects=1)
    table["video"] = shutil.copy(table["video"][0], tmp_path)
    keys = [Job(table, Options(), 0).key]
    assert Job(table.sample(frac=1, random_state=0), Options("fast"), 0).key == keys[0]
    keys += [
        Job(table.assign(AU12=table["AU12"].mask(table.index == 5, 5)), Options(), 0).key,
        Job(table.rename(columns={"AU12": "AU14"}), Options(), 0).key,
        Job(table, Options(settings={"head_rate": 0.1}), 0).key,
        Job(table, Options(), 1).key,
    ]
    shutil.copy(sample_table(subjects=2)["video"].iloc[-1], table["video"][0])
    assert len({*keys, Job(table, Options(), 0).key}) == 6


def test_paper_says_how_long_it_takes_and_names_the_quicker_recipes(caplog):
    with caplog.at_level(logging.INFO):
        announce_cpu_time([Job(sample_table(), Options("paper"), 0)])
    assert [" roughly " in message for message in caplog.messages] == [True] * 3
    assert "--recipe shared" in caplog.text and "--recipe fast" in caplog.text


def test_missing_weights_and_models_are_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.safetensors"):
        Options(weights=tmp_path / "absent.safetensors")
    with pytest.raises(InputError, match="absent: is not a model folder"):
        Job(landmark_table(1), Options(init=tmp_path / "absent"), 0)
