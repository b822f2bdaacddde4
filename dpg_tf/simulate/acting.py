"""What a simulated person does: AUs on the 0-5 scale, and movements that are not AUs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from dpg_tf.aus import ALL_AUS, MAX_LEVEL, au_name

Moment = dict[str, float]  # control -> value; one that is left out is at rest

# An expression: how often it occurs, and each AU's chance of taking part.
EXPRESSIONS: dict[str, tuple[float, dict[int, float]]] = {
    "closed smile": (3.0, {12: 1, 6: 0.5, 14: 0.15, 17: 0.1}),
    "open smile": (3.5, {12: 1, 25: 1, 6: 0.75, 10: 0.35, 26: 0.35}),
    "raised brows": (2.0, {1: 1, 2: 1, 5: 0.3}),
    "surprise": (1.5, {1: 0.9, 2: 0.9, 5: 0.8, 25: 0.6, 26: 0.7}),
    "fear": (1.5, {1: 0.9, 2: 0.4, 4: 0.7, 5: 0.7, 20: 0.6, 25: 0.6, 26: 0.3}),
    "sadness": (1.5, {1: 0.8, 4: 0.8, 15: 0.7, 17: 0.6, 6: 0.2}),
    "disgust": (2.0, {9: 0.75, 10: 0.75, 4: 0.8, 6: 0.5, 15: 0.3, 17: 0.4, 25: 0.4}),
    "anger": (2.0, {4: 1, 5: 0.25, 9: 0.15, 10: 0.25, 17: 0.25, 25: 0.25}),
    "crying": (1.0, {4: 1, 1: 0.5, 6: 0.8, 9: 0.3, 10: 0.4, 15: 0.4, 20: 0.6, 25: 0.6, 26: 0.3}),
    "smirk": (2.2, {14: 1, 12: 0.3, 17: 0.25}),
    "doubt": (1.0, {15: 0.9, 17: 1, 1: 0.2, 2: 0.2}),
    "stare": (0.6, {5: 1}),
    "grimace": (0.6, {20: 1, 25: 0.6, 15: 0.2}),
    "open mouth": (1.0, {25: 0.8, 26: 1}),
}
MOUTH_GESTURES = (
    "mouthPucker",
    "mouthFunnel",
    "mouthPress",
    "mouthRollLower",
    "mouthRollUpper",
    "mouthLeft",
    "mouthRight",
    "jawLeft",
    "jawRight",
    "cheekPuff",
)
POSE = ("yaw", "pitch", "roll")
_TYPICAL_TURN = np.array([16.0, 10.0, 7.0])
_LARGEST_TURN = np.array([45.0, 30.0, 25.0])


def _expression(rng: Generator) -> Moment:
    rates, members = zip(*EXPRESSIONS.values(), strict=True)
    chances = members[rng.choice(len(rates), p=np.divide(rates, sum(rates)))]
    peak = rng.uniform(0.8, 5.2)
    taking_part = [au for au, chance in chances.items() if rng.random() < chance]
    return {au_name(au): min(peak * rng.uniform(0.55, 1.25), MAX_LEVEL) for au in taking_part}


def _lone_au(rng: Generator) -> Moment:
    return {str(rng.choice(ALL_AUS)): rng.uniform(1, MAX_LEVEL)}


def _polite_smile(rng: Generator) -> Moment:
    return {"AU12": rng.uniform(0.5, 2), "AU06": max(rng.normal(0.1, 0.5), 0)}


def _syllable(rng: Generator) -> Moment:
    lips = str(rng.choice(MOUTH_GESTURES[:3]))
    return {"AU25": rng.uniform(0, 3), "AU26": rng.uniform(0, 2.2), lips: rng.uniform(0, 0.45)}


@dataclass(frozen=True)
class Habit:
    """Something that comes and goes: its apex, its share of the time and its usual length."""

    apex: Callable[[Generator], Moment]
    share: float
    seconds: float
    repeats: int = 1


HABITS = (
    Habit(_expression, 0.55, 2.0),
    Habit(_lone_au, 0.28, 1.5),
    Habit(_polite_smile, 0.13, 2.5),
    Habit(_syllable, 0.2, 0.25, repeats=8),
    Habit(lambda rng: {str(rng.choice(MOUTH_GESTURES)): rng.uniform(0.15, 0.7)}, 0.1, 1.0),
    Habit(lambda rng: {"blink": min(rng.uniform(0.3, 1.4), 1)}, 0.08, 0.25),
    Habit(lambda rng: {"squint": rng.uniform(0.1, 0.9)}, 0.15, 1.5),
    Habit(lambda rng: {"gaze_x": rng.normal(0, 0.4), "gaze_y": rng.normal(-0.1, 0.3)}, 0.5, 1.5),
    Habit(lambda rng: {"asymmetry": rng.normal(0, 0.3)}, 0.3, 3.0),
)


def still(rng: Generator) -> Moment:
    """One moment, independent of all others."""
    turn = rng.normal(0, _TYPICAL_TURN * rng.choice([0.35, 1, 1.6]))
    moment = dict(zip(POSE, turn.clip(-_LARGEST_TURN, _LARGEST_TURN), strict=True))
    for habit in HABITS:
        if rng.random() < habit.share:
            for control, value in habit.apex(rng).items():
                moment[control] = max(value, moment.get(control, -np.inf))
    return moment


def performance(
    rng: Generator, frames: int, fps: float, restlessness: float = 1.0, lead_in: int = 0
) -> list[Moment]:
    """Consecutive moments. The face rests for `lead_in` frames; `restlessness` scales turns."""
    tracks: dict[str, np.ndarray] = {}
    for habit in HABITS:
        pause = habit.seconds * habit.repeats * (1 / habit.share - 1) * fps
        start = lead_in + int(rng.exponential(pause) * rng.random())
        while start < frames:
            for _ in range(habit.repeats):
                course = _episode(rng, habit.seconds * fps)
                for control, value in habit.apex(rng).items():
                    track = tracks.setdefault(control, np.zeros(frames))[start:][: len(course)]
                    wanted = value * course[: len(track)]
                    track[:] = np.where(abs(wanted) > abs(track), wanted, track)
                start += int(0.8 * len(course))  # an offset blends into the next onset
            start += int(rng.exponential(pause))
    for axis, typical, largest in zip(POSE, _TYPICAL_TURN, _LARGEST_TURN, strict=True):
        turn = 0.7 * (rng.normal() + _sway(rng, frames, 0.8 * fps))
        tracks[axis] = np.clip(restlessness * typical * turn, -largest, largest)
    return [{control: track[t] for control, track in tracks.items()} for t in range(frames)]


def _episode(rng: Generator, typical_frames: float) -> np.ndarray:
    """A smooth course from 0 through an apex at 1 back to 0."""
    length = max(3, round(typical_frames * rng.lognormal(0.1, 0.45)))
    knots = [0, rng.uniform(0.1, 0.35), rng.uniform(0.55, 0.85), 1]
    ramp = np.interp((np.arange(length) + 0.5) / length, knots, [0, 1, rng.uniform(0.85, 1), 0])
    return ramp**2 * (3 - 2 * ramp)


def _sway(rng: Generator, frames: int, smoothness: float) -> np.ndarray:
    """Slow noise of unit variance."""
    margin = int(4 * smoothness) + 1
    noise = gaussian_filter1d(rng.normal(size=frames + 2 * margin), smoothness)
    return noise[margin:-margin] * np.sqrt(2 * np.sqrt(np.pi) * smoothness)
