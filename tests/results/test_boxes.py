import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from dpg_tf.results.boxes import TOLERANCE, BoxKeyframes, interpolate_boxes


def keyframes_of(frames, boxes):
    keyframes = BoxKeyframes()
    for frame, box in zip(frames, boxes, strict=True):
        keyframes.add(frame, 3, box)
    return keyframes.as_text()["3"]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 2**32 - 1), st.integers(1, 200), st.sampled_from([0.3, 3, 30]))
def test_interpolated_boxes_stay_within_the_tolerance(seed, count, pace):
    rng = np.random.default_rng(seed)
    frames = np.cumsum(rng.choice([1, 1, 1, 40], count))
    boxes = np.abs(200 + np.cumsum(rng.normal(0, pace, (count, 4)), axis=0))
    error = np.abs(interpolate_boxes(keyframes_of(frames, boxes), frames) - boxes)
    assert (error <= TOLERANCE * (boxes[:, 2:3] + 0.5) + 0.5).all()


def test_a_steady_drift_keeps_its_two_ends():
    frames = np.arange(1, 501)
    boxes = [(frame / 2 + frame % 2, 40, 100, 120) for frame in frames]
    assert keyframes_of(frames, boxes) == "1 2 40 100 120,500 250 40 100 120"
