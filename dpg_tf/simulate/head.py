"""One person's head: their resting shape, their own way of making each AU, and its labels."""

import numpy as np
from numpy.random import Generator

from dpg_tf.aus import DEFAULT_AUS, MAX_LEVEL, SIDED_AUS, face_part
from dpg_tf.simulate.acting import MOUTH_GESTURES, Controls
from dpg_tf.simulate.rig import Part, Rig

EYE_CENTRE = (3.1, 3.55)
_LIP_LINE = -3.36
_UPPER_LIP, _LOWER_LIP = 62, 66
UPPER_LIDS, _LOWER_LIDS = [37, 38, 43, 44], [41, 40, 47, 46]
SIDE_WIDTH = 0.8  # centimetres over which a one-sided movement fades at the midline
_LIP_GAP_AT_LEVEL = (0.1, 0.22, 0.5, 0.95, 1.5, 2.2)
_NARROWEST = 0.36  # of the resting gap between the lids

# Each AU at level 5: the range of each shape's weight over people.
_ACTIONS: dict[str, dict[str, tuple[float, float]]] = {
    "AU01": {"browInnerUp": (0.9, 1.6), "browKnot": (0, 0.9)},
    "AU02": {"browOuterUp": (0.9, 1.5), "browArch": (0, 0.9)},
    "AU04": {
        "browDown": (0.6, 1.6),
        "corrugator": (0.3, 1.4),
        "eyeSquint": (0, 0.4),
        "hoodedLids": (0, 1),
    },
    "AU05": {"eyeWide": (1.1, 1.7), "eyeSquint": (-0.5, 0)},
    "AU06": {
        "cheekSquint": (0.6, 1.3),
        "cheekRaiser": (0.2, 0.9),
        "eyeSquint": (0.2, 0.7),
        "eyeBlink": (0.0, 0.2),
        "lowerLidUp": (0.1, 0.7),
    },
    "AU07": {"eyeSquint": (0.7, 1.2), "lowerLidUp": (0.3, 0.9), "eyeBlink": (0.05, 0.2)},
    "AU09": {"noseSneer": (0.65, 1.15), "procerus": (0.2, 1), "eyeSquint": (0, 0.5)},
    # The kit calls mouthUpperUp AU11, but it is the shape that bares the teeth as AU10 does.
    "AU10": {
        "mouthUpperUp": (0.6, 1.15),
        "mouthShrugUpper": (0, 0.8),
        "noseSneer": (0, 0.15),
        "lipsThick": (0, 0.25),
    },
    "AU12": {
        "mouthSmile": (0.85, 1.35),
        "mouthStretch": (0, 0.35),
        "mouthDimple": (0, 0.4),
        "cornersIn": (0, 0.5),
        "cheekSquint": (0, 0.35),
        "cheeksFull": (0, 0.9),
        "noseWide": (0.2, 1),
        "lipsThick": (-0.35, 0),
    },
    "AU14": {
        "mouthDimple": (0.9, 1.4),
        "mouthPress": (0.1, 0.6),
        "mouthFrown": (0.4, 0.9),
        "cornersIn": (0.5, 1.2),
    },
    "AU15": {"mouthFrown": (1.0, 1.7), "mouthStretch": (0, 0.15)},
    "AU17": {"mouthShrugLower": (0.6, 1.1), "mouthPress": (0, 0.4)},
    "AU18": {"mouthPucker": (0.7, 1.15), "mouthFunnel": (0, 0.2)},
    "AU20": {
        "mouthStretch": (0.9, 1.4),
        "cornersOut": (0.7, 1.5),
        "mouthFrown": (0, 0.4),
        "lipsThick": (-0.3, 0),
    },
    "AU23": {"lipsThick": (-0.6, -0.4), "lipsNarrow": (0.6, 1.3), "mouthRollUpper": (0.05, 0.25)},
    "AU24": {
        "mouthPress": (0.7, 1.3),
        "lipsThick": (-0.45, -0.2),
        "mouthRollLower": (0.1, 0.35),
        "mouthRollUpper": (0.05, 0.3),
        "lipsBulge": (0.3, 1),
    },
    "AU25": {
        "mouthLowerDown": (0.5, 1.3),
        "mouthShrugUpper": (0, 0.6),
        "jawOpen": (0, 0.06),
        "mouthFunnel": (0, 0.15),
    },
    "AU26": {"jawOpen": (0.45, 0.58)},
    "AU28": {"mouthRollLower": (0.9, 1.3), "mouthRollUpper": (0.9, 1.3), "lipsThick": (-0.4, -0.1)},
}
# An AU gives way to those that pull the same skin the other way: how quickly, for each.
_ANTAGONISTS: dict[str, dict[str, float]] = {
    "AU05": {"AU45": 2},
    "AU14": {"AU12": 2.5, "AU18": 2},
    "AU15": {"AU12": 1.5},
    "AU18": {"AU12": 1.5, "AU20": 1.5, "AU28": 3},
    "AU20": {"AU12": 1.2},
    "AU23": {"AU12": 1.2, "AU28": 3},
    "AU24": {"AU25": 2.5, "AU26": 2, "AU28": 3, "AU18": 2},
    "AU28": {"AU25": 2.5},
}
# How far faces at rest differ, as a mean and deviation. None of this is an AU.
_AT_REST = {
    "browInnerUp": (0, 0.12),
    "browOuterUp": (0, 0.12),
    "browDown": (0.05, 0.22),
    "eyeBlink": (0.02, 0.1),
    "eyeSquint": (0, 0.18),
    "mouthSmile": (0, 0.045),
    "mouthFrown": (0.03, 0.2),
    "mouthPucker": (0.03, 0.12),
    "mouthShrugLower": (0, 0.06),
    "jawForward": (0, 0.12),
    "hoodedLids": (0.2, 0.5),
    "eyesLarge": (0.03, 0.06),
    "eyesSlant": (0, 0.06),
    "lipsThick": (0.05, 0.2),
    "noseWide": (0, 0.7),
    "cheeksFull": (0.1, 0.6),
}


def sculpted_shapes(rig: Rig) -> dict[str, np.ndarray]:
    """The rig's shapes, and symmetric ones that it lacks."""
    x, y, z = rig.neutral.T
    side, soft = np.tanh(2 * x), np.isin(rig.parts, (Part.SKIN, Part.LASHES))

    def shape(centre: tuple, radii: tuple, move: tuple, where: np.ndarray = soft) -> np.ndarray:
        distance = ((abs(x) - centre[0]) / radii[0]) ** 2 + ((y - centre[1]) / radii[1]) ** 2
        reach = np.exp(-distance) * np.clip(z / 2 - 2, 0, 1) * where
        return np.stack([move[0] * side * reach, move[1] * reach, move[2] * reach], 1)

    eye_x, eye_y, everywhere = abs(x) - EYE_CENTRE[0], y - EYE_CENTRE[1], np.ones_like(soft)
    return rig.shapes | {
        "corrugator": shape((1.7, 5.6), (1.7, 1.3), (-0.35, -0.45, 0.2)),
        "procerus": shape((0.6, 5.2), (1.8, 1.4), (-0.1, -0.4, 0.1)),
        "browKnot": shape((1.2, 6.0), (1.3, 1.6), (-0.05, 0.4, 0)),
        "browArch": shape((3.6, 6.2), (1.7, 1.6), (0, 0.4, 0)),
        "lowerLidUp": shape((3.3, 2.8), (1.3, 0.55), (0, 0.2, 0.12)),
        "hoodedLids": shape((3.2, 4.6), (1.5, 0.45), (0, -0.22, 0.2)),
        "eyesLarge": shape(EYE_CENTRE, (2.6, 1.8), (eye_x, 1.5 * eye_y, 0), everywhere),
        "eyesSlant": shape(EYE_CENTRE, (2.6, 1.8), (0, eye_x, 0), everywhere),
        "lipsThick": shape((0, _LIP_LINE), (2.6, 1.5), (0, y - _LIP_LINE, 0.3)),
        "lipsNarrow": shape((2.0, _LIP_LINE), (1.5, 1.2), (-0.3, 0, 0.05)),
        "lipsBulge": shape((0, _LIP_LINE), (2.2, 1.8), (0, 0, 0.3 * abs(y - _LIP_LINE))),
        "cornersIn": shape((2.7, _LIP_LINE), (0.9, 0.9), (0.05, 0, -0.45)),
        "cornersOut": shape((2.5, -3.7), (1.6, 1.3), (0.45, -0.1, -0.2)),
        "noseWide": shape((1.6, -0.4), (0.9, 1.0), (0.25, 0.05, 0)),
        "cheeksFull": shape((4.8, -1.8), (2.2, 3.2), (0.4, 0, 0.35)),
    }


class Head:
    def __init__(self, rig: Rig, shapes: dict[str, np.ndarray], rng: Generator) -> None:
        self._shapes, self._landmarks = shapes, rig.landmarks
        self._side = np.tanh(rig.neutral[:, :1] / SIDE_WIDTH)
        modes = rng.normal(0, rng.uniform(0.6, 1.05), len(rig.identities)).astype(np.float32)
        rest = rig.neutral + np.tensordot(modes, rig.identities, 1)
        rest += self._mix({name: rng.normal(*spread) for name, spread in _AT_REST.items()})
        self.rest = rest + self._closing(self._lip_gap(rest) - 0.04)
        self._actions = {}
        for au, ranges in _ACTIONS.items():
            action = self._mix({name: rng.uniform(*bounds) for name, bounds in ranges.items()})
            # Ripples in the gain give each person their own direction and reach of movement.
            waves = rng.normal(0, 0.35, (3, 3)).astype(np.float32)
            phases = rng.uniform(0, 2 * np.pi, 3).astype(np.float32)
            ripple = np.sin(abs(rig.neutral) @ waves + phases)
            gain = 1 + 0.2 * ripple
            self._actions[au] = action if au == "AU26" else action * gain
        self._upper_teeth_shown = rng.uniform(0.2, 1.0)

    def move(self, controls: Controls) -> tuple[np.ndarray, np.ndarray]:
        """The vertices, and the (2, M) levels of DEFAULT_AUS that the left and right side show."""
        effort = {au: float(controls.get(au, 0)) / MAX_LEVEL for au in DEFAULT_AUS}
        for au, rivals in _ANTAGONISTS.items():
            effort[au] *= max(1 - sum(rate * effort[rival] for rival, rate in rivals.items()), 0)
        lean = {au: float(controls.get(face_part(au), 0)) * (au in SIDED_AUS) for au in DEFAULT_AUS}
        mean = {au: effort[au] * (1 - abs(lean[au]) / 2) for au in self._actions}
        half_gap = {au: effort[au] * lean[au] / 2 for au in self._actions}
        vertices = self.rest + self._mix(mean, self._actions)
        vertices += self._side * self._mix(half_gap, self._actions)

        gaze = np.clip(controls.get("gaze_y", 0), -0.9, 0.8) * (1 - effort["AU45"])
        lift = self._upper_teeth_shown * min(mean["AU12"], 2 * effort["AU25"])
        vertices += self._mix(
            {name: controls.get(name, 0) for name in MOUTH_GESTURES}
            | {"eyeLookUp": 0.7 * max(gaze, 0), "eyeLookDown": max(-gaze, 0)}
            | {"jawOpen": 0.08 * lift}
        )
        smile_lift = self._mix({"mouthShrugUpper": 0.6 * lift, "mouthUpperUp": 0.3 * lift})
        vertices += smile_lift * (1 + lean["AU12"] * self._side)
        # Lips hold together against a small pull unless AU25 parts them.
        gap, grip = self._lip_gap(vertices), 0.3 + 3 * (effort["AU24"] + effort["AU28"])
        vertices += self._closing(min(max(gap, 0), grip * max(1 - 5 * effort["AU25"], 0)))
        vertices += self._mix({"mouthShrugUpper": max(-gap, 0) * (1 - effort["AU28"])})

        sides = {au: effort[au] * np.minimum([1 + lean[au], 1 - lean[au]], 1) for au in DEFAULT_AUS}
        # Squints narrow the eyes only so far, and a blink closes what they have left open.
        lids, opening = self._shapes["eyeBlink"], self._openings(vertices)
        wanted = np.maximum(opening, _NARROWEST * self._openings(self.rest)) * (1 - sides["AU45"])
        left, right = (wanted - opening) / self._openings(lids)
        vertices += lids * np.where(self._side > 0, left, right).astype(np.float32)
        # A frown, a squint or a look down can take back what AU5 lifts.
        lifted = self._lid_heights(vertices - self.rest) / self._lid_heights(self._actions["AU05"])
        parted = np.interp(self._lip_gap(vertices), _LIP_GAP_AT_LEVEL, np.linspace(0, 1, 6))
        seen = sides | {"AU05": np.clip(lifted, 0, sides["AU05"]), "AU25": np.full(2, parted)}
        return vertices, MAX_LEVEL * np.array(list(seen.values())).T

    def _mix(self, weights: Controls, shapes: dict[str, np.ndarray] | None = None) -> np.ndarray:
        total = np.zeros_like(self._shapes["jawOpen"])
        for name, weight in weights.items():
            if weight:
                total += np.float32(weight) * (shapes or self._shapes)[name]
        return total

    def _lip_gap(self, vertices: np.ndarray) -> float:
        upper, lower = vertices[self._landmarks[[_UPPER_LIP, _LOWER_LIP]], 1]
        return float(upper - lower)

    def _lid_heights(self, vertices: np.ndarray, lids: list[int] = UPPER_LIDS) -> np.ndarray:
        """Of the left eye and the right."""
        return vertices[self._landmarks[lids], 1].reshape(2, 2).mean(axis=1)[::-1]

    def _openings(self, vertices: np.ndarray) -> np.ndarray:
        return self._lid_heights(vertices) - self._lid_heights(vertices, _LOWER_LIDS)

    def _closing(self, gap: float) -> np.ndarray:
        return self._mix({"mouthClose": -gap / self._lip_gap(self._shapes["mouthClose"])})
