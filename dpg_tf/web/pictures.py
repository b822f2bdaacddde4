"""Frames and faces as JPEG."""

import cv2
import numpy as np

_FACE_MARGIN = 1.45  # the crop's side, in face sizes


def frame_jpeg(image: np.ndarray, size: int) -> bytes:
    """About `size` pixels on the longer side. Shrinking by a whole factor is far quicker."""
    if (factor := min(int(max(image.shape) / size + 0.25), *image.shape[:2])) > 1:
        image = cv2.resize(image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return _jpeg(image)


def face_jpeg(image: np.ndarray, box: np.ndarray, size: int) -> bytes:
    """A square around a box. Where the box is unknown, it holds the whole picture."""
    if np.isnan(box).any():
        centre, side = np.array(image.shape[1::-1]) / 2, max(image.shape)
    else:
        centre, side = box[:2] + box[2:] / 2, max(round(_FACE_MARGIN * box[2:].max()), 1)
    left, top = np.rint(centre - side / 2)
    square = cv2.warpAffine(image, np.array([[1, 0, -left], [0, 1, -top]], float), (side, side))
    method = cv2.INTER_AREA if side > size else cv2.INTER_CUBIC
    return _jpeg(cv2.resize(square, (size, size), interpolation=method))


def _jpeg(image: np.ndarray) -> bytes:
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()
