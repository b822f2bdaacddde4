"""What a simulated person does: AUs on the 0-5 scale, and movements that are not AUs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from dpg_tf.aus import DEFAULT_AUS, FACE_PARTS, MAX_LEVEL, au_name

Controls = dict[str, float]  # of the rig, by name; one that is left out is at rest

# An expression: how often it occurs, and each AU's chance of taking part.
EXPRESSIONS: dict[str, tuple[float, dict[int, float]]] = {
    "closed smile": (3.0, {12: 1, 6: 0.5, 7: 0.25, 14: 0.08, 17: 0.1, 24: 0.12, 45: 0.08}),
    "open smile": (2.5, {12: 1, 25: 1, 6: 0.75, 7: 0.35, 10: 0.3, 26: 0.35, 45: 0.08}),
    "laughter": (1.0, {12: 1, 25: 1, 6: 1, 7: 0.6, 10: 0.4, 26: 0.7, 9: 0.1, 45: 0.6}),
    "raised brows": (2.0, {1: 1, 2: 1, 5: 0.3, 12: 0.15}),
    "surprise": (1.5, {1: 0.9, 2: 0.9, 5: 0.8, 25: 0.6, 26: 0.7}),
    "fear": (2.0, {1: 0.9, 2: 0.4, 4: 0.7, 5: 0.7, 20: 0.6, 25: 0.6, 26: 0.3}),
    "sadness": (1.8, {1: 0.8, 4: 0.8, 15: 0.7, 17: 0.6, 6: 0.2, 7: 0.25, 45: 0.1}),
    "disgust": (2.5, {9: 0.75, 10: 0.75, 4: 0.8, 6: 0.5, 7: 0.6, 15: 0.3, 17: 0.4, 25: 0.4}),
    "anger": (2.0, {4: 1, 5: 0.3, 7: 0.5, 9: 0.1, 17: 0.25, 23: 0.35, 24: 0.3}),
    "snarl": (1.5, {10: 1, 25: 1, 4: 0.7, 9: 0.45, 6: 0.4, 7: 0.5, 20: 0.5, 26: 0.4, 5: 0.2}),
    "crying": (2.0, {4: 1, 1: 0.5, 6: 0.9, 7: 0.7, 9: 0.25, 10: 0.6, 15: 0.4, 17: 0.25, 20: 0.8,
                     25: 0.7, 26: 0.3, 45: 0.45}),
    "pain": (0.7, {4: 0.8, 6: 1, 7: 0.9, 9: 0.5, 10: 0.5, 25: 0.4, 45: 0.8}),
    "smirk": (1.5, {14: 1, 17: 0.25, 24: 0.3}),
    "doubt": (1.0, {15: 0.9, 17: 1, 1: 0.2, 2: 0.2, 24: 0.2}),
    "stare": (0.8, {5: 1}),
    "squint": (1.2, {7: 1, 4: 0.3}),
    "grimace": (0.8, {20: 1, 25: 0.7, 15: 0.2, 10: 0.2}),
    "open mouth": (0.8, {25: 0.8, 26: 1}),
    "pout": (0.7, {18: 1, 17: 0.2, 23: 0.15, 25: 0.15}),
    "tight lips": (0.7, {23: 1, 25: 0.3, 17: 0.2}),
    "sucked lips": (0.6, {28: 1, 26: 0.3}),
}  # fmt: skip
MOUTH_GESTURES = ("mouthFunnel", "mouthLeft", "mouthRight", "jawLeft", "jawRight", "cheekPuff")
POSE = ("yaw", "pitch", "roll")
_TYPICAL_TURN = np.array([18.0, 10.0, 7.0])
_LARGEST_TURN = np.array([55.0, 30.0, 25.0])


def _expression(rng: Generator) -> Controls:
    rates, members = zip(*EXPRESSIONS.values(), strict=True)
    chances = members[rng.choice(len(rates), p=np.divide(rates, sum(rates)))]
    peak = rng.uniform(0.8, 5.2)
    taking_part = [au for au, chance in chances.items() if rng.random() < chance]
    return {au_name(au): min(peak * rng.uniform(0.55, 1.25), MAX_LEVEL) for au in taking_part}


def _lone_au(rng: Generator) -> Controls:
    return {str(rng.choice(DEFAULT_AUS)): rng.uniform(1, MAX_LEVEL)}


def _polite_smile(rng: Generator) -> Controls:
    return {"AU12": rng.uniform(0.5, 2), "AU06": max(rng.normal(0.1, 0.5), 0)}


def _syllable(rng: Generator) -> Controls:
    lips, most = (("mouthFunnel", 0.45), ("AU18", 2), ("AU24", 1.2))[rng.integers(3)]
    return {"AU25": rng.uniform(0, 3), "AU26": rng.uniform(0, 2.2), lips: rng.uniform(0, most)}


def _glance(rng: Generator) -> Controls:
    return {"gaze_x": rng.normal(0, 0.4), "gaze_y": rng.normal(-0.1, 0.3)}


def _asymmetry(rng: Generator) -> Controls:
    """For each part, from -1 where only its right side moves to 1 where only its left does."""
    shares = rng.normal(0, 0.7) + rng.normal(0, 0.5, len(FACE_PARTS))
    return dict(zip(FACE_PARTS, shares.clip(-1, 1), strict=True))


@dataclass(frozen=True)
class Behaviour:
    """Something that comes and goes: its apex, its share of the time and its usual length."""

    apex: Callable[[Generator], Controls]
    share: float
    seconds: float
    repeats: int = 1


BEHAVIOURS = (
    Behaviour(_expression, 0.58, 2.0),
    Behaviour(_lone_au, 0.28, 1.5),
    Behaviour(_polite_smile, 0.1, 2.5),
    Behaviour(_syllable, 0.2, 0.25, repeats=8),
    Behaviour(lambda rng: {str(rng.choice(MOUTH_GESTURES)): rng.uniform(0.15, 0.7)}, 0.06, 1.0),
    Behaviour(lambda rng: {"AU45": min(rng.uniform(1.5, 8), MAX_LEVEL)}, 0.08, 0.25),
    Behaviour(_glance, 0.5, 1.5),
    Behaviour(_asymmetry, 0.25, 3.0),
)


def still(rng: Generator) -> Controls:
    """One moment, independent of all others."""
    turn = rng.normal(0, _TYPICAL_TURN * rng.choice([0.35, 1, 1.6]))
    moment = dict(zip(POSE, turn.clip(-_LARGEST_TURN, _LARGEST_TURN), strict=True))
    for behaviour in BEHAVIOURS:
        if rng.random() < behaviour.share:
            for control, value in behaviour.apex(rng).items():
                moment[control] = max(value, moment.get(control, -np.inf))
    return moment


def performance(
    rng: Generator, frames: int, fps: float, restlessness: float = 1.0, lead_in: int = 0
) -> list[Controls]:
    """Consecutive moments. The face rests for `lead_in` frames; `restlessness` scales turns."""
    tracks: dict[str, np.ndarray] = {}
    for behaviour in BEHAVIOURS:
        pause = behaviour.seconds * behaviour.repeats * (1 / behaviour.share - 1) * fps
        start = lead_in + int(rng.exponential(pause) * rng.random())
        while start < frames:
            for _ in range(behaviour.repeats):
                course = _episode(rng, behaviour.seconds * fps)
                for control, value in behaviour.apex(rng).items():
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
