"""A picture of a person at one moment, with the labels that can be seen in it."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from dpg_tf.aus import DEFAULT_AUS
from dpg_tf.simulate import canvas
from dpg_tf.simulate.acting import Controls
from dpg_tf.simulate.camera import Camera, Flaws, head_rotation, turned
from dpg_tf.simulate.canvas import coat, lookup, step, tint
from dpg_tf.simulate.head import UPPER_LIDS
from dpg_tf.simulate.lighting import Lamp, Lighting, reach
from dpg_tf.simulate.occluders import occlude, without_hidden
from dpg_tf.simulate.person import Person, Population, unwrapped
from dpg_tf.simulate.props import backdrop
from dpg_tf.simulate.raster import interpolate, rasterise, vertex_normals
from dpg_tf.simulate.rig import Part, Rig


@dataclass(frozen=True)
class Scene:
    camera: Camera
    lighting: Lighting
    backdrop: np.ndarray
    flaws: Flaws
    occluder: int | None = None  # the seed of something that is held before the face

    @classmethod
    def studio(cls, rng: Generator, size: int) -> Scene:
        return cls(Camera(size), Lighting.random(rng, 0.6), backdrop(rng, size), Flaws())

    @classmethod
    def anywhere(cls, rng: Generator, size: int) -> Scene:
        camera = Camera(size, field=22, distance=25 + rng.exponential(90))
        return cls(camera, Lighting.random(rng), backdrop(rng, size), Flaws.random(rng))


@dataclass(frozen=True)
class Picture:
    image: np.ndarray  # RGB
    levels: np.ndarray  # of DEFAULT_AUS, 0-5, not rounded; NaN where hidden
    asymmetry: np.ndarray  # the left side's levels minus the right's
    landmarks: np.ndarray  # (68, 2) pixels


class Renderer:
    def __init__(self, rig: Rig) -> None:
        self.population, self._rig = Population(rig), rig
        parts = rig.parts[rig.triangles[:, 0]]
        self._solid = rig.triangles[parts < Part.LASHES]
        self._lashes = rig.triangles[parts == Part.LASHES]
        self._skin = rig.triangles[parts == Part.SKIN]
        self._part_of = np.append(parts[parts < Part.LASHES], Part.UNSEEN).astype(np.uint8)
        self._chart = canvas.to_pixels(self.population.chart).astype(np.float32)
        self._eyeballs = [
            (rig.parts == Part.EYE) & (side * rig.neutral[:, 0] > 0) for side in (1, -1)
        ]
        skin = rig.neutral[rig.parts == Part.SKIN]
        self._off_skin = KDTree(skin).query(rig.neutral)[0].astype(np.float32)[:, None]
        self._openness = self._baked_openness()

    def picture(self, person: Person, moment: Controls, scene: Scene, rng: Generator) -> Picture:
        vertices, sides = person.head.move(moment)
        rotation, camera = head_rotation(moment), scene.camera
        scale = camera.size / camera.field

        def project(points: np.ndarray) -> np.ndarray:
            return camera.project(turned(points, rotation))

        light, nearness = self._head(person, moment, scene, vertices, sides)
        if person.glasses:
            person.glasses.wear(light, project, nearness, scale)
        landmarks = project(vertices[self._rig.landmarks])[:, :2]
        image = scene.lighting.develop(light, float(person.colour.mean()))
        if scene.occluder is not None:
            image, visibility = occlude(image, landmarks, np.random.default_rng(scene.occluder))
            sides = without_hidden(sides, DEFAULT_AUS, visibility)
        left, right = sides
        return Picture(scene.flaws.spoil(image, rng), (left + right) / 2, left - right, landmarks)

    def _baked_openness(self) -> np.ndarray:
        """The share of the sky that each vertex sees: low in nostrils, ears and eye sockets."""
        vertices = self._rig.neutral + 0.15 * self._rig.shapes["jawOpen"]
        vertices += 0.6 * self._rig.shapes["eyeWide"]
        normals = vertex_normals(vertices, self._solid)
        directions = np.random.default_rng(0).standard_normal((150, 3), np.float32)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        facing = np.maximum(normals @ directions.T, 0).T + 1e-3
        seen = [reach(Lamp(towards, np.ones(3), 0), vertices, self._skin) for towards in directions]
        openness = (facing * seen).sum(0) / facing.sum(0)
        fixed = np.isin(self._rig.parts, (Part.SKIN, Part.EYE_SOCKET))
        return np.where(fixed, openness, 1).astype(np.float32)

    def _head(
        self,
        person: Person,
        moment: Controls,
        scene: Scene,
        vertices: np.ndarray,
        sides: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The lit head before its backdrop, and each pixel's nearness."""
        camera, rotation = scene.camera, head_rotation(moment)
        scale, posed = camera.size / camera.field, turned(vertices, rotation)
        points = camera.project(posed)
        nearness, nearest = rasterise(points, self._solid, camera.size)
        part = self._part_of[nearest]
        values = [
            self._chart,
            canvas.to_pixels(unwrapped(vertices - person.head.rest + self._rig.neutral)),
            vertices,
            vertex_normals(posed, self._solid),
            *(reach(lamp, posed, self._skin) for lamp in scene.lighting.lamps),
            self._openness,
        ]
        surface = interpolate(points, self._solid, nearest, np.column_stack(values))
        chart, scalp, position, normals, reaches, (openness,) = np.split(surface, [2, 4, 7, 10, 12])

        skin, eye = part == Part.SKIN, part == Part.EYE
        hair = lookup(person.hair[:4], scalp)
        bare = skin * (1 - hair[3])
        height, oil = lookup(np.stack([person.wrinkles.relief(sides), person.oil]), chart) * bare
        _emboss(normals, height, scale)
        openness *= _hollows(nearness, height, scale) ** person.creasing
        openness[part == Part.TEETH] **= 0.3

        colour = lookup(person.skin, chart)
        tint(colour, (1.1, 0.75, 0.72), 1 - openness)  # light that bounces in a fold comes out red
        colour *= 1 - 0.4 * cv2.GaussianBlur(hair[3], (0, 0), 0.3 * scale)
        coat(colour, hair[:3], hair[3])
        colour[:, part == Part.EYE_SOCKET] = (person.colour * [0.8, 0.45, 0.45])[:, None]
        colour[:, eye] = self._eye_colour(person, moment, vertices, position[:, eye])
        lips = vertices[self._rig.landmarks[[62, 66]]]
        for inside, tone in (
            (Part.MOUTH, (0.16, 0.035, 0.035)),
            (Part.GUMS, (0.42, 0.12, 0.12)),
            (Part.TEETH, person.teeth),
        ):
            mask = part == inside
            colour[:, mask] = np.outer(tone, _daylight_in_mouth(lips, position[:, mask]))

        polish = np.where(eye, np.float32(350), np.float32(person.polish))
        diffuse, highlights = scene.lighting.shine(normals, reaches, openness, polish, scale)
        light = colour * diffuse + highlights * (oil + np.float32(1.5) * eye)
        self._darken_lashes(light, points, nearness, person.lashes)
        return np.where(nearest >= 0, light, _behind(person, scene, rotation)), nearness

    def _eye_colour(
        self, person: Person, moment: Controls, vertices: np.ndarray, positions: np.ndarray
    ) -> np.ndarray:
        centres = [vertices[ball, :2].mean(0) for ball in self._eyeballs]
        gaze = np.clip([moment.get("gaze_x", 0), moment.get("gaze_y", 0)], -0.9, 0.8) * [0.7, 0.5]
        offsets = positions[:2].T - np.where(positions[:1].T > 0, *centres) - gaze
        radius = np.hypot(*offsets.T) / person.iris_radius
        iris = np.outer(person.iris, np.interp(radius, [0.3, 0.42, 0.8, 1], [0.03, 1, 1.2, 0.4]))
        white = person.sclera[:, None] * (1 - np.outer([0.1, 0.22, 0.22], radius.clip(1, 3) - 1))
        lid = vertices[self._rig.landmarks[UPPER_LIDS], 1].mean()
        under_lid = np.maximum(lid - positions[1] - 0.25 * offsets[:, 0] ** 2, 0)
        shadow = 1 - person.lid_shadow * np.exp(-under_lid / 0.3)
        return (iris + (white - iris) * step(5 * (radius - 1))) * shadow

    def _darken_lashes(
        self, light: np.ndarray, points: np.ndarray, nearness: np.ndarray, length: float
    ) -> None:
        lash_nearness, lash = rasterise(points, self._lashes, len(nearness))
        along = interpolate(points, self._lashes, lash, self._off_skin)[0]
        light *= 1 - (lash_nearness > nearness) * np.clip(0.85 * (1 - along / length), 0, 1)


def _emboss(normals: np.ndarray, height: np.ndarray, scale: float) -> None:
    """Tilt the normals by the slope of the wrinkles, in place."""
    normals[0] -= cv2.Sobel(height, -1, 1, 0, ksize=1, scale=scale / 2)
    normals[1] += cv2.Sobel(height, -1, 0, 1, ksize=1, scale=scale / 2)
    normals /= np.sqrt(np.square(normals).sum(0)) + 1e-6


def _hollows(nearness: np.ndarray, height: np.ndarray, scale: float) -> np.ndarray:
    """Less light reaches whatever lies below its surroundings, be it a fold or a wrinkle."""
    relief = np.maximum(nearness, -3)
    fold = np.clip(cv2.GaussianBlur(relief, (0, 0), 0.25 * scale) - relief, 0, 0.35)
    wrinkle = np.maximum(cv2.GaussianBlur(height, (0, 0), 0.25 * scale) - height, 0)
    return np.exp(-2.2 * fold - 5 * wrinkle)


def _daylight_in_mouth(lips: np.ndarray, positions: np.ndarray) -> np.ndarray:
    gap = max(lips[0, 1] - lips[1, 1], 0)
    depth = np.maximum(lips[0, 2] - 0.9 - positions[2], 0)
    return np.exp(-depth / (0.9 + 0.5 * gap)) * min(0.3 + 1.5 * gap, 1.15)


def _behind(person: Person, scene: Scene, rotation: np.ndarray) -> np.ndarray:
    """The backdrop, with the hair that hangs behind the head."""
    corners = np.array([(0, 0, 1), (8, 0, 1), (0, 10, 1)], np.float32)
    chart = canvas.to_pixels(corners[:, :2] / [1, 1.2]).astype(np.float32)
    shown = scene.camera.project(turned(corners, rotation))[:, :2].astype(np.float32)
    warp, size = cv2.getAffineTransform(chart, shown), scene.backdrop.shape[1:]
    hair = np.stack([cv2.warpAffine(person.hair[c], warp, size) for c in (0, 1, 2, 4)])
    return scene.backdrop + (0.7 * hair[:3] - scene.backdrop) * hair[3]
