"""A methods paragraph that says what was really done, and its references."""

from collections.abc import Iterator
from typing import Any

from dpg_tf import __version__
from dpg_tf.results.events import DEFAULT_MIN_DURATION
from dpg_tf.results.origin import OPENFACE
from dpg_tf.study.baselines import MARKED
from dpg_tf.study.measures import LONGEST_BLINK, blink_level
from dpg_tf.study.result import Summary
from dpg_tf.study.synchrony import BLOCK
from dpg_tf.study.time_courses import STEP

_REFERENCES = {
    "Baltrušaitis et al., 2018": "Baltrušaitis, T., Zadeh, A., Lim, Y. C., & Morency, L.-P. "
    "(2018). OpenFace 2.0: Facial behavior analysis toolkit. IEEE International Conference on "
    "Automatic Face and Gesture Recognition, 59-66.",
    "Boker et al., 2002": "Boker, S. M., Xu, M., Rotondo, J. L., & King, K. (2002). Windowed "
    "cross-correlation and peak picking for the analysis of variability in the association "
    "between behavioral time series. Psychological Methods, 7(3), 338-355.",
    "Ekman & Friesen, 1978": "Ekman, P., & Friesen, W. V. (1978). Facial Action Coding System. "
    "Consulting Psychologists Press.",
    "Kartynnik et al., 2019": "Kartynnik, Y., Ablavatski, A., Grishchenko, I., & Grundmann, M. "
    "(2019). Real-time facial surface geometry from monocular video on mobile GPUs. "
    "arXiv:1907.06724.",
    "Song et al., 2021": "Song, T., Cui, Z., Wang, Y., Zheng, W., & Ji, Q. (2021). Dynamic "
    "probabilistic graph convolution for facial action unit intensity estimation. IEEE/CVF "
    "Conference on Computer Vision and Pattern Recognition.",
}


def methods_of(summary: Summary) -> tuple[str, list[str]]:
    """The paragraph, and the references that it cites."""
    origins = summary.design.origins
    sentences = [
        "The intensities (0-5) of facial action units (AUs; Ekman & Friesen, 1978) were estimated "
        f"in each frame {', and in other recordings '.join(dict.fromkeys(map(_tool, origins)))}.",
        *dict.fromkeys(
            f"The model describes itself as follows: \N{LEFT DOUBLE QUOTATION MARK}"
            f"{origin['description']}\N{RIGHT DOUBLE QUOTATION MARK}"
            for origin in origins
            if origin.get("description")
        ),
        *_on_frames(summary),
        *_on_trials(summary),
        *_on_baselines(summary),
        *_on_comparisons(summary),
    ]
    text = " ".join(sentences)
    return text, [reference for mark, reference in _REFERENCES.items() if mark in text]


def _tool(origin: dict[str, Any]) -> str:
    if origin["software"] == OPENFACE:
        return "with OpenFace [add its version] (Baltrušaitis et al., 2018)"
    if "version" not in origin:
        return "with [add the software and model, which these results do not record]"
    model = "its default model" if origin["model"] == "default" else f"the model {origin['model']}"
    settings = ["calibrated on a neutral face"] * origin["calibrated"]
    settings += [f"with --people {origin['people']}"] if "people" in origin else []
    return (
        f"with {origin['software']}, which implements dynamic probabilistic graph convolution "
        "(Song et al., 2021) on faces tracked by MediaPipe's mesh (Kartynnik et al., 2019), using "
        + ", ".join([f"{model} (checksum {origin['version']})", *settings])
    )


def _on_frames(summary: Summary) -> Iterator[str]:
    design, by_video = summary.design, summary.quality.drop_duplicates("video")
    hidden = " or the AU's part of it was hidden" * all(o["marks_hidden"] for o in design.origins)
    least = design.options.min_confidence
    doubtful = f", or its confidence was under {least:g}" * (least > 0)
    yield f"A frame counted as missing if no face was found{hidden}{doubtful}."
    if corrected := (by_video["corrections"] > 0).sum():
        yield f"Corrections made in review were applied to {corrected:,} of the recordings."


def _on_trials(summary: Summary) -> Iterator[str]:
    options = summary.design.options
    least = DEFAULT_MIN_DURATION if options.min_duration is None else options.min_duration
    yield (
        f"Trials were summarized with dpg_tf {__version__}. An AU was active at an intensity of "
        f"{options.event_level:g} or more. An episode reached that level and stayed above half of "
        f"it for at least {least:g} s."
    )
    if combined := [name for name in summary.design.aus if "+" in name]:
        yield f"A combination ({', '.join(combined)}) had the intensity of its weakest AU."
    if summary.trials["blinks"].notna().any():
        levels = " or ".join(sorted({f"{blink_level(own):g}" for own in summary.design.origins}))
        yield (
            f"A blink was a rise of AU45 to {levels} or more that stayed above half of that for at "
            f"most {LONGEST_BLINK:g} s."
        )


def _on_baselines(summary: Summary) -> Iterator[str]:
    baseline = summary.design.baseline
    if baseline.condition:
        yield f"Each participant's baseline was their mean in the condition {baseline.condition}."
    elif baseline.span:
        start, end = baseline.span
        yield f"Each participant's baseline was their mean over seconds {start:g} to {end:g}."
    elif baseline.is_automatic:
        yield "Each participant's baseline was the lower quartile of each AU in their recordings."
    marked = summary.baselines["participant"][summary.baselines["method"] == MARKED].nunique()
    if marked:
        instead = " instead" * bool(baseline.method)
        who = f"{marked:,} participant" + "s" * (marked > 1)
        yield f"The baseline of {who} was a stretch marked in review{instead}."


def _on_comparisons(summary: Summary) -> Iterator[str]:
    options, people = summary.design.options, summary.participants["participant"].nunique()
    measure = "Change from baseline" if summary.design.is_change else "Intensity"
    yield (
        f"{measure} was averaged within each trial, and then over each participant's trials of a "
        f"condition (N = {people:,}), leaving out trials in which the AU was measured in under "
        f"{options.min_coverage:.0%} of the frames. Intervals are 95% t intervals over "
        "participants."
    )
    if tests := set(summary.differences["test"][summary.differences["p"].notna()]):
        names = {"paired": "paired t tests", "Welch": "Welch's t tests between groups"}
        used = " or ".join(name for test, name in names.items() if test in tests)
        count = summary.differences["p"].count()
        yield f"Conditions were compared by {used}, with Holm's correction for {count:,} tests."
    if summary.synchrony["r"].notna().any():
        yield (
            f"Synchrony was the mean peak of the windowed cross-correlation (Boker et al., 2002), "
            f"in consecutive windows of {options.window:g} s with lags of up to "
            f"{options.max_lag:g} s, sampled every {STEP:g} s. Its baseline was the same figure "
            f"with one person's windows shuffled within runs of up to {BLOCK}."
        )
