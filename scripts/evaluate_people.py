"""Count wrong joins and splits of ids, in recordings composed from real faces.

python scripts/evaluate_people.py FACES

FACES holds london/, london_turned/ and ravdess/, as for evaluate_real_faces.py.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from dpg_tf.faces.align import crop_face
from dpg_tf.faces.decode import read_image
from dpg_tf.faces.people import LEFT_OUT, PeopleTracker
from dpg_tf.faces.track import find_faces

FPS, SIZE, PHOTO_FRAMES, GAP_SECONDS = 6, (640, 450), 4, 10


class Shot(NamedTuple):
    person: str
    photos: Sequence[Path]
    left: int = 0
    scale: float = 1.0


def frames_of(shot: Shot, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The photos on a grey ground, with a little shake, noise and compression."""
    for photo in shot.photos:
        image = read_image(photo)
        image = cv2.resize(image, None, None, shot.scale, shot.scale, cv2.INTER_AREA)
        top = (SIZE[1] - len(image)) / 2
        move = cv2.getRotationMatrix2D((len(image) / 2,) * 2, rng.normal(0, 1), 1)
        move = move + np.c_[np.zeros((2, 2)), rng.normal((shot.left, top), 1.5)]
        frame = cv2.warpAffine(image, move, SIZE, borderValue=(128, 128, 128))
        frame = cv2.add(frame, rng.integers(0, 6, frame.shape, np.uint8))
        jpeg = cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
        yield np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))


def ids_of(shots: Sequence[Shot], gap: float, counts: Sequence[int | None]) -> dict[str, list]:
    """For each way of asking, the ids in each shot."""
    rng, results = np.random.default_rng(0), {}
    frames = [list(frames_of(shot, rng)) for shot in shots]
    for people in counts:
        tracker, now, seen = PeopleTracker(people), 0.0, []
        for own in frames:
            seen.append([f for i, im in enumerate(own) for f in tracker.update(im, now + i / FPS)])
            now += len(own) / FPS
            if gap:
                tracker.update(np.full_like(own[0], 128), now)
                now += gap
        final, name = tracker.final_identities().of_track, " --people" * bool(people)
        results[f"file{name}"] = [[final[f.face.face_id].face_id for f in own] for own in seen]
        results[f"live{name}"] = [[f.identity.face_id for f in own] for own in seen]
    return results


def errors(shots: Sequence[Shot], ids: Sequence[Sequence[int]]) -> Counter[str]:
    """A shot is joined if any frame has another's id, and split if most lack the person's own."""
    counts, owners, first = Counter[str](), dict[int, str](), dict[str, int]()
    for index, (shot, own) in enumerate(zip(shots, ids, strict=True)):
        usual = Counter(own or [LEFT_OUT]).most_common(1)[0][0]
        if index:
            named = set(own) - {LEFT_OUT}
            counts["shots"] += 1
            counts["joined"] += any(owners.get(i, shot.person) != shot.person for i in named)
        if shot.person in first:
            counts["returns"] += 1
            counts["split"] += usual != first[shot.person]
        first.setdefault(shot.person, usual)
        owners = dict.fromkeys(own, shot.person) | owners
    return counts


def look_alikes(photos: dict[str, Path]) -> list[tuple[str, str]]:
    """Each person with the one whose face and hair are nearest in a thumbnail."""
    images = {name: read_image(photo) for name, photo in photos.items()}
    crops = {n: crop_face(i, find_faces(i)[0].mesh, 12, 2).astype(float) for n, i in images.items()}
    return [
        (name, min(sorted({*crops} - {name}), key=lambda other: np.abs(crops[other] - crop).sum()))
        for name, crop in crops.items()
    ]


def recordings(folder: Path) -> Iterator[tuple[str, list[Shot], float]]:
    def london(person: str, view: str, left: int = 0, scale: float = 1.0) -> Shot:
        [photo] = folder.glob(f"london*/{person}_{view}.jpg")
        return Shot(person, [photo] * PHOTO_FRAMES, left, scale)

    def ravdess(actor: str, emotion: str, left: int = 0, scale: float = 1.0) -> Shot:
        return Shot(actor, sorted(folder.glob(f"ravdess/{actor}/{emotion}/*")), left, scale)

    neutral = {photo.name[:3]: photo for photo in sorted(folder.glob("london/*_neutral.jpg"))}
    for pair in look_alikes(neutral):
        start = [london(person, "neutral") for person in pair]
        yield "London, cuts, back smiling", start + [london(p, "smiling") for p in pair], 0
        moved = [london(person, "smiling", 360, 0.6) for person in pair]
        yield "London, back smiling, smaller, elsewhere", start + moved, GAP_SECONDS
        turned = [london(person, "neutral_left_3quarter") for person in pair]
        yield "London, back in three-quarter view", start + turned, GAP_SECONDS
    everyone = [london(person, view) for view in ("neutral", "smiling") for person in neutral]
    yield "London, everyone twice", everyone, GAP_SECONDS
    rng = np.random.default_rng(0)
    emotions = sorted({path.name for path in folder.glob("ravdess/*/*")})
    for pair in combinations(sorted(path.name for path in folder.glob("ravdess/*")), 2):
        before, after = rng.choice(emotions, 2, replace=False)
        start = [ravdess(actor, before) for actor in pair]
        yield "RAVDESS, cuts, another emotion", start + [ravdess(a, after) for a in pair], 0
        moved = [ravdess(actor, after, 360, 0.7) for actor in pair]
        yield "RAVDESS, another emotion, smaller, elsewhere", start + moved, GAP_SECONDS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces", type=Path)
    totals: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for kind, shots, gap in recordings(parser.parse_args().faces):
        for way, ids in ids_of(shots, gap, [None, len({s.person for s in shots})]).items():
            totals[kind, way].update(errors(shots, ids))
    for (kind, way), n in totals.items():
        print(
            f"{kind:46} {way:14} joined {n['joined']}/{n['shots']}"
            f"  split {n['split']}/{n['returns']}"
        )


if __name__ == "__main__":
    main()
