"""Latent Trees (Kaltwang, Todorovic and Pantic, CVPR 2015): AU intensities from landmarks."""

from dpg_tf.latent_tree.estimator import LatentTree

__all__ = ["LatentTree"]
