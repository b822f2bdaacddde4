"""The colour of a person's skin, lips, brows, beard and make-up, in linear light."""

import numpy as np
from numpy.random import Generator

from dpg_tf.simulate import canvas
from dpg_tf.simulate.canvas import X, Y, blur, coat, curve, fill, mirrored, noise, spot, step, tint

_TONES = np.array([(246, 214, 196), (226, 174, 146), (190, 134, 98), (130, 84, 58), (66, 43, 34)])


def skin_colour(rng: Generator, tone: float) -> np.ndarray:
    """A colour between the lightest skin, at tone 0, and the darkest, at 1."""
    srgb = [np.interp(tone, np.linspace(0, 1, len(_TONES)), channel) for channel in _TONES.T]
    ruddiness = np.array([1, 0.84, 0.88]) ** rng.normal(0.4, 0.8)
    return (np.divide(srgb, 255) ** 2.2 * ruddiness * rng.lognormal(0, 0.04, 3)).astype(np.float32)


def paint_skin(
    rng: Generator, colour: np.ndarray, hair: np.ndarray, landmarks: np.ndarray
) -> np.ndarray:
    """The (3, SIZE, SIZE) chart of a face whose 68 landmarks lie at `landmarks`."""
    image = np.empty((3, canvas.SIZE, canvas.SIZE), np.float32)
    image[:] = colour[:, None, None]
    made_up = rng.random() < 0.3
    _complexion(image, rng)
    _eyelids(image, rng, landmarks, made_up)
    if not made_up and rng.random() < 0.45:
        _beard(image, rng, hair)
    _lips(image, rng, colour, landmarks, made_up)
    _brows(image, rng, np.minimum(hair, colour) * 0.5 * rng.uniform(0.2, 1) ** 2)
    return image


def _complexion(image: np.ndarray, rng: Generator) -> None:
    mottle = sum(rng.uniform(0, 0.065) * noise(rng, cm) for cm in (0.1, 0.3, 0.8, 2.5))
    tint(image, (1.8, 2.0, 2.1), np.asarray(mottle))
    flush = rng.random() * spot(4.2, 0, 2, 1.8) + rng.random() * spot(0, 0.3, 1.6, 1.5)
    tint(image, (1.0, 0.72, 0.76), flush + rng.uniform(0, 0.3) * noise(rng, 1.2))
    blemishes = step(noise(rng, rng.uniform(0.1, 0.3)) - rng.uniform(1.8, 4.0))
    tint(image, (0.62, 0.45, 0.4), blemishes * rng.uniform(0.3, 1))


def _eyelids(image: np.ndarray, rng: Generator, landmarks: np.ndarray, made_up: bool) -> None:
    rings = rng.random() * spot(2.7, 2.5, 1.3, 0.6) + rng.random() * spot(2.7, 3.9, 1.7, 0.9)
    rings += rng.random() * spot(1.7, 4.0, 0.8, 1.0)
    tint(image, (0.6, 0.52, 0.56), np.minimum(rings, 1.4))
    if made_up:
        shadow = spot(3.4, 3.9, 1.6, rng.uniform(0.5, 1.0))
        tint(image, rng.uniform(0.25, 0.9) * rng.uniform(0.75, 1.2, 3), shadow)
    line_lids(image, rng, landmarks, made_up)


def line_lids(image: np.ndarray, rng: Generator, landmarks: np.ndarray, made_up: bool) -> None:
    for lid, least, most in (([42, 43, 44, 45], 0.5, 1.0), ([42, 47, 46, 45], 0.0, 0.5)):
        edge = curve(landmarks[lid])
        width = rng.uniform(0.06, 0.3 if made_up else 0.16)
        liner = blur(canvas.stroke([edge, mirrored(edge)], width), 0.05)
        tint(image, (0.06, 0.05, 0.05), liner * min(rng.uniform(least, most) + 0.3 * made_up, 1))


def _lips(
    image: np.ndarray, rng: Generator, skin: np.ndarray, landmarks: np.ndarray, made_up: bool
) -> None:
    outline, middle = landmarks[[*range(48, 55), *range(54, 60), 48]], landmarks[62]
    fullness = np.where(outline[:, 1] > middle[1], rng.uniform(0.7, 1.25), rng.uniform(0.85, 1.35))
    outline = middle + (outline - middle) * np.c_[np.full(14, rng.uniform(0.93, 1.02)), fullness]
    cover = blur(fill([curve(outline, 2)]), rng.uniform(0.03, 0.12))
    redness = rng.uniform(0.25, 1.1)
    colour = skin * rng.uniform(0.55, 0.95) * np.array([1, 0.52, rng.uniform(0.6, 0.8)]) ** redness
    if made_up and rng.random() < 0.6:
        colour = skin[0] * rng.uniform(0.25, 1.0) * np.array([1, *rng.uniform(0.05, 0.3, 2)])
    coat(image, colour, cover)
    upper = step(3 * (Y - float(middle[1])))
    tint(image, np.full(3, 0.5), cover * (upper * rng.uniform(0, 0.7) + 0.1 * noise(rng, 0.1, 5)))
    seam = blur(canvas.stroke([curve(landmarks[[48, 60, 61, 62, 63, 64, 54]])]), 0.06)
    tint(image, (0.3, 0.2, 0.2), seam * rng.uniform(0.3, 1.2))


def _beard(image: np.ndarray, rng: Generator, hair: np.ndarray) -> None:
    moustache = step(2 * (1 - (X / 3) ** 4 - ((Y + 2.05 + 0.09 * X**2) / 0.7) ** 2))
    chin = step(1.5 * (1 - (X / 2.8) ** 2 - ((Y + 6.8) / 2.1) ** 2))
    cheeks = step(0.7 * (rng.uniform(-4.8, -3.2) + 0.1 * X**2 - Y)) * step(Y + 10)
    cheeks *= step(8.5 - abs(X))
    region = np.maximum(moustache * (rng.random() < 0.9), chin * (rng.random() < 0.85))
    region = np.maximum(region, cheeks * (rng.random() < 0.7))
    density = rng.uniform(0.1, 0.5) if rng.random() < 0.55 else rng.uniform(0.6, 1.3)
    whiskers = density * (1 + 0.35 * noise(rng, 0.08, 1 + 4 * density) + 0.12 * noise(rng, 0.7))
    strands = 0.6 * hair[:, None, None] * np.exp(0.5 * noise(rng, 0.1, 4))
    coat(image, strands, np.clip(region * whiskers, 0, 0.98))


def _brows(image: np.ndarray, rng: Generator, colour: np.ndarray) -> None:
    height, arch = rng.normal(5.15, 0.3), rng.uniform(0.05, 0.8)
    knots = np.array(
        [
            (rng.uniform(0.7, 1.6), height - rng.uniform(-0.05, 0.25)),
            (2.5, height + 0.6 * arch),
            (rng.uniform(3.9, 4.7), height + arch + 0.1),
            (rng.uniform(5.3, 6.1), height + arch - rng.uniform(0.3, 1.0)),
        ]
    )
    thickness, density = rng.uniform(0.15, 0.5), rng.uniform(0.4, 1.5)
    outlines, hairs = [], []
    for side in (1, -1):
        spine = curve(knots + rng.normal(0, 0.05, knots.shape))
        along = (spine[:, 0] - spine[0, 0]) / np.ptp(spine[:, 0])
        half = thickness * np.interp(along, [0, 0.1, 0.6, 1], [0.6, 1, 0.9, 0.2])
        edge = np.c_[0 * half, half]
        outlines.append(np.r_[spine + edge, (spine - edge)[::-1]] * [side, 1])
        where = rng.random(int(260 * density * thickness) + 10)
        at = np.searchsorted(along, where)
        roots = spine[at] + edge[at] * rng.normal(-0.2, 0.6, (len(at), 1))
        roots[:, 0] += rng.normal(-0.1, 0.1, len(at))
        angle = np.interp(where, [0, 0.25, 1], [1.3, 0.5, -0.5]) + rng.normal(0, 0.25, len(at))
        tips = roots + rng.uniform(0.2, 0.5) * np.c_[np.cos(angle), np.sin(angle)]
        hairs += list(np.stack([roots, tips], 1) * [side, 1])
    shade = blur(fill(outlines), rng.uniform(0.06, 0.22)) * min(density * rng.uniform(0.6, 1), 0.97)
    coat(image, colour, shade)
    coat(image, colour, canvas.stroke(hairs) * rng.uniform(0.3, 0.8))
