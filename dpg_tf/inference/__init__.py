"""From videos, photos and cameras to tables of AU intensities."""

from dpg_tf.inference.api import predict
from dpg_tf.inference.stream import Stream

__all__ = ["Stream", "predict"]
