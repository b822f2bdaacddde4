"""What clients send, to what the encoder takes, in graph ops.

Batching joins several clients' clips, so a bad frame must not raise an error. Each function also
returns a (batch, time) mask of the frames that can be used.
"""

import numpy as np
import tensorflow as tf


def decode_images(images: tf.Tensor, size: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Square JPEG or PNG files (batch, time) -> crops (batch, time, size, size, 3)."""

    def decode(index: tf.Tensor, file: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        # This op reads PNG too; its default JPEG method is several grey levels off.
        image = tf.io.decode_jpeg(file, channels=3, dct_method="INTEGER_ACCURATE")
        height, width = tf.unstack(tf.shape(image)[:2])
        with tf.control_dependencies([tf.Assert(height == width, ["not square"])]):
            crop = tf.cond(height == size, lambda: image, lambda: _resize(image, size))
        return index, tf.ensure_shape(crop, (size, size, 3))

    # A dataset is the one place where a graph can catch an error. The first picture is a blank
    # one, which stands in for those that fail.
    blank = tf.io.encode_png(tf.zeros((size, size, 3), "uint8"))
    files = tf.concat([[blank], tf.reshape(images, [-1])], axis=0)
    numbered = tf.data.Dataset.from_tensor_slices((tf.range(tf.size(files)), files))
    decoded = numbered.map(decode, num_parallel_calls=tf.data.AUTOTUNE).ignore_errors()
    indices, crops = decoded.batch(tf.size(files, "int64")).get_single_element()
    places = tf.scatter_nd(indices[:, None], tf.range(tf.size(indices)), tf.shape(files))
    places = tf.reshape(places[1:], tf.shape(images))
    return tf.gather(crops, tf.ensure_shape(places, (None, None))), places > 0


def _resize(image: tf.Tensor, size: int) -> tf.Tensor:
    return tf.saturate_cast(tf.round(tf.image.resize(image, (size, size), antialias=True)), "uint8")


def align_landmarks(landmarks: tf.Tensor, mean: np.ndarray) -> tuple[tf.Tensor, tf.Tensor]:
    """`data.shapes.encoder_inputs` for (batch, time, P, 2) landmarks; a test keeps them equal."""
    # A posed mean is linear in (a, b, tx, ty): x' = a x - b y + tx, y' = b x + a y + ty.
    (x, y), ones, zeros = mean.T, np.ones(len(mean)), np.zeros(len(mean))
    design = np.array([[x, -y, ones, zeros], [y, x, zeros, ones]]).transpose(2, 0, 1).reshape(-1, 4)
    flat = tf.reshape(tf.cast(landmarks, "float64"), (-1, mean.size))
    known = tf.math.is_finite(flat)
    normal = tf.tensordot(tf.cast(known, "float64"), design[:, :, None] * design[:, None], 1)
    sound = tf.linalg.det(normal) > 1e-9 * tf.reduce_prod(tf.linalg.diag_part(normal), axis=1)
    normal = tf.where(sound[:, None, None], normal, np.eye(4))
    pose = tf.linalg.solve(normal, (tf.where(known, flat, 0) @ design)[..., None])[..., 0]

    turn, shift = tf.split(_complex(pose), 2, axis=1)
    sound &= (tf.abs(turn) > 1e-9 * tf.abs(shift))[:, 0]  # a lost face has equal points
    points = (_complex(tf.where(known, flat, pose @ design.T)) - shift) / turn
    aligned = tf.reshape(tf.stack([tf.math.real(points), tf.math.imag(points)], -1), tf.shape(flat))
    filled = tf.cast(tf.where(known & sound[:, None], aligned, mean.ravel()), "float32")
    return tf.reshape(filled, tf.shape(landmarks)), tf.reshape(sound, tf.shape(landmarks)[:2])


def _complex(pairs: tf.Tensor) -> tf.Tensor:
    return tf.complex(pairs[:, ::2], pairs[:, 1::2])
