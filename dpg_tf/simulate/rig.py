"""The ICT-FaceKit head: a neutral mesh, identity modes and expression shapes.

Axes: x runs to the viewer's right, y up and z out of the face.
"""

import json
from collections import defaultdict
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

import numpy as np

from dpg_tf.errors import InputError

VERTICES = 26719


class Part(IntEnum):
    SKIN = 0
    MOUTH = 1
    EYE_SOCKET = 2
    GUMS = 3
    TEETH = 4
    EYE = 5
    LASHES = 6
    UNSEEN = 7


# Where each part starts among the vertices, from the kit's README. Irises are painted on.
_FIRST_VERTEX = {
    0: Part.SKIN,
    11248: Part.MOUTH,
    13294: Part.EYE_SOCKET,
    14062: Part.GUMS,
    17039: Part.TEETH,
    21451: Part.EYE,
    22221: Part.UNSEEN,
    23021: Part.EYE,
    23791: Part.UNSEEN,
    25351: Part.LASHES,
}


@dataclass(frozen=True)
class Rig:
    neutral: np.ndarray  # (V, 3)
    parts: np.ndarray  # (V,) of Part
    identities: np.ndarray  # (modes, V, 3) offsets, one standard deviation each
    shapes: dict[str, np.ndarray]  # (V, 3) offsets; left and right are summed
    triangles: np.ndarray  # (T, 3)
    landmarks: np.ndarray  # (68,) vertices, in iBUG's order

    def landmarks_only(self) -> Rig:
        """The same head cut down to its 68 landmarks, which is much quicker to move."""
        keep = self.landmarks
        return replace(
            self,
            neutral=self.neutral[keep],
            parts=self.parts[keep],
            identities=self.identities[:, keep],
            shapes={name: shape[keep] for name, shape in self.shapes.items()},
            triangles=self.triangles[:0],
            landmarks=np.arange(len(keep)),
        )


def read_rig(folder: str | Path) -> Rig:
    """Read a clone of ICT-FaceKit, or its FaceXModel folder."""
    name = "generic_neutral_mesh.obj"
    places = [Path(folder, inner, name) for inner in ("", "FaceXModel", "ICT-FaceKit/FaceXModel")]
    mesh = next((place for place in places if place.is_file()), None)
    if mesh is None:
        raise InputError(
            f"{folder}: has no FaceXModel/{name}. Give the folder of a clone of "
            "github.com/ICT-VGL/ICT-FaceKit (unpacked, if it is an archive)."
        )
    neutral = _read_vertices(mesh)
    index = json.loads(mesh.with_name("vertex_indices.json").read_text())
    shapes: dict[str, np.ndarray] = defaultdict(lambda: np.zeros_like(neutral))
    for shape in [*index["expressions"], "cheekRaiser_L", "cheekRaiser_R"]:  # the index omits two
        shapes[shape.split("_")[0]] += _read_vertices(mesh.with_name(f"{shape}.obj")) - neutral
    modes = [_read_vertices(path) - neutral for path in sorted(mesh.parent.glob("identity*.obj"))]
    if not modes:
        raise InputError(f"{mesh.parent}: has no identity shapes (identity000.obj, ...).")
    parts = np.repeat(list(_FIRST_VERTEX.values()), np.diff([*_FIRST_VERTEX, VERTICES]))
    landmarks = np.array(index["idx_to_landmark_verts"])
    return Rig(neutral, parts, np.stack(modes), dict(shapes), _read_triangles(mesh), landmarks)


def _records(path: Path, kind: str) -> list[str]:
    return [line[2:] for line in path.read_text().splitlines() if line.startswith(f"{kind} ")]


def _read_vertices(path: Path) -> np.ndarray:
    records = _records(path, "v")
    if len(records) != VERTICES:
        raise InputError(f"{path}: has {len(records)} vertices; ICT-FaceKit has {VERTICES}.")
    return np.loadtxt(records, dtype=np.float32, usecols=(0, 1, 2))


def _read_triangles(path: Path) -> np.ndarray:
    polygons = [[int(v.split("/")[0]) - 1 for v in face.split()] for face in _records(path, "f")]
    fans = [(p[0], p[i], p[i + 1]) for p in polygons for i in range(1, len(p) - 1)]
    return np.array(fans, np.int32)
