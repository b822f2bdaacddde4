from dataclasses import replace

import numpy as np
import pytest

from dpg_tf.faces.align import crop_face
from dpg_tf.faces.track import find_faces
from dpg_tf.training.frames import LabelledFaces, frame_batches, mesh_in_crop
from dpg_tf.training.recipes import FAST, PAPER
from tests import clips

PLAIN = replace(FAST, identity=0.0, shift=0.0, encoder_batch=200)


class Pictures:
    def __init__(self, *crops, mesh=None):
        self._crops, self._mesh = np.stack(crops), mesh

    def __getitem__(self, rows):
        return self._crops[rows]

    def meshes(self, rows):
        return np.stack([self._mesh] * len(rows))


def batch_of(pictures, levels, recipe, aus=("AU12",), asymmetry=np.nan):
    levels = np.array(levels, float)
    faces = LabelledFaces(pictures, np.arange(len(levels)), levels, np.full_like(levels, asymmetry))
    return next(frame_batches([faces], aus, recipe, np.random.default_rng(0)))


def crops_of(recipe, image):
    return batch_of(Pictures(image), [[0]], recipe).inputs


@pytest.fixture(scope="module")
def face():
    image = clips.person(0)[0]
    return image, find_faces(image)[0].mesh


def test_the_papers_augmentation_is_a_plain_random_crop():
    y, x = np.mgrid[:256, :256]
    image = np.dstack([y, x, (x * y) % 251]).astype(np.uint8)
    crops = crops_of(replace(PAPER, encoder_batch=200), image)
    for crop in crops:
        top, left, _ = crop[0, 0].tolist()
        np.testing.assert_array_equal(crop, image[top : top + 224, left : left + 224])
    assert (crops[:, 0, 0, :2].min(), crops[:, 0, 0, :2].max()) == (0, 32)


def test_other_recipes_mirror_half_the_crops_and_vary_their_colour():
    image = np.zeros((128, 128, 3), np.uint8)
    image[:, :64] = 150
    crops = crops_of(replace(FAST, encoder_batch=100), image)
    assert 30 < np.sum(crops[:, 56, 100, 0] > crops[:, 56, 10, 0]) < 70
    assert crops.max(axis=(1, 2)).std(axis=0).min() > 10


def test_a_mirror_swaps_the_sides():
    image = np.zeros((128, 128, 3), np.uint8)
    image[:, 64:] = 200
    batch = batch_of(Pictures(image), [[2]], replace(PLAIN, splice=1e-9), asymmetry=1)
    np.testing.assert_array_equal(batch.labels[:, 1], np.where(batch.inputs[:, 0, -1, 0], 1, -1))


def test_a_splice_gives_the_level_at_the_pictures_right_to_the_persons_left(face):
    calm, smiling = np.full((2, 128, 128, 3), 100, np.uint8)
    smiling[:20] = 200
    pictures, recipe = Pictures(calm, smiling, mesh=face[1]), replace(PLAIN, splice=1.0)
    batch = batch_of(pictures, [[0, 0], [4, 4]], recipe, aus=("AU12", "AU25"))
    left, right = (4 * (batch.inputs[:, 0, column, 0] > 150) for column in (-1, 0))
    expected = [(left + right) / 2, (left + right) / 2, left - right, 0 * left]
    np.testing.assert_array_equal(batch.labels.T, expected)
    assert set(left - right) == {-4, 0, 4}


def test_only_a_covered_part_loses_its_labels(face):
    crop, recipe = crop_face(*face, 112, 8), replace(PLAIN, occlusion=1.0, mirror=False)
    batch = batch_of(Pictures(crop, mesh=face[1]), [[1, 2]], recipe, aus=("AU06", "AU12"))
    x, y = (mesh_in_crop(face[1], 112, 0)[[13, 0, 17, 61, 291], :2]).round().astype(int).T
    change = abs(batch.inputs[:, y, x].astype(int) - crop[y + 8, x + 8]).max(axis=(1, 2))
    unknown = np.isnan(batch.labels[:, 1])
    assert 0.2 < unknown.mean() < 0.6 and change[unknown].min() > 0
    assert (batch.labels[change == 0, 1] == 2).all()


def test_swapped_eyes_bring_their_blink_and_leave_the_rest(face):
    plain, marked = np.stack([crop_face(*face, 112, 8)] * 2)
    x, y = mesh_in_crop(face[1], 112, 8)[[159, 145], :2].mean(axis=0).round().astype(int)
    marked[y - 1 : y + 2, x - 1 : x + 2] = 0, 255, 0
    recipe = replace(PLAIN, eye_swap=1.0, mirror=False)
    pictures = Pictures(plain, marked, mesh=face[1])
    batch = batch_of(pictures, [[3, 0], [0, 5]], recipe, aus=("AU06", "AU45"))
    np.testing.assert_array_equal(batch.inputs[:, y - 8, x - 8, 1] > 240, batch.labels[:, 1] == 5)
    assert [3, 5] in batch.labels.tolist()
    assert (batch.inputs[:, 70:] == plain[78:-8, 8:-8]).all()
