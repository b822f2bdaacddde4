import pandas as pd

from dpg_tf import predict, predict_to_files, read_results
from tests.clips import person, write_video
from tests.inference.covers import covered, marked_covers  # noqa: F401


def test_a_served_model_gives_the_local_table_with_sides_and_hidden_parts(
    exports, stand_in, tmp_path
):
    video = write_video(tmp_path / "a.mp4", [*person(0)[:2], covered(person(0)[2], "mouth")])
    options = {"sides": True, "openface": True, "neutral": 1}
    local = predict(video, exports["pixels"].folder, **options)
    assert local.AU12_left.isna().tolist() == [False, False, True]
    assert local.AU04_left[1] != local.AU04_right[1]
    for skipped in (0, 1):
        run = predict_to_files(video, tmp_path / "a.csv", server=stand_in.urls["http"], **options)
        assert run.skipped == skipped
    pd.testing.assert_frame_equal(read_results(tmp_path / "a.csv"), local, atol=1e-3)
